"""Learn the levels of undeclared columns. Only the releases of schema learning see the rows."""

from collections.abc import Sequence

import numpy as np

from hushfit._additive.knots import Sample, learn_knots
from hushfit._additive.tuning import TUNING as KNOT_TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._preprocess.declared import declared_columns
from hushfit._preprocess.distribution import Distribution
from hushfit._preprocess.learning import learn_schema
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import Categorical, Column, Date, Ignore, Numeric, NumericColumn
from hushfit._schema.domain import Axis
from hushfit._schema.header import Header
from hushfit._schema.scales import reading_of, scale_of
from hushfit._schema.schema import Schema

BINS = 8
OTHER = "(other)"
CAUTION = 8.0  # see `BudgetAllocator`: a fault in the levels is a fault in every answer
_KNOTS = 12
_USUAL = 0.9  # of the rows
_RARE = 0.01  # of the rows; fewer unnamed cells than this get no level


def columns_to_learn(
    header: Header, axes: Sequence[Axis], places: Sequence[int]
) -> list[Column | None]:
    wanted = {place for axis, place in zip(axes, places, strict=True) if not axis.levels}
    columns = declared_columns(header, Schema({}))
    return [column if k in wanted else Ignore() for k, column in enumerate(columns)]


def learned_axes(
    allocator: BudgetAllocator, axes: Sequence[Axis], places: Sequence[int]
) -> tuple[Axis, ...]:
    learned = learn_schema(allocator, columns_to_learn(allocator.header, axes, places))
    spread_out = {
        k: column
        for k, found in learned.distributions.items()
        if isinstance(column := learned.columns[k], Numeric | Date)
        and found.widths[found.counts > TUNING.evident * found.errors].any()
    }
    noise_std = allocator.noise_std(KNOT_TUNING.knots, max(1, len(spread_out))) / allocator.rows
    samples = learn_knots(allocator, spread_out, learned.distributions, _KNOTS)

    def completed(axis: Axis, place: int) -> Axis:
        column = learned.columns[place]
        if isinstance(column, Categorical):
            named = column.levels or ()
            unnamed = 1 - sum(learned.indicator_shares.get(place, [])[: len(named)])
            # Two levels stay two, so that the column can be a classifier's target.
            has_other = len(named) > 2 and unnamed > _RARE and OTHER not in named
            return Axis(axis.name, named + (OTHER,) * has_other, rest=len(named))
        if not isinstance(column, NumericColumn):
            return axis if axis.levels else Axis(axis.name, (), rest=0)
        levels: Sequence[float] = []
        if place in samples:
            levels = _centres(samples[place][1], learned.distributions[place], noise_std)
        elif not isinstance(column, Numeric | Date):
            levels = [0.0, 1.0]
        elif found := learned.distributions.get(place):
            levels = found.points[(found.counts > 0) & (found.widths == 0), 0].tolist()
        reading = reading_of(place, column) if levels else None
        # Rounding loses little of a number that has two levels, or nearly always one value. Moving
        # that value to match noisy moments could separate a rare class.
        is_varied = len(levels) > 2 and learned.distributions[place].commonest_share < _USUAL
        scale = scale_of(column) if is_varied else None
        return Axis(axis.name, tuple(levels), rest=len(levels), reading=reading, scale=scale)

    return tuple(map(completed, axes, places))


def _centres(sample: Sample, found: Distribution, noise_std: float) -> list[float]:
    """The levels that leave the least root mean square error (Fisher 1958).

    Each is the mean of the numbers nearest to it, so rounding to them does not bias a slope. Each
    has more rows than noise is likely to give it, so a column of few values seldom gets others.
    """
    # Beyond what either release saw, a share is only noise.
    points = np.clip(np.clip(sample.points, *sample.extent), *found.points.flat[[0, -1]])
    seen = Sample.of(points, sample.shares)
    scaled = (seen.points - seen.points[0]) / (np.ptp(seen.points) or 1.0)
    mass, first, second = (np.append(0, np.cumsum(seen.shares * scaled**k)) for k in range(3))
    masses = mass - mass[:, None]
    costs = second - second[:, None] - (first - first[:, None]) ** 2 / np.maximum(masses, 1e-12)
    costs[masses < min(KNOT_TUNING.evidence * noise_std, mass[-1])] = np.inf
    np.fill_diagonal(costs, 0.0)  # a level may go unused
    best, choices = costs[0], []
    for _ in range(min(BINS, len(scaled)) - 1):
        options = best[:, None] + costs
        choices.append(options.argmin(axis=0))
        best = options.min(axis=0)
    cuts = [len(scaled)]
    for choice in reversed(choices):
        cuts.insert(0, choice[cuts[0]])
    centres = []
    for points, shares in zip(
        *(np.split(a, sorted({*cuts} - {0, len(scaled)})) for a in seen[:2]), strict=True
    ):
        is_spike = shares.max() > 0.9 * shares.sum()
        centres.append(points[shares.argmax()] if is_spike else np.average(points, weights=shares))
    return list(map(float, centres))
