"""The files of a run. `docs/hardware.md` describes them."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from filelock import FileLock
from qiskit import QuantumCircuit, qpy

from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.archive import PathLike, atomic_write, read_archive, write_archive
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import SHUFFLED_MARK, Provenance
from qelm_qiskit.hardware.ledger import COLLECTED, DONE, JobStatus, Share
from qelm_qiskit.hardware.record import pool_copies
from qelm_qiskit.support.checks import Array

_EXPERIMENT, _LEDGER, _COUNTS, _LOCK = "experiment.npz", "jobs.json", "counts", ".lock"
_RESERVOIR = "run_reservoir.npz"


class Folder:
    """A run on disk. Every file is written whole or not at all.

    Attributes:
        path: The directory.
        header: The experiment's settings.
        arrays: Its circuit, values, row orders and states.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not holds_run(path):
            raise FileNotFoundError(
                f"folder must hold a run made by submit, but {str(self.path)!r} has no "
                f"{_EXPERIMENT}."
            )
        with read_archive(self.path / _EXPERIMENT, "Experiment") as (header, arrays):
            self.header, self.arrays = header, arrays
            self.provenance = Provenance.from_json(header["provenance"])

    @classmethod
    def create(
        cls,
        path: PathLike,
        header: Mapping[str, Any],
        arrays: Mapping[str, Array | None],
        circuit: QuantumCircuit,
        reservoir: Reservoir,
    ) -> "Folder":
        """Write a new experiment. The caller holds the lock."""
        path = Path(path)
        if (path / _LEDGER).exists() or any((path / _COUNTS).glob("*.npz")):
            raise ValueError(
                f"folder must be new or hold a whole run, but {str(path)!r} has jobs or counts "
                f"and no {_EXPERIMENT}. Restore that file, or choose another folder."
            )
        # Paid counts train a readout only for this reservoir, and a design cannot be repeated.
        reservoir.save(path / _RESERVOIR)
        buffer = io.BytesIO()
        qpy.dump(circuit, buffer)
        encoded = np.frombuffer(buffer.getvalue(), dtype=np.uint8)
        write_archive(path / _EXPERIMENT, "Experiment", header, {**arrays, "circuit": encoded})
        return cls(path)

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The circuit to send. Only sending reads it, so counts outlive the QPY format."""
        circuit = qpy.load(io.BytesIO(self.arrays["circuit"].tobytes()))[0]
        circuit.metadata = {"note": SHUFFLED_MARK}
        return circuit

    @property
    def simulated(self) -> bool:
        """Whether the counts come from a simulation."""
        return bool(self.header["request"]["simulated"])

    def read_shares(self) -> list[Share]:
        """Return what is known of the jobs. A job is collected exactly if its file exists."""
        shares = self._read_ledger()
        for share in shares:
            for job_id in share.having(COLLECTED):
                share.note(job_id, DONE)
            for file in sorted((self.path / _COUNTS).glob(f"{share.index}-*.npz")):
                share.note(unquote(file.stem.partition("-")[2]), COLLECTED)
        return shares

    def write_shares(self, shares: Sequence[Share]) -> None:
        """Record what is known of the jobs. The caller holds the lock."""
        record = {"version": 1, "shares": [asdict(share) for share in shares]}
        with atomic_write(self.path / _LEDGER) as file:
            file.write(json.dumps(record, indent=1).encode())

    def write_counts(self, share: Share, job_id: str, counts: Array, time: str) -> None:
        """Store a job's counts `(copies, states, outcomes)`, with rows in the caller's order."""
        header = {"tag": share.tag, "job_id": job_id, "time": time}
        write_archive(self._counts_file(share, job_id), "Counts", header, {"counts": counts})
        share.note(job_id, COLLECTED)

    def dataset(self, shares: Sequence[Share]) -> Dataset:
        """Add up the counts of all collected jobs."""
        total: Any = 0
        times = {}
        for share in shares:
            for job_id in share.having(COLLECTED):
                file = self._counts_file(share, job_id)
                with read_archive(file, "Counts") as (header, arrays):
                    if (header["tag"], header["job_id"]) != (share.tag, job_id):
                        raise ValueError(
                            f"{str(file)!r} holds the counts of another job or run. Remove it."
                        )
                    total, times[job_id] = total + arrays["counts"], header["time"]
        details = {**self.provenance.details, "job_ids": list(times)}
        provenance = replace(self.provenance, details=details, time=max(times.values()))
        names = self.header["request"]["labels"]
        labels = {name: self.arrays[f"label_{i}"] for i, name in enumerate(names)}
        data = pool_copies(
            list(total), self.arrays.get("states"), details["injections"], provenance
        )
        return data.replace(labels=labels) if labels else data

    def _counts_file(self, share: Share, job_id: str) -> Path:
        return self.path / _COUNTS / f"{share.index}-{quote(job_id, safe='')}.npz"

    def _read_ledger(self) -> list[Share]:
        file = self.path / _LEDGER
        fresh = [
            Share(index, f"{self.header['tag']}-{index}", [self.header["instance"]])
            for index in range(len(self.header["job_shots"]))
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


def holds_run(path: PathLike) -> bool:
    """Return whether an experiment is stored in this directory."""
    return (Path(path) / _EXPERIMENT).exists()


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until no other process works on a folder. A lock ends with its process."""
    Path(path).mkdir(parents=True, exist_ok=True)
    with FileLock(Path(path) / _LOCK):
        yield
