"""Plans, and runs with a folder on fake backends."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import fake_provider

import qelm_qiskit as qelm
from qelm_qiskit.hardware import limits
from qelm_qiskit.placement.chip import Chip
from tests import oracle
from tests.hardware.experiment import RESERVOIR, SHOTS, STATES, submit


@pytest.fixture(scope="module")
def manila():
    return fake_provider.FakeManilaV2()


def plan(backend, **changes):
    settings = {"reservoir": RESERVOIR, "states": STATES, "shots": SHOTS, **changes}
    return qelm.plan(backend=backend, **settings)


def swept(gate, angle, values, qubits=1):
    circuit = QuantumCircuit(qubits)
    getattr(circuit, gate)(angle(Parameter("a")), *range(qubits))
    return qelm.Preparation(circuit, [0], values)


def test_the_figures_of_a_plan():
    backend = fake_provider.FakeGuadalupeV2()
    reservoir = qelm.random_reservoir(2, injections=2, reps=3, seed=1)
    settings = {"reservoir": reservoir, "states": qelm.random_states(1000, seed=1), "shots": 25_000}
    planned = plan(backend, **settings)
    assert (planned.executions, planned.job_shots) == (25_000_000, (8334, 8333, 8333))
    assert planned.seconds == pytest.approx(3 * 2 + 0.00035 * 25_000_000)
    assert planned.two_qubit_gates == planned.circuit.count_ops()["cx"] == 2 * (3 * 2 + 1)
    assert planned.duration == pytest.approx(planned.circuit.estimate_duration(backend.target))
    assert planned.node_t2 == min(backend.qubit_properties(q).t2 for q in planned.layout[1:])
    packed = plan(backend, copies="max", **settings)
    assert packed.copies == planned.max_copies > 1
    assert packed.seconds == planned.seconds_with_max_copies
    assert packed.executions == 1000 * np.ceil(25_000 / packed.copies)
    assert "25,000,000 in 3 job(s)" in str(planned)
    assert json.loads(json.dumps(planned.to_json()))["jobs"] == 3


def test_ten_thousand_states_share_one_circuit(manila):
    few, many = (plan(manila, states=qelm.random_states(n, seed=1)) for n in (2, 10_000))
    assert many.circuit.count_ops() == few.circuit.count_ops()
    assert many.values.shape == (10_000, many.circuit.num_parameters)


def test_the_plans_circuit_is_the_one_simulated():
    manila = oracle.with_mean_readout_errors(fake_provider.FakeManilaV2())
    planned = plan(manila)
    assert "delay" in planned.circuit.count_ops()
    sampler = AerSampler.from_backend(manila, seed=1)
    bits = sampler.run([(planned.circuit, planned.values)], shots=20_000).result()[0].data.meas
    ours = qelm.run(RESERVOIR, STATES, shots=None, backend=manila, reset_error=0)
    assert oracle.chi_squared_p(qelm.Dataset(bits).counts, ours.frequencies) > 1e-4


def test_a_slow_preparation_shows_as_a_longer_wait(manila):
    slow = QuantumCircuit(1)
    slow.delay(16_000, 0)
    planned = plan(manila, states=qelm.Preparation(slow, [0]), layout=[1, 0])
    wait = 16_000 * manila.dt
    assert planned.preparation_time == pytest.approx(wait)
    assert f"{wait * 1e6:.1f} us between injections" in str(planned)
    assert plan(manila, reservoir=qelm.random_reservoir(1, seed=1)).preparation_time == 0
    assert plan(manila, layout=planned.layout).preparation_time == pytest.approx(wait)
    twirled = plan(manila, layout=planned.layout, options={"twirling": {"enable_gates": True}})
    assert twirled.preparation_time == plan(manila, layout=[1, 0]).preparation_time < wait


def test_a_folder_keeps_the_reservoir_for_a_later_run(manila, folder):
    submit(manila, folder)
    assert qelm.Reservoir.load(folder / "run_reservoir.npz") == RESERVOIR


def test_a_folder_with_another_wait_is_another_experiment(manila, folder):
    slow = QuantumCircuit(1)
    slow.delay(16_000, 0)
    layout = plan(manila, states=qelm.Preparation(slow, [0])).layout
    submit(manila, folder / "waiting", layout=layout)
    submit(manila, folder / "waiting", layout=layout)
    assert qelm.collect(folder / "waiting").layout.preparation_time == layout.preparation_time
    submit(manila, folder / "hasty", layout=list(layout))
    with pytest.raises(ValueError, match="prepared sooner"):
        submit(manila, folder / "hasty", layout=layout)


def test_reset_2_is_simulated_with_its_own_duration():
    backend = fake_provider.FakeBoston()
    plain, quick = (plan(backend, reset=name) for name in ("reset", "reset_2"))
    assert quick.duration == pytest.approx(quick.circuit.estimate_duration(backend.target))
    assert quick.duration < plain.duration
    data = qelm.run(RESERVOIR, STATES, backend=backend, reset="reset_2", seed=1)
    assert data.layout.preparation_time == quick.preparation_time


def test_a_preparation_with_feedforward_is_planned(manila):
    states = qelm.Preparation(oracle.measuring_circuit(feedforward=True), [2])
    assert plan(manila, states=states).circuit.count_ops()["if_else"] == 2
    with pytest.raises(ValueError, match="cannot apply dynamical_decoupling"):
        plan(manila, states=states, options={"dynamical_decoupling": {"enable": True}})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backend": "aer"}, "IBM device or a fake backend"),
        ({"backend": "fake_berlin", "reset": "reset"}, "mid-circuit reset"),
        ({"reset": "reset_2"}, "reset must be one of 'none', 'reset', got"),
        ({"shots": None}, "shots must be an integer"),
        ({"shots": 10**12}, "fit into 1000 jobs"),
        ({"states": swept("ry", lambda a: 1 / a, [1, 0])}, r"real and finite .* index \[1\]"),
        ({"states": swept("ry", lambda a: a * a / a, [1, 0, -1])}, r"finite .* index \[1\]"),
        ({"states": swept("ry", lambda a: a, np.zeros(200_000))}, "service's limits"),
        ({"options": {"twirl": True}}, "runtime's sampler options"),
        ({"options": {"environment": {"private": True}}}, "loses the result"),
        ({"options": {"execution": {"init_qubits": False}}}, "start in zero"),
        ({"options": {"execution": {"meas_type": "kerneled"}}}, "need bits"),
        ({"options": {"execution": {"rep_delay": 1.0}}}, "rep_delay must be"),
    ],
)
def test_what_a_device_cannot_run_is_named(manila, changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plan(**{"backend": manila, **changes})


@pytest.mark.parametrize(
    ("gate", "qubits", "message"), [("h", [0], "has no h"), ("cx", [0, 2], r"no cx on .*\[0, 2\]")]
)
def test_instructions_and_links_are_checked(manila, gate, qubits, message):
    circuit = QuantumCircuit(5)
    getattr(circuit, gate)(*qubits)
    with pytest.raises(ValueError, match=message):
        limits.check_runs_on(circuit, manila, Chip(manila.target))


def test_fractional_angles_are_checked():
    backend = GenericBackendV2(3, ["rzz", "cz", "rz", "sx", "x"], seed=1)
    assert plan(backend, states=swept("rzz", lambda a: a, [0.2, 1.5], 2)).jobs == 1
    with pytest.raises(ValueError, match="from 0 to pi/2"):
        plan(backend, states=swept("rzz", lambda a: a, [0.2, 2.0], 2))
    assert plan(backend, states=swept("rzz", lambda a: 1 - a / 2, [0.2, 2, -1, 0], 2)).jobs == 1
    for outlier in (2.1, -1.2):
        with pytest.raises(ValueError, match="from 0 to pi/2"):
            plan(backend, states=swept("rzz", lambda a: 1 - a / 2, [0.2, outlier, 1], 2))


@pytest.mark.parametrize("seed", range(3))
def test_fixed_fractional_angles_are_brought_into_range(seed):
    backend = GenericBackendV2(4, ["rzz", "cz", "rz", "sx", "x"], seed=1, noise_info=False)
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(2)
    for angle in (0.7, 0.7, *rng.uniform(-7, 7, seed)):
        circuit.rzz(angle, 0, 1)
        circuit.rx(rng.uniform(0, 3), [0, 1])
    reservoir, own = qelm.Reservoir(circuit, injections=2), qelm.Preparation(circuit, [1])
    assert qelm.plan(reservoir, own, shots=100, backend=backend).jobs == 1
    data = qelm.run(reservoir, own, shots=None, backend=backend, reset_error=0)
    expected = oracle.probabilities(reservoir, data.states)
    np.testing.assert_allclose(data.frequencies, expected, atol=1e-6)


def test_the_same_script_runs_on_a_fake_backend(server, manila, folder):
    settings = {"shots": SHOTS, "backend": manila, "seed": 3}
    script = {"folder": folder, "max_seconds": 10, "options": {"twirling": {"enable_gates": True}}}
    with pytest.warns(qelm.QELMWarning, match="leaves out twirling"):
        data = qelm.run(RESERVOIR, STATES, **settings, **script)
    direct = qelm.run(RESERVOIR, STATES, **settings)
    np.testing.assert_array_equal(data.counts, direct.counts)
    assert data.provenance.difference(direct.provenance) is None
    assert data.provenance.details["simulated"]

    (folder / "counts" / "0-simulation.npz").unlink()
    with pytest.raises(RuntimeError, match="Submit it again"):
        qelm.collect(folder)
    with pytest.warns(qelm.QELMWarning, match="leaves out twirling"):
        qelm.submit(RESERVOIR, STATES, **settings, **script)
    np.testing.assert_array_equal(qelm.collect(folder).counts, direct.counts)
    assert server.requests == 0


def test_sixteen_copies_give_ten_times_less_error_per_execution():
    backend, states = fake_provider.FakeFez(), qelm.random_states(3300, seed=1)
    reservoir = qelm.random_reservoir(2, injections=2, reps=3, seed=2)
    reservoir = qelm.design_reservoir(reservoir, qelm.purity, states[:300], shots=4096, seed=3)

    def error_times_executions(copies):
        settings = {"shots": 4096, "backend": backend, "copies": copies}
        data = qelm.run(reservoir, states, seed=4, **settings)
        predicted = qelm.train(data[:300], qelm.purity).predict(data[300:])
        mse = np.mean((predicted - qelm.purity(states[300:])) ** 2)
        return mse * qelm.plan(reservoir, states, **settings).executions

    assert error_times_executions(1) >= 10 * error_times_executions(16)


def test_a_folder_takes_no_counts_of_another_run(manila, folder):
    for name in "ab":
        qelm.submit(RESERVOIR, STATES, shots=10, backend=manila, folder=folder / name)
    (folder / "a/counts/0-simulation.npz").replace(folder / "b/counts/0-simulation.npz")
    with pytest.raises(ValueError, match="another job or run"):
        qelm.collect(folder / "b")
    (folder / "b/experiment.npz").unlink()
    with pytest.raises(ValueError, match="has jobs or counts"):
        qelm.submit(RESERVOIR, STATES, shots=10, backend=manila, folder=folder / "b")


def test_a_sampler_may_drop_the_axis_of_a_single_row():
    class Provider(AerSampler):
        def run(self, pubs, shots):
            return self

        def result(self):  # Without an axis for the single row.
            bits = BitArray.from_counts({1: 7, 2: 3}, num_bits=2)
            return PrimitiveResult([SamplerPubResult(DataBin(meas=bits))])

    inputs = qelm.Preparation(QuantumCircuit(1), [0])
    data = qelm.run(RESERVOIR, inputs, shots=10, sampler=Provider(), calibration=False)
    assert data.counts.tolist() == [[0, 7, 3, 0]]
