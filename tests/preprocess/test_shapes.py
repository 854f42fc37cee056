"""Awkward but ordinary columns get the fit that they should, as features and as targets."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hushfit as hf
from hushfit._preprocess.distribution import Distribution, just_below

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")

ROWS = 20000
RNG = np.random.default_rng(0)
SIGNAL, NOISE, CHANCE = RNG.normal(size=ROWS), RNG.normal(size=ROWS), RNG.random(ROWS)
X = pd.DataFrame({"x": SIGNAL})
COSTS = np.where(0.6 * SIGNAL + 0.8 * NOISE > 1.6, np.exp(7 + CHANCE), 0.0)


def fits(column, y, kind=hf.LinearRegression, seeds=3, **options):
    table = pd.DataFrame({"x": column})
    return [kind(random_state=seed, **options).fit(table, y) for seed in range(seeds)]


@pytest.mark.parametrize("epsilon", [1, 100])
@pytest.mark.parametrize("kind", [hf.LinearRegression, hf.PoissonRegressor])
def test_a_target_of_mostly_zeros_keeps_its_mean(kind, epsilon):
    for model in fits(SIGNAL, COSTS, kind, epsilon=epsilon):
        assert model.predict(X).mean() == pytest.approx(COSTS.mean(), rel=0.12)


@pytest.mark.parametrize(
    "rest", [np.exp(7 + CHANCE).round(), 1.0 + (CHANCE > 0.6) + (CHANCE > 0.8)]
)
def test_a_target_of_mostly_zeros_is_not_taken_for_classes(run, rest):
    X.assign(y=np.where(NOISE > 1.6, rest, 0)).to_parquet("t.parquet")
    for seed in range(3):
        run(f"fit t.parquet --target y --epsilon 1 --seed {seed} --out m.json")
        assert isinstance(hf.load("m.json"), hf.LinearRegression)


def test_rates_that_are_weighted_by_exposure_give_the_total():
    years = np.ceil(365 * CHANCE) / 365
    claims = np.random.default_rng(1).poisson(np.exp(-2 + 0.4 * SIGNAL) * years)
    for seed in range(3):
        model = hf.PoissonRegressor(random_state=seed).fit(X, claims / years, sample_weight=years)
        assert model.predict(X) @ years == pytest.approx(claims.sum(), rel=0.1)


def test_a_count_model_of_a_target_that_hardly_varies():
    y = 1e6 + 100 * (SIGNAL + NOISE)
    assert all(m.score(X, y) > 0.45 for m in fits(SIGNAL, y, hf.PoissonRegressor))


@pytest.mark.parametrize("value", [0, 1, 100, -0.3, 1.7e9, True])
def test_a_constant_column_moves_no_prediction(value):
    model = hf.LinearRegression(random_state=0).fit(X.assign(same=value), SIGNAL + NOISE)
    assert model.coef_ == pytest.approx([1, 0], abs=0.03)
    assert model.coef_[1] == 0


@pytest.mark.parametrize("usual", [0, 1, 40, 1000])
def test_a_column_of_nearly_one_value_has_its_true_slope(usual):
    stays = usual + np.where(CHANCE > 0.97, np.random.default_rng(1).integers(1, 30, ROWS), 0)
    for model in fits(stays, stays / stays.std() + NOISE, epsilon=2):
        assert model.schema_.columns["x"].spread > stays.std() / 2
        assert model.coef_[0] * stays.std() == pytest.approx(1, rel=0.2)


def test_a_thin_tail_beside_a_spike_is_not_drawn_into_it():
    hours = 40 + np.where(CHANCE > 0.97, np.random.default_rng(1).integers(1, 30, ROWS), 0)
    for model in fits(hours, NOISE, seeds=6, epsilon=0.5):
        assert model.schema_.columns["x"].upper > 55


@pytest.mark.parametrize("code", [-999, 999, -666666666])
def test_a_code_for_missing_values_is_clamped_and_leaves_the_slope(code):
    column = np.where(CHANCE < 0.02, code, 50 + 10 * SIGNAL)
    for model in fits(column, SIGNAL + NOISE):
        learned = model.schema_.columns["x"]
        assert -10 < learned.lower < learned.upper < 110
        assert model.score(X.assign(x=column), SIGNAL + NOISE) > 0.3


def test_declared_bounds_keep_a_group_that_lies_far_from_the_rest():
    column = np.where(CHANCE < 0.03, 999, 50 + 10 * SIGNAL)
    (model,) = fits(
        column, column / 100 + NOISE, seeds=1, schema=hf.Schema({"x": hf.Numeric(0, 1000)})
    )
    assert model.schema_.columns["x"].spread == pytest.approx(column.std(), rel=0.3)
    assert model.coef_[0] == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("epsilon", [0.3, 3])
@pytest.mark.parametrize(
    "column",
    [np.exp(1.5 * SIGNAL), SIGNAL / np.sqrt(RNG.chisquare(3, ROWS) / 3), 1.7e9 + 1e5 * SIGNAL],
    ids=["lognormal", "Student", "Unix seconds"],
)
def test_the_spread_is_that_of_the_clamped_column(column, epsilon):
    for model in fits(column, NOISE, epsilon=epsilon):
        learned = model.schema_.columns["x"]
        clamped = np.clip(column, learned.lower, learned.upper)
        assert learned.spread == pytest.approx(clamped.std(), rel=0.45)
        assert np.mean(clamped != column) < 0.08


def test_true_bounds_do_not_part_columns_that_share_a_unit():
    pixels = np.random.default_rng(1).integers(0, 17, (1500, 64)) * (np.arange(64) % 8 > 0)
    schema = hf.Schema(dict.fromkeys(range(64), hf.Numeric(0, 16)))
    model = hf.LinearRegression(schema=schema, random_state=0).fit(pixels, pixels[:, 1])
    (learned,) = set(model.schema_.columns.values())
    assert learned.spread == pytest.approx(pixels.std(), rel=0.2)


def test_collinear_columns_do_not_overshoot_when_no_curvature_can_be_afforded():
    rng = np.random.default_rng(1)
    copies = SIGNAL[:4000, None] + 0.3 * rng.normal(size=(4000, 16))
    y = CHANCE[:4000] < expit(SIGNAL[:4000])
    schema = hf.Schema(dict.fromkeys(range(16), hf.Numeric(-4, 4, 0, 1, False)))
    for seed in range(8):
        model = hf.LogisticRegression(epsilon=0.1, schema=schema, random_state=seed)
        chances = model.fit(copies, y).predict_proba(copies)[np.arange(4000), y.astype(int)]
        assert -np.log(chances).mean() < np.log(2)


@pytest.mark.parametrize("usual", [0, 40, 0.3])
def test_one_row_in_a_hundred_beside_a_spike_gives_the_true_slope(usual):
    stays = usual + np.where(CHANCE > 0.99, np.random.default_rng(1).integers(1, 30, ROWS), 0)
    for model in fits(stays, stays / stays.std() + NOISE, seeds=5, epsilon=2):
        assert model.coef_[0] * stays.std() == pytest.approx(1, rel=0.3)


def test_rare_indicators_are_found_together():
    ticks = np.random.default_rng(1).random((8000, 30)) < 0.07
    model = hf.LinearRegression(epsilon=0.1, random_state=0).fit(1 * ticks, NOISE[:8000])
    assert np.count_nonzero(model.coef_) >= 28


@pytest.mark.parametrize("kind", [int, bool])
def test_an_indicator_that_noise_hides_keeps_a_coefficient(kind):
    rare = np.random.default_rng(1).random(8000) < 0.015
    table = pd.DataFrame({"x": NOISE[8000:16000], "rare": rare.astype(kind)})
    y = table["x"] + 3 * rare + NOISE[:8000]
    models = [hf.LinearRegression(epsilon=0.2, random_state=s).fit(table, y) for s in range(9)]
    assert not any(model.warnings_ for model in models)
    assert 0.5 < np.median([model.coef_[1] for model in models]) < 4


def test_rare_amounts_of_many_sizes_are_found_by_one_count():
    rng = np.random.default_rng(1)
    amounts = (rng.random(8000) < 0.02) * 4 ** rng.uniform(1, 7, 8000)
    table = np.column_stack([NOISE[8000:16000], amounts])
    for seed in range(5):
        model = hf.LinearRegression(random_state=seed).fit(table, NOISE[:8000])
        assert model.schema_.columns["x1"].upper > 4


def learned_counts(edges, counts, error):
    return Distribution.of(np.array(edges), np.array(counts, float), np.full(len(counts), error))


def test_a_bin_that_touches_a_spike_is_a_second_value():
    assert not learned_counts([just_below(1.0), 1, 4], [7200, 2800], 500).is_one_value
    assert learned_counts([just_below(1.0), 1, 4], [7200, 600], 500).is_one_value


def test_a_far_bin_does_not_join_a_spike_with_the_near_ones():
    edges = [-16384, -4096, just_below(0.0), 0, just_below(1.0), 1, 4]
    body = learned_counts(edges, [91, 0, 1821, 0, 373, 255], 21).body
    assert 0 <= body.lower < body.upper <= 4
