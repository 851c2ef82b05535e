"""Uploading one job for each share that has none, at most once and within IBM's rate limit."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter
from qiskit.circuit.library import RZGate
from qiskit.providers import BackendV2

from qelm_qiskit.hardware import budget, ledger, limits
from qelm_qiskit.hardware.folder import Folder
from qelm_qiskit.hardware.ledger import Share
from qelm_qiskit.hardware.manifest import Manifest
from qelm_qiskit.hardware.tracking import Tracker, log
from qelm_qiskit.placement.chip import Chip
from qelm_qiskit.runners.account import plain_errors
from qelm_qiskit.runners.internals import instance_of
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.progress import progress_steps

JOBS_PER_WINDOW, WINDOW_SECONDS = 5, 61.0
# A job may take a while to show in a search. Only after this long does "not found" mean "not sent".
SETTLE_SECONDS = 60.0

_TRIES_WHEN_THROTTLED = 3
_REQUEST_TIMEOUT, _THROTTLED = 408, 429
_REFUSALS: dict[int | None, str] = {
    403: "Check that the instance may use this device.",
    409: "Check the instance's quota.",
    413: "Split the inputs over smaller runs.",
}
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
    """Send each share as one job, if the device can run it today and the quota allows."""
    if not shares:
        return
    manifest, chip = tracker.folder.manifest, Chip(backend.target)
    for pub in manifest.pubs:
        limits.checked_as_sent(pub.circuit, manifest.request.options, backend, chip)
    budget.check_quota_for_shares(backend, tracker, shares)
    log.info("Sending %d job(s), for %s.", len(shares), cost_of(tracker.folder, shares))
    for share in shares:
        for tries_left in reversed(range(_TRIES_WHEN_THROTTLED)):
            try:
                _send_once(tracker, share, backend, mode)
                break
            except ConnectionError as error:
                # IBM may have taken the job all the same, even before it said "too many".
                if not (tries_left and _status(error) == _THROTTLED):
                    _find_or_explain(tracker, share, error)
                    break
                _pause(WINDOW_SECONDS, "IBM's rate limit")
                _confirm(tracker, share)
                if not share.unsent:
                    break
        # The job is safe, and collecting looks for repeats again.
        with suppress(ConnectionError):
            tracker.look(share)
            tracker.cancel_repeats(share)


def cost_of(folder: Folder, shares: Sequence[Share]) -> str:
    """Say what sending some shares is likely to cost, and the most that it can."""
    seconds = sum(budget.estimates_of(folder, shares))
    most = sum(map(folder.manifest.time_limit, shares))
    return f"about {seconds:,.1f} s of device time and at most {most:,} s"


def is_refusal(error: Exception) -> bool:
    """Return whether IBM has turned a request down, so that repeating it will not help."""
    return _status(error) not in (None, _REQUEST_TIMEOUT, _THROTTLED)


def job_starter(
    manifest: Manifest, share: Share, backend: BackendV2, mode: Any, dry_run: bool = False
) -> Callable[[], Any]:
    """Return the call that uploads a share's job to the device's own instance."""
    from qiskit_ibm_runtime import Batch, SamplerV2

    # Given the device alone, the client sends to the default instance, or into an enclosing
    # session. A batch that was never opened with IBM keeps the instance, and sends a plain job.
    mode = mode or Batch(backend, create_new=False)
    sampler = SamplerV2(mode, _job_options(manifest, share))
    pubs = [_sweep(pub.circuit, pub.values[pub.orders[share.index]]) for pub in manifest.pubs]
    return partial(sampler.run, pubs, shots=manifest.job_shots[share.index], dry_run=dry_run)


def _status(error: Exception) -> int | None:
    """Return the HTTP status of a client error, which the client gives only as text."""
    found = re.search(r"\b(4\d\d) Client Error", str(error))
    return int(found[1]) if found else None


def _find_or_explain(tracker: Tracker, share: Share, error: ConnectionError) -> None:
    """Return if the share has a job although its upload failed, and otherwise say why not."""
    searched = False
    with suppress(ConnectionError):
        tracker.look(share, must_search=True)
        searched = True
    if not share.unsent:
        return
    if searched and is_refusal(error):
        share.refusal = str(error)
        tracker.save()
        raise RuntimeError(
            f"IBM refused share {share.index}, and has no job for it: {error}\n"
            f"{_REFUSALS.get(_status(error), 'The same job would be refused again.')} The folder "
            "keeps the run, and any jobs that were sent."
        ) from None
    raise ConnectionError(
        f"IBM did not confirm share {share.index}: {error}\nNothing is lost. "
        "Submit again with the same folder, which looks for the job first."
    ) from None


def _confirm(tracker: Tracker, share: Share) -> None:
    tracker.look(share, must_search=True)
    if (share.unsent and share.unconfirmed) or share.having(ledger.NOT_FOUND):
        left = min(SETTLE_SECONDS, max(share.sent_at, default=0) + SETTLE_SECONDS - time.time())
        _pause(left, f"IBM to show whether it has share {share.index}")
        tracker.look(share, must_search=True)
    tracker.cancel_repeats(share)


def _send_once(tracker: Tracker, share: Share, backend: BackendV2, mode: Any) -> None:
    start = job_starter(tracker.folder.manifest, share, backend, mode)
    _keep_to_rate(tracker.shares)

    instance = instance_of(backend)
    share.instances = [*(other for other in share.instances if other != instance), instance]
    share.unconfirmed, share.refusal = True, None
    share.sent_at.append(time.time())
    tracker.save()
    try:
        with plain_errors(tracker.service):
            job = start()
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
    return {
        **options,
        "environment": {**environment, "job_tags": [*environment.get("job_tags", []), share.tag]},
        "max_execution_time": manifest.time_limit(share),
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
