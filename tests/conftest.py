import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from scipy.special import expit

from hushfit._cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def visits():
    """3,000 people with one to three rows each."""
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(3000), rng.integers(1, 4, 3000))
    rows = len(person)
    frame = pd.DataFrame(
        {
            "id": person,
            "age": rng.normal(50, 10, rows).round(1),
            "ward": rng.choice(["a", "b", "c"], rows),
            "weight": rng.uniform(1, 4, rows).round(2),
        }
    )
    margins = 0.08 * (frame.age - 50) + (frame.ward == "b")
    frame["cost"] = (3 + margins + rng.normal(size=rows)).round(3)
    frame["ill"] = np.where(rng.random(rows) < expit(margins - 1), "yes", "no")
    return frame


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, visits):
    """Run a command in a folder that holds visits.csv. It gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)
    visits.to_csv("visits.csv", index=False)

    def command(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return command
