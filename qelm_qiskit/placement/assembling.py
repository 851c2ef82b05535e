"""The scheduled circuits of experiments on chosen qubits, all with the same waits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.classical import append_with_fresh_bits
from qelm_qiskit.circuits.digest import circuit_digest
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.placement.chip import Chip, Qubits
from qelm_qiskit.placement.footprint import Footprint
from qelm_qiskit.placement.fresh import assemble_fresh
from qelm_qiskit.placement.layouts import fit_copies, shared_moves
from qelm_qiskit.placement.sources import Source
from qelm_qiskit.placement.timing import decouple, duration, schedule, ticks
from qelm_qiskit.placement.transpiling import (
    count_links,
    moving_gates,
    to_native,
    with_rzz_in_range,
)
from qelm_qiskit.support.checks import Array

AnyExperiment: TypeAlias = Experiment | ArrayExperiment


class _Part(NamedTuple):
    """One copy of one experiment, before it is assembled. `prepare` acts on `wires`."""

    qubits: Qubits
    target: Target
    wires: list[int]
    prepare: QuantumCircuit
    steps: list[list[QuantumCircuit]]
    routing_gates: int
    outlets: Qubits


@dataclass(frozen=True, eq=False)
class Copy:
    """One copy of an experiment on a few qubits of a device.

    Attributes:
        qubits: The physical qubit of each wire: inputs, nodes, ancillas.
        num_inputs: The input wires. Without resets, each injection has its own.
        target: The device's target cut down to those wires.
        circuit: The experiment on those wires, in native gates, with waits as explicit delays.
        unscheduled: The same without those delays, or the flips that decouple an array's nodes.
        step_digest: A digest of the reservoir's native gates.
        preparation_error: The summed error rates of the gates that prepare one input.
        routing_gates: The two-qubit gates that routing added to one shot.
        outlets: The wire on which each input is left by its source. These are the input wires,
            unless all of an array's experiments end with the same move.
    """

    qubits: Qubits
    num_inputs: int
    target: Target
    circuit: QuantumCircuit
    unscheduled: QuantumCircuit
    step_digest: str
    preparation_error: float
    routing_gates: int
    outlets: Qubits


def assemble_copies(
    experiments: Sequence[AnyExperiment],
    sources: list[Source],
    footprint: Footprint,
    chip: Chip,
    layouts: list[Qubits],
    wanted_time: float,
) -> tuple[list[tuple[Copy, ...]], float]:
    """Return each experiment's copies, and the nodes' wait, which is at least `wanted_time`."""
    parts = _transpile(experiments, sources, footprint, chip, layouts)
    seconds, pauses = _pauses(parts, footprint, chip, wanted_time)
    copies = [
        tuple(map(partial(_assemble, each, footprint, chip), row, pause))
        for each, row, pause in zip(experiments, parts, pauses, strict=True)
    ]
    return copies, seconds


def _transpile(
    experiments: Sequence[AnyExperiment],
    sources: list[Source],
    footprint: Footprint,
    chip: Chip,
    layouts: list[Qubits],
) -> list[list[_Part]]:
    """Transpile the preparations and the step apart, so that neither can change the other."""
    steps = {
        layout: (footprint.steps(layout), footprint.routing_gates(layout)) for layout in layouts
    }
    array = isinstance(experiments[0], ArrayExperiment)
    moves = shared_moves(footprint, sources, chip, layouts) if array else []
    parts: list[list[_Part]] = []
    for experiment, source in zip(experiments, sources, strict=True):
        parts.append([])
        fits = fit_copies(footprint, source, chip, layouts, moves)
        for layout, fit, move in zip_longest(layouts, fits, moves):
            qubits = tuple(dict.fromkeys([*layout, *fit.region, *(move.qubits if move else ())]))
            if footprint.at_once > 1:
                wires = [*range(footprint.num_inputs), *range(footprint.num_qubits, len(qubits))]
            else:
                wires = experiment.wires_for(len(qubits) - footprint.num_nodes)
            region = [qubits[wire] for wire in wires]
            prepare = fit.transpiled(chip, region)
            if fit.inputs != layout[: footprint.num_inputs]:
                goals = dict(zip(fit.inputs, layout, strict=False))
                moving = with_rzz_in_range(moving_gates(goals, chip, move.qubits), chip)
                prepare = prepare.compose(moving, [*map(region.index, move.qubits)])
            added = max(count_links(prepare).total() - source.unrouted_gates, 0)
            gates, routing = steps[layout]
            routing += footprint.injections * added
            target = chip.cut(qubits)
            parts[-1].append(_Part(qubits, target, wires, prepare, gates, routing, fit.inputs))
    return parts


def _pauses(
    parts: list[list[_Part]], footprint: Footprint, chip: Chip, wanted_time: float
) -> tuple[float, Array]:
    """Return the nodes' wait, and the pause `(experiments, copies)` that makes it up."""
    if footprint.injections == 1:  # The nodes wait in zero, which is harmless.
        return 0.0, np.zeros((len(parts), len(parts[0])))
    waits = np.array([[_wait(part, footprint.num_inputs) for part in row] for row in parts])
    seconds, pauses = float(waits.max()), waits.max(axis=0) - waits
    if ticks(wanted_time - seconds, chip.target) > 0:
        return wanted_time, pauses + (wanted_time - seconds)
    return seconds, pauses


def _wait(part: _Part, num_inputs: int) -> float:
    """Return the seconds between two steps, beyond those that the inputs' own resets take."""
    inputs, between = QuantumCircuit(num_inputs), QuantumCircuit(len(part.wires))
    inputs.reset(inputs.qubits)
    between.reset(between.qubits)
    append_with_fresh_bits(between, part.prepare, range(len(part.wires)))
    return max(duration(between, part.target, part.wires) - duration(inputs, part.target), 0.0)


def _assemble(
    experiment: AnyExperiment, footprint: Footprint, chip: Chip, part: _Part, pause: float
) -> Copy:
    wait, layers = ticks(pause, part.target), []
    repeated = isinstance(experiment, Experiment) and footprint.at_once == 1
    digests = [
        circuit_digest(step) for own in part.steps[: 1 if repeated else None] for step in own
    ]
    # The digests are of the gates as transpiled, since stored ones must go on matching.
    steps = [[with_rzz_in_range(step, chip) for step in own] for own in part.steps]
    if isinstance(experiment, ArrayExperiment):
        layers = [to_native(experiment.rotation(i), chip) for i in range(len(part.steps))]
        for layer in layers:  # Adding up phases that hold every parameter would take seconds.
            layer.global_phase = 0
    if footprint.at_once > 1:
        circuit = assemble_fresh(footprint, part.prepare, part.wires, layers, steps)
    elif isinstance(experiment, ArrayExperiment):
        circuit = experiment.assemble(part.prepare, layers, steps, wait)
    else:
        circuit = experiment.assemble(part.prepare, steps[0][0], wait)
    scheduled = schedule(circuit, part.target)
    if isinstance(experiment, ArrayExperiment) and footprint.injections > 1:
        nodes = range(footprint.num_inputs, footprint.num_qubits)
        scheduled = decouple(scheduled, part.target, nodes)
    return Copy(
        part.qubits,
        footprint.num_inputs,
        part.target,
        scheduled,
        circuit,
        "".join(digests),
        _gate_error(part.prepare, part.target, part.wires) / footprint.at_once,
        part.routing_gates,
        tuple(map(part.qubits.index, part.outlets)),
    )


def _gate_error(circuit: QuantumCircuit, target: Target, wires: list[int]) -> float:
    total = 0.0
    for entry, qubits in located(circuit):
        on = tuple(wires[qubit] for qubit in qubits)
        total += getattr(target.get(entry.name, {}).get(on), "error", None) or 0.0
    return total
