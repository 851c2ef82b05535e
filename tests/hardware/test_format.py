"""A folder of format version 1, measured on the loopback server, must stay readable."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import qelm_qiskit as qelm
from tests.hardware.experiment import assert_exact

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
