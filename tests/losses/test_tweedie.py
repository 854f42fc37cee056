"""The gamma and Tweedie losses, and their estimators on awkward targets."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.metrics import mean_tweedie_deviance

import hushfit as hf
from hushfit.losses import Gamma, Tweedie, resolve_loss

POWERS = [1, 1 + 1e-9, 1.5, 2 - 1e-9, 2]
X = np.random.default_rng(0).normal(size=(20_000, 4))
MEANS = 300 * np.exp(X @ [0.5, -0.3, 0.2, 0.0])


def skewed(rng):
    return rng.gamma(0.7, MEANS / 0.7)


def mostly_zero(rng):
    """Sums of claims, of which four rows in five have none."""
    return rng.gamma(2 * rng.poisson(MEANS / 1500), 750)


def nearly_all_zero(rng):
    """Nineteen rows in twenty have no claim."""
    return rng.gamma(2 * rng.poisson(MEANS / 7500), 3750)


@pytest.mark.parametrize("power", [1, 1.2, 1.5, 1.9, 2])
def test_the_loss_is_half_the_deviance(power):
    margins, y = np.linspace(-3, 3, 50), np.geomspace(20, 0.01, 50)
    excess = Tweedie(power).value(margins, y) - Tweedie(power).value(np.log(y), y)
    deviance = mean_tweedie_deviance(y, np.exp(margins), power=power)
    assert excess.mean() == pytest.approx(deviance / 2)


@pytest.mark.parametrize("power", POWERS)
def test_derivatives_match_differences_and_keep_within_their_bounds(power):
    loss, (m, y) = Tweedie(power), np.meshgrid(np.linspace(-2, 2, 41), [0, 0.3, 7])
    for function, derivative in ((loss.value, loss.slope), (loss.slope, loss._curvature)):
        differences = (function(m + 1e-6, y) - function(m - 1e-6, y)) / 2e-6
        np.testing.assert_allclose(derivative(m, y), differences, atol=1e-6)
    bounds = {"row_norm": 1, "weight_norm": 2, "target": 7}
    assert loss.lipschitz(**bounds) == pytest.approx(np.abs(loss.slope(m, y)).max())
    assert loss.smoothness(**bounds) == pytest.approx(loss._curvature(m, y).max())
    least = loss.strong_convexity(**bounds, least_eigenvalue=1)
    assert least == pytest.approx(loss._curvature(m, y).min())
    assert loss.lipschitz(row_norm=1) == loss.smoothness(row_norm=1) == np.inf


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("power", POWERS)
def test_extreme_rows_give_finite_and_rising_derivatives(power):
    m, y = np.meshgrid([-1e308, -400, -1, 0, 1, 400, 1e308], [-1e308, -1, 0, 1e-320, 1, 1e308])
    derivatives = Tweedie(power).slope(m, y)
    assert np.isfinite([derivatives, Tweedie(power).value(m, y)]).all()
    assert (derivatives[:, 1:] >= derivatives[:, :-1]).all()


def test_names():
    assert (resolve_loss("gamma"), resolve_loss("tweedie")) == (Gamma(), Tweedie(1.5))


@pytest.mark.parametrize("power", [0, 0.99, 2.01, -1, np.nan, "1.5", None])
def test_a_bad_power_is_refused_before_any_charge(power, tmp_path):
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=10, delta=1e-4)
    with pytest.raises(hf.InputError, match="power"):
        hf.TweedieRegressor(power=power, ledger=ledger).fit(X, MEANS)
    assert not ledger.entries()


@pytest.mark.parametrize(
    ("model", "draw", "error"),
    [
        (hf.GammaRegressor(), skewed, 0.1),
        (hf.TweedieRegressor(power=1.5), mostly_zero, 0.15),
        (hf.TweedieRegressor(power=1.9), mostly_zero, 0.25),
        (hf.TweedieRegressor(power=1.5), nearly_all_zero, 0.4),
    ],
)
def test_every_run_at_epsilon_one_is_near_the_true_means(model, draw, error):
    for seed in range(5):
        y = draw(np.random.default_rng(seed))
        predicted = model.set_params(random_state=seed).fit(X, y).predict(X)
        assert np.sqrt(np.mean(np.log(predicted / MEANS) ** 2)) < error
        # With nineteen zeros in twenty, the noise in the mean is about 5% of it.
        assert predicted.mean() == pytest.approx(y.mean(), rel=max(0.1, 0.4 * error))


@pytest.mark.parametrize("kind", [hf.GammaRegressor, hf.TweedieRegressor])
def test_a_negative_target_is_read_as_zero(kind):
    schema = hf.Schema(target=hf.Numeric(-1e4, 1e5, mean=300, spread=500))
    fits = []
    for bad in (0.0, -5.0, -1e300):
        y = skewed(np.random.default_rng(0))
        y[::10] = bad
        model = kind(epsilon=1e4, schema=schema, random_state=0).fit(X, y)
        fits.append([*model.coef_, model.intercept_])
    assert fits[0] == fits[1] == fits[2]
    assert model.predict(X).mean() == pytest.approx(np.maximum(y, 0).mean(), rel=0.03)


def test_the_power_is_saved(tmp_path):
    y = mostly_zero(np.random.default_rng(0))
    model = hf.TweedieRegressor(power=1.2, random_state=0).fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = hf.load(tmp_path / "model.json")
    assert (loaded.power, loaded.score(X, y)) == (1.2, model.score(X, y))


def test_minimize_takes_the_gamma_loss():
    y = skewed(np.random.default_rng(0))
    found = hf.minimize("gamma", X, y, fit_intercept=True, epsilon=1e4, random_state=0)
    best = linear_model.GammaRegressor(alpha=0).fit(X, y)
    assert [*found.weights, found.intercept] == pytest.approx(
        [*best.coef_, best.intercept_], abs=0.02
    )
