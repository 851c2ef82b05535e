"""Storing an experiment in a folder, and starting whatever part of it has not started."""

import copy
import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.experiment import Experiment, Inputs
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.hardware import limits, sending
from qelm_qiskit.hardware.account import resolve_device
from qelm_qiskit.hardware.folder import Folder, holds_run, locked
from qelm_qiskit.hardware.ledger import JobStatus, list_jobs
from qelm_qiskit.hardware.options import added_gates, check_options, warn_if_not_simulated
from qelm_qiskit.hardware.planning import (
    Plan,
    circuit_to_send,
    plan_placed,
    sendable_layout,
)
from qelm_qiskit.hardware.record import describe_run, now, simulation_details
from qelm_qiskit.hardware.request import Request
from qelm_qiskit.hardware.tracking import Tracker
from qelm_qiskit.placement.placing import Placement, place
from qelm_qiskit.simulation.backends import is_ibm, is_instance, simulator_rng
from qelm_qiskit.support.checks import Seed, check_number, check_shots, describe, make_rng


def submit(
    reservoir: Reservoir,
    states: Inputs,
    *,
    shots: int,
    backend: BackendV2 | str,
    folder: PathLike,
    max_seconds: float = 60,
    seed: Seed = None,
    layout: Any = None,
    copies: int | str = 1,
    options: Any = None,
    reset: str = "reset",
    reset_error: float | None = None,
    mode: Any = None,
    labels: Mapping[str, Any] | None = None,
) -> list[JobStatus]:
    """Store a run in a folder, and send its jobs without waiting for them.

    Calling it again sends only what is missing, with the stored qubits, circuit and shuffle.
    A job that failed is sent again only by `collect(folder, resubmit=True)`.

    Args:
        reservoir: The reservoir.
        states: Input states, or a `Preparation`.
        shots: Shots per state, over all copies.
        backend: An IBM device, or a fake backend to simulate at once; or the name of either.
        folder: A directory for this experiment alone.
        max_seconds: The largest estimate of device time to accept. IBM is told to stop the jobs
            after this long, or after three times their estimate if that is longer.
        seed: Seeds the shuffle of the rows, and simulated shots.
        layout: Physical qubits for the inputs and then the nodes, such as `data.layout`. The
            default takes the best by the device's calibration.
        copies: How many disjoint copies share the shots, or `"max"`.
        options: The runtime's sampler options, as a dictionary or `SamplerOptions`.
        reset: The device's instruction for a reset, such as `"reset_2"` where it has one.
        reset_error: For a fake backend, as in `run`.
        mode: A `Batch` or `Session` on `backend`. The default is job mode.
        labels: Known values by name, one per state, for the dataset to carry.

    Returns:
        The jobs, as last seen.

    Raises:
        ValueError: If the estimate is above `max_seconds`, the device cannot run the circuit, or
            the folder holds another experiment.
        ConnectionError: If IBM did not confirm a job. It is safe to call again.
    """
    experiment, shots = Experiment(reservoir, states), check_shots(shots)
    max_seconds, checked = check_number("max_seconds", max_seconds), check_options(options)
    device, layout = resolve_device(backend), sendable_layout(layout, checked)
    _check_mode(mode, device)
    if reset_error is not None:
        reset_error = check_number("reset_error", reset_error, maximum=1)
        if is_ibm(device):
            raise ValueError(f"reset_error needs a simulator, got the device {device.name}.")
    # The dataset will check states and labels, and by then they are paid for.
    known = Dataset(np.ones((len(experiment), 1), int), experiment.states, labels=labels).labels
    request = Request(
        experiment, device, shots, seed, layout, copies, checked, reset, reset_error, known
    )

    placement = None
    if not holds_run(folder):
        placement = place(experiment, device, layout, copies, reset)
        planned = plan_placed(placement, device, shots, checked)
        _check_budget(planned.seconds, max_seconds, planned)
        header, arrays = _describe(request, placement, planned, max_seconds)
        with locked(folder):
            if holds_run(folder):  # Another process was quicker.
                placement = None
            else:
                Folder.create(
                    folder, header, arrays, circuit_to_send(placement, checked), reservoir
                )
    stored = Folder(folder)
    request.check_same(stored)
    if any(share.unsent for share in stored.read_shares()):
        with locked(folder):
            if stored.simulated:
                _simulate(request, stored, placement)
            else:
                tracker = Tracker(stored, device.service)
                missing = sending.find_missing(tracker, resubmit=False)
                estimates = stored.header["job_seconds"]
                _check_budget(sum(estimates[share.index] for share in missing), max_seconds)
                sending.send(tracker, missing, device, mode)
    return list_jobs(stored.read_shares())


def _check_mode(mode: Any, device: BackendV2) -> None:
    if mode is None:
        return
    if not is_instance(mode, "qiskit_ibm_runtime", "Session"):
        raise TypeError(f"mode must be a Batch or a Session, got {describe(mode)}.")
    if mode.backend() != device.name:
        raise ValueError(f"mode must be open on {device.name}, got one on {mode.backend()}.")


def _check_budget(seconds: float, max_seconds: float, planned: Plan | None = None) -> None:
    if seconds <= max_seconds:
        return
    ways = [f"pass max_seconds={np.ceil(seconds):.0f}"]
    if planned is not None:
        ways.append("take fewer shots or states")
        if planned.max_copies > planned.copies:
            saved = f"{planned.max_copies} copies, about {planned.seconds_with_max_copies:,.1f} s"
            ways.append(f"pass copies='max' ({saved})")
    raise ValueError(
        f"This would take about {seconds:,.1f} s of device time, and max_seconds is "
        f"{max_seconds:g}. Nothing was sent. To go ahead, {', or '.join(ways)}."
    )


def _describe(
    request: Request, placement: Placement, planned: Plan, max_seconds: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return all that finishing the run needs, apart from the circuit."""
    backend, arrays = request.backend, request.arrays()
    # A simulation is one piece of work, whatever the service's limits.
    job_shots = planned.job_shots if is_ibm(backend) else (sum(planned.job_shots),)
    header = {
        "request": request.to_json(),
        "provenance": _provenance(request, placement, planned).to_json(),
        "tag": f"qelm-{uuid.uuid4().hex[:14]}",
        "instance": sending.instance_of(backend),
        "device_settings": {
            "use_fractional_gates": backend.options.get("use_fractional_gates", False),
            "calibration_id": getattr(backend, "calibration_id", None),
        },
        "registers": placement.registers,
        "num_outcomes": request.experiment.reservoir.num_outcomes,
        "job_shots": job_shots,
        "job_seconds": planned.job_seconds,
        "time_limits": limits.time_limits(planned.job_seconds, max_seconds, request.options),
    }
    # A simulation draws from the seed too, and is to give what `run` gives without a folder.
    rng = make_rng(request.seed if is_ibm(backend) else copy.deepcopy(request.seed))
    orders = np.array([rng.permutation(len(planned.values)) for _ in job_shots])
    return header, {**arrays, "values": planned.values, "orders": orders}


def _provenance(request: Request, placement: Placement, planned: Plan) -> Provenance:
    backend, simulated = request.backend, not is_ibm(request.backend)
    details = {
        "simulated": simulated,
        "options": request.options,
        "reset": request.reset,
        "estimated_seconds": planned.seconds,
        **(simulation_details(backend, request.reset_error) if simulated else {}),
    }
    provenance = describe_run(request.experiment, backend.name, placement, **details)
    if simulated or not (added := added_gates(request.options)):
        return provenance
    # Twirling and decoupling change the measurement, so a readout must notice them.
    gates = json.dumps([provenance.physical_gates, added], sort_keys=True)
    return replace(provenance, physical_gates=hashlib.sha256(gates.encode()).hexdigest()[:16])


def _simulate(request: Request, folder: Folder, placement: Placement | None) -> None:
    from qelm_qiskit.simulation.device_noise import run_on_device_model

    (share,) = folder.read_shares()
    if share.finished:
        return
    backend = request.backend
    warn_if_not_simulated(request.options)
    if placement is None:
        placement = place(request.experiment, backend, folder.provenance.layout, 1, request.reset)
    rng = simulator_rng(backend, request.seed)
    tables = run_on_device_model(placement, backend, request.shots, rng, request.reset_error)
    folder.write_counts(share, "simulation", np.array(tables), now())
