"""A table with one row for each outcome of each state. With one state, it is a histogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qelm_qiskit.data.frames.columns import Columns
from qelm_qiskit.data.frames.frequencies import as_counts, check_cells
from qelm_qiskit.data.frames.options import ID_HEADERS, FrameOptions, find_name
from qelm_qiskit.data.frames.outcomes import COUNT_HEADERS, outcome_columns, with_unseen
from qelm_qiskit.data.frames.wide import read_outcomes, read_shots
from qelm_qiskit.support.checks import Array, check_size, describe


def long_counts(
    table: Columns, outcome_column: int, count_column: int, options: FrameOptions
) -> tuple[Array, Sequence[str], dict[str, Any]]:
    """Return the counts, their outcomes, and the ids and labels."""
    values = table.counts([count_column])
    check_cells(
        values, values > -1e-12, "a count of 0 or more", lambda i, _: table.place(i, count_column)
    )
    shots_column, shots = read_shots(table, values, options)
    taken = {outcome_column, count_column, shots_column}
    taken |= {i for i, name in enumerate(table.names) if name.casefold() in COUNT_HEADERS}
    codes, cells = _keys(table, outcome_column)
    id_column = _state_column(table, taken, options.id_column, len(cells) < len(table))
    states, ids = np.zeros(len(table), int), None
    if id_column is not None:
        states, ids = _keys(table, id_column)
    # Outcomes are all numbered, as headers would be, or else all names such as HH.
    found = outcome_columns(cells, options.prefix) or dict(enumerate(map(str.casefold, cells)))
    for code in [i for i, cell in enumerate(cells) if i not in found or cell.startswith("#")][:1]:
        raise ValueError(
            f"{table.place(int(np.argmax(codes == code)), outcome_column)} must hold an outcome "
            f"such as 01 or 3, got {describe(cells[code])}."
        )
    spelled = list(found.values())
    subject = f"The column {table.names[outcome_column]!r} of {table.source}"
    seen = read_outcomes(subject, spelled, options.outcomes)
    names, merged = np.unique(seen.names, return_inverse=True)
    for row in np.flatnonzero(pd.Index(states * len(names) + merged[codes]).duplicated())[:1]:
        raise ValueError(
            f"{table.place(row)} repeats the outcome {cells[codes[row]]!r} of its state. Give each "
            "state a name of its own, in a column headed id or given as id_column (--id-column)."
        )
    firsts = np.unique(states, return_index=True)[1]
    check_size("The counts", 8 * len(firsts) * len(names), "Use fewer states at a time.")
    matrix = np.zeros((len(firsts), len(names)))
    matrix[states, merged[codes]] = values[:, 0]
    decimal = not any(cell.startswith(("0x", "0b")) for cell in spelled)
    complete = decimal and len(firsts) > 1 and matrix.size == len(table)
    try:
        matrix, outcomes = with_unseen(
            matrix, seen._replace(names=names.tolist()), options.outcomes, complete=complete
        )
    except ValueError as error:
        raise ValueError(f"{subject} cannot be read: {error}") from None

    def per_state(name: str, column: Array, required: bool) -> Array | None:
        first = column[firsts][states]
        differs = np.flatnonzero((column != first) & ~(np.isnan(column) & np.isnan(first)))
        if required and len(differs):
            raise ValueError(
                f"{table.place(differs[0], table.index(name))} must be the same in all rows of a "
                f"state, got {column[differs[0]]:g} after {first[differs[0]]:g}."
            )
        return None if len(differs) else column[firsts]

    # States may be told apart by a parameter, such as an angle, which is then a label too.
    taken |= {i for i, name in enumerate(table.names) if name.casefold() in ID_HEADERS}
    labels = {
        name: each
        for name, column in table.labels(options.labels, taken).items()
        if (each := per_state(name, column, bool(find_name(name, options.labels)))) is not None
    }
    if shots_column is not None and isinstance(shots, np.ndarray):
        shots = per_state(table.names[shots_column], shots, True)
    counts = as_counts(
        matrix,
        shots,
        options.percent,
        lambda i, _: f"{table.place(firsts[i])}, with the other rows of its state,",
    )
    return counts, outcomes, {"ids": ids, "labels": labels}


def _keys(table: Columns, column: int) -> tuple[Array, list[str]]:
    """Factorize a column that must have no gaps."""
    codes, cells = table.factorize(column)
    if "" in cells:
        row = int(np.argmax(codes == cells.index("")))
        raise ValueError(f"{table.place(row, column)} must be filled in every row, got nothing.")
    return codes, cells


def _state_column(
    table: Columns, taken: set[int | None], name: str | None, outcomes_repeat: bool
) -> int | None:
    """Return the column that tells the states apart: one of ids, or the only one that varies."""
    if name is not None:
        return table.index(name)
    # The index that pandas writes numbers the rows, and not the states.
    headers = {i: header.casefold() for i, header in enumerate(table.names) if i not in taken}
    others = [i for i in headers if headers[i] not in ("", "unnamed: 0")]
    named = [i for header in ID_HEADERS for i in others if headers[i] == header][:1]
    found = named or [i for i in others if table.factorize(i)[0].any()]
    if not found:
        return None
    one_a_row = table.factorize(found[0])[0].max() + 1 == len(table) > 1
    if len(found) > 1 or one_a_row or not (named or outcomes_repeat):
        raise ValueError(
            f"It is unclear whether the column(s) {describe([table.names[i] for i in found])} of "
            f"{table.source} tell the states apart. Give the one that does as id_column "
            "(--id-column), or remove them from a single histogram."
        )
    return found[0]
