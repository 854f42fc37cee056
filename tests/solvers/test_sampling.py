"""Poisson samples, and the size of the noise in a step."""

import pickle

import numpy as np
import pytest
from core.encoded_rows import block_of, random_cells

import hushfit as hf
from hushfit import losses, solvers
from hushfit._core.mechanisms import additive
from hushfit._core.queries import ClippedGradient, Point, Preconditioner
from hushfit._core.randomness.source import SecretSource
from hushfit._data.encoding.subset import taken

RNG = np.random.default_rng(0)
BLOCK = block_of(random_cells(RNG, 300, 6), 2, RNG.integers(0, 2, 300), RNG.random(300))
STEPS = np.full(6, 1e-4)
QUERY = ClippedGradient(
    Point(losses.Logistic(), np.ones((1, 6))), Preconditioner.identity(STEPS), 1.0, 1.0
)


@pytest.mark.parametrize("rate", [0.0, 0.3, 1.0])
def test_taking_rows_is_the_same_as_masking_the_others(rate):
    chosen = np.random.default_rng(1).random(BLOCK.rows) < rate
    sample = taken(BLOCK, np.flatnonzero(chosen))
    assert np.array_equal(QUERY.partial(sample), QUERY.partial(BLOCK.reweighted(chosen)))


class Retrying:
    """Runs each task again, from its pickle, as a cluster does after losing a worker."""

    def __init__(self):
        self.results = []

    def total(self, task):
        self.results.append([task(BLOCK, 5), pickle.loads(pickle.dumps(task))(BLOCK, 5)])
        return task(BLOCK, 6)


def test_a_retried_task_draws_the_same_sample_and_no_other_task_does():
    parts, secret, noise = Retrying(), SecretSource(), additive.GaussianNoise(1.0, rate=0.5)
    answers = [noise.exact(QUERY, parts, secret) for _ in range(2)]
    (first, retried), (next_step, _) = parts.results
    assert np.array_equal(first, retried)
    assert not np.array_equal(first, next_step)
    assert not np.array_equal(QUERY.finish(first), answers[0])


ONE_STEP = {"steps": 1, "step_size": 1.0, "clip": 0.5}


@pytest.mark.parametrize(
    ("solver", "batch"),
    [
        (solvers.NoisyGD(**ONE_STEP), 100),
        (solvers.NoisySGD(sampling_rate=0.1, **ONE_STEP), 10),
        (solvers.NoisySGD(sampling_rate=0.001, **ONE_STEP), 0.1),
        (solvers.LaplaceSGD(sampling_rate=0.1, **ONE_STEP), 10),
        (solvers.NoisySGD(schedule="one_row", **ONE_STEP), 1),
        (solvers.LaplaceSGD(schedule="one_row", **ONE_STEP), 1),
    ],
)
def test_with_no_gradient_a_step_has_the_spread_on_the_receipt(solver, batch):
    found = hf.minimize(
        "logistic",
        np.zeros((100, 2000)),
        np.ones(100),
        solver=solver,
        neighbors="replace",
        bounds=(-1, 1),
        random_state=0,
    )
    line = found.receipt.releases[-1]
    deviation = line.noise * (np.sqrt(2) if solver.name == "laplace_sgd" else 1)
    assert line.sensitivity == pytest.approx(2 * 0.5, rel=1e-3)
    assert found.weights.std() == pytest.approx(deviation / batch, rel=0.08)
