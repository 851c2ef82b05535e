"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

_LONG_FRACTION = re.compile(r"-?\d+\.\d{4,}")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_WITH_DECIMAL = [
    re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
]


def readings(cell: str) -> tuple[float, float]:
    """Return a cell's value with a decimal point, and with a decimal comma. NaN means neither."""
    if cell.isdecimal():
        return float(cell), float(cell)
    if _LONG_FRACTION.fullmatch(cell):
        return float(cell), math.nan
    text = cell.strip().removeprefix("'").replace("\N{MINUS SIGN}", "-")
    scale = 100 if text.endswith("%") else 1
    text = _SPACED_THOUSANDS.sub("", text.removesuffix("%").rstrip())
    point = float(text.replace(",", "")) if _WITH_DECIMAL[0].fullmatch(text) else math.nan
    comma = math.nan
    if _WITH_DECIMAL[1].fullmatch(text):
        comma = float(text.replace(".", "").replace(",", "."))
    if scale == 100 and point < math.inf and comma < math.inf:  # No share has thousands.
        point = comma = min(point, comma, key=abs)
    return point / scale, comma / scale


def is_number(cell: str) -> bool:
    """Return whether a cell holds a number, with either decimal mark."""
    return cell.isdecimal() or not all(map(math.isnan, readings(cell)))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the marks that some cell shows to be decimal: 0,5 shows one, and 1,500 does not."""
    gaps = {tuple(map(math.isnan, readings(cell))) for cell in cells if not cell.isdecimal()}
    return {mark for mark, gap in ((".", (False, True)), (",", (True, False))) if gap in gaps}


def as_text(cell: object) -> str:
    """Return any cell as text. A float such as 1.234 gets a fourth digit, which ends all doubt."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    if cell.is_integer():
        return str(int(cell))
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", str(cell))
