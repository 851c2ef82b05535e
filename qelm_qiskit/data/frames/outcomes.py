"""Outcomes by their headers. The name of one is its value in decimal, however it was written."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from qelm_qiskit.data.counts import check_counts_size
from qelm_qiskit.support.checks import Array, describe

DEFAULT_PREFIX = "outcome_"
TOTAL_HEADERS = ("shots", "total", "sum")

# The wrappings that keep leading zeros in a spreadsheet, and kets.
_WRAPPED = re.compile(r"""="(.*)"|'(.*?)'?|"(.*)"|\|(.*)[>\u27e9\u3009]""")
_SPACED_BITS = re.compile(r"[01]+(?:[\s_]+[01]+)+")
_MARKED = re.compile("0x[0-9a-f]+|0b[01]+")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]+)?(?:e[+-][0-9]+)?")
_BITS = re.compile("[01]+")
# One number for each of several detectors: 0_3, 2 4, or -1,2.
_TUPLE = re.compile(r"[+-]?[0-9]+(?:[\s_,;]+[+-]?[0-9]+)+")
STARTS_WITH_NUMBER = re.compile(r"[+-]?[0-9]")
_PADDED = re.compile("0[01]+|0x[0-9a-f]+|0b[01]+")
# The headers of a table that lists one outcome in each row.
OUTCOME_HEADER = re.compile(
    r"(?:measure(?:d|ment)[ _]?)?(?:outcome|bit[ _]?string|bits|result|output|key)s?"
    r"|measurement|(?:computational )?basis[ _]states?",
    re.IGNORECASE,
)
COUNT_HEADERS = ("count", "counts", "occurrences", "frequency", "probability", "percent", "n")


class Outcomes(NamedTuple):
    """What some headers mean.

    Attributes:
        names: The name for each header.
        bits: The width of the longest bit string, if they are bit strings.
        evident: Whether they could hardly be anything else, such as a row of counts.
    """

    names: list[str]
    bits: int | None
    evident: bool


def outcome_columns(
    headers: Sequence[str], prefix: str | None, labels: Collection[str] = ()
) -> dict[int, str]:
    """Return the columns that hold outcomes, each with its header in a plain spelling."""
    excluded = {label.strip().casefold() for label in labels}
    folded = {i: h.casefold() for i, h in enumerate(headers) if h.casefold() not in excluded}
    start = (DEFAULT_PREFIX if prefix is None else prefix).strip().casefold()
    prefixed = {
        i: text.removeprefix(start).lstrip(" _")
        for i, text in folded.items()
        if text.startswith(start)
    }
    for candidates in [prefixed] if prefix else [folded, prefixed]:
        bare = {i: _unwrapped(text) for i, text in candidates.items()}
        plain = {i: _plain(text) for i, text in bare.items()}
        numerals = {i: text for i, text in plain.items() if is_numeral(text)}
        fits = STARTS_WITH_NUMBER.match if candidates is prefixed else _TUPLE.fullmatch
        # Beside 2_3, the header 1_0 is a name too, and no bit string.
        if named := {i: text for i, text in bare.items() if fits(text) and i not in numerals}:
            return {i: text for i, text in bare.items() if i in named or i in numerals}
        if numerals:
            return numerals
    return {i: text for i, text in prefixed.items() if text and text not in TOTAL_HEADERS}


def long_columns(headers: Sequence[str]) -> tuple[int, int] | None:
    """Return the columns of outcomes and of their counts, in a table with one outcome a row."""
    folded = [header.casefold().partition(" (")[0] for header in headers]  # Without a unit.
    counts = [folded.index(name) for name in COUNT_HEADERS if name in folded]
    outcomes = [i for i, header in enumerate(headers) if OUTCOME_HEADER.fullmatch(header)]
    if not outcomes and counts == [1] and folded[0] in ("", "state") and not any(folded[2:]):
        outcomes = [0]
    return (outcomes[0], counts[0]) if len(outcomes) == 1 and counts else None


def plain_outcome(text: str) -> str:
    """Return an outcome without quotes, ket or spaces."""
    return _plain(_unwrapped(text.strip().casefold()))


def has_bit_strings(cells: Collection[str]) -> bool:
    """Return whether most cells spell outcomes as no numbering would: 00, 01 or 0, 1, 10."""
    numerals = {text for text in map(plain_outcome, cells) if is_numeral(text)}
    spelled = all(_BITS.fullmatch(text) or _MARKED.fullmatch(text) for text in numerals)
    telling = len(numerals) > 2 or any(map(_PADDED.fullmatch, numerals))
    return spelled and telling and len(numerals) > max(1, len(cells) / 2)


def name_outcomes(headers: Sequence[str], expected: Collection[str] = ()) -> Outcomes:
    """Decide whether plain headers are bit strings or numbers, and name them.

    Raises:
        ValueError: With a reason that follows the words "the header".
    """
    if not all(map(is_numeral, headers)):
        return Outcomes(list(headers), None, True)
    if rounded := [text for text in headers if "e" in text and not _MARKED.fullmatch(text)]:
        raise ValueError(
            f"has {rounded[0]!r}, a long bit string that a spreadsheet rounded. Format it as text."
        )
    unmarked = [text for text in headers if not _MARKED.fullmatch(text)]
    strays = [text for text in unmarked if not _BITS.fullmatch(text)]
    fractions = [text for text in strays if "." in text]
    if fractions and all(text.endswith(".1") and text[:-2] in unmarked for text in fractions):
        raise ValueError(f"has {fractions[0]!r}, which is how pandas renames a duplicate outcome.")
    padded = any(len(text) > 1 and text.startswith("0") and "." not in text for text in unmarked)
    decimal = [_name(text, 10) for text in headers]
    if strays and len(unmarked) - len(strays) > max(3, 2 * len(strays)):
        raise ValueError(
            f"has bit strings and also {describe(strays)}, so it is unclear which columns are "
            "outcomes. Rename those that are not."
        )
    if strays or not unmarked:
        return Outcomes(decimal, None, not unmarked or _consecutive(decimal))
    binary = [_name(text, 2) for text in headers]
    if not padded and set(decimal) == set(expected) != set(binary):
        return Outcomes(decimal, None, True)
    evident = padded or _consecutive(binary) or set(binary) == set(expected)
    return Outcomes(binary, max(map(len, unmarked)), evident)


def own_names(expected: Sequence[str]) -> list[str]:
    """Return the names that reading gives to outcomes which a user has named in any way."""
    folded = [name.casefold() for name in expected]
    bits = any(map(_PADDED.fullmatch, folded)) and has_bit_strings(folded)
    return name_outcomes([*map(plain_outcome, folded)]).names if bits else folded


def with_unseen(
    values: Array, seen: Outcomes, expected: Sequence[str] | None, *, complete: bool
) -> tuple[Array, Sequence[str]]:
    """Return counts and their outcomes in order, with zeros for outcomes that were not listed.

    Args:
        values: One column for each outcome that was listed.
        seen: Those outcomes.
        expected: All outcomes, if they are known.
        complete: Whether numbered outcomes are all there are, and not values of some bits.
    """
    if expected is None:
        if seen.bits is None and (complete or not all(map(str.isdecimal, seen.names))):
            expected = sorted(seen.names, key=sort_key)
        else:
            bits = seen.bits or max(1, max(map(int, seen.names)).bit_length())
            check_counts_size(len(values), bits)
            expected = numbered(2**bits)
        names = list(expected)
    else:
        names = own_names(expected)
        check_counts_size(len(values), max(1, (len(names) - 1).bit_length()))
        if seen.bits and all(map(str.isdecimal, names)):
            needed = max(1, max(map(int, names)).bit_length())
            if seen.bits != needed:
                raise ValueError(
                    f"its outcomes have {seen.bits} bit(s), but {needed} are expected."
                )
    column = {name: i for i, name in enumerate(names)}
    listed = [i for i, name in enumerate(seen.names) if name in column]
    if others := {seen.names[i] for i in np.flatnonzero(values.any(axis=0))} - column.keys():
        raise ValueError(
            f"it has the outcomes {spell(others, seen.bits)}, beyond the {len(names)} expected."
        )
    filled = np.zeros((len(values), len(names)))
    filled[:, [column[seen.names[i]] for i in listed]] = values[:, listed]
    return filled, expected


def sort_key(name: str) -> tuple[Decimal, str]:
    """Order outcomes by value, or else by name."""
    return Decimal(name.replace(",", ".")) if _NUMBER.fullmatch(name) else Decimal(0), name


def numbered(count: int) -> tuple[str, ...]:
    """Return the names of outcomes that are simply numbered from zero."""
    return tuple(map(str, range(count)))


def spell(names: Collection[str], bits: int | None) -> str:
    """List outcomes for a message, as bit strings where the user wrote those."""
    ordered = sorted(names, key=sort_key)
    return describe([f"{int(n):0{bits}b}" if bits and n.isdecimal() else n for n in ordered])


def _unwrapped(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)  # Subscripts and full-width digits.
    if match := _WRAPPED.fullmatch(text):
        text = match[match.lastindex or 0].strip()
    return text.replace("\N{MINUS SIGN}", "-")


def _plain(text: str) -> str:
    if text.isdecimal():
        return text
    if _SPACED_BITS.fullmatch(text):
        return re.sub(r"[\s_]", "", text)
    return re.sub(r"\.0+$", "", text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def is_numeral(text: str) -> bool:
    """Return whether a plain header is a number in some base."""
    return bool(_NUMBER.fullmatch(text) or _MARKED.fullmatch(text))


def _name(text: str, base: int) -> str:
    if _MARKED.fullmatch(text):
        return str(int(text, 0))
    return str(float(text)) if "." in text or "," in text else str(int(text, base))


def _consecutive(names: Sequence[str]) -> bool:
    """Return whether names are the whole numbers from 0 or 1, or from below zero, onwards."""
    if any("." in name or "e" in name for name in names):
        return False
    values = sorted(set(map(int, names)))
    return len(values) > 1 and values[0] <= 1 and values[-1] - values[0] == len(values) - 1
