"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from qelm_qiskit.data.checks import Array

_SPACED_THOUSANDS = re.compile(r"[+-]?\d{1,3}(?:[\s'\u2019]\d{3})+(?:[.,]\d*)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_WITH_DECIMAL = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
# Whole columns of plain numbers skip the cell-by-cell route.
_NOT_PLAIN = re.compile(r"[^\d.eE+\n -]|\n *[+-]?[1-9]\d{0,2}\.\d{3} *\n")
_TRUTH = {"true": 1.0, "false": 0.0}
OTHER_MARK = {".": ",", ",": "."}


class Typed(str):
    """The text of a cell that a workbook stores as a number, whose point is surely decimal."""


def is_number(cell: str) -> bool:
    """Return whether a cell holds a number, with either decimal mark."""
    return not np.isnan(_parse(cell)[0])


class Numbers:
    """A column of cells read as numbers.

    Attributes:
        marks: The decimal marks that cells show beyond doubt.
        doubtful: The mark in each cell, by row, that could also separate thousands: `1.234`.
    """

    def __init__(self, cells: Sequence[str], *, truth: bool = False) -> None:
        self.marks: set[str] = set()
        self.doubtful: dict[int, str] = {}
        distinct = set(cells)
        joined = "\n".join(["", *distinct, ""])
        if not _NOT_PLAIN.search(joined):
            with suppress(ValueError):
                # Counts repeat, and looking one up is faster than parsing it again.
                plain = {cell: float(cell) for cell in distinct}
                self._values = np.fromiter(map(plain.__getitem__, cells), float, len(cells))
                self.marks = {"."} if "." in joined else set()
                return
        parsed = {cell: _parse(cell) for cell in distinct}
        if truth:
            words = {cell: cell.strip().lower() for cell in parsed}
            parsed |= {cell: (_TRUTH[w], "", "") for cell, w in words.items() if w in _TRUTH}
        self._values = np.array([parsed[cell][0] for cell in cells])
        self.marks = {mark for _, mark, _ in parsed.values() if mark}
        self.doubtful = {
            row: parsed[cell][2]
            for row, cell in enumerate(cells)
            if parsed[cell][2] and not isinstance(cell, Typed)
        }

    @cached_property
    def found(self) -> int:
        """How many cells hold a number."""
        return int(np.isfinite(self._values).sum())

    def values(self, decimal: str | None) -> Array:
        """Return the numbers, with NaN for other cells and for doubts that `decimal` leaves."""
        values = np.where(np.isfinite(self._values), self._values, np.nan)
        for row, mark in self.doubtful.items():
            if mark != decimal:
                values[row] = np.nan if decimal is None else np.rint(values[row] * 1000)
        return values


def only_mark(marks: set[str]) -> str | None:
    """Return the decimal mark, if the evidence is for exactly one."""
    return next(iter(marks)) if len(marks) == 1 else None


def _parse(cell: str) -> tuple[float, str, str]:
    """Return a cell's value, the decimal mark that it proves, and a mark that it leaves open."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-").removeprefix("'")
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if _SPACED_THOUSANDS.fullmatch(text):
        text = re.sub(r"[\s'\u2019]", "", text)
    if scale == 1 and (match := _EITHER.fullmatch(text)):
        return float(text.replace(",", ".")), "", match[1]
    for mark in ",." if "," in text else ".,":
        if _WITH_DECIMAL[mark].fullmatch(text):
            plain = text.replace(OTHER_MARK[mark], "").replace(mark, ".")
            return float(plain) / scale, mark if set(text) & set(".,") else "", ""
    return np.nan, "", ""
