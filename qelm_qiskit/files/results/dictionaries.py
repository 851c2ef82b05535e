"""Count dictionaries as users save them: alone, in a list, by id, or in records with labels."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qelm_qiskit.data.frames.options import ID_HEADERS
from qelm_qiskit.files.results.listing import Listing, UnknownLayoutError, list_dictionaries

_OUTCOME = re.compile(r"[0-9\s_]+|\s*0[xb][0-9a-f]+\s*", re.IGNORECASE)


def read_dictionaries(content: Any, id_column: str | None) -> Listing:
    """Return the counts, and any ids, labels and shots that come with them."""
    details: dict[str, Any] = {}
    if isinstance(content, dict):
        if all(isinstance(item, dict) for item in content.values()) and "counts" not in content:
            details["ids"], content = list(content), list(content.values())
        else:
            content = [content]
    if not (isinstance(content, list) and content and all(isinstance(i, dict) for i in content)):
        raise UnknownLayoutError
    if any(isinstance(item.get("counts"), dict) for item in content):
        names = dict.fromkeys(name for item in content for name in item)
        fields = {name: [item.get(name) for item in content] for name in names}
        content = fields.pop("counts")
        if key := next((name for name in (id_column, *ID_HEADERS) if name in fields), None):
            details["ids"] = ["" if value is None else str(value) for value in fields.pop(key)]
        details["labels"] = {
            name: [value if isinstance(value, int | float) else np.nan for value in values]
            for name, values in fields.items()
            if any(isinstance(value, int | float) for value in values)
        }
        for row in [row for row, counts in enumerate(content) if not isinstance(counts, dict)][:1]:
            raise ValueError(f"its record {row} (from 0) has no dictionary under 'counts'.")
    if not all(map(_has_counts, filter(None, content))):
        raise UnknownLayoutError
    shots = details.get("labels", {}).pop("shots", None)
    return replace(list_dictionaries(content), shots=shots, details=details)


def _has_counts(row: Mapping[str, Any]) -> bool:
    return any(_OUTCOME.fullmatch(key) and not isinstance(row[key], dict | list) for key in row)
