"""The part of a circuit that can affect some of its qubits."""

from collections.abc import Iterable, Sequence

from qiskit.circuit import Clbit

from qelm_qiskit.circuits.classical import classical_bits
from qelm_qiskit.circuits.instructions import Located


def light_cone(instructions: Sequence[Located], qubits: Iterable[int]) -> list[Located]:
    """Return the instructions in the past of these qubits.

    A barrier links nothing, and a reset ends a qubit's past. A branch brings in the measurements
    that it reads.
    """
    live_qubits, live_bits, cone = set(qubits), set[Clbit](), []
    for instruction, on in reversed(instructions):
        bits = classical_bits(instruction)
        if instruction.name == "barrier" or not (live_qubits.intersection(on) or live_bits & bits):
            continue
        cone.append((instruction, on))
        if instruction.name == "reset":
            live_qubits.difference_update(on)
        else:
            live_qubits.update(on)
        if instruction.name != "measure":
            live_bits |= bits
    return cone[::-1]


def touched_qubits(instructions: Iterable[Located]) -> set[int]:
    """Return the qubits that these instructions act on."""
    return {qubit for _, qubits in instructions for qubit in qubits}
