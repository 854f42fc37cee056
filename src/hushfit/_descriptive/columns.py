"""Choose the bins and bounds of each column, from noisy releases over all groups together."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtri

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import BinCounts
from hushfit._core.queries.grouped import Clipping, LevelBins, NumberBins
from hushfit._descriptive.settings import SETTINGS
from hushfit._preprocess import numeric
from hushfit._preprocess.categorical import LevelShares, in_order, learn_levels, learn_types
from hushfit._preprocess.declared import lacks_levels, needs_survey
from hushfit._preprocess.distribution import Distribution, just_below
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import LARGEST_BOUND, Boolean, Categorical, Column, Date, Numeric
from hushfit._schema.layout import ParseOptions, reading_of
from hushfit._utils.arrays import Floats


@dataclasses.dataclass(frozen=True)
class Number:
    """A column of numbers or dates, with its declared bounds and its rough distribution."""

    index: int
    column: Numeric | Date
    distribution: Distribution | None

    @property
    def reading(self) -> ParseOptions:
        return reading_of(self.index, self.column)

    @property
    def bounds(self) -> tuple[float, float]:
        return numeric.bounds_of(self.column)


def learn_columns(
    allocator: BudgetAllocator, declared: Mapping[int, Column | None], by: int | None
) -> tuple[dict[int, LevelBins], dict[int, Number]]:
    """The categories, among them `by` and the booleans, and the numbers."""
    unclear = {k: c for k, c in declared.items() if needs_survey(allocator.header, k, c)}
    types = learn_types(allocator, unclear, TUNING.types)
    columns = {k: types.columns.get(k, column) for k, column in declared.items()}
    for index, column in columns.items():
        if isinstance(column, Boolean):
            # Yes and no keep their spelling, where it can be learned.
            is_spelled = declared[index] is None and allocator.can_name_values
            columns[index] = Categorical(None if is_spelled else (False, True))

    measured = {
        k: replace(column, mean=None, spread=None)
        for k, column in columns.items()
        if isinstance(column, Numeric | Date)
    }
    estimates = numeric.learn_features(allocator, measured, {})
    numbers = {k: Number(k, column, estimates[k].distribution) for k, column in measured.items()}

    found = {k: types.levels.get(k, LevelShares()) for k, c in columns.items() if lacks_levels(c)}
    learn_levels(allocator, found, [k for k in found if k not in types.levels])
    levels = {k: c.levels or () for k, c in columns.items() if isinstance(c, Categorical)}
    for index, seen in found.items():
        commonest = sorted(seen.levels.items(), key=lambda level: -level[1])
        levels[index] = in_order(dict(commonest[: SETTINGS.most_groups if index == by else None]))
    return {k: LevelBins(k, named) for k, named in levels.items()}, numbers


@dataclasses.dataclass(frozen=True)
class Range:
    """Where a column is clamped. If `is_blind`, only one value was seen, which gives no scale."""

    clipping: Clipping
    bounds: tuple[float, float]
    is_blind: bool


def learn_ranges(
    allocator: BudgetAllocator, numbers: Mapping[int, Number], share: float
) -> dict[int, Range]:
    """Count each tail by doublings of the distance, and reach as far as rows are seen."""
    known = {k: (n, n.distribution) for k, n in numbers.items() if n.distribution}
    if not known:
        return {}
    distances = {k: _distances(found) for k, (_, found) in known.items()}
    cuts = [
        found.body.mean + np.append(-distances[k][::-1], distances[k])
        for k, (_, found) in known.items()
    ]
    query = BinCounts([number.reading for number, _ in known.values()], False, cuts)
    noisy = allocator.release(query, share, "tails of columns")
    histograms = np.split(noisy.value / noisy.deviation, query.starts[1:-1])
    ranges = {}
    for (index, (number, found)), scores in zip(known.items(), histograms, strict=True):
        centre, (lower, upper) = found.body.mean, number.bounds
        middle = 1 + len(distances[index])
        tails = scores[middle - 1 : 1 : -1], scores[middle + 1 : -1]
        down, up = (_doublings(tail, allocator.is_pure, found.is_one_value) for tail in tails)
        below, above = distances[index][[down, up]].tolist()
        if lower < upper:
            centre = min(max(centre, lower), upper)
            below, above = min(below, centre - lower), min(above, upper - centre)
            is_blind = found.is_one_value and not down + up
            clipping = Clipping(number.reading, centre, below, above)
            ranges[index] = Range(clipping, number.bounds, is_blind)
    return ranges


def _distances(found: Distribution) -> Floats:
    body = found.body
    spread = body.spread
    if found.is_one_value or not spread:
        spread = (abs(body.mean) or 1.0) / 2 ** (SETTINGS.doublings // 4)
    with np.errstate(over="ignore"):
        doubled = SETTINGS.nearest_bound * spread * 2.0 ** np.arange(SETTINGS.doublings + 1)
    return np.minimum(doubled, LARGEST_BOUND)


def _doublings(scores: Floats, is_laplace: bool, is_anywhere: bool) -> int:
    """How many bins of a tail are taken to hold rows, from their counts in standard errors.

    A tail is expected to go on where it was last seen, so a bin further out needs more evidence.
    """
    reached = 0
    for place, score in enumerate(scores):
        chance = SETTINGS.false_tail / SETTINGS.false_tail_decay ** (place - reached)
        chance = max(0.0 if is_anywhere and not reached else chance, SETTINGS.least_false_tail)
        if score > (-math.log(2 * chance) / math.sqrt(2) if is_laplace else -ndtri(chance)):
            reached = place + 1
    return reached


def quantile_bins(number: Number, reach: Range | None, rows_per_noise: float) -> NumberBins:
    """Bins of about equal counts, as many as balance their width against their summed noise.

    Each cut is a round number with a bin to itself, so that a tied quartile comes out exactly.
    """
    found = number.distribution
    if found is None:
        return NumberBins(number.reading, np.zeros(0))
    count = int(np.clip(rows_per_noise ** (2 / 3) / 2, SETTINGS.fewest_cuts, SETTINGS.most_cuts))
    points = found.points[found.counts > 0]
    masses = np.repeat(found.counts[found.counts > 0], points.shape[1])
    ranks = (np.cumsum(masses) - masses / 2) / masses.sum()
    inner = np.interp(np.arange(1, count) / count, ranks, points.ravel())
    edges = [float(edge) for edge in (found.edges[0], *inner, found.edges[-1])]
    values = np.array([_roundest(*edges[k : k + 2]) for k in range(count)])
    cuts = [values, just_below(values)]
    if reach is not None:
        _, centre, below, above = reach.clipping
        cuts.append(np.array([centre - below, centre + above]))
    return NumberBins(number.reading, np.unique(np.concatenate(cuts)))


def _roundest(lower: float, upper: float) -> float:
    """The number between these that has the fewest digits."""
    if lower <= 0 <= upper:
        return 0.0
    middle = lower / 2 + upper / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(15))
    return next((value for value in rounded if lower <= value <= upper), middle)
