"""Circuits from OpenQASM and QPY files."""

import io
import re
from contextlib import redirect_stderr
from pathlib import Path

from qiskit import QuantumCircuit

from qelm_qiskit.circuits.qpy_format import circuit_from_qpy
from qelm_qiskit.data.archive import PathLike

_QPY_START = b"QISKIT"
# Each parser has its own way to begin a message with a line and a column.
_PLACE = re.compile(r"(?:<input>:|line |L)?(\d+)[,:]C?\d+:? *")
_CONVERT = (
    "Export the circuit in plain OpenQASM with standard gates, or build it as a QuantumCircuit and "
    "save that with qiskit.qpy.dump."
)
# What to do, by what the parser says.
_WAYS_OUT = {
    r"divides integers": "Write one of the two numbers with a decimal point.",
    r"must save their result": "Write c = measure q; with a declared bit c, or delete the line.",
    r"Calibration|measure_2|reset_2": "Write plain measure and reset, and delete any defcal.",
    r"'gphase' is not defined": "OpenQASM 2 has no gphase. Delete the line: it changes no result.",
    r"unable to find '|non-stdgates": (
        "Only qelib1.inc (OpenQASM 2) and stdgates.inc (OpenQASM 3) are built in. Copy the gate "
        "definitions of any other include file into this one."
    ),
    r"gate '.*' is not defined|is not defined in this scope|cannot use non-builtin": (
        'Standard gates need include "stdgates.inc"; (OpenQASM 3) or include "qelib1.inc"; '
        "(OpenQASM 2), and have names such as cx and ccx. Define any other in the file with gate."
    ),
    r"unsupported binary operation|'(FunctionCall|Cast)' cannot": (
        "Qiskit reads only + - * / in OpenQASM 3. Write the angle as a number, or declare it as an "
        "input and pass the computed values."
    ),
}


def load_circuit(path: PathLike) -> QuantumCircuit:
    """Read the circuit in an OpenQASM 2, OpenQASM 3 or QPY file.

    The `input` variables of OpenQASM 3 become the circuit's parameters, and a physical qubit such
    as `$3` becomes qubit 3.
    """
    from qelm_qiskit.files.openqasm import parse_openqasm  # Its parser is slow to import.

    path = Path(path)
    content, text = path.read_bytes(), None
    needed = f"path must hold one circuit in OpenQASM or QPY, but {str(path)!r}"
    # The OpenQASM 3 parser prints the place of a syntax error, and raises without a message.
    with redirect_stderr(io.StringIO()) as printed:
        try:
            if content.startswith(_QPY_START):
                circuit = circuit_from_qpy(content)
            else:
                text = content.decode("utf-8-sig")
                circuit = parse_openqasm(text, path.parent)
        except Exception as error:  # The three parsers share no class of error.
            reason = printed.getvalue().strip() or _reason(error)
            reason = reason if text is None else _explain(reason, text)
            raise ValueError(f"{needed} cannot be read: {reason}") from None
    if not circuit.num_qubits:
        raise ValueError(f"{needed} declares no qubits.")
    return circuit


def _reason(error: BaseException) -> str:
    """Return an error's message, or else the token at which the parser gave up."""
    details = error.__cause__.args if error.__cause__ else ()
    if details and (token := getattr(details[0], "offendingToken", None)):
        return f"{token.line},0: unexpected {token.text!r}"
    return getattr(error, "message", None) or str(error) or type(error).__name__


def _explain(reason: str, text: str) -> str:
    """Add the text of the line that a parser names, and a way out."""
    way_out = next((way for said, way in _WAYS_OUT.items() if re.search(said, reason)), _CONVERT)
    if place := _PLACE.match(reason):
        line = "".join(text.split("\n")[int(place[1]) - 1 :][:1]).strip()
        reason = f"line {place[1]}, {line[:80]!r}: {reason[place.end() :]}"
    return f"{reason.rstrip('.')}. {way_out}"
