import copy
import itertools
import math
import pickle

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import dlaplace
from workspace.surveys import opened, survey

import hushfit
from hushfit._core.hook import RELEASE_HOOK
from hushfit._core.mechanisms.additive import Setting
from hushfit._core.mechanisms.sparse_vector import Comparison, _Offset
from hushfit._core.queries.domain import DomainCounts, DomainHistogram, TableLookup
from hushfit._core.randomness.source import SecretSource
from hushfit._receipt.verify import verify
from hushfit._schema.header import Header
from hushfit.audit import replay
from hushfit.workspace import UpdatesUsedUpWarning

TABLE = survey(20_000)
SETTING = Setting("add_remove", Header(("a",), ("number",), False))


def adaptively(space, problems=6):
    answers, target = [], 0
    for _ in range(problems):
        features = [k for k in range(5) if k != target][:3]
        answers.append(space.solve("logistic", features, target))
        target = features[np.abs(answers[-1].weights).argmax()] + len(answers) % 2
    return answers


@pytest.mark.parametrize("delta", [1e-6, 0])
@pytest.mark.parametrize("relation", ["add_remove", "replace"])
@pytest.mark.parametrize(
    "row", [[1, 0, 1, 0, 1], [1e300, -5, 0.5, 1, 0], [0, np.nan, 1, 1, np.inf]]
)
def test_replay_of_an_adaptive_session(delta, relation, row):
    def session(table):
        space = opened(table, epsilon=5, delta=delta, neighbors=relation, random_state=None)
        return adaptively(space), space.histogram, space.receipt

    found = replay(session, TABLE, np.vstack([[row], TABLE[relation == "replace" :]]))
    assert not found.faults
    assert found.releases > 8


@given(arrays(np.float64, (4, 3), elements=st.floats()), st.integers(0, 3))
def test_one_row_moves_a_lookup_within_its_bound_whatever_the_vectors(vectors, point):
    query, counts = TableLookup((0,), vectors), np.eye(4, dtype=np.int64)[point]
    moved = query.partial(DomainCounts(counts, np.zeros(1, np.int64)))
    assert np.linalg.norm(moved) <= query.sensitivity("add_remove")
    assert np.abs(moved).sum() <= query.sensitivity("add_remove", 1)


class Unit(DomainHistogram):
    bound, unit = 1, 1.0


def test_the_worst_run_of_comparisons_is_within_epsilon():
    """The exact law of many noes and a yes, from the scales that the mechanism uses."""
    scale = Comparison(0.5, 0, True, _Offset()).offset_scale(Unit(1), SETTING)
    offsets = np.arange(-300, 301)

    def chance(noes, no, yes):
        below = dlaplace.cdf(offsets - no - 1, 1 / (2 * scale))
        above = dlaplace.sf(offsets - yes - 1, 1 / (2 * scale))
        return dlaplace.pmf(offsets, 1 / scale) @ (below**noes * above)

    losses = [
        abs(math.log(chance(noes, no, yes) / chance(noes, no + 1, yes - 1)))
        for noes, no, yes in itertools.product([0, 1, 30, 300], [-20, 0, 20], [-60, 0, 60])
    ]
    assert 0.35 < max(losses) <= 0.5


def test_a_run_shares_one_offset_and_each_comparison_has_fresh_noise():
    secret, offset, runs = SecretSource(0), _Offset(), []
    for _ in range(4000):
        pair = (Comparison(1.0, 4, opens, offset) for opens in (True, False))
        runs.append(tuple(c.randomise(Unit(1), 0, SETTING, secret) for c in pair))
    offsets = np.arange(-200, 201)
    mass, yes = (
        dlaplace.pmf(offsets, 1 / offset.scale),
        dlaplace.sf(offsets + 3, 0.5 / offset.scale),
    )
    assert np.mean(runs) == pytest.approx(mass @ yes, abs=0.02)
    assert np.all(runs, axis=1).mean() == pytest.approx(mass @ yes**2, abs=0.015)


@pytest.mark.parametrize("delta", [1e-6, 0])
def test_used_up_updates_spend_the_budget_and_the_table_is_left_alone(tmp_path, delta):
    ledger = hushfit.Ledger(tmp_path / "budget.db", 3, 1e-5)
    space = opened(TABLE, updates=2, epsilon=2, delta=delta, ledger=ledger)
    with pytest.warns(UpdatesUsedUpWarning, match="all 2 updates"):
        adaptively(space)
    assert verify(space.receipt) == (pytest.approx(2, rel=0.01), [])
    token = RELEASE_HOOK.set(lambda *_: pytest.fail("the table was read"))
    try:
        answer = space.solve("squared", [1], 4)
    finally:
        RELEASE_HOOK.reset(token)
    assert (answer.checked, answer.updates, answer.gradient_error) == (False, 0, math.inf)
    assert [entry.epsilon for entry in ledger.entries()] == [2]


def test_the_receipt_verifies_after_every_answer():
    space = opened(TABLE)
    for _ in range(5):
        adaptively(space, 2)
        assert not verify(space.receipt).faults
    assert "sparse vector, continued" in {line.mechanism for line in space.receipt.releases}


def test_verify_holds_a_run_to_four_times_the_noise_of_one_release():
    space, replace = opened(TABLE), msgspec.structs.replace
    adaptively(space, 1)
    (stage,) = space.receipt.stages
    lines = tuple(
        replace(line, noise=line.noise * 0.99) if "sparse" in line.mechanism else line
        for line in stage.releases
    )
    (fault,) = verify(replace(space.receipt, stages=(replace(stage, releases=lines),))).faults
    assert "less than a run of comparisons needs" in fault


@pytest.mark.parametrize("double", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_workspace_cannot_be_doubled(double):
    with pytest.raises(hushfit.HushfitError, match="cannot be pickled"):
        double(opened(TABLE))
