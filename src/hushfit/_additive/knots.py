"""Place the knots of each number from noisy counts.

Knots are round numbers near quantiles. Rows that equal a knot are counted apart, which finds
spikes and the values of a number that has few.
"""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import BinCounts
from hushfit._preprocess.distribution import Distribution, just_below
from hushfit._schema.columns import NumericColumn
from hushfit._schema.scales import Scale, reading_of, scale_of
from hushfit._utils.arrays import Floats

_STEPS = (np.arange(8) + 0.5) / 8  # where the points lie that stand for the rows of an interval


class Sample(NamedTuple):
    """A noisy distribution, as increasing points and the share of all rows at each."""

    points: Floats
    shares: Floats
    extent: tuple[float, float] = (-math.inf, math.inf)  # beyond it, no rows could be seen

    @classmethod
    def of(cls, points: Floats, shares: Floats) -> "Sample":
        distinct, places = np.unique(points, return_inverse=True)
        totals = np.bincount(places.ravel(), shares.ravel()).astype(np.float64)
        return cls(distinct[totals > 0], totals[totals > 0])

    def ranks(self, values: Floats, most: float) -> Floats:
        """From 0 to 1, with no point counting for more than the share `most`."""
        shares = np.minimum(self.shares, most)
        middles = (np.cumsum(shares) - shares / 2) / shares.sum()
        return np.asarray(np.interp(values, self.points, middles))


def learn_knots(
    allocator: BudgetAllocator,
    columns: Mapping[int, NumericColumn],
    known: Mapping[int, Distribution],
    count: int,
) -> dict[int, tuple[Floats, Sample]]:
    """Up to `count` knots between each column's bounds, and the bounds themselves."""
    if not columns:
        return {}
    scales = {k: scale_of(column) for k, column in columns.items()}
    samples = {k: _first_sample(scale, known.get(k)) for k, scale in scales.items()}
    readings = [reading_of(k, column) for k, column in columns.items()]
    has_time = allocator.needed(TUNING.knots, len(columns)) < 4 * TUNING.knots.max_share
    for _ in range(1 + (has_time or not known.keys() >= columns.keys())):
        knots = {k: _proposed(samples[k], scales[k], count) for k in columns}
        cuts = [np.column_stack([just_below(at), at]).ravel() for at in knots.values()]
        query = BinCounts(readings, False, cuts)
        counts, noise_std = allocator.ask(query, TUNING.knots, len(columns), "knots")
        for k, own in zip(columns, np.split(counts, query.starts[1:-1]), strict=True):
            knots[k], own = _without_idle_knots(knots[k], own, noise_std)
            samples[k] = _counted(knots[k], own / allocator.rows, noise_std / allocator.rows)
    return {k: (knots[k], samples[k]) for k in columns}


def _first_sample(scale: Scale, known: Distribution | None) -> Sample:
    if known is None:
        steps = np.linspace(-3, 3, 61)
        points, shares = scale.mean + scale.spread * np.sinh(steps), 1 / np.cosh(steps) ** 2
    else:
        points = known.points
        shares = np.broadcast_to(known.counts[:, np.newaxis], points.shape)
    return Sample.of(np.clip(points, scale.lower, scale.upper), shares / shares.sum())


def _proposed(sample: Sample, scale: Scale, count: int) -> Floats:
    """A spike is a knot, and leaves the other knots to the other rows. Tails get a few more."""
    # Knots where no rows were seen would let the curve run on there.
    seen = (sample.extent[0] <= sample.points) & (sample.points <= sample.extent[1])
    sample = Sample(sample.points[seen], sample.shares[seen])
    is_clamped = (sample.points == scale.lower) | (sample.points == scale.upper)
    is_spike = (sample.shares > 1 / count) | is_clamped
    spikes = sample.points[is_spike & ~is_clamped]
    even = (np.arange(count - len(spikes)) + 0.5) / max(1, count - len(spikes))
    ranks = (even + np.sin(even * math.pi / 2) ** 2) / 2
    rounded = []
    if len(ranks) > 1 and np.count_nonzero(~is_spike) > 1:
        rest = Sample(sample.points[~is_spike], sample.shares[~is_spike])
        quantiles = np.interp(ranks, rest.ranks(rest.points, 1.0), rest.points).tolist()
        middles = [(left + right) / 2 for left, right in itertools.pairwise(quantiles)]
        edges = [2 * quantiles[0] - middles[0], *middles, 2 * quantiles[-1] - middles[-1]]
        rounded = list(map(_roundest, edges[:-1], quantiles, edges[1:]))
    knots = np.unique(np.clip([*spikes, *rounded], scale.lower, scale.upper))
    least = 1e-9 * max(scale.spread, abs(scale.lower), abs(scale.upper))
    apart = (np.diff(knots, prepend=scale.lower) > least) & (knots < scale.upper - least)
    return np.array([scale.lower, *knots[apart] + 0.0, scale.upper])  # with no negative zero


def _roundest(lower: float, near: float, upper: float) -> float:
    """The number with the fewest digits between these two, or of several the nearest."""
    if not lower < upper:
        return near
    first = -math.ceil(math.log10(upper - lower)) - 1
    for digits in range(first, min(first + 3, 300)):
        # In integers, so that a decimal is rounded once.
        over, under = 10 ** max(-digits, 0), 10 ** max(digits, 0)
        nearest = round(near / over * under)
        for steps in (nearest, nearest - 1, nearest + 1):
            if lower <= (option := steps * over / under) <= upper:
                return float(option)
    return near


def _without_idle_knots(knots: Floats, counts: Floats, noise_std: float) -> tuple[Floats, Floats]:
    """Drop the knots between two spikes if no rows are evident there, and noise could hide far
    fewer than either spike has. `counts` are in the order of `_counted`'s shares.
    """
    kept, counts = np.ones(len(counts), bool), counts.copy()
    spikes = 2 + 2 * np.flatnonzero(counts[2::2] > 4 * TUNING.evidence * noise_std)
    for left, right in itertools.pairwise(spikes):
        between = counts[left + 1 : right]
        hidden = TUNING.evidence * noise_std * math.sqrt(len(between))
        if len(between) > 1 and between.sum() < hidden < counts[[left, right]].min() / 4:
            counts[left + 1], kept[left + 2 : right] = 0.0, False
    return knots[kept[2::2]], counts[kept]


def _counted(knots: Floats, shares: Floats, noise_std: float) -> Sample:
    """`shares`: of empty cells, below the first knot, at it, between it and the next, and so on."""
    at, between = shares[2::2].copy(), shares[3:-1:2].copy()
    at[[0, -1]] += shares[[1, -1]]
    faint = at * (at < TUNING.evidence * noise_std)
    between += (faint[:-1] + faint[1:]) / 2
    # Too small a share would make the solver's steps too long.
    between = np.maximum(between, max(noise_std / 2, 1e-5))
    inside = knots[:-1, np.newaxis] + np.outer(np.diff(knots), _STEPS)
    found = np.append(at - faint, np.repeat(between / len(_STEPS), len(_STEPS)))
    present = 1 - min(shares[0], 0.99) * (shares[0] > TUNING.evidence * noise_std)
    sample = Sample.of(np.append(knots, inside), found * present / found.sum())
    # The inner knots are quantiles, so only the intervals that reach a bound may be empty.
    is_seen = shares[[3, -3]] > TUNING.evidence * noise_std
    is_seen |= (at > faint)[[0, -1]] | (len(knots) < 4)
    lower, upper = np.where(is_seen, knots[[0, -1]], knots[[1, -2]])
    return sample._replace(extent=(lower, upper))
