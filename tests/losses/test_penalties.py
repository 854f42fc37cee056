import cvxpy as cp
import numpy as np
import pytest
from losses.convex_twins import ALL, D, minimiser

from hushfit.exceptions import InputError
from hushfit.penalties import L1, L2, ElasticNet

PENALTIES = [(L2(0.8), 0, 0.8), (L1(0.6), 0.6, 0), (ElasticNet(2, 0.25), 0.5, 1.5)]


@pytest.mark.parametrize("region", ALL, ids=repr)
@pytest.mark.parametrize(("penalty", "l1", "l2"), PENALTIES, ids=repr)
def test_joint_prox_matches_cvxpy(region, penalty, l1, l2):
    point, step = np.random.default_rng(0).normal(size=D) * 2, 0.7

    def objective(w):
        return cp.sum_squares(w - point) / 2 + step * (
            l1 * cp.norm1(w) + l2 / 2 * cp.sum_squares(w)
        )

    found, expected = penalty.prox(point, step, constraint=region), minimiser(objective, region)
    assert region.contains(found)
    np.testing.assert_allclose(found, expected, atol=3e-4)
    assert objective(found).value <= objective(expected).value + 1e-7


@pytest.mark.parametrize(("penalty", "l1", "l2"), PENALTIES, ids=repr)
def test_value(penalty, l1, l2):
    assert penalty.value([3, -4]) == pytest.approx(7 * l1 + 12.5 * l2)


def test_l1_prox_gives_exact_zeros():
    assert L1(1).prox([0.3, -1.5, -0.9]).tolist() == [0, -0.5, 0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: L2(-1), "strength"),
        (lambda: ElasticNet(1, 2), "l1_ratio"),
        (lambda: L1(1).prox([1], -1), "step"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
