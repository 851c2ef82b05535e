"""Calibration rows: product states that ran beside the inputs, and reveal the measurement."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qelm_qiskit.support.checks import Array, frozen_copy, read_only

# One row is needed for each of the 4**(qubits * injections) numbers that describe an outcome.
MAX_CALIBRATED_QUBITS = 6

# The Bloch vectors of the fewest one-qubit states that probe all directions equally well.
TETRAHEDRON = read_only(np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3))


def calibration_vectors(num_inputs: int, injections: int) -> Array:
    """Return the Bloch vectors of the calibration rows, `(rows, injections, num_inputs, 3)`.

    Qubit q of injection i takes the corner named by base-4 digit `i * num_inputs + q` of the row.
    """
    places = np.arange(injections * num_inputs).reshape(injections, num_inputs)
    return TETRAHEDRON[np.arange(4**places.size)[:, None, None] // 4**places % 4]


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """The calibration rows of a run: every choice of four states for each qubit and injection.

    Attributes:
        table: Counts, or exact probabilities, `(rows, outcomes)`.
        flips: `(injections, num_inputs)`: the chance that each of a row's qubits came out
            flipped, after a failed reset or a faulty gate, as far as the backend tells.
        copy_counts: The counts of each copy on the chip, `(copies, rows, outcomes)`.
    """

    table: Array
    flips: Array
    copy_counts: Array | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            {name: frozen_copy(array) for name, array in vars(self).items() if array is not None}
        )
        if self.table.ndim != 2 or len(self.table) != 4**self.flips.size:
            raise ValueError(
                f"table must have {4**self.flips.size} rows of outcomes, got {self.table.shape}."
            )

    @property
    def injections(self) -> int:
        """How many states each shot used."""
        return self.flips.shape[0]

    @property
    def num_inputs(self) -> int:
        """Qubits in each of those states."""
        return self.flips.shape[1]

    @property
    def bloch_vectors(self) -> Array:
        """The state of each qubit, `(rows, injections, num_inputs, 3)`."""
        return calibration_vectors(self.num_inputs, self.injections)

    @property
    def counts(self) -> Array | None:
        """The counts `(rows, outcomes)`, or None for exact probabilities."""
        return None if self.table.dtype.kind == "f" else self.table

    @property
    def shots(self) -> Array:
        """The shots of each row; infinite for exact probabilities."""
        return np.full(len(self), np.inf) if self.counts is None else self.table.sum(axis=1)

    @property
    def frequencies(self) -> Array:
        """Counts divided by shots."""
        return self.table / self.table.sum(axis=1, keepdims=True)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        shots = "exact" if self.counts is None else f"{self.shots.min()} shots"
        return f"<Calibration: {len(self)} rows, {shots}>"

    def to_arrays(self) -> dict[str, Array | None]:
        """Return the arrays that a dataset's file holds."""
        return {
            "calibration_table": self.table,
            "calibration_flips": self.flips,
            "calibration_copy_counts": self.copy_counts,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Calibration | None":
        """Invert `to_arrays`, or return None if the file has no calibration."""
        if "calibration_table" not in arrays:
            return None
        return cls(
            arrays["calibration_table"],
            arrays["calibration_flips"],
            arrays.get("calibration_copy_counts"),
        )
