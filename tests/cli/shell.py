"""Running commands in a folder with the example files."""

import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from qelm_qiskit.cli import main

TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(TESTS.parent / "circuits", tmp_path / "circuits")
    shutil.copytree(TESTS / "samples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def invoke(command):
    return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)


def output(command):
    result = invoke(command)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
