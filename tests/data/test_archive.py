import json
import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import qelm_qiskit as qelm
from qelm_qiskit.data.archive import atomic_write, read_archive, write_archive

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and locks")
ARRAYS = {"counts": np.arange(1200).reshape(-1, 2), "states": np.eye(2), "ids": np.array(["a"])}


def save(path, version):
    if version == 1:
        np.savez(path, header=json.dumps({"kind": "Thing", "version": 1}), **ARRAYS)
    else:
        write_archive(path, "Thing", {}, {**ARRAYS, "absent": None})


def load(path):
    with read_archive(path, "Thing") as (header, arrays):
        return header, {name: array.tolist() for name, array in arrays.items()}


def write(path, content):
    with atomic_write(path) as file:
        file.write(content)


@pytest.mark.parametrize("version", [1, 2])
def test_a_damaged_byte_is_reported_or_harmless(version, tmp_path):
    path = tmp_path / "thing.npz"
    save(path, version)
    whole, expected = path.read_bytes(), load(path)
    assert expected == ({"version": version}, {k: v.tolist() for k, v in ARRAYS.items()})
    shape = whole.index(b"(600, 2)")
    for position in [*range(shape, shape + 8), *range(whole.index(b"PK\1\2"), len(whole))]:
        for mask in (0x02, 0x80):
            damaged = bytearray(whole)
            damaged[position] ^= mask
            path.write_bytes(damaged)
            try:
                assert load(path) == expected
            except ValueError as error:
                assert "thing.npz" in str(error)


def test_a_missing_array_is_named(tmp_path):
    qelm.Dataset([[1, 2]], ["0"]).save(tmp_path / "whole.npz")
    with (
        zipfile.ZipFile(tmp_path / "whole.npz") as whole,
        zipfile.ZipFile(tmp_path / "part.npz", "w") as part,
    ):
        for name in set(whole.namelist()) - {"states.npy"}:
            part.writestr(name, whole.read(name))
    with pytest.raises(ValueError, match=r"part.npz' is damaged: it lacks the arrays \['states'\]"):
        qelm.Dataset.load(tmp_path / "part.npz")


@posix
def test_saving_follows_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "store" / "real", tmp_path / "link"
    link.symlink_to(target)
    write(link, b"old")
    target.chmod(0o640)
    write(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o640)


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write(tmp_path / "pipe", b"through")
    assert os.read(reader, 20) == b"through"
    os.close(reader)


@posix
@pytest.mark.parametrize("path", ["folder", "file/data.npz", "file/a/data.npz", "loop", "x" * 300])
def test_errors_name_the_path_that_was_given(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(OSError) as caught:
        write(path, b"")
    assert (caught.value.filename, caught.value.filename2) == (path, None)


@posix
def test_saving_clears_up_after_a_killed_writer_and_spares_a_live_one(tmp_path):
    path, foreign = tmp_path / "data[1].npz", tmp_path / ".data[1].npz.mine.partial"
    foreign.touch()
    crash = (
        "import os, sys; from qelm_qiskit.data.archive import atomic_write\n"
        "with atomic_write(sys.argv[1]): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash, path], check=True)
    assert len(list(tmp_path.iterdir())) == 2
    with atomic_write(path) as live:
        write(path, b"quick")
        live.write(b"slow")
    assert path.read_bytes() == b"slow"
    assert set(tmp_path.iterdir()) == {path, foreign}
