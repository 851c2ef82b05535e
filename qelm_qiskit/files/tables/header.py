"""Finding the header of a table of counts, which may be as numeric as the rows below it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from shlex import quote
from statistics import median_low

from qelm_qiskit.data.frames.numerals import is_number
from qelm_qiskit.data.frames.options import ID_HEADERS, FrameOptions
from qelm_qiskit.data.frames.outcomes import (
    OUTCOME_HEADER,
    has_bit_strings,
    is_numeral,
    long_columns,
    name_outcomes,
    outcome_columns,
    own_names,
)
from qelm_qiskit.data.frames.wide import TRANSPOSED
from qelm_qiskit.files.tables.cells import Row, header_names
from qelm_qiskit.support.checks import describe

_NEARBY_ROWS = 9


def spans_table(rows: Sequence[Row], index: int) -> bool:
    """Return whether a row is split as widely as those below it. A title is narrower."""
    cells, below = rows[index][1], [row for _, row in rows[index + 1 :][:_NEARBY_ROWS]]
    if len(cells) > 1 and max(map(len, below), default=2) == 1:
        return False
    numbers = median_low([sum(map(is_number, row)) for row in below] or [0])
    return sum(map(bool, map(str.strip, cells))) + 1 >= numbers  # An index has no name.


def counts_header(rows: Sequence[Row], source: str, options: FrameOptions) -> int | None:
    """Return the index of the first row that heads counts. Refuse one that is in doubt."""

    def sure(cells: list[str]) -> bool:
        names = header_names(cells)
        headers = outcome_columns(names, options.prefix, options.labels)
        named = _names_ids(names) or bool(options.prefix)
        return len(headers) > 1 and (named or _evident(headers.values(), options))

    for index, (_, cells) in enumerate(rows):
        if len(cells) < 2:
            continue
        names = header_names(cells)
        headers = outcome_columns(names, options.prefix, options.labels)
        if (len(headers) > 1 or long_columns(names)) and spans_table(rows, index):
            if len(headers) < 2:
                return index
            below = rows[index + 1 :][:_NEARBY_ROWS]
            if sure(cells) or not any(sure(row) for _, row in below):
                _check_for_other_header(rows, index, headers, source, options)
                _check_for_second_header(rows[index], below, headers, source, options)
                return index
    return None


def _names_ids(names: Sequence[str]) -> bool:
    return any(name.strip().casefold() in ID_HEADERS for name in names)


def _folded(cells: list[str]) -> set[str]:
    return {name.casefold() for name in header_names(cells)}


def _heads_numbers(cells: list[str], below: Sequence[Row]) -> bool:
    """Return whether a row has a word above a number, as no row of data would."""
    numeric = {i for _, row in below for i, cell in enumerate(row) if is_number(cell)}
    return any(
        i in numeric and cell.strip() and not is_number(cell) for i, cell in enumerate(cells)
    )


def _evident(headers: Collection[str], options: FrameOptions) -> bool:
    with suppress(ValueError):
        return name_outcomes(list(headers), own_names(options.outcomes or ())).evident
    return False


def _check_for_other_header(
    rows: Sequence[Row], index: int, headers: dict[int, str], source: str, options: FrameOptions
) -> None:
    """Refuse a row that may be the first of counts, below a header that names no outcomes."""
    names, below = header_names(rows[index][1]), rows[index + 1 :][:_NEARBY_ROWS]
    spelled = not all(is_number(names[i]) for i in headers)
    worded = _names_ids(names) or spelled or _heads_numbers(names, below)
    evident = _evident(headers.values(), options)
    above = header_names(rows[index - 1][1]) if index else []
    # A row above with a cell for every outcome may be the true header, so both signs are needed.
    covered = {0, *(i for i, name in enumerate(above) if name)} >= headers.keys()
    if (worded and evident) if covered else (worded or evident):
        return
    remedy = (
        "Head the outcomes with bit strings or numbers beside a column headed id, or give their "
        "prefix (--prefix). A list of outcomes needs the headers outcome and count."
    )
    for number, cells in reversed(rows[:index]):
        title = header_names(cells)
        if all(i < len(title) and title[i] and not is_number(title[i]) for i in {*headers} - {0}):
            first_column = [row[0] for _, row in rows[index:]]
            numbered = [re.fullmatch(r"(.*[^0-9\s])\s*[0-9]+", name) for name in title]
            for prefix, count in Counter(m[1] for m in numbered if m).most_common(1):
                if count > 1:
                    remedy = f"Give their prefix, probably {prefix!r}: --prefix {quote(prefix)}"
            if len(title) > 2 and (
                OUTCOME_HEADER.fullmatch(title[0]) or has_bit_strings(first_column)
            ):
                remedy = f"If its first column holds the outcomes, it {TRANSPOSED} {remedy}"
            raise ValueError(
                f"The header in row {number} of {source} must name outcomes such as 00, 01 or 0, "
                f"1, got {describe(title)}. {remedy}"
            )
    raise ValueError(
        f"Row {rows[index][0]} of {source} is the first that could be the header, but it looks "
        f"like a row of counts: {describe(names)}. {remedy}"
    )


def _check_for_second_header(
    header: Row, below: Sequence[Row], headers: dict[int, str], source: str, options: FrameOptions
) -> None:
    """Refuse a header that may be a numbered title, with the true one among the counts."""
    sure = _names_ids(header_names(header[1])) or has_bit_strings(headers.values())
    weak = not (sure or options.prefix or _evident(headers.values(), options))
    for index, (number, cells) in enumerate(below):
        texts = [cells[i].strip() for i in headers if i < len(cells)]
        if len(set(texts)) < len(headers):  # A header names each outcome once.
            continue
        found = outcome_columns(texts, None)
        rival = set(filter(is_numeral, found.values()))
        # A few counts run 1, 2, 3 by chance, so a short row needs another sign.
        signs = _names_ids(cells) + (len(headers) > 3)
        named = (
            any(re.fullmatch(r"0\d+|0x\w+", text) for text in rival)
            or (signs > sure and _evident(rival, options))
            or (weak and index == 0 and _heads_numbers(cells, below[1:]))
        )
        if named and len(rival) == len(headers) and _folded(cells) != _folded(header[1]):
            raise ValueError(
                f"{source} must have one header, but both row {header[0]}, {describe(header[1])}, "
                f"and row {number}, {describe(cells)}, name outcomes. Remove the one that is a "
                "title. If the second holds counts, write them without leading zeros, and head a "
                "column id."
            )
