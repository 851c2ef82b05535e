"""Saved measurements: a dataset, or a result of `estimate` with the datasets inside it."""

from pathlib import Path

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import is_npz


def load_saved(path: Path) -> "qelm.Dataset | qelm.Estimates":
    """Read whichever of the two a file holds."""
    return (qelm.Estimates if holds_result(path) else qelm.Dataset).load(path)


def holds_result(path: Path) -> bool:
    """Return whether a file is a result of `estimate`."""
    from qelm_qiskit.data.archive import archive_kind

    return is_npz(path) and archive_kind(path) == "Estimates"


def datasets_of(saved: "qelm.Dataset | qelm.Estimates") -> "tuple[qelm.Dataset, ...]":
    """Return the dataset of each measurement."""
    return saved.datasets if isinstance(saved, qelm.Estimates) else (saved,)


def only_dataset(path: Path) -> "qelm.Dataset":
    """Read a dataset, or the only one of a result."""
    first, *others = datasets_of(load_saved(path))
    if others:
        raise ValueError(
            f"{str(path)!r} must hold one measurement, got {len(others) + 1}. For other targets "
            f"from it, use: qelm estimate {path} --target NAME"
        )
    return first
