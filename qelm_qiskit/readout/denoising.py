"""Telling a fitted matrix from its noise, by two of Stein's estimates."""

from typing import NamedTuple

import numpy as np

from qelm_qiskit.support.checks import Array


class Denoised(NamedTuple):
    """A response without the part that the noise of its fit explains.

    Attributes:
        response: `(signals, kept)`, for combinations of the features.
        axes: Those combinations, `(features, kept)`.
        clear: Which of them are stronger than noise alone could make one.
        absorbed: The noise of the directions beyond `signals` that choosing those has taken in.
    """

    response: Array
    axes: Array
    clear: Array
    absorbed: Array

    def dual(self, noise: Array, coefficients: Array) -> Array:
        """Return the least noisy weights `(targets, signals)` with no bias along clear axes.

        In units of the noise that was taken out, the response's columns are orthogonal.
        """
        response = self.response[:, self.clear]
        matched = response / noise[:, None]
        dual = matched / (matched * response).sum(axis=0)
        return (dual @ (self.axes[:, self.clear].T @ coefficients)).T


def denoise(response: Array, noise: Array, outcomes: int, like: Denoised | None = None) -> Denoised:
    """Shrink the singular values of a response whose rows have these variances.

    In units of that noise, K by F numbers have singular values up to `sqrt(K) + sqrt(F)` by chance.
    Noise also pushes the values s apart and away from zero, by

        |K - F| / s_i + 2 sum_j s_i / (s_i^2 - s_j^2).

    With `like`, the same axes count as clear as in that one.
    """
    root, size = np.sqrt(noise)[:, None], response.shape[1]
    left, values, right = np.linalg.svd(response / root, full_matrices=False)
    values = values[:outcomes].clip(1e-100)
    gaps = values[:, None] ** 2 - values**2
    # Each value is uncertain by 1, and so its square by twice the value, which softens the poles.
    push = 2 * values * (gaps / (gaps**2 + 4 * values[:, None] ** 2)).sum(axis=1)
    cleaned = values - push - abs(outcomes - size) / values
    clear = values > np.sqrt(outcomes) + np.sqrt(size)
    if like is not None:
        clear = np.arange(len(values)) < like.clear.sum()
    kept = np.flatnonzero(cleaned > 0)
    left, axes = root * left[:, kept], right[kept].T
    absorbed = left * max(outcomes - len(response), 0) / values[kept] @ axes.T
    return Denoised(left * cleaned[kept], axes, clear[kept], absorbed)


def noise_share(seen: Array, chance: Array, size: int) -> Array:
    """Return the share of a vector's mean square that is noise, whose own mean square is known.

    That is James and Stein's factor for `size` entries, and always below 1.
    """
    return np.minimum(chance / (seen + 1e-300), 1) * (1 - 2 / max(size, 2))
