"""The private choice of a vertex."""

import numpy as np
import pytest
import scipy.sparse
from core.encoded_rows import CELLS, ONE_MARGIN_LOSSES, WEIGHTS, block_of, powers_of_ten
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hushfit as hf
from hushfit import accounting as acc
from hushfit import losses, solvers
from hushfit._core.mechanisms.additive import Setting
from hushfit._core.mechanisms.exponential_vertex import VertexChoice, VertexScores
from hushfit._core.queries import Point, Preconditioner
from hushfit._core.randomness.source import SecretSource
from hushfit._schema.header import Header
from hushfit.constraints import Box, L1Ball

HEADER = Header(("x",), ("number",), False)
REPLACE = Setting("replace", HEADER)
METRIC = Preconditioner.identity(np.full(3, 1e-3))


def scores_of(vertices, groups=1, loss=None, clip=1.0, weights=(0.0, 0.0, 0.0)):
    point = Point(loss or losses.Squared(), np.array([weights]))
    handicaps = np.zeros((groups, len(vertices) // groups))
    return VertexScores(point, METRIC, clip, scipy.sparse.csr_array(vertices), handicaps)


@given(
    arrays(np.int64, (3, 3), elements=CELLS),
    arrays(np.float64, 3, elements=st.floats(-1e300, 1e300)),
    arrays(np.float64, 3, elements=WEIGHTS),
    arrays(np.float64, (4, 3), elements=st.sampled_from([-1.0, 1.0]) | st.floats(-1e6, 1e6)),
    st.sampled_from(ONE_MARGIN_LOSSES),
    powers_of_ten(-9, 3),
    st.integers(0, 3),
    st.sampled_from([1, 2]),
)
def test_no_row_moves_a_score_past_its_sensitivity(
    cells, targets, weights, vertices, loss, clip, dense, groups
):
    query = scores_of(vertices, groups, loss, clip, (5.0, -1.0, 0.0))

    def scores(*rows):
        at = list(rows)
        with np.errstate(all="ignore"):
            return query.finish(query.partial(block_of(cells[at], dense, targets[at], weights[at])))

    alone = query.sensitivity(Setting("add_remove", HEADER))
    assert np.abs(scores(0, 1) - scores(0)).max() <= alone
    assert np.abs(scores(0, 1) - scores(0, 2)).max() <= query.sensitivity(REPLACE)


@pytest.mark.filterwarnings("error")
def test_the_rows_cannot_make_a_score_overflow():
    query = scores_of(1e302 * np.vstack([np.eye(3), -np.eye(3)]))
    one, two = (
        query.finish(query.partial(block_of([[1000, 0, 0]] * n, 3, [9.0] * n))) for n in (1, 2)
    )
    assert (two - one)[0] == pytest.approx([2**20, 0, 0, -(2**20), 0, 0], abs=2)


def test_opposite_rows_attain_the_charge():
    query = scores_of(np.vstack([np.eye(3), -np.eye(3)]))
    first, second = (
        query.finish(query.partial(block_of([[1000, 0, 0]], 3, [y]))) for y in (9.0, -9.0)
    )
    assert 0.999 < VertexChoice(1.0, 1).distance_ratio(query, first, second, REPLACE) <= 1


def test_the_reference_scale_and_its_cost():
    query, mechanism = scores_of(np.eye(3)), VertexChoice(0.0494422, 1)
    assert mechanism.charge(query, REPLACE, "").noise == pytest.approx(80.90261, rel=1e-5)
    cost = acc.Accountant("replace").add(acc.Repeated(mechanism.event(REPLACE), 100))
    assert cost.epsilon_by_method(1e-5)["renyi"] == pytest.approx(1.0, abs=1e-3)


def test_the_reference_chances():
    query, mechanism = scores_of(np.eye(3)), VertexChoice(1.0, 10_000)
    scores = np.tile(np.rint(np.arange(3) / query.unit).astype(np.int64), (10_000, 1))
    chosen = mechanism.randomise(query, scores, REPLACE, SecretSource(0))
    assert np.bincount(chosen) / 10_000 == pytest.approx([0.254275, 0.326496, 0.419229], abs=0.015)


def test_a_box_is_charged_for_every_coordinate():
    X, solver = np.random.default_rng(0).uniform(-1, 1, (50, 7)), solvers.FrankWolfe(steps=3)
    found = hf.minimize(
        "logistic", X, X[:, 0] > 0, constraint=Box(-1, 1), solver=solver, delta=0, bounds=(-1, 1)
    )
    line = found.receipt.releases[-1]
    assert (line.count, line.event.count) == (3, 7)
    assert 0.5 < 21 * line.event.event.epsilon <= 1


def test_the_error_barely_grows_with_the_dimension():
    def excess(d):
        X = np.random.default_rng(d).choice(np.int8([-1, 1]), (3000, d))
        y = 0.6 * X[:, 0] - 0.4 * X[:, 1]
        solver = solvers.FrankWolfe(steps=20)
        found = hf.minimize(
            "squared", X, y, constraint=L1Ball(1), solver=solver, bounds=(-1, 1), random_state=0
        )
        return np.mean((X @ found.weights - y) ** 2) / np.mean(y**2)

    assert max(excess(20), excess(1000)) < 0.1
