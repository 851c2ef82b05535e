"""Runs on Aer: exact probabilities from a density matrix where it fits, else shot by shot."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CONTROL_FLOW_OP_NAMES, Instruction, get_control_flow_name_mapping
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Kraus
from qiskit.result import Result
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, pauli_error

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.circuits.matrices import has_branches
from qelm_qiskit.simulation.binding import bindable_circuit
from qelm_qiskit.simulation.interpolation import TOLERANCE, interpolated, name_angles
from qelm_qiskit.simulation.shot_noise import collect_rows, draw_shots
from qelm_qiskit.simulation.transfer import MAX_GATE_QUBITS, TransferCircuit
from qelm_qiskit.support.checks import MAX_BYTES, Array, check_size, row_chunks

# These methods are exact, so a density matrix gives the same distribution, only sooner.
_EXACT_METHODS = ("automatic", "density_matrix", "statevector")
# Gates times density-matrix entries in one call to Aer: a few seconds, between progress updates.
_WORK_PER_CALL = 2**32
_MIN_ROWS_TO_TRANSFER = 16
_STRUCTURE = {"barrier", "delay", "measure", "reset", "store", "kraus", *CONTROL_FLOW_OP_NAMES}


def run_on_aer(
    experiment: Experiment,
    simulator: AerSimulator,
    shots: int | None,
    rng: np.random.Generator,
    reset_error: float | None = None,
) -> Array:
    """Run on a simulator without a coupling map."""
    circuit = to_simulator_basis(experiment.circuit(), simulator)
    if reset_error:
        circuit = with_reset_errors(circuit, [reset_error] * circuit.num_qubits)
    return simulate(experiment, circuit, simulator, shots, rng)


def to_simulator_basis(circuit: QuantumCircuit, simulator: AerSimulator) -> QuantumCircuit:
    """Translate to the gates that the noise model knows, and otherwise change nothing."""
    basis = _density_matrix_gates().intersection(simulator.configuration().basis_gates)
    if (basis | _STRUCTURE).issuperset(circuit.count_ops()):
        return circuit
    names = {**get_control_flow_name_mapping(), "unitary": UnitaryGate, "kraus": Instruction}
    target = Target.from_configuration(
        sorted(basis | (_STRUCTURE - {"barrier", "store"})), custom_name_mapping=names
    )
    return transpile(circuit, target=target, optimization_level=0, qubits_initially_zero=False)


def with_reset_errors(circuit: QuantumCircuit, errors: Sequence[float]) -> QuantumCircuit:
    """Follow each reset with a random bit flip, since Aer's own resets are perfect."""
    noisy = circuit.copy_empty_like()
    for instruction, qubits in located(circuit):
        if instruction.is_control_flow():
            own, operation = [errors[qubit] for qubit in qubits], instruction.operation
            blocks = [with_reset_errors(block, own) for block in operation.blocks]
            instruction = instruction.replace(operation.replace_blocks(blocks))
        noisy.append(instruction)
        if instruction.name == "reset" and (error := errors[qubits[0]]):
            # Inside a branch, Aer takes Kraus operators but not its own errors.
            flip = Kraus([np.sqrt(1 - error) * np.eye(2), np.sqrt(error) * np.eye(2)[::-1]])
            noisy.append(flip.to_instruction(), qubits)
    return noisy


def simulate(
    experiment: Experiment,
    circuit: QuantumCircuit,
    simulator: AerSimulator,
    shots: int | None,
    rng: np.random.Generator,
) -> Array:
    """Return the counts, or probabilities, of an experiment's circuit in the simulator's gates."""
    values = experiment.values(circuit)
    width = len(
        {qubit for i, qubits in located(circuit) if i.name != "barrier" for qubit in qubits}
    )
    allowed = simulator.options.max_memory_mb
    limit = min(MAX_BYTES, allowed * 2**20) if allowed and allowed > 0 else MAX_BYTES
    method = simulator.options.method
    if has_branches(circuit):
        obstacle = "has classical control flow"
    elif 16 * 4**width > limit:
        obstacle = f"has {width} qubits, too many for a density matrix in {limit >> 20} MiB"
    elif shots is not None and (method not in _EXACT_METHODS or 2**width > max(2 * shots, 2**8)):
        obstacle = "is better sampled"
    else:
        chunks = _exact_probabilities(
            circuit, values, experiment.reservoir.num_bits, width, simulator
        )
        return draw_shots(experiment, chunks, shots, rng)
    if shots is None:
        raise ValueError(f"shots must be an integer for a circuit that {obstacle}, got None.")
    if method in _EXACT_METHODS:
        check_size(f"The state of {width} qubits", 16 * 2**width, "Use fewer qubits.")
        method = "statevector"
    chunks = _sample(
        circuit, values, experiment.reservoir.num_outcomes, simulator, method, shots, rng
    )
    return collect_rows(experiment, chunks)


@cache
def _density_matrix_gates() -> frozenset[str]:
    supported = AerSimulator(method="density_matrix").configuration().basis_gates
    return frozenset(supported) & {*get_standard_gate_name_mapping(), "unitary"}


def _exact_probabilities(
    circuit: QuantumCircuit, values: Array, num_bits: int, width: int, simulator: AerSimulator
) -> Iterator[Array]:
    circuit, angles = name_angles(circuit, values)
    circuit, measured = _without_measurements(circuit, num_bits)
    confusions = _confusion_matrices(simulator.options.noise_model, measured)

    saving = bindable_circuit(circuit)
    saving.save_probabilities(measured)

    def on_aer(rows: Array) -> Iterator[Array]:
        work = len(circuit.data) * (4**width + 2**12)
        for chunk in row_chunks(len(rows), max(work, 2 ** (num_bits + 10)), _WORK_PER_CALL):
            binds = dict(zip(circuit.parameters, rows[chunk].T.tolist(), strict=True))
            result = _run(simulator, saving, [binds] if binds else None, "density_matrix", shots=1)
            yield np.array([entry.data.probabilities for entry in result.results])

    def evaluate(rows: Array) -> Iterator[Array]:
        narrow = all(len(i.qubits) <= MAX_GATE_QUBITS or i.name == "barrier" for i in circuit.data)
        if narrow and len(rows) >= _MIN_ROWS_TO_TRANSFER:
            run = partial(_run, simulator, binds=None, method="density_matrix", shots=1)
            transfer, checked = TransferCircuit(circuit, measured, run), rows[[len(rows) // 2, -1]]
            # A noise model may do more than follow each gate with a fixed channel.
            found, expected = (
                np.concatenate([*f(checked)]) for f in (transfer.probabilities, on_aer)
            )
            # Aer's channels lose trace near 1e-10, also on qubits that the transfer drops.
            found *= (expected.sum(axis=1) / found.sum(axis=1))[:, None]
            if np.abs(found - expected).max() < TOLERANCE:
                return transfer.probabilities(rows)
        return on_aer(rows)

    for exact in interpolated(circuit, angles, evaluate, 2**num_bits):
        for bit, confusion in confusions.items():
            exact = (confusion.T @ exact.reshape(-1, 2, 2**bit)).reshape(exact.shape)
        yield exact


def _without_measurements(
    circuit: QuantumCircuit, num_bits: int
) -> tuple[QuantumCircuit, list[int]]:
    """Replace measurements by what they do to the state. Return each outcome bit's qubit too."""
    exact = circuit.copy_empty_like()
    measured = [0] * num_bits
    for instruction, qubits in located(circuit):
        if instruction.name != "measure":
            exact.append(instruction)
            continue
        # Aer attaches errors by label, so this receives any that the noise model has on measure.
        exact.append(UnitaryGate(np.eye(2), label="measure"), qubits)
        bit = circuit.find_bit(instruction.clbits[0]).index
        if bit < num_bits:
            measured[bit] = qubits[0]
        else:
            exact.append(pauli_error([("I", 0.5), ("Z", 0.5)]), qubits)
    return exact, measured


def _confusion_matrices(noise: NoiseModel | None, measured: Sequence[int]) -> dict[int, Array]:
    """Return each bit's readout error, which `save_probabilities` leaves out."""
    errors = [] if noise is None else noise.to_dict()["errors"]
    by_qubits = {
        tuple(qubits): np.array(error["probabilities"])
        for error in errors
        if error["type"] == "roerror"
        for qubits in error.get("gate_qubits", [()])
    }
    found = {bit: by_qubits.get((qubit,), by_qubits.get(())) for bit, qubit in enumerate(measured)}
    return {bit: confusion for bit, confusion in found.items() if confusion is not None}


def _sample(
    circuit: QuantumCircuit,
    values: Array,
    num_outcomes: int,
    simulator: AerSimulator,
    method: str,
    shots: int,
    rng: np.random.Generator,
) -> Iterator[Array]:
    # Aer seeds shot j with seed + j, and a sweep's rows only 2113 apart, so their noise would
    # overlap. Each row therefore gets its own call, with a seed far from all others.
    for row in values:
        seed = int(rng.integers(2**62))
        bound = circuit.assign_parameters(row)
        result = _run(simulator, bound, None, method, shots=shots, seed_simulator=seed)
        counts = np.zeros((1, num_outcomes), dtype=np.int64)
        for key, count in result.data(0)["counts"].items():
            counts[0, int(key, 16) % num_outcomes] += count
        yield counts


def _run(
    simulator: AerSimulator,
    circuit: QuantumCircuit | list[QuantumCircuit],
    binds: object,
    method: str,
    **options: int,
) -> Result:
    result = simulator.run(circuit, parameter_binds=binds, method=method, **options).result()
    if not result.success:
        raise RuntimeError(f"Aer could not run the circuit: {result.status}")
    return result
