"""A trained readout: predicting, and describing itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.calibration import Calibration
from qelm_qiskit.data.dataset import Dataset, check_distributions
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.quantum.columns import Link, RowErrors
from qelm_qiskit.quantum.polynomials import polynomial_dimension
from qelm_qiskit.quantum.states import count_qubits
from qelm_qiskit.readout.comparability import check_comparable
from qelm_qiskit.readout.diagnostics import Diagnostics
from qelm_qiskit.readout.drift import CountsModel
from qelm_qiskit.readout.inversion import holds_for_all_states
from qelm_qiskit.readout.linear import Rows, Solver
from qelm_qiskit.readout.predicting import Predictor
from qelm_qiskit.readout.recalibration import recalibrated_rows
from qelm_qiskit.readout.span import Span
from qelm_qiskit.support.checks import Array, check_entries, check_real_array, describe, warn
from qelm_qiskit.support.deferred import Deferred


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
class Readout(Predictor):
    """A linear map from outcome frequencies to targets. `train` makes one.

    Figures and arrays have one entry per target, or no such axis if there was a single target.

    Attributes:
        method: The method that was asked for.
        description: What it came to.
        target_names: A name for each target.
        training_labels: The true values of the training rows. With calibration rows these are
            the values without noise, or NaN where the states are unknown.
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
    alpha: Array | None
    diagnostics: Diagnostics
    warnings: tuple[str, ...]
    injections: int
    outcomes: tuple[str, ...] | None
    provenance: Provenance | None
    _held_out: Deferred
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
    def calibrated(self) -> bool:
        """Whether it was fitted to calibration rows, and not to the data's own."""
        return self._core.calibrated

    @property
    def held_out_predictions(self) -> Array:
        """Each training row's prediction from a fit that left it out.

        Where that takes further fits, they are made on first use.
        """
        return self._held_out.value

    @property
    def held_out_mse(self) -> Any:
        """The mean squared error on training rows that were left out of the fit."""
        return ((self.held_out_predictions - self.training_labels) ** 2).mean(axis=0)

    @property
    def baseline_mse(self) -> Any:
        """The mean squared error of always guessing the mean."""
        return self.training_labels.var(axis=0)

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

    @property
    def _single(self) -> bool:  # type: ignore[override]
        return self.training_labels.ndim == 1

    @property
    def _links(self) -> tuple[Link, ...]:  # type: ignore[override]
        return self._core.links

    def _columns(
        self, data: Any, shots: Any, with_errors: bool
    ) -> tuple[Array, Iterator[RowErrors]]:
        rows, valid = self._rows(data, shots, with_errors)
        values, covariances = rows.with_covariances() if with_errors else (rows.values(), ())
        values[~valid] = np.nan
        return values, map(RowErrors.from_covariance, covariances)

    def _variances(self, data: Any, shots: Any) -> tuple[Array, Array]:
        rows, valid = self._rows(data, shots, True)
        values, variances = rows.with_variances()
        values[~valid] = variances[~valid] = np.nan
        return values[:, : len(self.target_names)], variances[:, : len(self.target_names)]

    def _rows(self, data: Dataset | Array, shots: Any, with_errors: bool) -> tuple[Rows, Array]:
        """Return checked rows under the weights that suit them, and which of them to trust."""
        core = self._core
        if isinstance(data, ArrayDataset):
            raise TypeError("data must be of one reservoir, got an array's. Train on them instead.")
        if not isinstance(data, Dataset):
            table = check_distributions("data (frequencies, or a Dataset of counts)", data, 0.01)
            self._check_width(table.shape[1])
            shots = self._row_shots(shots, len(table), with_errors)
            table = table / table.sum(axis=1, keepdims=True)
            rows = Rows(core.solver, core.shots, table, shots, self._undone())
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
            if data.calibration is not core.source or data.copy_counts is not None:
                rows = recalibrated_rows(self.method, data, core.polynomials, core.shots)
            return rows, np.ones(len(data), dtype=bool)
        if ours and theirs:
            check_comparable(ours, theirs, self.injections, core.calibrated, rows.sensitivity)
        valid = self._within_span(data.states, len(data), warn_if_unknown=True)
        self._check_counts(rows.frequencies[valid], data.shots[valid], theirs)
        return replace(rows, undone=self._undone()), valid

    def _undone(self) -> float:
        """Return `Rows.undone`. Other methods promise nothing for states unlike the training's."""
        if self._core.calibrated or not (
            self.provenance and holds_for_all_states(self._core.solver)
        ):
            return 0.0
        return self.injections * (self.provenance.preparation.error or 0.0)

    def _check_counts(self, frequencies: Array, shots: Array, theirs: Provenance | None) -> None:
        """Warn of counts unlike those of the training, with the causes that the records allow."""
        ours, core, causes = self.provenance, self._core, []
        if not (ours and theirs and ours.simulated and theirs.simulated):
            causes.append("the device may have drifted")
        elif ours.noisy or theirs.noisy:
            causes.append("the simulated noise may differ from that of the training")
        if core.span or not holds_for_all_states(core.solver):
            causes.append("the inputs may be unlike the training states")
        model = core.counts_model
        if causes and model and (found := model.complaint(frequencies, shots)):
            warn(
                f"These counts do not look like any that the training could give: {found}. So "
                f"{', or '.join(causes)}, and estimates and error bars may be wrong. Run with "
                "calibration=True, and train on a property of the state with method='auto'."
            )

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
