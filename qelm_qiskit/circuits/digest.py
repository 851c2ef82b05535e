"""A hash of what a circuit does."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Clbit
from qiskit.circuit.classical import expr

from qelm_qiskit.circuits.instructions import located

_OPERANDS = ("op", "value", "operand", "left", "right", "target", "index")


def circuit_digest(circuit: QuantumCircuit) -> str:
    """Hash a circuit, leaving out its names and the last digits of its angles.

    If any delay is not in `dt`, a hash of the delays' units follows an `@`. It stands apart because
    stored digests were made without it.
    """
    units = list(_delay_units(circuit))
    tag = "@" + hashlib.sha256(str(units).encode()).hexdigest()[:8] if set(units) - {"dt"} else ""
    return _gates_digest(circuit) + tag


def _delay_units(circuit: QuantumCircuit) -> Iterator[str]:
    for instruction in circuit.data:
        if instruction.name == "delay":
            yield instruction.operation.unit
        elif instruction.is_control_flow():
            for block in instruction.operation.blocks:
                yield from _delay_units(block)


def _gates_digest(circuit: QuantumCircuit) -> str:
    digest = hashlib.sha256(str(circuit.num_qubits).encode())
    for instruction, qubits in located(circuit):
        if instruction.name == "barrier":
            continue
        clbits = [circuit.find_bit(clbit).index for clbit in instruction.clbits]
        digest.update(f"{instruction.name}{qubits}{clbits}".encode())
        if (
            instruction.is_control_flow()
            or instruction.is_parameterized()
            or instruction.name == "store"
        ):
            operation = instruction.operation
            cases: Any = getattr(operation, "cases_specifier", list)()
            parts = [getattr(operation, name, None) for name in ("condition", "target")]
            digest.update(_spell([*parts, *cases, *operation.params], circuit).encode())
        elif values := instruction.params or instruction.operation.params:
            rounded = np.rint(np.array(values, dtype=complex, order="C").view(float) * 1e9)
            digest.update(rounded.astype("<i8").tobytes())
    return digest.hexdigest()[:16]


def _spell(part: Any, circuit: QuantumCircuit) -> str:
    """Write out a condition, a loop's range or a block, with bits by their index."""
    if isinstance(part, QuantumCircuit):
        return _gates_digest(part)
    if isinstance(part, Clbit):
        return f"bit {circuit.find_bit(part).index}"
    if isinstance(part, expr.Var):
        return part.name or _spell(part.var, circuit)
    if isinstance(part, expr.Expr):
        return type(part).__name__ + _spell(
            [getattr(part, name, None) for name in _OPERANDS], circuit
        )
    if isinstance(part, list | tuple | ClassicalRegister):
        return str([_spell(item, circuit) for item in part])
    return str(part)
