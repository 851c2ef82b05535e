import shutil

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qelm_qiskit as qelm
from qelm_qiskit.hardware import limits
from tests import oracle
from tests.hardware.experiment import submit
from tests.running.test_calibration import RESERVOIR, own_circuit, product_probabilities


def circuits():
    fixed = QuantumCircuit(1)
    fixed.rx(0.7, 0)
    return [own_circuit(1, 2), qelm.Preparation(fixed, [0])]


@pytest.mark.parametrize(
    "options",
    [None, {"twirling": {"enable_measure": True}, "dynamical_decoupling": {"enable": True}}],
)
def test_every_job_holds_all_circuits_and_the_calibration(
    options, server, device, folder, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_EXECUTIONS", 2500)
    settings = {"shots": 512, "backend": device, "options": options, "calibration": 0.6}
    planned = qelm.plan(RESERVOIR, circuits(), **settings)
    data = qelm.run(RESERVOIR, circuits(), folder=folder, seed=1, **settings)
    assert len(server.jobs) == planned.jobs > 1
    assert {len(job.program.items) for job in server.jobs} == {3}
    billed = sum(j.program.shots * item.size() for j in server.jobs for item in j.program.items)
    assert billed == planned.executions == data.provenance.executions
    assert data.shots.tolist() == [planned.shots] * 3
    assert set(data.calibration.shots) == {planned.calibration_shots}
    exact = product_probabilities(RESERVOIR, data.calibration.bloch_vectors)
    assert oracle.chi_squared_p(data.calibration.counts, exact) > 1e-6
    assert oracle.chi_squared_p(data.counts, oracle.probabilities(RESERVOIR, data.states)) > 1e-6
    first, later = data.calibration.flips[:, 0]
    # A reset fails with one of the two readout errors, by the state that it meets.
    listed = device.properties().qubit_property(data.layout[0])
    low, high = sorted(listed[name][0] for name in ("prob_meas0_prep1", "prob_meas1_prep0"))
    assert low < (1 - (1 - 2 * later) / (1 - 2 * first)) / 2 < high
    assert qelm.stored_experiment(data)[0] == RESERVOIR


def test_the_budget_counts_the_calibration(server, device, folder):
    settings = {"reservoir": RESERVOIR, "states": own_circuit(), "shots": 1000}
    without = qelm.plan(backend=device, calibration=False, **settings).seconds
    with pytest.raises(ValueError, match="Nothing was sent"):
        submit(device, folder, max_seconds=without + 0.1, **settings)
    assert not server.posts


def test_a_folder_knows_its_calibration(folder):
    settings = {"reservoir": RESERVOIR, "states": circuits(), "shots": 100, "seed": 1}
    direct = qelm.run(backend="fake_manila", **settings)
    for calibration in (None, True):
        submit("fake_manila", folder, calibration=calibration, **settings)
        data = qelm.collect(folder)
        np.testing.assert_array_equal(data.counts, direct.counts)
        np.testing.assert_array_equal(data.calibration.counts, direct.calibration.counts)
        shutil.rmtree(folder / "counts")  # As if the simulation had been interrupted.
    for calibration in (False, 0.5):
        with pytest.raises(ValueError, match="holds one with calibration=True"):
            submit("fake_manila", folder, calibration=calibration, **settings)
    with pytest.raises(ValueError, match="other states"):
        submit("fake_manila", folder, **{**settings, "states": circuits()[::-1]})


@pytest.mark.parametrize("ledger", [True, False])
def test_stray_files_are_neither_counts_nor_an_obstacle(ledger, server, device, folder, three_jobs):
    submit(device, folder)
    counts = qelm.collect(folder).counts
    (folder / "counts/1-job1.npz").rename(folder / "counts/1-job1 (copy).npz")
    shutil.copy(folder / "counts/0-job0.npz", folder / "counts/0-backup.npz")
    (folder / "counts/2-notes.npz").write_text("not an archive")
    (folder / "counts/2-old.npz").mkdir()
    if not ledger:
        (folder / "jobs.json").unlink()
    np.testing.assert_array_equal(qelm.collect(folder).counts, counts)
    assert len(server.jobs) == 3
