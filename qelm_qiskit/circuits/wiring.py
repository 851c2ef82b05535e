"""Which wires the source and the blocks that tap it use at each injection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qelm_qiskit.circuits.classical import append_with_fresh_bits
from qelm_qiskit.circuits.reservoir import Reservoir

OUTCOME_REGISTER = "meas"


class Block(NamedTuple):
    """A reservoir, the qubits of the source that it takes in, and the wires of its nodes."""

    reservoir: Reservoir
    taps: Sequence[int]
    nodes: Sequence[int]

    def wires(self, source: Sequence[int]) -> list[int]:
        """Return the wires of its step while the source is on these wires."""
        return [*(source[qubit] for qubit in self.taps), *self.nodes]


@dataclass(frozen=True)
class Wiring:
    """The shape of an experiment, without its gates.

    Attributes:
        blocks: The reservoirs. The first gives the lowest bits of an outcome.
        injections: For each, the wire of each qubit of the source. A wire that was used before
            is reset first.
        registers: The name and size of each group of wires, in their order.
    """

    blocks: Sequence[Block]
    injections: Sequence[Sequence[int]]
    registers: dict[str, int]

    def assemble(
        self,
        sources: Sequence[QuantumCircuit],
        steps: Sequence[Sequence[QuantumCircuit]],
        pause: int = 0,
        rotations: Sequence[QuantumCircuit] = (),
    ) -> QuantumCircuit:
        """Return the whole circuit.

        Args:
            sources: The source's gates at each injection.
            steps: The gates of each block at each injection.
            pause: Ticks of a device's clock to add between injections.
            rotations: An array's settings at each injection, on the lowest wires.
        """
        measured = [
            block.wires(self.injections[-1])[qubit]
            for block in self.blocks
            for qubit in block.reservoir.measured_qubits
        ]
        outcome = ClassicalRegister(len(measured), OUTCOME_REGISTER)
        registers = [QuantumRegister(size, name) for name, size in self.registers.items() if size]
        circuit = QuantumCircuit(*registers, outcome, name="qelm")
        used: set[int] = set()
        for index, (source, wires) in enumerate(zip(sources, self.injections, strict=True)):
            if used and pause:  # Before the reset, it leaves the next input as it is.
                circuit.delay(pause, wires)
            for wire in sorted(used.intersection(wires)):
                circuit.reset(wire)
            used.update(wires)
            append_with_fresh_bits(circuit, source, wires)
            # Barriers keep the steps' gates and timing the same whatever prepares the input.
            circuit.barrier()
            if rotations:
                circuit.compose(rotations[index], range(rotations[index].num_qubits), inplace=True)
                circuit.barrier()
            for block, step in zip(self.blocks, steps[index], strict=True):
                circuit.compose(step, block.wires(wires), inplace=True)
            circuit.barrier()
        circuit.measure(measured, outcome)
        return circuit
