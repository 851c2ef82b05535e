"""The training methods, each from a training set and its labels to an estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qelm_qiskit.readout.estimator import Estimator
from qelm_qiskit.readout.folds import NUM_FOLDS, row_folds
from qelm_qiskit.readout.forward import ForwardFit, ForwardModel
from qelm_qiskit.readout.ridge import solve_ridge
from qelm_qiskit.readout.solvers import Solution, solve_pinv, solve_truncated
from qelm_qiskit.readout.training_set import MAX_FEATURES, TrainingSet
from qelm_qiskit.support.checks import Array

_MIN_ROWS_FOR_A_MODEL = 5


class Fit(NamedTuple):
    """What a method returns: the estimator, its validation, and words for the summary."""

    estimator: Estimator
    solution: Solution
    description: str
    alpha: Array | None = None


def fit_pinv(training: TrainingSet, labels: Array) -> Fit:
    """Use the pseudoinverse (eq. 11)."""
    solution = solve_pinv(training.frequencies, labels, training.state_folds)
    return _fixed(training, solution, "pseudoinverse")


def fit_truncated(training: TrainingSet, labels: Array, rank: int | None) -> Fit:
    """Use the paper's truncated pseudoinverse, by default at the rank of eq. 28."""
    rank = rank or training.dimension
    if rank is None:
        raise ValueError(
            "rank must be given for method='truncated' where the data have no states, got None. "
            "The usual choice is polynomial_dimension(num_inputs, injections)."
        )
    solution = solve_truncated(
        training.frequencies, labels, rank, training.state_folds, precise=training.precise
    )
    return _fixed(training, solution, f"pseudoinverse truncated at rank {rank}")


def fit_ridge(training: TrainingSet, labels: Array, alpha: float | None = None) -> Fit:
    """Use ridge regression."""
    solution, alphas = solve_ridge(
        training.centred, training.mean, labels, alpha, training.state_folds
    )
    description = "cross-validated ridge" if alpha is None else f"ridge with alpha {alpha:g}"
    return _fixed(training, solution, description)._replace(alpha=alphas)


def fit_unbiased(training: TrainingSet, labels: Array) -> Fit:
    """Use the minimum-variance dual of the measurement that the training states reveal."""
    if training.features is None or training.features.shape[1] + 1 > len(training) - 1:
        found = "none" if training.data.states is None else f"{len(training)} of them"
        raise ValueError(
            "method='unbiased' needs known training states, more of them than the directions "
            f"that they span (at most {MAX_FEATURES}), got {found}. Use method='auto'."
        )
    forward = _forward_fit(training, labels)

    def dual(model: ForwardModel) -> Array:
        return model.unbiased_weights(min(training.shots, 1e6))

    model = forward.model()
    solution = Solution(dual(model), _held_out(training, labels, forward, dual), 0)
    estimator = Estimator(solution.weights, training.shots, training.mean, model)
    return Fit(estimator.calibrated(training, solution), solution, "minimum-variance dual")


def fit_auto(training: TrainingSet, labels: Array, *, noiseless_labels: bool) -> Fit:
    """Use a forward model where the states are known and the data bear it out, and else ridge."""
    features, rows = training.features, training.num_states
    size = 0 if features is None or rows < _MIN_ROWS_FOR_A_MODEL else features.shape[1]
    if training.data.exact:
        return _fit_exact(training, labels, noiseless_labels, with_model=size > 0)
    ridge = fit_ridge(training, labels)
    if not size:
        return ridge

    forward = _forward_fit(training, labels)
    if size > max(0.4 * rows, 64):  # Too few rows for the model to win at the training shots.
        share, held_out = 1.0, ridge.solution.held_out
    else:
        own = _held_out(training, labels, forward, lambda model: model.weights(training.shots))
        unit = np.sqrt((ridge.solution.held_out**2).mean(axis=0) + (own**2).mean(axis=0)) + 1e-300
        if (
            size < rows / 4
            and ((own / unit) ** 2).mean() > 1.5 * ((ridge.solution.held_out / unit) ** 2).mean()
        ):
            return ridge  # The states do not explain the counts, or not the labels.
        freedom = float(np.mean(ridge.solution.degrees_of_freedom))
        share = _ridge_share(own / unit, ridge.solution.held_out / unit, rows, size, freedom)
        held_out = own + share * (ridge.solution.held_out - own)
    model = forward.model()
    weights = share * ridge.estimator.weights
    if share < 1:
        weights += (1 - share) * model.weights(training.shots)
    estimator = Estimator(
        weights, training.shots, training.mean, model, share, ridge.estimator.weights
    )
    description = f"{1 - share:.0%} forward model, {share:.0%} ridge" if share else "forward model"
    solution = Solution(weights, held_out, 0)
    return Fit(estimator.calibrated(training, solution), solution, description)


def _fit_exact(
    training: TrainingSet, labels: Array, noiseless_labels: bool, with_model: bool
) -> Fit:
    solution = solve_pinv(training.frequencies, labels, training.state_folds)
    residuals = labels - training.frequencies @ solution.weights
    spanned = solution.degrees_of_freedom == training.dimension
    if noiseless_labels and spanned and np.abs(residuals).max() < 1e-9 * np.abs(labels).max():
        # With every direction spanned, a row that alone spans one says nothing of the error.
        solution = solution._replace(held_out=residuals)
    errors = (solution.held_out**2).mean(axis=0)
    description = "exact solution"
    if not noiseless_labels and (errors > 1e-16 * labels.var(axis=0)).any():
        ridge = fit_ridge(training, labels).solution
        better = (ridge.held_out**2).mean(axis=0) < errors
        solution = Solution(*(np.where(better, a, b) for a, b in zip(ridge, solution, strict=True)))
        description = "cross-validated ridge" if better.any() else description
    fit = _fixed(training, solution, description)
    if not with_model or description != "exact solution":
        return fit
    # The model serves data with shot noise, which the exact weights would amplify.
    model = _forward_fit(training, labels).model()
    if (model.error_floor(model.weights(1e12)) > 2 * errors + 0.01 * labels.var(axis=0)).any():
        return fit
    return fit._replace(estimator=replace(fit.estimator, model=model, ridge_share=0.0))


def _ridge_share(forward: Array, ridge: Array, rows: int, size: int, freedom: float) -> float:
    """Return the best share of ridge, from both methods' held-out errors."""
    gaps = (forward**2 - ridge**2).mean(axis=1)
    # The model was validated on fewer rows than ridge, whose penalty was also chosen on them.
    handicap = (ridge**2).mean() * (min(size + 1, freedom) / (NUM_FOLDS - 1) + 1) / rows
    # With many rows per feature, the model is the better bet unless the data say otherwise.
    doubt = max(0, 1 - 5 * size / rows) * gaps.std() / np.sqrt(rows)
    distance = max(((forward - ridge) ** 2).mean(), 1e-300)
    return float(np.clip(0.5 + (gaps.mean() - handicap - doubt) / (2 * distance), 0, 1))


def _fixed(training: TrainingSet, solution: Solution, description: str) -> Fit:
    estimator = Estimator(solution.weights, training.shots, training.mean)
    return Fit(estimator.calibrated(training, solution), solution, description)


def _forward_fit(training: TrainingSet, labels: Array) -> ForwardFit:
    assert training.features is not None
    folds = training.state_folds or row_folds(len(training))
    return ForwardFit(training.frequencies, training.data.shots, training.features, labels, folds)


def _held_out(
    training: TrainingSet,
    labels: Array,
    forward: ForwardFit,
    weights: Callable[[ForwardModel], Array],
) -> Array:
    errors = labels.copy()
    for index, fold in enumerate(forward.folds):
        errors[fold] -= training.frequencies[fold] @ weights(forward.model(without=index))
    return errors
