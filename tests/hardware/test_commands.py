import json

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit import QuantumCircuit

import qelm_qiskit as qelm
from qelm_qiskit.cli import hardware, main
from tests import oracle
from tests.hardware.isolation import INSTANCE, TOKEN

EXPERIMENT = ["--nodes", 1, "--injections", 2, "--shots", 500]


def invoke(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert TOKEN not in result.output
    return result


@pytest.mark.parametrize("command", hardware.COMMANDS, ids=lambda command: command.name)
def test_help_has_an_example_and_no_flag_for_a_token(command):
    text = invoke(command.name, "--help").output
    assert f"Example: qelm {command.name}" in text
    assert "token" not in text


def test_from_plan_to_dataset(server, service, folder, tmp_path):
    saved, output = tmp_path / "reservoir.npz", tmp_path / "data.npz"
    options = [*EXPERIMENT, "--states", 4, "--backend", "ibm_manila", "--twirl", "all"]
    figures = json.loads(invoke("plan", *options, "--json", "--save-reservoir", saved).stdout)
    assert (figures["executions"], server.posts) == (4 * 512, 0)
    refusal = invoke("submit", folder, *options, "--max-seconds", 1, code=1)
    assert "pass --max-seconds 6" in refusal.stderr

    server.new_status = "Queued"
    for _ in range(2):
        assert "job job0: QUEUED" in invoke("submit", folder, *options).stdout
    assert "The jobs go on" in invoke("collect", folder, "--timeout", 0, code=1).stderr
    assert json.loads(invoke("status", folder, "--json").stdout)[0]["state"] == "QUEUED"
    assert "CANCELLED" in invoke("cancel", folder).stdout
    assert "--resubmit sends" in invoke("collect", folder, code=1).stderr

    server.new_status = "Completed"
    result = invoke("collect", folder, "--resubmit", "-o", output, "--json")
    assert json.loads(result.stdout)["job_ids"] == ["job1"]
    data = qelm.Dataset.load(output)
    exact = oracle.probabilities(qelm.Reservoir.load(saved), data.states)
    assert oracle.chi_squared_p(data.counts, exact) > 1e-4
    own = folder / "experiment.npz"
    assert "another input" in invoke("collect", folder, "-o", own, "--force", code=1).stderr


def test_an_input_circuits_values_reach_the_dataset(folder, tmp_path):
    circuit = tmp_path / "input.qasm"
    circuit.write_text('OPENQASM 3; include "stdgates.inc"; input float a; qubit q; ry(a) q;')
    inputs = ["--input-circuit", circuit, "--values", "a=0,0.5,2"]
    invoke("submit", folder, *EXPERIMENT, *inputs, "--backend", "fake_manila")
    np.testing.assert_array_equal(qelm.collect(folder).labels["a"], [0, 0.5, 2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plan", "--backend", "ibm_manila"], "QiskitRuntimeService.save_account"),
        (["plan", "--backend", "fake_manila", "--options", "{"], "must be a JSON object"),
        (["plan", "--backend", "fake_manila", "--shots", "exact"], "must be a number"),
        (["collect", "nowhere"], "has no experiment.npz"),
    ],
)
def test_mistakes_are_explained(server, arguments, message):
    assert message in invoke(*arguments, code=1).stderr
    assert server.requests == 0


def test_an_unknown_device_is_named_with_the_known_ones(service):
    assert "ibm_guadalupe" in invoke("plan", "--backend", "ibm_nowhere", code=1).stderr


def test_a_warning_names_the_flag(server, service, folder, three_jobs):
    invoke("submit", folder, *EXPERIMENT, "--states", 5, "--backend", "ibm_manila")
    server.jobs[1].status = "Cancelled"
    assert "--resubmit sends" in invoke("collect", folder, "--partial").stderr


def test_repeat_checks_all_its_measurements_before_sending_any(server, service, folder, tmp_path):
    circuit, saved = QuantumCircuit(1), tmp_path / "theirs.npz"
    circuit.ry(0.7, 0)
    qelm.estimate(circuit, [qelm.purity, "Z"], shots=500, seed=1).save(saved)
    command = ["repeat", saved, "--backend", "ibm_manila", "--folder", folder]

    server.limits[INSTANCE] = 4  # Either measurement alone would fit.
    assert "quota has 4 s left" in invoke(*command, code=1).stderr
    server.limits[INSTANCE] = 600
    assert "--max-seconds is 5" in invoke(*command, "--max-seconds", 5, code=1).stderr
    other = tmp_path / "other"
    reservoir = qelm.random_reservoir(1, seed=1)
    qelm.submit(reservoir, ["0"], shots=10, backend="fake_manila", folder=other / "measurement_2")
    assert "must be new" in invoke(*command[:-1], other, code=1).stderr
    assert server.posts == 0

    first = invoke(*command, "--max-seconds", 25).stdout
    assert 23 <= sum(job.request["cost"] for job in server.jobs) <= 25
    assert invoke(*command, "--max-seconds", 25).stdout == first
    assert len(server.jobs) == 2
