"""The hidden pass does what its event describes."""

import collections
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
from hushfit._core.mechanisms.erm import HiddenNoise, LastIterate
from hushfit._core.randomness.source import SecretSource
from hushfit.constraints import Box, Hull, L1Ball, L2Ball, Simplex, Unconstrained

REPLACE = setting("replace")
QUIET = HiddenNoise(1e-12, 1.0)
SQUARED = row_loss(losses.Squared(), 1, cap=100.0, curved=True)


def course(loss, records, step, *, l2=0.0, l1=0.0, region=None, **options):
    penalty = regulariser(loss.size, l2, l1, region)
    return LastIterate(loss, penalty, np.zeros(loss.shape), records, step, **options)


@pytest.mark.parametrize(("epochs", "batch"), [(1, 1), (3, 4)])
@pytest.mark.parametrize("region", [Unconstrained(), L2Ball(0.2)], ids=["free", "ball"])
def test_the_steps_match_a_numpy_twin(epochs, batch, region):
    loss, (X, y) = losses.Logistic(), random_table(losses.Logistic(), 10, 3)
    bounded = row_loss(loss, 3, 3.0, curved=True)
    options = {"order": "fixed", "epochs": epochs, "batch": batch}
    query, w = course(bounded, 10, 0.3, l2=0.2, l1=0.05, region=region, **options), np.zeros(3)
    for _, at in itertools.product(range(epochs), range(0, 10, batch)):
        rows, labels = X[at : at + batch], y[at : at + batch]
        w = w - 0.3 * (loss.slope(rows @ w, labels) @ rows / batch + 0.2 * w)
        w = region.project(np.sign(w) * np.maximum(np.abs(w) - 0.3 * 0.05, 0))
    found = QUIET.exact(query, parts_of(X, y, pieces=3), SecretSource(0))
    assert found[0] == pytest.approx(w, abs=1e-7)


@pytest.mark.parametrize("batch", [1, 10])
def test_the_noise_is_as_on_the_receipt(batch):
    bounded = row_loss(losses.Logistic(), 3000, 2.0, curved=True)
    query, mechanism = course(bounded, 200, 0.1, batch=batch), HiddenNoise(3.0, 1.0)
    w = mechanism.exact(query, parts_of(np.zeros((200, 3000))), SecretSource(0))
    deviation = 0.1 * mechanism.charge(query, REPLACE, "").noise / batch * np.sqrt(200 / batch)
    assert stats.kstest(w[0] / deviation, "norm").pvalue > 1e-3


@pytest.mark.parametrize(("order", "outcomes"), [("shuffled", 6), ("random_stop", 3), ("fixed", 1)])
def test_the_order_and_the_stop_are_uniform(order, outcomes):
    """Half steps towards 1, 10 and 100 leave a trace of which rows came when."""
    query, parts = course(SQUARED, 3, 0.5, order=order), parts_of(np.ones(3), [1, 10, 100])
    ends = (QUIET.exact(query, parts, SecretSource(seed))[0, 0] for seed in range(600))
    counts = list(collections.Counter(round(end, 4) for end in ends).values())
    assert len(counts) == outcomes
    assert outcomes == 1 or stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
@settings(max_examples=20)
@given(data=st.data())
def test_later_steps_never_part_two_runs_further(loss, data):
    X = data.draw(arrays(float, (7, 2), elements=st.sampled_from([-3.2767, 0.0, 0.3, 3.2767])))
    y = targets_for(
        loss, data.draw(arrays(float, 7, elements=st.sampled_from([-1e99, 0, 1, 1e99])))
    )
    bounded = row_loss(loss, 2, data.draw(st.floats(0.1, 5)), curved=True)
    query = course(
        bounded,
        6,
        1.99 / (bounded.smoothness + 0.1),
        l2=0.1,
        l1=data.draw(st.sampled_from([0.0, 0.2])),
        region=data.draw(st.sampled_from([Unconstrained(), L1Ball(3), Box(0, 1), Simplex()])),
        order=data.draw(st.sampled_from(["fixed", "shuffled"])),
        epochs=data.draw(st.integers(1, 2)),
        batch=data.draw(st.sampled_from([1, 4])),
    )
    mechanism, rows = HiddenNoise(0.1, 1.0), np.arange(6)
    other = np.where(rows == data.draw(st.integers(0, 5)), 6, rows)
    ends = (mechanism.exact(query, parts_of(X[at], y[at]), SecretSource(0)) for at in (rows, other))
    assert mechanism.distance_ratio(query, *ends, REPLACE) <= 1


def test_the_last_row_attains_the_bound():
    query = course(SQUARED, 2, 0.5, order="fixed")
    ends = (QUIET.exact(query, parts_of([1, 1], [0, y]), SecretSource(0)) for y in (1e9, -1e9))
    assert QUIET.distance_ratio(query, *ends, REPLACE) == pytest.approx(1)


def test_reference_values_by_position():
    bounded = row_loss(losses.Logistic(), 1, curved=True)
    query = course(bounded, 100, 0.5, region=L2Ball(0.5), order="fixed")
    line = HiddenNoise(2.0, 1.0).charge(query, REPLACE, "")
    deltas = acc.position_deltas(line.event, 1.0)
    assert deltas[-2:] == pytest.approx([0.12693674**2, 0.12693674], rel=1e-6)
    assert "last row 0.127; the worst is claimed" in line.note
    assert acc.Accountant("replace").add(line.event).delta(1.0) == pytest.approx(0.12693674)
    shuffled = HiddenNoise(2.0, 1.0).event(course(bounded, 100, 0.5, region=L2Ball(0.5)))
    assert 1.2693674e-3 < acc.Accountant("replace").add(shuffled).delta(1.0) <= 1.4539238e-3


def test_reference_value_of_full_batches():
    bounded = row_loss(losses.Logistic(), 1, curved=True)
    query = course(bounded, 1000, 1.0, l2=0.01, epochs=1000, batch=1000)
    epsilon = acc.Accountant("replace").add(HiddenNoise(50.0, 1.0).event(query)).epsilon(1e-5)
    assert epsilon == pytest.approx(acc.gaussian_epsilon(0.5642451, 1e-5), rel=1e-6)


def test_a_step_across_a_sharp_kink_is_never_charged_as_a_contraction():
    """With |w - x| on [-0.05, 0.05] and steps of 1, the first row's sign lasts to the end."""
    sharp = row_loss(losses.Distance(), 1, width=1e-3, curved=True)
    query = course(sharp, 100, 1.0, region=Box(-0.05, 0.05), order="fixed")
    mechanism, first = HiddenNoise(0.35, 1.0), np.arange(100) == 0
    positive = [
        np.mean([mechanism.exact(query, parts, SecretSource(s))[0, 0] > 0 for s in range(1500)])
        for parts in (parts_of(0.05 * first), parts_of(-0.05 * first))
    ]
    assert max(positive) - np.e * min(positive) == pytest.approx(0.0999, abs=0.08)
    with pytest.raises(AssertionError, match="contraction"):
        mechanism.event(query)


def test_a_projection_onto_a_hull_can_part_two_points():
    """The last vertex gains too little to be taken in, until the target is a hair further out."""
    hull = Hull([[-1.0, 0.0], [1.0, 0.0], [3.0, 4e-7]])
    targets = np.column_stack([np.full(2001, 0.9), np.linspace(0, 1e-6, 2001)])
    moves = np.linalg.norm(np.diff([hull.project(each) for each in targets], axis=0), axis=1)
    assert moves.max() > 100 * 5e-10


@pytest.mark.parametrize(("epochs", "batch"), [(1, 1), (9, 10)])
@pytest.mark.parametrize("region", [Hull(np.eye(2)), Box(1e15, 2e15)], ids=["hull", "far_box"])
def test_steps_that_may_not_contract_are_paid_for_in_full(region, epochs, batch):
    bounded = row_loss(losses.Logistic(), 2, curved=True)

    def epsilon(within):
        query = course(bounded, 100, 0.01, l2=1.0, region=within, epochs=epochs, batch=batch)
        return acc.Accountant("replace").add(HiddenNoise(4.0, 1.0).event(query)).epsilon(1e-5)

    plain = acc.gaussian_epsilon(2 / 4.0 * np.sqrt(epochs), 1e-5)
    assert epsilon(region) == pytest.approx(plain, rel=1e-3)
    assert epsilon(Simplex()) < 0.8 * plain
