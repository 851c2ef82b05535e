import numpy as np
import pandas as pd
import pytest

import qelm_qiskit as qelm

pytestmark = pytest.mark.filterwarnings("error::qelm_qiskit.QELMWarning")

FRAME = pd.DataFrame({"1": [3, 7], "z": [1.234, None], "ok": [True, False], "0": [5, 2]})


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.set_axis(["a", "b"]),
        FRAME.assign(name=["a", "b"]).convert_dtypes(),
        FRAME.assign(run=["a", "b"]).set_index("run").astype(object),
        FRAME.assign(id=pd.Categorical(["a", "b"])).rename(columns={"0": 0, "1": 1}),
    ],
)
def test_frames_of_any_dtype_and_index(frame):
    before = frame.copy()
    data = qelm.Dataset.from_frame(frame, ["0", "+"], injections=2)
    assert (data.counts.tolist(), data.ids.tolist()) == ([[5, 3], [2, 7]], ["a", "b"])
    np.testing.assert_equal(data.labels, {"z": [1.234, np.nan], "ok": [1, 0]})
    assert (data.injections, data.states.shape) == (2, (2, 2, 2))
    pd.testing.assert_frame_equal(frame, before)


def test_a_dataset_does_not_follow_changes_to_its_frame():
    frame = pd.DataFrame(np.array([[1, 2], [3, 5]]))
    data = qelm.Dataset.from_frame(frame)
    frame.iloc[0, 0] = 9
    assert data.counts.tolist() == [[1, 2], [3, 5]]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.DataFrame([{"0": 1, "1": 2}, {"0": 4}]), {}, "Row 1, column '1' .* got nothing"),
        (FRAME.astype({"0": bool}), {}, "Row 0, column '0' .* got 'True'"),
        (FRAME, {"labels": "typo"}, "one column 'typo'"),
        (FRAME[["z", "ok"]], {}, "outcomes such as 00"),
        ([[1, 2]], {}, "frame must be a DataFrame"),
    ],
)
def test_a_doubtful_frame_names_the_cause(frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qelm.Dataset.from_frame(frame, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("labels", v) for v in ("z", [1.0], np.ones(2), {1: [1]}, {"z": ["a"]}, {"z": [1j]})),
        *(("outcomes", value) for value in (2, "ab", {"a", "b"}, [None, 1])),
        *(("provenance", value) for value in ("ibm_fez", {"backend": "ibm_fez"})),
    ],
)
def test_a_dataset_names_an_argument_of_the_wrong_type(name, value):
    with pytest.raises(TypeError, match=f"^{name} must be"):
        qelm.Dataset([[1, 2]], **{name: value})
