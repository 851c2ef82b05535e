"""A sheet as named columns, which can say where a bad cell is."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from qelm_qiskit.files.tables.numbers import (
    FILLED,
    NUMBER,
    OPEN,
    OTHER_MARK,
    PROVES,
    TRUTH,
    marks,
    only_mark,
    parse_cells,
)
from qelm_qiskit.files.tables.rows import data_rows
from qelm_qiskit.files.tables.sheets import Sheet, header_names
from qelm_qiskit.files.tables.text import ID_HEADERS, unguard
from qelm_qiskit.support.checks import Array, check_choice, describe, warn


def find_name(name: str, names: Sequence[str]) -> list[int]:
    """Return where a name stands among others; if nowhere, where it does but for case."""
    exact = [i for i, other in enumerate(names) if other == name]
    return exact or [
        i for i, other in enumerate(names) if other.casefold() == name.strip().casefold()
    ]


class Table:
    """The rows of data in a sheet.

    Args:
        sheet: The cells.
        wanted: The columns that make a row one of data, and not a note.
        decimal: The decimal mark, where the user gave it.
        id_column: The name of the column of ids, where the user gave it.
    """

    def __init__(
        self, sheet: Sheet, wanted: Collection[int], decimal: str | None, id_column: str | None
    ) -> None:
        self.source, self._sheet, self._wanted = sheet.source, sheet, wanted
        self._decimal = decimal and check_choice("decimal", decimal, OTHER_MARK)
        self.header_number, self.names = sheet.header[0], header_names(sheet.header[1])
        self.titles = sheet.titles
        self._values, kinds = parse_cells(sheet.body.texts)
        self.grid = data_rows(sheet, wanted, (kinds & NUMBER) > 0)
        if not len(self):
            raise ValueError(f"{self.source} must have rows below its header, got none.")
        width = max(len(self.names), self.grid.lengths.max())
        self.names += [""] * (width - len(self.names))
        self._kinds = kinds[self.grid.codes[:, :width]]
        self._column_kinds = np.bitwise_or.reduce(self._kinds, axis=0)
        # True and false are numbers in any column but those that make a row one of data.
        self._accepted = np.full(width, NUMBER | TRUTH, np.uint8)
        self._accepted[list(wanted)] = NUMBER
        self._found = np.count_nonzero(self._kinds & self._accepted, axis=0)
        self._filled = np.count_nonzero(self._kinds, axis=0)
        self.id_column = self._find_ids() if id_column is None else self.column(id_column)
        self._check_alignment()

    def __len__(self) -> int:
        return len(self.grid.codes)

    @cached_property
    def ids(self) -> list[str] | None:
        """The name of each row, if a column gives it."""
        return None if self.id_column is None else [*map(unguard, self.grid.column(self.id_column))]

    def column(self, name: str) -> int:
        """Return the index of the one column with a name."""
        found = find_name(name, self.names)
        if len(found) != 1:
            raise ValueError(
                f"{self.source} must have one column {name!r}, got {len(found)} among "
                f"{describe(self.names)}."
            )
        return found[0]

    def place(self, row: int, column: int | None = None) -> str:
        """Name a row, or a cell, as the user sees it."""
        cell = "" if column is None else f", column {self.names[column]!r}"
        return f"Row {self.grid.numbers[row]}{cell} of {self.source}"

    def is_numeric(self, column: int) -> bool:
        """Return whether most cells of a column that are not empty hold numbers."""
        return bool(2 * self._found[column] > self._filled[column])

    def labels(self, column: int, *, required: bool) -> Array:
        """Return a column's numbers. Other cells are NaN, or an error if it is required."""
        kinds = self._column_kinds[column]
        usual = None if self._sheet.delimiter == ";" or kinds & OPEN[","] else "."
        decimal = self._decimal or only_mark(marks(kinds, PROVES) or self._marks) or usual
        values = self._numbers([column], decimal)
        return (self._complete(values, [column], "a number") if required else values)[:, 0]

    def counts(self, columns: list[int]) -> Array:
        """Return columns of counts or frequencies, in which every cell must be a number."""
        kinds = self._column_kinds[columns]
        decimal = self._decimal or only_mark(marks(kinds, PROVES))
        # Other columns can show that 1.000 is a thousand, but never that it is a count of one.
        if decimal is None and not marks(kinds, OPEN) & self._marks:
            decimal = only_mark(self._marks)
        return self._complete(self._numbers(columns, decimal), columns, "a count")

    @cached_property
    def _marks(self) -> set[str]:
        columns = [i for i in range(len(self.names)) if i != self.id_column and self.is_numeric(i)]
        return marks(self._column_kinds[columns], PROVES)

    def _numbers(self, columns: list[int], decimal: str | None) -> Array:
        """Return the values, with NaN for other cells and for doubts that `decimal` leaves."""
        values, kinds = self._values[self.grid.codes.take(columns, 1)], self._kinds.take(columns, 1)
        values[kinds & self._accepted[columns] == 0] = np.nan
        for mark in marks(self._column_kinds[columns], OPEN) - {decimal}:
            cells = kinds & OPEN[mark] > 0
            values[cells] = np.nan if decimal is None else np.rint(values[cells] * 1000)
        return values

    def _complete(self, values: Array, columns: Sequence[int], needed: str) -> Array:
        if not np.isnan(values).any():
            return values
        row, index = map(int, np.argwhere(np.isnan(values))[0])
        column = columns[index]
        place, cell = self.place(row, column), self.grid.cell(row, column).strip()
        if mark := only_mark(marks(self._kinds[row, column], OPEN)):
            raise ValueError(
                f"{place} is ambiguous: {cell!r} has a decimal mark or a thousands separator. "
                f"For {cell.replace(mark, '')}, give {OTHER_MARK[mark]!r} as decimal (--decimal); "
                f"otherwise give {mark!r}."
            )
        raise ValueError(
            f"{place} must hold {needed}, got {describe(cell) if cell else 'nothing'}."
        )

    def _find_ids(self) -> int | None:
        others = [i for i in range(len(self.names)) if i not in self._wanted]
        named = [i for name in ID_HEADERS for i in others if self.names[i].casefold() == name]
        if named:
            return named[0]
        # Without such a header, ids are a column that tells the rows apart, or an unnamed index.
        distinct = [
            i
            for i in others
            if (i == 0 and not self.names[i]) or not self.is_numeric(i)
            if self._filled[i] == len(self) == len(np.unique(self.grid.codes[:, i]))
        ]
        return min(distinct, key=self.is_numeric, default=None)

    def _check_alignment(self) -> None:
        """Refuse cells that have no header, which is the sign of a shifted row."""
        width = len(self._sheet.header[1])
        for column, name in enumerate(self.names):
            if name or column in (0, self.id_column):  # The first may be an index.
                continue
            beyond = self._sheet.delimiter is not None and column >= width
            for row in np.flatnonzero(self._kinds[:, column] & (FILLED if beyond else NUMBER))[:1]:
                raise ValueError(
                    f"{self.place(row)} has {describe(self.grid.cell(row, column))} in column "
                    f"{column + 1}, which has no header. Name that column, or look for a stray "
                    "delimiter in the row."
                )
        last = max(np.flatnonzero(self._found[:width]), default=0)
        if self._sheet.delimiter is not None and last not in self._wanted:
            short = (max(self._wanted) < self.grid.lengths) & (self.grid.lengths <= last)
            for row in np.flatnonzero(short)[:1]:
                warn(f"{self.place(row)} is short of cells. Check that none has slipped left.")
