"""Circuits that make the input states: the user's own, or one synthesised for a batch."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.transpiler.passes import RemoveResetInZeroState

from qelm_qiskit.circuits.digest import circuit_digest
from qelm_qiskit.circuits.frozen import FrozenCircuit
from qelm_qiskit.circuits.instructions import located, on_qubits
from qelm_qiskit.circuits.light_cone import touched_qubits
from qelm_qiskit.circuits.plain import plain_circuit
from qelm_qiskit.circuits.qpy_format import circuit_to_qpy
from qelm_qiskit.circuits.reduced_states import reduced_states
from qelm_qiskit.circuits.synthesis import SweptGate, unitary_gates
from qelm_qiskit.quantum.states import ROUNDING_ERROR, all_pure, count_qubits
from qelm_qiskit.support.checks import (
    Array,
    check_integer,
    check_real_array,
    describe,
    frozen_copy,
    read_only,
    warn,
)

MAX_SYNTHESISED_QUBITS = 6


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Preparation:
    """Inputs made by your own circuit. Accepted wherever a run takes `states`.

    The circuit runs afresh before each injection, from all zeros. If `qubits` are only some of its
    qubits, the input is their reduced state, whose purity measures entanglement with the rest.

    Args:
        circuit: Makes the input. Its final measurements are dropped. The attribute gives a copy.
        qubits: The qubits to feed in. The first becomes the reservoir's qubit 0.
        values: One row of values per input, in the order of `circuit.parameters`; or a dictionary
            from each parameter, or its name, to its values. None for a circuit without parameters.
    """

    circuit = FrozenCircuit()
    qubits: tuple[int, ...]
    values: Array
    calibrated_by_default: ClassVar[bool] = True

    def __init__(self, circuit: QuantumCircuit, qubits: Any, values: Any = None) -> None:
        plain = plain_circuit(circuit, keep_links=True)
        if "reset" in plain.count_ops():
            plain = RemoveResetInZeroState()(plain)
        qubits = _checked_qubits(circuit, qubits)
        _warn_of_idle_qubits(plain, qubits)
        values = select_columns(_checked_values(circuit, values), circuit, plain)
        vars(self).update(circuit=plain, qubits=qubits, values=frozen_copy(values, float))

    @cached_property
    def states(self) -> Array | None:
        """The noiseless inputs `(n, d, d)`, or None if the circuit is too wide or has branches."""
        states = reduced_states(self.circuit, self.qubits, self.values)
        return None if states is None else read_only(states)

    @cached_property
    def _digest(self) -> str:
        """Text that is equal for the same gates and fed qubits, whatever the values."""
        return f"{circuit_digest(vars(self)['circuit'])}{self.qubits}"

    @cached_property
    def _qpy(self) -> Array:
        """The circuit as a file holds it."""
        return circuit_to_qpy(vars(self)["circuit"])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> "Preparation":
        values = np.atleast_2d(self.values[index])
        if values.ndim != 2 or not len(values):
            raise ValueError(f"index must select at least one row, got {describe(index)}.")
        return _changed(self, values=frozen_copy(values))

    def __repr__(self) -> str:
        return (
            f"<Preparation: {len(self)} input(s) from qubits {list(self.qubits)} "
            f"of {self.circuit.num_qubits}>"
        )


def preparation_in_order(circuit: QuantumCircuit, qubits: Any, values: Array) -> Preparation:
    """Return a preparation for values that are known to follow `circuit.parameters`."""
    by_name = dict(zip(circuit.parameters, values.T, strict=True))
    return Preparation(circuit, qubits, by_name or values)


def without_idle_qubits(preparation: Preparation) -> Preparation:
    """Drop qubits that are neither fed in nor acted on, as most of a transpiled circuit's are."""
    circuit = preparation.circuit
    kept = sorted(_active_qubits(circuit).union(preparation.qubits))
    if len(kept) == circuit.num_qubits:
        return preparation
    narrow = on_qubits(circuit, kept)
    values = select_columns(preparation.values, circuit, narrow)
    return _changed(
        preparation,
        circuit=narrow,
        qubits=tuple(map(kept.index, preparation.qubits)),
        values=values,
    )


def _changed(preparation: Preparation, **fields: Any) -> Preparation:
    """Return a copy with other fields, which need no checks."""
    changed = copy.copy(preparation)
    for derived in ("states", "_digest", "_qpy"):
        vars(changed).pop(derived, None)
    vars(changed).update(fields)
    return changed


def select_columns(values: Array, source: QuantumCircuit, circuit: QuantumCircuit) -> Array:
    """Pick the values of `circuit`'s parameters, since rewriting `source` may have dropped some."""
    column = {parameter: i for i, parameter in enumerate(source.parameters)}
    return values[:, [column[parameter] for parameter in circuit.parameters]]


def prepare_states(states: Array, *, purify: bool = False) -> Preparation:
    """Return one circuit, and the angles with which it makes each of the checked states.

    Mixed states, and with `purify` pure ones too, take one ancilla per qubit. For 1, 2 and 3
    qubits, that makes 1, 5 and 26 CX gates, against 0, 1 and 3 without ancillas.
    """
    num_qubits = check_integer(
        "The number of qubits of a state to prepare",
        count_qubits(states),
        1,
        MAX_SYNTHESISED_QUBITS,
    )
    inputs = range(num_qubits)
    weights, vectors = np.linalg.eigh(states)
    if all_pure(states) and not purify:
        circuit, gates = QuantumCircuit(num_qubits), _ket_gates(vectors[:, :, -1], inputs)
    else:
        # Largest first, so that nearly pure states stay near zero, where qubits decay least.
        amplitudes = np.sqrt(np.where(weights > ROUNDING_ERROR, weights, 0))[:, ::-1]
        circuit, gates = QuantumCircuit(2 * num_qubits), _ket_gates(amplitudes, inputs)
        gates += [SweptGate("cx", (qubit, qubit + num_qubits)) for qubit in inputs]
        gates += unitary_gates(vectors[:, :, ::-1], inputs)[0]
    columns = [gate.angles for gate in gates if gate.angles is not None]
    parameters = iter(ParameterVector("angle", len(columns)))
    for name, qubits, angles in gates:
        getattr(circuit, name)(*([] if angles is None else [next(parameters)]), *qubits)
    return Preparation(circuit, inputs, np.column_stack(columns))


def _ket_gates(kets: Array, qubits: Sequence[int]) -> list[SweptGate]:
    """Prepare kets from their Schmidt decompositions (Plesch and Brukner, 2011)."""
    if len(qubits) == 1:
        zero, one = kets.T
        gates = [SweptGate("ry", (qubits[0],), 2 * np.arctan2(np.abs(one), np.abs(zero)))]
        if np.iscomplexobj(kets):
            gates.append(SweptGate("rz", (qubits[0],), np.angle(one) - np.angle(zero)))
        return gates
    low, high = qubits[: len(qubits) // 2], qubits[len(qubits) // 2 :]
    matrices = kets.astype(complex).reshape(len(kets), 2 ** len(high), 2 ** len(low))
    high_basis, coefficients, low_basis = np.linalg.svd(matrices)
    high_gates, high_phases = unitary_gates(high_basis, high)
    low_gates, low_phases = unitary_gates(low_basis.swapaxes(1, 2), low)
    coefficients = coefficients * low_phases * high_phases[:, : 2 ** len(low)]
    links = [SweptGate("cx", pair) for pair in zip(low, high, strict=False)]
    return _ket_gates(coefficients, low) + links + low_gates + high_gates


def _checked_qubits(circuit: QuantumCircuit, qubits: Any) -> tuple[int, ...]:
    listed = list(qubits) if np.iterable(qubits) else [qubits]
    index = {qubit: i for i, qubit in enumerate(circuit.qubits)}
    indices = tuple(
        check_integer("Each of qubits", index.get(qubit, qubit), 0, circuit.num_qubits - 1)
        for qubit in listed
    )
    if not indices or len(set(indices)) < len(indices):
        raise ValueError(f"qubits must list different qubits, got {describe(listed)}.")
    return indices


def _active_qubits(circuit: QuantumCircuit) -> set[int]:
    waits = ("barrier", "delay")
    return touched_qubits(entry for entry in located(circuit) if entry[0].name not in waits)


def _warn_of_idle_qubits(circuit: QuantumCircuit, qubits: tuple[int, ...]) -> None:
    """Point out a likely slip: a transpiled circuit has its state on other qubits than it had."""
    active = _active_qubits(circuit)
    idle = [qubit for qubit in qubits if qubit not in active]
    # A product state such as 0101, the start of a quench, leaves some qubits alone on purpose.
    patterned = len(idle) < len(qubits) and not circuit.num_nonlocal_gates()
    if idle and not active.issubset(qubits) and not patterned:
        warn(
            f"The circuit never touches qubit {', '.join(map(str, idle))}, which is fed in as 0. "
            f"Its gates act on the qubits {describe(sorted(active))}."
        )


def _out_of_order(names: list[str]) -> tuple[str, str] | None:
    """Return neighbours such as x10 and x2, as a vector's parameters become in OpenQASM."""
    for pair in pairwise(names):
        first, second = (re.split("([0-9]+)", name) for name in pair)
        if first[::2] == second[::2] and [*map(int, first[1::2])] > [*map(int, second[1::2])]:
            return pair
    return None


def _checked_values(circuit: QuantumCircuit, values: Any) -> Array:
    names = [parameter.name for parameter in circuit.parameters]
    if values is None and not names:
        return np.empty((1, 0))
    needed = (
        f"values must have shape (inputs, {len(names)}), for the parameters {describe(names)}, "
        "with at least one row"
    )
    if isinstance(values, Mapping):
        by_name = {getattr(key, "name", key): column for key, column in values.items()}
        if set(by_name) != set(names):
            raise ValueError(f"{needed}, got the keys {describe(list(by_name))}.")
        values = check_real_array("values", [by_name[name] for name in names]).T
    elif values is not None and (pair := _out_of_order(names)):
        warn(
            f"The columns of values follow circuit.parameters, where {pair[0]} comes before "
            f"{pair[1]}, since Qiskit sorts names as text. Pass a dictionary to bind them by name."
        )
    if values is None:
        raise ValueError(f"{needed}, got None.")
    array = check_real_array("values", values)
    shape = array.shape
    if array.ndim < 2:
        array = array.reshape(-1, 1) if len(names) == 1 else array.reshape(1, -1)
    if array.ndim != 2 or array.shape[1] != len(names) or not len(array):
        raise ValueError(f"{needed}, got shape {shape}.")
    return array
