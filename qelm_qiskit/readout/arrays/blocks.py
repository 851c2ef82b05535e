"""Training one block, and the value that it gives each shot.

Without noise, a block gives outcome o with probability `sum_k A[o, k] <k>`, over Pauli strings k.
The filter `g_k(o) = A[o, k] / A[o, 0]` picks out string k. The random Paulis before the block give
each string a random sign, so, whatever the noise,

    mean of (sign of k) * g_k(o) = gain_k * <k>.

Calibration rows have `<k>` = +1 or -1 for the strings on their axes, and so measure the gains.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qelm_qiskit.data.shots import BlockRecord
from qelm_qiskit.quantum.settings import IMAGES, SIGNS
from qelm_qiskit.readout.linear import EXTRA_SHOTS
from qelm_qiskit.support.checks import Array

SWAP = 4  # Beside the letters 0 to 3, it stands for the swap of an input's two copies.


class Factor(NamedTuple):
    """A block's part of a product: a letter, or `SWAP`, for each of its inputs."""

    block: int
    letters: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class TrainedBlock:
    """A block with its calibration.

    Attributes:
        record: The block.
        filters: `g`, of shape `(strings, outcomes)`; zero for strings that it cannot see.
        gains: For each string.
        errors: `(strings, n)`, whose product with its transpose is the covariance of the gains.
    """

    record: BlockRecord
    filters: Array
    gains: Array
    errors: Array

    @classmethod
    def of(cls, record: BlockRecord, bits: Array, settings: Array) -> "TrainedBlock":
        """Train on calibration shots `(settings, shots, bytes)` and their settings."""
        response, seen = record.response, np.flatnonzero(record.visible)[1:]
        filters = (response / np.maximum(response[:, :1], 1e-300) * record.visible).T
        codes, cell = np.unique(settings[:, :, record.inputs], axis=0, return_inverse=True)
        places = record.outcomes(bits) + len(response) * cell.reshape(-1, 1)
        counts = np.bincount(places.ravel(), minlength=len(codes) * len(response)).reshape(
            len(codes), -1
        )
        # A setting turns zero into the plus or minus state of the axis that it turns Z into.
        letters = record.letters[seen, None]
        values = np.where(letters == 0, 1, (letters == IMAGES[codes, 3]) * SIGNS[codes, 3]).prod(
            axis=(2, 3)
        )
        shots = np.abs(values) @ counts.sum(axis=1)
        found, signals = np.maximum(shots, 1), values[:, :, None] * filters[seen, None]
        gains = np.append(1.0, np.zeros(len(filters) - 1))
        gains[seen] = (signals * counts).sum(axis=(1, 2)) / found
        residuals = (signals - np.abs(values)[:, :, None] * gains[seen, None, None]) * np.sqrt(
            counts
        )
        residuals = residuals.reshape(len(seen), counts.size) / found[:, None]
        # A calibration that happened to see no error is still not exact.
        unseen = EXTRA_SHOTS * (filters[seen] ** 2 @ response[:, 0]) / found**2
        weights, axes = np.linalg.eigh(residuals @ residuals.T + np.diag(unseen))
        errors = np.zeros((len(filters), len(seen)))
        errors[seen] = axes * np.sqrt(weights.clip(0))
        return cls(record, filters, gains, errors)

    def pauli(self, letters: tuple[int, ...], codes: Array) -> tuple[Array, Array]:
        """Return the string and sign that settings `(n, injections, inputs)` make of a Pauli.

        It is that of the last copy, which a block keeps best.
        """
        last, size = codes[:, -1], len(letters)
        places = 4 ** (size * (codes.shape[1] - 1) + np.arange(size))
        return IMAGES[last, letters] @ places, SIGNS[last, letters].prod(axis=1)

    def swap_terms(
        self, letters: tuple[int, ...], reset_errors: Array
    ) -> tuple[Array, Array, Array]:
        """Return the strings of a swap, their coefficients, and how far resets move those.

        The swap of a qubit is `(II + XX + YY + ZZ) / 2`. A reset that fails with chance e shrinks
        the second copy's Paulis by `1 - 2e` in the calibration, but makes the state of a pure
        circuit orthogonal, which shrinks the whole overlap by `1 - e`. To first order, undoing
        the one and not the other gives `(1 + e) II / 2 + (1 - e) (XX + YY + ZZ) / 2`.
        """
        every, swapped = self.record.letters, np.array(letters) == SWAP
        wanted = (every[:, 0] == every[:, 1]).all(axis=1) & ~every[:, 0, ~swapped].any(axis=1)
        strings = np.flatnonzero(wanted)
        shifts = np.where(every[strings, 0] == 0, reset_errors, -reset_errors)[:, swapped]
        coefficients = ((1 + shifts) / 2).prod(axis=1)
        return strings, coefficients, coefficients * shifts.sum(axis=1)

    def signs(self, strings: Array, codes: Array) -> Array:
        """Return the sign `(n, strings)` that the random Paulis of settings give some strings."""
        return SIGNS[codes[:, None], self.record.letters[strings]].prod(axis=(2, 3))

    def resolves(self, strings: Array) -> bool:
        """Return whether calibration has told the gains of all these strings from zero."""
        return bool((self.gains[strings] > 3 * np.linalg.norm(self.errors[strings], axis=1)).all())
