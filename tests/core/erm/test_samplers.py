"""The exponential mechanism's samplers, against laws that are known or integrated apart."""

import itertools

import numpy as np
import pytest
from core.erm.twins import (
    LOSSES,
    parts_of,
    random_table,
    regulariser,
    row_loss,
    setting,
    targets_for,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from hushfit import accounting as acc
from hushfit import losses
from hushfit._core.mechanisms.erm import Gibbs, GridChoice, GridLosses, OnABall, OnALine
from hushfit._core.mechanisms.erm.rejection import exact_draws
from hushfit._core.mechanisms.erm.row_losses import SummedLoss
from hushfit._core.randomness.source import SecretSource
from hushfit.constraints import Box
from hushfit.solvers._erm.support import localised_radius

REPLACE, ADD_REMOVE = setting("replace"), setting("add_remove")
DISTANCE = row_loss(losses.Distance(), 1, width=0.0)
LIKELY = 1e-3


def first(count, draws):
    return np.array(list(itertools.islice(draws, count)))


def on_unit_interval(loss=DISTANCE, l1=0.0, centre=0.5):
    return OnALine(loss, regulariser(1, l1=l1), np.array([centre]), 0.5, np.inf)


def cdf_of(points, densities):
    below = np.append(0.0, np.cumsum(densities[1:] + densities[:-1]))
    return lambda x: np.interp(x, points, below / below[-1])


def test_reference_chances_of_the_four_pieces():
    density, summed = on_unit_interval(), SummedLoss(DISTANCE, parts_of([0.2, 0.5, 0.9]))
    k = Gibbs(acc.BoundedRange(1.0)).inverse_temperature(density, REPLACE)
    with np.errstate(divide="ignore"):
        masses = np.exp(density.pieces(summed, k)[2])
    assert k == pytest.approx(0.5)
    expected = [0.171758, 0.321739, 0.418698, 0.087806]
    assert masses[masses > 0] / masses.sum() == pytest.approx(expected, abs=1e-6)


def test_k_equal_to_epsilon_would_cost_twice_as_much():
    density, at = on_unit_interval(), np.linspace(0, 1, 200_001)

    def privacy_loss(k):
        logs = [-k * (99 * at + np.abs(at - x)) for x in (0.0, 1.0)]
        logs = [each - np.log(np.trapezoid(np.exp(each), at)) for each in logs]
        return np.abs(logs[0] - logs[1]).max()

    assert privacy_loss(1.0) == pytest.approx(1.980, abs=1e-3)
    assert (
        0.97 < privacy_loss(Gibbs(acc.BoundedRange(1.0)).inverse_temperature(density, REPLACE)) <= 1
    )


def test_reference_values_of_the_regularised_and_localised_forms():
    density = OnABall(DISTANCE, regulariser(1, 10.0), np.zeros(1), 100.0, np.inf, 1.0)
    k = Gibbs(acc.GaussianDP(acc.gaussian_mu(1.0, 1e-5))).inverse_temperature(density, REPLACE)
    assert k == pytest.approx(0.1796285, abs=1e-7)
    assert localised_radius(2 * 0.02, 5, 0.0, 0.01) == pytest.approx(0.464185, abs=1e-6)


@pytest.mark.parametrize("loss", [losses.Hinge(), losses.Quantile(0.3), losses.Distance()], ids=str)
def test_draws_on_a_line_follow_the_density(loss):
    x = np.array([2.5, -3.0, 0.0, 0.2, 0.2, 3.0, -0.1, -2.8, 3.2])  # with a tie and a zero
    y = np.array([1, 0, 1, 0, 0, 1, 1, 1, 0]) * (1.0 if loss.name == "hinge" else 0.6)
    bounded, at = row_loss(loss, 1, 4.0, width=0.0), np.linspace(-0.5, 0.5, 4001)
    if loss.is_margin:
        values = np.array([loss.value(x * w, y).sum() for w in at])
    else:
        values = np.abs(at[:, None] - x).sum(axis=1)
    density, summed = on_unit_interval(bounded, 0.8, 0.0), SummedLoss(bounded, parts_of(x, y))
    with np.errstate(divide="ignore"):
        draws = first(4000, density.draws(summed, 2.0, SecretSource(0)))
    law = cdf_of(at, np.exp(-2 * (values + 0.8 * np.abs(at))))
    assert stats.kstest(draws[:, 0], law).pvalue > LIKELY


def test_a_flat_piece_is_uniform_however_cold_the_density():
    summed = SummedLoss(DISTANCE, parts_of([0.3, 0.7]))
    with np.errstate(divide="ignore"):
        draws = first(1000, on_unit_interval().draws(summed, 1e5, SecretSource(0)))
    assert stats.kstest(draws[:, 0], stats.uniform(0.3, 0.4).cdf).pvalue > LIKELY


def test_rejection_draws_a_narrow_gaussian_far_from_the_centre():
    root = np.random.default_rng(0).normal(size=(3, 3)) * np.array([[1e3], [1.0], [30.0]])
    mean = np.array([40.0, -7.0, 3.0])

    def potential(w):
        z = root @ (w - mean)
        return z @ z / 2, z @ root

    z = (first(1500, exact_draws(potential, np.zeros(3), 1e4, SecretSource(0))) - mean) @ root.T
    assert stats.kstest((z * z).sum(axis=1), stats.chi2(3).cdf).pvalue > LIKELY
    assert stats.kstest(z.ravel(), stats.norm.cdf).pvalue > LIKELY


def test_the_first_draw_of_a_fresh_envelope_is_exact_too():
    """It is the only one that a fit uses. The law has a kink and a steep side."""

    def potential(w):
        slope = np.where(w > 0, 1.0, -9.0)
        return float(slope @ w), slope

    draws = [next(exact_draws(potential, np.ones(1), 50.0, SecretSource(s)))[0] for s in range(400)]
    assert stats.kstest(draws, stats.laplace_asymmetric(1 / 3, scale=1 / 3).cdf).pvalue > LIKELY


def test_rejection_fills_a_ball_evenly_under_a_flat_potential():
    draws = first(1500, exact_draws(lambda w: (0.0, 0 * w), np.ones(3), 2.0, SecretSource(0)))
    assert stats.kstest((np.linalg.norm(draws - 1, axis=1) / 2) ** 3, "uniform").pvalue > LIKELY


def test_draws_with_a_set_and_penalties_follow_the_stated_density():
    loss, (X, y) = losses.Logistic(), random_table(losses.Logistic(), 20, 2)
    bounded, stiffness = row_loss(loss, 2, 3.0), 20.0
    terms = regulariser(2, 1.0, 0.5, Box(0.0, 1.0))
    density = OnABall(bounded, terms, np.full(2, 0.5), 1.26, np.inf, stiffness)
    draws = first(2500, density.draws(SummedLoss(bounded, parts_of(X, y)), 0.7, SecretSource(0)))

    w = np.stack(np.meshgrid(*[np.linspace(-0.8, 1.8, 520)] * 2), axis=-1).reshape(-1, 2)
    near, out = np.clip(w - 0.5 / stiffness, 0, 1), np.linalg.norm(w - 0.5, axis=1)
    value = (np.logaddexp(0, w @ X.T) - (w @ X.T) * y).sum(axis=1) + (w * w).sum(axis=1) / 2
    value += 0.5 * near.sum(axis=1) + stiffness / 2 * ((w - near) ** 2).sum(axis=1)
    value += stiffness / 2 * np.maximum(out - 1.2, 0) ** 2
    edges = [[-1, 1e-9, 0.3, 0.6, 1 - 1e-9, 2], [-1, 1e-9, 0.25, 2]]
    chances = np.histogram2d(*near.T, edges, weights=np.exp(-0.7 * value) * (out <= 1.26))[
        0
    ].ravel()
    counts = np.histogram2d(*draws.T, edges)[0].ravel()
    assert stats.chisquare(counts, chances / chances.sum() * len(draws)).pvalue > LIKELY


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
def test_grid_scores_are_the_summed_loss(loss):
    X, y = random_table(loss, 30, 2)
    bounded, parts = row_loss(loss, 2, width=0.0), parts_of(X, y, pieces=2)
    points = np.random.default_rng(0).uniform(-1, 1, (6, bounded.size))
    scores = GridChoice(1.0).exact(GridLosses(bounded, points, np.zeros(6), 20.0), parts, None)
    summed = SummedLoss(bounded, parts)
    values = np.array([summed.change_and_gradient(points[0], w)[0] for w in points])
    assert np.diff(scores) * 20 / 2**28 == pytest.approx(np.diff(values), abs=1e-5)


def test_a_grid_point_is_drawn_with_its_exact_chance():
    points, x = np.linspace(0, 1, 6)[:, None], np.array([0.2, 0.5, 0.9])
    query, mechanism = GridLosses(DISTANCE, points, points[:, 0] ** 2, 1.0), GridChoice(3.0)
    scores, secret = mechanism.exact(query, parts_of(x), None), SecretSource(0)
    draws = [mechanism.randomise(query, scores, REPLACE, secret)[0] for _ in range(4000)]
    chances = np.exp(-1.5 * (np.abs(points - x).sum(axis=1) + points[:, 0] ** 2))
    counts = np.unique(draws, return_counts=True)[1]
    assert stats.chisquare(counts, chances / chances.sum() * 4000).pvalue > LIKELY


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
@settings(max_examples=15)
@given(data=st.data())
def test_one_row_moves_a_density_no_more_than_claimed(loss, data):
    X = data.draw(arrays(float, (2, 2), elements=st.sampled_from([-3.2767, 0.0, 0.3, 3.2767])))
    y = targets_for(loss, data.draw(arrays(float, 2, elements=st.sampled_from([-1e6, 0, 1, 1e6]))))
    bounded = row_loss(loss, 2, data.draw(st.floats(0.1, 5)), width=0.0)
    size, radius = bounded.size, data.draw(st.floats(0.01, 100))
    density = OnABall(bounded, regulariser(size, 1.0), np.ones(size), radius, np.inf, 1.0)
    # A grid cuts each row off at its span, so even a span that is far too small is safe.
    points = np.random.default_rng(0).normal(size=(8, size)) * radius
    grid = GridLosses(bounded, points, np.zeros(8), data.draw(st.floats(1e-3, 10)))
    for query, mechanism in (
        (density, Gibbs(acc.BoundedRange(1.0))),
        (density, Gibbs(acc.GaussianDP(1.0))),
        (grid, GridChoice(1.0)),
    ):
        one, other, none = (
            mechanism.exact(query, parts_of(X, y, weights), None)
            for weights in ([1, 0], [0, 1], [0, 0])
        )
        assert mechanism.distance_ratio(query, one, other, REPLACE) <= 1 + 1e-8
        assert mechanism.distance_ratio(query, one, none, ADD_REMOVE) <= 1 + 1e-8


def test_a_penalty_that_overflows_rules_out_no_grid_point():
    query = GridLosses(DISTANCE, np.array([[0.0], [1.0]]), np.full(2, np.inf), 1.0)
    scores, secret = np.array([0, 2**28]), SecretSource(0)
    with np.errstate(invalid="ignore"):
        draws = [GridChoice(1.0).randomise(query, scores, REPLACE, secret)[0] for _ in range(600)]
    assert stats.binomtest(int(sum(draws)), 600, 1 / (1 + np.exp(0.5))).pvalue > LIKELY
