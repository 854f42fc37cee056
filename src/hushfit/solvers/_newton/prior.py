"""An empirical Bayes prior, which shrinks noisy weights toward the constant model.

The ridge that follows from it falls with the noise, so it changes nothing in the limit.
"""

import math

import numpy as np

from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Link
from hushfit.solvers._newton.tuning import TUNING
from hushfit.solvers._whitening import Whitening


def constant_model(problem: Problem) -> Floats:
    """The problem's start, moved to where a loss with a kink has its best constant."""
    start, slot, loss = problem.start.copy(), problem.design.intercept, problem.objective.loss
    intercept = loss._initial_intercept(problem.class_shares)
    if slot is not None and intercept is not None:
        start[:, slot] = intercept
    return start


class Prior:
    """Independent normal coordinates, all but the intercept with the one `variance`.

    Columns differ through the whitening's scales, which `relevant_scales` learns.
    """

    def __init__(self, problem: Problem, whitening: Whitening) -> None:
        self._link = problem.objective.loss._facts.link
        self._slopes = problem.design.penalised
        signal = TUNING.number_signal if problem.class_shares is None else TUNING.class_signal
        # Log odds are differences of two margins of a softmax.
        signal /= 2 if self._link is Link.SOFTMAX else 1
        self._groups, self._first_scales = problem.design.groups, whitening.scales
        self._degrees_of_freedom = np.ones_like(problem.start)
        self._expected = signal / max(1.0, float(whitening.mean_variances @ self._slopes))
        self.variance = self._expected
        rows_per_weight = problem.rows / problem.start.size
        self._most = self._expected * TUNING.max_signal * max(1.0, rows_per_weight / 10)

    def variances(self, whitening: Whitening) -> Floats:
        signal = self.variance * float(whitening.mean_variances @ self._slopes)
        # The class counts gave the log odds. Other intercepts are less well known.
        is_logit = self._link in (Link.LOGIT, Link.SOFTMAX)
        base, growth = TUNING.logit_intercept if is_logit else TUNING.other_intercept
        return np.where(self._slopes > 0, self.variance, base + growth * signal)

    def update(self, estimate: Floats, degrees_of_freedom: Floats) -> None:
        """One step of Fisher scoring toward the mode of a log-normal posterior of `variance`.

        It rises less readily than it falls, since correlated columns pass for a stronger signal.
        """
        self._degrees_of_freedom = kept = degrees_of_freedom * self._slopes
        excess = float((estimate**2 @ self._slopes).sum() / self.variance - kept.sum()) / 2
        position = math.log(self.variance / self._expected)
        precision = TUNING.signal_doubt[position > 0 if position else excess > 0] ** -2
        step = (excess - precision * position) / (float((kept**2).sum()) / 2 + precision)
        self.variance = min(self.variance * math.exp(min(max(step, -1.0), 1.0)), self._most)

    def relevant_scales(self, weights: Floats, whitening: Whitening) -> Floats | None:
        """A scale for each column by the size of its weights (automatic relevance determination,
        MacKay 1992), with the first scale as a few more observations. None if noise hardly matters.

        A column with a larger scale is shrunk less, and gets more of a row's norm.
        """
        kept = self._degrees_of_freedom
        if whitening.axes is None or kept.sum() >= (
            TUNING.relevance_below * len(kept) * self._slopes.sum()
        ):
            return None
        squares = ((weights / self._first_scales) ** 2).mean(axis=0) / self.variance
        counts = kept.mean(axis=0) @ whitening.axes**2
        for group in self._groups:
            squares[group], counts[group] = squares[group].sum(), counts[group].sum()
        weight = TUNING.first_scale_weight
        # A larger scale gives a larger weight in turn. One column holds the whole signal at most.
        relevance: Floats = np.sqrt(
            np.minimum((weight + squares) / (weight + counts), self._slopes.sum())
        )
        return self._first_scales * relevance**self._slopes
