"""Regression of labels on frequencies: the pseudoinverse, its truncation, and ridge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qelm_qiskit.data.checks import Array, row_chunks

NUM_FOLDS = 5
_ALPHAS_PER_DECADE = 5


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
        kept = values > values[0] * max(matrix.shape) ** 0.5 * np.finfo(float).eps * 2
        return Spectrum(left[:, kept], values[kept], right[kept].T)
    if len(matrix) < matrix.shape[1]:
        right, values, left = decompose(matrix.T, precise=False)
        return Spectrum(left, values, right)
    squares, right = positive_eigenpairs(matrix.T @ matrix)
    values = np.sqrt(squares)
    return Spectrum(matrix @ (right / values), values, right)


def positive_eigenpairs(gram: Array) -> tuple[Array, Array]:
    """Return the eigenvalues above rounding error, largest first, with their eigenvectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-13 * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def folds(rows: int) -> Iterator[slice]:
    """Yield interleaved folds, which sample all parts of sorted or drifting data alike."""
    count = min(NUM_FOLDS, rows)
    return (slice(start, None, count) for start in range(count))


def solve_pinv(frequencies: Array, labels: Array) -> Solution:
    """Solve eq. 11. The held-out errors are those of leaving out one row at a time."""
    left, values, right = decompose(frequencies)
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


def solve_truncated(frequencies: Array, labels: Array, rank: int, *, precise: bool) -> Solution:
    """Solve eq. 11 with only the `rank` largest singular values."""

    def weights(spectrum: Spectrum, known: Array) -> Array:
        left, values, right = spectrum
        return right[:, :rank] / values[:rank] @ (left[:, :rank].T @ known)

    whole = decompose(frequencies)
    if len(whole.values) <= rank:
        return solve_pinv(frequencies, labels)
    compact, held_out = whole.left * whole.values, labels.copy()
    for fold in folds(len(labels)):
        rest = decompose(np.delete(compact, fold, axis=0), precise=precise)
        held_out[fold] -= compact[fold] @ weights(rest, np.delete(labels, fold, axis=0))
    return Solution(weights(whole, labels), held_out, rank)


def solve_ridge(
    centred: Spectrum, mean: Array, labels: Array, alpha: float | None = None
) -> tuple[Solution, Array]:
    """Solve ridge regression with a free intercept, as scikit-learn's `Ridge` defines it.

    Args:
        centred: The spectrum of the frequencies less their mean.
        mean: The mean frequencies.
        labels: Shape `(rows, targets)`.
        alpha: The penalty. By default it is chosen by leave-one-out error.

    Returns:
        The solution, and each target's penalty.
    """
    left, values, right = centred
    rows, targets = labels.shape
    deviations = labels - labels.mean(axis=0)
    scores = left.T @ deviations
    squares = values[:, None] ** 2
    # What no penalty changes: the parts of the labels and of the leverages outside the spectrum.
    interpolates = len(values) >= rows - 1
    left_squared = left**2
    outside = np.zeros_like(labels) if interpolates else deviations - left @ scores
    slack = np.zeros(rows) if interpolates else (1 - 1 / rows - left_squared.sum(axis=1)).clip(0)

    if alpha is None:
        grid = _alpha_grid(values)
        removed = grid / (squares + grid)
        errors = np.zeros((targets, len(grid)))
        for part in row_chunks(rows, 8 * len(grid), budget=2**19):
            scale = 1 / (slack[part, None] + left_squared[part] @ removed)
            for target in range(targets):
                residuals = left[part] @ (removed * scores[:, target, None])
                residuals += outside[part, target, None]
                residuals *= scale
                errors[target] += np.einsum("ij,ij->j", residuals, residuals)
        alphas = grid[_choose_penalties(errors, rows)]
    else:
        alphas = np.full(targets, alpha)
    removed = np.maximum(alphas / (squares + alphas), 1e-100)
    held_out = (outside + left @ (removed * scores)) / (slack[:, None] + left_squared @ removed)
    slopes = right @ (values[:, None] / (squares + alphas) * scores)
    solution = Solution(
        with_intercept(slopes, mean, labels.mean(axis=0)), held_out, 1 + (1 - removed).sum(axis=0)
    )
    return solution, alphas


def with_intercept(slopes: Array, mean_frequencies: Array, mean_labels: Array) -> Array:
    """Fold an intercept into the weights, which is possible since frequencies add up to 1."""
    return slopes + (mean_labels - mean_frequencies @ slopes)


def _choose_penalties(errors: Array, rows: int) -> Array:
    """Give all targets one penalty, except those for which their own is clearly better."""
    deviance = rows * np.log(errors + 1e-300)
    shared = deviance.sum(axis=0).argmin()
    return np.where(deviance[:, shared] > deviance.min(axis=1) + 6, deviance.argmin(axis=1), shared)


def _alpha_grid(values: Array) -> Array:
    if not len(values):
        return np.ones(1)
    low, high = 2 * np.log10(values[[-1, 0]]) + [-3, 3]
    return np.logspace(low, high, min(80, round(_ALPHAS_PER_DECADE * (high - low))))
