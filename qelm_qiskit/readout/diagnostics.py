"""What a dataset says about itself, and why a target could not be learned."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.targets import NEGLIGIBLE
from qelm_qiskit.readout.folds import has_repeats, new_row_inflation
from qelm_qiskit.readout.goals import Goals
from qelm_qiskit.readout.inversion import Inversion, holds_for_all_states
from qelm_qiskit.readout.methods import Fit
from qelm_qiskit.readout.solvers import above_rounding
from qelm_qiskit.readout.training_set import TrainingSet
from qelm_qiskit.support.checks import Array, check_type
from qelm_qiskit.support.deferred import Deferred

# The share of a target's variance that must be out of reach before that is the story.
_NOTABLE_SHARE = 0.02
# A readout that leaves this share of the error of guessing has learned nothing worth having.
_HOPELESS = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The conditioning of a dataset, from the data alone.

    Attributes:
        noise_floor: About the largest singular value that shot noise alone would give.
        dimension: The most directions that the inputs can fill (eq. 28), if their size is known.
        state_rank: How many of those the states span, if they are known.
    """

    _spectrum: Deferred
    noise_floor: float
    dimension: int | None
    state_rank: int | None

    @property
    def singular_values(self) -> Array:
        """The non-zero singular values of the frequencies, largest first."""
        return self._spectrum.value

    @property
    def rank(self) -> int:
        """How many singular values stand above the shot noise."""
        return int(np.count_nonzero(self.singular_values > self.noise_floor))

    @property
    def condition_number(self) -> float:
        """The ratio of the largest singular value to the smallest."""
        return float(self.singular_values[0] / self.singular_values[-1])

    @property
    def truncated_condition_number(self) -> float:
        """The same among the first `dimension` values, or the first `rank` if that is unknown."""
        kept = self.singular_values[: self.dimension or max(self.rank, 1)]
        return float(kept[0] / kept[-1])

    def __repr__(self) -> str:
        lines = [
            f"condition number {self.condition_number:.3g} "
            f"({self.truncated_condition_number:.3g} truncated)",
            f"{self.rank} of {len(self.singular_values)} singular values above the shot noise",
        ]
        if self.state_rank is not None:
            lines.append(f"the states span {self.state_rank} of {self.dimension} directions")
        return "\n".join(lines)


def diagnose(data: Dataset) -> Diagnostics:
    """Return the singular values, condition numbers and spans of a dataset."""
    training = TrainingSet(check_type("data", data, Dataset))
    return diagnose_training(training, _singular_values(training.frequencies, training.precise))


def diagnose_training(training: TrainingSet, values: Array | None = None) -> Diagnostics:
    """Return a training set's diagnostics. Singular values that are not given wait until asked for.

    With thousands of outcomes they take longer than the training.
    """
    later = partial(_singular_values, training.frequencies, training.precise)
    state_rank = None if training.features is None else training.features.shape[1] + 1
    spectrum = Deferred(later if values is None else values)
    return Diagnostics(spectrum, training.noise_floor, training.dimension, state_rank)


def _singular_values(table: Array, precise: bool) -> Array:
    if precise:
        values = np.linalg.svdvals(table)
        return values[above_rounding(values, table.shape)]
    table = table if len(table) >= table.shape[1] else table.T
    squares = np.linalg.eigvalsh(table.T @ table)[::-1]
    return np.sqrt(squares[squares > 1e-15 * squares[0]])


def obstacles(
    training: TrainingSet | None, labels: Array, goals: Goals, fit: Fit, shots: float
) -> list[str]:
    """Return one message for each reason that some target cannot be learned.

    `training` is None where calibration rows took its place.
    """
    reasons = [] if training is None else _lacks(training, labels, goals.degrees)
    solver = fit.solver
    if isinstance(solver, Inversion) and (training is None or holds_for_all_states(solver)):
        hopeless, where = solver.worst_over_guess(shots) > _HOPELESS, "at some states"
    else:
        assert training is not None
        hopeless, where = _fails_when_held_out(training, labels, goals, fit), "on held-out states"
    if training is not None and (suspect := np.isnan(goals.degrees) & hopeless).any():
        unrelated = suspect & _unrelated(training, labels)
        cause = "its labels follow neither the states nor the counts. Check their order."
        reasons.append((unrelated, f"{cause} The readout is no better than guessing the mean."))
    if np.isinf(shots):
        advice = "The outcomes do not tell it even without shot noise. Use design_reservoir."
    else:
        advice = f"Use more shots{' or training states' * bool(training)}, or design_reservoir."
    reasons.append((hopeless, f"{where} the readout is no better than guessing the mean. {advice}"))
    messages, explained = [], np.zeros(len(goals.names), dtype=bool)
    for columns, reason in reasons:
        applies = columns[: len(goals.names)].copy()
        for link in goals.links:
            applies[[*link.targets]] = columns[[*link.columns]].any()
        if listed := [repr(goals.names[i]) for i in np.flatnonzero(applies & ~explained)]:
            more = f" and {len(listed) - 5} more" if len(listed) > 5 else ""
            messages.append(f"Cannot learn {', '.join(listed[:5])}{more}: {reason}")
        explained |= applies
    return messages


def _fails_when_held_out(training: TrainingSet, labels: Array, goals: Goals, fit: Fit) -> Array:
    """Return which targets' held-out errors are about those of guessing the mean."""
    guess = (1 - min(4 / len(labels), 0.1)) * labels.var(axis=0) + 1e-20
    # Of targets that its model holds exactly, an inversion knows its own error without more fits.
    modelled = (goals.degrees <= training.data.injections).all()
    if modelled and isinstance(solver := fit.solver, Inversion):
        inflation = new_row_inflation(training.groups.max() + 1, solver.probes.shape[1])
        if (solver.errors(training.shots).total @ solver.shares * inflation < guess).all():
            return np.zeros(len(guess), dtype=bool)
    return ((fit.held_out.value - labels) ** 2).mean(axis=0) > guess


def _lacks(training: TrainingSet, labels: Array, degrees: Array) -> list[tuple[Array, str]]:
    """Return what the training rows may lack, each with the columns that it holds back."""
    data, span = training.data, training.span
    constant = labels.var(axis=0) <= 1e-20 * (labels**2).mean(axis=0)
    degrees = np.where(np.isfinite(degrees), degrees, np.nan)
    needed = np.nanmax(degrees, initial=0)
    return [
        (
            degrees > data.injections,
            f"too few injections. A target of degree {needed:g} in the state needs {needed:g}, "
            f"and the data have {data.injections}.",
        ),
        (
            (degrees > 1) & bool(needed > 1 and training.only_pure),
            "the training states are all pure, which leaves a nonlinear target such as purity "
            "open on mixed states. Train on mixed states.",
        ),
        (
            ~constant & bool(span and not span.complete and has_repeats(training.groups)),
            f"the rows repeat a few states, which span only part of the {training.dimension} "
            "directions. Held-out errors and error bars hold only for those states. Add others.",
        ),
        (constant & (degrees != 0), "it has one value on all training states. Vary them more."),
        (
            _beyond_outcomes(training, labels),
            f"too few outcomes. The {data.num_outcomes} outcomes do not resolve all "
            f"{training.dimension} directions of the inputs, and part of the target lies in the "
            "rest. Add nodes or layers, measure all qubits, or use design_reservoir.",
        ),
    ]


def _unrelated(training: TrainingSet, labels: Array) -> Array:
    """Return which labels the states explain no better than they would shuffled ones."""
    features, centred = training.features, labels - labels.mean(axis=0)
    if features is None or 2 * scipy.special.chdtri(features.shape[1], 0.01) > len(labels):
        return np.zeros(labels.shape[1], dtype=bool)
    chance = scipy.special.chdtri(features.shape[1], 0.01) * centred.var(axis=0)
    return ((features.T @ centred) ** 2).sum(axis=0) < chance


def _beyond_outcomes(training: TrainingSet, labels: Array) -> Array:
    """Return which targets have a part that the states explain but the outcomes do not."""
    features, data = training.features, training.data
    resolved = len(training.centred.values) if data.exact else np.count_nonzero(training.mean) - 1
    if features is None or resolved >= features.shape[1]:
        return np.zeros(labels.shape[1], dtype=bool)
    notable = (NEGLIGIBLE**2 if data.exact else _NOTABLE_SHARE) * labels.var(axis=0)
    (left, values, right), wanted = training.centred, features.T @ labels
    reached = np.linalg.qr(training.response @ (right / values))[0]
    missed = ((wanted - reached @ (reached.T @ wanted)) ** 2).sum(axis=0) / len(labels)
    # Shot noise tilts the outcomes' span, which alone would make it miss about this much.
    noise = ((labels - left @ (left.T @ labels)).var(axis=0) - missed).clip(0)
    tilt = noise * new_row_inflation(*features.shape) * (features.shape[1] - resolved) / len(labels)
    return missed > notable + (0 if data.exact else tilt)
