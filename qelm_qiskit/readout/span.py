"""The part of all states that a training set reaches. Beyond it, nothing is known."""

from dataclasses import dataclass

import numpy as np

from qelm_qiskit.quantum.polynomials import monomials
from qelm_qiskit.readout.solvers import Spectrum
from qelm_qiskit.support.checks import Array, row_chunks

# States typed with four digits stay this close to the span of their family.
TYPING_DISTANCE = 1e-3
_MAX_NORMALS = 16


@dataclass(frozen=True, eq=False)
class Span:
    """What training states leave out, as real ones do, or pure ones with several injections.

    Attributes:
        normals: Random directions among the monomials that are normal to the span. They are
            scaled so that a state's components along them give its distance from the span.
        complete: Whether the states repeat their own span, and so show the whole of it.
    """

    normals: Array
    complete: bool

    @classmethod
    def of(cls, mean: Array, spectrum: Spectrum, num_states: int) -> "Span | None":
        """Return the span of monomials with this mean and spectrum, or None if it is everything."""
        size, rank = spectrum.right.shape
        if (missing := size - 1 - rank) < 1:
            return None
        count = min(missing, _MAX_NORMALS)
        vectors = np.column_stack([mean, np.random.default_rng(0).normal(size=(size, count))])
        for _ in range(3):  # The weakest axes carry rounding error, which each pass reduces.
            vectors -= spectrum.right @ (spectrum.right.T @ vectors)
        normals = np.linalg.qr(vectors)[0][:, 1:] * np.sqrt(missing / count)
        return cls(normals, complete=num_states > rank + 1)

    def holds(self, states: Array, injections: int) -> Array:
        """Return which of these states lie within the span."""
        chunks = row_chunks(len(states), 32 * len(self.normals))
        offsets = np.concatenate([monomials(states[r], injections) @ self.normals for r in chunks])
        return np.linalg.norm(offsets, axis=1) < TYPING_DISTANCE
