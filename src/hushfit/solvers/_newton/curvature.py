"""Estimate the Hessian of the clipped loss, and choose the preconditioner and the clip from it."""

import dataclasses
import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import SURE, power_mean_of, significant, with_falling_tail
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import (
    ClippedGradient,
    Curvature,
    MeanCurvature,
    Point,
    Preconditioner,
    Sizes,
    SparseCurvature,
)
from hushfit._optim.problem import Design, Problem
from hushfit._utils.arrays import Floats
from hushfit.losses import Squared
from hushfit.losses._facts import Link
from hushfit.solvers._newton.clipping import ClippingRule, clipping_rule
from hushfit.solvers._newton.covariance import initial_whitening, least_variances, updated_whitening
from hushfit.solvers._newton.prior import Prior
from hushfit.solvers._newton.tuning import TUNING

_LEAST_RIDGE, _MOST_RIDGE = 1e-7, 100.0  # from full whitening to none of a row's norm
_NORMAL_RATIO = 1.48  # of the power means of order 2 and 1/2, for the size of a normal number


def constant_curvature(problem: Problem) -> Floats:
    """The second derivative of a smooth loss at the constant model, for each margin."""
    loss, shares = problem.objective.loss, problem.class_shares
    if shares is not None:
        return np.maximum(shares * (1 - shares), 1e-4)[-loss.outputs :]
    if loss._facts.link is Link.LOG:
        intercept = problem.start @ (1 - problem.design.penalised)
        return Link.LOG.inverse((loss._facts.degree or 0.0) * intercept)
    return np.full(loss.outputs, 1.0 if loss._facts.target.is_number else 0.25)


def _is_mostly_levels(design: Design) -> bool:
    """Whether a row has so few non-zero cells that their pairs are quicker than its whole image."""
    zeros = sum(group.stop - group.start - 1 for group in design.groups)
    return design.dimension > max(32, 3 * (design.dimension - zeros))


def _derivative_spread(problem: Problem) -> float:
    """The target's spread in the units of the derivative, or zero if that is not known."""
    facts, slot = problem.objective.loss._facts, problem.design.intercept
    if facts.link is not Link.LOG:
        return problem.target_spread
    if slot is None:
        return 0.0
    unit = Link.LOG.inverse(((facts.degree or 0.0) - 1) * problem.start[0, slot])
    return problem.target_spread * float(unit)


class CurvatureEstimate:
    """The Hessian is modelled as `mean_curvature`, one for each margin, times the covariance of
    the features. Gradients are clipped and released in the components times `scaling`.

    `snr` is, up to a factor, the rows for each unit of noise and each weight that is being
    learned. Laplace noise grows with the number of `steps` that share the budget.
    """

    snr: float
    scaling: Floats
    clipping: ClippingRule

    def __init__(self, problem: Problem, allocator: BudgetAllocator, steps: int) -> None:
        self._allocator = allocator
        self._design, self._loss = problem.design, problem.objective.loss
        self.has_residuals = self._loss._facts.target.is_number
        self.whitening = initial_whitening(problem.design, allocator)
        self.prior = Prior(problem, self.whitening)
        self.target_spread = _derivative_spread(problem)
        self.residual_scale, self.has_hessian = self.target_spread or 1.0, False
        self.tail_ratio = 1.0  # how far the residual scale exceeds what its bulk suggests
        unclipped = constant_curvature(problem)[:, np.newaxis]
        self.mean_curvature: Floats = TUNING.initial_curvature * unclipped
        unit_clip = ClippedGradient(
            Point(self._loss, problem.start), Preconditioner.identity(self._design.steps), 1.0, 1.0
        )
        # Of the mean of all the gradients, which take most of the budget.
        self._noise_std = allocator.mean_noise_std(unit_clip, 0.85 / steps) / math.sqrt(steps)
        self._ridge, self._least_ridge = 0.05, _LEAST_RIDGE
        self._choose_scaling()
        self.low_snr = self._noise_std > TUNING.low_snr_noise
        if self.low_snr and self.snr < TUNING.intercept_only_snr:
            # No feature can be learned, so the intercept gets all of a row's norm.
            self._ridge = self._least_ridge = _MOST_RIDGE
            self._choose_scaling()
        self.mean_curvature = self.mean_curvature * self.clipping.row_weight**0.5
        if self.clipping.min_curvature:
            self.mean_curvature = np.minimum(self.mean_curvature, self.clipping.max_curvature)
        self.preconditioner = self._preconditioner()

    def refresh(self, weights: Floats) -> None:
        """Measure the scales at these weights, and keep the preconditioner."""
        if self.has_residuals:
            self._measure_residual_scale(weights)
            self._choose_clipping()
        self._measure_mean_curvature(Point(self._loss, weights))

    def update(self, weights: Floats, hessian_share: float) -> None:
        """Measure at these weights, with the present preconditioner, and then choose the next."""
        point, whitening, scaling = Point(self._loss, weights), self.whitening, self.scaling
        self.refresh(weights)
        if hessian_share and self.whitening.axes is not None:
            self._measure_hessian(point, hessian_share)
        if (scales := self.prior.relevant_scales(weights, self.whitening)) is not None:
            self.whitening = self.whitening.rescaled(scales)
        row_weight = self.clipping.row_weight
        self._choose_scaling()
        self.mean_curvature = self.mean_curvature * self.clipping.row_weight / row_weight
        # A new preconditioner costs a pass over the rows, which a slight change is not worth.
        if self.whitening is whitening and np.abs(np.log(self.scaling / scaling)).max() < 0.1:
            self.scaling = scaling
        else:
            self.preconditioner = self._preconditioner()

    @property
    def sampling_variance(self) -> Floats:
        """Of the weight of a component of variance one, for each margin."""
        if self.has_residuals:
            size = min(self.residual_scale, self._loss.slope_bound) * self.clipping.row_weight
            return (size / self.mean_curvature) ** 2 / self._allocator.rows
        return 1 / (self.mean_curvature * self._allocator.rows)

    def gradient(self, weights: Floats, share: float) -> Noisy:
        """Release the gradient. Its value is along the axes, its noise that of the release."""
        query = self.clipping.gradient(Point(self._loss, weights), self.preconditioner)
        value, noise_std = self._allocator.mean(query, share, "gradient")
        if self.whitening.axes is None:
            value = self.whitening.along_axes(value / (self.scaling * self.whitening.scales))
            return Noisy(value, noise_std)
        return Noisy(value / self.scaling, noise_std)

    def _preconditioner(self) -> Preconditioner:
        """Without axes it is diagonal, and so cannot centre."""
        if self.whitening.axes is None:
            return Preconditioner(self.scaling * self.whitening.scales, self._design.steps)
        loose = self.snr > TUNING.loose_norm_snr
        return Preconditioner(self.whitening.matrix(self.scaling), self._design.steps, loose=loose)

    def _choose_scaling(self) -> None:
        """Whiten with a ridge, so that rows do not spend their norm on components whose signal
        cannot rise above the noise. The ridge and the clip depend on each other, so iterate.
        """
        whitening, margins = self.whitening, max(1, self._loss.outputs - 1)
        offsets = (whitening.centre * whitening.scales) ** 2 if whitening.axes is None else 0.0
        for _ in range(4):
            scaling = (whitening.variances + self._ridge) ** -0.5
            self.scaling = np.where(whitening.slopes, scaling, 1.0)
            self._row_norm = math.sqrt((whitening.mean_variances + offsets) @ self.scaling**2)
            snr = 0.1 / (self._noise_std * self._row_norm**2 * math.sqrt(margins))
            self.snr = min(max(snr, 0.1), 1e9)
            self._choose_clipping()
            noise_std = self._noise_std * self.clipping.clip / float(self.mean_curvature.mean())
            ridge = noise_std**2 / self.prior.variance
            self._ridge = min(max(ridge, self._least_ridge), _MOST_RIDGE)

    def _choose_clipping(self) -> None:
        # A heavy tail needs a wider clip, as far as the noise allows one.
        widening = self.tail_ratio ** (self.snr / (self.snr + TUNING.tail_snr))
        residual = self.residual_scale * widening
        self.clipping = clipping_rule(self._loss, self._row_norm, self.snr, residual)

    def _measure_residual_scale(self, weights: Floats) -> None:
        # The derivative is a residual only in a model of the mean.
        loss = self._loss if self._loss._facts.models_mean else Squared()
        scale, count = self.residual_scale, int(np.clip(3 * math.log2(self.snr) + 6, 6, 30))
        edges = scale * 2 ** (0.7 * (np.arange(count) - 0.5 * count))
        share = self._allocator.share_for(*TUNING.residual_release)
        query = Sizes(Point(loss, weights), self.preconditioner, edges)
        counts, noise_std = self._allocator.mean(query, share, "residual histogram")
        counts = np.maximum(
            with_falling_tail(counts, noise_std), significant(counts, noise_std, SURE)
        )
        bulk, whole = (power_mean_of(counts, edges, power) for power in (0.5, 2.0))
        if bulk is None or whole is None:
            return
        found = max(whole, self._least_residual(weights)) if loss is self._loss else bulk
        weight = 1 / (1 + (noise_std / 0.1) ** 2)
        self.residual_scale = min(max(scale * (found / scale) ** weight, 1e-6), 1e6)
        self.tail_ratio = min(max(found / bulk / _NORMAL_RATIO, 1.0), TUNING.max_tail_ratio)

    def _least_residual(self, weights: Floats) -> float:
        """Noise hides a thin tail from the histogram, and clipping at the scale of the bulk would
        fit the median. The target's spread bounds the scale, unless the fit explains most of it.
        """
        explained = self.whitening.margin_variance(self.whitening.coordinates(weights))
        if self._loss._facts.link is Link.LOG:
            explained = math.expm1(min(explained, 100))
        return math.sqrt(max(self.target_spread**2 - 2 * explained, 0.0))

    def _measure_mean_curvature(self, point: Point) -> None:
        """Combine a release with the last estimate, by their precisions."""
        last, share = self.mean_curvature, self._allocator.share_for(*TUNING.curvature_release)
        clip = min(self.clipping.max_curvature, 4 * max(1, self.snr) * float(np.linalg.norm(last)))
        query = MeanCurvature(self.clipping.working_weights(point), self.preconditioner, clip)
        value, noise_std = self._allocator.mean(query, share, "mean curvature")
        found = value[:, np.newaxis]
        std_error = TUNING.curvature_error * np.maximum(last, found - 2 * noise_std)
        combined = last + (found - last) / (1 + (noise_std / std_error) ** 2)
        # Too low a curvature makes the steps too long.
        least = np.maximum(np.minimum(noise_std, last), 0.05 * last)
        least = np.maximum(least, self.clipping.min_curvature or 1e-9)
        self.mean_curvature = np.maximum(combined, least)

    def _measure_hessian(self, point: Point, share: float) -> None:
        """Release it only if its noise would leave something to see."""
        # Near a kink too few rows have curvature to show the covariance, so all count alike.
        weights = None if self.clipping.min_curvature else self.clipping.working_weights(point)
        curvature = 1.0 if weights is None else float(self.mean_curvature.mean())
        width = min(TUNING.hessian_clip.at(self.snr), 8 * TUNING.hessian_clip.factor)
        thinning = self._thinning()
        clip = width * curvature * self._row_norm**2
        kind = SparseCurvature if _is_mostly_levels(self._design) else Curvature
        query = kind(weights, self.preconditioner, clip, thinning, curvature)
        unit = curvature / thinning
        noise_std = self._allocator.mean_noise_std(query, share) * query.OFF_DIAGONAL_NOISE / unit
        if (noise := noise_std * math.sqrt(len(self.scaling))) < TUNING.hessian_noise.at(
            self._row_norm
        ):
            widening = self._rare_class_widening(noise) if weights else 1.0
            query, noise_std = (
                dataclasses.replace(query, clip=clip * widening),
                noise_std * widening,
            )
            self.has_hessian = True
            moments = Noisy(self._allocator.mean(query, share, "Hessian").value / unit, noise_std)
            least = least_variances(self._design, self._noise_std)
            self.whitening = updated_whitening(self.whitening, moments, self.scaling, least)

    def _rare_class_widening(self, noise: float) -> float:
        """Of a Hessian's clip, as far as its `noise` allows.

        Rows that are likely to be of a rare class have many times the mean curvature. If they are
        clipped, steps along their columns are too long, and throw the flat directions far off.
        """
        spread = self.clipping.max_curvature / float(self.mean_curvature.min())
        wanted = 1.0 if self.has_residuals else spread / TUNING.curvature_spread
        return max(1.0, min(wanted, TUNING.spare_hessian_noise / noise))

    def _thinning(self) -> int:
        """Only the first Hessian skips rows, since rows that are alike are skipped together."""
        design = self._design
        numeric = design.dimension - sum(group.stop - group.start for group in design.groups)
        if self.has_hessian or self._allocator.is_thinned or design.sparse or numeric < 4:
            return 1
        cost = self._allocator.rows * design.dimension**2 / TUNING.thinning_cost
        return int(min(1 + cost, 1 + self.snr / 16, 4))
