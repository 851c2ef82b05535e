"""Sums of Paulis, such as Hamiltonians, as people type them and as programs save them."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qiskit.quantum_info import SparsePauliOp

from qelm_qiskit.circuits.arrays import MAX_ARRAY_INPUTS
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.files.tables.cells import read_plain_text
from qelm_qiskit.files.tables.text import unguard
from qelm_qiskit.quantum.locality import PauliSum, localise
from qelm_qiskit.quantum.targets import Subsystem
from qelm_qiskit.support.checks import check_integer, describe

# The patterns are for text in upper case.
_NUMBERED = r"[IXYZ]_?\d+(?:[ *]*[IXYZ]_?\d+)*"
_LABEL = rf"(?P<label>{_NUMBERED}|\[(?:{_NUMBERED})?\]|[IXYZ]+)"
_TERM = re.compile(
    rf"(?P<signs>[-+\s]*)(?P<number>(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?|\([^()]*\))?"
    rf"\s*\*?\s*{_LABEL}\s*"
)
_CELL, _GAP = r"(?P<number>[-+(.\d](?:[-+.\dEJ()]|(?<=\d),(?=\d))*)", r"(?P<gap>[\s,;:|]+)"
_ROWS = [re.compile(rf"{a}{_GAP}{b}[\s,;|]*") for a, b in ((_LABEL, _CELL), (_CELL, _LABEL))]
# Dropping these from what Python prints leaves plain brackets.
_CALLS = re.compile(r"\b(?:SparsePauliOp(?:\.from_list)?|np\.\w+)(?=\()|\bcoeffs=")
_EXAMPLES = "such as 0.5*ZZ-XX or 0.5*Z0*Z1-X3, with a constant written as 1.5*I"


class _Term(NamedTuple):
    label: str
    coefficient: complex


def parse_pauli_sum(text: str, name: str) -> PauliSum | Subsystem:
    """Return the target for a sum such as `0.5*ZZ-XX`, or `0.5*Z0*Z1-X3` with qubit numbers."""
    return _target([*_sum_terms(_plain(text), "A sum of Paulis")], name, "A sum of Paulis")


def read_pauli_sum(path: PathLike, name: str) -> PauliSum | Subsystem:
    """Return the target for a file of Paulis and their coefficients.

    It may hold a sum, a table with a label and a coefficient in each row, JSON, or what Python
    prints for a `SparsePauliOp`, its `to_list()` or its `to_sparse_list()`.
    """
    source = repr(str(path))
    text = re.sub("#.*", "", read_plain_text(Path(path)))
    is_literal = re.match(r"""\s*(?:SparsePauliOp|\{|\[\s*[\[("'])""", text)
    return _target([*(_literal_terms if is_literal else _line_terms)(text, source)], name, source)


def _plain(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-").upper().strip()


def _sum_terms(text: str, source: str) -> Iterator[_Term]:
    place = 0
    while place < len(text):
        term = _TERM.match(text, place)
        if term is None or (place and not term["signs"].strip()):
            found = describe(text[place:]) + (f" in {describe(text)}" if place else "")
            raise ValueError(f"{source} must have terms {_EXAMPLES}, got {found}.")
        sign = (-1) ** term["signs"].count("-")
        yield _Term(term["label"], sign * _number(term["number"] or "1", source))
        place = term.end()


def _line_terms(text: str, source: str) -> Iterator[_Term]:
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(" \t,;")]
    indexed = False
    if lines and _is_header(header := _plain(lines[0][1])):
        lines, indexed = lines[1:], header[0] in ",;"  # pandas leaves its index unnamed.
    sign = ""
    for number, line in lines:
        where = f"Line {number} of {source}"
        line = _plain(unguard(line).replace('"', ""))
        line = re.sub(r"^\d+[,;]", "", line) if indexed else line
        row = _ROWS[0].fullmatch(line) or _ROWS[1].fullmatch(line)
        # Between commas, 1,5 may be two numbers, such as a real and an imaginary part.
        if row and not ("," in row["gap"] and "," in row["number"]):
            line = f"({row['number'].replace(',', '.').strip('()')}) {row['label']}"
        elif re.search("[,;]", line):
            raise ValueError(f"{where} must hold one Pauli and one number, got {describe(line)}.")
        body = line.rstrip("+- ")  # A sign at the end belongs to the next line.
        yield from _sum_terms(sign + body, where)
        sign = line[len(body) :]
    if sign:
        raise ValueError(f"{source} must end with a term, got {sign.strip()!r}. Is it cut short?")


def _is_header(line: str) -> bool:
    words = re.findall(r"\w+", line)
    has_pauli = any(re.fullmatch("[IXYZ]+", word) for word in words)
    return len(words) > 1 and not has_pauli and not re.search(r"[-+*\d]", line)


def _literal_terms(text: str, source: str) -> Iterator[_Term]:
    """Read nested lists of text and numbers. `literal_eval` runs no code."""
    if "..." in text:
        raise ValueError(f"{source} must list every term, got '...'. Print operator.to_list().")
    try:
        found = ast.literal_eval(_CALLS.sub("", text).strip())
        if isinstance(found, tuple):
            found = zip(*found, strict=True)
        entries = [
            _entry(*entry) for entry in (found.items() if isinstance(found, dict) else found)
        ]
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise ValueError(
            f"{source} must pair labels with numbers, as in [['ZZ', 0.5], ['XX', -1]] or "
            f"{{'ZZ': 0.5}}, got {describe(text.strip())}."
        ) from None
    for label, coefficient in entries:
        if not re.fullmatch(_LABEL, label):
            raise ValueError(f"{source} must have Pauli labels such as ZZ, got {describe(label)}.")
        yield _Term(label, _number(str(coefficient), source))


def _entry(label: Any, *rest: Any) -> tuple[str, Any]:
    if len(rest) == 2:  # As from to_sparse_list.
        label = "".join(f"{letter}{qubit}" for letter, qubit in zip(label, rest[0], strict=True))
        return label or "I", rest[1]
    (coefficient,) = rest
    return _plain(str(label)), coefficient


def _number(text: str, source: str) -> complex:
    try:
        return complex(text.replace(" ", ""))
    except ValueError:
        raise ValueError(f"{source} must have numbers as coefficients, got {text!r}.") from None


def _target(terms: Sequence[_Term], name: str, source: str) -> PauliSum | Subsystem:
    """Labels such as ZI must span the state. With qubit numbers alone, any wider state will do."""
    if not terms:
        raise ValueError(f"{source} must have terms {_EXAMPLES}, got none.")
    widths, entries = set(), list[tuple[str, Sequence[int], complex]]()
    for label, coefficient in terms:
        if label.isalpha() and label != "I":
            widths.add(len(label))
            entries.append((label, range(len(label))[::-1], coefficient))
            continue
        pairs = re.findall(r"([IXYZ])_?(\d+)", label)
        qubits = [check_integer("A qubit", int(q), 0, MAX_ARRAY_INPUTS - 1) for _, q in pairs]
        if len(set(qubits)) < len(qubits):
            raise ValueError(f"{source} must name a qubit once in each term, got {label}.")
        entries.append(("".join(letter for letter, _ in pairs), qubits, coefficient))
    width = 1 + max(max(qubits, default=0) for _, qubits, _ in entries)
    if widths - {width}:
        lengths = " and ".join(map(str, sorted(widths | {width})))
        raise ValueError(f"{source} must have terms of one width, got {lengths} qubits.")
    target = PauliSum(name, SparsePauliOp.from_sparse_list(entries, width))
    return target if widths else localise(target, width)
