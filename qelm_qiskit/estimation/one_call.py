"""From a circuit and targets to estimates: choose, run, train and predict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.preparation import Preparation, preparation_in_order
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.estimation.choosing import Choice, choose
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.estimation.measuring import measure
from qelm_qiskit.quantum.columns import MAX_RECONSTRUCTED_QUBITS
from qelm_qiskit.quantum.locality import flatten, is_list, localise
from qelm_qiskit.quantum.states import random_states
from qelm_qiskit.quantum.targets import TargetLike, evaluate_target, is_labels, unique_names
from qelm_qiskit.readout.train import train
from qelm_qiskit.support.checks import Array, Seed, check_type, describe


def estimate(
    inputs: Preparation | QuantumCircuit | Sequence[Preparation | QuantumCircuit],
    targets: TargetLike,
    *,
    shots: int | None = 4096,
    backend: BackendV2 | str | None = None,
    reservoir: Reservoir | None = None,
    seed: Seed = None,
    **settings: Any,
) -> Estimates:
    """Measure properties of the states that your circuit makes, with error bars.

    It chooses a reservoir for the qubits that the targets touch, runs it together with calibration
    rows, and reads the targets out. On a device, the estimates are of the state that it made.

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
    preparations = _preparations(inputs)
    width = len(preparations[0].qubits)
    if reservoir is not None:
        check_type("reservoir", reservoir, Reservoir)
    if any(map(is_labels, flatten(targets))):
        raise TypeError(
            f"targets must be properties of states, got {describe(targets)}. An array always means "
            "labels: for a matrix, pass observable(matrix)."
        )
    most = reservoir.num_inputs if reservoir else MAX_RECONSTRUCTED_QUBITS
    parts = [localise(part, width, most) for part in flatten(targets)]
    choices = choose(parts, width, reservoir)
    # Trying each target now keeps a faulty one from wasting the run.
    tried = [
        evaluate_target(part.target, random_states(3, num_qubits=len(part.qubits), seed=0), 3)
        for part in parts
    ]
    owners = np.repeat(range(len(parts)), [len(names) for _, names in tried])
    names = unique_names(
        [name + part.suffix for part, (_, own) in zip(parts, tried, strict=True) for name in own]
    )

    runs = [
        (choice.reservoir(), [_tap(each, choice) for each in preparations]) for choice in choices
    ]
    labels = _parameters(preparations)
    datasets = measure(runs, labels, shots=shots, backend=backend, seed=seed, **settings)
    datasets = [
        data.replace(tapped=choice.qubits) for data, choice in zip(datasets, choices, strict=True)
    ]

    values = np.empty((len(datasets[0]), len(names)))
    covariance, sources = np.zeros((*values.shape, len(names))), np.empty(len(names), dtype=int)
    for index, (choice, data) in enumerate(zip(choices, datasets, strict=True)):
        places = np.flatnonzero(np.isin(owners, list(choice.targets)))
        values[:, places], covariance[:, places[:, None], places] = _read_out(choice, data)
        sources[places] = index
    single = not is_list(targets) and tried[0][0].ndim == 1
    return Estimates(
        names,
        values[:, 0] if single else values,
        covariance,
        tuple(datasets),
        tuple(sources.tolist()),
    )


def _read_out(choice: Choice, data: Dataset) -> tuple[Array, Array]:
    readout = train(data, [target for _, target in sorted(choice.targets.items())])
    return readout.predict(data, return_cov=True)


def _preparations(inputs: Any) -> list[Preparation]:
    listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not listed or not all(isinstance(each, Preparation | QuantumCircuit) for each in listed):
        raise TypeError(
            f"inputs must be a Preparation, a QuantumCircuit or a list of either, got "
            f"{describe(inputs)}. For given states, use run and train."
        )
    for index, each in enumerate(listed):
        if isinstance(each, QuantumCircuit):
            if each.num_parameters:
                raise ValueError(
                    f"inputs must have no free parameters, got {each.num_parameters}. "
                    "Give their values with Preparation(circuit, qubits, values)."
                )
            listed[index] = Preparation(each, range(each.num_qubits))
    if len(widths := {len(each.qubits) for each in listed}) > 1:
        raise ValueError(f"inputs must all be states of one size, got {sorted(widths)} qubits.")
    return listed


def _tap(preparation: Preparation, choice: Choice) -> Preparation:
    qubits = [preparation.qubits[qubit] for qubit in choice.qubits]
    return preparation_in_order(preparation.circuit, qubits, preparation.values)


def _parameters(preparations: list[Preparation]) -> dict[str, Array]:
    """Return a column for each parameter, with NaN in the rows of circuits that lack it."""
    owners = np.repeat(range(len(preparations)), [len(each) for each in preparations])
    columns: dict[str, Array] = {}
    for index, each in enumerate(preparations):
        for parameter, values in zip(each.circuit.parameters, each.values.T, strict=True):
            columns.setdefault(parameter.name, np.full(len(owners), np.nan))[owners == index] = (
                values
            )
    return columns if len(preparations) == 1 else {"circuit": owners, **columns}
