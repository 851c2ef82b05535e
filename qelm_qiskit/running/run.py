"""One call that runs an experiment on any backend."""

from dataclasses import replace
from typing import Any

from qiskit.primitives import BaseSamplerV2
from qiskit.providers import BackendV2
from qiskit.transpiler import PassManager

from qelm_qiskit.circuits.experiment import AnyReservoir, Inputs
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.pooling import pooled_dataset
from qelm_qiskit.data.provenance import now
from qelm_qiskit.hardware import collect, submit
from qelm_qiskit.runners.arrangement import arrange
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_local
from qelm_qiskit.runners.runner import Runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.support.checks import Seed, check_shots


def run(
    reservoir: AnyReservoir,
    states: Inputs,
    *,
    shots: int | None = 4096,
    backend: BackendV2 | str | None = None,
    sampler: BaseSamplerV2 | None = None,
    seed: Seed = None,
    calibration: bool | float | None = None,
    layout: Any = None,
    initial_layout: Any = None,
    pass_manager: PassManager | None = None,
    copies: int | str = 1,
    reset_error: float | None = None,
    coherent_noise: float | None = None,
    reset: str | None = None,
    folder: PathLike | None = None,
    max_seconds: float = 60,
    options: Any = None,
    mode: Any = None,
) -> Dataset:
    """Feed each state into the reservoir, and count the outcomes.

    Args:
        reservoir: The reservoir, or a `ReservoirArray`, which gives an `ArrayDataset`.
        states: Input states, a `Preparation`, or a list of them whose rows follow each other.
        shots: Shots per state, over all copies. None gives exact probabilities, on simulators.
        backend: None for noiseless results by the fastest exact route; an `AerSimulator`, with
            its options and noise model; a fake backend, or its name, for that device's noise;
            an IBM device, or its name, with `folder`; or any other `BackendV2`, which runs the
            circuits itself.
        sampler: A sampler to run the circuit. It is transpiled for `backend`, or else for the
            sampler's own backend.
        seed: Seeds simulated shots, together with a sampler's own seed if it has one.
        calibration: Whether to add calibration rows, or their share of all executions. By
            default a `Preparation` gets them on a device, a noisy simulator or a sampler. The
            inputs keep their `shots`. An array always has them.
        layout: Physical qubits for the inputs and then the nodes, such as `data.layout`. The
            default takes the best by the device's calibration.
        initial_layout: One physical qubit for each qubit of your own circuit. The nodes are then
            found beside it.
        pass_manager: Transpiles your own circuit, never the reservoir. If it chooses physical
            qubits, its gates run there as they are.
        copies: How many disjoint copies share the shots on a device, or `"max"`.
        reset_error: The chance that a simulated reset leaves its qubit in 1. A device resets by
            measuring and flipping, so a fake backend's default is each qubit's readout error
            for the state that it was in. An `AerSimulator` gets none by default.
        coherent_noise: Adds static ZZ and detuning to a fake backend. This frequency, in hertz, is
            the spread of the detunings, and the ZZ of each link for which the snapshot lists none.
        reset: The device's instruction for a reset. The default is the one that `layout` was
            used with, or else the faster `"reset_2"` where the device has it. With `"none"`, the
            default on a device without a reset, each injection gets fresh qubits.
        folder: Makes this `submit` and then `collect`, so that calling it again finishes an
            interrupted run. An IBM device needs it, and a fake backend accepts it.
        max_seconds: With `folder`, the most device time that the run may take.
        options: The IBM runtime's sampler options. A fake backend only checks them.
        mode: With `folder`, a `Batch` or `Session` to run in.

    Returns:
        The counts, the states and the record of the run.
    """
    if folder is not None:
        if sampler is not None:
            raise ValueError("folder needs backend= alone, got a sampler too. Pass options=.")
        if coherent_noise is not None:
            raise ValueError(f"coherent_noise needs a run without folder=, got {folder}.")
        submit(
            reservoir,
            states,
            shots=check_shots(shots),
            backend=backend,
            folder=folder,
            max_seconds=max_seconds,
            seed=seed,
            calibration=calibration,
            layout=layout,
            initial_layout=initial_layout,
            pass_manager=pass_manager,
            copies=copies,
            options=options,
            reset=reset,
            reset_error=reset_error,
            mode=mode,
        )
        return collect(folder, service=getattr(backend, "service", None))
    if mode is not None:
        raise ValueError("mode needs folder=, got none.")
    request = Request(reservoir, states, shots, calibration, seed)
    settings = DeviceSettings(
        layout=layout,
        initial_layout=initial_layout,
        pass_manager=pass_manager,
        copies=copies,
        reset=reset,
        reset_error=reset_error,
        coherent_noise=coherent_noise,
        options=options,
    )
    return run_on(resolve_local(backend, sampler, settings), request)


def run_on(runner: Runner, request: Request) -> Dataset:
    """Run without a folder."""
    arranged = arrange(request, runner)
    # Whatever can fail is done before the run, so that no paid result is lost to it.
    record, flips, setup = arranged.record(), arranged.flips(), arranged.setup()
    known: dict[str, Any] = {"states": request.states, "recipe": request.recipe()}
    tables = arranged.measure()
    record = replace(record, time=now(), truncation=arranged.runner.truncation)
    if setup:
        return setup.dataset(tables, record, **known)
    return pooled_dataset(tables, flips, record, **known)
