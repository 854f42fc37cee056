"""Forecast the errors of a fit from its rows, its width and the budget that is left."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import ClippedGradient, Preconditioner
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats


def excess_variance(values: Floats, known: float) -> float:
    """Beyond the `known` variance, and less what chance could add to that."""
    chance = TUNING.evidence * known * math.sqrt(2 / values.shape[-1])
    return max(float(np.var(values)) - known - chance, 0.0)


class Residuals(NamedTuple):
    """Their `variance` for one margin, the loss's mean `curvature`, and the `length` by which a
    row's are clipped. A rare class has a small variance, but its few rows are as long as any.
    """

    variance: float
    curvature: float
    length: float

    @classmethod
    def of_numbers(cls, spread: float) -> Self:
        return cls(spread**2, 1.0, spread)

    @classmethod
    def of_classes(cls, variance: float, margins: int) -> Self:
        return cls(variance, variance, TUNING.class_residual * min(margins, 2) ** 0.5)

    @classmethod
    def at_start(cls, problem: Problem) -> Self:
        if (shares := problem.class_shares) is None:
            return cls.of_numbers(problem.target_spread)
        return cls.of_classes(max(float(np.mean(shares * (1 - shares))), 1e-6), len(problem.start))

    def error(self, rows: float, noise_std: float) -> float:
        """The variance of a weight, if its feature's is one and its gradient has this noise."""
        return (self.variance / rows + noise_std**2) / self.curvature**2


class Forecast:
    """A *signal* is a variance of margins. `signal` is that expected of all the linear terms, and
    `snr` is the root of its ratio to the linear model's error from privacy noise.
    """

    def __init__(self, problem: Problem, allocator: BudgetAllocator) -> None:
        self._allocator, self._margins = allocator, len(problem.start)
        self.residuals = Residuals.at_start(problem)
        self.width = round(problem.design.typical_norm**2)  # a row's mean squared norm
        self.signal = TUNING.class_signal
        if problem.class_shares is None:
            self.signal = TUNING.number_signal * self.residuals.variance
        features = min(problem.design.dimension, TUNING.most_levels * self.width)
        noise = self._gradient_noise(self.width) / self.residuals.curvature
        self.snr = math.sqrt(self.signal / features) / noise

    def doubt(self, measured: float) -> None:
        """Lower `snr` if the signal was `measured` to be weaker than expected."""
        self.snr *= math.sqrt(min(max(measured / self.signal, TUNING.weakest), 1.0))

    @property
    def count_noise(self) -> float:
        """In a mean of counts, were it to take all the budget that is left."""
        unit = ClippedGradient(None, Preconditioner.identity(np.ones(1)), 1.0, 1.0)
        repeats = 8 if self._allocator.is_pure else 1  # Laplace noise does not average out
        return repeats * self._allocator.mean_noise_std(unit, self._allocator.left)

    def _gradient_noise(self, features: Any) -> Any:
        entries = features * self._margins if self._allocator.is_pure else 1
        return self.count_noise * self.residuals.length * np.sqrt(features * entries)

    def privacy_loss(self, variances: Floats, signal: float) -> float:
        """The part of a `signal` that noise takes from features of these variances. A rare level
        has as much noise as a number, and so loses more, but no more than it has.
        """
        errors = (self._gradient_noise(self.width) / self.residuals.curvature) ** 2 / variances
        return float(np.minimum(errors, signal * variances / variances.sum()).sum())

    def error(self, added: Any) -> Any:
        """The variance of a weight in the last fit, with so many features added to the lines."""
        return self.residuals.error(self._allocator.rows, self._gradient_noise(self.width + added))
