"""The schedule of Bassily, Smith and Thakurta, and the baselines that share its step."""

import numpy as np
import pytest
from core.encoded_rows import block_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from solvers.convex_problems import LOSSES, PENALTIES, case, table

import hushfit as hf
from hushfit import accounting as acc
from hushfit import solvers
from hushfit._core.filters import Overspent, Planned, PureFilter
from hushfit._core.mechanisms import single_row_sgd
from hushfit._core.mechanisms.additive import GaussianNoise, LaplaceNoise, Setting
from hushfit._core.queries.base import ONE
from hushfit._core.randomness.source import SecretSource
from hushfit._data.storage.partitions import InMemory
from hushfit._optim.problem import Design, Objective, Problem
from hushfit._receipt.verify import verify
from hushfit._schema.header import Header
from hushfit.solvers import nonprivate

REPLACE = Setting("replace", Header(("x",), ("number",), False))


@given(
    arrays(np.float64, 4, elements=st.floats()),
    st.floats(0, 1),
    st.floats(1e-60, 1e60),
    st.sampled_from([1, 2]),
)
def test_any_gradient_lands_within_the_bound(gradient, weight, clip, order):
    cells = np.empty(4, np.int64)
    single_row_sgd._to_grid(gradient, weight, clip, order, cells)
    assert sum(abs(int(cell)) ** order for cell in cells) <= (weight * ONE) ** order


def test_rows_are_drawn_uniformly_and_afresh_from_all_pieces():
    # Row k has the one feature k, on which the hinge loss pulls for ever with such small steps.
    cells, steps = np.eye(5) * 100, 50_000
    parts = InMemory([block_of(some, 2, np.ones(len(some))) for some in np.split(cells, [0, 4])])
    design = Design(np.full(5, 0.01), None, 1.0, 1.0)
    problem = Problem(Objective(LOSSES["hinge"]), design, 5, np.zeros((1, 5)))
    walk = single_row_sgd.RowSchedule(problem, 1.0, 2, steps, 1, 1e-6, 0.0, 0.0)
    mechanism, secret = single_row_sgd.OneRowSteps(GaussianNoise(1e9), 5), SecretSource(0)
    visits = mechanism.randomise(walk, mechanism.exact(walk, parts, secret), REPLACE, secret) / 1e-6
    assert visits.sum() == pytest.approx(steps, rel=1e-4)
    assert 5 < np.abs(visits - steps / 5).max() < 400


def test_the_default_is_n_squared_steps():
    X, y = table("logistic")
    solver = solvers.NoisySGD(schedule="one_row")
    found = hf.minimize("logistic", X, y, solver=solver, neighbors="replace", bounds=(-1, 1))
    event = found.receipt.releases[-1].event
    assert (event.count, event.event.batch, event.event.population) == (250**2, 1, 250)
    assert not verify(found.receipt).faults


def test_the_reference_noise_for_100_rows():
    def steps(noise):
        mechanism = single_row_sgd.OneRowSteps(GaussianNoise(2 / noise), 100)
        return acc.Repeated(mechanism.event(REPLACE), 100**2)

    least = acc.calibrate(steps, epsilon=1, delta=1e-5, neighbors="replace")
    assert least == pytest.approx(8.26, abs=0.01)


def test_the_reference_cost_of_laplace_steps():
    step = single_row_sgd.OneRowSteps(LaplaceNoise(1.0), 1000).event(REPLACE)
    stage = PureFilter(17.17, "replace")
    stage.admit(acc.Repeated(step, 10_000))
    assert stage.spent * 17.17 == pytest.approx(17.168073, abs=1e-6)
    with pytest.raises(Overspent):
        stage.admit(acc.Repeated(step, 2))


def test_a_plan_counts_repeats_one_by_one():
    stage, step = Planned(1.0, 1e-5, "replace"), acc.Gaussian(100.0)
    stage.plan({step: 10})
    with pytest.raises(Overspent):
        stage.admit(acc.Repeated(step, 11))
    stage.admit(acc.Repeated(step, 10))
    with pytest.raises(Overspent):
        stage.admit(step)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_baselines_reach_the_optimum(loss):
    number = list(LOSSES).index(loss)
    problem = case(loss, ("unconstrained", "l2_ball")[number % 2], list(PENALTIES)[number % 3])
    call = {"constraint": problem.region, "penalty": problem.penalty}
    exact = nonprivate.gradient_descent(problem.loss, *table(loss), steps=300, **call)
    sampled = nonprivate.stochastic_gradient_descent(
        problem.loss, *table(loss), steps=100_000, random_state=0, **call
    )
    assert problem.excess(exact) < 1e-4
    assert problem.excess(sampled) < 2e-3
