"""The values that `--values` gives to a circuit's parameters."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from qelm_qiskit.cli.outputs import is_file

_MAX_VALUES, _LISTED_NAMES = 10**7, 8
_MULTIPLE_OF_PI = re.compile(r"(-?)(?:([\d.]+)\*?)?pi(?:/([\d.]+))?")
# An element x[3] of a ParameterVector, which Qiskit writes to OpenQASM as _x_3_.
_ELEMENT = re.compile(r"_*(.+?)[_\[](\d+)[_\]]?")


def parse_values(given: Sequence[str], names: list[str]) -> dict[str, Any]:
    """Return a column for each parameter. A single value holds for every row.

    Args:
        given: What the user typed.
        names: The parameters, in the order that a list without names follows.
    """
    import numpy as np

    if given and not names:
        raise ValueError("--values does not apply, since the circuit has no parameters.")
    columns = [column for text in given for column in _columns(text, names)]
    found = [name for name, _ in columns]
    if sorted(found) != sorted(names):
        raise ValueError(
            f"--values must give each parameter of the circuit once ({_listed(names)}), got "
            f"{_listed(found)}. Give NAME=0,0.5,1 for each, or one list or file of them all."
        )
    lengths = {len(column) for _, column in columns}
    if len(lengths - {1}) > 1:
        raise ValueError(f"--values must be lists of one length, got lengths {sorted(lengths)}.")
    return {name: np.broadcast_to(column, max(lengths)) for name, column in columns}


def without_fixed_vectors(columns: dict[str, Any], parameters: Sequence[str]) -> dict[str, Any]:
    """Drop the elements of vectors that are the same in every row. An ansatz has dozens."""
    vectors = [own for own in _vectors(parameters).values() if len(own) > 1]
    fixed = {name for own in vectors for name in own if (columns[name] == columns[name][0]).all()}
    return {name: column for name, column in columns.items() if name not in fixed}


def _columns(text: str, names: list[str]) -> Iterator[tuple[str, Any]]:
    from qelm_qiskit.files.parameters import read_numbers

    name, _, source = ("", "", text) if is_file(text) or "=" not in text else text.partition("=")
    own = _meant(name.strip(), names) if name else names
    numbers = read_numbers(source) if is_file(source) else _parse_numbers(source)
    if numbers is None:
        yield from _named_columns(source, own)
    elif numbers.ndim == 2 and numbers.shape[1] == len(own) and numbers.size:
        yield from zip(own, numbers.T, strict=True)
    elif numbers.squeeze().ndim < 2 and numbers.size and 1 in (len(own), numbers.size / len(own)):
        yield from zip(own, numbers.reshape(len(own), -1), strict=True)
    elif name and numbers.size == 1:
        yield from ((each, numbers.ravel()) for each in own)
    else:
        found = " by ".join(map(str, numbers.squeeze().shape or (1,)))
        raise ValueError(
            f"--values must have {len(own)} number(s) in a row, for {_listed(own)}, got {found}."
        )


def _named_columns(path: str, names: list[str]) -> Iterator[tuple[str, Any]]:
    """Read values by the names in the circuit's file, or by those from before the export."""
    from qelm_qiskit.files.parameters import read_named

    original = {
        f"{match[1]}[{match[2]}]": name for name in names if (match := _ELEMENT.fullmatch(name))
    }
    meant = original | {name: name for name in names}
    yield from (
        (meant.get(name, name), column) for name, column in read_named(path, [*meant]).items()
    )


def _vectors(names: Sequence[str]) -> dict[str, list[str]]:
    matches = sorted(filter(None, map(_ELEMENT.fullmatch, names)), key=lambda match: int(match[2]))
    vectors: dict[str, list[str]] = {}
    for match in matches:
        vectors.setdefault(match[1], []).append(match[0])
    return vectors


def _meant(name: str, names: list[str]) -> list[str]:
    """Return the parameter, or all of the vector, that has a name. `theta` may stand for θ."""
    groups = _vectors(names) | {own: [own] for own in names}
    spelled = {
        unicodedata.name(key, "?").split()[-1].lower(): own
        for key, own in groups.items()
        if len(key) == 1 and not key.isascii()
    }
    return (spelled | groups).get(name, [name])


def _listed(names: list[str]) -> str:
    if len(names) > _LISTED_NAMES:
        return f"{names[0]}, {names[1]}, ..., {names[-1]}: {len(names)} in all"
    return ", ".join(names) or "none"


def _parse_numbers(text: str) -> Any:
    import numpy as np

    try:
        if ":" not in text:
            parts = re.split(r"\s*,\s*|\s+", text.strip("[] \n"))
            return np.array([_parse_angle(part) for part in parts])
        start, stop, count = text.split(":")
        if 1 <= int(count) <= _MAX_VALUES:
            return np.linspace(_parse_angle(start), _parse_angle(stop), int(count))
    except (ValueError, ZeroDivisionError):
        pass
    raise ValueError(
        f"--values must be a list 0,0.5,pi/2, START:STOP:COUNT or a file that exists, got {text!r}."
    )


def _parse_angle(text: str) -> float:
    if match := _MULTIPLE_OF_PI.fullmatch(text.strip()):
        return float(match[1] + (match[2] or "1")) * math.pi / float(match[3] or 1)
    return float(text)
