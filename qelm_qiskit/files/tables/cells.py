"""The cells of a CSV, TSV or Excel file, as rows of text."""

import codecs
import csv
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from qelm_qiskit.data.frames.numerals import as_text
from qelm_qiskit.files.tables.text import unguard

# A row's number as a spreadsheet shows it, and its cells.
Row: TypeAlias = tuple[int, list[str]]

# A comma comes last, since between the others it may be a decimal mark.
DELIMITERS = "\t;|,"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def decode(content: bytes, source: str, encoding: str | None) -> str:
    """Return the text of a file."""
    try:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{source} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8, or give its "
            "encoding (--encoding), such as cp1252 or utf-16."
        ) from None
    except (LookupError, TypeError):
        raise ValueError(f"encoding must be a name such as 'cp1252', got {encoding!r}.") from None


def read_plain_text(path: Path) -> str:
    """Return a file whose content is ASCII, whatever its comments and its byte order mark.

    On Windows, the shell's `>` writes UTF-16.
    """
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def split_rows(text: str, delimiter: str, source: str, strict: bool = True) -> Iterator[Row]:
    """Yield the rows that are not empty. Unless strict, a stray quotation mark is no error."""
    lines = (match[0] for match in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if "".join(cells).strip():
                yield number, cells
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"Row {number + 1} of {source} has a stray quotation mark: {error}."
            ) from None


def header_names(cells: list[str]) -> list[str]:
    """Return the names in a header, without padding or the comment sign that NumPy puts first."""
    first = cells[0].removeprefix("#") if cells[0].strip() != "#" else cells[0]
    return [unguard(cell) for cell in (first, *cells[1:])]


def is_workbook(path: Path) -> bool:
    """Return whether a file is an Excel workbook. Other spreadsheets are refused."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{str(path)!r} must be saved as .xlsx or CSV, got {path.suffix}.")
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """Return the rows that are not empty, for each sheet of a workbook."""
    from openpyxl import load_workbook

    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles, and features that hold no data.
        try:
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs record too small a range.
                rows = enumerate(([*map(as_text, row)] for row in sheet.values), 1)
                sheets[sheet.title] = [row for row in rows if "".join(row[1]).strip()]
        except Exception as error:  # The errors of the ZIP and XML readers pass through openpyxl.
            raise ValueError(f"{str(path)!r} is damaged, or no Excel workbook: {error}") from None
    return sheets
