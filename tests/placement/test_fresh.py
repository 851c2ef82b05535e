import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.calibration import CalibrationExperiment
from qelm_qiskit.placement.placing import place_together
from qelm_qiskit.simulation.arrays import simulated_copies
from tests import oracle
from tests.placement.circuits import feeding, snapshot, trotter
from tests.placement.single import place


def probabilities(circuit, experiment, row):
    bound = circuit.assign_parameters(experiment.values(circuit)[row])
    measured = [bound.find_bit(e.qubits[0]).index for e in bound.data if e.name == "measure"]
    start = DensityMatrix.from_label("0" * bound.num_qubits)
    return oracle.evolve(start, bound).probabilities(measured)


@pytest.mark.parametrize(
    ("device", "nodes", "injections", "measure"),
    [("Miami", 2, 2, "all"), ("Berlin", 1, 3, "nodes"), ("Fez", 2, 2, "nodes")],
)
def test_fresh_qubits_give_the_probabilities_of_resets(device, nodes, injections, measure):
    reservoir = qelm.haar_reservoir(nodes, injections=injections, measure=measure, seed=1)
    experiments = [feeding(reservoir, trotter(2, 1), [1]), CalibrationExperiment(reservoir)]
    placements = place_together(experiments, snapshot(device), reset="none")
    for experiment, placement in zip(experiments, placements, strict=True):
        circuit, row = placement.copies[0].unscheduled, len(experiment) * 2 // 3
        assert "reset" not in circuit.count_ops()
        assert len(placement.layout) == injections + nodes
        expected = probabilities(experiment.circuit(), experiment, row)
        found = probabilities(circuit, placement.experiment, row)
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_device_without_reset_runs_by_default_and_repeats_on_its_layout():
    reservoir, backend = qelm.haar_reservoir(2, injections=2, seed=1), snapshot("Miami")
    own = qelm.Preparation(trotter(3, 1), [1], [[0.9]])
    data = qelm.run(reservoir, own, shots=None, backend=backend, reset_error=0.1)
    assert data.provenance.reset == "none"
    assert data.calibration.flips.max() < 0.01  # Those of the rotations alone.
    again = qelm.run(reservoir, own, shots=None, backend=backend, layout=data.layout)
    np.testing.assert_allclose(again.frequencies, data.frequencies, atol=1e-12)
    assert qelm.plan(reservoir, own, shots=100, backend=backend).layout == data.layout


@pytest.mark.parametrize("size", [1, 3, 8])
def test_purity_on_a_device_without_reset_is_that_of_the_copies_it_made(size):
    circuit, backend = trotter(9, 1).assign_parameters([0.9]), snapshot("Miami")
    own = qelm.Preparation(circuit, range(size))
    found = qelm.estimate(own, qelm.purity, shots=20_000, backend=backend, seed=size)
    experiment = ArrayExperiment(qelm.reservoir_array(size, injections=2), own)
    placement = place(experiment, backend, reset="none")
    ((made,),) = simulated_copies(experiment, backend=backend, placement=placement)
    assert abs(found.values.item() - made.overlap(range(size))) < 4 * found.errors.item() < 0.1


def test_what_needs_a_reset_or_too_many_qubits_is_refused():
    reservoir, resetting = qelm.haar_reservoir(1, injections=2, seed=1), QuantumCircuit(2)
    resetting.h(0)
    resetting.cx(0, 1)
    resetting.reset(0)
    for circuit, message in (
        (resetting, "circuit that has one"),
        (trotter(70, 1), "2 copies of 70"),
    ):
        with pytest.raises(ValueError, match=message):
            place(feeding(reservoir, circuit, [1]), snapshot("Miami"), reset="none")
