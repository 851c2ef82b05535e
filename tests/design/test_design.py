from pathlib import Path

import numpy as np
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_ibm_runtime.fake_provider import FakeFez

import qelm_qiskit as qelm
from qelm_qiskit.design.objective import Objective
from tests import oracle


def every_rotation():
    circuit = oracle.resetting_step()
    circuit.r(0.3, 0.9, 0)
    circuit.cx(2, 0)
    circuit.p(0.4, 0)
    circuit.h(0)
    circuit.rz(1.2, 2)
    circuit.rxx(0.8, 1, 2)
    circuit.u(0.5, 0.6, 0.7, 2)
    return qelm.Reservoir(circuit, injections=2, measure="nodes")


@pytest.mark.parametrize(
    "reservoir",
    [
        every_rotation(),
        qelm.random_reservoir(2, num_inputs=2, injections=2, reps=1, seed=1),
        qelm.hamiltonian_reservoir(4, topology="complete", time=1, seed=1),
        qelm.random_reservoir(6, reps=1, seed=1),
    ],
)
def test_the_objective_is_the_predicted_error_and_has_the_right_gradient(reservoir):
    states = qelm.random_states(200, num_qubits=reservoir.num_inputs, seed=1)
    labels = np.column_stack([states[:, 0, 1].imag, states[:, 0, 0].real ** reservoir.injections])
    goal = Objective(reservoir, states, labels)
    angles = np.random.default_rng(1).uniform(-3, 3, len(goal.tunable.angles))
    steps = 1e-5 * np.eye(len(angles))
    differences = [
        (goal.evaluate(angles + h, 50)[0] - goal.evaluate(angles - h, 50)[0]) / 2e-5 for h in steps
    ]
    np.testing.assert_allclose(goal.log_mse(angles, 50)[1], differences, atol=1e-7)
    exact = qelm.run(goal.tunable.reservoir(angles), states, shots=None).frequencies
    goal.assume_noise(exact, exact)
    predicted = qelm.predicted_mse(goal.tunable.reservoir(angles), labels, states, shots=50)
    assert np.exp(goal.log_mse(angles, 50)[0]) == pytest.approx(predicted, rel=1e-8)


def held_out_mse(reservoir, target, states, **options):
    data = qelm.run(reservoir, states, seed=1, **options)
    predicted = qelm.train(data[:300], target).predict(data[300:])
    return np.mean((predicted - qelm.target_values(target, states[300:])) ** 2)


def test_designed_purity_reaches_the_swap_test_and_survives_a_device():
    states, backend = qelm.random_states(3300, seed=1), FakeFez()
    start = qelm.random_reservoir(2, injections=2, reps=3, seed=2)
    tuned, report = qelm.design_reservoir(
        start, qelm.purity, states[:300], backend=backend, seed=3, return_report=True
    )
    assert (
        held_out_mse(tuned, qelm.purity, states)
        < 1.25 * np.mean(1 - qelm.purity(states) ** 2) / 4096
    )
    assert held_out_mse(tuned, qelm.purity, states, backend=backend) == pytest.approx(
        report.after, rel=0.2
    )
    assert report.after < 1.2e-2 / 50 < report.before < report.baseline
    assert [(g.name, g.qubits) for g in tuned.circuit.data] == [
        (g.name, g.qubits) for g in start.circuit.data
    ]


@pytest.mark.parametrize(("num_inputs", "nodes"), [(1, 2), (2, 3)])
def test_designed_tomography_reaches_a_tight_povm(num_inputs, nodes):
    states = qelm.random_states(1300, num_qubits=num_inputs, kind="pure", seed=1)
    start, paulis = (
        qelm.random_reservoir(nodes, num_inputs=num_inputs, reps=4, seed=2),
        qelm.pauli_labels(num_inputs),
    )
    tuned = qelm.design_reservoir(start, paulis, states[:300], shots=1000, seed=3, starts=2)
    m = 2**num_inputs
    assert held_out_mse(tuned, paulis, states, shots=1000) < 1.25 * (m + 1 - 1 / (m + 1)) / 1000


def test_a_design_without_a_backend_keeps_gaining_from_shots_on_a_device():
    states, start = qelm.random_states(300, seed=3), qelm.random_reservoir(2, injections=2, seed=3)
    tuned, backend = qelm.design_reservoir(start, qelm.purity, states[:200], seed=3), FakeFez()
    few, many = (
        qelm.predicted_mse(tuned, qelm.purity, states, shots=n, backend=backend)
        for n in (4096, 65_536)
    )
    assert few / many > 13


def test_design_adapts_to_noise_that_would_dominate_at_many_shots():
    # A fixed noiseless optimum: which one a search finds depends on rounding.
    circuit = qelm.load_circuit(Path(__file__).parents[2] / "circuits/purity_reservoir.qasm")
    ideal, states = qelm.Reservoir(circuit, injections=2), qelm.random_states(200, seed=1)
    shots, backend = 10**5, FakeFez()
    adapted = qelm.design_reservoir(
        ideal, qelm.purity, states, shots=shots, backend=backend, starts=1
    )
    fresh = qelm.random_states(500, seed=3)
    before, after = (
        qelm.predicted_mse(r, qelm.purity, fresh, shots=shots, backend=backend)
        for r in (ideal, adapted)
    )
    assert after < 0.7 * before


def test_design_is_seeded_and_spends_no_device_time():
    class Paid(GenericBackendV2):
        def run(self, run_input, **options):
            raise AssertionError("Design must not run on the device.")

    start, states = qelm.random_reservoir(1, reps=2, seed=1), qelm.random_states(30, seed=1)
    first, again = (
        qelm.design_reservoir(start, "X", states, backend=Paid(3, seed=1), seed=1, starts=3)
        for _ in range(2)
    )
    assert first == again != start


def test_a_target_out_of_reach_is_explained():
    states, options = qelm.random_states(100, seed=1), {"starts": 1}
    with pytest.warns(qelm.QELMWarning, match="too few injections"):
        qelm.design_reservoir(qelm.random_reservoir(1, seed=1), qelm.purity, states, **options)
    narrow = qelm.random_reservoir(1, measure="nodes", seed=1)
    with pytest.warns(qelm.QELMWarning, match="with 2 outcomes"):
        qelm.design_reservoir(narrow, ["X", "Y"], states, **options)
    with pytest.raises(ValueError, match="needs mixed states"):
        qelm.design_reservoir(narrow, qelm.purity, ["0", "+", "r"])
    with pytest.raises(ValueError, match="rotations to tune"):
        qelm.design_reservoir(qelm.haar_reservoir(1), "X", states)


@pytest.mark.parametrize("num_inputs", [1, 2, 3])
def test_the_bell_reservoir_is_a_swap_test(num_inputs):
    states = qelm.random_states(3, num_qubits=num_inputs, seed=num_inputs)
    probabilities = oracle.probabilities(qelm.bell_reservoir(num_inputs), states)
    # A pair is in the singlet when both of its bits are 1.
    signs = [(-1) ** (k & k >> num_inputs).bit_count() for k in range(4**num_inputs)]
    np.testing.assert_allclose(probabilities @ signs, qelm.purity(states), atol=1e-12)


def test_three_qubit_purity_is_designed_from_a_swap_test_and_refused_from_a_random_circuit():
    tuned = qelm.design_reservoir(qelm.bell_reservoir(3), qelm.purity, seed=1)
    states = qelm.random_states(1000, num_qubits=3, kind="varied", seed=4)
    limit = np.mean(1 - qelm.purity(states) ** 2) / 4096
    assert qelm.predicted_mse(tuned, qelm.purity, states) < 1.25 * limit
    start = qelm.random_reservoir(3, num_inputs=3, injections=2, reps=6, seed=1)
    for given in (None, states[:30]):  # Its 64 outcomes would fit 30 states exactly.
        with pytest.raises(ValueError, match=r"bell_reservoir\(3\), or call estimate"):
            qelm.design_reservoir(start, qelm.purity, given)
