"""What every layout of results comes down to: numbers for the outcomes that it lists."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qelm_qiskit.data.counts import counts_matrix
from qelm_qiskit.data.frames.outcomes import Outcomes, numbered
from qelm_qiskit.support.checks import Array

_PLAIN_INTEGER = re.compile("0|[1-9][0-9]*")


class UnknownLayoutError(ValueError):
    """The JSON is valid, but holds nothing that is known as counts."""


@dataclass(frozen=True)
class Listing:
    """The numbers in a result.

    Attributes:
        values: Counts or frequencies, with a column for each value of the measured bits.
        width_shown: Whether the result shows how many bits there are.
        outcomes: The outcomes, where they are those of a detector array and not of some bits.
        shots: The shots of each row, where the result states them.
        details: The ids and labels.
    """

    values: Array
    width_shown: bool = True
    outcomes: tuple[str, ...] | None = None
    shots: Sequence[Any] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def seen(self) -> Outcomes:
        """The outcomes of the columns of `values`."""
        width = self.values.shape[1]
        bits = width.bit_length() - 1 if self.width_shown else None
        return Outcomes(list(numbered(width)), bits, True)


def list_dictionaries(rows: Sequence[Mapping[str, Any]], decimal: bool = False) -> Listing:
    """Read count dictionaries. With `decimal`, keys such as 10 and 11 are known to be integers."""
    keys = {key.strip().lower() for key in set().union(*rows)}
    # JSON turns the keys of get_int_counts into text.
    if all(map(_PLAIN_INTEGER.fullmatch, keys)) and (decimal or any(k.strip("01") for k in keys)):
        values = counts_matrix([{int(key): count for key, count in row.items()} for row in rows])
        complete = not decimal and len(rows) > 1 and {*map(len, rows)} == {len(keys)}
        return Listing(values, False, tuple(sorted(keys, key=int)) if complete else None)
    return Listing(counts_matrix(rows), not all(key.startswith(("0x", "0b")) for key in keys))


def choose_registers(names: Sequence[str], registers: Sequence[str] | None) -> Sequence[str]:
    """Return the registers to join, the one in the lowest bits first."""
    if registers is None and len(names) == 1:
        return names
    if not registers or not set(registers) <= set(names) or len(set(registers)) < len(registers):
        raise ValueError(
            f"register (--register) must be one of {list(names)}, or a list of them to join, got "
            f"{registers and list(registers)}. The first takes the lowest bits, as in join_data."
        )
    return registers
