"""JSON files of Qiskit's count dictionaries, or of a saved result."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qelm_qiskit.data.counts import counts_matrix
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import SHUFFLED_MARK
from qelm_qiskit.files.tables.frequencies import make_dataset
from qelm_qiskit.files.tables.outcomes import numbered, spell
from qelm_qiskit.files.tables.runtime import is_sampler_result, sampler_bits
from qelm_qiskit.files.tables.sheets import read_text
from qelm_qiskit.files.tables.text import ID_HEADERS
from qelm_qiskit.support.checks import Array, check_real_array, describe

_PLAIN_INTEGER = re.compile("0|[1-9][0-9]*")


def json_dataset(
    path: Path,
    *,
    shots: float | None,
    expected: Sequence[str] | None,
    id_column: str | None,
    register: str | None,
    encoding: str | None,
) -> Dataset:
    """Return the dataset in a JSON file. Outcomes that it does not list did not occur."""
    text = read_text(path, encoding)
    details: dict[str, Any] = {}
    try:
        content = json.loads(text, object_pairs_hook=_unique_keys)
        if SHUFFLED_MARK in text:
            raise ValueError("its rows were shuffled by submit. Use collect on that run's folder.")
        if is_sampler_result(content):
            values, width_shown = counts_matrix(sampler_bits(content, register)), True
        else:
            dictionaries, details = _dictionaries(content, id_column)
            values, width_shown = _matrix(dictionaries)
            expected = expected or _listed_outcomes(dictionaries)
        if expected is not None:
            values = _select(values, expected, width_shown)
            details["outcomes"] = None if expected == numbered(len(expected)) else expected
    except (ValueError, TypeError, RecursionError) as error:
        kind = "is not valid JSON" if isinstance(error, json.JSONDecodeError) else "cannot be read"
        raise ValueError(f"{str(path)!r} {kind}: {error}") from None
    names = expected or numbered(values.shape[1])

    def place(row: int, column: int | None) -> str:
        bits = (len(names) - 1).bit_length()
        outcome = "" if column is None else f", outcome {spell([names[column]], bits)[1:-1]}"
        return f"Row {row} (from 0){outcome} of {str(path)!r}"

    listed_shots = details.get("labels", {}).pop("shots", None)
    if shots is None and listed_shots is not None:
        return make_dataset(values, check_real_array("shots", listed_shots), place, **details)
    return make_dataset(values, shots, place, **details)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} is a duplicate in {describe(pairs)}.")
    return content


def _dictionaries(
    content: Any, id_column: str | None
) -> tuple[list[Mapping[str, Any]], dict[str, Any]]:
    """Return the count dictionaries, and any ids and labels that come with them."""
    details: dict[str, Any] = {}
    if isinstance(content, Mapping):
        if content and all(isinstance(item, Mapping) for item in content.values()):
            details["ids"], content = list(content), list(content.values())
        else:
            content = [content]
    if not (isinstance(content, list) and content and all(isinstance(i, Mapping) for i in content)):
        raise ValueError(f"it must be a list of count dictionaries, got {describe(content)}.")
    if not all(isinstance(item.get("counts"), Mapping) for item in content):
        return content, details
    names = dict.fromkeys(name for item in content for name in item)
    fields = {name: [item.get(name) for item in content] for name in names}
    if key := next((name for name in (id_column, *ID_HEADERS) if name in fields), None):
        details["ids"] = ["" if value is None else str(value) for value in fields.pop(key)]
    details["labels"] = {
        name: [value if isinstance(value, int | float) else np.nan for value in values]
        for name, values in fields.items()
        if any(isinstance(value, int | float) for value in values)
    }
    return fields["counts"], details


def _matrix(dictionaries: Sequence[Mapping[Any, Any]]) -> tuple[Array, bool]:
    """Return the counts, and whether the keys show how many outcomes there are."""
    keys = _keys(dictionaries)
    if _are_decimal(keys):
        integers = [{int(key): count for key, count in row.items()} for row in dictionaries]
        return counts_matrix(integers), False
    return counts_matrix(dictionaries), not all(key.startswith(("0x", "0b")) for key in keys)


def _listed_outcomes(dictionaries: Sequence[Mapping[Any, Any]]) -> tuple[str, ...] | None:
    """Return the outcomes of a detector array, whose rows all list the same decimal keys."""
    keys = _keys(dictionaries)
    if len(dictionaries) > 1 and _are_decimal(keys) and {*map(len, dictionaries)} == {len(keys)}:
        return tuple(sorted(keys, key=int))
    return None


def _keys(dictionaries: Sequence[Mapping[Any, Any]]) -> set[str]:
    return {key.strip().lower() for key in set().union(*dictionaries)}


def _are_decimal(keys: set[str]) -> bool:
    # JSON turns the keys of get_int_counts into text.
    return all(map(_PLAIN_INTEGER.fullmatch, keys)) and any(key.strip("01") for key in keys)


def _select(values: Array, expected: Sequence[str], width_shown: bool) -> Array:
    """Return the columns of the expected outcomes, with zeros for those that never occurred."""
    if not all(name.isdecimal() for name in expected):
        raise ValueError(f"its outcomes are numbers, but {describe(expected)} are expected.")
    columns = np.array([int(name) for name in expected])
    bits, needed = values.shape[1].bit_length() - 1, max(1, int(columns.max()).bit_length())
    if width_shown and bits != needed:
        raise ValueError(f"its outcomes have {bits} bit(s), but {needed} are expected.")
    if others := set(map(str, np.flatnonzero(values.any(axis=0)))) - set(expected):
        listed = spell(others, bits if width_shown else None)
        raise ValueError(f"it has the outcomes {listed}, beyond the {len(expected)} expected.")
    seen = columns < values.shape[1]
    selected = np.zeros((len(values), len(columns)))
    selected[:, seen] = values[:, columns[seen]]
    return selected
