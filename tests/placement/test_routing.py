from itertools import combinations, pairwise

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix, partial_trace
from qiskit.transpiler import CouplingMap

import qelm_qiskit as qelm
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.hardware.limits import check_runs_on
from qelm_qiskit.placement.chip import Chip
from tests import oracle
from tests.placement.circuits import (
    feeding,
    first_preparation,
    own_nodes,
    snapshot,
    trotter,
    two_qubit_gates,
)
from tests.placement.single import place


def line_reservoir(inputs):
    return qelm.random_reservoir(2, num_inputs=inputs, injections=2, seed=1)


def gates_over_plain(circuit, placement, backend):
    check_runs_on(placement.circuit(), backend, Chip(backend.target))
    plain = transpile(circuit, backend, seed_transpiler=1)
    return two_qubit_gates(first_preparation(placement.copies[0])) / two_qubit_gates(plain)


def reduced(circuit, qubits):
    """Return the state of some qubits, with the first of them as qubit 0."""
    order = [*qubits, *(qubit for qubit in range(circuit.num_qubits) if qubit not in qubits)]
    moved = QuantumCircuit(circuit.num_qubits).compose(circuit, np.argsort(order).tolist())
    return partial_trace(DensityMatrix(moved), range(len(qubits), len(order))).data


@pytest.mark.parametrize(
    ("device", "circuit", "fed"),
    [
        ("Fez", trotter(8), [3, 5, 4]),
        ("Fez", trotter(50), [0]),
        ("Fez", trotter(30), [29, 0]),
        ("Kingston", efficient_su2(50), [26, 25]),
        ("Sherbrooke", efficient_su2(20), [9]),
    ],
)
@pytest.mark.parametrize("trained_first", [False, True])
def test_a_chain_costs_what_plain_transpile_does(device, circuit, fed, trained_first):
    backend, reservoir, layout = snapshot(device), line_reservoir(len(fed)), None
    if trained_first:
        states = qelm.random_states(1, num_qubits=len(fed), kind="pure", seed=1)
        layout = place(Experiment(reservoir, states), backend).layout
    placement = place(feeding(reservoir, circuit, fed), backend, layout)
    assert gates_over_plain(circuit, placement, backend) <= 1.1
    assert len(placement.copies[0].qubits) >= circuit.num_qubits + 2


def test_a_chain_is_as_quick_as_plain_transpile_and_on_qubits_as_good():
    backend, circuit = snapshot("Fez"), trotter(40)
    placement = place(feeding(line_reservoir(1), circuit, [20]), backend)
    plain = transpile(circuit, backend, seed_transpiler=1)
    error = sum(
        backend.target[entry.name][tuple(plain.find_bit(q).index for q in entry.qubits)].error
        for entry in plain.data
    )
    assert placement.routing_gates == 0
    assert placement.preparation_time < 1.1 * plain.estimate_duration(backend.target)
    assert placement.copies[0].preparation_error < 1.1 * error


@pytest.mark.parametrize(
    "links",
    [
        [*pairwise(range(12)), (0, 11)],
        [*pairwise(range(5)), *pairwise(range(5, 10)), *((q, q + 5) for q in range(5))],
        list(combinations(range(8), 2)),
    ],
    ids=["ring", "ladder", "all to all"],
)
def test_other_shapes_stay_near_plain_transpile(links):
    backend, circuit = snapshot("Fez"), trotter(1 + max(map(max, links)), 2, links)
    placement = place(feeding(line_reservoir(2), circuit, [1, 2]), backend)
    assert gates_over_plain(circuit, placement, backend) <= 1.2
    made = two_qubit_gates(first_preparation(placement.copies[0]))
    assert placement.routing_gates == 2 * (made - two_qubit_gates(circuit.decompose("rzz")))


def test_a_chain_leaves_a_layout_that_lies_in_a_dead_end():
    backend, circuit = snapshot("Pittsburgh"), efficient_su2(50)
    experiment = feeding(line_reservoir(3), circuit, [24, 25, 26])
    placement = place(experiment, backend, layout=[143, 136, 123, 124, 125])
    # The one way out is 6 links from the nearest input, and the three fed qubits follow it in.
    assert placement.routing_gates <= 2 * 3 * (3 * (6 + 3))


@pytest.mark.parametrize("seed", range(8))
def test_the_inputs_hold_the_right_state_in_the_right_order(seed):
    rng = np.random.default_rng(seed)
    width, inputs = int(rng.integers(3, 6)), int(rng.integers(1, 4))
    circuit = random_circuit(width, 3, max_operands=3, seed=seed) if seed % 2 else trotter(width, 2)
    circuit.swap(0, width - 1)
    fed = rng.permutation(width)[:inputs].tolist()
    reservoir = line_reservoir(inputs) if seed % 4 < 2 else own_nodes(inputs, range(inputs))
    experiment = feeding(reservoir, circuit, fed)
    backend = snapshot(["Fez", "Sherbrooke", "GuadalupeV2"][seed % 3])
    placement = place(experiment, backend)
    check_runs_on(placement.circuit(), backend, Chip(backend.target))
    made = first_preparation(placement.copies[0])
    nodes = made.qubits[inputs : reservoir.num_qubits]
    narrow = QuantumCircuit([qubit for qubit in made.qubits if qubit not in nodes])
    narrow.data = made.assign_parameters(experiment.values(made)[0]).data
    wanted = reduced(circuit.assign_parameters(experiment.inputs.values[0]), fed)
    np.testing.assert_allclose(reduced(narrow, range(inputs)), wanted, atol=1e-7)


@pytest.mark.parametrize(
    ("reservoir", "layout"),
    [(line_reservoir(2), None), (own_nodes(2, [0, 1]), None), (own_nodes(2, [1]), [0, 5, 8])],
)
def test_a_routed_run_without_noise_gives_the_ideal_probabilities(reservoir, layout):
    backend = GenericBackendV2(9, coupling_map=CouplingMap.from_grid(3, 3), noise_info=False)
    circuit = trotter(4, 1, [(0, 1), (1, 2), (0, 2), (2, 3)]).assign_parameters([0.9])
    inputs = qelm.Preparation(circuit, [3, 0])
    data = qelm.run(reservoir, inputs, shots=None, backend=backend, layout=layout)
    wanted = oracle.probabilities(reservoir, reduced(circuit, [3, 0])[None])
    np.testing.assert_allclose(data.frequencies, wanted, atol=1e-7)


def test_placement_repeats_itself_also_from_its_own_layout():
    backend = snapshot("Fez")
    experiment = feeding(own_nodes(2, [0, 1]), trotter(9, 2, [*pairwise(range(9)), (2, 6)]), [4, 5])
    first = place(experiment, backend)
    for layout in (None, first.layout):
        assert place(experiment, backend, layout).circuit() == first.circuit()


@pytest.mark.parametrize(
    ("with_node", "fed", "swaps"),
    [
        ([], [11, 0, 6], 0),
        ([1], [4, 5, 6], 0),
        ([0, 1], [2, 8], 0),
        # Only every second qubit of a chain has a free neighbour, so adjacent inputs spread out.
        ([0, 1], [5, 6], 1),
        ([0, 1, 2], [4, 5, 6], 2),
        ([0, 1, 2, 3], [8, 9, 10, 11], 4),
    ],
)
def test_parts_that_share_no_gate_are_placed_apart(with_node, fed, swaps):
    reservoir = own_nodes(len(fed), with_node, injections=1)
    placement = place(feeding(reservoir, trotter(20), fed), snapshot("Fez"))
    assert swaps <= placement.routing_gates <= 3 * swaps


def test_a_layout_must_be_connected_only_within_each_part():
    backend, experiment = snapshot("ManilaV2"), Experiment(own_nodes(2, [0, 1]), ["01"])
    assert place(experiment, backend, [1, 2, 0, 3]).routing_gates == 0
    with pytest.raises(ValueError, match=r"\[2, 4\] are not so joined"):
        place(experiment, backend, [1, 2, 0, 4])
    assert place(experiment, backend, [1, 2, 3, 4]).routing_gates > 0


def test_a_routed_step_keeps_the_gates_that_stored_readouts_name():
    step = QuantumCircuit(4)
    for a, b in [(0, 3), (1, 2), (0, 2), (3, 1), (0, 1)]:
        step.ry(0.1 + a, a)
        step.cx(a, b)
    experiment = feeding(qelm.Reservoir(step, injections=2), trotter(3), [1])
    assert place(experiment, snapshot("Fez"), [2, 3, 16, 4]).physical_gates == "c79572f546266ab1"


def test_each_link_gets_its_own_kind_of_gate():
    backend = snapshot("CairoV2")
    circuit = place(feeding(line_reservoir(2), trotter(12, 1), [5, 6]), backend).circuit()
    assert {"cx", "ecr"} <= set(circuit.count_ops())
    check_runs_on(circuit, backend, Chip(backend.target))


def test_a_chip_broken_into_equal_loops_always_gives_the_same_layout():
    reservoir, backend = qelm.random_reservoir(2, injections=2, seed=1), snapshot("Cusco")
    plans = (qelm.plan(reservoir, ["0"], shots=1, backend=backend) for _ in range(12))
    assert len({tuple(planned.layout) for planned in plans}) == 1
