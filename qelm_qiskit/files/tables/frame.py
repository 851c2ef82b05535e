"""The table in a file as a data frame: from pandas if its lines are regular, or else from `csv`."""

import io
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
from qelm_qiskit.files.tables.rows import check_alignment, data_rows
from qelm_qiskit.files.tables.text import unguard
from qelm_qiskit.support.checks import check_size, check_type

# Given the first rows of a file and its name, returns the index of the header, if there is one.
FindHeader: TypeAlias = Callable[[Sequence[Row], str], int | None]

_SEARCHED_ROWS, _SAMPLED_ROWS = 200, 30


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
    frame = _regular_frame(text, delimiter, mark, number, names, kinds) if delimiter else None
    lengths = None
    if frame is None:
        frame, lengths = _ragged_frame(list(rows)[1:], len(names))
    frame = data_rows(frame, names, source)
    check_alignment(frame, names, source, lengths if delimiter else None)
    if frame.shape[1] > len(names):
        frame = frame.iloc[:, : len(names)]
    for i in [
        i for i, dtype in frame.dtypes.items() if dtype.kind == "O" and not is_number(names[i])
    ]:
        together = "".join(frame[i].tolist())
        if "'" in together or together.split() != [together]:
            frame[i] = frame[i].map(unguard)
    frame.columns = pd.Index(names)
    if delimiter == ";":  # It suggests decimal commas, so a point is not taken for granted.
        marks = marks or {".", ","}
    frame.attrs = {"source": source, "header_row": number, "decimal_marks": marks}
    return frame


def _regular_frame(
    text: str, delimiter: str, mark: str, number: int, names: list[str], kinds: dict[int, str]
) -> pd.DataFrame | None:
    """Read the lines below the header with pandas, if each is one full row.

    `number` is the header's row, `mark` the decimal mark, and `kinds` the dtype kinds that each
    column of numbers may have: integers only, unless it has shown its decimal mark. Any other
    column is read as text.
    """
    content = io.BytesIO(encoded := text.encode())
    titles = list(islice(content, number))
    blank_end = sum(1 for _ in takewhile(b"\r\n".__contains__, reversed(encoded)))
    body = np.frombuffer(encoded, np.uint8)[content.tell() : len(encoded) - blank_end]
    line_ends, delimiters = (np.count_nonzero(body == ord(sign)) for sign in ("\n", delimiter))
    spare = delimiters - (line_ends + 1) * (len(names) - 1)
    odd_titles = any(line.count(b'"') % 2 or b"\r" in line[:-2] for line in titles)
    if spare < 0 or (spare and '"' not in text) or odd_titles or "\0" in text:
        return None
    # For text with a dtype, pandas looks for repeats, which is wasted on ids.
    ids = [i for i, name in enumerate(names) if name.casefold() in ID_HEADERS]
    texts = {i: object for i in range(len(names)) if i not in kinds and i not in ids}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                content,
                sep=delimiter,
                decimal=mark,
                header=None,
                dtype=texts or None,  # Even an empty dictionary costs time for each column.
                converters=dict.fromkeys(ids, str),
                na_filter=False,
                skipinitialspace='"' in text,  # It is slow, and matters only before a quote.
            )
    except ValueError:
        return None
    if frame.shape != (line_ends + 1, len(names)):
        return None
    found = [dtype.kind for dtype in frame.dtypes]
    if (fitting := {i: kinds[i] for i in kinds if found[i] in kinds[i]}) != kinds:
        return _regular_frame(text, delimiter, mark, number, names, fitting)
    # A repeated header could pass for numbers, unless a column of numbers is headed by a word.
    if kinds and all(is_number(names[i]) for i in kinds):
        rows, numbers = np.arange(len(frame)), [readings(name)[mark == ","] for name in names]
        for i in kinds:
            rows = rows[np.isin(frame[i].to_numpy()[rows], numbers)]
        if len(rows):
            return _regular_frame(text, delimiter, mark, number, names, {})
    for i in ids:
        frame[i] = frame[i].astype(object)
    frame.index += number + 1
    return frame


def _ragged_frame(rows: list[Row], width: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return rows of text as a frame, and the number of cells that each had."""
    lengths = pd.Series([len(row) for _, row in rows], [number for number, _ in rows], int)
    width = max(width, lengths.max() if rows else 0)
    check_size("The cells of the table", 8 * len(rows) * int(width), "Split the file.")
    full = [row if len(row) == width else row + [""] * (width - len(row)) for _, row in rows]
    return pd.DataFrame(full, lengths.index, range(width), dtype=object), lengths
