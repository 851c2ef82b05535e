"""Any targets as polynomial columns, which a readout is linear in, and steps that follow them."""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import combinations
from math import factorial
from typing import Any, NamedTuple

import numpy as np

from qelm_qiskit.quantum.entanglement import concurrence, negativity
from qelm_qiskit.quantum.locality import localise
from qelm_qiskit.quantum.polynomials import pauli_coordinates, pauli_operators
from qelm_qiskit.quantum.states import count_qubits, dagger, nearest_states, reduce_states
from qelm_qiskit.quantum.targets import (
    Subsystem,
    evaluate_target,
    observable,
    pauli_labels,
    purity,
    renyi_entropy,
)
from qelm_qiskit.support.checks import Array

MAX_RECONSTRUCTED_QUBITS = 4
_OWN_FUNCTIONS = {
    "none": None,
    "purity": purity,
    "renyi_entropy": renyi_entropy,
    "concurrence": concurrence,
    "negativity": negativity,
}
_QISKIT_FUNCTIONS = ("concurrence", "entanglement_of_formation", "entropy", "mutual_information")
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


def named_functions() -> dict[str, Any]:
    """Return the functions that a file can name as those of its links."""
    from qiskit import quantum_info

    theirs = {f"qiskit.{name}": getattr(quantum_info, name) for name in _QISKIT_FUNCTIONS}
    return _OWN_FUNCTIONS | theirs


def pauli_columns(target: Any, num_qubits: int) -> list[Subsystem] | None:
    """Return the Paulis of the qubits that a single target touches, unless they are too many."""
    qubits = localise(target, num_qubits).qubits
    if len(qubits) > MAX_RECONSTRUCTED_QUBITS:
        return None
    return [Subsystem(observable(label), qubits) for label in pauli_labels(len(qubits))]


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
    return nearest_states(_operators(values, trace=1))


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

    Errors with the Paulis' covariance are added to states that could have given this estimate,
    which are then reconstructed. The mean squared change includes the bias of staying physical.
    The worst of three such states counts: the estimate, its part above the noise, and that part
    moved towards a product as far as the noise allows, since entanglement has a kink there.

    A readout that sees a Pauli poorly also pulls it towards zero: on [-1, 1], the least worst
    squared error s comes with a pull of s. Its largest effect on any state nearby is added.
    """
    weights, axes = np.linalg.eigh(covariance)
    errors = _standard_errors(len(given)) @ (axes * np.sqrt(weights.clip(0))) @ axes.T
    estimate, noise = states_from_paulis(given[None]), _operators(errors)
    floor = np.abs(np.linalg.eigvalsh(noise)).max(axis=1).mean()
    trimmed = _above(floor, estimate)
    step = _product_of_qubits(trimmed[0]) - trimmed
    product = trimmed + step * min(1, floor / (np.linalg.norm(step[0], 2) + 1e-300))
    changes = np.array(
        [
            _evaluate(link, nearest_states(state + noise)) - _evaluate(link, state)
            for state in (estimate, trimmed, product)
        ]
    )
    worst = np.choose((changes**2).sum(axis=1).argmax(axis=0), changes)
    nearby = _above(floor, estimate + noise)
    paulis = pauli_coordinates(nearby)[:, 1:] * np.sqrt(estimate.shape[1])
    pulled = states_from_paulis(paulis * (1 - np.diag(covariance)).clip(0))
    pull = np.abs(_evaluate(link, pulled) - _evaluate(link, nearby)).max(axis=0)
    return (worst**2).mean(axis=0) + pull**2, np.linalg.lstsq(errors, worst, 1e-8)[0].T


@cache
def _standard_errors(size: int) -> Array:
    """Return fixed normal draws whose mean is exactly zero and covariance the identity."""
    half = np.random.default_rng(0).standard_normal((max(_MIN_DRAWS // 2, size), size))
    return np.linalg.qr(np.concatenate([half, -half]))[0] * np.sqrt(2 * len(half))


def _operators(paulis: Array, trace: float = 0) -> Array:
    """Return the matrices with these values of all Paulis but the identity."""
    coordinates = np.insert(paulis, 0, trace, axis=1)
    return pauli_operators(coordinates / coordinates.shape[1] ** 0.25)


def _above(floor: float, matrices: Array) -> Array:
    """Return states of the largest eigenvalue of each matrix, and of any others above a floor."""
    weights, vectors = np.linalg.eigh(matrices)
    weights[:, :-1] *= weights[:, :-1] > floor
    weights /= weights.sum(axis=1, keepdims=True)
    return (vectors * weights[:, None]) @ dagger(vectors)


def _product_of_qubits(state: Array) -> Array:
    parts = [reduce_states(state[None], [qubit])[0] for qubit in range(count_qubits(state))]
    return reduce(np.kron, reversed(parts))


def _evaluate(link: Link, states: Array) -> Array:
    return evaluate_target(link.function, states, len(states))[0].reshape(len(states), -1)
