"""Folders of every format version, measured on the loopback server, must stay readable."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from qiskit.circuit.library import real_amplitudes

import qelm_qiskit as qelm
from tests.hardware.experiment import assert_exact, submit

STORED = Path(__file__).with_name("folder_v1")
COUNTS = [
    [184, 173, 265, 278],
    [460, 171, 141, 128],
    [291, 199, 147, 263],
    [382, 156, 140, 222],
    [297, 169, 174, 260],
]


@pytest.fixture
def old_folder(folder):
    return shutil.copytree(STORED, folder)


def test_a_collected_folder_needs_no_network_and_no_runtime(old_folder):
    script = """
import json, sys
from tests.hardware import isolation
isolation._allowed = set()
import qelm_qiskit as qelm
print(json.dumps(qelm.collect(sys.argv[1]).counts.tolist()))
assert {job.state for job in qelm.status(sys.argv[1])} == {"COLLECTED"}
assert not {"qiskit_ibm_runtime", "qiskit_aer"} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, old_folder]
    result = subprocess.run(command, capture_output=True, text=True, cwd=STORED.parents[2])
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout) == COUNTS
    assert not (old_folder / ".lock").exists()


def test_an_old_folder_can_still_send_what_it_lacks(server, service, old_folder):
    states = qelm.collect(old_folder).states
    shutil.rmtree(old_folder / "counts")
    (old_folder / "jobs.json").unlink()
    data = qelm.collect(old_folder, resubmit=True)
    assert len(server.jobs) == 3
    assert_exact(data, states=states)


def test_repeating_a_released_submit_sends_nothing_twice(server, device, folder, tmp_path):
    pending = STORED.with_name("folder_v1_pending")
    # A twin without its ledger puts the folder's two jobs on the server.
    twin = shutil.copytree(pending, tmp_path / "twin", ignore=shutil.ignore_patterns("jobs.json"))
    qelm.collect(twin, resubmit=True)
    shutil.copytree(pending, folder)
    values = [[0.3, 0.5, 0.7, 0.9], [2.0, 1.0, 0.2, 0.4]]
    own = qelm.Preparation(real_amplitudes(2, reps=1), [1], values)
    for same in ({}, {"calibration": False}):
        assert {job.state for job in submit(device, folder, states=own, seed=3, **same)} == {
            "QUEUED"
        }
    with pytest.raises(ValueError, match="calibration=False, not True"):
        submit(device, folder, states=own, seed=3, calibration=True)
    data = qelm.collect(folder)
    assert server.posts == 2
    assert_exact(data, states=own.states)
    assert data.calibration is None
    record = data.provenance
    assert (record.preparation.kind, record.noisy, record.executions) == ("own", True, 1800)


def test_a_folder_of_version_2_opens_whole_and_can_send_what_it_lacks(server, service, folder):
    shutil.copytree(STORED.with_name("folder_v2"), folder)
    data = qelm.collect(folder)
    assert data.counts.tolist() == [[48, 234, 117, 201], [62, 208, 104, 226], [25, 252, 124, 199]]
    assert data.calibration.counts[5].tolist() == [31, 105, 66, 38]
    assert (data.labels["depth"].tolist(), data.provenance.executions) == ([1, 1, 0], 5640)
    shutil.rmtree(folder / "counts")
    (folder / "jobs.json").unlink()
    assert_exact(qelm.collect(folder, resubmit=True), qelm.stored_experiment(data)[0], data.states)
