"""Targets of a wide state as sums of Pauli strings and purities."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from qelm_qiskit.data.calibration import MAX_CALIBRATED_QUBITS
from qelm_qiskit.quantum.columns import MAX_RECONSTRUCTED_QUBITS, Link
from qelm_qiskit.quantum.entanglement import MutualInformation
from qelm_qiskit.quantum.locality import PauliSum
from qelm_qiskit.quantum.states import random_states
from qelm_qiskit.quantum.targets import (
    PowerTrace,
    Subsystem,
    evaluate_target,
    purity,
    renyi_entropy,
)
from qelm_qiskit.readout.arrays.blocks import SWAP
from qelm_qiskit.support.checks import Array

# Pairs of a qubit and its letter or SWAP, in rising order. The identity has none.
Term = tuple[tuple[int, int], ...]


@dataclass
class Expansion:
    """One column for each target, followed by those that links need. Each is a sum of terms."""

    names: list[str] = field(default_factory=list)
    columns: list[dict[Term, float]] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    @classmethod
    def of(cls, targets: Iterable[Subsystem], swaps: bool) -> "Expansion":
        """Expand single targets. Without `swaps`, a purity needs all Paulis of its qubits."""
        from qiskit.quantum_info import SparsePauliOp, pauli_basis

        found, waiting = cls(), list[tuple[tuple[int, ...], list[Term], Any]]()
        for target in targets:
            function, qubits, own = target.target, target.qubits, (len(found.names),)
            names, column = names_of(target), {}
            if isinstance(function, PauliSum):
                column = _pauli_terms(function.terms, qubits)
            elif isinstance(function, PowerTrace) and function.power == 1:
                column = _pauli_terms(
                    SparsePauliOp.from_operator(function.operator, atol=1e-14, rtol=0), qubits
                )
            elif needs_swaps(target):
                if not swaps:
                    _check_reconstructible(qubits)
                parts = (
                    function.parts(qubits) if isinstance(function, MutualInformation) else [qubits]
                )
                purities = [tuple((qubit, SWAP) for qubit in sorted(part)) for part in parts]
                column = {purities[0]: 1.0}
                if function is not purity:
                    waiting.append((own, purities, None))
            else:
                _check_reconstructible(qubits)
                paulis = [*_pauli_terms(SparsePauliOp(pauli_basis(len(qubits))[1:]), qubits)]
                waiting.append((tuple(range(own[0], own[0] + len(names))), paulis, function))
            found.names += names
            found.columns += [column] * len(names)
        places: dict[Term, int] = {}
        for indices, terms, function in waiting:
            for term in terms:
                if term not in places:
                    places[term] = len(found.columns)
                    found.columns.append({term: 1.0})
            found.links.append(Link(indices, tuple(places[term] for term in terms), function))
        return found

    def matrix(self) -> tuple[list[Term], Any, Array]:
        """Return the terms in sorted order, each column's sparse coefficients, and its constant."""
        terms = sorted({term for column in self.columns for term in column} - {()})
        place = {term: index for index, term in enumerate(terms)}
        entries = [
            (c, row, place[t])
            for row, column in enumerate(self.columns)
            for t, c in column.items()
            if t
        ]
        values, rows, columns = np.array(entries).reshape(-1, 3).T
        mix = scipy.sparse.csr_array(
            (values, (rows.astype(int), columns.astype(int))), (len(self.columns), len(terms))
        )
        return terms, mix, np.array([column.get((), 0.0) for column in self.columns])


def names_of(target: Subsystem) -> list[str]:
    """Return the names of a single target's columns. A function is tried on a few states."""
    function, size = target.target, len(target.qubits)
    if isinstance(function, PowerTrace | PauliSum):
        return [function.name + target.suffix]
    if needs_swaps(target):
        return [function.__name__ + target.suffix]
    if size > MAX_CALIBRATED_QUBITS:
        _check_reconstructible(target.qubits)
    names = evaluate_target(function, random_states(3, num_qubits=size, seed=0), 3)[1]
    return [name + target.suffix for name in names]


def needs_swaps(target: Subsystem) -> bool:
    """Return whether a single target follows from purities."""
    function = target.target
    return (
        function is purity or function is renyi_entropy or isinstance(function, MutualInformation)
    )


def _pauli_terms(operator: Any, qubits: tuple[int, ...]) -> dict[Term, float]:
    paulis, terms = operator.paulis, dict[Term, float]()
    for letters, value in zip(
        (paulis.x ^ 3 * paulis.z).tolist(), operator.coeffs.real.tolist(), strict=True
    ):
        term = tuple(
            sorted((qubit, letter) for qubit, letter in zip(qubits, letters, strict=True) if letter)
        )
        terms[term] = terms.get(term, 0.0) + value
    return {term: value for term, value in terms.items() if value}


def _check_reconstructible(qubits: tuple[int, ...]) -> None:
    if (size := len(qubits)) > MAX_RECONSTRUCTED_QUBITS:
        raise ValueError(
            f"A target that needs the whole density matrix must touch at most "
            f"{MAX_RECONSTRUCTED_QUBITS} qubits, got one on {size}. Name fewer with subsystem. "
            "Observables may be of any size, and so may purities with two injections."
        )
