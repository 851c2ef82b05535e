import json

import numpy as np
import pandas as pd
import pytest
from qiskit.quantum_info import SparsePauliOp, random_pauli_list

import qelm_qiskit as qelm
from qelm_qiskit.files.operators import parse_pauli_sum, read_pauli_sum


def rows(form, between="\n"):
    return lambda operator: between.join(
        form.format(label, value.real) for label, value in operator.to_list()
    )


def numbered(operator):
    for letters, qubits, value in operator.to_sparse_list():
        yield " ".join(map("{}{}".format, letters, qubits)), value


WRITERS = {
    "label first": rows("{} {}"),
    "number first": rows("{1:+.9e}\t{0}  # a term"),
    "colon": rows("{}: {}", "\r\n"),
    "one line": rows("{1:+}*{0}", ""),
    "a sum over lines": rows("{1} * {0}", "\n+ "),
    "decimal comma": lambda op: "Pauli;Wert\n" + rows("{};{}")(op).replace(".", ","),
    "pandas": lambda op: pd.DataFrame(op.to_list(), columns=["label", "coeff"]).to_csv(),
    "quoted": rows('"{}","{}"'),
    "repr": repr,
    "to_list": lambda op: str(op.to_list()),
    "to_sparse_list": lambda op: str(op.to_sparse_list()),
    "numpy scalars": lambda op: str([*zip(op.paulis.to_labels(), op.coeffs, strict=True)]),
    "JSON object": lambda op: json.dumps({label: c.real for label, c in op.to_list()}, indent=1),
    "JSON list": lambda op: json.dumps([[label, str(c)] for label, c in op.to_list()]),
    "OpenFermion": lambda op: " +\n".join(f"{c} [{label}]" for label, c in numbered(op)),
    "numbered rows": lambda op: "\n".join(f"{label or 'I'} {c.real}" for label, c in numbered(op)),
}


@pytest.mark.parametrize("style", WRITERS)
def test_a_saved_operator_reads_back(style, tmp_path):
    states = qelm.random_states(3, num_qubits=3, seed=1)
    for seed in range(4):
        rng, paulis = np.random.default_rng(seed), random_pauli_list(3, 6, seed, phase=False)
        values = rng.normal(size=7) * 10.0 ** rng.integers(-6, 2, 7)
        operator = SparsePauliOp([*paulis.to_labels(), "III"], values).simplify()
        encoding = ["utf-8", "utf-8-sig", "utf-16", "cp1252"][seed]
        (tmp_path / "h").write_bytes(WRITERS[style](operator).encode(encoding))
        found = qelm.target_values(read_pauli_sum(tmp_path / "h", "h"), states)
        np.testing.assert_allclose(found, qelm.target_values(operator, states), atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "0.5*IZX-YII+2*I",
        "-yii + .5 izx + 2 III",
        "5e-1*X0*Z1 \N{MINUS SIGN} Y2 - -2I",
        "Z_1X_0-Y2+2I-.5X0Z1",
    ],
)
def test_a_typed_sum_has_qubit_0_on_the_right(text):
    states = qelm.random_states(3, num_qubits=3, seed=1)
    expected = qelm.target_values(SparsePauliOp(["IZX", "YII", "III"], [0.5, -1, 2]), states)
    np.testing.assert_allclose(qelm.target_values(parse_pauli_sum(text, "h"), states), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "got none"),
        ("ZZ\n0.5\nXX\n-1", "Line 2"),
        ("ZZ - 0.5", "a constant written as"),
        ("ZQ 1\nXX 1", "Line 1"),
        ("ZZ,1,5", "one Pauli and one number"),
        ("ZZ 1\nXXX 1", "one width, got 2 and 3"),
        ("Z0 X0 1", "a qubit once"),
        ("0.5 ZZ XX", "must have terms"),
        ("0.5 [Z0] +", "cut short"),
        ("ZZ 1.2.3", "numbers as coefficients"),
        ("1 Z99999999", "A qubit must be"),
        ("SparsePauliOp(['ZZ', 'XX'], coeffs=[1, ..., 2])", "every term"),
        ("[('ZZ', len('a'))]", "pair labels with numbers"),
        ('[["ZZ", 1, 2, 3]]', "pair labels with numbers"),
        ('{"paulis": []}', "Pauli labels"),
    ],
)
def test_what_could_be_misread_is_refused(text, message, tmp_path):
    (tmp_path / "h").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_pauli_sum(tmp_path / "h", "h")
