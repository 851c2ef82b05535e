"""The finished cells of sweeps, as a folder of JSON files."""

import json
from pathlib import Path
from typing import Any

from qelm_qiskit.data.archive import PathLike, atomic_write
from qelm_qiskit.studies.cells import Results
from qelm_qiskit.studies.probabilities import digest
from qelm_qiskit.support.checks import warn


class Checkpoint:
    """One file for each reservoir's name and seed. Without a folder, nothing is kept."""

    def __init__(self, folder: PathLike | None) -> None:
        self.folder = None if folder is None else Path(folder)
        if self.folder:
            if self.folder.is_file():
                raise ValueError(f"checkpoint must be a folder, got the file {str(folder)!r}.")
            self.folder.mkdir(parents=True, exist_ok=True)
        self._results: dict[Path, Results] = {}

    def load(self, name: Any, seed: int) -> Results:
        """Return the results that are on file."""
        path = self._path(name, seed)
        if path is None:
            return {}
        if path not in self._results:
            self._results[path] = _read(path)
        return self._results[path]

    def add(self, name: Any, seed: int, new: Results) -> None:
        """Put further results on file, atomically."""
        path = self._path(name, seed)
        if path is None or not new:
            return
        results = self._results[path] = {**self.load(name, seed), **new}
        with atomic_write(path) as file:
            file.write(json.dumps({"digest": digest(results), "cells": results}).encode())

    def _path(self, name: Any, seed: int) -> Path | None:
        return self.folder and self.folder / f"{digest(str(name))[:12]}-seed-{seed}.json"


def _read(path: Path) -> Results:
    try:
        content = json.loads(path.read_bytes())
        if content["digest"] == digest(content["cells"]):
            return content["cells"]
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        pass
    warn(f"The checkpoint file {str(path)!r} is damaged. Its cells are computed again.")
    return {}
