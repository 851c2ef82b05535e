"""Qiskit's measurement results as a matrix of counts, with one column per outcome."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qelm_qiskit.data.provenance import SHUFFLED_MARK
from qelm_qiskit.support.checks import (
    MAX_MEASURED_BITS,
    Array,
    check_integer,
    check_size,
    describe,
    is_qiskit,
    read_only,
    row_chunks,
)

if TYPE_CHECKING:
    from qiskit.primitives import BitArray

_BINARY = re.compile("(?:0b)?([01]+)")
_HEXADECIMAL = re.compile("0x[0-9a-f]+")


def check_counts_size(rows: int, num_bits: int) -> None:
    """Refuse a matrix of counts above the limits."""
    check_integer("The number of measured bits", num_bits, maximum=MAX_MEASURED_BITS)
    check_size(
        f"The counts of {rows:,} states with {2**num_bits:,} outcomes",
        8 * rows * 2**num_bits,
        "Use fewer states at a time, or fewer nodes.",
    )


def empty_counts(rows: int, num_bits: int, dtype: type = np.int64) -> Array:
    """Return a matrix of zeros for `rows` states."""
    check_counts_size(rows, num_bits)
    return np.zeros((rows, 2**num_bits), dtype=dtype)


def count_bits(bits: "BitArray") -> Array:
    """Count the shots of a `BitArray`, with one row for each of its parameter sets."""
    packed = bits.array.reshape(bits.size, bits.num_shots, bits.array.shape[-1])
    counts = empty_counts(len(packed), bits.num_bits)
    width = counts.shape[1]
    for rows in row_chunks(len(packed), 8 * (bits.num_shots + width), budget=2**19):
        outcomes = packed[rows, :, 0].astype(np.intp)
        for byte in range(1, packed.shape[-1]):  # The most significant byte comes first.
            outcomes <<= 8
            outcomes |= packed[rows, :, byte]
        outcomes &= width - 1  # Qiskit leaves the padding bits unspecified.
        outcomes += width * np.arange(len(outcomes))[:, None]
        flat = np.bincount(outcomes.ravel(), minlength=len(outcomes) * width)
        counts[rows] = flat.reshape(-1, width)
    return counts


def is_qiskit_counts(results: Any) -> bool:
    """Return whether `results` is something that `counts_matrix` takes."""
    first = results[0] if isinstance(results, list | tuple) and results else results
    return _is_one_result(first)


def _is_one_result(value: Any) -> bool:
    kinds = "BitArray", "PrimitiveResult", "SamplerPubResult", "Result"
    return isinstance(value, Mapping) or is_qiskit(value, *kinds)


def counts_matrix(results: Any, num_bits: int | None = None) -> Array:
    """Convert a job's result, a `BitArray` or a count dictionary, or a list of one of those."""
    if _is_one_result(results):
        results = [results]
    if isinstance(results, Sequence) and results:
        results = [part for result in results for part in _parts(result)]
        if all(isinstance(item, Mapping) for item in results):
            return _count_dictionaries(results, num_bits)
        if all(is_qiskit(item, "BitArray") for item in results):
            _common_width({item.num_bits for item in results}, num_bits)
            tables = [count_bits(item) for item in results]
            return read_only(tables[0] if len(tables) == 1 else np.concatenate(tables))
    raise TypeError(
        "counts must be a job's result, a BitArray or a count dictionary, or a list of them, "
        f"got {describe(results)}."
    )


def _parts(result: Any) -> list[Any]:
    """Return the `BitArray`s or count dictionaries in a job's result."""
    if isinstance(result, Mapping):
        return [result]
    if is_qiskit(result, "Result"):
        return [result.get_counts(index) for index in range(len(result.results))]
    if is_qiskit(result, "PrimitiveResult"):
        return [part for pub in result for part in _parts(pub)]
    if not is_qiskit(result, "SamplerPubResult"):
        return [result]
    if SHUFFLED_MARK in str(result.metadata.get("circuit_metadata")):
        raise ValueError("These rows were shuffled by submit. Use collect on that run's folder.")
    if len(result.data) != 1:
        raise ValueError(
            f"counts must have one classical register, got {list(result.data)}. Pass the "
            "join_data() of each PUB's result, or its data.NAME."
        )
    return list(result.data.values())


def _common_width(widths: set[int], num_bits: int | None) -> int:
    if len(widths) > 1 or (num_bits is not None and widths != {num_bits}):
        needed = "the same number of" if num_bits is None else num_bits
        raise ValueError(f"counts must all have {needed} bits, got {sorted(widths)}.")
    return widths.pop()


def _parse_key(key: Any) -> tuple[int, int | None]:
    """Return an outcome's value, and its number of bits where the key shows it."""
    if isinstance(key, numbers.Integral) and int(key) >= 0:
        return int(key), None
    text = re.sub(r"[\s_]", "", key).lower() if isinstance(key, str) else ""
    if match := _BINARY.fullmatch(text):
        return int(match[1], 2), None if text.startswith("0b") else len(text)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16), None
    raise ValueError(
        "The keys of counts must be bit strings such as '01', hexadecimal such as '0x1', "
        f"or integers, got {describe(key)}."
    )


def _is_number(value: Any) -> bool:
    return np.isscalar(value) and np.asarray(value).dtype.kind in "iuf"


def _count_dictionaries(results: Sequence[Mapping[Any, Any]], num_bits: int | None) -> Array:
    parsed = {key: _parse_key(key) for key in set().union(*results)}
    widths = {width for _, width in parsed.values() if width is not None}
    needed = max((value.bit_length() for value, _ in parsed.values()), default=0)
    if widths:
        num_bits = _common_width(widths, num_bits)
    elif num_bits is None:
        num_bits = max(getattr(results[0], "memory_slots", None) or 1, needed)
    counts = empty_counts(len(results), num_bits, float)
    if needed > num_bits:
        raise ValueError(f"counts must have outcomes of {num_bits} bits, got one of {needed}.")
    column = {key: value for key, (value, _) in parsed.items()}
    synonyms = len(set(column.values())) < len(column)
    for row, result in enumerate(results):
        columns = np.fromiter(map(column.__getitem__, result), int, len(result))
        if synonyms and len(set(columns)) < len(columns):
            raise ValueError(
                f"counts must name each outcome once, but row {row} has {describe(list(result))}."
            )
        values = np.array(list(result.values()))
        if values.dtype.kind not in "iuf" or values.ndim != 1:
            key = next(key for key in result if not _is_number(result[key]))
            raise ValueError(
                f"counts must be numbers, got {describe(result[key])} in row {row} for {key!r}."
            )
        counts[row, columns] = values
    return counts
