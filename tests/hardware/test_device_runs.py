"""The real IBM client against the loopback server, when nothing goes wrong."""

import json
import socket

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import real_amplitudes
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import Batch, SamplerV2

import qelm_qiskit as qelm
from qelm_qiskit.hardware import limits
from tests import oracle
from tests.hardware import processes
from tests.hardware.experiment import (
    RESERVOIR,
    SHOTS,
    STATES,
    assert_exact,
    assert_paid_once,
    submit,
)
from tests.hardware.server import MEASURED_AT

DECOUPLE = {"dynamical_decoupling": {"enable": True}}
TWIRL = {"twirling": {"enable_gates": True, "enable_measure": True}}


def test_other_addresses_are_refused():
    with socket.create_server(("127.0.0.1", 0)) as other, socket.socket() as client:  # noqa: SIM117
        with pytest.raises(SystemExit, match="may not reach"):
            client.connect(other.getsockname())


def test_each_job_holds_every_state_in_an_order_of_its_own(server, device, folder, three_jobs):
    reservoir, states = (
        qelm.random_reservoir(2, injections=2, seed=3),
        qelm.random_states(9, seed=4),
    )
    data = qelm.run(reservoir, states, shots=400, backend=device, folder=folder, seed=1)
    assert_exact(data, reservoir, states)
    assert (data.shots == 400).all()
    planned = qelm.plan(reservoir, states, shots=400, backend=device)
    assert [job.program.shots for job in server.jobs] == list(planned.job_shots) == [134, 133, 133]
    sent = [job.program.items[0].circuit_arguments.tolist() for job in server.jobs]
    assert all(sorted(rows) == sorted(planned.values.tolist()) for rows in sent)
    assert len({str(rows) for rows in [*sent, planned.values.tolist()]}) == 4
    assert server.jobs[0].program.items[0].circuit.count_ops() == planned.circuit.count_ops()
    assert (data.layout, data.provenance.time) == (planned.layout, MEASURED_AT)


def test_a_new_process_collects_and_then_no_network_is_needed(server, device, folder, three_jobs):
    submit(device, folder)
    output = folder.parent / "data.npz"
    assert processes.exit_code(processes.start(processes.collect, server, folder, output)) == 0
    assert_paid_once(server, qelm.Dataset.load(output))
    requests = server.requests
    submit(device, folder)
    assert [job.state for job in qelm.status(folder)] == ["COLLECTED"] * 3
    assert_paid_once(server, qelm.collect(folder))
    assert server.requests == requests


@pytest.mark.parametrize(
    "options",
    [DECOUPLE, TWIRL, {"twirling": {"enable_measure": True}}, TWIRL | DECOUPLE],
    ids=["decoupling", "twirling", "measurement twirling", "all"],
)
def test_runtime_options_with_copies_and_splitting(server, service, folder, options, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXECUTIONS", 1300)
    settings = {"shots": 1000, "backend": service.backend("ibm_guadalupe"), "copies": 2}
    planned = qelm.plan(RESERVOIR, STATES, options=options, **settings)
    data = qelm.run(RESERVOIR, STATES, options=options, folder=folder, seed=1, **settings)
    assert_exact(data)
    assert planned.shots == (1024 if "twirling" in options else 1000)
    assert (data.copy_counts.sum(axis=2) == planned.shots // 2).all()
    assert not np.array_equal(*data.copy_counts)
    assert len(server.jobs) == planned.jobs == 2
    (item,) = server.jobs[0].program.items
    assert item.size() * server.jobs[0].program.shots == planned.executions // 2 <= 1300
    assert hasattr(item, "samplex") == ("twirling" in options)
    pulsed = {
        item.circuit.find_bit(gate.qubits[0]).index for gate in item.circuit if gate.name == "x"
    }
    if "dynamical_decoupling" in options:
        assert {node for _, node in planned.layout} <= pulsed <= set(np.ravel(planned.qubits))
    plain = qelm.run(RESERVOIR, STATES, folder=folder.with_name("plain"), **settings)
    assert "other physical gates" in plain.provenance.difference(data.provenance)


def test_reset_2_reaches_the_device(server, service, folder):
    submit(service.backend("ibm_boston"), folder)
    operations = server.jobs[0].program.items[0].circuit.count_ops()
    assert (operations["reset_2"], operations.get("reset")) == (2, None)
    assert_exact(qelm.collect(folder, service=service))


@pytest.mark.parametrize("rows", [1, 3])
def test_a_preparation_without_parameters(device, folder, rows):
    circuit = QuantumCircuit(2)
    circuit.ry(0.7, 0)
    circuit.cx(0, 1)
    circuit.rx(0.4, 1)
    submit(device, folder, states=qelm.Preparation(circuit, [1], np.empty((rows, 0))))
    data = qelm.collect(folder)
    assert_exact(data, states=[oracle.prepared_state(circuit, [1])] * rows)
    assert (data.shots == SHOTS).all()


def worsen(qubit, name, value):
    def calibrate(properties):
        (entry,) = (entry for entry in properties["qubits"][qubit] if entry["name"] == name)
        entry["value"] = value

    return calibrate


def test_a_later_day_resumes_the_stored_run_and_repeats_its_gates(
    server, service, device, folder, three_jobs
):
    server.on_submit.extend([(True, 200), (False, 409)])
    with pytest.raises(RuntimeError, match="refused"):
        submit(device, folder)
    first = qelm.plan(RESERVOIR, STATES, shots=SHOTS, backend=device)

    server.calibrate = worsen(first.layout[1], "readout_error", 1.0)
    with pytest.raises(ValueError, match=rf"lists qubits \[{first.layout[1]}\] as faulty"):
        submit(service.backend("ibm_manila"), folder)

    server.calibrate = worsen(first.layout[1], "readout_error", 0.4)
    later = service.backend("ibm_manila")
    assert qelm.plan(RESERVOIR, STATES, shots=SHOTS, backend=later).layout != first.layout
    submit(later, folder)
    data = qelm.collect(folder)
    assert_paid_once(server, data)
    assert data.layout == first.layout
    circuits = [job.program.items[0].circuit for job in server.jobs]
    assert circuits[0] == circuits[1] == circuits[2]

    circuit, values = real_amplitudes(2, reps=1), np.random.default_rng(5).uniform(0, 3, (2, 4))
    inputs, other = qelm.Preparation(circuit, [1], values), folder.with_name("test")
    test = qelm.run(RESERVOIR, inputs, shots=700, backend=later, folder=other, layout=data.layout)
    assert data.provenance.difference(test.provenance) is None
    made = [oracle.prepared_state(circuit.assign_parameters(row), [1]) for row in values]
    assert_exact(test, states=made)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shots": 901}, "shots 900, not 901"),
        ({"states": STATES[::-1]}, "other states"),
        ({"reservoir": qelm.random_reservoir(1, injections=2, seed=9)}, "with reservoir"),
        ({"options": DECOUPLE}, "with options"),
        ({"layout": [3, 4]}, r"with layout \(1, 0\)"),
        ({"copies": 2}, "1 copies, not 2"),
        ({"seed": 2}, "another seed"),
        ({"backend": "fake_manila"}, "holds a run on ibm_manila"),
        ({"backend": "ibm_guadalupe"}, "with backend 'ibm_manila'"),
    ],
)
def test_another_experiment_is_refused(server, device, folder, changes, message):
    submit(device, folder, seed=1, layout=[1, 0])
    with pytest.raises(ValueError, match=message):
        submit(**{"backend": device, "folder": folder, **changes})
    assert server.posts == 1


def test_at_most_five_jobs_go_out_in_a_minute(
    server, device, folder, clock, three_jobs, monkeypatch
):
    times, send = [], SamplerV2.run

    def timed(*arguments, **settings):
        clock.sleep(1)
        times.append(clock.now)
        return send(*arguments, **settings)

    monkeypatch.setattr(SamplerV2, "run", timed)
    submit(device, folder / "a")
    submit(device, folder / "b", shots=8 * SHOTS // 3)
    assert len(times) == 11
    assert min(np.subtract(times[5:], times[:-5])) > 60
    assert times[4] - times[0] == 4


def test_unsafe_ways_to_a_device_are_refused(server, service, device, folder):
    for settings in [{}, {"sampler": AerSampler()}]:
        with pytest.raises(ValueError, match="folder must name a directory"):
            qelm.run(RESERVOIR, STATES, backend=device, **settings)
    with pytest.raises(ValueError, match="sampler must not run on an IBM device"):
        qelm.run(RESERVOIR, STATES, sampler=SamplerV2(device))
    with pytest.raises(ValueError, match="dry runs"):
        submit(service.backend("mock_manila"), folder)
    with pytest.raises(ValueError, match="must be open on ibm_manila"):
        submit(device, folder, mode=Batch(service.backend("ibm_guadalupe")))
    with pytest.raises(ValueError, match="each of the 5 rows"):
        submit(device, folder, labels={"angle": [1, 2]})
    submit("fake_manila", folder)
    with pytest.raises(ValueError, match="holds a simulation"):
        submit(device, folder)
    assert server.posts == 0


def test_a_result_from_a_mock_device_is_never_stored(server, device, folder):
    submit(device, folder)
    server.jobs[0].request["backend"] = "mock_manila"
    with pytest.raises(RuntimeError, match="ran on mock_manila"):
        qelm.collect(folder)
    assert not (folder / "counts").exists()


def test_a_shuffled_result_is_not_taken_for_counts(server, service, device, folder, tmp_path):
    submit(device, folder)
    qelm.collect(folder, service=service)
    (tmp_path / "result.json").write_text(json.dumps(server.jobs[0].result))
    with pytest.raises(ValueError, match="shuffled by submit"):
        qelm.read_counts(tmp_path / "result.json")


def test_the_users_tags_travel_with_ours(server, device, folder):
    tags = [f"{number}" * 86 for number in range(7)]
    submit(device, folder, options={"environment": {"job_tags": tags}})
    assert server.jobs[0].request["tags"][:-1] == tags
    for wrong, message in [([*tags, "x"], "more than 7 tags"), (["x" * 87], "86 characters")]:
        with pytest.raises(ValueError, match=message):
            submit(device, folder, options={"environment": {"job_tags": wrong}})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_older_options_class_is_told_from_the_newer(device, folder):
    from qiskit_ibm_runtime.options import SamplerOptions

    with pytest.raises(TypeError, match=r"from qiskit_ibm_runtime\.options_models, got the older"):
        submit(device, folder, options=SamplerOptions())
