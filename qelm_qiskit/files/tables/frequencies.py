"""Numbers from a file as a dataset: counts as they are, and frequencies with their shots."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.support.checks import MAX_SHOTS, Array, warn

# Names a row of the file, or one cell if it is given a column too.
Place: TypeAlias = Callable[[int, int | None], str]

# How far the sum of rounded frequencies may be from one.
_SUM_TOLERANCE = 0.03


def make_dataset(
    values: Array, shots: Array | float | None, place: Place, **details: Any
) -> Dataset:
    """Return the dataset for a matrix of counts, frequencies or percentages.

    Args:
        values: The numbers, one row per state.
        shots: The shots of all rows or of each, where known. Infinity means exact probabilities.
        place: Names the place of a bad number.
        **details: The other arguments of `Dataset`.
    """
    _check_cells(values, (values > -1e-12) & (values <= MAX_SHOTS), "a count of 0 or more", place)
    totals = values.sum(axis=1)
    if not totals.all():
        raise ValueError(f"{place(int(np.argmin(totals)), None)} has no counts at all. Remove it.")
    whole = np.abs(values - np.rint(values)) < 1e-6
    unit = next((u for u in (1, 100) if abs(np.median(totals) / u - 1) <= _SUM_TOLERANCE), None)
    # The rounding errors of many outcomes add up.
    coarse = unit and np.allclose(values * 100 / unit, np.rint(values * 100 / unit))
    tolerance = _SUM_TOLERANCE + (0.01 * values.shape[1] ** 0.5 if coarse else 0)
    uneven = np.abs(totals / (unit or 1) - 1) > tolerance
    # Whole numbers near 100 are counts, unless they are percentages of other shots.
    shares = shots is not None and (
        (totals == unit).all() or (not uneven.any() and np.all(shots > 1.5 * totals))
    )
    counted = whole.all() and not shares
    if unit is None and values.max() <= 1 and not whole.all():
        raise ValueError(
            f"{place(0, None)} must hold counts, or frequencies that sum to 1, got a sum of "
            f"{totals[0]:g} over {values.shape[1]} outcomes. Is one missing or misnamed?"
        )
    if counted or unit is None or (whole.all() and np.all(totals == shots)):
        _check_cells(values, whole, "a whole number (or the row frequencies that sum to 1)", place)
        if shots is not None and (differs := totals != shots).any():
            row = int(np.argmax(differs))
            warn(
                f"{place(row, None)} has {totals[row]:.0f} counts, but its shots are given as "
                f"{np.broadcast_to(shots, len(totals))[row]:.0f}. The counts are used as they are."
            )
        return Dataset(values, **details)
    if unit == 100 and whole.all(axis=1).mean() > 0.5:
        _check_cells(values, whole | whole.all(), "a whole number, like the other rows", place)
    if uneven.any():
        row = int(np.argmax(uneven))
        raise ValueError(
            f"{place(row, None)} must hold frequencies that sum to {unit}, like the other rows, "
            f"got a sum of {totals[row]:g}."
        )
    if shots is None:
        raise ValueError(
            f"{place(int(np.argmin(whole.all(axis=1))), None)} holds frequencies, not counts, and "
            "error bars need the shots. Give shots (--shots), or add a column named shots."
        )
    frequencies = values / totals[:, None]
    if np.all(shots == math.inf):
        return Dataset.from_probabilities(frequencies, **details)
    return Dataset(_counts(values / unit, np.reshape(shots, (-1, 1)), place), **details)


def _counts(frequencies: Array, shots: Array, place: Place) -> Array:
    """Multiply frequencies by their shots, and warn if rounding cannot explain the remainder."""
    counts = np.rint(frequencies * shots)
    error = np.abs(counts / shots - frequencies)
    explained = error < 1e-7
    for digits in range(1, 8):
        rounded = np.abs(frequencies.round(digits) - frequencies) < 1e-12
        explained |= rounded & (error <= 0.51 * 10.0**-digits)
    if not explained.all():
        row, column = map(int, np.argwhere(~explained)[0])
        warn(
            f"{place(row, column)} is no whole number of counts at the shots given, and was "
            "rounded to one. Check the shots."
        )
    return counts


def _check_cells(values: Array, valid: Array, needed: str, place: Place) -> None:
    if not valid.all():
        row, column = map(int, np.argwhere(~valid)[0])
        raise ValueError(f"{place(row, column)} must hold {needed}, got {values[row, column]:g}.")
