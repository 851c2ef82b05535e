"""Trained weights, how they follow the shots of new data, and their error bars."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qelm_qiskit.readout.forward import ForwardModel
from qelm_qiskit.readout.solvers import Solution
from qelm_qiskit.readout.training_set import TrainingSet
from qelm_qiskit.support.checks import Array

# Rows whose shots are within this factor share their weights. The loss is of second order.
_SHOT_RATIO = 1.25
# A row's own counts estimate its shot noise well only from about this many shots.
_PRIOR_SHOTS = 10


@dataclass(frozen=True, eq=False)
class Estimator:
    """The numerical core of a readout.

    Attributes:
        weights: The weights at the training shots, `(outcomes, targets)`.
        shots: The training shots.
        mean_frequencies: The mean of the training rows.
        model: The forward model, if the states were known.
        ridge_share: The part of `weights` that is `ridge_weights` and not from the model. None
            where the weights stay the same at any shots.
        ridge_weights: The weights of cross-validated ridge.
        shot_scale: Each target's factor on the shot variance, from held-out rows.
        model_scale: The same on the rest of the error that the model predicts.
        variance_floor: Each target's variance that neither shots nor the model account for.
    """

    weights: Array
    shots: float
    mean_frequencies: Array
    model: ForwardModel | None = None
    ridge_share: float | None = None
    ridge_weights: Array | None = None
    shot_scale: Array | float = 1.0
    model_scale: Array | float = 1.0
    variance_floor: Array | float = 0.0

    def weights_at(self, shots: float) -> Array:
        """Return the weights for rows with these shots."""
        if self.model is None or self.ridge_share is None or shots == self.shots:
            return self.weights
        weights = self.model.weights(shots)
        if self.ridge_share:
            # Cross-validation spoke for ridge only at the noise level of the training rows.
            levels = [self.model.noise_level(count) for count in (shots, self.shots)]
            weights += self.ridge_share * min(levels) / max(levels) * (self.ridge_weights - weights)
        return weights

    def values(self, frequencies: Array, shots: Array) -> Array:
        """Return the estimates `(rows, targets)`."""
        values = np.empty((len(frequencies), self.weights.shape[1]))
        for rows, weights in self._groups(shots):
            values[rows] = frequencies[rows] @ weights
        return values

    def variances(self, frequencies: Array, shots: Array) -> Array:
        """Return the expected squared error of each estimate."""
        variances = np.empty((len(frequencies), self.weights.shape[1]))
        for rows, weights in self._groups(shots):
            variances[rows] = self.shot_scale * self._shot_variances(
                weights, frequencies[rows], shots[rows]
            )
            if self.model is not None and min(self.shots, shots[rows].min()) < np.inf:
                # An unbiased readout is for unusual states, where the fit is less sure.
                unbiased = self.ridge_share is None
                leverage = self.model.leverage(frequencies, shots.max()) if unbiased else 1.0
                variances[rows] += self.model_scale * self.model.error_floor(weights, leverage)
        return variances + self.variance_floor

    def squared_bias(self, shift: Array | float) -> Array:
        """Return the squared errors if this share of the shots moves in an unknown direction."""
        centred = self.weights - self.mean_frequencies @ self.weights
        return np.multiply.outer(shift**2, self.mean_frequencies @ centred**2 / len(centred))

    def calibrated(self, training: TrainingSet, solution: Solution) -> "Estimator":
        """Return a copy whose error bars account for the error seen on held-out rows."""
        rows = len(training)
        # Errors on few rows, which also chose the penalty, flatter a little.
        seen = (solution.held_out**2).mean(axis=0) * (1 + 4 / rows)
        shot = self._shot_variances(self.weights, training.frequencies, training.data.shots).mean(0)
        if self.model is None or training.data.exact:
            fit_error = seen * np.minimum(solution.degrees_of_freedom / rows, 1)
            return replace(self, variance_floor=np.maximum(seen - shot, fit_error))
        floor, chance = self.model.error_floor(self.weights) + 1e-300, np.sqrt(2 / rows)
        # An excess that chance could explain scales with the noise. The rest stays at any shots.
        scale = np.clip(seen / (shot + floor), 1, 1 + 2 * chance)
        # With few rows per feature the model doubts itself more than the held-out rows justify.
        doubt = np.clip((seen - shot) / floor, np.minimum(chance * seen / floor, 1), 1)
        unexplained = (seen - scale * (shot + floor)).clip(0)
        return replace(
            self, shot_scale=scale, model_scale=scale * doubt, variance_floor=unexplained
        )

    def _shot_variances(self, weights: Array, frequencies: Array, shots: Array) -> Array:
        centred = weights - self.mean_frequencies @ weights
        own = (frequencies @ centred**2 - (frequencies @ centred) ** 2).clip(0)
        typical = self.mean_frequencies @ centred**2
        # A row's own spread is too low by (N - 1)/N, and unreliable at few shots.
        correction = (own + _PRIOR_SHOTS * (typical - own)) / (shots[:, None] + _PRIOR_SHOTS - 1)
        return (own + correction) / shots[:, None]

    def _groups(self, shots: Array) -> Iterator[tuple[Array | slice, Array]]:
        if self.ridge_share is None or (shots == self.shots).all():
            yield slice(None), self.weights
            return
        anchor = self.shots if np.isfinite(self.shots) else 1.0
        levels = np.rint(np.log(shots / anchor) / np.log(_SHOT_RATIO))
        for level in np.unique(levels):
            yield levels == level, self.weights_at(max(anchor * _SHOT_RATIO**level, 1.0))
