"""Estimates and 95% intervals from one group's noisy sums. All of it is post-processing.

Sizes are in privacy units, whose weights are one at most. So a weighted sum's sampling variance is
at most that of as many whole rows, however a person's rows are correlated (Cauchy-Schwarz).
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from hushfit._core.queries.base import ONE
from hushfit._core.queries.grouped import MOMENT_WEIGHTS
from hushfit._descriptive.columns import Range
from hushfit._descriptive.settings import SETTINGS
from hushfit._preprocess.tuning import TUNING
from hushfit._utils.arrays import Floats

Z = float(ndtri(0.975))
# Laplace noise has longer tails. Widened by this, a normal interval holds 95% of one draw.
LAPLACE_WIDENING = math.log(20) / math.sqrt(2) / Z


class Interval(NamedTuple):
    """The estimate is NaN where noise hides it."""

    estimate: float
    lower: float
    upper: float

    def within(self, lower: float, upper: float) -> "Interval":
        return Interval(*np.clip(self, lower, upper).tolist())


UNKNOWN = Interval(math.nan, -math.inf, math.inf)


def _ratio(top: float, bottom: float, tt: float, tb: float, bb: float, z: float = Z) -> Interval:
    """Fieller's interval: each r for which top - r * bottom is within z standard errors of zero,
    its variance being tt - 2 r tb + r^2 bb.
    """
    a, b, c = bottom**2 - z**2 * bb, top * bottom - z**2 * tb, top**2 - z**2 * tt
    if bottom <= 0 or a <= 0:
        return UNKNOWN
    root = math.sqrt(max(b * b - a * c, 0.0))
    return Interval(
        top / bottom, min((b - root) / a, top / bottom), max((b + root) / a, top / bottom)
    )


def count_interval(count: float, noise_variance: float, total: float) -> Interval:
    """Each m that the count is near, for a binomial variance m (1 - m / total) and the noise."""
    count = max(count, 0.0)
    most = max(total, count, 1.0) + TUNING.sure * math.sqrt(
        noise_variance
    )  # the total is noisy too
    return _ratio(count, 1.0, noise_variance, -0.5, -1 / most).within(0, math.inf)


@dataclasses.dataclass(frozen=True)
class Histogram:
    """One column's counts in one group, the empty cells first.

    Each had noise of `variance`. They were then shifted alike to add up to the group's size, which
    all columns estimate together with `size_variance`: the generalised least-squares solution.
    """

    counts: Floats
    variance: float
    size_variance: float

    def _covariance(
        self, product: Floats | float, first: Floats | float, second: Floats | float
    ) -> Floats:
        """Of two weighted sums of the counts, from their weights' inner product and totals."""
        bins = len(self.counts)
        own = self.variance * (product - first * second / bins)
        return np.asarray(own + self.size_variance * first * second / bins**2)

    def variance_of(self, bins: int) -> float:
        """The noise in the sum of so many counts."""
        return float(self._covariance(bins, bins, bins))

    @property
    def present(self) -> float:
        return float(self.counts[1:].sum())

    @property
    def present_variance(self) -> float:
        return self.variance_of(len(self.counts) - 1)

    @property
    def is_evident(self) -> bool:
        """Whether the filled cells stand out of the noise."""
        return self.present > TUNING.evident * math.sqrt(self.present_variance)

    def share(self, index: int) -> Interval:
        """Of empty cells among all, or of another bin among the filled cells. Without noise this
        is Wilson's interval.
        """
        among = self.counts[1:] if index else self.counts
        total, bins = float(among.sum()), len(among)
        if total <= TUNING.evident * math.sqrt(self.variance_of(bins)):
            return UNKNOWN.within(0, 1)
        # A count outside its range is noise, and would make the binomial variance negative.
        count = min(max(float(self.counts[index]), 0.0), total)
        both = float(self._covariance(1, 1, bins)) - total / 2
        found = _ratio(count, total, self.variance_of(1), both, self.variance_of(bins) - total)
        return found.within(0, 1)

    def quantile(self, cuts: Floats, level: float, bounds: tuple[float, float]) -> Interval:
        """The interval ends at cuts whose ranks differ significantly from `level`, so it holds
        however the numbers lie within their bins.
        """
        if not (self.is_evident and len(cuts)):
            return UNKNOWN.within(*bounds)
        below = np.arange(1.0, len(cuts) + 1)
        above = len(cuts) + 1 - below
        total = below * (1 - level) - above * level
        noise = self._covariance(below * (1 - level) ** 2 + above * level**2, total, total)
        margin = Z * np.sqrt(noise + self.present * level * (1 - level))
        excess = np.cumsum(self.counts[1:-1]) - level * self.present
        # A number over the cut just below a value is that value at least.
        values = np.where(
            np.isin(np.nextafter(cuts, np.inf), cuts), np.nextafter(cuts, np.inf), cuts
        )
        values += 0.0  # not minus zero
        first = int(np.argmax(np.append(excess >= -margin, True)))
        last = len(cuts) - int(np.argmax(np.append((excess <= margin)[::-1], True)))
        lower = float(values[first - 1]) if first else -math.inf
        upper = float(values[last]) if last < len(cuts) else math.inf
        # Beyond the last cut a quantile is unknown, unless a declared bound clamps it there.
        left = values[0] if values[0] <= bounds[0] else math.nan
        right = values[-1] if values[-1] >= bounds[1] else math.nan
        estimate = float(np.interp(0.0, np.sort(excess), values, left, right))
        return Interval(estimate, lower, upper).within(lower, upper).within(*bounds)


def mean_and_sd(
    sums: Floats, deviation: float, histogram: Histogram, reach: Range, *, whole_rows: bool
) -> tuple[Interval, Interval]:
    """From one group's and column's entries of `GroupedMoments`, each with this noise."""
    size, size_variance = histogram.present, histogram.present_variance
    if not histogram.is_evident or size < 1.5:
        return UNKNOWN.within(*reach.bounds), UNKNOWN.within(0, math.inf)
    # All in radii and for each row. Rounding to the grid of the sums counts as noise.
    first, second, third, fourth, *clamped = (sums / MOMENT_WEIGHTS / size).tolist()
    errors = (np.hypot(deviation / size, 1 / ONE) / MOMENT_WEIGHTS).tolist()
    relative = size_variance / size**2
    z = float(stdtrit(max(size - 1, 1.0), 0.975))

    bessel = size / (size - 1) if whole_rows else 1.0
    variance = (second - first**2 + errors[0] ** 2) * bessel
    noise = bessel * math.sqrt(
        errors[1] ** 2 + (2 * first * errors[0]) ** 2 + (variance - first**2) ** 2 * relative
    )
    generous = min(max(variance, 0.0) + noise, bessel)
    mean = _ratio(first, 1.0, errors[0] ** 2 + generous / size, 0.0, relative, z)

    central = fourth - 4 * first * third + 6 * first**2 * second - 3 * first**4
    central = min(max(central, 0.0) + errors[3], (1 + abs(first)) ** 2 * generous)
    sampling = z * math.sqrt(max(central - max(variance, 0.0) ** 2, 2 * generous**2 / size) / size)
    # A sample that lacks the far rows understates both the variance and its error.
    skew = 1 + min(sampling / generous, 2.0)
    least = variance - math.hypot(Z * noise, sampling)
    most = max(variance, 0.0) + math.hypot(Z * noise, sampling * skew)

    _, centre, *bounds = reach.clipping
    radius, shifts = reach.clipping.radius, []
    for bound, declared, share, error in zip(
        bounds, reach.bounds, clamped, errors[4:], strict=True
    ):
        allowed = max(share, 0.0) + SETTINGS.unseen_rows * error
        # Clamped rows that show together, though in no one doubling, are spread over several.
        score = max(share / error, 0.0)
        beyond = bound * 2 ** min(score, TUNING.sure)
        if allowed * size > 0.5 and (reach.is_blind or score > TUNING.sure):
            beyond = math.inf
        beyond = min(beyond, max(abs(declared - centre) - bound, 0.0)) / radius
        shifts.append(allowed * beyond)
        most += allowed * beyond * (beyond + 2 * (bound / radius + abs(first)))

    mean = Interval(mean.estimate, mean.lower - shifts[0], mean.upper + shifts[1])
    is_hidden = variance < noise and TUNING.sure * deviation > 1  # or else one row would show
    spread = math.nan if is_hidden else math.sqrt(max(variance, 0.0))
    sd = Interval(spread, math.sqrt(max(least, 0.0)), math.sqrt(most))
    return (
        Interval(*(centre + radius * value for value in mean)).within(*reach.bounds),
        Interval(*(radius * value for value in sd)),
    )
