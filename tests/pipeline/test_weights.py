import numpy as np
import pytest
from scipy.special import expit
from sklearn import linear_model

import hushfit as hf


@pytest.fixture
def rare():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 2))
    return X, (rng.random(8000) < expit(2 * X[:, 0] - 4)).astype(int)


def test_sample_weights_give_weighted_least_squares():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 2, (6000, 1))
    y, weights = X[:, 0] ** 2, np.where(X[:, 0] > 1, 10.0, 1.0)
    model = hf.LinearRegression(epsilon=1000, max_weight=10, random_state=0).fit(X, y, weights)
    exact = linear_model.LinearRegression().fit(X, y, weights)
    assert abs(exact.coef_[0] - 2) > 0.3
    assert model.coef_ == pytest.approx(exact.coef_, abs=0.02)


def test_a_weight_over_the_cap_is_the_cap_and_a_bad_one_is_zero(rare):
    def fit(first_weights):
        weights = np.r_[first_weights, np.ones(7996)]
        return hf.LogisticRegression(max_weight=2, random_state=0).fit(*rare, weights).coef_

    assert np.array_equal(fit([1e9, -1, np.nan, np.inf]), fit([2, 0, 0, 0]))
    assert not np.array_equal(fit([2, 0, 0, 0]), fit([1, 0, 0, 0]))


def test_many_weights_over_the_cap_get_a_warning(rare):
    with pytest.warns(hf.DataWarning, match="max_weight"):
        hf.LogisticRegression(random_state=0).fit(*rare, np.full(8000, 3.0))


@pytest.mark.parametrize("class_weight", ["balanced", {1: 5}])
def test_class_weights_agree_with_scikit_learn(rare, class_weight):
    model = hf.LogisticRegression(epsilon=1000, class_weight=class_weight, random_state=0)
    exact = linear_model.LogisticRegression(class_weight=class_weight).fit(*rare)
    assert model.fit(*rare).intercept_ == pytest.approx(exact.intercept_, abs=0.1)


@pytest.mark.parametrize("kind", [hf.LogisticRegression, hf.LinearSVC])
def test_balancing_finds_the_rare_class(rare, kind):
    X, y = rare
    plain, balanced = (
        kind(epsilon=3, class_weight=w, random_state=0).fit(X, y).predict(X)[y == 1].mean()
        for w in (None, "balanced")
    )
    assert plain < 0.5
    assert balanced > 0.75


@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "even"},
        {"class_weight": {2: 1}},
        {"class_weight": {1: -1}},
        {"max_weight": 0},
    ],
)
def test_bad_weights_are_refused_before_the_charge(rare, tmp_path, options):
    ledger = hf.Ledger(tmp_path / "budget.db", 5, 1e-5)
    with pytest.raises(hf.InputError, match=next(iter(options))):
        hf.LogisticRegression(classes=[0, 1], ledger=ledger, **options).fit(*rare)
    assert ledger.entries() == []


def test_the_command_weighs_classes(run):
    fit = "fit visits.csv --target ill --drop id,cost,weight --epsilon 100 --seed 0 --out m.json"
    intercepts = []
    for option in ("", "--class-weight yes=4,no=1"):
        assert run(f"{fit} {option}")[0] == 0
        intercepts.append(hf.load("m.json")._margins([[50, "a"]])[0, 0])
    assert intercepts[1] - intercepts[0] == pytest.approx(np.log(4), abs=0.1)
