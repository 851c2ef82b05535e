"""The parameters of a circuit in a file, and their values from a file."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.files.tables.cells import is_workbook, read_plain_text
from qelm_qiskit.support.checks import Array, check_real_array, describe

_INPUT = re.compile(r"\binput\s+\w+(?:\s*\[[^\]]*\]\s*|\s+)(\w+)")
_COMMENT = re.compile(r"//.*|(?s:/\*.*?\*/)")


def in_declared_order(names: Sequence[str], path: PathLike) -> list[str]:
    """Sort a loaded circuit's parameters as its file declares them.

    That is the order which they had before Qiskit exported the circuit. After loading they are
    sorted as text, with `_x_10_` before `_x_2_`. A QPY file keeps the order by itself.
    """
    code = _COMMENT.sub("", Path(path).read_bytes().decode(errors="ignore"))
    places = {name: place for place, name in enumerate(_INPUT.findall(code))}
    return sorted(names, key=lambda name: places.get(name, len(places)))


def read_named(path: PathLike, names: Sequence[str]) -> dict[str, Array]:
    """Return those of the named columns that a table has, or the entries of a JSON object."""
    if Path(path).suffix.lower() != ".json":
        from qelm_qiskit.files.tables.labels import read_columns  # pandas is slow to import.

        return read_columns(path, names)
    try:
        entries = json.loads(read_plain_text(Path(path))).items()
    except (ValueError, AttributeError):
        raise ValueError(f"{str(path)!r} must be a JSON list or object of numbers.") from None
    return {name: check_real_array(repr(name), value).ravel() for name, value in entries}


def read_numbers(path: PathLike) -> Array | None:
    """Read a list or table of bare numbers: `.npy`, JSON, or text as NumPy saves or prints it.

    Returns:
        The numbers, or None if the file has names for its columns.
    """
    path = Path(path)
    source = repr(str(path))
    if path.suffix.lower() == ".npy":
        try:
            return check_real_array(source, np.load(path, allow_pickle=False))
        except (ValueError, EOFError):
            raise ValueError(f"{source} must be a NumPy array of finite real numbers.") from None
    if is_workbook(path):
        return None
    text = read_plain_text(path)
    if re.search(r"[^\W\deE]|(?<![\d.])[eE]", text) and not text.lstrip().startswith("["):
        return None
    if ";" in text:
        text = text.replace(",", ".")
    # A printed array wraps its rows, so brackets count for more than line ends.
    rows = re.findall(r"\[([^\[\]]*)\]", text) or text.splitlines()
    cells = [re.split(r"\s*[,;]\s*|\s+", row.strip().rstrip(",;")) for row in rows if row.strip()]
    try:
        numbers = np.array(cells, dtype=float)
    except ValueError:
        raise ValueError(
            f"{source} must hold rows of equally many numbers, got {describe(text.strip())}."
        ) from None
    return check_real_array(source, numbers)
