"""A solver's name alone works wherever its proof allows, and is refused for free elsewhere."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression

import hushfit as hf
from hushfit import losses, solvers
from hushfit._receipt.verify import verify
from hushfit.constraints import Box, Hull, L2Ball, Simplex
from hushfit.penalties import L1
from hushfit.solvers._registry import SOLVERS

GRADIENT_SOLVERS = [
    "noisy_gd",
    "noisy_sgd",
    "laplace_sgd",
    "mirror_descent",
    "frank_wolfe",
    "random_projection",
]
ESTIMATORS = [
    hf.LogisticRegression,
    hf.LinearSVC,
    hf.LinearRegression,
    hf.Ridge,
    hf.Lasso,
    hf.ElasticNet,
    hf.HuberRegressor,
    hf.QuantileRegressor,
    hf.PoissonRegressor,
    hf.GeometricMedian,
    hf.GammaRegressor,
    hf.TweedieRegressor,
]


@functools.cache
def logistic_problem(rows=50_000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, (X @ [2.0, -1.0, 0.5] + 0.3 + rng.logistic(size=rows) > 0).astype(int)


@pytest.mark.parametrize("name", SOLVERS)
def test_a_name_alone_is_near_the_best_accuracy(name):
    X, y = logistic_problem()
    best = LogisticRegression(C=1e6).fit(X, y).score(X, y)
    model = hf.LogisticRegression(solver=name, neighbors="replace", epsilon=4, random_state=0)
    assert model.fit(X, y).score(X, y) > best - 0.04
    assert not verify(model.receipt_).faults


def pairings():
    for (i, name), (j, kind) in ((a, b) for a in enumerate(SOLVERS) for b in enumerate(ESTIMATORS)):
        marks = pytest.mark.long if (i + j) % 5 else ()
        yield pytest.param(name, kind, marks=marks, id=f"{name}-{kind.__name__}")


@pytest.mark.parametrize(("name", "kind"), list(pairings()))
def test_each_estimator_fits_or_refuses_before_any_charge(name, kind, tmp_path):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"age": rng.normal(40, 10, 20_000), "pay": rng.normal(3e4, 5e3, 20_000)})
    signal = (X["age"] - 40) / 10 - (X["pay"] - 3e4) / 1e4
    y = np.exp(signal / 3) * 20 + rng.normal(size=len(X))
    if kind in (hf.LogisticRegression, hf.LinearSVC):
        y = np.where(signal + rng.logistic(size=len(X)) / 5 > 0, "yes", "no")
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=10, delta=1e-4)
    model = kind(solver=name, epsilon=4, neighbors="replace", ledger=ledger, random_state=0)
    try:
        model.fit(X, y)
    except hf.InputError as error:
        refusal = str(error)
    else:
        refusal = None
    if refusal is not None:
        assert "these would work: auto" in refusal
        assert not ledger.entries()
        return
    assert not verify(model.receipt_).faults
    if kind is hf.GeometricMedian:
        assert model.location_[1] == pytest.approx(3e4, abs=1000)
    else:
        assert model.score(X, y) > 0.7


@pytest.mark.parametrize("name", GRADIENT_SOLVERS)
@pytest.mark.parametrize("rows", [0, 1, 30])
def test_a_tiny_table_of_bad_cells_gives_a_finite_model(name, rows):
    X = np.resize([1.0, np.nan, -1e308, np.inf, 1e-320], (rows, 2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hf.DataWarning)
        model = hf.Ridge(solver=name, random_state=0).fit(X, np.resize([1e300, 2.0], rows))
    assert np.isfinite([*model.coef_, model.intercept_]).all()
    assert not verify(model.receipt_).faults


@pytest.mark.parametrize("name", GRADIENT_SOLVERS)
def test_three_classes_of_sparse_rows_under_add_remove(name):
    rng = np.random.default_rng(2)
    X = scipy.sparse.random_array((6000, 6), density=0.5, rng=rng, format="csr")
    y = X[:, :3].toarray().argmax(axis=1)
    model = hf.LogisticRegression(solver=name, epsilon=4, classes=[0, 1, 2], random_state=0)
    assert model.fit(X, y).score(X, y) > 0.85
    assert model.receipt_.neighbors == "add_remove"


@pytest.mark.parametrize(
    ("solver", "call", "words"),
    [
        ("noisy_sgd", {"delta": 0}, "delta above 0.*laplace_sgd"),
        ("frank_wolfe", {"loss": "hinge"}, "smooth loss.*noisy_gd"),
        ("frank_wolfe", {"constraint": L2Ball(1)}, "polytope.*noisy_gd"),
        ("frank_wolfe", {"constraint": Hull(np.eye(3)), "penalty": L1(1)}, "Hull.*mirror"),
        (solvers.FrankWolfe(radius=2), {"constraint": Box(0, 1)}, "not both"),
        (solvers.MirrorDescent(geometry="entropic"), {"constraint": L2Ball(1)}, "polytope"),
        (solvers.NoisySGD(schedule="one_row"), {}, "neighbors='replace'.*noisy_sgd"),
        (solvers.RandomProjection(inner="frank_wolfe"), {"loss": "hinge"}, "runs 'frank_wolfe'"),
        ("random_projection", {"loss": "distance", "y": None}, "linear model"),
        ("sgd", {}, "not private.*nonprivate"),
    ],
)
def test_an_impossible_pairing_is_refused_before_any_charge(solver, call, words, tmp_path):
    X, y = logistic_problem(100)
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=10, delta=1e-4)
    with pytest.raises(hf.InputError, match=words):
        hf.minimize(**{"loss": "logistic", "X": X, "y": y, **call}, solver=solver, ledger=ledger)
    assert not ledger.entries()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (solvers.NoisyGD, {"steps": 0}),
        (solvers.NoisyGD, {"clip": float("nan")}),
        (solvers.NoisyGD, {"step_size": 1e300}),
        (solvers.NoisyGD, {"momentum": 1}),
        (solvers.NoisyGD, {"average": 2}),
        (solvers.NoisySGD, {"sampling_rate": 0}),
        (solvers.NoisySGD, {"schedule": "cyclic"}),
        (solvers.LaplaceSGD, {"sampling_rate": 0.1, "schedule": "one_row"}),
        (solvers.MirrorDescent, {"geometry": "round"}),
        (solvers.FrankWolfe, {"radius": -1}),
        (solvers.RandomProjection, {"dimension": 0}),
    ],
)
def test_a_bad_option_is_refused_by_name(kind, options):
    with pytest.raises(hf.InputError, match=next(iter(options))):
        kind(**options)


@pytest.mark.parametrize(
    "loss",
    [
        losses.MarginLoss(slope=lambda margin, y: margin - y),
        losses.GradientLoss(lambda w, x, y: (w @ x - y) * x, np.zeros(2)),
    ],
    ids=["margin", "gradient"],
)
def test_auto_takes_a_loss_of_ones_own(loss):
    X = np.random.default_rng(3).uniform(-1, 1, (400, 2))
    found = hf.minimize(loss, X, X @ [3.0, -2.0], epsilon=10, bounds=(-1, 1), random_state=0)
    assert found.weights == pytest.approx([3, -2], abs=0.3)


def test_people_are_protected_by_full_batches_and_refused_by_sampling():
    X, y = logistic_problem(6000)
    people = np.arange(len(y)) // 2
    model = hf.LogisticRegression(solver="noisy_gd", epsilon=4, classes=[0, 1], random_state=0)
    assert model.fit(X, y, groups=people).score(X, y) > 0.78
    with pytest.raises(hf.InputError, match="samples rows"):
        model.set_params(solver="noisy_sgd").fit(X, y, groups=people)


@pytest.mark.parametrize("name", GRADIENT_SOLVERS)
@pytest.mark.parametrize("bound", [1e-200, 1e300])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_absurd_bounds_give_finite_weights(name, bound):
    X, y = logistic_problem(100)
    call = {"constraint": Simplex(), "penalty": L1(0.1), "bounds": (-bound, bound)}
    assert np.isfinite(
        hf.minimize("squared", X, y, solver=name, random_state=0, **call).weights
    ).all()


def test_the_median_of_rows_far_from_zero():
    X = np.random.default_rng(4).normal(1e4, 1, (5000, 3))
    found = hf.minimize("distance", X, bounds=(9990, 10_020), random_state=0)
    assert found.weights == pytest.approx([1e4] * 3, abs=0.15)
