"""Circuits from OpenQASM and QPY files."""

import io
import re
from contextlib import redirect_stderr
from pathlib import Path

from qiskit import QuantumCircuit, qasm2, qasm3, qpy

from qelm_qiskit.data.archive import PathLike

_QPY_START = b"QISKIT"
_VERSION_2 = re.compile(r"^\s*OPENQASM\s+2", re.MULTILINE)


def load_circuit(path: PathLike) -> QuantumCircuit:
    """Read the circuit in an OpenQASM 2, OpenQASM 3 or QPY file.

    The `input` variables of OpenQASM 3 become the circuit's parameters.
    """
    path = Path(path)
    content = path.read_bytes()
    needed = f"path must hold one circuit in OpenQASM or QPY, but {str(path)!r}"
    # The OpenQASM 3 parser prints the place of a syntax error, and raises without a message.
    with redirect_stderr(io.StringIO()) as printed:
        try:
            circuits = _parse(content, path.parent)
        except Exception as error:  # The three parsers share no class of error.
            reason = printed.getvalue().strip() or _reason(error)
            raise ValueError(f"{needed} cannot be read: {reason}") from None
    if len(circuits) != 1:
        raise ValueError(f"{needed} holds {len(circuits)}.")
    if not circuits[0].num_qubits:
        raise ValueError(f"{needed} declares no qubits.")
    return circuits[0]


def _parse(content: bytes, folder: Path) -> list[QuantumCircuit]:
    if content.startswith(_QPY_START):
        return list(qpy.load(io.BytesIO(content)))
    text = content.decode("utf-8-sig")
    if _VERSION_2.search(text):
        # Qiskit's exporter counts gates such as sx and rzz as part of qelib1.inc.
        gates = qasm2.LEGACY_CUSTOM_INSTRUCTIONS
        return [qasm2.loads(text, include_path=[folder], custom_instructions=gates)]
    return [qasm3.loads(text)]


def _reason(error: BaseException) -> str:
    """Return an error's message, or else the token at which the parser gave up."""
    details = error.__cause__.args if error.__cause__ else ()
    if details and (token := getattr(details[0], "offendingToken", None)):
        return f"line {token.line} has an unexpected {token.text!r}."
    return str(error) or type(error).__name__
