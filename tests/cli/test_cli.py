import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qelm_qiskit as qelm
from tests.cli.shell import files, folder, invoke, output  # noqa: F401 (folder is a fixture.)

PAIR = "--input-circuit circuits/entangled_pair_input.qasm"


def estimates(arguments):
    return pd.read_csv(io.StringIO(output(f"predict {arguments}")))


@pytest.mark.parametrize("command", ["estimate", "repeat", "run", "train", "predict", "export"])
def test_help_has_an_example(command):
    assert f"qelm {command} " in output(f"{command} --help").split("Example:")[1]


def test_help_imports_nothing_heavy():
    code = "import sys, qelm_qiskit.cli; print({'numpy', 'qiskit', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_labelled_table_is_analysed_without_loading_qiskit():
    output("run --nodes 2 --states 60 --seed 1 -o train.npz")
    output("export train.npz --target Z -o train.csv")
    code = (
        "import sys, qelm_qiskit.cli as cli; cli.main(sys.argv[1:], standalone_mode=False);"
        "print('qiskit' in sys.modules)"
    )
    for line in ("train train.csv --target Z -o model.npz", "predict model.npz train.csv"):
        printed = subprocess.check_output([sys.executable, "-c", code, *line.split()], text=True)
        assert printed.split()[-1] == "False"


def test_train_today_and_measure_a_circuit_tomorrow():
    output("run --nodes 1 --injections 2 --design purity --save-reservoir r.npz -o train.npz")
    figures = json.loads(output("train train.npz --target purity -o model.npz --json"))
    (target,) = figures["targets"]
    assert target["held_out_mse"] < target["baseline_mse"] / 50
    output(f"run --reservoir r.npz {PAIR} --input-qubits 0 --values theta=0:pi/2:5 -o test.npz")
    found, theta = estimates("model.npz test.npz"), qelm.Dataset.load("test.npz").labels["theta"]
    np.testing.assert_allclose(theta, np.linspace(0, np.pi / 2, 5))
    assert list(found) == ["id", "purity", "purity_std"]
    assert (abs(found["purity"] - (1 - np.sin(theta) ** 2 / 2)) < 4 * found["purity_std"]).all()


def test_the_reservoir_does_not_depend_on_the_inputs():
    common = "run --nodes 1 --reps 2 --design paulis --json"
    runs = [
        "-o a.npz",
        "-o b.npz",
        "-o c.npz --states 20",
        "-o d.npz --seed 3 --shots 9 --kind pure",
    ]
    assert len({json.loads(output(f"{common} {run}"))["reservoir"] for run in runs}) == 1
    first, again, smaller = (qelm.Dataset.load(f"{name}.npz") for name in "abc")
    np.testing.assert_array_equal(first.counts, again.counts)
    assert not np.isclose(first.states[:, None, 0, 0], smaller.states[:, 0, 0], 0, 1e-12).any()
    output("train a.npz --target Z -o model.npz")
    output(f"{common} --reservoir-seed 1 -o other.npz")
    assert "another reservoir" in invoke("predict model.npz other.npz").stderr


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("random", {"reps": 2, "measure": "nodes"}),
        ("haar", {"injections": 2}),
        ("hamiltonian", {"topology": "complete", "time": 1.5}),
    ],
)
def test_run_agrees_with_the_library(family, settings):
    Path("states.txt").write_text("# mine\n0\n+\n\n0.6, 0.8i\n")
    options = " ".join(f"--{name} {value}" for name, value in settings.items())
    output(f"run --reservoir {family} {options} --states states.txt --shots exact -o a.npz")
    reservoir = getattr(qelm, f"{family}_reservoir")(3, seed=0, **settings)
    expected = qelm.run(reservoir, ["0", "+", np.array([0.6, 0.8j])], shots=None)
    np.testing.assert_allclose(qelm.Dataset.load("a.npz").frequencies, expected.frequencies)


def test_values_are_matched_by_name():
    Path("angles.csv").write_text("Theta;phi\n0,5;2\n1,5;2\n")
    common = "run --input-circuit circuits/bloch_input.qasm"
    output(f"{common} --values angles.csv -o a.npz")
    output(f"{common} --values theta=0.5,1.5 --values phi=2 -o b.npz")
    for name in ("a.npz", "b.npz"):
        found = qelm.target_values("Z", qelm.Dataset.load(name).states)
        np.testing.assert_allclose(found, np.cos([0.5, 1.5]))


def test_a_layout_is_taken_from_an_earlier_dataset():
    common = "run --backend fake_manila --nodes 1 --kind pure --states 3"
    output(f"{common} --layout 1,0/3,4 -o a.npz")
    output(f"{common} --layout a.npz --seed 1 -o b.npz")
    assert qelm.Dataset.load("b.npz").layout == ((1, 0), (3, 4))
    assert "another reservoir" in invoke(f"{common} --layout a.npz --reps 1 -o c.npz").stderr


def test_named_targets_have_their_values():
    output("run --inputs 2 --states 5 -o a.npz")
    names = ["purity", "xz", "fidelity:0+", "witness", "witness:psi-", "trace:3"]
    output("export a.npz -o a.csv " + " ".join(f"--target {name}" for name in names))
    singlet = np.array([0, 1, -1, 0]) / np.sqrt(2)
    targets = [qelm.purity, "XZ", qelm.fidelity("0+"), qelm.witness(), qelm.witness(singlet)]
    expected = qelm.target_values(
        [*targets, qelm.power_trace("II", 3)], qelm.Dataset.load("a.npz").states
    )
    np.testing.assert_allclose(pd.read_csv("a.csv").iloc[:, 1:7], expected)


@pytest.mark.parametrize("table", ["a.csv", "a.xlsx"])
def test_models_carry_over_between_a_dataset_and_its_table(table):
    output("run --states 60 -o a.npz")
    output(f"export a.npz --target paulis -o {table}")
    output("train a.npz --target paulis -o from_dataset.npz")
    output(f"train {table} --target X --target z -o from_table.npz")
    for model in ("from_dataset.npz", "from_table.npz"):
        found = estimates(f"{model} {table}")
        pd.testing.assert_frame_equal(found, estimates(f"{model} a.npz"))
        expected = qelm.Readout.load(model).predict(qelm.Dataset.load("a.npz"), return_std=True)
        np.testing.assert_allclose([found["X"], found["X_std"]], np.array(expected)[:, :, 0])


def test_count_dictionaries_take_labels_or_states_from_another_file():
    output("train counts.csv --target z -o table.npz")
    result = invoke("train counts.json --labels counts.csv --target z -o json.npz")
    (warning,) = result.stderr.splitlines()
    assert result.exit_code == 0 and "matched to the counts by order" in warning
    assert output("predict json.npz counts.csv") == output("predict table.npz counts.csv")
    np.save("states.npy", qelm.random_states(12, seed=1))
    figures = json.loads(output("train counts.json --states states.npy --target Z --json"))
    assert figures["state_rank"] == 4 and figures["targets"][0]["held_out_mse"] < 0.01


@pytest.mark.parametrize("header", ["run", "id"])
def test_the_id_column_matches_the_labels(header):
    Path("runs.csv").write_text("run,0,1\n1,5,9\n2,3,8\n")
    Path("z.csv").write_text(f"{header},z\n2,0.25\n1,0.5\n")
    output("export runs.csv --labels z.csv --id-column run --target z -o both.csv")
    assert pd.read_csv("both.csv")["z"].tolist() == [0.5, 0.25]


def test_the_model_knows_outcomes_that_never_occurred():
    output("train counts.csv --target z -o model.npz")
    Path("hex.json").write_text('[{"0x0": 30, "0x2": 10}]')
    Path("bits.json").write_text('[{"000": 30, "0 10": 10}]')
    first, second = (invoke(f"predict model.npz {name}.json --json") for name in ("hex", "bits"))
    assert json.loads(first.stdout) == json.loads(second.stdout)


def test_options_join_registers_and_settle_percentages():
    registers = {name: {"samples": [k], "num_bits": 1} for name, k in (("a", "0x1"), ("b", "0x0"))}
    Path("job.json").write_text(json.dumps({"results": [{"data": registers}]}))
    output("export job.json --register b --register a -o joined.csv")
    assert pd.read_csv("joined.csv")["10"].tolist() == [1]
    Path("shares.csv").write_text("0,1\n47,53\n")
    output("export shares.csv --shots 1000 --percent -o scaled.csv")
    assert pd.read_csv("scaled.csv")["0"].tolist() == [470]


def test_warnings_stay_out_of_the_csv():
    output("train counts.csv --target z -o model.npz")
    Path("noted.csv").write_bytes(Path("counts.csv").read_bytes() + b"Checked on Monday\n")
    result = invoke("predict model.npz noted.csv")
    assert result.stdout == output("predict model.npz counts.csv")
    assert result.stderr.startswith("Warning: Left out row(s) [14]")


def test_users_text_stays_text():
    text = Path("counts.csv").read_text("utf-8").replace("id,z", r"id,=$\oops$")
    Path("$_$.csv").write_text(text.replace("s01", "=1+1").replace("s02", "@x"), "utf-8")
    output(r"train '$_$.csv' --target '=$\oops$' -o model.npz --report fit.svg")
    assert Path("fit.svg").read_text("utf-8").count(r"=$\oops$") == 2
    header, *rows = csv.reader(io.StringIO(output("predict model.npz '$_$.csv'")))
    assert header == ["id", r"'=$\oops$", r"'=$\oops$_std"]
    assert [row[0] for row in rows[:3]] == ["'=1+1", "'@x", "s03"]


def test_a_report_on_many_targets_is_one_page():
    output("run --inputs 2 --shots exact --states 40 -o a.npz")
    output("train a.npz --target paulis --report fit.pdf")
    assert b"/Count 1 " in Path("fit.pdf").read_bytes()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run -o old.npz", "--force"),
        ("run -o new.npz --save-reservoir old.npz", "--force"),
        ("run -o old.npz --states old.npz --force", "also another input"),
        ("run -o new.npz --save-reservoir ./new.npz", "also another input"),
        ("run -o counts.csv/new.npz", "not a writable folder"),
        ("run -o new.csv", "qelm export"),
        ("run -o new.npz --backend fake_atlantis", "fake_fez"),
        ("run -o new.npz --reservoir randm", "random, haar"),
        ("run -o new.npz --reservoir old.npz", "holds a Dataset"),
        ("run -o new.npz --reservoir counts.csv", "OpenQASM"),
        ("run -o new.npz --topology chain", "--topology does not apply"),
        ("run -o new.npz --states counts.csv", "Line 1"),
        ("run -o new.npz --states 0", "--states must be a positive"),
        ("run -o new.npz --shots many", "'exact'"),
        ("run -o new.npz --layout old.npz", "has no layout"),
        ("run -o new.npz --layout runs/gone.npz", "does not exist"),
        ("run -o new.npz --reservoir array --nodes 2", "--nodes does not apply"),
        ("run -o new.npz --bases ZZ", "without --reservoir array"),
        ("run -o new.npz --design entropy", "purity"),
        (f"run -o new.npz {PAIR} --values theta=1", "--input-qubits"),
        (f"run -o new.npz {PAIR} --inputs 2 --values x=1", "(theta), got x"),
        (f"run -o new.npz {PAIR} --inputs 2 --values theta=a", "START:STOP:COUNT"),
        ("train counts.csv --target z -o old.npz", "--force"),
        ("train counts.csv --target z -o circuits/../counts.csv --force", "also another input"),
        ("train counts.csv --target z -o new.npz --report fit.doc", ".pdf"),
        ("train counts.csv --target y", "a label column (z)"),
        ("train counts.csv --target note", "Row 2, column 'note'"),
        ("train counts.json --target purity", "--states FILE"),
        ("train counts.csv --target Z --states old.npz", "each of the 12 rows"),
        ("train missing.csv --target z", "does not exist"),
        ("predict counts.csv old.npz", "Readout file"),
        ("export old.npz -o counts.csv", "--force"),
        ("export old.npz -o new.txt", "'.csv'"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_no_file(command, message):
    qelm.Dataset([[1, 2]], ["0"]).save("old.npz")
    before, result = files(), invoke(command)
    assert result.exit_code != 0 and result.stdout == ""
    assert result.stderr.count("Error:") == 1 and message in result.stderr
    assert files() == before


def test_predict_keeps_a_scanned_parameter():
    output("run --nodes 1 -o train.npz")
    output("train train.npz --target Z -o model.npz")
    output(f"run --nodes 1 {PAIR} --input-qubits 0 --values theta=0,1,2 -o scan.npz")
    table = estimates("model.npz scan.npz --keep theta")
    assert (list(table), table["theta"].tolist()) == (["id", "theta", "Z", "Z_std"], [0, 1, 2])


def test_labels_come_from_the_chosen_sheet():
    table = pd.read_csv("counts.csv")
    with pd.ExcelWriter("labels.xlsx") as book:
        for sheet, value in (("old", 1), ("new", 2)):
            table[["id"]].assign(mine=value).to_excel(book, sheet_name=sheet, index=False)
    command = "export counts.csv --labels labels.xlsx --target mine -o out.csv"
    assert "--labels-sheet" in invoke(command).stderr
    output(f"{command} --labels-sheet new")
    assert set(pd.read_csv("out.csv")["mine"]) == {2}


def test_force_overwrites():
    output("run --states 3 --save-reservoir r.npz -o a.npz")
    output("run --states 4 --save-reservoir r.npz -o b.npz")
    output("run --states 5 -o a.npz --force")
    assert len(qelm.Dataset.load("a.npz")) == 5
    assert "as saved in" in invoke("run --reservoir r.npz --injections 2 -o c.npz").stderr
