"""What a reservoir or an array asks of a chip: its qubits, and the gates of its steps."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import rustworkx
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.placement.chip import Chip, Qubits, link_graph
from qelm_qiskit.placement.transpiling import StepGates, count_links


class _Step(NamedTuple):
    gates: StepGates
    links: Counter[tuple[int, int]]
    wires: Qubits


class Footprint:
    """The qubits that a layout lists, which are the inputs and then the nodes.

    Attributes:
        num_inputs: The qubits that the source must fill.
        num_qubits: Inputs and nodes together.
        injections: How often the source runs.
        measured_qubits: Those that give a bit.
    """

    def __init__(self, reservoir: Reservoir | ReservoirArray, chip: Chip) -> None:
        self.num_inputs, self.num_qubits = reservoir.num_inputs, reservoir.num_qubits
        self.injections = reservoir.injections
        wires: list[Qubits]
        rounds: list[tuple[Reservoir, ...]]
        if isinstance(reservoir, Reservoir):
            wires, rounds = [tuple(range(self.num_qubits))], [(reservoir,)] * self.injections
        else:
            wires = [(*i, *n) for i, n in zip(reservoir.inputs, reservoir.nodes, strict=True)]
            rounds = [reservoir.blocks, reservoir.last_blocks][-self.injections :]
        self.measured_qubits = {
            own[qubit]
            for block, own in zip(rounds[0], wires, strict=True)
            for qubit in block.measured_qubits
        }
        shared = {
            block: (StepGates(block.circuit, chip), count_links(block.circuit))
            for block in set().union(*rounds)
        }
        self._rounds = [
            [_Step(*shared[block], own) for block, own in zip(blocks, wires, strict=True)]
            for blocks in rounds
        ]

    @property
    def num_nodes(self) -> int:
        """The qubits that the source must keep off."""
        return self.num_qubits - self.num_inputs

    @cached_property
    def links(self) -> Counter[tuple[int, int]]:
        """The two-qubit gates on each pair in one injection, rounded up."""
        total = Counter[tuple[int, int]]()
        for step in (step for steps in self._rounds for step in steps):
            for pair, count in step.links.items():
                a, b = sorted(step.wires[qubit] for qubit in pair)
                total[a, b] += count
        return Counter({pair: -(-count // self.injections) for pair, count in total.items()})

    @cached_property
    def parts(self) -> list[list[int]]:
        """The groups of qubits that share no gate with each other."""
        graph = link_graph(self.links, self.num_qubits)
        return sorted(sorted(part) for part in rustworkx.connected_components(graph))

    def steps(self, layout: Qubits) -> list[list[QuantumCircuit]]:
        """Return the native gates of each block at each injection."""
        return [[step.gates.on(_sites(step, layout)) for step in steps] for steps in self._rounds]

    def routing_gates(self, layout: Qubits) -> int:
        """Return the two-qubit gates of a shot that the steps have only because of the links."""
        steps = (step for steps in self._rounds for step in steps)
        return sum(step.gates.routing_gates(_sites(step, layout)) for step in steps)


def _sites(step: _Step, layout: Qubits) -> Qubits:
    return tuple(layout[wire] for wire in step.wires)
