"""What a circuit does with its classical bits."""

from collections.abc import Sequence

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Qubit
from qiskit.circuit.classical import expr


def append_with_fresh_bits(
    circuit: QuantumCircuit, part: QuantumCircuit, wires: Sequence[int]
) -> None:
    """Append `part` on classical bits of its own, which read zero as they do when it runs alone."""
    start = circuit.num_clbits
    if part.num_clbits:
        circuit.add_register(ClassicalRegister(part.num_clbits, f"preparation_bits{start}"))
    circuit.compose(part, wires, circuit.clbits[start:], inplace=True)


def classical_bits(instruction: CircuitInstruction) -> set[Clbit]:
    """Return the bits that an instruction writes, or reads in its condition."""
    bits = set(instruction.clbits)
    if instruction.is_control_flow() or instruction.name == "store":
        for name in ("condition", "target", "lvalue", "rvalue"):
            part = getattr(instruction.operation, name, None)
            if part is not None:
                part = expr.lift(part[0] if isinstance(part, tuple) else part)
                for variable in expr.iter_vars(part):
                    held = variable.var
                    bits.update(held if isinstance(held, ClassicalRegister) else [held])
    return bits


def without_final_measurements(circuit: QuantumCircuit) -> QuantumCircuit:
    """Drop the measurements that no later gate or branch depends on, and bits if none is used."""
    if not circuit.num_clbits:
        return circuit
    busy, read, kept = set[Qubit](), set[Clbit](), []
    for instruction in reversed(circuit.data):
        if instruction.name != "measure":
            read |= classical_bits(instruction)
        elif instruction.qubits[0] in busy or instruction.clbits[0] in read:
            read.discard(instruction.clbits[0])
        else:
            continue
        if instruction.name not in ("barrier", "delay", "id"):
            busy.update(instruction.qubits)
        kept.append(instruction)
    if any(map(classical_bits, kept)):
        bare = circuit.copy_empty_like()
    else:
        bare = QuantumCircuit(circuit.qubits, *circuit.qregs, name=circuit.name)
    for instruction in reversed(kept):
        bare.append(instruction)
    return bare
