"""Nothing about one row, and nothing about the noise, gets out of a fit."""

import copy
import logging
import multiprocessing
import os
import pickle

import joblib
import numpy as np
import pytest
from estimators.raw_tables import ALL, CLASSIFIERS, FRAME, X, released, table_for, target_for
from sklearn.base import clone

import hushfit as hf
from hushfit._receipt.verify import verify

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hushfit.DataWarning")

RELATIONS = ["add_remove", "replace"]


def estimator(kind, **options):
    classes = {"classes": [0, 1]} if kind in CLASSIFIERS else {}
    return kind(**{"random_state": 0, **classes, **options})


def assert_sound(model, table, folder):
    assert np.isfinite(released(model)).all()
    assert not verify(model.receipt_).faults
    model.save(folder / "model.json")
    loaded = hf.load(folder / "model.json")
    if hasattr(loaded, "predict"):
        assert np.isfinite(getattr(loaded, "decision_function", loaded.predict)(table)).all()


@pytest.mark.parametrize(("rows", "delta"), [(0, 1e-6), (0, 0), (1, 1e-6), (2, 0), (3, 1e-6)])
@pytest.mark.parametrize("kind", ALL)
def test_a_table_of_almost_no_rows_gives_a_finite_model(kind, rows, delta, tmp_path):
    table = table_for(kind) if delta else X
    model = estimator(kind, delta=delta, random_state=rows)
    assert_sound(model.fit(table[:rows], target_for(kind)[:rows]), table, tmp_path)


@pytest.mark.parametrize("kind", ALL)
def test_the_true_row_count_steers_nothing(kind):
    """Rows of weight zero move no sum, so only a count of rows could tell these tables apart."""
    y = target_for(kind)
    models = [
        estimator(kind).fit(X[:rows], y[:rows], sample_weight=np.zeros(rows))._model
        for rows in (0, 1, 2, 3, 500)
    ]
    assert all(model == models[0] for model in models)


@pytest.mark.parametrize(("epsilon", "neighbors"), [(1, "add_remove"), (1e7, "replace")])
@pytest.mark.parametrize("kind", ALL)
def test_thirty_rows_of_extreme_cells_give_a_finite_model(kind, neighbors, epsilon, tmp_path):
    odd = [-1e308, np.inf, np.nan, 1e-320, 1e308, 0.0]
    table = np.column_stack([np.resize(odd, 30), *np.tile(odd, (30, 1)).T, X[:30, 0]])
    model = estimator(kind, epsilon=epsilon, neighbors=neighbors)
    assert_sound(model.fit(table, target_for(kind)[:30]), table, tmp_path)
    # Predictions at the edge of the floats may overflow, but the model may not.
    for y in (np.resize(odd, 30), np.full(30, 1e-320), np.full(30, 1e308)):
        assert np.isfinite(released(model.fit(table, y))).all()


@pytest.mark.parametrize("kind", ALL)
def test_one_large_income_appears_nowhere(kind, tmp_path, capfd, caplog, recwarn):
    caplog.set_level(logging.DEBUG, "hushfit")
    table, y = table_for(kind).copy(), target_for(kind).copy()
    table.loc[7, "income"] = y[7] = 987654321
    model = kind(random_state=0).fit(table, y)
    model.save(tmp_path / "model.json")
    shown = [vars(model), (tmp_path / "model.json").read_text(), capfd.readouterr(), caplog.text]
    shown += [pickle.dumps(model, 0), [str(warning.message) for warning in recwarn]]
    assert "98765432" not in str(shown).replace(".", "")
    assert np.float64(987654321).tobytes() not in pickle.dumps(model)
    assert model.schema_.columns["income"].upper < 1e7


def test_replacing_a_row_takes_more_noise_than_adding_one():
    """For the same sum: with everything declared, the first release is of the same query."""
    schema = hf.Schema({0: hf.Numeric(0, 80, 40, 10, missing=False)}, rows=len(X))
    y, lines = target_for(hf.LogisticRegression), {}
    for neighbors in RELATIONS:
        model = estimator(hf.LogisticRegression, neighbors=neighbors, schema=schema)
        receipt = model.fit(X[:, :1], y).receipt_
        assert ("replacing" in receipt.sentence()) == (neighbors == "replace")
        assert verify(receipt).epsilon == pytest.approx(1, rel=0.02)
        lines[neighbors] = receipt.releases[0]
    added, replaced = lines.values()
    assert added.purpose == replaced.purpose
    assert replaced.sensitivity > 1.4 * added.sensitivity
    assert replaced.noise > added.noise


SEED = 0x5EED_C0DE_2468


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *((kind, int) for kind in ALL),
        (hf.Ridge, np.random.default_rng),
        (hf.Ridge, lambda _: np.random.RandomState(1)),
    ],
)
def test_a_fitted_model_keeps_no_seed_and_no_rows(kind, seed, tmp_path):
    model = estimator(kind, random_state=seed(SEED)).fit(table_for(kind), target_for(kind))
    model.save(tmp_path / "model.json")
    joblib.dump(model, tmp_path / "model.joblib")
    written = pickle.dumps(model, 0) + (tmp_path / "model.json").read_bytes()
    for trace in (str(SEED).encode(), b"numpy.random", b"hushfit._core", b"hushfit._data"):
        assert trace not in written
    assert len(pickle.dumps(model)) < len(FRAME) * 4
    assert model.receipt_.seeded
    loaded = joblib.load(tmp_path / "model.joblib")
    for twin in (loaded, clone(loaded), copy.deepcopy(model), hf.load(tmp_path / "model.json")):
        assert twin.random_state is None


def unseeded_fit(model):
    model = clone(model).fit(X, target_for(hf.Ridge))
    assert not model.receipt_.seeded
    return tuple(released(model))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("workers", ["threading", "loky", "fork"])
def test_every_worker_draws_its_own_noise(workers):
    model = hf.Ridge()
    results = [unseeded_fit(model)]
    if workers == "fork":
        if not hasattr(os, "fork"):
            pytest.skip("needs fork")
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            copies = pool.starmap(hf.Ridge.fit, [(model, X, target_for(hf.Ridge))] * 4, 1)
    else:
        fit = joblib.delayed(hf.Ridge.fit)
        tasks = [fit(clone(model), X, target_for(hf.Ridge)) for _ in range(4)]
        copies = joblib.Parallel(2, backend=workers)(tasks)
    results += [*(tuple(released(twin)) for twin in copies), unseeded_fit(model)]
    assert len(set(results)) == 6


@pytest.mark.parametrize("kind", ALL)
def test_the_order_of_rows_does_not_change_a_seeded_model(kind):
    table, y = table_for(kind), target_for(kind)
    backwards = estimator(kind).fit(table[::-1], y[::-1])
    assert backwards._model == estimator(kind).fit(table, y)._model
