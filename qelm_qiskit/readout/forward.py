"""The forward model: what known training states reveal about the measurement itself.

Frequencies are regressed on the states' monomials, and the fit is inverted for whatever shots the
test data have. Unlike a regression of labels on frequencies, this is not blunted by the shot noise
of the training set.

Frequencies are divided by the square root of their mean, so that the noise of N shots has variance
1/N in every direction but those of the signal.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qelm_qiskit.readout.folds import Folds, Rows
from qelm_qiskit.readout.solvers import decompose, positive_eigenpairs, with_intercept
from qelm_qiskit.support.checks import Array

_TILT_SIGMAS = 3


@dataclass(frozen=True, eq=False)
class ForwardModel:
    """Scaled frequencies = `response @ z` + noise, and targets = `z @ loadings` + a remainder.

    The features `z` are uncorrelated, with unit variance over the training states.

    Attributes:
        scale: The factor of each outcome's frequency; zero for outcomes never seen.
        mean_frequencies: The frequencies at `z = 0`.
        mean_labels: The targets at `z = 0`.
        response: The posterior mean of the response, `(outcomes, features)`.
        loadings: Shape `(features, targets)`.
        remainder: The variance of each target that the features do not explain.
        noise_axes: Directions with a systematic variance of their own, `(outcomes, axes)`.
        systematic: That variance for each axis, and last for all other directions.
        training_noise: The shot variance of a typical training row.
        uncertainty: The response's total posterior variance, as a share of a training row's noise.
    """

    scale: Array
    mean_frequencies: Array
    mean_labels: Array
    response: Array
    loadings: Array
    remainder: Array
    noise_axes: Array
    systematic: Array
    training_noise: float
    uncertainty: float

    def weights(self, shots: float) -> Array:
        """Return the weights with the least mean squared error on rows with these shots."""
        filtered = self._divide_by_noise(self.response, shots)
        # The multinomial covariance is diag(p) - p p^T, and its second term lies along the signal.
        precision = (1 - 1 / shots) * self.response.T @ filtered + np.eye(len(self.loadings))
        return self._unscaled(filtered @ np.linalg.solve(precision, self.loadings))

    def unbiased_weights(self, shots: float) -> Array:
        """Return the minimum-variance dual, within the directions that a target needs."""
        filtered = self._divide_by_noise(self.response, shots)
        strengths, directions = positive_eigenpairs(self.response.T @ filtered)
        wanted = directions.T @ self.loadings
        costs = wanted**2 / strengths[:, None]
        # The fit's error tilts every target a little into the weakest directions, where inverting
        # it costs without bound. A tail that is no larger than that tilt is left out.
        noise = (self.systematic[-1] + self.training_noise) / self._variances(shots)[-1]
        tilt = _TILT_SIGMAS**2 * noise * self.uncertainty / (1 + np.count_nonzero(strengths > 1))
        tails = np.cumsum(wanted[::-1] ** 2, axis=0)[::-1]
        spurious = (tails < tilt * (costs.cumsum(axis=0) - costs)) & (strengths[:, None] < 1)
        return self._unscaled(filtered @ (directions / strengths) @ np.where(spurious, 0, wanted))

    def leverage(self, frequencies: Array, shots: float) -> Array:
        """Return the fit's variance at each row's state, over that at a typical training state."""
        filtered = self._divide_by_noise(self.response, shots)
        size = len(self.loadings)
        posterior = np.linalg.inv(self.response.T @ filtered + np.eye(size))
        features = (frequencies - self.mean_frequencies) @ (
            self.scale[:, None] * filtered @ posterior
        )
        return (1 + (features**2).sum(axis=1) + np.trace(posterior)) / (1 + size)

    def error_floor(self, weights: Array, leverage: Array | float = 1.0) -> Array:
        """Return each target's mean squared error apart from the test shots.

        It holds the pull towards the mean, the finite training set and the systematic error. With
        a leverage for each row, it has a row for each.
        """
        seen = self.scale > 0
        slopes = (weights - self.mean_frequencies @ weights)[seen] / self.scale[seen, None]
        pull = ((self.loadings - self.response[seen].T @ slopes) ** 2).sum(axis=0)
        power, along_axes = (slopes**2).sum(axis=0), (self.noise_axes[seen].T @ slopes) ** 2
        level = self.systematic[-1]
        systematic = level * power + (self.systematic[:-1] - level) @ along_axes
        fit = self.uncertainty * (systematic + self.training_noise * power)
        return self.remainder + pull + systematic + np.multiply.outer(leverage, fit)

    def noise_level(self, shots: float) -> float:
        """Return the mean variance of a scaled frequency, from shots and systematic error."""
        outcomes, axes = np.count_nonzero(self.scale), self.noise_axes.shape[1]
        total = self.systematic[:-1].sum() + (outcomes - axes) * self.systematic[-1]
        return float(total / outcomes + 1 / shots)

    def _variances(self, shots: float) -> Array:
        return (
            self.systematic + 1 / shots + self.uncertainty * (self.systematic + self.training_noise)
        )

    def _divide_by_noise(self, vectors: Array, shots: float) -> Array:
        inverse = 1 / np.maximum(self._variances(shots), 1e-14)
        result = inverse[-1] * vectors
        if self.noise_axes.size:
            result += self.noise_axes * (inverse[:-1] - inverse[-1]) @ (self.noise_axes.T @ vectors)
        return result

    def _unscaled(self, slopes: Array) -> Array:
        return with_intercept(self.scale[:, None] * slopes, self.mean_frequencies, self.mean_labels)


class _Sums(NamedTuple):
    """All that a fit needs of its rows. Leaving a fold out is a subtraction."""

    weighted_gram: Array
    weighted_cross: Array
    weighted_squares: Array
    weighted_shot_noise: Array
    gram: Array
    label_cross: Array
    label_squares: Array


class ForwardFit:
    """Fits forward models to a training set, whole or without one fold.

    Args:
        frequencies: Shape `(rows, outcomes)`.
        shots: Shape `(rows,)`.
        features: The centred monomials of the states, along their principal axes.
        labels: Shape `(rows, targets)`.
        folds: The rows that `model` can leave out.
    """

    def __init__(
        self, frequencies: Array, shots: Array, features: Array, labels: Array, folds: Folds
    ) -> None:
        self.folds = folds
        self._shot_noise = 1 / shots
        equal = shots.min() == shots.max()
        self._centre = np.average(frequencies, axis=0, weights=None if equal else shots)
        seen = self._centre > 1e-14
        self._scale = seen / np.sqrt(np.where(seen, self._centre, 1))
        self._directions = max(int(seen.sum()) - 1, 1)
        self._signal = (frequencies - self._centre) * self._scale
        self._design = np.column_stack([np.ones(len(features)), features])
        self._offset = labels.mean(axis=0)
        self._labels = labels - self._offset
        self._equal_shots = equal
        self._weigh_rows(0.0)
        if not equal:
            # Many shots make a row better only until systematic error takes over.
            self._weigh_rows(self.model().noise_level(np.inf))

    def model(self, without: int | None = None) -> ForwardModel:
        """Fit all rows, or all but one fold."""
        sums, rows = self._total, np.ones(len(self._design), dtype=bool)
        if without is not None:
            sums = _Sums(*(a - b for a, b in zip(sums, self._parts[without], strict=True)))
            rows[self.folds[without]] = False
        count, total = rows.sum(), sums.weighted_gram[0, 0]

        # Weighted least squares, in features that give the fit uncorrelated errors.
        origin, mean_signal = sums.weighted_gram[0, 1:] / total, sums.weighted_cross[0] / total
        spread, axes = positive_eigenpairs(
            sums.weighted_gram[1:, 1:] / total - np.outer(origin, origin)
        )
        whiten = axes / np.sqrt(spread)
        fitted = (sums.weighted_cross[1:] / total - np.outer(origin, mean_signal)).T @ whiten
        shot_noise = float(sums.weighted_shot_noise / total)
        explained = (fitted**2).sum()
        unexplained = sums.weighted_squares / total - mean_signal @ mean_signal - explained
        spare_rows = count - len(spread) - 1

        noise_axes, systematic = np.zeros((len(self._scale), 0)), np.zeros(1)
        fit_noise = shot_noise * self._directions * len(spread) / count
        expected = shot_noise * max(self._directions - max(explained - fit_noise, 0), 1e-3)
        margin = 1 + 4 * np.sqrt(2 / max(spare_rows * self._directions, 1))
        if spare_rows > 1 and unexplained * count / spare_rows > margin * expected + 1e-12:
            slopes = whiten @ fitted.T
            residuals = (
                self._signal[rows] - mean_signal - (self._design[rows, 1:] - origin) @ slopes
            )
            residuals *= np.sqrt(self._row_weights[rows, None] * count / total)
            noise_axes, variances = _blend_covariance(residuals, spare_rows, self._directions)
            systematic = (variances - shot_noise).clip(0)
        keep = _shrinkage(fitted, noise_axes, systematic + shot_noise, self._directions, count)

        # The prior is the unweighted training set: a state with few shots matters as much as any.
        centre, mean_labels = sums.gram[0, 1:] / count, sums.label_cross[0] / count
        covariance = whiten.T @ (sums.label_cross[1:] / count - np.outer(centre, mean_labels))
        response = fitted @ keep
        mean_signal = mean_signal + response @ (whiten.T @ (centre - origin))
        if self._equal_shots:
            loadings, uncertainty = covariance, np.trace(keep)
        else:
            prior = whiten.T @ (sums.gram[1:, 1:] / count - np.outer(centre, centre)) @ whiten
            sizes, turn = positive_eigenpairs(prior)
            response, loadings = response @ (turn * sizes**0.5), (turn / sizes**0.5).T @ covariance
            uncertainty = (keep * prior).sum()
        label_variance = sums.label_squares / count - mean_labels**2
        return ForwardModel(
            scale=self._scale,
            mean_frequencies=self._centre + mean_signal * np.sqrt(self._centre.clip(0)),
            mean_labels=self._offset + mean_labels,
            response=response,
            loadings=loadings,
            remainder=(label_variance - (loadings**2).sum(axis=0)).clip(0),
            noise_axes=noise_axes,
            systematic=systematic,
            training_noise=shot_noise,
            uncertainty=float(1 + uncertainty) / count,
        )

    def _weigh_rows(self, systematic: float) -> None:
        weights = np.ones(len(self._design))
        if not self._equal_shots:
            weights /= self._shot_noise + systematic
        self._row_weights = weights / weights.mean()
        self._parts = [self._sum(fold) for fold in self.folds]
        self._total = _Sums._make(map(sum, zip(*self._parts, strict=True)))

    def _sum(self, rows: Rows) -> _Sums:
        design, signal, labels = self._design[rows], self._signal[rows], self._labels[rows]
        weights, gram = self._row_weights[rows], design.T @ design
        weighted = design if self._equal_shots else design * weights[:, None]
        return _Sums(
            weighted_gram=gram if self._equal_shots else weighted.T @ design,
            weighted_cross=weighted.T @ signal,
            weighted_squares=weights @ np.einsum("ij,ij->i", signal, signal),
            weighted_shot_noise=weights @ self._shot_noise[rows],
            gram=gram,
            label_cross=design.T @ labels,
            label_squares=(labels**2).sum(axis=0),
        )


def _blend_covariance(residuals: Array, spare_rows: int, directions: int) -> tuple[Array, Array]:
    """Blend the residuals' covariance with the multinomial shape, by Ledoit and Wolf's rule.

    Returns:
        Axes, and the variance along each followed by that along all other directions.
    """
    count = len(residuals)
    _, values, axes = decompose(residuals, precise=False)
    variances = values**2 / count
    level = variances.sum() / directions
    structure = (variances**2).sum() - directions * level**2
    scatter = (((residuals**2).sum(axis=1) ** 2).mean() - (variances**2).sum()) / spare_rows
    blend = float(np.clip(scatter / max(structure, 1e-300), 0.02, 1))
    return axes, ((1 - blend) * np.append(variances, 0) + blend * level) * count / spare_rows


def _shrinkage(fitted: Array, axes: Array, variances: Array, directions: int, count: int) -> Array:
    """Return the matrix that takes a fitted response to its posterior mean (empirical Bayes)."""
    size = fitted.shape[1]
    if not variances.all():
        return np.eye(size)
    along_axes = axes.T @ fitted
    power = fitted.T @ fitted / variances[-1]
    power += along_axes.T * (1 / variances[:-1] - 1 / variances[-1]) @ along_axes
    # With few outcomes per feature, the correlations between features are mostly chance.
    blend = size / (size + directions)
    strengths, turn = np.linalg.eigh((1 - blend) * power + blend * np.diag(np.diag(power)))
    noise = directions / count
    return turn * (1 - noise / np.maximum(strengths, noise)) @ turn.T
