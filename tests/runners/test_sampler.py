import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler

import qelm_qiskit as qelm
from qelm_qiskit.runners import sampler_calls
from tests import oracle

RESERVOIR = qelm.random_reservoir(2, reps=2, seed=2)
SEEDED = {
    "aer": lambda: AerSampler(seed=1),
    "seeded simulator": lambda: AerSampler.from_backend(AerSimulator(seed_simulator=1)),
    "backend": lambda: BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": 1}),
    "runtime": lambda: RuntimeSampler(AerSimulator(), {"simulator": {"seed_simulator": 1}}),
    "statevector": lambda: StatevectorSampler(seed=1),
}


class Wrapper(BaseSamplerV2):
    """Another provider's sampler, whose seed we cannot reach."""

    def __init__(self, inner):
        self.inner, self.jobs = inner, []

    def run(self, pubs, *, shots=None):
        self.jobs.append((pubs, shots))
        return self.inner.run(pubs, shots=shots)


@pytest.fixture
def small_calls(monkeypatch):
    monkeypatch.setattr(sampler_calls, "LOCAL_EXECUTIONS_PER_CALL", 500)
    monkeypatch.setattr(sampler_calls, "EXECUTIONS_PER_CALL", 2000)


@pytest.mark.parametrize("kind", SEEDED)
def test_each_call_and_each_experiment_gets_its_own_noise(kind, small_calls):
    sampler, states = SEEDED[kind](), ["r"] * 4
    first, again, longer = (
        qelm.run(RESERVOIR, rows, shots=1000, sampler=sampler).counts
        for rows in (states, states, [*states, "r"])
    )
    assert (first == again).all()
    counts = np.concatenate([first, longer])
    assert len(np.unique(counts, axis=0)) == 9
    exact = oracle.probabilities(RESERVOIR, qelm.as_states(["r"] * 9))
    assert 1e-6 < oracle.chi_squared_p(counts, exact) < 1 - 1e-6


def test_a_seed_that_we_cannot_change_is_refused_once_it_repeats_shots(small_calls):
    with pytest.raises(ValueError, match="same shots twice"):
        qelm.run(RESERVOIR, ["r", "0"], shots=3000, sampler=Wrapper(AerSampler(seed=1)))
    certain = qelm.Reservoir(QuantumCircuit(2))
    data = qelm.run(certain, ["1", "0"], shots=3000, sampler=Wrapper(AerSampler(seed=1)))
    assert data.counts.tolist() == [[0, 0, 3000, 0], [3000, 0, 0, 0]]


def test_every_job_of_another_provider_holds_inputs_and_calibration_alike(small_calls):
    sampler = Wrapper(StatevectorSampler(seed=np.random.default_rng(1)))
    data = qelm.run(RESERVOIR, ["r", "0", "+"], shots=1000, sampler=sampler, calibration=0.3)
    spent = np.array([[len(values) * shots for _, values in pubs] for pubs, shots in sampler.jobs])
    assert spent.sum(axis=0).tolist() == [3000, data.calibration.shots.sum()]
    assert spent.sum(axis=1).max() <= 2000
    np.testing.assert_allclose(spent[:, 1] / spent.sum(axis=1), 1 - 3000 / spent.sum())
    assert oracle.chi_squared_p(data.counts, oracle.probabilities(RESERVOIR, data.states)) > 1e-6


def test_more_shots_than_a_sampler_can_return_are_refused_at_once():
    sampler = Wrapper(AerSampler())
    with pytest.raises(ValueError, match="add up to at most 1e"):
        qelm.run(RESERVOIR, ["0"], shots=1e12, sampler=sampler)
    assert not sampler.jobs


@pytest.mark.parametrize("kind", [*SEEDED, "wrapped"])
def test_repeats_of_a_circuit_without_parameters_are_all_measured(kind):
    circuit = QuantumCircuit(1)
    circuit.rx(0.7, 0)
    sampler = Wrapper(AerSampler(seed=1)) if kind == "wrapped" else SEEDED[kind]()
    shots = 600 if kind == "wrapped" else 5000
    data = qelm.run(RESERVOIR, qelm.Preparation(circuit, [0]), shots=shots, sampler=sampler)
    assert data.shots.tolist() == [shots]
    assert oracle.chi_squared_p(data.counts, oracle.probabilities(RESERVOIR, data.states)) > 1e-6


@pytest.mark.parametrize("width", [2, 12, 25])
def test_wider_circuits_get_smaller_calls_that_add_up(width):
    circuit = QuantumCircuit(width)
    circuit.reset(circuit.qubits)
    shots = np.zeros(7)
    for call in sampler_calls.calls_by_rows(0, circuit, 7, 30_001, 2113):
        assert call.executions * 2**width <= 2**28
        np.add.at(shots, call.rows[0], call.shots)
    assert set(shots) == {30_001}
