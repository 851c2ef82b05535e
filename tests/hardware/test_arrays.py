"""Arrays on IBM's client, and folders with several measurements."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from ibm_quantum_schemas.common import CompressedTensorModel
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import UGate

import qelm_qiskit as qelm
from qelm_qiskit.cli import main
from qelm_qiskit.hardware import limits
from qelm_qiskit.hardware.folder import measurement_folder
from qelm_qiskit.quantum.settings import UNITARIES
from tests.hardware import experiment
from tests.hardware.server import MEASURED_AT
from tests.running.test_arrays import assert_same_shots, flipped, z_values

pytestmark = pytest.mark.filterwarnings("error::qelm_qiskit.QELMWarning")


def made_up_bits(codes, angle, job, shots):
    """Bits `(rows, shots, 40)` that depend on a row's settings and angle, the job and the shot."""
    own = np.hstack([codes[:, 0] & 1, codes[:, 1] >> 1 & 1]).astype(bool)
    noise = np.random.default_rng([job, round(10 * angle)]).random((shots, 40)) < 0.5
    return own[:, None] ^ noise


def answer(job):
    """Give a job a result, reading each row's settings from the angles that were sent."""
    program, data = job.program, []
    for item in program.items:
        names = [parameter.name for parameter in item.circuit.parameters]
        rows = []
        for row in item.circuit_arguments:
            values = dict(zip(names, row, strict=True))
            angles = np.reshape([values[f"qelm_setting[{i}]"] for i in range(120)], (40, 3))
            gates = [UGate(polar, last, first).to_matrix() for first, polar, last in angles]
            codes = np.abs(np.einsum("gij,cij->gc", gates, UNITARIES.conj())).argmax(axis=1)
            number = int(job.id.removeprefix("job"))
            rows += [
                *made_up_bits(codes.reshape(1, 2, 20), values.get("t", 0), number, program.shots)
            ]
        tensor = CompressedTensorModel.from_numpy(np.array(rows)).model_dump()
        data.append({"results": {"meas": tensor}, "metadata": {}})
    sent = job.request["params"]["quantum_program"]
    job.status, job.result = (
        "Completed",
        {
            "schema_version": "v2.0",
            "data": data,
            "metadata": {
                "chunk_timing": [{"start": MEASURED_AT, "stop": MEASURED_AT, "parts": []}]
            },
            **{name: sent[name] for name in ("passthrough_data", "semantic_role")},
        },
    )


def test_a_chain_of_50_qubits_is_interrupted_and_collected_whole(
    server, service, folder, monkeypatch
):
    chain, angle = QuantumCircuit(50), Parameter("t")
    for _ in range(4):
        for qubit in [*range(0, 49, 2), *range(1, 49, 2)]:
            chain.rzz(0.7, qubit, qubit + 1)
        chain.rx(angle, range(50))
    inputs = qelm.Preparation(chain, range(15, 35), [0.3, 0.7])
    array = qelm.reservoir_array(20, injections=2, settings=20)
    arguments = {"shots": 600, "backend": service.backend("ibm_boston"), "folder": folder}
    monkeypatch.setattr(limits, "MAX_EXECUTIONS", 2000)
    server.new_status = "Queued"
    server.on_submit.extend([(True, 200), (False, 400)])
    with pytest.raises(RuntimeError, match="refused share 1"):
        qelm.submit(array, inputs, **arguments)
    answer(server.jobs[0])
    with pytest.warns(qelm.QELMWarning, match="Only 1 of"):
        part = qelm.collect(folder, timeout=0, partial=True)
    # Without a seed, only the folder can give the later jobs the same settings.
    jobs = qelm.submit(array, inputs, **arguments)
    assert len(jobs) == len(server.jobs) > 1
    for job in server.jobs[1:]:
        answer(job)
    data = qelm.collect(folder)

    assert list(data.shots) == [600, 600] and part.shots[0] < 600 and data.states is None
    rows = [(data.single_shots[[0]], 0.3), (data.single_shots[[1]], 0.7), (data.calibration, 0)]
    for shots, value in rows:
        expected = [
            made_up_bits(shots.settings[0, 0], value, number, job.program.shots)
            for number, job in enumerate(server.jobs)
        ]
        found = np.unpackbits(shots.bits[0, 0], axis=-1)[..., ::-1]
        np.testing.assert_array_equal(found, np.concatenate(expected, axis=1))
    properties = arguments["backend"].properties()
    chances = [properties.qubit_property(q, "prob_meas1_prep0")[0] for q in data.layout[:20]]
    np.testing.assert_allclose(data.reset_errors, [chances])


@pytest.mark.parametrize("options", [None, {"twirling": {"enable_measure": True}}])
def test_a_job_with_too_many_rows_gets_fewer_settings(device, folder, monkeypatch, options):
    monkeypatch.setattr(limits, "_MAX_PAYLOAD_BYTES", 1500)
    array = qelm.reservoir_array(2, bases=["ZZ"])
    arguments = {"shots": 2048, "backend": device, "copies": 2, "options": options}
    planned = qelm.plan(array, flipped(2), **arguments)
    data = qelm.run(array, flipped(2), folder=folder, **arguments)
    assert data.single_shots.bits.shape[:3] == (2, 2, planned.settings)
    assert planned.settings >= 2 and sum(values.nbytes for _, values in planned.pubs) < 1500
    assert data.provenance.executions == planned.executions and data.shots[0] == planned.shots
    expected = np.array([[-1, 1], [-1, -1]])[:, None, None]
    assert (z_values(data.single_shots, data.blocks) == expected).all()
    assert (z_values(data.calibration, data.blocks) == 1).all()


def test_an_interrupted_simulation_keeps_its_settings(folder):
    array = qelm.reservoir_array(2, bases=["ZZ"], settings=10)
    arguments = {"shots": 200, "backend": "fake_manila"}
    first = qelm.run(array, flipped(2), folder=folder, seed=1, **arguments)
    assert_same_shots(first, qelm.run(array, flipped(2), seed=1, **arguments))
    next(folder.glob("counts/*.npz")).unlink()
    again = qelm.run(array, flipped(2), folder=folder, **arguments)
    np.testing.assert_array_equal(again.single_shots.settings, first.single_shots.settings)
    assert z_values(again.single_shots, again.blocks)[..., 0].mean() < -0.7


def test_status_cancel_and_info_cover_every_measurement(server, device, folder):
    server.new_status = "Queued"
    for number in (1, 2, 3):
        experiment.submit(device, measurement_folder(folder, number), shots=number)
    server.jobs[1].status = "Running"
    jobs = qelm.status(folder)
    assert [(job.measurement, job.job_id) for job in jobs] == [(n + 1, f"job{n}") for n in range(3)]
    assert str(jobs[1]) == "measurement 2, share 0, job job1: RUNNING"
    found = json.loads(CliRunner().invoke(main, ["info", str(folder), "--json"]).stdout)
    assert found["jobs"] == {"QUEUED": 2, "RUNNING": 1} and found["measurements"] == 3
    qelm.cancel(folder)
    assert [job.status for job in server.jobs] == ["Cancelled"] * 3


def test_pure_states_run_on_the_layout_of_mixed_ones(folder):
    array, arguments = qelm.reservoir_array(1), {"shots": 4, "backend": "fake_manila"}
    layout = qelm.plan(array, qelm.random_states(1, seed=1), **arguments).layout
    assert qelm.run(array, ["0"], layout=layout, folder=folder, **arguments).layout == layout


def test_a_folder_records_what_its_simulation_dropped(folder):
    chain = QuantumCircuit(12)
    for _ in range(2):
        chain.rx(0.7, range(12))
        for qubit in range(11):
            chain.rzz(0.7, qubit, qubit + 1)
    run = (qelm.reservoir_array(12), qelm.Preparation(chain, range(12)))
    arguments = {"shots": 4, "backend": "fake_guadalupe", "seed": 1}
    dropped = qelm.run(*run, folder=folder, **arguments).provenance.truncation
    assert dropped == qelm.run(*run, **arguments).provenance.truncation > 0
