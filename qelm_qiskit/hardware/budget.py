"""Holding the bill to `max_seconds`, and a run to what is left of the instance's quota."""

import math
from collections.abc import Iterable, Iterator, Sequence

from qiskit.providers import BackendV2

from qelm_qiskit.hardware.folder import Folder, locked
from qelm_qiskit.hardware.ledger import Share
from qelm_qiskit.hardware.limits import MAX_JOB_SECONDS
from qelm_qiskit.hardware.planning import Plan
from qelm_qiskit.hardware.tracking import Tracker
from qelm_qiskit.runners.account import remaining_seconds
from qelm_qiskit.runners.kinds import is_ibm
from qelm_qiskit.runners.options import Options
from qelm_qiskit.support.checks import warn

# Users of IBM's devices have reported bills of up to about twice such an estimate.
_SAFE_MARGIN = 2


def divide(estimates: Sequence[float], max_seconds: float, ways: Iterable[str] = ()) -> list[int]:
    """Share a budget among jobs in whole seconds, or refuse it if it does not cover them.

    Args:
        estimates: The device time of each job.
        max_seconds: The budget.
        ways: What the caller could do about a refusal, other than raise the budget.
    """
    needed, total = [math.ceil(seconds) for seconds in estimates], sum(estimates)
    if sum(needed) > max_seconds:
        remedies = ", or ".join([f"pass max_seconds={safe_budget(estimates)}", *ways])
        raise ValueError(
            f"This would take about {total:,.1f} s of device time, IBM counts each job in whole "
            f"seconds, and max_seconds is {max_seconds:g}. Nothing was sent. To go ahead, "
            f"{remedies}."
        )
    spare = max_seconds - sum(needed)
    return [
        int(min(least + spare * (seconds / total), MAX_JOB_SECONDS))
        for least, seconds in zip(needed, estimates, strict=True)
    ]


def time_limits(planned: Plan, max_seconds: float) -> list[int]:
    """Return the device time after which IBM is to stop each job. Together they fit the budget."""
    limits = divide(planned.job_seconds, max_seconds, _savings(planned))
    return _within_own_limit(limits, planned.job_seconds, planned.options)


def warn_if_tight(estimates: Sequence[float], max_seconds: float) -> None:
    """Say that a budget leaves little room for an estimate that is too low."""
    if max_seconds < safe_budget(estimates):
        warn(
            f"IBM will stop this run after {max_seconds:g} s, and we estimate "
            f"{sum(estimates):,.1f} s. A job that is stopped is charged and returns nothing. "
            "Twice the estimate is a safer max_seconds."
        )


def check_quota(
    device: BackendV2, seconds: float, waiting: float = 0.0, ways: Iterable[str] = ()
) -> None:
    """Refuse jobs that the instance has no time for. They would wait, or be stopped and billed.

    Args:
        device: The device. Only IBM's have a quota.
        seconds: The estimate of the jobs to send.
        waiting: That of the run's jobs that IBM has and has not yet billed.
        ways: What else the caller could do about a refusal.
    """
    left = remaining_seconds(device) if seconds and is_ibm(device) else None
    if left is not None and seconds + waiting > left:
        queued = f", after {waiting:,.1f} s for jobs that are waiting" if waiting else ""
        remedies = ", or ".join(["wait for more time", "use another instance", *ways])
        raise ValueError(
            f"This would take about {seconds:,.1f} s of device time{queued}, and the instance's "
            f"quota has {left:,.0f} s left. Nothing was sent. To go ahead, {remedies}."
        )


def check_quota_for_plan(device: BackendV2, planned: Plan) -> None:
    """Refuse a new run that the instance has no time for."""
    check_quota(device, planned.seconds, ways=_savings(planned))


def check_quota_for_shares(device: BackendV2, tracker: Tracker, shares: Sequence[Share]) -> None:
    """Refuse to send shares of a stored run that the instance has no time for."""
    if shares:
        check_quota(device, sum(estimates_of(tracker.folder, shares)), _waiting_seconds(tracker))


def estimates_of(folder: Folder, shares: Sequence[Share]) -> list[float]:
    """Return the estimated device time of each share."""
    return [folder.manifest.job_seconds[share.index] for share in shares]


def divide_among_runs(
    device: BackendV2, runs: Sequence[Folder | Plan], max_seconds: float
) -> list[int]:
    """Return each run's `max_seconds`, or refuse all of them before any is sent.

    Args:
        device: The device of all runs.
        runs: The plan of each new run, and the folder of each stored one. That counts for the
            quota with what it lacks.
        max_seconds: The budget of all together.
    """
    jobs = [(run if isinstance(run, Plan) else run.manifest).job_seconds for run in runs]
    ways = ["take fewer shots or targets"]
    limits = iter(divide([seconds for own in jobs for seconds in own], max_seconds, ways))
    budgets = [sum(next(limits) for _ in own) for own in jobs]
    unsent = waiting = 0.0
    for run, seconds in zip(runs, budgets, strict=True):
        if isinstance(run, Plan):
            time_limits(run, seconds)  # This refuses options that set too short a limit.
            unsent += run.seconds
        else:
            unsent += sum(estimates_of(run, [share for share in run.read_shares() if share.unsent]))
    if unsent and is_ibm(device):
        for folder in (run for run in runs if isinstance(run, Folder)):
            with locked(folder.path):
                waiting += _waiting_seconds(Tracker(folder, device.service))
    check_quota(device, unsent, waiting, ways)
    return budgets


def safe_budget(estimates: Sequence[float]) -> int:
    """Return a `max_seconds` that leaves room for jobs that take longer than estimated."""
    return sum(math.ceil(_SAFE_MARGIN * seconds) for seconds in estimates)


def _within_own_limit(limits: list[int], estimates: Sequence[float], options: Options) -> list[int]:
    own = options.get("max_execution_time") or MAX_JOB_SECONDS
    if own < max(estimates):
        raise ValueError(
            f"options.max_execution_time must be above a job's estimate of "
            f"{max(estimates):.1f} s, or the job is charged and returns nothing, got {own}."
        )
    return [min(limit, own) for limit in limits]


def _waiting_seconds(tracker: Tracker) -> float:
    for share in tracker.shares:
        if share.pending:
            tracker.look(share)
    return sum(estimates_of(tracker.folder, [share for share in tracker.shares if share.pending]))


def _savings(planned: Plan) -> Iterator[str]:
    """Only a refusal reads these, since counting the copies that fit takes a search."""
    yield "take fewer shots or states"
    if planned.calibration_rows:
        yield f"give calibration a smaller share (now {planned.calibration_seconds:,.1f} s)"
    if planned.max_copies > planned.copies:
        saved = f"{planned.max_copies} copies, about {planned.seconds_with_max_copies:,.1f} s"
        yield f"pass copies='max' ({saved})"
