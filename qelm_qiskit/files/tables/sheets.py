"""The cells of a CSV, TSV or Excel file, and the row among them that is the header."""

import csv
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple, TypeAlias

from qelm_qiskit.files.tables.grid import Grid, Row
from qelm_qiskit.files.tables.numbers import Typed, is_number
from qelm_qiskit.files.tables.text import unguard

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_DELIMITERS = "\t;|,"
_SEARCHED_ROWS = 200

# How many of the wanted columns a row would name, if it were the header. Below 1, it could as
# well be a title or a row of data.
HeaderScore: TypeAlias = Callable[[Sequence[str]], float]


class Sheet(NamedTuple):
    """A header, and the rows around it that are not empty. A workbook has no delimiter."""

    source: str
    titles: list[Row]
    header: Row
    body: Grid
    delimiter: str | None

    @classmethod
    def split(cls, source: str, rows: Iterator[Row], index: int, delimiter: str | None) -> "Sheet":
        """Split rows at the index of the header."""
        *titles, header = islice(rows, index + 1)
        return cls(source, titles, header, Grid.from_rows(rows, len(header[1])), delimiter)


def header_names(cells: Sequence[str]) -> list[str]:
    """Return the names in a header, without padding or the comment sign that NumPy puts first."""
    first = cells[0].removeprefix("#") if cells[0].strip() != "#" else cells[0]
    return [unguard(cell) for cell in (first, *cells[1:])]


def read_sheet(
    path: Path, score: HeaderScore, wanted: str, *, sheet: str | None, encoding: str | None
) -> Sheet:
    """Find the table in a file.

    Args:
        path: The file.
        score: Recognises the header.
        wanted: Describes that header, for the error if there is none.
        sheet: The name of the sheet, in a workbook.
        encoding: The encoding of text. The default is UTF-8.
    """
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{str(path)!r} must be saved as .xlsx or CSV, got {path.suffix}.")
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    found = _workbook(path, score, sheet) if is_workbook else _delimited(path, score, encoding)
    if found is None:
        raise ValueError(f"{str(path)!r} must have a header row with {wanted}, but none was found.")
    return found


def read_text(path: Path, encoding: str | None) -> str:
    """Return the text of a file."""
    try:
        return path.read_bytes().decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{str(path)!r} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8, or give its "
            "encoding (--encoding), such as cp1252 or utf-16."
        ) from None
    except LookupError:
        raise ValueError(f"encoding must be a name such as 'cp1252', got {encoding!r}.") from None


def _find_header(rows: Sequence[Row], score: HeaderScore) -> tuple[float, int]:
    """Return the header's score, which is zero if there is none, and its index."""
    for index, (_, cells) in enumerate(rows[:_SEARCHED_ROWS]):
        if points := score(header_names(cells)):
            following = [row for _, row in rows[index + 1 : index + 10]]
            if points < 1 and any(score(header_names(row)) >= 1 for row in following):
                continue
            below = [sum(map(is_number, row)) for row in following]
            # A title may hold numbers too, but is narrower than the table. An index has no name.
            if sum(bool(cell.strip()) for cell in cells) + 1 >= median_low(below or [0]):
                return points, index
    return 0, 0


def _delimited(path: Path, score: HeaderScore, encoding: str | None) -> Sheet | None:
    lines = io.StringIO(read_text(path, encoding), newline="")

    def rows(delimiter: str, strict: bool) -> Iterator[Row]:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        number = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise ValueError(
                    f"Row {number} of {str(path)!r} has a stray quotation mark: {error}."
                ) from None

    headers = {
        delimiter: _find_header(list(islice(rows(delimiter, False), _SEARCHED_ROWS + 10)), score)
        for delimiter in _DELIMITERS
    }
    delimiter = max(headers, key=lambda delimiter: headers[delimiter][0])
    points, index = headers[delimiter]
    return Sheet.split(repr(str(path)), rows(delimiter, True), index, delimiter) if points else None


def _workbook(path: Path, score: HeaderScore, name: str | None) -> Sheet | None:
    pages = _read_pages(path)
    if name is not None:
        titles = [title for title in pages if title.strip().casefold() == name.strip().casefold()]
        if not titles:
            raise ValueError(f"sheet must be one of {list(pages)} in {str(path)!r}, got {name!r}.")
        pages = {titles[0]: pages[titles[0]]}
    tables = {}
    for title, rows in pages.items():
        points, index = _find_header(rows, score)
        if points:
            source = f"sheet {title!r} of {str(path)!r}"
            tables[title] = Sheet.split(source, iter(rows), index, None)
    if len(tables) > 1:
        raise ValueError(
            f"{str(path)!r} has a table on each of the sheets {list(tables)}. "
            "Choose one with sheet (--sheet, or --labels-sheet for labels)."
        )
    return next(iter(tables.values()), None)


def _read_pages(path: Path) -> dict[str, list[Row]]:
    from openpyxl import load_workbook

    pages: dict[str, list[Row]] = {}
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles, and features that hold no data.
        try:
            for page in load_workbook(file, read_only=True, data_only=True).worksheets:
                page.reset_dimensions()  # Some programs record too small a range.
                rows = (tuple(map(_cell_text, row)) for row in page.iter_rows(values_only=True))
                pages[page.title] = [
                    row for row in enumerate(rows, 1) if any(map(str.strip, row[1]))
                ]
        except Exception as error:  # The errors of the ZIP and XML readers pass through openpyxl.
            raise ValueError(f"{str(path)!r} is damaged, or no Excel workbook: {error}") from None
    return pages


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else Typed(value)
    return "" if value is None else str(value)
