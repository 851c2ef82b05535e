import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from scipy import stats

import qelm_qiskit as qelm
from tests import oracle


def noiseless_device(size=9):
    return GenericBackendV2(size, coupling_map=CouplingMap.from_line(size), noise_info=False)


class OwnBackend(GenericBackendV2):
    """Another provider's device."""

    def run(self, run_input, **options):
        return AerSimulator(method="density_matrix").run(run_input, **options)


EXACT_ROUTES = {"ideal": lambda: None, "aer": AerSimulator, "device": noiseless_device}
SAMPLED_ROUTES = {
    "ideal": lambda seed: {},
    "aer": lambda seed: {"backend": AerSimulator()},
    "aer shot by shot": lambda seed: {"backend": AerSimulator(method="matrix_product_state")},
    "device": lambda seed: {"backend": noiseless_device()},
    "aer sampler": lambda seed: {"sampler": AerSampler(seed=seed)},
    "backend sampler": lambda seed: {
        "sampler": BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": seed})
    },
    "runtime sampler": lambda seed: {
        "sampler": RuntimeSampler(AerSimulator(), {"simulator": {"seed_simulator": seed}})
    },
}


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("measure", ["all", "nodes"])
@pytest.mark.parametrize("injections", [1, 2, 3])
@pytest.mark.parametrize("num_inputs", [1, 2, 3])
def test_exact_probabilities_match_density_matrix(num_inputs, injections, measure, route):
    reservoir = qelm.random_reservoir(
        2, num_inputs=num_inputs, injections=injections, reps=2, measure=measure, seed=injections
    )
    states = qelm.random_states(1 if num_inputs == 3 else 2, num_qubits=num_inputs, seed=7)
    data = qelm.run(reservoir, states, shots=None, backend=EXACT_ROUTES[route]())
    np.testing.assert_allclose(
        data.frequencies, oracle.probabilities(reservoir, states), rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("family", ["haar", "complete"])
def test_reservoirs_that_need_routing(family, route):
    settings = {"injections": 2, "seed": 1}
    if family == "haar":
        reservoir = qelm.haar_reservoir(3, **settings)
    else:
        reservoir = qelm.hamiltonian_reservoir(3, topology=family, time=1, **settings)
    states = qelm.random_states(2, seed=7)
    data = qelm.run(reservoir, states, shots=None, backend=EXACT_ROUTES[route]())
    np.testing.assert_allclose(
        data.frequencies, oracle.probabilities(reservoir, states), rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("qubits", [[1], [2, 0]])
def test_a_users_preparation(qubits, route):
    circuit = real_amplitudes(3, entanglement="full", reps=1)
    circuit.s(0)
    values = np.random.default_rng(1).uniform(0, 3, (2, 6))
    reservoir = qelm.random_reservoir(2, num_inputs=len(qubits), injections=2, seed=1)
    inputs = qelm.Preparation(circuit, qubits, values)
    data = qelm.run(reservoir, inputs, shots=None, backend=EXACT_ROUTES[route]())
    states = [oracle.prepared_state(circuit.assign_parameters(row), qubits) for row in values]
    np.testing.assert_allclose(data.states, states, atol=1e-12)
    np.testing.assert_allclose(data.frequencies, oracle.probabilities(reservoir, states), atol=1e-9)


@pytest.mark.parametrize(
    "route", [*SAMPLED_ROUTES, "basic simulator", "statevector sampler", "own backend"]
)
def test_bit_order_on_every_route(route):
    options = {
        "basic simulator": lambda seed: {"backend": BasicSimulator()},
        "statevector sampler": lambda seed: {"sampler": StatevectorSampler()},
        "own backend": lambda seed: {"backend": OwnBackend(5, seed=1)},
        **SAMPLED_ROUTES,
    }[route](1)
    step = QuantumCircuit(4)
    step.x(2)
    data = qelm.run(qelm.Reservoir(step, num_inputs=2), ["01", "10", "00"], shots=5, **options)
    expected = np.zeros((3, 16))
    expected[[0, 1, 2], [0b0101, 0b1001, 0b0001]] = 5
    np.testing.assert_array_equal(data.counts, expected)


@pytest.mark.parametrize("seed", [3, None])
@pytest.mark.parametrize("route", [*SAMPLED_ROUTES, "snapshot", "statevector sampler"])
def test_identical_states_get_independent_noise(route, seed):
    options = {
        "snapshot": lambda seed: {"backend": FakeManilaV2()},
        "statevector sampler": lambda seed: {"sampler": StatevectorSampler(seed=seed)},
        **SAMPLED_ROUTES,
    }[route](seed)
    injections = 1 if route == "statevector sampler" else 2
    reservoir = qelm.random_reservoir(1, injections=injections, reps=1, seed=2)
    states = ["r"] * 12
    exact = qelm.run(reservoir, states, shots=None, backend=options.get("backend")).frequencies
    counts = qelm.run(reservoir, states, shots=10_000, seed=seed, **options).counts
    assert (counts.sum(axis=1) == 10_000).all()
    # Both tails: shared random numbers would make neighbouring rows too alike.
    differences = np.diff(counts, axis=0)
    neighbours = (differences**2 / (2e4 * exact[1:])).sum() / differences[:, 1:].size
    assert 1e-6 < oracle.chi_squared_p(counts, exact) < 1 - 1e-6
    assert neighbours > (0.4 if seed else 0.2)


def test_the_noise_has_the_multinomial_variance():
    reservoir = qelm.random_reservoir(2, injections=2, seed=2)
    states = qelm.random_states(1, seed=1).repeat(2000, axis=0)
    counts = qelm.run(reservoir, states, shots=10_000, backend=AerSimulator(), seed=1).counts
    exact = oracle.probabilities(reservoir, states[:1])[0]
    np.testing.assert_allclose(counts.var(axis=0), 1e4 * exact * (1 - exact), rtol=0.15)
    assert abs(stats.pearsonr(counts[1:, 0], counts[:-1, 0]).statistic) < 0.1


@pytest.mark.parametrize("route", ["ideal", "aer", "aer shot by shot", "device"])
def test_a_seed_repeats_a_run(route):
    reservoir = qelm.random_reservoir(2, injections=2, seed=2)
    first, again, other = (
        qelm.run(reservoir, ["+", "r"], shots=200, seed=seed, **SAMPLED_ROUTES[route](None)).counts
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("route", EXACT_ROUTES)
def test_a_measurement_midway_is_exact(route):
    reservoir, circuit = qelm.random_reservoir(2, injections=2, seed=1), oracle.measuring_circuit()
    data = qelm.run(
        reservoir, qelm.Preparation(circuit, [1]), shots=None, backend=EXACT_ROUTES[route]()
    )
    expected = oracle.probabilities(reservoir, [oracle.prepared_state(circuit, [1])])
    np.testing.assert_allclose(data.frequencies, expected, atol=1e-9)


@pytest.mark.parametrize(
    "backend", [None, AerSimulator(), GenericBackendV2(5, control_flow=True, seed=1)]
)
def test_feedforward_is_sampled(backend):
    reservoir = qelm.random_reservoir(1, injections=2, reps=1, seed=1)
    states = qelm.Preparation(oracle.measuring_circuit(feedforward=True), [2])
    data = qelm.run(reservoir, states, shots=2000, backend=backend, seed=1)
    expected = oracle.probabilities(
        reservoir, [oracle.prepared_state(oracle.measuring_circuit(), [2])]
    )
    np.testing.assert_allclose(data.frequencies, expected, atol=0.04)
    with pytest.raises(ValueError, match="control flow"):
        qelm.run(reservoir, states, shots=None, backend=backend)


def test_a_density_matrix_that_does_not_fit_is_sampled():
    reservoir = qelm.haar_reservoir(8, seed=1)
    states, small = qelm.random_states(1, seed=1), AerSimulator(max_memory_mb=1)
    counts = qelm.run(reservoir, states, shots=300, backend=small, seed=1).counts
    exact = qelm.run(reservoir, states, shots=None).frequencies
    low_bits = [table.reshape(1, -1, 8).sum(axis=1) for table in (counts, exact)]
    assert oracle.chi_squared_p(*low_bits) > 1e-3
    with pytest.raises(ValueError, match="too many to simulate exactly"):
        qelm.run(reservoir, states, shots=None, backend=small)


def test_another_providers_backend_runs_the_circuits_itself():
    backend = OwnBackend(5, seed=1)
    reservoir, states = (
        qelm.random_reservoir(2, injections=2, seed=1),
        qelm.random_states(3, seed=1),
    )
    data = qelm.run(reservoir, states, shots=2000, backend=backend, seed=1)
    # Its target lists errors, so a simulation of it would not give the noiseless probabilities.
    assert data.provenance.backend_kind == "sampler"
    assert oracle.chi_squared_p(data.counts, oracle.probabilities(reservoir, states)) > 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": StatevectorSampler()}, "one branch for all shots"),
        ({"sampler": AerSampler(), "shots": None}, "shots must be an integer"),
        ({"shots": 0}, "shots must be an integer from 1"),
        ({"shots": 10.5}, "got 10.5"),
        ({"backend": "fake_nowhere"}, "fake_fez"),
        ({"backend": AerSimulator}, "must be a BackendV2"),
        ({"copies": 2}, "physical qubits"),
        ({"reset_error": 0.1}, "reset_error needs"),
        ({"seed": -1}, "seed must be"),
        ({"states": ["00"]}, "states of 1 qubit"),
    ],
)
def test_bad_runs_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qelm.run(qelm.random_reservoir(1, injections=2), **{"states": ["0"], **options})


def test_oversized_counts_are_refused_before_running():
    with pytest.raises(ValueError, match="limit is 4 GiB"):
        qelm.run(qelm.random_reservoir(22), qelm.random_states(1000))


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr("qelm_qiskit.support.progress.DELAY_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    qelm.run(qelm.random_reservoir(1), ["0"])
    assert ("Running" in capsys.readouterr().err) == terminal


def test_shots_may_be_written_as_a_power_of_ten():
    assert qelm.run(qelm.random_reservoir(1), ["0"], shots=1e3).shots.tolist() == [1000]
