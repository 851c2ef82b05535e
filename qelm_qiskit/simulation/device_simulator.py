"""Aer's usual noise model of a device, whose channels are known without asking Aer."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any, NoReturn

import numpy as np
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Target
from qiskit.utils import apply_prefix
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qelm_qiskit.circuits.instructions import Located
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.support.checks import Array


class DeviceSimulator(NoisySimulator):
    """The noise of some qubits of a device, with two readout errors `(qubits, 2)` for each.

    Aer takes seconds to build its model of a wide circuit, so that waits until Aer is to run.
    """

    def __init__(self, target: Target, misread: Array) -> None:
        super().__init__(AerSimulator())
        self._target, self._misread = target, misread

    @cached_property
    def is_noiseless(self) -> bool:
        """Whether the target lists no error and no duration."""
        return not any(
            p and (p.duration or p.error) for e in self._target.values() for p in e.values()
        )

    def confusion(self, qubit: int) -> Array:
        """Return the chance of reading each value of a qubit (row), given the true one (column)."""
        up, down = self._misread[qubit]
        return np.array([[1 - up, down], [up, 1 - down]])

    def run(self, circuits: Any, method: str, **options: Any) -> Any:
        """Run circuits on Aer with this noise."""
        return super().run(circuits, method, noise_model=self.noise_model, **options)

    def _find_channels(self, instructions: Sequence[Located]) -> list[Array]:
        return [self._channel(*entry) for entry in instructions]

    def _channel(self, instruction: CircuitInstruction, qubits: tuple[int, ...]) -> Array:
        """Relax for the duration. Before that, depolarise a gate until it has its listed error."""
        operation = instruction.operation
        if instruction.name == "delay":
            length, unit = operation.duration, operation.unit
            seconds = length * self._target.dt if unit == "dt" else apply_prefix(length, unit)
            return self._relaxation(qubits[0], seconds)
        name = instruction.label or instruction.name
        listed = None if name == "measure" else self._target.get(name, {}).get(qubits)
        seconds, error = (listed.duration or 0, listed.error or 0) if listed else (0, 0)
        channel = reduce(np.kron, [self._relaxation(qubit, seconds) for qubit in qubits[::-1]])
        size = 2 ** len(qubits)
        fidelity = (np.trace(channel) / size + 1) / (size + 1)
        if isinstance(operation, Gate) and error > 1 - fidelity:
            share = size * (min(error, size / (size + 1)) + fidelity - 1) / (size * fidelity - 1)
            channel[:, 1:] *= 1 - min(share, size**2 / (size**2 - 1))
        return channel

    def _relaxation(self, qubit: int, seconds: float) -> Array:
        listed = self._target.qubit_properties and self._target.qubit_properties[qubit]
        t1, t2 = (getattr(listed, name, None) or np.inf for name in ("t1", "t2"))
        along, across = np.exp(-seconds / np.array([t1, min(t2, 2 * t1)]))
        channel = np.diag([1, across, across, along])
        channel[3, 0] = 1 - along
        return channel

    @cached_property
    def noise_model(self) -> NoiseModel | None:
        """The same noise as Aer holds it."""
        if self.is_noiseless:
            return None
        noise = NoiseModel.from_backend(_Calibration(self._target), readout_error=False)
        for qubit in range(len(self._misread)):
            noise.add_readout_error(self.confusion(qubit).T, [qubit])
        return noise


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
