"""Measures of entanglement and correlation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qelm_qiskit.quantum.states import (
    StatesLike,
    as_states,
    count_qubits,
    reduce_states,
    state_factors,
)
from qelm_qiskit.quantum.targets import Subsystem, renyi_entropy, subsystem
from qelm_qiskit.support.checks import Array, check_integer

_SPIN_FLIP = np.fliplr(np.diag([-1, 1, 1, -1]))


@dataclass(frozen=True)
class MutualInformation:
    """The Renyi mutual information between a state's lowest `split` qubits and its others."""

    split: int
    __name__ = "mutual_information"

    def __call__(self, states: StatesLike) -> Array:
        """Return the value on each state."""
        batch = as_states(states)
        parts = self.parts(range(count_qubits(batch)))
        first, second, both = (renyi_entropy(reduce_states(batch, part)) for part in parts)
        return first + second - both

    def parts(self, qubits: Sequence[int]) -> list[Sequence[int]]:
        """Return the qubits of each side, and of both."""
        return [qubits[: self.split], qubits[self.split :], qubits]


def mutual_information(first: Any, second: Any) -> Subsystem:
    """Return the target `S(A) + S(B) - S(AB)` for two lists of qubits. S is `renyi_entropy`."""
    a, b = subsystem(renyi_entropy, first), subsystem(renyi_entropy, second)
    both = subsystem(MutualInformation(len(a.qubits)), a.qubits + b.qubits)
    return replace(both, suffix=f"{a.suffix[:-1]}:{b.suffix[1:]}")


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
