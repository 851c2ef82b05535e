"""A beam search for the cheapest way to lay a pattern of linked qubits on a chip."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import rustworkx

from qelm_qiskit.circuits.reservoir import MAX_INPUTS
from qelm_qiskit.placement.chip import SWAP_COST, Routes
from qelm_qiskit.placement.pattern import Pattern, Role
from qelm_qiskit.support.checks import Array

# The limits of the search: partial placements kept, summed over the pattern's qubits; how many of
# them may have the same open ends; and the sites tried around a qubit that is already placed.
_EFFORT = 60_000
_ALIKE = 3
_NEAREST = 12
# A beam this wide gives a first placement, whose cost then bounds the real search.
_SCOUTS = 64
# Sums of the same costs in another order differ by less than this.
_ROUNDING = 1e-9
# The further hops around a heavy hexagon, for an input whose path of two is blocked.
_DETOUR = 8


def embed(
    pattern_on: Callable[[Routes], Pattern], routes: Routes, ceiling: float = np.inf
) -> Iterator[tuple[list[int], float]]:
    """Yield the sites and the cost of good placements, best first, up to a ceiling on the cost.

    Most callers take only the first few. So the search goes in rounds, each of which drops whatever
    cannot stay below a bound. The first allows less than a SWAP above the least conceivable cost,
    and needs only direct links. The second allows the cost of a placement that was quickly found.
    """

    def rounds() -> Iterator[tuple[Array, Array]]:
        direct = pattern_on(routes.direct)
        fed = [qubit for qubit, _ in direct.moves]
        floor = direct.least_costs(routes).sum()
        if not floor < ceiling + _ROUNDING:
            return
        yield embed_from(fed, direct, routes.direct, ceiling=min(floor + SWAP_COST, ceiling))
        if floor + SWAP_COST < ceiling:
            pattern = pattern_on(routes)
            scouted = embed_from(fed, pattern, routes, ceiling=ceiling, width=_SCOUTS)
            if len(scouted[1]):
                yield _from_each_start(fed, pattern, routes, scouted[1].min())
            yield _from_each_start(fed, pattern, routes, ceiling)

    reached = -np.inf
    for sites, costs in rounds():
        best = np.argsort(costs, kind="stable")[np.count_nonzero(costs <= reached) :]
        yield from zip(sites[best].tolist(), costs[best].tolist(), strict=True)
        reached = costs.max(initial=reached)


def _from_each_start(
    fed: list[int], pattern: Pattern, routes: Routes, ceiling: float
) -> tuple[Array, Array]:
    """Spread from a fed qubit, and from the next while SWAPs remain, unless there are many."""
    found: list[tuple[Array, Array]] = []

    def stretched(hops: int) -> bool:
        """Return whether the last search failed, or needs SWAPs for some link of this many hops."""
        links = [(a, b) for a, own in enumerate(pattern.links) for b in own if own[b].hops == hops]
        sites = found[-1][0]
        return not len(sites) or any(routes.hops[tuple(sites[0, [a, b]])] != hops for a, b in links)

    for first in range(len(fed) if 0 < len(fed) <= MAX_INPUTS else 1):
        found.append(embed_from(fed[first:] + fed[:first], pattern, routes, ceiling=ceiling))
        if not stretched(0) and not stretched(1):
            break
    else:
        if stretched(1):
            found.append(embed_from(fed, pattern, routes, compact=True, ceiling=ceiling))
    sites, costs = map(np.concatenate, zip(*found, strict=True))
    return sites, costs


def embed_from(
    starts: list[int],
    pattern: Pattern,
    routes: Routes,
    compact: bool = False,
    ceiling: float = np.inf,
    width: int | None = None,
) -> tuple[Array, Array]:
    """Place one qubit at a time, spreading from these, and keep the cheapest partial placements.

    A `compact` search first of all wastes few sites, as a pattern that nearly fills the chip must.
    Those that are bound to cost more than the `ceiling` are dropped.
    """
    size, chip_size = len(pattern.roles), len(routes.hops)
    width = width or _EFFORT // size
    beam = _Beam(np.zeros((1, size), int), np.zeros((1, chip_size), np.uint8), np.zeros(1))
    # Paths in this graph end at the first qubit that is already placed.
    ahead = rustworkx.PyDiGraph()
    ahead.add_nodes_from(range(size))
    ahead.add_edges_from(
        [(a, b, link.hops) for a, links in enumerate(pattern.links) for b, link in links.items()]
    )
    placed: set[int] = set()
    to_come = pattern.least_costs(routes)
    if np.isinf(to_come).any():
        return beam.sites[:0], beam.costs[:0]
    for qubit in _order(pattern, starts):
        lengths = rustworkx.dijkstra_shortest_path_lengths(ahead, qubit, float)
        spans = {
            other: lengths[other] for other in placed.difference(pattern.links[qubit]) & {*lengths}
        }
        for nearest in (max(_NEAREST, width // len(beam.costs)), chip_size):
            options, costs = _options(beam, pattern, routes, qubit, placed, nearest)
            if costs.min(initial=np.inf) < np.inf:
                break
        placed.add(qubit)
        to_come[qubit, list(placed)] = to_come[list(placed), qubit] = 0
        room = ceiling + _ROUNDING - to_come.sum()
        rows, columns = np.nonzero(costs < room)
        sites, costs = options[rows, columns], costs[rows, columns]
        # A qubit that strays too far from where the pattern must return will need SWAPs later.
        outlook, least = costs.copy(), costs
        for other, span in spans.items():
            swaps = SWAP_COST * np.maximum(routes.hops[beam.sites[rows, other], sites] - span, 0)
            outlook += swaps
            least = np.maximum(least, costs + swaps)
        if compact:
            outlook += SWAP_COST * _sites_in_reach(beam, rows, sites, routes)
        best = np.flatnonzero(least < room)
        if not len(best):
            return beam.sites[:0], beam.costs[:0]
        best = best[_lowest(outlook[best], _ALIKE * width)]
        beam = _extended(beam, pattern, qubit, placed, rows[best], sites[best], costs[best], width)
        ahead.remove_edges_from([(qubit, other) for other in pattern.links[qubit]])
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
    if links and len(allowed) > min(nearest, routes.nearest.shape[1]):
        anchor = max(links, key=lambda other: links[other].hops)
        options = routes.nearest[beam.sites[:, anchor], :nearest]
    else:
        options = np.broadcast_to(allowed, (len(beam.costs), len(allowed)))
    costs = beam.costs[:, None] + pattern.site_costs[qubit][options]
    for other, link in links.items():
        costs += link.costs.take(beam.sites[:, other, None] * len(link.costs) + options)
    for trio in pattern.crossings:
        if qubit in trio and placed.issuperset(set(trio) - {qubit}):
            fed, goal, node = (options if q == qubit else beam.sites[:, [q]] for q in trio)
            in_the_way = routes.hops[fed, node] + routes.hops[node, goal] == routes.hops[fed, goal]
            costs += _DETOUR * SWAP_COST * in_the_way
    starts = np.arange(0, beam.occupied.size, len(routes.hops))[:, None]
    costs[beam.occupied.take(starts + options) & pattern.roles[qubit].value > 0] = np.inf
    return options, costs


def _extended(
    beam: _Beam,
    pattern: Pattern,
    qubit: int,
    placed: set[int],
    rows: Array,
    sites: Array,
    costs: Array,
    width: int,
) -> _Beam:
    """Keep the first placements, but few with the same open ends, lest all meet one dead end."""
    kept = np.arange(len(rows))
    if len(placed) < len(pattern.roles):
        ends = [other for other in placed if not placed.issuperset(pattern.links[other])]
        kept = _first_few([sites if e == qubit else beam.sites[rows, e] for e in ends], len(rows))
    rows, sites, costs = (each[kept[:width]] for each in (rows, sites, costs))
    beam = _Beam(beam.sites[rows], beam.occupied[rows], costs)
    beam.sites[:, qubit] = sites
    beam.occupied[np.arange(len(rows)), sites] |= pattern.roles[qubit].value
    return beam


def _sites_in_reach(beam: _Beam, rows: Array, sites: Array, routes: Routes) -> Array:
    """Count the sites that are taken or next to a taken one, with one more site taken in a row."""
    untouched = (routes.around @ (beam.occupied.T > 0) == 0).astype(np.int16)
    return (routes.around @ untouched)[sites, rows] + (len(untouched) - untouched.sum(axis=0))[rows]


def _lowest(values: Array, count: int) -> Array:
    """Return the indices of the lowest values in order, as a stable sort would but sooner."""
    last = min(count, len(values)) - 1
    order = np.flatnonzero(values <= np.partition(values, last)[last])
    order = order[np.argsort(values[order])]
    # The quick sort leaves equal values in an order that depends on the processor.
    ranked = values[order]
    order[1:] += len(values) * np.cumsum(ranked[1:] != ranked[:-1])
    return np.sort(order)[:count] % len(values)


def _first_few(keys: list[Array], count: int) -> Array:
    """Return the indices of the first `_ALIKE` occurrences of each combination of keys."""
    table = np.array([np.zeros(count, np.int16), *keys], np.int16)
    order = np.lexsort(table)
    ranked = table.take(order, axis=1)
    early = np.ones(count, bool)
    early[order[_ALIKE:]] = (ranked[:, _ALIKE:] != ranked[:, :-_ALIKE]).any(axis=0)
    return np.flatnonzero(early)
