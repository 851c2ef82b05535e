"""Measures of entanglement that are no polynomials, and so need the whole density matrix."""

from collections.abc import Sequence

import numpy as np

from qelm_qiskit.quantum.states import StatesLike, as_states, count_qubits, state_factors
from qelm_qiskit.support.checks import Array, check_integer

_SPIN_FLIP = np.fliplr(np.diag([-1, 1, 1, -1]))


def concurrence(states: StatesLike) -> Array:
    """Return Wootters' concurrence of each two-qubit state: 0 if separable, 1 for a Bell state."""
    factors = state_factors(as_states(states, num_qubits=2))
    roots = np.linalg.svd(factors.mT @ _SPIN_FLIP @ factors, compute_uv=False)
    return (2 * roots[:, 0] - roots.sum(axis=1)).clip(0)


def negativity(states: StatesLike, qubits: Sequence[int] | None = None) -> Array:
    """Return the summed size of the negative eigenvalues of each state's partial transpose.

    Args:
        states: States of two or more qubits. A Bell state has 1/2.
        qubits: One side of the cut. The default is the first half of the qubits, rounded down.
    """
    batch = as_states(states)
    size = check_integer("The number of qubits of a negativity", count_qubits(batch), minimum=2)
    tensor = batch.reshape(len(batch), *(2,) * 2 * size)
    for qubit in range(size // 2) if qubits is None else set(qubits):
        axis = size - check_integer("Each of qubits", qubit, 0, size - 1)
        tensor = tensor.swapaxes(axis, axis + size)
    return (-np.linalg.eigvalsh(tensor.reshape(batch.shape))).clip(0).sum(axis=1)
