"""A dataset with its labels, and the decompositions that solvers and diagnostics share."""

from functools import cached_property

import numpy as np

from qelm_qiskit.data.checks import MAX_BYTES, Array
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.polynomials import monomials, pauli_coordinates, polynomial_dimension
from qelm_qiskit.data.states import count_qubits
from qelm_qiskit.readout.solvers import Spectrum, decompose, positive_eigenpairs

# Past this many independent features, a forward model takes minutes and gains nothing on ridge.
MAX_FEATURES = 2500


class TrainingSet:
    """A dataset's decompositions, each computed at most once."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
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
