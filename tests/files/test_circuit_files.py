import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from qiskit.quantum_info import Operator

import qelm_qiskit as qelm
from qelm_qiskit.cli import main

CIRCUITS = Path(__file__).parents[2] / "circuits"


def asymmetric_circuit():
    circuit = QuantumCircuit(3)
    circuit.sx(0)
    circuit.ry(0.3, 1)
    circuit.cx(0, 2)
    circuit.rzz(0.7, 1, 2)
    return circuit


@pytest.mark.parametrize("form", ["qasm2", "qasm3", "windows", "qpy"])
def test_every_format_gives_the_same_gates(tmp_path, form):
    circuit, path = asymmetric_circuit(), tmp_path / "circuit"
    if form == "qpy":
        with path.open("wb") as file:
            qpy.dump(circuit, file)
    elif form == "windows":
        path.write_text(qasm3.dumps(circuit), encoding="utf-8-sig", newline="\r\n")
    else:
        path.write_text("// mine\n" + (qasm2 if form == "qasm2" else qasm3).dumps(circuit))
    assert Operator(qelm.load_circuit(path)).equiv(Operator(circuit))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"OPENQASM 3.0;\nqubit[2] q;\nU(0,0,0) q[0]\nU(0,0,0) q[1];", "line 4"),
        (b"OPENQASM 3.0;\nqubit[2] q;\nfoo q[0];", "foo"),
        (b"OPENQASM 2.0;\nqreg q[1];\nfoo q[0];", "foo"),
        (b"OPENQASM 3.0;", "no qubits"),
        (b"QISKIT", "cannot be read"),
        (b"\xff\xfe\x00", "cannot be read"),
    ],
)
def test_a_bad_file_gives_one_message(tmp_path, capsys, content, message):
    (tmp_path / "bad.qasm").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.qasm.*{message}"):
        qelm.load_circuit(tmp_path / "bad.qasm")
    assert capsys.readouterr().err == ""


def test_a_file_of_several_circuits_is_refused(tmp_path):
    with (tmp_path / "two.qpy").open("wb") as file:
        qpy.dump([asymmetric_circuit()] * 2, file)
    with pytest.raises(ValueError, match="holds 2"):
        qelm.load_circuit(tmp_path / "two.qpy")


@pytest.mark.parametrize("path", sorted(CIRCUITS.glob("*.qasm")), ids=lambda path: path.name)
def test_the_commands_in_each_shipped_file_run(tmp_path, monkeypatch, path):
    shutil.copytree(CIRCUITS, tmp_path / "circuits")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^// +qelm (.*)", path.read_text(), re.MULTILINE)
    assert commands and path.name in (CIRCUITS / "README.md").read_text()
    for command in commands:
        result = CliRunner().invoke(main, shlex.split(command))
        assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "num_inputs", "injections"),
    [("purity", 1, 2), ("tomography", 1, 1), ("two_qubit_tomography", 2, 1)],
)
def test_shipped_reservoirs_are_near_the_limit(name, num_inputs, injections):
    circuit = qelm.load_circuit(CIRCUITS / f"{name}_reservoir.qasm")
    reservoir = qelm.Reservoir(circuit, num_inputs=num_inputs, injections=injections)
    states = qelm.random_states(2000, num_qubits=num_inputs, seed=5)
    target = qelm.purity if name == "purity" else qelm.pauli_labels(num_inputs)
    squares = np.mean(qelm.target_values(target, states) ** 2)
    # The variance of the swap test, or that of a tight POVM.
    limit = ((1 if name == "purity" else 2**num_inputs + 1) - squares) / 4096
    readout = qelm.train(qelm.run(reservoir, states, shots=4096, seed=6), target)
    assert np.mean(readout.held_out_mse) < 1.2 * limit
