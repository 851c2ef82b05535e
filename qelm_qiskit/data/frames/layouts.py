"""Telling the two layouts of a table apart."""

from collections.abc import Sequence
from typing import Any

from qelm_qiskit.data.frames.columns import Columns
from qelm_qiskit.data.frames.long import long_counts
from qelm_qiskit.data.frames.options import FrameOptions
from qelm_qiskit.data.frames.outcomes import long_columns, outcome_columns
from qelm_qiskit.data.frames.wide import wide_counts
from qelm_qiskit.support.checks import Array, describe


def frame_counts(frame: Any, options: FrameOptions) -> tuple[Array, Sequence[str], dict[str, Any]]:
    """Return a frame's counts or exact probabilities, their outcomes, and the ids and labels."""
    table = Columns(frame, options.decimal)
    if len(headers := outcome_columns(table.names, options.prefix, options.labels)) > 1:
        return wide_counts(table, headers, options)
    if columns := long_columns(table.names):
        return long_counts(table, *columns, options)
    raise ValueError(
        f"{table.source} must have {needed_header(options)}, got {describe(table.names)}."
    )


def needed_header(options: FrameOptions) -> str:
    """Describe the header of a table of counts, for a message."""
    if options.prefix:
        return f"two or more outcomes that start with {options.prefix!r}"
    return (
        "outcomes such as 00, 01 or 0, 1 (for others, give their prefix: --prefix), or the columns "
        "outcome and count"
    )
