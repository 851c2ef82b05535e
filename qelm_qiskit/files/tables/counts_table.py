"""A table with one row per state and one column per outcome, as a dataset."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from shlex import quote

import numpy as np

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.files.tables.frequencies import make_dataset
from qelm_qiskit.files.tables.misfits import (
    check_for_total_column,
    check_for_totals,
    check_for_unused_counts,
)
from qelm_qiskit.files.tables.numbers import is_number
from qelm_qiskit.files.tables.outcomes import (
    TOTAL_HEADERS,
    Outcomes,
    fitting_prefix,
    name_outcomes,
    numbered,
    outcome_columns,
    sort_key,
    spell,
)
from qelm_qiskit.files.tables.sheets import header_names
from qelm_qiskit.files.tables.table import Table, find_name
from qelm_qiskit.files.tables.text import ID_HEADERS
from qelm_qiskit.support.checks import Array, describe, warn

EXACT = "exact"
_TITLE_ROWS = 5


def header_score(names: Sequence[str], prefix: str | None, labels: Collection[str]) -> float:
    """Return how many outcomes a row would name, or a fraction if it may be no header at all."""
    headers = outcome_columns(names, prefix, labels) if len(names) > 1 else {}
    if len(headers) < 2:
        return 0
    with suppress(ValueError):
        if name_outcomes(list(headers.values())).evident:
            return len(headers)
    return len(headers) if _names_ids(names) or prefix else 1 - 1 / len(headers)


def table_dataset(
    table: Table,
    headers: dict[int, str],
    *,
    labels: Collection[str],
    prefix: str | None,
    shots: float | str | None,
    expected: Sequence[str] | None,
) -> Dataset:
    """Return the dataset in a table.

    Args:
        table: The rows.
        headers: The plain header of each column of outcomes.
        labels: The columns in which every cell must be a number.
        prefix: What the user said that those headers start with.
        shots: A number, the name of a column, or None.
        expected: The outcomes that the table must have, if they are known.
    """
    columns = _outcome_columns(table, headers, expected)
    order = list(columns.values())
    values = table.counts(order)
    required = {table.column(name) for name in labels if find_name(name, table.names)}
    shots_column = (
        table.column(shots) if isinstance(shots, str) else _shots_column(table, values, required)
    )
    row_shots: Array | float | None = None if isinstance(shots, str) else shots
    if row_shots is None and shots_column is not None:
        row_shots = _read_shots(table, shots_column)
    repeats = Counter(table.names)
    found = {
        name: table.labels(i, required=i in required)
        for i, name in enumerate(table.names)
        if i in required
        or (
            i not in {table.id_column, shots_column}
            and i not in headers
            and name
            and repeats[name] == 1
            and table.is_numeric(i)
        )
    }
    check_for_totals(table, values)
    if expected is None:
        check_for_total_column(table, columns, values)
        unasked = {name: found[name] for name in found if table.column(name) not in required}
        check_for_unused_counts(table, unasked, values, prefix)
    return make_dataset(
        values,
        row_shots,
        lambda row, column: table.place(row, None if column is None else order[column]),
        ids=table.ids,
        labels=found,
        outcomes=None if tuple(columns) == numbered(len(columns)) else list(columns),
    )


def _outcome_columns(
    table: Table, headers: dict[int, str], expected: Sequence[str] | None
) -> dict[str, int]:
    """Return the column of each outcome, in order of value."""
    subject = f"The header in row {table.header_number} of {table.source}"
    # A row above with text for every outcome may be the true header, so more proof is needed.
    above = table.titles[-1][1] if table.titles else ()
    rivalled = {i for i, cell in enumerate(above) if cell.strip()} >= headers.keys()
    has_words = _has_words(table, headers)
    try:
        outcomes = name_outcomes(list(headers.values()), expected or ())
    except ValueError as error:
        if has_words < rivalled:
            raise _no_header(table, headers) from None
        raise ValueError(f"{subject} {error}") from None
    if outcomes.evident + has_words <= rivalled:
        raise _no_header(table, headers)
    _check_for_second_header(table, headers, outcomes)
    columns: dict[str, int] = {}
    for name, column in zip(outcomes.names, headers, strict=True):
        if (first := columns.setdefault(name, column)) != column:
            raise ValueError(
                f"{subject} has a duplicate outcome: {table.names[first]!r} in column {first + 1} "
                f"and {table.names[column]!r} in column {column + 1}."
            )
    if outcomes.bits and not outcomes.evident:
        warn(
            f"{subject} is ambiguous: {describe(list(headers.values()))} were read as bit strings "
            "without their leading zeros. Restore those, or write numbers in hexadecimal (0xa)."
        )
    if expected is None:
        _check_for_gaps(subject, outcomes)
        return {name: columns[name] for name in sorted(columns, key=sort_key)}
    # A dataset made in Python may name its outcomes in any way.
    spelled = {name.casefold(): name for name in expected}
    if spelled.keys() != columns.keys():
        raise ValueError(
            f"{subject} must have the {len(expected)} outcomes expected, but it lacks "
            f"{spell(spelled.keys() - columns.keys(), outcomes.bits)} and adds "
            f"{spell(columns.keys() - spelled.keys(), outcomes.bits)}."
        )
    return {name: columns[folded] for folded, name in spelled.items()}


def _no_header(table: Table, headers: Collection[int]) -> ValueError:
    """Explain why a row of counts was the first that could be the header."""
    remedy = (
        "Head the outcomes with bit strings or numbers beside a column headed id, or give their "
        "prefix (--prefix)."
    )
    for number, cells in reversed(table.titles):
        names = header_names(cells)
        if all(i < len(names) and names[i] and not is_number(names[i]) for i in headers):
            if prefix := fitting_prefix([names[i] for i in headers]):
                remedy = f"Give their prefix, probably {prefix!r}: --prefix {quote(prefix)}"
            return ValueError(
                f"The header in row {number} of {table.source} must name outcomes such as 00, 01 "
                f"or 0, 1, got {describe(names)}. {remedy}"
            )
    return ValueError(
        f"Row {table.header_number} of {table.source} is the first that could be the header, "
        f"but it looks like a row of counts: {describe(table.names)}. {remedy}"
    )


def _check_for_second_header(table: Table, headers: Collection[int], outcomes: Outcomes) -> None:
    """Refuse a header that may be a numbered title, with the true one among the counts."""
    sure = _names_ids(table.names) or outcomes.padded
    for row in range(min(len(table), _TITLE_ROWS)):
        cells = [table.grid.cell(row, i).strip() for i in range(len(table.names))]
        try:
            rival = name_outcomes([*outcome_columns([cells[i] for i in headers], None).values()])
        except ValueError:
            continue
        # A few counts run 1, 2, 3 by chance, so a short row needs another sign.
        signs = _names_ids(cells) + (len(headers) > 3)
        distinct = len(set(rival.names)) == len(headers)
        if distinct and (rival.padded or (rival.evident and signs > sure)):
            raise ValueError(
                f"{table.source} must have one header, but both row {table.header_number}, "
                f"{describe(table.names)}, and row {table.grid.numbers[row]}, {describe(cells)}, "
                "name outcomes. Remove the one that is a title. If the second holds counts, "
                "write them without leading zeros, and head a column id."
            )


def _names_ids(names: Sequence[str]) -> bool:
    return any(name.casefold() in ID_HEADERS for name in names)


def _has_words(table: Table, headers: Collection[int]) -> bool:
    """Return whether the header has a cell that no row of data would have."""
    return any(
        name.casefold() in ID_HEADERS
        or (name and table.is_numeric(i) and not is_number(name, truth=True))
        or (name and i in headers and not is_number(name))
        for i, name in enumerate(table.names)
    )


def _check_for_gaps(subject: str, outcomes: Outcomes) -> None:
    """Warn of the odd missing outcome, whose header is likely to be mistyped."""
    if not all(name.isdecimal() for name in outcomes.names):
        return
    values = set(map(int, outcomes.names))
    span = range(2**outcomes.bits) if outcomes.bits else range(min(values), max(values) + 1)
    if 0 < span.stop - span.start - len(values) <= max(1, len(values) // 8):
        missing = spell([str(value) for value in span if value not in values], outcomes.bits)
        warn(f"{subject} has no column for the outcome(s) {missing}, which are left out.")


def _shots_column(table: Table, values: Array, labels: Collection[int]) -> int | None:
    # The total of a row of frequencies is not its shots.
    names = TOTAL_HEADERS if np.array_equal(values, np.rint(values)) else TOTAL_HEADERS[:1]
    found = [i for name in names for i in find_name(name, table.names)]
    return next((i for i in found if i not in labels), None)


def _read_shots(table: Table, column: int) -> Array | float:
    if all(cell.strip().lower() == EXACT for cell in set(table.grid.column(column))):
        return math.inf
    shots = table.counts([column])[:, 0]
    if (bad := (shots < 1) | (shots != np.rint(shots))).any():
        row = int(np.argmax(bad))
        raise ValueError(
            f"{table.place(row, column)} must hold a whole number of shots, got {shots[row]:g}."
        )
    return shots
