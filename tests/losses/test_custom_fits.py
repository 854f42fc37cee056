import numpy as np
import pytest

import hushfit
from hushfit._receipt.verify import verify
from hushfit.constraints import L1Ball
from hushfit.losses import GradientLoss, MarginLoss
from hushfit.solvers import NoisyGD, NoisySGD
from hushfit.solvers._registry import SOLVERS

RNG = np.random.default_rng(0)
TRUTH = np.array([0.6, -0.3])
X = RNG.uniform(-1, 1, (600, 2))
Y = X @ TRUTH + 0.05 * RNG.normal(size=len(X))
FORMS = {
    "value": MarginLoss(lambda m, y: (m - y) ** 2 / 2),
    "slope": MarginLoss(slope=lambda m, y: m - y),
    "gradient": GradientLoss(lambda w, x, y: (x @ w - y) * x, np.zeros(2)),
}
ANY_LOSS = {"auto", "noisy_gd", "noisy_sgd", "laplace_sgd", "mirror_descent"}


def fit(loss, y=Y, **options):
    usual = {"bounds": (-1, 1), "epsilon": 20, "random_state": 0}
    return hushfit.minimize(loss, X, y, **usual | options)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_least_squares_agrees_with_the_built_in_loss(form):
    solver = NoisyGD(steps=20, clip=1, step_size=1)
    own = fit(FORMS[form], solver=solver)
    assert own.weights == pytest.approx(fit("squared", solver=solver).weights, abs=0.01)
    assert own.weights == pytest.approx(TRUTH, abs=0.03)
    assert not verify(own.receipt).faults


def test_a_loss_that_is_not_convex_ignores_outliers():
    spoiled = np.where((X[:, 0] > 0.5) & (np.arange(len(X)) % 2 == 0), -5.0, Y)
    welsch = MarginLoss(lambda m, y: -np.exp(-((m - y) ** 2)))
    solver = NoisyGD(steps=20, clip=2, step_size=1)
    assert fit(welsch, spoiled, solver=solver).weights == pytest.approx(TRUTH, abs=0.05)
    assert fit("squared", spoiled, solver=solver).weights[0] < 0.3


@pytest.mark.parametrize("form", ["slope", "gradient"])
@pytest.mark.parametrize("solver", [*SOLVERS, NoisySGD(schedule="one_row")], ids=str)
def test_only_solvers_whose_proof_needs_no_more_than_clipping_run(tmp_path, form, solver):
    ledger = hushfit.Ledger(tmp_path / "budget.db", 5, 1e-5)
    options = {"solver": solver, "ledger": ledger, "neighbors": "replace", "epsilon": 2}
    allowed = solver in ANY_LOSS or (solver, form) == ("random_projection", "slope")
    if allowed:
        found = fit(FORMS[form], constraint=L1Ball(1), **options)
        assert np.linalg.norm(found.weights - TRUTH) < 0.4
        assert not verify(found.receipt).faults
    else:
        with pytest.raises(hushfit.InputError, match=r"needs .* these would work: auto, noisy_gd"):
            fit(FORMS[form], constraint=L1Ball(1), **options)
    assert len(ledger.entries()) == allowed


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (MarginLoss, "needs a function"),
        (lambda: lambda m, y: m, "say what the function is"),
        (lambda: MarginLoss(lambda m: m), "every synthetic row"),
        (lambda: GradientLoss(lambda w, x, y: x, [np.nan]), "finite weights"),
        (lambda: GradientLoss(lambda w, x, y: x, np.zeros(3)), r"shape \(3,\)"),
        (lambda: GradientLoss(lambda w, x, y: x[:, 0], np.zeros(2)), "single row"),
    ],
)
def test_a_mistake_is_named_before_the_charge(tmp_path, make, message):
    ledger = hushfit.Ledger(tmp_path / "budget.db", 50, 1e-5)
    with pytest.raises(hushfit.InputError, match=message):
        fit(make(), ledger=ledger)
    assert not ledger.entries()
