import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qelm_qiskit as qelm
from qelm_qiskit.data.shots import Shots
from qelm_qiskit.quantum.settings import IMAGES, SIGNS


def flipped(width=3):
    """Two rows of basis states: qubit 0 is 1 in both, and qubit 1 only in the second."""
    circuit = QuantumCircuit(width)
    circuit.x(0)
    circuit.rx(Parameter("t"), 1)
    return qelm.Preparation(circuit, range(width), [0, np.pi])


def z_values(shots, blocks):
    """Undo the frames of settings that leave Z in place, for each shot and qubit."""
    assert (IMAGES[shots.settings, 3] == 3).all()
    bits = np.stack([block.outcomes(shots.bits) for block in blocks], axis=-1).astype(int)
    return (1 - 2 * bits) * SIGNS[shots.settings, 3]


def assert_same_shots(ours, theirs):
    for name in ("single_shots", "calibration"):
        np.testing.assert_array_equal(getattr(ours, name).bits, getattr(theirs, name).bits)
        np.testing.assert_array_equal(getattr(ours, name).settings, getattr(theirs, name).settings)


@pytest.mark.parametrize(
    "where",
    [
        {},
        {"backend": AerSimulator()},
        {"sampler": SamplerV2()},
        {"sampler": StatevectorSampler()},
    ],
    ids=["ideal", "aer", "aer sampler", "statevector sampler"],
)
def test_every_shot_stays_with_its_row_and_setting(where):
    array, inputs = qelm.reservoir_array(3, bases=["ZZZ"], settings=8), flipped()
    data = qelm.run(array, [inputs, inputs[0]], shots=24, seed=1, **where)
    assert data.single_shots.bits.shape == (1, 3, 8, 3, 1) and list(data.shots) == [24] * 3
    expected = np.array([[-1, 1, 1], [-1, -1, 1], [-1, 1, 1]])[:, None, None]
    assert (z_values(data.single_shots, data.blocks) == expected).all()
    assert (z_values(data.calibration, data.blocks) == 1).all()
    assert data.provenance.executions == 72 + data.calibration.shots[0]
    assert_same_shots(data, qelm.run(array, [inputs, inputs[0]], shots=24, seed=1, **where))


@pytest.mark.parametrize(
    ("injections", "calibration", "wanted"), [(1, None, 512), (2, True, 1000), (2, 0.5, 4000)]
)
def test_calibration_gets_its_share(injections, calibration, wanted):
    array = qelm.reservoir_array(1, injections=injections, settings=100)
    data = qelm.run(array, qelm.random_states(4, seed=1), shots=1000, calibration=calibration)
    assert 0 <= data.calibration.shots[0] - wanted < 10 * array.calibration_period
    assert data.states.shape == (4, 2, 2) and not data.reset_errors.any()


def test_a_saved_slice_repeats(tmp_path):
    array = qelm.reservoir_array(2, injections=2, settings=4)
    whole = qelm.run(array, flipped(2), shots=8, seed=np.random.default_rng(3))
    whole = whole.replace(labels={"t": [0, 1]}, ids=["a", "b"])
    whole.save(tmp_path / "data.npz")
    data = qelm.Dataset.load(tmp_path / "data.npz")
    assert_same_shots(data, whole)
    assert_same_shots(qelm.repeat(data), whole)
    assert data.provenance == whole.provenance and repr(data) == repr(whole)
    np.testing.assert_array_equal(data.blocks[1].response, array.records[1].response)
    np.testing.assert_array_equal(data[1].single_shots.bits, whole.single_shots.bits[:, 1:])
    stored, (inputs,) = qelm.stored_experiment(data[1])
    assert stored == array and inputs.values.tolist() == [[np.pi]] and data[1].ids.tolist() == ["b"]
    with pytest.raises(ValueError, match="single_shots"):
        _ = data.frequencies


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shots": None}, "shots must be an integer for an array"),
        ({"calibration": False}, "calibration must be None, True or a share"),
        ({"shots": 10**12}, "every shot of this run would take"),
        ({"calibration": 1 - 1e-12}, "every shot of this run would take"),
        ({"states": ["0" * 40]}, "must be a Preparation"),
    ],
)
def test_what_an_array_cannot_run_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        qelm.run(qelm.reservoir_array(40), **{"states": flipped(40), **arguments})


def test_slices_and_runs_join_with_each_calibration_once():
    array = qelm.reservoir_array(2, injections=2, settings=20)
    first, second = (qelm.run(array, flipped(2), shots=400, seed=seed) for seed in (1, 2))
    assert_same_shots(qelm.join_datasets([first[0], first[1]]), first)
    both = qelm.join_datasets([first[1], second, first[0]])
    np.testing.assert_array_equal(both[1:3].single_shots.bits, second.single_shots.bits)
    assert both.calibration.shots == first.calibration.shots + second.calibration.shots
    drifted = Shots(second.calibration.bits ^ 4, second.calibration.settings)
    others = {
        "calibrations differ": second.replace(calibration=drifted),
        "shots for each setting": qelm.run(array, flipped(2), shots=200),
        "the type Dataset": qelm.Dataset([[1, 2]]),
    }
    for message, other in others.items():
        with pytest.raises(ValueError, match=message):
            qelm.join_datasets([first, other])


@pytest.mark.parametrize("backend", [None, "fake_manila"])
def test_shots_of_one_s_own_job_make_a_dataset(backend):
    array = qelm.reservoir_array(3, bases=["ZZZ"], settings=4)
    job = qelm.build_pubs(array, flipped(), shots=12, backend=backend, seed=1)
    result = SamplerV2().run(job.pubs).result()
    data = job.dataset(result, labels={"t": [0, 1]})
    expected = np.array([[-1, 1, 1], [-1, -1, 1]])[:, None, None]
    assert (z_values(data.single_shots, data.blocks) == expected).all()
    assert (z_values(data.calibration, data.blocks) == 1).all() and list(data.shots) == [12, 12]
    bits = [each.data.meas for each in result]
    assert_same_shots(qelm.array_dataset(job.array, bits, job.settings), data)
    with pytest.raises(ValueError, match="a row for each setting, here 8 of 3 bits"):
        job.dataset(bits[::-1])
    with pytest.raises(ValueError, match="one for the calibration, got 1 and 2"):
        job.dataset(bits[0])


def test_a_circuit_to_draw_has_no_rotations():
    circuit, values = qelm.build_circuit(qelm.reservoir_array(3), flipped())
    counts = SamplerV2().run([(circuit, values)], shots=5).result()[0].data.meas
    assert [counts.get_counts(row) for row in (0, 1)] == [{"001": 5}, {"011": 5}]


def test_an_array_is_saved_whole(tmp_path):
    blocks = [qelm.haar_reservoir(1, num_inputs=n, measure="nodes", seed=n) for n in (1, 2, 1)]
    array = qelm.ReservoirArray(blocks, inputs=[[3], [2, 0], [1]], bases=["XIYZ"], settings=7)
    for each in (array, qelm.reservoir_array(3, injections=2)):
        each.save(tmp_path / "array.npz")
        assert qelm.ReservoirArray.load(tmp_path / "array.npz") == each


@pytest.mark.parametrize(
    "call",
    [
        qelm.effective_povm,
        lambda array: qelm.design_reservoir(array, "Z"),
        lambda array: qelm.sweep(array, "Z"),
    ],
)
def test_what_needs_one_table_refuses_an_array(call):
    with pytest.raises(TypeError, match="single Reservoir here"):
        call(qelm.reservoir_array(1))


def test_a_generator_gives_new_settings_each_time():
    array, rng = qelm.reservoir_array(3), np.random.default_rng(1)
    first, second = (qelm.build_pubs(array, flipped(), seed=rng).settings[0] for _ in range(2))
    assert (first == second).mean() == pytest.approx(1 / 12, abs=0.05)


@pytest.mark.parametrize(("backend", "error"), [("aer", 0.2), ("fake_manila", None)])
def test_reset_errors_are_recorded_for_two_injections(backend, error):
    def recorded(injections):
        array = qelm.reservoir_array(1, injections=injections)
        data = qelm.run(array, ["0"], shots=2, backend=backend, reset_error=error)
        return data.reset_errors.item(), data.layout

    found, layout = recorded(2)
    misread = error or FakeManilaV2().properties().qubit_property(layout[0], "prob_meas1_prep0")[0]
    assert found == pytest.approx(misread)
    assert recorded(1)[0] == 0
