import dataclasses

import msgspec
import numpy as np
import pytest
from online.streams import SCHEMA, batches, fed, learner

import hushfit
from hushfit import online
from hushfit._cli.main import main
from hushfit._core.mechanisms import tree
from hushfit._receipt.verify import verify
from hushfit.audit import replay
from hushfit.online._leader import Leader


def neighbours(relation, at, row):
    stream = batches(8, 30)
    stream[0] = batches(1, 3000)[0]
    X, y = stream[at]
    kept = slice(relation == "replace", None)
    other = list(stream)
    other[at] = np.vstack([[row], X[kept]]), np.append(1 - y[0], y[kept])
    return stream, other


def published(make):
    def run(stream):
        model = make()
        return [model.partial_fit(X, y).model_._model for X, y in stream]

    return run


@pytest.mark.parametrize("relation", ["replace", "add_remove"])
@pytest.mark.parametrize(
    ("at", "row", "options"),
    [
        (0, [1e300, -1e300, 1e300], {}),
        (0, [np.nan, 1e9, np.inf], {"schema": None, "classes": None}),
        (3, [1, -1, 1], {"delta": 0}),
        (6, [-1, 1, -1], {"clip": 0.1, "radius": 1, "classes": [0, 1, 2]}),
    ],
)
def test_replay_of_every_model_of_a_stream(relation, at, row, options):
    fit = published(lambda: learner(neighbors=relation, **options))
    found = replay(fit, *neighbours(relation, at, row))
    assert not found.faults
    assert not found.untested_noise
    assert found.largest_ratio > 0.1


def test_replay_of_a_regression_with_a_wild_target():
    stream = [(X, X[:, 0]) for X, _ in batches(5, 400)]
    other = [*stream[:2], (stream[2][0], np.append(1e200, stream[2][1][1:])), *stream[3:]]
    fit = published(lambda: online.OnlineLinearRegression(horizon=5, epsilon=4, schema=SCHEMA))
    assert not replay(fit, stream, other).faults


def test_replay_catches_a_leaf_that_is_counted_twice(monkeypatch):
    honest = tree.TreeNodes.exact
    monkeypatch.setattr(tree.TreeNodes, "exact", lambda *given: 2 * honest(*given))
    fit = published(lambda: learner(neighbors="add_remove", clip=0.1))
    faults = replay(fit, *neighbours("add_remove", 2, [1, 1, 1])).faults
    assert "sensitivity" in {fault.kind for fault in faults}


def test_noise_is_fresh_at_each_batch_even_with_a_seed():
    model, sums = learner(regularization=1, average=False), []
    for _ in range(5):
        model.partial_fit(np.zeros((1, 3)), [7])
        sums.append(model._stream.state.gradients.nodes[-1].estimate[0])
    assert len(set(sums)) == 5


@pytest.mark.parametrize("options", [{}, {"delta": 0}, {"neighbors": "add_remove", "schema": None}])
def test_every_saved_model_verifies_and_spends_the_budget(tmp_path, options):
    model = learner(horizon=4, **options)
    for X, y in batches(4, 2000):
        model.partial_fit(X, y).save(tmp_path / "model.json")
        assert main(["verify", str(tmp_path / "model.json")]) == 0
        assert verify(model.receipt_).epsilon == pytest.approx(1, abs=1e-3)
    assert np.array_equal(hushfit.load(tmp_path / "model.json").predict(X), model.predict(X))


def test_verify_refuses_free_lines_that_nothing_paid_for():
    receipt, replace = fed(learner(horizon=7), batches(7, 5)).receipt_, msgspec.structs.replace
    first, later = receipt.releases
    for lines in (
        (later,),
        (later, first),
        (first, replace(later, count=7)),
        (first, replace(later, noise=later.noise / 2)),
    ):
        forged = replace(receipt, count=None, stages=(replace(receipt.stages[0], releases=lines),))
        assert "no earlier line covers it" in "; ".join(verify(forged).faults)


def test_verify_gives_a_tree_no_credit_for_sampling():
    receipt, replace = fed(learner(), batches(3, 5)).receipt_, msgspec.structs.replace
    first, later = receipt.releases
    sampled = replace(first.event, event=hushfit.accounting.PoissonSampled(first.event.event, 0.5))
    stage = replace(
        receipt.stages[0], rule="planned", releases=(replace(first, event=sampled), later)
    )
    assert "no earlier line covers it" in verify(replace(receipt, stages=(stage,))).faults[0]


def test_a_smaller_clip_cannot_lower_the_noise_above_earlier_leaves(monkeypatch):
    stream, gradient = batches(2, 50), Leader.gradient
    model = fed(learner(clip=1.0), stream[:1])
    monkeypatch.setattr(
        Leader, "gradient", lambda *given: dataclasses.replace(gradient(*given), clip=0.55)
    )
    with pytest.raises(online.StateError, match="not what the stream paid for"):
        fed(model, stream[1:])
    assert model.batches_ == model._stream.state.gradients.leaves == 1


def test_one_charge_covers_the_stream_and_the_horizon_ends_it(tmp_path):
    ledger = hushfit.Ledger(tmp_path / "budget.db", 1.5, 1e-5)
    model = fed(learner(horizon=3, ledger=ledger), batches(3, 5))
    with pytest.raises(hushfit.BudgetExceeded, match="horizon of 3"):
        fed(model, batches(1, 5))
    assert [(e.epsilon, e.neighbors) for e in ledger.entries()] == [(1, "replace")]
    with pytest.raises(hushfit.BudgetExceeded, match="ledger"):
        fed(learner(epsilon=1.4, ledger=ledger, state=tmp_path / "secret.db"), batches(1, 5))
    assert not (tmp_path / "secret.db").exists()
