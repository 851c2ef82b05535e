"""Users' circuits in the plain form that every route runs."""

import hashlib
from collections.abc import Iterator

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CONTROL_FLOW_OP_NAMES, CircuitInstruction, ParameterExpression
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.transpiler.passes import HighLevelSynthesis

from qelm_qiskit.data.checks import Array, check_type

_PLAIN = {*get_standard_gate_name_mapping(), "unitary", "barrier", "kraus", "store"}


def plain_circuit(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy with composite gates written out as standard gates and matrices.

    An evolution gate is exact to `Operator` but Trotterised to a transpiler. Writing it out once
    leaves one meaning.
    """
    check_type("circuit", circuit, QuantumCircuit)
    if _PLAIN.issuperset(circuit.count_ops()):
        plain = circuit.copy()
    else:
        # Nodes hold a state between injections, so no qubit may be borrowed as a clean ancilla.
        unroll = HighLevelSynthesis(
            basis_gates=[*_PLAIN, *CONTROL_FLOW_OP_NAMES],
            equivalence_library=SessionEquivalenceLibrary,
            qubits_initially_zero=False,
        )
        try:
            plain = unroll(circuit)
        except QiskitError as error:
            raise ValueError(f"circuit must consist of gates with a definition: {error}") from None
    for instruction in plain.data:
        for angle in instruction.params:
            if isinstance(angle, float) and not np.isfinite(angle):
                raise ValueError(
                    f"circuit must have finite angles, got {angle} in a {instruction.name} gate."
                )
    return plain


def located(circuit: QuantumCircuit) -> Iterator[tuple[CircuitInstruction, tuple[int, ...]]]:
    """Yield each instruction with the indices of its qubits."""
    index = {qubit: i for i, qubit in enumerate(circuit.qubits)}
    for instruction in circuit.data:
        yield instruction, tuple(index[qubit] for qubit in instruction.qubits)


def circuit_digest(circuit: QuantumCircuit) -> str:
    """Hash what a bound circuit does, leaving out its names and its last digits."""
    digest = hashlib.sha256(str(circuit.num_qubits).encode())
    for instruction, qubits in located(circuit):
        if instruction.name == "barrier":
            continue
        clbits = [circuit.find_bit(clbit).index for clbit in instruction.clbits]
        digest.update(f"{instruction.name}{qubits}{clbits}".encode())
        if instruction.is_control_flow():
            operation = instruction.operation
            condition = getattr(operation, "condition", None)
            value = condition[1] if isinstance(condition, tuple) else None
            digest.update(f"{value}{[*map(circuit_digest, operation.blocks)]}".encode())
        elif values := instruction.params or instruction.operation.params:
            params = np.array(values, dtype=complex, order="C")
            rounded = np.rint(params.view(float) * 1e9)
            digest.update(rounded.astype("<i8").tobytes())
    return digest.hexdigest()[:16]


def angle_values(angle: ParameterExpression | float, columns: dict[object, Array]) -> Array:
    """Evaluate a gate's angle on every row, given a column of values for each parameter."""
    if not isinstance(angle, ParameterExpression) or not angle.parameters:
        return np.array([float(angle)])
    if angle in columns:
        return columns[angle]
    parameters = list(angle.parameters)
    rows = np.column_stack([columns[parameter] for parameter in parameters]).tolist()
    return np.array(
        [angle.bind_all(dict(zip(parameters, row, strict=True))) for row in rows], float
    )
