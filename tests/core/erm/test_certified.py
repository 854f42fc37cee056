"""A certified solve is as near to CVXPY's minimiser as it claims."""

import itertools
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from core.erm.twins import LOSSES, parts_of, random_table, regulariser, row_loss, summed_twin
from losses.convex_twins import membership

from hushfit import losses
from hushfit._core.mechanisms.erm import Regulariser, RowLoss, certified
from hushfit._core.mechanisms.erm.certified import certified_minimiser
from hushfit._core.mechanisms.erm.row_losses import SummedLoss
from hushfit.constraints import Box, Hull, L1Ball, L2Ball, Simplex, Unconstrained

SETS = [Unconstrained(), L2Ball(0.3), L1Ball(0.4), Box(-0.1, 0.3), Simplex(), "hull"]
CASES = [
    pytest.param(loss, region, id=f"{loss.name}-{getattr(region, 'name', region)}")
    for (i, loss), (j, region) in itertools.product(enumerate(LOSSES), enumerate(SETS))
    if (i + j) % 3 == 0
]


@pytest.mark.parametrize(("loss", "region"), CASES)
def test_the_result_is_within_tolerance_over_ridge(loss, region):
    X, y = random_table(loss, 25, 2)
    bounded, l1 = row_loss(loss, 2, 1.4, 30.0), 0.0 if region == "hull" else 0.7
    if region == "hull":
        region = Hull(np.random.default_rng(0).normal(size=(4, bounded.size)) / 3)
    tilt, w = np.linspace(-1, 2, bounded.size), cp.Variable(bounded.size)
    objective = summed_twin(bounded, X, y, w) + cp.sum_squares(w) + l1 * cp.norm1(w) + tilt @ w
    cp.Problem(cp.Minimize(objective), membership(region, w)).solve(
        solver=cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND
    )
    summed = SummedLoss(bounded, parts_of(X, y))
    terms = regulariser(bounded.size, 2.0, l1, region).tilted(tilt)
    for tolerance, hasty_steps in ((1.0, 100), (1e-3, 20_000), (1e-3, 0)):
        found = certified_minimiser(summed, terms, tolerance, hasty_steps)
        assert region.contains(found)
        assert np.linalg.norm(found - w.value) <= tolerance / 2.0


def test_many_rows_tied_at_a_narrow_kink_do_not_stall_it():
    bounded = row_loss(losses.Quantile(0.5), 2, 2.0, width=1e-4)
    summed = SummedLoss(bounded, parts_of(np.tile([[1.0, 0], [1, 1]], (2000, 1)), np.ones(4000)))
    assert certified_minimiser(summed, regulariser(2, 0.1), 0.01) == pytest.approx([1, 0], abs=1e-4)


def test_an_unfinished_projection_onto_a_hull_is_noticed():
    terms, point = regulariser(2, 1.0, region=Hull([[0, 0], [1, 0], [0, 1]])), np.array([3.0, 3.0])
    assert terms.prox_gap(point, 1.0, terms.prox(point, 1.0)) < 1e-14
    assert terms.prox_gap(point, 1.0, np.array([1.0, 0.0])) == pytest.approx(2)


def test_a_thin_hull_is_not_certified_more_finely_than_it_is_projected_onto(monkeypatch):
    """The projection stays on the base, which is 5.6e-8 from the minimiser."""
    bounded, sliver = row_loss(losses.Squared(), 2), Hull([[0, 0], [1, 0], [0.9, 1e-7]])
    summed = SummedLoss(bounded, parts_of([[1.0, 0]], [0.5]))
    terms = regulariser(2, 1.0, region=sliver).tilted(np.array([-0.5, -1e-7]))
    assert certified_minimiser(summed, terms, 1e-6) == pytest.approx([0.5, 5.6e-8], abs=1e-6)
    steps = iter(range(500))
    monkeypatch.setattr(certified, "itertools", SimpleNamespace(count=lambda: steps))
    certified_minimiser(summed, terms, 1e-9)
    assert next(steps, None) is None


def test_a_minimiser_deep_inside_a_hull_is_certified():
    """Rounding is relative to the vertices there, not to the point."""
    terms = regulariser(2, 1.0, region=Hull(np.random.default_rng(0).normal(size=(9, 2))))
    summed = SummedLoss(row_loss(losses.Squared(), 2), parts_of([[0.0, 0]], [0]))
    found = certified_minimiser(summed, terms.tilted(np.full(2, 1e-12)), 1e-5)
    assert np.linalg.norm(found) < 1e-5


def test_a_row_whose_norm_overflows_does_not_stall_it():
    bounded = RowLoss.of(losses.Logistic(), np.full(2, 1e200), 1.0, 1.0)
    with np.errstate(all="raise"):
        summed = SummedLoss(bounded, parts_of([[3.0, 3.0], [0.0, 0.0]], [1, 0]))
    assert summed.smoothness == 0
    assert not certified_minimiser(summed, regulariser(2, 1.0), 0.01).any()


def test_a_set_with_uneven_penalties_has_no_exact_step():
    with pytest.raises(ValueError, match="constraint"):
        Regulariser(np.zeros(2), np.array([1.0, 2.0]), np.zeros(2), L2Ball(1))
