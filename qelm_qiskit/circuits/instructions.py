"""Users' circuits in the plain form that every route runs."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    CONTROL_FLOW_OP_NAMES,
    CircuitInstruction,
    Gate,
    Instruction,
    ParameterExpression,
)
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.circuit.library import (
    Initialize,
    StatePreparation,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector
from qiskit.transpiler.passes import HighLevelSynthesis, UnrollForLoops

from qelm_qiskit.support.checks import Array, check_entries, check_type

Located: TypeAlias = tuple[CircuitInstruction, tuple[int, ...]]

_NOT_GATES = {"barrier", "delay", "kraus", "measure", "reset", "store"}
_PLAIN = {*get_standard_gate_name_mapping(), "unitary", *_NOT_GATES}


def plain_circuit(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy with composite gates written out as standard gates and matrices.

    An evolution gate is exact to `Operator` but Trotterised to a transpiler. Writing it out once
    leaves one meaning.
    """
    check_type("circuit", circuit, QuantumCircuit)
    if circuit.layout and circuit.layout.final_index_layout() != list(range(circuit.num_qubits)):
        raise ValueError(
            "circuit must have its qubits in their own order, got one that was transpiled onto "
            f"{circuit.layout.final_index_layout()}. Pass the original, and a layout to the run."
        )
    plain = circuit.copy() if all(map(_is_plain, circuit.data)) else _inline_own_gates(circuit)
    if "for_loop" in plain.count_ops():  # Written out, a loop can be computed exactly.
        plain = UnrollForLoops()(plain)
    if not _PLAIN.issuperset(plain.count_ops()):
        # Nodes hold a state between injections, so no qubit may be borrowed as a clean ancilla.
        unroll = HighLevelSynthesis(
            basis_gates=[*_PLAIN, *CONTROL_FLOW_OP_NAMES],
            equivalence_library=SessionEquivalenceLibrary,
            qubits_initially_zero=False,
        )
        try:
            plain = unroll(plain)
        except QiskitError as error:
            raise ValueError(f"circuit must consist of gates with a definition: {error}") from None
    for instruction in plain.data:
        for angle in instruction.params:
            if isinstance(angle, float) and not np.isfinite(angle):
                raise ValueError(
                    f"circuit must have finite angles, got {angle} in a {instruction.name} gate."
                )
    return plain


def located(circuit: QuantumCircuit) -> Iterator[Located]:
    """Yield each instruction with the indices of its qubits."""
    index = {qubit: i for i, qubit in enumerate(circuit.qubits)}
    for instruction in circuit.data:
        yield instruction, tuple(index[qubit] for qubit in instruction.qubits)


def angle_values(angle: ParameterExpression | float, columns: dict[object, Array]) -> Array:
    """Evaluate a gate's angle on every row, given a column of values for each parameter."""
    if not isinstance(angle, ParameterExpression) or not angle.parameters:
        return np.array([float(angle)])
    if angle in columns:
        return columns[angle]
    parameters = list(angle.parameters)
    rows = np.column_stack([columns[parameter] for parameter in parameters]).tolist()
    values = np.array([angle.bind_all(dict(zip(parameters, row, strict=True))) for row in rows])
    check_entries(
        f"The angle {angle}",
        values,
        np.isreal(values) & np.isfinite(values),
        "real and finite for all values",
    )
    return values.real.astype(float)


def check_angles(circuit: QuantumCircuit, values: Array) -> None:
    """Refuse values that make an angle complex or infinite, which Aer would run without a word."""
    columns = dict(zip(circuit.parameters, values.T, strict=True))
    for instruction in circuit.data:
        if instruction.is_parameterized() and not instruction.is_control_flow():
            for angle in instruction.params:
                angle_values(angle, columns)


def _is_plain(instruction: CircuitInstruction) -> bool:
    # A name proves nothing: OpenQASM files define their own gates called rzz or unitary.
    return (
        instruction.is_standard_gate()
        or instruction.name in _NOT_GATES
        or isinstance(instruction.operation, UnitaryGate)
    )


def _inline_own_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace gates that are known only by their definition with that definition."""
    inlined = circuit.copy_empty_like()
    for instruction in circuit.data:
        operation = instruction.operation
        if isinstance(operation, Initialize | StatePreparation):
            _check_state_preparation(operation)
        if instruction.is_control_flow():
            blocks = [_inline_own_gates(block) for block in operation.blocks]
            if any(block.has_control_flow_op() for block in blocks):
                # Aer loses track of the inner condition's bits once the circuit is composed.
                raise ValueError(
                    f"circuit must not nest control flow, got some inside {operation.name!r}. "
                    "Write loops out, and join conditions with expr.logic_and."
                )
            inlined.append(instruction.replace(operation.replace_blocks(blocks)))
        elif _is_plain(instruction) or not (
            type(operation) in (Gate, Instruction) or operation.name in _PLAIN
        ):
            inlined.append(instruction)
        elif operation.definition is None:
            raise ValueError(
                f"circuit must consist of gates with a definition, got {operation.name!r}."
            )
        else:
            inlined.compose(
                _inline_own_gates(operation.definition),
                instruction.qubits,
                instruction.clbits,
                inplace=True,
            )
    return inlined


def _check_state_preparation(operation: Initialize | StatePreparation) -> None:
    wanted = operation.params
    if operation.name.endswith("_dg") or not 8 <= len(wanted) == 2**operation.num_qubits <= 2**10:
        return
    made = Statevector(StatePreparation(wanted).definition)
    if (fidelity := abs(np.vdot(wanted, made.data)) ** 2) < 1 - 1e-9:
        raise ValueError(
            f"circuit must prepare the state that it names, but Qiskit's {operation.name} gives "
            f"a fidelity of {fidelity:.9g}. Round amplitudes below 1e-6 to zero, or pass the "
            "state itself."
        )
