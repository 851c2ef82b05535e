"""Numbers from a table as counts: counts as they are, and frequencies with their shots."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from qelm_qiskit.support.checks import MAX_SHOTS, Array, read_only, warn

# Names a row of the table, or one cell if it is given a column too.
Place: TypeAlias = Callable[[int, int | None], str]

# How far the sum of frequencies may be from one, beyond the rounding of two digits.
_SUM_TOLERANCE = 0.03


def as_counts(
    values: Array, shots: Array | float | None, percent: bool | None, place: Place
) -> Array:
    """Return integer counts, or exact probabilities as floats.

    Args:
        values: Counts, frequencies or percentages, with one row per state.
        shots: The shots of all rows or of each, where known. Infinity means exact probabilities.
        percent: Whether the values are percentages, if the user has said.
        place: Names the place of a bad number.
    """
    if not 0 <= values.min() <= values.max() <= MAX_SHOTS:
        valid = (values > -1e-12) & (values <= MAX_SHOTS)
        check_cells(values, valid, "a count of 0 or more", place)
    totals = values.sum(axis=1)
    if not totals.all():
        raise ValueError(f"{place(int(np.argmin(totals)), None)} has no counts at all. Remove it.")
    whole = is_whole(values)
    unit = 100 if percent else _unit(values, totals, whole, shots, percent, place)
    if unit is None:
        check_cells(values, whole, "a whole number (or the row frequencies that sum to 1)", place)
        stated = np.broadcast_to(totals if shots is None else shots, len(totals))
        for row in np.flatnonzero(np.rint(totals) != np.rint(stated))[:1]:
            warn(
                f"{place(row, None)} has {totals[row]:.0f} counts, but its shots are given as "
                f"{stated[row]:.0f}. The counts are used as they are."
            )
        return _integers(values)
    for row in np.flatnonzero(~_sums_to(values, unit))[:1]:
        raise ValueError(
            f"{place(row, None)} must hold frequencies that sum to {unit}, got a sum of "
            f"{totals[row]:g} over {values.shape[1]} outcomes. Is one missing or misnamed?"
        )
    if shots is None:
        raise ValueError(
            f"{place(int(np.argmin(whole.all(axis=1))), None)} holds frequencies, not counts, and "
            "error bars need the shots. Give shots (--shots), or add a column named shots."
        )
    if np.all(shots == math.inf):
        return values / totals[:, None]
    each = np.reshape(shots, (-1, 1)) / unit
    unrounded = values * each
    counts = np.rint(unrounded)
    unexplained = np.abs(counts - unrounded) > 0.51 * _last_digit(values) * each
    if unexplained.any():
        row, column = np.argwhere(unexplained)[0]
        warn(
            f"{place(row, column)} is no whole number of counts at the shots given, and was "
            "rounded to one. Check the shots."
        )
    return _integers(counts)


def _unit(
    values: Array,
    totals: Array,
    whole: Array,
    shots: Array | float | None,
    percent: bool | None,
    place: Place,
) -> int | None:
    """Return what each row should sum to, or None for counts."""
    counted = whole.all()
    if counted and (shots is None or np.all(totals == shots)):
        return None
    if (totals == 1).all() if counted else np.median(totals) < 2 or values.max() <= 1:
        return 1
    near = _sums_to(values, 100)
    if percent is False or near.mean() <= 0.5 or (counted and np.all(shots == 100)):
        return None
    # Percentages show themselves by their fractions, and by missing 100 only through rounding.
    rounded = np.abs(totals - 100) <= values.shape[1] * _last_digit(values) / 2
    if np.all(shots == math.inf) or (whole.all(axis=1).mean() <= 0.5 and rounded.all()):
        return 100
    if shots is None:
        return None
    raise ValueError(
        f"{place(0, None)} is ambiguous: rows that sum to about 100 may be percentages of the "
        "shots given, or counts of other shots. Give percent=True (--percent) for the first, or "
        "percent=False (--no-percent) for the second."
    )


def _sums_to(values: Array, unit: int) -> Array:
    """Return which rows sum to the unit. The rounding errors of many outcomes add up."""
    rounding = min(_last_digit(values) / unit, 0.01) * values.shape[1] ** 0.5
    return np.abs(values.sum(axis=1) / unit - 1) <= _SUM_TOLERANCE + rounding


def _last_digit(values: Array) -> float:
    """Return the step to which values were rounded, down to single precision."""
    for digits in range(7):  # The first row is a quick way to rule most steps out.
        if all(np.abs(part.round(digits) - part).max() < 1e-12 for part in (values[0], values)):
            return 10.0**-digits
    return 2e-7 * max(1.0, float(values[0].sum()))


def is_whole(values: Array) -> Array:
    """Return which values are whole numbers, in a shape that broadcasts to theirs."""
    if values.dtype.kind == "i":
        return np.ones((1,) * values.ndim, bool)
    return np.abs(values - np.rint(values)) < 1e-6


def _integers(values: Array) -> Array:
    whole = values if values.dtype.kind == "i" else np.rint(values)
    return read_only(whole.astype(np.int64, order="C"))


def check_cells(values: Array, valid: Array, needed: str, place: Place) -> None:
    """Name the first cell that is not valid."""
    if not valid.all():
        row, column = map(int, np.argwhere(~valid)[0])
        raise ValueError(f"{place(row, column)} must hold {needed}, got {values[row, column]:g}.")
