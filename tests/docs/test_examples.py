"""Each example runs by itself, from another folder, with no arguments and no warning."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path):
    def printed(name):
        command = [sys.executable, "-I", str(EXAMPLES / name)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        assert "differentially private" in done.stdout
        assert not list(tmp_path.iterdir())
        return done.stdout

    return printed


def figures(pattern, text):
    return [float(figure) for figure in re.findall(pattern, text)]


def test_the_network_beats_the_linear_model(run):
    linear, network = figures(r"accuracy (0\.\d+)", run("custom_loss.py"))
    assert network > linear + 0.15


def test_the_stream_ends_near_the_true_weights(run):
    text = run("online.py")
    *_, last, best = figures(r"accuracy (0\.\d+)", text)
    assert last > best - 0.02
    assert "made 1 charge" in text


def test_most_of_the_many_problems_are_free(run):
    assert figures(r"(\d+) of 240 answers", run("many_problems.py"))[0] > 150


def test_the_local_model_learns(run):
    accuracy, best = figures(r"(?:reports|weights): (0\.\d+)", run("local.py"))
    assert accuracy > best - 0.06
