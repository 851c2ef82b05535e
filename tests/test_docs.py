"""Runs the examples of the README and the manual, each page in a folder of its own."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import qelm_qiskit as qelm
from qelm_qiskit.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"(<!-- skip: next -->\s*)?^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL
)
PAGES = [ROOT / "README.md", ROOT / "circuits/README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return [
        (language, code)
        for skip, language, code in BLOCK.findall(page.read_text("utf-8"))
        if not skip
    ]


@pytest.mark.examples
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: str(page.relative_to(ROOT))
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "circuits", tmp_path / "circuits")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.MULTILINE):
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(main, arguments)
            assert (program, result.exit_code) == ("qelm", 0), f"{line}\n{result.output}"


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [
        name for name in qelm.__all__ if not re.search(rf"[ .]{name}$", reference, re.MULTILINE)
    ] == []
