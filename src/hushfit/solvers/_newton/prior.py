"""What the weights are likely to be, which sets how far noisy ones are drawn toward the start.

The ridge that follows from it shrinks with the noise, so it changes nothing in the limit.
"""

import math

import numpy as np

from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Link
from hushfit.solvers._newton.whitening import Geometry

# The variance of the margins that is expected before anything is seen.
_CLASSES_SIGNAL, _NUMBERS_SIGNAL = 0.8, 0.27
_CONVICTION = 1.5  # in coordinates
_FASTEST = 2.0
_MOST_SIGNAL = 12.0  # in expected ones. With more weights than rows, noise passes for signal.
_KNOWN_INTERCEPT, _INTERCEPT_PER_SIGNAL = 0.05, 0.2
_ODDS_PER_SIGNAL = 0.27


def constant_model(problem: Problem) -> Floats:
    """The problem's start, moved to where a loss with a kink has its best constant."""
    start, slot, loss = problem.start.copy(), problem.design.intercept, problem.objective.loss
    intercept = loss._initial_intercept(problem.class_shares)
    if slot is not None and intercept is not None:
        start[:, slot] = intercept
    return start


class Prior:
    """Independent normal coordinates, all but the intercept with the one `variance`."""

    def __init__(self, problem: Problem, geometry: Geometry) -> None:
        self._problem = problem
        self._penalised = problem.design.penalised
        signal = _NUMBERS_SIGNAL if problem.class_shares is None else _CLASSES_SIGNAL
        self._expected = signal / max(1.0, float(geometry.variances @ self._penalised))
        self.variance = self._expected
        self._most = (
            self._expected * _MOST_SIGNAL * max(1.0, problem.rows / problem.start.size / 10)
        )

    def variances(self, geometry: Geometry) -> Floats:
        signal = self.variance * float(geometry.variances @ self._penalised)
        # Counting the classes told the log odds. Other losses have further to go.
        known = self._problem.objective.loss._facts.link in (Link.LOGIT, Link.SOFTMAX)
        intercept = _KNOWN_INTERCEPT + _INTERCEPT_PER_SIGNAL * signal if known else 0.3 + signal
        return np.where(self._penalised > 0, self.variance, intercept)

    def means(self, geometry: Geometry, estimate: Floats) -> Floats:
        start = self._problem.start
        if self._problem.objective.loss._facts.link is not Link.LOGIT:
            return start
        # Margins that vary must lie further out to give the same class shares.
        return start * math.sqrt(1 + _ODDS_PER_SIGNAL * min(8.0, geometry.signal(estimate)))

    def learn(self, estimate: Floats, determined: Floats) -> None:
        """From an estimate, and the share of each coordinate that the gradients rather than this
        prior have `determined` (MacKay 1992).
        """
        squares = float((estimate**2 @ self._penalised).sum()) + _CONVICTION * self._expected
        found = squares / (float((determined @ self._penalised).sum()) + _CONVICTION)
        self.variance = min(max(found, self.variance / _FASTEST), self.variance * _FASTEST)
        self.variance = min(self.variance, self._most)
