"""On a large table, the early steps read a sample that each row's own cells choose."""

import numpy as np
import pandas as pd
import pytest
from additive.tables import regressor
from audit.neighbours import assert_replays
from core.encoded_rows import block_of, random_cells
from scipy.special import expit

import hushfit as hf
from hushfit._additive import fit
from hushfit._data.encoding.subset import hashes, thinned

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hushfit.DataWarning")

ROWS = 90_000


def table(rows, seed=0):
    """The columns, and the mean of the target."""
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(2, rows))
    odds = 1 / np.arange(1, 41) ** 2
    level = rng.choice(40, rows, p=odds / odds.sum())
    X = pd.DataFrame({"a": first, "b": second, "kind": [f"k{k}" for k in level]})
    return X, np.sin(2 * first) + np.tanh(first) * np.tanh(second) + np.cos(level)


@pytest.fixture
def chosen(monkeypatch):
    found, choose = [], fit.chosen_thinning
    monkeypatch.setattr(fit, "chosen_thinning", lambda *a: found.append(choose(*a)) or found[-1])
    return found


def test_a_rows_hash_depends_on_its_own_cells_and_not_on_how_they_are_stored():
    cells = random_cells(np.random.default_rng(0), 300, 9)
    found = hashes(block_of(cells, 4))
    np.testing.assert_array_equal(hashes(block_of(cells[:0:-1], 0)), found[:0:-1])
    assert len(set(found)) == len(cells)


def test_a_sample_is_even_among_rows_that_differ_by_little():
    cells = np.indices((200, 200)).reshape(2, -1).T
    sample = thinned(8, block_of(cells, 2)).dense
    assert len(sample) == pytest.approx(5000, abs=4 * 66)
    for column in sample.T:
        assert np.bincount(column).var() == pytest.approx(25 * 7 / 8, rel=0.4)


@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize("epsilon", [1, 1000])
def test_a_sample_costs_little_accuracy_even_in_rare_levels(
    chosen, epsilon, classifies, monkeypatch
):
    (X, means), (new, expected) = table(ROWS), table(20_000, seed=1)
    rng, model = np.random.default_rng(2), regressor(epsilon=epsilon)
    y = means + 0.5 * rng.normal(size=ROWS)
    if classifies:
        y = rng.random(ROWS) < expit(means)
        model = hf.AdditiveClassifier(epsilon=epsilon, classes=[False, True], random_state=0)

    def errors():
        predict = model.fit(X, y).decision_function if classifies else model.fit(X, y).predict
        squares = (predict(new) - expected) ** 2
        return np.array([squares.mean(), squares[new.kind.str.len() > 2].mean()])

    sampled = errors()
    assert chosen[0] > 1
    monkeypatch.setattr(fit, "chosen_thinning", lambda *_: 1)
    assert (sampled - errors() < np.array([0.01, 0.05]) * expected.var()).all()


@pytest.mark.parametrize("repeated", [0.05, 1])
def test_a_table_with_many_equal_rows_is_not_sampled(chosen, repeated):
    X, y = table(ROWS)
    X.loc[: repeated * ROWS, ["a", "b"]] = np.sign(X[["a", "b"]])
    regressor().fit(X, y)
    assert chosen == [1]


def test_a_table_of_many_correlated_numbers_is_not_sampled(chosen):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 1)) + rng.normal(size=(ROWS, 8))
    model = regressor(epsilon=3).fit(X, X[:, 0] + rng.normal(size=ROWS))
    assert "correlations" in {line.purpose for line in model.receipt_.releases}
    assert chosen == [1]


@pytest.mark.parametrize("gap", [0.1, 0.5, 1.0])
def test_a_signal_between_two_numbers_that_nearly_agree_is_fitted(gap):
    rng = np.random.default_rng(0)
    first, between, other = rng.normal(size=(3, ROWS))
    X = np.column_stack([first, first + gap * between, other])
    y = rng.random(ROWS) < expit(between + np.sin(other))
    model = hf.AdditiveClassifier(classes=[False, True], random_state=0).fit(X, y)
    assert np.polyfit(between, model.decision_function(X), 1)[0] == pytest.approx(1, abs=0.08)


def test_a_sampled_fit_replays_on_an_extreme_neighbour(chosen):
    X, y = table(ROWS)
    rows = X.assign(y=np.random.default_rng(2).random(ROWS) < expit(2 * y))
    more = pd.concat([pd.DataFrame({"a": [1e9], "b": [-1e9], "kind": ["k0"], "y": [False]}), rows])
    model = hf.AdditiveClassifier(classes=[False, True], epsilon=2, random_state=0)
    assert assert_replays(lambda own: model.fit(own, "y"), (rows, more), redraws=64).error is None
    assert min(chosen) > 1
    assert "effects of an interaction" in {line.purpose for line in model.receipt_.releases}


@pytest.mark.parametrize("seed", range(5))
def test_weak_curves_are_scored_on_all_the_rows(chosen, seed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(380_000, 4))
    margins = 0.2 * np.sin(2 * X[:, 0])
    y = rng.random(len(X)) < expit(margins - 1.4)
    model = hf.AdditiveClassifier(epsilon=0.1, classes=[False, True], random_state=seed).fit(X, y)
    assert chosen[0] > 1
    assert np.var(model.decision_function(X) - margins) < 0.3 * margins.var()


def test_nearly_separable_classes_do_not_end_a_sampled_fit_early(chosen):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(250_000, 8))
    margins = 15 * X[:, 0]
    y = rng.random(len(X)) < expit(margins)
    found = hf.AdditiveClassifier(classes=[False, True], random_state=0).fit(X, y)
    losses = (
        np.logaddexp(0, m) - expit(margins) * m for m in (found.decision_function(X), margins)
    )
    assert chosen[0] > 1
    assert np.subtract(*losses).mean() < 0.006
