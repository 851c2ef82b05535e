"""The files of a run. `docs/hardware.md` describes them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from filelock import FileLock

from qelm_qiskit.circuits.experiment import AnyReservoir
from qelm_qiskit.data.archive import PathLike, atomic_write, read_archive, write_archive
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.pooling import pooled_dataset
from qelm_qiskit.hardware.ledger import COLLECTED, DONE, JobStatus, Share
from qelm_qiskit.hardware.manifest import Manifest
from qelm_qiskit.support.checks import Array

_EXPERIMENT, _LEDGER, _COUNTS, _LOCK = "experiment.npz", "jobs.json", "counts", ".lock"
_RESERVOIR, _PROPERTIES = "run_reservoir.npz", "device"
SIMULATION = "simulation"  # The id of the one job of a simulated run.


class Folder:
    """A run on disk. Every file is written whole or not at all.

    Attributes:
        path: The directory.
        manifest: What was recorded before anything was sent.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not holds_run(path):
            raise FileNotFoundError(
                f"folder must hold a run made by submit, but {str(self.path)!r} has no "
                f"{_EXPERIMENT}."
            )
        self.manifest = Manifest.load(self.path / _EXPERIMENT)

    @staticmethod
    def create(path: PathLike, manifest: Manifest, reservoir: AnyReservoir) -> None:
        """Write a new experiment. The caller holds the lock."""
        path = Path(path)
        if (path / _LEDGER).exists() or any((path / _COUNTS).glob("*.npz")):
            raise ValueError(
                f"folder must be new or hold a whole run, but {str(path)!r} has jobs or counts "
                f"and no {_EXPERIMENT}. Restore that file, or choose another folder."
            )
        # Paid counts train a readout only for this reservoir, and a design cannot be repeated.
        reservoir.save(path / _RESERVOIR)
        manifest.save(path / _EXPERIMENT)

    @property
    def simulated(self) -> bool:
        """Whether the counts come from a simulation."""
        return self.manifest.request.simulated

    def read_shares(self) -> list[Share]:
        """Return what is known of the jobs. A job is collected exactly if its file exists."""
        shares = self._read_ledger()
        for share in shares:
            for job_id in share.having(COLLECTED):
                share.note(job_id, DONE)
            for file in sorted((self.path / _COUNTS).glob(f"{share.index}-*.npz")):
                job_id = unquote(file.stem.partition("-")[2])
                known = job_id == SIMULATION if self.simulated else job_id in share.jobs
                named = file == self._counts_file(share, job_id)
                if named and (known or self._has_counts(share, job_id)):
                    share.note(job_id, COLLECTED)
        return shares

    def write_shares(self, shares: Sequence[Share]) -> None:
        """Record what is known of the jobs. The caller holds the lock."""
        record = {"version": 1, "shares": [asdict(share, dict_factory=_kept) for share in shares]}
        with atomic_write(self.path / _LEDGER) as file:
            file.write(json.dumps(record, indent=1).encode())

    def write_counts(self, share: Share, job_id: str, counts: Array, time: str) -> None:
        """Store counts `(copies, rows, outcomes)`: the inputs in order, then the calibration.

        For an array they are packed bits, `(copies, rows, shots, bytes)`.
        """
        header = {"tag": share.tag, "job_id": job_id, "time": time}
        write_archive(self._counts_file(share, job_id), "Counts", header, {"counts": counts})
        share.note(job_id, COLLECTED)

    def write_truncation(self, share: float) -> None:
        """Add to the record what a simulation dropped. The caller holds the lock."""
        record = replace(self.manifest.provenance, truncation=share)
        self.manifest = replace(self.manifest, provenance=record)
        self.manifest.save(self.path / _EXPERIMENT)

    def write_properties(self, job_id: str, properties: dict[str, Any]) -> None:
        """Store the device's error rates as they were when a job ran."""
        with atomic_write(self.path / _PROPERTIES / f"{quote(job_id, safe='')}.json") as file:
            file.write(json.dumps(properties, default=str).encode())

    def dataset(self, shares: Sequence[Share]) -> Dataset:
        """Add up the counts of all collected jobs, or join an array's shots."""
        manifest = self.manifest
        total: Any = 0
        shots, times = [], {}
        for share in shares:
            for job_id in share.having(COLLECTED):
                counts, times[job_id] = self._read_counts(share, job_id)
                if manifest.setup:
                    shots.append(counts)
                else:
                    total = total + counts
        starts = np.cumsum([len(pub.values) for pub in manifest.pubs[:-1]], dtype=int)
        tables = np.split(np.concatenate(shots, axis=2) if shots else total, starts, axis=1)
        record = replace(manifest.provenance, job_ids=tuple(times), time=max(times.values()))
        record = replace(record, **_reported(shares))
        known: dict[str, Any] = {
            "states": manifest.request.states,
            "recipe": manifest.recipe,
            "labels": manifest.request.labels,
            "tapped": manifest.request.tapped,
        }
        if manifest.setup:
            return manifest.setup.dataset(tables, record, **known)
        return pooled_dataset(tables, manifest.flips, record, **known)

    def _read_counts(self, share: Share, job_id: str) -> tuple[Array, str]:
        file = self._counts_file(share, job_id)
        with read_archive(file, "Counts") as (header, arrays):
            if (header["tag"], header["job_id"]) != (share.tag, job_id):
                raise ValueError(
                    f"{str(file)!r} holds the counts of another job or run. Remove it."
                )
            return arrays["counts"], header["time"]

    def _has_counts(self, share: Share, job_id: str) -> bool:
        """Tell the counts of a job that the ledger does not list from a stray file or a copy."""
        try:
            self._read_counts(share, job_id)
        except (ValueError, OSError):
            return False
        return True

    def _counts_file(self, share: Share, job_id: str) -> Path:
        return self.path / _COUNTS / f"{share.index}-{quote(job_id, safe='')}.npz"

    def _read_ledger(self) -> list[Share]:
        file = self.path / _LEDGER
        fresh = [
            Share(index, f"{self.manifest.tag}-{index}", [self.manifest.instance])
            for index in range(len(self.manifest.job_shots))
        ]
        if not file.exists():
            return fresh
        try:
            shares = [
                Share(**{**entry, "jobs": {k: JobStatus(**v) for k, v in entry["jobs"].items()}})
                for entry in json.loads(file.read_bytes())["shares"]
            ]
        except (ValueError, KeyError, TypeError, AttributeError):
            shares = []
        if [share.tag for share in shares] != [share.tag for share in fresh]:
            raise ValueError(
                f"{str(file)!r} is damaged or belongs to another run. Remove it, and the jobs "
                "will be found again by their tags."
            )
        return shares


def _kept(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Leave out a job's measurement, which the place of its folder tells."""
    return {name: value for name, value in fields if name != "measurement"}


def _reported(shares: Sequence[Share]) -> dict[str, Any]:
    """Return what IBM has said of the bill and of the calibration, for a dataset's record."""
    jobs = [job for share in shares for job in share.jobs.values()]
    bills: list[Any] = [job.billed_seconds for job in jobs]
    dates = {job.calibrated_at for job in jobs if job.calibrated_at and job.state == COLLECTED}
    return {
        "billed_seconds": None if None in bills else sum(bills),
        "calibrated_at_run": tuple(sorted(dates)) or None,
    }


def holds_run(path: PathLike) -> bool:
    """Return whether an experiment is stored in this directory."""
    return (Path(path) / _EXPERIMENT).exists()


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until no other process works on a folder. A lock ends with its process."""
    Path(path).mkdir(parents=True, exist_ok=True)
    with FileLock(Path(path) / _LOCK):
        yield


def measurement_folder(first: PathLike, number: int) -> Path:
    """Return where an estimate keeps a measurement, counted from 1."""
    return Path(first) if number == 1 else Path(first, f"measurement_{number}")


def measurements(path: PathLike) -> list[Folder]:
    """Open the run in a directory, and then the further measurements of its estimate."""
    further = (measurement_folder(path, number) for number in count(2))
    return [Folder(path), *map(Folder, takewhile(holds_run, further))]
