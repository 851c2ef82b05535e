"""Uploading one job for each share that has none, at most once and within IBM's rate limit."""

import math
import re
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter
from qiskit.circuit.library import RZGate
from qiskit.providers import BackendV2

from qelm_qiskit.hardware import ledger, limits
from qelm_qiskit.hardware.ledger import Share
from qelm_qiskit.hardware.manifest import Manifest
from qelm_qiskit.hardware.tracking import Tracker, log
from qelm_qiskit.runners.account import plain_errors
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.progress import progress_steps

JOBS_PER_WINDOW, WINDOW_SECONDS = 5, 61.0
# A job may take a while to show in a search. Only after this long does "not found" mean "not sent".
SETTLE_SECONDS = 60.0

_TRIES_WHEN_THROTTLED = 3
_THROTTLED = re.compile(r"\b429 Client Error")  # The client gives the status only as text.
# The rate limit is per user, so it spans this process's folders.
_recent: deque[float] = deque(maxlen=JOBS_PER_WINDOW)


def find_missing(tracker: Tracker, resubmit: bool) -> list[Share]:
    """Return the shares to send, having made sure that IBM has no job for them."""

    def wanted() -> list[Share]:
        return [share for share in tracker.shares if share.unsent or (resubmit and share.failed)]

    for share in wanted():
        _confirm(tracker, share)
        if resubmit:  # A result that was missing may be there by now.
            tracker.download(share)
    return wanted()


def send(tracker: Tracker, shares: Sequence[Share], backend: BackendV2, mode: Any = None) -> None:
    """Send each share as one job."""
    for pub in tracker.folder.manifest.pubs if shares else ():
        limits.check_runs_on(pub.circuit, backend)
    for share in shares:
        for tries_left in reversed(range(_TRIES_WHEN_THROTTLED)):
            try:
                _send_once(tracker, share, backend, mode)
                break
            except ConnectionError as error:
                # IBM may have taken the job all the same, even before it said "too many".
                throttled = bool(tries_left and _THROTTLED.search(str(error)))
                if throttled:
                    _pause(WINDOW_SECONDS, "IBM's rate limit")
                    _confirm(tracker, share)
                else:
                    with suppress(ConnectionError):
                        tracker.look(share)
                if not share.unsent:
                    break
                if not throttled:
                    raise ConnectionError(
                        f"IBM did not confirm share {share.index}: {error}\nNothing is lost. "
                        "Submit again with the same folder, which looks for the job first."
                    ) from None
        # The job is safe, and collecting looks for repeats again.
        with suppress(ConnectionError):
            tracker.look(share)
            tracker.cancel_repeats(share)


def instance_of(backend: BackendV2) -> str | None:
    """Return the instance that a device's jobs go to. There is no public way to it."""
    return getattr(backend, "_instance", None)


def _confirm(tracker: Tracker, share: Share) -> None:
    tracker.look(share, must_search=True)
    if (share.unsent and share.unconfirmed) or share.having(ledger.NOT_FOUND):
        left = min(SETTLE_SECONDS, max(share.sent_at, default=0) + SETTLE_SECONDS - time.time())
        _pause(left, f"IBM to show whether it has share {share.index}")
        tracker.look(share, must_search=True)
    tracker.cancel_repeats(share)


def _send_once(tracker: Tracker, share: Share, backend: BackendV2, mode: Any) -> None:
    from qiskit_ibm_runtime import SamplerV2

    manifest = tracker.folder.manifest
    sampler = SamplerV2(backend if mode is None else mode, _job_options(manifest, share))
    pubs = [_sweep(pub.circuit, pub.values[pub.orders[share.index]]) for pub in manifest.pubs]
    _keep_to_rate(tracker.shares)

    instance = str(instance_of(sampler.backend()))
    share.instances = [*(other for other in share.instances if other != instance), instance]
    share.unconfirmed = True
    share.sent_at.append(time.time())
    tracker.save()
    try:
        with plain_errors(tracker.service):
            job = sampler.run(pubs, shots=manifest.job_shots[share.index])
        share.note(job.job_id(), ledger.QUEUED)
    finally:
        share.sent_at[-1] = time.time()  # An upload can be slow, and both waits count from its end.
        _recent.append(share.sent_at[-1])
        tracker.save()
    log.info("%s", share.jobs[job.job_id()])


def _sweep(circuit: QuantumCircuit, values: Array) -> tuple[QuantumCircuit, Array]:
    """Return a PUB. The client runs a circuit without parameters once, whatever its rows.

    So such a circuit gets a parameter: a turn by zero about Z, which takes a device no time.
    """
    if circuit.num_parameters:
        return circuit, values
    swept = circuit.copy()
    last = max(index for index, entry in enumerate(swept.data) if entry.name == "measure")
    swept.data.insert(last, CircuitInstruction(RZGate(Parameter("row")), swept.data[last].qubits))
    return swept, np.zeros((len(values), 1))


def _job_options(manifest: Manifest, share: Share) -> dict[str, Any]:
    options = manifest.request.options
    environment = options.get("environment", {})
    # With the same limit, a job that timed out would be charged for nothing once more. But a
    # limit that the user set caps the bill, so it stays.
    limit = manifest.time_limits[share.index] * 2 ** len(share.having(ledger.TIMED_OUT))
    return {
        **options,
        "environment": {**environment, "job_tags": [*environment.get("job_tags", []), share.tag]},
        "max_execution_time": options.get("max_execution_time", min(limit, limits.MAX_JOB_SECONDS)),
    }


def _keep_to_rate(shares: Sequence[Share]) -> None:
    times = sorted({*_recent, *(moment for share in shares for moment in share.sent_at)})
    if len(times) >= JOBS_PER_WINDOW:
        left = times[-JOBS_PER_WINDOW] + WINDOW_SECONDS - time.time()
        _pause(min(WINDOW_SECONDS, left), "IBM's rate limit")


def _pause(seconds: float, reason: str) -> None:
    if seconds <= 0:
        return
    steps = math.ceil(seconds)
    log.info("Waiting %d s for %s.", steps, reason)
    for _ in progress_steps(steps, f"Waiting for {reason}", "s"):
        time.sleep(seconds / steps)
