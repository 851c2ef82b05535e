"""Text that is not data, and guarding users' text with an apostrophe that reading takes off."""

import re

SUMMARY_WORDS = r"(?:(?:grand |sub)?totals?(?: .*)?|sum|mean|average|median|min|max|std):?"
COMMENT = "# "
# What a failed formula leaves, in any language: #DIV/0!, #NAME?, #N/A or #NV.
ERROR_CELL = r"#(?:[^\sa-z#,;|]+[!?]|\w/\w\b|NV\b|Error\b)"

# A spreadsheet that expects another delimiter starts a cell after a semicolon, tab or line end.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r"""(?=['"\s]*[=+@-])"""
# What the reader would otherwise trim, or take for a comment or a row of totals.
_FRAGILE = rf"(?='*(?:\s|.*\s\Z|{COMMENT}|{SUMMARY_WORDS}\Z))"
_UNGUARDED = re.compile(f"{_CELL_START}{_FORMULA}|^{_FRAGILE}", re.IGNORECASE | re.DOTALL)
_GUARD = re.compile(f"{_CELL_START}'{_FORMULA}|^'{_FRAGILE}", re.IGNORECASE | re.DOTALL)


def guard(text: str) -> str:
    """Return text that no spreadsheet takes for a formula."""
    return _UNGUARDED.sub("'", text)


def unguard(cell: str) -> str:
    """Return the text of a cell: what `guard` was given, or else the cell without its padding."""
    if "'" not in cell:
        return cell.strip()
    return _GUARD.sub("", cell if _GUARD.match(cell) else cell.strip())
