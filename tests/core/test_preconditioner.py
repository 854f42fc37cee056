"""`Preconditioner` against Python's unbounded integers."""

import math
from fractions import Fraction

import numpy as np
import pytest
from core.encoded_rows import CELLS, block_of, metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hushfit._core.queries.preconditioner import MOST_MIXED_FEATURES, ROUNDING, Preconditioner
from hushfit._schema.layout import LARGEST_CELL

WIDTH = 4
TOTALS = st.sampled_from([-(2**63), 2**63 - 1, -1, 2**21, 2**42 - 1]) | st.integers(
    -(2**63), 2**63 - 1
)


def exact_images(metric, vectors):
    """By the published matrix, so that what is released is what the solver thinks it is."""
    integers = np.rint(metric.matrix * metric.steps / metric.unit).astype(np.int64).astype(object)
    vectors = np.asarray(vectors).astype(object)
    return vectors * integers if integers.ndim == 1 else vectors @ integers.T


def assert_applies_exactly(metric, totals, spare_bits):
    truth = exact_images(metric, totals).ravel()
    shift = max(-20, max(map(abs, truth)).bit_length() - 62) + spare_bits
    for found, true in zip(metric.apply(totals, shift).ravel().tolist(), truth, strict=True):
        assert 0 <= true / Fraction(2) ** shift - found < ROUNDING


@given(
    metrics(WIDTH),
    arrays(np.int64, (2, WIDTH), elements=TOTALS),
    st.integers(0, 63),
    st.integers(0, 70),
)
def test_apply_is_just_under_the_true_value(metric, totals, smaller, spare_bits):
    assert_applies_exactly(metric, totals >> smaller, spare_bits)


@pytest.mark.parametrize("total", [2**63 - 1, -(2**63), 2**42 - 1])
def test_apply_is_exact_at_the_widest_matrix(total):
    entries = 1 - np.arange(MOST_MIXED_FEATURES) % 3 / 2**20
    metric = Preconditioner(np.array([entries, -entries]), np.ones(MOST_MIXED_FEATURES))
    assert_applies_exactly(metric, np.full((1, MOST_MIXED_FEATURES), total), 0)


@settings(max_examples=60)
@given(metrics(WIDTH), arrays(np.int16, (3, WIDTH), elements=CELLS), st.integers(0, WIDTH))
def test_norms(metric, cells, dense):
    images = exact_images(metric, cells)
    truth = [sum(abs(row)) if metric.order == 1 else math.sqrt(row @ row) for row in images]
    found = metric.norms(block_of(cells, dense)) / metric.unit
    np.testing.assert_allclose(found, np.array(truth, float), rtol=1e-13)


def test_images_are_exact_where_large_terms_cancel():
    metric = Preconditioner(np.array([[1.0, -1 + 2**-20] * 500]), np.ones(1000))
    cells = np.full((700, 1000), LARGEST_CELL)
    images = np.concatenate([images for _, images, _ in metric.images(block_of(cells, 990))])
    np.testing.assert_array_equal(images, np.full((700, 1), 500 * LARGEST_CELL))


def test_cached_norms_never_serve_another_metric():
    block, steps = block_of([[3, 4]], 1), np.ones(2)
    cases = [
        (Preconditioner.identity(steps), 5),
        (Preconditioner.identity(steps, order=1), 7),
        (Preconditioner.identity(2 * steps), 10),
        (Preconditioner(np.ones((1, 2)), steps), 7),
        (Preconditioner(np.array([1.0, 0.0]), steps), 3),
    ]
    for metric, norm in cases * 2:
        assert metric.norms(block) == pytest.approx([norm])


@settings(max_examples=20)
@given(metrics(WIDTH))
def test_backward_is_the_transpose_of_forward(metric):
    np.testing.assert_array_equal(
        metric.forward(np.eye(WIDTH)), metric.backward(np.eye(metric.outputs)).T
    )


@pytest.mark.parametrize(
    ("matrix", "order"),
    [
        (np.zeros(2), 2),
        (np.array([1.0, np.nan]), 2),
        (np.eye(2), 1),
        (np.ones((1, MOST_MIXED_FEATURES + 1)), 2),
    ],
)
def test_a_metric_that_could_not_be_exact_is_refused(matrix, order):
    with pytest.raises(ValueError, match="metric"):
        Preconditioner(matrix, np.ones(matrix.shape[-1]), order)


@pytest.mark.parametrize("shift", [-3, 0, 37, 80, 200])
def test_mapping_a_matrix_from_both_sides_is_exact(shift):
    rng = np.random.default_rng(shift + 3)
    metric = Preconditioner(rng.normal(size=(4, 5)), np.ones(5))
    halves = rng.integers(-(2**60), 2**60, (3, 5, 5))
    digits = halves + halves.transpose(0, 2, 1)
    matrix = sum(digit.astype(object) << 21 * place for place, digit in enumerate(digits))
    integers = np.rint(metric.matrix / metric.unit).astype(np.int64).astype(object)
    expected = (integers @ matrix @ integers.T) * 8 >> (shift + 3)
    assert not ((metric.apply_twice(list(digits), shift).astype(object) - expected) % 2**64).any()


@pytest.mark.parametrize("mixing", [0.0, 0.004, 0.1])
def test_norms_of_nearly_independent_columns_are_never_short_nor_far_over(mixing):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(40, 40)))[0]
    matrix = rotation @ (np.eye(40) + mixing * rng.normal(size=(40, 40))) * rng.uniform(1, 9, 40)
    metric, cells = (
        Preconditioner(matrix, np.ones(40), loose=True),
        rng.integers(-999, 999, (200, 40)),
    )
    stretched = np.linalg.svd(metric.matrix / np.linalg.norm(metric.matrix, axis=0))[2][0]
    cells[0] = 20_000 * stretched / np.linalg.norm(metric.matrix, axis=0)
    ratios = metric.norms(block_of(cells, 40)) / np.linalg.norm(cells @ metric.matrix.T, axis=1)
    assert 1 - 1e-12 < ratios.min() < 1.001
    assert (1.01 < ratios.max() < 1.1) if mixing == 0.004 else ratios.max() < 1.0001
    tight = Preconditioner(matrix, np.ones(40)).norms(block_of(cells, 40))
    np.testing.assert_allclose(tight, np.linalg.norm(cells @ metric.matrix.T, axis=1), rtol=1e-6)
