"""Waiting for a folder's jobs and fetching their counts; listing and cancelling them."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.hardware import ledger, uploads
from qelm_qiskit.hardware.folder import Folder, locked, measurements
from qelm_qiskit.hardware.ledger import JobStatus, Share, list_jobs
from qelm_qiskit.hardware.tracking import Tracker, log
from qelm_qiskit.runners.account import open_device, open_service
from qelm_qiskit.support.checks import check_number, warn
from qelm_qiskit.support.progress import progress_bar

FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 1.0, 30.0

_FAILED_POLLS_IN_A_ROW = 30


def collect(
    folder: PathLike,
    *,
    service: Any = None,
    timeout: float | None = None,
    partial: bool = False,
    resubmit: bool = False,
) -> Dataset:
    """Wait for a run's jobs, store their counts as they arrive, and return them all.

    Once all are stored it needs neither network nor account. Ctrl-C leaves the jobs running. In
    the folder of an `estimate` it stores every measurement, and returns the first.

    Args:
        folder: The folder given to `submit`.
        service: A `QiskitRuntimeService`, or the name of a saved account, if not the default.
        timeout: The seconds to wait. With 0 it looks once, and with None it waits for ever. A
            request or a download gets two minutes even so.
        partial: Return what did finish, with a warning, in place of the errors below. Every state
            is then there, with fewer shots.
        resubmit: First send, once, the shares whose jobs failed or were never sent. This costs
            device time beyond `max_seconds`, and a job that timed out gets twice its limit.

    Raises:
        RuntimeError: If jobs failed, were never sent, or gave a result that cannot be read. It
            names each, with the reason.
        TimeoutError: If jobs are still waiting or running after `timeout`.
        ConnectionError: If IBM could not be reached for long, or at the timeout.
    """
    first, *further = measurements(folder)
    timeout = math.inf if timeout is None else check_number("timeout", timeout)
    end, datasets, problems = time.time() + timeout, [], []
    for stored in (first, *further):
        try:
            datasets.append(_collect(stored, service, timeout, partial, resubmit))
        except (
            RuntimeError,
            TimeoutError,
        ) as error:  # The others' counts are to be stored even so.
            problems.append(error)
        timeout = max(end - time.time(), 0)
    if problems:
        raise problems[0]
    return datasets[0]


def _collect(
    stored: Folder, service: Any, timeout: float, partial: bool, resubmit: bool
) -> Dataset:
    unreachable = None
    if _needs_service(stored) and _complete(stored):
        # A missing job may have turned up, but stored counts must not depend on the service.
        with suppress(ImportError, OSError, ValueError):
            _poll(stored, open_service(service), timeout)
    if _needs_service(stored) and not _complete(stored):
        try:
            service = open_service(service)
            if resubmit:
                _resubmit(stored, service, timeout)
            _wait(stored, service, timeout)
        except ConnectionError as error:
            unreachable = error
    shares = stored.read_shares()
    if unfinished := [share for share in shares if not share.finished]:
        problem = _explain(stored, unfinished, unreachable)
        collected = sum(bool(share.having(ledger.COLLECTED)) for share in shares)
        if not (partial and collected):
            hint = " partial=True returns what did finish." * bool(collected)
            raise type(problem)(f"{problem}{hint}")
        warn(f"Only {collected} of {len(shares)} shares of the shots are in. {problem}")
    data = stored.dataset(shares)
    _warn_of_other_shots(stored, shares, data)
    return data


def status(folder: PathLike, *, service: Any = None) -> list[JobStatus]:
    """Return the state of each job of a run. Nothing is sent, cancelled or downloaded.

    It also records the bills that IBM had not yet worked out when the jobs were collected.

    Args:
        folder: The folder given to `submit`, or to `estimate` for all its measurements.
        service: A `QiskitRuntimeService`, or the name of a saved account, if not the default.
    """
    return _visit_all(folder, service, cancelling=False)


def cancel(folder: PathLike, *, service: Any = None) -> list[JobStatus]:
    """Cancel the jobs of a run that have not finished, and return the state of each.

    IBM charges a running job for what it has used. Finished jobs can still be collected.

    Args:
        folder: The folder given to `submit`, or to `estimate` for all its measurements.
        service: A `QiskitRuntimeService`, or the name of a saved account, if not the default.
    """
    jobs = _visit_all(folder, service, cancelling=True)
    if alive := [job for job in jobs if job.pending or job.state == ledger.UNCONFIRMED]:
        warn(f"Some jobs may still run. Check their status again: {'; '.join(map(str, alive))}.")
    return jobs


def _needs_service(folder: Folder) -> bool:
    return not folder.simulated and not all(share.settled for share in folder.read_shares())


def _awaits_bill(folder: Folder) -> bool:
    recorded = not (folder.simulated or folder.manifest.version_1)
    return recorded and any(share.unbilled for share in folder.read_shares())


def _complete(folder: Folder) -> bool:
    return all(share.finished for share in folder.read_shares())


def _visit_all(path: PathLike, service: Any, cancelling: bool) -> list[JobStatus]:
    folders = measurements(path)
    service = open_service(service) if any(map(_needs_service, folders)) else service
    return [
        replace(job, measurement=number)
        for number, folder in enumerate(folders, start=1)
        for job in _visit(folder, service, cancelling)
    ]


def _visit(folder: Folder, service: Any, cancelling: bool) -> list[JobStatus]:
    if _needs_service(folder):
        with locked(folder.path):
            tracker = Tracker(folder, service)
            for share in tracker.unfinished:
                tracker.look(share)
                for job_id in share.pending if cancelling else []:
                    tracker.cancel(share, job_id)
    if _awaits_bill(folder):
        # IBM's accounting lags behind a job, but a finished run must not depend on the service.
        with suppress(ImportError, OSError, ValueError), locked(folder.path):
            tracker = Tracker(folder, open_service(service))
            for share in tracker.shares:
                tracker.note_bills(share)
    return list_jobs(folder.read_shares())


def _resubmit(folder: Folder, service: Any, timeout: float) -> None:
    with locked(folder.path):
        tracker = Tracker(folder, service, timeout)
        for share in tracker.unfinished:
            tracker.look(share)
        if missing := uploads.find_missing(tracker, resubmit=True):
            settings = {**folder.manifest.device_settings, "instance": missing[0].instances[-1]}
            device = open_device(service, folder.manifest.provenance.backend, **settings)
            uploads.send(tracker, missing, device)


def _wait(folder: Folder, service: Any, timeout: float) -> None:
    deadline, pause, failures = time.time() + timeout, FIRST_POLL_SECONDS, 0
    with progress_bar(len(folder.manifest.job_shots), "Collecting", "job") as bar:
        while True:
            try:
                shares = _poll(folder, service, deadline - time.time())
            except ConnectionError as error:
                failures += 1
                if failures >= _FAILED_POLLS_IN_A_ROW or time.time() >= deadline:
                    raise
                log.info("No answer from IBM, trying again: %s", error)
                bar.set_postfix_str("no connection", refresh=False)
            else:
                failures = 0
                if not any(share.pending for share in shares) or time.time() >= deadline:
                    return
                states = Counter(job.state for job in list_jobs(shares))
                bar.set_postfix(states, refresh=False)
                bar.n = sum(share.finished for share in shares)
            bar.miniters = 0  # Redraw even though no job has finished.
            bar.update(0)
            time.sleep(max(0, min(pause, deadline - time.time())))
            pause = min(1.5 * pause, LONGEST_POLL_SECONDS)


def _poll(folder: Folder, service: Any, timeout: float) -> list[Share]:
    """Hold the lock for one round only, so that others can list or cancel the jobs meanwhile."""
    with locked(folder.path):
        tracker = Tracker(folder, service, timeout)
        trouble = None
        for share in tracker.unfinished:
            try:
                tracker.look(share)
                tracker.cancel_repeats(share)
                tracker.download(share)
                tracker.note_bills(share)
            except ConnectionError as error:  # One job's trouble must not hold up the others.
                trouble = error
        if trouble:
            raise trouble
        return tracker.shares


def _explain(folder: Folder, shares: Sequence[Share], unreachable: Exception | None) -> Exception:
    listed = "".join(f"\n  {job}" for job in list_jobs(shares))
    text = f"The run in {str(folder.path)!r} is not complete:{listed}\n"
    if unreachable:
        return ConnectionError(f"{text}{unreachable}\nNothing is lost. Collect again later.")
    if any(share.pending for share in shares):
        return TimeoutError(f"{text}The jobs go on. Collect again later.")
    if folder.simulated:
        return RuntimeError(f"{text}Submit it again to finish the simulation.")
    return RuntimeError(text + " ".join(_remedies(folder, shares)))


def _remedies(folder: Folder, shares: Sequence[Share]) -> Iterator[str]:
    lost = [share for share in shares if not share.having(ledger.UNREADABLE)]
    if len(lost) < len(shares):
        yield (
            "An unreadable result is still with IBM, so its share is never sent again. Upgrading "
            "the client may read it: pip install -U qiskit-ibm-runtime, and collect again."
        )
    if lost:
        which = "these" if len(lost) == len(shares) else "the other"
        yield f"resubmit=True sends {which} shares, for {uploads.cost_of(folder, lost)}."
    if any(share.having(ledger.OUT_OF_QUOTA) for share in lost):
        yield "A job that the quota stopped needs more quota first, and keeps its time limit."
    limit = folder.manifest.request.options.get("max_execution_time")
    if any(s.having(ledger.TIMED_OUT) and folder.manifest.time_limit(s) == limit for s in lost):
        yield (
            f"They keep your max_execution_time of {limit} s, and may time out again. A longer "
            "limit needs a new folder."
        )


def _warn_of_other_shots(folder: Folder, shares: Sequence[Share], data: Dataset) -> None:
    asked = 0
    for share in shares:
        job_ids = share.having(ledger.COLLECTED)
        asked += len(job_ids) * folder.manifest.job_shots[share.index]
        if len(job_ids) > 1:
            warn(
                f"IBM ran share {share.index} more than once, as jobs {', '.join(job_ids)}. Their "
                "shots are independent and paid for, so the dataset holds them all."
            )
    asked *= folder.manifest.runs_per_input
    if data.shots.min() < asked:
        warn(f"The device returned {data.shots.min()} of the {asked} shots asked for.")
