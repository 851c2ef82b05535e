"""A dataset with its labels, and the decompositions that solvers and diagnostics share."""

from functools import cached_property

import numpy as np

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.polynomials import monomials, pauli_coordinates, polynomial_dimension
from qelm_qiskit.quantum.states import all_pure, count_qubits
from qelm_qiskit.readout.folds import Folds, group_folds, group_rows, has_repeats
from qelm_qiskit.readout.solvers import Spectrum, decompose, positive_eigenpairs
from qelm_qiskit.support.checks import MAX_BYTES, Array

# Past this many independent features, a forward model takes minutes and gains nothing on ridge.
MAX_FEATURES = 2500
# Fewer different labels are more likely classes than states.
_MIN_LABEL_GROUPS = 6


class TrainingSet:
    """A dataset's decompositions, each computed at most once."""

    def __init__(self, data: Dataset, labels: Array | None = None) -> None:
        self.data, self._labels = data, labels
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
        """Whether the shot noise is so small that a Gram matrix's rounding error would show."""
        return self.shots > 1e9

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
    def features(self) -> Array | None:
        """The states' centred monomials along their principal axes, if they can be had."""
        states, rows, size = self.data.states, len(self), self.dimension
        if states is None or size is None or min(rows, size) > MAX_FEATURES:
            return None
        if size <= rows:
            if 32 * rows * size > MAX_BYTES:
                return None
            table = monomials(states, self.data.injections)
            table = table - table.mean(axis=0)
            squares, axes = positive_eigenpairs(table.T @ table)
            return table @ axes[:, squares > 1e-20 * rows]
        coordinates = pauli_coordinates(states)
        kernel = (coordinates @ coordinates.T) ** self.data.injections
        level = kernel.max()
        kernel -= kernel.mean(axis=0)
        squares, axes = positive_eigenpairs(kernel - kernel.mean(axis=1, keepdims=True))
        return (axes * np.sqrt(squares))[:, squares > 1e-15 * rows * level]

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
        """A number for each row's state. Without states, equal labels stand for equal states."""
        if (states := self.data.states) is not None:
            return group_rows(np.ascontiguousarray(states).reshape(len(self), -1).view(float))
        return np.arange(len(self)) if self._labels is None else group_rows(self._labels)

    @cached_property
    def state_folds(self) -> Folds | None:
        """Folds that hold out all repeats of a state, which would give each other away.

        None where rows will do, and where the states are too few to predict one another.
        """
        if not has_repeats(self.groups):
            return None
        if self.features is not None:
            needed = self.features.shape[1] + 3
        else:
            needed = max(_MIN_LABEL_GROUPS, round(1.25 * (self.signal_rank + 1)) + 1)
        return group_folds(self.groups) if self.groups.max() + 1 >= needed else None

    @property
    def num_states(self) -> int:
        """The number of independent cases that cross-validation has."""
        return len(self) if self.state_folds is None else int(self.groups.max()) + 1
