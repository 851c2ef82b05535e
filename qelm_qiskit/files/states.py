"""Input states from a file."""

import re
import zipfile
from pathlib import Path

import numpy as np

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.files.tables.cells import (
    DELIMITERS,
    Row,
    decode,
    is_workbook,
    read_sheets,
    split_rows,
)
from qelm_qiskit.files.tables.text import COMMENT, ERROR_CELL, unguard
from qelm_qiskit.quantum.states import as_states
from qelm_qiskit.support.checks import Array, describe

_LABEL_CHARACTERS = set("01+-rl")
_SPELLING = str.maketrans({"i": "j", ",": ".", "\N{MINUS SIGN}": "-", " ": None})
# A spreadsheet's error is no comment, nor is a word that stands in the place of an amplitude.
_BAD_CELL = re.compile(rf"{ERROR_CELL}|#+[,;|\t]|#[^\s\d.+-][^\s,;|]*[,;|\t] *[\d.+-]")


def read_states(path: PathLike, encoding: str | None = None) -> Array:
    """Read density matrices `(n, d, d)` from a file.

    It may be an `.npy` array of kets or density matrices, an `.npz` file with such an array named
    `states`, as a saved dataset has, or a table with no header and one state per row: a label
    such as `0+`, or amplitudes such as `0.6, 0.8j`.
    """
    path = Path(path)
    source = repr(str(path))
    name = f"the states in {source}"
    if path.suffix.lower() in (".npy", ".npz"):
        return as_states(_load_array(path), name=name)
    if is_workbook(path):
        sheets = {title: rows for title, rows in read_sheets(path).items() if rows}
        if len(sheets) > 1:
            raise ValueError(f"{source} must have the states on its only sheet, got {[*sheets]}.")
        rows = [
            row for sheet in sheets.values() for row in sheet if not row[1][0].startswith(COMMENT)
        ]
    else:
        rows = _text_rows(decode(path.read_bytes(), source, encoding), source)
    return as_states(_parse_states(rows, source), name=name)


def _load_array(path: Path) -> Array:
    needed = f"{str(path)!r} must be a NumPy array of states, or hold one named 'states'"
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        with content:
            return content["states"]
    except KeyError:
        raise ValueError(f"{needed}, got a file without it.") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise ValueError(f"{needed}, got a file that is damaged or of another format.") from None


def _text_rows(text: str, source: str) -> list[Row]:
    lines = [_without_comment(line).strip(" ") for line in text.splitlines()]
    inside = "".join(map(str.strip, lines))
    delimiter = next((delimiter for delimiter in DELIMITERS if delimiter in inside), " ")
    return list(split_rows("\n".join(lines), delimiter, source))


def _without_comment(line: str) -> str:
    before, sign, after = line.partition("#")
    # Straight after a delimiter, the sign begins a cell unless a space follows.
    is_cell = before.endswith((",", ";", '"')) and not after.startswith(" ")
    return line if is_cell or _BAD_CELL.match(sign + after) else before


def _parse_states(rows: list[Row], source: str) -> list[str | Array]:
    # Columns that are empty in every row lie beside the states.
    used = {i for _, cells in rows for i, cell in enumerate(cells) if cell.strip()}
    states: list[str | Array] = []
    for number, row in rows:
        cells = [unguard(cell).lower() for cell in row[min(used) : max(used) + 1]]
        try:
            if len(cells) == 1 and _LABEL_CHARACTERS.issuperset(cells[0]):
                states.append(cells[0])
            else:
                first, second, *others = map(_amplitude, cells)
                states.append(np.array([first, second, *others]))
        except ValueError:
            raise ValueError(
                f"Line {number} of {source} must be a label such as 0+ or amplitudes such as "
                f"0.6, 0.8j, got {describe(row)}. Start a title or a header with '# '."
            ) from None
    return states


def _amplitude(cell: str) -> complex:
    """Read a complex number. No amplitude reaches a thousand, so any comma in it is decimal."""
    text = cell.rstrip(",").translate(_SPELLING)
    if "(" in text and "j" not in text:  # A spreadsheet may write -0.8 as (0.8).
        raise ValueError(f"The sign of {cell} is ambiguous.")
    return complex(text)
