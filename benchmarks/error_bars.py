"""How often the default error bars hold, for the states that users make.

Usage: python benchmarks/error_bars.py [--backends NAME ...] [--qubits N ...] [--routes NAME ...]
A cell is one route, backend, size, reservoir, target, number of shots and family of states. Its
coverage is the share of true values within 1.96 error bars. On a device, the truth is the state
that it made. One reservoir is simulated once, exactly, and all its shots are then drawn afresh.
"""

import argparse
import itertools
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import Kraus, SparsePauliOp
from qiskit_ibm_runtime import fake_provider
from timing import print_table

import qelm_qiskit as qelm
from qelm_qiskit.runners.allotment import calibration_shots
from qelm_qiskit.runners.arrangement import arrange
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_local
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.simulation.device_noise import device_model

FAMILIES = ("product", "pure", "entangled", "low-rank", "maximally mixed")
BACKENDS = ("ideal", "FakeFez", "FakeKolkataV2", "FakeTorino", "FakeFez*3")
ROUTES = ("array", "reservoir", "steps")
SHOTS = (100, 3000, 100_000)
STATES, TRAINING_STATES = 4, 300
DEPHASE = Kraus([np.diag([1, 0]), np.diag([0, 1])]).to_instruction()


def backend_named(name):
    """Return a snapshot, whose gate and readout errors a suffix such as `*3` multiplies."""
    if name == "ideal":
        return None
    name, _, factor = name.partition("*")
    backend = getattr(fake_provider, name)()
    for entries in backend.target.values():
        for properties in filter(None, entries.values()):
            if properties.error and properties.error < 1:
                properties.error = min(properties.error * float(factor or 1), 0.5)
    return backend


def family(name, size, rng, count=STATES):
    """Return a shallow circuit with random angles. Its first states lie along the axes."""
    circuit = QuantumCircuit(size, size)

    def turn(qubits):
        for qubit in qubits:
            circuit.ry(Parameter(f"a{circuit.num_parameters}"), qubit)
            circuit.rz(Parameter(f"a{circuit.num_parameters}"), qubit)

    if name == "maximally mixed":
        circuit.h(range(size))
        circuit.measure(range(size), range(size))
    elif name != "product":
        if name == "entangled":
            circuit.h(0)
        else:
            turn(circuit.qubits)
        for qubit in range(1, circuit.num_qubits):
            circuit.cx(qubit - 1, qubit)
    if name == "low-rank":
        circuit.measure(0, 0)
    turn(range(size))
    values = rng.uniform(0, 2 * np.pi, (count, circuit.num_parameters))
    values[0] *= name in ("pure", "low-rank")
    return qelm.Preparation(circuit, range(size), values)


def made_states(reservoir, inputs, backend, layout=None):
    """Return Aer's density matrices of the inputs, where the placed circuit first takes them in."""
    if backend is None:
        return np.concatenate([each.states for each in inputs])
    runner = resolve_local(backend, None, DeviceSettings(layout=layout))
    states = []
    for part in arrange(Request(reservoir, inputs, 1000, True), runner).parts[: len(inputs)]:
        (copy,), preparation = part.placement.copies, part.placement.experiment.preparation
        circuit, simulator = device_model(copy, backend, None)
        source = circuit.copy_empty_like()
        for entry in itertools.takewhile(lambda entry: entry.name != "barrier", circuit):
            source.append(entry.replace(DEPHASE, clbits=()) if entry.name == "measure" else entry)
        source.save_density_matrix(range(reservoir.num_inputs))
        columns = zip(preparation.circuit.parameters, preparation.values.T, strict=True)
        binds = {name: values for name, values in columns if name in source.parameters}
        result = simulator.run(source, "density_matrix", parameter_binds=[binds])
        states += [result.data(row)["density_matrix"] for row in range(len(preparation))]
    return np.array(states)


def tasks(size):
    """Return the targets by name, for one injection and for two."""
    ghz = np.zeros(2**size)
    ghz[[0, -1]] = 0.5**0.5
    linear = {
        "Pauli": SparsePauliOp("Z" * size),
        "witness": qelm.observable(np.eye(2**size) / 2 - np.outer(ghz, ghz)),
    }
    return {
        1: linear | ({"concurrence": qelm.concurrence} if size == 2 else {}),
        2: {"purity": qelm.purity},
    }


def reservoirs(size, injections, rng):
    """Return a random and a designed reservoir, with about as many outcomes as they need."""
    shape = {"num_inputs": size, "injections": injections, "reps": 3, "seed": rng}
    start = qelm.random_reservoir(min(size + 1, 3), **shape)
    if injections == 2:
        return {"random": start, "designed": qelm.bell_reservoir(size)}
    designed = qelm.design_reservoir(start, qelm.pauli_labels(size), seed=rng, starts=2)
    return {"random": start, "designed": designed}


def resampled(exact, shots, repeats, rng):
    """Draw the counts of a run with its default calibration, and repeat each row."""
    calibration = exact.calibration
    if calibration is not None:
        each = round(calibration_shots(shots, len(exact), len(calibration), True))
        calibration = replace(calibration, table=rng.multinomial(each, calibration.frequencies))
    rows = np.tile(np.arange(len(exact)), repeats)
    return qelm.Dataset(
        rng.multinomial(shots, exact.frequencies[rows]),
        exact.states[rows],
        injections=exact.injections,
        provenance=exact.provenance,
        calibration=calibration,
    )


def array_results(inputs, targets, injections, backend, rng, draws):
    """Call `estimate` as it comes."""
    size = len(inputs[0].qubits)
    states = made_states(qelm.reservoir_array(size, injections=injections), inputs, backend)
    for shots in SHOTS:
        for _ in range(draws):
            result = qelm.estimate(inputs, targets, shots=shots, backend=backend, seed=rng)
            yield "array", shots, states, result.values, result.errors


def single_results(route, reservoir, inputs, targets, backend, rng, draws):
    """Do as `estimate` does with a reservoir, or train on random states and use their layout."""
    options = {"shots": None, "backend": backend}
    if route == "steps":
        known = qelm.random_states(TRAINING_STATES, num_qubits=reservoir.num_inputs, seed=rng)
        # Calibration rows replace what a device's training states showed, so a few will do.
        training = qelm.run(reservoir, known[: 4 if backend else None], **options)
        options["layout"] = training.layout
    exact = qelm.run(reservoir, inputs, calibration=route == "reservoir" or None, **options)
    states = made_states(reservoir, inputs, backend, options.get("layout"))
    for shots, _ in itertools.product(SHOTS, range(draws)):
        data = resampled(exact, shots, 2, rng)
        source = data[: len(exact)] if route == "reservoir" else resampled(training, shots, 1, rng)
        yield shots, states, *qelm.train(source, targets).predict(data, return_std=True)


def measure(route, name, size, draws):
    """Yield a record for each estimate."""
    rng, backend = np.random.default_rng(size), backend_named(name)
    inputs = [family(each, size, rng) for each in FAMILIES]
    for injections, named in tasks(size).items():
        targets = list(named.values())
        if route == "array":
            results = array_results(inputs, targets, injections, backend, rng, draws)
        else:
            results = (
                (kind, *result)
                for kind, reservoir in reservoirs(size, injections, rng).items()
                for result in single_results(route, reservoir, inputs, targets, backend, rng, draws)
            )
        for kind, shots, states, values, errors in results:
            true = np.resize(qelm.target_values(targets, states), values.shape)
            for row, column in np.ndindex(values.shape):
                cell = route, name, size, kind, [*named][column], shots
                state = FAMILIES[row // STATES % len(FAMILIES)]
                yield *cell, state, values[row, column] - true[row, column], errors[row, column]


def report(table):
    """Print the coverage by family, and the cells that are below 90% by more than chance."""
    cell = ["route", "backend", "qubits", "reservoir", "target", "shots", "family"]
    print(f"{table.miss.isna().mean():.1%} of the estimates are NaN, with a reason.\n")
    table = table.dropna().assign(held=lambda t: t.miss.abs() <= 1.96 * t.bar + 1e-9)
    for by in ("backend", "qubits", "reservoir", "target", "shots"):
        shares = table.pivot_table("held", ["route", by], "family")[list(FAMILIES)]
        print_table(["Route", by, *FAMILIES], shares.reset_index().to_numpy())
    cells = table.groupby(cell).held.agg(["mean", "size"]).reset_index()
    low = cells[cells["mean"] < 0.9 - 2 * np.sqrt(0.09 / cells["size"])]
    print(f"{len(low)} of {len(cells)} cells are two standard errors below 90%:\n")
    print_table([*cell, "coverage", "estimates"], low.to_numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", nargs="+", default=ROUTES, choices=ROUTES)
    parser.add_argument("--backends", nargs="+", default=BACKENDS)
    parser.add_argument("--qubits", nargs="+", type=int, default=(1, 2, 3))
    parser.add_argument("--draws", type=int, default=2, help="Fresh trainings for each cell.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qelm.QELMWarning)
    cases = itertools.product(arguments.routes, arguments.backends, arguments.qubits)
    records = [record for case in cases for record in measure(*case, arguments.draws)]
    names = "route backend qubits reservoir target shots family miss bar"
    report(pd.DataFrame(records, columns=names.split()))
