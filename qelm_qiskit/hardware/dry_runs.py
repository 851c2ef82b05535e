"""IBM's free check of a job. Its result is random bits, and is never fetched."""

from dataclasses import dataclass

from qelm_qiskit.hardware import ledger, limits, uploads
from qelm_qiskit.hardware.ledger import Share
from qelm_qiskit.hardware.planning import Plan
from qelm_qiskit.hardware.sameness import stored_request
from qelm_qiskit.hardware.submitting import manifest_of
from qelm_qiskit.hardware.tracking import read_state
from qelm_qiskit.runners.account import ask, open_device, plain_errors, without_token
from qelm_qiskit.runners.kinds import is_ibm
from qelm_qiskit.support.checks import check_number, check_type


@dataclass(frozen=True)
class DryRun:
    """What IBM says of the first job of a plan, which it has accepted.

    Attributes:
        job_id: The id of the dry run.
        estimated_seconds: Our estimate of that job's device time.
        seconds: IBM's, or None if it gives none yet.
        resource_units: The same in IBM's resource units.
    """

    job_id: str
    estimated_seconds: float
    seconds: float | None
    resource_units: float | None

    def __str__(self) -> str:
        figures = {"s": self.seconds, "resource units": self.resource_units}
        cost = " or ".join(f"{value:g} {unit}" for unit, value in figures.items() if value)
        return (
            f"IBM accepted the first job in a dry run ({self.job_id}). It would charge "
            f"{cost or 'an amount that it does not give yet'}, and we estimate "
            f"{self.estimated_seconds:,.1f} s."
        )


def dry_run(planned: Plan, *, timeout: float = 600) -> DryRun:
    """Have IBM check and cost the first job of a plan, without device time.

    The other jobs differ from it only in the order of their rows, and by at most one shot.

    Args:
        planned: A plan for an IBM device. The Open and Pay-As-You-Go plans have no dry runs.
        timeout: The seconds to wait for IBM's verdict.

    Raises:
        ValueError: If the instance has no dry runs.
        RuntimeError: If IBM refuses the job, or the job fails. It gives IBM's reason.
        TimeoutError: If IBM takes longer than `timeout`.
    """
    arranged = check_type("planned", planned, Plan)._arranged
    timeout, device = check_number("timeout", timeout), arranged.runner.backend
    if device is None or not is_ibm(device):
        raise ValueError(
            f"A dry run needs a plan for an IBM device, got one for {planned.backend}. To "
            "rehearse on a snapshot, submit to it."
        )
    asked, service = stored_request(arranged.request, arranged.runner), device.service
    manifest = manifest_of(asked, planned, [limits.MAX_JOB_SECONDS] * planned.jobs)
    # The client would look for the mock device in the default instance, not in this one.
    name = f"mock_{device.name.partition('_')[2]}"
    try:
        mock = open_device(service, name, instance=manifest.instance, **manifest.device_settings)
    except ValueError:
        raise ValueError(
            f"A dry run needs the mock device {name}, which this instance lacks. IBM offers none "
            "on the Open and Pay-As-You-Go plans. Nothing was sent."
        ) from None
    start = uploads.job_starter(manifest, Share(0, "qelm-dry-run", []), mock, None, dry_run=True)
    try:
        with plain_errors(service):
            job = start()
    except ConnectionError as error:
        if uploads.is_refusal(error):
            raise RuntimeError(f"IBM refused the dry run: {error}") from None
        raise
    from qiskit_ibm_runtime.exceptions import RuntimeJobTimeoutError

    def verdict() -> tuple[str, str | None]:
        try:
            job.wait_for_final_state(timeout)
        except RuntimeJobTimeoutError:
            return ledger.QUEUED, None
        return read_state(service, job.job_id())

    state, reason = ask(service, verdict, 2 * timeout)
    if state == ledger.QUEUED:
        raise TimeoutError(f"IBM did not finish the dry run {job.job_id()} in {timeout:g} s.")
    if state != ledger.DONE:
        raise RuntimeError(f"The dry run ended as {state}: {without_token(reason, service)}")
    seconds, units = ask(service, lambda: (job.usage(), job.usage(resource_units=True)))
    return DryRun(job.job_id(), planned.job_seconds[0], seconds or None, units or None)
