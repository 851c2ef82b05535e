"""Training a readout."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.states import count_qubits
from qelm_qiskit.quantum.targets import (
    NamedLabels,
    TargetLike,
    evaluate_target,
    is_labels,
    known_degrees,
)
from qelm_qiskit.readout import methods
from qelm_qiskit.readout.diagnostics import diagnose_training, obstacles
from qelm_qiskit.readout.drift import CountsModel
from qelm_qiskit.readout.mismatch import UnseenStates
from qelm_qiskit.readout.readout import Readout
from qelm_qiskit.readout.training_set import TrainingSet
from qelm_qiskit.support.checks import (
    Array,
    check_choice,
    check_integer,
    check_number,
    check_type,
    read_only,
    warn,
)

METHODS = ("auto", "unbiased", "ridge", "truncated", "pinv")


class _Labels(NamedTuple):
    values: Array
    names: tuple[str, ...]
    degrees: Array  # NaN for plain labels


def train(
    data: Dataset,
    target: TargetLike,
    *,
    method: str = "auto",
    alpha: float | None = None,
    rank: int | None = None,
) -> Readout:
    """Fit a linear map from a dataset's frequencies to a target.

    If a target cannot be learned, this says why in a `QELMWarning`, and still trains.

    Args:
        data: The training rows.
        target: A function of a batch of states, a Qiskit operator, a Pauli label, the name of one
            of `data.labels`, a list of those, or an array of labels with one row per state.
        method: `"auto"` has the least error on states like the training states, and is exact on
            exact probabilities. `"unbiased"` does not pull estimates towards the training mean.
            `"ridge"`, `"truncated"` (the paper's rule) and `"pinv"` (eq. 11) regress directly.
        alpha: The penalty of `"ridge"`. The default is chosen by cross-validation.
        rank: The singular values that `"truncated"` keeps. The default is eq. 28.
    """
    check_type("data", data, Dataset)
    check_choice("method", method, METHODS)
    for name, value, owner in (("alpha", alpha, "ridge"), ("rank", rank, "truncated")):
        if value is not None and method != owner:
            raise ValueError(f"{name} applies only to method={owner!r}, got method={method!r}.")
    check_integer("The number of training rows", len(data), minimum=2)
    values, names, degrees = _labels(data, target)
    labels = values.reshape(len(data), -1)
    training = TrainingSet(data, labels)

    if method == "auto":
        fit = methods.fit_auto(training, labels, noiseless_labels=not np.isnan(degrees).any())
    elif method == "unbiased":
        fit = methods.fit_unbiased(training, labels)
    elif method == "ridge":
        fit = methods.fit_ridge(
            training, labels, None if alpha is None else check_number("alpha", alpha)
        )
    elif method == "truncated":
        fit = methods.fit_truncated(
            training, labels, None if rank is None else check_integer("rank", rank)
        )
    else:
        fit = methods.fit_pinv(training, labels)

    messages = obstacles(training, labels, names, degrees, (fit.solution.held_out**2).mean(axis=0))
    for message in messages:
        warn(message)
    return Readout(
        method=method,
        description=fit.description,
        target_names=names,
        training_labels=read_only(values),
        held_out_predictions=read_only(values - fit.solution.held_out.reshape(values.shape)),
        alpha=None if fit.alpha is None else fit.alpha.reshape(values.shape[1:]),
        diagnostics=diagnose_training(training),
        warnings=tuple(messages),
        injections=data.injections,
        outcomes=data.outcomes,
        provenance=data.provenance,
        _estimator=fit.estimator,
        _counts_model=CountsModel.fit(training),
        _unseen=UnseenStates.fit(training),
    )


def _labels(data: Dataset, target: Any) -> _Labels:
    listed = isinstance(target, list | tuple) and not is_labels(target)
    parts: Sequence[Any] = target if listed else [target]
    resolved = [
        NamedLabels(part, data.labels[part])
        if isinstance(part, str) and part in data.labels
        else part
        for part in parts
    ]
    target = resolved if listed else resolved[0]
    values, names = evaluate_target(target, data.states, len(data))
    degrees = None if data.states is None else known_degrees(target, count_qubits(data.states))
    return _Labels(values, names, np.full(len(names), np.nan) if degrees is None else degrees)
