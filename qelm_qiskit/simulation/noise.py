"""What an Aer simulator's noise model does, as one small channel after each instruction."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.circuit.library import UnitaryGate
from qiskit.result import Result
from qiskit_aer import AerSimulator
from qiskit_aer.jobs.utils import DEFAULT_EXECUTOR

from qelm_qiskit.circuits.instructions import Located
from qelm_qiskit.circuits.transfer import from_superoperator, ideal_channel
from qelm_qiskit.support.checks import Array

_BELL = np.array([[1, 1, 0, 0], [0, 0, 1, -1], [0, 0, 1, 1], [1, -1, 0, 0]]) / np.sqrt(2)


class NoisySimulator:
    """An Aer simulator that nobody changes, and what has been found out about its noise."""

    def __init__(self, simulator: AerSimulator) -> None:
        self.options, self._simulator = simulator.options, simulator
        self._channels: dict[Hashable, Array] = {}

    @property
    def is_noiseless(self) -> bool:
        """Whether there is no noise model, or an empty one."""
        return self.options.noise_model is None or self.options.noise_model.is_ideal()

    def run(self, circuits: Any, method: str, **options: Any) -> Result:
        """Run circuits on Aer, and wait for their result."""
        # Ctrl-C while Aer's worker thread starts on its first job would keep Python from exiting.
        DEFAULT_EXECUTOR.submit(int).result()
        result = self._simulator.run(circuits, method=method, **options).result()
        if not result.success:
            raise RuntimeError(f"Aer could not run the circuit: {result.status}")
        return result

    def confusion(self, qubit: int) -> Array:
        """Return the chance of reading each value of a qubit (row), given the true one (column)."""
        return self._confusions.get((qubit,), self._confusions.get((), np.eye(2)))

    def channels(self, instructions: Sequence[Located]) -> list[Array] | None:
        """Return the transfer matrix of the noise that follows each instruction, if any does."""
        if self.is_noiseless:
            return None
        kinds = [_kind(*entry) for entry in instructions]
        new = {
            kind: entry
            for kind, entry in zip(kinds, instructions, strict=True)
            if kind is not None and kind not in self._channels
        }
        if new:
            self._channels.update(zip(new, self._find_channels(list(new.values())), strict=True))
        return [
            np.eye(4 ** len(qubits)) if kind is None else self._channels[kind]
            for kind, (_, qubits) in zip(kinds, instructions, strict=True)
        ]

    def _find_channels(self, instructions: Sequence[Located]) -> list[Array]:
        probes, analyses = zip(*(_probe(*entry) for entry in instructions), strict=True)
        results = self.run(list(probes), "density_matrix", shots=1).results
        return [
            analyse(np.asarray(result.data.density_matrix))
            for analyse, result in zip(analyses, results, strict=True)
        ]

    @cached_property
    def _confusions(self) -> dict[tuple[int, ...], Array]:
        errors = [] if self.is_noiseless else self.options.noise_model.to_dict()["errors"]
        return {
            tuple(qubits): np.array(error["probabilities"]).T
            for error in errors
            if error["type"] == "roerror"
            for qubits in error.get("gate_qubits", [()])
        }


def _kind(instruction: CircuitInstruction, qubits: tuple[int, ...]) -> Hashable:
    """Return a key that is equal for instructions which a noise model treats alike."""
    if instruction.name in ("kraus", "measure"):
        return None
    length = (
        (*instruction.params, instruction.operation.unit) if instruction.name == "delay" else ()
    )
    return instruction.name, instruction.label, qubits, length


def _probe(
    instruction: CircuitInstruction, qubits: tuple[int, ...]
) -> tuple[QuantumCircuit, Callable[[Array], Array]]:
    """Return a circuit that makes an instruction's Choi state, and a way from it to the noise."""
    operation, size = instruction.operation, 2 ** len(qubits)
    if instruction.is_parameterized():
        operation = operation.copy()
        operation.params = [1.0] * len(operation.params)
    probe = QuantumCircuit(max(max(qubits) + 1, 2 * len(qubits)))
    partners = [qubit for qubit in range(probe.num_qubits) if qubit not in qubits][: len(qubits)]
    for pair in zip(qubits, partners, strict=True):
        probe.append(UnitaryGate(_BELL, label="noiseless", check_input=False), pair)
    probe.append(operation, qubits)
    probe.save_density_matrix([*qubits, *partners])

    def noise(choi: Array) -> Array:
        entries = size * choi.reshape(1, *(size,) * 4).transpose(0, 2, 4, 1, 3)
        whole = from_superoperator(entries)[0]
        if not isinstance(operation, Gate):
            return whole  # Without noise, a delay or a reset does no more when it is repeated.
        return whole @ ideal_channel(instruction.replace(operation), {})[0].T

    return probe, noise
