"""The final check lets a good model pass, repairs a bad one, and warns if it cannot."""

import numpy as np
import pytest
from scipy.special import expit

import hushfit as hf
from hushfit.solvers._newton import loop
from hushfit.solvers._newton.iteration import NewtonIteration

pytestmark = pytest.mark.filterwarnings("error::hushfit.DataWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8000, 3))
NUMBERS = X[:, 0] + RNG.normal(size=len(X))
LABELS = RNG.random(len(X)) < expit(X[:, 0] - 1)


def spoiled(monkeypatch, *, factor=1.0, shift=0.0):
    """Hand the check a model whose slopes or intercept are wrong."""
    checked = loop.checked

    def spoil(problem, allocator, weights, *rest):
        slopes = problem.design.penalised
        return checked(problem, allocator, weights * factor**slopes + shift * (1 - slopes), *rest)

    monkeypatch.setattr(loop, "checked", spoil)


def checks(model):
    return sum(r.count for r in model.receipt_.releases if r.purpose == "check of the fit")


def linear(y=NUMBERS, **options):
    return hf.LinearRegression(epsilon=2, random_state=0, **options).fit(X, y)


def logistic():
    return hf.LogisticRegression(epsilon=2, classes=[False, True], random_state=0).fit(X, LABELS)


@pytest.mark.parametrize("fit", [linear, logistic])
def test_a_good_model_is_checked_once(fit):
    assert checks(fit()) == 1


def test_slopes_that_lose_to_a_constant_are_halved(monkeypatch):
    spoiled(monkeypatch, factor=2.8)
    model = linear()
    assert checks(model) == 2
    assert model.coef_[0] == pytest.approx(1.4, abs=0.1)


def test_a_model_beyond_repair_becomes_the_constant_and_its_file_says_so(monkeypatch, tmp_path):
    spoiled(monkeypatch, factor=-3.0)
    with pytest.warns(hf.DataWarning, match="worse than a constant"):
        model = logistic()
    assert not model.coef_.any()
    model.save(tmp_path / "model.json")
    assert "worse than a constant" in (tmp_path / "model.json").read_text()


def test_a_wrong_mean_is_repaired(monkeypatch):
    spoiled(monkeypatch, shift=0.5)
    assert linear().predict(X).mean() == pytest.approx(NUMBERS.mean(), abs=0.15)


def test_a_mean_that_stays_wrong_is_reported(monkeypatch):
    spoiled(monkeypatch, shift=-1.0)
    monkeypatch.setattr("hushfit.solvers._newton.check._intercept_step", lambda *_: 0.0)
    with pytest.warns(hf.DataWarning, match="mean prediction of the target 'y' is off"):
        logistic()


def test_a_tail_that_a_declared_spread_hides_is_reported():
    y = np.where(RNG.random(len(X)) < 0.04, 1e7, NUMBERS)
    schema = hf.Schema(target=hf.Numeric(mean=0, spread=1.4))
    with pytest.warns(hf.DataWarning, match="far beyond its spread"):
        linear(y, schema=schema)


def test_a_descent_that_stops_short_is_reported(monkeypatch):
    stepped = NewtonIteration._stepped
    monkeypatch.setattr(
        NewtonIteration,
        "_stepped",
        lambda self, model, sample, _=1: stepped(self, model, sample, 1e-4),
    )
    with pytest.warns(hf.DataWarning, match="did not converge"):
        logistic()
