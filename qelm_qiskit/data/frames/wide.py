"""A table with one row per state and one column per outcome."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from qelm_qiskit.data.frames.columns import Columns
from qelm_qiskit.data.frames.frequencies import as_counts, check_cells, is_whole
from qelm_qiskit.data.frames.options import EXACT, FrameOptions, find_name
from qelm_qiskit.data.frames.outcomes import (
    OUTCOME_HEADER,
    STARTS_WITH_NUMBER,
    TOTAL_HEADERS,
    Outcomes,
    has_bit_strings,
    is_numeral,
    name_outcomes,
    own_names,
    plain_outcome,
    sort_key,
    spell,
)
from qelm_qiskit.support.checks import MAX_SHOTS, Array, describe, warn

TRANSPOSED = (
    "seems to be transposed, with a row for each outcome and a column for each state. Swap its "
    "rows and columns."
)


def wide_counts(
    table: Columns, headers: dict[int, str], options: FrameOptions
) -> tuple[Array, Sequence[str], dict[str, Any]]:
    """Return the counts, their outcomes, and the ids and labels, given the outcomes' headers."""
    columns = _ordered(table, headers, options.outcomes)
    order = list(columns.values())
    values = table.counts(order)
    id_column = table.id_column(options.id_column, headers)
    shots_column, shots = read_shots(table, values, options)
    labels = table.labels(options.labels, {id_column, shots_column, *headers})
    # A column of shots shows that rows are states. A total can be taken either way.
    has_shots = (
        shots_column is not None and table.names[shots_column].lower() not in TOTAL_HEADERS[1:]
    )
    if not has_shots and options.id_column is None:
        _check_orientation(table, headers, values, options)
    _check_for_totals(table, columns, values, options.outcomes is None)
    if options.outcomes is None:
        _check_for_unused_counts(table, labels, values, options)
    counts = as_counts(
        values,
        shots,
        options.percent,
        lambda row, column: table.place(row, None if column is None else order[column]),
    )
    ids = None if id_column is None else table.text(id_column)
    return counts, list(columns), {"ids": ids, "labels": labels}


def read_outcomes(subject: str, spelled: list[str], expected: Sequence[str] | None) -> Outcomes:
    """Name the outcomes in a header or a column, and warn if their base is in doubt."""
    try:
        outcomes = name_outcomes(spelled, own_names(expected or ()))
    except ValueError as error:
        raise ValueError(f"{subject} {error}") from None
    if (outcomes.bits or 0) > 1 and not outcomes.evident:
        warn(
            f"{subject} is ambiguous: {describe(spelled)} were read as bit strings without their "
            "leading zeros. Restore those, or write numbers in hexadecimal (0xa)."
        )
    return outcomes


def read_shots(
    table: Columns, values: Array, options: FrameOptions
) -> tuple[int | None, Array | float | None]:
    """Return the column of shots, and the shots of all rows or of each, where they are known."""
    column: int | None
    if isinstance(options.shots, str):
        column = table.index(options.shots)
    else:
        # The total of a row of frequencies is not its shots.
        counted = is_whole(values[0]).all() and is_whole(values).all()
        names = TOTAL_HEADERS if counted else TOTAL_HEADERS[:1]
        unasked = [name for name in names if not find_name(name, options.labels)]
        column = next((i for name in unasked for i in find_name(name, table.names)), None)
        if column is None or options.shots is not None:
            return column, options.shots
    if table.text(column, slice(1))[0].lower() == EXACT and len({*table.text(column)}) == 1:
        return column, math.inf
    shots = table.counts([column])
    valid = (shots >= 1) & (shots <= MAX_SHOTS) & is_whole(shots)
    check_cells(shots, valid, "a whole number of shots", lambda row, _: table.place(row, column))
    return column, shots[:, 0]


def _ordered(
    table: Columns, headers: dict[int, str], expected: Sequence[str] | None
) -> dict[str, int]:
    """Return the column of each outcome, in order of value or as expected."""
    subject = table.header
    outcomes = read_outcomes(subject, list(headers.values()), expected)
    columns: dict[str, int] = {}
    for name, column in zip(outcomes.names, headers, strict=True):
        if (first := columns.setdefault(name, column)) != column:
            raise ValueError(
                f"{subject} has a duplicate outcome: {table.names[first]!r} in column {first + 1} "
                f"and {table.names[column]!r} in column {column + 1}."
            )
    if expected is not None:
        names = own_names(expected)
        if set(names) != columns.keys():
            raise ValueError(
                f"{subject} must have the {len(names)} outcomes expected, but it lacks "
                f"{spell(names - columns.keys(), outcomes.bits)} and adds "
                f"{spell(columns.keys() - names, outcomes.bits)}."
            )
        return {given: columns[name] for given, name in zip(expected, names, strict=True)}
    if all(map(str.isdecimal, columns)):  # The odd gap is likely to be a mistyped header.
        found = set(map(int, columns))
        span = range(2**outcomes.bits) if outcomes.bits else range(min(found), max(found) + 1)
        if 0 < span.stop - span.start - len(found) <= max(1, len(found) // 8):
            missing = spell([str(value) for value in span if value not in found], outcomes.bits)
            warn(f"{subject} has no column for the outcome(s) {missing}, which are left out.")
    return {name: columns[name] for name in sorted(columns, key=sort_key)}


def _check_orientation(
    table: Columns, headers: Collection[int], values: Array, options: FrameOptions
) -> None:
    """Refuse a table whose rows look more like outcomes than its columns do."""
    sure = bool(options.prefix) or has_bit_strings([table.names[i] for i in headers])
    # States often have equal shots. Outcomes have equal totals only by chance, among few counts.
    down, across = values.sum(axis=0), values.sum(axis=1)
    equal = np.allclose(down, 1, atol=1e-3) or (down[0] >= 100 and not np.ptp(down))
    transposed = not sure and equal and np.ptp(across) > 1e-3 and np.ptp(values, axis=1).any()
    for i, name in enumerate(table.names):
        if i not in headers and not find_name(name, options.labels):
            cells = table.text(i, slice(64))
            if len({*cells}) == len(cells) > 1 and not any("." in cell for cell in cells):
                leading = not any(table.names[:i]) and is_numeral(plain_outcome(cells[1]))
                named = leading and OUTCOME_HEADER.fullmatch(name)
                transposed = transposed or named or (not sure and has_bit_strings(cells))
    if transposed:
        raise ValueError(
            f"{table.source} {TRANSPOSED} If its rows are states after all, give the column that "
            "names them as id_column (--id-column), or add a column named shots."
        )


def _check_for_totals(table: Columns, columns: dict[str, int], values: Array, named: bool) -> None:
    """Refuse a first or last row that adds up the others, and a named outcome that does."""
    sums = values.sum(axis=0)
    for row in (0, len(table) - 1):
        if len(table) > 2 and values[row].sum() > 10 and np.allclose(2 * values[row], sums):
            raise ValueError(
                f"{table.place(row)} is the sum of all other rows, so it cannot be a state. "
                "Remove it, or name it total."
            )
    name = list(columns)[largest := int(values[0].argmax())]
    beyond_chance = named and len(columns) > 2 and len(table) > 1 and name[0].isalpha()
    if beyond_chance and (2 * values[:, largest] == values.sum(axis=1)).all():
        raise ValueError(
            f"The column {table.names[columns[name]]!r} of {table.source} is the sum of the other "
            "outcomes in every row, so it cannot be one itself. Remove it, or name it total."
        )


def _check_for_unused_counts(
    table: Columns, labels: dict[str, Array], values: Array, options: FrameOptions
) -> None:
    """Point out columns that are headed nearly like outcomes, and that hold counts."""
    prefix = (options.prefix or "").strip().casefold()
    names = [
        name
        for name, column in labels.items()
        if (name.casefold().startswith(prefix) if prefix else STARTS_WITH_NUMBER.match(name))
        and not (find_name(name, options.labels) or name.casefold().endswith(TOTAL_HEADERS))
        and np.array_equal(column, np.rint(abs(column)))
        and not np.array_equal(column, values.sum(axis=1))
    ]
    problem = (
        f"It is unclear whether the columns {describe(names)} of {table.source} are outcomes, like "
        f"the {values.shape[1]} that are numbered. Number them too, or else rename them."
    )
    if names and prefix:
        raise ValueError(problem)
    if names:
        warn(f"{problem} They were left out.")
