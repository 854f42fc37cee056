import copy
import itertools
import math
import pickle

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit
from scipy.stats import dlaplace, norm
from workspace.surveys import METHODS, PARITY, opened, parity_table, people, survey

import hushfit
from hushfit._core.hook import RELEASE_HOOK
from hushfit._core.mechanisms.additive import Setting
from hushfit._core.mechanisms.sparse_vector import Comparison, _Offset
from hushfit._core.queries.domain import (
    DomainCounts,
    DomainHistogram,
    NumberProducts,
    NumberSums,
    ProductLookup,
    TableLookup,
)
from hushfit._core.randomness.source import SecretSource
from hushfit._data.sources import training_table
from hushfit._receipt.verify import verify
from hushfit._schema.domain import Axis
from hushfit._schema.header import Header
from hushfit._schema.scales import ParseOptions, Scale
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


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("delta", "relation", "row"),
    [
        (1e-6, "add_remove", [1, 0, 1, 0, 1]),
        (1e-6, "replace", [0, np.nan, 1, 1, np.inf]),
        (0, "add_remove", [0, np.nan, 1, 1, np.inf]),
        (0, "replace", [1e300, -5, 0.5, 1, 0]),
    ],
)
def test_replay_of_an_adaptive_session(method, delta, relation, row):
    def session(table):
        options = {"delta": delta, "neighbors": relation, "method": method}
        space = opened(table, epsilon=5, random_state=None, **options)
        return adaptively(space), space.histogram, space.receipt

    found = replay(session, TABLE, np.vstack([[row], TABLE[relation == "replace" :]]))
    assert not found.faults
    assert found.releases > 8


@pytest.mark.parametrize("relation", ["add_remove", "replace"])
def test_replay_of_a_correction(relation):
    def session(table):
        space = opened(table, epsilon=5, neighbors=relation, random_state=None)
        answer = space.solve(*PARITY)
        assert answer.updates
        return answer, space.receipt

    table = parity_table()
    other = np.vstack([[[1, 1, 1, 0, 0]], table[relation == "replace" :]])
    assert not replay(session, table, other).faults


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
@pytest.mark.parametrize(
    ("delta", "relation", "row"),
    [
        (1e-6, "add_remove", (1e300, "one of a kind", np.nan, "yes")),
        (1e-6, "add_remove", (40, "west", 3, "no")),
        (1e-6, "replace", (1e300, "west", -1e300, "no")),
        (0, "add_remove", (-1e300, "west", 1e300, "no")),
        (0, "replace", (np.inf, "north", 30, "neither")),
    ],
)
def test_replay_with_learned_levels(delta, relation, row):
    def session(table):
        domain = dict.fromkeys(table) | {"ill": ["no", "yes"]}
        domain["town"] = None if delta else ["north", "south", "west"]
        options = {"delta": delta, "neighbors": relation, "random_state": None}
        space = opened(table, domain, epsilon=5, **options)
        assert sum("of the numbers" in line.purpose for line in space.receipt.releases) == 3
        answer = space.solve("logistic", ["age", "town", "pay"], "ill")
        return answer, space.domain, space.bounds, space.receipt

    table = people(5000)
    other = table.copy()
    other.loc[0 if relation == "replace" else len(table)] = row
    assert not replay(session, table, other).faults


AXES = (
    Axis("a", (0, 1, 2), 3, ParseOptions(0), Scale(-1.0, 3.0, 1.0, 0.5)),
    Axis("b", (0, 1, 2), 3, ParseOptions(1), Scale(-1e301, 1e301, 0.0, 1.0)),
    Axis("declared", (0, 1)),
    Axis("learned", (0, 1), 2, ParseOptions(3)),
)


def sum_over(query, *rows):
    (cells,) = training_table(np.array(rows, float)).open()
    return query.partial(cells)


def of_numbers(kind, whitening):
    return kind(AXES, tuple(map(ParseOptions, range(4))), np.array(whitening, float))


@pytest.mark.parametrize("kind", [NumberProducts, NumberSums])
@pytest.mark.parametrize("whitening", [np.eye(2), [[1e99, -1e99], [1e-300, 1e99]], np.ones((2, 2))])
def test_extreme_neighbours_reach_the_bounds_of_the_moments_and_no_further(kind, whitening):
    query, far = of_numbers(kind, whitening), [-1.7e308, 1, 1.7e308, np.inf, np.nan]
    rows = list(itertools.product(far, far, [0, np.nan], [1, np.nan]))
    alone = np.array([sum_over(query, row) for row in rows])
    assert (sum_over(query, *rows) == alone.sum(axis=0)).all()
    for relation, moves in ("add_remove", alone), ("replace", alone - alone[:, None]):
        assert np.abs(moves).sum(axis=-1).max() <= query.sensitivity(relation, 1)
        assert 0.7 < np.linalg.norm(moves, axis=-1).max() / query.sensitivity(relation) <= 1


def test_the_moments_are_of_the_clamped_rows_in_the_domain():
    rows = [9, 0, 1, np.nan], [0, np.nan, 0, 0], [3, 1e301, np.nan, 0]
    products, sums = (of_numbers(kind, np.eye(2) / 2) for kind in (NumberProducts, NumberSums))
    assert products.decode(sum_over(products, *rows)) == pytest.approx([5 / 16, 0, 0, 0], abs=1e-3)
    first = sums.decode(sum_over(sums, *rows))[::2]
    assert first == pytest.approx([0.25, -0.25, 0.5, -0.25, 0, 0.5], abs=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_the_moments_refuse_a_whitening_that_they_cannot_bound(bad):
    with pytest.raises(ValueError, match="must be finite"):
        of_numbers(NumberSums, [[1, 0], [0, bad]])


def one_row_at(*codes):
    return DomainCounts((4,) * len(codes), np.array(codes)[:, None], np.ones(1, int), np.zeros(1))


def assert_within_sensitivity(query, counts):
    moved = query.partial(counts)
    assert np.linalg.norm(moved) <= query.sensitivity("add_remove")
    assert np.abs(moved).sum() <= query.sensitivity("add_remove", 1)


@given(arrays(np.float64, (4, 3), elements=st.floats()), st.integers(0, 3))
def test_one_row_moves_a_lookup_within_its_bound_whatever_the_vectors(vectors, point):
    assert_within_sensitivity(TableLookup((0,), vectors), one_row_at(point))


def tables(*shape):
    return arrays(np.float64, shape, elements=st.floats(-1e30, 1e30))


@settings(max_examples=30)
@given(tables(3, 4, 2), tables(3, 2), tables(4, 1), tables(2, 3))
def test_one_row_moves_a_product_within_its_bound(slopes, first, second, centre):
    query = ProductLookup((0, 1), slopes, (((0,), first), ((1,), second)), centre)
    for point in itertools.product(range(4), repeat=2):
        assert_within_sensitivity(query, one_row_at(*point))


def test_a_product_is_the_sum_of_its_vectors_and_its_bound_can_be_reached():
    slopes, features = np.array([[[3.0], [1]], [[0], [-2]]]), np.array([[4.0, 3], [1, 0]])
    query = ProductLookup((0, 1), slopes, (((1,), features),), np.array([[-4.0, -3]]))
    codes = np.array([[0, 1, 2], [0, 1, 0]])  # the last point is beyond the tables
    total = query.partial(DomainCounts((3, 2), codes, np.array([2, 5, 7]), np.zeros(2)))
    assert query.longest == 20
    assert query.decode(total) * 20 == pytest.approx([2 * 16 + 5 * 2, 2 * 12 + 5 * 3], rel=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_product_refuses_tables_that_it_cannot_bound(bad):
    with pytest.raises(ValueError, match="must be finite"):
        ProductLookup((0,), np.array([[1], [bad]]), (((), np.ones(1)),), np.zeros((1, 1)))


@pytest.mark.parametrize("epsilon", [1e-3, 0.1, 1, 5])
def test_a_run_is_charged_a_mu_that_covers_randomised_response(epsilon):
    line = Comparison(epsilon, 0, True, _Offset(), gaussian=True).charge(Unit(1), SETTING, "")
    assert 1 <= line.event.mu / (2 * norm.ppf(expit(epsilon))) < 1.3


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
    space = opened(TABLE, updates=2, epsilon=2, delta=delta, ledger=ledger, method=METHODS[1])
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


@pytest.mark.parametrize("delta", [1e-6, 0])
@pytest.mark.parametrize("relation", ["add_remove", "replace"])
def test_all_pairs_and_all_updates_spend_the_budget_and_no_more(tmp_path, delta, relation):
    ledger = hushfit.Ledger(tmp_path / "budget.db", 9, 1e-4)
    options = {"delta": delta, "neighbors": relation, "ledger": ledger}
    space = opened(parity_table(), updates=1, epsilon=4, **options)
    with pytest.warns(UpdatesUsedUpWarning):
        assert not space.solve(*PARITY).checked
    space.solve("squared", [0, 1, 2, 3], 4)
    assert verify(space.receipt) == (pytest.approx(4, rel=0.001), [])
    before = space.receipt
    adaptively(space)
    assert space.receipt == before
    assert [entry.epsilon for entry in ledger.entries()] == [4]


@pytest.mark.filterwarnings("ignore::hushfit.workspace.CompositionWarning")
def test_more_problems_than_were_announced_still_get_their_pairs():
    table = np.random.default_rng(0).integers(0, 2, (20_000, 12))
    space = opened(table, dict.fromkeys(range(12), (0, 1)), problems=1, epsilon=5)
    for target in range(1, 12):
        space.solve("squared", range(target), target)
    lines = [line for line in space.receipt.releases if "pair" in line.purpose]
    assert sum(line.count for line in lines) == 66
    assert not verify(space.receipt).faults


@pytest.mark.parametrize("method", METHODS)
def test_the_receipt_verifies_after_every_answer(method):
    space = opened(TABLE, method=method)
    for _ in range(5):
        adaptively(space, 2)
        assert not verify(space.receipt).faults
    assert "sparse vector, continued" in {line.mechanism for line in space.receipt.releases}


@pytest.mark.parametrize("method", METHODS)
def test_verify_holds_a_run_to_four_times_the_noise_of_one_release(method):
    space, replace = opened(TABLE, method=method), msgspec.structs.replace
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
