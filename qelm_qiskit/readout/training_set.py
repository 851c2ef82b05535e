"""A dataset with its labels, and the decompositions that solvers and diagnostics share."""

from functools import cached_property

import numpy as np

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.polynomials import monomials, polynomial_dimension
from qelm_qiskit.quantum.states import all_pure, count_qubits
from qelm_qiskit.readout.folds import Folds, group_folds, group_rows, has_repeats
from qelm_qiskit.readout.solvers import PRECISE_SHOTS, Spectrum, decompose
from qelm_qiskit.readout.span import TYPING_DISTANCE, Span
from qelm_qiskit.support.checks import MAX_BYTES, Array

# Past these, fitting the measurement would take minutes.
MAX_MONOMIALS, MAX_FEATURES = 10_000, 2500


class TrainingSet:
    """A dataset's decompositions, each computed at most once."""

    def __init__(self, data: Dataset, groups: Array | None = None) -> None:
        self.data, self._groups = data, groups
        self.frequencies = data.frequencies
        self.mean = self.frequencies.mean(axis=0)

    def __len__(self) -> int:
        return len(self.data)

    @cached_property
    def shots(self) -> float:
        """The shots at which one row has the mean noise of all rows."""
        shots = self.data.shots
        return float(shots[0] if shots.min() == shots.max() else 1 / np.mean(1 / shots))

    @property
    def precise(self) -> bool:
        """Whether decompositions must do without the Gram matrix."""
        return self.shots > PRECISE_SHOTS

    @cached_property
    def dimension(self) -> int | None:
        """The number of monomials (eq. 28), if the size of the inputs is known."""
        data = self.data
        if data.states is not None:
            return polynomial_dimension(count_qubits(data.states), data.injections)
        num_inputs = data.provenance and data.provenance.details.get("num_inputs")
        return polynomial_dimension(num_inputs, data.injections) if num_inputs else None

    @property
    def only_pure(self) -> bool:
        """Whether the states are known and all pure, as far as four typed digits can show."""
        return self.data.states is not None and all_pure(self.data.states, tolerance=1e-3)

    @cached_property
    def centred(self) -> Spectrum:
        """The spectrum of the frequencies less their mean."""
        spectrum = decompose(self.frequencies - self.mean, precise=self.precise)
        # Subtracting the mean leaves rounding error at the scale of the mean.
        real = spectrum.values > 1e-15 * np.sqrt(len(self)) * np.linalg.norm(self.mean)
        return Spectrum(*(part[..., : np.count_nonzero(real)] for part in spectrum))

    @cached_property
    def states_spectrum(self) -> tuple[Array, Spectrum] | None:
        """The mean of the states' monomials and the spectrum of the rest, if they can be had."""
        states, rows, size = self.data.states, len(self), self.dimension or 0
        too_many = size > MAX_MONOMIALS or min(rows, size) > MAX_FEATURES
        if states is None or too_many or 32 * rows * size > MAX_BYTES:
            return None
        table = monomials(states, self.data.injections)
        mean = table.mean(axis=0)
        spectrum = decompose(table - mean, precise=self.precise)
        # Rounding the states opens weak axes of its own, below a gap. The last few of a set with
        # hardly more rows than axes are weak by chance.
        spreads = spectrum.values / np.sqrt(rows)
        gaps = (spreads[1:] < np.minimum(TYPING_DISTANCE / 3, spreads[:-1] / 10))[
            : max(rows - 5, 0)
        ]
        rank = gaps.argmax() + 1 if gaps.any() else np.count_nonzero(spreads > 1e-12)
        return mean, Spectrum(*(part[..., :rank] for part in spectrum))

    @property
    def features(self) -> Array | None:
        """Orthonormal columns that span the states' centred monomials."""
        return self.states_spectrum and self.states_spectrum[1].left

    @cached_property
    def response(self) -> Array:
        """The part of the centred frequencies that follows each of the features."""
        assert self.features is not None
        return self.features.T @ (self.frequencies - self.mean)

    @cached_property
    def span(self) -> Span | None:
        """What the states leave out, if anything is known to be."""
        return self.states_spectrum and Span.of(*self.states_spectrum, int(self.groups.max()) + 1)

    def explains(self, labels: Array) -> Array:
        """Return which labels are polynomials of the states, as far as typed digits can show."""
        if self.features is None or (self.span and not self.span.complete):
            return np.zeros(labels.shape[1], dtype=bool)
        centred = labels - labels.mean(axis=0)
        residuals = centred - self.features @ (self.features.T @ centred)
        return residuals.std(axis=0) <= TYPING_DISTANCE * centred.std(axis=0)

    def polynomials(self, labels: Array) -> Array:
        """Return the coefficients of such labels on all monomials."""
        assert self.data.states is not None
        return np.linalg.lstsq(monomials(self.data.states, self.data.injections), labels)[0]

    @cached_property
    def noise_floor(self) -> float:
        """About the largest singular value that shot noise alone would give."""
        variances = self.mean * (1 - self.mean) / self.shots
        return float(np.sqrt(len(self) * variances.max()) + np.sqrt(variances.sum()))

    @cached_property
    def signal_rank(self) -> int:
        """How many directions of the centred frequencies stand out of the shot noise."""
        return int((self.centred.values > max(self.noise_floor, 1e-9)).sum())

    @cached_property
    def groups(self) -> Array:
        """A number for each row, which rows of one state or of one given group share."""
        if self._groups is not None:
            return np.unique(self._groups, return_inverse=True)[1]
        if (states := self.data.states) is not None:
            return group_rows(np.ascontiguousarray(states).reshape(len(self), -1).view(float))
        return np.arange(len(self))

    @cached_property
    def state_folds(self) -> Folds | None:
        """Folds that hold out all repeats of a state, which would give each other away.

        None where rows will do, and where the states are too few to predict one another.
        """
        if not has_repeats(self.groups):
            return None
        directions = self.signal_rank if self.features is None else self.features.shape[1]
        return group_folds(self.groups) if self.groups.max() > directions + 1 else None
