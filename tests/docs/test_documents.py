"""Run the commands and Python blocks of the README and the tutorial, in their order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hushfit as hf

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *```(sh|bash|console|python)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# Installing, the test suite itself and the benchmarks are not run.
SKIPPED = re.compile(
    r"(^|&&|;)\s*(\S*/)?(make|pip|git|python3? -m (pip|venv))\b|benchmarks/", re.MULTILINE
)


def blocks_of(text):
    for language, code in BLOCK.findall(text):
        if language == "console":
            typed = re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.MULTILINE)
            code = "\n".join(typed)
        if language == "python" or not SKIPPED.search(code):
            yield language, code


def follow(text, folder, monkeypatch):
    """The number of blocks that ran."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (folder / ".venv").symlink_to(sys.prefix)
    names, blocks = {}, list(blocks_of(text))
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True)
            assert done.returncode == 0, f"{code}\n{done.stderr.decode(errors='replace')}"
    return len(blocks)


def test_the_readme(tmp_path, monkeypatch):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    assert follow(text, tmp_path, monkeypatch) > 0


def test_the_tutorial(tmp_path, monkeypatch):
    follow((ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), tmp_path, monkeypatch)
    assert [entry.unit for entry in hf.Ledger("budget.db").entries()] == ["person", "person"]
    summary = hf.load("model.json").summary()
    assert summary.params[summary.names.index("Smoker")] == pytest.approx(0.7, abs=0.25)
    assert "95% interval" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_failing_command_fails_and_an_install_is_skipped(tmp_path, monkeypatch):
    assert list(blocks_of("```sh\ncd x && .venv/bin/pip install .\n```\n")) == []
    with pytest.raises(AssertionError, match="false"):
        follow("```console\n$ false\noutput\n$ true\n```\n", tmp_path, monkeypatch)
