"""What a descent knows of the loss round its present point, and how it finds out."""

import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import power_mean_of, with_falling_tail
from hushfit._core.queries import (
    ClippedGradient,
    Curvature,
    MeanCurvature,
    Point,
    Preconditioner,
    Sizes,
)
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses import Squared
from hushfit.solvers._newton.clipping import limits_for
from hushfit.solvers._newton.pilot import first_geometry
from hushfit.solvers._newton.prior import Prior

_INTERCEPT_STRETCH = 0.95
_HIGHEST_FLOOR = 100.0
_HOPELESS_NOISE, _HOPELESS_ROOM = 0.04, 0.6
_RESIDUAL_NOISE, _RESIDUAL_SHARE = 0.027, 0.014
_RESIDUAL_POWER = 1.8  # the size of residuals is a power mean
_GAIN_NOISE, _GAIN_SHARE, _GAIN_DOUBT = 0.02, 0.003, 0.38
_GAIN_TRIM = 0.9  # long rows weigh more in the curvature than in the gain, and are clipped more
_CURVATURE_CLIP, _CURVATURE_POWER = 1.2, 0.15
_DEAR = 1e9  # multiplications
_CURVATURE_KEPT = 0.95  # by that clip
_BEARABLE, _BEARABLE_POWER = 0.3, 1.25  # noise in a curvature, as a power of the row length


class Bearings:
    """The clipped loss is taken to curve by `gain`, one for each margin, times the covariance of
    the features. `steps` is about how many gradients the budget will be split between.
    """

    def __init__(self, problem: Problem, allocator: BudgetAllocator, steps: int) -> None:
        self._allocator = allocator
        self._design, self._loss = problem.design, problem.objective.loss
        self.has_residuals = self._loss._facts.target.is_number
        self.geometry = first_geometry(problem.design, allocator)
        self.prior = Prior(problem, self.geometry)
        self.residual, self._has_looked = 0.8, False
        margins, shares = self._loss.outputs, problem.class_shares
        heights = np.full(margins, 1.0 if self.has_residuals else 0.25)
        if shares is not None:
            heights = (shares * (1 - shares))[-margins:]
        self.gain: Floats = 0.6 * np.maximum(heights, 1e-4)[:, np.newaxis]
        probe = ClippedGradient(
            Point(self._loss, problem.start), Preconditioner.identity(self._design.steps), 1.0, 1.0
        )
        self._noise = allocator.mean_noise_std(probe, 0.85 / steps) / math.sqrt(steps)
        self._floor, self._least_floor = 0.05, 1e-7
        self._settle()
        self.is_drowned = self._noise > _HOPELESS_NOISE
        if self.is_drowned and self.room < _HOPELESS_ROOM:
            # No feature can be learned, so the intercept gets all of a row's length.
            self._floor = self._least_floor = _HIGHEST_FLOOR
            self._settle()
        self.gain = self.gain * self.limits.weight**0.5
        self.metric = self.geometry.metric(self.stretch)

    def _settle(self) -> None:
        """Choose the stretch and the limits, each of which depends on the other.

        An axis is whitened only as far as its signal can rise above the noise, so that rows do
        not spend their length on what cannot be learned.
        """
        geometry, margins = self.geometry, math.sqrt(max(1, self._loss.outputs - 1))
        for _ in range(4):
            stretch = (geometry.variances + self._floor) ** -0.5
            self.stretch: Floats = np.where(self._design.penalised, stretch, _INTERCEPT_STRETCH)
            self.length = geometry.row_length(self.stretch)
            self.room = min(max(0.1 / (self._noise * self.length**2 * margins), 0.1), 1e9)
            self.limits = limits_for(self._loss, self.length, self.room, self.residual)
            noise = self._noise * self.limits.clip / float(self.gain.mean())
            self._floor = min(
                max(noise**2 / self.prior.variance, self._least_floor), _HIGHEST_FLOOR
            )

    def take(self, weights: Floats, curvature_share: float) -> None:
        """Measure at these weights, in the metric that is in use, and then choose the next."""
        point, before = Point(self._loss, weights), (self.geometry, self.stretch)
        if self.has_residuals:
            self._measure_residual(weights)
            self.limits = limits_for(self._loss, self.length, self.room, self.residual)
        self._measure_gain(point)
        if curvature_share and self.geometry.axes is not None:
            self._measure_curvature(point, curvature_share)
        weight = self.limits.weight
        self._settle()
        self.gain = self.gain * self.limits.weight / weight
        # A new metric costs a pass over the rows.
        if self.geometry is before[0] and np.abs(np.log(self.stretch / before[1])).max() < 0.1:
            self.stretch = before[1]
        else:
            self.metric = self.geometry.metric(self.stretch)

    def _measure_residual(self, weights: Floats) -> None:
        # The derivative is a residual only in a model of the mean.
        loss = self._loss if self._loss._facts.models_mean else Squared()
        count = int(np.clip(3 * math.log2(self.room) + 6, 6, 30))
        edges = self.residual * 2 ** (0.7 * (np.arange(count) - 0.5 * count))
        share = self._allocator.share_for(_RESIDUAL_NOISE, _RESIDUAL_SHARE)
        query = Sizes(Point(loss, weights), self.metric, edges)
        noisy = self._allocator.mean(query, share, "residual sizes")
        power = _RESIDUAL_POWER if loss is self._loss else 0.5
        found = power_mean_of(with_falling_tail(noisy.value, noisy.deviation), edges, power)
        if found is None:
            return
        trust = 1 / (1 + (noisy.deviation / 0.1) ** 2)
        self.residual = min(max(self.residual * (found / self.residual) ** trust, 1e-6), 1e6)

    def _measure_gain(self, point: Point) -> None:
        share = self._allocator.share_for(_GAIN_NOISE, _GAIN_SHARE)
        clip = min(self.limits.height, 4 * max(1, self.room) * float(np.linalg.norm(self.gain)))
        query = MeanCurvature(self.limits.response(point), self.metric, clip)
        noisy = self._allocator.mean(query, share, "stiffness")
        found = _GAIN_TRIM * noisy.value[:, np.newaxis]
        doubt = _GAIN_DOUBT * np.maximum(self.gain, found - 2 * noisy.deviation)
        gain = self.gain + (found - self.gain) / (1 + (noisy.deviation / doubt) ** 2)
        least = np.maximum(np.minimum(noisy.deviation, self.gain), 0.05 * self.gain)
        self.gain = np.maximum(gain, np.maximum(least, max(self.limits.least_gain, 1e-9)))

    def _thinning(self) -> int:
        """Only a first look is thinned, since rows that are alike are kept or dropped together."""
        design = self._design
        measures = design.dimension - sum(group.stop - group.start for group in design.groups)
        if self._has_looked or design.sparse or measures < 4:
            return 1
        return int(
            min(1 + self._allocator.rows * design.dimension**2 / _DEAR, 1 + self.room / 16, 4)
        )

    def _measure_curvature(self, point: Point, share: float) -> None:
        # Near a kink too few rows respond to show the shape of the whole.
        response = None if self.limits.least_gain else self.limits.response(point)
        gain = 1.0 if response is None else float(self.gain.mean())
        clip = _CURVATURE_CLIP * min(self.room**_CURVATURE_POWER, 8) * gain * self.length**2
        thinning = self._thinning()
        query = Curvature(response, self.metric, clip, thinning)
        level = gain * _CURVATURE_KEPT / thinning
        deviation = self._allocator.mean_noise_std(query, share) * 5 / 7 / level
        if deviation * math.sqrt(len(self.stretch)) < _BEARABLE * self.length**_BEARABLE_POWER:
            self._has_looked = True
            moments = self._allocator.mean(query, share, "curvature").value / level
            self.geometry = self.geometry.corrected(moments, deviation, self.stretch)
