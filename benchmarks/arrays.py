"""Precision and coverage of arrays on device snapshots, beside randomized measurements.

Usage: python benchmarks/arrays.py purity|paulis|coverage|resets [--seed N] [--repeats N]
"""

import argparse
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from randomized import hamming_mse, shadow_mse
from timing import print_table

import qelm_qiskit as qelm
from qelm_qiskit.data.shots import Shots
from qelm_qiskit.readout.arrays.blocks import SWAP, Factor, TrainedBlock
from qelm_qiskit.readout.arrays.products import ProductEstimator
from qelm_qiskit.runners.arrangement import arrange
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_model
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.simulation.arrays import simulated_copies
from qelm_qiskit.simulation.copies import Copies, unit_trace

WIDTH = 20


def quench(size: int, angle: Any = 0.7, steps: int = 3) -> QuantumCircuit:
    """Return steps of RZZ on each link and RX on each qubit."""
    circuit = QuantumCircuit(size)
    for _ in range(steps):
        for first in (*range(0, size - 1, 2), *range(1, size - 1, 2)):
            circuit.rzz(angle, first, first + 1)
        circuit.rx(angle, range(size))
    return circuit


def rotations(size: int) -> QuantumCircuit:
    """Return a product state with no two qubits alike."""
    circuit = QuantumCircuit(size)
    for qubit in range(size):
        circuit.r(0.4 + 0.9 * qubit, 1.3 * qubit, qubit)
    return circuit


def states_made(array: Any, inputs: Any, backend: str, **settings: Any) -> list[Copies]:
    """Return the noisy states that the snapshot feeds the array, one for each row."""
    runner = resolve_model(backend, DeviceSettings(**settings))
    part = arrange(Request(array, inputs, 1024, True, 0), runner).parts[0]
    return simulated_copies(
        part.experiment, backend=runner.backend, placement=part.placement, **settings
    )[0]


def repeated_runs(inputs: Any, shots: int, repeats: int, **settings: Any) -> list[Any]:
    """Return independent two-copy runs, cut from one long run so that the state is evolved once."""
    size = len(inputs.qubits)
    each = qelm.reservoir_array(size, injections=2).settings
    array = qelm.reservoir_array(size, injections=2, settings=each * repeats)
    data = qelm.run(array, inputs, shots=shots * repeats, **settings)

    def cut(whole: Shots, index: int) -> Shots:
        return Shots(whole.bits[:, :, index::repeats], whole.settings[:, :, index::repeats])

    return [
        data.replace(single_shots=cut(data.single_shots, i), calibration=cut(data.calibration, i))
        for i in range(repeats)
    ]


def uncalibrated_purity(data: Any) -> float:
    """Read the same shots as an ideal Bell measurement."""
    calibration, shots = data.calibration, data.single_shots
    blocks = [
        TrainedBlock.of(b, calibration.bits[0, 0], calibration.settings[0, 0]) for b in data.blocks
    ]
    ideal = [replace(block, gains=np.ones_like(block.gains)) for block in blocks]
    swaps = tuple(Factor(i, (SWAP,) * len(block.inputs)) for i, block in enumerate(data.blocks))
    estimator = ProductEstimator([swaps], ideal, np.zeros(data.num_inputs), False)
    return estimator.means(shots.bits[0, 0], shots.settings[0, 0], 256).values[0]


def direct_measurement(inputs: Any) -> tuple[list[Copies], Any]:
    """Return the states that FakeFez makes with no nodes beside it, and the readout's gains."""
    array = qelm.reservoir_array(len(inputs.qubits))
    first = qelm.Preparation(inputs.circuit, inputs.qubits, inputs.values[:1])
    data = qelm.run(array, first, shots=100, calibration=0.999, backend="fake_fez", seed=0)
    bits, settings = data.calibration.bits[0, 0], data.calibration.settings[0, 0]
    gains = np.array([TrainedBlock.of(block, bits, settings).gains[3] for block in data.blocks])
    return states_made(array, inputs, "fake_fez"), gains


def purity(seed: int, repeats: int) -> None:
    """The purity of the first k qubits of the quench on FakeFez, at equal total executions."""

    def row(size: int) -> list[Any]:
        inputs = qelm.Preparation(quench(WIDTH), range(size))
        shots = 2**16  # With calibration, just under 100,000 executions.
        runs = repeated_runs(inputs, shots, repeats, backend="fake_fez", seed=seed)
        executions = runs[0].provenance.executions // repeats
        array = qelm.reservoir_array(size, injections=2)
        truth = states_made(array, inputs, "fake_fez")[0].purity(range(size))
        readout = qelm.train(runs[0], qelm.purity)
        values, bars = np.array([readout.predict(data, return_std=True) for data in runs])[..., 0].T
        ours, bell = (
            float(np.mean((np.array(found) - truth) ** 2))
            for found in (values, [*map(uncalibrated_purity, runs)])
        )
        (state,), gains = direct_measurement(inputs)
        theirs = [
            mse(unit_trace(state.chains[0]), gains[state.order], executions, seed)
            for mse in (shadow_mse, hamming_mse)
        ]
        expected = float(np.mean(bars**2))
        return [size, executions, truth, *theirs, bell, ours, expected, min(theirs) / ours]

    header = "k|Executions|Purity|Shadows|Hamming|Bell, uncalibrated|Array|Its bar, squared|Ratio"
    print_table(header.split("|"), map(row, (2, 3, 4, 8, 12, 16)))


def paulis(seed: int, repeats: int) -> None:
    """Pauli values of 10 states of a quench on FakeFez, at equal total executions."""

    def rows(size: int, shots: int) -> Any:
        angles = np.linspace(0.1, 1, 10)
        inputs = qelm.Preparation(quench(size, Parameter("angle")), range(size), angles)
        states, gains = direct_measurement(inputs)
        every = [
            ("".join(letters), qubits)
            for weight in (1, 2)
            for qubits in combinations(range(size), weight)
            for letters in product("XYZ", repeat=weight)
        ]
        bonds = [(2 * letter, (q, q + 1)) for letter in "XYZ" for q in range(size - 1)]
        for name, terms, bases in (
            ("Weight 1 and 2", every, None),
            ("XX, YY, ZZ on links", bonds, 3),
        ):
            truth = np.array([[state.expectation(*term) for term in terms] for state in states])
            targets = [qelm.subsystem(*term) for term in terms]
            found = [
                qelm.estimate(
                    inputs, targets, shots=shots, backend="fake_fez", seed=seed + 1000 * i
                )
                for i in range(repeats)
            ]
            errors = np.array([result.values - truth for result in found])
            covered = np.abs(errors) <= 1.96 * np.array([result.errors for result in found])
            # Each Pauli is the mean of the shots with its axes, with gains that cost nothing.
            spread = np.array([gains[[*qubits]].prod() ** -2 for _, qubits in terms]) - truth**2
            waits = np.array([bases or 3 ** len(qubits) for _, qubits in terms])
            theirs = float(np.mean(spread * waits) * len(angles) / found[0].executions)
            ours, rival = float(np.mean(errors**2)), "Three bases" if bases else "Random Paulis"
            yield [size, shots, name, rival, theirs, ours, ours / theirs, float(covered.mean())]

    header = "Qubits|Shots|Targets|Against|Their MSE|Our MSE|Ours / theirs|Coverage"
    print_table(
        header.split("|"), (row for case in ((4, 4096), (12, 10_000)) for row in rows(*case))
    )


def scores(circuit: QuantumCircuit, seed: int, repeats: int, backend: str, **settings: Any) -> Any:
    """Yield, for each size, the errors and bars of all contiguous parts of 16 qubits."""
    inputs = qelm.Preparation(circuit, range(16))
    (state,) = states_made(qelm.reservoir_array(16, injections=2), inputs, backend, **settings)
    runs = repeated_runs(inputs, 4096, repeats, backend=backend, seed=seed, **settings)
    for size in (1, 2, 4, 8, 16):
        parts = [range(first, first + size) for first in range(17 - size)]
        readout = qelm.train(runs[0], [qelm.subsystem(qelm.purity, part) for part in parts])
        values, bars = np.hstack([readout.predict(data, return_std=True) for data in runs])
        yield values - [state.purity(part) for part in parts], bars


def coverage(seed: int, repeats: int) -> None:
    """The share of purities within 1.96 error bars of that of the state made, at 4096 shots."""
    states = {"Quench": quench(WIDTH), "Product": rotations(16)}
    rows = (
        [backend, name]
        + [
            float(np.mean(abs(e) <= 1.96 * bars))
            for e, bars in scores(circuit, seed, repeats, backend)
        ]
        for backend in ("fake_fez", "fake_kingston", "fake_boston")
        for name, circuit in states.items()
    )
    print_table(["Snapshot", "State", "k = 1", "2", "4", "8", "16"], rows)


def resets(seed: int, repeats: int) -> None:
    """How far failed resets move the two copies' overlap, and the estimate, from the purity."""
    inputs, array = qelm.Preparation(quench(WIDTH), range(8)), qelm.reservoir_array(8, injections=2)

    def row(error: float | None) -> list[Any]:
        (state,) = states_made(array, inputs, "fake_fez", reset_error=error)
        truth, shots = state.purity(range(8)), 20_000 * repeats
        data = repeated_runs(inputs, shots, 1, backend="fake_fez", seed=seed, reset_error=error)[0]
        value, bar = np.ravel(qelm.train(data, qelm.purity).predict(data, return_std=True))
        shift = state.overlap(range(8)) - truth
        return [float(data.reset_errors.mean()), truth, shift, value - truth, bar]

    header = "Reset error|Purity|Overlap - purity|Estimate - purity|Error bar"
    print_table(header.split("|"), map(row, (0.0, None, 0.01, 0.03)))


if __name__ == "__main__":
    repeats = {"purity": 30, "paulis": 3, "coverage": 100, "resets": 30}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=repeats)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int)
    arguments = parser.parse_args()
    globals()[arguments.part](arguments.seed, arguments.repeats or repeats[arguments.part])
