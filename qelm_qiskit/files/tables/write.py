"""Writing datasets and estimates as tables."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from qelm_qiskit.data.archive import PathLike, atomic_write
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.frames.options import EXACT
from qelm_qiskit.data.frames.outcomes import (
    DEFAULT_PREFIX,
    is_numeral,
    name_outcomes,
    numbered,
    outcome_columns,
)
from qelm_qiskit.files.tables.text import guard
from qelm_qiskit.support.checks import check_choice, check_type, describe

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_MAX_SHEET_ROWS, _MAX_SHEET_COLUMNS = 2**20, 2**14


def write_table(data: Dataset, path: PathLike) -> None:
    """Write a dataset as a `.csv`, `.tsv` or `.xlsx` table that `read_counts` reads back.

    The columns are `id`, the labels, `shots` and the outcomes. States and provenance are left out:
    `Dataset.save` keeps those. Text that a spreadsheet would take for a formula gets an apostrophe
    in front, which `read_counts` takes off again.
    """
    check_type("data", data, Dataset)
    suffix = check_choice("The suffix of path", Path(path).suffix.lower(), [*_DELIMITERS, ".xlsx"])
    names = list(data.labels)
    for name in names:
        if name.casefold() in ("", "id", "shots") or outcome_columns([name], None):
            raise ValueError(
                f"A label must not be named like the ids, the shots or an outcome, got {name!r}."
            )
    header = [
        "id",
        *names,
        "shots",
        *_outcome_headers(data.outcomes or numbered(data.num_outcomes)),
    ]
    shots = [EXACT] * len(data) if data.exact else data.shots.tolist()
    columns = [row_ids(data), *(values.tolist() for values in data.labels.values()), shots]
    table = data.frequencies if data.counts is None else data.counts
    rows = ([*start, *counts.tolist()] for *start, counts in zip(*columns, table, strict=True))
    if suffix == ".xlsx" and (len(data) >= _MAX_SHEET_ROWS or len(header) > _MAX_SHEET_COLUMNS):
        raise ValueError(
            f"path must be a .csv file for {len(data):,} rows of {len(header):,} columns, "
            "which no Excel sheet can hold."
        )
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            _write_workbook(file, header, rows)
        else:
            file.writelines(line.encode() for line in csv_lines(header, rows, _DELIMITERS[suffix]))


def _outcome_headers(names: Sequence[str]) -> list[str]:
    """Return headers that read back as these outcomes."""
    if len(names) > 1 and len(names).bit_count() == 1 and tuple(names) == numbered(len(names)):
        return [f"{k:0{len(names).bit_length() - 1}b}" for k in range(len(names))]
    if not all(map(is_numeral, names)):
        return [DEFAULT_PREFIX + name for name in names]
    with suppress(ValueError):
        if name_outcomes(names).names == list(names):
            return list(names)
    # Numbers such as 1, 10 and 11 would pass for bit strings.
    return [
        hex(int(name)) if name.isdecimal() and name == str(int(name)) else name for name in names
    ]


def row_ids(data: Dataset) -> list[Any]:
    """Return each row's id, or else its index."""
    return list(range(len(data))) if data.ids is None else data.ids.tolist()


def csv_lines(
    header: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str = ","
) -> Iterator[str]:
    """Yield the lines of a CSV file, with numbers in full and text guarded."""
    line = io.StringIO()
    # The writer quotes only the line ends that it uses itself, so it is told to use both.
    writer = csv.writer(line, delimiter=delimiter, lineterminator="\r\n")
    for row in _guarded(header, rows):
        line.seek(0)
        line.truncate()
        writer.writerow(row)
        yield line.getvalue().removesuffix("\r\n") + "\n"


def _guarded(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
    yield [guard(name) for name in header]
    for row in rows:
        yield [x if type(x) is int else _guarded_cell(x) for x in row]


def _guarded_cell(cell: str | float) -> str | float | None:
    return guard(cell) if isinstance(cell, str) else cell if math.isfinite(cell) else None


def _write_workbook(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook()
    page = book.create_sheet("counts")
    book.remove(book.worksheets[0])
    for number, row in enumerate(_guarded(header, rows), 1):
        for column, value in enumerate(row, 1):
            try:
                cell = page.cell(number, column, value)
            except IllegalCharacterError:
                raise ValueError(
                    f"Text in a workbook must have no control characters, got {describe(value)}."
                ) from None
            if isinstance(value, str):
                cell.data_type, cell.number_format = "s", "@"
    book.save(file)
