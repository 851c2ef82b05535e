import json

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit import qasm3
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, PassManager, generate_preset_pass_manager
from qiskit.transpiler.passes import RemoveBarriers

import qelm_qiskit as qelm
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.cli import main
from qelm_qiskit.hardware import submitting
from tests.placement.circuits import snapshot, trotter

RESERVOIR = qelm.random_reservoir(2, injections=2, seed=1)
CHAIN = [4, 5, 6, 7, 8, 9]


def own(width=6, fed=(3,)):
    return qelm.Preparation(trotter(width, 2), fed, [0.8])


def plan(states=None, **options):
    return qelm.plan(RESERVOIR, states or own(), shots=100, backend=snapshot("Fez"), **options)


def manager(backend=None, qubits=CHAIN, **options):
    backend = backend or snapshot("Fez")
    return generate_preset_pass_manager(
        0, backend, initial_layout=qubits, seed_transpiler=1, **options
    )


def test_the_nodes_are_found_beside_an_initial_layout():
    planned = plan([own(), own(4)], initial_layout=CHAIN)
    assert planned.layout[:2] == (7, 17)
    assert set(planned.qubits[0]) == {*CHAIN, *planned.layout}
    assert (planned.routing_gates, planned.max_copies) == (0, 1)


def test_the_plan_shows_the_gates_that_routing_added():
    straight, crossed = plan(initial_layout=CHAIN), plan(initial_layout=[5, 9, 6, 7, 8, 4])
    added = crossed.two_qubit_gates - straight.two_qubit_gates
    assert crossed.routing_gates == crossed.to_json()["routing_gates"] == added > 0
    assert f"{added} of those gates" in str(crossed)


@pytest.mark.parametrize("options", [{}, {"scheduling_method": "alap"}])
def test_a_pass_managers_gates_run_as_they_are_and_the_reservoir_stays(options):
    def pulses(circuit):
        return [on for entry, on in located(circuit) if entry.name == "sx" and on == (5,)]

    planned = plan(pass_manager=manager(**options))
    assert set(planned.qubits[0]) == {*CHAIN, *planned.layout}
    assert pulses(planned.circuit) == 2 * pulses(manager().run(own().circuit))
    usual = plan(layout=planned.layout)
    assert planned._placement.physical_gates == usual._placement.physical_gates


@pytest.mark.parametrize("choice", ["initial layout", "placing manager", "logical manager"])
def test_the_state_is_the_same_whoever_lays_it_out(choice):
    backend = GenericBackendV2(8, coupling_map=CouplingMap.from_ring(8), noise_info=False)
    options = {
        "initial layout": {"initial_layout": [3, 0, 2, 1]},
        "placing manager": {"pass_manager": manager(backend, [3, 0, 2, 1])},
        "logical manager": {"pass_manager": PassManager(RemoveBarriers())},
    }[choice]
    reservoir, inputs = qelm.random_reservoir(1, num_inputs=2, injections=2, seed=1), own(4, [3, 0])
    data = qelm.run(reservoir, inputs, shots=None, backend=backend, **options)
    ideal = qelm.run(reservoir, inputs.states, shots=None)
    np.testing.assert_allclose(data.frequencies, ideal.frequencies, atol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial_layout": [1, 2, 3]}, "must list 6 different"),
        ({"initial_layout": [1, 1, 2, 3, 4, 5]}, "must list 6 different"),
        ({"initial_layout": [1, 2, 3, 4, 5, 200]}, "from 0 to 155"),
        ({"initial_layout": CHAIN, "layout": [3, 4, 5]}, r"got \[4, 5\] in both"),
        ({"initial_layout": CHAIN, "copies": 2}, "copies must be 1"),
        ({"initial_layout": [1], "states": ["0"]}, "circuit of your own"),
        ({"initial_layout": CHAIN, "pass_manager": manager}, "got both"),
        ({"pass_manager": lambda: manager(snapshot("Sherbrooke"))}, "has no ecr"),
    ],
)
def test_choices_that_cannot_be_met_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        plan(**{name: value() if callable(value) else value for name, value in options.items()})


@pytest.mark.parametrize("name", ["initial_layout", "pass_manager"])
def test_an_interrupted_folder_resumes_on_the_chosen_qubits(name, tmp_path, monkeypatch):
    backend = snapshot("ManilaV2")
    chosen = {name: [4, 3, 2] if name == "initial_layout" else manager(backend, [4, 3, 2])}

    def run(**options):
        return qelm.run(RESERVOIR, own(3, [1]), shots=50, seed=1, backend=backend, **options)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(submitting, "_simulate", interrupt)
        run(folder=tmp_path, **chosen)
    with pytest.raises(ValueError, match=f"holds one with {name}"):
        run(folder=tmp_path)
    np.testing.assert_array_equal(run(folder=tmp_path, **chosen).counts, run(**chosen).counts)


def test_the_command_line_takes_an_initial_layout(tmp_path):
    file = tmp_path / "chain.qasm"
    file.write_text(qasm3.dumps(trotter(3, 1).assign_parameters([0.8])))
    arguments = ["plan", "--backend", "fake_manila", "--nodes", "1", "--json"]
    arguments += ["--input-circuit", str(file), "--input-qubits", "0", "--initial-layout", "2,3,4"]
    figures = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert (figures["qubits"], figures["routing_gates"]) == ([[2, 1, 3, 4]], 0)
