"""A trained readout: predicting, describing itself, and its file."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from qelm_qiskit.data.archive import PathLike, read_archive, write_archive
from qelm_qiskit.data.dataset import Dataset, check_distributions
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.readout.diagnostics import Diagnostics
from qelm_qiskit.readout.drift import CountsModel
from qelm_qiskit.readout.estimator import Estimator
from qelm_qiskit.readout.forward import ForwardModel
from qelm_qiskit.readout.mismatch import Mismatch, UnseenStates, run_mismatches
from qelm_qiskit.support.checks import Array, check_entries, check_real_array, describe, warn

# The parts of a readout that hold arrays, by the name of the field that they fill.
_PARTS = {
    "_estimator": Estimator,
    "model": ForwardModel,
    "_counts_model": CountsModel,
    "_unseen": UnseenStates,
    "diagnostics": Diagnostics,
}
_NOTABLE_BIAS = 0.5  # As a share of the error bar.


@dataclass(frozen=True, eq=False, repr=False)
class Readout:
    """A linear map from outcome frequencies to targets. `train` makes one.

    Figures and arrays have one entry per target, or no such axis if there was a single target.

    Attributes:
        method: The method that was asked for.
        description: What it came to.
        target_names: A name for each target.
        training_labels: The true values of the training rows.
        held_out_predictions: Each training row's prediction from a fit that left it out.
        alpha: The ridge penalty, where the readout is plain ridge.
        diagnostics: The conditioning of the training data.
        warnings: The reasons, if any, that a target could not be learned.
        injections: The injections of the training data.
        outcomes: The names of the outcomes, where the training data had any.
        provenance: The record of the training run, if there is one.
    """

    method: str
    description: str
    target_names: tuple[str, ...]
    training_labels: Array
    held_out_predictions: Array
    alpha: Array | None
    diagnostics: Diagnostics
    warnings: tuple[str, ...]
    injections: int
    outcomes: tuple[str, ...] | None
    provenance: Provenance | None
    _estimator: Estimator
    _counts_model: CountsModel | None
    _unseen: UnseenStates | None

    @property
    def weights(self) -> Array:
        """`(outcomes,)` or `(outcomes, targets)`: `frequencies @ weights` at the training shots."""
        return self._shaped(self._estimator.weights).copy()

    @property
    def held_out_mse(self) -> Any:
        """The mean squared error on training rows that were left out of the fit."""
        return ((self.held_out_predictions - self.training_labels) ** 2).mean(axis=0)

    @property
    def baseline_mse(self) -> Any:
        """The mean squared error of always guessing the mean."""
        return self.training_labels.var(axis=0)

    def predict(self, data: Dataset | Array, *, return_std: bool = False, shots: Any = None) -> Any:
        """Estimate the targets of each row.

        Args:
            data: A dataset, which must come from the reservoir and the physical qubits of the
                training data. A plain array of frequencies `(n, outcomes)` skips all such checks.
            return_std: Whether to return error bars too. They are root mean squared errors: test
                shots, the finite training set, the pull towards the mean and systematic error.
            shots: For a plain array, the shots of each row or of all. Error bars need them;
                otherwise the default is the shots of the training data.

        Returns:
            Estimates of shape `(n,)` or `(n, targets)`; or those and their error bars.
        """
        mismatches: list[Mismatch] = []
        if isinstance(data, Dataset):
            if shots is not None:
                raise ValueError(f"shots must be None for a Dataset, got {describe(shots)}.")
            frequencies, shots = self._matching_frequencies(data), data.shots
            if self.provenance and data.provenance:
                mismatches += run_mismatches(self.provenance, data.provenance)
            if self._unseen:
                mismatches += self._unseen.mismatches(data.states, self.injections)
            if self._counts_model and (found := self._counts_model.complaint(frequencies, shots)):
                warn(
                    "These counts do not look like any that the trained device could give: "
                    f"{found}. The device may have drifted, or the inputs may be unlike the "
                    "training states. Estimates and error bars may be wrong."
                )
        else:
            frequencies = check_distributions(
                "data (frequencies, or a Dataset of counts)", data, 0.01
            )
            self._check_width(frequencies.shape[1])
            frequencies = frequencies / frequencies.sum(axis=1, keepdims=True)
            shots = self._row_shots(shots, len(frequencies), return_std)
        values = self._shaped(self._estimator.values(frequencies, shots))
        if not (return_std or mismatches):
            return values
        variances = total = self._estimator.variances(frequencies, shots)
        for message, shift in mismatches:
            bias = 0 if shift is None else self._estimator.squared_bias(shift)
            if shift is None or np.any(bias > _NOTABLE_BIAS**2 * variances.mean(axis=0)):
                warn(message)
            total = total + bias
        return (values, self._shaped(np.sqrt(total))) if return_std else values

    def __repr__(self) -> str:
        rows, outcomes = len(self.training_labels), len(self._estimator.weights)
        lines = [
            f"Readout for {describe(list(self.target_names))[1:-1]}",
            f"method: {self.method} ({self.description}), on {rows} states and {outcomes} outcomes",
            f"held-out MSE: {np.mean(self.held_out_mse):.3g}",
            f"MSE of guessing the mean: {np.mean(self.baseline_mse):.3g}",
            *repr(self.diagnostics).splitlines(),
            *self.warnings,
        ]
        return "\n  ".join(lines)

    def save(self, path: PathLike) -> None:
        """Write the readout to an `.npz` file, atomically."""
        arrays: dict[str, Array | None] = {}
        write_archive(path, "Readout", _flatten(self, "", arrays), arrays)

    @staticmethod
    def load(path: PathLike) -> "Readout":
        """Read a readout that `save` wrote."""
        with read_archive(path, "Readout") as (header, arrays):
            readout: Readout = _rebuild(Readout, header, "", arrays)
        return readout

    def _shaped(self, columns: Array) -> Array:
        return columns[:, 0] if self.training_labels.ndim == 1 else columns

    def _check_width(self, width: int) -> None:
        if width != len(self._estimator.weights):
            raise ValueError(
                f"data must have the {len(self._estimator.weights)} outcomes of the training "
                f"data, got {width}."
            )

    def _matching_frequencies(self, data: Dataset) -> Array:
        ours, theirs = self.provenance, data.provenance
        if ours and theirs and (difference := ours.difference(theirs)):
            raise ValueError(
                f"data must come from the measurement that the readout was trained on, got "
                f"{difference}. Run the same reservoir with layout=training_data.layout, or pass "
                "data.frequencies to skip this check."
            )
        if 1 not in (self.injections, data.injections) and self.injections != data.injections:
            # One injection is the default of a dataset whose maker did not say.
            raise ValueError(
                f"data must have the {self.injections} injections of the training data, "
                f"got {data.injections}."
            )
        if self.outcomes == data.outcomes:
            self._check_width(data.num_outcomes)
            return data.frequencies
        wanted = self.outcomes or tuple(map(str, range(len(self._estimator.weights))))
        column = {
            name: i for i, name in enumerate(data.outcomes or map(str, range(data.num_outcomes)))
        }
        if column.keys() != set(wanted):
            raise ValueError(
                "data must have the outcomes of the training data, but it lacks "
                f"{describe([name for name in wanted if name not in column])} and adds "
                f"{describe([name for name in column if name not in wanted])}."
            )
        return data.frequencies[:, [column[name] for name in wanted]]

    def _row_shots(self, shots: Any, rows: int, needed: bool) -> Array:
        if shots is None and needed:
            raise ValueError("shots must be given for error bars on plain frequencies, got None.")
        given = np.asarray(self._estimator.shots if shots is None else shots)
        if given.shape not in ((), (rows,)):
            raise ValueError(f"shots must be a number or have shape ({rows},), got {given.shape}.")
        if not (given == np.inf).all():
            check_entries("shots", given, check_real_array("shots", given) >= 1, "at least 1")
        return np.broadcast_to(given, rows)


def _flatten(part: Any, prefix: str, arrays: dict[str, Array | None]) -> dict[str, Any]:
    """Return a dataclass's plain values, and put its arrays in `arrays` under dotted names."""
    header = {}
    for field in fields(part):
        name, value = field.name.lstrip("_"), getattr(part, field.name)
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = value
        elif value is not None and field.name in _PARTS:
            header[name] = _flatten(value, f"{prefix}{name}.", arrays)
        else:
            header[name] = value.to_json() if isinstance(value, Provenance) else value
    return header


def _rebuild(kind: type, header: dict[str, Any], prefix: str, arrays: dict[str, Array]) -> Any:
    values = {}
    for field in fields(kind):
        name = field.name.lstrip("_")
        value = header[name] if name in header else arrays[prefix + name]
        if isinstance(value, dict) and name == "provenance":
            value = Provenance.from_json(value)
        elif isinstance(value, dict):
            value = _rebuild(_PARTS[field.name], value, f"{prefix}{name}.", arrays)
        values[field.name] = tuple(value) if isinstance(value, list) else value
    return kind(**values)
