"""Any targets as polynomial columns, which a readout is linear in, and steps that follow them."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from qiskit import quantum_info

from qelm_qiskit.quantum.entanglement import concurrence, negativity
from qelm_qiskit.quantum.locality import localise
from qelm_qiskit.quantum.polynomials import pauli_operators
from qelm_qiskit.quantum.states import dagger, nearest_states
from qelm_qiskit.quantum.targets import (
    Subsystem,
    evaluate_target,
    pauli_labels,
    purity,
    renyi_entropy,
)
from qelm_qiskit.support.checks import Array

MAX_RECONSTRUCTED_QUBITS = 4
# The functions that a file can name.
NAMED_FUNCTIONS = {
    "none": None,
    "purity": purity,
    "renyi_entropy": renyi_entropy,
    "concurrence": concurrence,
    "negativity": negativity,
    **{
        f"qiskit.{name}": getattr(quantum_info, name)
        for name in ("concurrence", "entanglement_of_formation", "entropy", "mutual_information")
    },
}
_MIN_DRAWS = 200
_SIGNS = np.array([1, 1, -1])  # Of the entropies of A, B and both.


class Link(NamedTuple):
    """Targets that follow from columns.

    With a function, the columns are the Paulis of the state to apply it to. Without, they are one
    purity for a Renyi entropy, or those of A, B and both for a mutual information.
    """

    targets: tuple[int, ...]
    columns: tuple[int, ...]
    function: Any

    @property
    def through_state(self) -> bool:
        """Whether the columns are the Paulis of a density matrix."""
        return self.function is not None


class RowErrors(NamedTuple):
    """The errors of one row: their variances, and `shared @ shared.T` as the covariances."""

    variances: Array
    shared: Array

    @classmethod
    def of(cls, shared: Array, independent: Array) -> "RowErrors":
        """Add variances that no other estimate shares."""
        return cls(np.einsum("ij,ij->i", shared, shared, dtype=float) + independent, shared)

    @classmethod
    def from_covariance(cls, covariance: Array) -> "RowErrors":
        """Factorise a covariance."""
        weights, axes = np.linalg.eigh(covariance)
        return cls(np.diag(covariance), axes * np.sqrt(weights.clip(0)))

    def covariance(self) -> Array:
        """Return the whole matrix."""
        matrix = (self.shared @ self.shared.T).astype(float)
        np.fill_diagonal(matrix, self.variances)
        return matrix


def pauli_columns(target: Any, num_qubits: int) -> list[Subsystem] | None:
    """Return the Paulis of the qubits that a single target touches, unless they are too many."""
    qubits = localise(target, num_qubits).qubits
    if len(qubits) > MAX_RECONSTRUCTED_QUBITS:
        return None
    return [Subsystem(label, qubits) for label in pauli_labels(len(qubits))]


def polarise(target: Any, copies: Array) -> Array:
    """Return a polynomial target's labels for rows of different copies `(rows, n, d, d)`.

    That is its one extension that is linear in each copy and treats all alike. For purity it is
    `Tr(rho_1 rho_2)`.
    """
    rows, count = copies.shape[:2]
    total: Any = 0
    for size in range(1, count + 1):
        for chosen in combinations(range(count), size):
            values = evaluate_target(target, copies[:, chosen].mean(axis=1), rows)[0]
            total = total + (-1) ** (count - size) * size**count * values
    return total.reshape(rows, -1) / factorial(count)


def states_from_paulis(values: Array) -> Array:
    """Return the physical states closest to estimates of all Paulis but the identity."""
    coordinates = np.column_stack([np.ones(len(values)), values])
    return nearest_states(pauli_operators(coordinates / coordinates.shape[1] ** 0.25))


def linked_values(columns: Array, links: Sequence[Link], count: int) -> Array:
    """Return the `count` targets for estimates of the columns. A purity below 0 gives NaN."""
    values = columns[:, :count].copy()
    for link in links:
        given = columns[:, link.columns]
        known = np.isfinite(given).all(axis=1)
        found = np.full((len(values), len(link.targets)), np.nan)
        if not link.through_state:
            found[:, 0] = -np.log2(np.where(given > 0, given, np.nan)) @ _SIGNS[: given.shape[1]]
        elif known.any():
            found[known] = _evaluate(link, states_from_paulis(given[known]))
        values[:, link.targets] = found
    return values


def linked_row(
    columns: Array, errors: RowErrors, links: Sequence[Link], count: int
) -> tuple[Array, RowErrors]:
    """Return one row's `count` targets and their errors, from those of its columns."""
    values = linked_values(columns[None], links, count)[0]
    variances, shared = errors.variances[:count].copy(), errors.shared[:count].copy()
    for link in links:
        at, used = [*link.targets], [*link.columns]
        given, own = columns[used], RowErrors(errors.variances[used], errors.shared[used])
        if np.isnan(given).any():
            continue
        if link.through_state:
            variances[at], slopes = _errors_through_state(link, given, own.covariance())
        elif (given > 3 * np.sqrt(own.variances)).all():
            slopes = -(_SIGNS[: len(used)] / given / np.log(2))[None]
            variances[at] = (slopes @ own.covariance() @ slopes.T)[0].clip(0)
        else:  # The purity is below its estimate plus two error bars, with 98% confidence.
            highest = max(given[0], 0) + 2 * np.sqrt(own.variances[0])
            values[at], variances[at] = -np.log2(highest) if len(used) == 1 else np.nan, np.inf
            slopes = np.zeros((1, len(used)))
        shared[at] = slopes @ own.shared
    unknown = np.isnan(values)
    variances[unknown & ~np.isinf(variances)], shared[unknown] = np.nan, 0
    return values, RowErrors(variances, shared)


def _errors_through_state(link: Link, given: Array, covariance: Array) -> tuple[Array, Array]:
    """Return the mean squared errors of a function of the state, and its slopes in the Paulis.

    Errors with exactly the Paulis' covariance are added to the reconstructed state, which is then
    reconstructed again. The mean squared change includes the bias of staying physical.
    """
    weights, axes = np.linalg.eigh(covariance)
    errors = _standard_errors(len(given)) @ (axes * np.sqrt(weights.clip(0))) @ axes.T
    changes = _changes_through_state(link, given[None], errors)
    return (changes**2).mean(axis=0), np.linalg.lstsq(errors, changes, 1e-8)[0].T


@cache
def _standard_errors(size: int) -> Array:
    """Return fixed normal draws whose mean is exactly zero and covariance the identity."""
    half = np.random.default_rng(0).standard_normal((max(_MIN_DRAWS // 2, size), size))
    return np.linalg.qr(np.concatenate([half, -half]))[0] * np.sqrt(2 * len(half))


def _changes_through_state(link: Link, given: Array, errors: Array) -> Array:
    """Take the worse of two likely true states: the estimate, and its part above the noise."""
    estimate = states_from_paulis(given)
    noise = pauli_operators(np.column_stack([np.zeros(len(errors)), errors]))
    noise /= np.sqrt(estimate.shape[1])
    weights, vectors = np.linalg.eigh(estimate)
    floor = np.abs(np.linalg.eigvalsh(noise)).max(axis=1).mean()
    weights[:, :-1] *= weights[:, :-1] > floor
    trimmed = (vectors * weights[:, None] / weights.sum()) @ dagger(vectors)
    first, second = (
        _evaluate(link, nearest_states(state + noise)) - _evaluate(link, state)
        for state in (estimate, trimmed)
    )
    return np.where((first**2).sum(axis=0) > (second**2).sum(axis=0), first, second)


def _evaluate(link: Link, states: Array) -> Array:
    return evaluate_target(link.function, states, len(states))[0].reshape(len(states), -1)
