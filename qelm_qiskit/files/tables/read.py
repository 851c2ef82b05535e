"""Reading counts from a file of any format."""

import math
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.files.tables.counts_table import EXACT, header_score, table_dataset
from qelm_qiskit.files.tables.json_counts import json_dataset
from qelm_qiskit.files.tables.outcomes import numbered, outcome_columns
from qelm_qiskit.files.tables.sheets import header_names, read_sheet
from qelm_qiskit.files.tables.table import Table
from qelm_qiskit.quantum.states import StatesLike
from qelm_qiskit.support.checks import MAX_MEASURED_BITS, check_integer, check_shots, describe


def read_counts(
    path: PathLike,
    states: StatesLike | None = None,
    *,
    injections: int | None = None,
    labels: str | Sequence[str] = (),
    prefix: str | None = None,
    shots: int | str | None = None,
    outcomes: int | Sequence[str] | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    register: str | None = None,
) -> Dataset:
    """Read counts from a table, a JSON file or a saved dataset.

    A table (CSV, TSV or `.xlsx`) has one row per state. Its outcomes are the columns headed by a
    bit string or a number, in order of value; its other numeric columns become `labels`. JSON is
    a list of count dictionaries, or a Sampler's result.

    Args:
        path: The file.
        states: The input state of each row, if they are known.
        injections: How many copies of its state each shot used. The default is 1, or what a
            saved dataset records.
        labels: Columns that are never outcomes, and that must have a number in every row.
        prefix: What the header of every outcome starts with, such as `"n_"`.
        shots: The shots behind frequencies: a number, the name of a column, or `"exact"`. A column
            named `shots` is found without this.
        outcomes: The outcomes that the file must have: how many, numbered from zero, or their
            names. Hexadecimal keys need it if the highest outcomes may not have occurred.
        id_column: The column that names the rows. The default is one headed `id`, `name`, `state`
            or `sample`, or else the first of text that differs in every row.
        sheet: The sheet of a workbook in which several hold a table.
        decimal: `"."` or `","`, where a number such as `1.234` leaves it open.
        encoding: The encoding of text that is not UTF-8.
        register: The classical register, in a result that has several.
    """
    path = Path(path)
    labels = [labels] if isinstance(labels, str) else labels
    expected, given = _expected(outcomes), _shots(shots)
    suffix = path.suffix.lower()
    if suffix == ".json":
        if isinstance(given, str):
            raise ValueError(f"shots must be a number or 'exact' for JSON, got {shots!r}.")
        data = json_dataset(
            path,
            shots=given,
            expected=expected,
            id_column=id_column,
            register=register,
            encoding=encoding,
        )
    elif suffix == ".npz" or _is_archive(path):
        data = _load_saved(path, outcomes, shots=shots, prefix=prefix, sheet=sheet)
    else:
        score = partial(header_score, prefix=prefix, labels=labels)
        wanted = f"two or more outcomes that start with {prefix!r}"
        if not prefix:
            wanted = "outcomes such as 00, 01 or 0, 1 (for others, give their prefix: --prefix)"
        cells = read_sheet(path, score, wanted, sheet=sheet, encoding=encoding)
        headers = outcome_columns(header_names(cells.header[1]), prefix, labels)
        table = Table(cells, headers, decimal, id_column)
        data = table_dataset(
            table, headers, labels=labels, prefix=prefix, shots=given, expected=expected
        )
    known = {"states": states, "injections": injections}
    changes = {name: value for name, value in known.items() if value is not None}
    return data.replace(**changes) if changes else data


def _load_saved(path: Path, outcomes: int | Sequence[str] | None, **unused: Any) -> Dataset:
    for name, value in unused.items():
        if value is not None:
            raise ValueError(f"{name} must be left out for a saved dataset, got {value!r}.")
    data = Dataset.load(path)
    own = data.outcomes or numbered(data.num_outcomes)
    wanted = _expected(outcomes) or own
    named = isinstance(outcomes, list | tuple)
    if len(wanted) != len(own) or (named and set(wanted) != set(own)):
        raise ValueError(
            f"{str(path)!r} must have the {len(wanted)} outcomes expected, {describe(wanted)}, "
            f"got {len(own)}: {describe(own)}."
        )
    return data


def _is_archive(path: Path) -> bool:
    """Recognise a dataset that was saved under any name."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "header.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _expected(outcomes: int | Sequence[str] | None) -> tuple[str, ...] | None:
    if outcomes is None:
        return None
    if isinstance(outcomes, list | tuple):
        return tuple(map(str, outcomes))
    return numbered(check_integer("outcomes", outcomes, 2, 2**MAX_MEASURED_BITS))


def _shots(shots: int | str | None) -> float | str | None:
    if shots is None or isinstance(shots, str):
        return math.inf if shots == EXACT else shots
    return check_shots(shots)
