"""Known ways in which a run is unlike the training run, and how far each moves the counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.quantum.polynomials import monomials, polynomial_dimension
from qelm_qiskit.quantum.states import count_qubits
from qelm_qiskit.readout.training_set import MAX_FEATURES, TrainingSet
from qelm_qiskit.support.checks import Array

_MAX_PROBES = 16
# The true response along an unseen direction is 0.9 to 2.7 times the guess, by family.
_MARGIN = 2
_ROUNDING_SPREAD = 3e-4  # The most that typing states to four digits gives a monomial.
_BLOCK_ENTRIES = 2**20


class Mismatch(NamedTuple):
    """A warning, and the share of the shots that its cause moves, if that can be estimated."""

    message: str
    shift: Array | float | None = None


@dataclass(frozen=True, eq=False)
class UnseenStates:
    """The directions that a family of training states leaves out, as real or pure states do.

    Attributes:
        probes: Some of those directions among the monomials, `(dimension, probes)`.
        gain: The shift of the counts for a unit step along them, guessed from the other directions.
        tolerance: The distance from their span that states of the family itself may have.
        pure: Whether the family holds only pure states, at several injections.
    """

    probes: Array
    gain: float
    tolerance: float
    pure: bool

    @classmethod
    def fit(cls, training: TrainingSet) -> "UnseenStates | None":
        """Find them, unless there are none or the states have too many monomials."""
        states, features, size = training.data.states, training.features, training.dimension
        if states is None or features is None or size is None or size > MAX_FEATURES:
            return None
        features = _above_rounding(features)
        missing = size - 1 - features.shape[1]
        if missing < 1 or not features.size:
            return None
        table = monomials(states, training.data.injections)
        count = min(missing, _MAX_PROBES)
        probes = _directions_outside(table, features, count) * np.sqrt(missing / count)
        usual = np.quantile(_held_out_distances(features, table @ probes), 0.9)
        seen = training.mean > 0
        power = (training.frequencies.var(axis=0)[seen] / training.mean[seen]).sum()
        signal = max(power - (seen.sum() - 1) / training.shots, 0)
        return cls(
            probes=probes,
            gain=float(_MARGIN * np.sqrt(signal / features.var(axis=0).sum())),
            tolerance=float(max(3 * usual, 1e-6)),
            pure=training.data.injections > 1 and training.only_pure,
        )

    def mismatches(self, states: Array | None, injections: int) -> Iterator[Mismatch]:
        """Yield one if any of these states lies outside the family, or might."""
        if states is None:
            if self.pure:
                yield Mismatch(
                    f"The training states were all pure, so with {injections} injections the "
                    "estimates hold only for inputs of their kind: pure, and unentangled or real "
                    "if they were. Train on mixed states."
                )
            return
        if polynomial_dimension(count_qubits(states), injections) != len(self.probes):
            raise ValueError(
                "data must have states of the size of the training states, got states of "
                f"{count_qubits(states)} qubit(s)."
            )
        step = max(_BLOCK_ENTRIES // len(self.probes), 1)
        blocks = (monomials(states[i : i + step], injections) for i in range(0, len(states), step))
        distances = np.concatenate([np.linalg.norm(b @ self.probes, axis=1) for b in blocks])
        if (outside := distances > self.tolerance).any():
            yield Mismatch(
                f"{outside.sum()} of these states lie outside the span of the training states, as "
                "mixed states do after pure ones, or complex after real. Their error bars are "
                "widened by a rough guess at the bias. Train on states like these.",
                self.gain * distances * outside,
            )


def _above_rounding(features: Array) -> Array:
    """Drop the weakest principal axes, if a gap shows them to come from rounded states."""
    # With hardly more rows than axes, the last ones can be weak by chance.
    spreads = features.std(axis=0)[: max(len(features) - 4, 0)]
    gaps = (spreads[1:] < _ROUNDING_SPREAD) & (spreads[1:] < spreads[:-1] / 10)
    return features[:, : gaps.argmax() + 1] if gaps.any() else features


def _directions_outside(table: Array, features: Array, count: int) -> Array:
    """Return random orthonormal directions, normal to the mean row and to the principal axes."""
    mean = table.mean(axis=0)
    centred, dual = table - mean, features / (features**2).sum(axis=0)
    vectors = np.column_stack([mean, np.random.default_rng(0).normal(size=(len(mean), count))])
    for _ in range(3):  # The weakest axes carry rounding error, which each pass reduces.
        vectors -= centred.T @ (dual @ (dual.T @ (centred @ vectors)))
    return np.linalg.qr(vectors)[0][:, 1:]


def _held_out_distances(features: Array, residuals: Array) -> Array:
    """Return how far each training state lies from the span of the others."""
    sizes = np.linalg.norm(features, axis=0)
    basis = features / sizes
    redundancy = 1 - 1 / len(basis) - (basis**2).sum(axis=1)
    distances = np.linalg.norm(residuals, axis=1) / redundancy.clip(1e-4)
    # A state that alone brings a direction is a corner of a simplex, and this is its height.
    alone = redundancy < 1e-4
    distances[alone] = 1 / np.linalg.norm(basis[alone] / sizes, axis=1)
    return distances


def run_mismatches(ours: Provenance, theirs: Provenance) -> Iterator[Mismatch]:
    """Yield the differences between a training run and a later one of the same reservoir."""
    before, after = ours.details, theirs.details
    injections = after.get("injections", 1)
    longer = after.get("preparation_time", 0) - before.get("preparation_time", 0)
    if longer and after.get("node_t2"):
        decay = (injections - 1) * longer / after["node_t2"]
        yield Mismatch(
            f"The nodes waited {abs(decay):.1%} of their T2 {'longer' if decay > 0 else 'less'} "
            f"for these inputs than for the training states. {_remedy(decay > 0)}",
            -np.expm1(-abs(decay)),
        )
    if {before.get("preparation"), after.get("preparation")} == {"pure", "purified"}:
        noisier = after["preparation"] == "purified"
        yield Mismatch(
            f"These states were prepared {'with' if noisier else 'without'} ancillas, unlike the "
            f"training states, and so with other noise. {_remedy(noisier)}",
            injections * (after["preparation_error"] - before["preparation_error"]),
        )
    resets = before.get("reset_error", 0), after.get("reset_error", 0)
    if injections > 1 and resets[0] != resets[1]:
        yield Mismatch(
            f"These data were simulated with reset_error {resets[1]!r}, and the training data with "
            f"{resets[0]!r}. The error bars do not cover the bias that this gives."
        )


def _remedy(in_training: bool) -> str:
    step = (
        "Run the training states with the layout of these data, and train again"
        if in_training
        else "Run them with the layout of the training data"
    )
    return (
        f"The error bars are widened by the bias that this gives. {step}: layout=data.layout "
        "repeats a run's timing and its way of preparing states."
    )
