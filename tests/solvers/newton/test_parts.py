"""The default solver's arithmetic, which sees no rows."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from hushfit._core.mechanisms.additive import Noisy
from hushfit.solvers._newton.averaging import GradientSample, average
from hushfit.solvers._newton.covariance import updated_whitening
from hushfit.solvers._newton.lasso import thresholded
from hushfit.solvers._whitening import Whitening

RNG = np.random.default_rng(0)
ROWS, MEASURES, LEVELS = 4000, 4, 3
INTERCEPT, WIDTH = MEASURES, MEASURES + 1 + LEVELS
FEATURES = np.column_stack(
    [
        RNG.normal(size=(ROWS, MEASURES)) @ RNG.normal(size=(MEASURES, MEASURES)) / 2 + 0.4,
        np.ones(ROWS),
        np.eye(LEVELS + 1)[RNG.choice(LEVELS + 1, ROWS, p=[0.5, 0.3, 0.1, 0.1])][:, :LEVELS],
    ]
)
WEIGHTS = RNG.normal(size=(2, WIDTH))
SCALING = RNG.uniform(0.5, 2, WIDTH)


def guessed(rotates=True):
    centre = np.array([0, 0, 0, 0, 0, 0.4, 0.3, 0.2])
    variances = np.where(centre > 0, centre * (1 - centre), 1.0)
    scales = 1.0 + (centre > 0)
    if not rotates:
        return Whitening(INTERCEPT, centre, scales, None, variances * scales**2)
    return Whitening.of(np.diag(variances), scales, centre=centre, intercept=INTERCEPT)


def measured(deviation=1e-9, rng=RNG):
    images = FEATURES @ guessed().matrix(SCALING).T
    noise = np.triu(rng.normal(0, deviation, (WIDTH, WIDTH)))
    moments = images.T @ images / ROWS + noise + np.triu(noise, 1).T
    return updated_whitening(guessed(), Noisy(moments, deviation), SCALING)


@pytest.mark.parametrize("whitening", [guessed(), guessed(rotates=False), measured()])
def test_coordinates_and_gradients_change_together(whitening):
    gradient = FEATURES[:2]
    coordinates, along = whitening.coordinates(WEIGHTS), whitening.along_axes(gradient)
    np.testing.assert_allclose(whitening.weights(coordinates), WEIGHTS, atol=1e-12)
    np.testing.assert_allclose(coordinates @ along.T, WEIGHTS @ gradient.T, atol=1e-12)
    np.testing.assert_allclose(whitening.along_features(along), gradient, atol=1e-12)
    np.testing.assert_allclose(gradient @ whitening.matrix(SCALING).T / SCALING, along, atol=1e-12)


def test_a_hessian_is_whitened_and_restored():
    hessian = FEATURES.T @ FEATURES / ROWS
    whitening = Whitening.of(hessian, np.diag(hessian) ** -0.5)
    matrix, identity = whitening.matrix(), np.eye(WIDTH)
    np.testing.assert_allclose(matrix @ hessian @ matrix.T, identity, atol=1e-8)
    np.testing.assert_allclose(whitening.feature_moments(identity), hessian, atol=1e-8)


def test_exact_moments_give_the_true_centre_and_covariance():
    whitening = measured()
    np.testing.assert_allclose(whitening.centre, FEATURES.mean(0) * whitening.slopes, atol=1e-4)
    signal = whitening.margin_variance(whitening.coordinates(WEIGHTS))
    assert signal == pytest.approx((FEATURES @ WEIGHTS.T).var(axis=0).mean(), rel=1e-4)


def test_moments_that_are_all_noise_leave_the_variances_positive():
    for seed in range(20):
        assert measured(5.0, np.random.default_rng(seed)).variances.min() > 0.1


def averaged(points, noises, noise_in_gradients):
    """Of a quadratic with its minimum at zero, and a curvature of one."""
    gradients = points + noise_in_gradients
    samples = [GradientSample(*each) for each in zip(points, gradients, noises, strict=True)]
    ones = np.ones_like(points[0])
    return average(samples, ones.sum(axis=1), ones, 0 * ones, trust_radius=1.0)


def test_noisy_samples_are_weighed_by_their_precision():
    noises = np.array([4.0, 1.0, 2.0, 1.0]).reshape(-1, 1, 1)
    mean, _ = averaged(np.zeros((4, 1, 50)), noises, RNG.normal(size=(4, 1, 50)) * noises**0.5)
    assert mean.variance == pytest.approx(1 / (1 / noises).sum())


def test_samples_from_far_back_are_left_out_when_noise_is_slight():
    points = np.array([8.0, 4.0, 0.0, 0.0]).reshape(-1, 1, 1) * np.ones(5)
    mean, last_weight = averaged(points, np.full((4, 1, 1), 1e-4), 0.0)
    assert np.abs(mean.point).max() < 1e-4
    assert last_weight == pytest.approx(0.5, rel=1e-4)


def test_thresholding_solves_the_lasso():
    whitening, y = measured(), FEATURES @ WEIGHTS[0] + RNG.normal(size=ROWS)
    free = whitening.coordinates(np.linalg.lstsq(FEATURES, y)[0][np.newaxis])
    found = thresholded(whitening, free, whitening.variances[np.newaxis], np.full((1, 1), 0.1))
    oracle = Lasso(0.1, tol=1e-10).fit(np.delete(FEATURES, INTERCEPT, axis=1), y)
    assert 0 < np.count_nonzero(oracle.coef_) < WIDTH - 1
    expected = np.insert(oracle.coef_, INTERCEPT, oracle.intercept_)
    np.testing.assert_allclose(whitening.weights(found)[0], expected, atol=2e-3)
