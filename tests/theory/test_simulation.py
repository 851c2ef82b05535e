import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector

import qelm_qiskit as qelm
from qelm_qiskit.theory.simulation import state_routes
from qelm_qiskit.theory.step import Step
from tests import oracle


def assert_all_routes_agree(reservoir, states):
    step, expected = Step(reservoir), oracle.probabilities(reservoir, states)
    for route in state_routes(step, states, len(states)):
        found = np.concatenate(list(route.compute()(states)))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    inputs=st.integers(1, 2),
    nodes=st.integers(1, 5),
    injections=st.integers(1, 3),
    measure=st.sampled_from(["all", "nodes"]),
    kind=st.sampled_from(["pure", "mixed"]),
    seed=st.integers(0, 2**31),
)
def test_every_route_matches_density_matrix(inputs, nodes, injections, measure, kind, seed):
    circuit = random_circuit(inputs + nodes, 4, max_operands=min(3, inputs + nodes), seed=seed)
    injections = min(injections, 2) if inputs + nodes > 5 else injections
    reservoir = qelm.Reservoir(circuit, num_inputs=inputs, injections=injections, measure=measure)
    assert_all_routes_agree(
        reservoir, qelm.random_states(2, num_qubits=inputs, kind=kind, seed=seed)
    )


@pytest.mark.parametrize("measure", ["all", "nodes"])
def test_every_route_handles_a_step_that_resets(measure):
    circuit = oracle.resetting_step()
    circuit.reset(2)
    circuit.cry(0.5, 0, 2)
    reservoir = qelm.Reservoir(circuit, injections=3, measure=measure)
    assert_all_routes_agree(reservoir, qelm.random_states(3, seed=1))


def test_a_povm_of_many_injections():
    reservoir, states = (
        qelm.random_reservoir(1, injections=40, seed=1),
        qelm.random_states(2, seed=1),
    )
    found = qelm.effective_povm(reservoir).probabilities(states)
    np.testing.assert_allclose(found, oracle.probabilities(reservoir, states), atol=1e-10)


def test_many_injections():
    reservoir, states = (
        qelm.random_reservoir(2, injections=200, seed=1),
        qelm.random_states(2, seed=1),
    )
    found = qelm.run(reservoir, states, shots=None).frequencies
    np.testing.assert_allclose(found, oracle.probabilities(reservoir, states), atol=1e-10)


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_one_injection_into_15_nodes_needs_no_unitary():
    reservoir, states = qelm.random_reservoir(15, reps=2, seed=1), ["r", "0", "+", "1", "-", "l"]
    data, peak = peak_bytes(lambda: qelm.run(reservoir, states, shots=None))
    expected = Statevector.from_label("0" * 15 + "r").evolve(reservoir.circuit)
    np.testing.assert_allclose(
        data.frequencies[0], expected.probabilities([*range(1, 16), 0]), atol=1e-12
    )
    assert peak < 50e6


def test_memory_stays_near_that_of_the_counts():
    reservoir, states = (
        qelm.random_reservoir(6, injections=3, seed=1),
        qelm.random_states(20_000, seed=1),
    )
    data, peak = peak_bytes(lambda: qelm.run(reservoir, states, seed=1))
    assert peak < 2 * data.counts.nbytes
