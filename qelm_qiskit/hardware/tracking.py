"""Bringing a folder up to date with the service: finding jobs, their states and their counts."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC
from typing import Any

import numpy as np

from qelm_qiskit.data.array_setup import with_equal_shots
from qelm_qiskit.data.counts import count_bits
from qelm_qiskit.data.provenance import now
from qelm_qiskit.hardware import ledger
from qelm_qiskit.hardware.folder import Folder
from qelm_qiskit.hardware.ledger import JobStatus, Share
from qelm_qiskit.hardware.manifest import Manifest
from qelm_qiskit.runners.account import ask, remaining_seconds, without_token
from qelm_qiskit.runners.internals import cancel_reason
from qelm_qiskit.runners.kinds import date_of
from qelm_qiskit.support.checks import Array, warn

DOWNLOAD_SECONDS = 1800.0

log = logging.getLogger("qelm_qiskit")


class _EmptyResultError(ValueError):
    """A result that surely holds no shots."""


class Tracker:
    """A folder's jobs and the service that has them. Use it only while holding the lock.

    Args:
        folder: The run.
        service: The service.
        timeout: The seconds after which a download gets no more time than a small request.
    """

    def __init__(self, folder: Folder, service: Any, timeout: float = math.inf) -> None:
        self.folder, self.service = folder, service
        self._deadline = time.time() + timeout
        self._listed: set[str] = set()
        self.shares = folder.read_shares()

    @property
    def unfinished(self) -> list[Share]:
        """The shares about which there is more to learn."""
        return [share for share in self.shares if not share.settled]

    def save(self) -> None:
        """Write down what is known."""
        self.folder.write_shares(self.shares)

    def look(self, share: Share, *, must_search: bool = False) -> None:
        """Find a share's jobs by their tag, and learn their states.

        Args:
            share: The share.
            must_search: Fail if the search does. Otherwise the known jobs are enough, so that a
                broken search cannot stand between a user and paid counts.
        """
        try:
            self._search(share)
        except ConnectionError as error:
            if must_search or share.unsent:
                raise
            log.info("Could not search for repeats of share %d: %s", share.index, error)
        for job_id, job in list(share.jobs.items()):
            if job.state not in ledger.FINAL:
                self._update(share, job_id)

    def cancel(self, share: Share, job_id: str) -> None:
        """Ask for a job to be cancelled, and learn whether it was."""
        try:
            ask(self.service, lambda: self.service.job(job_id).cancel())
        except ConnectionError as error:  # A job that has just finished refuses.
            log.info("Could not cancel job %s: %s", job_id, error)
        self._update(share, job_id)

    def cancel_repeats(self, share: Share) -> None:
        """Keep the job that has come furthest. The client repeats a request on a server error."""
        rank = {ledger.RUNNING: -1, ledger.LISTED: 1}
        extra = sorted(share.pending, key=lambda job_id: rank.get(share.jobs[job_id].state, 0))
        if not share.having(ledger.DONE, ledger.COLLECTED):
            extra = extra[1:]
        for job_id in extra:
            self.cancel(share, job_id)
            warn(
                f"IBM received share {share.index} more than once. We asked it to cancel the "
                f"extra job {job_id}, which is now {share.jobs[job_id].state}."
            )

    def download(self, share: Share) -> None:
        """Store the counts of a share's finished jobs. A result that was missing is tried again."""
        for job_id in share.having(*ledger.UNFETCHED):
            before = share.jobs[job_id]
            try:
                result = self._fetch(job_id)
                counts = decode(result, self.folder.manifest, share.index)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                # An empty answer does not undo the knowledge that there is a result.
                empty = isinstance(error, _EmptyResultError) and before.state != ledger.UNREADABLE
                state = ledger.NO_RESULT if empty else ledger.UNREADABLE
                reason = f"its result could not be used: {without_token(error, self.service)}"
                share.note(job_id, state, reason)
            else:
                self.folder.write_counts(share, job_id, counts, _end_time(result))
                self._note_calibration(share, job_id)
            self._report(share, before)

    def note_bills(self, share: Share) -> None:
        """Record what IBM charged for the jobs that have ended, as far as it says."""
        for job_id in share.unbilled:
            if (seconds := self._bill(job_id)) is not None:
                share.jobs[job_id] = replace(share.jobs[job_id], billed_seconds=seconds)
                self.save()

    def _bill(self, job_id: str) -> float | None:
        usage = self._if_available(job_id, lambda job: job.metrics()["usage"]) or {}
        final = usage.get("status", "pending") != "pending"
        return usage.get("qpu_charge_time_seconds") if final else None

    def _note_calibration(self, share: Share, job_id: str) -> None:
        if properties := self._if_available(job_id, lambda job: job.properties()):
            self.folder.write_properties(job_id, properties.to_dict())
            share.jobs[job_id] = replace(share.jobs[job_id], calibrated_at=date_of(properties))

    def _if_available(self, job_id: str, question: Callable[[Any], Any]) -> Any:
        """Ask for a detail of a job. No failure here may stand between a user and paid counts."""
        try:
            return ask(self.service, lambda: question(self.service.job(job_id)))
        except Exception as error:
            log.debug("No details of job %s: %s", job_id, without_token(error, self.service))
            return None

    def _met_the_quota(self, share: Share, job_id: str) -> bool:
        """IBM calls it "ran too long" also when the instance's time ran out."""
        if (seconds := self._bill(job_id)) is not None:
            return seconds + 1 < self.folder.manifest.time_limit(share)  # Bills are rounded.
        return self._if_available(job_id, lambda job: remaining_seconds(job.backend())) == 0

    def _fetch(self, job_id: str) -> Any:
        def result() -> Any:
            job = self.service.job(job_id)
            if (device := job.backend().name) != self.folder.manifest.provenance.backend:
                raise ValueError(f"it ran on {device}")
            return job.result(timeout=0)

        return ask(self.service, result, min(DOWNLOAD_SECONDS, self._deadline - time.time()))

    def _search(self, share: Share) -> None:
        def tagged() -> list[tuple[str, str]]:
            instances = [*share.instances]
            if share.sent_at and self.folder.manifest.version_1:
                # That version recorded the device's instance, and sent to the default one.
                instances += [each["crn"] for each in self.service.instances()]
            return [
                (instance, job.job_id())
                for instance in dict.fromkeys(instances)
                for job in self.service.jobs(
                    limit=None, job_tags=[share.tag], instance=instance, descending=False
                )
            ]

        for instance, job_id in ask(self.service, tagged):
            self._listed.add(job_id)
            if instance not in share.instances:
                share.instances.insert(0, instance)
            if job_id not in share.jobs:
                share.note(job_id, ledger.QUEUED)
                self.save()

    def _update(self, share: Share, job_id: str) -> None:
        before = share.jobs[job_id]
        state, reason = ask(self.service, lambda: read_state(self.service, job_id))
        if state == ledger.DONE and before.state in ledger.UNFETCHED:
            return  # Counted as done, it would get its own replacement cancelled as a repeat.
        if state == ledger.NOT_FOUND and job_id in self._listed:
            state, reason = ledger.LISTED, "IBM's search shows it, but its state is not available"
        if state == ledger.TIMED_OUT and self._met_the_quota(share, job_id):
            state = ledger.OUT_OF_QUOTA
        share.note(job_id, state, reason and without_token(reason, self.service))
        self._report(share, before)

    def _report(self, share: Share, before: JobStatus) -> None:
        if (job := share.jobs[str(before.job_id)]) != before:
            log.info("%s", job)
            self.save()


def decode(result: Any, manifest: Manifest, share: int) -> Array:
    """Count a sampler's result, undo the shuffle and add up repeats: `(copies, rows, outcomes)`."""
    if not result:
        raise _EmptyResultError("it is empty")
    registers, orders, rows = manifest.registers, [], 0
    for pub in manifest.pubs:
        orders.append(rows + pub.orders[share])
        rows += len(pub.values)
    order = np.concatenate(orders)
    if manifest.setup:
        return _single_shots(result, registers, order, manifest.setup.blocks[-1].end_bit)
    counts = np.array(
        [np.concatenate([count_bits(pub.data[name]) for pub in result]) for name in registers]
    )
    expected = (len(registers), len(order), manifest.num_outcomes or 0)
    if not counts.any():
        raise _EmptyResultError("it has no shots")
    if counts.shape != expected:
        raise ValueError(f"it has {counts.sum()} shots in shape {counts.shape}, not {expected}")
    pooled = np.zeros((len(registers), rows, counts.shape[-1]), dtype=np.int64)
    np.add.at(pooled.swapaxes(0, 1), order, counts.swapaxes(0, 1))
    return pooled


def _single_shots(result: Any, registers: list[str], order: Array, num_bits: int) -> Array:
    """Return packed bits in the order of the settings: `(copies, rows, shots, bytes)`."""
    pubs = [[pub.data[name] for name in registers] for pub in result]
    bits = with_equal_shots(
        [[each.array.reshape(each.size, *each.array.shape[-2:]) for each in pub] for pub in pubs]
    )
    if not bits.size:
        raise _EmptyResultError("it has no shots")
    widths = {each.num_bits for pub in pubs for each in pub}
    if (bits.shape[1], widths) != (len(order), {num_bits}):
        raise ValueError(
            f"it has {bits.shape[1]} rows of {max(widths)} bits, not {len(order)} of {num_bits}"
        )
    return bits[:, np.argsort(order)]


def _end_time(result: Any) -> str:
    """Return when the device took the last shot, where the result says."""
    try:
        stop = max(span.stop for span in result.metadata["executor"].chunk_timing)
        return str(stop.replace(tzinfo=stop.tzinfo or UTC).isoformat(timespec="seconds"))
    except (ValueError, KeyError, TypeError, AttributeError):
        return now()


def read_state(service: Any, job_id: str) -> tuple[str, str | None]:
    """Ask for a job's state, and for the reason if it failed."""
    from qiskit_ibm_runtime import exceptions

    try:
        job = service.job(job_id)
    except exceptions.RuntimeJobNotFound:
        return ledger.NOT_FOUND, "it was deleted, or belongs to another account"
    try:
        state = job.status()
    except exceptions.IBMError:
        # The client also fetches a failed job's log, which may be missing. It keeps the state.
        state = job.status()
    if state == ledger.CANCELLED:
        return state, cancel_reason(job)
    if state == ledger.ERROR:
        try:
            job.result()
        except exceptions.RuntimeJobMaxTimeoutError as error:
            return ledger.TIMED_OUT, error.message
        except exceptions.RuntimeJobFailureError as error:
            return state, error.message.removeprefix("Unable to retrieve job result. ")
    return state, None
