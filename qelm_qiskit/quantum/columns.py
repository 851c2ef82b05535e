"""Any targets as polynomial columns, which a readout is linear in, and steps that follow them."""

from collections.abc import Sequence
from itertools import combinations
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from qiskit import quantum_info

from qelm_qiskit.quantum.entanglement import concurrence, negativity
from qelm_qiskit.quantum.locality import localise
from qelm_qiskit.quantum.polynomials import pauli_operators
from qelm_qiskit.quantum.states import MAX_STATE_QUBITS, dagger, nearest_states
from qelm_qiskit.quantum.targets import Subsystem, evaluate_target, pauli_labels, renyi_entropy
from qelm_qiskit.support.checks import Array

MAX_RECONSTRUCTED_QUBITS = 4
# The functions that a file can name.
NAMED_FUNCTIONS = {
    "renyi_entropy": renyi_entropy,
    "concurrence": concurrence,
    "negativity": negativity,
    **{
        f"qiskit.{name}": getattr(quantum_info, name)
        for name in ("concurrence", "entanglement_of_formation", "entropy", "mutual_information")
    },
}
_MIN_DRAWS = 200


class Link(NamedTuple):
    """Targets that follow from columns: a Renyi entropy from a purity, or any from all Paulis."""

    targets: tuple[int, ...]
    columns: tuple[int, ...]
    function: Any

    @property
    def through_state(self) -> bool:
        """Whether the columns are the Paulis of a density matrix."""
        return self.function is not renyi_entropy


def pauli_columns(target: Any, num_qubits: int) -> list[Subsystem] | None:
    """Return the Paulis of the qubits that a single target touches, unless they are too many."""
    qubits = localise(target, num_qubits, MAX_STATE_QUBITS).qubits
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
    values, known = columns[:, :count].copy(), np.isfinite(columns).all(axis=1)
    for link in links if known.any() else ():
        given = columns[known][:, link.columns]
        if link.through_state:
            found = _evaluate(link, states_from_paulis(given))
        else:
            found = -np.log2(np.where(given > 0, given, np.nan))
        values[np.flatnonzero(known)[:, None], link.targets] = found
    return values


def linked_covariance(
    columns: Array, covariance: Array, links: Sequence[Link], count: int
) -> Array:
    """Return the covariance of the targets' errors for one row, from that of its columns.

    Errors with exactly that covariance are added to the reconstructed state, which is then
    reconstructed again. The root mean square change includes the bias of staying physical.
    """
    if not links:
        return covariance[:count, :count]
    size = len(columns)
    normal = np.random.default_rng(0).standard_normal((max(_MIN_DRAWS // 2, size), size))
    normal = np.linalg.qr(np.concatenate([normal, -normal]))[0] * np.sqrt(2 * len(normal))
    weights, axes = np.linalg.eigh(covariance)
    noise = normal @ (axes * np.sqrt(weights.clip(0))) @ axes.T
    changes = noise[:, :count].copy()
    for link in links:
        given, errors = columns[None, link.columns], noise[:, link.columns]
        if link.through_state:
            changes[:, link.targets] = _changes_through_state(link, given, errors)
        else:
            changes[:, link.targets] = -errors / (np.where(given > 0, given, np.nan) * np.log(2))
    return changes.T @ changes / len(changes)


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
