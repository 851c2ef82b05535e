"""A trained readout: predicting, and describing itself."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.calibration import Calibration
from qelm_qiskit.data.dataset import Dataset, check_distributions
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.quantum.columns import Link, linked_covariance, linked_values
from qelm_qiskit.quantum.polynomials import polynomial_dimension
from qelm_qiskit.quantum.states import count_qubits
from qelm_qiskit.readout.comparability import check_comparable
from qelm_qiskit.readout.diagnostics import Diagnostics
from qelm_qiskit.readout.drift import CountsModel
from qelm_qiskit.readout.linear import Rows, Solver
from qelm_qiskit.readout.methods import invert_calibration
from qelm_qiskit.readout.span import Span
from qelm_qiskit.support.checks import Array, check_entries, check_real_array, describe, warn


class Core(NamedTuple):
    """All that predicting needs.

    Attributes:
        solver: Gives the weights of each column, for rows of any shots.
        shots: The training shots.
        links: The targets that are functions of columns.
        polynomials: The columns' coefficients on all monomials, with which calibration rows give
            new weights. None for regressions and plain labels.
        calibrated: Whether `solver` comes from calibration rows.
        span: What the training states left out, if anything.
        counts_model: Where the training counts lay.
        source: The calibration rows behind `solver`, while they are in memory.
    """

    solver: Solver
    shots: float
    links: tuple[Link, ...]
    polynomials: Array | None
    calibrated: bool
    span: Span | None
    counts_model: CountsModel | None
    source: Calibration | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Readout:
    """A linear map from outcome frequencies to targets. `train` makes one.

    Figures and arrays have one entry per target, or no such axis if there was a single target.

    Attributes:
        method: The method that was asked for.
        description: What it came to.
        target_names: A name for each target.
        training_labels: The true values of the training rows. With calibration rows these are
            the values without noise, or NaN where the states are unknown.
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
    _core: Core

    @property
    def weights(self) -> Array:
        """`(outcomes,)` or `(outcomes, targets)`: `frequencies @ weights` at the training shots.

        For a Renyi entropy they give the purity. A target that comes from a reconstructed state
        does not use them.
        """
        matrix = self._core.solver.at(self._core.shots).matrix
        return self._shaped(matrix[:, : len(self.target_names)]).copy()

    @property
    def held_out_mse(self) -> Any:
        """The mean squared error on training rows that were left out of the fit."""
        return ((self.held_out_predictions - self.training_labels) ** 2).mean(axis=0)

    @property
    def baseline_mse(self) -> Any:
        """The mean squared error of always guessing the mean."""
        return self.training_labels.var(axis=0)

    def predict(
        self,
        data: Dataset | Array,
        *,
        return_std: bool = False,
        return_cov: bool = False,
        shots: Any = None,
    ) -> Any:
        """Estimate the targets of each row.

        If the data have calibration rows, the measurement is fitted to those afresh. A row that
        the training says nothing about gets NaN, and a `QELMWarning` gives the reason.

        Args:
            data: A dataset from the reservoir of the training data. Without calibration rows, it
                must also share their physical qubits and their way of preparing inputs. A plain
                array of frequencies `(n, outcomes)` skips these checks.
            return_std: Whether to return error bars too. They are root mean squared errors, which
                include the row's shots, the finite training, bias and systematic error.
            return_cov: Whether to return, in their place, the covariance of each row's errors,
                of shape `(n, targets, targets)`.
            shots: For a plain array, the shots of each row or of all. Error bars need them;
                otherwise the default is the shots of the training data.

        Returns:
            Estimates of shape `(n,)` or `(n, targets)`; or those and their errors.
        """
        if return_std and return_cov:
            raise ValueError("At most one of return_std and return_cov must be True, got both.")
        rows, valid = self._rows(data, shots, return_std or return_cov)
        links, count = self._core.links, len(self.target_names)
        columns = rows.values()
        columns[~valid] = np.nan
        values = linked_values(columns, links, count)
        if np.isnan(values[valid]).any():
            warn("Some purities came out at or below 0, so their entropy is NaN. Use more shots.")
        if not (return_std or return_cov):
            return self._shaped(values)
        if not (links or return_cov):
            errors = np.where(valid[:, None], np.sqrt(rows.variances()[:, :count]), np.nan)
            return self._shaped(values), self._shaped(errors)
        covariances = np.full((len(values), count, count), np.nan)
        for row, covariance in rows.covariances(valid):
            covariances[row] = linked_covariance(columns[row], covariance, links, count)
        errors = self._shaped(np.sqrt(np.einsum("nii->ni", covariances)))
        return self._shaped(values), covariances if return_cov else errors

    def __repr__(self) -> str:
        rows, outcomes = len(self.training_labels), len(self._core.solver.mean)
        basis = "calibration rows" if self._core.calibrated else f"{rows} states"
        figures = [
            f"held-out MSE: {np.mean(self.held_out_mse):.3g}",
            f"MSE of guessing the mean: {np.mean(self.baseline_mse):.3g}",
        ]
        lines = [
            f"Readout for {describe(list(self.target_names))[1:-1]}",
            f"method: {self.method} ({self.description}), on {basis} and {outcomes} outcomes",
            *([] if self._core.calibrated else figures),
            *repr(self.diagnostics).splitlines(),
            *self.warnings,
        ]
        return "\n  ".join(lines)

    def save(self, path: PathLike) -> None:
        """Write the readout to an `.npz` file, atomically."""
        from qelm_qiskit.readout.model_file import write_readout

        write_readout(self, path)

    @staticmethod
    def load(path: PathLike) -> "Readout":
        """Read a readout that `save` wrote."""
        from qelm_qiskit.readout.model_file import read_readout

        return read_readout(path)

    def _shaped(self, columns: Array) -> Array:
        return columns[:, 0] if self.training_labels.ndim == 1 else columns

    def _rows(self, data: Dataset | Array, shots: Any, with_errors: bool) -> tuple[Rows, Array]:
        """Return checked rows under the weights that suit them, and which of them to trust."""
        core = self._core
        if not isinstance(data, Dataset):
            table = check_distributions("data (frequencies, or a Dataset of counts)", data, 0.01)
            self._check_width(table.shape[1])
            shots = self._row_shots(shots, len(table), with_errors)
            rows = Rows(core.solver, core.shots, table / table.sum(axis=1, keepdims=True), shots)
            return rows, self._within_span(None, len(table), warn_if_unknown=False)
        if shots is not None:
            raise ValueError(f"shots must be None for a Dataset, got {describe(shots)}.")
        ours, theirs = self.provenance, data.provenance
        refit = data.calibration is not None and core.polynomials is not None
        if (
            ours
            and theirs
            and (difference := ours.difference(theirs))
            and not (refit and ours.reservoir == theirs.reservoir)
        ):
            raise ValueError(
                f"data must come from the measurement that the readout was trained on, got "
                f"{difference}. Run the same reservoir with layout=training_data.layout, or pass "
                "data.frequencies to skip this check."
            )
        rows = Rows(core.solver, core.shots, self._matching_frequencies(data), data.shots)
        if data.calibration is not None and core.polynomials is not None:
            self._check_size(data.calibration.num_inputs, data.injections, len(core.polynomials))
            if data.calibration is not core.source:
                solver = invert_calibration(self.method, data.calibration, core.polynomials)
                rows = Rows(solver, core.shots, data.frequencies, data.shots)
            return rows, np.ones(len(data), dtype=bool)
        if ours and theirs:
            check_comparable(ours, theirs, self.injections, core.calibrated, rows.sensitivity)
        valid = self._within_span(data.states, len(data), warn_if_unknown=True)
        if core.counts_model and (
            found := core.counts_model.complaint(rows.frequencies[valid], data.shots[valid])
        ):
            warn(
                f"These counts do not look like any that the trained device could give: {found}. "
                "The device may have drifted, or the inputs may be unlike the training states. "
                "Estimates and error bars may be wrong. Calibration rows would settle it."
            )
        return rows, valid

    def _within_span(self, states: Array | None, rows: int, warn_if_unknown: bool) -> Array:
        span = self._core.span
        if span is None:
            return np.ones(rows, dtype=bool)
        if states is None:
            valid = np.full(rows, span.complete)
        else:
            self._check_size(count_qubits(states), self.injections, len(span.normals))
            valid = span.holds(states, self.injections)
        found = f"{self.diagnostics.state_rank} of {self.diagnostics.dimension} directions"
        if not valid.all():
            cause = (
                "lie outside the span of the training states, as mixed states do after pure ones"
                if span.complete
                else "cannot be told from so few training states"
            )
            warn(
                f"{np.sum(~valid)} of these rows {cause}, so their estimates are NaN. Training "
                f"reached {found}. Train on more varied states, or run these with calibration=True."
            )
        elif states is None and warn_if_unknown:
            warn(
                f"The training states span only {found}, so the estimates hold only for inputs of "
                "their kind. Give these data their states, or train on more varied ones."
            )
        return valid

    def _check_size(self, num_qubits: int, injections: int, dimension: int) -> None:
        if polynomial_dimension(num_qubits, injections) != dimension:
            raise ValueError(
                "data must have states of the size of the training states, got states of "
                f"{num_qubits} qubit(s)."
            )

    def _check_width(self, width: int) -> None:
        if width != len(self._core.solver.mean):
            raise ValueError(
                f"data must have the {len(self._core.solver.mean)} outcomes of the training "
                f"data, got {width}."
            )

    def _matching_frequencies(self, data: Dataset) -> Array:
        if 1 not in (self.injections, data.injections) and self.injections != data.injections:
            # One injection is the default of a dataset whose maker did not say.
            raise ValueError(
                f"data must have the {self.injections} injections of the training data, "
                f"got {data.injections}."
            )
        if self.outcomes == data.outcomes:
            self._check_width(data.num_outcomes)
            return data.frequencies
        wanted = self.outcomes or tuple(map(str, range(len(self._core.solver.mean))))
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
        given = np.asarray(self._core.shots if shots is None else shots)
        if given.shape not in ((), (rows,)):
            raise ValueError(f"shots must be a number or have shape ({rows},), got {given.shape}.")
        if not (given == np.inf).all():
            check_entries("shots", given, check_real_array("shots", given) >= 1, "at least 1")
        return np.broadcast_to(given, rows)
