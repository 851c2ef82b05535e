"""Training a readout."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.columns import MAX_RECONSTRUCTED_QUBITS, Link, linked_values
from qelm_qiskit.quantum.targets import TargetLike
from qelm_qiskit.readout import methods
from qelm_qiskit.readout.arrays.training import train_array
from qelm_qiskit.readout.diagnostics import diagnose_training, obstacles
from qelm_qiskit.readout.drift import CountsModel
from qelm_qiskit.readout.goals import Goals
from qelm_qiskit.readout.inversion import Inversion, holds_for_all_states
from qelm_qiskit.readout.linear import Rows
from qelm_qiskit.readout.readout import Core, Readout
from qelm_qiskit.readout.training_set import MAX_FEATURES, MAX_MONOMIALS, TrainingSet
from qelm_qiskit.support.checks import (
    Array,
    check_choice,
    check_integer,
    check_number,
    check_type,
    describe,
    read_only,
    warn,
)
from qelm_qiskit.support.deferred import Deferred

METHODS = ("auto", "bayes", "unbiased", "ridge", "truncated", "pinv")


def train(
    data: Dataset,
    target: TargetLike,
    *,
    method: str = "auto",
    alpha: float | None = None,
    rank: int | None = None,
    groups: Any = None,
) -> Any:
    """Fit a linear map from a dataset's frequencies to a target.

    A property of the state is learned from the data's calibration rows, if they have any, and
    otherwise from their own rows. If it cannot be learned, a `QELMWarning` says why.

    Args:
        data: The training rows.
        target: A function of a batch of states or of one `DensityMatrix`, a Qiskit operator, a
            Pauli label, the name of one of `data.labels`, a list of those, or an array of labels
            with one row per state.
        method: `"auto"` has the least worst error over all states, and error bars that hold at
            each. `"bayes"` has the least mean error on states like the training states.
            `"unbiased"` does not pull estimates towards a typical value. `"ridge"`, `"truncated"`
            (the paper's rule) and `"pinv"` (eq. 11) regress labels on frequencies.
        alpha: The penalty of `"ridge"`. The default is chosen by cross-validation.
        rank: The singular values that `"truncated"` keeps. The default is eq. 28.
        groups: A name for each row. Rows of one name are held out together, as rows of one known
            state are by default.

    Returns:
        A `Readout`; or for an array's data an `ArrayReadout`, which is unbiased and learns labels
        by ridge regression on local Paulis and purities.
    """
    check_type("data", data, Dataset)
    check_choice("method", method, METHODS)
    for name, value, owner in (("alpha", alpha, "ridge"), ("rank", rank, "truncated")):
        if value is not None and method != owner:
            raise ValueError(f"{name} applies only to method={owner!r}, got method={method!r}.")
    if groups is not None and np.shape(groups) != (len(data),):
        raise ValueError(f"groups must name each of the {len(data)} rows, got {describe(groups)}.")
    if isinstance(data, ArrayDataset):
        check_choice("For an array, method", method, ("auto", "unbiased", "ridge"))
        return train_array(
            data, target, None if alpha is None else check_number("alpha", alpha), groups
        )
    inverts, calibration = method in methods.DESCRIPTIONS, data.calibration
    goals = Goals.of(
        target, data, reconstruct=method in ("auto", "unbiased") or bool(inverts and calibration)
    )
    calibrated = inverts and calibration is not None and not np.isnan(goals.degrees).any()
    polynomials = (
        goals.polynomials(data.injections) if inverts and (calibrated or data.provenance) else None
    )

    if calibrated:
        assert calibration is not None and polynomials is not None
        if np.isnan(polynomials).any():
            raise ValueError(
                f"target must have a degree of at most {data.injections} in the state, or touch at "
                f"most {MAX_RECONSTRUCTED_QUBITS} qubits, got {describe(goals.names)}."
            )
        build = Dataset.from_probabilities if calibration.counts is None else Dataset
        training, shots = TrainingSet(build(calibration.table)), TrainingSet(data).shots
        solver = methods.invert_calibration(method, calibration, polynomials)
        unknown = np.full((len(data), len(goals.degrees)), np.nan)
        labels = unknown if data.states is None else goals.labels(data)
        predicted = Deferred(Rows(solver, shots, data.frequencies, data.shots).values)
        fit = methods.Fit(solver, predicted, methods.DESCRIPTIONS[method])
    else:
        check_integer("The number of training rows", len(data), minimum=2)
        training, labels = TrainingSet(data, groups), goals.labels(data)
        fit, shots = _fit_rows(method, training, labels, goals, alpha, rank), training.shots
        if polynomials is not None:
            polynomials = _complete(polynomials, training, labels, goals)
        # Later runs under noise bring calibration rows, which give only a reconstruction.
        if polynomials is None or not (data.provenance and data.provenance.noisy):
            direct = _better_routes(goals, fit, shots)
            polynomials = polynomials if direct.links == goals.links else None
            goals = direct

    messages = obstacles(None if calibrated else training, labels, goals, fit, shots)
    for message in messages:
        warn(message)
    count = len(goals.names)
    shape = () if goals.single else (count,)
    # Methods for states like the training states need those states to show no whole family.
    span = (
        training.span
        if method in ("auto", "unbiased") or (training.span and training.span.complete)
        else None
    )
    counts_model = CountsModel.fit(training, holds_for_all_states(fit.solver))
    return Readout(
        method=method,
        description=fit.description,
        target_names=goals.names,
        training_labels=read_only(linked_values(labels, goals.links, count).reshape(-1, *shape)),
        alpha=None if fit.alpha is None else fit.alpha[:count].reshape(shape),
        diagnostics=diagnose_training(training),
        warnings=tuple(messages),
        injections=data.injections,
        outcomes=data.outcomes,
        provenance=data.provenance,
        _held_out=Deferred(partial(_held_out_targets, fit.held_out, goals.links, shape)),
        _core=Core(
            fit.solver,
            shots,
            goals.links,
            polynomials,
            calibrated,
            span,
            counts_model,
            calibration if calibrated else None,
        ),
    )


def _held_out_targets(columns: Deferred, links: tuple[Link, ...], shape: tuple[int, ...]) -> Array:
    return linked_values(columns.value, links, math.prod(shape)).reshape(-1, *shape)


def _fit_rows(
    method: str, training: TrainingSet, labels: Array, goals: Goals, alpha: Any, rank: Any
) -> methods.Fit:
    if method == "ridge":
        return methods.fit_ridge(
            training, labels, None if alpha is None else check_number("alpha", alpha)
        )
    if method == "truncated":
        return methods.fit_truncated(
            training, labels, None if rank is None else check_integer("rank", rank)
        )
    if method == "pinv":
        return methods.fit_pinv(training, labels)
    # Labels that the states do not give have no value at other states, and so no worst case.
    only_labels = np.isnan(goals.degrees).all() and not training.explains(labels).all()
    if method == "bayes" or (method == "auto" and only_labels):
        return methods.fit_bayes(training, labels)
    if training.features is None:
        found = "none" if training.data.states is None else f"{training.dimension:,} monomials"
        raise ValueError(
            f"method={method!r} needs known training states, with at most {MAX_MONOMIALS:,} "
            f"monomials and {MAX_FEATURES:,} independent ones, got {found}. Use method='bayes'."
        )
    fit = methods.fit_inversion(method, training, labels, goals)
    if method == "unbiased":
        assert isinstance(fit.solver, Inversion)
        _refuse_amplified_error(fit.solver, goals)
    return fit


def _refuse_amplified_error(solver: Inversion, goals: Goals) -> None:
    """Refuse weights that blow systematic error up past the spread of the target itself."""
    spread = solver.labels.var(axis=1)
    ratios = (
        solver.errors(np.inf).slopes ** 2 @ solver.measurement.systematic / (spread + 1e-300)
    ) * (spread > 1e-20)
    if (ratio := ratios[: len(goals.names)].max()) > 1:
        raise ValueError(
            f"method='unbiased' would amplify the systematic error of these data to {ratio:.2g} "
            f"times the variance of {goals.names[ratios[: len(goals.names)].argmax()]!r}, at any "
            "shots. Use method='auto', which accepts a known bias instead."
        )


def _better_routes(goals: Goals, fit: methods.Fit, shots: float) -> Goals:
    """Keep a reconstruction only where its Paulis are known better than the target directly."""
    if not goals.reconstructed.any():
        return goals
    assert isinstance(fit.solver, Inversion)
    ratios = fit.solver.worst_over_guess(np.inf)
    links = [
        link
        for link in goals.links
        if not link.through_state or ratios[[*link.columns]].max() < ratios[[*link.targets]].max()
    ]
    return replace(goals, links=tuple(links))


def _complete(
    polynomials: Array, training: TrainingSet, labels: Array, goals: Goals
) -> Array | None:
    """Fill in the columns that only the training states give, or return None if any is left."""
    missing = np.isnan(polynomials[0]) | (np.isinf(goals.degrees) & ~goals.reconstructed)
    if not missing.any():
        return polynomials
    if training.span or not training.explains(labels[:, missing]).all():
        return None
    polynomials[:, missing] = training.polynomials(labels[:, missing])
    return polynomials
