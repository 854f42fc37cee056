"""One unit's loss keeps to the constants that the proofs are given."""

import cvxpy as cp
import numpy as np
import pytest
from core.erm.twins import LOSSES, parts_of, random_table, row_loss, summed_twin, targets_for
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hushfit import losses
from hushfit._core.mechanisms.erm.row_losses import SummedLoss
from hushfit.losses._vector import OneVersusRest

FEATURES = st.sampled_from([-3.2767, 0.0, 1e-4, 3.2767]) | st.floats(-3.2767, 3.2767)
TARGETS = st.sampled_from([-1e100, 0.0, 1.0, 2.0, 1e100]) | st.floats(-5, 5)
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)


@each_loss
@pytest.mark.parametrize("curved", [False, True])
def test_values_and_gradients_match_the_twin(loss, curved):
    X, y = random_table(loss, 30, 3)
    bounded = row_loss(loss, 3, 1.4, 2.5 if loss.name == "poisson" else 0.8, curved=curved)
    summed, w = SummedLoss(bounded, parts_of(X, y, pieces=3)), cp.Variable(bounded.size)
    twin, point = summed_twin(bounded, X, y, w), np.linspace(-0.2, 0.3, bounded.size)

    def value_at(at):
        w.value = at
        return twin.value

    differences = [
        (value_at(point + h) - value_at(point - h)) / 2e-6 for h in 1e-6 * np.eye(w.size)
    ]
    change, gradient = summed.change_and_gradient(-point / 2, point)
    assert change == pytest.approx(value_at(point) - value_at(-point / 2), rel=1e-7)
    assert summed.gradient(point) == pytest.approx(gradient)
    assert gradient == pytest.approx(differences, abs=1e-5)


@each_loss
@settings(max_examples=40)
@given(data=st.data())
def test_a_person_is_lipschitz_convex_and_smooth(loss, data):
    rows = data.draw(st.integers(1, 3))
    X = data.draw(arrays(float, (rows, 2), elements=FEATURES))
    y = targets_for(loss, data.draw(arrays(float, rows, elements=TARGETS)))
    limits = data.draw(st.tuples(st.floats(0.01, 6), st.floats(0.01, 6)))
    bounded = row_loss(loss, 2, *limits, curved=data.draw(st.booleans()))
    summed = SummedLoss(bounded, parts_of(X, y, np.full(rows, 1 / rows)))
    entries = st.floats(-1, 1) | st.floats(-1e4, 1e4)
    v, w = data.draw(arrays(float, (2, bounded.size), elements=entries))
    change = summed.gradient(v) - summed.gradient(w)
    assert np.linalg.norm(summed.gradient(v)) <= bounded.lipschitz
    assert change @ (v - w) >= -1e-9
    if bounded.curved:
        assert np.linalg.norm(change) <= bounded.smoothness * np.linalg.norm(v - w) + 1e-12


@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Multinomial(3)], ids=["two", "three"])
def test_the_trace_is_attained_at_even_chances(loss):
    bounded = row_loss(loss, 2, 1.5, curved=True)
    summed = SummedLoss(bounded, parts_of([[3.0, -2.0]], [1]))
    steps = 1e-5 * np.eye(bounded.size)
    trace = sum((summed.gradient(h) - summed.gradient(-h)) @ h for h in steps) / 2e-10
    assert trace == pytest.approx(bounded.trace, rel=1e-6)


def test_the_poisson_loss_goes_on_as_its_tangent_beyond_the_cap():
    summed = SummedLoss(row_loss(losses.Poisson(), 1, cap=2.0), parts_of([1.0], [0.5]))
    (near, slope), (far, _) = (
        summed.change_and_gradient(np.zeros(1), np.array([w])) for w in (np.log(2), 900.0)
    )
    assert slope == pytest.approx([1.5])
    assert far - near == pytest.approx(1.5 * (900 - np.log(2)))


@pytest.mark.parametrize(
    "loss", [losses.Logistic(), losses.Multinomial(3), OneVersusRest(losses.Huber(0.4), 3)], ids=str
)
@pytest.mark.parametrize("label", [-4, 0.5, 5])
def test_the_bounds_hold_for_a_label_that_is_no_class(loss, label):
    bounded = row_loss(loss, 1)
    summed, w = SummedLoss(bounded, parts_of([1.0], [label])), np.arange(bounded.size) + 2.0
    value, gradient = summed.change_and_gradient(0 * w, w)
    assert np.linalg.norm(gradient) <= bounded.lipschitz
    assert summed.change_and_gradient(0 * w, 2 * w)[0] >= value + gradient @ w - 1e-12
