import json

import numpy as np
import pandas as pd
import pytest

from hushfit._cli.main import main
from hushfit._data.storage import spill


@pytest.fixture(scope="session")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster) as joined:
        joined.wait_for_workers(2, timeout=60)
        yield joined


@pytest.fixture
def always_spill(monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)


@pytest.fixture(scope="session")
def frame():
    rng = np.random.default_rng(0)
    rows = 6000
    age, pay = rng.integers(18, 90, rows), rng.lognormal(10, 1, rows).round(2)
    region = rng.choice(["north", "south", "far, far\nwest"], rows)
    odds = (age - 50) / 15 + (region == "south") + rng.logistic(size=rows)
    pay[rng.random(rows) < 0.03] = np.nan
    labels = np.where(odds > 0, "ill", "well")
    return pd.DataFrame({"age": age, "pay": pay, "region": region, "outcome": labels})


@pytest.fixture
def fit_file(tmp_path):
    """The text of the model file that a seeded `hushfit fit` writes, parsed."""

    def fit_file(data, *options):
        out = tmp_path / "model.json"
        fixed = ["--target", "outcome", "--epsilon", "2", "--seed", "1", "--model", "logistic"]
        assert main(["fit", str(data), *fixed, "--out", str(out), *map(str, options)]) == 0
        return json.loads(out.read_text())

    return fit_file
