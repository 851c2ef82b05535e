"""The classical bits of a circuit that runs several times in one shot."""

from collections.abc import Sequence

from qiskit import ClassicalRegister, QuantumCircuit


def append_with_fresh_bits(
    circuit: QuantumCircuit, part: QuantumCircuit, wires: Sequence[int]
) -> None:
    """Append `part` on classical bits of its own, which read zero as they do when it runs alone."""
    start = circuit.num_clbits
    if part.num_clbits:
        circuit.add_register(ClassicalRegister(part.num_clbits, f"preparation_bits{start}"))
    circuit.compose(part, wires, circuit.clbits[start:], inplace=True)
