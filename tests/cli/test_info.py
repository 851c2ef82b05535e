import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import qelm_qiskit as qelm
from qelm_qiskit.cli import main

TESTS = Path(__file__).parents[1]
CIRCUIT = str(TESTS.parent / "circuits/bloch_input.qasm")


def command(*arguments):
    result = CliRunner().invoke(main, [str(each) for each in arguments])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("file", "kind", "phrase"),
    [
        ("formats/dataset_v1.npz", "Dataset", "30 input(s)"),
        ("formats/readout_v1.npz", "Readout", "readout of X, Z"),
        ("formats/pure_readout_v1.npz", "Readout", "readout of X"),
        ("formats/reservoir_v1.npz", "Reservoir", "injected the input 2 time(s)"),
        ("hardware/folder_v1", "Folder", "4,500 circuit executions"),
        ("hardware/folder_v1/experiment.npz", "Experiment", "on the device ibm_manila"),
    ],
)
def test_every_kind_of_file_is_described(file, kind, phrase):
    figures = json.loads(command("info", TESTS / file, "--json"))
    assert figures["kind"] == kind
    assert phrase in figures["methods"]
    assert phrase in " ".join(command("info", TESTS / file).split())


def test_calibrated_runs_from_the_shell_are_joined_and_described(tmp_path):
    names = [each.name for each in qelm.load_circuit(CIRCUIT).parameters]
    run = ["run", "--backend", "fake_manila", "--nodes", 1, "--input-circuit", CIRCUIT]
    run += [part for name in names for part in ("--values", f"{name}=0,1")]
    files = [tmp_path / f"{name}.npz" for name in ("a", "b", "none", "both")]
    for seed, calibration in enumerate(([], ["--calibration", 0.5], ["--calibration", "off"])):
        command(*run, *calibration, "--seed", seed, "--shots", 1000, "-o", files[seed])
    assert qelm.Dataset.load(files[1]).calibration.shots.sum() == 2000
    assert qelm.Dataset.load(files[2]).calibration is None
    command("join", *files[:2], "-o", files[3])
    figures = json.loads(command("info", files[3], "--json"))
    assert (figures["rows"], figures["calibration_rows"], figures["noisy"]) == (4, 4, True)
    assert f"fake_manila as calibrated on {figures['calibrated_at'][:10]}" in figures["methods"]


def test_another_file_is_named():
    result = CliRunner().invoke(main, ["info", CIRCUIT])
    assert result.exit_code == 1
    assert "must be a file saved by qelm_qiskit" in result.output


def test_an_array_runs_from_its_file_and_is_described(tmp_path, monkeypatch):
    def shell(line):
        return CliRunner().invoke(main, line.split())

    monkeypatch.chdir(tmp_path)
    qelm.reservoir_array(2, injections=2, settings=5).save("array.npz")
    assert shell("run --reservoir array.npz --states 3 --shots 20 -o data.npz").exit_code == 0
    found = json.loads(shell("info data.npz --json").stdout)
    assert [found[name] for name in ("rows", "blocks", "settings", "shots")] == [3, 2, 5, [20]]
    assert "20 shots under 5 settings" in found["methods"]
    assert json.loads(shell("info array.npz --json").stdout)["reservoir"] == found["reservoir"]
    refused = shell("export data.npz -o data.csv")
    assert refused.exit_code == 1 and "qelm estimate" in refused.output
