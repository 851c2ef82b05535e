"""Choosing the reservoir's physical qubits from calibration data, or checking a user's choice."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import rustworkx
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.placement.chip import SWAP_COST, Chip, Qubits, Routes, link_graph
from qelm_qiskit.placement.embedding import Role, embed
from qelm_qiskit.placement.pooling import contrast, worth_pooling
from qelm_qiskit.placement.sources import GATES_PER_SWAP, Draft, Fit, Source, draft_source
from qelm_qiskit.placement.transpiling import StepGates, count_links
from qelm_qiskit.support.checks import Array, check_integer, describe, warn

Links = Counter[tuple[int, int]]

# A circuit with no more ancillas than this, or than mixed states have, counts as narrow.
_FEW_ANCILLAS = 3
# A further copy is worth having if it needs at most this many times the gates of the first.
_GATES_OF_A_COPY = 1.1
# How many layouts in a row may fail before the search ends.
_MAX_TRIES = 8


class _Choice(NamedTuple):
    layout: Qubits
    region: set[int]
    cost: float
    gates: float


def choose_layouts(
    reservoir: Reservoir, sources: Sequence[Source], chip: Chip, copies: int | None, own: bool
) -> list[Qubits]:
    """Return the reservoir's qubits for each copy, best first; all that help if `copies` is None.

    The reservoir is laid out together with the largest source. Given states all get one usual
    layout, so that their runs can be compared. A narrow circuit of the user's `own` gets it too,
    unless another layout needs fewer gates.
    """
    largest = max(sources, key=lambda source: (source.width, source.unrouted_gates))
    search, inputs = _Search(reservoir, sources, chip), reservoir.num_inputs
    narrow = largest.width <= inputs + max(inputs, _FEW_ANCILLAS)
    chosen: list[_Choice] = []
    if narrow and not search.fixed_sites and len(_parts(reservoir)) == 1:
        chosen = search.pack(_short_chain(inputs, chip), copies, roomy=copies == 1)
    if not chosen or (own and chosen[0].gates > sum(source.unrouted_gates for source in sources)):
        joint = search.pack(largest, copies, roomy=False)
        if not chosen or (len(joint) >= (copies or 1) and joint[0].gates < chosen[0].gates):
            chosen = joint
    if not chosen and search.fixed_sites:
        raise ValueError(
            f"The qubits chosen for the circuit must leave room for {reservoir.num_nodes} node(s) "
            f"beside them, and be joined by working links, got {sorted(search.fixed_sites)}."
        )
    if not chosen:
        raise ValueError(
            f"backend must have {largest.width + reservoir.num_nodes} linked working qubits, with "
            f"the {largest.width} that prepare the inputs next to each other, got a device with "
            f"{len(chip.usable)} working qubits and no such region."
        )
    if copies is None:
        contrasts = [contrast(reservoir, chip, c.layout, c.region, c.gates) for c in chosen]
        chosen = [chosen[index] for index in worth_pooling(contrasts)]
    if copies is not None and len(chosen) < copies:
        raise ValueError(
            f"copies must be at most {len(chosen)} for this experiment on this device, "
            f"got {copies}. Pass copies='max' for as many as fit."
        )
    return [choice.layout for choice in chosen]


def check_layouts(layout: Any, reservoir: Reservoir, chip: Chip) -> list[Qubits]:
    """Return a user's `layout` as one tuple per copy."""
    needed = (
        f"layout must list {reservoir.num_qubits} different physical qubits, the inputs and then "
        f"the nodes, or one such list per copy, got {describe(layout)}."
    )
    if not np.iterable(layout) or isinstance(layout, str | dict) or not list(layout):
        raise ValueError(needed)
    nested = all(map(np.iterable, layout))
    layouts = [_working_qubits("layout", part, chip) for part in (layout if nested else [layout])]
    used = {qubit for part in layouts for qubit in part}
    if {len(part) for part in layouts} != {reservoir.num_qubits} or len(used) < np.size(layouts):
        raise ValueError(needed)
    for qubits in layouts:
        islands = rustworkx.weakly_connected_components(chip.coupling(qubits).graph)
        for part in _parts(reservoir):
            if not any(island.issuperset(part) for island in islands):
                raise ValueError(
                    "layout must join the qubits that share gates by working links, got "
                    f"{qubits}, in which {[qubits[wire] for wire in part]} are not so joined."
                )
    return layouts


def check_initial_layout(initial_layout: Any, width: int, chip: Chip) -> Qubits:
    """Return a user's physical qubits for their circuit, or for the widest of their circuits."""
    listed = np.iterable(initial_layout) and not isinstance(initial_layout, str | dict | set)
    qubits = _working_qubits("initial_layout", initial_layout, chip) if listed else ()
    if not len(qubits) == len(set(qubits)) == width:
        raise ValueError(
            f"initial_layout must list {width} different physical qubits, one for each qubit of "
            f"the circuit, got {describe(initial_layout)}."
        )
    return qubits


def fit_copies(
    reservoir: Reservoir, source: Source, chip: Chip, layouts: list[Qubits]
) -> list[Fit]:
    """Lay a source beside the reservoir of each copy."""
    inputs, fits = reservoir.num_inputs, []
    regions = [set(layout) for layout in layouts]
    for layout, region in zip(layouts, regions, strict=True):
        if clash := sorted(source.fixed_sites.intersection(layout[inputs:])):
            raise ValueError(
                "layout must keep the nodes off the qubits that initial_layout or pass_manager "
                f"gives to the circuit, got {clash} in both. Leave out one of them."
            )
        others = set().union(*(other for other in regions if other is not region))
        taken = others.union(layout[inputs:])
        # An idle qubit stays between copies if possible.
        for blocked in (taken | chip.neighbours(others).difference(layout), taken):
            if fit := source.fit(
                chip, Routes(chip, blocked), layout[:inputs], reservoir.injections
            ):
                break
        else:
            raise ValueError(
                f"layout must leave {source.width} linked qubits, the inputs among them, to "
                f"prepare the states without touching the nodes, got {layout}, which does not. "
                "Choose another layout for training and test runs alike."
            )
        region.update(fit.region)
        fits.append(fit)
    everything = set().union(*regions)
    if any(chip.neighbours(region) & (everything - region) for region in regions):
        warn("Some copies have no idle qubit between them, which invites crosstalk.")
    return fits


def _working_qubits(name: str, listed: Any, chip: Chip) -> Qubits:
    top = chip.target.num_qubits - 1
    qubits = tuple(check_integer(f"Each qubit of {name}", qubit, 0, top) for qubit in listed)
    if faulty := sorted(set(qubits) - chip.usable):
        raise ValueError(
            f"{name} must use working qubits, but the device lists {faulty} as faulty."
        )
    return qubits


def _parts(reservoir: Reservoir) -> list[list[int]]:
    """Return the groups of the reservoir's qubits that share no gate with each other."""
    graph = link_graph(count_links(reservoir.circuit), reservoir.num_qubits)
    return sorted(sorted(part) for part in rustworkx.connected_components(graph))


def _short_chain(inputs: int, chip: Chip) -> Source:
    """Return a chain through the inputs, with the one ancilla for each that mixed states need."""
    chain, first = QuantumCircuit(2 * inputs), inputs // 2
    for pair in pairwise(chain.qubits):
        chain.cx(*pair)
    return draft_source(Preparation(chain, range(first, first + inputs)), chip)


def _shapes(reservoir: Reservoir, chip: Chip) -> list[Links]:
    """Return the ways to link the reservoir's qubits: as its gates do, or each part in a line."""
    gates = count_links(reservoir.circuit)
    pairs = [pair for part in _parts(reservoir) for pair in pairwise(part)]
    line = Counter({pair: max(1, gates.total() // len(pairs)) for pair in pairs})
    if gates.keys() == line.keys():
        return [gates]
    return [gates, line] if chip.holds(gates) else [line]


class _Search:
    """The search for places where a reservoir and all of its sources fit."""

    def __init__(self, reservoir: Reservoir, sources: Sequence[Source], chip: Chip) -> None:
        self.reservoir, self.sources, self.chip = reservoir, sources, chip
        self.fixed_sites = set().union(*(source.fixed_sites for source in sources))
        self._shapes = _shapes(reservoir, chip)
        self._steps = StepGates(reservoir.circuit, chip)

    def pack(self, guide: Source, copies: int | None, roomy: bool) -> list[_Choice]:
        """Take the best places that leave an idle qubit between copies, and route about alike."""
        chosen: list[_Choice] = []
        closed: set[int] = set()
        queues: list[Iterator[Array]] = []
        while len(chosen) != copies:
            fresh = not queues
            if fresh:
                queues = [
                    self._candidates(draft, shape, closed, roomy)
                    for draft in guide.drafts
                    for shape in self._shapes
                ]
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

    def _candidates(
        self, draft: Draft, shape: Links, closed: Collection[int], roomy: bool
    ) -> Iterator[Array]:
        """Yield sites for the draft's qubits and then the reservoir's, best first."""
        reservoir, chip, routes = self.reservoir, self.chip, Routes(self.chip, closed)
        pattern, first = draft.pattern(chip, routes, reservoir.injections), draft.circuit.num_qubits
        resets = chip.reset_errors(reservoir.injections)
        waiting = chip.dephasing(chip.duration("reset")) * (1 - 1 / reservoir.injections)
        waiting[sorted(self.fixed_sites)] = np.inf
        for wire in range(reservoir.num_qubits):
            measured = (wire in reservoir.measured_qubits) / reservoir.injections
            costs = routes.site_costs + measured * chip.readout_errors
            if wire < reservoir.num_inputs:
                pattern.add(Role.INPUT, costs + resets)
                pattern.link(draft.fed[wire], first + wire, routes.costs, hops=0)
            else:
                pattern.add(Role.NODE, costs + waiting)
        errors = chip.link_errors + chip.gate_errors + chip.gate_errors[:, None]
        for (a, b), count in shape.items():
            pattern.link(first + a, first + b, np.where(routes.hops == 1, count * errors, np.inf))
        sites, costs = embed(pattern, routes)
        if roomy and len(sites):
            yield sites[self._roomiest(sites[:, first:], costs, routes)]
        yield from sites

    def _roomiest(self, layouts: Array, costs: Array, routes: Routes) -> int:
        """Prefer a place that a long chain can run through, if it costs less than the SWAPs."""
        chip, inputs = self.chip, self.reservoir.num_inputs
        free = len(chip.usable) - self.reservoir.num_nodes
        enough = min(free, max(free // 2, inputs + max(inputs, _FEW_ANCILLAS)))
        swap_error = GATES_PER_SWAP * np.median(chip.link_errors[chip.link_errors < 1])
        best = (np.inf, np.inf, 0)
        for index, (layout, cost) in enumerate(zip(layouts.tolist(), costs, strict=True)):
            if best[0] == 0 and cost >= best[1]:
                break
            room = len(chip.reachable(layout[:1], layout[inputs:], enough))
            if loops := chip.loops(layout[inputs:]):
                cost += swap_error * routes.hops[np.ix_(layout[:inputs], loops)].min(axis=1).sum()
            best = min(best, (max(enough - room, 0), cost, index))
        return best[2]

    def _first_fitting(
        self, queue: Iterator[Array], guide: Source, closed: set[int], most_gates: float
    ) -> _Choice | None:
        """Return the next place that is still free, and that every source can reach."""
        tried = set()
        for sites in queue:
            layout = tuple(sites[-self.reservoir.num_qubits :].tolist())
            if layout not in tried and closed.isdisjoint(sites.tolist()):
                tried.add(layout)
                choice = self._judge(layout, guide, closed)
                if choice and choice.gates <= most_gates:
                    return choice
            if len(tried) == _MAX_TRIES:
                break
        return None

    def _judge(self, layout: Qubits, guide: Source, closed: set[int]) -> _Choice | None:
        """Fit every source to a layout, as a later run on that layout will."""
        inputs, injections = self.reservoir.num_inputs, self.reservoir.injections
        routes, fits = Routes(self.chip, closed.union(layout[inputs:])), {}
        for source in dict.fromkeys([guide, *self.sources]):
            if (fit := source.fit(self.chip, routes, layout[:inputs], injections)) is None:
                return None
            fits[source] = fit
        step = self._steps.routing_gates(layout) if len(self._shapes) > 1 else 0
        return _Choice(
            layout,
            set(layout).union(*(fit.region for fit in fits.values())),
            fits[guide].cost + step * SWAP_COST / GATES_PER_SWAP,
            sum(fits[source].gates for source in self.sources) + step,
        )
