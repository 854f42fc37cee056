"""Each compiled loop against a plain NumPy twin."""

import math

import numpy as np
import pytest
from core.encoded_rows import ONE_MARGIN_LOSSES, block_of, random_cells

from hushfit import losses
from hushfit._core import queries
from hushfit._core.queries import Point, Preconditioner, histograms, kernels
from hushfit._core.queries.base import ONE
from hushfit._core.queries.directions import Directions
from hushfit._data.encoding import encoder
from hushfit._schema.layout import LARGEST_CELL

ROWS, WIDTH = 301, 11  # over two tiles, and no multiple of an unrolled loop
RNG = np.random.default_rng(0)
CELLS = random_cells(RNG, ROWS, WIDTH)
STEPS = RNG.uniform(0.5, 2, WIDTH) / LARGEST_CELL
FEATURES = CELLS * STEPS
TARGETS = RNG.integers(0, 2, ROWS).astype(float)
ROW_WEIGHTS = RNG.choice([0, 0.3, 1], ROWS)
WEIGHTS = RNG.normal(size=(3, WIDTH))
MATRIX = RNG.normal(size=(7, WIDTH))
ODD_NUMBERS = [0, -0.0, 1, 4, 4.000001, -16, 1e-320, 1e-300, -1e308, math.inf, -math.inf, math.nan]
NUMBERS = np.append(ODD_NUMBERS, RNG.normal(size=288) * 10 ** RNG.uniform(-3, 3, 288)).reshape(
    -1, 3
)
VOTES = RNG.integers(0, ONE + 1, len(NUMBERS))
ROW_NORM, CLIP, SLOPE_CAP = 2.0, 1.5, 0.9


@pytest.fixture(params=[0, 6, WIDTH], ids=["stored", "mixed", "dense"])
def block(request):
    return block_of(CELLS, request.param, TARGETS, ROW_WEIGHTS)


def clipped(slopes, norms, order=2):
    """Each row's slopes after its three limits and its weight."""
    sizes = np.linalg.norm(slopes, order, axis=1) + 1e-300
    limits = [np.ones(ROWS), ROW_NORM / norms, CLIP / norms / sizes, SLOPE_CAP / sizes]
    return slopes * (np.min(limits, axis=0) * ROW_WEIGHTS)[:, None]


def on_the_grid(slopes):
    return np.trunc(slopes * (1 - 1e-9) * kernels.LARGEST_SLOPE / SLOPE_CAP).astype(np.int64)


def test_margins(block):
    found = kernels.margins(block.stored, (WEIGHTS * STEPS).astype(np.float32))
    np.testing.assert_allclose(found, WEIGHTS @ FEATURES.T, atol=1e-5)


@pytest.mark.parametrize("loss", ONE_MARGIN_LOSSES, ids=lambda loss: loss.name)
def test_clipped_gradient(block, loss):
    weights = (WEIGHTS[:1] * STEPS).astype(np.float32)
    norms = np.linalg.norm(FEATURES, axis=1)
    slopes = loss.slope(kernels.margins(block.stored, weights)[0], TARGETS)[:, None]
    limits = kernels.slope_limits(ROW_NORM, CLIP, SLOPE_CAP)
    found = kernels.clipped_gradient(
        block.stored, TARGETS, ROW_WEIGHTS, norms, weights[0], loss._code, loss._parameter, limits
    )
    np.testing.assert_array_equal(found, on_the_grid(clipped(slopes, norms))[:, 0] @ CELLS)


@pytest.mark.parametrize("order", [1, 2])
def test_clipped_sum(block, order):
    slopes, norms = FEATURES @ WEIGHTS.T / 4, np.linalg.norm(FEATURES, order, axis=1)
    expected = clipped(slopes, norms, order)
    slopes[:3, 0], expected[:3] = [math.nan, math.inf, -math.inf], 0
    limits = kernels.slope_limits(ROW_NORM, CLIP, SLOPE_CAP)
    found = kernels.clipped_sum(block.stored, slopes, ROW_WEIGHTS, norms, limits, order, WIDTH)
    np.testing.assert_array_equal(found, on_the_grid(expected).T @ CELLS)


@pytest.mark.parametrize("order", [1, 2])
def test_diagonal_norms(block, order):
    found = kernels.diagonal_norms(block.stored, STEPS, order)
    np.testing.assert_allclose(found, np.linalg.norm(FEATURES, order, axis=1), rtol=1e-13)


def test_gram_norms(block):
    columns = np.rint(MATRIX.T * 1000)
    found = kernels.gram_norms(block.stored, columns @ columns.T)
    np.testing.assert_allclose(found, np.linalg.norm(CELLS @ columns, axis=1), rtol=1e-12)


def test_gram_norms_are_never_short_where_cells_cancel():
    rng = np.random.default_rng(2)
    shared = rng.integers(2**19, 2**20 - 2, 4000)
    columns = np.array(
        [shared + rng.integers(0, 2, 4000) * (rng.random(4000) < 0.001) for _ in "abcd"]
    )
    cells = rng.integers(-10_000, 10_000, (500, 4))
    cells[:, 3] = -cells[:, :3].sum(axis=1)
    found = kernels.gram_norms(block_of(cells, 2).stored, (columns @ columns.T).astype(float))
    assert (found >= np.linalg.norm(cells @ columns, axis=1)).all()


def test_complete_images(block):
    columns, dense = np.rint(MATRIX.T * 1000).copy(), block.dense.shape[1]
    images = CELLS[100:, :dense] @ columns[:dense]
    norms = kernels.complete_images(block.stored, columns, 100, images)
    np.testing.assert_array_equal(images, CELLS[100:] @ columns)
    np.testing.assert_allclose(norms, np.linalg.norm(images, axis=1), rtol=1e-13)


def test_scale_and_truncate():
    images, factors = CELLS.astype(float), ROW_WEIGHTS / 7
    expected = np.trunc(images * (factors * (1 - 1e-9))[:, None])
    factors[:2], expected[:2] = [math.nan, math.inf], 0
    kernels.scale_and_truncate(images, factors)
    np.testing.assert_array_equal(images, expected)


def test_quantising():
    lower, upper, mean = np.array([[-1, 0, 5], [50, 100, 5], [3, 0, 5]], float)
    reach = np.maximum(upper - mean, mean - lower)
    with np.errstate(invalid="ignore"):
        expected = np.rint((np.clip(NUMBERS, lower, upper) - mean) / reach * LARGEST_CELL)
    expected = np.where(np.isfinite(NUMBERS) & (reach > 0), expected, 0)
    limits = np.array([lower, upper, mean, np.ones(3), reach])
    dense = np.empty(NUMBERS.shape, np.int16)
    encoder._quantise_dense(NUMBERS, limits, dense, 0)
    np.testing.assert_array_equal(dense, expected)
    columns = np.tile(np.arange(3, dtype=np.int32), len(NUMBERS))
    entries = encoder._quantise_entries(NUMBERS.ravel(), columns, limits)
    np.testing.assert_array_equal(entries, expected.ravel())


@pytest.mark.parametrize("pooled", [False, True])
def test_counting_magnitudes(pooled):
    powers = histograms.POWERS
    edges = 4.0 ** (np.arange(1, powers) + histograms.LOWEST_POWER)
    bins = 3 + np.searchsorted(edges, np.abs(NUMBERS)) + powers * (NUMBERS < 0)
    bins = np.select([~np.isfinite(NUMBERS), NUMBERS == 0, NUMBERS == 1], [0, 1, 2], bins)
    expected, found = np.zeros((2, 3, 3 + 2 * powers), np.int64)
    np.add.at(expected, (np.arange(3) * (not pooled), bins), VOTES[:, None])
    histograms._count_magnitudes(NUMBERS.view(np.int64), VOTES, pooled, found)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("pooled", [False, True])
def test_counting_in_bins(pooled):
    cuts = [np.array([-1.0, 0, 1, 4, 50]), np.empty(0), np.linspace(-3, 3, 12)][
        : 1 if pooled else 3
    ]
    starts = np.cumsum([0, *(len(own) + 2 for own in cuts)])
    found, expected = np.zeros((2, starts[-1]), np.int64)
    slots = np.concatenate([[np.nan, -np.inf, *own] for own in cuts])
    histograms._count_in_bins(NUMBERS, slots, starts, VOTES, found)
    for j, column in enumerate(NUMBERS.T):
        place = 0 if pooled else j
        bins = np.where(np.isfinite(column), 1 + np.searchsorted(cuts[place], column), 0)
        np.add.at(expected, starts[place] + bins, VOTES)
    np.testing.assert_array_equal(found, expected)


def test_any_number_of_cuts_keeps_each_number_in_its_own_histogram():
    numbers = np.random.default_rng(0).integers(-2, 220, (600, 2)).astype(float)
    votes = np.arange(len(numbers))
    for size in range(210):
        ordered = np.arange(size, dtype=float)
        disordered = np.where(ordered % 7 == 3, np.nan, ordered * 37 % 210)
        slots = np.concatenate([[np.nan, -np.inf, *own] for own in (disordered, ordered)])
        found, expected = np.zeros(len(slots), np.int64), np.zeros(size + 2, np.int64)
        histograms._count_in_bins(numbers, slots, np.arange(3) * (size + 2), votes, found)
        np.add.at(expected, 1 + np.searchsorted(ordered, numbers[:, 1]), votes)
        np.testing.assert_array_equal(found[size + 2 :], expected)
        assert found[: size + 2].sum() == votes.sum()


@pytest.mark.parametrize("pooled", [False, True])
def test_counting_on_a_grid(pooled):
    lower, upper = np.array([[-1, 0, -100], [50, 100, 0]], float)
    found, expected = np.zeros((3, 10), np.int64), np.zeros((3, 10))
    histograms._count_on_grid(NUMBERS, lower, upper, VOTES, pooled, found)
    for j, column in enumerate(NUMBERS.T):
        place, finite = 0 if pooled else j, np.isfinite(column)
        grid = np.linspace(lower[place], upper[place], 9)
        shares = [np.interp(column[finite], grid, hat) for hat in np.eye(9)]
        expected[place] += [VOTES[~finite].sum(), *(np.array(shares) @ VOTES[finite])]
    np.testing.assert_allclose(found, expected, atol=NUMBERS.size, rtol=0)
    assert found.sum() == 3 * VOTES.sum()


def answer(query, block):
    return query.decode(query.finish(query.partial(block)))


def test_directions(block):
    point, sizes = WEIGHTS[0] / 3, np.geomspace(1e-3, 1, WIDTH)
    offsets = point - FEATURES
    vectors = offsets / np.linalg.norm(offsets * sizes, axis=1)[:, None]
    shrinkage = np.minimum(1, 3.0 / np.linalg.norm(vectors, axis=1))
    assert 0 < np.mean(shrinkage < 1) < 1
    found = answer(Directions(point, STEPS, sizes, 3.0), block)
    np.testing.assert_allclose(found, (shrinkage * ROW_WEIGHTS) @ vectors, atol=1e-4)


def test_a_gradient_decodes_to_the_sum_that_it_stands_for(block):
    metric, loss = Preconditioner(MATRIX / 4, STEPS), losses.Multinomial(3)
    images = FEATURES @ metric.matrix.T
    slopes = clipped(loss.slope(FEATURES @ WEIGHTS.T, TARGETS), np.linalg.norm(images, axis=1))
    query = queries.ClippedGradient(Point(loss, WEIGHTS), metric, CLIP, SLOPE_CAP, ROW_NORM)
    np.testing.assert_allclose(answer(query, block), slopes.T @ images, atol=2e-3)


@pytest.mark.parametrize("kind", [queries.Curvature, queries.SparseCurvature])
def test_a_curvature_decodes_to_the_sum_that_it_stands_for(block, kind):
    metric = Preconditioner(MATRIX / 4, STEPS)
    images = FEATURES @ metric.matrix.T
    chances, norms = 1 / (1 + np.exp(-FEATURES @ WEIGHTS[0])), np.linalg.norm(images, axis=1)
    heights = np.minimum(chances * (1 - chances) * np.minimum(1, ROW_NORM / norms), 0.5 / norms**2)
    response = queries.WorkingWeights(
        Point(losses.Logistic(), WEIGHTS[:1]), 1e-3, row_norm=ROW_NORM
    )
    expected = (images.T * heights * ROW_WEIGHTS) @ images
    found = answer(kind(response, metric, 0.5), block)
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("weight", [0.5, 1e-3, 1e-5])
def test_a_sparse_curvature_keeps_rows_of_small_weight(weight):
    query = queries.SparseCurvature(None, Preconditioner(MATRIX, STEPS), 30.0)
    whole, light = (answer(query, block_of(CELLS, 6, None, [own] * ROWS)) for own in (1, weight))
    np.testing.assert_allclose(light / weight, whole, atol=0.003 * whole.max())


def test_a_full_batch_of_the_largest_cells_does_not_overflow_a_sparse_curvature():
    cells = np.tile([LARGEST_CELL, -LARGEST_CELL, 0], (2**16, 1))
    metric = Preconditioner(np.array([[1, 0.99, 0], [0, 0, 1]]), np.full(3, 1 / LARGEST_CELL))
    query = queries.SparseCurvature(None, metric, 1e-3, typical_weight=1e-3)  # the largest factor
    one, all_rows = (answer(query, block_of(rows, 1))[0, 0] for rows in (cells[:1], cells))
    assert all_rows == pytest.approx(2**16 * one, rel=1e-4)
    assert one > 0


@pytest.mark.parametrize("loss", ONE_MARGIN_LOSSES, ids=lambda loss: loss.name)
def test_a_mean_curvature_is_the_change_of_the_clipped_slopes(block, loss):
    metric = Preconditioner(MATRIX / 4, STEPS)
    norms = np.linalg.norm(FEATURES @ metric.matrix.T, axis=1)
    below, above = (
        np.clip(
            loss.slope(FEATURES @ WEIGHTS[0] + shift, TARGETS) * np.minimum(1, ROW_NORM / norms),
            -CLIP / norms,
            CLIP / norms,
        )
        for shift in (-0.3, 0.3)
    )
    response = queries.WorkingWeights(Point(loss, WEIGHTS[:1]), 0.3, CLIP, ROW_NORM)
    found = answer(queries.MeanCurvature(response, metric, 0.7), block)
    assert found == pytest.approx(np.minimum((above - below) / 0.6, 0.7) @ ROW_WEIGHTS, abs=1e-3)


def test_a_thinned_curvature_is_that_share_of_the_whole():
    block = block_of(random_cells(np.random.default_rng(3), 20_000, WIDTH), 6)
    whole, third = (
        answer(queries.Curvature(None, Preconditioner(MATRIX, STEPS), 50.0, thinning), block)
        for thinning in (1, 3)
    )
    np.testing.assert_allclose(3 * third, whole, atol=0.05 * whole.max())


def test_even_handed_clipping_leaves_the_true_model_unbiased():
    metric, point = Preconditioner(MATRIX, STEPS), Point(losses.Logistic(), WEIGHTS[:1])
    chances = 1 / (1 + np.exp(-FEATURES @ WEIGHTS[0]))
    both_labels = block_of(
        np.vstack([CELLS, CELLS]), 6, np.repeat([1, 0], ROWS), np.append(chances, 1 - chances)
    )
    even, plain = (
        answer(queries.ClippedGradient(point, metric, CLIP, 1.0, even_handed=choice), both_labels)
        for choice in (True, False)
    )
    assert np.linalg.norm(even) < 0.01 < 1 < np.linalg.norm(plain)


def test_an_absolute_sum_decodes_to_the_sum_that_it_stands_for(block):
    shrinkage = np.minimum(1, CLIP / np.linalg.norm(FEATURES, axis=1))
    found = answer(queries.AbsoluteSum(None, Preconditioner.identity(STEPS), CLIP, 1.0), block)
    np.testing.assert_allclose(found[0], (shrinkage * ROW_WEIGHTS) @ np.abs(FEATURES), atol=0.01)


@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Multinomial(3)], ids=lambda x: x.name)
def test_sums_do_not_depend_on_where_a_row_stands(loss):
    """Else a new row would change the rounding of all the rows after it."""
    point, metric = Point(loss, WEIGHTS[: loss.outputs]), Preconditioner(MATRIX, STEPS)
    order = np.random.default_rng(1).permutation(ROWS)
    for query in (
        queries.ClippedGradient(point, metric, CLIP, SLOPE_CAP, ROW_NORM),
        queries.Curvature(queries.WorkingWeights(point, 0.1, CLIP, ROW_NORM), metric, CLIP),
        queries.Curvature(None, metric, CLIP, thinning=3),
        queries.SparseCurvature(queries.WorkingWeights(point, 0.1, CLIP, ROW_NORM), metric, CLIP),
        queries.MeanCurvature(
            queries.WorkingWeights(point, 0.1, CLIP, ROW_NORM, True), metric, 0.2
        ),
        queries.Sizes(point, metric, np.geomspace(0.01, 1, 50)),
        Directions(WEIGHTS[0], STEPS, np.ones(WIDTH), 1.0),
    ):
        whole, *pieces = (
            query.partial(block_of(CELLS[at], 9, TARGETS[at], ROW_WEIGHTS[at]))
            for at in (slice(None), *np.split(order, [1, 4, 4, 135]))
        )
        np.testing.assert_array_equal(query.finish(sum(pieces)), query.finish(whole))
