"""Which instance pays, what it has left, and the most that a run can cost."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from qiskit import QuantumCircuit
from qiskit.circuit.library import real_amplitudes
from qiskit_ibm_runtime import Batch, Session

import qelm_qiskit as qelm
from qelm_qiskit.cli import main
from tests.hardware.experiment import RESERVOIR, SHOTS, STATES, assert_paid_once, submit
from tests.hardware.isolation import INSTANCE, OTHER_INSTANCE

pytestmark = pytest.mark.filterwarnings("error::qelm_qiskit.QELMWarning")

TOO_LONG = {"status": "Cancelled", "reason": "Ran too long", "reason_code": 1305}


@pytest.fixture
def other(service):
    return service.backend("ibm_manila", instance=OTHER_INSTANCE)


def plan(backend, **changes):
    return qelm.plan(RESERVOIR, STATES, **{"shots": SHOTS, "backend": backend, **changes})


def costs(server):
    return [job.request["cost"] for job in server.jobs]


def test_jobs_go_to_the_chosen_instance_and_are_found_there(server, other, folder, three_jobs):
    server.on_submit.append((True, None))
    submit(other, folder)
    server.jobs[1].status = "Failed"
    assert_paid_once(server, qelm.collect(folder, resubmit=True), jobs=4)
    assert {job.instance for job in server.jobs} == {OTHER_INSTANCE}
    assert not any(job.request.get("session_id") for job in server.jobs)


def test_a_released_folder_finds_jobs_in_an_instance_it_did_not_record(
    server, device, folder, tmp_path
):
    pending = Path(__file__).with_name("folder_v1_pending")
    twin = shutil.copytree(pending, tmp_path / "twin", ignore=shutil.ignore_patterns("jobs.json"))
    qelm.collect(twin, resubmit=True)
    shutil.copytree(pending, folder)
    ledger = json.loads((folder / "jobs.json").read_text())
    for share in ledger["shares"]:
        share.update(instances=[OTHER_INSTANCE], jobs={}, unconfirmed=True)
    (folder / "jobs.json").write_text(json.dumps(ledger))
    values = [[0.3, 0.5, 0.7, 0.9], [2.0, 1.0, 0.2, 0.4]]
    submit(device, folder, states=qelm.Preparation(real_amplitudes(2, reps=1), [1], values), seed=3)
    assert server.posts == 2
    assert INSTANCE in (folder / "jobs.json").read_text()


def test_a_run_that_the_quota_cannot_hold_is_refused(server, device, other, folder):
    server.limits = {INSTANCE: 600, OTHER_INSTANCE: 5}
    assert (plan(other).remaining_seconds, plan(device).remaining_seconds) == (5, 600)
    assert "5 s left, which is too little" in str(plan(other, shots=9000))
    with pytest.raises(ValueError, match="quota has 5 s left"):
        submit(other, folder, shots=9000)
    assert (server.posts, folder.exists()) == (0, False)
    submit(other, folder)
    assert plan(other).remaining_seconds == 5 - server.bill
    del server.limits[INSTANCE]
    assert plan(device).remaining_seconds is None


def test_the_quota_must_also_hold_the_jobs_that_are_waiting(server, device, folder, three_jobs):
    server.new_status = "Queued"
    server.on_submit.extend([(True, 200), (True, 200), (False, 409)])
    with pytest.raises(RuntimeError, match="Check the instance's quota"):
        submit(device, folder)
    server.limits[INSTANCE] = 6
    with pytest.raises(ValueError, match="for jobs that are waiting"):
        submit(device, folder)
    assert len(server.jobs) == 2


def test_an_estimate_checks_all_its_measurements_before_sending_any(server, device, folder):
    circuit = QuantumCircuit(1)
    circuit.ry(0.7, 0)

    def estimate(**settings):
        targets = [qelm.purity, "Z"]
        return qelm.estimate(circuit, targets, shots=500, backend=device, folder=folder, **settings)

    server.limits[INSTANCE] = 4  # Either measurement alone would fit.
    with pytest.raises(ValueError, match="quota has 4 s left"):
        estimate()
    with pytest.raises(ValueError, match="max_seconds is 5"):
        estimate(max_seconds=5)
    assert server.posts == 0
    server.limits[INSTANCE] = 2 * server.bill + 1
    first = estimate(max_seconds=25)
    assert len(server.jobs) == 2
    assert 23 <= sum(costs(server)) <= 25
    assert (estimate(max_seconds=25).values == first.values).all()  # It needs no more quota.


@pytest.mark.parametrize("accounting", ["complete", "pending"])
def test_a_job_that_the_quota_stopped_keeps_its_time_limit(server, device, folder, accounting):
    server.limits[INSTANCE], server.accounting = 4, accounting
    submit(device, folder)
    vars(server.jobs[0]).update(TOO_LONG, billed=4)
    with pytest.raises(RuntimeError, match="OUT OF QUOTA"):
        qelm.collect(folder)
    with pytest.raises(ValueError, match="quota has 0 s left"):
        qelm.collect(folder, resubmit=True)
    server.limits[INSTANCE] = 600
    assert_paid_once(server, qelm.collect(folder, resubmit=True), jobs=2)
    assert costs(server) == [60, 60]


def test_a_longer_limit_is_announced_before_it_is_bought(server, device, folder):
    submit(device, folder, max_seconds=10)
    vars(server.jobs[0]).update(TOO_LONG, billed=10)
    with pytest.raises(RuntimeError, match="at most 20 s"):
        qelm.collect(folder)


def test_the_time_limits_add_up_to_at_most_the_budget(server, device, folder, three_jobs):
    with pytest.raises(ValueError, match=r"about 7.6 s.*pass max_seconds=18"):
        submit(device, folder, max_seconds=8)
    with pytest.raises(ValueError, match="charged and returns nothing"):
        submit(device, folder, options={"max_execution_time": 1})
    assert not folder.exists()
    submit(device, folder / "a", max_seconds=20)
    submit(device, folder / "b", max_seconds=20, options={"max_execution_time": 300})
    with pytest.warns(qelm.QELMWarning, match="stop this run after 9 s"):
        submit(device, folder / "c", max_seconds=9)
    assert costs(server) == [6] * 6 + [3] * 3


def test_finishing_a_run_keeps_to_a_smaller_budget(server, device, folder):
    server.on_submit.append((False, 400))
    with pytest.raises(RuntimeError, match="refused"):
        submit(device, folder, max_seconds=600)
    submit(device, folder, max_seconds=10)
    assert costs(server) == [10]


def test_a_batch_or_session_is_used_only_when_it_is_passed(server, device, other, folder):
    with Session(device) as session:
        submit(device, folder / "enclosed")
        with pytest.warns(qelm.QELMWarning, match="all the time that it is open"):
            submit(device, folder / "session", mode=session)
    submit(device, folder / "batch", mode=Batch(device))
    with pytest.raises(ValueError, match="another instance"):
        submit(device, folder / "elsewhere", mode=Batch(other))
    sessions = [job.request.get("session_id") for job in server.jobs]
    assert sessions == [None, "dedicated-1", "batch-1"]


def test_a_short_pause_between_shots_shortens_the_estimate(device):
    planned = plan(device, shots=10**6, options={"execution": {"rep_delay": 1e-6}})
    assert planned.seconds == pytest.approx(2 + 5e6 * (1e-6 + planned.duration))


@pytest.mark.parametrize("accounting", ["complete", "pending"])
def test_the_bill_and_the_calibration_are_recorded(server, device, folder, accounting):
    planned = plan(device)
    submit(device, folder)
    server.accounting = accounting
    server.calibrate = lambda found: found.update(last_update_date="2026-03-04T01:00:00Z")
    record = qelm.collect(folder).provenance
    assert record.billed_seconds == (3 if accounting == "complete" else None)
    assert record.calibrated_at_run == ("2026-03-04T01:00:00+00:00",) != (record.calibrated_at,)
    assert len(json.loads((folder / "device/job0.json").read_text())["qubits"]) == 5
    server.accounting = "complete"
    assert str(qelm.status(folder)[0]).endswith("COLLECTED, billed 3 s")
    record = qelm.collect(folder).provenance
    assert (record.estimated_seconds, record.billed_seconds) == (planned.seconds, 3)


def test_counts_do_not_depend_on_the_bill(server, device, folder):
    submit(device, folder)
    server.broken["metrics"] = 403
    assert_paid_once(server, qelm.collect(folder), jobs=1)


def test_a_dry_run_goes_to_the_mock_device_and_leaves_no_counts(server, other, folder):
    with pytest.raises(ValueError, match="mock_manila, which this instance lacks"):
        qelm.dry_run(plan(other))
    with pytest.raises(ValueError, match="needs a plan for an IBM device"):
        qelm.dry_run(plan("fake_manila"))
    server.mocks = {OTHER_INSTANCE}
    checked = qelm.dry_run(plan(other))
    assert (checked.seconds, checked.estimated_seconds) == (3, plan(other).seconds)
    (job,) = server.jobs
    assert (job.request["backend"], job.instance) == ("mock_manila", OTHER_INSTANCE)
    assert (job.program.shots, job.result) == (SHOTS, None)
    submit(other, folder)
    assert qelm.collect(folder).provenance.job_ids == ("job1",)


def test_a_dry_run_gives_the_reason_of_a_failure(server, device):
    server.on_submit.append((False, 400))
    with pytest.raises(RuntimeError, match=r"refused the dry run.*400"):
        qelm.dry_run(plan(device))
    server.new_status = "Failed"
    with pytest.raises(RuntimeError, match=r"(?s)ERROR.*log of a failed job"):
        qelm.dry_run(plan(device))
    server.new_status = "Queued"
    with pytest.raises(TimeoutError):
        qelm.dry_run(plan(device), timeout=0)
    server.new_status = "Completed"
    command = ["plan", "--backend", "ibm_manila", "--states", "3", "--nodes", "1", "--dry-run"]
    assert "It would charge 3 s" in CliRunner().invoke(main, command).stdout
