"""How hard to clip the gradient of each kind of loss."""

import dataclasses
import math

from hushfit._core.queries import ClippedGradient, Point, Preconditioner, WorkingWeights
from hushfit.losses import Loss
from hushfit.losses._facts import Derivative
from hushfit.solvers._newton.tuning import TUNING

_WIDEST_CLIP = 64  # residual scales; more would only coarsen the grid on which slopes are summed


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClippingRule:
    """The limits of a `ClippedGradient`, and what they do to the curvature of the loss."""

    clip: float
    slope_cap: float
    row_norm: float = math.inf
    even_handed: bool = False
    row_weight: float  # what clipping leaves of a typical row
    bandwidth: float = 0.1  # of the finite difference that gives a row's curvature
    max_curvature: float  # hardly any row has more
    min_curvature: float = 0.0  # assumed of a loss that is straight far from its kink
    trust_radius: float  # the change of margins over which the gradient stays nearly linear

    def gradient(self, point: Point, metric: Preconditioner) -> ClippedGradient:
        limits = self.clip, self.slope_cap, self.row_norm, self.even_handed
        return ClippedGradient(point, metric, *limits)

    def working_weights(self, point: Point) -> WorkingWeights:
        return WorkingWeights(point, self.bandwidth, self.clip, self.row_norm, self.even_handed)


def clipping_rule(loss: Loss, row_norm: float, snr: float, residual: float) -> ClippingRule:
    """For rows of about this norm, and residuals of about this scale."""
    shape, largest = loss._facts.derivative, loss.slope_bound
    if shape is Derivative.SIGMOID:
        clip = TUNING.logistic_clip.at(snr)
        return ClippingRule(
            clip=clip * row_norm,
            slope_cap=1.0,
            even_handed=True,
            row_weight=min(1.0, 1.5 * clip),
            max_curvature=min(0.25, 0.6 * clip),
            trust_radius=TUNING.logit_radius,
        )
    # Long rows are weighted down to a bound, and then the derivative is clipped.
    bound = TUNING.row_norm_bound.at(snr)
    weight, most = min(1.0, bound), min(1.0, 1.2 * bound)

    def rule(derivative: float, curvature: float, radius: float, **more: float) -> ClippingRule:
        return ClippingRule(
            clip=bound * row_norm * derivative,
            slope_cap=min(4 * derivative, largest),
            row_norm=bound * row_norm,
            even_handed=False,
            row_weight=weight,
            max_curvature=curvature * most,
            trust_radius=radius,
            **more,
        )

    residual_clip = min(residual * min(TUNING.residual_clip.at(snr), _WIDEST_CLIP), largest)
    class_clip = largest if loss.outputs == 1 else min(largest, TUNING.multiclass_clip.at(snr))
    at_kink = TUNING.min_kink_curvature * weight
    radius = TUNING.residual_radius * max(residual_clip, residual)
    match shape:
        case Derivative.EXPONENTIAL:
            # A target that hardly varies is clipped within a small change of the margins.
            radius = min(radius, TUNING.log_radius)
            return rule(residual_clip, 8.0, radius, bandwidth=0.2 * radius / TUNING.log_radius)
        case Derivative.LINEAR:
            return rule(residual_clip, 1.0, radius, bandwidth=min(residual_clip / 2, residual))
        case Derivative.CLIPPED_LINEAR:
            # With a threshold far under the residuals, it is a step of twice that height.
            width = residual / 2
            rise = min(1.0, largest / width)
            radius = max(width, rise * radius)
            return rule(residual_clip, rise, radius, bandwidth=width, min_curvature=at_kink * rise)
        case Derivative.SOFTMAX:
            return rule(class_clip, 0.36, TUNING.logit_radius)
        case Derivative.STEP:
            # The derivative rises by one over twice the bandwidth.
            width = 0.5 * residual if loss._facts.target.is_number else 0.5
            rise, least = min(loss.outputs, 2) ** 0.5 / (2 * width), at_kink / (2 * width)
            return rule(class_clip, rise, width, bandwidth=width, min_curvature=least)
    raise NotImplementedError(f"no clipping rule for a derivative of shape {shape.name}")
