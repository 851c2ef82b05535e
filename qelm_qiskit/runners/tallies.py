"""Gathering the results of a sampler's calls, which each hold some shots of some rows."""

import numpy as np
from qiskit.primitives import BitArray

from qelm_qiskit.data.counts import count_bits, empty_counts
from qelm_qiskit.support.checks import Array


class CountTally:
    """Adds up the counts of each row."""

    def __init__(self, rows: int, num_bits: int) -> None:
        self._counts = empty_counts(rows, num_bits)

    def add(self, rows: Array, bits: BitArray) -> None:
        """Take in the shots of these rows, which may repeat."""
        np.add.at(self._counts, rows, count_bits(bits))

    def table(self) -> Array:
        """Return `(rows, outcomes)`."""
        return self._counts


class ShotTally:
    """Keeps every shot of each row."""

    def __init__(self, rows: int, num_bits: int) -> None:
        self._shots: list[list[Array]] = [[] for _ in range(rows)]

    def add(self, rows: Array, bits: BitArray) -> None:
        """Take in the shots of these rows, which may repeat."""
        for row, shots in zip(rows, bits.array, strict=True):
            self._shots[row].append(shots)

    def table(self) -> Array:
        """Return `(rows, shots, bytes)`, with as many shots as every row has."""
        rows = [np.concatenate(pieces) for pieces in self._shots]
        fewest = min(map(len, rows))
        return np.array([row[:fewest] for row in rows])
