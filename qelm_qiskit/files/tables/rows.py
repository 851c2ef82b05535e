"""Telling the rows of data from comments, repeated headers, totals and notes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from qelm_qiskit.data.frames.numerals import is_number
from qelm_qiskit.data.frames.options import ID_HEADERS
from qelm_qiskit.data.frames.outcomes import OUTCOME_HEADER
from qelm_qiskit.files.tables.text import COMMENT, ERROR_CELL, SUMMARY_WORDS
from qelm_qiskit.support.checks import describe, warn

_SUMMARY = re.compile(SUMMARY_WORDS)


def data_rows(frame: pd.DataFrame, names: list[str], source: str) -> pd.DataFrame:
    """Return the rows of data, and warn of any others that hold numbers or follow the table."""
    header = [name.casefold() for name in names]
    # A header of two plain numbers cannot be told from a row of counts.
    telling = set(header) if sorted(header) != ["0", "1"] else set()
    worded = [i for i, name in enumerate(header) if not is_number(name)]
    starts = [name for name in telling if is_number(name) == is_number(header[0])]
    first = "|".join(["#.*", "", SUMMARY_WORDS, *map(re.escape, starts)])
    suspect = _matches(frame[0], first)
    for i in filter(None, worded):
        suspect |= _matches(frame[i], SUMMARY_WORDS)
    silent, summaries, commented = set[int](), set[int](), set[int]()
    unusual = frame[suspect].to_numpy(object) if suspect.any() else ()
    for number, row in zip(frame.index[suspect].tolist(), unusual, strict=True):
        texts = [str(cell).strip() for cell in row]
        cells = [texts[0].removeprefix(COMMENT).strip(), *texts[1:]]
        cells = [cell.casefold() for cell in cells[: len(header)]]
        if set(cells) == telling:
            if cells != header:
                raise ValueError(
                    f"Row {number} of {source} repeats the header in another order. Give all rows "
                    "one order of columns."
                )
            silent.add(number)
        elif texts[0].startswith(COMMENT):
            (commented if any(map(is_number, cells)) else silent).add(number)
        elif _is_summary([(header[i], cells[i]) for i in worded]):
            summaries.add(number)
        elif not any(texts) or (texts[0].startswith("#") and _is_remark(texts)):
            silent.add(number)
    for number in reversed(frame.index) if len(header) > 1 else ():
        if number not in silent and number not in commented and number not in summaries:
            if not _is_remark([str(cell).strip() for cell in frame.loc[number]]):
                break
            summaries.add(int(number))
    for numbers, why in ((summaries, "totals or notes"), (commented, "commented out with #")):
        if numbers:
            warn(f"Left out row(s) {describe(sorted(numbers))} of {source}: {why}.")
    left_out = [*silent, *summaries, *commented]
    return frame.drop(left_out) if left_out else frame


def check_alignment(
    frame: pd.DataFrame, names: list[str], source: str, lengths: pd.Series | None
) -> None:
    """Look for the signs of a shifted row, given the cells that each had between delimiters."""
    for i in [i for i in frame.columns[1:] if i >= len(names) or not names[i]]:
        beyond = lengths is not None and i >= len(names)
        for number, cell in frame[i][frame[i] != ""].items():
            if is_number(cell) or (beyond and cell.strip()):
                raise ValueError(
                    f"Row {number} of {source} has {describe(cell)} in column {i + 1}, which has "
                    "no header. Name that column, or look for a stray delimiter in the row."
                )
    if lengths is not None:
        last = max((i for i in frame if any(map(is_number, frame[i].iloc[:20]))), default=0)
        # A row that ends before its last count is an error anyway.
        if last < len(names) and not is_number(names[last]):
            for number in frame.index[lengths[frame.index] <= last][:1]:
                warn(
                    f"Row {number} of {source} is short of cells. Check that none has slipped left."
                )


def _matches(column: pd.Series, pattern: str) -> np.ndarray:
    """Return which cells match a pattern in lower case, but for their padding."""
    cells = column.tolist() if column.dtype == object else []
    # One search through the whole column is much quicker, and mostly finds nothing.
    lines = "\n".join(["", *cells, ""]).casefold()
    if not cells or not re.search(rf"\n[ \t]*+(?:{pattern})[^\S\n]*\n", lines):
        return np.zeros(len(column), bool)
    match = re.compile(pattern, re.DOTALL).fullmatch
    return np.array([bool(match(cell.strip().casefold())) for cell in cells])


def _is_summary(cells: Sequence[tuple[str, str]]) -> bool:
    """Return whether a row is named by a word such as "total", given its headers and cells."""
    # Further right, "average" may just be a remark on a state.
    leading = [cell for name, cell in cells if cell and (name or not is_number(cell))][:1]
    ids = [cell for name, cell in cells if name in ID_HEADERS or OUTCOME_HEADER.fullmatch(name)]
    return any(map(_SUMMARY.fullmatch, leading + ids))


def _is_remark(cells: Sequence[str]) -> bool:
    """Return whether a row is only words: one cell, or several after a comment sign."""
    filled = [cell for cell in cells if cell]
    data = any(is_number(cell) or re.match(ERROR_CELL, cell) for cell in filled)
    return not data and (len(filled) == 1 or cells[0].startswith("#"))
