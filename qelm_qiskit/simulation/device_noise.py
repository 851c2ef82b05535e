"""Runs on Aer with the noise of a device."""

from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import InstructionProperties, QubitProperties, Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qelm_qiskit.placement.placing import Copy, Placement
from qelm_qiskit.simulation.aer import aer_route, with_reset_errors
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.progress import progress_bar


def run_on_device_model(
    placement: Placement,
    backend: BackendV2,
    shots: int | None,
    rng: np.random.Generator,
    reset_error: float | None,
) -> list[Array]:
    """Simulate each copy in turn, and return its counts or probabilities."""
    share = shots and placement.shots_per_copy(shots)
    models = [device_model(placement, copy, backend, reset_error) for copy in placement.copies]
    routes = [aer_route(placement.experiment, *model, share, rng) for model in models]
    if len(routes) == 1:
        return [routes[0].compute()]
    tables, seconds = [], sum(route.seconds for route in routes)
    with progress_bar(len(routes), "Running all copies", "copy", seconds) as bar:
        for route in routes:
            tables.append(route.compute())
            bar.update()
    return tables


def device_model(
    placement: Placement, copy: Copy, backend: BackendV2, reset_error: float | None
) -> tuple[QuantumCircuit, NoisySimulator]:
    """Return a copy's circuit with its resets' errors, and the simulator that adds the others."""
    if isinstance(backend, AerSimulator):  # The caller's noise model names physical qubits.
        narrow = with_reset_errors(copy.circuit, [reset_error or 0.0] * len(copy.qubits))
        wide = QuantumCircuit(backend.num_qubits, narrow.num_clbits)
        return wide.compose(narrow, copy.qubits), NoisySimulator(backend)
    errors = placement.chip.listed_readout_errors[list(copy.qubits)]
    if reset_error is not None:
        errors = np.full_like(errors, reset_error)
    return with_reset_errors(copy.circuit, errors.tolist()), device_simulator(copy.target)


def device_simulator(target: Target) -> NoisySimulator:
    """Return a simulator with Aer's usual noise model for a few qubits of a device.

    Models are kept by the figures that they are built from, so a changed target gets a new one.
    """
    qubits = tuple(
        tuple(getattr(qubit, name, None) for name in ("t1", "t2", "frequency"))
        for qubit in target.qubit_properties or ()
    )
    instructions = tuple(
        (name, tuple((on, p and (p.duration, p.error)) for on, p in target[name].items()))
        for name in sorted(get_standard_gate_name_mapping().keys() & target.operation_names)
    )
    return _build_simulator(_Figures(target.num_qubits, target.dt, qubits, instructions))


class _Figures(NamedTuple):
    """All of a target that its noise model depends on."""

    num_qubits: int
    dt: float | None
    qubits: tuple[Any, ...]
    instructions: tuple[Any, ...]


@lru_cache(maxsize=64)
def _build_simulator(figures: _Figures) -> NoisySimulator:
    qubits = [QubitProperties(*qubit) for qubit in figures.qubits]
    target = Target(num_qubits=figures.num_qubits, dt=figures.dt, qubit_properties=qubits or None)
    for name, entries in figures.instructions:
        properties = {on: pair and InstructionProperties(*pair) for on, pair in entries}
        target.add_instruction(get_standard_gate_name_mapping()[name], properties)
    calibrated = any(any(pair or ()) for _, entries in figures.instructions for _, pair in entries)
    noise = NoiseModel.from_backend(_Calibration(target)) if calibrated else None
    return NoisySimulator(AerSimulator(noise_model=noise))


class _Calibration(BackendV2):
    """A target in the form that `NoiseModel.from_backend` reads."""

    max_circuits = None

    def __init__(self, target: Target) -> None:
        super().__init__(name="calibration")
        self._target = target

    @property
    def target(self) -> Target:
        return self._target

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, run_input: Any, **options: Any) -> NoReturn:
        raise TypeError("Calibration data cannot run circuits.")
