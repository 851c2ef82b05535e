"""Storing an experiment in a folder, and starting whatever part of it has not started."""

import copy
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.providers import BackendV2
from qiskit.transpiler import PassManager

from qelm_qiskit.circuits.experiment import AnyReservoir, Inputs
from qelm_qiskit.circuits.qpy_format import circuit_to_qpy
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import now
from qelm_qiskit.hardware import budget, uploads
from qelm_qiskit.hardware.collecting import collect
from qelm_qiskit.hardware.folder import SIMULATION, Folder, holds_run, locked
from qelm_qiskit.hardware.ledger import JobStatus, list_jobs
from qelm_qiskit.hardware.manifest import Manifest, Pub, StoredRequest
from qelm_qiskit.hardware.planning import Plan, circuit_to_send, plan_arranged
from qelm_qiskit.hardware.sameness import check_same, stored_request
from qelm_qiskit.hardware.tracking import Tracker
from qelm_qiskit.runners.arrangement import Arrangement, arrange
from qelm_qiskit.runners.internals import instance_of, session_device
from qelm_qiskit.runners.kinds import is_ibm, is_instance
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_device, resolve_runner
from qelm_qiskit.runners.runner import Runner
from qelm_qiskit.runners.sampler_calls import row_order
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.support.checks import Seed, check_number, check_shots, describe, make_rng, warn


def submit(
    reservoir: AnyReservoir,
    states: Inputs,
    *,
    shots: int,
    backend: BackendV2 | str,
    folder: PathLike,
    max_seconds: float = 60,
    seed: Seed = None,
    calibration: bool | float | None = None,
    layout: Any = None,
    initial_layout: Any = None,
    pass_manager: PassManager | None = None,
    copies: int | str = 1,
    options: Any = None,
    reset: str | None = None,
    reset_error: float | None = None,
    mode: Any = None,
    labels: Mapping[str, Any] | None = None,
    tapped: Sequence[int] | None = None,
) -> list[JobStatus]:
    """Store a run in a folder, and send its jobs without waiting for them.

    Calling it again sends only what is missing, with the stored qubits, circuit and shuffle.
    A job that failed is sent again only by `collect(folder, resubmit=True)`.

    Args:
        reservoir: The reservoir, or a `ReservoirArray`.
        states: Input states, a `Preparation`, or a list of them.
        shots: Shots per state, over all copies.
        backend: An IBM device, or a fake backend to simulate at once; or the name of either.
        folder: A directory for this experiment alone.
        max_seconds: The most device time that the jobs may take together. A run with a longer
            estimate is refused, and IBM is told to stop the jobs after this long.
        seed: Seeds the shuffle of the rows, an array's settings, and simulated shots.
        calibration: As in `run`. By default a `Preparation` gets calibration rows.
        layout: Physical qubits for the inputs and then the nodes, such as `data.layout`. The
            default takes the best by the device's calibration.
        initial_layout: As in `run`, the physical qubits of your own circuit.
        pass_manager: As in `run`, transpiles your own circuit.
        copies: How many disjoint copies share the shots, or `"max"`.
        options: The runtime's sampler options, as a dictionary or `SamplerOptions`.
        reset: The device's instruction for a reset. The default is the one that `layout` was
            used with, or else the faster `"reset_2"` where the device has it. With `"none"`, the
            default on a device without a reset, each injection gets fresh qubits.
        reset_error: For a fake backend, as in `run`.
        mode: A `Batch` or `Session` on `backend`. The default is job mode, also inside a
            `with` block of either.
        labels: Known values by name, one per state, for the dataset to carry.
        tapped: Which qubits of a wider state the inputs are, for the dataset to carry.

    Returns:
        The jobs, as last seen.

    Raises:
        ValueError: If the estimate is above `max_seconds` or the instance's quota, the device
            cannot run the circuit, or the folder holds another experiment.
        RuntimeError: If IBM refused a job. It gives IBM's reason.
        ConnectionError: If IBM did not confirm a job. It is safe to call again.
    """
    max_seconds = check_number("max_seconds", max_seconds)
    return Submission(
        reservoir,
        states,
        shots=shots,
        backend=backend,
        folder=folder,
        seed=seed,
        calibration=calibration,
        mode=mode,
        labels=labels,
        tapped=tapped,
        layout=layout,
        initial_layout=initial_layout,
        pass_manager=pass_manager,
        copies=copies,
        reset=reset,
        reset_error=reset_error,
        options=options,
    ).send(max_seconds)


class Submission:
    """The checked arguments of `submit`, other than its budget. Nothing is stored or sent yet."""

    def __init__(
        self,
        reservoir: AnyReservoir,
        states: Inputs,
        *,
        shots: int,
        backend: BackendV2 | str,
        folder: PathLike,
        seed: Seed = None,
        calibration: bool | float | None = None,
        mode: Any = None,
        labels: Mapping[str, Any] | None = None,
        tapped: Sequence[int] | None = None,
        **settings: Any,
    ) -> None:
        self.folder, self._mode = folder, mode
        self._request = request = Request(reservoir, states, check_shots(shots), calibration, seed)
        self._runner = resolve_device(backend, DeviceSettings(**settings))
        self.device: BackendV2 = self._runner.backend
        _check_mode(mode, self.device)
        # The dataset will check states and labels, and by then they are paid for.
        rows = np.ones((request.rows, 1), int)
        known = Dataset(rows, request.states, labels=labels, tapped=tapped)
        self._asked = stored_request(request, self._runner, known)

    @cached_property
    def planned(self) -> Plan:
        """The run as it would be if the folder were new."""
        return plan_arranged(arrange(self._request, self._runner))

    def stored(self) -> Folder:
        """Open the folder, which must hold this same experiment."""
        check_same(stored := Folder(self.folder), self._asked, self._runner.settings.layout)
        return stored

    def send(self, max_seconds: float) -> list[JobStatus]:
        """Store the run if it is new, and start what has not started."""
        new = not holds_run(self.folder) and self._store(max_seconds)
        stored = self.stored()
        if any(share.unsent for share in stored.read_shares()):
            with locked(self.folder):
                if not stored.simulated:
                    self._upload(stored, max_seconds, new)
                elif new:
                    _simulate(stored, self.planned._arranged)
                else:
                    again = _arrange_as_stored(self._request, self._runner, stored.manifest)
                    _simulate(stored, again)
        return list_jobs(stored.read_shares())

    def _store(self, max_seconds: float) -> bool:
        """Write the folder, unless another process was quicker."""
        time_limits = budget.time_limits(self.planned, max_seconds)
        budget.check_quota_for_plan(self.device, self.planned)
        budget.warn_if_tight(self.planned.job_seconds, max_seconds)
        manifest = manifest_of(self._asked, self.planned, time_limits)
        with locked(self.folder):
            if new := not holds_run(self.folder):
                Folder.create(self.folder, manifest, self._request.reservoir)
        return new

    def _upload(self, stored: Folder, max_seconds: float, new: bool) -> None:
        tracker = Tracker(stored, self.device.service)
        missing = uploads.find_missing(tracker, resubmit=False)
        estimates = budget.estimates_of(stored, missing)
        allowed = budget.divide(estimates, max_seconds)
        if not new:  # A new run has had its warning.
            budget.warn_if_tight(estimates, max_seconds)
        for share, seconds in zip(missing, allowed, strict=True):
            share.time_limit = min(seconds, stored.manifest.time_limits[share.index])
        uploads.send(tracker, missing, self.device, self._mode)


def run_together(submissions: Sequence[Submission], max_seconds: float) -> list[Dataset]:
    """Send runs on one device under one budget, and collect them. All go, or none."""
    device, budgets = submissions[0].device, [check_number("max_seconds", max_seconds)]
    if len(submissions) > 1:
        runs = [each.stored() if holds_run(each.folder) else each.planned for each in submissions]
        budgets = [*budget.divide_among_runs(device, runs, max_seconds)]
    # All are sent before any is awaited, so that they wait in the queue together.
    for each, seconds in zip(submissions, budgets, strict=True):
        each.send(seconds)
    return [collect(each.folder, service=getattr(device, "service", None)) for each in submissions]


def _check_mode(mode: Any, device: BackendV2) -> None:
    if mode is None:
        return
    if not is_instance(mode, "qiskit_ibm_runtime", "Session"):
        raise TypeError(f"mode must be a Batch or a Session, got {describe(mode)}.")
    if mode.backend() != device.name:
        raise ValueError(f"mode must be open on {device.name}, got one on {mode.backend()}.")
    if not is_ibm(device):
        return
    if instance_of(session_device(mode)) != instance_of(device):
        raise ValueError(
            "mode must be open in the instance of backend, got one in another instance. Open it "
            "on the same backend object."
        )
    if not is_instance(mode, "qiskit_ibm_runtime", "Batch"):
        warn(
            "IBM bills a Session for all the time that it is open, which max_seconds cannot "
            "bound. Give the Session a max_time, or use a Batch."
        )


def manifest_of(asked: StoredRequest, planned: Plan, time_limits: list[int]) -> Manifest:
    """Return all that finishing a run needs."""
    arranged = planned._arranged
    reservoir, seed = arranged.request.reservoir, arranged.request.seed
    backend: BackendV2 = arranged.runner.backend
    provenance = replace(arranged.record(), estimated_seconds=planned.seconds)
    # A simulation is one piece of work, whatever the service's limits.
    job_shots = [sum(planned.job_shots)] if asked.simulated else list(planned.job_shots)
    # A simulation draws from the seed too, and is to give what `run` gives without a folder.
    rng = make_rng(copy.deepcopy(seed) if asked.simulated else seed)
    pubs = []
    for part, placement, (_, values) in zip(
        arranged.parts, arranged.placements, planned.pubs, strict=True
    ):
        orders = np.array([row_order(len(values), part.repeats, rng) for _ in job_shots])
        pubs.append(Pub(circuit_to_qpy(circuit_to_send(placement, asked.options)), values, orders))
    return Manifest(
        request=asked,
        provenance=provenance,
        recipe=arranged.request.recipe(),
        pubs=tuple(pubs),
        flips=arranged.flips(),
        setup=arranged.setup(),
        tag=f"qelm-{uuid.uuid4().hex[:14]}",
        instance=None if asked.simulated else instance_of(backend),
        device_settings={
            "use_fractional_gates": backend.options.get("use_fractional_gates", False),
            "calibration_id": getattr(backend, "calibration_id", None),
        },
        registers=arranged.placements[0].registers,
        num_outcomes=reservoir.num_outcomes if isinstance(reservoir, Reservoir) else None,
        job_shots=job_shots,
        job_seconds=list(planned.job_seconds),
        time_limits=time_limits,
    )


def _arrange_as_stored(request: Request, runner: Runner, manifest: Manifest) -> Arrangement:
    """Arrange an interrupted simulation again, with the qubits and calibration that it had."""
    record = manifest.provenance
    settings = replace(runner.settings, layout=record.layout, copies=1)
    arranged = arrange(request, resolve_runner(runner.backend, None, settings), record.calibration)
    if manifest.setup is None:
        return arranged
    stored = zip(arranged.parts, manifest.setup.settings, strict=True)
    parts = tuple(replace(part, settings=codes) for part, codes in stored)
    return replace(arranged, parts=parts, shots=manifest.job_shots[0])


def _simulate(folder: Folder, arranged: Arrangement) -> None:
    (share,) = folder.read_shares()
    if not share.finished:
        counts = np.concatenate(arranged.measure(), axis=1)
        if arranged.runner.truncation is not None:
            folder.write_truncation(arranged.runner.truncation)
        folder.write_counts(share, SIMULATION, counts, now())
