"""Runs on Aer with the noise of a device."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.transpiler import InstructionProperties, QubitProperties, Target
from qiskit_aer import AerSimulator

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.matrices import has_branches
from qelm_qiskit.placement.placing import Copy, Placement
from qelm_qiskit.simulation.aer import Model, aer_route, with_reset_errors
from qelm_qiskit.simulation.coherent import with_coherent_noise
from qelm_qiskit.simulation.device_simulator import DeviceSimulator
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.simulation.snapshot import readout_errors
from qelm_qiskit.support.checks import MAX_BYTES, Array
from qelm_qiskit.support.progress import progress_bar

# With more ancillas, their resets depend on their states only at under so many times the cost.
_FEW_ANCILLAS, _DEARER = 3, 4


def run_on_device_model(
    placement: Placement,
    backend: BackendV2,
    shots: int | None,
    rng: np.random.Generator,
    reset_error: float | None,
    coherent_noise: float | None = None,
) -> list[Array]:
    """Simulate each copy in turn, and return its counts or probabilities."""
    share = shots and placement.shots_per_copy(shots)
    noise = (backend, reset_error, coherent_noise)
    models = [_affordable_model(placement.experiment, copy, *noise) for copy in placement.copies]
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
    copy: Copy,
    backend: BackendV2,
    reset_error: float | None,
    coherent_noise: float | None = None,
    forgetful: Sequence[int] = (),
) -> Model:
    """Return a copy's circuit and noise. The resets of `forgetful` wires ignore their state."""
    flips = np.full((len(copy.qubits), 2), reset_error or 0.0)
    if isinstance(backend, AerSimulator):  # The caller's noise model names physical qubits.
        narrow = with_reset_errors(copy.circuit, flips)
        wide = QuantumCircuit(backend.num_qubits, narrow.num_clbits)
        return wide.compose(narrow, copy.qubits), NoisySimulator(backend)
    misread = readout_errors(backend, copy.qubits)
    if reset_error is None:  # A reset measures, and flips the qubit if it reads 1.
        flips[:] = misread
        flips[list(forgetful)] = misread[list(forgetful)].mean(axis=1, keepdims=True)
    circuit = copy.circuit
    if coherent_noise is not None:
        circuit = with_coherent_noise(copy, backend, coherent_noise)
    return with_reset_errors(circuit, flips), device_simulator(copy.target, misread)


def _affordable_model(
    experiment: Experiment,
    copy: Copy,
    backend: BackendV2,
    reset_error: float | None,
    coherent_noise: float | None,
) -> Model:
    """Resets that remember tie all injections together. Ancillas forget where that costs much."""
    model = device_model(copy, backend, reset_error, coherent_noise)
    ancillas = range(experiment.reservoir.num_qubits, len(copy.qubits))
    if len(ancillas) <= _FEW_ANCILLAS or has_branches(copy.circuit):
        return model
    simpler = device_model(copy, backend, reset_error, coherent_noise, ancillas)
    full, cheap = (
        aer_route(experiment, *m, None, np.random.default_rng()) for m in (model, simpler)
    )
    affordable = full.num_bytes <= MAX_BYTES and full.seconds < _DEARER * cheap.seconds
    return model if affordable else simpler


def device_simulator(target: Target, misread: Array) -> NoisySimulator:
    """Return a simulator with Aer's usual noise for a few qubits, and these two readout errors.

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
    readouts = tuple(map(tuple, misread.tolist()))
    return _build_simulator(_Figures(target.num_qubits, target.dt, qubits, instructions, readouts))


class _Figures(NamedTuple):
    """All of a target that its noise model depends on."""

    num_qubits: int
    dt: float | None
    qubits: tuple[Any, ...]
    instructions: tuple[Any, ...]
    readouts: tuple[Any, ...]


@lru_cache(maxsize=64)
def _build_simulator(figures: _Figures) -> NoisySimulator:
    qubits = [QubitProperties(*qubit) for qubit in figures.qubits]
    target = Target(num_qubits=figures.num_qubits, dt=figures.dt, qubit_properties=qubits or None)
    for name, entries in figures.instructions:
        properties = {on: pair and InstructionProperties(*pair) for on, pair in entries}
        target.add_instruction(get_standard_gate_name_mapping()[name], properties)
    return DeviceSimulator(target, np.array(figures.readouts))
