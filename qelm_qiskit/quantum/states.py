"""Batches of density matrices: random ones, the stabiliser states, and conversion."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from qelm_qiskit.support.checks import (
    Array,
    Seed,
    check_choice,
    check_entries,
    check_integer,
    check_size,
    describe,
    is_qiskit,
    make_rng,
    row_chunks,
)

if TYPE_CHECKING:
    from qiskit.quantum_info import DensityMatrix, Statevector

StatesLike: TypeAlias = Union[Array, Sequence[Any], "Statevector", "DensityMatrix", str]

STATE_KINDS = ("mixed", "pure", "product", "varied")
MAX_STATE_QUBITS = 12
# Amplitudes typed with four digits pass, and are then normalised.
_TYPING_ERROR = 2e-4
ROUNDING_ERROR = 1e-12
_CHUNK_BYTES = 2**20


def dagger(matrices: Array) -> Array:
    """Return the conjugate transpose of each matrix."""
    return matrices.conj().swapaxes(-1, -2)


def random_states(
    count: int, *, num_qubits: int = 1, kind: str = "mixed", seed: Seed = None
) -> Array:
    """Draw random density matrices.

    Args:
        count: How many states.
        num_qubits: Qubits in each state.
        kind: `"mixed"` (Hilbert-Schmidt), `"pure"` (Haar), `"product"` (an independent
            Haar-random pure state on each qubit) or `"varied"` (every rank and purity, from
            pure to maximally mixed).
        seed: An integer, a NumPy generator, or None.

    Returns:
        A complex array of shape `(count, d, d)`, where `d = 2**num_qubits`.
    """
    count = check_integer("count", count)
    num_qubits = check_integer("num_qubits", num_qubits, maximum=MAX_STATE_QUBITS)
    check_choice("kind", kind, STATE_KINDS)
    dimension = 2**num_qubits
    check_batch_size(count, dimension)
    rng = make_rng(seed)
    states = np.empty((count, dimension, dimension), dtype=complex)
    for rows in row_chunks(count, states[0].nbytes, _CHUNK_BYTES):
        _fill_randomly(states[rows], kind, rng)
    return states


def _fill_randomly(states: Array, kind: str, rng: np.random.Generator) -> None:
    count, dimension, _ = states.shape

    def gaussian(*shape: int) -> Array:
        return rng.standard_normal((count, *shape, 2)).view(complex)[..., 0]

    if kind == "product":
        factors = np.ones((count, 1, 1))
        for qubit in gaussian(count_qubits(states), 2).swapaxes(0, 1):
            factors = (factors * qubit[:, None, :]).reshape(count, -1, 1)
    else:
        factors = gaussian(dimension, 1 if kind == "pure" else dimension)
    if kind == "varied":
        # Purity falls as 1/rank, so low ranks are drawn more often.
        ranks = np.floor((dimension + 1) ** rng.random((count, 1, 1)))
        factors *= np.arange(dimension) < ranks
    factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
    np.matmul(factors, dagger(factors), out=states)
    if kind == "varied":  # Half of the states are depolarised, by any amount.
        shares = rng.uniform(-1, 1, (count, 1, 1)).clip(0)
        states += shares * (np.eye(dimension) / dimension - states)


def stabilizer_states(num_qubits: int = 1) -> Array:
    """Return every stabiliser state: 6, 60 or 1080 for one, two or three qubits.

    Returns:
        A complex array of shape `(count, d, d)`.
    """
    from qiskit.quantum_info import DensityMatrix, pauli_basis

    num_qubits = check_integer("num_qubits", num_qubits, maximum=3)
    dimension = 2**num_qubits
    # Quarter turns about Pauli axes generate the Clifford group.
    turns = (np.eye(dimension) + 1j * pauli_basis(num_qubits)[1:].to_matrix(array=True)) / 2**0.5
    states = DensityMatrix.from_int(0, dimension).data[None]
    known = 0
    while len(states) > known:
        known = len(states)
        turned = (turns[:, None] @ states @ dagger(turns)[:, None]).reshape(-1, *turns.shape[1:])
        whole = stabilizer_integers(np.concatenate([states, turned]))
        states = (np.unique(whole, axis=0)[::-1] / dimension).view(complex)
    return states


def stabilizer_integers(states: Array) -> Array:
    """Return the entries of stabiliser states times d, which are whole, so equal states match."""
    return np.rint(states.view(float) * states.shape[-1]).astype(np.int8)


def as_states(states: StatesLike, *, num_qubits: int | None = None, name: str = "states") -> Array:
    """Convert states to a checked batch of density matrices.

    Args:
        states: An array of density matrices `(n, d, d)` or of kets `(n, d)`; or a list of
            arrays, `DensityMatrix` objects, `Statevector` objects or labels such as `"0+"`.
            A square array could be one matrix or `d` kets, and is refused.
        num_qubits: The number of qubits that each state must have.
        name: What to call the argument in errors.

    Returns:
        A complex array of shape `(n, d, d)`.
    """
    if _is_one_state(states):
        states = [states]
    if isinstance(states, list | tuple) and any(
        isinstance(item, np.ndarray) or _is_one_state(item) for item in states
    ):
        batch = _stack([_item(item, name) for item in states], name)
    else:
        batch = _complex_array(states, name)
        if batch.ndim == 2 and batch.shape[0] == batch.shape[1]:
            raise ValueError(
                f"{name} of shape {batch.shape} is ambiguous: one density matrix, or "
                f"{len(batch)} kets? Pass [matrix] for the first, or list(kets) for the second."
            )
        if batch.ndim == 1 and batch.size:
            batch = batch[None]
    _check_shape(batch, num_qubits, name)
    check_entries(name, batch, np.isfinite(batch), "finite")
    if batch.ndim == 2:
        check_batch_size(*batch.shape)
        batch = batch[:, :, None] * batch[:, None, :].conj()
    return _physical(batch, name)


def count_qubits(states: Array) -> int:
    """Return the number of qubits of a checked batch."""
    return int(states.shape[-1]).bit_length() - 1


def state_factors(states: Array) -> Array:
    """Return `F` with `state = F F^dagger`, with as few columns as the highest rank needs.

    The columns are orthogonal, in order of falling weight.
    """
    weights, vectors = np.linalg.eigh(states)
    # The square root would turn rounding error into amplitudes near 1e-8.
    weights[weights < ROUNDING_ERROR] = 0
    rank = np.count_nonzero(weights.any(axis=0))
    return (vectors * np.sqrt(weights)[:, None, :])[:, :, : -rank - 1 : -1]


def reduce_states(states: Array, qubits: Sequence[int]) -> Array:
    """Return the states of some qubits of a checked batch. The first listed becomes qubit 0."""
    size = count_qubits(states)
    if tuple(qubits) == tuple(range(size)):
        return states
    rows = [1 + qubit for qubit in reversed(range(size))]
    columns = [row + size * (row - 1 in qubits) for row in rows]
    kept = [1 + qubit for qubit in reversed(qubits)]
    tensor = states.reshape(len(states), *(2,) * 2 * size)
    reduced = np.einsum(tensor, [0, *rows, *columns], [0, *kept, *(row + size for row in kept)])
    return reduced.reshape(len(states), 2 ** len(qubits), -1)


def nearest_states(matrices: Array) -> Array:
    """Return the density matrices closest to Hermitian matrices of trace 1, by least squares.

    All eigenvalues drop by one amount and stop at zero (Smolin, Gambetta and Smith, 2012).
    """
    weights, vectors = np.linalg.eigh(matrices)
    excess = (weights[:, ::-1].cumsum(axis=1) - 1) / np.arange(1, weights.shape[1] + 1)
    weights = (weights - excess.max(axis=1, keepdims=True)).clip(0)
    return (vectors * weights[:, None, :]) @ dagger(vectors)


def all_pure(states: Array, tolerance: float = ROUNDING_ERROR) -> bool:
    """Return whether every state of a checked batch is pure."""
    return bool(np.einsum("nij,nji->n", states, states).real.min() > 1 - tolerance)


def check_batch_size(count: int, dimension: int) -> None:
    """Refuse a batch of density matrices that is above the size limit."""
    check_size(
        f"{count:,} states of dimension {dimension}", 16 * count * dimension**2, "Use fewer states."
    )


def _is_one_state(value: Any) -> bool:
    return isinstance(value, str) or is_qiskit(value, "Statevector", "DensityMatrix")


def _complex_array(value: Any, name: str) -> Array:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufc":
            return array.astype(complex, copy=False)
    except ValueError:
        pass
    raise TypeError(
        f"{name} must be an array of density matrices or kets, or a list of DensityMatrix, "
        f"Statevector or labels, got {describe(value)}."
    )


def _item(state: Any, name: str) -> Array:
    if not isinstance(state, str):
        return _complex_array(state, name)
    from qiskit.exceptions import QiskitError
    from qiskit.quantum_info import Statevector

    needed = f"A label in {name} must be 1 to {MAX_STATE_QUBITS} of the characters 01+-rl"
    if not 1 <= len(state) <= MAX_STATE_QUBITS:
        raise ValueError(f"{needed}, got {describe(state)}.")
    try:
        return Statevector.from_label(state).data
    except QiskitError:
        raise ValueError(f"{needed}, got {describe(state)}.") from None


def _stack(items: list[Array], name: str) -> Array:
    if any(item.ndim == 2 for item in items):
        items = [np.outer(item, item.conj()) if item.ndim == 1 else item for item in items]
    for row, item in enumerate(items):
        if item.shape != items[0].shape:
            raise ValueError(
                f"{name} must all have one size, got shape {items[0].shape} in row 0 "
                f"and {item.shape} in row {row}."
            )
    return np.stack(items)


def _check_shape(batch: Array, num_qubits: int | None, name: str) -> None:
    if batch.size == 0:
        raise ValueError(f"{name} must hold at least one state, got none.")
    dimension = batch.shape[-1] if batch.ndim in (2, 3) else 0
    if dimension < 2 or dimension.bit_count() != 1 or batch.shape[1] != dimension:
        raise ValueError(
            f"{name} must have shape (n, d, d) or (n, d), with d a power of two, got {batch.shape}."
        )
    if num_qubits is not None and dimension != 2**num_qubits:
        raise ValueError(
            f"{name} must be states of {num_qubits} qubit(s), got {count_qubits(batch)} qubit(s)."
        )


def _physical(batch: Array, name: str) -> Array:
    """Refuse what is not a state, and mend the errors of rounded input."""
    chunks = row_chunks(len(batch), batch[0].nbytes, _CHUNK_BYTES)
    if all(_needs_no_mending(batch[rows]) for rows in chunks):
        return batch

    def check(errors: Array, needed: str, fault: str) -> None:
        if (worst := errors.max()) > _TYPING_ERROR:
            row = np.unravel_index(errors.argmax(), errors.shape)[0]
            raise ValueError(f"{name} must be {needed}, but row {row} {fault} {worst:.3g}.")

    asymmetry, excess = _departures(batch)
    check(asymmetry, "Hermitian", "differs from its adjoint by")
    check(excess, "normalised", "has a trace that differs from 1 by")
    weights, vectors = np.linalg.eigh((batch + dagger(batch)) / 2)
    check(-weights[:, 0], "positive semidefinite", "has a negative eigenvalue of size")
    weights = weights.clip(0)
    weights /= weights.sum(axis=1, keepdims=True)
    return (vectors * weights[:, None, :]) @ dagger(vectors)


def _departures(batch: Array) -> tuple[Array, Array]:
    """Return how far each entry is from that of the adjoint, and each trace from 1."""
    return np.abs(batch - dagger(batch)), np.abs(np.einsum("nii->n", batch) - 1)


def _needs_no_mending(batch: Array) -> bool:
    try:
        np.linalg.cholesky(batch + ROUNDING_ERROR * np.eye(batch.shape[-1]))
    except np.linalg.LinAlgError:
        return False
    return all(errors.max() <= ROUNDING_ERROR for errors in _departures(batch))
