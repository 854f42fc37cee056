import dataclasses
import math

import numpy as np
import pytest
from scipy import special, stats

from hushfit._core.local.constants import response, sphere
from hushfit._core.local.randomisers import randomise_gradients, randomise_levels
from hushfit._core.randomness.source import SecretSource

DRAWS = 30_000
CASES = [("djw", 1, 1.0), ("djw", 3, 1.0), ("privunit", 2, 3.0), ("privunit", 10, 4.0)]


def rim(mechanism):
    shape = (mechanism.dimension - 1) / 2
    return 1 - 2 * special.betaincinv(shape, shape, mechanism.cap_mass) if shape else 0.0


def axis(d):
    return np.arange(1.0, d + 1) / np.linalg.norm(np.arange(1.0, d + 1))


def draw(gradient, mechanism, seed=0, clip=2.0):
    return randomise_gradients(np.tile(gradient, (DRAWS, 1)), clip, mechanism, SecretSource(seed))


def bias_in_standard_errors(mechanism, length):
    estimates = draw(length * axis(mechanism.dimension), mechanism) * 2.0 / mechanism.shrinkage
    error = estimates.mean(axis=0) - min(length, 2.0) * axis(mechanism.dimension)
    return np.abs(error / stats.sem(estimates)).max()


def audited_epsilon(counts, other_counts):
    """A lower confidence bound on the largest log ratio between two histograms of outputs."""
    first, second = np.r_[counts, other_counts], np.r_[other_counts, counts]
    low = stats.beta.ppf(1e-4, np.maximum(first, 1e-9), DRAWS - first + 1)
    high = stats.beta.isf(1e-4, second + 1, np.maximum(DRAWS - second, 1e-9))
    return math.log((low / high).max())


def audit_sphere(mechanism, scale=-1.0):
    direction, height = axis(mechanism.dimension), rim(mechanism)
    edges = np.unique([-2, -height, 0, height, 2])
    first, second = (
        np.histogram(draw(size * direction, mechanism, seed) @ direction, edges)[0]
        for seed, size in enumerate([1e6, 1e6 * scale])
    )
    return audited_epsilon(first, second)


def audit_levels(mechanism, other=1):
    first, second = (
        np.bincount(randomise_levels(np.full(DRAWS, code), mechanism, SecretSource(seed)))
        for seed, code in enumerate([0, other])
    )
    return audited_epsilon(first, second)


@pytest.mark.parametrize(
    ("name", "d", "epsilon", "norm", "height"),
    [
        ("djw", 3, 1, 4.327907, 0),
        ("djw", 10, 1, 8.365047, 0),
        ("djw", 10, 4, 4.009877, 0),
        ("privunit", 10, 4, 2.162012, 0.4625),
        ("privunit", 100, 8, 3.705741, 0.2699),
    ],
)
def test_reference_values(name, d, epsilon, norm, height):
    mechanism = sphere(name, d, epsilon)
    assert 1 / mechanism.shrinkage == pytest.approx(norm, abs=1e-6)
    assert rim(mechanism) == pytest.approx(height, abs=1e-4)


@pytest.mark.parametrize("d", [1, 2, 3, 50, 100_000])
@pytest.mark.parametrize("epsilon", [1e-4, 0.1, 1, 8, 50, 1e6])
def test_constants_never_exceed_epsilon(d, epsilon):
    best, half = sphere("privunit", d, epsilon), sphere("djw", d, epsilon)
    for mechanism in (best, half):
        ratio = special.logit(mechanism.cap_chance) - special.logit(mechanism.cap_mass)
        assert 0 < ratio <= epsilon
    assert 0 < half.shrinkage * (1 - 1e-4) <= best.shrinkage <= 1
    truth = response(d + 1, epsilon).truth_chance
    assert 0 < math.log1p((d + 1) * truth / (1 - truth)) <= epsilon


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("length", [0, 0.7, 1e200])
def test_reports_are_unbiased_for_the_clipped_gradient(case, length):
    assert bias_in_standard_errors(sphere(*case), length) < 4


def test_the_bias_check_catches_the_hemisphere_scale_on_a_smaller_cap():
    wrong = sphere("djw", 10, 4.0).shrinkage
    planted = dataclasses.replace(sphere("privunit", 10, 4.0), shrinkage=wrong)
    assert bias_in_standard_errors(planted, 0.7) > 10


@pytest.mark.parametrize("case", CASES, ids=str)
def test_an_audit_comes_close_to_epsilon_and_stays_below(case):
    assert case[2] - 0.4 < audit_sphere(sphere(*case)) <= case[2]
    assert audit_sphere(sphere(*case), scale=0) <= case[2]


def test_the_audit_catches_the_hemisphere_coin_on_a_smaller_cap():
    wrong = sphere("djw", 10, 4.0).cap_chance
    assert audit_sphere(dataclasses.replace(sphere("privunit", 10, 4.0), cap_chance=wrong)) > 4


@pytest.mark.parametrize("cell", [0, math.nan, math.inf])
def test_an_unusable_gradient_is_reported_uniformly(cell):
    directions = draw([cell, 0, 0], sphere("privunit", 3, 4.0))
    # On the sphere in three dimensions, every coordinate is uniform.
    assert min(stats.kstest(c, "uniform", (-1, 2)).pvalue for c in directions.T) > 1e-3


@pytest.mark.parametrize("size", [0, 1e-320, 1, 1e308])
def test_every_report_is_a_unit_vector_on_one_grid(size):
    with np.errstate(all="raise"):
        directions = draw([size, -size, 0], sphere("privunit", 3, 4.0))
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1, atol=1e-7)
    assert (directions == np.round(directions, 7)).all()


@pytest.mark.parametrize("levels", [2, 7])
def test_randomised_response_passes_an_audit_that_catches_a_loose_coin(levels):
    assert 0.85 < audit_levels(response(levels, 1.0)) <= 1
    assert audit_levels(response(levels, 1.0), other=-1) <= 1
    assert audit_levels(response(levels, 1.3)) > 1
