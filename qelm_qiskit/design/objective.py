"""The error that a reservoir's angles would give, and its gradient."""

from collections.abc import Callable

import numpy as np

from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.design.rotations import TunableStep
from qelm_qiskit.quantum.polynomials import monomials, to_coefficients, to_operators
from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.support.checks import Array, check_size
from qelm_qiskit.theory.frames import best_slopes, shot_noise
from qelm_qiskit.theory.step import Step

# Without some noise, the optimum relies on outcomes that are exactly impossible, and is brittle.
UNIFORM_NOISE = 0.03


class Objective:
    """The predicted MSE of the best linear readout, as a function of the angles.

    Attributes:
        tunable: The reservoir's step.
        can_overfit: Whether each state adds a direction to the span of the others' monomials.
            A readout may then fit any labels on these states, and fail on others.
    """

    def __init__(self, reservoir: Reservoir, states: Array, labels: Array) -> None:
        self._step = step = Step(reservoir)
        self.tunable = TunableStep(reservoir)
        n = step.injections
        entries = step.node_size * (step.input_size**2 * step.branches) ** n
        check_size(
            "Designing this reservoir",
            16
            * (
                entries * (len(self.tunable.sequence) + 4)
                + 4 * step.num_outcomes * step.input_size ** (2 * n)
            ),
            "Use fewer qubits or injections.",
        )
        table = monomials(states, n)
        mean = table.mean(axis=0)
        left, values, right = np.linalg.svd(
            (table - mean) / np.sqrt(len(states)), full_matrices=False
        )
        kept = values > 1e-10 * np.linalg.norm(mean)
        self.can_overfit = kept.sum() >= len(states) - 1
        self._moments = np.column_stack([mean, right[kept].T * values[kept]])
        self._projection = np.column_stack(
            [np.full(len(states), len(states) ** -0.5), left[:, kept]]
        ) / np.sqrt(len(states))
        self._loadings = self._projection[:, 1:].T @ labels
        self._noise = np.zeros((step.num_outcomes, self._moments.shape[1]))
        self._noise[:, 0] = UNIFORM_NOISE / step.num_outcomes
        self._variance = labels.var(axis=0).sum()

    def assume_noise(self, ideal: Array, noisy: Array) -> None:
        """Replace the uniform noise by the shift between two tables of the states' probabilities.

        That is exact at the angles which gave the tables, and close to it nearby.
        """
        self._noise = (noisy - (1 - UNIFORM_NOISE) * ideal).T @ self._projection

    def log_mse(self, angles: Array, shots: float) -> tuple[float, Array]:
        """Return the logarithm of the MSE, whose scale suits an optimiser, and its gradient."""
        value, gradient = self.evaluate(angles, shots)
        return value, gradient()

    def evaluate(self, angles: Array, shots: float) -> tuple[float, Callable[[], Array]]:
        """Return the logarithm of the MSE, and a function that computes its gradient."""
        step, loadings = self._step, self._loadings
        vectors, pull_back = self.tunable.isometry(angles)
        size = step.input_size**step.injections
        isometry = step.by_outcome(vectors).reshape(step.num_outcomes, -1, size)
        matrix = to_coefficients(dagger(isometry) @ isometry, step.input_size, step.injections)
        moments = (1 - UNIFORM_NOISE) * matrix @ self._moments + self._noise
        mean, response = moments[:, 0], moments[:, 1:]
        slopes = best_slopes(response, shot_noise(mean, shots), loadings, shots)
        explained = (slopes * (response @ loadings)).sum()
        error = max(self._variance - explained, 1e-14 * self._variance)

        def gradient() -> Array:
            # The readout is optimal, so its own change does not enter.
            by_response = 2 * slopes @ ((1 - 1 / shots) * slopes.T @ response - loadings.T)
            by_moments = np.column_stack([(slopes**2).sum(axis=1) / shots, by_response])
            by_matrix = (1 - UNIFORM_NOISE) / error * by_moments @ self._moments.T
            cotangent = isometry @ to_operators(by_matrix, step.input_size, step.injections)
            by_node = cotangent.reshape(-1, step.node_size, cotangent[0].size).swapaxes(0, 1)
            return pull_back(by_node)

        return float(np.log(error / loadings.shape[1])), gradient
