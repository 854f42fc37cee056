import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from workspace.surveys import PARITY, opened, parity_table, people

import hushfit
from hushfit._receipt.verify import verify
from hushfit.workspace import advise
from hushfit.workspace._mixture import Mixture

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")


def pairs_counted(space):
    return sum(line.count for line in space.receipt.releases if "pair" in line.purpose)


def test_a_domain_of_any_size_pays_only_for_the_pairs_that_are_touched():
    rng = np.random.default_rng(0)
    table = rng.integers(0, 4, (30_000, 100))
    table[:, 99] = (table[:, 0] > 1) + 2 * (table[:, 1] > 1)
    space = opened(table, dict.fromkeys(range(100), range(4)), epsilon=8)
    for _ in range(2):
        answer = space.solve("squared", [0, 1, 2], 99)
        assert answer.weights == pytest.approx([0.4, 0.8, 0], abs=0.03)
        assert (answer.checked, pairs_counted(space)) == (True, 6)
    with pytest.warns(RuntimeWarning, match="not checked"):
        wide = space.solve("squared", range(13), 99)
    assert wide.weights == pytest.approx([0.4, 0.8] + [0] * 11, abs=0.05)
    assert (wide.checked, wide.gradient_error) == (False, np.inf)
    with pytest.raises(hushfit.InputError, match="a histogram can hold"):
        space.histogram  # noqa: B018
    with pytest.raises(hushfit.InputError, match="a formula can hold"):
        space.solve("squared", [lambda p: sum(p.values())], 99)


def test_what_no_pair_shows_is_caught_and_stays_corrected():
    space = opened(parity_table(), epsilon=5)
    first, again = space.solve(*PARITY), space.solve(*PARITY)
    assert first.weights == pytest.approx([1], abs=0.05)
    assert first.updates > 0 == again.updates
    assert again.weights == pytest.approx(first.weights)


def test_a_problem_on_one_column_counts_it():
    table = np.random.default_rng(0).random((20_000, 5)) < 0.1
    assert opened(table * 1).solve("squared", [], 3).intercept == pytest.approx(0.1, abs=0.01)


def test_learned_levels_give_the_slopes_of_the_raw_numbers():
    table = people()
    space = opened(table, dict.fromkeys(table), epsilon=2)
    assert set(space.domain["town"]) == {"north", "south", "west"}
    assert 15 <= min(space.domain["age"]) < 25 < 65 < max(space.domain["age"]) <= 76
    linear = space.solve("squared", {"age": "age", "west": lambda p: p["town"] == "west"}, "pay")
    assert linear.weights == pytest.approx([0.1, 3], rel=0.07)
    exact = linear_model.LogisticRegression().fit(table[["age"]], table["ill"])
    logistic = space.solve("logistic", ["age"], "ill")
    assert logistic.weights == pytest.approx(exact.coef_[0], rel=0.07)
    assert not verify(space.receipt).faults


def test_learned_columns_of_each_kind():
    rng, rows = np.random.default_rng(0), 30_000
    bit = rng.integers(0, 2, rows)
    table = pd.DataFrame(
        {
            "bit": bit,
            "one or two": bit + 1,
            "grade": rng.integers(1, 6, rows),
            "truth": bit > 0,
            "gaps": np.where(rng.random(rows) < 0.4, np.nan, 10 * bit + rng.normal(size=rows)),
            "kind": rng.choice(np.array(["a", "b", "c", None]), rows),
            "name": [f"person {k}" for k in range(rows)],
        }
    )
    space = opened(table, dict.fromkeys(table), epsilon=3)
    assert space.domain["bit"] == space.domain["truth"] == (0, 1)
    assert space.domain["one or two"] == pytest.approx((1, 2), abs=0.02)
    # Noise may add a level that holds no rows, but each value is a level exactly.
    assert {1, 2, 3, 4, 5} <= set(space.domain["grade"])
    assert len(space.domain["grade"]) <= 6
    assert space.domain["kind"][-1] == "(other)"
    assert space.solve("squared", ["bit"], "gaps").weights == pytest.approx([10], rel=0.05)
    with pytest.raises(hushfit.InputError, match="no level of column 'name'"):
        space.solve("squared", ["name"], "bit")


def test_without_delta_numbers_are_binned_and_text_is_refused_before_the_charge(tmp_path):
    ledger, table = hushfit.Ledger(tmp_path / "budget.db", 9, 0), people()
    with pytest.raises(hushfit.InputError, match="'town' cannot be learned"):
        opened(table, dict.fromkeys(table), delta=0, ledger=ledger)
    assert not ledger.entries()
    space = opened(table, {"age": None, "pay": None}, epsilon=2, delta=0, ledger=ledger)
    assert space.solve("squared", ["age"], "pay").weights == pytest.approx([0.1], rel=0.1)


@pytest.mark.parametrize(("length", "error"), [(3, 1e-6), (12, 0.004)])
def test_the_points_of_a_marginal_stand_for_the_model(length, error):
    model, lengths = Mixture([length] * 5), dict.fromkeys(range(5), length)
    model._roots **= 8
    codes, shares = model.points(lengths)
    found = np.zeros((length, length))
    np.add.at(found, (codes[1], codes[4]), shares)
    assert found == pytest.approx(model.joint([length] * 5).sum(axis=(0, 2, 3)), abs=error)
    assert len(shares) <= 4097 * length


def test_a_pair_with_more_levels_than_the_model_has_components_is_fitted():
    model, shares = Mixture([100, 100]), np.eye(100).ravel() / 100
    model.observe(0, 1, shares, noise_std=1e-5)
    model.fit()
    codes, fitted = model.points({0: 100, 1: 100})
    assert fitted[codes[0] == codes[1]].sum() < 0.7
    assert model.raked(codes, fitted) == pytest.approx(shares, abs=3e-4)


def weighed():
    gross, tare, other = np.random.default_rng(0).normal(size=(3, 20_000))
    net, tare = gross - tare / 20, tare + other
    return pd.DataFrame({"gross": gross, "net": net, "tare": tare, "other": other})


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_difference_far_smaller_than_a_level_is_found():
    space = opened(table := weighed(), dict.fromkeys(table), epsilon=20)
    assert np.diff(space.domain["gross"]).min() > 0.25
    answer = space.solve("squared", ["gross", "net"], "tare")
    assert answer.weights == pytest.approx([20, -20], rel=0.1)


def test_a_feature_that_noise_hides_is_named():
    space = opened(table := weighed(), dict.fromkeys(table), epsilon=0.5)
    with pytest.warns(RuntimeWarning, match="determine 'gross' almost to within the noise"):
        space.solve("squared", ["other", "gross", "net"], "tare")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        answer = space.solve("squared", ["other", "gross"], "net")
    assert answer.weights == pytest.approx([0, 1], abs=0.06)


def test_with_little_noise_learned_numbers_give_the_weights_of_the_clamped_rows():
    table = people()
    table["visits"] = np.random.default_rng(1).poisson(np.exp(table["age"] / 40 - 1))
    space = opened(table, dict.fromkeys(table), epsilon=30)
    assert "town" not in space.bounds
    for name in ("age", "pay", "visits"):
        table[name] = table[name].clip(*space.bounds[name])
    X = pd.get_dummies(table[["pay", "town"]], prefix_sep="=", dtype=float)
    answer = space.solve("squared", ["pay", "town"], "age")
    exact = linear_model.LinearRegression().fit(X[list(answer.features)], table["age"])
    assert answer.weights == pytest.approx(exact.coef_, rel=0.002, abs=0.03)
    exact = linear_model.PoissonRegressor(alpha=0).fit(table[["age"]], table["visits"])
    assert space.solve("poisson", ["age"], "visits").weights == pytest.approx(exact.coef_, rel=0.02)


def test_a_target_whose_rare_level_was_not_learned_gets_a_warning():
    table = pd.DataFrame({"size": np.full(20_000, 3.0), "ill": ["rare"] * 5 + ["usual"] * 19_995})
    space = opened(table, dict.fromkeys(table))
    with pytest.warns(RuntimeWarning, match="declare the column's levels"):
        answer = space.solve("squared", [], lambda p: p["ill"] == "usual")
    assert answer.intercept == pytest.approx(1)


def test_a_formula_that_equals_its_column_on_the_levels_is_not_taken_for_it():
    space = opened(table := people(), dict.fromkeys(table), epsilon=5)
    lower, upper = min(space.domain["age"]), max(space.domain["age"])
    once, twice = (
        space.solve("squared", [lambda p, k=k: k * p["age"].clip(lower, upper)], "pay").weights
        for k in (1, 2)
    )
    assert once == pytest.approx(2 * twice, rel=1e-4)


def test_the_stated_error_covers_what_the_moments_moved():
    options = {"epsilon": 2000, "updates": 2, "problems": 50}  # so that the check is sharp
    space = opened(table := weighed(), dict.fromkeys(table), **options)
    answer = space.solve("squared", ["gross", "net"], "tare")
    for name, levels in space.domain.items():
        table[name] = np.array(levels)[np.abs(table[[name]].to_numpy() - levels).argmin(axis=1)]
    design = np.c_[table[["gross", "net"]], np.ones(len(table))]
    errors = design @ [*answer.weights, answer.intercept] - table["tare"]
    assert 0.1 < np.linalg.norm(errors @ design / len(design)) < answer.gradient_error < np.inf


@pytest.mark.parametrize("zeros", [0.8, 0.99])
def test_noise_in_the_moments_does_not_separate_the_rows_of_a_spike(zeros):
    rng, rows = np.random.default_rng(0), 30_000
    days = (rng.random(rows) > zeros) * rng.uniform(1, 20, rows)
    hurt = (days > 0) | (rng.random(rows) < (1 - zeros) / 2)
    table = pd.DataFrame({"days": days, "hurt": hurt})
    for seed in range(6):
        space = opened(table, {"days": None, "hurt": [False, True]}, random_state=seed)
        answer = space.solve("logistic", ["days"], "hurt")
        assert answer.intercept == pytest.approx(np.log((1 - zeros) / 2), abs=1)


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_workspace_wins_later_with_more_cells_and_sooner_with_more_rows_or_budget(delta):
    def crossover(columns=20, levels=None, **facts):
        domain = dict.fromkeys(range(columns), levels)
        return advise(domain, problems=1, delta=delta, **facts).crossover

    assert crossover(40) / crossover(20) == pytest.approx(780 / 190, rel=0.02)
    assert crossover(levels=range(8)) / crossover(levels=range(4)) == pytest.approx(2, rel=0.03)
    assert crossover(rows=2000) > crossover(rows=8000) > crossover(rows=8000, epsilon=3)
    assert crossover() / 2 < crossover(rows=10**400) < crossover(rows=1) < 2.2 * crossover()
    with pytest.raises(hushfit.InputError, match="rows must be a whole number"):
        crossover(rows=0)


@pytest.mark.filterwarnings("error::hushfit.workspace.CompositionWarning")
def test_a_workspace_that_was_advised_opens_without_a_warning():
    domain = dict.fromkeys(range(20), (0, 1))
    problems = advise(domain, problems=1, rows=10**6).crossover
    opened(np.zeros((100, 20)), domain, problems=problems)


@pytest.mark.parametrize(
    ("columns", "rows", "measured"),
    [(11, 10_025, 12), (10, 3312, 18), (7, 28_155, 6), (11, 8802, 35)],
    ids=["storms", "education", "wages", "insurance"],
)
def test_advice_is_near_the_crossovers_of_the_benchmark(columns, rows, measured):
    advice = advise(dict.fromkeys(range(columns)), problems=1, rows=rows)
    assert measured / 2 <= advice.crossover <= 2 * measured


def test_no_workspace_is_advised_before_problems_share_pairs():
    assert not advise(dict.fromkeys(range(200), (0, 1)), problems=1000).use_workspace
