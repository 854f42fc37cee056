"""Shrunken effects for the levels that are too rare to be named.

Such a level is hashed to a bucket, so no name is released. The buckets are fitted after all other
terms, by one Newton step. A row is in one bucket of a column, so that step has far less noise than
a gradient of all the features.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hushfit._additive.inputs import noisy_shares
from hushfit._additive.noise import Forecast, Residuals, excess_variance
from hushfit._additive.scores import ScoreTest
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._preprocess.learning import Learned
from hushfit._schema.columns import Categorical
from hushfit._schema.layout import Layout
from hushfit._schema.splines import Buckets, slots_of
from hushfit._utils.arrays import Floats


class Counted(NamedTuple):
    """Noisy `counts` of the rows in each bucket, of which there are about `rows` in all."""

    axis: Buckets
    rows: float
    counts: Floats
    noise_std: float

    @property
    def level_size(self) -> float:
        """The mean over the rows of their level's size, which shows in how the counts vary."""
        squares = len(self.counts) * excess_variance(self.counts, self.noise_std**2)
        return max(squares / self.rows, 1.0)

    def shrinkage(self, sizes: Floats, signal: float, at: Residuals, noise_std: float) -> Floats:
        """What turns the summed residuals of a level's bucket into its effect's posterior mean."""
        others, slope = self.rows / len(self.counts), at.curvature**2 * signal
        variance = (sizes**2 + others * self.level_size) * slope + (sizes + others) * at.variance
        return sizes * at.curvature * signal / (variance + noise_std**2)


def unnamed_rows(names: tuple[str, ...], learned: Learned) -> dict[Buckets, float]:
    """Of the columns in which many rows have no named level."""
    found = {}
    for index, shares in learned.indicator_shares.items():
        unnamed = 1 - sum(shares)
        if isinstance(learned.columns[index], Categorical) and unnamed > TUNING.least_unnamed:
            rows = unnamed * learned.rows
            count = int(np.clip(rows / TUNING.bucket_rows, *TUNING.buckets_range))
            found[Buckets(names[index], count)] = rows
    return found


def worth_fitting(
    allocator: BudgetAllocator,
    layout: Layout,
    rows: dict[Buckets, float],
    forecast: Forecast,
    lines: Floats,
    seen: float,
) -> Iterator[Counted]:
    """Those whose levels are large enough to gain more than the other terms lose by their budget.
    An identifier's are not.

    `lines` are the variances of the plain features, and `seen` is their signal. Where that is weak,
    the effects of unnamed levels are likely to be weak too.
    """
    shares, noise_std = noisy_shares(allocator, layout, list(rows), TUNING.bucket_counts, "buckets")
    total, at = allocator.rows, forecast.residuals
    noise = total * forecast.count_noise * TUNING.score_clip * at.length
    noise *= math.sqrt(len(rows) / TUNING.buckets_share)
    signal, loss = TUNING.curve_signal[0] * forecast.signal, forecast.signal / forecast.snr**2
    seen = max(seen, TUNING.weakest * forecast.signal)
    # Unnamed levels may be all that matters, so they are doubted only where the others would pay.
    if (noticed := forecast.privacy_loss(lines, seen)) > TUNING.borne_loss * seen:
        signal, loss = TUNING.curve_signal[0] * seen, noticed
    for (axis, unnamed), own in zip(rows.items(), shares, strict=True):
        found = Counted(axis, unnamed, own * total, noise_std * total)
        size = np.array(found.level_size)
        explained = found.shrinkage(size, signal, at, noise) * size * at.curvature
        gain = explained * signal * unnamed / total
        if size > TUNING.least_level_size and gain > loss:
            yield found


def bucket_effects(
    columns: list[Counted], layout: Layout, test: ScoreTest
) -> Iterator[tuple[Buckets, Floats, Floats]]:
    """Each column's effects and the share of rows that inform each, if its levels evidently differ.

    The variance of its effects comes from the method of moments.
    """
    places = [slots_of(layout)[column.axis,] for column in columns]
    gradient, noise_std = test.summed_residuals(places)
    at = test.residuals
    for column, place in zip(columns, places, strict=True):
        sums, usual = -gradient[:, place], column.level_size
        load = column.rows / len(column.counts)
        excess = excess_variance(sums, noise_std**2 + load * at.variance)
        if signal := excess / (load * usual * at.curvature**2):
            trust = usual**2 / (usual**2 + column.noise_std**2)
            sizes = np.maximum(usual + trust * (column.counts - usual), 1.0)
            sizes = np.maximum(sizes, column.counts - TUNING.evidence * column.noise_std)
            effects = sums * column.shrinkage(sizes, signal, at, noise_std)
            # Clipped residuals need not have mean zero.
            mean = effects @ column.counts / column.rows
            shares = np.maximum(load + trust * (column.counts - load), 0.0)
            shares *= column.rows / test.allocator.rows / max(shares.sum(), 1.0)
            yield column.axis, effects - mean[:, np.newaxis], shares
