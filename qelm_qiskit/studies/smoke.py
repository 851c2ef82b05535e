"""A first run on a device, of about ten seconds. Its bounds are wide: it looks for gross faults."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.estimation.one_call import estimate
from qelm_qiskit.hardware import collect, status, submit
from qelm_qiskit.hardware.budget import check_quota
from qelm_qiskit.hardware.folder import Folder, holds_run
from qelm_qiskit.hardware.limits import seconds_per_execution
from qelm_qiskit.quantum.targets import purity
from qelm_qiskit.runners.internals import instance_of
from qelm_qiskit.runners.kinds import is_ibm
from qelm_qiskit.support.checks import Array

OK, FAILED, OPEN = "ok", "FAILED", "not checked"

_SECONDS, _BITS_BUDGET, _PURITY_BUDGET = 10, 7, 16
# The device time of one input row, so that a slow device gets fewer shots and costs the same.
_BITS_ROW_SECONDS, _PURITY_ROW_SECONDS = 0.08, 1.0
_MOST_SHOTS = 4000
# No reversal or shift of this pattern equals it, so rows that return out of order show.
_BITS = np.array([1, 1, 0, 1, 0, 0])
_ANGLES = np.array([0, np.pi / 2])
_WAIT_MICROSECONDS = 10
_MOST_FAULTS = 0.25
# What noise in two gates and a reset may take from the ideal purity, and the error bars allowed.
_PURITY_ALLOWANCE, _ERROR_BARS = 0.05, 4
_COST_FACTOR = 2
_RECORDED = (
    *("layout", "reset", "options", "calibrated_at", "calibrated_at_run", "time"),
    *("executions", "estimated_seconds", "billed_seconds"),
)


class Check(NamedTuple):
    """A verdict, and the figures behind it."""

    name: str
    verdict: str
    finding: str


def smoke_test(device: BackendV2, folder: Path) -> dict[str, Any]:
    """Run the checks, or finish them, and return a report that names no account."""
    report: dict[str, Any] = {"backend": device.name, "simulated": not is_ibm(device)}
    try:
        runs, purities = _measure(device, folder)
    except RuntimeError as error:  # A refused or failed job is what a first run is meant to find.
        failure = Check("jobs", FAILED, _anonymous(str(error), device, folder))
        return {**report, "checks": [failure._asdict()]}
    checks = [
        *_check_bits(runs["plain"]),
        _check_decoupling(runs["plain"], runs.get("decoupled")),
        _check_purity(purities),
        _check_cost(runs),
    ]
    records: dict[str, Any] = {name: data.provenance for name, data in runs.items()}
    return {
        **report,
        "checks": [check._asdict() for check in checks],
        "runs": {
            name: {entry: record.to_json()[entry] for entry in _RECORDED}
            for name, record in records.items()
        },
        "frequencies": {
            name: data.frequencies.round(4).tolist()
            for name, data in runs.items()
            if name != "purity"
        },
        "versions": dict(records["plain"].versions),
    }


def _measure(device: BackendV2, folder: Path) -> tuple[dict[str, Dataset], Estimates]:
    def shots(seconds: float) -> int:
        return round(seconds / max(seconds_per_execution(device, 0, {}), seconds / _MOST_SHOTS))

    if not holds_run(folder / "plain"):
        check_quota(device, _SECONDS)
    reservoir, inputs = _bits_experiment()
    common = {"shots": shots(_BITS_ROW_SECONDS), "backend": device, "calibration": False}
    common |= {"max_seconds": _BITS_BUDGET}
    submit(reservoir, inputs, folder=folder / "plain", **common)
    names = ["plain", "purity"]
    if is_ibm(device):
        names.insert(1, "decoupled")
        common["layout"] = Folder(folder / "plain").manifest.provenance.layout
        common["options"] = {"dynamical_decoupling": {"enable": True}}
        submit(reservoir, inputs, folder=folder / "decoupled", **common)
    pair = QuantumCircuit(2)
    pair.ry(Parameter("angle"), 0)
    pair.cx(0, 1)
    purities = estimate(
        Preparation(pair, [0], _ANGLES),
        purity,
        shots=shots(_PURITY_ROW_SECONDS),
        backend=device,
        folder=folder / "purity",
        max_seconds=_PURITY_BUDGET,
    )
    service, runs = getattr(device, "service", None), {}
    for name in names:
        status(folder / name, service=service)  # It asks for a bill that was not ready before.
        runs[name] = collect(folder / name, service=service)
    return runs, purities


def _bits_experiment() -> tuple[Reservoir, Preparation]:
    """Return a run that feeds in a bit b twice, and ideally reads b, 0, 0 on qubits 0, 1, 2.

    Qubit 2 adds up the inputs. Qubit 1 waits in a superposition between the injections.
    """
    step = QuantumCircuit(3)
    step.cx(0, 2)
    step.h(1)
    source = QuantumCircuit(1)
    source.delay(_WAIT_MICROSECONDS, 0, "us")
    source.rx(Parameter("angle"), 0)
    return Reservoir(step, injections=2), Preparation(source, [0], np.pi * _BITS)


def _by_qubit(data: Dataset) -> Array:
    """Return frequencies with the axes row, qubit 0, qubit 2, qubit 1: the highest bit first."""
    return data.frequencies.reshape(-1, 2, 2, 2)


def _worst_row(data: Dataset) -> float:
    """Return the least share of shots in which qubits 0 and 2 read as they should."""
    return float(_by_qubit(data)[range(len(_BITS)), _BITS, 0].sum(axis=1).min())


def _check_bits(data: Dataset) -> Iterator[Check]:
    right = _worst_row(data)
    yield _check("bit order", right > 0.5, f"{right:.0%} of the shots are right in the worst row")
    # A qubit that stayed in 1 is turned to 0, and leaves qubit 2 at 1. Readout needs two errors.
    failed = _by_qubit(data)[_BITS == 1, 0, 1].sum(axis=1).mean()
    yield _check("reset", failed < _MOST_FAULTS, f"{failed:.1%} of the resets of a 1 failed")


def _check_decoupling(plain: Dataset, decoupled: Dataset | None) -> Check:
    if decoupled is None:
        return Check("decoupling", OPEN, "only a device applies it")
    before, after = (_by_qubit(data)[..., 1].sum(axis=(1, 2)).mean() for data in (plain, decoupled))
    return _check(
        "decoupling",
        (right := _worst_row(decoupled)) > 0.5 and after < max(before, _MOST_FAULTS),
        f"a waiting node's phase flips in {after:.1%} of the shots with it and {before:.1%} "
        f"without; {right:.0%} of the shots are right in the worst row",
    )


def _check_purity(found: Estimates) -> Check:
    ideal = 1 - np.sin(_ANGLES) ** 2 / 2
    close = np.abs(found.values - ideal) <= _ERROR_BARS * found.errors + _PURITY_ALLOWANCE
    # Bars so wide that they cover both states would pass anything.
    sharp = found.errors < np.ptp(ideal) / _ERROR_BARS
    rows = zip(found.values, found.errors, ideal, strict=True)
    finding = ", ".join("{:.3f} +- {:.3f} (ideally {:g})".format(*row) for row in rows)
    if close.all() and not sharp.all():
        return Check("purity", OPEN, f"the error bars are too wide to tell: {finding}")
    return _check("purity", close.all(), finding)


def _check_cost(runs: dict[str, Dataset]) -> Check:
    records: list[Any] = [data.provenance for data in runs.values()]
    ours = sum(record.estimated_seconds for record in records)
    bills = [record.billed_seconds for record in records]
    if None in bills:
        why = "only a device bills" if records[0].simulated else "repeat the command for IBM's bill"
        return Check("cost", OPEN, f"we estimate {ours:.1f} s; {why}")
    close = ours / _COST_FACTOR <= sum(bills) <= ours * _COST_FACTOR
    return _check("cost", close, f"we estimate {ours:.1f} s, and IBM billed {sum(bills):g} s")


def _check(name: str, passed: Any, finding: str) -> Check:
    return Check(name, OK if passed else FAILED, finding)


def _anonymous(text: str, device: BackendV2, folder: Path) -> str:
    """Remove what IBM's message or ours says of the account or the user. It has no token."""
    text = text.replace(f"'{folder}", "'<folder>")
    text = re.sub(r"(?i)crn(:|%3A)[^\s'\"]+|IBMid-\w+|[\w.+-]+@[\w.-]+", "<account>", text)
    # The ids of the account and the instance are the last two parts of the instance's name.
    names = instance_of(device).rstrip(":").split(":")[-2:] if is_ibm(device) else []
    for name in names:
        text = re.sub(rf"\b{re.escape(name.removeprefix('a/'))}\b", "<account>", text)
    return text
