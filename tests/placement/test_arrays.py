from itertools import combinations, dropwhile, pairwise
from warnings import catch_warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix, Pauli
from qiskit.transpiler import CouplingMap, QubitProperties, generate_preset_pass_manager
from qiskit_ibm_runtime.fake_provider import FakeFez

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.placement import BlocksDoNotFitError
from qelm_qiskit.placement.placing import place_together
from qelm_qiskit.quantum.settings import TRANSFERS
from tests import oracle
from tests.placement.circuits import snapshot, trotter, two_qubit_gates
from tests.placement.single import place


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
    codes = array.draw_settings(1, 1, np.random.default_rng(len(taps)))
    state = oracle.prepared_state(circuit.assign_parameters([0.9] * circuit.num_parameters), taps)
    expected = recorded_probabilities(array, state, codes[0, 0])
    for copy in placement.copies:
        whole = copy.unscheduled.assign_parameters(experiment.values(copy.unscheduled, codes)[0])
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


def test_neighbours_share_a_block_only_where_they_lack_a_node_of_their_own():
    taps = range(5, 25)
    for device, blocks, gates in (("Fez", 11, 6.5), ("Boston", 11, 6.5), ("Nighthawk", 20, 3)):
        with catch_warnings(action="ignore"):  # Nighthawk's figures are made up, and it says so.
            placement, calibration = placed(bell(20), device, (trotter(40, 1), taps))
        assert placement.routing_gates == 0
        assert len(placement.experiment.reservoir.blocks) in (blocks, blocks - 1)
        assert two_qubit_gates(calibration.copies[0].circuit) <= gates * len(taps)


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 23), min_size=1, max_size=12, unique=True))
def test_any_taps_of_a_chain_take_one_swap_at_most_and_repeat_on_their_layout(taps):
    source = (trotter(24, 1), taps)
    placement = placed(bell(len(taps)), "Kingston", source)[0]
    assert placement.routing_gates <= 2 * 3 * len(taps)
    for array in (bell(len(taps)), placement.experiment.reservoir):
        again = placed(array, "Kingston", source, layout=placement.layout)[0]
        assert again.experiment.reservoir == placement.experiment.reservoir
        assert again.copies[0].qubits == placement.copies[0].qubits
        assert again.physical_gates == placement.physical_gates


def test_an_array_without_nodes_is_measured_where_routing_leaves_it():
    circuit = trotter(6, 1, list(combinations(range(6), 2)))
    orders = ([0, 1, 2, 3, 4, 5], [4, 0, 5, 2, 1, 3])
    gates = [placed(qelm.reservoir_array(6), "Fez", (circuit, o))[0].routing_gates for o in orders]
    one = placed(qelm.reservoir_array(1), "Fez", (circuit, [2]))[0]
    assert gates == [one.routing_gates] * 2


def test_a_chain_that_nearly_fills_the_chip_is_not_routed():
    placement = placed(qelm.reservoir_array(100), "Kingston", (trotter(100, 1), range(100)))[0]
    assert placement.routing_gates == 0


def test_a_qubit_that_reads_out_badly_is_not_tapped():
    backend, array = FakeFez(), qelm.reservoir_array(6)
    experiment = ArrayExperiment(array, qelm.Preparation(trotter(6, 1), range(6), [[0.9]]))
    qubit = place(experiment, backend).layout[2]
    backend.target["measure"][qubit,].error = 0.2
    assert qubit not in place(experiment, backend).layout


def test_several_sources_and_copies_share_their_blocks():
    sources = [(trotter(4, 2), [1, 2]), (trotter(3, 1), [2, 0])]
    placements = placed(bell(2), "Fez", *sources, copies=2)
    assert len({(p.layout, p.physical_gates, p.experiment.reservoir) for p in placements}) == 1
    for placement, source in zip(placements, sources, strict=False):
        assert len(placement.copies) == 2
        check_against_records(placement, *source)
        assert after_first_source(placement) == pytest.approx(after_first_source(placements[-1]))


def test_a_circuit_stays_on_the_qubits_that_the_user_chose():
    source, row = (trotter(4, 1), [1, 2]), [22, 23, 24, 25]
    manager = generate_preset_pass_manager(1, snapshot("Fez"), initial_layout=row)
    for options in ({"initial_layout": row}, {"pass_manager": manager}):
        placement = placed(bell(2), "Fez", source, **options)[0]
        assert placement.layout[:2] == (23, 24) and placement.routing_gates == 0
        check_against_records(placement, *source)


@pytest.mark.parametrize(("device", "width"), [("Fez", 50), ("ManilaV2", 3)])
def test_too_many_blocks_are_refused_with_a_number_that_fits(device, width):
    with pytest.raises(BlocksDoNotFitError, match="Tap at most") as refusal:
        placed(bell(width), device, (trotter(width, 1), range(width)))
    fitting = refusal.value.fitting
    assert width / 2 < fitting < width and f" {fitting} " in str(refusal.value)
    assert placed(bell(fitting), device, (trotter(width, 1), range(fitting)))[0].routing_gates == 0


FRESH = {
    "side by side": (bell(3), "Miami", trotter(3, 1), [2, 0, 1]),
    "heavy-hex": (bell(2), "Fez", trotter(2, 1), [1, 0]),
    "own block": (
        qelm.reservoir_array(2, block=qelm.haar_reservoir(1, injections=2, seed=1)),
        "Berlin",
        trotter(2, 1),
        [1, 0],
    ),
}


@pytest.mark.parametrize(("array", "device", "circuit", "taps"), FRESH.values(), ids=FRESH)
def test_an_array_on_fresh_qubits_keeps_its_records(array, device, circuit, taps):
    placement, calibration = placed(array, device, (circuit, taps), reset="none")
    assert "reset" not in placement.circuit().count_ops()
    assert placement.experiment.reservoir == array
    check_against_records(placement, circuit, taps)
    check_against_records(calibration, calibration.experiment.preparation.circuit, range(len(taps)))
    assert after_first_source(placement) == pytest.approx(after_first_source(calibration))


def test_two_long_chains_lie_side_by_side_without_routing():
    placement = placed(bell(8), "Miami", (trotter(40, 1), range(10, 18)), reset="none")[0]
    assert placement.routing_gates == 0


def test_gates_repeat_on_a_device_whose_links_differ_in_their_gates():
    digests = {
        placed(bell(1), "CairoV2", (trotter(1, 1), [0]), layout=[7, 6])[0].physical_gates
        for _ in range(10)
    }
    assert len(digests) == 1


@pytest.mark.parametrize("copies", [1, 2])
def test_calibration_takes_out_the_noise_of_a_move(copies):
    """Only the links are noisy, and the circuit's own gates on them leave its qubits alone."""
    device = GenericBackendV2(
        57, ["cz", "rz", "sx", "x"], coupling_map=CouplingMap.from_heavy_hex(5), seed=1
    )
    device.target.qubit_properties = [QubitProperties(1e3, 1e3, 5e9)] * 57
    for name in ("cz", "sx", "x", "measure"):
        for listed in device.target[name].values():
            listed.error = 0.01 * (name == "cz")
    turned = QuantumCircuit(7)
    turned.ry(1.0, range(7))
    chain = QuantumCircuit(7)
    chain.cz(range(6), range(1, 7))
    chain.barrier()
    chain.compose(turned, inplace=True)
    inputs = [qelm.Preparation(circuit, [1, 4]) for circuit in (chain, turned)]
    options = {"shots": 100_000, "backend": device, "copies": copies}
    assert qelm.plan(bell(2), inputs, **options).routing_gates == 6
    data = qelm.run(bell(2), inputs, seed=1, **options)
    targets = [qelm.subsystem(qelm.purity, [tap]) for tap in (0, 1)]
    values, errors = qelm.train(data, targets).predict(data, return_std=True)
    # Each of a tapped qubit's two gates shrinks its Bloch vector by 4/3 of their error.
    lengths = np.array([[(1 - 0.04 / 3) ** 2], [1]])
    assert (np.abs(values - (1 + lengths**2) / 2) < 4 * errors).all() and errors.max() < 0.004
