"""What a user says about a table, and the headers that need no word from them."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qelm_qiskit.data.frames.outcomes import numbered
from qelm_qiskit.support.checks import (
    MAX_MEASURED_BITS,
    Array,
    check_choice,
    check_integer,
    check_shots,
    check_type,
    describe,
)

EXACT = "exact"
ID_HEADERS = ("id", "name", "state", "sample", "index", "#", "unnamed: 0")


class FrameOptions:
    """The keywords of `Dataset.from_frame`, checked. Exact probabilities have infinite shots."""

    def __init__(
        self,
        labels: Any = (),
        prefix: Any = None,
        shots: Any = None,
        percent: Any = None,
        outcomes: Any = None,
        id_column: Any = None,
        decimal: Any = None,
    ) -> None:
        self.labels = check_names("labels", () if labels is None else labels)
        self.prefix = None if prefix is None else check_type("prefix", prefix, str)
        self.id_column = None if id_column is None else check_type("id_column", id_column, str)
        self.percent = None if percent is None else check_type("percent", percent, bool)
        self.decimal = None if decimal is None else check_choice("decimal", decimal, [".", ","])
        if shots is not None and not isinstance(shots, str):
            shots = check_shots(shots)
        self.shots: float | str | None = math.inf if shots == EXACT else shots
        if isinstance(outcomes, numbers.Number):
            outcomes = numbered(check_integer("outcomes", outcomes, 2, 2**MAX_MEASURED_BITS))
        self.outcomes = None if outcomes is None else check_outcome_names(outcomes)


def check_names(argument: str, value: Any) -> tuple[str, ...]:
    """Return one name or a list of names as a tuple."""
    names = (value,) if isinstance(value, str) else _entries(value)
    if names is None or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{argument} must be a name or a list of names, got {describe(value)}.")
    return tuple(map(str, names))


def check_labels(labels: Any) -> dict[str, Array]:
    """Return columns of known values by name, as floats."""
    labels = {} if labels is None else labels
    needed = "labels must be a dictionary from names to lists of real numbers"
    if not isinstance(labels, Mapping) or not all(isinstance(name, str) for name in labels):
        raise TypeError(f"{needed}, got {describe(labels)}.")
    columns = {}
    for name, values in labels.items():
        try:
            if np.iscomplexobj(values):
                raise TypeError
            columns[name] = np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            raise TypeError(f"{needed}, got {describe(values)} for {name!r}.") from None
    return columns


def check_outcome_names(value: Any) -> tuple[str, ...]:
    """Return the names of outcomes, which may be given as numbers."""
    names = None if isinstance(value, set) else _entries(value)
    if not names or not all(isinstance(name, str | numbers.Real) for name in names):
        raise TypeError(f"outcomes must be a list of names, got {describe(value)}.")
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"outcomes must be different names, got {describe(value)}.")
    return tuple(map(str, names))


def find_name(name: str, names: Sequence[str]) -> list[int]:
    """Return where a name stands among others; if nowhere, where it does but for case."""
    exact = [i for i, other in enumerate(names) if other == name]
    folded = name.strip().casefold()
    return exact or [i for i, other in enumerate(names) if other.casefold() == folded]


def _entries(value: Any) -> tuple[Any, ...] | None:
    listed = np.iterable(value) and not isinstance(value, str | bytes | dict)
    return tuple(value) if listed else None
