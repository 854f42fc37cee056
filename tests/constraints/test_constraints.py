import itertools
import math
import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from losses.convex_twins import ALL, BOUNDED, D, minimiser

from hushfit.constraints import Box, Hull, L1Ball, L2Ball, Simplex, Unconstrained
from hushfit.exceptions import InputError

POLYTOPES = [region for region in BOUNDED if region.is_polytope]


def corners(region):
    return np.array([region.vertex(index, D) for index in range(region.vertex_count(D))])


@pytest.mark.parametrize("region", ALL, ids=repr)
def test_projection_matches_cvxpy(region):
    for point in np.random.default_rng(2).normal(size=(3, D)) * [[0.2], [1], [5]]:
        expected = minimiser(lambda w, point=point: cp.sum_squares(w - point), region)
        np.testing.assert_allclose(region.project(point), expected, atol=3e-4)
        assert region.contains(point) == np.allclose(expected, point, atol=1e-3)
    assert region.contains(region.centre(D))


@pytest.mark.parametrize("region", BOUNDED, ids=repr)
def test_linear_minimizer_matches_cvxpy(region):
    gradient = np.random.default_rng(3).normal(size=D)
    best = region.linear_minimizer(gradient)
    assert region.contains(best)
    assert region.contains(region.linear_minimizer(np.zeros(D)))
    expected = gradient @ minimiser(lambda w: gradient @ w, region)
    assert gradient @ best == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("region", BOUNDED, ids=repr)
@pytest.mark.parametrize("scale", [0, 1e-320, 1e-9, 1e9, 1e17, 1e307])
def test_extreme_points_project_into_the_set(region, scale):
    direction = np.random.default_rng(4).normal(size=D)
    projected = region.project(scale * direction)
    assert region.contains(projected)
    if scale > 1:
        np.testing.assert_allclose(projected, region.linear_minimizer(-direction), atol=1e-6)


def test_hull_projection_is_optimal_on_degenerate_vertex_sets():
    rng = np.random.default_rng(5)
    for _ in range(300):
        d, count = rng.integers(1, 12), rng.integers(1, 40)
        rank = rng.integers(1, d + 1)
        vertices = rng.integers(-1, 2, (count, rank)) @ rng.integers(-2, 3, (rank, d))
        point = rng.normal(size=d) * rng.choice([0.01, 1, 30])
        nearest = Hull(vertices).project(point)
        assert ((vertices - nearest) @ (point - nearest)).max() < 1e-8


@pytest.mark.parametrize("region", POLYTOPES, ids=repr)
def test_sizes_agree_with_the_listed_vertices(region):
    vertices = corners(region)
    widest = max(np.linalg.norm(a - b) for a, b in itertools.combinations(vertices, 2))
    assert region.diameter(D) == pytest.approx(widest)
    assert region.radius_bound(D) == pytest.approx(np.linalg.norm(vertices, axis=1).max())
    assert region.vertex_l1_bound(D) == pytest.approx(np.abs(vertices).sum(axis=1).max())
    directions = np.random.default_rng(6).normal(size=(D, 20_000))
    simulated = np.ptp(vertices @ directions, axis=0).mean() / 2
    assert region.gaussian_width(D) == pytest.approx(simulated, rel=0.02)


@pytest.mark.parametrize("region", [p for p in POLYTOPES if not p.is_product], ids=repr)
def test_scores_and_mixtures_agree_with_the_listed_vertices(region):
    rng, vertices = np.random.default_rng(7), corners(region)
    gradient, shares = rng.normal(size=D), rng.dirichlet(np.ones(len(vertices)))
    np.testing.assert_allclose(region.vertex_scores(gradient), vertices @ gradient)
    np.testing.assert_allclose(region.mixture(shares), shares @ vertices)


@pytest.mark.parametrize(
    ("d", "l2", "l1"),
    [(10, 3.084328, 1.880716), (100, 9.975032, 2.746958), (1000, 31.614872, 3.435410)],
)
def test_reference_widths(d, l2, l1):
    assert L2Ball(1).gaussian_width(d) == pytest.approx(l2, abs=1e-6)
    assert L1Ball(3).gaussian_width(d) == pytest.approx(3 * l1, abs=3e-6)


def test_simplex_width_in_closed_form():
    assert Simplex().gaussian_width(1) == pytest.approx(0, abs=1e-12)
    assert Simplex().gaussian_width(3) == pytest.approx(1.5 / math.sqrt(math.pi))


@pytest.mark.parametrize("region", BOUNDED, ids=repr)
def test_gauge_is_the_least_scale_that_holds_the_point(region):
    point = 3 * region.project(np.random.default_rng(8).normal(size=D))
    gauge = region.gauge(point)
    assert gauge <= 3 + 1e-9
    assert region.contains(point / gauge, tolerance=1e-7)
    assert not region.contains(point / (0.99 * gauge))


@pytest.mark.parametrize("region", [Simplex(), Box(0, 1), Box(1, 2), Hull([[1, 0], [0, 1]])])
def test_gauge_is_infinite_outside_the_cone(region):
    assert region.gauge([1, -1]) == math.inf


@pytest.mark.parametrize("region", [L1Ball(1), Simplex()])
def test_wide_polytopes_use_memory_linear_in_the_dimension(region):
    gradient = np.random.default_rng(9).normal(size=10_000)
    region.project(gradient)
    tracemalloc.start()
    region.mixture(region.vertex_scores(gradient))
    region.linear_minimizer(gradient), region.centre(10_000), region.project(gradient)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * gradient.nbytes


@pytest.mark.parametrize("region", ALL, ids=repr)
def test_sets_are_values_and_leave_their_input_alone(region):
    assert {pickle.loads(pickle.dumps(region))} == {region}
    point = np.full((D, 1), 7.0)
    assert region.project(point).shape == (D, 1)
    assert (point == 7).all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: L2Ball(0), "radius"),
        (lambda: L1Ball(math.nan), "radius"),
        (lambda: Box(1, 0), "empty"),
        (lambda: Box(None, 1), "missing"),
        (lambda: Box([0, 0], [1, 1, 1]), "one length"),
        (lambda: Box([0, 0], 1).project([1, 2, 3]), "2 coordinates"),
        (lambda: Box(0, 1).vertex_scores([1]), "intervals"),
        (lambda: Box(0, math.inf).linear_minimizer([1]), "finite ends"),
        (lambda: Hull([1, 2]), "each row"),
        (lambda: Hull([[1, 2], [3]]), "rectangular"),
        (lambda: Hull([[1, 2]]).diameter(3), "2 coordinates"),
        (lambda: Simplex().vertex(3, 3), "no vertex 3"),
        (lambda: Simplex().project([math.nan]), "finite"),
        (lambda: L2Ball(1).vertex_count(2), "no list of vertices"),
        (lambda: Unconstrained().linear_minimizer([1]), "bounded"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
