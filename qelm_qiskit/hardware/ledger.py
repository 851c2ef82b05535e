"""What is known of a run's jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

UNSENT, UNCONFIRMED, QUEUED, RUNNING = "UNSENT", "UNCONFIRMED", "QUEUED", "RUNNING"
DONE, COLLECTED = "DONE", "COLLECTED"
ERROR, CANCELLED, TIMED_OUT = "ERROR", "CANCELLED", "TIMED OUT"
# IBM turned the request down; or it stopped the job before the job's own time limit.
REFUSED, OUT_OF_QUOTA = "REFUSED", "OUT OF QUOTA"
NO_RESULT, NOT_FOUND = "NO RESULT", "NOT FOUND"
# IBM has the result, or the job, so neither is a failure that could be bought again.
UNREADABLE, LISTED = "UNREADABLE", "LISTED"

# Nothing more is asked about these. A missing job or result may yet turn up.
FINAL = (COLLECTED, ERROR, CANCELLED, TIMED_OUT, OUT_OF_QUOTA)
FAILED = (ERROR, CANCELLED, TIMED_OUT, OUT_OF_QUOTA, NO_RESULT, NOT_FOUND)
# The device has run these, and their counts are not stored.
UNFETCHED = (DONE, NO_RESULT, UNREADABLE)


@dataclass(frozen=True)
class JobStatus:
    """One job of a run.

    Attributes:
        share: Which share of the shots it measures, from 0. A share has several jobs only if it
            was sent again.
        job_id: IBM's id, or None if there is no job yet.
        state: `UNSENT`, `UNCONFIRMED` (sent without an answer), `REFUSED`, `QUEUED`, `RUNNING`,
            `DONE`, `COLLECTED` (its counts are in the folder), `ERROR`, `CANCELLED`, `TIMED OUT`,
            `OUT OF QUOTA` (stopped before its own time limit),
            `NO RESULT` (an empty one), `UNREADABLE` (IBM has a result that we cannot read),
            `LISTED` (only IBM's search shows it), `NOT FOUND`, or whatever else IBM reports.
        reason: Why it failed.
        measurement: Which measurement of an `estimate` it belongs to, from 1.
        billed_seconds: The device time that IBM charged, once it has said.
        calibrated_at: The date of the device's error rates when the job ran.
    """

    share: int
    job_id: str | None
    state: str
    reason: str | None = None
    measurement: int = 1
    billed_seconds: float | None = None
    calibrated_at: str | None = None

    @property
    def pending(self) -> bool:
        """Whether the device may still run it. An unknown state counts, so it is never resent."""
        return self.job_id is not None and self.state not in (*FAILED, *UNFETCHED, COLLECTED)

    def __str__(self) -> str:
        job = f", job {self.job_id}" if self.job_id else ""
        start = f"measurement {self.measurement}, " * (self.measurement > 1)
        reason = f" ({self.reason})" * bool(self.reason)
        bill = f", billed {self.billed_seconds:g} s" if self.billed_seconds else ""
        return f"{start}share {self.share}{job}: {self.state}{reason}{bill}"


@dataclass
class Share:
    """A part of every state's shots, and each job that was ever found for it.

    Attributes:
        index: Its place in the run.
        tag: The tag by which IBM finds its jobs.
        instances: The instances in which to search, the latest last.
        sent_at: The Unix time of each attempt to send it.
        unconfirmed: Whether the last attempt has no known job.
        jobs: Its jobs by id.
        refusal: Why IBM refused the last attempt, if it did.
        time_limit: That of its first job, where it is not the manifest's.
    """

    index: int
    tag: str
    instances: list[str]
    sent_at: list[float] = field(default_factory=list)
    unconfirmed: bool = False
    jobs: dict[str, JobStatus] = field(default_factory=dict)
    refusal: str | None = None
    time_limit: int | None = None

    def note(self, job_id: str, state: str, reason: str | None = None) -> None:
        """Record a job's state."""
        if job_id not in self.jobs:
            self.unconfirmed = False
        known = self.jobs.get(job_id, JobStatus(self.index, job_id, state))
        self.jobs[job_id] = replace(known, state=state, reason=reason)

    @property
    def unbilled(self) -> list[str]:
        """The ids of the jobs that have ended, and whose bill is not known."""
        return [
            job_id for job_id in self.having(*FINAL) if self.jobs[job_id].billed_seconds is None
        ]

    def having(self, *states: str) -> list[str]:
        """Return the ids of the jobs in any of these states."""
        return [job_id for job_id, job in self.jobs.items() if job.state in states]

    @property
    def pending(self) -> list[str]:
        """The ids of the jobs that the device may still run."""
        return [job_id for job_id, job in self.jobs.items() if job.pending]

    @property
    def finished(self) -> bool:
        """Whether its counts are stored, and no other job of it can bring more."""
        return bool(self.having(COLLECTED)) and not (self.pending or self.having(DONE))

    @property
    def settled(self) -> bool:
        """Whether it is finished, and has no missing job that may yet turn up and run."""
        return self.finished and not self.having(NOT_FOUND)

    @property
    def failed(self) -> bool:
        """Whether it has jobs, and all of them failed."""
        return bool(self.jobs) and len(self.having(*FAILED)) == len(self.jobs)

    @property
    def unsent(self) -> bool:
        """Whether it was asked for, and no job is known to have come of that."""
        return not self.jobs or (self.unconfirmed and self.failed)


def list_jobs(shares: Sequence[Share]) -> list[JobStatus]:
    """Return every job, and an entry for each share that lacks one."""
    listed: list[JobStatus] = []
    for share in shares:
        listed += share.jobs.values()
        if share.unsent:
            state = REFUSED if share.refusal else UNCONFIRMED if share.unconfirmed else UNSENT
            listed.append(JobStatus(share.index, None, state, share.refusal))
    return listed
