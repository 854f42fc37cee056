"""A column's distribution as noisy counts in bins, which are split until its spread is known.

All of it is post-processing.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple, Self

import numpy as np

from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import LARGEST_BOUND
from hushfit._utils.arrays import Flags, Floats, Integers

_FINEST = 1e-12  # of a number's size; float64 resolves little more
_SMALLEST = 1e-300
_NARROW = 0.005  # of a number's size
_POINTS = 8  # that stand for the rows of a bin
_STEPS = (np.arange(_POINTS) + 0.5) / _POINTS
_MOST_PIECES = 256


def just_below(value: Any) -> Any:
    """The edge that puts this value in the bin above it."""
    return np.nextafter(value, -np.inf)


def _between(lower: Any, upper: Any, steps: Any) -> Floats:
    """So far from one end to the other: on a log scale, unless the range reaches zero."""
    with np.errstate(all="ignore"):
        logarithmic = lower * np.expm1(steps * np.log1p((upper - lower) / lower))
    is_usable = ((lower > _SMALLEST) | (upper < -_SMALLEST)) & np.isfinite(logarithmic)
    return np.asarray(lower + np.where(is_usable, logarithmic, steps * (upper - lower)))


def _root_mean_square(values: Floats, shares: Floats) -> float:
    """Without overflow or underflow."""
    values = np.where(shares > 0, values, 0.0)
    largest = float(np.abs(values).max())
    return largest and largest * math.sqrt(shares @ (values / largest) ** 2)


def _moments(points: Floats, counts: Floats) -> tuple[float, float]:
    """The mean and standard deviation of rows of points, each row with its count."""
    shares = (counts / counts.sum() / _POINTS).repeat(_POINTS)
    # Taken round the commonest point, so that one value gets no spread from rounding.
    origin = points.flat[shares.argmax()]
    offsets = points.ravel() - origin
    shift = shares @ offsets
    return float(origin + shift), _root_mean_square(offsets - shift, shares)


def _with_total(counts: Floats, total: float, noise_std: float) -> Floats:
    """Non-negative counts with this positive total, from noisy ones.

    They are lowered by a standard error at least, or empty bins would keep half of their noise.
    """
    descending = np.sort(counts)[::-1]
    to_the_total = ((descending.cumsum() - total) / np.arange(1, len(counts) + 1)).max()
    shift = max(to_the_total, min(noise_std, descending[0] - noise_std))
    kept = np.maximum(counts - shift, 0)
    return np.asarray(kept * (total / kept.sum()))


def _before_a_gap(near: Floats, far: Floats, bridges: Flags, start: int, spread: float) -> int:
    """How many bins from `start` come before a gap, given how far out each begins and ends."""
    if start == len(near):
        return 0
    reached = np.maximum.accumulate(np.where(bridges & (far > 0), far, 0.0))
    reached = reached[start - 1 : -1]
    # In a long tail the gaps grow with the distance.
    widest = np.maximum(TUNING.outlier_gap * spread, TUNING.relative_gap * reached)
    gaps = near[start:] - reached > widest
    return [*gaps.tolist(), True].index(True)


class Body(NamedTuple):
    """A column without its outliers: the bins from `first` to `last`, winsorised to `lower` and
    `upper`. `least_spread` holds wherever in its bin each number lies.
    """

    first: int
    last: int
    lower: float
    upper: float
    mean: float
    spread: float
    least_spread: float


@dataclasses.dataclass(frozen=True)
class Distribution:
    """Bin k is (`edges[k]`, `edges[k + 1]`] and holds `counts[k]` rows, give or take `errors[k]`.

    A bin that is taken for empty has the count zero and an infinite error.
    """

    edges: Floats
    counts: Floats
    errors: Floats

    @classmethod
    def of(cls, edges: Floats, counts: Floats, errors: Floats) -> Self:
        """Merges each run of empty bins, and drops the runs at the ends."""
        occupied = counts > 0
        padded = np.concatenate([[False], occupied, [False]])
        beside = (padded[:-1] | padded[1:]).nonzero()[0]
        bins = beside[:-1]
        return cls(edges[beside], counts[bins], np.where(occupied[bins], errors[bins], np.inf))

    @classmethod
    def guessed(cls, edges: list[float], counts: list[float]) -> Self:
        """Just firm enough to be taken as likely until counts say otherwise."""
        sizes = np.array(counts, np.float64)
        return cls.of(np.array(edges), sizes, sizes / (1 + TUNING.likely))

    @functools.cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    @property
    def noise(self) -> float:
        """The least standard error of a count, as a share of the rows."""
        return float(self.errors.min()) / self.total

    @functools.cached_property
    def widths(self) -> Floats:
        """Zero for a bin that is as good as one value."""
        widths = self.edges[1:] - self.edges[:-1]
        is_wide = widths > np.maximum(_FINEST * np.abs(self.edges[1:]), _SMALLEST)
        return np.where(is_wide, widths, 0.0)

    @functools.cached_property
    def points(self) -> Floats:
        """For each bin, a row of values that stand for equal parts of its count.

        Tails thin out, so a light bin's rows are taken to lie in the part nearest to the median.
        """
        upper = self.edges[1:]
        lower = np.where(self.widths > 0, self.edges[:-1], upper)
        ranks = self.counts.cumsum()
        middle = ranks.searchsorted(self.total / 2)
        step = 1 - (ranks[middle] - self.total / 2) / self.counts[middle]
        median = _between(lower[middle], upper[middle], step)
        is_light = self.counts < TUNING.heavy_bin * self.total
        above, below = is_light & (lower > median), is_light & (upper < median)
        least = self.widths[middle]
        if self._has_spike:
            # Only the other rows tell how far its tails run.
            ends = np.maximum(upper - median, median - lower)
            order = np.argsort(ends)
            ranks = np.cumsum((self.counts * is_light)[order])
            least = ends[order][np.searchsorted(ranks, ranks[-1] / 2)]
        distances = np.maximum(np.where(above, lower - median, median - upper), least)
        lower = np.where(below, np.maximum(lower, upper - TUNING.tail_width * distances), lower)
        upper = np.where(above, np.minimum(upper, lower + TUNING.tail_width * distances), upper)
        return _between(lower[:, np.newaxis], upper[:, np.newaxis], _STEPS)

    def moments(self, lower: float, upper: float) -> tuple[float, float]:
        """The mean and standard deviation of the numbers, once clamped."""
        return _moments(np.clip(self.points, lower, upper), self.counts)

    def count_in(self, bins: slice | Integers) -> tuple[float, float]:
        """With its standard error."""
        counts = self.counts[bins]
        return float(counts.sum()), float(np.linalg.norm(self.errors[bins][counts > 0]))

    @functools.cached_property
    def body(self) -> Body:
        """Noise may have made up the outermost counts, which would rule the variance, so each tail
        is winsorised by as many rows as noise can feign. That vanishes with the noise.
        """
        first, last = ends = self._without_outliers()
        counts, points = self.counts[first : last + 1], self.points[first : last + 1]
        total = counts.sum()
        shares = counts / total
        feigned = (TUNING.evident * self.errors[k] / total * (self.widths[k] > 0) for k in ends)
        # What evidently lies beside a spike is all of its spread, so half of that is always kept.
        most = min(TUNING.most_winsorised, self._beside_spike(first, last) / total / 2 or 1)
        below, above = (min(max(share, _FINEST), most) for share in feigned)
        ranks = (shares / _POINTS).repeat(_POINTS).cumsum()
        places = ranks.searchsorted([below, 0.5, 1 - above])
        lower, _, upper = points.flat[places].tolist()
        low, middle, high = first + places // _POINTS
        bins = np.minimum(np.maximum(np.arange(first, last + 1), low), high)
        from_the_median = np.maximum(
            self.edges[bins] - self.edges[middle + 1], self.edges[middle] - self.edges[bins + 1]
        )
        least = _root_mean_square(np.maximum(from_the_median, 0), shares)
        moments = _moments(points.clip(lower, upper), counts)
        return Body(first, last, lower, upper, *moments, least)

    @property
    def commonest_share(self) -> float:
        """Of the rows, that hold the commonest single value."""
        return float((self.counts * (self.widths == 0)).max()) / self.total

    @property
    def _has_spike(self) -> bool:
        """Whether most rows hold one value, to a fraction of its size."""
        commonest = self.counts.argmax()
        is_narrow = self.widths[commonest] <= _NARROW * abs(self.edges[commonest + 1])
        return bool(is_narrow and self.counts[commonest] > (1 - TUNING.heavy_bin) * self.total)

    @functools.cached_property
    def spike(self) -> float | None:
        """The value that most rows hold, if any: the shortest decimal in its bin."""
        if not self._has_spike:
            return None
        commonest = int(self.counts.argmax())
        lower, upper = self.edges[commonest : commonest + 2].tolist()
        rounded = (float(f"{lower / 2 + upper / 2:.{digits}e}") for digits in range(16))
        return next((value for value in rounded if lower < value <= upper), upper) + 0.0

    def _beside_spike(self, first: int, last: int) -> float:
        """The rows of these bins that evidently differ from the spike, or else zero."""
        if (spike := self.spike) is None:
            return 0.0
        bins = np.arange(first, last + 1)
        reaches = np.maximum(self.edges[bins + 1] - spike, spike - self.edges[bins])
        count, error = self.count_in(bins[reaches > _NARROW * abs(spike) + _SMALLEST])
        return count * (count > TUNING.evident * error)

    @property
    def is_one_value(self) -> bool:
        """As far as the counts can tell. The last split leaves noise in the bins beside it."""
        body = self.body
        is_narrow = body.least_spread <= _MOST_PIECES * _FINEST * abs(body.mean)
        return self._has_spike and is_narrow and not self._beside_spike(body.first, body.last)

    def shifted(self, origin: float) -> Self:
        """Of the numbers plus `origin`. A bin that rounding would close keeps one value."""
        edges = np.clip(self.edges + origin, -LARGEST_BOUND, LARGEST_BOUND)
        for k in reversed(range(len(self.counts))):
            edges[k] = min(edges[k], just_below(edges[k + 1]))
        return dataclasses.replace(self, edges=edges)

    def _without_outliers(self) -> list[int]:
        """The first and last bins of all but the outliers.

        From the middle outward, a gap of many standard deviations ends the body, unless what lies
        beyond is evidently there, and is much of the column or most of what varies in it.
        """
        occupied = self.counts.nonzero()[0]
        points, counts = self.points[occupied], self.counts[occupied]
        left, right = (counts.cumsum() / self.total).searchsorted([1 / 3, 2 / 3]).tolist()
        starts, ends = self.edges[occupied], self.edges[occupied + 1]
        # A bin that noise may have made up does not bridge a gap.
        bridges = counts > TUNING.evident * self.errors[occupied]
        bridges[left : right + 1] = True
        while right - left + 1 < len(occupied):
            inner = counts[left : right + 1]
            mean, spread = _moments(points[left : right + 1], inner)
            spread += _SMALLEST + _FINEST * abs(mean)
            lower = mean - ends[::-1], mean - points[::-1, 0], bridges[::-1]
            down = _before_a_gap(*lower, len(counts) - left, spread)
            up = _before_a_gap(starts - mean, points[:, -1] - mean, bridges, right + 1, spread)
            if not down + up:
                most = min(inner.sum() - inner.max(), TUNING.most_outliers * self.total)
                down = self._is_no_outlier(occupied[:left], most)
                up = self._is_no_outlier(occupied[right + 1 :], most)
                if not down + up:
                    break
                if down and up:
                    # Beside a spike, the nearer side gives the spread by which to judge the other.
                    below, above = mean - points[left - 1, 0], points[right + 1, -1] - mean
                    down = int(below <= TUNING.outlier_gap * above)
                    up = int(above <= TUNING.outlier_gap * below or not down)
                bridges[left - down : left] = bridges[right + 1 : right + 1 + up] = True
            left, right = left - down, right + up
        return [int(occupied[left]), int(occupied[right])]

    def _is_no_outlier(self, bins: Integers, most: float) -> bool:
        count, error = self.count_in(bins)
        # A bin of one value is a 0 or 1 that was expected, or came of splitting a bin with rows.
        needed = TUNING.evident if self.widths[bins].any() else TUNING.likely
        return bool(count > max(most, needed * error))

    def clamped(self, lower: float, upper: float) -> Self:
        """The distribution of the numbers once clamped."""
        if self.edges[0] >= just_below(lower) and self.edges[-1] <= upper:
            return self
        tops = np.clip(self.edges[1:], lower, upper)
        bottoms = np.clip(self.edges[:-1], just_below(lower), just_below(upper))
        edges = np.union1d(bottoms, tops)
        bins = np.searchsorted(edges, tops) - 1
        variances = np.bincount(bins, np.where(self.counts > 0, self.errors**2, 0.0))
        counts = np.bincount(bins, self.counts).astype(np.float64)
        return self.of(edges, counts, np.sqrt(variances))

    def pieces(self, noise_std: float, most_tolerance: float = math.inf) -> Integers:
        """Into how many to split each bin, for a release with this noise.

        A bin is split while its width leaves the spread in doubt: into more pieces the further its
        count stands out of the noise. One with much of the column is split even if noise blurs it.
        """
        body, shares = self.body, self.counts / self.total
        tolerance = max(TUNING.tolerance_per_noise * noise_std / self.total, TUNING.least_tolerance)
        tolerance = min(tolerance, most_tolerance)
        doubts = np.sqrt(shares) * self.widths
        doubts[: body.first] = doubts[body.last + 1 :] = 0.0
        with np.errstate(all="ignore"):
            excess = doubts / (tolerance * body.least_spread)
            # Far values are outliers or not by whether the commonest bin is a single value.
            excess[(shares > 1 - TUNING.heavy_bin) & (self.widths > 0)] = np.inf
            scores = self.counts / noise_std
            pieces = np.fmin(np.minimum(np.sqrt(scores), scores / TUNING.evident), 2 * excess)
        blurred = np.minimum(TUNING.pieces * shares, scores / TUNING.blurred_piece)
        pieces = np.maximum(np.where(shares > TUNING.heavy_bin, blurred, 0), np.maximum(pieces, 1))
        return np.where(excess > 1, np.minimum(pieces, _MOST_PIECES), 1).astype(np.int64)


@dataclasses.dataclass(frozen=True)
class Split:
    """The bins of a distribution, each in so many `pieces`, for the next release to count."""

    known: Distribution
    pieces: Integers

    @classmethod
    def of(cls, known: Distribution, pieces: Integers, lower: float, upper: float) -> Self:
        """With an empty bin beside each end of the body, if that is within these bounds.

        It catches what lies just beyond, which must not be lost, nor taken to fill a wide gap.
        """
        first, last = known.body.first, known.body.last
        start, end = known.edges[[first, last + 1]]
        low, high = np.clip([2 * start - end, 2 * end - start], -LARGEST_BOUND, LARGEST_BOUND)
        places, edges = [], []
        if lower < low < start and (first == 0 or known.edges[first - 1] < low):
            places, edges = [first], [low]
        if end < high < upper and (last + 2 == len(known.edges) or high < known.edges[last + 2]):
            places, edges = [*places, last + 1], [*edges, high]
        counts, errors, more = known.counts.tolist(), known.errors.tolist(), pieces.tolist()
        for at in reversed(places):
            counts[at:at], errors[at:at], more[at:at] = [0.0], [math.inf], [1]
        wider = np.sort(np.append(known.edges, edges)), np.array(counts), np.array(errors)
        return cls(Distribution(*wider), np.array(more, np.int64))

    def beyond(self, counts: Floats) -> float:
        """Of a release, the count outside all the bins that were known to hold rows."""
        return float(counts[[0, -1]] @ (self.known.counts[[0, -1]] == 0))

    @functools.cached_property
    def _starts(self) -> Integers:
        return np.cumsum(self.pieces) - self.pieces

    @functools.cached_property
    def edges(self) -> Floats:
        bins = np.arange(len(self.pieces)).repeat(self.pieces)
        steps = (np.arange(len(bins)) - self._starts[bins]) / self.pieces[bins]
        edges = self.known.edges
        return np.append(_between(edges[bins], edges[bins + 1], steps), edges[-1])

    def counted(self, counts: Floats, noise_std: float) -> Distribution | None:
        """Each bin's old and new counts are averaged, and then shared out between its pieces.

        None if the numbers are not where they were thought to be.
        """
        known, pieces = self.known, self.pieces
        new, old = 1 / (pieces * noise_std**2), known.errors**-2.0
        errors = (new + old) ** -0.5
        totals = (np.add.reduceat(counts, self._starts) * new + known.counts * old) / (new + old)
        needed = np.where(known.counts > 0, TUNING.likely, TUNING.evident)
        totals = np.where(totals > needed * errors, totals, 0.0)
        if not totals.any() or 2 * self.beyond(totals) > totals.sum():
            return None
        found = totals.repeat(pieces)
        for k in np.flatnonzero((pieces > 1) & (totals > 0)):
            own = slice(self._starts[k], self._starts[k] + pieces[k])
            found[own] = _with_total(counts[own], totals[k], noise_std)
        errors = np.where(pieces > 1, noise_std, errors).repeat(pieces)
        return Distribution.of(self.edges, found, errors)
