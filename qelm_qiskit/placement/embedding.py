"""A beam search for the cheapest way to lay a pattern of linked qubits on a chip.

A cost is the expected number of errors in one injection, plus `SWAP_COST` for each SWAP.
"""

from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from typing import NamedTuple

import numpy as np
import rustworkx
from scipy.sparse import csr_array

from qelm_qiskit.circuits.reservoir import MAX_INPUTS
from qelm_qiskit.placement.chip import SWAP_COST, Routes
from qelm_qiskit.support.checks import Array

# The limits of the search: partial placements kept, summed over the pattern's qubits; how many of
# them may have the same open ends; and the sites tried around a qubit that is already placed.
_EFFORT = 60_000
_ALIKE = 3
_NEAREST = 12
# The further hops around a heavy hexagon, for an input whose path of two is blocked.
_DETOUR = 8


class Role(IntFlag):
    """Two qubits of a pattern may share a site if their roles share no bit."""

    SOURCE = 1
    INPUT = 2
    NODE = 3


class Link(NamedTuple):
    """The cost `(sites, sites)` of two qubits' sites, and how many hops apart they should be."""

    costs: Array
    hops: int


@dataclass
class Pattern:
    """Qubits to place, each with a role and a cost on every site, and the links among them."""

    roles: list[Role] = field(default_factory=list)
    site_costs: list[Array] = field(default_factory=list)
    links: list[dict[int, Link]] = field(default_factory=list)

    def add(self, role: Role, site_costs: Array) -> None:
        """Add a qubit, which takes the next index."""
        self.roles.append(role)
        self.site_costs.append(site_costs)
        self.links.append({})

    def link(self, a: int, b: int, costs: Array, hops: int = 1) -> None:
        """Join two qubits."""
        self.links[a][b] = self.links[b][a] = Link(costs, hops)

    @property
    def moves(self) -> list[tuple[int, int]]:
        """Each fed qubit of the source, with the input that it must reach."""
        return [
            (a, b)
            for a, links in enumerate(self.links)
            for b, link in links.items()
            if link.hops == 0 and self.roles[a] == Role.SOURCE
        ]

    @cached_property
    def crossings(self) -> list[tuple[int, int, int]]:
        """Each move with each node, which it must not pass through. Read it once all are added."""
        nodes = [qubit for qubit, role in enumerate(self.roles) if role == Role.NODE]
        return [(*move, node) for move in self.moves for node in nodes]


def embed(pattern: Pattern, routes: Routes) -> tuple[Array, Array]:
    """Return the sites `(placements, qubits)` and the costs of good placements, best first.

    The search spreads from a fed qubit. While SWAPs remain, it tries again from the next one,
    unless there are more of them than one reservoir can have.
    """
    fed = [qubit for qubit, _ in pattern.moves]
    found: list[tuple[Array, Array]] = []

    def stretched(hops: int) -> bool:
        """Return whether the last search failed, or needs SWAPs for some link of this many hops."""
        links = [(a, b) for a, own in enumerate(pattern.links) for b in own if own[b].hops == hops]
        sites = found[-1][0]
        return not len(sites) or any(routes.hops[tuple(sites[0, [a, b]])] != hops for a, b in links)

    for first in range(len(fed) if len(fed) <= MAX_INPUTS else 1):
        found.append(embed_from(fed[first:] + fed[:first], pattern, routes))
        if not stretched(0) and not stretched(1):
            break
    else:
        if stretched(1):
            found.append(embed_from(fed, pattern, routes, compact=True))
    sites, costs = map(np.concatenate, zip(*found, strict=True))
    best = np.argsort(costs, kind="stable")
    return sites[best], costs[best]


def embed_from(
    starts: list[int], pattern: Pattern, routes: Routes, compact: bool = False
) -> tuple[Array, Array]:
    """Place one qubit at a time, spreading from these, and keep the cheapest partial placements.

    A `compact` search first of all wastes few sites, as a pattern that nearly fills the chip must.
    """
    size, chip_size = len(pattern.roles), len(routes.costs)
    beam = _Beam(np.zeros((1, size), int), np.zeros((1, chip_size), np.uint8), np.zeros(1))
    # Paths in this graph end at the first qubit that is already placed.
    ahead = rustworkx.PyDiGraph()
    ahead.add_nodes_from(range(size))
    ahead.add_edges_from(
        [(a, b, link.hops) for a, links in enumerate(pattern.links) for b, link in links.items()]
    )
    placed: set[int] = set()
    for qubit in _order(pattern, starts):
        lengths = rustworkx.dijkstra_shortest_path_lengths(ahead, qubit, float)
        spans = {
            other: lengths[other] for other in placed.difference(pattern.links[qubit]) & {*lengths}
        }
        for nearest in (max(_NEAREST, _EFFORT // size // len(beam.costs)), chip_size):
            options, costs = _options(beam, pattern, routes, qubit, placed, nearest)
            if np.isfinite(costs).any():
                break
        else:
            return beam.sites[:0], beam.costs[:0]
        # A qubit that strays too far from where the pattern must return will need SWAPs later.
        outlook = costs.copy()
        for other, span in spans.items():
            hops = routes.hops[beam.sites[:, [other]], options]
            outlook += SWAP_COST * np.maximum(hops - span, 0)
        if compact:
            outlook += SWAP_COST * _sites_in_reach(beam, options, routes)
        placed.add(qubit)
        ahead.remove_edges_from([(qubit, other) for other in pattern.links[qubit]])
        beam = _select(beam, pattern, qubit, placed, options, costs, outlook)
    return beam.sites, beam.costs


class _Beam(NamedTuple):
    sites: Array
    occupied: Array
    costs: Array


def _order(pattern: Pattern, fed: list[int]) -> list[int]:
    """Take fixed qubits first, then spread through the source, adding each part that it feeds."""
    roles, links = pattern.roles, pattern.links
    source = [qubit for qubit, role in enumerate(roles) if role == Role.SOURCE]
    fixed = [q for q, costs in enumerate(pattern.site_costs) if np.isfinite(costs).sum() == 1]
    order = dict.fromkeys(fixed)

    def spread(start: int, in_source: bool) -> list[int]:
        found = [start]
        for qubit in found:
            found += [
                other
                for other in links[qubit]
                if other not in found and (roles[other] == Role.SOURCE) == in_source
            ]
        return found

    for start in [*fed, *source]:
        for qubit in [] if start in order and start not in fixed else spread(start, True):
            order[qubit] = None
            for other in links[qubit]:
                if roles[other] != Role.SOURCE:
                    order.update(dict.fromkeys(spread(other, False)))
    for start in range(len(roles)):
        if start not in order:  # Nodes that no gate joins to an input.
            order.update(dict.fromkeys(spread(start, False)))
    return list(order)


def _options(
    beam: _Beam, pattern: Pattern, routes: Routes, qubit: int, placed: set[int], nearest: int
) -> tuple[Array, Array]:
    """Return the sites to try for a qubit in each partial placement, and the costs with them."""
    links = {other: link for other, link in pattern.links[qubit].items() if other in placed}
    allowed = np.flatnonzero(np.isfinite(pattern.site_costs[qubit]))
    if links and len(allowed) > nearest:
        anchor = max(links, key=lambda other: links[other].hops)
        options = routes.nearest[beam.sites[:, anchor], :nearest]
    else:
        options = np.broadcast_to(allowed, (len(beam.costs), len(allowed)))
    costs = beam.costs[:, None] + pattern.site_costs[qubit][options]
    for other, link in links.items():
        costs += link.costs[beam.sites[:, [other]], options]
    for trio in pattern.crossings:
        if qubit in trio and placed.issuperset(set(trio) - {qubit}):
            fed, goal, node = (options if q == qubit else beam.sites[:, [q]] for q in trio)
            in_the_way = routes.hops[fed, node] + routes.hops[node, goal] == routes.hops[fed, goal]
            costs += _DETOUR * SWAP_COST * in_the_way
    costs[np.take_along_axis(beam.occupied, options, 1) & pattern.roles[qubit].value > 0] = np.inf
    return options, costs


def _sites_in_reach(beam: _Beam, options: Array, routes: Routes) -> Array:
    """Count the sites that are taken or next to a taken one, with each option taken too."""
    around = csr_array((routes.hops <= 1).astype(np.int16))
    untouched = (around @ (beam.occupied.T > 0) == 0).astype(np.int16)
    added = np.take_along_axis((around @ untouched).T, options, 1)
    return added + (len(untouched) - untouched.sum(axis=0))[:, None]


def _select(
    beam: _Beam,
    pattern: Pattern,
    qubit: int,
    placed: set[int],
    options: Array,
    costs: Array,
    outlook: Array,
) -> _Beam:
    """Keep the best placements, but few with the same open ends, lest all meet one dead end."""
    width = _EFFORT // len(pattern.roles)
    best = np.flatnonzero(np.isfinite(costs))
    best = best[np.argsort(outlook.flat[best], kind="stable")[: _ALIKE * width]]
    rows, columns = np.unravel_index(best, costs.shape)
    sites = beam.sites[rows]
    sites[:, qubit] = options[rows, columns]
    ends = [other for other in sorted(placed) if not placed.issuperset(pattern.links[other])]
    done = len(placed) == len(pattern.roles)
    kept = (np.arange(len(sites)) if done else _first_few(sites[:, ends]))[:width]
    occupied = beam.occupied[rows[kept]]
    occupied[np.arange(len(kept)), sites[kept, qubit]] |= pattern.roles[qubit].value
    return _Beam(sites[kept], occupied, costs.flat[best[kept]])


def _first_few(keys: Array) -> Array:
    """Return the indices of the first `_ALIKE` occurrences of each row."""
    order = np.lexsort([np.zeros(len(keys), np.int16), *keys.T.astype(np.int16)])
    ranked = keys[order]
    early = np.ones(len(keys), bool)
    early[_ALIKE:] = (ranked[_ALIKE:] != ranked[:-_ALIKE]).any(axis=1)
    return np.sort(order[early])
