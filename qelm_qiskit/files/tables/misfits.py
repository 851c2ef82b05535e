"""Rows and columns whose numbers show that their headers were misleading."""

import numpy as np

from qelm_qiskit.files.tables.outcomes import TOTAL_HEADERS, starts_like_outcome
from qelm_qiskit.files.tables.table import Table
from qelm_qiskit.support.checks import Array, describe, warn


def check_for_totals(table: Table, values: Array) -> None:
    """Refuse a first or last row that adds up the others."""
    for row in (0, len(table) - 1):
        beyond_chance = len(table) > 2 and values[row].sum() > 10
        if beyond_chance and np.allclose(2 * values[row], values.sum(axis=0)):
            raise ValueError(
                f"{table.place(row)} is the sum of all other rows, so it cannot be a state. "
                "Remove it, or name it total."
            )


def check_for_total_column(table: Table, columns: dict[str, int], values: Array) -> None:
    """Refuse a named outcome that a prefix took in, and that adds up the others."""
    name = list(columns)[largest := int(values[0].argmax())]
    beyond_chance = len(columns) > 2 and len(table) > 1 and name[0].isalpha()
    if beyond_chance and (2 * values[:, largest] == values.sum(axis=1)).all():
        raise ValueError(
            f"The column {table.names[columns[name]]!r} of {table.source} is the sum of the other "
            "outcomes in every row, so it cannot be one itself. Remove it, or name it total."
        )


def check_for_unused_counts(
    table: Table, unused: dict[str, Array], values: Array, prefix: str | None
) -> None:
    """Point out columns that are headed nearly like outcomes, and that hold counts."""
    names = [
        name
        for name, column in unused.items()
        if starts_like_outcome(name, prefix)
        and not name.casefold().endswith(TOTAL_HEADERS)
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
