"""Noticing counts that the trained device could not have given."""

from dataclasses import dataclass

import numpy as np
import scipy

from qelm_qiskit.readout.solvers import decompose
from qelm_qiskit.readout.training_set import TrainingSet
from qelm_qiskit.support.checks import Array

_FALSE_ALARM_RATE = 1e-6
# States of another family than the training states are no fault, so both tests leave room.
_OFF_SPAN_MARGIN = 1.5
_IN_SPAN_MARGIN = 9.0


@dataclass(frozen=True, eq=False)
class CountsModel:
    """Where the training frequencies lie: near a subspace, and within a region of it.

    Attributes:
        mean: The mean frequencies.
        axes: The axes along which the inputs move the frequencies, `(outcomes, axes)`.
        spreads: The variance along each axis.
        reach: The largest squared distance of a training row from the others, in spreads.
        floor: The squared distance from the subspace that shot noise does not account for.
        freedom: The effective degrees of freedom of that distance in one row.
    """

    mean: Array
    axes: Array
    spreads: Array
    reach: float
    floor: float
    freedom: float

    @classmethod
    def fit(cls, training: TrainingSet, all_states: bool) -> "CountsModel | None":
        """Describe a training set, unless it has too few rows to show what the device can give.

        With `all_states` the readout holds however far a state is from the training states.
        """
        rows, deviations = len(training), training.frequencies - training.mean
        if training.features is None:
            axes = training.centred.right[:, : training.signal_rank]
        else:  # The part that follows the states is far smaller than the whole table.
            axes = decompose(training.response, precise=training.precise).right
        axes = np.ascontiguousarray(axes[:, : (training.dimension or rows) - 1])
        count, scores = axes.shape[1], deviations @ axes
        if rows < 2 * count + 10:
            return None
        distances = (np.vecdot(deviations, deviations) - np.vecdot(scores, scores)).clip(0)
        level, spreads = distances.mean(), (scores**2).mean(axis=0) + 1e-300
        shot_noise = training.mean @ _leakage(axes, training.mean) / training.shots
        # New rows lie further out than those that the axes were fitted to.
        inflation = (1 - (count + 1) / rows) ** -2 + 3 / np.sqrt(rows)
        leverage = min((scores**2 / spreads).sum(axis=1).max() / rows, 0.99)
        return cls(
            mean=training.mean,
            axes=axes,
            spreads=spreads,
            reach=np.inf if all_states else float(rows * leverage / (1 - leverage)),
            floor=float(max(level * inflation - shot_noise, level * (inflation - 1)) + 1e-14),
            freedom=float(np.clip(2 * level**2 / max(distances.var(), 1e-300), 1, len(axes))),
        )

    def complaint(self, frequencies: Array, shots: Array) -> str | None:
        """Say how these rows differ from anything seen in training, or return None."""
        if not len(shots):
            return None
        shots = shots[:, None]
        deviations = frequencies - self.mean
        scores = deviations @ self.axes
        # Each outcome's variance is taken at the higher of its usual and its present frequency.
        variances = np.maximum(frequencies, self.mean) / shots
        distances = ((deviations - scores @ self.axes.T) ** 2).sum(axis=1)
        expected = (frequencies + self.mean) / (2 * shots) @ _leakage(self.axes, self.mean)
        radii = (scores**2 / (self.spreads + variances @ self.axes**2)).sum(axis=1)
        # An error in the axes leaks more from a row that lies far out along them.
        ratios = distances / (
            expected + self.floor * np.maximum(radii / max(len(self.spreads), 1), 1)
        )
        for count, ratio in ((len(ratios), ratios.mean()), (1, ratios.max() / 2)):
            freedom = count * self.freedom
            chance = _FALSE_ALARM_RATE * count / len(ratios)
            if ratio > _OFF_SPAN_MARGIN * scipy.special.chdtri(freedom, chance) / freedom:
                times = ratios.max() ** 0.5
                return f"they lie up to {times:.3g} times further off than noise explains"
        if radii.max() > _IN_SPAN_MARGIN * max(self.reach, 4):
            times = (radii.max() / self.reach) ** 0.5
            return f"they reach {times:.3g} times as far as any training row"
        return None


def _leakage(axes: Array, mean: Array) -> Array:
    """Return the squared distance from the subspace of a single shot, for each outcome."""
    outside = mean - axes @ (axes.T @ mean)
    return (1 - (axes**2).sum(axis=1) - 2 * outside + outside @ outside).clip(0)
