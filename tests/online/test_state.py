import contextlib
import copy
import os
import pickle
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from online.streams import batches, fed, learner

import hushfit
from hushfit import online

STREAM = batches(8, 200)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "secret.db"


def edit(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as link, link:
        link.execute(statement)


@pytest.mark.parametrize("relation", ["replace", "add_remove"])
def test_a_resumed_stream_goes_on_as_an_unbroken_one_at_no_charge(path, relation):
    ledger = hushfit.Ledger(path.with_name("budget.db"), 1e6, 1e-5)
    options = {"epsilon": 1e5, "neighbors": relation}
    first = fed(learner(state=path, ledger=ledger, **options), STREAM[:3])
    resumed = online.resume(path)
    assert resumed._stream.state == first._stream.state
    fed(resumed, STREAM[3:])
    whole = fed(learner(**options), STREAM)
    assert resumed.coef_ == pytest.approx(whole.coef_, abs=0.01)
    assert resumed.receipt_ == whole.receipt_
    assert len(ledger.entries()) == 1
    with pytest.raises(hushfit.BudgetExceeded):
        fed(online.resume(path), STREAM[:1])


def test_of_two_learners_on_one_state_only_one_shows_the_next_node(path):
    stale = fed(learner(state=path), STREAM[:3])
    before = stale.coef_
    fed(online.resume(path), STREAM[3:4])
    for _ in range(2):
        with pytest.raises(online.StateError, match="another learner"):
            fed(stale, STREAM[3:4])
    assert (stale.batches_, online.resume(path).batches_) == (3, 4)
    assert np.array_equal(stale.coef_, before)


def test_a_batch_that_could_not_be_written_shows_nothing_and_can_be_given_again(path):
    model = fed(learner(state=path), STREAM[:1])
    moved = path.rename(path.with_name("away"))
    with pytest.raises(online.StateError, match="cannot be used"):
        fed(model, STREAM[1:2])
    assert model.batches_ == 1
    moved.rename(path)
    assert fed(model, STREAM[1:2]).batches_ == 2


@pytest.mark.parametrize(
    "double", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_predicts_but_cannot_go_on(double):
    model = fed(learner(), STREAM[:3])
    twin, X = double(model), STREAM[0][0]
    assert np.array_equal(twin.predict_proba(X), model.predict_proba(X))
    with pytest.raises(online.StateError, match="no secret state"):
        fed(twin, STREAM[3:4])


def test_no_secret_is_in_the_pickle_or_the_model_file(path):
    seed = 0x5EED5EED5EED
    model = fed(learner(state=path, random_state=seed), STREAM[:3])
    model.save(saved := path.with_name("model.json"))
    exact = model._stream.state.gradients.nodes[0].exact[0]
    assert str(exact).encode() in path.read_bytes()
    assert str(seed).encode() not in path.read_bytes()
    for content in (pickle.dumps(model, protocol=0), saved.read_bytes()):
        assert not any(str(word).encode() in content for word in (exact, seed, path.name))
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0


def test_a_fork_cannot_go_on(monkeypatch):
    model = fed(learner(), STREAM[:1])
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(online.StateError, match="fork"):
        fed(model, STREAM[1:2])


def test_a_state_is_never_overwritten(path):
    model = fed(learner(state=path), STREAM[:2])
    with pytest.raises(online.StateError, match="exists"):
        fed(learner(state=path), STREAM[:1])
    with pytest.raises(hushfit.InputError, match="secret state"):
        model.save(path)
    assert online.resume(path).batches_ == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: edit(path, "UPDATE hushfit_stream SET version = 3"), "upgrade"),
        (lambda path: edit(path, "UPDATE hushfit_stream SET content = x'7b7d'"), "damaged"),
        (lambda path: edit(path, "DELETE FROM hushfit_stream"), "damaged"),
        (lambda path: path.write_text("{}" * 200), "cannot be used"),
        (Path.unlink, "cannot be used"),
    ],
)
def test_a_bad_state_is_named(path, damage, message):
    fed(learner(state=path), STREAM[:1])
    damage(path)
    with pytest.raises(online.StateError, match=message):
        online.resume(path)


def test_format_1_is_still_read(path):
    shutil.copy(Path(__file__).with_name("format-1.state"), path)
    model = online.resume(path)
    assert (model.batches_, model.horizon, model.neighbors) == (3, 8, "add_remove")
    assert fed(model, STREAM[3:]).score(*batches(1, 2000, seed=5)[0]) > 0.7
