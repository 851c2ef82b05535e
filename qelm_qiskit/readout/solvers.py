"""Regression of labels on frequencies: spectra, the pseudoinverse and its truncation."""

from typing import NamedTuple

import numpy as np

from qelm_qiskit.readout.folds import Folds, row_folds
from qelm_qiskit.support.checks import Array

# Beyond these shots, the noise is so small that a Gram matrix's rounding error would show.
PRECISE_SHOTS = 1e9


class Solution(NamedTuple):
    """Weights `(outcomes, targets)`, and each row's error when it is left out of the fit."""

    weights: Array
    held_out: Array
    degrees_of_freedom: Array | int


class Spectrum(NamedTuple):
    """A thin SVD without its numerically zero part: `matrix = left * values @ right.T`."""

    left: Array
    values: Array
    right: Array


def decompose(matrix: Array, *, precise: bool = True) -> Spectrum:
    """Return the spectrum of a matrix.

    Without `precise` it comes from the Gram matrix, which is several times faster but blind below
    a millionth of the largest value. Shot noise hides that range anyway.
    """
    if precise:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        kept = above_rounding(values, matrix.shape)
        return Spectrum(left[:, kept], values[kept], right[kept].T)
    if len(matrix) < matrix.shape[1]:
        right, values, left = decompose(matrix.T, precise=False)
        return Spectrum(left, values, right)
    squares, right = positive_eigenpairs(matrix.T @ matrix)
    values = np.sqrt(squares)
    return Spectrum(matrix @ (right / values), values, right)


def above_rounding(values: Array, shape: tuple[int, ...]) -> Array:
    """Return which singular values of a matrix of this shape are more than rounding error."""
    return values > values.max(initial=0) * max(shape) ** 0.5 * np.finfo(float).eps * 2


def positive_eigenpairs(gram: Array) -> tuple[Array, Array]:
    """Return the eigenvalues above rounding error, largest first, with their eigenvectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-13 * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def solve_pinv(frequencies: Array, labels: Array, folds: Folds | None = None) -> Solution:
    """Solve eq. 11. Without folds, rows are held out one at a time."""
    left, values, right = whole = decompose(frequencies)
    if folds is not None:
        return _cut(whole, labels, len(values), folds, precise=True)
    scores = left.T @ labels
    slack = 1 - np.einsum("ij,ij->i", left, left)[:, None]
    # A row that alone spans some direction is fitted exactly, and needs the minimum-norm formula.
    scaled = left / values**2
    minimum_norm = (
        scaled @ scores / np.maximum(np.einsum("ij,ij->i", scaled, left), 1e-300)[:, None]
    )
    ordinary = (labels - left @ scores) / np.maximum(slack, 1e-10)
    held_out = np.where(slack > 1e-10, ordinary, minimum_norm)
    return Solution(right / values @ scores, held_out, len(values))


def solve_truncated(
    frequencies: Array, labels: Array, rank: int, folds: Folds | None = None, *, precise: bool
) -> Solution:
    """Solve eq. 11 with only the `rank` largest singular values."""
    whole = decompose(frequencies, precise=precise)
    if len(whole.values) <= rank:
        return solve_pinv(frequencies, labels, folds)
    return _cut(whole, labels, rank, folds or row_folds(len(labels)), precise=precise)


def with_intercept(slopes: Array, mean_frequencies: Array, mean_labels: Array) -> Array:
    """Fold an intercept into the weights, which is possible since frequencies add up to 1."""
    return slopes + (mean_labels - mean_frequencies @ slopes)


def _cut(whole: Spectrum, labels: Array, rank: int, folds: Folds, *, precise: bool) -> Solution:
    def weights(spectrum: Spectrum, known: Array) -> Array:
        left, values, right = spectrum
        return right[:, :rank] / values[:rank] @ (left[:, :rank].T @ known)

    compact, held_out = whole.left * whole.values, labels.copy()
    for fold in folds:
        rest = decompose(np.delete(compact, fold, axis=0), precise=precise)
        held_out[fold] -= compact[fold] @ weights(rest, np.delete(labels, fold, axis=0))
    return Solution(weights(whole, labels), held_out, rank)
