import numpy as np
import pandas as pd
import pytest

import qelm_qiskit as qelm

pytestmark = pytest.mark.filterwarnings("error::qelm_qiskit.QELMWarning")


def test_a_long_table(read):
    data = read("state,outcome,count\na,00,60\na,11,40\nb,00,10\nb,01,90\n")
    assert data.ids.tolist() == ["a", "b"]
    assert data.counts.tolist() == [[60, 0, 0, 40], [10, 90, 0, 0]]


@pytest.mark.parametrize(
    "header",
    [
        "Measurement outcome,Frequency",
        "bitstring,counts",
        "state,count",
        ",count",
        "Basis state,Counts (of 1000)",
    ],
)
def test_a_histogram(read, header):
    data = read(f"{header}\n00,480\n01,20\n10,30\n11,470\n")
    assert (data.counts.tolist(), data.ids) == ([[480, 20, 30, 470]], None)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spell", ["{:03b}".format, "{:b}".format, hex, str, "|{:03b}>".format])
def test_shuffled_rows_without_their_zeros_give_the_wide_table(read, seed, spell):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 900, (6, 8)) * (rng.random((6, 8)) < 0.7)
    rows = [(f"s{i}", i / 4, spell(k), n) for (i, k), n in np.ndenumerate(counts) if n]
    frame = pd.DataFrame(rows, columns=["id", "z", "outcome", "count"]).sample(
        frac=1, random_state=seed
    )
    for data in (read(frame.to_csv(sep=";", decimal=",")), qelm.Dataset.from_frame(frame)):
        order = np.argsort(data.ids)
        np.testing.assert_array_equal(data.counts[order], counts)
        np.testing.assert_array_equal(data.labels["z"][order], np.arange(6) / 4)


def test_parameters_frequencies_and_named_outcomes(read):
    data = read("theta,outcome,probability,shots\n0,0,.25,8\n0,1,.75,8\n1.5,1,1,4")
    assert (data.counts.tolist(), data.labels["theta"].tolist()) == ([[2, 6], [0, 4]], [0, 1.5])
    data = read("outcome,count\nVV,5\nHH,7")
    assert (data.outcomes, data.counts.tolist()) == (("hh", "vv"), [[7, 5]])
    assert read("outcome,count\n0x1,5", outcomes=4).counts.tolist() == [[0, 5, 0, 0]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,basis,outcome,count\na,X,0,6\na,X,1,4\na,Z,0,3", {}, "Row 4 .* repeats the outcome"),
        ("outcome,count\n01,6\n1,4", {}, "Row 3 .* repeats the outcome"),
        ("theta,outcome,count\n0,00,100\n3.14,11,100", {}, "unclear.*'theta'.*--id-column"),
        ("outcome,count,error\n00,9,3\n01,9,3\n11,4,2", {}, "unclear.*'error'"),
        ("id,outcome,count\n1,00,9\n2,11,4", {}, "unclear.*'id'"),
        ("id,outcome,count\na,00,5\na,01,5\n,11,7", {}, "Row 4, column 'id' .* filled"),
        ("outcome,count\n00,5\n1l,7", {}, "Row 3, column 'outcome' .* got '1l'"),
        ("outcome,count\n00,5\n11,-7", {}, "Row 3, column 'count' .* got -7"),
        ("outcome,count\n00,5\n11,7", {"outcomes": 8}, r"2 bit\(s\), but 3"),
        ("id,z,outcome,count\na,1,0,5\na,2,1,7", {"labels": "z"}, "Row 3, column 'z' .* the same"),
    ],
)
def test_a_doubtful_long_table_names_the_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
