import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import SparsePauliOp, Statevector, partial_trace

import qelm_qiskit as qelm
from tests.cli.shell import files, folder, invoke, output  # noqa: F401 (folder is a fixture.)

QUENCH = "circuits/quench_input.qasm"
PAIR = "circuits/entangled_pair_input.qasm"
ENERGY = SparsePauliOp(["ZXI", "IIZ", "YYI", "III"], [0.5, -1, 0.7, 2])


def table(command):
    return pd.read_csv(io.StringIO(output(command)))


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"JSON has no {name}."))


def assert_near(found, name, true):
    assert (abs(found[name] - true) < 4.5 * found[f"{name}_std"]).all()
    assert (found[f"{name}_std"] < 0.1).all()


def write_ansatz(parameters):
    circuit = QuantumCircuit(3)
    for index, parameter in enumerate(parameters):
        (circuit.ry if index % 2 else circuit.rx)(parameter, index % 3)
        circuit.cx(index % 3, (index + 1) % 3)
    Path("ansatz.qasm").write_text(qasm3.dumps(circuit), "utf-8")
    with Path("ansatz.qpy").open("wb") as file:
        qpy.dump(circuit, file)
    Path("h.txt").write_text(str(ENERGY.to_list()))
    return circuit


def test_the_energy_of_a_variational_circuit():
    circuit, x = write_ansatz(ParameterVector("θ", 12)), np.random.default_rng(1).uniform(0, 3, 12)
    np.save("x.npy", x)
    np.savetxt("x.txt", x)
    Path("printed.txt").write_text(str(x))
    Path("x.json").write_text(json.dumps(x.tolist()))
    pd.DataFrame([x], columns=[p.name for p in circuit.parameters]).iloc[:, ::-1].to_csv("x.csv")
    Path("named.json").write_text(json.dumps({f"θ[{i}]": x[i] for i in range(11, -1, -1)}))
    listed = ",".join(map(str, x))
    first = table("estimate ansatz.qpy --values x.npy --target h.txt")
    assert list(first) == ["h", "h_std"]
    assert_near(
        first, "h", Statevector(circuit.assign_parameters(x)).expectation_value(ENERGY).real
    )
    saved = ("x.txt", "printed.txt", "x.json", "x.csv", "named.json")
    for values in (*saved, listed, f"θ={listed}", "theta=x.npy"):
        found = table(f"estimate ansatz.qasm --values {values} --target h=0.5*ZXI-IIZ+.7*YYI+2*I")
        pd.testing.assert_frame_equal(found, first)


def test_bare_values_follow_the_order_before_the_export():
    loose = [Parameter("x_10"), Parameter("x_2")]
    circuit = write_ansatz([*loose, *ParameterVector("b", 11), *ParameterVector("a", 2)])
    x = np.random.default_rng(2).uniform(0, 3, (2, 15))
    np.savetxt("x.csv", x, delimiter=",")
    found = table("estimate ansatz.qasm --values x.csv --target h.txt")
    columns = [
        p.name.replace("a[", "_a_").replace("b[", "_b_").replace("]", "_")
        for p in circuit.parameters
    ]
    np.testing.assert_allclose(found[columns], x)


def test_ranges_and_mutual_information():
    targets = "renyi_entropy@0-3 mutual_information@0-1:2,3 'mutual_information@2|3' Y3*Z4 ZY@3,4"
    options = " ".join(f"--target {target}" for target in targets.split())
    found = table(f"estimate {QUENCH} --values 0.9 --shots 20000 {options}")
    state = Statevector(qelm.load_circuit(QUENCH).assign_parameters([0.9]))

    def entropy(*qubits):
        return -np.log2(
            partial_trace(state, [q for q in range(8) if q not in qubits]).purity().real
        )

    half = entropy(0, 1, 2, 3)
    assert_near(found, "renyi_entropy[0-3]", half)
    assert_near(found, "mutual_information[0,1:2,3]", entropy(0, 1) + entropy(2, 3) - half)
    assert_near(found, "mutual_information[2:3]", entropy(2) + entropy(3) - entropy(2, 3))
    assert found["Y3*Z4"][0] == found["ZY[3,4]"][0]


def test_a_lower_bound_is_marked_in_csv_and_in_strict_json():
    circuit = QuantumCircuit(14)
    circuit.h(range(7))
    circuit.cx(range(7), range(7, 14))
    Path("pairs.qasm").write_text(qasm3.dumps(circuit))
    targets = "--target renyi_entropy@0-6 --target mutual_information@0-5:6 --target purity@0"
    (row,) = strict(invoke(f"estimate pairs.qasm {targets} --json -o r.npz --plot r.svg").stdout)
    assert row["lower_bounds"] == ["renyi_entropy[0-6]"] and 2 < row["renyi_entropy[0-6]"] < 7
    assert row["renyi_entropy[0-6]_std"] is row["mutual_information[0-5:6]"] is None
    assert table("estimate r.npz")["renyi_entropy[0-6]_std"][0] == np.inf
    assert "purity[0]" in Path("r.svg").read_text("utf-8")
    figures = strict(invoke(f"train r.npz {targets} --json --report r.pdf").stdout)
    assert [(t["lower_bounds"], t["unknown"]) for t in figures["targets"]] == [
        (1, 0),
        (0, 1),
        (0, 0),
    ]


def test_saved_shots_give_new_targets_on_the_same_qubits():
    output(f"estimate {QUENCH} --values 0.5,1 --target purity@2-5 --target ZZ@4,5 -o r.npz")
    found = table("estimate r.npz --target Z5 --target purity@3,4 --target IIZIIIII")
    states = qelm.Preparation(qelm.load_circuit(QUENCH), range(8), [0.5, 1]).states
    assert_near(found, "Z5", qelm.target_values(qelm.subsystem("Z", 5), states))
    assert_near(
        found, "purity[3,4]", qelm.target_values(qelm.subsystem(qelm.purity, [3, 4]), states)
    )
    assert found["IIZIIIII"].equals(found["Z5"])
    assert "measured together" in invoke("estimate r.npz --target Z0").stderr
    assert "with @" in invoke("estimate r.npz --target ZZ").stderr
    assert "qelm estimate r.npz" in invoke("train r.npz --target Z5").stderr


def test_a_result_is_repeated_from_its_file_alone():
    targets = "--target Z0 --target renyi_entropy@1"
    first = output(f"estimate {PAIR} --values 0.5,1 {targets} --backend fake_manila -o r.npz")
    Path(PAIR).unlink()
    assert output("repeat r.npz") == first != output("repeat r.npz --seed 1 --folder again")
    collected = qelm.collect("again/measurement_2")
    assert (collected.tapped, collected.labels["theta"].tolist()) == ((1,), [0.5, 1])
    assert "first of 2 measurements" in invoke("collect again").stderr
    found = table("repeat r.npz --backend ideal --shots 9000 -o ideal.npz")
    assert_near(found, "Z0", np.cos([0.5, 1]))
    assert qelm.Estimates.load("ideal.npz").data.provenance.shots == 9000


def test_repeat_does_not_guess_a_target_from_its_name():
    inputs = qelm.Preparation(qelm.load_circuit(PAIR), [0, 1], [1.0])
    qelm.estimate(inputs, qelm.witness(np.array([1, 0, 0, -1]) / 2**0.5), seed=1).save("r.npz")
    assert "--target must be given" in invoke("repeat r.npz").stderr
    assert_near(table("repeat r.npz --target witness:phi-"), "witness:phi-[0,1]", np.sin(1) / 2)


def test_a_dataset_is_repeated():
    output("run --states 4 -o a.npz")
    output("repeat a.npz -o b.npz")
    np.testing.assert_array_equal(*(qelm.Dataset.load(f"{name}.npz").counts for name in "ab"))


def test_a_plan_runs_nothing_and_its_shots_keep_its_promise():
    common, before = f"estimate {PAIR} --values 1 --target XX --backend fake_manila", files()
    planned = strict(output(f"{common} --plan --error 0.02 --folder run --json"))
    filled = strict(output(f"{common} --plan --max-seconds 20 --json"))
    assert 9 < filled["seconds"] <= 10 and files() == before
    advice = invoke(f"{common} --plan --error 0.02").stderr
    assert f"--shots {planned['shots']}" in advice and "--max-seconds" in advice
    assert 0.014 < table(f"{common} --shots {planned['shots']}")["XX_std"][0] < 0.028


def test_an_array_is_run_trained_and_read():
    array = f"--reservoir array --injections 2 --input-circuit {QUENCH} --values 0:1:8"
    assert strict(output(f"run {array} --settings 64 -o a.npz --json"))["settings"] == 64
    assert "median error bar" in output("train a.npz --target purity@0-3 -o m.npz --report m.png")
    states = qelm.Preparation(qelm.load_circuit(QUENCH), range(4), np.linspace(0, 1, 8)).states
    assert_near(table("predict m.npz a.npz --keep time"), "purity[0-3]", qelm.purity(states))
    (label,) = strict(output("train a.npz --target time --report t.png --json"))["targets"]
    assert (
        label["held_out_mse"] < label["baseline_mse"] == pytest.approx(np.linspace(0, 1, 8).var())
    )
    assert "qelm estimate" in invoke("export a.npz -o a.csv").stderr


def test_an_array_is_planned_submitted_and_collected():
    array = (
        f"--reservoir array --bases ZZ,xx --input-circuit {PAIR} --values 1 --backend fake_manila"
    )
    planned = strict(output(f"plan {array} --json"))
    assert invoke(f"submit run {array}").exit_code == invoke("collect run -o a.npz").exit_code == 0
    assert strict(output("info a.npz --json"))["calibration_rows"] == planned["calibration_rows"]
    assert table("estimate a.npz --target XX")["XX"][0] == pytest.approx(np.sin(1), abs=0.1)


def test_calibration_stands_in_for_unknown_states():
    reservoir = "--reservoir circuits/tomography_reservoir.qasm --calibration on"
    output(f"run {reservoir} --input-circuit {PAIR} --input-qubits 1 --values 0,1,2 -o a.npz")
    qelm.Dataset.load("a.npz").replace(states=None).save("a.npz")
    figures = strict(output("train a.npz --target Z-2*X -o m.npz --report m.png --json"))
    assert figures["calibrated"] and figures["targets"][0]["held_out_mse"] is None
    assert_near(table("predict m.npz a.npz"), "Z-2*X", np.cos([0, 1, 2]))


def test_a_column_is_not_taken_for_a_numbered_pauli():
    output("run --inputs 2 --states 3 -o a.npz")
    qelm.Dataset.load("a.npz").replace(labels={"x1": [5, 6, 7]}).save("a.npz")
    output("export a.npz --target X1 --target X0 -o a.csv")
    assert list(pd.read_csv("a.csv"))[1:3] == ["x1", "X0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--values 1", "--target"),
        ("--target ZZ", "(theta), got none"),
        ("--values gone.npy --target ZZ", "a file that exists"),
        ("--values 1 --target gone.txt", "'gone.txt' does not exist"),
        ("--values 1 --target entropy", "Did you mean renyi_entropy"),
        ("--values 1 --target ZZ+XQ", "must be one of"),
        ("--values 1 --target ZZ*2", "such as 0.5*ZZ-XX"),
        ("--values 1 --target (1j)*ZZ", "Hermitian"),
        ("--values 1 --target Z+X", "with @"),
        ("--values 1 --target Z7", "got [7]"),
        ("--values 1 --target purity@1-0", "must list qubits"),
        ("--values 1 --target mutual_information@0", "0-3:4-7"),
        ("--values 1 --target ZZ --error 0.1", "--plan"),
        ("--values 1 --target ZZ --plan --error 0.1 --shots 5", "--error does not apply"),
        ("--values 1 --target ZZ --max-seconds 5", "without --folder"),
        ("--values 1 --target ZZ --plot a.doc", ".pdf"),
        ("--values 1 --target h.svg --plot h.svg --force", "also another input"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    Path("h.svg").write_text("ZZ 1")
    before, result = files(), invoke(f"estimate {PAIR} {arguments}")
    assert result.exit_code != 0 and result.stdout == "" and message in result.stderr
    assert files() == before
