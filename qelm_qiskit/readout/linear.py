"""Step 3 of a readout: estimates, and the covariance of their errors.

For a row of N shots with frequencies f, the estimate is `w . f` and its squared error bar is

    (mean of w^2 over the row's shots - (mean of w)^2) / N + floor.

The floor is all that more shots would not remove. Nothing depends on any other row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from qelm_qiskit.support.checks import Array, row_chunks

# Rows whose shots are within this factor share their weights. The loss is of second order.
SHOT_RATIO = 1.25
# A row may have missed a rare outcome by chance. Adding 1.96^2 typical shots to it keeps a 95%
# interval honest (Agresti and Coull, 1998).
EXTRA_SHOTS = 4
_CACHE_BYTES = 2**17


class Weights(NamedTuple):
    """A readout at one number of shots.

    Attributes:
        matrix: `w`, of shape `(outcomes, targets)`.
        grid: Evenly rising values of each target's estimate, `(points, targets)`.
        floors: The floor at each of those.
        correlation: That of the errors behind the floors, `(targets, targets)`.
    """

    matrix: Array
    grid: Array
    floors: Array
    correlation: Array

    def floor(self, values: Array) -> Array:
        """Return the floor of each estimate."""
        points, targets = self.grid.shape
        if points == 1:
            return np.broadcast_to(self.floors, values.shape)
        places = (values - self.grid[0]) / np.maximum(self.grid[1] - self.grid[0], 1e-200)
        places = places.clip(0, points - 1)
        below = np.minimum(places.astype(int), points - 2)
        entries, rises = below * targets + np.arange(targets), np.diff(self.floors, axis=0)
        return self.floors.take(entries) + (places - below) * rises.take(entries)


class Solver(Protocol):
    """Whatever gives weights for rows of any shots."""

    @property
    def mean(self) -> Array:
        """Typical frequencies."""

    def at(self, shots: float) -> Weights:
        """Return the weights for rows with these shots."""


@dataclass(frozen=True, eq=False)
class WeightTable:
    """Weights that were worked out beforehand: one set, or one for each level of shots.

    Attributes:
        mean: Typical frequencies.
        shots: The rising levels.
        matrices: Shape `(levels, outcomes, targets)`.
        floors: Shape `(levels, targets)`.
        correlation: That of the errors behind the floors.
    """

    mean: Array
    shots: Array
    matrices: Array
    floors: Array
    correlation: Array

    def at(self, shots: float) -> Weights:
        """Return the weights for rows with these shots."""
        level = min(int(np.searchsorted(self.shots, shots * (1 - 1e-9))), len(self.shots) - 1)
        floors = self.floors[level, None]
        return Weights(self.matrices[level], np.zeros_like(floors), floors, self.correlation)


@dataclass(frozen=True, eq=False)
class Rows:
    """Counted rows under a solver, whose levels of shots are multiples of `anchor`.

    `undone` is the share of the signal that preparing the training states lost, and that the
    weights restore. Another state loses another share, so what they restore counts as an error.
    """

    solver: Solver
    anchor: float
    frequencies: Array
    shots: Array
    undone: float = 0.0

    def values(self) -> Array:
        """Return the estimates `(rows, targets)`."""
        return self._by_level(lambda weights, frequencies, _: (frequencies @ weights.matrix,))[0]

    def with_variances(self) -> tuple[Array, ...]:
        """Return the estimates, and the expected squared error of each."""
        return self._by_level(self._variances)

    def with_covariances(self) -> tuple[Array, ...]:
        """Return the estimates, and the covariance of their errors, `(rows, targets, targets)`."""
        return self._by_level(self._covariances)

    def sensitivity(self) -> float:
        """Return the spread of a single shot's estimate, in error bars of the sharpest row."""
        mean, matrix = self.solver.mean, self.solver.at(self.anchor).matrix
        spread = mean @ (matrix - mean @ matrix) ** 2
        return float(np.sqrt(spread / (self.with_variances()[1] + 1e-300)).max())

    def _variances(self, weights: Weights, frequencies: Array, shots: Array) -> tuple[Array, Array]:
        values = frequencies @ weights.matrix
        spread = shot_variances(weights.matrix, self.solver.mean, frequencies, shots)
        return values, spread + weights.floor(values) + self._restored(values, weights) ** 2

    def _covariances(
        self, weights: Weights, frequencies: Array, shots: Array
    ) -> tuple[Array, Array]:
        values = frequencies @ weights.matrix
        floors, restored = np.sqrt(weights.floor(values)), self._restored(values, weights)
        covariances = floors[:, :, None] * weights.correlation * floors[:, None, :]
        covariances += restored[:, :, None] * restored[:, None, :]
        smooth = _smoothed(frequencies, self.solver.mean, shots)
        for covariance, chances, count in zip(covariances, smooth, shots, strict=True):
            centred = weights.matrix - chances @ weights.matrix
            covariance += centred.T * chances @ centred / count
        return values, covariances

    def _restored(self, values: Array, weights: Weights) -> Array:
        return self.undone * (values - self.solver.mean @ weights.matrix)

    def _by_level(
        self, read: Callable[[Weights, Array, Array], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """Read the rows of each level of shots with that level's weights, a few at a time."""
        anchor = self.anchor if np.isfinite(self.anchor) else 1.0
        levels = np.rint(np.log(self.shots / anchor) / np.log(SHOT_RATIO))
        results: list[Array] = []
        for level in np.unique(levels):
            weights = self.solver.at(max(anchor * SHOT_RATIO**level, 1.0))
            rows = np.flatnonzero(levels == level)
            for chunk in row_chunks(len(rows), 8 * weights.matrix.shape[1], _CACHE_BYTES):
                at = chunk if len(rows) == len(levels) else rows[chunk]
                parts = read(weights, self.frequencies[at], self.shots[at])
                results = results or [np.empty((len(levels), *part.shape[1:])) for part in parts]
                for result, part in zip(results, parts, strict=True):
                    result[at] = part
        return tuple(results)


def shot_variances(matrix: Array, mean: Array, frequencies: Array, shots: Array) -> Array:
    """Return the variance that each row's own shots give each estimate."""
    centred = matrix - mean @ matrix
    first, second = (
        _smoothed(frequencies @ power, mean @ power, shots) for power in (centred, centred**2)
    )
    return (second - first**2).clip(0) / shots[:, None]


def correlation_of(moments: Array) -> Array:
    """Return a matrix of second moments, scaled to ones on its diagonal."""
    moments = moments + 1e-300 * np.eye(len(moments))
    sizes = np.sqrt(np.diag(moments))
    return moments / sizes / sizes[:, None]


def _smoothed(frequencies: Array, mean: Array, shots: Array) -> Array:
    return frequencies + (mean - frequencies) * (EXTRA_SHOTS / (shots + EXTRA_SHOTS))[:, None]
