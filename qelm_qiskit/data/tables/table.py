"""A sheet as named columns, which can say where a bad cell is."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from qelm_qiskit.data.checks import Array, check_choice, describe, warn
from qelm_qiskit.data.tables.numbers import OTHER_MARK, Numbers, is_number, only_mark
from qelm_qiskit.data.tables.sheets import Row, Sheet, header_names
from qelm_qiskit.data.tables.text import COMMENT, SUMMARY_WORDS, unguard

ID_HEADERS = ("id", "name", "state", "sample", "index", "#", "unnamed: 0")
_SUMMARY = re.compile(SUMMARY_WORDS, re.IGNORECASE)


def find_name(name: str, names: Sequence[str]) -> list[int]:
    """Return where a name stands among others; if nowhere, where it does but for case."""
    exact = [i for i, other in enumerate(names) if other == name]
    return exact or [
        i for i, other in enumerate(names) if other.casefold() == name.strip().casefold()
    ]


def _is_summary(cells: Sequence[str]) -> bool:
    """Return whether the first text among some cells is a word such as "total"."""
    if not any(map(_SUMMARY.fullmatch, cells)):
        return False
    return bool(_SUMMARY.fullmatch(next(cell for cell in cells if cell and not is_number(cell))))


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
        rows = self._data_rows()
        if not rows:
            raise ValueError(f"{self.source} must have rows below its header, got none.")
        self.row_numbers = [number for number, _ in rows]
        width = max(len(self.names), *(len(cells) for _, cells in rows))
        grid = list(chain.from_iterable(cells + ("",) * (width - len(cells)) for _, cells in rows))
        self.cells = [grid[column::width] for column in range(width)]
        self.names += [""] * (width - len(self.names))
        self.numbers = [Numbers(cells, truth=i not in wanted) for i, cells in enumerate(self.cells)]
        self.id_column = self._find_ids() if id_column is None else self.column(id_column)
        self._check_alignment(rows)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def ids(self) -> list[str] | None:
        """The name of each row, if a column gives it."""
        return None if self.id_column is None else [*map(unguard, self.cells[self.id_column])]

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
        return f"Row {self.row_numbers[row]}{cell} of {self.source}"

    def is_numeric(self, column: int) -> bool:
        """Return whether most cells of a column that are not empty hold numbers."""
        found = self.numbers[column].found
        return found == len(self) or 2 * found > sum(map(bool, map(str.strip, self.cells[column])))

    def labels(self, column: int, *, required: bool) -> Array:
        """Return a column's numbers. Other cells are NaN, or an error if it is required."""
        usual = None if self._sheet.delimiter == ";" else "."
        if "," in self.numbers[column].doubtful.values():
            usual = None
        decimal = self._decimal or only_mark(self.numbers[column].marks or self._marks) or usual
        values = self.numbers[column].values(decimal)
        return self._complete(values[:, None], [column], "a number")[:, 0] if required else values

    def counts(self, columns: Sequence[int]) -> Array:
        """Return columns of counts or frequencies, in which every cell must be a number."""
        parts = [self.numbers[column] for column in columns]
        decimal = self._decimal or only_mark(set().union(*(part.marks for part in parts)))
        doubtful = {mark for part in parts for mark in part.doubtful.values()}
        # Other columns can show that 1.000 is a thousand, but never that it is a count of one.
        if decimal is None and not doubtful & self._marks:
            decimal = only_mark(self._marks)
        values = np.column_stack([part.values(decimal) for part in parts])
        return self._complete(values, columns, "a count")

    @cached_property
    def _marks(self) -> set[str]:
        columns = [i for i in range(len(self.cells)) if i != self.id_column and self.is_numeric(i)]
        return set().union(*(self.numbers[i].marks for i in columns))

    def _complete(self, values: Array, columns: Sequence[int], needed: str) -> Array:
        if not np.isnan(values).any():
            return values
        row, index = map(int, np.argwhere(np.isnan(values))[0])
        column = columns[index]
        place, cell = self.place(row, column), self.cells[column][row].strip()
        if mark := self.numbers[column].doubtful.get(row):
            raise ValueError(
                f"{place} is ambiguous: {cell!r} has a decimal mark or a thousands separator. "
                f"For {cell.replace(mark, '')}, give {OTHER_MARK[mark]!r} as decimal (--decimal); "
                f"otherwise give {mark!r}."
            )
        raise ValueError(
            f"{place} must hold {needed}, got {describe(cell) if cell else 'nothing'}."
        )

    def _data_rows(self) -> list[Row]:
        """Leave out comments, repeated headers, totals, and notes below the table."""
        header = [name.casefold() for name in self.names]
        # A header of two plain numbers cannot be told from a row of counts.
        telling = set(header) if header not in (["0", "1"], ["1", "0"]) else set()
        others = [i for i in range(len(header)) if i not in self._wanted]
        rows, summaries, commented = [], [], []
        for number, cells in self._sheet.rows:
            first = cells[0].removeprefix(COMMENT).strip().casefold()
            if first in telling and telling == set(
                names := [first, *(cell.strip().casefold() for cell in cells[1:])]
            ):
                if names != header:
                    raise ValueError(
                        f"Row {number} of {self.source} repeats the header in another order. "
                        "Give all rows one order of columns."
                    )
            elif cells[0].startswith(COMMENT):
                bare = (first, *cells[1:])
                if any(is_number(bare[i]) for i in self._wanted if i < len(bare)):
                    commented.append(number)
            elif _is_summary([cells[i].strip() for i in others if i < len(cells)]):
                summaries.append(number)
            elif not (first.startswith("#") and self._is_note(cells)):
                rows.append((number, cells))
        while rows and self._is_note(rows[-1][1]):
            summaries.append(rows.pop()[0])
        for numbers, why in ((summaries, "totals or notes"), (commented, "commented out with #")):
            if numbers:
                warn(f"Left out row(s) {describe(sorted(numbers))} of {self.source}: {why}.")
        return rows

    def _is_note(self, cells: Sequence[str]) -> bool:
        filled = [cell for cell in cells if cell.strip()]
        return not any(map(is_number, filled)) and (len(filled) == 1 or cells[0].startswith("#"))

    def _find_ids(self) -> int | None:
        others = [i for i in range(len(self.names)) if i not in self._wanted]
        named = [i for name in ID_HEADERS for i in others if self.names[i].casefold() == name]
        # Without such a header, ids are a column that tells the rows apart, or an unnamed index.
        distinct = [
            i
            for i in others
            if (i == 0 and not self.names[i]) or not self.is_numeric(i)
            if len(set(self.cells[i])) == len(self) and all(map(str.strip, self.cells[i]))
        ]
        return next(iter(named + sorted(distinct, key=self.is_numeric)), None)

    def _check_alignment(self, rows: Sequence[Row]) -> None:
        """Refuse cells that have no header, which is the sign of a shifted row."""
        width = len(self._sheet.header[1])
        for column, name in enumerate(self.names):
            if name or column in (0, self.id_column):  # The first may be an index.
                continue
            beyond = self._sheet.delimiter is not None and column >= width
            for row, cell in enumerate(self.cells[column]):
                if cell.strip() and (beyond or is_number(cell)):
                    raise ValueError(
                        f"{self.place(row)} has {describe(cell)} in column {column + 1}, which has "
                        "no header. Name that column, or look for a stray delimiter in the row."
                    )
        last = max((i for i in range(width) if self.numbers[i].found), default=0)
        if self._sheet.delimiter is not None and last not in self._wanted:
            for row, (_, cells) in enumerate(rows):
                if max(self._wanted) < len(cells) <= last:
                    warn(f"{self.place(row)} is short of cells. Check that none has slipped left.")
                    break
