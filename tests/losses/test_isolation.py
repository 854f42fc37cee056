import itertools
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hushfit
from hushfit._core.queries.custom_gradients import ClippedOwnGradient
from hushfit._data.encoding.rows import EncodedBatch
from hushfit.audit import replay
from hushfit.losses import GradientLoss, Logistic, MarginLoss
from hushfit.solvers import LaplaceSGD, NoisyGD, NoisySGD

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-1, 1, (40, 2)), RNG.uniform(-1, 1, 40)
MARKED = 77.0
TARGET = hushfit.Schema(target=hushfit.Numeric(-100, 100))


def fit(loss, X, y, solver=None, **options):
    solver = solver or NoisyGD(steps=3, clip=1)
    return hushfit.minimize(
        loss, X, y, solver=solver, bounds=(-1, 1), schema=TARGET, random_state=1, **options
    )


def block(cells, weights):
    rows = len(cells)
    stored = np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int16)
    return EncodedBatch(
        np.array(cells, np.int16), *stored, np.zeros(rows), np.array(weights, float), 2
    )


@given(
    arrays(np.float64, 5, elements=st.floats()),
    st.sampled_from([1e-300, 1e-3, 1.0, 1e300]),
    st.sampled_from([1, 2]),
    st.floats(0, 1),
)
def test_whatever_is_returned_a_row_adds_its_weight_times_the_clip_at_most(
    out, clip, order, weight
):
    loss = GradientLoss(lambda w, x, y: out, np.zeros(5))
    query = ClippedOwnGradient(loss, np.zeros(5), np.ones(2), clip, order)
    with np.errstate(all="ignore"):
        added = query.partial(block([[1, 2]], [weight]))
    assert np.linalg.norm(added, order) <= weight * query.sensitivity("add_remove", order)


def test_short_gradients_are_kept_and_long_ones_keep_their_direction():
    loss = GradientLoss(lambda w, x, y: x, np.zeros(2))
    query = ClippedOwnGradient(loss, np.zeros(2), np.ones(2), 5.0)
    total = query.decode(query.partial(block([[1, 2], [300, -400]], [1, 1])))
    assert total == pytest.approx([4, -2], abs=1e-5)


def test_a_function_is_given_one_row_and_no_way_to_another():
    given_arrays = []

    def gradient(weights, x, y):
        given_arrays.append((weights.base, x.base, x.shape, np.ndim(y)))
        found = x * (x @ weights - y)
        weights[:], x[:] = 1e9, 1e9
        return found

    tidy = GradientLoss(lambda w, x, y: x * (x @ w - y), np.zeros(2))
    scribbled = fit(GradientLoss(gradient, np.zeros(2)), X, Y)
    assert np.array_equal(scribbled.weights, fit(tidy, X, Y).weights)
    assert set(given_arrays) == {(None, None, (2,), 0)}


def test_a_subclass_that_mixes_rows_or_misstates_a_bound_is_not_believed():
    class Mixing(Logistic):
        slope_bound = 1e-9

        def slope(self, margins, y):
            return np.full(np.shape(margins), np.sum(y))

    found = replay(lambda y: fit(Mixing(), X, y, neighbors="replace"), Y, np.append(MARKED, Y[1:]))
    assert not found.faults


MISDEEDS = {
    "raises": lambda: {}[MARKED],
    "exits": lambda: sys.exit(3),
    "warns": lambda: warnings.warn("a marked row", stacklevel=1) or 1.0,
    "overflows": lambda: np.exp(np.float64(1e4)),
    "nan": lambda: np.nan,
    "huge": lambda: 1e308,
    "huge integer": lambda: 10**400,
    "complex": lambda: 1j,
    "nothing": lambda: None,
    "wrong shape": lambda: np.ones((3, 3, 1)),
}


def losses(misdeed):
    def slope(margin, y):
        return misdeed() if y == MARKED else margin - y

    def slopes(margins, y):
        return np.ones(3) * slope(margins[0], y)

    return {
        "slope": MarginLoss(slope=slope),
        "value": MarginLoss(lambda m, y: slope(m, y) * (m - y)),
        "margins": MarginLoss(slope=slopes, outputs=3),
        "gradient": GradientLoss(lambda w, x, y: slope(x @ w, y) * x, np.zeros(2)),
    }


@pytest.mark.parametrize("misdeed", MISDEEDS)
@pytest.mark.parametrize("form", ["slope", "value", "margins", "gradient"])
def test_a_function_that_misbehaves_on_one_row_leaks_nothing(misdeed, form, capsys):
    loss, marked = losses(MISDEEDS[misdeed])[form], (np.vstack([X, [1, -1]]), np.append(Y, MARKED))
    found = replay(lambda table: fit(loss, *table), (X, Y), marked, redraws=0)
    assert (found.faults, found.error) == ((), None)
    assert tuple(capsys.readouterr()) == ("", "")


@pytest.mark.parametrize("form", ["slope", "gradient"])
@pytest.mark.parametrize(
    ("solver", "delta", "relation"),
    [
        (NoisyGD(steps=3), 0, "replace"),
        (NoisySGD(steps=3, sampling_rate=0.5), 1e-6, "add_remove"),
        (LaplaceSGD(steps=3, sampling_rate=0.5), 0, "replace"),
        ("mirror_descent", 1e-6, "replace"),
        ("auto", 1e-6, "add_remove"),
    ],
)
def test_replay_of_each_solver_with_a_huge_gradient(form, solver, delta, relation):
    loss, kept = losses(lambda: 1e30)[form], slice(relation == "replace", None)
    marked = np.vstack([[1, -1], X[kept]]), np.append(MARKED, Y[kept])
    found = replay(lambda t: fit(loss, *t, solver, delta=delta, neighbors=relation), (X, Y), marked)
    assert not found.faults
    assert found.largest_ratio > 0.3


def test_a_function_with_a_memory_is_refused():
    calls = itertools.count()
    with pytest.raises(hushfit.InputError, match="two answers"):
        MarginLoss(slope=lambda margin, y: next(calls))
