import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import RuntimeEncoder, SamplerV2

import qelm_qiskit as qelm
from qelm_qiskit.data.provenance import SHUFFLED_MARK

pytestmark = pytest.mark.filterwarnings("error::qelm_qiskit.QELMWarning")

SAMPLES = Path(__file__).parents[1] / "samples"
COUNTS = pd.read_csv(SAMPLES / "counts.csv").iloc[:, 2:10].to_numpy()


def encoded(result):
    return json.dumps(result, cls=RuntimeEncoder)


@pytest.fixture
def circuit():
    """The register `low` reads 1, and `high` reads 10."""
    circuit = QuantumCircuit(
        QuantumRegister(3), ClassicalRegister(1, "low"), ClassicalRegister(2, "high")
    )
    circuit.x([0, 2])
    circuit.measure(range(3), range(3))
    return circuit


def test_json_records_are_read_like_a_table(read):
    shares = {str(k): 0.2 for k in range(5)}
    rows = [{"run": name, "shots": 50 * i, "counts": shares} for i, name in enumerate("ab", 1)]
    data = read(rows, "lab.json", id_column="run")
    assert (data.ids.tolist(), data.counts.tolist()) == (["a", "b"], [[10] * 5, [20] * 5])


@pytest.mark.parametrize("key", ["{:03b}".format, hex, str, lambda k: f"{k >> 2} {k & 3:02b}"])
def test_count_dictionaries_with_any_keys(read, key):
    rows = [{key(k): int(count) for k, count in reversed([*enumerate(row)])} for row in COUNTS]
    np.testing.assert_array_equal(read(rows, "lab.json").counts, COUNTS)


def test_json_with_ids_labels_and_unseen_outcomes(read):
    np.testing.assert_array_equal(qelm.read_counts(SAMPLES / "counts.json").counts, COUNTS)
    assert read([{"0x1": 5}], "a.json", outcomes=4).counts.tolist() == [[0, 5, 0, 0]]
    assert read([{"0x2": 5}], "a.json", outcomes=["1", "2", "3"]).counts.tolist() == [[0, 5, 0]]
    assert read([{"0": 0.25, "1": 0.75}], "a.json", shots=8).counts.tolist() == [[2, 6]]
    assert read({"a": {"0": 1}, "b": {"1": 2}}, "a.json").ids.tolist() == ["a", "b"]
    data = read([{"id": "a", "z": 0.5, "counts": {"1": 2}}], "a.json")
    assert (data.ids.tolist(), data.labels["z"].tolist()) == (["a"], [0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"00": 1, "00": 2}]', "'00' is a duplicate"),
        ('[{"00": 1}, {"01": null}]', "row 1 for '01'"),
        ('[{"00": true}]', "row 0 for '00'"),
        ('[{"counts": {"00": 0.5, "01": 0.5}, "shots": -4}]', "shots must be"),
        ('[{"00": 1}, {"01": -1}]', r"Row 1 \(from 0\), outcome '01'"),
        ('[{"00": 1}, {"1": 1}]', "same number of bits"),
        ('[{"001": 1}]', r"3 bit\(s\), but 2"),
        ('[{"0x4": 1}]', "beyond the 4 expected"),
        ('[{"00": 0.5, "01": 0.5}]', "Give shots"),
        ("[[1, 2]]", "list of count dictionaries"),
        ('[{"00": 1}', "not valid JSON"),
        ('{"__type__": "EstimatorPubResult", "__value__": {}}', "shots of a Sampler"),
    ],
)
def test_doubtful_json_names_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "lab.json", outcomes=4)


def test_an_encoded_result_is_read_without_importing_anything(read, tmp_path):
    bits = BitArray.from_counts([{1: 3, 258: 2}, {0: 5}], num_bits=9)
    pub = SamplerPubResult(DataBin(meas=bits, flag=bits.slice_bits([0]), shape=(2,)))
    named = {"__type__": "settings", "__module__": "this", "__class__": "s", "__value__": {}}
    text = json.dumps(PrimitiveResult([pub, pub], {"extra": named}), cls=RuntimeEncoder)
    with pytest.raises(ValueError, match=r"one of \['meas', 'flag'\]"):
        read(text, "job.json")
    counts = read(text, "job.json", register="meas").counts
    assert counts.shape == (4, 512)
    assert counts[:, [0, 1, 258]].tolist() == [[0, 3, 2], [5, 0, 0]] * 2
    code = (
        "import sys, qelm_qiskit as qelm; qelm.read_counts('job.json', register='meas');"
        "print({'this', 'pandas', 'qiskit_ibm_runtime', 'qiskit_aer'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output.strip() == "set()"


@pytest.mark.parametrize("twirled", [False, True])
def test_a_raw_job_result_agrees_with_the_runtimes_decoder(read, twirled):
    from ibm_quantum_schemas.common import CompressedTensorModel
    from qiskit_ibm_runtime.decoders.executor.decoder import ExecutorResultDecoder
    from qiskit_ibm_runtime.decoders.executor_sampler.decoder import ClientSideSamplerResultDecoder

    rng, shape = np.random.default_rng(1), (4, 2, 3, 25, 3)[not twirled :]
    tensors = {
        name: CompressedTensorModel.from_numpy(rng.random(shape) < [0.1, 0.4, 0.8]).model_dump()
        for name in ["meas", "measurement_flips.meas"][: 1 + twirled]
    }
    steps = {"version": "v0.1", "twirling": twirled, "meas_type": "classified", "shots": 25}
    raw = {
        "schema_version": "v2.0",
        "data": [{"results": tensors, "metadata": {}}],
        "metadata": {"chunk_timing": []},
        "passthrough_data": {"post_processor": {**steps, "options": {}}},
        "semantic_role": "sampler_v2",
    }
    result = ClientSideSamplerResultDecoder.decode(ExecutorResultDecoder.decode(json.dumps(raw)))
    expected = qelm.Dataset.from_counts(result[0].data.meas).counts
    np.testing.assert_array_equal(read(raw, "job.json").counts, expected)


@pytest.mark.parametrize("kind", ["sampler", "backend", "backend dictionary", "rest"])
@pytest.mark.parametrize(
    ("register", "width", "outcome"),
    [(["low", "high"], 8, 0b101), (["high", "low"], 8, 0b110), ("high", 4, 0b10)],
)
def test_registers_are_joined_with_the_first_in_the_lowest_bits(
    read, circuit, kind, register, width, outcome
):
    if kind == "sampler":  # The manual's recipe: the result's own metadata cannot be encoded.
        text = encoded(list(SamplerV2(AerSimulator()).run([circuit], shots=5).result()))
    elif kind == "rest":
        data = {
            "high": {"samples": ["0x2"] * 5, "num_bits": 2},
            "low": {"samples": ["0x1"] * 5, "num_bits": 1},
        }
        text = json.dumps({"results": [{"data": data}]})
    else:
        result = AerSimulator().run(circuit, shots=5).result()
        text = encoded(result if kind == "backend" else result.to_dict())
    counts = read(text, "job.json", register=register).counts
    np.testing.assert_array_equal(counts, 5 * np.eye(width)[[outcome]])


def test_results_in_memory(circuit):
    result = AerSimulator().run([circuit] * 2, shots=5).result()
    np.testing.assert_array_equal(qelm.Dataset(result).counts, 5 * np.eye(8)[[5, 5]])
    bits = BitArray.from_counts([{1: 3, 2: 1}, {0: 4}], num_bits=2)
    result = PrimitiveResult([SamplerPubResult(DataBin(c=bits, shape=(2,)))] * 2)
    assert qelm.Dataset.from_counts(result).counts.tolist() == [[0, 3, 1, 0], [4, 0, 0, 0]] * 2
    with pytest.raises(ValueError, match="join_data"):
        qelm.Dataset(SamplerPubResult(DataBin(a=bits, b=bits)))
    with pytest.raises(ValueError, match="shuffled"):
        qelm.Dataset(
            SamplerPubResult(DataBin(c=bits), {"circuit_metadata": {"note": SHUFFLED_MARK}})
        )


def rest(samples, num_bits=2):
    return {"results": [{"data": {"c": {"samples": samples, "num_bits": num_bits}}}]}


def quasi(*rows, **metadata):
    return {"quasi_dists": rows, "metadata": [metadata] * len(rows)}


def experiments(*data, **more):
    return {
        "results": [{"shots": 4, "data": d, "header": {"memory_slots": 2}, **more} for d in data]
    }


@pytest.mark.parametrize(
    ("content", "counts"),
    [
        (rest(["0x0", "0x3", "0x3", "0x1"]), [[1, 1, 0, 2]]),
        (rest([["0x1", "0x1"], ["0x2", "0x0"]]), [[0, 2, 0, 0], [1, 0, 1, 0]]),
        (
            {"results": [{"data": {"c": {"samples": [k]}}} for k in ("0x0", "0x2")]},
            np.eye(4)[[0, 2]],
        ),
        (rest(["0x102"], 9), np.eye(512)[[258]]),
        (
            quasi({"00": 0.5, "11": 0.5}, {"00": 0.25, "01": 0.75}, shots=100),
            [[50, 0, 0, 50], [25, 75, 0, 0]],
        ),
        (quasi({"10": 1.0}, shots=8), [[0, 0, 8, 0]]),
        (quasi({"1": 0.5, "10": 0.5}, shots=2), [np.eye(16)[1] + np.eye(16)[10]]),
        (
            {"__type__": "SamplerResult", "__value__": quasi({"0": 0.5, "3": 0.5}, shots=100)},
            [[50, 0, 0, 50]],
        ),
        ({"__type__": "SamplerResult", "__value__": quasi({"10": 1}, shots=1)}, np.eye(16)[[10]]),
        (
            experiments({"counts": {"0x0": 1, "0x1": 3}}, {"counts": {"0x1": 4}}),
            [[1, 3, 0, 0], [0, 4, 0, 0]],
        ),
        (experiments({"memory": ["0x1", "0x2", "0x1", "0x1"]}), [[0, 3, 1, 0]]),
        ([experiments({"counts": {"0x2": 4}})] * 2, [[0, 0, 4, 0]] * 2),
    ],
)
def test_each_layout_of_results(read, content, counts):
    np.testing.assert_array_equal(read(content, "job.json").counts, counts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rest(["0x4"]), "hexadecimal numbers of 2 bit"),
        (rest(["10"]), "hexadecimal numbers of 2 bit"),
        (rest(["0x1"], 40), "measured bits"),
        (quasi({"0": 0.5, "1": 0.5}), "Give shots"),
        (quasi({"0": 0.5, "1": 0.5}, shots=8, readout_mitigation_overhead=1.1), "mitigated"),
        (experiments({"counts": {"0x4": 4}}), "beyond its 2 bits"),
        (experiments({}, success=False), "failed"),
        (experiments({"statevector": [1, 0]}), "no measured bits"),
    ],
)
def test_a_result_without_true_counts_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, "job.json")


@pytest.mark.parametrize(
    "content",
    [
        {"measurements": [[0, 0], [1, 1]], "measuredQubits": [0, 1], "taskMetadata": {"shots": 2}},
        {"angle": 0.1, "raw_counts": {"00": 10, "01": 40}},
        {"qubits": 1, "data": [{"basis": ["H"], "counts": [70]}]},
        {"job": {"id": "abc"}, "backend": {"name": "x"}},
        {"results": [{"data": {"evs": [0.5]}}]},
        [{"id": "a", "histogram": {"0": 1}}],
        {},
        [],
        [None],
        7,
    ],
)
def test_other_json_is_told_the_layouts_that_are_read(read, content):
    with pytest.raises(ValueError, match=r"must hold a list of count dictionaries.*backend\.run"):
        read(content, "other.json")


def test_the_zip_of_a_job(tmp_path):
    bits = BitArray.from_counts({0: 47, 1: 53}, num_bits=2)
    text = encoded(PrimitiveResult([SamplerPubResult(DataBin(meas=bits))]))
    with zipfile.ZipFile(path := tmp_path / "job.zip", "w") as archive:
        archive.writestr("job-a-info.json", '{"id": "a"}')
        archive.writestr("job-a-result.json", text)
        archive.writestr("__MACOSX/._job-a-result.json", "")
    assert qelm.read_counts(path).counts.tolist() == [[47, 53, 0, 0]]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("job-b-result.json", text)
    with pytest.raises(ValueError, match="one job"):
        qelm.read_counts(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ValueError, match="damaged"):
        qelm.read_counts(path)
