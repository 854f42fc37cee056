"""The prior's scale for each column."""

import numpy as np
import pytest

from hushfit._optim.problem import Design, Objective, Problem
from hushfit.losses import Squared
from hushfit.solvers._newton.prior import Prior
from hushfit.solvers._whitening import Whitening


def test_a_runaway_weight_gets_no_more_than_the_whole_signal():
    design = Design(steps=np.ones(5), intercept=4, typical_norm=2.0, largest_norm=9.0)
    problem = Problem(Objective(Squared()), design, 1000.0, np.zeros((1, 5)))
    whitening = Whitening.of(np.eye(5), np.ones(5), intercept=4)
    prior, weights = Prior(problem, whitening), np.array([[1e4, 0, 0, 0, 0]])
    prior.update(weights, np.full((1, 5), 0.3))
    scales = prior.relevant_scales(weights, whitening)
    assert scales[0] == pytest.approx(4**0.5)
    assert (scales[1:4] < 1).all()
