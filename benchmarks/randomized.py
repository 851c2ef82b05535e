"""The mean squared errors of randomized measurements of purity, from a state's Pauli values.

Both estimators are unbiased means over pairs of shots, so their variance at any number of shots
follows from two moments of the pair's value. Those are summed exactly over outcomes, and averaged
over random settings. Readout errors are corrected with factors that cost them nothing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
_SETTINGS = 1000


def shadow_mse(tensors: Sequence[Array], gains: Array, shots: int, seed: int = 0) -> float:
    """Pauli shadows (Huang, Kueng and Preskill, 2020) at their best, a new setting for each shot.

    Args:
        tensors: The subsystem's Pauli values as a chain of `(left, 4, right)` tensors.
        gains: For each qubit, the factor by which readout errors shrink its signal.
        shots: In all.
        seed: For the settings that are averaged over.
    """
    rng, squares = np.random.default_rng(seed), []
    for _ in range(_SETTINGS):
        values = _correlations(tensors, np.eye(3)[rng.integers(3, size=len(gains))])
        overlaps = _each_qubit(values, [[[0.5, 1.5 / g], [0.5, -1.5 / g]] for g in gains])
        squares.append(_probabilities(values, gains) @ overlaps**2)
    purity = _weighted_squares(tensors, [[0.5] * 4] * len(gains))
    pair = _weighted_squares(tensors, [[0.25 + 6.75 / g**4, 0.5, 0.5, 0.5] for g in gains])
    return float(_pair_variance(np.mean(squares) - purity**2, pair - purity**2, shots))


def hamming_mse(tensors: Sequence[Array], gains: Array, shots: int, seed: int = 0) -> float:
    """The estimator of Brydges et al. (Science 364, 260), at its best shots for each setting."""
    rng, moments = np.random.default_rng(seed), []
    kernels = 0.5 + 1.5 * np.array([[1, -1], [-1, 1]]) / gains[:, None, None] ** 2
    for _ in range(_SETTINGS):
        axes = rng.standard_normal((len(gains), 3))
        values = _correlations(tensors, axes / np.linalg.norm(axes, axis=1, keepdims=True))
        chances = _probabilities(values, gains)
        partners = _each_qubit(chances, kernels)
        moments.append(
            chances @ np.array([partners, partners**2, _each_qubit(chances, kernels**2)]).T
        )
    mean, single, pair = np.array(moments).T
    each = np.unique(np.geomspace(2, shots, 200).round())
    within = _pair_variance(np.mean(single - mean**2), np.mean(pair - mean**2), each)
    return float(np.min((mean.var(ddof=1) + within) * each / shots))


def _pair_variance(single: Array, pair: Array, shots: Array) -> Array:
    """Hoeffding's variance of a mean over all pairs."""
    return (4 * (shots - 2) * single + 2 * pair) / (shots * (shots - 1.0))


def _correlations(tensors: Sequence[Array], axes: Array) -> Array:
    """Return the expectation value of every product of the qubits' spins along their axes."""
    values = np.ones((1, 1))
    for tensor, axis in zip(tensors, axes, strict=True):
        both = np.stack([tensor[:, 0], axis @ tensor[:, 1:]], axis=1)
        values = (values @ both.reshape(len(both), -1)).reshape(-1, both.shape[2])
    return values[:, 0]


def _probabilities(correlations: Array, gains: Array) -> Array:
    return _each_qubit(correlations, [[[0.5, g / 2], [0.5, -g / 2]] for g in gains])


def _each_qubit(vector: Array, matrices: Sequence[Array]) -> Array:
    for matrix in matrices:
        vector = (vector.reshape(2, -1).T @ np.transpose(matrix)).ravel()
    return vector


def _weighted_squares(tensors: Sequence[Array], weights: Sequence[Sequence[float]]) -> float:
    """Return the sum of the squared Pauli values, each times its letters' weights."""
    total = np.ones((1, 1))
    for tensor, own in zip(tensors, weights, strict=True):
        total = np.einsum("ab,apc,p,bpd->cd", total, tensor, own, tensor, optimize=True)
    return float(total[0, 0])
