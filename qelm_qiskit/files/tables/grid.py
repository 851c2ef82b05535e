"""Rows of text as one array. Counts repeat, so each different text is held and parsed once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple, TypeAlias

import numpy as np

from qelm_qiskit.support.checks import Array, check_size

# A row's number as an editor shows it, and its cells.
Row: TypeAlias = tuple[int, Sequence[str]]


class Grid(NamedTuple):
    """Cells as indices into a list of texts.

    Attributes:
        texts: The different texts, the empty one first.
        codes: Shape `(rows, columns)`. Short rows are filled with empty cells.
        numbers: Each row's number as an editor shows it.
        lengths: The cells that each row had.
    """

    texts: list[str]
    codes: Array
    numbers: Array
    lengths: Array

    @classmethod
    def from_rows(cls, rows: Iterable[Row], min_width: int) -> "Grid":
        """Collect rows, without holding them all as text."""
        numbers, lengths = [], []

        def cells() -> Iterator[Sequence[str]]:
            for number, row in rows:
                numbers.append(number)
                lengths.append(len(row))
                yield row

        index = defaultdict(count(1).__next__, {"": 0})
        flat = np.fromiter(map(index.__getitem__, chain.from_iterable(cells())), np.int32)
        shape = len(lengths), max(min_width, max(lengths, default=0))
        check_size("The cells of the table", 8 * shape[0] * shape[1], "Split the file.")
        codes, filled = np.zeros(shape, np.int32), np.array(lengths, int)
        codes[np.arange(shape[1]) < filled[:, None]] = flat
        return cls(list(index), codes, np.array(numbers, int), filled)

    def row(self, index: int) -> list[str]:
        """Return the cells that a row had."""
        return self._lookup(self.codes[index, : self.lengths[index]])

    def column(self, index: int) -> list[str]:
        """Return the cells of a column."""
        return self._lookup(self.codes[:, index])

    def cell(self, row: int, column: int) -> str:
        """Return one cell."""
        return self.texts[self.codes[row, column]]

    def without(self, rows: Sequence[int]) -> "Grid":
        """Return the grid without some rows."""
        return (
            Grid(self.texts, *(np.delete(part, rows, axis=0) for part in self[1:]))
            if rows
            else self
        )

    def _lookup(self, codes: Array) -> list[str]:
        return list(map(self.texts.__getitem__, codes.tolist()))
