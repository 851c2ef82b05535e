from itertools import combinations, dropwhile, pairwise

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, Pauli

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.placement.placing import place_together
from qelm_qiskit.quantum.settings import TRANSFERS
from tests import oracle
from tests.placement.circuits import snapshot, trotter


def bell(size):
    return qelm.reservoir_array(size, injections=2)


def placed(array, device, *sources, **options):
    """Place pairs of a circuit and its taps, and last the calibration."""
    own = [qelm.Preparation(c, taps, [[0.9] * c.num_parameters]) for c, taps in sources]
    experiments = [*(ArrayExperiment(array, p) for p in own), ArrayExperiment.calibration(array)]
    return place_together(experiments, snapshot(device), **options)


def recorded_probabilities(array, state, codes):
    """Return what the blocks' records predict for copies of a state, under one setting."""
    size = array.num_inputs
    vector = np.empty((4,) * size)
    for letters in np.ndindex(vector.shape):
        label = "".join("IXYZ"[letter] for letter in reversed(letters))
        vector[letters] = DensityMatrix(state).expectation_value(Pauli(label)).real
    operands = []
    for injection, setting in enumerate(codes):
        turned = vector
        for qubit, code in enumerate(setting):
            turned = np.moveaxis(np.tensordot(TRANSFERS[code], turned, (1, qubit)), 0, qubit)
        operands += [turned, [injection * size + qubit for qubit in range(size)]]
    outcomes = range(codes.size, codes.size + len(array.records))
    for outcome, block in zip(outcomes, array.records, strict=True):
        axes = [injection * size + q for injection in range(len(codes)) for q in block.inputs]
        operands += [block.response.reshape(-1, *(4,) * len(axes)), [outcome, *axes[::-1]]]
    return np.einsum(*operands, outcomes[::-1], optimize=True).ravel()


def check_against_records(placement, circuit, taps):
    experiment, array = placement.experiment, placement.experiment.reservoir
    settings = array.draw_settings(1, 1, np.random.default_rng(len(taps)))
    state = oracle.prepared_state(circuit.assign_parameters([0.9] * circuit.num_parameters), taps)
    expected = recorded_probabilities(array, state, settings[0, 0])
    for copy in placement.copies:
        whole = copy.unscheduled.assign_parameters(experiment.values(copy.unscheduled, settings)[0])
        measured = [whole.find_bit(e.qubits[0]).index for e in whole.data if e.name == "measure"]
        final = oracle.evolve(DensityMatrix.from_label("0" * whole.num_qubits), whole)
        np.testing.assert_allclose(final.probabilities(measured), expected, atol=1e-9)
    whole, target = placement.circuit(), placement.chip.target
    for entry in whole.data:
        on = tuple(whole.find_bit(qubit).index for qubit in entry.qubits)
        assert entry.name == "barrier" or target.instruction_supported(entry.name, on)


def after_first_source(placement):
    """Return the seconds from the first barrier to the end of a shot."""
    copy = placement.copies[0]
    rest = copy.circuit.copy()
    rest.data = list(dropwhile(lambda entry: entry.name != "barrier", rest.data))
    return rest.estimate_duration(copy.target)


RING, ALL = [*pairwise(range(4)), (0, 3)], list(combinations(range(4), 2))
OWN = qelm.reservoir_array(2, block=qelm.haar_reservoir(1, num_inputs=2, injections=2, seed=1))
SMALL = {
    "pair": (bell(2), "Fez", trotter(4, 1), [2, 1]),
    "pair and single": (bell(3), "Sherbrooke", trotter(4, 1), [2, 0, 1]),
    "line": (bell(2), "ManilaV2", trotter(3, 1), [0, 1]),
    "moved": (bell(1), "ManilaV2", trotter(4, 1), [1]),
    "ring": (bell(2), "Fez", trotter(4, 1, RING), [0, 2]),
    "direct, all to all": (qelm.reservoir_array(3), "LimaV2", trotter(4, 1, ALL), [3, 0, 1]),
    "own block": (OWN, "Fez", trotter(4, 1), [3, 0]),
}


@pytest.mark.parametrize(("array", "device", "circuit", "taps"), SMALL.values(), ids=SMALL)
def test_a_placed_array_gives_the_probabilities_of_its_records(array, device, circuit, taps):
    placement, calibration = placed(array, device, (circuit, taps))
    check_against_records(placement, circuit, taps)
    check_against_records(calibration, calibration.experiment.preparation.circuit, range(len(taps)))
    assert placement.experiment.reservoir == calibration.experiment.reservoir
    assert placement.layout == calibration.layout
    assert placement.physical_gates == calibration.physical_gates
    assert after_first_source(placement) == pytest.approx(after_first_source(calibration))
