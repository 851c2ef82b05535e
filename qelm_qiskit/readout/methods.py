"""The training methods, each from a training set and its goals to weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from qelm_qiskit.data.calibration import Calibration
from qelm_qiskit.quantum.polynomials import monomials
from qelm_qiskit.quantum.probes import extreme_states, probe_states
from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.readout.folds import Rows, new_row_inflation, row_folds
from qelm_qiskit.readout.goals import Goals
from qelm_qiskit.readout.inversion import WORTHWHILE_GAIN, Inversion
from qelm_qiskit.readout.linear import Solver, WeightTable, correlation_of, shot_variances
from qelm_qiskit.readout.measurement import fit_calibration, fit_states, monomial_units
from qelm_qiskit.readout.ridge import solve_ridge
from qelm_qiskit.readout.solvers import Solution, solve_pinv, solve_truncated
from qelm_qiskit.readout.training_set import TrainingSet
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.deferred import Deferred

DESCRIPTIONS = {
    "auto": "least worst-case error",
    "bayes": "least mean error",
    "unbiased": "minimum-variance dual",
}
# This many training states show their distribution well enough.
_MAX_TRAINING_PROBES = 1000


class Fit(NamedTuple):
    """What a method returns: its weights, each row's estimate when held out, and words for it."""

    solver: Solver
    held_out: Deferred
    description: str
    alpha: Array | None = None


class _Probes(NamedTuple):
    """For each probe: its features, how often it counts, and the targets' values or NaN."""

    features: Array
    counts: Array
    values: Array


def fit_pinv(training: TrainingSet, labels: Array) -> Fit:
    """Use the pseudoinverse (eq. 11)."""
    solution = solve_pinv(training.frequencies, labels, training.state_folds)
    return _regression(training, labels, solution, "pseudoinverse")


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
    return _regression(training, labels, solution, f"pseudoinverse truncated at rank {rank}")


def fit_ridge(training: TrainingSet, labels: Array, alpha: float | None = None) -> Fit:
    """Use ridge regression."""
    solution, alphas = solve_ridge(
        training.centred, training.mean, labels, alpha, training.state_folds
    )
    description = "cross-validated ridge" if alpha is None else f"ridge with alpha {alpha:g}"
    return _regression(training, labels, solution, description)._replace(alpha=alphas)


def fit_bayes(training: TrainingSet, labels: Array) -> Fit:
    """Invert the measurement for the training states, unless regression clearly does better."""
    fits = []
    if training.features is not None and (not training.span or training.span.complete):
        fits.append(fit := fit_inversion("bayes", training, labels, None))
        assert isinstance(fit.solver, Inversion)
        if training.explains(labels).all() and not fit.solver.measurement.systematic.any():
            return fit  # Its model holds, so no regression can do better.
    if training.data.exact:
        fits.append(fit_pinv(training, labels))
    fits.append(fit_ridge(training, labels))
    squares = np.array([(fit.held_out.value - labels) ** 2 for fit in fits])
    scores = (squares / (squares.mean(axis=(0, 1)) + 1e-16 * labels.var(axis=0) + 1e-300)).mean(
        axis=2
    )
    # Only the inversion follows the shots of new data, which is worth more than a small gain.
    best = scores.mean(axis=1).argmin()
    return fits[
        best if scores[0].mean() > (1 + WORTHWHILE_GAIN) * scores[best].mean() + 1e-6 else 0
    ]


def fit_inversion(method: str, training: TrainingSet, labels: Array, goals: Goals | None) -> Fit:
    """Fit the measurement to the training states, and invert it.

    With `goals` the probes are all states within the training span, and otherwise those states.
    """
    data, rows = training.data, len(training)
    assert data.states is not None and training.states_spectrum is not None
    mean, (features, values, axes) = training.states_spectrum
    sample = np.linspace(0, rows - 1, min(rows, _MAX_TRAINING_PROBES), dtype=int)
    if goals is None:
        unknown = np.full((len(sample), labels.shape[1]), np.nan)
        probes = _Probes(features[sample], np.ones(len(sample)), unknown)
    else:
        states, counts, exact = _probes_within(training, data.states[sample], goals)
        at_probes = (monomials(states, data.injections) - mean) @ (axes / values)
        probes = _Probes(at_probes, counts, exact)
    invert = partial(_invert_rows, method, training, labels, probes)
    whole = invert(slice(None))
    return Fit(whole, Deferred(partial(_held_out, training, invert, whole)), DESCRIPTIONS[method])


def _invert_rows(
    method: str, training: TrainingSet, labels: Array, probes: _Probes, kept: Rows
) -> Inversion:
    """Fit the measurement to some rows, and invert it."""
    assert training.features is not None
    data, features, known = training.data, training.features[kept], labels[kept]
    num_states = int(np.count_nonzero(np.bincount(training.groups[kept])))
    measurement, origin, whiten = fit_states(
        data.frequencies[kept], data.shots[kept], features, num_states
    )
    at_probes = (whiten.T @ (probes.features - origin).T).T
    centred = features - features.mean(axis=0)
    gram = whiten.T @ (centred.T @ centred) @ whiten
    slopes = np.linalg.solve(gram, whiten.T @ (centred.T @ known))
    # Plain labels have no value at the probes but that of their own fit to the features.
    plain, wanted = np.isnan(probes.values[0]), probes.values.T.copy()
    remainder = np.zeros(len(wanted))
    if plain.any():
        residuals = known[:, plain] - (features - origin) @ (whiten @ slopes[:, plain])
        wanted[plain] = (residuals.mean(axis=0) + at_probes @ slopes[:, plain]).T
        remainder[plain] = residuals.var(axis=0) * new_row_inflation(len(known), len(slopes))
    shares = probes.counts / probes.counts.sum()
    return Inversion(method, measurement, at_probes, shares, wanted, slopes, remainder)


def _held_out(
    training: TrainingSet, invert: Callable[[Rows], Inversion], whole: Inversion
) -> Array:
    """Return each row's estimate from a fit without its fold."""
    data, rows, errors = training.data, len(training), whole.errors(training.shots)
    held_out = np.empty((rows, len(whole.labels)))
    for fold in training.state_folds or row_folds(rows):
        solver = invert(np.delete(np.arange(rows), fold))
        if data.exact and not training.span and solver.probes.shape != whole.probes.shape:
            solver = whole  # Exact rows that alone bring a direction leave no doubt about it.
        held_out[fold] = data.frequencies[fold] @ solver.following(errors, training.shots)
    return held_out


def invert_calibration(method: str, calibration: Calibration, polynomials: Array) -> Inversion:
    """Fit the measurement to calibration rows, and invert it for targets' coefficients."""
    (states, counts), degree = probe_states(calibration.num_inputs), calibration.injections
    table = monomials(states, degree)
    extremes = extreme_states(calibration.num_inputs, table @ polynomials)
    table = np.vstack([table, monomials(extremes, degree)])
    counts = np.append(counts, np.ones(len(extremes)))
    units = monomial_units(calibration.num_inputs, degree)[1:]
    labels, slopes = (table @ polynomials).T, polynomials[1:] / units[:, None]
    return Inversion(
        method,
        fit_calibration(calibration),
        table[:, 1:] * units,
        counts / counts.sum(),
        labels,
        slopes,
        np.zeros(len(labels)),
    )


def _probes_within(training: TrainingSet, known: Array, goals: Goals) -> tuple[Array, Array, Array]:
    """Return probes for all states, or for the training states' own family if they have one.

    They come with how often each counts, and the goals' values there.
    """
    states, counts = probe_states(goals.num_qubits)
    values = goals.on_states(states)
    added = extreme_states(goals.num_qubits, np.nan_to_num(values))
    if training.span:
        kets = np.linalg.eigh(known)[1][:, :, -1:]
        added = np.concatenate([added, kets @ dagger(kets), known])
    states, counts = np.concatenate([states, added]), np.append(counts, np.ones(len(added)))
    values = np.concatenate([values, goals.on_states(added)])
    if not training.span:
        return states, counts, values
    kept = training.span.holds(states, training.data.injections)
    kept[-len(known) :] = True  # Even those that were typed with too few digits.
    return states[kept], counts[kept], values[kept]


def _regression(training: TrainingSet, labels: Array, solution: Solution, description: str) -> Fit:
    """Take as the floor what held-out rows show beyond their own shot noise."""
    weights, held_out, freedom = solution
    rows, data = len(training), training.data
    seen = (held_out**2).mean(axis=0)
    shot = shot_variances(weights, training.mean, data.frequencies, data.shots).mean(axis=0)
    floor = np.maximum(seen - shot, seen * np.minimum(freedom / rows, 1))
    correlation = correlation_of(held_out.T @ held_out)
    table = WeightTable(training.mean, np.ones(1), weights[None], floor[None], correlation)
    return Fit(table, Deferred(labels - held_out), description)
