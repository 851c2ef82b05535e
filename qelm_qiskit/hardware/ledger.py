"""What is known of a run's jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

UNSENT, UNCONFIRMED, QUEUED, RUNNING = "UNSENT", "UNCONFIRMED", "QUEUED", "RUNNING"
DONE, COLLECTED = "DONE", "COLLECTED"
ERROR, CANCELLED, TIMED_OUT = "ERROR", "CANCELLED", "TIMED OUT"
NO_RESULT, NOT_FOUND = "NO RESULT", "NOT FOUND"
# IBM has the result, or the job, so neither is a failure that could be bought again.
UNREADABLE, LISTED = "UNREADABLE", "LISTED"

# Nothing more is asked about these. A missing job or result may yet turn up.
FINAL = (COLLECTED, ERROR, CANCELLED, TIMED_OUT)
FAILED = (ERROR, CANCELLED, TIMED_OUT, NO_RESULT, NOT_FOUND)
# The device has run these, and their counts are not stored.
UNFETCHED = (DONE, NO_RESULT, UNREADABLE)


@dataclass(frozen=True)
class JobStatus:
    """One job of a run.

    Attributes:
        share: Which share of the shots it measures, from 0. A share has several jobs only if it
            was sent again.
        job_id: IBM's id, or None if there is no job yet.
        state: `UNSENT`, `UNCONFIRMED` (sent without an answer), `QUEUED`, `RUNNING`, `DONE`,
            `COLLECTED` (its counts are in the folder), `ERROR`, `CANCELLED`, `TIMED OUT`,
            `NO RESULT` (an empty one), `UNREADABLE` (IBM has a result that we cannot read),
            `LISTED` (only IBM's search shows it), `NOT FOUND`, or whatever else IBM reports.
        reason: Why it failed.
        measurement: Which measurement of an `estimate` it belongs to, from 1.
    """

    share: int
    job_id: str | None
    state: str
    reason: str | None = None
    measurement: int = 1

    @property
    def pending(self) -> bool:
        """Whether the device may still run it. An unknown state counts, so it is never resent."""
        return self.job_id is not None and self.state not in (*FAILED, *UNFETCHED, COLLECTED)

    def __str__(self) -> str:
        job = f", job {self.job_id}" if self.job_id else ""
        start = f"measurement {self.measurement}, " * (self.measurement > 1)
        reason = f" ({self.reason})" * bool(self.reason)
        return f"{start}share {self.share}{job}: {self.state}{reason}"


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
    """

    index: int
    tag: str
    instances: list[str]
    sent_at: list[float] = field(default_factory=list)
    unconfirmed: bool = False
    jobs: dict[str, JobStatus] = field(default_factory=dict)

    def note(self, job_id: str, state: str, reason: str | None = None) -> None:
        """Record a job's state."""
        if job_id not in self.jobs:
            self.unconfirmed = False
        self.jobs[job_id] = JobStatus(self.index, job_id, state, reason)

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
            listed.append(
                JobStatus(share.index, None, UNCONFIRMED if share.unconfirmed else UNSENT)
            )
    return listed
