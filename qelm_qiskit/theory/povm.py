"""The whole circuit as one measurement on n copies of the input."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qelm_qiskit.circuits.arrays import check_single
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.polynomials import polynomial_dimension, to_coefficients, to_operators
from qelm_qiskit.quantum.states import StatesLike, as_states, count_qubits, random_states
from qelm_qiskit.quantum.targets import (
    NEGLIGIBLE,
    TargetLike,
    evaluate_target,
    is_labels,
    known_degrees,
    target_degrees,
)
from qelm_qiskit.support.checks import (
    Array,
    check_choice,
    check_integer,
    check_number,
    check_shots,
    check_size,
    check_type,
    read_only,
)
from qelm_qiskit.theory.frames import error_terms, minimum_variance_dual, shot_noise
from qelm_qiskit.theory.simulation import compile_povm, povm_chunks
from qelm_qiskit.theory.sources import checked_elements, estimate_matrix, pull_back
from qelm_qiskit.theory.step import Step

DUALS = ("minimum_variance", "canonical")
_PROBE_STATES = 4000


@dataclass(frozen=True, eq=False, repr=False)
class EffectivePOVM:
    """A measurement on n copies of a state. `effective_povm` and the `from_` methods make one.

    Methods that take `states` average over them. The default is a fixed sample of 4000
    Hilbert-Schmidt random states.

    Attributes:
        matrix: `(outcomes, dimension)`: each element in an orthonormal basis of the operators
            that treat all copies alike. For one injection, that is the Paulis divided by
            `sqrt(2**num_inputs)`, in the order of `pauli_basis`.
        num_inputs: Qubits in each copy.
        injections: The number of copies.
        uncertainty: The relative error of an estimated POVM's span. Zero otherwise.
    """

    matrix: Array
    num_inputs: int
    injections: int = 1
    uncertainty: float = 0.0

    @classmethod
    def from_elements(cls, elements: Any, *, injections: int = 1) -> "EffectivePOVM":
        """Build from any number of POVM elements, each acting on all `injections` copies."""
        elements = checked_elements("elements", elements)
        injections = check_integer("injections", injections)
        num_inputs = count_qubits(elements) // injections
        if not num_inputs or elements.shape[-1] != 2 ** (num_inputs * injections):
            raise ValueError(
                f"elements must act on {injections} copies of one or more qubits, "
                f"got dimension {elements.shape[-1]}."
            )
        matrix = to_coefficients(elements, 2**num_inputs, injections)
        return cls(read_only(matrix), num_inputs, injections)

    @classmethod
    def from_channel(
        cls, channel: Any, povm: Any = None, *, injections: int = 1
    ) -> "EffectivePOVM":
        """Build from a channel followed by a POVM (eqs. 1 and 4).

        Args:
            channel: Anything that Qiskit's `Kraus` takes. Its output may have any dimension.
            povm: Elements on the channel's output. The default is the computational basis.
            injections: How many copies of the state the channel's input holds.
        """
        return cls.from_elements(pull_back(channel, povm), injections=injections)

    @classmethod
    def from_data(cls, data: Dataset) -> "EffectivePOVM":
        """Estimate from counts with known states, by least squares.

        Directions below the shot noise are dropped. Noise can leave elements slightly negative.
        """
        if check_type("data", data, Dataset).states is None:
            raise ValueError("data must have known states, got a Dataset without any.")
        assert data.states is not None
        matrix, uncertainty = estimate_matrix(data, data.states)
        return cls(read_only(matrix), count_qubits(data.states), data.injections, uncertainty)

    @property
    def num_outcomes(self) -> int:
        """The number of elements."""
        return len(self.matrix)

    @property
    def dimension(self) -> int:
        """The dimension of the space in which the elements lie (eq. 28)."""
        return self.matrix.shape[1]

    @property
    def rank(self) -> int:
        """The dimension of the elements' span."""
        return len(self._span[1])

    @property
    def informationally_complete(self) -> bool:
        """Whether every polynomial of degree up to `injections` can be learned."""
        return self.rank == self.dimension

    @cached_property
    def elements(self) -> Array:
        """The operators of eqs. 4 and 27, `(outcomes, m**n, m**n)`, built on first use.

        Identical copies cannot tell their order, so the elements are averaged over it.
        """
        return read_only(self._operators(self.matrix))

    @property
    def frame_operator(self) -> Array:
        """`S` of eq. 13, as a matrix in the basis of `matrix`."""
        check_size("The frame operator", 8 * self.dimension**2, "Use fewer injections.")
        return self.matrix.T @ self.matrix

    def probabilities(self, states: StatesLike) -> Array:
        """Return the outcome probabilities of each state, `(n, outcomes)`."""
        return self._apply(self.matrix, as_states(states, num_qubits=self.num_inputs))

    def can_learn(
        self, target: TargetLike, states: StatesLike | None = None, *, tolerance: float = NEGLIGIBLE
    ) -> bool:
        """Return whether a target, or each of a list, lies in the elements' span (eq. 6).

        With `states`, it is enough to match the target on those. `tolerance` is the most that
        `out_of_reach` may be. It would take about 1e10 shots to notice the default.
        """
        tolerance = check_number("tolerance", tolerance)
        degrees = known_degrees(target, self.num_inputs) if states is None else None
        if degrees is not None and degrees.max() > self.injections:
            return False
        return bool(np.max(self.out_of_reach(target, states)) <= tolerance + self.uncertainty)

    def out_of_reach(self, target: TargetLike, states: StatesLike | None = None) -> Any:
        """Return the size of the part of each target that no readout can give.

        It is the root mean squared error that remains with unlimited shots, divided by the
        target's standard deviation: 0 for a target in the span, 1 if nothing beats the mean.
        """
        batch = self._sample(states)
        values, _, fitted = self._project(target, batch)
        scale = np.maximum(values.std(axis=0), 1e-6 * np.abs(values).max(axis=0) + 1e-300)
        return np.sqrt(((values - fitted) ** 2).mean(axis=0)) / scale

    def dual(self, kind: str = "minimum_variance", states: StatesLike | None = None) -> Array:
        """Return a dual frame (eq. 12) within the span, with the shape of `elements`.

        Args:
            kind: `"canonical"` (eq. 13), or `"minimum_variance"` for the least shot noise.
            states: The states over which that noise is averaged.
        """
        return self._operators(self._dual(kind, states) @ self._span[2])

    def weights(
        self, target: TargetLike, kind: str = "minimum_variance", states: StatesLike | None = None
    ) -> Array:
        """Return the readout of eq. 15, so that `frequencies @ weights` estimates the target.

        `kind` chooses the dual. Any part of the target out of reach on `states` is left out.
        """
        # The default sample settles the directions that `states` leave open.
        coordinates = (
            0
            if is_labels(target) and states is not None
            else self._project(target, self._sample(None))[1]
        )
        if states is not None:
            coordinates = self._project(target, self._sample(states), coordinates)[1]
        return self._dual(kind, states) @ coordinates

    def predicted_mse(
        self,
        target: TargetLike,
        states: StatesLike | None = None,
        *,
        shots: int,
        kind: str = "minimum_variance",
    ) -> float:
        """Return the mean squared error of `weights` at these shots, any bias included."""
        bias, variance = self._error_terms(target, states, kind)
        return bias + variance / check_shots(shots)

    def shots_needed(
        self,
        target: TargetLike,
        states: StatesLike | None = None,
        *,
        error: float,
        kind: str = "minimum_variance",
    ) -> int:
        """Return the fewest shots per state at which the root mean squared error is `error`."""
        error = check_number("error", error)
        bias, variance = self._error_terms(target, states, kind)
        if error**2 <= bias:
            raise ValueError(
                f"error must be above {bias**0.5:.3g}, the part of the target that is out of "
                f"reach at any shots, got {error:g}."
            )
        return max(1, math.ceil(variance / (error**2 - bias)))

    def __repr__(self) -> str:
        return (
            f"<EffectivePOVM: {self.num_outcomes} outcomes on {self.injections} copies of "
            f"{self.num_inputs} qubit(s), rank {self.rank} of {self.dimension}>"
        )

    @cached_property
    def _span(self) -> tuple[Array, Array, Array]:
        left, values, right = np.linalg.svd(self.matrix, full_matrices=False)
        kept = values > 1e-13 * values[0]
        return left[:, kept], values[kept], right[kept]

    def _apply(self, matrix: Array, states: Array) -> Array:
        check_size("The probabilities", 8 * len(states) * len(matrix), "Use fewer states.")
        return np.concatenate(list(povm_chunks(matrix, self.injections, states)))

    def _operators(self, coefficients: Array) -> Array:
        entries = len(coefficients) * 4 ** (self.num_inputs * self.injections)
        check_size("These operators", 16 * entries, "Work with matrix and probabilities instead.")
        return to_operators(coefficients, 2**self.num_inputs, self.injections)

    def _sample(self, states: StatesLike | None) -> Array:
        if states is not None:
            return as_states(states, num_qubits=self.num_inputs)
        return random_states(max(_PROBE_STATES, 2 * self.rank), num_qubits=self.num_inputs, seed=0)

    def _project(
        self, target: TargetLike, states: Array, start: Any = 0
    ) -> tuple[Array, Array, Array]:
        """Return a target's values, its coordinates in the span, and the values that those give."""
        values = evaluate_target(target, states, len(states))[0]
        scores = self._apply(self._span[2], states)
        start = np.broadcast_to(start, (scores.shape[1], *values.shape[1:]))
        coordinates = start + np.linalg.lstsq(scores, values - scores @ start, rcond=1e-13)[0]
        return values, coordinates, scores @ coordinates

    def _dual(self, kind: str, states: StatesLike | None) -> Array:
        left, values, right = self._span
        if check_choice("kind", kind, DUALS) == "canonical":
            return left / values
        if states is None and self.injections == 1:
            states = [np.eye(2**self.num_inputs) / 2**self.num_inputs]
        mean = left @ (values * self._apply(right, self._sample(states)).mean(axis=0))
        return minimum_variance_dual(left, shot_noise(mean)) / values

    def _error_terms(
        self, target: TargetLike, states: StatesLike | None, kind: str
    ) -> tuple[float, float]:
        batch = self._sample(states)
        values = evaluate_target(target, batch, len(batch))[0]
        return error_terms(
            self._apply(self.matrix, batch), self.weights(target, kind, states), values
        )


def effective_povm(reservoir: Reservoir) -> EffectivePOVM:
    """Return the measurement that a noiseless reservoir makes on the copies of its input.

    For other sources, see the `from_` methods of `EffectivePOVM`.
    """
    matrix = compile_povm(Step(check_single("reservoir", reservoir)))
    return EffectivePOVM(read_only(matrix), reservoir.num_inputs, reservoir.injections)


def fewest_nodes(
    target: TargetLike, *, num_inputs: int = 1, injections: int | None = None, measure: str = "all"
) -> int:
    """Return the fewest nodes with which a generic reservoir can learn a polynomial target.

    That takes as many outcomes as eq. 28 has dimensions. A designed reservoir can do with fewer.

    Args:
        target: The target, or a list of them.
        num_inputs: Qubits in each input state.
        injections: The default is the target's degree, the fewest that suffice.
        measure: `"all"` or `"nodes"`.
    """
    check_choice("measure", measure, ("all", "nodes"))
    degree = target_degrees(target, num_inputs).max(initial=1)
    if not np.isfinite(degree):
        raise ValueError(
            "target must be a polynomial in the state, got one that is not. More injections "
            "approximate it better, but no reservoir gives it exactly."
        )
    needed = int(degree)
    injections = needed if injections is None else check_integer("injections", injections, needed)
    bits = (polynomial_dimension(num_inputs, injections) - 1).bit_length()
    return bits - (num_inputs if measure == "all" else 0)
