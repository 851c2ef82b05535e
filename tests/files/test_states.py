import numpy as np
import pandas as pd
import pytest

from qelm_qiskit.files.states import read_states

KETS = np.array([[0.6, 0.8], [0.8, -0.6j], [1, 0]])


def assert_kets(path, kets):
    np.testing.assert_allclose(read_states(path), [np.outer(k, np.conj(k)) for k in kets])


@pytest.mark.parametrize(
    "text",
    [
        "0.6,0.8\n0.8,-0.6j\n1,0\n",
        "0.6;0.8\n0.8;-0.6j\n1;0",
        "0,6;0,8\r\n0,8;-0,6i\r\n1;0\r\n;\r\n",
        '"0.6","0.8"\n"0.8","-0.6j"\n"1","0"',
        "0.6,0.8,\n0.8,-0.6j,\n1,0,",
        "\ufeff0.6\t0.8\n0.8\t\N{MINUS SIGN}0.6j\n1\t0",
        " (0.6+0j)  (0.8+0j)\n (0.8+0j)  (0-0.6j)\n (1+0j)  (0+0j)",
        "# a, b; c\n#made today\n0.6, 0.8  # first\n\n0.8, 0 - 0.6i\n#1,0\n0\n",
    ],
)
def test_ordinary_forms_of_amplitudes(tmp_path, text):
    (tmp_path / "states.csv").write_bytes(text.encode())
    assert_kets(tmp_path / "states.csv", KETS)


def test_labels_and_workbooks(tmp_path):
    (tmp_path / "labels.csv").write_text('01,\n"10",\n')
    assert_kets(tmp_path / "labels.csv", np.eye(4)[[1, 2]])
    cells = pd.DataFrame([[0.6, 0.8], [0.8, "-0.6i"], [1, 0]])
    cells.to_excel(tmp_path / "states.xlsx", header=False, index=False, startcol=1)
    assert_kets(tmp_path / "states.xlsx", KETS)


@pytest.mark.parametrize(
    "line",
    [
        "#DIV/0!,0.1987",
        "#N/A,#N/A",
        "#WERT!",
        "#####,0.8",
        "#Oops,0.8",
        "1,#REF!",
        "0.6,(0.8)",
        "1,",
        ",1",
        "0.6",
    ],
)
@pytest.mark.parametrize("number", [1, 3])
def test_a_bad_line_is_named_and_never_dropped(tmp_path, line, number):
    lines = ["0.6,0.8", "0.8,0.6"]
    lines.insert(number - 1, line)
    (tmp_path / "states.csv").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=f"Line {number} "):
        read_states(tmp_path / "states.csv")
