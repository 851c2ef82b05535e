"""OpenQASM 2 and 3 through Qiskit's parsers, kept from the places where they misread a file."""

import operator
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openqasm3
import qiskit_qasm3_import
from openqasm3 import ast
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator

_COMMENT = re.compile(r"//.*")
_VERSION = re.compile(r"^\s*OPENQASM\s+(\d)", re.MULTILINE)
_INTEGER_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
}


def parse_openqasm(text: str, folder: Path) -> QuantumCircuit:
    """Return the circuit in a program of either version. Included files are sought in `folder`."""
    code = _COMMENT.sub("", text)
    version = _VERSION.search(code)
    if version[1] == "2" if version else "qelib1.inc" in code:
        return _parse_version_2(_with_includes(code, folder, frozenset({"qelib1.inc"})))
    return _parse_version_3(text)


def _parse_version_2(text: str) -> QuantumCircuit:
    # Qiskit's exporter counts gates such as sx and rzz as part of qelib1.inc, so they are supplied.
    # They would override a file's own gate of the same name, which may be a different one.
    defined = set(re.findall(r"\bgate\s+(\w+)", text))
    supplied = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in defined]

    def load(program: str, gates: list[qasm2.CustomInstruction]) -> QuantumCircuit:
        return qasm2.loads(program, include_path=[], custom_instructions=gates)

    def is_standard(gate: qasm2.CustomInstruction) -> bool:
        angles = np.sqrt([2, 3, 5, 7])[: gate.num_params].tolist()
        qubits = ",".join(f"qelm_probe[{i}]" for i in range(gate.num_qubits))
        call = f"qreg qelm_probe[5]; {gate.name}({','.join(map(str, angles))}) {qubits};"
        try:
            own = load(f"{text}\n{call}", supplied).data[-1].operation
            return Operator(own).equiv(gate.constructor(*angles), rtol=0, atol=1e-12)
        except QiskitError:  # It takes other arguments than the standard gate.
            return False

    same = [g for g in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if g.name in defined and is_standard(g)]
    return load(text, supplied + same)


def _with_includes(code: str, folder: Path, skipped: frozenset[str]) -> str:
    """Paste in included files, in which Qiskit reads no angles. Line numbers stay as they are."""

    def content(include: re.Match[str]) -> str:
        name = include[1]
        if name in skipped or not (folder / name).is_file():
            return include[0]
        own = _COMMENT.sub("", (folder / name).read_text("utf-8-sig"))
        return _with_includes(own, folder, skipped | {name}).replace("\n", " ")

    return re.sub(r"""\binclude\s*["'](.+?)["']\s*;""", content, code)


def _parse_version_3(text: str) -> QuantumCircuit:
    program = openqasm3.parse(text)
    nodes = list(_walk(program))
    calls = [node for node in nodes if isinstance(node, ast.QuantumGate | ast.QuantumPhase)]
    for call in calls:
        _check_divisions(call)
    standard = {*get_standard_gate_name_mapping(), "unitary"}
    renamed = {}
    for node in nodes:
        if isinstance(node, ast.QuantumGateDefinition):
            _number_arguments(node)
            if node.name.name in standard:  # Under ctrl @, Qiskit would go by the name.
                renamed[node.name.name] = f"{node.name.name}_of_file"
        if isinstance(node, ast.QuantumGateDefinition | ast.QuantumGate):
            node.name.name = renamed.get(node.name.name, node.name.name)
    return qiskit_qasm3_import.convert(program)


def _number_arguments(gate: ast.QuantumGateDefinition) -> None:
    """Rename a gate's arguments in their declared order, since Qiskit binds them by name order."""
    names = {
        argument.name: f"{gate.name.name}:{index:06}:{argument.name}"
        for index, argument in enumerate(gate.arguments)
    }
    for node in _walk([gate.arguments, [_angles(statement) for statement in gate.body]]):
        if isinstance(node, ast.Identifier):
            node.name = names.get(node.name, node.name)


def _angles(statement: ast.QASMNode) -> list[Any]:
    """Return the expressions in a gate call that are not qubits."""
    return [getattr(statement, name, None) for name in ("arguments", "argument", "modifiers")]


def _check_divisions(call: ast.QASMNode) -> None:
    for node in _walk(_angles(call)):
        if isinstance(node, ast.BinaryExpression) and node.op.name == "/":
            top, bottom = _integer(node.lhs), _integer(node.rhs)
            if top is not None and bottom and top % bottom:
                raise ValueError(
                    f"{call.span and call.span.start_line},0: {top}/{bottom} is "
                    f"{int(top / bottom)} in OpenQASM 3, which divides integers as integers."
                )


def _integer(node: ast.Expression) -> int | None:
    """Return the value of an expression that consists of integers alone."""
    if isinstance(node, ast.IntegerLiteral):
        return node.value
    if isinstance(node, ast.UnaryExpression) and node.op.name == "-":
        value = _integer(node.expression)
        return value and -value
    if isinstance(node, ast.BinaryExpression) and node.op.name in _INTEGER_OPERATORS:
        left, right = _integer(node.lhs), _integer(node.rhs)
        if left is not None and right is not None:
            return _INTEGER_OPERATORS[node.op.name](left, right)
    return None


def _walk(node: Any) -> Iterator[ast.QASMNode]:
    """Yield each node of a syntax tree, or of a list of trees, in the order of the text."""
    if isinstance(node, ast.QASMNode):
        yield node
        node = list(vars(node).values())
    if isinstance(node, list):
        for child in node:
            yield from _walk(child)
