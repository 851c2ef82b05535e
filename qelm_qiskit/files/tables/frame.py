"""The table in a file as a data frame, without the titles, comments, totals and notes around it."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, takewhile, zip_longest
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from qelm_qiskit.data.frames.numerals import decimal_marks, is_number, readings
from qelm_qiskit.data.frames.options import ID_HEADERS, FrameOptions, find_name
from qelm_qiskit.data.frames.outcomes import OUTCOME_HEADER
from qelm_qiskit.files.tables.cells import (
    DELIMITERS,
    Row,
    decode,
    header_names,
    is_workbook,
    read_sheets,
    split_rows,
)
from qelm_qiskit.files.tables.text import COMMENT, ERROR_CELL, SUMMARY_WORDS, unguard
from qelm_qiskit.support.checks import check_size, check_type, describe, warn

# Given the first rows of a file and its name, returns the index of the header, if there is one.
FindHeader: TypeAlias = Callable[[Sequence[Row], str], int | None]

_SEARCHED_ROWS, _SAMPLED_ROWS = 200, 30
_SUMMARY = re.compile(rf"\s*{SUMMARY_WORDS}\s*", re.IGNORECASE)
_SUSPECT_LINE = re.compile(rf"\n(?:{COMMENT}|{SUMMARY_WORDS}\n)")


def read_frame(
    path: Path,
    find_header: FindHeader,
    needed: str,
    options: FrameOptions,
    *,
    sheet: str | None,
    encoding: str | None,
) -> pd.DataFrame:
    """Return the table in a file, with the index and `attrs` that `Columns` describes.

    Args:
        path: The file.
        find_header: Recognises the header. The delimiter is the first that gives one.
        needed: Describes that header, for the error if there is none.
        options: What the user has said about the table.
        sheet: The name of the sheet, in a workbook.
        encoding: The encoding of text. The default is UTF-8.
    """
    source = repr(str(path))
    if is_workbook(path):
        found = [
            (title, rows[index:])
            for title, rows in _chosen_sheets(path, sheet).items()
            if (index := find_header(rows[:_SEARCHED_ROWS], f"sheet {title!r} of {source}"))
            is not None
        ]
        if len(found) > 1:
            raise ValueError(
                f"{source} has a table on each of the sheets {[title for title, _ in found]}. "
                "Choose one with sheet (--sheet, or --labels-sheet for labels)."
            )
        for title, rows in found:
            return _frame(rows[:_SEARCHED_ROWS], rows, f"sheet {title!r} of {source}", options)
    else:
        text = decode(path.read_bytes(), source, encoding)
        # A file without any delimiter has one column.
        for delimiter in [sign for sign in DELIMITERS if sign in text or sign == "\t"]:
            head = list(islice(split_rows(text, delimiter, source, False), _SEARCHED_ROWS))
            if (index := find_header(head, source)) is not None:
                rest = islice(split_rows(text, delimiter, source), index, None)
                return _frame(head[index:], rest, source, options, text, delimiter)
    raise ValueError(f"{source} must have a header row with {needed}, but none was found.")


def _chosen_sheets(path: Path, name: str | None) -> dict[str, list[Row]]:
    sheets = read_sheets(path)
    if name is None:
        return sheets
    for index in find_name(check_type("sheet", name, str), [*map(str.strip, sheets)]):
        return dict([list(sheets.items())[index]])
    raise ValueError(f"sheet must be one of {list(sheets)} in {str(path)!r}, got {name!r}.")


def _frame(
    head: list[Row],
    rows: Iterable[Row],
    source: str,
    options: FrameOptions,
    text: str = "",
    delimiter: str | None = None,
) -> pd.DataFrame:
    """Return the frame below a header, given the first rows from there on, and all of them."""
    number, names = head[0][0], header_names(head[0][1])
    sample = zip_longest(*(row for _, row in head[1:][:_SAMPLED_ROWS]), fillvalue="")
    # Ids and outcomes stay text, since 007 is not 7.
    keys = ("", *ID_HEADERS, (options.id_column or "").strip().casefold())
    cells = {
        i: set(column)
        for i, (name, column) in enumerate(zip(names, sample, strict=False))
        if name.casefold() not in keys and not OUTCOME_HEADER.fullmatch(name)
    }
    shown = {i: decimal_marks(cells[i]) for i in cells}
    marks = set().union(*shown.values())
    mark = options.decimal or ("," if marks == {","} else ".")
    kinds = {i: "i" for i in cells if "".join(cells[i]).replace("-", "").strip().isdecimal()}
    kinds |= {i: "if" for i in cells if shown[i] == {mark} and all(map(is_number, cells[i]))}
    frame = _plain_frame(text, delimiter, mark, number, names, kinds) if delimiter else None
    if frame is None:
        frame = _text_frame(_data_rows(rows, source), names, source, delimiter is not None)
    frame.columns = pd.Index(names)
    if delimiter == ";":  # It suggests decimal commas, so a point is not taken for granted.
        marks = marks or {".", ","}
    frame.attrs = {"source": source, "header_row": number, "decimal_marks": marks}
    return frame


def _plain_frame(
    text: str, delimiter: str, mark: str, number: int, names: list[str], kinds: dict[int, str]
) -> pd.DataFrame | None:
    """Read a table with pandas. Return None unless every line below the header is a row of data.

    `number` is the header's row, `mark` the decimal mark, and `kinds` the dtype kinds that each
    column of numbers may have. A column that has not shown its decimal mark must be of integers.
    """
    content = io.BytesIO(encoded := text.encode())
    titles = list(islice(content, number))
    blank_end = sum(1 for _ in takewhile(b"\r\n".__contains__, reversed(encoded)))
    codes = np.frombuffer(encoded, np.uint8)[content.tell() : len(encoded) - blank_end]
    if "\0" in text or any(line.count(b'"') % 2 or b"\r" in line[:-2] for line in titles):
        return None
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                content,
                sep=delimiter,
                decimal=mark,
                header=None,
                dtype={i: object for i in range(len(names)) if i not in kinds},
                na_filter=False,
                skipinitialspace=True,
            )
    except ValueError:
        return None
    line_ends, delimiters = (np.count_nonzero(codes == ord(sign)) for sign in ("\n", delimiter))
    regular = frame.shape == (line_ends + 1, len(names)) and delimiters >= frame.size - len(frame)
    # A number in every row shows that none is empty or a note.
    if not regular or any(frame[i].dtype.kind not in kinds[i] for i in kinds):
        return None
    # A repeated header could pass for numbers, unless a column of numbers is headed by a word.
    if all(is_number(names[i]) for i in kinds):
        rows, numbers = np.arange(len(frame)), [readings(name)[mark == ","] for name in names]
        for i in kinds:
            rows = rows[np.isin(frame[i].to_numpy()[rows], numbers)]
        if len(rows):
            return None
    for i in set(frame) - kinds.keys():
        cells = frame[i].tolist()
        together = "".join(cells)
        if "'" in together or (
            together.split() != [together] and cells != [*map(str.strip, cells)]
        ):
            frame[i] = cells = [*map(unguard, cells)]
        if i and not names[i] and together:
            return None
        if not together.encode().isdigit() and _SUSPECT_LINE.search(
            "\n".join(["", *cells, ""]).lower()
        ):
            return None
    frame.index += number + 1
    return frame


def _data_rows(rows: Iterable[Row], source: str) -> list[Row]:
    """Return the rows of data, and warn of any others that hold numbers or follow the table."""
    (_, first), *body = rows
    header = [name.casefold() for name in header_names(first)]
    # A header of two plain numbers cannot be told from a row of counts.
    telling = set(header) if sorted(header) != ["0", "1"] else set()
    worded = [i for i, name in enumerate(header) if not is_number(name)]
    kept: list[Row] = []
    left_out: dict[str, list[int]] = {"totals or notes": [], "commented out with #": []}
    for number, cells in body:
        start = cells[0].removeprefix(COMMENT).strip().casefold()
        if start in telling and {start, *(c.strip().casefold() for c in cells[1:])} == telling:
            if [start, *(cell.strip().casefold() for cell in cells[1:])] != header:
                raise ValueError(
                    f"Row {number} of {source} repeats the header in another order. Give all rows "
                    "one order of columns."
                )
        elif cells[0].startswith(COMMENT):
            left_out["commented out with #"] += [number] * any(map(is_number, [start, *cells]))
        elif _is_summary([(header[i], cells[i].strip()) for i in worded if i < len(cells)]):
            left_out["totals or notes"].append(number)
        elif not (start.startswith("#") and _is_remark(cells)):
            kept.append((number, cells))
    while len(header) > 1 and kept and _is_remark(kept[-1][1]):
        left_out["totals or notes"].append(kept.pop()[0])
    for why, numbers in left_out.items():
        if numbers:
            warn(f"Left out row(s) {describe(sorted(numbers))} of {source}: {why}.")
    return kept


def _is_summary(cells: Sequence[tuple[str, str]]) -> bool:
    """Return whether a row is named by a word such as "total", given its headers and cells."""
    # Further right, "average" may just be a remark on a state.
    leading = [cell for name, cell in cells if cell and (name or not is_number(cell))][:1]
    ids = [cell for name, cell in cells if name in ID_HEADERS or OUTCOME_HEADER.fullmatch(name)]
    return any(map(_SUMMARY.fullmatch, leading + ids))


def _is_remark(cells: Sequence[str]) -> bool:
    """Return whether a row is only words: one cell, or several after a comment sign."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    data = any(is_number(cell) or re.match(ERROR_CELL, cell) for cell in filled)
    return not data and (len(filled) == 1 or cells[0].startswith("#"))


def _text_frame(rows: list[Row], names: list[str], source: str, delimited: bool) -> pd.DataFrame:
    """Return rows as text. A cell without a header is refused, as the sign of a shifted row."""
    width = len(names)
    check_size("The cells of the table", 8 * len(rows) * width, "Split the file.")
    unnamed = [i for i in range(1, width) if not names[i]]
    for number, cells in rows:
        for i in [*unnamed, *range(width, len(cells))]:
            cell = cells[i] if i < len(cells) else ""
            if is_number(cell) or (delimited and i >= width and cell.strip()):
                raise ValueError(
                    f"Row {number} of {source} has {describe(cell)} in column {i + 1}, which has "
                    "no header. Name that column, or look for a stray delimiter in the row."
                )
    # Only a row that ends before a column of labels could pass unnoticed.
    last = max((i for _, row in rows[:20] for i, c in enumerate(row) if is_number(c)), default=0)
    if delimited and not is_number(names[last]):
        for number in [number for number, cells in rows if len(cells) <= last][:1]:
            warn(f"Row {number} of {source} is short of cells. Check that none has slipped left.")
    table = [[*map(unguard, cells[:width]), *[""] * (width - len(cells))] for _, cells in rows]
    return pd.DataFrame(table, [number for number, _ in rows], range(width), dtype=object)
