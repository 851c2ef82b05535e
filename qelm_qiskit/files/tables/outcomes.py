"""Outcomes by their headers. The name of one is its value in decimal, however it was written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from qelm_qiskit.support.checks import describe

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
_INDEX = re.compile(r"[+-]?[0-9]")
_PREFIXED = re.compile(r"(.*[^0-9\s])\s*[0-9]+")


class Outcomes(NamedTuple):
    """What some headers mean.

    Attributes:
        names: The name for each header.
        bits: The width of the longest bit string, if they are bit strings.
        evident: Whether they could hardly be anything else, such as a row of counts.
        padded: Whether they are bit strings with leading zeros, which counts do not have.
    """

    names: list[str]
    bits: int | None
    evident: bool
    padded: bool = False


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
        numerals = {i: text for i, text in plain.items() if _is_numeral(text)}
        fits = _INDEX.match if candidates is prefixed else _TUPLE.fullmatch
        # Beside 2_3, the header 1_0 is a name too, and no bit string.
        if named := {i: text for i, text in bare.items() if fits(text) and i not in numerals}:
            return {i: text for i, text in bare.items() if i in named or i in numerals}
        if numerals:
            return numerals
    return {i: text for i, text in prefixed.items() if text and text not in TOTAL_HEADERS}


def starts_like_outcome(header: str, prefix: str | None) -> bool:
    """Return whether a header has the prefix or, without one, starts with a number."""
    text = header.casefold()
    return text.startswith(prefix.strip().casefold()) if prefix else bool(_INDEX.match(text))


def fitting_prefix(headers: Sequence[str]) -> str | None:
    """Return what most headers that end in a number start with, if several do."""
    starts = Counter(match[1] for text in headers if (match := _PREFIXED.fullmatch(text)))
    return next((start for start, count in starts.most_common(1) if count > 1), None)


def name_outcomes(headers: Sequence[str], expected: Collection[str] = ()) -> Outcomes:
    """Decide whether plain headers are bit strings or numbers, and name them.

    Raises:
        ValueError: With a reason that follows the words "the header".
    """
    if not all(map(_is_numeral, headers)):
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
        return Outcomes(decimal, None, padded or not unmarked or _consecutive(decimal))
    binary = [_name(text, 2) for text in headers]
    if not padded and set(decimal) == set(expected) != set(binary):
        return Outcomes(decimal, None, True)
    evident = padded or _consecutive(binary) or set(binary) == set(expected)
    return Outcomes(binary, max(map(len, unmarked)), evident, padded)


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


def outcome_headers(names: Sequence[str]) -> list[str]:
    """Return headers that read back as these outcomes."""
    if len(names) > 1 and len(names).bit_count() == 1 and tuple(names) == numbered(len(names)):
        return [f"{k:0{len(names).bit_length() - 1}b}" for k in range(len(names))]
    if not all(map(_is_numeral, names)):
        return [DEFAULT_PREFIX + name for name in names]
    with suppress(ValueError):
        if name_outcomes(names).names == list(names):
            return list(names)
    # Numbers such as 1, 10 and 11 would pass for bit strings.
    return [
        hex(int(name)) if name.isdecimal() and name == str(int(name)) else name for name in names
    ]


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


def _is_numeral(text: str) -> bool:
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
