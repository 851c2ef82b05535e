"""States that stand for all states, where the worst error of a readout is sought."""

from functools import lru_cache

import numpy as np

from qelm_qiskit.quantum.polynomials import pauli_coordinates, pauli_operators
from qelm_qiskit.quantum.states import dagger, random_states, stabilizer_integers
from qelm_qiskit.support.checks import Array, read_only

_EACH_FAMILY = 300


@lru_cache(maxsize=4)
def probe_states(num_qubits: int) -> tuple[Array, Array]:
    """Return a fixed set of states, and how often each was drawn.

    They are of every rank and purity, products, and stabiliser states, of which there are few.
    """
    rng, dimension = np.random.default_rng(0), 2**num_qubits
    families = [
        random_states(2 * _EACH_FAMILY, num_qubits=num_qubits, kind="varied", seed=rng),
        random_states(_EACH_FAMILY, num_qubits=num_qubits, kind="product", seed=rng),
        np.eye(dimension)[None] / dimension,
    ]
    stabilizers, repeats = _random_stabilizer_states(num_qubits, rng)
    states = np.concatenate([*families, stabilizers])
    return read_only(states), read_only(np.append(np.ones(len(states) - len(repeats)), repeats))


def extreme_states(num_qubits: int, values: Array) -> Array:
    """Return the pure states at which the linear trend of values on the probes is least and most.

    For an observable these are its outermost eigenstates, which random probes seldom come near.
    """
    trends = pauli_operators((_trend_fit(num_qubits) @ values).T)
    kets = np.linalg.eigh(trends)[1].mT[:, [0, -1]].reshape(-1, 2**num_qubits, 1)
    return kets @ dagger(kets)


@lru_cache(maxsize=4)
def _trend_fit(num_qubits: int) -> Array:
    return read_only(np.linalg.pinv(pauli_coordinates(probe_states(num_qubits)[0])))


def _random_stabilizer_states(num_qubits: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the states, and the visits to each, of short walks from zero by quarter turns."""
    dimension, length = 2**num_qubits, 2 * num_qubits + 2
    steps = np.flatnonzero(np.arange(_EACH_FAMILY) % length)
    z, x = rng.random((len(steps), 2, num_qubits)).swapaxes(0, 1) < 0.5
    coordinates = np.zeros((_EACH_FAMILY, dimension**2))
    coordinates[steps, np.where(z, 3 - x, x) @ 4 ** np.arange(num_qubits)] = np.sqrt(dimension)
    turns = (np.eye(dimension) + 1j * pauli_operators(coordinates)) / np.sqrt(2)
    kets = np.zeros((_EACH_FAMILY, dimension, 1), dtype=complex)
    kets[:, 0] = 1
    for step in steps:
        kets[step] = turns[step] @ kets[step - 1]
    states = kets @ dagger(kets)
    keys = [state.tobytes() for state in stabilizer_integers(states)]
    _, first, visits = np.unique(keys, return_index=True, return_counts=True)
    return states[first], visits
