import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import efficient_su2, get_standard_gate_name_mapping, real_amplitudes
from qiskit.quantum_info import DensityMatrix, Operator

import qelm_qiskit as qelm

V2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
V3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
GATES = [
    gate
    for gate in get_standard_gate_name_mapping().values()
    if isinstance(gate, Gate) and 1 <= gate.num_qubits <= 3
]


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "mine.qasm").write_text(text, encoding="utf-8")
        return qelm.load_circuit(tmp_path / "mine.qasm")

    return load_text


def build(size, *gates):
    circuit = QuantumCircuit(size)
    for name, *arguments in gates:
        getattr(circuit, name)(*arguments)
    return circuit


PAIR = build(2, ("ry", 0.8, 0), ("cx", 0, 1))
FILES = {
    "arguments out of name order": (
        V3 + "gate aim(tilt, spin) a { ry(tilt) a; rz(spin) a; }\nqubit q;\naim(1.1, 0.4) q;",
        build(1, ("ry", 1.1, 0), ("rz", 0.4, 0)),
    ),
    "swapped and unused arguments": (
        V3 + "gate inner(y, unused, x) a { ry(y) a; rx(x) a; }\n"
        "gate outer(y, x) a { inner(x, 5, 2 * y) a; }\nqubit q;\nouter(0.3, 1.2) q;",
        build(1, ("ry", 1.2, 0), ("rx", 0.6, 0)),
    ),
    "own rzz": (
        V2
        + "gate rzz(t) a,b { cx a,b; rz(2*t) b; cx a,b; }\nqreg q[2];\nh q;\nrzz(0.3) q[0],q[1];",
        build(2, ("h", [0, 1]), ("rzz", 0.6, 0, 1)),
    ),
    "own p with other arguments": (
        V2 + "gate p(x, y) a { rx(x) a; ry(y) a; }\nqreg q[1];\np(0.3, 0.9) q[0];",
        build(1, ("rx", 0.3, 0), ("ry", 0.9, 0)),
    ),
    "own gates with names that Qiskit treats specially": (
        V2 + "gate qft a { ry(0.3) a; }\ngate delay(t) a { rx(t) a; }\nqreg q[1];\n"
        "qft q[0];\ndelay(1) q[0];",
        build(1, ("ry", 0.3, 0), ("rx", 1, 0)),
    ),
    "own rzz under a control": (
        V3
        + "gate rzz(t) a, b { rx(t) a; }\nqubit[3] q;\nh q[0];\nctrl @ rzz(0.7) q[0], q[1], q[2];",
        build(3, ("h", 0), ("crx", 0.7, 0, 1)),
    ),
    "all measured": (
        V2 + "qreg q[2];\ncreg c[2];\nry(0.8) q[0];\ncx q[0],q[1];\nbarrier q;\nmeasure q -> c;",
        PAIR,
    ),
    "one measured": (
        V2 + "qreg q[2];\ncreg c[1];\nry(0.8) q[0];\ncx q[0],q[1];\nmeasure q[1] -> c[0];",
        PAIR,
    ),
    "physical qubits": (V3 + "bit c;\nry(0.8) $0;\ncx $0, $1;\nc = measure $1;", PAIR),
    "idle physical qubits": (
        V3 + "ry(0.8) $3;\ncx $3, $2;",
        build(4, ("ry", 0.8, 3), ("cx", 3, 2)),
    ),
    "whole divisions": (
        V3 + "qubit q;\nry(4/2 + 2*pi/3 + 1.0/3) q;",
        build(1, ("ry", 2 + 2 * np.pi / 3 + 1 / 3, 0)),
    ),
    "no version line": ('include "qelib1.inc";\nqreg q[2];\nry(0.8) q[0];\ncx q[0],q[1];', PAIR),
}


@pytest.mark.parametrize("case", FILES)
def test_a_file_gives_the_state_and_the_reservoir_that_it_describes(load, case):
    text, meant = FILES[case]
    inputs = qelm.Preparation(load(text), range(meant.num_qubits))
    np.testing.assert_allclose(inputs.states[0], DensityMatrix(meant).data, atol=1e-12)
    assert Operator(qelm.Reservoir(load(text)).circuit).equiv(Operator(meant))


def test_an_included_file_may_define_its_own_gate(load, tmp_path):
    (tmp_path / "own.inc").write_text("gate sx a { ry(0.5) a; }")
    circuit = load(V2 + 'include "own.inc";\nqreg q[1];\nsx q[0];')
    assert Operator(qelm.Reservoir(circuit).circuit).equiv(Operator(build(1, ("ry", 0.5, 0))))


def test_the_usual_definition_of_a_standard_gate_stays_that_gate(load):
    text = V2 + "gate rzz(t) a,b { cx a,b; u1(t) b; cx a,b; }\nqreg q[2];\nrzz(0.3) q[0],q[1];"
    assert qelm.Reservoir(load(text)) == qelm.Reservoir(build(2, ("rzz", 0.3, 0, 1)))


def test_feeding_in_an_idle_qubit_of_a_transpiled_file_is_pointed_out(load):
    circuit = load(V2 + "qreg q[5];\nsx q[3];\ncx q[3],q[2];")
    with pytest.warns(qelm.QELMWarning, match=r"never touches qubit 0.*\[2, 3\]"):
        qelm.Preparation(circuit, [0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (V3 + "qubit q;\nry(2/3*pi) q;", "line 4.*2/3 is 0 in OpenQASM 3.*decimal point"),
        (V3 + "qubit q;\npow(1/2) @ x q;", "line 4.*1/2 is 0"),
        (V3 + "gate g a {\nrx(-(1+2)/2) a; }\nqubit q;", "line 4.*-3/2 is -1"),
        (V2 + "qreg q[1];\ngphase(0.5) q[0];", "line 4.*gphase.*Delete the line"),
        ('OPENQASM 2.0;\ninclude "vendor.inc";', "line 2.*vendor.inc.*Copy the gate definitions"),
        ('OPENQASM 3.0;\ninclude "qelib1.inc";', "line 2.*qelib1.inc.*Copy the gate definitions"),
        (V3 + "input float a;\nqubit q;\nry(a**2) q;", r"line 5.*\*\*.*pass the computed values"),
        (V3 + "input float a;\nqubit q;\nry(arcsin(a)) q;", "line 5.*arcsin.*computed values"),
        (V3 + "qubit q;\nsxdg q;", "line 4.*sxdg.*Define any other"),
        ("OPENQASM 3.0;\nqubit[2] q;\ncnot q[0], q[1];", "line 3.*cnot.*stdgates.inc.*cx"),
        (V3 + "const int n = 2;\nqubit[n] q;", "line 3.*const int.*Export the circuit"),
    ],
)
def test_other_dialects_get_the_line_the_cause_and_a_way_out(load, text, message):
    with pytest.raises(ValueError, match=f"mine.qasm.*{message}"):
        load(text)


def nested_circuit(rng, parameters, depth):
    circuit = QuantumCircuit(3, name=f"level{depth}_{rng.integers(10**6)}")
    for _ in range(4):
        if depth and rng.random() < 0.6:
            gate = nested_circuit(rng, parameters, depth - 1).to_gate()
        else:
            gate = GATES[rng.integers(len(GATES))]
            angles = [rng.uniform(-2, 2) * rng.choice(parameters) for _ in gate.params]
            gate = gate.base_class(*angles)
        circuit.append(gate, rng.permutation(3)[: gate.num_qubits].tolist())
    return circuit


def exported(circuit, form, path):
    if form is qpy:
        with path.open("wb") as file:
            qpy.dump(circuit, file)
    else:
        path.write_text(form.dumps(circuit), encoding="utf-8")
    return qelm.load_circuit(path)


@pytest.mark.parametrize("form", [qasm2, qasm3, qpy], ids=["qasm2", "qasm3", "qpy"])
@pytest.mark.parametrize("seed", range(4))
def test_nested_composite_gates_survive_an_export(tmp_path, seed, form):
    rng = np.random.default_rng(seed)
    circuit = nested_circuit(rng, [Parameter(f"w{i}") for i in range(14)], depth=2)
    values = {parameter.name: rng.uniform(-3, 3) for parameter in circuit.parameters}
    bound = circuit.assign_parameters(values)
    found = [qelm.Preparation(exported(bound, form, tmp_path / "bound"), range(3))]
    if form is not qasm2:
        columns = {name: [value] for name, value in values.items()}
        found.append(
            qelm.Preparation(exported(circuit, form, tmp_path / "free"), range(3), columns)
        )
    for inputs in found:
        np.testing.assert_allclose(inputs.states[0], DensityMatrix(bound).data, atol=1e-9)


@pytest.mark.parametrize("family", [real_amplitudes, efficient_su2])
def test_an_ansatz_of_over_ten_parameters_survives_openqasm_3(load, family):
    circuit = QuantumCircuit(2)
    circuit.append(family(2, reps=5).to_gate(), [0, 1])
    row = np.random.default_rng(1).uniform(0, 3, circuit.num_parameters)
    values = {f"_θ_{index}_": [value] for index, value in enumerate(row)}
    inputs = qelm.Preparation(load(qasm3.dumps(circuit)), [0, 1], values)
    expected = DensityMatrix(circuit.assign_parameters(row)).data
    np.testing.assert_allclose(inputs.states[0], expected, atol=1e-10)
