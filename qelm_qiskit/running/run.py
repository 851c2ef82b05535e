"""One call that runs an experiment on any backend."""

from dataclasses import replace
from typing import Any

from qiskit import transpile
from qiskit.primitives import BaseSamplerV2
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.experiment import OUTCOME_REGISTER, Experiment, Inputs
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.counts import check_counts_size
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.hardware import collect, submit
from qelm_qiskit.hardware.options import check_options, warn_if_not_simulated
from qelm_qiskit.hardware.record import describe_run, now, pool_copies, simulation_details
from qelm_qiskit.placement.placing import Placement, is_device, place
from qelm_qiskit.quantum.states import as_states
from qelm_qiskit.running.own_sampler import default_sampler, run_on_sampler, sampler_backend
from qelm_qiskit.simulation.backends import (
    is_aer,
    is_ibm,
    is_ibm_name,
    is_snapshot,
    named_backend,
    simulator_rng,
)
from qelm_qiskit.simulation.ideal import run_ideal
from qelm_qiskit.support.checks import Array, Seed, check_number, check_shots, check_type, make_rng


def run(
    reservoir: Reservoir,
    states: Inputs,
    *,
    shots: int | None = 4096,
    backend: BackendV2 | str | None = None,
    sampler: BaseSamplerV2 | None = None,
    seed: Seed = None,
    layout: Any = None,
    copies: int | str = 1,
    reset_error: float | None = None,
    reset: str = "reset",
    folder: PathLike | None = None,
    max_seconds: float = 60,
    options: Any = None,
    mode: Any = None,
) -> Dataset:
    """Feed each state into the reservoir, and count the outcomes.

    Args:
        reservoir: The reservoir.
        states: Input states, or a `Preparation`.
        shots: Shots per state, over all copies. None gives exact probabilities, on simulators.
        backend: None for noiseless results by the fastest exact route; an `AerSimulator`, with
            its options and noise model; a fake backend, or its name, for that device's noise;
            an IBM device, or its name, with `folder`; or any other `BackendV2`, which runs the
            circuits itself.
        sampler: A sampler to run the circuit. It is transpiled for `backend`, or else for the
            sampler's own backend.
        seed: Seeds simulated shots. A sampler keeps its own seed.
        layout: Physical qubits for the inputs and then the nodes, such as `data.layout`. The
            default takes the best by the device's calibration.
        copies: How many disjoint copies share the shots on a device, or `"max"`.
        reset_error: The chance that a simulated reset leaves its qubit in 1. A device resets by
            measuring and flipping, so a fake backend's default is each qubit's readout error.
            An `AerSimulator` gets none by default.
        reset: The device's instruction for a reset, such as `"reset_2"` where it has one.
        folder: Makes this `submit` and then `collect`, so that calling it again finishes an
            interrupted run. An IBM device needs it, and a fake backend accepts it.
        max_seconds: With `folder`, the largest estimate of device time to accept.
        options: The IBM runtime's sampler options. A fake backend only checks them.
        mode: With `folder`, a `Batch` or `Session` to run in.

    Returns:
        The counts, the states and the record of the run.
    """
    if folder is not None:
        if sampler is not None:
            raise ValueError("folder needs backend= alone, got a sampler too. Pass options=.")
        submit(
            reservoir,
            states,
            shots=check_shots(shots),
            backend=backend,
            folder=folder,
            max_seconds=max_seconds,
            seed=seed,
            layout=layout,
            copies=copies,
            options=options,
            reset=reset,
            reset_error=reset_error,
            mode=mode,
        )
        return collect(folder, service=getattr(backend, "service", None))
    experiment = Experiment(reservoir, states)
    shots = None if shots is None else check_shots(shots)
    check_counts_size(len(experiment), reservoir.num_bits)
    backend = _resolve_backend(backend, sampler)
    simulated = sampler is None and (is_aer(backend) or is_snapshot(backend))
    if mode is not None:
        raise ValueError("mode needs folder=, got none.")
    if options is not None:
        if not simulated:
            raise ValueError("options needs an IBM device or a simulator of one, and no sampler.")
        warn_if_not_simulated(check_options(options))
    if reset_error is not None:
        reset_error = check_number("reset_error", reset_error, maximum=1)
        if not simulated and (reset_error or backend is not None or sampler is not None):
            raise ValueError(
                "reset_error needs an AerSimulator or a fake backend, and no sampler, "
                f"got reset_error={reset_error} without one."
            )
    placement = None
    if backend is not None and is_device(backend):
        placement = place(experiment, backend, layout, copies, reset)
        experiment = placement.experiment
        check_counts_size(len(experiment) * len(placement.copies), reservoir.num_bits)
    elif layout is not None or copies != 1 or reset != "reset":
        raise ValueError(
            "layout, copies and reset need a backend with physical qubits, such as a fake "
            f"backend, got {'none' if backend is None else backend.name}."
        )
    # Whatever can fail is done before the run, so that no paid result is lost to it.
    known_states = experiment.states
    if known_states is not None and known_states is not experiment.inputs:
        known_states = as_states(known_states)
    name = backend.name if backend else type(sampler).__name__ if sampler else "ideal"
    details = simulation_details(backend, reset_error) if simulated else {}
    provenance = describe_run(experiment, name, placement, **details)
    if backend is None and sampler is None:
        tables = [run_ideal(experiment, shots, make_rng(seed))]
    elif simulated:
        tables = _simulate(experiment, backend, placement, shots, seed, reset_error)
    elif shots is None:
        raise ValueError(f"shots must be an integer on {name}, which only samples, got None.")
    else:
        sampler = sampler or default_sampler(backend, None if seed is None else make_rng(seed))
        tables = _sample(experiment, backend, placement, sampler, shots)
    provenance = replace(provenance, time=now())
    return pool_copies(tables, known_states, reservoir.injections, provenance)


def _resolve_backend(backend: Any, sampler: Any) -> BackendV2 | None:
    if is_ibm(backend) or is_ibm_name(backend):
        raise ValueError(
            "folder must name a directory for a run on an IBM device, so that no paid shot can "
            f"be lost, got none for {getattr(backend, 'name', backend)}. Pass folder= and no "
            "sampler, or use the command qelm submit."
        )
    if isinstance(backend, str):
        backend = named_backend(backend)
    if backend is not None:
        check_type("backend", backend, BackendV2)
    if sampler is None:
        return backend
    own = sampler_backend(check_type("sampler", sampler, BaseSamplerV2))
    if is_ibm(own):
        raise ValueError(
            "sampler must not run on an IBM device, where a lost connection would lose paid "
            "shots. Pass backend= and folder= instead, with its options as options=."
        )
    return backend or own


def _simulate(
    experiment: Experiment,
    backend: BackendV2,
    placement: Placement | None,
    shots: int | None,
    seed: Seed,
    reset_error: float | None,
) -> list[Array]:
    from qelm_qiskit.simulation.aer import run_on_aer
    from qelm_qiskit.simulation.device_noise import run_on_device_model

    rng = simulator_rng(backend, seed)
    if placement is None:
        return [run_on_aer(experiment, backend, shots, rng, reset_error)]
    return run_on_device_model(placement, backend, shots, rng, reset_error)


def _sample(
    experiment: Experiment,
    backend: BackendV2 | None,
    placement: Placement | None,
    sampler: BaseSamplerV2,
    shots: int,
) -> list[Array]:
    if placement is not None:
        circuit, registers = placement.circuit(), placement.registers
        shots = placement.shots_per_copy(shots)
    else:
        circuit, registers = experiment.circuit(), [OUTCOME_REGISTER]
        if backend is not None:
            circuit = transpile(circuit, backend, optimization_level=0, seed_transpiler=0)
    return run_on_sampler(sampler, circuit, experiment.values(circuit), registers, shots)
