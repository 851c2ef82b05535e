"""What a circuit does with its classical bits."""

from collections.abc import Callable, Sequence

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Qubit
from qiskit.circuit.classical import expr


def append_with_fresh_bits(
    circuit: QuantumCircuit,
    part: QuantumCircuit,
    wires: Sequence[int],
    rename: Callable[[str], str] | None = None,
    copy: bool = True,
) -> None:
    """Append `part` on classical bits of its own, which read zero as they do when it runs alone.

    Each of its registers, which branches may test as a whole, gets a new one. `rename` gives the
    new name for an old one, and by default they are numbered. `copy` is that of `compose`.
    """
    fresh: dict[Clbit, Clbit] = {}
    loose = [bit for bit in part.clbits if not part.find_bit(bit).registers]
    registers = [(register.name, list(register)) for register in part.cregs]
    for old, bits in [*registers, ("bits", loose)]:
        name = rename(old) if rename else f"preparation_bits{len(circuit.cregs)}"
        if fresh.keys().isdisjoint(bits):
            register = ClassicalRegister(len(bits), name)
        else:
            register = ClassicalRegister(name=name, bits=[fresh.get(bit, Clbit()) for bit in bits])
        if bits:
            circuit.add_register(register)
        fresh.update(zip(bits, register, strict=True))
    circuit.compose(part, wires, [fresh[bit] for bit in part.clbits], inplace=True, copy=copy)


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
