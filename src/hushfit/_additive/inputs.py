"""The axes that a table's columns offer: for curves, and on grids for interactions."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args, get_type_hints

import numpy as np

from hushfit._additive.knots import Sample, learn_knots
from hushfit._additive.roughness import Components, Process
from hushfit._additive.scores import indicator_sums
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._preprocess.learning import Learned
from hushfit._schema.columns import Boolean, Date, NumericColumn
from hushfit._schema.layout import Layout, Levels
from hushfit._schema.scales import scale_of
from hushfit._schema.splines import Buckets, Groups, Knots, Period, slots_of
from hushfit._utils.arrays import Floats


class Input(NamedTuple):
    """A curve. `directions` makes its components from the features."""

    components: Components
    directions: Floats


class Side(NamedTuple):
    """A column as one side of an interaction, scored in the `components` that `directions` make.

    `on_grid` gives its process with about so many points, within its range of `sizes`.
    """

    components: Components
    directions: Floats
    sizes: tuple[int, int]
    on_grid: Callable[[int], Process]


def varying_numbers(learned: Learned) -> dict[int, NumericColumn]:
    numbers = {k: c for k, c in enumerate(learned.columns) if isinstance(c, NumericColumn)}
    return {k: c for k, c in numbers.items() if scale_of(c).lower < scale_of(c).upper}


def curve_samples(
    allocator: BudgetAllocator, learned: Learned, columns: Mapping[int, NumericColumn], count: int
) -> dict[Knots, Sample]:
    found = learn_knots(allocator, columns, learned.distributions, count)
    names = allocator.header.names
    return {Knots(names[k], tuple(at.tolist())): sample for k, (at, sample) in found.items()}


def periods_of(names: tuple[str, ...], learned: Learned) -> list[Period]:
    dates = [names[k] for k, column in enumerate(learned.columns) if isinstance(column, Date)]
    return [Period(name, u) for name in dates for u in get_args(get_type_hints(Period)["unit"])]


def noisy_shares(
    allocator: BudgetAllocator,
    layout: Layout,
    axes: Sequence[Period | Buckets],
    rule: AllocationRule,
    purpose: str,
) -> tuple[list[Floats], float]:
    """Of the rows at each point of these encoded axes, and their noise."""
    places = [slots_of(layout)[axis,] for axis in axes]
    query = indicator_sums(allocator, layout.steps(), places)
    (shares,), noise_std = allocator.mean(query, allocator.share(rule, len(axes)), purpose)
    return [shares[at] for at in places], noise_std


def period_processes(
    allocator: BudgetAllocator, layout: Layout, periods: list[Period]
) -> Iterator[Process]:
    """Of the periods in which rows differ: dates with no time of day have one hour."""
    if not periods:
        return
    found, noise_std = noisy_shares(
        allocator, layout, periods, TUNING.periods, "hours, weekdays and months"
    )
    for period, own in zip(periods, found, strict=True):
        if own.sum() - own.max() > TUNING.evidence * noise_std * np.sqrt(len(own)):
            yield Process.on_period(period, np.maximum(own, max(noise_std, 1e-5)))


def pair_sides(
    names: tuple[str, ...],
    learned: Learned,
    layout: Layout,
    weights: Floats,
    curves: list[Process],
    samples: Mapping[Knots, Sample],
) -> Iterator[Side]:
    """`layout` holds the `curves` that can bend, and `weights` are a fit of it."""
    slots = slots_of(layout)
    lines = {names[reading.column]: slot for slot, reading in enumerate(layout.readings)}

    def placed(at: slice | int, values: Floats) -> Floats:
        directions = np.zeros((len(values), layout.dimension))
        directions[:, at] = values
        return directions

    def whole(process: Process, at: slice | int) -> Side:
        """With one slot, it has two values."""
        found = process.components()
        values = found.values if isinstance(at, slice) else np.sign(found.values[:, -1])
        return Side(found, placed(at, values), (len(process.gram),) * 2, lambda _: process)

    for curve in curves:
        axis = curve.axis
        if isinstance(axis, Knots) and (axis,) in slots:
            found, occupied = curve.components(), _occupied(curve, axis)
            size = len(occupied.knots)
            on_grid = functools.partial(_coarser, occupied, samples[axis])
            yield Side(found, placed(slots[axis,], found.values), (min(3, size), size), on_grid)
        else:
            yield whole(curve, slots[axis,] if (axis,) in slots else lines[axis.column])
    for slot, reading in enumerate(layout.readings):
        if isinstance(column := learned.columns[reading.column], Boolean):
            share = min(max(scale_of(column).mean, 0.01), 0.99)
            sample = Sample(np.array([0.0, 1.0]), np.array([1 - share, share]))
            yield whole(Process.on_knots(Knots(names[reading.column], (0.0, 1.0)), sample), slot)
    for category in layout.categories:
        index, levels, _, first = category
        if not levels:
            continue
        even = [1 / (len(levels) + 1)] * len(levels)
        shares = np.array(learned.indicator_shares.get(index, even)[: len(levels)])
        on_grid = functools.partial(_commonest, names[index], category, shares, weights[-1])
        found = on_grid(TUNING.pair_levels + 1).components()
        found.values[:, -1] *= found.shares[-1] > TUNING.least_other_levels
        common = np.argsort(-shares, kind="stable")[: TUNING.pair_levels]
        directions = np.zeros((len(found.values), layout.dimension))
        directions[:, first + common] = found.values[:, :-1] - found.values[:, -1:]
        directions[:, layout.intercept] = found.values[:, -1]
        yield Side(found, directions, (len(common) + 1, len(levels) + 1), on_grid)


def _commonest(name: str, category: Levels, shares: Floats, weights: Floats, size: int) -> Process:
    common = np.argsort(-shares, kind="stable")[: size - 1]
    axis = Groups(name, tuple(category.levels[k] for k in common))
    own = np.maximum(np.append(shares[common], 1 - shares[common].sum()), 1e-3)
    return Process.on_groups(axis, own / own.sum(), np.append(weights[category.first + common], 0))


def _occupied(curve: Process, axis: Knots) -> Knots:
    """Without the knots that hardly any rows are near, such as a far bound."""
    shares = curve.gram.sum(axis=1)
    knots = np.array(axis.knots)[shares > TUNING.least_knot_share * np.median(shares)]
    return Knots(axis.column, tuple(knots.tolist())) if len(knots) > 1 else axis


def _coarser(axis: Knots, sample: Sample, points: int) -> Process:
    """On the knots that are nearest to evenly spaced ranks."""
    ranks = sample.ranks(np.array(axis.knots), 1 / points)
    wanted = np.linspace(0.02, 0.98, points)[:, np.newaxis]
    chosen = np.unique(np.abs(ranks - wanted).argmin(axis=1))
    if points < len(axis.knots) and len(chosen) > 1:
        axis = Knots(axis.column, tuple(axis.knots[k] for k in chosen))
    return Process.on_knots(axis, sample)
