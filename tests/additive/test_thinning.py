"""On a large table, the early steps read a sample that each row's own cells choose."""

import numpy as np
import pandas as pd
import pytest
from additive.tables import regressor
from audit.neighbours import assert_replays
from core.encoded_rows import block_of, random_cells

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


@pytest.mark.parametrize("epsilon", [1, 1000])
def test_a_sample_costs_little_accuracy_even_in_rare_levels(chosen, epsilon, monkeypatch):
    (X, means), (new, expected) = table(ROWS), table(20_000, seed=1)
    y = means + 0.5 * np.random.default_rng(2).normal(size=ROWS)

    def errors():
        squares = (regressor(epsilon=epsilon).fit(X, y).predict(new) - expected) ** 2
        return np.array([squares.mean(), squares[new.kind.str.len() > 2].mean()])

    sampled = errors()
    assert chosen[0] > 2
    monkeypatch.setattr(fit, "chosen_thinning", lambda *_: 1)
    assert (sampled < 1.25 * errors() + [0.001, 0.005]).all()


@pytest.mark.parametrize("repeated", [0.05, 1])
def test_a_table_with_many_equal_rows_is_not_sampled(chosen, repeated):
    X, y = table(ROWS)
    X.loc[: repeated * ROWS, ["a", "b"]] = np.sign(X[["a", "b"]])
    regressor().fit(X, y)
    assert chosen == [1]


def test_a_sampled_fit_replays_on_an_extreme_neighbour(chosen):
    X, y = table(ROWS // 2)
    rows = X.assign(y=y)
    more = pd.concat([pd.DataFrame({"a": [1e9], "b": [-1e9], "kind": ["k0"], "y": [1e9]}), rows])
    model = regressor()
    assert assert_replays(lambda own: model.fit(own, "y"), (rows, more), redraws=64).error is None
    assert min(chosen) > 1
    assert "effects of an interaction" in {line.purpose for line in model.receipt_.releases}
