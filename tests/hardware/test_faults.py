"""Whatever goes wrong, no counts are lost or counted twice, and we send no job twice."""

import logging
import signal
import threading

import numpy as np
import pytest

import qelm_qiskit as qelm
from qelm_qiskit.hardware import collecting
from qelm_qiskit.runners import account
from tests.hardware import processes
from tests.hardware.experiment import SHOTS, assert_paid_once, submit
from tests.hardware.isolation import TOKEN

pytestmark = [
    pytest.mark.usefixtures("three_jobs", "service"),
    pytest.mark.filterwarnings("error::qelm_qiskit.QELMWarning"),
]

ACCEPTED = True, 200


def states(folder):
    return [job.state for job in qelm.status(folder)]


@pytest.mark.parametrize("after_sending", [False, True])
def test_killed_before_sending_or_before_the_id_is_stored(server, device, folder, after_sending):
    child = processes.start(processes.die_at_second_job, server, folder, after_sending)
    assert processes.exit_code(child) == -signal.SIGKILL
    assert len(server.jobs) == 1 + after_sending
    assert "job1" not in (folder / "jobs.json").read_text()
    submit(device, folder)
    assert server.posts == 3
    assert_paid_once(server, qelm.collect(folder))


def test_killed_while_counts_are_written(server, device, folder):
    submit(device, folder)
    child = processes.start(processes.die_writing_second_counts, server, folder)
    assert processes.exit_code(child) == -signal.SIGKILL
    assert states(folder) == ["COLLECTED", "DONE", "DONE"]
    assert_paid_once(server, qelm.collect(folder))


def test_two_processes_on_one_folder(server, folder, tmp_path):
    barrier, outputs = processes.CONTEXT.Barrier(2), [tmp_path / "a.npz", tmp_path / "b.npz"]
    children = [
        processes.start(processes.run_with_another, server, folder, barrier, output)
        for output in outputs
    ]
    assert [processes.exit_code(child) for child in children] == [0, 0]
    for output in outputs:
        assert_paid_once(server, qelm.Dataset.load(output))


def test_connection_dropped_after_acceptance(server, device, folder):
    server.on_submit.extend([ACCEPTED, (True, None)])
    submit(device, folder)
    assert server.posts == 3
    assert_paid_once(server, qelm.collect(folder))


def test_a_dropped_job_that_is_slow_to_show_is_waited_for(server, device, folder, clock):
    server.on_submit.append((True, None))
    server.hidden_searches, start = 2, clock.now
    with pytest.raises(ConnectionError, match="did not confirm share 0"):
        submit(device, folder)
    submit(device, folder)
    assert clock.now - start == pytest.approx(60)
    assert_paid_once(server, qelm.collect(folder))


def test_nothing_is_sent_while_the_search_is_down(server, device, folder):
    server.on_submit.append((True, None))
    server.hidden_searches = 1
    with pytest.raises(ConnectionError):
        submit(device, folder)
    server.broken["GET /jobs"] = 400
    with pytest.raises(ConnectionError):
        submit(device, folder)
    assert server.posts == 1


def test_a_502_makes_the_client_send_twice_and_the_extra_job_is_cancelled(server, device, folder):
    server.new_status = "Queued"
    server.on_submit.append((True, 502))
    with pytest.warns(qelm.QELMWarning, match="extra job job0, which is now CANCELLED"):
        submit(device, folder)
    server.finish()
    assert [job.status for job in server.jobs] == ["Cancelled", *["Completed"] * 3]
    assert_paid_once(server, qelm.collect(folder), jobs=4)


def test_an_extra_job_that_has_run_is_reported_and_kept(server, device, folder):
    server.on_submit.append((True, 502))
    server.hidden_searches = 1
    submit(device, folder)
    with pytest.warns(qelm.QELMWarning, match="ran share 0 more than once"):
        assert_paid_once(server, qelm.collect(folder), jobs=4, shots=SHOTS * 4 // 3)


@pytest.mark.parametrize(
    "answers", [[(False, 429)], [(True, 502), (False, 429)]], ids=["refused", "accepted first"]
)
def test_429(server, device, folder, clock, answers):
    server.on_submit.extend(answers)
    start = clock.now
    submit(device, folder)
    assert clock.now - start >= 60
    assert server.posts == 4
    assert_paid_once(server, qelm.collect(folder))


@pytest.mark.parametrize(
    ("code", "posts", "error", "state"),
    [
        *((code, 1, RuntimeError, "REFUSED .*Refused.*") for code in (400, 403, 409, 413)),
        (429, 3, ConnectionError, "UNCONFIRMED"),
    ],
)
def test_a_refused_run_is_finished_from_the_folder_alone(
    server, device, folder, code, posts, error, state
):
    server.on_submit.extend([ACCEPTED, *[(False, code)] * posts])
    with pytest.raises(error, match=f"share 1.*{code}.*Refused") as caught:
        submit(device, folder)
    assert ("Submit again" in str(caught.value)) == (error is ConnectionError)
    with pytest.raises(RuntimeError, match=rf"share 1: {state}\s+share 2: UNSENT"):
        qelm.collect(folder)
    assert server.posts == 1 + posts
    assert_paid_once(server, qelm.collect(folder, resubmit=True))


def test_a_refusal_after_a_server_error_may_hide_a_job(server, device, folder):
    server.on_submit.extend([(True, 502), (False, 409)])
    submit(device, folder)
    assert_paid_once(server, qelm.collect(folder))


@pytest.mark.parametrize(
    ("fate", "message", "longer"),
    [
        ({"status": "Failed", "reason": "Fridge warm"}, r"ERROR \(Fridge warm\)", 1),
        ({"status": "Cancelled", "reason": "Batch closed"}, r"CANCELLED \(Batch closed\)", 1),
        (
            {"status": "Cancelled", "reason": "Too long", "reason_code": 1305, "billed": 20},
            "TIMED OUT.*long",
            2,
        ),
        ({"result": ""}, "NO RESULT .*empty", 1),
    ],
    ids=["failed", "cancelled", "timed out", "empty"],
)
def test_a_lost_job_is_named_and_sent_again_only_when_asked(
    server, device, folder, fate, message, longer
):
    submit(device, folder)
    vars(server.jobs[1]).update(fate)
    with pytest.raises(RuntimeError, match=f"share 1, job job1: {message}"):
        qelm.collect(folder)
    submit(device, folder)
    with pytest.warns(qelm.QELMWarning, match="Only 2 of 3"):
        assert_paid_once(server, qelm.collect(folder, partial=True), shots=SHOTS * 2 // 3)
    for _ in range(2):
        assert_paid_once(server, qelm.collect(folder, resubmit=True), jobs=4)
    assert server.jobs[3].request["cost"] == longer * server.jobs[1].request["cost"]


@pytest.mark.parametrize(
    ("body", "state"),
    [
        ("", "NO RESULT"),
        ("<html>", "UNREADABLE"),
        ({"schema_version": "v2.0", "data": []}, "UNREADABLE"),
    ],
)
def test_a_result_that_turns_up_late_is_not_bought_again(server, device, folder, body, state):
    submit(device, folder)
    server.jobs[1].result = body
    with pytest.raises(RuntimeError, match=state):
        qelm.collect(folder)
    server.jobs[1].result = None
    assert_paid_once(server, qelm.collect(folder, resubmit=True))


def test_a_result_that_cannot_be_read_is_never_bought_again(server, device, folder):
    submit(device, folder)
    for body in ({"schema_version": "v9.0", "data": [1]}, ""):
        server.jobs[1].result = body
        with pytest.raises(RuntimeError, match=r"still with IBM.*Upgrading") as caught:
            qelm.collect(folder, resubmit=True)
        assert "resubmit" not in str(caught.value).splitlines()[-1]
    assert (states(folder), server.posts) == (["COLLECTED", "UNREADABLE", "COLLECTED"], 3)
    server.jobs[1].result = None
    assert_paid_once(server, qelm.collect(folder))


def test_a_job_that_only_the_search_shows_is_waited_for(server, device, folder):
    submit(device, folder)
    server.broken["GET /jobs/job1"] = 404
    with pytest.raises(TimeoutError, match="job1: LISTED"):
        qelm.collect(folder, timeout=0, resubmit=True)
    server.broken.clear()
    assert_paid_once(server, qelm.collect(folder))


@pytest.mark.parametrize("collect", [False, True])
def test_a_replaced_job_that_turns_up_is_cancelled(server, device, folder, clock, collect):
    start = clock.now
    submit(device, folder)
    vars(server.jobs[1]).update(status="Queued", hidden_searches=1000)
    server.broken["GET /jobs/job1"] = 404
    assert_paid_once(server, qelm.collect(folder, resubmit=True), jobs=4)
    assert clock.now - start >= 60
    server.broken = {"/": 400}
    assert_paid_once(server, qelm.collect(folder), jobs=4)
    assert_paid_once(server, qelm.collect(folder, service="not saved"), jobs=4)
    server.broken.clear()
    if collect:
        with pytest.warns(qelm.QELMWarning, match="extra job job1, which is now CANCELLED"):
            assert_paid_once(server, qelm.collect(folder), jobs=4)
    else:
        qelm.cancel(folder)
    assert server.jobs[1].status == "Cancelled"


def test_the_users_time_limit_is_never_raised(server, device, folder):
    submit(device, folder, options={"max_execution_time": 10})
    vars(server.jobs[1]).update(status="Cancelled", reason="Too long", reason_code=1305, billed=10)
    with pytest.raises(RuntimeError, match="keep your max_execution_time of 10 s"):
        qelm.collect(folder)
    assert_paid_once(server, qelm.collect(folder, resubmit=True), jobs=4)
    assert [job.request["cost"] for job in server.jobs] == [10] * 4


def test_a_stalled_download_ends_with_the_timeout(server, device, folder, monkeypatch):
    from qiskit_ibm_runtime import RuntimeJobV2

    submit(device, folder)
    result, woken = RuntimeJobV2.result, threading.Event()

    def stall(job, **options):
        return woken.wait(30) if job.job_id() == "job1" else result(job, **options)

    with monkeypatch.context() as patch:
        patch.setattr(RuntimeJobV2, "result", stall)
        patch.setattr(account, "ANSWER_SECONDS", 2)
        with pytest.raises(ConnectionError, match="did not answer within 2 s"):
            qelm.collect(folder, timeout=0)
    woken.set()
    assert_paid_once(server, qelm.collect(folder, timeout=0))


def test_an_unknown_status_is_waited_for_and_never_resent(server, device, folder):
    submit(device, folder)
    server.jobs[2].status = "Pondering"
    with pytest.raises(TimeoutError, match="job2: PONDERING"):
        qelm.collect(folder, timeout=0, resubmit=True)
    assert states(folder) == ["COLLECTED", "COLLECTED", "PONDERING"]
    server.jobs[2].status = "Completed"
    assert_paid_once(server, qelm.collect(folder))


def test_waiting_survives_an_outage_and_ctrl_c_leaves_jobs_running(
    server, device, folder, monkeypatch
):
    def interrupt():
        raise KeyboardInterrupt

    server.new_status = "Queued"
    submit(device, folder)
    events = [interrupt, lambda: server.broken.update({"/jobs": 400}), server.broken.clear]
    events.append(server.finish)

    class Time:
        time = staticmethod(lambda: 0)
        sleep = staticmethod(lambda seconds: events.pop(0)())

    monkeypatch.setattr(collecting, "time", Time)
    with pytest.raises(KeyboardInterrupt):
        qelm.collect(folder)
    assert states(folder) == ["QUEUED"] * 3
    assert_paid_once(server, qelm.collect(folder))
    assert not events


def test_a_request_that_is_never_answered_is_given_up(service, monkeypatch):
    monkeypatch.setattr(account, "ANSWER_SECONDS", 0.01)
    answered = threading.Event()
    with pytest.raises(ConnectionError, match="did not answer"):
        account.ask(service, answered.wait)
    answered.set()


def test_cancelling_keeps_what_has_finished(server, device, folder):
    server.new_status = "Queued"
    submit(device, folder)
    server.jobs[0].status, server.jobs[1].status = "Completed", "Running"
    assert states(folder) == ["DONE", "RUNNING", "QUEUED"]
    assert [job.state for job in qelm.cancel(folder)] == ["DONE", "CANCELLED", "CANCELLED"]
    with pytest.warns(qelm.QELMWarning, match="Only 1 of 3"):
        assert_paid_once(server, qelm.collect(folder, partial=True), shots=SHOTS // 3)


@pytest.mark.parametrize("name", ["jobs.json", "counts/1-job1.npz"])
def test_a_damaged_file_is_named_and_can_be_removed(server, device, folder, name):
    submit(device, folder)
    before = qelm.collect(folder)
    (folder / name).write_text("damaged")
    with pytest.raises(ValueError, match=name):
        qelm.collect(folder)
    (folder / name).unlink()
    submit(device, folder)
    np.testing.assert_array_equal(qelm.collect(folder).counts, before.counts)
    assert server.posts == 3


def test_jobs_are_found_by_tag_without_their_list(server, device, folder):
    submit(device, folder)
    (folder / "jobs.json").unlink()
    submit(device, folder)
    assert_paid_once(server, qelm.collect(folder))


def test_no_file_log_or_message_holds_the_token(server, device, folder, caplog):
    caplog.set_level(logging.DEBUG, "qelm_qiskit")
    submit(device, folder)
    vars(server.jobs[0]).update(status="Failed", reason=f"Bad apikey {TOKEN}")
    with pytest.raises(RuntimeError, match="Bad apikey <token>") as caught:
        qelm.collect(folder)
    assert "Bad apikey" in caplog.text
    assert "Bad apikey" in (folder / "jobs.json").read_text()
    assert TOKEN not in caplog.text + str(caught.value)  # The fixture checks the files.
