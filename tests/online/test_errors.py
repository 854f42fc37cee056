"""No error has a row released twice for one charge."""

import pickle

import pandas as pd
import pytest
from online.streams import batches, fed, learner

import hushfit as hf
from hushfit._core.hook import RELEASE_HOOK
from hushfit.online import _steps


def raising(error):
    def call(*_, **__):
        raise error

    return call


def test_an_interrupt_after_a_batch_is_kept_counts_that_batch(monkeypatch):
    stream = batches(2, 50)
    model = fed(learner(), stream[:1])
    monkeypatch.setattr(hf.LogisticRegression, "set_params", raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        fed(model, stream[1:])
    assert model.batches_ == pickle.loads(pickle.dumps(model)).batches_ == 2
    assert not hasattr(learner(), "batches_")


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
@pytest.mark.parametrize("step", ["learn_schema", "_model_of"])
def test_any_error_at_the_end_of_a_phase_leaves_its_releases_on_the_receipt(monkeypatch, step):
    stream, made = batches(12, 40), []

    def count(query, mechanism, setting, line, exact, answer, parts):
        made.append(line.count)
        return answer

    model = fed(learner(schema=None, horizon=40, neighbors="add_remove"), stream[:1])
    before, token = model.receipt_.count, RELEASE_HOOK.set(count)
    monkeypatch.setattr(_steps, step, raising(OverflowError("of a row")))
    try:
        fed(model, stream[1:])
    finally:
        RELEASE_HOOK.reset(token)
    assert model.receipt_.count == before + sum(made)
    assert model.model_.warnings_[-1].endswith("stays as it was: OverflowError")


def test_a_name_that_no_state_can_hold_is_refused_before_the_charge(tmp_path):
    ledger, ((X, y),) = hf.Ledger(tmp_path / "budget.db", 5, 1e-5), batches(1, 50)
    X = pd.DataFrame(X, columns=pd.Index(["a\ud800", "b", "c"], dtype=object))
    with pytest.raises(hf.InputError, match="rename"):
        learner(schema=None, state=tmp_path / "secret.db", ledger=ledger).partial_fit(X, y)
    assert not ledger.entries()
