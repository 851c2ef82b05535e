import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator
from qiskit.transpiler import QubitProperties
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.placement.timing import decouple, duration
from qelm_qiskit.simulation.coherent import with_static_phases
from qelm_qiskit.simulation.snapshot import static_couplings
from tests.placement.single import place


@pytest.fixture(scope="module")
def manila():
    return FakeManilaV2()


def waiting(ticks):
    circuit = QuantumCircuit(2)
    circuit.sx([0, 1])
    circuit.delay(ticks, [0, 1])
    circuit.barrier()
    return circuit


def test_waiting_qubits_evolve_under_their_detunings_and_zz(manila):
    circuit, seconds = waiting(16_000), 16_000 * manila.dt
    noisy = with_static_phases(circuit, manila.target, {(0, 1): 5e4}, np.array([1e4, -3e4]))
    energies = np.array([0, 1e4, -3e4, 1e4 - 3e4 + 5e4])
    expected = np.diag(np.exp(-2j * np.pi * energies * seconds)) @ Operator(circuit).data
    assert Operator(noisy).equiv(expected)


@pytest.mark.parametrize("ticks", [16_000, 40_016])
def test_a_decoupled_node_gathers_no_phase_and_keeps_its_timing(manila, ticks):
    circuit, target = waiting(ticks), manila.target
    decoupled = decouple(circuit, target, [1])
    assert duration(decoupled, target) == pytest.approx(duration(circuit, target))
    noisy = with_static_phases(decoupled, target, {(0, 1): 5e4}, np.array([0, -3e4]))
    phases = np.diag(Operator(noisy).data @ Operator(circuit).adjoint().data)
    np.testing.assert_allclose(phases[2:], phases[:2], atol=0.01)


def test_an_arrays_nodes_are_decoupled_only_while_they_hold_a_copy(manila):
    source = QuantumCircuit(1)
    source.delay(20_000)
    array = qelm.reservoir_array(1, injections=2)
    (copy,) = place(ArrayExperiment(array, qelm.Preparation(source, [0])), manila).copies
    flips = [each.count_ops().get("x", 0) for each in (copy.circuit, copy.unscheduled)]
    assert flips[0] == flips[1] + 2


def test_a_run_takes_the_snapshots_zz_and_records_it():
    manila = FakeManilaV2()
    manila.target.qubit_properties = [QubitProperties(1e3, 1e3, 5e9)] * 5
    for listed in (each for entries in manila.target.values() for each in entries.values() if each):
        listed.error = 0.0
    step = QuantumCircuit(2)
    step.h(1)
    step.barrier()
    step.delay(8000)
    step.barrier()
    step.h(1)
    reservoir = qelm.Reservoir(step, measure="nodes")
    options = {"shots": None, "backend": manila, "layout": [1, 2]}
    plain, data = (qelm.run(reservoir, ["0", "1"], coherent_noise=x, **options) for x in (None, 0))
    listed = {entry.name: entry.value for entry in manila.properties().general}["zz_12"] * 1e9
    assert static_couplings(manila, [2, 1]) == {(1, 0): listed}
    shrinking = data.frequencies[:, 1] - plain.frequencies[:, 1]
    turned = np.sin(np.pi * listed * 8000 * manila.dt) ** 2
    np.testing.assert_allclose(shrinking, [0, turned], atol=1e-6)
    assert (plain.provenance.coherent_noise, data.provenance.coherent_noise) == (None, 0)
    np.testing.assert_allclose(qelm.repeat(data, backend=manila).frequencies, data.frequencies)


def test_a_wide_array_takes_it_only_without_nodes():
    inputs, options = QuantumCircuit(14), {"backend": "fake_fez", "coherent_noise": 5e3}
    inputs.h(0)
    inputs.cx(range(13), range(1, 14))
    inputs = qelm.Preparation(inputs, range(14))
    assert qelm.run(qelm.reservoir_array(14), inputs, shots=64, **options).shots == [64]
    with pytest.raises(ValueError, match="blocks are coupled"):
        qelm.run(qelm.reservoir_array(14, injections=2), inputs, **options)


@pytest.mark.parametrize("backend", [None, AerSimulator()])
def test_it_needs_a_snapshot(backend):
    with pytest.raises(ValueError, match="coherent_noise needs a fake backend"):
        qelm.run(qelm.random_reservoir(1, seed=1), ["0"], backend=backend, coherent_noise=1e3)
