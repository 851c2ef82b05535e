"""Users' circuits in the plain form that every route runs."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    CONTROL_FLOW_OP_NAMES,
    BoxOp,
    CircuitInstruction,
    ForLoopOp,
    Gate,
    Instruction,
    Operation,
    ParameterExpression,
)
from qiskit.circuit.classical import expr
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.circuit.library import (
    Initialize,
    StatePreparation,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector
from qiskit.transpiler.passes import HighLevelSynthesis

from qelm_qiskit.circuits.classical import without_final_measurements
from qelm_qiskit.support.checks import check_type

_NOT_GATES = {"barrier", "delay", "kraus", "measure", "reset", "store"}
_PLAIN = {*get_standard_gate_name_mapping(), "unitary", *_NOT_GATES}
# IBM's faster versions, such as measure_2, reset_2 and measure_reset. Aer knows none of them.
_MID_CIRCUIT = re.compile(r"(measure|reset|measure_reset)(_\d+)?")


def plain_circuit(circuit: QuantumCircuit, *, keep_links: bool = False) -> QuantumCircuit:
    """Return a copy in standard gates and matrices, without its final measurements.

    An evolution gate is exact to `Operator` but Trotterised to a transpiler. Writing it out once
    leaves one meaning. With `keep_links` it is written term by term. Otherwise Qiskit may save a
    few gates by joining any two qubits, which costs many more in routing on a device; a reservoir
    stays with that form, since stored fingerprints rest on it.
    """
    plain = _without_layout(check_type("circuit", circuit, QuantumCircuit))
    _check_no_variables(plain)
    if not all(map(_is_plain, plain.data)):
        plain = _inline_own_gates(plain)
    if not _PLAIN.issuperset(plain.count_ops()):
        # Nodes hold a state between injections, so no qubit may be borrowed as a clean ancilla.
        unroll = HighLevelSynthesis(
            basis_gates=[*_PLAIN, *CONTROL_FLOW_OP_NAMES],
            equivalence_library=SessionEquivalenceLibrary,
            qubits_initially_zero=False,
            optimization_level=1 if keep_links else 2,
        )
        try:
            plain = unroll(plain)
        except QiskitError as error:
            raise ValueError(f"circuit must consist of gates with a definition: {error}") from None
    _check_instructions(plain)
    return without_final_measurements(_fold_constant_angles(plain))


def _without_layout(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy, if the circuit's layout moves no qubit, as in OpenQASM on physical qubits."""
    layout = circuit.layout
    if layout is None:
        return circuit.copy()
    in_order = list(range(circuit.num_qubits))
    routed = layout.final_layout is not None and layout.routing_permutation() != in_order
    if routed or layout.initial_index_layout() != in_order:
        raise ValueError(
            "circuit must have its qubits in their own order, got one that was transpiled onto "
            f"{layout.final_index_layout()}. Pass the original, and a layout to the run."
        )
    bare = QuantumCircuit(circuit.qubits, circuit.clbits, *circuit.qregs, *circuit.cregs)
    return bare.compose(circuit)


def _check_no_variables(circuit: QuantumCircuit) -> None:
    if names := [variable.name for variable in circuit.iter_vars()]:
        raise ValueError(
            f"circuit must have no classical variables, got {', '.join(names)}. Keep results in "
            "classical bits and branch on those, and use a Parameter for an input."
        )
    if names := [stretch.name for stretch in circuit.iter_stretches()]:
        raise ValueError(
            f"circuit must have delays of a fixed length, got the stretch {', '.join(names)}. "
            "Give each delay a number and a unit."
        )


def _fold_constant_angles(circuit: QuantumCircuit) -> QuantumCircuit:
    """Make an angle such as `a - a` a number. OpenQASM 3 leaves one for each unused input."""
    for position, instruction in enumerate(circuit.data if circuit.num_parameters else ()):
        if instruction.is_parameterized() and not instruction.is_control_flow():
            angles = [_folded(angle) for angle in instruction.params]
            if list(map(type, angles)) != list(map(type, instruction.params)):
                operation = instruction.operation.copy()
                operation.params = angles
                circuit.data[position] = instruction.replace(operation)
    return circuit


def _folded(angle: Any) -> Any:
    if isinstance(angle, ParameterExpression):
        with suppress(TypeError):  # It depends on a parameter.
            return float(angle.numeric(strict=False))
    return angle


def _check_instructions(circuit: QuantumCircuit, outer: str | None = None) -> None:
    for instruction in circuit.data:
        if instruction.is_control_flow() and outer:
            # Aer loses track of the inner condition's bits once the circuit is composed.
            raise ValueError(
                f"circuit must not nest control flow, got some inside {outer!r}. "
                "Join conditions with expr.logic_and."
            )
        if instruction.name not in _PLAIN and not instruction.is_control_flow():
            raise ValueError(
                f"circuit must consist of gates with a definition, got {instruction.name!r}."
            )
        for value in instruction.params:
            if isinstance(value, QuantumCircuit):
                _check_instructions(value, instruction.name)
            elif instruction.name == "delay" and isinstance(value, ParameterExpression | expr.Expr):
                raise ValueError(
                    f"circuit must have delays of a fixed length, got one of {value}. All rows of "
                    "a run share one timing, so give each length as a number, in its own run."
                )
            elif isinstance(value, float) and not np.isfinite(value):
                raise ValueError(
                    f"circuit must have finite angles, got {value} in a {instruction.name} gate."
                )


def _is_plain(instruction: CircuitInstruction) -> bool:
    # A name proves nothing: OpenQASM files define their own gates called rzz or unitary.
    return (
        instruction.is_standard_gate()
        or isinstance(instruction.operation, UnitaryGate)
        or (instruction.name in _NOT_GATES and not isinstance(instruction.operation, Gate))
    )


def _is_own_gate(operation: Operation) -> bool:
    """Return whether only its definition, and not its class or name, says what a gate does."""
    kind = type(operation)
    return (
        kind in (Gate, Instruction)
        or kind.__module__.startswith("qiskit.qasm2")
        or operation.name in _PLAIN
    )


def _inline_own_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace boxes, counted loops and gates known only by a definition with what they hold."""
    _check_no_variables(circuit)
    inlined = circuit.copy_empty_like()
    for instruction in circuit.data:
        operation, wires = instruction.operation, (instruction.qubits, instruction.clbits)
        if isinstance(operation, Initialize | StatePreparation):
            _check_state_preparation(operation)
        if isinstance(operation, BoxOp):
            if operation.duration is not None:
                raise ValueError(
                    "circuit must have no box with a duration, got one. Write the wait as a delay."
                )
            inlined.compose(_inline_own_gates(operation.body), *wires, inplace=True)
        elif operation.name in ("break_loop", "continue_loop"):
            raise ValueError(
                f"circuit must not jump out of a loop's turn, got {operation.name}. Use a while "
                "loop with that condition."
            )
        elif isinstance(operation, ForLoopOp):
            indices, index, body = operation.params
            for value in indices:  # Written out, a loop can be computed exactly.
                turn = body.assign_parameters({index: value}) if index in body.parameters else body
                inlined.compose(_inline_own_gates(turn), *wires, inplace=True)
        elif instruction.is_control_flow():
            blocks = [_fold_constant_angles(_inline_own_gates(block)) for block in operation.blocks]
            inlined.append(instruction.replace(operation.replace_blocks(blocks)))
        elif _is_plain(instruction):
            inlined.append(instruction)
        elif not isinstance(operation, Gate) and _is_mid_circuit(operation):
            if "measure" in operation.name:
                inlined.measure(*wires)
            if "reset" in operation.name:
                inlined.reset(instruction.qubits)
        elif not _is_own_gate(operation):
            inlined.append(instruction)
        elif operation.definition is None:
            raise ValueError(
                f"circuit must consist of gates with a definition, got {operation.name!r}."
            )
        else:
            inlined.compose(_inline_own_gates(operation.definition), *wires, inplace=True)
    return inlined


def _is_mid_circuit(operation: Instruction) -> bool:
    return bool(_MID_CIRCUIT.fullmatch(operation.name)) and operation.definition is None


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
