"""Reading named columns from a table, and pairing its rows with those of the counts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.frames.columns import Columns
from qelm_qiskit.data.frames.options import FrameOptions, find_name
from qelm_qiskit.files.tables.cells import Row, header_names
from qelm_qiskit.files.tables.frame import read_frame
from qelm_qiskit.files.tables.header import spans_table
from qelm_qiskit.support.checks import Array, describe, warn


def read_columns(path: PathLike, names: Sequence[str]) -> dict[str, Array]:
    """Return those of the named columns that a table has. Each must be all numbers."""
    return _named_columns(Path(path), names)[1]


def add_labels(
    data: Dataset,
    path: PathLike,
    names: Sequence[str],
    *,
    id_column: str | None = None,
    **options: Any,
) -> Dataset:
    """Return a dataset with those of the named columns that another table has as labels.

    Rows are matched by id where both have ids. Otherwise they are matched by order, with a warning
    if either has something like ids.

    Args:
        data: The counts.
        path: The table of labels.
        names: The columns to look for.
        id_column: The column that names the rows, in whichever of the two has it. With it, rows
            are never matched by order.
        **options: `sheet`, `decimal` and `encoding`, as for `read_counts`.
    """
    table, columns = _named_columns(Path(path), names, id_column, **options)
    own = id_column if id_column and find_name(id_column, table.names) else None
    found = table.id_column(own, [table.index(name) for name in columns])
    their_ids = None if found is None else table.text(found)
    ids = None if data.ids is None else data.ids.tolist()
    if id_column and id_column in data.labels:  # A saved dataset may hold it as a label.
        ids = [f"{value:.17g}" for value in data.labels[id_column]]
    if ids is not None and their_ids is not None:
        order = _order_by_id(ids, their_ids, table.source)
        columns = {name: values[order] for name, values in columns.items()}
        if id_column is None:  # The ids may be no more than each file's own row numbers.
            _compare_serial_numbers(data, table, names, order)
    elif id_column is not None:
        raise ValueError(
            f"id_column (--id-column) needs ids in both files to match their rows, got no "
            f"{id_column!r} or other ids in {'the counts' if ids is None else table.source}."
        )
    else:
        _check_order(data, table, names, ids is not None or their_ids is not None)
    kept = their_ids if ids is None else ids
    return data.replace(labels={**data.labels, **columns}, ids=kept)


def _order_by_id(ids: list[str], found: list[str], source: str) -> list[int]:
    if ids == found:
        return list(range(len(ids)))
    repeats = Counter(found)
    if unmatched := [name for name in ids if repeats[name] != 1]:
        raise ValueError(
            f"{source} must have one row for each id of the counts, got "
            f"{repeats[unmatched[0]]} for {unmatched[0]!r}."
        )
    row = {name: i for i, name in enumerate(found)}
    return [row[name] for name in ids]


def _check_order(data: Dataset, table: Columns, names: Sequence[str], has_ids: bool) -> None:
    """Refuse to pair rows by order against the evidence, and warn where ids go unused."""
    if len(table) != len(data):
        raise ValueError(
            f"{table.source} must have a row for each of the {len(data)} rows of counts, "
            f"got {len(table)}."
        )
    shared, others = _compare_serial_numbers(data, table, names, slice(None))
    if not shared and (others or has_ids):
        warn(
            f"The rows of {table.source} were matched to the counts by order, because ids were "
            "not found in both. Check the order, or give both a column of ids (--id-column)."
        )


def _compare_serial_numbers(
    data: Dataset, table: Columns, names: Sequence[str], order: list[int] | slice
) -> tuple[set[str], set[str]]:
    """Refuse a pairing that a column of both contradicts. Return those of both, and of one."""
    numbers = table.labels((), ())
    ours, theirs = _serial_numbers(data.labels, names), _serial_numbers(numbers, names)
    for name in ours.keys() & theirs.keys():
        if not np.array_equal(ours[name], theirs[name][order]):
            raise ValueError(
                f"The rows of {table.source} cannot be matched to the counts by order or by their "
                f"ids, because the column {name!r} differs between them. If it names the rows, "
                "give it as id_column (--id-column)."
            )
    return ours.keys() & theirs.keys(), ours.keys() ^ theirs.keys()


def _serial_numbers(columns: Mapping[str, Array], names: Sequence[str]) -> dict[str, Array]:
    """Return the columns, other than those named, with a different whole number in each row."""
    return {
        name.casefold(): values
        for name, values in columns.items()
        if not find_name(name, names)
        and np.array_equal(values, np.rint(values))
        and len(np.unique(values)) == len(values)
    }


def _named_columns(
    path: Path,
    names: Sequence[str],
    id_column: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> tuple[Columns, dict[str, Array]]:
    def find_header(rows: Sequence[Row], source: str) -> int | None:
        for index, (_, cells) in enumerate(rows):
            headers = header_names(cells)
            if any(find_name(name, headers) for name in names) and spans_table(rows, index):
                return index
        return None

    options = FrameOptions(id_column=id_column, decimal=decimal)
    needed = f"a column among {describe(list(names))}"
    frame = read_frame(path, find_header, needed, options, sheet=sheet, encoding=encoding)
    table = Columns(frame, decimal)
    found = [name for name in names if find_name(name, table.names)]
    return table, {name: table.numbers([table.index(name)], "a number")[:, 0] for name in found}
