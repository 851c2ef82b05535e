"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from qelm_qiskit.support.checks import Array

_SPACED_THOUSANDS = re.compile(r"[+-]?\d{1,3}(?:[\s'\u2019]\d{3})+(?:[.,]\d*)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_WITH_DECIMAL = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = re.compile(r"-?[0-9]{1,20}+(?:\.[0-9]{4,}+(?:e-[0-9]+)?)?")
_LETTER = re.compile(r"[^\W\deE]")
_TRUTH = {"true": 1.0, "false": 0.0}
OTHER_MARK = {".": ",", ",": "."}

# What a cell is, as bits that NumPy can gather over a whole grid. A cell that is `OPEN` for a mark,
# such as 1.234, may have it as the decimal mark or between thousands.
FILLED, NUMBER, TRUTH = 1, 2, 4
PROVES, OPEN = {".": 8, ",": 16}, {".": 32, ",": 64}
_NUMBER = FILLED | NUMBER


class Typed(str):
    """The text of a cell that a workbook stores as a number, whose point is surely decimal."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Typed) and str(self) == str(other)


def is_number(cell: str, *, truth: bool = False) -> bool:
    """Return whether a cell holds a number, with either decimal mark; or true or false."""
    return bool(_parse(cell)[1] & (NUMBER | TRUTH * truth))


def parse_cells(cells: Sequence[str]) -> tuple[Array, Array]:
    """Return each cell's value, which is NaN for text, and its bits."""
    parsed = np.fromiter(map(_parse, cells), "f8, u1", len(cells))
    return np.where(np.isinf(parsed["f0"]), np.nan, parsed["f0"]), parsed["f1"].copy()


def marks(kinds: Array, meaning: Mapping[str, int]) -> set[str]:
    """Return the marks for which any of these bits have a meaning: `PROVES` or `OPEN`."""
    return {mark for mark, bit in meaning.items() if (kinds & bit).any()}


def only_mark(found: set[str]) -> str | None:
    """Return the decimal mark, if the evidence is for exactly one."""
    return next(iter(found)) if len(found) == 1 else None


def _parse(cell: str) -> tuple[float, int]:
    if _PLAIN.fullmatch(cell):
        return float(cell), _NUMBER | PROVES["."] if "." in cell else _NUMBER
    text = cell.strip()
    if not text or _LETTER.search(text):
        value = _TRUTH.get(text.lower())
        return (math.nan, FILLED * bool(text)) if value is None else (value, FILLED | TRUTH)
    text = text.replace("\N{MINUS SIGN}", "-").removeprefix("'")
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if _SPACED_THOUSANDS.fullmatch(text):
        text = re.sub(r"[\s'\u2019]", "", text)
    if scale == 1 and (match := _EITHER.fullmatch(text)):
        doubt = 0 if isinstance(cell, Typed) else OPEN[match[1]]
        return float(text.replace(",", ".")), _NUMBER | doubt
    for mark in ",." if "," in text else ".,":
        if _WITH_DECIMAL[mark].fullmatch(text):
            plain = text.replace(OTHER_MARK[mark], "").replace(mark, ".")
            return float(plain) / scale, _NUMBER | (PROVES[mark] if set(text) & set(".,") else 0)
    return math.nan, FILLED
