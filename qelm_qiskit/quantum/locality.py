"""Targets taken apart: each on its own, with just the qubits that it touches."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from qelm_qiskit.quantum.states import StatesLike
from qelm_qiskit.quantum.targets import (
    PAULI_LABEL,
    PowerTrace,
    Subsystem,
    check_target_size,
    is_function,
    is_labels,
    observable,
)
from qelm_qiskit.support.checks import Array, is_qiskit

if TYPE_CHECKING:
    from qiskit.quantum_info import SparsePauliOp


@dataclass(frozen=True, eq=False)
class PauliSum:
    """A Hermitian observable that stays a list of terms, since its matrix may be too large."""

    name: str
    terms: "SparsePauliOp"

    def __post_init__(self) -> None:
        coefficients = self.terms.coeffs
        if coefficients.dtype.kind != "c" or not np.isfinite(coefficients).all():
            raise ValueError(f"target {self.name!r} must have finite numbers as its coefficients.")
        if coefficients.imag.any():
            imaginary = self.terms.simplify(0, 0).coeffs.imag
            if np.abs(imaginary).max() > 1e-9 * np.abs(coefficients).max():
                raise ValueError("An observable must be Hermitian, got an operator that is not.")

    def __call__(self, states: StatesLike) -> Array:
        """Return the value on each state."""
        return self.dense(states)

    @property
    def dense(self) -> PowerTrace:
        """The same target with its matrix."""
        check_target_size(self.terms.num_qubits)
        return PowerTrace(self.name, self.terms.to_matrix(force_serial=True))


def is_list(target: Any) -> bool:
    """Return whether a target lists others."""
    if isinstance(target, Subsystem):
        return is_list(target.target)
    listing = isinstance(target, list | tuple) or is_qiskit(target, "PauliList")
    return listing and not is_labels(target)


def flatten(target: Any) -> list[Any]:
    """Return the single targets within lists, and within subsystems of lists."""
    if isinstance(target, Subsystem):
        return [replace(target, target=part) for part in flatten(target.target)]
    if not is_list(target):
        return [target]
    if not len(target):
        raise ValueError("target must list at least one target, got an empty list.")
    return [part for item in target for part in flatten(item)]


def pauli_sum(target: Any) -> "SparsePauliOp | None":
    """Return a target that is given by its Pauli terms as their sum, and any other as None."""
    from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp

    if isinstance(target, PauliSum):
        return target.terms
    if isinstance(target, SparseObservable):
        return SparsePauliOp.from_sparse_observable(target)
    spelled = isinstance(target, str) and PAULI_LABEL.fullmatch(target)
    return SparsePauliOp(target) if spelled or isinstance(target, Pauli | SparsePauliOp) else None


def localise(target: Any, num_qubits: int) -> Subsystem:
    """Return a single target on states of `num_qubits` as a function of the qubits it touches."""
    if isinstance(target, Subsystem):
        target.check_fits(num_qubits)
        inner = localise(target.target, len(target.qubits))
        qubits = tuple(target.qubits[qubit] for qubit in inner.qubits)
        return Subsystem(inner.target, qubits, inner.suffix + target.suffix)
    if isinstance(target, str):
        return _localise_label(target, num_qubits)
    return _localise_single(target, num_qubits)


def _localise_single(target: Any, num_qubits: int) -> Subsystem:
    from qiskit.quantum_info import Pauli, PauliList, SparsePauliOp

    if (terms := pauli_sum(target)) is None:
        function = target if is_function(target) else observable(target)
        if isinstance(function, PowerTrace):
            function.check_fits(num_qubits)
        return Subsystem(function, tuple(range(num_qubits)))
    name = str(target) if isinstance(target, str | Pauli) else getattr(target, "name", "O")
    if terms.num_qubits != num_qubits:
        raise ValueError(
            f"target {name!r} acts on {terms.num_qubits} qubit(s), but the states have "
            f"{num_qubits}. Say which it means with subsystem(target, qubits)."
        )
    whole, paulis, coefficients = PauliSum(name, terms), terms.paulis, terms.coeffs
    touched = np.flatnonzero((paulis.x | paulis.z)[coefficients != 0].any(axis=0)).tolist() or [0]
    if len(touched) == num_qubits:
        return Subsystem(whole, tuple(touched))
    local = PauliList.from_symplectic(paulis.z[:, touched], paulis.x[:, touched])
    terms = SparsePauliOp(local, coefficients, ignore_pauli_phase=True, copy=False)
    return Subsystem(PauliSum(name, terms), tuple(touched))


# Training, predicting and every cell of a sweep take the same labels apart.
_localise_label = lru_cache(maxsize=4096)(_localise_single)


def on_tapped(target: Any, tapped: tuple[int, ...]) -> Any:
    """Return a single target of a wide state as one of its tapped qubits alone.

    A target that names no qubits and has no other width is one of the tapped qubits already.
    """
    terms = None if isinstance(target, Subsystem) else pauli_sum(target)
    if isinstance(target, Subsystem):
        local = localise(target, max(target.qubits) + 1)
    elif terms is not None and terms.num_qubits > max(*tapped, len(tapped)):
        local = localise(target, terms.num_qubits)
    else:
        return target
    if not set(local.qubits) <= set(tapped):
        raise ValueError(
            f"target must touch only the qubits that these data measured, {list(tapped)}, "
            f"got {list(local.qubits)}."
        )
    return replace(local, qubits=tuple(map(tapped.index, local.qubits)))
