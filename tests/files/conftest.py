import json

import pytest

import qelm_qiskit as qelm


@pytest.fixture
def read(tmp_path):
    def read(content, name="lab.csv", **options):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return qelm.read_counts(tmp_path / name, **options)

    return read
