"""The ways to simulate an experiment's circuit under an Aer noise model, and what each costs."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import UnitaryGate
from qiskit_aer.noise import pauli_error

from qelm_qiskit.circuits.instructions import Located, check_angles, located
from qelm_qiskit.circuits.light_cone import light_cone, touched_qubits
from qelm_qiskit.circuits.matrices import apply_matrix
from qelm_qiskit.circuits.transfer import TO_PROBABILITIES, is_narrow, transfer_route
from qelm_qiskit.data.counts import empty_counts
from qelm_qiskit.simulation.binding import bindable_circuit
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.simulation.shot_noise import Rows, drawing_route
from qelm_qiskit.support.checks import Array, read_only, row_chunks
from qelm_qiskit.support.progress import progress_bar
from qelm_qiskit.support.routes import HUGE, SECONDS_PER_ENTRY, Route

# These methods are exact, so any exact route gives the same distribution.
_EXACT_METHODS = ("automatic", "density_matrix", "statevector")
# Aer ignores Ctrl-C until it returns, so each call gets about this much work.
_SECONDS_PER_CHUNK = 2.0
_SECONDS_PER_CALL = 0.05
_SECONDS_PER_GATE = 3e-6
_SECONDS_PER_AMPLITUDE = 1e-9
# The size of an approximate state is not known beforehand. This guess only sets the chunks.
_APPROXIMATE_AMPLITUDES = 2**14
# Aer attaches errors by label, so this gate receives any that the noise model has on measure.
_MEASUREMENT_NOISE = UnitaryGate(np.eye(2), label="measure")


class CircuitSimulation:
    """The light cone of the outcomes of a circuit that is in the simulator's gates.

    Attributes:
        branches: Whether the outcomes depend on control flow, which only sampling follows.
        width: The number of qubits that the outcomes depend on.
    """

    def __init__(
        self, experiment: Rows, circuit: QuantumCircuit, simulator: NoisySimulator
    ) -> None:
        self._experiment, self._circuit, self._simulator = experiment, circuit, simulator
        self._readings, before = split_off_outcomes(circuit, experiment.reservoir.num_bits)
        self._measured = [qubit for _, (qubit,) in self._readings]
        self._cone = light_cone(before, self._measured)
        self.branches = any(i.is_control_flow() or i.name == "store" for i, _ in self._cone)
        self.width = len(touched_qubits(self._cone).union(self._measured))

    def routes(self, shots: int | None, rng: np.random.Generator) -> list[Route[Array]]:
        """List the ways to the counts, or to the probabilities if `shots` is None."""
        exact = []
        if not self.branches and (
            shots is None or self._simulator.options.method in _EXACT_METHODS
        ):
            exact = [self._density_matrix(), *([self._network()] if is_narrow(self._cone) else [])]
        routes = [drawing_route(self._experiment, route, shots, rng) for route in exact]
        return routes if shots is None else [*routes, self._sampling(shots, rng)]

    def _network(self) -> Route[Iterator[Array]]:
        instructions = with_measurement_noise(self._cone + self._readings)
        readers = {q: self._simulator.confusion(q) @ TO_PROBABILITIES for q in self._measured}
        values = self._experiment.values(self._circuit)
        name, seconds, num_bytes, plan = transfer_route(
            instructions, readers, self._circuit, values
        )
        return Route(
            name, seconds, num_bytes, lambda: plan()(self._simulator.channels(instructions))
        )

    def _density_matrix(self) -> Route[Iterator[Array]]:
        entries = min(4**self.width, HUGE)
        per_row = self._seconds(entries) + 2 ** len(self._measured) * SECONDS_PER_ENTRY
        seconds = _SECONDS_PER_CALL + len(self._experiment) * per_row
        chunks = partial(self._evolve_density_matrices, per_row)
        return Route("density matrix", seconds, 16 * entries, chunks)

    def _evolve_density_matrices(self, seconds_per_row: float) -> Iterator[Array]:
        dephasing = pauli_error([("I", 0.5), ("Z", 0.5)]).to_instruction()
        circuit, values = self._as_circuit(
            CircuitInstruction(dephasing, entry.qubits) if entry.name == "measure" else entry
            for entry, _ in with_measurement_noise(self._cone + self._readings)
        )
        circuit = bindable_circuit(circuit)
        circuit.save_probabilities(self._measured)
        for rows in row_chunks(len(values), 1, max(_SECONDS_PER_CHUNK / seconds_per_row, 1)):
            binds = dict(zip(circuit.parameters, values[rows].T.tolist(), strict=True))
            options = {"parameter_binds": [binds] if binds else None, "shots": 1}
            results = self._simulator.run(circuit, "density_matrix", **options).results
            table = np.array([result.data.probabilities for result in results])[:, :, None]
            for bit, qubit in enumerate(self._measured):
                table = apply_matrix(self._simulator.confusion(qubit), (bit,), table)
            yield np.broadcast_to(table[:, :, 0], (rows.stop - rows.start, table.shape[1]))

    def _sampling(self, shots: int, rng: np.random.Generator) -> Route[Array]:
        method, amplitudes = self._simulator.options.method, min(2**self.width, HUGE)
        if method in _EXACT_METHODS:
            method = "statevector"
        else:
            amplitudes = min(amplitudes, _APPROXIMATE_AMPLITUDES)
        # Aer evolves the state once for all shots, unless something in the circuit is random.
        random = self.branches or not self._simulator.is_noiseless
        random |= any(entry.name in ("kraus", "measure", "reset") for entry, _ in self._cone)
        evolution = self._seconds(amplitudes)
        per_call, per_shot = (0, evolution) if random else (evolution, _SECONDS_PER_GATE)
        chunk = max(int(max(_SECONDS_PER_CHUNK, per_call) / per_shot), 1)
        per_row = -(-shots // chunk) * (_SECONDS_PER_CALL + per_call) + shots * per_shot
        seconds = len(self._experiment) * per_row
        sample = partial(self._sample, method, shots, chunk, seconds, rng)
        return Route("shot by shot", seconds, 16 * amplitudes, sample)

    def _sample(
        self, method: str, shots: int, chunk: int, seconds: float, rng: np.random.Generator
    ) -> Array:
        circuit, values = self._as_circuit(entry for entry, _ in self._cone + self._readings)
        counts = empty_counts(len(values), len(self._measured))
        with progress_bar(len(values) * shots, "Running", "shot", seconds) as bar:
            for row, angles in zip(counts, values, strict=True):
                bound = circuit.assign_parameters(angles)
                for done in range(0, shots, chunk):
                    # Aer seeds shot j with seed + j, and a sweep's rows only 2113 apart. So each
                    # call takes one row, and a seed that is far from all others.
                    size, seed = min(chunk, shots - done), int(rng.integers(2**62))
                    result = self._simulator.run(bound, method, shots=size, seed_simulator=seed)
                    for key, count in result.data(0)["counts"].items():
                        row[int(key, 16) % len(row)] += count
                    bar.update(size)
        return read_only(counts)

    def _seconds(self, amplitudes: int) -> float:
        """Estimate Aer's time for one pass through the circuit."""
        passes = sum(max(1, 2 ** len(qubits) // 4) for _, qubits in self._cone + self._readings)
        return passes * (_SECONDS_PER_GATE + amplitudes * _SECONDS_PER_AMPLITUDE)

    def _as_circuit(
        self, instructions: Iterable[CircuitInstruction]
    ) -> tuple[QuantumCircuit, Array]:
        circuit = self._circuit.copy_empty_like()
        circuit.global_phase = 0
        for instruction in instructions:
            circuit.append(instruction)
        values = self._experiment.values(circuit)
        check_angles(circuit, values)
        return circuit, values


def with_measurement_noise(instructions: Iterable[Located]) -> list[Located]:
    """Add each measurement's errors, which Aer applies before it."""
    noisy = []
    for instruction, qubits in instructions:
        if instruction.name == "measure":
            noisy.append((CircuitInstruction(_MEASUREMENT_NOISE, instruction.qubits), qubits))
        noisy.append((instruction, qubits))
    return noisy


def split_off_outcomes(
    circuit: QuantumCircuit, num_bits: int
) -> tuple[list[Located], list[Located]]:
    """Return the measurement of each bit of an outcome, and what comes before those."""
    outcome = circuit.clbits[:num_bits]
    readings, read, before = {}, set[int](), []
    for instruction, qubits in located(circuit):
        if instruction.name == "measure" and instruction.clbits[0] in outcome:
            readings[instruction.clbits[0]] = instruction, qubits
            read.update(qubits)
        elif read.isdisjoint(qubits):
            before.append((instruction, qubits))
    return [readings[bit] for bit in outcome], before
