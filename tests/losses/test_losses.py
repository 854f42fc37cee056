import itertools
import math
import sys

import numpy as np
import pytest
from scipy import special

from hushfit.exceptions import InputError
from hushfit.losses import (
    Distance,
    Hinge,
    Huber,
    Logistic,
    Multinomial,
    Poisson,
    Quantile,
    SmoothedHinge,
    Squared,
    _kernels,
    resolve_loss,
)


def smoothed_hinge(m, y, h=0.3):
    z = (2 * y - 1) * m
    return np.select([z > 1 + h, z < 1 - h], [0, 1 - z], (1 + h - z) ** 2 / (4 * h))


TWINS = {
    Squared(): lambda m, y: (m - y) ** 2 / 2,
    Logistic(): lambda m, y: np.logaddexp(0, -(2 * y - 1) * m),
    Hinge(): lambda m, y: np.maximum(0, 1 - (2 * y - 1) * m),
    SmoothedHinge(0.3): smoothed_hinge,
    Huber(0.7): lambda m, y: special.huber(0.7, m - y),
    Quantile(0.2): lambda m, y: (y - m) * (0.2 - (y < m)),
    Poisson(): lambda m, y: np.exp(m) - y * m,
}
each_loss = pytest.mark.parametrize("loss", TWINS, ids=repr)
STEP = 1e-6


def grid(loss, reach=3.0, target=25):
    targets = {"squared": [-target, target], "poisson": [0, target]}.get(loss.name, [0, 1])
    if loss.name in ("huber", "quantile"):
        targets = [-target, 0.123, target]
    margins, y = np.meshgrid(np.linspace(-reach, reach, 998), targets)
    return margins.ravel(), y.ravel().astype(float)


def curvatures(loss, margins, y):
    return _kernels.derivatives(2, loss._code, loss._parameter, margins, y)


@each_loss
def test_value_slope_and_curvature_match_the_twin(loss):
    (m, y), twin = grid(loss), TWINS[loss]
    np.testing.assert_allclose(loss.value(m, y), twin(m, y), atol=1e-12)
    slopes = (twin(m + STEP, y) - twin(m - STEP, y)) / (2 * STEP)
    np.testing.assert_allclose(loss.slope(m, y), slopes, atol=1e-6)
    bends = (loss.slope(m + STEP, y) - loss.slope(m - STEP, y)) / (2 * STEP)
    np.testing.assert_allclose(curvatures(loss, m, y), bends, atol=1e-6)


@each_loss
def test_constants_hold_and_are_nearly_attained(loss):
    (m, y), bounds = grid(loss), {"row_norm": 2, "weight_norm": 1.5, "target": 25}
    steepest, bends = np.abs(loss.slope(m, y)).max(), curvatures(loss, m, y)
    assert 2 * steepest <= loss.lipschitz(**bounds) <= 2.2 * steepest
    assert steepest <= loss.slope_bound
    assert loss.strong_convexity(**bounds) == 0
    assert loss.strong_convexity(**bounds, least_eigenvalue=2) == pytest.approx(2 * bends.min())
    if loss.is_smooth:
        assert loss.smoothness(**bounds) == pytest.approx(4 * bends.max(), rel=1e-4)
        assert bends.max() <= loss.curvature_bound
    else:
        assert loss.smoothness(**bounds) == loss.curvature_bound == math.inf


@pytest.mark.parametrize("loss", [Squared(), Poisson()])
def test_unbounded_slopes_have_no_lipschitz_constant(loss):
    assert loss.lipschitz(row_norm=1) == loss.lipschitz(row_norm=1, target=1) == math.inf
    assert loss.lipschitz(row_norm=0) == 0


@each_loss
def test_finite_input_gives_finite_output(loss):
    sizes = [0, 1e-320, 1, 299, 301, 800, 1e200, sys.float_info.max]
    m, y = np.array(list(itertools.product(sizes + [-s for s in sizes], repeat=2))).T.copy()
    assert np.isfinite([loss.value(m, y), loss.slope(m, y), curvatures(loss, m, y)]).all()


def test_poisson_continues_as_its_tangent():
    low, high = Poisson().value([300, 302], 4)
    assert (high - low) / 2 == pytest.approx(Poisson().slope(301, 4))


def test_multinomial_matches_softmax():
    rng, loss = np.random.default_rng(0), Multinomial(4)
    margins = rng.normal(size=(200, 4)) * rng.choice([1, 1000], (200, 1))
    y = rng.integers(4, size=200)
    expected = -special.log_softmax(margins, axis=1)[np.arange(200), y]
    np.testing.assert_allclose(loss.value(margins, y), expected, atol=1e-12)
    slopes = loss.slope(margins, y)
    np.testing.assert_allclose(slopes, special.softmax(margins, axis=1) - np.eye(4)[y], atol=1e-12)
    assert np.linalg.norm(slopes, axis=1).max() == pytest.approx(loss.slope_bound)
    tied, across = np.array([0, 0, -50, -50]), np.array([1, -1, 0, 0]) / math.sqrt(2)
    bend = (loss.slope(tied + STEP * across, 0) - loss.slope(tied, 0)) @ across / STEP
    assert bend == pytest.approx(loss.curvature_bound)


@pytest.mark.parametrize("label", [-1, 3, 0.5, math.nan])
def test_multinomial_slope_stays_bounded_for_a_label_that_is_no_class(label):
    assert np.linalg.norm(Multinomial(3).slope([1e308, -1e308, 0], label)) <= 1


def test_distance():
    offsets = [[3, -4], [0, 0], [3e200, 4e200], [3e-310, 4e-310]]
    np.testing.assert_allclose(Distance().value(offsets), [5, 0, 5e200, 5e-310])
    np.testing.assert_allclose(
        Distance().slope(offsets), [[0.6, -0.8], [0, 0], [0.6, 0.8], [0.6, 0.8]]
    )
    assert Distance().value([[-2]]) == [2]
    assert Distance().lipschitz(row_norm=9) == 1


def test_names_resolve():
    assert resolve_loss("logistic") == Logistic()
    assert resolve_loss(Huber(2)) == Huber(2.0) != Huber(1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: resolve_loss("logit"), "one of squared, logistic"),
        (lambda: resolve_loss("multinomial"), "number of classes"),
        (lambda: Huber(0), "threshold"),
        (lambda: SmoothedHinge(-1), "width"),
        (lambda: Quantile(1), "quantile"),
        (lambda: Multinomial(1), "classes"),
        (lambda: Multinomial(3).value([[1, 2]], [0]), "shape"),
        (lambda: Squared().value([[1], [2]], [1, 2]), "shape"),
        (lambda: Squared().lipschitz(row_norm=math.nan), "row_norm"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
