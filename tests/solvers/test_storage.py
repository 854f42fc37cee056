"""The solvers on rows that are streamed from disk, or held by Dask workers."""

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import hushfit as hf
from hushfit import solvers
from hushfit._data.storage import spill

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (6000, 3))
Y = X @ [0.6, -0.3, 0.0]
FULL_BATCH = [
    solvers.NoisyGD(steps=4),
    solvers.MirrorDescent(steps=4, geometry="entropic"),
    solvers.FrankWolfe(steps=4),
    solvers.RandomProjection(dimension=2, inner=solvers.NoisyGD(steps=4)),
]
SAMPLED = [solvers.NoisySGD(steps=10), solvers.LaplaceSGD(steps=10)]
ONE_ROW = solvers.NoisySGD(schedule="one_row", steps=20_000)


def fit(solver, features=X, **options):
    options = {"epsilon": 8, "neighbors": "replace", "bounds": (-1, 1), **options}
    return hf.minimize("squared", features, Y, solver=solver, random_state=1, **options).weights


def in_pieces():
    return da.from_array(X, chunks=(2500, 3))


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    ) as started:
        yield started


@pytest.fixture(params=["disk", "cluster"])
def storage(request, monkeypatch):
    if request.param == "disk":
        monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
        yield "disk"
    else:
        with Client(request.getfixturevalue("cluster")):
            yield "cluster"


@pytest.mark.parametrize("solver", FULL_BATCH, ids=lambda solver: solver.name)
def test_a_full_batch_gives_the_weights_of_memory(solver, storage):
    assert np.array_equal(fit(solver, in_pieces()), fit(solver))


@pytest.mark.parametrize("solver", SAMPLED, ids=lambda solver: solver.name)
def test_poisson_sampling_works_on_pieces(solver, storage):
    assert fit(solver, in_pieces()) == pytest.approx([0.6, -0.3, 0.0], abs=0.08)


def test_one_row_at_a_time_streams_from_disk_and_refuses_a_cluster(storage, tmp_path):
    if storage == "disk":
        assert np.array_equal(fit(ONE_ROW, in_pieces()), fit(ONE_ROW))
        return
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=10, delta=1e-4)
    with pytest.raises(hf.InputError, match=r"one machine.*noisy_gd"):
        fit(ONE_ROW, in_pieces(), ledger=ledger)
    assert not ledger.entries()
