"""The default solver's arithmetic, which sees no rows."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from hushfit._optim.problem import Design
from hushfit.solvers._newton.averaging import Sighting, blend
from hushfit.solvers._newton.lasso import thresholded
from hushfit.solvers._newton.whitening import Geometry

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
DESIGN = Design(np.full(WIDTH, 1e-4), INTERCEPT, 2.5, 20.0, groups=(slice(INTERCEPT + 1, WIDTH),))
WEIGHTS = RNG.normal(size=(2, WIDTH))
STRETCH = RNG.uniform(0.5, 2, WIDTH)


def guessed(turns=True):
    centre = np.array([0, 0, 0, 0, 0, 0.4, 0.3, 0.2])
    variances = np.where(centre > 0, centre * (1 - centre), 1.0)
    return Geometry.uncorrelated(DESIGN, centre, variances, 1 + (centre > 0), turns=turns)


def measured(deviation=1e-9, rng=RNG):
    images = FEATURES @ guessed().metric(STRETCH).matrix.T
    noise = np.triu(rng.normal(0, deviation, (WIDTH, WIDTH)))
    moments = images.T @ images / ROWS + noise + np.triu(noise, 1).T
    return guessed().corrected(moments, deviation, STRETCH)


@pytest.mark.parametrize("geometry", [guessed(), guessed(turns=False), measured()])
def test_coordinates_and_gradients_change_together(geometry):
    gradient = FEATURES[:2]
    coordinates, along = geometry.coordinates(WEIGHTS), geometry.along_axes(gradient)
    np.testing.assert_allclose(geometry.weights(coordinates), WEIGHTS, atol=1e-12)
    np.testing.assert_allclose(coordinates @ along.T, WEIGHTS @ gradient.T, atol=1e-12)
    np.testing.assert_allclose(geometry.along_features(along), gradient, atol=1e-12)
    released = geometry.metric(STRETCH).forward(gradient)
    np.testing.assert_allclose(geometry.unstretched(released, STRETCH), along, atol=1e-4)


def test_exact_moments_give_the_true_centre_and_covariance():
    geometry = measured()
    np.testing.assert_allclose(geometry.centre, FEATURES.mean(0) * DESIGN.penalised, atol=1e-4)
    signal = geometry.signal(geometry.coordinates(WEIGHTS))
    assert signal == pytest.approx((FEATURES @ WEIGHTS.T).var(axis=0).mean(), rel=1e-4)


def test_moments_that_are_all_noise_leave_the_variances_positive():
    for seed in range(20):
        assert measured(5.0, np.random.default_rng(seed)).variances.min() > 0.1


def blended(points, noises, noise_in_pulls):
    """Of a quadratic with its minimum at zero, and a curvature of one."""
    pulls = points + noise_in_pulls
    sightings = [Sighting(*each) for each in zip(points, pulls, noises, strict=True)]
    ones = np.ones_like(points[0])
    return blend(sightings, pulls, ones.sum(axis=1), ones, 0 * ones, bend=1e6)


def test_noisy_sightings_are_weighed_by_their_precision():
    noises = np.array([4.0, 1.0, 2.0, 1.0]).reshape(-1, 1, 1)
    mixed = blended(np.zeros((4, 1, 50)), noises, RNG.normal(size=(4, 1, 50)) * noises**0.5)
    assert mixed.sighting.noise == pytest.approx(1 / (1 / noises).sum())


def test_sightings_from_far_back_are_left_out_when_noise_is_slight():
    points = np.array([8.0, 4.0, 0.0, 0.0]).reshape(-1, 1, 1) * np.ones(5)
    mixed = blended(points, np.full((4, 1, 1), 1e-4), 0.0)
    assert not mixed.sighting.point.any()
    assert mixed.latest == pytest.approx(0.5)


def test_thresholding_solves_the_lasso():
    geometry, y = measured(), FEATURES @ WEIGHTS[0] + RNG.normal(size=ROWS)
    free = geometry.coordinates(np.linalg.lstsq(FEATURES, y)[0][np.newaxis])
    found = thresholded(geometry, free, geometry.variances[np.newaxis], np.full((1, 1), 0.1))
    oracle = Lasso(0.1, tol=1e-10).fit(np.delete(FEATURES, INTERCEPT, axis=1), y)
    assert 0 < np.count_nonzero(oracle.coef_) < WIDTH - 1
    expected = np.insert(oracle.coef_, INTERCEPT, oracle.intercept_)
    np.testing.assert_allclose(geometry.weights(found)[0], expected, atol=2e-3)
