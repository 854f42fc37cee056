"""A state outlasts a kill or a failed write, and is never begun by two learners."""

import contextlib
import functools
import itertools
import os
import signal
import sqlite3

import numpy as np
import pytest
from online.streams import batches, fed, learner

import hushfit
from hushfit import online
from hushfit._utils.progress import listening
from hushfit.online import _state

STREAM = batches(4, 200)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "secret.db"


@pytest.fixture
def ledger(tmp_path):
    return hushfit.Ledger(tmp_path / "budget.db", 5, 1e-5)


def around_statements(monkeypatch, hook):
    """Call `hook(link, statement)` before each statement, and with None after it."""

    class Hooked(sqlite3.Connection):
        def execute(self, statement, *values):
            hook(self, statement)
            cursor = super().execute(statement, *values)
            hook(self, None)
            return cursor

    monkeypatch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, factory=Hooked))


def is_killed(moment, work, monkeypatch):
    if (child := os.fork()) == 0:
        moments = itertools.count()

        def kill(*_):
            if next(moments) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            around_statements(monkeypatch, kill)
            work()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_statement_leaves_a_whole_batch_or_a_free_path(tmp_path, monkeypatch):
    unbroken = learner()
    expected = [fed(unbroken, [batch]).coef_ for batch in STREAM[:2]]
    reached = []
    for moment in itertools.count():
        path = tmp_path / f"{moment}.db"
        if not is_killed(
            moment, functools.partial(fed, learner(state=path), STREAM[:2]), monkeypatch
        ):
            break
        try:
            fed(learner(state=path), STREAM[:1])
            reached.append(0)
        except online.StateError:
            reached.append(online.resume(path).batches_)
        resumed = online.resume(path)
        assert np.array_equal(resumed.coef_, expected[resumed.batches_ - 1])
    assert reached == sorted(reached)
    assert set(reached) == {0, 1, 2}


def test_a_commit_waits_for_the_file_and_its_folder(path, monkeypatch):
    modes = []

    def note(link, statement):
        if statement == "COMMIT":
            modes.extend(link.execute("PRAGMA synchronous").fetchone())

    around_statements(monkeypatch, note)
    fed(learner(state=path), STREAM[:2])
    assert modes == [3, 3]  # EXTRA


def test_a_rival_for_a_new_state_is_refused_before_its_charge(path, ledger, monkeypatch):
    def rival(_step):
        with listening(print), pytest.raises(online.StateError, match=r"exists|locked"):
            fed(learner(state=path, ledger=ledger), STREAM[:1])

    monkeypatch.setattr(_state, "_LOCK_SECONDS", 0)
    with listening(rival):
        fed(learner(state=path, ledger=ledger), STREAM[:1])
    assert (len(ledger.entries()), online.resume(path).batches_) == (1, 1)


def test_a_first_batch_that_cannot_be_written_is_kept_in_memory(path, monkeypatch):
    def full(_link, statement):
        if statement == "COMMIT":
            raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        around_statements(patch, full)
        with pytest.warns(RuntimeWarning, match="in memory only"):
            model = fed(learner(state=path), STREAM[:1])
    with pytest.raises(online.StateError, match="holds no batch"):
        online.resume(path)
    fed(model, STREAM[1:2])
    assert np.array_equal(online.resume(path).coef_, fed(learner(), STREAM[:2]).coef_)


@pytest.mark.parametrize("done", [0, 1])
def test_an_interrupt_after_the_write_loses_no_batch_and_redraws_no_node(path, monkeypatch, done):
    def interrupted(*arguments, advance=_state.StateFile.advance):
        advance(*arguments)
        raise KeyboardInterrupt

    model = fed(learner(state=path), STREAM[:done])
    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(_state.StateFile, "advance", interrupted)
        fed(model, [STREAM[done]])
    with pytest.raises(online.StateError, match=r"resume.*batches_"):
        fed(model, [STREAM[done]])
    assert online.resume(path).batches_ == done + 1


@pytest.mark.parametrize("place", ["budget.db", "budget.db/secret.db", "absent/secret.db"])
def test_a_path_that_cannot_hold_a_state_is_refused_before_the_charge(tmp_path, ledger, place):
    with pytest.raises((online.StateError, OSError)):
        fed(learner(state=tmp_path / place, ledger=ledger), STREAM[:1])
    assert not ledger.entries()
