"""How large gradients and weights are likely to be. Defaults come from this; privacy does not."""

import dataclasses
import math

import numpy as np

from hushfit._budgeting.histograms import power_mean_of, significant
from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import AdditiveNoise
from hushfit._core.queries import Point, Preconditioner, Sizes
from hushfit._optim.problem import Problem
from hushfit.losses._facts import Derivative, Link
from hushfit.solvers._calibration import PILOT_SHARE, pilot_noise, precision

_SLOPE_EDGES = 2.0 ** np.arange(-30.0, 41.0)
_CLEAR = 4.0  # deviations of noise above which a bin counts
_WORTH_A_PILOT = 30.0  # rows for each deviation of noise
_USUAL_SLOPES = 3.0  # a slope of up to this many typical ones is not clipped on account of its row


@dataclasses.dataclass(frozen=True)
class ScaleEstimate:
    problem: Problem
    slope: float  # the size of a row's slope

    @property
    def entries(self) -> float:
        """Roughly how many features of a row are not zero."""
        design = self.problem.design
        if design.sparse:
            return min(design.dimension, max(1.0, design.typical_norm**2))
        return design.dimension - sum(group.stop - group.start - 1 for group in design.groups)

    @property
    def feature(self) -> float:
        """The size of a feature that is not zero."""
        return _moderate(self.problem.design.typical_norm / math.sqrt(self.entries))

    @property
    def reach(self) -> float:
        """A first guess at the distance from the start to the optimum."""
        loss, start = self.problem.objective.loss, self.problem.start
        facts = loss._facts
        if facts.derivative is Derivative.RADIAL:
            guess = self.problem.design.typical_norm
        elif not loss.is_margin:
            guess = max(1.0, float(np.linalg.norm(start)))
        elif facts.derivative is Derivative.LINEAR:
            guess = 0.6 * self.slope / self.feature
        else:
            margin = 1.8 if facts.link in (Link.LOGIT, Link.SOFTMAX) else 0.7
            margin *= self.problem.target_size if facts.link is Link.IDENTITY else 1.0
            guess = margin * math.sqrt(loss.outputs) / self.feature
        return _moderate(min(guess, self.span))

    @property
    def span(self) -> float:
        """No step need be longer. A hull's radius is far cheaper to find than its diameter."""
        return 2 * self.problem.objective.constraint.radius_bound(self.problem.start.size) or 1.0

    @property
    def directions(self) -> float:
        """A bound on the squared Gaussian width of the set, over its squared radius."""
        constraint, size = self.problem.objective.constraint, self.problem.start.size
        if constraint.is_polytope and not constraint.is_product:
            return min(size, 2 * math.log(2 * constraint.vertex_count(size)))
        return size

    def clip(self, order: float, signal: float) -> float:
        """In the L`order` norm. It widens as noise matters less, so that its bias vanishes."""
        return _moderate(self._clip(order, signal))

    def _clip(self, order: float, signal: float) -> float:
        loss, design = self.problem.objective.loss, self.problem.design
        if loss._facts.derivative is Derivative.RADIAL:
            return math.sqrt(design.dimension) if order == 1 else 1.0
        width = min(max(0.4 * signal**0.25, 0.7), 20.0)
        if order == math.inf:
            entry = 1.4 * self.slope * self.feature * width
            return min(entry, loss.slope_bound * design.largest_norm)
        terms = self.entries * min(loss.outputs, 2) if loss.is_margin else self.problem.start.size
        clip = min(self.slope * design.typical_norm * width, loss.slope_bound * design.largest_norm)
        return clip * math.sqrt(terms) if order == 1 else clip

    def row_norm(self, clip: float, order: int) -> tuple[float, float]:
        """The norm to which longer rows are weighted down, and the weight of a typical row.

        Unlike clipping, that does not lean toward the commoner class or the shorter tail.
        """
        loss, typical = self.problem.objective.loss, self.problem.design.typical_norm
        steepest = min(loss.slope_bound, _USUAL_SLOPES * self.slope)
        if order == 1:
            steepest *= math.sqrt(min(loss.outputs, 2))
            typical *= math.sqrt(self.entries)
        weight = max(clip / steepest / _moderate(typical), 0.5)
        return weight * _moderate(typical), min(weight, 1.0)

    def ball_radius(self, signal: float) -> float:
        """Of the L1 ball about the start that a solver uses when it is given no set."""
        most = 5 * math.sqrt(self.problem.start.size)
        return self.reach * min(max(0.5 * signal**0.25, 0.8), most)


def _moderate(size: float) -> float:
    """Declared or learned bounds can be absurd, and a fit must end all the same."""
    return min(max(size, 1e-60), 1e60)


def planned_pilot(problem: Problem, curator: Curator, *, wanted: bool) -> AdditiveNoise | None:
    """The noise for a pilot release of the slopes, if they are unbounded and it would show them."""
    loss = problem.objective.loss
    unknown = loss.is_margin and loss.slope_bound == math.inf
    if wanted and unknown and problem.rows * precision(curator, PILOT_SHARE) > _WORTH_A_PILOT:
        return pilot_noise(curator)
    return None


def estimate_scale(
    problem: Problem, curator: Curator, pilot: AdditiveNoise | None
) -> ScaleEstimate:
    loss = problem.objective.loss
    slope = 1.0 if loss.slope_bound == math.inf else 0.75 * loss.slope_bound
    if loss._facts.derivative in (Derivative.LINEAR, Derivative.CLIPPED_LINEAR):
        slope = min(problem.target_size, 0.8 * loss.slope_bound)
    if pilot is None:
        return ScaleEstimate(problem, slope)
    query = Sizes(
        Point(loss, problem.start), Preconditioner.identity(problem.design.steps), _SLOPE_EDGES
    )
    counts = curator.release(query, pilot, "slope sizes")
    clear = significant(counts.value, counts.deviation, _CLEAR)
    clear[[0, -1]] = 0.0  # rows that are fitted already, and those that overflow
    return ScaleEstimate(problem, power_mean_of(clear, _SLOPE_EDGES, 2.0) or slope)
