"""Argument checks. Every error says which argument, what is needed and what arrived."""

import inspect
import math
import numbers
import reprlib
import warnings
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

MAX_BYTES = 4 * 2**30
MAX_MEASURED_BITS = 24
MAX_SHOTS = 10**15

_PACKAGE = str(Path(__file__).parents[1])
_T = TypeVar("_T")


class QELMWarning(UserWarning):
    """A result was produced, but there is a reason to doubt it."""


def warn(message: str) -> None:
    """Issue a `QELMWarning` that points at the caller's own line."""
    stack = walk_stack(inspect.currentframe())
    inside = takewhile(lambda entry: entry[0].f_code.co_filename.startswith(_PACKAGE), stack)
    warnings.warn(message, QELMWarning, stacklevel=len(list(inside)) + 1)


def describe(value: object) -> str:
    """Return a short description of a value for an error message."""
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | numbers.Number | list | tuple | dict):
        return reprlib.repr(value)
    return f"an object of type {type(value).__name__}"


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return `value` as an int, if it is a whole number within the bounds."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if whole and minimum <= int(value) <= maximum:
        return int(value)
    needed = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    error = ValueError if whole else TypeError
    raise error(f"{name} must be an integer {needed}, got {describe(value)}.")


def check_number(name: str, value: Any, minimum: float = 0, maximum: float = math.inf) -> float:
    """Return `value` as a float, if it is finite and within the bounds."""
    needed = f"of at least {minimum:g}" if maximum == math.inf else f"from {minimum} to {maximum}"
    message = f"{name} must be a finite number {needed}, got {describe(value)}."
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(message)
    if not (math.isfinite(value) and minimum <= float(value) <= maximum):
        raise ValueError(message)
    return float(value)


def check_shots(shots: Any) -> int:
    """Return a number of shots as an int. It may be written like 1e4."""
    if isinstance(shots, float) and shots.is_integer():
        shots = int(shots)
    return check_integer("shots", shots, maximum=MAX_SHOTS)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, if it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, got {describe(value)}.")
    return value


def check_type(name: str, value: Any, kind: type[_T]) -> _T:
    """Return `value`, if it is an instance of `kind`."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, got {describe(value)}.")
    return value


def is_qiskit(value: object, *classes: str) -> bool:
    """Return whether a value is of one of Qiskit's classes, given by name.

    Importing Qiskit takes longer than analysing a table of counts, which needs none of it.
    """
    return any(
        kind.__name__ in classes and kind.__module__.startswith("qiskit.")
        for kind in type(value).__mro__
    )


def check_real_array(name: str, value: Any) -> Array:
    """Return `value` as an array of finite integers or floats."""
    needed = f"{name} must be a rectangular array of real numbers"
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{needed}, got rows of unequal length.") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{needed}, got {describe(value)} with entries of type {array.dtype}.")
    if array.dtype.kind == "f":
        check_entries(name, array, np.isfinite(array), "finite")
    return array


def check_entries(name: str, array: Array, valid: Array, needed: str) -> None:
    """Name the first entry of `array` at which `valid` is false."""
    if not valid.all():
        index = [int(i) for i in np.unravel_index(np.argmin(valid), valid.shape)]
        raise ValueError(f"{name} must be {needed}, got {array[tuple(index)]} at index {index}.")


def check_size(what: str, num_bytes: int, remedy: str) -> None:
    """Refuse, before allocating it, an array above the size limit."""
    if num_bytes > MAX_BYTES:
        size = f"{num_bytes / 2**30:,.1f} GiB" if num_bytes < 2**60 else "over a billion GiB"
        raise ValueError(
            f"{what} would take {size}, and the limit is {MAX_BYTES // 2**30} GiB. {remedy}"
        )


def make_rng(seed: Seed) -> np.random.Generator:
    """Return the generator for a `seed` argument."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed must be a non-negative integer, a Generator or None, got {describe(seed)}."
        ) from None


def read_only(array: Array) -> Array:
    """Lock an array that nobody else holds, and return it."""
    array.flags.writeable = False
    return array


def frozen_copy(array: Array, dtype: Any = None) -> Array:
    """Return an array that its giver cannot change. One that is locked already is not copied."""
    locked = not array.flags.writeable and array.flags.owndata
    return read_only(np.array(array, dtype=dtype, copy=None if locked else True))


def row_chunks(rows: int, bytes_per_row: float, budget: float = 2**23) -> list[slice]:
    """Split rows into slices whose working memory stays near the budget."""
    size = max(1, int(budget // max(bytes_per_row, 1)))
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
