"""The search for places on a chip where a reservoir and all of its sources fit."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise, tee
from typing import NamedTuple

import numpy as np

from qelm_qiskit.placement.chip import SWAP_COST, Chip, Qubits, Routes
from qelm_qiskit.placement.embedding import embed
from qelm_qiskit.placement.footprint import Footprint
from qelm_qiskit.placement.pattern import Pattern, Role
from qelm_qiskit.placement.sources import GATES_PER_SWAP, Draft, Source, largest_source
from qelm_qiskit.support.checks import Array

Links = Counter[tuple[int, int]]
Sites = list[int]

# A circuit with no more ancillas than this, or than mixed states have, counts as narrow.
FEW_ANCILLAS = 3
# A further copy is worth having if it needs at most this many times the gates of the first.
_GATES_OF_A_COPY = 1.1
# How many layouts in a row may fail before the search ends.
_MAX_TRIES = 8


class Choice(NamedTuple):
    """A layout, all the qubits that its sources take, its cost, and their two-qubit gates."""

    layout: Qubits
    region: set[int]
    cost: float
    gates: float


class Search:
    """Lays out a reservoir beside a source, whose fed qubits may have to move to the inputs."""

    def __init__(self, footprint: Footprint, sources: Sequence[Source], chip: Chip) -> None:
        self.footprint, self.sources, self.chip = footprint, sources, chip
        self.fixed_sites = set().union(*(source.fixed_sites for source in sources))
        self.largest = largest_source(sources)

    def pack(self, guide: Source, copies: int | None, roomy: bool) -> list[Choice]:
        """Take the best places that leave an idle qubit between copies, and route about alike."""
        chosen: list[Choice] = []
        closed: set[int] = set()
        queues: list[Iterator[Sites]] = []
        while len(chosen) != copies:
            fresh = not queues
            if fresh:
                queues = self._queues(guide, closed, roomy)
            most = _GATES_OF_A_COPY * chosen[0].gates if chosen else np.inf
            judged = (self._first_fitting(queue, guide, closed, most) for queue in queues)
            found = [choice for choice in judged if choice]
            if found:
                chosen.append(min(found, key=lambda choice: choice.cost))
                closed |= chosen[-1].region | self.chip.neighbours(chosen[-1].region)
            elif fresh:
                break
            else:
                queues = []
        return chosen

    @cached_property
    def shapes(self) -> list[Links]:
        """The ways to link the reservoir's qubits: as its gates do, or each part in a line."""
        gates, parts = self.footprint.links, self.footprint.parts
        pairs = [(min(pair), max(pair)) for part in parts for pair in pairwise(part)]
        line = Counter({pair: max(1, gates.total() // len(pairs)) for pair in pairs})
        if gates.keys() == line.keys():
            return [gates]
        kinds = {tuple((p.index(a), p.index(b)) for a, b in gates if a in p) for p in parts}
        return [gates, line] if all(map(self.chip.holds, kinds)) else [line]

    def _queues(self, guide: Source, closed: Collection[int], roomy: bool) -> list[Iterator[Sites]]:
        return [
            self._candidates(draft, shape, closed, roomy)
            for draft in guide.drafts
            for shape in self.shapes
        ]

    def _candidates(
        self, draft: Draft, shape: Links, closed: Collection[int], roomy: bool
    ) -> Iterator[Sites]:
        """Yield sites for the draft's qubits and then the reservoir's, best first."""
        routes = Routes(self.chip, closed)
        placements = embed(partial(self._pattern, draft, shape), routes)
        if roomy:
            placements, compared = tee(placements)
            yield from self._roomiest(compared, routes)
        yield from (sites for sites, _ in placements)

    def _pattern(self, draft: Draft, shape: Links, routes: Routes) -> Pattern:
        footprint, chip = self.footprint, self.chip
        pattern, first = draft.pattern(chip, routes, footprint.injections), draft.circuit.num_qubits
        resets = chip.reset_errors(footprint.injections)
        waiting = chip.dephasing(chip.duration("reset")) * (1 - 1 / footprint.injections)
        waiting[sorted(self.fixed_sites)] = np.inf
        for wire in range(footprint.num_qubits):
            measured = (wire in footprint.measured_qubits) / footprint.injections
            costs = routes.site_costs + measured * chip.readout_errors
            if wire < footprint.num_inputs:
                pattern.add(Role.INPUT, costs + resets)
                pattern.link(draft.fed[wire], first + wire, routes.costs, hops=0)
            else:
                pattern.add(Role.NODE, costs + waiting)
        link_costs = {count: self._link_costs(count, routes) for count in {*shape.values()}}
        for (a, b), count in shape.items():
            pattern.link(first + a, first + b, link_costs[count])
        return pattern

    def _link_costs(self, gates: int, routes: Routes) -> Array:
        """Return the errors of some gates of a step on each pair, which must be linked."""
        chip, costs = self.chip, np.full(routes.hops.shape, np.inf)
        a, b = np.unravel_index(routes.links, costs.shape)
        costs[a, b] = gates * (chip.link_errors[a, b] + chip.gate_errors[b] + chip.gate_errors[a])
        return costs

    def _roomiest(self, placements: Iterator[tuple[Sites, float]], routes: Routes) -> list[Sites]:
        """Prefer a place that a long chain can run through, if it costs less than the SWAPs."""
        chip, inputs = self.chip, self.footprint.num_inputs
        free = len(chip.usable) - self.footprint.num_nodes
        enough = min(free, max(free // 2, inputs + max(inputs, FEW_ANCILLAS)))
        swap_error = GATES_PER_SWAP * np.median(chip.link_errors[chip.link_errors < 1])
        best, found, seen = (np.inf, np.inf), [], set()
        for sites, cost in placements:
            if best[0] == 0 and cost >= best[1]:
                break
            if (layout := tuple(sites[-self.footprint.num_qubits :])) in seen:
                continue
            seen.add(layout)
            if loops := chip.loops(layout[inputs:]):
                cost += swap_error * routes.hops[np.ix_(layout[:inputs], loops)].min(axis=1).sum()
            if (0, cost) < best:
                room = len(chip.reachable(layout[:1], layout[inputs:], enough))
                if (rank := (max(enough - room, 0), cost)) < best:
                    best, found = rank, [sites]
        return found

    def _first_fitting(
        self, queue: Iterator[Sites], guide: Source, closed: set[int], most_gates: float
    ) -> Choice | None:
        """Return the next place that is still free, and that every source can reach."""
        tried = set()
        for sites in queue:
            layout = tuple(sites[-self.footprint.num_qubits :])
            if layout not in tried and closed.isdisjoint(sites):
                tried.add(layout)
                choice = self._judge(layout, guide, closed)
                if choice and choice.gates <= most_gates:
                    return choice
            if len(tried) == _MAX_TRIES:
                break
        return None

    def _judge(self, layout: Qubits, guide: Source, closed: set[int]) -> Choice | None:
        """Fit every source to a layout, as a later run on that layout will."""
        inputs, injections = self.footprint.num_inputs, self.footprint.injections
        routes, fits = Routes(self.chip, closed.union(layout[inputs:])), {}
        for source in dict.fromkeys([guide, *self.sources]):
            if (fit := source.fit(self.chip, routes, layout[:inputs], injections)) is None:
                return None
            fits[source] = fit
        step = self.footprint.routing_gates(layout) / injections if len(self.shapes) > 1 else 0
        return Choice(
            layout,
            set(layout).union(*(fit.region for fit in fits.values())),
            fits[guide].cost + step * SWAP_COST / GATES_PER_SWAP,
            sum(fits[source].gates for source in self.sources) + step,
        )
