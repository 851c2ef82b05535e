"""An array's noisy circuit, taken apart into the source of each copy and the blocks."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import rustworkx
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.instructions import Located
from qelm_qiskit.circuits.light_cone import light_cone, touched_qubits
from qelm_qiskit.circuits.matrices import has_branches
from qelm_qiskit.circuits.transfer import (
    TO_PROBABILITIES,
    ideal_channels,
    is_narrow,
    transfer_route,
)
from qelm_qiskit.placement.chip import link_graph
from qelm_qiskit.simulation.drawing import Detector
from qelm_qiskit.simulation.evolution import Operation
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.simulation.routes import split_off_outcomes, with_measurement_noise
from qelm_qiskit.support.checks import Array, check_size


class InseparableError(ValueError):
    """Only the whole circuit can be simulated."""


class _Injection(NamedTuple):
    """The three stages of an injection, and the wire on which each input is taken in."""

    source: list[Located]
    settings: list[Located]
    steps: list[Located]
    taps: list[int]


class Stages:
    """Raises `InseparableError` unless the blocks meet the rest only through their inputs.

    Attributes:
        sources: For each injection, the light cone of the inputs, back to the injection before.
        taps: For each injection, the wire of each input.
    """

    def __init__(
        self, experiment: ArrayExperiment, circuit: QuantumCircuit, simulator: NoisySimulator
    ) -> None:
        if has_branches(circuit):
            raise InseparableError("it has classical control flow")
        self.experiment, self._circuit, self._simulator = experiment, circuit, simulator
        self._readings, before = split_off_outcomes(circuit, experiment.reservoir.num_bits)
        self._injections = _injections(experiment, before)
        self.taps = [each.taps for each in self._injections]
        self.sources = [light_cone(each.source, each.taps) for each in self._injections]
        self._blocks = self._block_parts()
        cone = light_cone(before, touched_qubits(self._readings)) + self._readings
        if not is_narrow(cone):
            raise InseparableError("it has a gate on more than four qubits")
        simulator.channels(with_measurement_noise(cone))  # Each call of Aer is slow, so make one.

    def operations(self, instructions: Sequence[Located], rows: slice) -> list[Operation]:
        """Return the noisy channels of a part of a source, for some of the rows."""
        preparation = self.experiment.preparation
        columns = zip(preparation.circuit.parameters, preparation.values[rows].T, strict=True)
        return self._operations(instructions, dict(columns))

    def detectors(self) -> list[Detector]:
        """Return each block with all its noise, and that of its settings."""
        array = self.experiment.reservoir
        rotations = np.array([self._rotations(each) for each in self._injections])
        detectors = []
        for record, (readings, parts) in zip(array.records, self._by_block(), strict=True):
            # Each injection's inputs get wires of their own, below zero.
            taps = [taps[qubit] for taps in self.taps for qubit in record.inputs]
            inputs, size = list(range(-len(taps), 0)), len(record.inputs)
            names: dict[int, int] = {}
            original, renamed = [], []
            for index, part in enumerate(parts):
                if index % 2:
                    start = index // 2 * size
                    names.update(zip(taps[start : start + size], inputs[start:], strict=False))
                original += part
                renamed += [(entry, tuple(names.get(w, w) for w in on)) for entry, on in part]
            readers = {
                names.get(wire, wire): self._simulator.confusion(wire) @ TO_PROBABILITIES
                for _, (wire,) in readings
            }
            rows = self._contract(original, renamed, readers, inputs)
            rows = rows.reshape(len(record.response), -1, 4**size)
            own = rotations[:, list(record.inputs)]
            detectors.append(
                Detector(record.inputs, record.first_bit, rows, np.arange(len(rows)), own)
            )
        return detectors

    @cached_property
    def leftovers(self) -> tuple[dict[int, Array], list[int], list[Located]]:
        """What the first injection leaves on the wires whose past matters to the second source.

        These are the Pauli vectors of wires that a block acted on, the other wires, and the light
        cone of those. On average over its settings, a block takes in the maximally mixed state.
        """
        first, *second = self._injections
        if set(first.taps).isdisjoint(self.taps[-1]):
            return {}, [], []
        entering = {on: entry for entry, wires in self.sources[-1][::-1] for on in wires}
        wires = {wire for wire, entry in entering.items() if entry.name != "reset"}
        wires |= set(self.taps[-1]).difference(entering)
        known, others = {}, []
        for wire in sorted(wires) if second else ():
            cone = light_cone(self._first_steps.get(wire, []), [wire])
            if taps := sorted(touched_qubits(cone).union([wire]).intersection(first.taps)):
                known[wire] = self._contract(cone, cone, {wire: np.eye(4)}, taps)[:, 0]
            else:
                others.append(wire)
        return known, others, light_cone(first.source + first.settings + first.steps, others)

    @cached_property
    def _first_steps(self) -> dict[int, list[Located]]:
        """For each wire, the first steps of all the wires that those join it to."""
        steps = [entry for entry in self._injections[0].steps if entry[0].name != "barrier"]
        group = _groups([on for _, on in steps], self._circuit.num_qubits)
        parts: dict[int, list[Located]] = {}
        for entry in steps:
            parts.setdefault(group[entry[1][0]], []).append(entry)
        return {wire: parts.get(index, []) for wire, index in group.items()}

    def _block_parts(self) -> list[list[Located]]:
        """Return what the blocks do before and in the steps of each injection."""
        parts: list[list[Located]] = []
        live, last = touched_qubits(self._readings), self._readings
        for each, source in zip(self._injections[::-1], self.sources[::-1], strict=True):
            steps = light_cone(each.steps, live) + last
            live = (live | touched_qubits(steps)).difference(each.taps)
            waits = light_cone(each.source + each.settings, live)
            live |= touched_qubits(waits)
            crossing = any(len(on) > 1 and e.name != "barrier" for e, on in each.settings)
            if crossing or live & touched_qubits(source).union(each.taps):
                raise InseparableError("its blocks are coupled to the qubits around them")
            parts, last = [waits, steps, *parts], []
        return parts

    def _by_block(self) -> list[tuple[list[Located], list[list[Located]]]]:
        """Return each block's measurements, and its share of each of the parts."""
        array = self.experiment.reservoir
        bounds = pairwise([*(record.first_bit for record in array.records), array.num_bits])
        readings = [self._readings[start:end] for start, end in bounds]
        own = [
            [*touched_qubits(read), *(taps[qubit] for taps in self.taps for qubit in inputs)]
            for read, inputs in zip(readings, array.inputs, strict=True)
        ]
        links = [on for part in self._blocks for _, on in part]
        group = _groups([*own, *links], self._circuit.num_qubits)
        shares: dict[int, list[list[Located]]] = {
            group[wires[0]]: [[] for _ in self._blocks] for wires in own
        }
        if len(shares) < len(own):
            raise InseparableError("its blocks are coupled to each other")
        for index, part in enumerate(self._blocks):
            for entry in with_measurement_noise(part):
                if (key := group[entry[1][0]]) in shares:
                    shares[key][index].append(entry)
        return list(zip(readings, shares.values(), strict=True))

    def _rotations(self, injection: _Injection) -> list[Array]:
        """Return the channels `(12, 4, 4)` of the settings on each input."""
        array = self.experiment.reservoir
        shape = (len(self.experiment), 12, array.injections, array.num_inputs)
        codes = np.broadcast_to(np.arange(12)[:, None, None], shape)
        values = self.experiment.values(self._circuit, codes)[:12]
        columns = dict(zip(self._circuit.parameters, values.T, strict=True))
        channels = {wire: np.eye(4) for wire in injection.taps}
        cone = light_cone(injection.settings, injection.taps)
        for (wire,), channel in self._operations(cone, columns):
            channels[wire] = channel @ channels[wire]
        return list(channels.values())

    def _operations(
        self, instructions: Sequence[Located], columns: dict[object, Array]
    ) -> list[Operation]:
        instructions = with_measurement_noise(instructions)
        noise, ideal = self._simulator.channels(instructions), ideal_channels(columns)
        return [
            (on, ideal(entry) if noise is None else noise[index] @ ideal(entry))
            for index, (entry, on) in enumerate(instructions)
        ]

    def _contract(
        self,
        original: list[Located],
        renamed: list[Located],
        readers: dict[int, Array],
        inputs: list[int],
    ) -> Array:
        """Return what readers give for each Pauli string on the inputs."""
        route = transfer_route(renamed, readers, QuantumCircuit(), np.empty((1, 0)), inputs)
        check_size("A block's noisy measurement", route.num_bytes, "Use fewer nodes in it.")
        table = next(route.compute()(self._simulator.channels(original)))
        return table.reshape(-1, 4 ** len(inputs))


def _groups(links: Sequence[Sequence[int]], size: int) -> dict[int, int]:
    """Give the same number to wires that are linked, directly or not."""
    graph = link_graph({pair for link in links for pair in pairwise(link)}, size)
    groups = rustworkx.connected_components(graph)
    return {wire: index for index, group in enumerate(groups) for wire in group}


def _injections(experiment: ArrayExperiment, instructions: list[Located]) -> list[_Injection]:
    """Cut the circuit at the barriers around each layer of settings, and after the steps."""
    array = experiment.reservoir
    if len(array.blocks) == 1 and "barrier" in array.blocks[0].circuit.count_ops():
        raise InseparableError("its only block has barriers")
    width = max(len(on) for entry, on in instructions if entry.name == "barrier")
    walls = [
        i for i, (e, on) in enumerate(instructions) if e.name == "barrier" and len(on) == width
    ]
    found = {
        parameter: (position, on[0])
        for position, (entry, on) in enumerate(instructions)
        if entry.is_parameterized()
        for angle in entry.params
        for parameter in getattr(angle, "parameters", ())
    }
    injections, start = list[_Injection](), 0
    for index in range(array.injections):
        places = [found[gate.params[0]] for gate in experiment.rotation(index).data]
        wall = int(np.searchsorted(walls, places[0][0]))
        last = index + 1 == array.injections
        bounds = [
            start,
            walls[wall - 1],
            walls[wall],
            len(instructions) if last else walls[wall + 1],
        ]
        source, settings, steps = (instructions[a:b] for a, b in pairwise(bounds))
        taps = [wire for _, wire in places]
        if injections and set(taps).isdisjoint((first := injections[0]).taps):
            # Without resets, this copy was made beside the first, on wires of its own.
            source = light_cone(instructions[: bounds[1]], taps)
            others = touched_qubits(light_cone(first.source, first.taps)).union(first.taps)
            if others & touched_qubits(source):
                raise InseparableError("its copies of the source pass through each other")
        injections.append(_Injection(source, settings, steps, taps))
        start = bounds[-1]
    return injections
