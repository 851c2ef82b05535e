"""From a circuit and targets to estimates: choose, run, train and predict."""

from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.estimation.measuring import measure, run_options
from qelm_qiskit.estimation.question import Question
from qelm_qiskit.quantum.targets import TargetLike
from qelm_qiskit.support.checks import Seed


def estimate(
    inputs: Preparation | QuantumCircuit | Sequence[Preparation | QuantumCircuit],
    targets: TargetLike,
    *,
    shots: int = 4096,
    backend: BackendV2 | str | None = None,
    reservoir: Reservoir | ReservoirArray | None = None,
    seed: Seed = None,
    **settings: Any,
) -> Estimates:
    """Measure properties of the states that your circuit makes, with error bars.

    It gives each qubit that a target touches a small reservoir, runs those together with their
    calibration, and reads the targets out. On a device, they are of the state that it made.

    Args:
        inputs: A circuit; a `Preparation`, to name some of its qubits or give its parameters
            values; or a list of either, such as one circuit for each Trotter depth.
        targets: One target or a list. Use `subsystem` for a part of the state. Targets that need
            different measurements, such as a purity and a Pauli, get one each.
        shots: For each input and each measurement. Calibration is extra.
        backend: As for `run`.
        reservoir: Your own, for all the targets. Its inputs are the qubits that they touch.
        seed: Seeds simulated shots.
        **settings: Other arguments of `run`. `calibration` sets the share of calibration. With
            `folder`, calling again finishes an interrupted run, and `max_seconds` bounds the
            device time of all measurements together.
    """
    question = Question(inputs, targets, reservoir)
    options = run_options(shots=shots, backend=backend, seed=seed, **settings)
    return question.answer(
        *question.attempt(lambda runs: measure(runs, question.labels, options), options)
    )
