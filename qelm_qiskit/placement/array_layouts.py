"""Choosing an array's physical qubits: the source as it is, with each block's nodes beside it."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import rustworkx
import scipy

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.reservoir import MAX_INPUTS
from qelm_qiskit.placement.bell_blocks import is_ready_made, merged
from qelm_qiskit.placement.chip import SWAP_COST, Chip, Qubits, Routes, link_graph
from qelm_qiskit.placement.embedding import embed_from
from qelm_qiskit.placement.footprint import Footprint
from qelm_qiskit.placement.layouts import chosen_layouts
from qelm_qiskit.placement.pattern import Role
from qelm_qiskit.placement.search import Choice, Links, Search, Sites
from qelm_qiskit.placement.sources import GATES_PER_SWAP, Draft, Fit, Source
from qelm_qiskit.support.checks import Array


class BlocksDoNotFitError(ValueError):
    """The chip has room for the circuit, but not for the blocks of all its tapped qubits.

    Attributes:
        fitting: How many tapped qubits would fit, counted from the first.
    """

    def __init__(self, message: str, fitting: int = 0) -> None:
        super().__init__(message)
        self.fitting = fitting


class _Plan(NamedTuple):
    """An array, the qubit of a draft on which each input is taken, and the SWAPs to get there."""

    array: ReservoirArray
    draft: Draft
    hosts: Qubits
    swaps: int


def choose_array_layouts(
    array: ReservoirArray, sources: Sequence[Source], chip: Chip, copies: int | None
) -> list[Qubits]:
    """Return the array's qubits for each copy, best first; as many as fit if `copies` is None."""
    search, chosen = _search(array, sources, chip, copies)
    if not chosen and (fitting := _fitting_inputs(array, sources, chip)):
        raise BlocksDoNotFitError(
            f"The device has room beside this circuit for the blocks of the first {fitting} tapped "
            f"qubit(s), got {array.num_inputs}. Tap at most {fitting} in one run.",
            fitting,
        )
    return chosen_layouts(chosen, search, copies)


def _search(
    array: ReservoirArray, sources: Sequence[Source], chip: Chip, copies: int | None
) -> tuple[Search, list[Choice]]:
    """Try the plans that keep the source's links, and only then move inputs out to their blocks."""
    general, ready_made = Search(Footprint(array, chip), sources, chip), is_ready_made(array)
    chosen: list[Choice] = []
    if general.largest.width + general.footprint.num_nodes > len(chip.usable):
        return general, chosen
    for compact in (False, True):
        searches = []
        for draft in general.largest.drafts:
            for plan in _plans(array, draft, chip, ready_made) if draft.routed else ():
                searches.append(_PlannedSearch(plan, sources, chip, ready_made, compact))
                if plan.array == array and not plan.swaps and np.isfinite(searches[-1].cost):
                    break
        for search in sorted(searches, key=lambda search: search.cost):
            if np.isfinite(search.cost) and len(chosen) < (copies or 1):
                chosen = max(chosen, search.pack(general.largest, copies, roomy=False), key=len)
        if chosen:
            break
    # Past the chip's room, several runs of the ready-made array beat one with many long moves.
    movable = not ready_made or general.fixed_sites or array.num_inputs <= MAX_INPUTS
    if not chosen and movable:
        chosen = general.pack(general.largest, copies, roomy=False)
    elif not ready_made and array.num_nodes and array.num_inputs <= MAX_INPUTS:
        moved = general.pack(general.largest, copies, roomy=False)
        if len(moved) >= (copies or 1) and moved[0].gates < chosen[0].gates:
            chosen = moved
    return general, chosen


def _fitting_inputs(array: ReservoirArray, sources: Sequence[Source], chip: Chip) -> int:
    """Return the inputs of the most leading blocks that fit."""

    def too_many(count: int) -> bool:
        last = [block.circuit for block in array.last_blocks[:count]]
        fewer = ReservoirArray(array.blocks[:count], last_steps=last)
        starts = range(0, len(sources[0].drafts[0].fed), array.num_inputs)  # Of each copy.
        taps = [start + tap for start in starts for own in array.inputs[:count] for tap in own]
        cut = [
            Source(
                tuple(replace(d, fed=tuple(d.fed[tap] for tap in taps)) for d in source.drafts),
                source.unrouted_gates,
            )
            for source in sources
        ]
        return not _search(fewer, cut, chip, 1)[1]

    inputs = list(accumulate(map(len, array.inputs), initial=0))
    return inputs[bisect_left(range(1, len(array.blocks)), True, key=too_many)]


def _plans(array: ReservoirArray, draft: Draft, chip: Chip, ready_made: bool) -> Iterator[_Plan]:
    """Yield ways to serve the tapped qubits, each for a guess at which have a free neighbour."""
    yield _Plan(array, draft, draft.fed, 0)
    if not array.num_nodes or len(array.blocks) < len(draft.fed):
        return
    graph = link_graph(draft.links, draft.circuit.num_qubits)
    hops = rustworkx.distance_matrix(graph, null_value=np.inf)
    np.fill_diagonal(hops, 0)
    seen = {(array, draft.fed)}
    for roomy in _roomy_qubits(draft, graph, chip):
        needy = [tap for tap, qubit in enumerate(draft.fed) if qubit not in roomy]
        costs = hops[np.ix_([draft.fed[tap] for tap in needy], roomy)]
        # A tapped neighbour shares its block, which takes no SWAP. Others give up their place.
        tapped = np.isin(roomy, draft.fed)
        costs[:, tapped] = np.where(ready_made & (costs[:, tapped] == 1), 0, np.inf)
        if len(needy) > len(roomy):
            continue
        try:
            rows, columns = scipy.optimize.linear_sum_assignment(costs)
        except ValueError:  # Some tapped qubit is left without a partner.
            continue
        hosts, pairs = list(draft.fed), list[Qubits]()
        for row, column in zip(rows, columns, strict=True):
            if tapped[column]:
                pairs.append((needy[row], draft.fed.index(roomy[column])))
            else:
                hosts[needy[row]] = roomy[column]
        singles = [(tap,) for tap in range(len(hosts)) if not any(tap in pair for pair in pairs)]
        served = merged(array, pairs + singles) if pairs else array
        if (served, tuple(hosts)) not in seen:
            seen.add((served, tuple(hosts)))
            yield _Plan(served, draft, tuple(hosts), int(costs[rows, columns].sum()))


def _roomy_qubits(draft: Draft, graph: rustworkx.PyGraph, chip: Chip) -> list[list[int]]:
    """Return guesses: every second qubit and the ends, as on heavy-hex, or the ends alone."""
    qubits = graph.node_indices()
    if (sites := draft.sites) is not None:
        return [[q for q in qubits if chip.neighbours([sites[q]]).difference(sites)]]
    most = max(map(chip.graph.degree, chip.graph.node_indices()))
    ends, colours = {q for q in qubits if graph.degree(q) < 2}, rustworkx.two_color(graph) or {}
    halves = [{q for q in colours if colours[q] == c and graph.degree(q) < most} for c in (0, 1)]
    return [sorted(ends | inner) for inner in (*halves, set())]


class _PlannedSearch(Search):
    """Lays out a draft with all of its links, and the nodes next to the plan's hosts."""

    def __init__(
        self, plan: _Plan, sources: Sequence[Source], chip: Chip, as_is: bool, compact: bool
    ) -> None:
        super().__init__(Footprint(plan.array, chip), sources, chip)
        self._plan, self._compact = plan, compact
        if as_is:
            self.shapes = [self.footprint.links]

    @cached_property
    def cost(self) -> float:
        """That of the best place on the whole chip, or infinity."""
        plan = self._plan
        errors = min(costs.min(initial=np.inf) for _, costs in self._on_whole_chip)
        return errors + SWAP_COST * (plan.swaps + plan.draft.links.total() / GATES_PER_SWAP)

    @cached_property
    def _on_whole_chip(self) -> list[tuple[Array, Array]]:
        return [self._embed(shape, ()) for shape in self.shapes]

    def _queues(self, guide: Source, closed: Collection[int], roomy: bool) -> list[Iterator[Sites]]:
        found = [self._embed(s, closed) for s in self.shapes] if closed else self._on_whole_chip
        return [self._proposing(*each, guide, closed) for each in found]

    def _proposing(
        self, placements: Array, costs: Array, guide: Source, closed: Collection[int]
    ) -> Iterator[Sites]:
        """Yield the placements that are still free, and tell the source where each has it."""
        draft, size = self._plan.draft, self.footprint.num_inputs
        width = draft.circuit.num_qubits
        for sites, cost in zip(placements.tolist(), costs, strict=True):
            if set(sites).isdisjoint(closed):
                own, inputs = tuple(sites[:width]), tuple(sites[width : width + size])
                routes = Routes(self.chip, self.chip.usable.difference(own))
                guide.propose(Fit(draft, own, inputs, routes, cost))
                yield sites

    def _embed(self, shape: Links, closed: Collection[int]) -> tuple[Array, Array]:
        """Return sites for the draft's qubits and then the array's, and their costs, best first."""
        footprint, chip, routes = self.footprint, self.chip, Routes(self.chip, closed)
        draft, hosts, injections = self._plan.draft, self._plan.hosts, footprint.injections
        pattern, width = draft.pattern(chip, routes, injections), draft.circuit.num_qubits
        waiting = chip.dephasing(chip.duration("reset") + draft.seconds(chip)) * (
            1 - 1 / injections
        )
        waiting[sorted(self.fixed_sites)] = np.inf
        for _ in range(footprint.num_nodes):
            pattern.add(Role.NODE, routes.site_costs + waiting)
        qubits = [*hosts, *range(width, width + footprint.num_nodes)]
        for wire in footprint.measured_qubits:
            pattern.site_costs[qubits[wire]] += chip.readout_errors / injections
        gates = draft.links.copy()
        for pair, count in shape.items():
            a, b = sorted(qubits[wire] for wire in pair)
            gates[a, b] += count
        costs = {count: self._link_costs(count, routes) for count in {*gates.values()}}
        for (a, b), count in gates.items():
            pattern.link(a, b, costs[count])
        sites, totals = embed_from(sorted(hosts), pattern, routes, self._compact)
        best = np.argsort(totals, kind="stable")
        return sites[best][:, [*range(width), *qubits]], totals[best]
