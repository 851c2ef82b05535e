"""Choosing physical qubits from calibration data."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
import rustworkx
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.placement.chip import Chip
from qelm_qiskit.support.checks import check_integer, describe, warn

Qubits = tuple[int, ...]

_MAX_CANDIDATES = 20_000
_MAX_SEARCH_STEPS = 2_000_000
# Room is left beside the inputs, so that a later, wider Preparation fits on the same layout.
_SPARE_ANCILLAS = 3


def choose_layouts(experiment: Experiment, chip: Chip, copies: int | None) -> list[Qubits]:
    """Return the reservoir's qubits for each copy, best first; as many as fit if `copies` is None.

    The choice depends on the inputs only where their preparation would not otherwise fit.
    """
    reservoir = experiment.reservoir
    width = len(experiment.preparation_wires)
    free = len(chip.usable) - reservoir.num_nodes
    if width > free:
        raise ValueError(
            f"backend must have {width + reservoir.num_nodes} working qubits for the nodes and "
            f"the preparation of the inputs, got {len(chip.usable)}."
        )
    wanted = min(free, max(2 * reservoir.num_inputs, reservoir.num_inputs + _SPARE_ANCILLAS))
    for room in range(max(wanted, width), width - 1, -1):
        for candidates in _ranked_candidates(reservoir, chip):
            if layouts := _pack(candidates, reservoir, chip, room, width, copies):
                if copies is not None and len(layouts) < copies:
                    raise ValueError(
                        f"copies must be at most {len(layouts)} for this experiment on this "
                        f"device, got {copies}. Pass copies='max' for as many as fit."
                    )
                return layouts
    raise ValueError(
        f"backend must have {width + reservoir.num_nodes} linked working qubits, with the "
        f"{width} that prepare the inputs next to each other, got a device without such a region."
    )


def check_layouts(layout: Any, reservoir: Reservoir, chip: Chip) -> list[Qubits]:
    """Return a user's `layout` as one tuple per copy."""
    needed = (
        f"layout must list {reservoir.num_qubits} different physical qubits, the inputs and then "
        f"the nodes, or one such list per copy, got {describe(layout)}."
    )
    if not np.iterable(layout) or isinstance(layout, str | dict) or not list(layout):
        raise ValueError(needed)
    top = chip.target.num_qubits - 1
    layouts = [
        tuple(check_integer("Each qubit of layout", qubit, 0, top) for qubit in part)
        for part in (layout if all(map(np.iterable, layout)) else [layout])
    ]
    used = {qubit for part in layouts for qubit in part}
    if {len(part) for part in layouts} != {reservoir.num_qubits} or len(used) < np.size(layouts):
        raise ValueError(needed)
    if faulty := sorted(used - chip.usable):
        raise ValueError(
            f"layout must use working qubits, but the device lists {faulty} as faulty."
        )
    for part in layouts:
        if not chip.coupling(part).is_connected():
            raise ValueError(f"layout must be joined by working links, got {part}, which is not.")
    return layouts


def add_ancillas(experiment: Experiment, chip: Chip, layouts: list[Qubits]) -> list[Qubits]:
    """Extend each layout with a qubit for each ancilla of the preparation."""
    wires = experiment.preparation_wires
    links = [(wires[a], wires[b]) for a, b in _count_links(experiment.preparation.circuit)]
    extended = list(layouts)
    for copy, layout in enumerate(layouts):
        others = {qubit for part in extended if part is not layout for qubit in part}
        placed = _grow(layout, experiment.reservoir, len(wires), links, chip, others)
        if placed is None:
            raise ValueError(
                f"layout must leave {len(wires)} linked qubits, the inputs among them, to prepare "
                f"the states without touching the nodes, got {layout}, which does not. Choose "
                "another layout for training and test runs alike."
            )
        extended[copy] = placed
    for layout in extended:
        if chip.neighbours(layout) & {q for part in extended if part is not layout for q in part}:
            warn("Some copies have no idle qubit between them, which invites crosstalk.")
            break
    return extended


def _count_links(circuit: QuantumCircuit) -> Counter[tuple[int, int]]:
    return Counter(
        link
        for instruction, qubits in located(circuit)
        if instruction.name != "barrier"
        for link in pairwise(sorted(qubits))
    )


def _ranked_candidates(reservoir: Reservoir, chip: Chip) -> Iterator[np.ndarray]:
    """Yield places for the reservoir, best first: those that need no SWAP, then any."""
    inputs, size = reservoir.num_inputs, reservoir.num_qubits
    gates = _count_links(reservoir.circuit)
    own = Counter(dict.fromkeys(pairwise(range(inputs)), 1)) + gates
    line = Counter(dict.fromkeys(pairwise(range(size)), max(1, gates.total() // (size - 1))))
    beside_each = Counter({(qubit, size + qubit): 1 for qubit in range(inputs)})
    for links in (own + beside_each, own + Counter({(0, size): 1}), own, line):
        pattern = rustworkx.PyGraph(multigraph=False)
        pattern.add_nodes_from(range(max([size, *(b + 1 for _, b in links)])))
        pattern.add_edges_from_no_data(list(links))
        # Parts that share no gate still sit side by side, as any layout must.
        parts = sorted(
            sorted(w for w in part if w < size) for part in rustworkx.connected_components(pattern)
        )
        pattern.add_edges_from_no_data([(a[-1], b[0]) for a, b in pairwise(parts)])
        matches = rustworkx.vf2_mapping(
            chip.graph, pattern, subgraph=True, induced=False, call_limit=_MAX_SEARCH_STEPS
        )
        places = np.array(
            [sorted(match, key=match.__getitem__) for match in islice(matches, _MAX_CANDIDATES)]
        )
        if len(places):
            yield places[np.argsort(_errors(places, links, reservoir, chip), kind="stable"), :size]


def _errors(
    places: np.ndarray, links: Counter[tuple[int, int]], reservoir: Reservoir, chip: Chip
) -> np.ndarray:
    """Estimate the chance of an error in one shot, for each place."""
    nodes = range(reservoir.num_inputs, reservoir.num_qubits)
    reset = [wire for wire in range(places.shape[1]) if wire not in nodes]
    step = sum(
        count
        * (
            chip.link_errors[places[:, a], places[:, b]]
            + chip.gate_errors[places[:, [a, b]]].sum(1)
        )
        for (a, b), count in links.items()
    )
    # A reset is a measurement and a conditional flip, and the nodes dephase while they wait.
    between = chip.readout_errors[places[:, reset]].sum(axis=1)
    between += (chip.duration("reset") / (2 * chip.t2[places[:, nodes]])).sum(axis=1)
    readout = chip.readout_errors[places[:, reservoir.measured_qubits]].sum(axis=1)
    return reservoir.injections * step + (reservoir.injections - 1) * between + readout


def _pack(
    candidates: np.ndarray,
    reservoir: Reservoir,
    chip: Chip,
    room: int,
    width: int,
    copies: int | None,
) -> list[Qubits]:
    """Take the best candidates that leave an idle qubit between copies."""
    inputs = reservoir.num_inputs
    links = [(qubit, reservoir.num_qubits + qubit) for qubit in range(inputs)]
    footprint = max(width, min(2 * inputs, room))
    layouts: list[Qubits] = []
    closed: set[int] = set()
    for layout in map(tuple, candidates.tolist()):
        if not closed.isdisjoint(layout):
            continue
        if len(chip.reachable(layout[:1], layout[inputs:], room)) < room:
            continue
        if placed := _grow(layout, reservoir, footprint, links, chip, closed):
            layouts.append(layout)
            closed |= chip.neighbours(placed).union(placed)
        if len(layouts) == copies:
            break
    return layouts


def _grow(
    layout: Qubits,
    reservoir: Reservoir,
    width: int,
    links: list[tuple[int, int]],
    chip: Chip,
    taken: Collection[int],
) -> Qubits | None:
    """Place ancillas until the preparation has `width` qubits, each by its partner if possible."""
    placed = dict(enumerate(layout))
    region = list(layout[: reservoir.num_inputs])
    waiting = list(range(len(layout), len(layout) + width - reservoir.num_inputs))
    crowded = chip.neighbours(taken)
    while waiting:
        partners = [
            (wire, placed[other])
            for link in links
            for wire, other in (link, link[::-1])
            if wire in waiting and other in placed
        ]
        wire, partner = partners[0] if partners else (waiting[0], None)
        options = [
            (
                qubit in crowded,
                anchor != partner,
                chip.link_errors[anchor, qubit] + chip.readout_errors[qubit],
                qubit,
            )
            for anchor in region
            for qubit in chip.neighbours([anchor]).difference(placed.values(), taken)
        ]
        if not options:
            return None
        placed[wire] = min(options)[-1]
        region.append(placed[wire])
        waiting.remove(wire)
    if len(region) > 1 and not chip.coupling(region).is_connected():
        return None
    return tuple(placed[wire] for wire in sorted(placed))
