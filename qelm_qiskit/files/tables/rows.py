"""Telling the rows of data from comments, repeated headers, totals and notes."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from qelm_qiskit.files.tables.grid import Grid
from qelm_qiskit.files.tables.numbers import is_number
from qelm_qiskit.files.tables.sheets import Sheet, header_names
from qelm_qiskit.files.tables.text import COMMENT, ID_HEADERS, SUMMARY_WORDS
from qelm_qiskit.support.checks import Array, describe, warn

_SUMMARY = re.compile(rf"\s*{SUMMARY_WORDS}\s*", re.IGNORECASE)
_SIGN = re.compile(rf"\s*#.*|{_SUMMARY.pattern}", re.IGNORECASE | re.DOTALL)


def data_rows(sheet: Sheet, wanted: Collection[int], numeric: Array) -> Grid:
    """Return the rows of data, and warn of any others that hold numbers or follow the table.

    Args:
        sheet: The cells.
        wanted: The columns that make a row one of data, and not a note.
        numeric: Whether each text of the sheet's body is a number.
    """
    grid, header = sheet.body, [name.casefold() for name in header_names(sheet.header[1])]
    # A header of two plain numbers cannot be told from a row of counts.
    telling = set(header) if header not in (["0", "1"], ["1", "0"]) else set()
    others = [i for i in range(len(header)) if i not in wanted]
    silent: list[int] = []
    summaries: list[int] = []
    commented: list[int] = []
    for row in _unusual_rows(grid, numeric, telling, others):
        cells = grid.row(row)
        first = cells[0].removeprefix(COMMENT).strip().casefold()
        names = [first, *(cell.strip().casefold() for cell in cells[1:])]
        if telling == set(names):
            if names != header:
                raise ValueError(
                    f"Row {grid.numbers[row]} of {sheet.source} repeats the header in another "
                    "order. Give all rows one order of columns."
                )
            silent.append(row)
        elif cells[0].startswith(COMMENT):
            has_data = any(is_number(names[i]) for i in wanted if i < len(names))
            (commented if has_data else silent).append(row)
        elif _is_summary([(header[i], names[i]) for i in others if i < len(names)]):
            summaries.append(row)
        elif first.startswith("#") and _is_note(cells):
            silent.append(row)
    left_out = {*silent, *summaries, *commented}
    for row in reversed(range(len(grid.codes))):
        if row not in left_out:
            if not _is_note(grid.row(row)):
                break
            summaries.append(row)
    for rows, why in ((summaries, "totals or notes"), (commented, "commented out with #")):
        if rows:
            numbers = grid.numbers[sorted(rows)].tolist()
            warn(f"Left out row(s) {describe(numbers)} of {sheet.source}: {why}.")
    return grid.without([*silent, *summaries, *commented])


def _unusual_rows(grid: Grid, numeric: Array, header: set[str], others: list[int]) -> list[int]:
    """Return the few rows that are worth a closer look."""
    signs, named = np.zeros((2, len(grid.texts)), bool)
    words = np.flatnonzero(~numeric).tolist()
    signs[[code for code in words if _SIGN.fullmatch(grid.texts[code])]] = True
    firsts = np.flatnonzero(np.bincount(grid.codes[:, 0])).tolist()
    named[[code for code in firsts if grid.texts[code].strip().casefold() in header]] = True
    unusual = named[grid.codes[:, 0]] | signs[grid.codes[:, [0, *others]]].any(axis=1)
    return np.flatnonzero(unusual).tolist()


def _is_summary(cells: Sequence[tuple[str, str]]) -> bool:
    """Return whether a row is named by a word such as "total", given its headers and cells."""
    # Further right, "average" may just be a remark on a state.
    leading = [cell for name, cell in cells if cell and (name or not is_number(cell))][:1]
    ids = [cell for name, cell in cells if name in ID_HEADERS]
    return any(map(_SUMMARY.fullmatch, leading + ids))


def _is_note(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    return not any(map(is_number, filled)) and (len(filled) == 1 or cells[0].startswith("#"))
