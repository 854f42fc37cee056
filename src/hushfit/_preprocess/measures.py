"""Learn the bounds, mean and spread of numbers, dates and booleans, at any magnitude."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import SURE
from hushfit._core.queries import GridCounts, Magnitudes
from hushfit._core.queries.histograms import MISSING_BIN, ZERO_BIN
from hushfit._preprocess.histograms import Extent, extent_of, share_one_size
from hushfit._preprocess.moments import moments_of
from hushfit._schema.columns import LARGEST_BOUND, Boolean, NumericColumn
from hushfit._schema.layout import ParseOptions, reading_of
from hushfit._utils.arrays import Floats


class Questions(NamedTuple):
    subject: str
    magnitudes: AllocationRule
    second_look: AllocationRule
    grid: AllocationRule
    closer_look: AllocationRule


FEATURES = Questions(
    "columns",
    AllocationRule(0.065, 0.16),
    AllocationRule(0.006, 0.03, 0.4),
    AllocationRule(0.08, 0.12, 0.4),
    AllocationRule(0.08, 0.03),
)
TARGET = Questions(
    "the target",
    AllocationRule(0.07, 0.4, 0.8),
    AllocationRule(0.01, 0.3, 0.8),
    AllocationRule(0.05, 0.2, 0.65),
    AllocationRule(0.06, 0.1, 0.8),
)
_POOLED = Questions(
    "all columns together",
    AllocationRule(0.01, 0.03),
    AllocationRule(0.002, 0.03),
    AllocationRule(0.01, 0.03),
    AllocationRule(0.02, 0.01),
)

_CLOSER_LOOKS, _MOST_FOR_CLOSER_LOOKS = 20, 0.15
_LOOSEST_BOUND = 512.0  # in spreads; beyond it a 16-bit cell would blur the column
_FEWEST_POOLED = 48
_NEAREST_BOUND, _FARTHEST_BOUND = 4.0, 64.0  # in spreads from the mean
_BOUND_GROWTH, _BOUND_POWER = 0.5, 0.5
_FINENESS, _FINENESS_POWER = 1.2, 0.75  # of a grid, against its noise
_FINEST_RANGE = 1e-12  # of a number's size; float64 resolves little more


@dataclasses.dataclass
class Estimate:
    """What is known so far of one column, or of several that are counted together."""

    readings: list[ParseOptions]
    declared: NumericColumn
    extent: Extent | None = None
    window: tuple[float, float] | None = None  # where to look next
    mean: float = 0.0
    spread: float = 0.0
    first_spread: float = 0.0
    empty: float = 0.0  # a noisy count of cells with no number, and its precision
    empty_precision: float = 0.0
    only_zeros: bool = False
    farthest: float = _FARTHEST_BOUND  # of a learned bound, in spreads from the mean

    def count_empty(self, count: float, deviation: float) -> None:
        self.empty_precision += deviation**-2
        self.empty += (float(count) - self.empty) * deviation**-2 / self.empty_precision

    @property
    def empty_deviation(self) -> float:
        return self.empty_precision**-0.5 if self.empty_precision else math.inf

    def sure_empty(self, deviations: float = SURE) -> float:
        return self.empty if self.empty > deviations * self.empty_deviation else 0.0

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """As declared."""
        if isinstance(self.declared, Boolean):
            return 0.0, 1.0
        return self.declared.lower, self.declared.upper  # type: ignore[return-value]

    @property
    def needs_moments(self) -> bool:
        return self.declared.mean is None or getattr(self.declared, "spread", 1.0) is None


def learn_measures(
    allocator: BudgetAllocator,
    columns: dict[int, NumericColumn],
    questions: Questions,
    *,
    bounded: bool = True,
) -> dict[int, Estimate]:
    """Unless `bounded`, no bounds are wanted, only the mean and spread."""
    estimates = {k: Estimate([reading_of(k, column)], column) for k, column in columns.items()}
    unknown = {
        index: estimate
        for index, estimate in estimates.items()
        if None in estimate.bounds and (bounded or estimate.needs_moments)
    }
    if pooled := _pool(allocator, list(unknown.values())) if questions is FEATURES else None:
        estimates.update(dict.fromkeys(unknown, pooled))
    else:
        _find_extents(allocator, list(unknown.values()), questions)
    if not (allocator.header.sparse and questions is FEATURES):
        _find_moments(allocator, [e for e in estimates.values() if e is not pooled], questions)
    # Noise multiplies a far value's error, so few rows call for near bounds.
    rows_per_noise = allocator.needed(AllocationRule(1.0, 1.0), max(1, len(estimates))) ** -0.5
    farthest = min(
        max(_BOUND_GROWTH * rows_per_noise**_BOUND_POWER, _NEAREST_BOUND), _FARTHEST_BOUND
    )
    for estimate in estimates.values():
        estimate.farthest = farthest
    return estimates


def _pool(allocator: BudgetAllocator, estimates: list[Estimate]) -> Estimate | None:
    """One scale for all columns: for a sparse matrix, or where it is all that can be afforded."""
    cost = allocator.needed(FEATURES.magnitudes, len(estimates))
    sparse = allocator.header.sparse
    if not estimates or not (sparse or (len(estimates) >= _FEWEST_POOLED and cost > 0.02)):
        return None
    pooled = Estimate([e.readings[0] for e in estimates], type(estimates[0].declared)())
    query = Magnitudes(pooled.readings, pooled=True)
    counts = allocator.ask(query, _POOLED.magnitudes, 1, f"sizes of {_POOLED.subject}")
    seen = counts.value[0], counts.deviation, allocator.rows, allocator.is_pure
    if not (sparse or cost > 6 * FEATURES.magnitudes.max_share or share_one_size(*seen)):
        return None
    pooled.extent = extent_of(*seen)
    _find_moments(allocator, [pooled], _POOLED)
    if sparse:
        # Only stored entries were counted, and centring would fill in the others.
        pooled.mean, pooled.spread = 0.0, math.hypot(pooled.mean, pooled.spread)
    return pooled


def _find_extents(
    allocator: BudgetAllocator, estimates: list[Estimate], questions: Questions
) -> None:
    """A column that shows nothing at first, often one of mostly zeros, gets a second look."""
    for question in (questions.magnitudes, questions.second_look):
        if not estimates:
            return
        query = Magnitudes([e.readings[0] for e in estimates], pooled=False)
        counts = allocator.ask(query, question, len(estimates), f"sizes of {questions.subject}")
        for estimate, histogram in zip(estimates, counts.value, strict=True):
            estimate.extent = extent_of(
                histogram, counts.deviation, allocator.rows, allocator.is_pure
            )
            estimate.count_empty(histogram[MISSING_BIN], counts.deviation)
            estimate.only_zeros = histogram[ZERO_BIN] > SURE * counts.deviation
        share = allocator.share(question, len(estimates)) / len(estimates)
        estimates = [e for e in estimates if e.extent is None]
        if estimates and allocator.share(questions.second_look, len(estimates)) < share * len(
            estimates
        ):
            return


def _window(estimate: Estimate) -> tuple[float, float] | None:
    lower, upper = estimate.bounds
    if (extent := estimate.extent) is not None:
        lower = extent.lower if lower is None else lower
        upper = extent.upper if upper is None else upper
    return (lower, upper) if lower is not None and upper is not None and lower < upper else None


def _find_moments(
    allocator: BudgetAllocator, estimates: Sequence[Estimate], questions: Questions
) -> None:
    """Count on a grid, and again on a finer one for the columns that fill too little of it."""
    for estimate in estimates:
        estimate.window = _window(estimate) if estimate.needs_moments else None
    spent = 0.0
    for look in range(1 + _CLOSER_LOOKS):
        if look == 2:
            _narrow_loose_bounds(allocator, estimates, questions)
        active = [(e, e.window) for e in estimates if e.window is not None]
        if not active or spent > _MOST_FOR_CLOSER_LOOKS:
            break
        question = questions.closer_look if look else questions.grid
        ample = allocator.share(question, len(active)) / allocator.needed(question, len(active))
        noise = question.target_noise / math.sqrt(ample)
        intervals = int(
            np.clip(
                2 ** round(math.log2(_FINENESS * noise**-_FINENESS_POWER)), 16 if look else 8, 256
            )
        )
        spent += allocator.share(question, len(active)) if look else 0.0
        readings = [reading for estimate, _ in active for reading in estimate.readings]
        lower, upper = zip(*(window for _, window in active), strict=True)
        query = GridCounts(readings, questions is _POOLED, lower, upper, intervals)
        counts = allocator.ask(
            query, question, len(active), f"mean and spread of {questions.subject}"
        )
        for (estimate, window), histogram in zip(active, counts.value, strict=True):
            _read_grid(estimate, window, histogram, counts.deviation, allocator.rows)
    for estimate in estimates:
        if estimate.window is not None:
            estimate.spread = estimate.first_spread


def _narrow_loose_bounds(
    allocator: BudgetAllocator, estimates: Sequence[Estimate], questions: Questions
) -> None:
    """Declared bounds that are far too wide would take more looks than learning the size does."""
    loose = [e for e in estimates if e.window is not None and e.extent is None]
    _find_extents(allocator, loose, questions)
    for estimate in loose:
        if estimate.window and (extent := estimate.extent):
            lower, upper = estimate.window
            if (lower := max(lower, extent.lower)) < (upper := min(upper, extent.upper)):
                estimate.window = lower, upper


def _read_grid(
    estimate: Estimate, window: tuple[float, float], counts: Floats, deviation: float, rows: float
) -> None:
    estimate.count_empty(counts[MISSING_BIN], deviation)
    present = rows - estimate.sure_empty(2.5)
    if isinstance(estimate.declared, Boolean):
        false, true = np.maximum(counts[[1, -1]], 0) + deviation / 4
        estimate.mean, estimate.window = float(true / (false + true)), None
        return
    estimate.mean, estimate.spread, closer = moments_of(counts[1:], deviation, present, *window)
    estimate.first_spread = estimate.first_spread or estimate.spread
    extent = estimate.extent
    if closer and extent and (closer[1] <= extent.tail > 0 or closer[0] >= extent.tail < 0):
        # The grid missed a thin tail that is known to be there, and that makes the spread.
        reach = abs(2 * extent.tail - estimate.mean)
        estimate.spread = max(estimate.spread, reach * math.sqrt(min(extent.tail_share, 0.25)))
        closer = None
    if closer and closer[1] - closer[0] < max(_FINEST_RANGE * abs(estimate.mean), 1e-300):
        # A constant, as far as can be told.
        estimate.spread, closer = estimate.first_spread, None
    estimate.window = closer


def _rounded(value: float, spread: float) -> float:
    """To the digits that matter beside the spread."""
    return round(value, 2 - math.floor(math.log10(spread)))


def completed(
    declared: NumericColumn, estimate: Estimate, *, bounded: bool = True
) -> NumericColumn:
    """The declared description, with what it leaves out filled in."""
    missing = estimate.sure_empty() > 0 if declared.missing is None else declared.missing
    if isinstance(declared, Boolean):
        share = round(estimate.mean, 4) if declared.mean is None else declared.mean
        return replace(declared, mean=share, missing=missing)
    lower: float | None = declared.lower  # type: ignore[assignment]
    upper: float | None = declared.upper  # type: ignore[assignment]
    spread = declared.spread or estimate.spread
    mean: float | None = declared.mean  # type: ignore[assignment]
    if not spread and lower is not None and upper is not None:
        spread = (upper - lower) / 2
    seen = bool(spread) and (estimate.extent is not None or mean is not None)
    spread = declared.spread or (_rounded(spread, spread) if spread else 1.0)
    if mean is None:
        mean = _rounded(estimate.mean, spread)
        mean = min(
            max(mean, -math.inf if lower is None else lower), math.inf if upper is None else upper
        )
    if bounded and declared.spread is None:
        lower = None if lower is None or mean - lower > _LOOSEST_BOUND * spread else lower
        upper = None if upper is None or upper - mean > _LOOSEST_BOUND * spread else upper
        seen = seen or (lower, upper) != (declared.lower, declared.upper)
    if bounded:
        extent = estimate.extent or Extent(mean, mean)
        below, above = (
            min(max(reach, _NEAREST_BOUND * spread), estimate.farthest * spread) * seen
            for reach in (mean - extent.lower, extent.upper - mean)
        )
        if lower is None:
            lower = min(mean, max(_rounded(mean - below, spread), -LARGEST_BOUND))
        if upper is None:
            upper = max(mean, min(_rounded(mean + above, spread), LARGEST_BOUND))
    return replace(declared, lower=lower, upper=upper, mean=mean, spread=spread, missing=missing)
