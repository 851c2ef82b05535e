"""The instructions of a circuit: where they act, and their angles on each row of a sweep."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    CircuitInstruction,
    ParameterExpression,
)

from qelm_qiskit.support.checks import Array, check_entries

Located: TypeAlias = tuple[CircuitInstruction, tuple[int, ...]]


def located(circuit: QuantumCircuit) -> Iterator[Located]:
    """Yield each instruction with the indices of its qubits."""
    index = {qubit: i for i, qubit in enumerate(circuit.qubits)}.__getitem__
    for instruction in circuit.data:
        yield instruction, tuple(map(index, instruction.qubits))


def on_qubits(circuit: QuantumCircuit, kept: Sequence[int]) -> QuantumCircuit:
    """Return a circuit on some of its qubits. The others must be idle."""
    narrow = QuantumCircuit([circuit.qubits[i] for i in kept], circuit.clbits, *circuit.cregs)
    for variable in circuit.iter_declared_vars():
        narrow.add_uninitialized_var(variable)
    used = set(kept)
    for instruction, qubits in located(circuit):
        if used.issuperset(qubits):
            narrow._append(instruction)
        elif on := [circuit.qubits[qubit] for qubit in qubits if qubit in used]:
            narrow.barrier(on)  # Only a barrier can span both used and idle qubits.
    return narrow


def angle_values(angle: ParameterExpression | float, columns: dict[object, Array]) -> Array:
    """Evaluate a gate's angle on every row, given a column of values for each parameter."""
    if not isinstance(angle, ParameterExpression) or not angle.parameters:
        return np.array([float(angle)])
    parameters = list(angle.parameters)
    if angle.is_symbol():
        return columns[parameters[0]]
    table = np.column_stack([columns[parameter] for parameter in parameters])
    places = np.arange(len(table))
    if len(parameters) == 1:  # An array's settings repeat a few values over many rows.
        distinct, places = np.unique(table[:, 0], return_inverse=True)
        table = distinct[:, None]
    bound = [angle.bind_all(dict(zip(parameters, row, strict=True))) for row in table.tolist()]
    values = np.array(bound)[places]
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
