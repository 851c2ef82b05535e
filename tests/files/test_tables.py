import csv
import io
import re
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import qelm_qiskit as qelm
from qelm_qiskit.files.tables.labels import add_labels, read_columns

pytestmark = pytest.mark.filterwarnings("error::qelm_qiskit.QELMWarning")

SAMPLES = Path(__file__).parents[1] / "samples"
CLEAN = (SAMPLES / "counts.csv").read_text(encoding="utf-8")
FRAME = pd.read_csv(SAMPLES / "counts.csv")
BITS = [f"{k:03b}" for k in range(8)]
COUNTS = FRAME[BITS].to_numpy()


def headed(spell):
    return FRAME.rename(columns={bits: spell(bits) for bits in BITS}).to_csv(index=False)


def grouped(mark, **options):
    cells = {bits: [f"{count:,}".replace(",", mark) for count in FRAME[bits]] for bits in BITS}
    return FRAME.assign(**cells).to_csv(index=False, **options)


def as_frequencies(scale=1, **columns):
    return FRAME.assign(**{bits: FRAME[bits] / 8000 * scale for bits in BITS}, **columns)


FORMS = {
    "clean": CLEAN,
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "quoted title": '"Run 7\nbench B"\n' + CLEAN,
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "titles": "Run 7, bench B\nDate,2024,3,14\nShots,8000\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "comments": "# bench B\n" + CLEAN.replace("s05", "# realigned\ns05"),
    "padded": CLEAN.replace(",", " , "),
    "upper case": CLEAN.replace("id,z", "ID,Z"),
    "reordered": FRAME[FRAME.columns[::-1]].to_csv(index=False),
    "index": FRAME.to_csv(),
    "quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "repeated header": CLEAN.replace("s07", CLEAN.splitlines()[0] + "\ns07"),
    "header again in capitals": CLEAN.replace("s02", CLEAN.splitlines()[0].upper() + "\ns02"),
    "lost zeros": headed(int),
    "floats": headed(float),
    "decimal": headed(lambda bits: int(bits, 2)),
    "hexadecimal": headed(lambda bits: hex(int(bits, 2)).upper()),
    "spaced": headed(lambda bits: f"{bits[0]} {bits[1:]}"),
    "subscripts": headed(lambda bits: bits.translate({48: 0x2080, 49: 0x2081})),
    "kets": headed(lambda bits: f"|{bits}>"),
    "thousands commas": grouped(","),
    "thousands points": grouped(".", sep=";", decimal=","),
    "thousands spaces": grouped("\N{NO-BREAK SPACE}"),
    "total column": FRAME.assign(Total=8000).to_csv(index=False),
    "frequencies": as_frequencies(shots=8000).to_csv(index=False, sep=";", decimal=","),
    "percentages": as_frequencies(100, shots=8000).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_read_like_the_clean_file(read, form):
    data = read(FORMS[form], labels="z")
    assert data.outcomes is None
    np.testing.assert_array_equal(data.counts, COUNTS)
    assert list(data.ids) == list(FRAME["id"])
    assert [list(values) for values in data.labels.values()] == [list(FRAME["z"])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,00,01,10,11\na,1,2,3,4\nb,1,,3,4", "Row 3, column '01' .* got nothing"),
        ("id,00,01,10,11\na,1,2,3,4\nb,1,2,3", "Row 3, column '11' .* got nothing"),
        ("title\n\nid,0,1\na,1,n/a", "Row 4, column '1' .* got 'n/a'"),
        ("id,0,1\na,1,nan", "Row 2, column '1' .* got 'nan'"),
        ("id,0,1\na,7,-2", "Row 2, column '1' .* got -2"),
        ("id,0,1\na,7,2\nb,7,2.5", "Row 3, column '1' .* whole number"),
        ("id,0,1\na,7,2\nb,0,0", "Row 3 .* no counts"),
        ("id,00,01,1,11\na,1,2,3,4", "row 1 .* duplicate .* '01' in column 3 and '1' in column 4"),
        ("id,0,1\na,0.25,0.75", "Row 2 .* frequencies.* Give shots"),
        ("shots,0,1\n4,0.25,0.75\n4,0.5,0.5\n4,0.25,0.25", "Row 4 .* sum of 0.5"),
        ("id,0,1,two\na,0.25,0.5,0.25", "sum of 0.75 over 2 outcomes"),
        ("id;0;1\na;1.234;987", "Row 2, column '0' .* ambiguous"),
        ("id,z,0,1\na,0.5,1.000,987", "Row 2, column '0' .* ambiguous"),
        ("id,0,1\na,1,234,50", "Row 2 .* column 4, which has no header"),
        ("id,0,1,,3\na,1,2,3,4", "Row 2 .* column 4, which has no header"),
        ("12,40,33\n15,41,30\n9,44,35", "looks like a row of counts"),
        ("a,0.5,12,40\nb,0.25,15,41", "looks like a row of counts"),
        ("id,00,01,10,11,2024\na,1,2,3,4,5", r"bit strings and also \['2024'\]"),
        ("Run 1,2024,5\n0,1,2\n5,6,7", "Row 2 .* looks like a row of counts"),
        ("id,z,0,1\n1,0.5,3,4\n2,0.7,5,6\n,,8,10", "Row 4 .* sum of all other rows"),
        ("id,0,1,1E+11\na,1,2,3", "spreadsheet rounded"),
        ("id,0,1,2\na,1,2,3\nid,2,1,0\nb,1,2,3", "Row 3 .* another order"),
        ("0,1\n10,20\n30,40\n5,6\n45,66", "Row 5 .* sum of all other rows"),
        ('id,0,1,note\na,1,2,"open\nb,3,4,x', "Row 2 .* quotation mark"),
        ("id,H,V\na,1,2\nb,5,6", "--prefix"),
        ("id,kind,H,V\na,sample,12,40\nb,blank,5,6", "--prefix"),
        ("Run,T,D1,D2,D3,D4\n1,20.5,50,90,13,7\n2,21,60,10,12,9", "row 1 .*'D1'.*--prefix D$"),
        ("Run,D1,D2,D3,D4,D5\n7,0,1,10,11,1\n8,60,10,12,9,4", "row 1 .*'D1'.*--prefix D$"),
        ("channel,0,1,2,3\nid,11,10,01,00\na,5,9,13,7", "both row 1, .* and row 2, "),
        ("sample,0,1,2,3\nrun,11,10,01,00\na,5,9,13,7", "both row 1, .* and row 2, "),
        ("channel,1,2,3,4\nrun,11,10,1,0\na,5,9,13,7", "both row 1, .* and row 2, "),
        ("Date,2024,3\nz,400,450\n0.5,7,9", "both row 1, .* and row 2, "),
        ("outcome,1,2,total\n00,60,10,70\n11,41,90,131", "transposed"),
        ("channel,0,1\nid,1,0\na,5,9", "both row 1, .* and row 2, "),
        ("# id,0,1,2\na,1,2,3\n# id,2,1,0\nb,1,2,3", "Row 3 .* another order"),
        ("0,1\n5,6\n#REF!,#REF!\n7,8", "Row 3, column '0' .* got '#REF!'"),
        ("id,0,1\na,5\x003,6", "Row 2, column '0' .* must hold a count"),
        ('id,0,1,note\na,1,2,"open\nb,3,4,"x"', "Row 2 .* quotation mark"),
        ("id,0,1\n" + "a,5,6\n" * 300 + "b,1.000,6", "Row 302, column '0' .* ambiguous"),
        ("id,0,1\n", "rows below its header"),
        ("", "header row"),
        ("id,0,1\né,1,2".encode("cp1252"), "--encoding"),
    ],
)
def test_a_doubtful_table_names_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message", "counts"),
    [
        ("id,0,1\na,1,2\nb,3,4\nTotal,4,6\nby AB", r"row\(s\) \[4, 5\]", [[1, 2], [3, 4]]),
        ("id,00,01,l0,11\na,1,2,3,4", r"no column for the outcome\(s\) \['10'\]", [[1, 2, 4]]),
        ("id,0,1\na,1,2\n# b,9,900\n#12,3,4", r"row\(s\) \[3\] .* commented", [[1, 2], [3, 4]]),
        ("id,0,1,T\na,5,6,20\nb,7,21", "Row 3 .* short of cells", [[5, 6], [7, 21]]),
        ("id,1,10,100\na,1,2,3", "ambiguous", [[1, 2, 3]]),
        ("0,1,total\n10,20,35", "30 counts, but its shots are given as 35", [[10, 20]]),
        ("shots,0,1\n10,0.123,0.877", "Check the shots", [[1, 9]]),
    ],
)
def test_what_is_left_out_or_assumed_is_said(read, text, message, counts):
    with pytest.warns(qelm.QELMWarning, match=message):
        assert read(text).counts.tolist() == counts


@pytest.mark.parametrize("corner", ["outcome", "Bitstring", "", "state", "id"])
@pytest.mark.parametrize("states", ["0,1,2", "1,2,3", "a,b,c", "0.1,0.2,0.3", "s1,s2,s3"])
@pytest.mark.parametrize("outcomes", ["00 01 10 11", "0 1 10 11", "0x0 0x1 0x2 0x3"])
def test_a_transposed_table_is_refused(read, corner, states, outcomes):
    rows = zip(outcomes.split(), ["60,12,30", "3,90,20", "7,4,25", "40,8,26"], strict=True)
    with pytest.raises(ValueError, match="transposed"):
        read(f"{corner},{states}\n" + "\n".join(map(",".join, rows)))


@pytest.mark.parametrize("rows", ["0,60,10\n1,40,90", "0,0.6,0.1\n1,0.4,0.9"])
def test_columns_with_equal_totals_give_a_transposed_table_away(read, rows):
    with pytest.raises(ValueError, match="transposed"):
        read(f"detector,1,2\n{rows}", shots=100)


def test_states_may_be_named_like_outcomes(read):
    assert read("id,result,0,1\na,1,90,5\nb,0,3,90").labels["result"].tolist() == [1, 0]
    assert read("state,00,01,10,11\n00,90,5,4,1\n01,3,90,1,6").ids.tolist() == ["00", "01"]
    assert read("state,0,1\n00,90,5\n01,3,90", id_column="state").shots.tolist() == [95, 93]
    assert read("outcome,0,1\n1,90,5\n0,3,90", labels="outcome").shots.tolist() == [95, 93]


@pytest.mark.parametrize("rows", ["47,52\n61,40", "47,53\n61,39", "47.2,51.9\n61.3,40.1"])
def test_rows_near_100_are_not_taken_for_percentages_unasked(read, rows):
    with pytest.raises(ValueError, match=r"ambiguous.*percent=True"):
        read(f"0,1\n{rows}", shots=1000)
    cells = np.loadtxt(io.StringIO(rows), delimiter=",")
    np.testing.assert_allclose(read(f"0,1\n{rows}", shots=1000, percent=True).counts, 10 * cells)


def test_counts_near_100_can_be_declared(read):
    with pytest.warns(qelm.QELMWarning, match="99 counts"):
        assert read("0,1\n47,52", shots=1000, percent=False).counts.tolist() == [[47, 52]]
    assert read("0,1\n47,53", shots=100).counts.tolist() == [[47, 53]]


def test_a_label_that_the_file_lacks_is_refused(read, tmp_path):
    read(CLEAN).save(tmp_path / "data.npz")
    for path in (SAMPLES / "counts.csv", SAMPLES / "counts.json", tmp_path / "data.npz"):
        with pytest.raises(ValueError, match=r"labels must be columns .* got 'typo'"):
            qelm.read_counts(path, labels=["typo"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("labels", value) for value in (3, [3], {"z": [1]}, b"z")),
        *(("outcomes", value) for value in ("01", 8.0, True, [None, 1], {"0", "1"})),
        *(("prefix", value) for value in (3, ["n_"])),
        *((name, 0) for name in ("id_column", "register", "percent")),
    ],
)
def test_a_keyword_of_the_wrong_type_is_named(read, name, value):
    with pytest.raises(TypeError, match=f"^{name} must be"):
        read(CLEAN, **{name: value})


CELL = st.sampled_from(["7", "12", "1.000", "0.5", "2,5", "1,200", "", " 9 ", "007", "max", "1e2"])


@settings(
    max_examples=200,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(CELL, CELL, CELL), max_size=3), st.sampled_from(";\t"), st.booleans())
def test_a_comment_at_the_end_changes_nothing(read, rows, delimiter, late):
    """The comment makes the `csv` module read the file, where otherwise pandas may."""
    rows = [("id", "z", "00", "01"), *[("a", "3", "40", "50")] * (1 + 40 * late)] + [
        (*row, "33") for row in rows
    ]

    def outcome(ending):
        try:
            data = read("\n".join(map(delimiter.join, rows)) + ending, outcomes=["0", "1"])
        except (ValueError, qelm.QELMWarning) as error:
            return str(error)
        return data.counts.tolist(), data.ids.tolist(), str(data.labels)

    assert outcome("\n") == outcome("\n# end")


def test_titles_and_totals_are_not_confused_with_data(read):
    data = read("Run,3,Shots,4096\nid,kind,0,1\na,mean,3,4\nb,total,5,6")
    assert (data.ids.tolist(), data.counts.tolist()) == (["a", "b"], [[3, 4], [5, 6]])


def test_options_settle_doubts(read):
    assert read("id;0;1\na;1.234;987", decimal=",").counts.tolist() == [[1234, 987]]
    assert read("id,0,1\né,1,2".encode("utf-16"), encoding="utf-16").ids.tolist() == ["é"]
    assert read("0,1\n0.333,0.667", shots=3).counts.tolist() == [[1, 2]]
    assert read("N,0,1\n8,25%,75%", shots="n").counts.tolist() == [[2, 6]]
    assert read("0,1\n1,0\n0,1", shots=50).counts.tolist() == [[50, 0], [0, 50]]
    assert read("0,1\n0.25,0.75", shots="exact").exact
    assert read("run,0,1\n007,1,2", id_column="run").ids.tolist() == ["007"]
    assert read("id,1,10,11\na,1,2,3", outcomes=["1", "10", "11"]).outcomes == ("1", "10", "11")
    assert list(read("0,1,2024\n1,2,0.5", labels="2024").labels) == ["2024"]


@pytest.mark.parametrize(
    ("header", "prefix", "outcomes"),
    [
        ("2,1,3", None, ("1", "2", "3")),
        ("0,-1,+1", None, ("-1", "0", "1")),
        ("09,08,10", None, ("8", "9", "10")),
        ("N_1,n_0,n_2", "n_", None),
        ("c HV,c HH,C VV", "c", ("hh", "hv", "vv")),
    ],
)
def test_outcomes_are_sorted_and_other_columns_never_count(read, header, prefix, outcomes):
    data = read(f"id,{header},rate,n_total\na,20,10,30,5,60", prefix=prefix)
    assert (data.outcomes, data.counts.tolist()) == (outcomes, [[10, 20, 30]])


PAIRS = [(i, j) for i in range(3) for j in range(3)]


@pytest.mark.parametrize(
    ("headers", "prefix"),
    [
        ([f"n_{i}_{j}" for i, j in PAIRS], "n_"),
        ([f"n_{i + 1}_{j + 1}" for i, j in PAIRS], "n_"),
        ([f"{i} {j}" for i, j in PAIRS], None),
        ([f"|{i - 1},{j - 1}>" for i, j in PAIRS], None),
        (["n_0", "n_1", "n_2", "n_3+"], "n_"),
    ],
)
def test_outcomes_that_are_partly_numerals_are_all_read(read, tmp_path, headers, prefix):
    counts = np.random.default_rng(1).integers(20, 900, (4, len(headers)))
    frame = pd.DataFrame(counts, columns=headers).assign(id=list("abcd"))
    data = read(frame.to_csv(index=False), prefix=prefix)
    np.testing.assert_array_equal(np.sort(data.counts), np.sort(counts))
    backwards = read(frame.iloc[:, ::-1].to_csv(index=False), prefix=prefix)
    qelm.write_table(data, tmp_path / "again.csv")
    for other in (backwards, qelm.read_counts(tmp_path / "again.csv")):
        assert (other.outcomes, other.counts.tolist()) == (data.outcomes, data.counts.tolist())


def test_counts_beside_the_outcomes_are_never_dropped_or_added_in_silence(read):
    with pytest.raises(ValueError, match=r"unclear whether the columns .*N_HH"):
        read("id,N_HH,N_VV,N_1,N_2\na,12,40,900,800", prefix="N_")
    with pytest.raises(ValueError, match=r"'N_tot' .* sum of the other"):
        read("id,N_H,N_V,N_tot\na,12,40,52\nb,7,9,16", prefix="N_")
    with pytest.warns(qelm.QELMWarning, match=r"columns \['3\*'\]"):
        read("id,0,1,2,3*\na,12,40,900,800")
    with pytest.raises(ValueError, match="renames a duplicate"):
        read("id,0,1,2,2.1\na,12,40,900,800")
    assert read("id,p0,p1,purity\na,12,40,0.7", prefix="p").counts.tolist() == [[12, 40]]


def test_a_summary_is_told_by_the_name_of_its_row(read):
    with pytest.warns(qelm.QELMWarning, match=r"row\(s\) \[4, 5\]"):
        data = read("id,0,1,quality\n1,5,9,average\n2,8,3,good\nTotal day 1,13,12,\nMax,8,9,")
    assert data.ids.tolist() == ["1", "2"]


@pytest.mark.parametrize("unit", [1, 100])
def test_coarsely_rounded_shares_of_many_outcomes_use_their_shots(read, unit):
    shares = np.random.default_rng(1).dirichlet(np.full(25, 3), 200).round(2)
    assert np.abs(shares.sum(axis=1) - 1).max() > 0.03
    text = pd.DataFrame((shares * unit).round(2)).assign(shots=5000).to_csv(index=False)
    data = read(text, percent=unit == 100)
    np.testing.assert_allclose(data.counts, shares * 5000)


def test_a_default_index_does_not_outvote_a_column_that_numbers_the_rows(read, tmp_path):
    data = read(",run,0,1\n0,7,5,9\n1,8,4,3\n2,9,6,2")
    (tmp_path / "labels.csv").write_text(",run,z\n0,8,0.5\n1,7,0.25\n2,9,1")
    with pytest.raises(ValueError, match="'run' differs"):
        add_labels(data, tmp_path / "labels.csv", ["z"])
    matched = add_labels(data, tmp_path / "labels.csv", ["z"], id_column="run")
    assert matched.labels["z"].tolist() == [0.25, 0.5, 1]


def test_a_label_is_checked_only_when_it_is_asked_for(read):
    text = "id,z,ok,0,1\na,0.5,TRUE,1,2\nb,?,False,3,4\nc,1.250,true,3,4"
    np.testing.assert_equal(dict(read(text).labels), {"z": [0.5, np.nan, 1.25], "ok": [1, 0, 1]})
    with pytest.raises(ValueError, match=r"Row 3, column 'z' .* got '\?'"):
        read(text, labels="z")


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#WERT!", "pi"])
@pytest.mark.parametrize("text", ["t\n0.1\n{}\n0.3", "t\n0.1\n{}", "t,u\n1,2\n{0},{0}"])
def test_a_row_of_values_is_never_dropped(tmp_path, text, cell):
    (tmp_path / "values.csv").write_text(text.format(cell))
    with pytest.raises(ValueError, match="Row 3, column 't'"):
        read_columns(tmp_path / "values.csv", ["t"])


def test_a_point_is_decimal_in_values_unless_semicolons_leave_it_open(tmp_path):
    (path := tmp_path / "values.csv").write_text("t,u\n1.571,2\n3.142,2")
    assert read_columns(path, ["t"])["t"].tolist() == [1.571, 3.142]
    path.write_text("t;u\n1.571;2\n3.142;2")
    with pytest.raises(ValueError, match="ambiguous"):
        read_columns(path, ["t"])


def test_a_missing_outcome_is_named_as_the_table_spells_it(read):
    with pytest.raises(ValueError, match=r"lacks \['101'\]"):
        read(FRAME.drop(columns="101").to_csv(index=False), outcomes=8)


def test_a_workbook_with_several_sheets(tmp_path):
    path = tmp_path / "lab.xlsx"
    numeric = FRAME.assign(z=1.234).rename(columns={bits: int(bits) for bits in BITS})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        numeric.to_excel(book, sheet_name="Monday", index=False, startrow=2, startcol=1)
    data = qelm.read_counts(path)
    np.testing.assert_array_equal(data.counts, COUNTS)
    assert set(data.labels["z"]) == {1.234}
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[:3].to_excel(book, sheet_name="Tuesday", index=False)
    with pytest.raises(ValueError, match=r"\['Monday', 'Tuesday'\].*--sheet"):
        qelm.read_counts(path)
    assert len(qelm.read_counts(path, sheet="tuesday")) == 3
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="no Excel workbook"):
        qelm.read_counts(path)


def test_labels_from_another_table_are_matched_by_id_or_order(read, tmp_path):
    path, data = tmp_path / "labels.csv", read("id,0,1\na,1,2\nb,3,4")
    path.write_text("ID;y\nc;3\nb;2,5\na;1")
    assert add_labels(data, path, ["y"]).labels["y"].tolist() == [1, 2.5]
    with pytest.raises(ValueError, match="each of the 2 rows"):
        add_labels(data.replace(ids=None), path, ["y"])
    with pytest.raises(ValueError, match="got 0 for 'x'"):
        add_labels(data.replace(ids=["a", "x"]), path, ["y"])
    path.write_text("y\n0,5\n1,25\n")
    assert add_labels(data.replace(ids=None), path, ["y"]).labels["y"].tolist() == [0.5, 1.25]
    with pytest.warns(qelm.QELMWarning, match="by order"):
        assert add_labels(data, path, ["y"]).labels["y"].tolist() == [0.5, 1.25]
    with pytest.raises(ValueError, match="needs ids in both"):
        add_labels(data, path, ["y"], id_column="id")


def test_numbered_rows_are_never_silently_matched_by_order(read, tmp_path):
    path, data = tmp_path / "labels.csv", read("run,0,1\n1,5,9\n2,3,8")
    path.write_text("Run,y\n1,0.5\n2,0.25")
    assert add_labels(data, path, ["y"]).labels["y"].tolist() == [0.5, 0.25]
    path.write_text("Run,y\n2,0.25\n1,0.5")
    with pytest.raises(ValueError, match=r"'run' differs.*--id-column"):
        add_labels(data, path, ["y"])
    assert add_labels(data, path, ["y"], id_column="run").labels["y"].tolist() == [0.5, 0.25]
    for header in ("id", "number"):
        path.write_text(f"{header},y\n2,0.25\n1,0.5")
        with pytest.warns(qelm.QELMWarning, match="by order"):
            add_labels(data, path, ["y"])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_ids_that_look_like_comments_survive_an_export(tmp_path, suffix):
    ids, path = ["# b", "#12", "'# c", "#"], tmp_path / f"export{suffix}"
    qelm.write_table(qelm.Dataset([[5, 9]] * 4, ids=ids), path)
    assert qelm.read_counts(path).ids.tolist() == ids


@pytest.mark.parametrize(
    "option", [{"outcomes": 4}, {"outcomes": ["1", "2"]}, {"prefix": "n_"}, {"sheet": "Monday"}]
)
def test_an_option_that_contradicts_a_saved_dataset_is_refused(tmp_path, option):
    qelm.Dataset([[5, 9]]).save(tmp_path / "data.npz")
    assert len(qelm.read_counts(tmp_path / "data.npz", outcomes=2)) == 1
    with pytest.raises(ValueError, match=r"outcomes expected|must be left out"):
        qelm.read_counts(tmp_path / "data.npz", **option)


TEXT = st.text("=+-@'\";,#\t\r\n aé01", max_size=5) | st.sampled_from(["Total", "id", "=1+1"])


@settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(st.tuples(TEXT, st.floats(-1e6, 1e6)), min_size=1, max_size=4),
    outcomes=st.sampled_from([2, 3, 8, 25]).map(range) | st.sets(st.integers(-1, 12), min_size=2),
    suffix=st.sampled_from([".csv", ".tsv"]),
)
def test_an_export_reads_back_and_holds_no_formula(tmp_path, rows, outcomes, suffix):
    ids, label = zip(*rows, strict=True)
    names = tuple(map(str, sorted(outcomes)))
    counts = np.random.default_rng(0).integers(1, 5000, (len(rows), len(names)))
    path = tmp_path / f"export{suffix}"
    qelm.write_table(qelm.Dataset(counts, ids=ids, labels={"=y": label}, outcomes=names), path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no column for the outcome")
        back = qelm.read_counts(path)
    assert (tuple(back.ids), tuple(back.labels["=y"])) == (ids, label)
    assert (back.outcomes or tuple(map(str, range(back.num_outcomes)))) == names
    np.testing.assert_array_equal(back.counts, counts)
    for delimiter in ";\t" + "," * (suffix == ".csv"):
        lines = io.StringIO(path.read_bytes().decode(), newline="")
        for cell in (cell for row in csv.reader(lines, delimiter=delimiter) for cell in row):
            assert not re.match(r"\s*([=+@]|-(?!\d))", cell)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_exact_probabilities_and_named_outcomes_survive_an_export(tmp_path, suffix):
    ids = ["=SUM(A1:A2)", "#N/A", "007"]
    data = qelm.Dataset.from_probabilities(
        [[0.2, 0.8], [1 / 3, 2 / 3], [1, 0]], ids=ids, outcomes=["V", "H"]
    )
    path = tmp_path / f"exact{suffix}"
    qelm.write_table(data, path)
    back = qelm.read_counts(path, outcomes=data.outcomes)
    assert back.exact and back.ids.tolist() == ids and back.outcomes == ("V", "H")
    np.testing.assert_allclose(back.frequencies, data.frequencies, rtol=1e-15)
    if suffix == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]} == {"s"}


def test_a_label_that_would_read_back_as_an_outcome_is_refused(tmp_path):
    with pytest.raises(ValueError, match="got '3'"):
        qelm.write_table(qelm.Dataset([[1, 2]], labels={"3": [1]}), tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
