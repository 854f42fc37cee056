"""No row, however extreme, adds more to a sum of the inference or evaluation than is charged."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit._core.queries import Curvature, Point, Preconditioner
from hushfit._core.queries.performance import Tabulation
from hushfit._core.queries.scores import Bread, Equation, Meat, ScoreSizes, ScoreSum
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
    for sums in (
        ("one",),
        ("log_loss",),
        ("squared_error",),
        ("outcome", "no_outcome", "probability"),
    ):
        if "log_loss" not in sums or isinstance(loss, Logistic | Multinomial):
            yield Tabulation(point, metric, sums, clip, "probability", (0.3, 0.6))
    if loss.outputs == 1:
        equation = Equation(point, 12.0, clip)
        yield ScoreSum(point, metric, clip, 4 * clip, equation=equation)
        yield ScoreSizes(point, metric, np.array([0.1, 1, 10]), equation=equation)
        yield Curvature(Bread(point, 0.0, equation=equation), metric, 12.0)
        yield Curvature(Meat(point, 0.0, equation=equation, independent=True), metric, clip)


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
