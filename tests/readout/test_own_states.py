"""States that users make, which are far from the mixed states that a readout is trained on."""

import itertools
import warnings
from functools import cache

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeKolkataV2

import qelm_qiskit as qelm
from qelm_qiskit.runners.arrangement import arrange
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_local
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.simulation.device_noise import device_model

GHZ = np.array([1, 0, 0, 0, 0, 0, 0, 1]) / np.sqrt(2)
ROUTES = pytest.mark.parametrize("route", ["steps", "estimate"])


@pytest.fixture(scope="module")
def fez():
    return FakeFez()


def turned(size, rows, entangle=True):
    """Pure states: a turn of each qubit, and a chain of CX unless they are to be products."""
    circuit, angles = QuantumCircuit(size), ParameterVector("a", 2 * size)
    for qubit in range(size):
        circuit.u(angles[2 * qubit], angles[2 * qubit + 1], 0, qubit)
        if qubit and entangle:
            circuit.cx(qubit - 1, qubit)
    values = np.random.default_rng(size).uniform(0, 2 * np.pi, (rows, 2 * size))
    return qelm.Preparation(circuit, range(size), values)


@cache
def reservoir_for(size, injections):
    if injections == 2:
        return qelm.bell_reservoir(size)
    start = qelm.random_reservoir(3, num_inputs=size, reps=3, seed=1)
    target = qelm.witness(GHZ) if size == 3 else qelm.pauli_labels(size)
    return qelm.design_reservoir(start, target, starts=2, seed=1)


def made_states(reservoir, inputs, backend, layout=None):
    """Aer's density matrices of the placed circuit, up to where it first takes the input in."""
    runner = resolve_local(backend, None, DeviceSettings(layout=layout))
    placement = arrange(Request(reservoir, inputs, 1000, True), runner).placements[0]
    (copy,), preparation = placement.copies, placement.experiment.preparation
    source = copy.circuit.copy_empty_like()
    for entry in itertools.takewhile(lambda entry: entry.name != "barrier", copy.circuit):
        source.append(entry)
    source.save_density_matrix(range(reservoir.num_inputs))
    names = preparation.circuit.parameters
    bound = [source.assign_parameters(dict(zip(names, row, strict=True)), strict=False)
             for row in preparation.values]  # fmt: skip
    result = device_model(copy, backend, None)[1].run(bound, "density_matrix")
    return np.array([result.data(row)["density_matrix"] for row in range(len(bound))])


def read(route, inputs, target, injections, backend=None, shots=4096, seed=1):
    """Return estimates, their error bars, and the true values."""
    size, options = len(inputs.qubits), {"backend": backend, "shots": shots, "seed": seed}
    if route == "estimate":
        result, layout = qelm.estimate(inputs, target, **options), None
        values, errors = result.values, result.errors
        reservoir = qelm.reservoir_array(size, injections=injections)
    else:
        reservoir = reservoir_for(size, injections)
        # On a device the calibration rows replace the training states, which are slow to simulate.
        known = qelm.random_states(10 if backend else 300, num_qubits=size, seed=1)
        training = qelm.run(reservoir, known, **options)
        layout, options["seed"] = training.layout, seed + 1
        data = qelm.run(reservoir, inputs, layout=layout, **options)
        with warnings.catch_warnings(action="ignore" if backend else "error"):
            readout = qelm.train(training, target)
        values, errors = readout.predict(data, return_std=True)
    states = made_states(reservoir, inputs, backend, layout) if backend else inputs.states
    return values, errors, qelm.target_values(target, states)


def coverage(values, errors, true):
    return np.mean(np.abs(values - true) <= 1.96 * errors)


@ROUTES
def test_a_witness_finds_no_entanglement_in_zero(route, fez):
    inputs = qelm.Preparation(QuantumCircuit(3), range(3), np.empty((10, 0)))
    values, errors, true = read(route, inputs, qelm.witness(GHZ), 1, fez, 20_000)
    assert np.abs(true).max() < 1e-3 and errors.max() < 0.03
    assert (np.abs(values - true) < 3.5 * errors).all()


def test_given_states_far_from_the_training_states_are_within_their_bars(fez):
    target, options = qelm.witness(GHZ), {"backend": fez, "shots": 20_000, "seed": 1}
    reservoir = reservoir_for(3, 1)
    training = qelm.run(reservoir, qelm.random_states(300, num_qubits=3, seed=1), **options)
    readout, kets = qelm.train(training, target), [np.eye(8)[0], np.eye(8)[7], GHZ]
    data = qelm.run(reservoir, kets, layout=training.layout, **options)
    values, errors = readout.predict(data, return_std=True)
    assert (np.abs(values - [0, 0, -0.5]) < 1.96 * errors).all() and values[2] < -1.96 * errors[2]
    np.testing.assert_allclose(readout.predict(data, return_cov=True)[1].ravel(), errors**2)
    # Calibration rows give the state that the device made, which here has no ancillas' noise.
    layout = list(training.layout)
    data = qelm.run(reservoir, kets[:1], layout=layout, calibration=True, **options)
    true = qelm.target_values(target, made_states(reservoir, kets[:1], fez, layout))
    values, errors = readout.predict(data, return_std=True)
    assert abs(values - true) < 3.5 * errors < 0.07


@ROUTES
def test_pure_states_read_pure(route):
    values, errors, true = read(route, turned(2, 100), qelm.purity, 2)
    assert coverage(values, errors, true) >= 0.9 and np.median(errors) < 0.03


@ROUTES
def test_the_purity_of_three_qubits_is_that_of_the_state_made(route, fez):
    values, errors, true = read(route, turned(3, 6), qelm.purity, 2, fez, 100_000)
    assert 0.8 < true.min() < true.max() < 1
    assert (np.abs(values - true) < 3.5 * errors).all()
    assert errors.max() < 0.2


@ROUTES
@pytest.mark.parametrize("backend", [None, "fez"])
def test_product_states_have_no_concurrence(route, backend, request):
    backend, inputs = backend and request.getfixturevalue(backend), turned(2, 40, entangle=False)
    found = read(route, inputs, qelm.concurrence, 1, backend)
    assert coverage(*found) >= 0.9 and np.median(found[1]) < 0.1


def test_a_reservoir_that_hardly_sees_a_bell_state_does_not_call_it_unentangled():
    bell = QuantumCircuit(2)
    bell.h(0)
    bell.cx(0, 1)
    reservoir = qelm.random_reservoir(3, num_inputs=2, reps=3, seed=1)
    with pytest.warns(qelm.QELMWarning, match="Use more shots, or design_reservoir"):
        result = qelm.estimate(
            [bell] * 10, qelm.concurrence, reservoir=reservoir, shots=300, seed=1
        )
    assert np.median(result.values) < 0.5
    assert coverage(result.values, result.errors, 1) >= 0.9


@ROUTES
def test_high_purities_are_covered_with_three_times_the_errors(route):
    backend = FakeKolkataV2()
    for name in ("sx", "x", "cx", "measure"):
        for properties in backend.target[name].values():
            properties.error = min(3 * properties.error, 1)
    values, errors, true = read(route, turned(2, 60), qelm.purity, 2, backend, 20_000)
    assert true.min() > 0.9 and np.median(errors) < 0.15
    assert coverage(values, errors, true) >= 0.9
