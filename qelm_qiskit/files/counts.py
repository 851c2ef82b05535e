"""Reading counts from a file of any format."""

import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.frames.options import FrameOptions, check_names, find_name
from qelm_qiskit.data.frames.outcomes import numbered, own_names
from qelm_qiskit.quantum.states import StatesLike
from qelm_qiskit.support.checks import check_entries, describe


def read_counts(
    path: PathLike,
    states: StatesLike | None = None,
    *,
    injections: int | None = None,
    labels: str | Sequence[str] = (),
    prefix: str | None = None,
    shots: int | str | None = None,
    percent: bool | None = None,
    outcomes: int | Sequence[str] | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    register: str | Sequence[str] | None = None,
) -> Dataset:
    """Read counts from a table, a JSON file, a job's zip or a saved dataset.

    A table (CSV, TSV or `.xlsx`) is read as by `Dataset.from_frame`. JSON is a list of count
    dictionaries, or the result of a Sampler or of `backend.run`.

    Args:
        path: The file.
        states: The input state of each row, if they are known.
        injections: How many copies of its state each shot used. The default is 1, or what a
            saved dataset records.
        labels: Columns that the file must have, with a number in every row. They are never
            outcomes.
        prefix: What the header of every outcome starts with, such as `"n_"`.
        shots: The shots behind frequencies: a number, the name of a column, or `"exact"`. A column
            named `shots` is found without this.
        percent: Whether rows that sum to about 100 are percentages of those shots, or counts.
        outcomes: The outcomes that the file must have: how many, numbered from zero, or their
            names. Hexadecimal keys need it if the highest outcomes may not have occurred.
        id_column: The column that names the rows. The default is one headed `id`, `name`, `state`
            or `sample`, or else the first of text that differs in every row.
        sheet: The sheet of a workbook in which several hold a table.
        decimal: `"."` or `","`, where a number such as `1.234` leaves it open.
        encoding: The encoding of text that is not UTF-8.
        register: The classical register, in a result that has several. A list joins them, with
            the first in the lowest bits.
    """
    data = read_dataset(
        Path(path),
        states,
        injections=injections,
        labels=labels,
        prefix=prefix,
        shots=shots,
        percent=percent,
        outcomes=outcomes,
        id_column=id_column,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        register=register,
    )
    names = list(data.labels)
    for name in FrameOptions(labels).labels:
        if not (found := find_name(name, names)):
            raise ValueError(
                f"labels must be columns of {str(path)!r}, whose columns of numbers are "
                f"{describe(names)}, got {name!r}."
            )
        values = data.labels[names[found[0]]]
        check_entries(f"{name!r} in {str(path)!r}", values, np.isfinite(values), "a number")
    return data


def read_dataset(
    path: Path,
    states: StatesLike | None = None,
    *,
    injections: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    register: str | Sequence[str] | None = None,
    **keywords: Any,
) -> Dataset:
    """Do what `read_counts` does, but pass over `labels` that the file does not have."""
    options, suffix = FrameOptions(**keywords), path.suffix.lower()
    registers = None if register is None else check_names("register", register)
    # Only results need Qiskit and only tables need pandas, and both are slow to import.
    if suffix == ".npz" or _is_archive(path):
        data = _load_saved(path, options, keywords | {"sheet": sheet})
    elif suffix in (".json", ".zip"):
        from qelm_qiskit.files.results.documents import read_result

        data = read_result(path, options, registers, encoding)
    else:
        from qelm_qiskit.data.frames.layouts import needed_header
        from qelm_qiskit.files.tables.frame import read_frame
        from qelm_qiskit.files.tables.header import counts_header

        find, needed = partial(counts_header, options=options), needed_header(options)
        frame = read_frame(path, find, needed, options, sheet=sheet, encoding=encoding)
        keywords["labels"] = [name for name in options.labels if find_name(name, list(frame))]
        data = Dataset.from_frame(frame, **keywords)
    known = {"states": states, "injections": injections}
    changes = {name: value for name, value in known.items() if value is not None}
    return data.replace(**changes) if changes else data


def _load_saved(path: Path, options: FrameOptions, given: dict[str, Any]) -> Dataset:
    for name in ("shots", "percent", "prefix", "sheet"):
        if given.get(name) is not None:
            raise ValueError(f"{name} must be left out for a saved dataset, got {given[name]!r}.")
    data = Dataset.load(path)
    if isinstance(data, ArrayDataset):
        return data
    own = data.outcomes or numbered(data.num_outcomes)
    wanted = options.outcomes or own
    named = np.iterable(given.get("outcomes"))
    if len(wanted) != len(own) or (named and {*own_names(wanted)} != {*own_names(own)}):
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
