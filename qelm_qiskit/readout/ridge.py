"""Ridge regression, with the held-out errors of many penalties from one decomposition."""

import numpy as np

from qelm_qiskit.readout.folds import Folds
from qelm_qiskit.readout.solvers import Solution, Spectrum, decompose, with_intercept
from qelm_qiskit.support.checks import Array, row_chunks

_ALPHAS_PER_DECADE = 5


def solve_ridge(
    centred: Spectrum,
    mean: Array,
    labels: Array,
    alpha: float | None = None,
    folds: Folds | None = None,
) -> tuple[Solution, Array]:
    """Solve ridge regression with a free intercept, as scikit-learn's `Ridge` defines it.

    Args:
        centred: The spectrum of the frequencies less their mean.
        mean: The mean frequencies.
        labels: Shape `(rows, targets)`.
        alpha: The penalty. By default it is chosen by held-out error.
        folds: The rows to hold out together. The default is one at a time.

    Returns:
        The solution, and each target's penalty.
    """
    left, values, right = centred
    deviations = labels - labels.mean(axis=0)
    scores = left.T @ deviations
    if folds is None:
        validation: _EachRow | _EachFold = _EachRow(centred, deviations, scores)
    else:
        validation = _EachFold(left * values, deviations, folds)
    if alpha is None:
        grid = _alpha_grid(values)
        alphas = grid[validation.squared_errors(grid).argmin(axis=1)]
    else:
        alphas = np.full(labels.shape[1], alpha)
    gains = values[:, None] / (values[:, None] ** 2 + alphas)
    weights = with_intercept(right @ (gains * scores), mean, labels.mean(axis=0))
    return Solution(weights, validation.errors(alphas), 1 + values @ gains), alphas


class _EachRow:
    """Holds out one row at a time, in closed form."""

    def __init__(self, centred: Spectrum, deviations: Array, scores: Array) -> None:
        left, values, _ = centred
        self._left, self._left_squared = left, left**2
        self._squares, self._scores = values[:, None] ** 2, scores
        # What no penalty changes: the parts of the labels and the leverages outside the spectrum.
        self._outside, self._slack = np.zeros_like(deviations), np.zeros((len(left), 1))
        if len(values) < len(left) - 1:
            self._outside = deviations - left @ scores
            self._slack = (1 - 1 / len(left) - self._left_squared.sum(axis=1)).clip(0)[:, None]

    def squared_errors(self, grid: Array) -> Array:
        """Return the sum of squared errors, `(targets, penalties)`."""
        removed = grid / (self._squares + grid)
        totals = np.zeros((self._scores.shape[1], len(grid)))
        for part in row_chunks(len(self._left), 8 * len(grid), budget=2**19):
            scale = 1 / (self._slack[part] + self._left_squared[part] @ removed)
            for target, total in enumerate(totals):
                residuals = self._left[part] @ (removed * self._scores[:, target, None])
                residuals += self._outside[part, target, None]
                residuals *= scale
                total += np.einsum("ij,ij->j", residuals, residuals)
        return totals

    def errors(self, alphas: Array) -> Array:
        """Return each row's errors, with one penalty per target."""
        removed = np.maximum(alphas / (self._squares + alphas), 1e-100)
        residuals = self._outside + self._left @ (removed * self._scores)
        return residuals / (self._slack + self._left_squared @ removed)


class _EachFold:
    """Holds out folds, with one decomposition each. The methods are those of `_EachRow`."""

    def __init__(self, compact: Array, deviations: Array, folds: Folds) -> None:
        self._true, self._fits = deviations.copy(), []
        for fold in folds:
            rest, known = np.delete(compact, fold, axis=0), np.delete(deviations, fold, axis=0)
            centre = rest.mean(axis=0)
            left, values, right = decompose(rest - centre, precise=False)
            self._true[fold] -= known.mean(axis=0)
            projected = (compact[fold] - centre) @ right * values
            self._fits.append((fold, projected, values[:, None] ** 2, left.T @ known))

    def squared_errors(self, grid: Array) -> Array:
        totals = np.zeros((self._true.shape[1], len(grid)))
        for fold, projected, squares, scores in self._fits:
            for target, total in enumerate(totals):
                predicted = projected @ (scores[:, target, None] / (squares + grid))
                total += ((self._true[fold, target, None] - predicted) ** 2).sum(axis=0)
        return totals

    def errors(self, alphas: Array) -> Array:
        errors = self._true.copy()
        for fold, projected, squares, scores in self._fits:
            errors[fold] -= projected @ (scores / (squares + alphas))
        return errors


def _alpha_grid(values: Array) -> Array:
    if not len(values):
        return np.ones(1)
    low, high = 2 * np.log10(values[[-1, 0]]) + [-3, 3]
    return np.logspace(low, high, min(80, round(_ALPHAS_PER_DECADE * (high - low))))
