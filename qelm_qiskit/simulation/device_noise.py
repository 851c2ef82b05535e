"""Runs on Aer with the noise of a device."""

from typing import Any, NoReturn

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qelm_qiskit.placement.placing import Copy, Placement
from qelm_qiskit.simulation.aer import simulate, with_reset_errors
from qelm_qiskit.support.checks import Array


def run_on_device_model(
    placement: Placement,
    backend: BackendV2,
    shots: int | None,
    rng: np.random.Generator,
    reset_error: float | None,
) -> list[Array]:
    """Simulate each copy in turn, and return its counts or probabilities."""
    share = shots and placement.shots_per_copy(shots)
    tables = []
    for copy in placement.copies:
        if isinstance(backend, AerSimulator):  # The caller's noise model names physical qubits.
            errors = np.full(len(copy.qubits), reset_error or 0.0)
            narrow = with_reset_errors(copy.circuit, errors.tolist())
            circuit = QuantumCircuit(backend.num_qubits, narrow.num_clbits).compose(
                narrow, copy.qubits
            )
            simulator = backend
        else:
            errors = placement.chip.readout_errors[list(copy.qubits)]
            if reset_error is not None:
                errors = np.full_like(errors, reset_error)
            circuit = with_reset_errors(copy.circuit, errors.tolist())
            simulator = AerSimulator(noise_model=_noise_model(copy))
        tables.append(simulate(placement.experiment, circuit, simulator, share, rng))
    return tables


def _noise_model(copy: Copy) -> NoiseModel | None:
    """Build Aer's usual model for these qubits alone. That of a whole chip takes seconds."""
    calibrated = any(
        entry and (entry.error or entry.duration)
        for name in copy.target.operation_names
        for entry in copy.target[name].values()
    )
    return NoiseModel.from_backend(_Calibration(copy.target)) if calibrated else None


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
