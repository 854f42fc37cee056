"""One contract for every form of rows and every place that they are kept."""

import functools
import os
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hushfit as hf
from hushfit._core.mechanisms.additive import GaussianNoise
from hushfit._core.queries import ClippedGradient, Curvature, Point, Preconditioner, Query, Sizes
from hushfit._core.queries.contributions import bounded
from hushfit._core.randomness.source import SecretSource
from hushfit._core.spec import Privacy
from hushfit._data.sources.memory import training_table
from hushfit._data.storage import shuffle
from hushfit._data.storage.partitions import InMemory
from hushfit._schema.columns import Categorical, Numeric
from hushfit._schema.layout import Layout, Target
from hushfit.exceptions import HushfitError
from hushfit.losses import Logistic

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 5, 900)  # 4 is no level
ONE_HOT = np.eye(5)[CODES, :4]
LABELS = (RNG.random(900) < 0.2 + 0.15 * CODES).astype(int)
WEIGHTS = np.array([[0.5, -1.0, 0.0, 2.0]])
# With these bounds a one is encoded as the same integer as a level is.
INDICATOR = Numeric(0, (2**15 - 1) / 2**12, mean=0, spread=1)
FORMS = {
    "dense": ONE_HOT,
    "csr": scipy.sparse.csr_array(ONE_HOT),
    "csc": scipy.sparse.csc_matrix(ONE_HOT),
    "categorical": CODES[:, None],
}
PLACES = ["memory", "disk", "cluster"]


@pytest.fixture
def keep(request):
    """Spread an array over uneven partitions in a place."""

    def keep(X, place):
        if place == "memory":
            return X
        request.getfixturevalue("client" if place == "cluster" else "always_spill")
        return da.from_array(X, chunks=((1, 500, X.shape[0] - 501), -1), asarray=False)

    return keep


def releases(X, form):
    table = training_table(X, LABELS)
    column = Categorical((0, 1, 2, 3), False) if form == "categorical" else INDICATOR
    described = [(k, f"x{k}", column) for k in range(table.header.width)]
    layout = Layout.of(described, intercept=False, sparse=table.header.sparse)
    point, steps = Point(Logistic(), WEIGHTS), layout.steps()
    full = Preconditioner(np.eye(4), steps)
    queries = [
        ClippedGradient(point, Preconditioner.identity(steps), 0.5, 1.0),
        ClippedGradient(point, full, 2.0, 1.0),
        Curvature(None, full, 2.0),
        Sizes(None, full, np.array([0.5])),
    ]
    privacy = Privacy.checked(1e5, 1e-6, "add_remove", None, 3)
    with privacy.open(table, privacy.budget(), "test") as curator:
        curator.encode(layout, Target(table.header.width, classes=(0, 1)))
        noise = curator.filter.noise(0.2)
        return table.header.storage, [curator.release(q, noise, "test").value for q in queries]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("form", FORMS)
def test_the_same_rows_give_the_same_releases(keep, form, place):
    storage, found = releases(keep(FORMS[form], place), form)
    assert storage == place
    slopes = 1 / (1 + np.exp(-ONE_HOT @ WEIGHTS[0])) - LABELS
    by_numpy = [
        [slopes.clip(-0.5, 0.5) @ ONE_HOT],
        [slopes @ ONE_HOT],
        ONE_HOT.T @ ONE_HOT,
        np.bincount(CODES < 4),
    ]
    for value, dense, truth in zip(found, releases(ONE_HOT, "dense")[1], by_numpy, strict=True):
        np.testing.assert_array_equal(value, dense)
        np.testing.assert_allclose(value, truth, atol=0.3)


@pytest.mark.parametrize("place", PLACES)
def test_a_persons_weights_add_up_to_one_wherever_the_rows_are(keep, place, monkeypatch):
    monkeypatch.setattr(shuffle, "_BUCKET_RECORDS", 40)
    people = np.random.default_rng(1).integers(0, 200, 900)
    X = keep(np.arange(900.0)[:, None], place)
    parts = bounded(training_table(X, None, [people]), person=True, max_weight=None).open()
    rows, weights = np.hstack([(cells.matrix[:, 0], cells.weights) for cells in parts])
    parts.close()
    np.testing.assert_array_equal(rows, np.arange(900))
    np.testing.assert_allclose(weights, 1 / np.bincount(people)[people], rtol=1e-15)


@pytest.mark.parametrize("place", PLACES)
def test_each_batch_is_joined_to_the_one_that_was_made_of_it(keep, place):
    cells = training_table(keep(np.arange(900.0)[:, None], place), None).open()
    doubled = cells.map(lambda part, _: 2 * part.matrix[:, 0])
    joined = cells.joined(doubled, lambda part, own: own - part.matrix[:, 0])
    np.testing.assert_array_equal(np.concatenate(list(joined)), np.arange(900))
    for parts in (cells, doubled, joined):
        parts.close()


def test_regrouping_in_memory_brings_each_key_into_one_piece(monkeypatch):
    """A person in two pieces would be clipped twice, and so count twice."""
    monkeypatch.setattr(shuffle, "_BUCKET_RECORDS", 40)
    keys = np.random.default_rng(1).integers(0, 200, 900)
    records = np.column_stack([keys, np.arange(900)]).astype(np.uint64)
    pieces = list(InMemory(np.split(records, [0, 1, 500])).regrouped(np.asarray))
    assert len(pieces) > 1
    assert sum(len(set(piece[:, 0])) for piece in pieces) == len(set(keys))
    assert sorted(np.concatenate(pieces)[:, 1]) == list(range(900))


def test_a_retried_task_draws_the_same_secret_sample(client, tmp_path):
    class Sample(Query):
        """Which rows were drawn. The first worker on partition 0 notes its sample, and dies."""

        bound, size = 1, 900

        def partial(self, part):
            drawn = np.zeros(self.size, np.int64)
            drawn[part.targets.astype(int)] = part.weights
            if part.targets[0] < 300 and not (tmp_path / "first.npy").exists():
                np.save(tmp_path / "first.npy", drawn)
                os._exit(1)
            return drawn

    table = training_table(da.zeros((900, 1), chunks=300), np.arange(900))
    privacy = Privacy.checked(1, 1e-6, "add_remove", None, None)
    with privacy.open(table, privacy.budget(), "test") as curator:
        layout = Layout.of([(0, "x0", INDICATOR)], intercept=False)
        curator.encode(layout, Target(1, classes=tuple(range(900))))
        draw = functools.partial(GaussianNoise(1, rate=0.5).exact, Sample(), curator._parts["rows"])
        retried, another = (draw(SecretSource(None)).reshape(3, 300) for _ in range(2))
    np.testing.assert_array_equal(retried[0], np.load(tmp_path / "first.npy")[:300])
    assert set(retried.flat) == {0, 1}
    # Each partition of each release has a sample of its own.
    assert len({sample.tobytes() for sample in (*retried, *another)}) == 6


def test_a_partition_that_is_made_again_differently_is_refused(client):
    X = da.zeros((20, 1), chunks=10).map_blocks(lambda x: x + os.getpid(), meta=np.zeros((0, 1)))
    parts = training_table(X).open()
    assert parts.total(lambda cells, _: cells.rows) == 20
    client.restart_workers([worker for worker, keys in client.has_what().items() if keys])
    with pytest.raises(HushfitError, match="came out different"):
        parts.total(lambda cells, _: cells.rows)


def peak_bytes(job):
    job()  # compiles
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.long
def test_csr_and_csc_give_one_model_and_the_dense_predictions_without_densifying():
    rows, width = 20_000, 20_000
    rng = np.random.default_rng(0)
    columns = np.c_[rng.integers(0, 2, rows), rng.integers(2, width, (rows, 4))]
    X = scipy.sparse.csr_array(
        (np.ones(columns.size), (np.arange(rows).repeat(5), columns.ravel())), (rows, width)
    )
    fit = hf.LogisticRegression(epsilon=5, random_state=0).fit
    model, peak = peak_bytes(lambda: fit(X.tocsc(), columns[:, 0]))
    assert peak < rows * width / 4
    assert model.score(X, columns[:, 0]) > 0.9
    assert hf.LogisticRegression(epsilon=5, random_state=0).fit(X, columns[:, 0])._model == (
        model._model
    )
    np.testing.assert_allclose(model.predict_proba(X[:20]), model.predict_proba(X[:20].toarray()))


@pytest.mark.long
def test_tens_of_thousands_of_levels_are_learned_without_densifying():
    levels, rows = 20_000, 100_000
    codes = np.arange(rows) % levels
    X, y = pd.DataFrame({"code": [f"c{k}x" for k in codes]}), codes % 2
    model = hf.LogisticRegression(epsilon=3000, random_state=0)
    _, peak = peak_bytes(lambda: model.fit(X, y))
    assert len(model.schema_.columns["code"].levels) == levels
    assert peak < rows * levels / 10
    assert model.score(X, y) > 0.9
