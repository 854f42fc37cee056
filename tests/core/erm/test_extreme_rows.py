"""An extreme row changes its own part alone, and no scale makes a charged fit raise or stall."""

import dataclasses
import itertools
import json
import warnings

import numpy as np
import pytest
from core.erm.twins import LOSSES, parts_of, random_table, regulariser, row_loss, setting
from scipy import stats

import hushfit as hf
from hushfit import losses
from hushfit._core.mechanisms.erm import GridChoice, GridLosses, OnALine
from hushfit._core.mechanisms.erm.row_losses import SummedLoss
from hushfit._core.randomness.source import SecretSource
from hushfit.constraints import Box, Hull, L2Ball, Simplex
from hushfit.local import Client, Server
from hushfit.penalties import L1, L2
from hushfit.solvers import (
    PNSGD,
    Exponential,
    NoisySGD,
    ObjectivePerturbation,
    OutputPerturbation,
)
from hushfit.workspace import Workspace

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")

INNER = [OutputPerturbation, ObjectivePerturbation, Exponential, PNSGD]
PRIVACY = {"epsilon": 8, "neighbors": "replace", "random_state": 0}
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 2))
Y = X[:, 0] + 0.3 * RNG.normal(size=300)
TRIANGLE = np.array([[1.0, 0.0], [0.0, 1.0], [-1.0, -1.0]])


def one_far_cell(far):
    """The first column is zero but for one cell, and the second is ordinary."""
    rows = np.column_stack([far * (np.arange(len(X)) == 0), X[:, 0]])
    return rows, hf.Schema({0: hf.Numeric(-far, far, 0.0, 1.0), 1: hf.Numeric(-1, 1, 0.0, 0.6)})


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
@pytest.mark.parametrize(
    ("cell", "target", "row_norm"),
    [(3.0, 1, 1.0), (0.0, 1e90, 1.0), (0.0, 1, 1e-25)],
    ids=["far_feature", "far_target", "only_row_under_the_norm"],
)
def test_one_row_rounds_away_nothing_of_the_others(loss, cell, target, row_norm):
    rows, y = random_table(loss, 20, 2)
    rows[:, 0], rows[0], y[0] = 0.0, [cell, 0.0], target
    bounded = row_loss(loss, 2, row_norm, width=0.0)
    bounded = dataclasses.replace(bounded, steps=bounded.steps * [1e25, 1.0])
    centre, w = np.random.default_rng(0).uniform(-1, 1, (2, bounded.size))
    first = 1.0 * (np.arange(20) == 0)
    parts = [parts_of(rows, y, weights) for weights in (np.ones(20), first, 1 - first)]
    whole, own, rest = (
        SummedLoss(bounded, each).change_and_gradient(centre, w)[0] for each in parts
    )
    most = bounded.lipschitz * np.linalg.norm(w - centre)
    assert abs(own) <= most
    assert abs(rest) > 1e-3 * most
    assert abs(whole - own - rest) <= 1e-12 * most

    grid, choice = GridLosses(bounded, np.array([centre, w]), np.zeros(2), most), GridChoice(1.0)
    whole, own, rest = (choice.exact(grid, each, None) for each in parts)
    assert np.array_equal(whole, own + rest)
    assert choice.distance_ratio(grid, whole, rest, setting("add_remove")) <= 1


def test_a_far_row_moves_a_draw_no_more_than_a_near_one_in_its_direction():
    """Both pull with a force of one along the first axis, so a seed gives one draw, up to signs."""

    def drawn(far):
        rows = np.zeros((300, 3))
        rows[0, 0] = far
        schema = hf.Schema({j: hf.Numeric(-far, far, 0.0, 1.0) for j in range(3)})
        model = hf.GeometricMedian(solver="exponential", neighbors="replace", schema=schema)
        return [model.set_params(random_state=seed).fit(rows).location_ for seed in range(3)]

    assert np.allclose(np.abs(drawn(1e16)), np.abs(drawn(1e9)), atol=1e-5)


def test_a_steep_penalty_gives_no_weight_to_the_sliver_that_one_row_cuts_off():
    bounded = row_loss(losses.Quantile(0.5), 1, width=0.0)
    density = OnALine(bounded, regulariser(1, l1=1e20), np.zeros(1), 1.0, np.inf)
    summed = SummedLoss(bounded, parts_of([1.0], [1e-30]))
    with np.errstate(divide="ignore"):
        draws = list(itertools.islice(density.draws(summed, 1.0, SecretSource(0)), 500))
    assert stats.kstest(1e20 * np.ravel(draws), "laplace").pvalue > 1e-3


@pytest.fixture
def passes(monkeypatch):
    """Fails a fit that goes through the rows more often than any ordinary one does."""
    count = itertools.count()

    def counted(method):
        def call(*arguments):
            assert next(count) < 20_000, "the fit has stalled"
            return method(*arguments)

        return call

    for name in ("gradient", "change_and_gradient"):
        monkeypatch.setattr(SummedLoss, name, counted(getattr(SummedLoss, name)))


@pytest.mark.parametrize("far", [1e10, 1e25])
@pytest.mark.parametrize(
    "solver",
    [
        *(kind() for kind in INNER),
        Exponential(localize=True, regularization=0.1),
        Exponential(method="grid", points=100),
        NoisySGD(schedule="one_row", steps=3000),
    ],
    ids=["output", "objective", "rejection", "pnsgd", "localized", "grid", "one_row"],
)
def test_a_far_row_neither_stalls_a_fit_nor_hides_the_other_column(solver, far, passes):
    rows, schema = one_far_cell(far)
    model = hf.QuantileRegressor if isinstance(solver, OutputPerturbation) else hf.LinearRegression
    fitted = model(solver=solver, schema=schema, **{**PRIVACY, "epsilon": 30}).fit(rows, Y)
    assert fitted.coef_[1] == pytest.approx(1, abs=0.6)


@pytest.mark.parametrize("region", [Box(1e24, 2e24), Hull(1e24 * TRIANGLE)], ids=["box", "hull"])
def test_a_support_that_floats_cannot_resolve_is_left_to_langevin_steps(region, passes):
    options = {"solver": "exponential", "bounds": (-1, 1), **PRIVACY}
    with pytest.warns(hf.DataWarning, match="too coarse"):
        found = hf.minimize("squared", X, Y, constraint=region, **options)
    assert found.receipt.releases[-1].purpose == "Langevin step"


@pytest.mark.parametrize("solver", [*INNER, hf.solvers.Auto])
@pytest.mark.parametrize(("x", "y"), [(1e300, 1e150), (1e-200, 1.0), (1e200, 1e300)])
def test_the_units_of_the_columns_do_not_matter(solver, x, y):
    def weights(x, y):
        schema = hf.Schema(
            {j: hf.Numeric(-x, x, 0.0, x / 2) for j in range(2)}, hf.Numeric(-3 * y, 3 * y, 0.0, y)
        )
        options = {"constraint": L2Ball(0.5 * y / x), "schema": schema, **PRIVACY}
        return hf.minimize("squared", X * x, Y * y, solver=solver(), **options).weights * (x / y)

    assert weights(x, y) == pytest.approx(weights(1.0, 1.0), abs=0.05)


def test_a_huber_loss_too_sharp_for_floats_keeps_its_balance_with_the_penalty():
    """It is its threshold times the absolute loss, whose slope at zero weights is about 0.43."""

    def weight(strength):
        options = {"penalty": L1(strength * 1e-80), "bounds": (-1, 1), **PRIVACY}
        rows, y = np.tile(X, (20, 1)), np.tile(Y, 20)
        return hf.minimize(losses.Huber(1e-80), rows, y, solver="noisy_gd", **options).weights[0]

    assert weight(0.01) == pytest.approx(1, abs=0.3)
    assert weight(1.0) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("solver", ["output_perturbation", "exponential", "auto"])
@pytest.mark.parametrize(
    ("loss", "x", "y", "options"),
    [
        ("huber", 1e300, 1e-300, {"constraint": L2Ball(1)}),
        ("huber", 1e-300, 1e200, {"penalty": L1(1)}),
        ("squared", 1.0, 1e-90, {"constraint": Hull(1e300 * TRIANGLE)}),
        ("squared", 1e28, 1e-300, {"constraint": Simplex()}),
        ("poisson", 1e-300, 1.0, {"constraint": Simplex()}),
        ("poisson", 1e300, 1.0, {"constraint": Simplex()}),
        ("poisson", 1.0, 1e300, {"penalty": L2(1e-300)}),
        ("poisson", 1.0, 1.0, {"constraint": Simplex(), "penalty": L2(1e300)}),
        ("poisson", 1.0, 1.0, {"constraint": Box(1, 2), "penalty": L1(1e25)}),
    ],
)
def test_no_scale_raises_after_the_charge(solver, loss, x, y, options, passes):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        found = hf.minimize(
            loss, X * x, np.abs(Y) * y, solver=solver, bounds=(-x, x), **options, **PRIVACY
        )
    assert np.isfinite(found.weights).all()


@pytest.mark.parametrize("solver", INNER)
@pytest.mark.parametrize(
    "call",
    [
        {"constraint": Box(1e200, 2e200)},
        {"constraint": L2Ball(1e-200)},
        {"loss": losses.SmoothedHinge(1e-200)},
    ],
    ids=["far_set", "tiny_set", "loss"],
)
def test_a_scale_that_is_known_to_be_too_extreme_is_refused_before_the_charge(
    solver, call, tmp_path
):
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=9, delta=1e-4)
    call = {"loss": "logistic", "solver": solver(row_norm=1), "ledger": ledger, **call}
    with pytest.raises(hf.InputError, match="could overflow"):
        hf.minimize(X=X, y=Y > 0, **call, **PRIVACY)
    assert not ledger.entries()


@pytest.mark.parametrize("solver", INNER)
def test_a_scale_that_only_learned_units_show_is_never_solved(solver):
    options = {"constraint": Box(1e200, 2e200), "solver": solver(), **PRIVACY}
    with pytest.warns(hf.DataWarning, match="nothing was fitted"):
        found = hf.minimize("logistic", X, Y > 0, **options)
    assert "weights" not in {line.purpose for line in found.receipt.releases}


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", losses.Multinomial(3)], ids=str)
@pytest.mark.parametrize("row", [[1.7e308, -1.7e308], [5e-324, 0.0]])
def test_a_local_report_of_an_extreme_row_is_a_unit_vector(loss, row):
    request = json.loads(Server(loss, 2, epsilon=1).request())
    request["weights"] = np.full(np.shape(request["weights"]), 1e300).tolist()
    report = Client(1, random_state=0).report_gradient(json.dumps(request).encode(), row, 1)
    assert np.linalg.norm(json.loads(report)["direction"]) == pytest.approx(1, abs=1e-3)


def test_a_far_cell_is_its_nearest_level_to_a_workspace():
    def answer(first):
        rows = np.vstack([[first, 1.0], 1.0 * (X > 0)])
        space = Workspace(rows, {0: [0, 1], 1: [0, 1]}, problems=50, epsilon=8, random_state=0)
        return space.solve("squared", [0], 1).weights

    assert answer(1.7e308) == answer(1.0)
