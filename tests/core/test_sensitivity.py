"""No query moves further between neighbouring tables than it says, and none says far too much."""

import collections
import datetime
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from core.encoded_rows import CELLS, ONE_MARGIN_LOSSES, WEIGHTS, block_of, metrics, powers_of_ten
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hushfit import losses
from hushfit._core import queries
from hushfit._core.queries import Point, Preconditioner
from hushfit._core.queries.base import ONE
from hushfit._core.queries.counts import KeyedCounts
from hushfit._core.queries.directions import Directions
from hushfit._core.queries.hash_counts import HashCounts
from hushfit._data.columns import from_numpy
from hushfit._data.encoding.encoder import Encoder
from hushfit._data.encoding.subset import thinned
from hushfit._data.storage.partitions import quietly
from hushfit._data.table.table import RawBatch
from hushfit._schema.columns import Numeric
from hushfit._schema.layout import LARGEST_CELL, Layout, ParseOptions
from hushfit.losses._vector import OneVersusRest

WIDTH = 3
# A table's last two rows are the ones that its neighbours add, remove or swap.
ROWS = 5
SHARED, WITH_FIRST, WITH_SECOND = [0, 1, 2], [3, 0, 1, 2], [0, 1, 4, 2]

NUMBERS = st.sampled_from([0.0, -0.0, 1e-320, -1e308, math.inf, math.nan]) | st.floats()
ODD_CELLS = st.sampled_from(
    [None, "", "a", "A ", "b", "NA", "1", 1, True, "yes", "1,5", "01/02/2024", "\ud800", b"\xff"]
) | st.one_of(NUMBERS, st.text(max_size=3), st.dates(datetime.date(1, 1, 1)), st.just(10**400))
TARGETS = st.sampled_from([0.0, 1.0, 2.0, 1e100, -1e100]) | st.floats(-10, 10)
LOSSES = [*ONE_MARGIN_LOSSES, losses.Multinomial(3), OneVersusRest(losses.Hinge(), 3)]


def exact(query, part):
    """The integers that would get noise, by position or by name."""
    total = query.finish(quietly(lambda part, _: query.partial(part), part, 0))
    bins, named = (total.bins, total.named) if isinstance(total, KeyedCounts) else (total, {})
    assert bins.dtype == np.int64
    assert bins.size == query.size
    return {k: v for k, v in [*enumerate(bins.ravel().tolist()), *named.items()] if v}


def distances(query, first, second):
    gaps = collections.Counter(exact(query, first))
    gaps.subtract(exact(query, second))
    return sum(map(abs, gaps.values())), sum(gap * gap for gap in gaps.values())


def assert_within_sensitivity(query, part_of):
    for neighbors, other in (("add_remove", SHARED), ("replace", WITH_SECOND)):
        l1, squared = distances(query, part_of(WITH_FIRST), part_of(other))
        # Mechanisms widen a sensitivity by 1e-9, for the rounding of its own formula.
        assert l1 <= Fraction(query.sensitivity(neighbors, 1) * (1 + 1e-12))
        assert squared <= Fraction(query.sensitivity(neighbors, 2) * (1 + 1e-12)) ** 2


def cells_of(matrix, weights=None):
    return RawBatch(len(matrix), lambda j: from_numpy(matrix[:, j]), weights=weights)


@st.composite
def raw_tables(draw):
    rows = st.lists(
        st.lists(ODD_CELLS, min_size=WIDTH, max_size=WIDTH), min_size=ROWS, max_size=ROWS
    )
    matrix = np.array(draw(rows), dtype=object)
    weights = draw(arrays(np.float64, ROWS, elements=WEIGHTS))
    return lambda chosen: cells_of(matrix[chosen], weights[chosen])


@st.composite
def number_tables(draw, sparse):
    matrix = draw(arrays(np.float64, (ROWS, WIDTH), elements=NUMBERS))
    store = scipy.sparse.csr_array if sparse else np.asarray
    return lambda chosen: RawBatch(len(chosen), None, store(matrix[chosen]))


@st.composite
def encoded_tables(draw):
    cells = draw(arrays(np.int16, (ROWS, WIDTH), elements=CELLS))
    if draw(st.booleans()):
        cells[4] = -cells[3]
    targets = draw(arrays(np.float64, ROWS, elements=TARGETS))
    weights = draw(arrays(np.float64, ROWS, elements=WEIGHTS))
    dense = draw(st.integers(0, WIDTH))
    return lambda chosen: block_of(cells[chosen], dense, targets[chosen], weights[chosen])


@st.composite
def points(draw, choices=LOSSES):
    loss = draw(st.sampled_from(choices))
    entries = st.sampled_from([0.0, 1e-30, 1e30, -1e45]) | st.floats(-5, 5)
    return Point(loss, draw(arrays(np.float64, (loss.outputs, WIDTH), elements=entries)))


@st.composite
def histograms(draw, pooled):
    readings = [ParseOptions(j) for j in range(WIDTH)]
    if draw(st.booleans()):
        return queries.Magnitudes(readings, pooled)
    count = 1 if pooled else WIDTH
    if draw(st.booleans()):
        # The claim holds even for cuts that are out of order or no numbers.
        cuts = arrays(np.float64, st.integers(0, 5))
        return queries.BinCounts(readings, pooled, [draw(cuts) for _ in range(count)])
    lower, upper = draw(
        st.sampled_from([(0, 100), (-100, 0), (-1, 50), (5, 5), (-1e301, 1e301), (0, 1e-320)])
    )
    return queries.GridCounts(readings, pooled, [lower] * count, [upper] * count, 8)


LIMITS = powers_of_ten(-4, 4)
ROW_NORMS = st.just(math.inf) | LIMITS


@settings(max_examples=40)
@given(raw_tables(), st.floats(1, WIDTH), st.lists(st.booleans(), min_size=WIDTH, max_size=WIDTH))
def test_counts_of_raw_cells(table, crowd, settled):
    columns = range(WIDTH)
    readings = [ParseOptions(0, "number", ","), ParseOptions(1, "date"), ParseOptions(2, "boolean")]
    for query in (
        queries.RowCount(),
        queries.ClassCounts(0, ("a", 1, "NA")),
        queries.TypeCounts(columns),
        queries.NewLevels(columns, [(), ("a",), ("b", 1)], settled, crowd),
        queries.Magnitudes(readings, pooled=False),
        queries.Magnitudes(readings, False, np.array([40.0, -1e308, 1.0])),
        queries.UnmatchedCells(dict.fromkeys(readings[:2], (0, 1)), {2: ("a", 1)}),
    ):
        assert_within_sensitivity(query, table)


@settings(max_examples=30)
@given(raw_tables())
def test_a_row_names_one_value_in_each_column_with_one_vote(table):
    """The threshold's delta rests on this."""
    for query in (
        queries.TypeCounts(range(WIDTH)),
        queries.NewLevels([0, 1], [(), ()], [0, 0], 2.0),
    ):
        named = query.partial(table([0])).named
        places = [place for place, _, _ in named]
        assert len(set(places)) == len(places)
        assert all(0 < votes <= ONE for votes in named.values())


@pytest.mark.parametrize(("pooled", "sparse"), [(False, False), (True, False), (True, True)])
@settings(max_examples=40)
@given(data=st.data())
def test_histograms(pooled, sparse, data):
    assert_within_sensitivity(data.draw(histograms(pooled)), data.draw(number_tables(sparse)))


@settings(max_examples=200)
@given(encoded_tables(), st.none() | points(), metrics(WIDTH), LIMITS, LIMITS, ROW_NORMS)
def test_clipped_gradient(table, point, metric, clip, slope_cap, row_norm):
    for even_handed in (False, True):
        query = queries.ClippedGradient(point, metric, clip, slope_cap, row_norm, even_handed)
        assert_within_sensitivity(query, table)


@settings(max_examples=30)
@given(encoded_tables(), metrics(WIDTH, full=False), LIMITS)
def test_absolute_sum(table, metric, clip):
    assert_within_sensitivity(queries.AbsoluteSum(None, metric, clip, 1.0), table)


RESPONSES = st.builds(queries.WorkingWeights, points(), LIMITS, ROW_NORMS, ROW_NORMS, st.booleans())


@settings(max_examples=80)
@given(encoded_tables(), RESPONSES, metrics(WIDTH), LIMITS)
def test_mean_curvature(table, response, metric, clip):
    assert_within_sensitivity(queries.MeanCurvature(response, metric, clip), table)


@settings(max_examples=80)
@given(encoded_tables(), st.none() | RESPONSES, metrics(WIDTH, full=True), LIMITS, LIMITS)
def test_curvature(table, response, metric, clip, typical):
    for thinning in (1, 2):
        assert_within_sensitivity(queries.Curvature(response, metric, clip, thinning), table)
    assert_within_sensitivity(queries.SparseCurvature(response, metric, clip, 1, typical), table)


@settings(max_examples=30)
@given(encoded_tables(), st.integers(2, 4))
def test_hash_counts_and_the_sample_that_hashes_choose(table, thinning):
    assert_within_sensitivity(HashCounts(), table)
    assert_within_sensitivity(HashCounts(), lambda rows: thinned(thinning, table(rows)))


@settings(max_examples=30)
@given(encoded_tables(), st.none() | points(), metrics(WIDTH))
def test_sizes(table, point, metric):
    assert_within_sensitivity(queries.Sizes(point, metric, np.geomspace(0.01, 100, 5)), table)


@settings(max_examples=60)
@given(
    encoded_tables(),
    arrays(np.float64, WIDTH, elements=NUMBERS | st.floats(-3, 3)),
    arrays(np.float64, (2, WIDTH), elements=powers_of_ten(-160, 160) | powers_of_ten(-4, 0)),
    LIMITS,
)
def test_directions(table, point, scales, clip):
    assert_within_sensitivity(Directions(point, scales[0], scales[1], clip), table)


@pytest.mark.parametrize(("lower", "upper"), [(0, 100), (-100, 0), (-1, 50), (5, 5)])
@pytest.mark.parametrize("intercept", [True, False])
def test_rows_at_the_corners_of_declared_bounds(lower, upper, intercept):
    column = Numeric(lower, upper, (lower + upper) / 2, (upper - lower) / 2 or 1.0)
    layout = Layout.of([(j, f"x{j}", column) for j in range(WIDTH)], intercept=intercept)
    metric = Preconditioner(np.eye(layout.dimension), layout.steps())
    point = Point(losses.Squared(), np.full((1, layout.dimension), 50.0))
    for first, second in [(lower, upper), (upper, lower), (1e12, -1e12)]:
        matrix = np.array([[value] * WIDTH for value in (lower, upper, 0, first, second)], float)
        for query in (
            queries.ClippedGradient(point, metric, 0.5, 100.0),
            queries.Curvature(None, metric, 0.5),
            queries.SparseCurvature(None, metric, 0.5),
        ):
            assert_within_sensitivity(query, lambda at, m=matrix: Encoder(layout)(cells_of(m[at])))


def _reaching_cases():
    metric = Preconditioner(np.eye(2), np.full(2, 1 / LARGEST_CELL))
    east, west, north = (
        block_of([row], 1) for row in ([LARGEST_CELL, 0], [-LARGEST_CELL, 0], [0, LARGEST_CELL])
    )
    words = [cells_of(pd.DataFrame([[word] * 2]).to_numpy(object)) for word in "ab"]
    numbers = [cells_of(np.full((1, 2), value)) for value in (0.0, 1.0)]
    readings = [ParseOptions(0), ParseOptions(1)]
    yield queries.ClippedGradient(None, metric, 0.5, 1.0), east, west
    yield queries.Curvature(None, metric, 0.5), east, north
    yield queries.SparseCurvature(None, metric, 0.5), east, north
    yield queries.Sizes(None, metric, np.array([0.5])), east, block_of([[0, 0]], 1)
    yield Directions(np.zeros(2), metric.steps, np.ones(2), 1.0), east, west
    yield HashCounts(), east, north
    yield queries.ClassCounts(0, ("a", "b")), *words
    yield queries.TypeCounts([0, 1]), *words
    yield queries.NewLevels([0, 1], [(), ()], [False, False], 1.0), *words
    yield queries.Magnitudes(readings, False), *numbers
    yield queries.BinCounts(readings, False, [np.array([0.5])] * 2), *numbers
    outside, empty = (cells_of(np.full((1, 2), value)) for value in (7.0, np.nan))
    yield queries.UnmatchedCells({readings[0]: (0, 1)}, {1: (0, 1)}), outside, empty
    yield queries.GridCounts(readings, False, [0, 0], [1, 1], 4), *numbers


@pytest.mark.parametrize(
    ("query", "first", "second"),
    [pytest.param(*c, id=type(c[0]).__name__) for c in _reaching_cases()],
)
def test_each_sensitivity_is_reached(query, first, second):
    """So the tests above could fail, and no noise is wasted."""
    alone = math.hypot(*exact(query, first).values())
    swapped = math.sqrt(distances(query, first, second)[1])
    assert 0.995 < alone / query.sensitivity("add_remove") <= 1 + 1e-12
    assert 0.995 < swapped / query.sensitivity("replace") <= 1 + 1e-12
