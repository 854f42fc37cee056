"""No row or person, however extreme, adds more to a sum of scores or metrics than is charged."""

import itertools

import numpy as np
import pytest
from core.encoded_rows import block_of
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit._core.queries import FitCheck, Point, Preconditioner, Sizes
from hushfit._core.queries.equations import Equation
from hushfit._core.queries.performance import Tabulation
from hushfit._core.queries.scores import (
    CurvatureChange,
    Hessian,
    ScoreSum,
    ScoreVariance,
    UnitSizes,
)
from hushfit._core.queries.tail_counts import TailCounts
from hushfit._data.encoding.cases import Cases
from hushfit._data.encoding.rows import EncodedBatch
from hushfit.losses import Logistic, Multinomial, Poisson, Squared

STEPS = np.full(3, 1 / 4096)
CELLS = st.lists(st.sampled_from([-32767, -1, 0, 1, 4096, 32767]), min_size=3, max_size=3)
SIZES = st.sampled_from([1e-3, 1.0, 40.0, 1e4])


def row(cells, target, weight):
    none = np.zeros(2, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int16)
    return EncodedBatch(
        np.array([cells], np.int16), *none, np.array([target]), np.array([weight]), 3
    )


def queries(loss, size, clip):
    point = Point(loss, size * np.array([[1.0, -2, 0.5], [0, 1, 1], [3, 0, 0]])[: loss.outputs])
    metric = Preconditioner(np.array([[1.0, 0.5, 0], [0, -3, 1]]), STEPS)
    yield FitCheck(point, -point.weights / 3, metric, clip, size)
    for sums in (
        ("one",),
        ("log_loss",),
        ("squared_error",),
        ("outcome", "no_outcome", "probability"),
    ):
        if "log_loss" not in sums or isinstance(loss, Logistic | Multinomial):
            yield Tabulation(point, metric, sums, clip, "probability", (0.3, 0.6))


@settings(max_examples=40)
@given(CELLS, CELLS, SIZES, SIZES, st.sampled_from([1.0, 0.3]))
def test_a_row_adds_its_weight_times_the_bound_at_most(first, second, size, clip, weight):
    cases = [(Squared(), -1e100, 0.5), (Poisson(), 0.0, 1e100), (Logistic(), 0.0, 1.0)]
    for loss, *targets in [*cases, (Multinomial(3), 0.0, 2.0)]:
        rows = [row(c, t, weight) for c, t in itertools.product((first, second), targets)]
        for query in queries(loss, size, clip):
            with np.errstate(all="ignore"):
                sums = [query.finish(query.partial(r)).ravel().astype(float) for r in rows]
            for one in sums:
                assert np.linalg.norm(one) <= weight * query.bound + 5
                assert np.linalg.norm(one) <= query.sensitivity("add_remove")
                assert np.abs(one).sum() <= query.sensitivity("add_remove", 1)
            for one, other in itertools.combinations(sums, 2):
                assert np.linalg.norm(one - other) <= query.sensitivity("replace") * (1 + 1e-12)


MATRIX = np.array([[1.0, 0.5, 0, 2], [0, -3, 1, 0], [1, 1, 1, 1]])
NUMBERS = st.sampled_from([-1e308, -1e60, -30.0, -1.0, 0.0, 1e-320, 0.7, 1e4, np.inf])
TARGETS = st.sampled_from([-1e100, 0.0, 1.0, 1e100])
WEIGHTS = st.sampled_from([1e-300, 0.3, 1.0, 5e4, 1e308])
ROWS = st.tuples(NUMBERS, NUMBERS, st.sampled_from([-1, 2, 3]), TARGETS, WEIGHTS)
PEOPLE = st.tuples(st.lists(ROWS, min_size=1, max_size=3), st.sampled_from([1, 3000])).map(
    lambda pair: pair[0] * pair[1]
)


def cases(*people):
    table = np.array([row for person in people for row in person]).reshape(-1, 5)
    columns = table[:, :2].copy(), table[:, 2:3].astype(np.int64), *table.T[3:].copy()
    return Cases(*columns, np.cumsum([0, *map(len, people)]))


def unit_queries(equation, clip):
    yield ScoreSum(equation, clip)
    yield ScoreSum(equation, clip, typical_rows=2.0, only_clipped=True)
    yield CurvatureChange(equation, clip, np.array([0.1, 1, 100]))
    yield Hessian(equation, clip)
    yield ScoreVariance(equation, clip)
    for least_part in (None, 0.2):
        yield TailCounts(equation, np.array([0, 1, 0]), np.array([0, 1.0, -30]), least_part, clip)
    for of in ("rows", "weight", equation):
        yield UnitSizes(of, np.array([0.1, 1, 10]))


def total(query, *pieces):
    with np.errstate(all="ignore"):
        return query.finish(sum(map(query.partial, pieces)))


@settings(max_examples=30)
@given(PEOPLE, PEOPLE, SIZES, st.sampled_from([Squared(), Logistic(), Poisson()]), st.booleans())
def test_a_person_moves_a_sum_by_its_sensitivity_at_most(first, second, clip, loss, robust):
    others = [(0.3, -2.0, 2, 1.0, 1.0)], [(1.5, 0.1, 3, 0.0, 2.0)] * 2
    equation = Equation(loss, np.array([1.0, -2, 0.5, 0]), MATRIX, 2.0, *(12.0, 1.0) * robust)
    tables = cases(*others), cases(first, *others), cases(*others, second)
    for query in unit_queries(equation, clip):
        without, one, other = (total(query, table) for table in tables)
        for norm in (1, 2):
            assert np.linalg.norm(one - without, norm) <= query.sensitivity("add_remove", norm)
            assert np.linalg.norm(one - other, norm) <= query.sensitivity("replace", norm)


def test_sums_are_those_of_numpy_however_the_people_are_cut():
    rng = np.random.default_rng(0)
    people = [
        [(*rng.normal(size=2), rng.integers(2, 4), rng.integers(2), 0.5) for _ in range(1 + k % 3)]
        for k in range(1500)
    ]
    whole, coefficients = cases(*people), np.array([1.0, -2, 0.5, 0])
    equation = Equation(Logistic(), coefficients, MATRIX)
    features = np.column_stack([whole.numbers, whole.slots == 2, whole.slots == 3])
    images, means = features @ MATRIX.T, 1 / (1 + np.exp(-features @ coefficients))
    scores = np.add.reduceat(images.T * (means - whole.targets) / 2, whole.starts[:-1], axis=1)
    curvatures = means * (1 - means) / 2
    expected = [
        (ScoreSum(equation, 1.0), (scores / np.maximum(np.linalg.norm(scores, axis=0), 1)).sum(1)),
        (Hessian(equation, 100.0), images.T * curvatures @ images),
        (ScoreVariance(equation, 400.0), scores @ scores.T),
        (
            CurvatureChange(equation, 100.0, np.full(3, 0.01)),
            0.01 * images.T**3 @ (curvatures * (1 - 2 * means)),
        ),
    ]
    for query, value in expected:
        found = total(query, whole)
        assert query.decode(found) == pytest.approx(value, rel=2e-3, abs=2e-3)
        assert (found == total(query, cases(*people[:700:-1]), cases(), cases(*people[:701]))).all()


@pytest.mark.parametrize(
    ("person", "counts"),
    [
        ([(9.0, 1.0, 2, 3.0, 1.0)], [1, 0, 0]),
        ([(7.0, 9.0, 2, -3.0, 1.0)], [0, 1, 0]),
        ([(0.0, 1.0, -1, 3.0, 1.0)] * 6, [0, 0, 0]),
        ([(0.0, 1.0, -1, 3.0, 1.0)] * 7, [0, 1, 0]),
        ([(9.0, 0.0, -1, -1.0, 1.0)], [1, 0, 0]),  # a small score, but far out
        ([(9.0, 0.0, -1, 1.0, 1.0)], [-1, 0, 0]),  # with the other sign
        ([(9.0, 0.0, -1, -0.1, 1.0)], [0, 0, 0]),  # well fitted
        ([(2.0, 0.0, -1, -1.0, 9.0)], [0, 0, 0]),  # a weight does not make it far out
    ],
)
def test_a_unit_counts_once_in_the_tail_in_which_it_lies_farthest(person, counts):
    equation = Equation(Squared(), np.zeros(4), np.eye(3, 4))
    query = TailCounts(equation, np.arange(3), np.array([1.0, 0, 0]), 0.1, 20.0)
    assert query.decode(total(query, cases(person))).tolist() == counts


def test_the_robust_equation_does_not_undo_a_survey_weight():
    equation = Equation(Logistic(), np.array([-5.0, 0, 0, 0]), np.eye(3, 4), leverage=0.1, event=1)
    scores, sizes = equation.scores(cases([(1.0, 0, -1, 0, 1.0)], [(1.0, 0, -1, 0, 50.0)]))
    assert scores[1] == pytest.approx(50 * scores[0])
    assert sizes == pytest.approx([1, 1])


def test_a_bin_depends_on_its_own_row_even_if_the_edges_are_out_of_order():
    edges, sizes = (3.0, 1.0, 2.0, 2.5, 1.5), np.random.default_rng(0).uniform(0, 4, 60)
    rows = [[int(size * 4096), 0, 0] for size in sizes]
    people = [[(0.0, 0.0, -1, 0.0, size)] for size in sizes]
    metric, point = Preconditioner.identity(STEPS), Point(Squared(), np.eye(1, 3))
    for query, units, piece in (
        (Sizes(None, metric, np.array(edges)), rows, lambda some: block_of(some, 3)),
        (Tabulation(point, metric, ("one",), 1.0, "margin", edges), rows, lambda s: block_of(s, 3)),
        (UnitSizes("weight", np.array(edges)), people, lambda some: cases(*some)),
    ):
        alone = total(query, *(piece([unit]) for unit in units))
        np.testing.assert_array_equal(total(query, piece(units)), alone)
