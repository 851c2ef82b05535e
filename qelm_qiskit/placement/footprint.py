"""What a reservoir or an array asks of a chip: its qubits, and the gates of its steps."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import rustworkx
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.placement.bell_blocks import is_ready_made
from qelm_qiskit.placement.chip import NO_RESET, Chip, Qubits, link_graph
from qelm_qiskit.placement.transpiling import StepGates, count_links


class _Step(NamedTuple):
    gates: StepGates
    links: Counter[tuple[int, int]]
    wires: Qubits


def sources_at_once(reservoir: Reservoir | ReservoirArray, chip: Chip) -> int:
    """Return how many copies of the source lie side by side: without resets, one per injection."""
    return reservoir.injections if chip.reset == NO_RESET else 1


def rounds_of(reservoir: Reservoir | ReservoirArray) -> Sequence[Sequence[Reservoir]]:
    """Return the blocks of each injection."""
    if isinstance(reservoir, Reservoir):
        return [[reservoir]] * reservoir.injections
    return [reservoir.blocks, reservoir.last_blocks][-reservoir.injections :]


class Footprint:
    """The wires that a layout lists, which are the inputs and then the nodes.

    Without resets, each injection has input wires of its own. The ready-made array for purities
    then needs no nodes, since its first copy can stay where it was made.

    Attributes:
        at_once: How many copies of the source lie side by side.
        injections: How often the same qubits run the source.
        num_inputs: The wires that the source must fill.
        num_nodes: The wires that it must keep off.
        block_wires: Those of each block.
        measured_qubits: The wire of each bit of an outcome.
    """

    def __init__(self, reservoir: Reservoir | ReservoirArray, chip: Chip) -> None:
        self.at_once = at_once = sources_at_once(reservoir, chip)
        size, rounds = reservoir.num_inputs, rounds_of(reservoir)
        self.injections, self.num_inputs = reservoir.injections // at_once, at_once * size
        direct = at_once > 1 and isinstance(reservoir, ReservoirArray) and is_ready_made(reservoir)
        self.num_nodes = 0 if direct else reservoir.num_nodes
        self.block_wires: list[Qubits] = []
        nodes = iter(range(self.num_inputs, self.num_qubits))
        taken = [range(size)] if isinstance(reservoir, Reservoir) else reservoir.inputs
        for block, own in zip(rounds[0], taken, strict=True):
            inputs = [copy * size + wire for copy in range(at_once) for wire in own]
            own_nodes = [] if direct else [next(nodes) for _ in range(block.num_nodes)]
            self.block_wires.append((*inputs, *own_nodes))

        def acts_on(block: Reservoir, copy: int) -> list[int]:
            """Return the qubits of a step among its block's wires."""
            own = block.num_inputs
            after = [0] if direct else range(at_once * own, at_once * own + block.num_nodes)
            return [*range(copy * own, (copy + 1) * own), *after]

        @cache
        def step(
            block: Reservoir, copy: int, width: int
        ) -> tuple[StepGates, Counter[tuple[int, int]]]:
            circuit = block.circuit
            if direct and not copy:
                circuit = QuantumCircuit(width)
            elif at_once > 1:
                circuit = QuantumCircuit(width).compose(circuit, acts_on(block, copy))
            return StepGates(circuit, chip), count_links(circuit)

        self._rounds = [
            [
                _Step(*step(block, injection % at_once, len(wires)), wires)
                for block, wires in zip(blocks, self.block_wires, strict=True)
            ]
            for injection, blocks in enumerate(rounds)
        ]
        self.measured_qubits = [
            wires[acts_on(block, at_once - 1)[qubit]]
            for block, wires in zip(rounds[-1], self.block_wires, strict=True)
            for qubit in block.measured_qubits
        ]

    @property
    def num_qubits(self) -> int:
        """Inputs and nodes together."""
        return self.num_inputs + self.num_nodes

    @cached_property
    def links(self) -> Counter[tuple[int, int]]:
        """The two-qubit gates on each pair for one run of the source, rounded up."""
        total = Counter[tuple[int, int]]()
        for step in (step for steps in self._rounds for step in steps):
            for pair, count in step.links.items():
                a, b = sorted(step.wires[qubit] for qubit in pair)
                total[a, b] += count
        return Counter({pair: -(-count // self.injections) for pair, count in total.items()})

    @cached_property
    def parts(self) -> list[list[int]]:
        """The groups of wires that share no gate with each other, each in its order along a line.

        The nodes come after the inputs, or amid them if several injections have their own.
        """
        middle = self.num_inputs // self.at_once * -(-self.at_once // 2)
        line = [*range(middle), *range(self.num_inputs, self.num_qubits)]
        line += range(middle, self.num_inputs)
        groups = rustworkx.connected_components(link_graph(self.links, self.num_qubits))
        return sorted([wire for wire in line if wire in group] for group in groups)

    def steps(self, layout: Qubits) -> list[list[QuantumCircuit]]:
        """Return the native gates of each block at each injection."""
        return [[step.gates.on(_sites(step.wires, layout)) for step in own] for own in self._rounds]

    def routing_gates(self, layout: Qubits) -> int:
        """Return the two-qubit gates of a shot that the steps have only because of the links."""
        uses = Counter((step.gates, step.wires) for steps in self._rounds for step in steps)
        return sum(
            n * gates.routing_gates(_sites(wires, layout)) for (gates, wires), n in uses.items()
        )


def _sites(wires: Qubits, layout: Qubits) -> Qubits:
    return tuple(layout[wire] for wire in wires)
