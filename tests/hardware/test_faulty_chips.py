"""Broken and uncalibrated qubits and gates, and the choice of the reset."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.circuit import MidCircuitReset

import qelm_qiskit as qelm
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.hardware import limits
from qelm_qiskit.placement.chip import Chip
from tests import oracle
from tests.hardware.experiment import RESERVOIR, STATES, submit


def line(size, gates=("cz",)):
    links = CouplingMap.from_line(size)
    return GenericBackendV2(size, [*gates, "rz", "sx", "x"], coupling_map=links, seed=4)


def set_error(backend, name, qubits, error):
    for on in {qubits, qubits[::-1]}:
        entry = InstructionProperties(backend.target[name][on].duration, error)
        backend.target.update_instruction_properties(name, on, entry)


def plan(backend, reservoir=RESERVOIR, **settings):
    return qelm.plan(reservoir, STATES, shots=100, backend=backend, **settings)


def gates_on(planned, name):
    return {frozenset(qubits) for entry, qubits in located(planned.circuit) if entry.name == name}


def test_a_broken_rzz_is_replaced_by_the_cz_of_its_link():
    step = QuantumCircuit(3)
    step.ry(0.8, range(3))
    step.barrier()
    step.rzz(0.7, 0, 1)
    step.rzz(1.1, 1, 2)
    step.barrier()
    step.rx(0.5, range(3))
    reservoir, backend = qelm.Reservoir(step), line(5, ("cz", "rzz"))
    set_error(backend, "rzz", (1, 2), 0.003)
    set_error(backend, "rzz", (2, 3), 1.0)
    planned = plan(backend, reservoir, layout=[1, 2, 3])
    assert gates_on(planned, "rzz") == {frozenset({1, 2})}
    data = qelm.run(reservoir, STATES, shots=None, backend=backend, layout=[1, 2, 3])
    np.testing.assert_allclose(data.frequencies, oracle.probabilities(reservoir, STATES), atol=0.03)

    by_hand = QuantumCircuit(5)
    by_hand.rzz(0.3, 2, 3)
    with pytest.raises(ValueError, match=r"link \[2, 3\] as faulty for rzz"):
        limits.check_runs_on(by_hand, backend, Chip(backend.target))


@pytest.mark.parametrize("broken", [(1, 2), (2, 1)])
def test_an_rzz_that_works_in_one_direction_is_turned_that_way(broken):
    step, backend = QuantumCircuit(2), line(3, ("cz", "rzz"))
    step.rzz(0.7, 0, 1)
    backend.target["rzz"][broken].error, backend.target["rzz"][broken[::-1]].error = 1.0, 0.003
    planned = plan(backend, qelm.Reservoir(step), layout=[1, 2])
    assert [on for entry, on in located(planned.circuit) if entry.name == "rzz"] == [broken[::-1]]


def test_a_working_rzz_does_not_hide_a_broken_cz():
    backend = line(8, ("cz", "rzz"))
    best = tuple(plan(backend).layout)
    set_error(backend, "rzz", best, 1e-6)
    set_error(backend, "cz", best, 1.0)
    planned = plan(backend)
    assert frozenset(best) not in gates_on(planned, "cz") | gates_on(planned, "rzz")


def test_qubits_without_calibration_attract_no_layout():
    backend = line(10)
    best = plan(backend).layout
    unknown = range(6, 10) if max(best) < 5 else range(4)
    for qubit in unknown:
        for name in ("measure", "sx", "x"):
            set_error(backend, name, (qubit,), None)
        if qubit + 1 in unknown:
            set_error(backend, "cz", (qubit, qubit + 1), None)
    assert not set(plan(backend).layout) & set(unknown)


@pytest.mark.parametrize(("error", "helps"), [(0.03, True), (0.21, False)])
def test_a_copy_is_used_only_if_it_lowers_the_error(error, helps):
    backend, states = line(12), qelm.random_states(200, seed=1)
    reservoir = qelm.random_reservoir(2, injections=2, reps=3, seed=2)
    layouts = [(1, 2, 3), (8, 9, 10)]
    backend.target.update_instruction_properties("sx", (11,), InstructionProperties(3e-8, 1.0))
    for qubit in range(5, 11):
        set_error(backend, "measure", (qubit,), error)
    assert plan(backend, reservoir, copies="max").copies == 1 + helps

    def variance(layout):
        """That of the unbiased estimates of the Paulis, for one execution."""
        p = qelm.run(reservoir, states, shots=None, backend=backend, layout=layout).frequencies
        scale, labels = p.mean(axis=0) ** 0.5, qelm.target_values(["X", "Y", "Z"], states)
        response = np.linalg.lstsq(np.c_[labels, np.ones(len(p))], p / scale)[0][:3]
        return np.trace(np.linalg.inv(response @ response.T)) / len(layout)

    assert (variance(layouts) < variance(layouts[:1])) == helps


@pytest.fixture
def quick():
    """A small device with reset_2."""
    backend = line(4)
    entries = {(qubit,): InstructionProperties(2000 * backend.dt) for qubit in range(4)}
    backend.target.add_instruction(MidCircuitReset(), entries)
    return backend


def test_reset_2_is_the_default_where_it_can_run(quick):
    assert plan(quick).circuit.count_ops().keys() & {"reset", "reset_2"} == {"reset_2"}
    assert qelm.run(RESERVOIR, STATES, backend=quick).provenance.reset == "reset_2"
    sampled = qelm.run(RESERVOIR, STATES, shots=10, backend=quick, sampler=AerSampler())
    assert sampled.provenance.reset == plan(line(4)).layout.reset == "reset"
    assert plan(quick, qelm.random_reservoir(1, seed=1)).layout.reset == "reset"


@pytest.mark.parametrize("reset", ["reset", "reset_2"])
def test_a_stored_layout_or_folder_keeps_its_reset(quick, folder, tmp_path, reset):
    submit(quick, folder, reset=reset)
    submit(quick, folder)
    other = "reset_2" if reset == "reset" else "reset"
    with pytest.raises(ValueError, match=f"with reset '{reset}', not '{other}'"):
        submit(quick, folder, reset=other)
    qelm.collect(folder).save(tmp_path / "data.npz")
    record = qelm.Dataset.load(tmp_path / "data.npz").provenance
    # Earlier files name the reset only beside the layout.
    earlier = record.to_json()
    del earlier["layout_settings"]["reset"]
    for layout in (record.layout, qelm.Provenance.from_json(earlier).layout):
        later = qelm.run(RESERVOIR, STATES, backend=quick, layout=layout)
        assert record.difference(later.provenance) is None
    changed = qelm.run(RESERVOIR, STATES, backend=quick, layout=record.layout, reset=other)
    assert f"reset='{other}'" in record.difference(changed.provenance)


@pytest.mark.parametrize(
    "options",
    [
        {"twirling": {"enable_gates": True, "strategy": "all"}},
        {"dynamical_decoupling": {"enable": True, "skip_reset_qubits": False}},
    ],
)
def test_the_runtime_may_not_add_gates_on_a_dead_qubit(server, service, folder, options):
    def kill(properties):
        for gate in properties["gates"]:
            if gate["qubits"] == [4] and gate["gate"] in ("sx", "x"):
                gate["parameters"][0]["value"] = 1.0

    settings = {"layout": [1, 0], "options": options}
    server.on_submit.append((False, 409))
    with pytest.raises(RuntimeError, match="refused"):
        submit(service.backend("ibm_manila"), folder, **settings)
    server.calibrate = kill
    later = service.backend("ibm_manila")
    for place in (folder, folder / "new"):
        with pytest.raises(ValueError, match=r"only where they work.*qubits \[4\] as faulty"):
            submit(later, place, **settings)
    assert not server.jobs
    usual = {"twirling": {"enable_gates": True}, "dynamical_decoupling": {"enable": True}}
    assert plan(later, options=usual).jobs == 1
