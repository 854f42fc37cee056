"""One additive fit: place knots, score the curves, solve, and add interactions.

Every step is a release of the one Gaussian or pure stage, sized after those before it.
"""

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

import numpy as np

from hushfit._additive import buckets, inputs, selection
from hushfit._additive.coordinates import MappedCurator
from hushfit._additive.grids import Grid, backfit
from hushfit._additive.knots import Sample
from hushfit._additive.noise import Forecast
from hushfit._additive.pilot import pilot_weights
from hushfit._additive.roughness import Components, Process
from hushfit._additive.scores import ScoreTest
from hushfit._additive.selection import Candidate, Pair
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.queries import MOST_MIXED_FEATURES, Point
from hushfit._optim.problem import Problem
from hushfit._pipeline.fit import Prepared
from hushfit._preprocess.checks import warn_of_unnamed_levels
from hushfit._schema.columns import Boolean
from hushfit._schema.layout import Layout
from hushfit._schema.splines import Axis, Buckets, Knots, Period, Spline, slots_of
from hushfit._utils.arrays import Floats, Integers
from hushfit._utils.deferred_warnings import warn
from hushfit.losses._facts import Link
from hushfit.penalties import L2
from hushfit.solvers import Auto


class Solution(NamedTuple):
    """`weights` are for the slots of `layout`, and `shares` say how many rows inform each.

    `noise` is the rough standard error of a weight that all rows inform. `occupied` has, for each
    column with knots, the first and last of them that rows were seen near. The rows of `moves` are
    changes of the weights that raise the loss about equally, and independently. They are known
    only for a table that is dense and not too wide.
    """

    layout: Layout
    weights: Floats
    shares: Floats
    noise: float
    occupied: dict[str, Integers]
    moves: Floats | None


class AdditiveFit:
    """It begins from the linear model's `problem`, whose terms it always keeps."""

    def __init__(self, prepared: Prepared, problem: Problem, monotone: Collection[str]) -> None:
        self._prepared, self._problem, self._monotone = prepared, problem, monotone
        self._curator, self._learned = prepared.curator, prepared.learned
        self._plain = self._layout = prepared.layout
        self._allocator = BudgetAllocator(self._curator, problem.rows)
        self._names = self._curator.header.names
        self._columns = dict(zip(self._names, enumerate(self._learned.columns), strict=False))
        self._forecast = Forecast(problem, self._allocator)
        self._samples: dict[Knots, Sample] = {}
        self._processes: list[Process] = []
        self._curves: list[Components] = []

    def solve(self) -> Solution:
        found = self._solution()
        hashed = {axis.column for axis, *_ in slots_of(found.layout) if isinstance(axis, Buckets)}
        others = dict(column for name, column in self._columns.items() if name not in hashed)
        coverage = {k: share for k, share in self._learned.coverage.items() if k in others}
        warn_of_unnamed_levels(self._allocator, others, coverage)
        return found

    def _solution(self) -> Solution:
        if self._curator.header.sparse:
            warn("a sparse matrix gets no curves, so the model is linear; pass a dense table")
            return self._fitted([])
        if TUNING.probe_snr[0] < self._forecast.snr < TUNING.probe_snr[1]:
            test = self._test(self._problem.start, self._allocator)
            self._forecast.doubt(test.linear_signal(self._problem.design, self._plain_shares()))
        if self._forecast.snr < TUNING.curves_snr:
            return self._fitted([])
        pilot = None
        if self._forecast.snr > TUNING.scores_snr:
            pilot = pilot_weights(self._problem, self._curator)
        crowded = self._crowded_columns(pilot)
        with self._curator.filter.limited_to(1 - TUNING.buckets_share * bool(crowded)):
            found = self._with_curves(pilot)
        return self._with_buckets(found, crowded) if crowded else found

    def _crowded_columns(self, pilot: Floats | None) -> list[buckets.Counted]:
        if not (unnamed := buckets.unnamed_rows(self._names, self._learned)):
            return []
        self._encode([(axis,) for axis in unnamed])
        lines, forecast = self._plain_shares(), self._forecast
        seen = forecast.signal
        if pilot is not None:
            seen = min(seen, np.mean(pilot**2, axis=0) @ (lines * self._problem.design.penalised))
        found = buckets.worth_fitting(self._allocator, self._layout, unnamed, forecast, lines, seen)
        return list(found)

    def _with_curves(self, pilot: Floats | None) -> Solution:
        if (terms := self._chosen_curves(pilot)) is None:
            return self._fitted([])
        sides = len(self._plain.readings) + len(self._plain.categories)
        sides += sum(isinstance(process.axis, Period) for process in self._processes)
        seeks_pairs = self._forecast.snr > TUNING.pairs_snr and sides > 1
        with self._curator.filter.limited_to(1 - TUNING.pairs_share * seeks_pairs):
            found = self._fitted(selection.worthwhile(terms, self._forecast))
        return self._with_pairs(found) if seeks_pairs else found

    def _chosen_curves(self, pilot: Floats | None) -> list[Candidate] | None:
        """None if the model has no room for any."""
        learned, forecast = self._learned, self._forecast
        numbers = inputs.varying_numbers(learned)
        numbers = {k: column for k, column in numbers.items() if not isinstance(column, Boolean)}
        periods = inputs.periods_of(self._names, learned)
        periods = [period for period in periods if period.column not in self._monotone]
        room = MOST_MIXED_FEATURES - self._plain.dimension - 24 * len(periods)
        count = np.clip(TUNING.knot_count / forecast.count_noise ** (1 / 3), *TUNING.knots_range)
        count = min(int(count), room // max(1, len(numbers)) - 2)
        if count < TUNING.knots_range[0]:
            warn(
                f"curves would give the model over {MOST_MIXED_FEATURES:,} features, so it is "
                "linear; drop some columns, or group their levels"
            )
            return None
        self._samples = inputs.curve_samples(self._allocator, learned, numbers, count)
        processes = [Process.on_knots(axis, sample) for axis, sample in self._samples.items()]
        curves = [process.components(beside_line=True) for process in processes]
        curves = [curve for curve in curves if len(curve.values)]  # two values make only a line
        if pilot is not None or periods:
            self._encode([*(curve.axes for curve in curves), *((period,) for period in periods)])
        cycles = list(inputs.period_processes(self._allocator, self._layout, periods))
        curves += [process.components() for process in cycles]
        self._processes, self._curves = processes + cycles, curves
        if pilot is None:
            return selection.unscored_curves(curves, forecast)
        placed = [inputs.Input(curve, self._directions(curve)) for curve in curves]
        test = self._test(self._padded(pilot), self._allocator).measured()
        forecast.residuals = test.residuals
        return selection.scored_curves(placed, test, forecast)

    def _encode(self, terms: Sequence[tuple[Axis, ...]]) -> None:
        if list(terms) != list(slots_of(self._layout)):
            self._layout = self._extended(terms)
            self._curator.encode(self._layout, self._prepared.target)

    def _extended(self, terms: Sequence[tuple[Axis, ...]]) -> Layout:
        return self._plain.extended(*(Spline(axes, self._columns) for axes in terms))

    def _padded(self, plain: Floats, width: int | None = None) -> Floats:
        return np.pad(plain, [(0, 0), (0, (width or self._layout.dimension) - plain.shape[1])])

    def _directions(self, term: Components) -> Floats:
        """Its components, as combinations of the encoded features."""
        directions = np.zeros((len(term.values), self._layout.dimension))
        directions[:, slots_of(self._layout)[term.axes]] = term.values
        return directions

    def _test(self, weights: Floats, allocator: BudgetAllocator) -> ScoreTest:
        point = Point(self._problem.objective.loss, weights)
        return ScoreTest(allocator, point, self._layout.steps(), self._forecast.residuals)

    def _with_pairs(self, found: Solution) -> Solution:
        if not (pairs := self._chosen_pairs(found)):
            return found
        test = self._test(found.weights, self._allocator)
        noise_std = self._forecast.count_noise * test.term_clip * math.sqrt(len(pairs))
        grids = [Grid(pair, noise_std, test) for pair in pairs]
        self._encode([*slots_of(found.layout), *(grid.components.axes for grid in grids)])
        places = [slots_of(self._layout)[grid.components.axes] for grid in grids]
        is_log = self._problem.objective.loss._facts.link is Link.LOG
        with self._curator.filter.limited_to(1 - TUNING.intercept_share * is_log):
            backfit(grids, places, self._test(self._padded(found.weights), self._allocator))
        least = TUNING.negligible * self._forecast.signal
        grids = [grid for grid in grids if grid.gain > least]
        weights = self._padded(found.weights)
        for grid in grids:
            weights[:, slots_of(self._layout)[grid.components.axes]] = grid.effects
        if is_log and (slot := self._layout.intercept) is not None:
            # Clipping skewed residuals has lowered the mean prediction.
            for share in [self._allocator.left / 2] * 2:
                test = self._test(weights.copy(), self._allocator)
                weights[0, slot] += test.log_intercept_step(slot, share)
        return found._replace(
            layout=self._extended([*slots_of(found.layout), *(g.components.axes for g in grids)]),
            weights=np.hstack([weights[:, : found.layout.dimension], *(g.effects for g in grids)]),
            shares=np.concatenate([found.shares, *(grid.components.shares for grid in grids)]),
        )

    def _chosen_pairs(self, found: Solution) -> list[Pair]:
        """By their scores at the main effects. A curve that was left out may still interact."""
        fitted = list(slots_of(found.layout))
        self._encode([*fitted, *(curve.axes for curve in self._curves if curve.axes not in fitted)])
        weights = self._padded(found.weights)
        test = self._test(weights, self._allocator).measured()
        self._forecast.residuals = test.residuals
        offered = inputs.pair_sides(
            self._names, self._learned, self._layout, weights, self._processes, self._samples
        )
        sides = [
            side
            for side in offered
            if len(side.directions) and side.components.axes[0].column not in self._monotone
        ]
        sides.sort(key=lambda side: -self._strength(side, weights))
        return selection.scored_pairs(sides[: TUNING.most_pair_inputs], test, self._forecast)

    def _strength(self, side: inputs.Side, weights: Floats) -> float:
        """The rough variance of its column's main effect, since strong columns interact most."""
        index = self._columns[side.components.axes[0].column][0]
        slots = [feature.slot for feature in self._layout.features if feature.column == index]
        return float(np.mean(weights[:, slots] ** 2))

    def _fitted(self, terms: list[Candidate]) -> Solution:
        self._encode([term.components.axes for term in terms])
        noise = math.sqrt(self._forecast.error(sum(np.count_nonzero(t.signals) for t in terms)))
        shares = np.concatenate([self._plain_shares(), *(t.components.shares for t in terms)])
        occupied = {
            axis.column: np.searchsorted(axis.knots[:-1], sample.extent)
            for axis, sample in self._samples.items()
        }
        weights, moves = self._solved(terms)
        if moves is not None:
            # A constraint may need a shape that the fitted components cannot make.
            constrained = [t for t in terms if t.components.axes[0].column in self._monotone]
            unused = (self._directions(t.components)[t.signals == 0] for t in constrained)
            moves = np.vstack([moves, *unused])
        return Solution(self._layout, weights, shares, noise, occupied, moves)

    def _with_buckets(self, found: Solution, crowded: list[buckets.Counted]) -> Solution:
        terms = list(slots_of(found.layout))
        self._encode([*terms, *((column.axis,) for column in crowded)])
        allocator = BudgetAllocator(self._curator, self._problem.rows)
        test = self._test(self._padded(found.weights), allocator).measured()
        weights, shares = found.weights, found.shares
        for axis, effects, own in buckets.bucket_effects(crowded, self._layout, test):
            terms.append((axis,))
            weights, shares = np.hstack([weights, effects]), np.append(shares, own)
        return found._replace(layout=self._extended(terms), weights=weights, shares=shares)

    def _plain_shares(self) -> Floats:
        shares = np.ones(self._plain.dimension)
        for group in self._plain.groups:
            shares[group] = 1 / max(2, group.stop - group.start)
        means = self._problem.design.means
        return shares if means is None else np.where(means > 0, means, shares)

    def _solved(self, terms: list[Candidate]) -> tuple[Floats, Floats | None]:
        """The weights, and the `moves` of a solution.

        The solver's prior is the same for all weights, so a component is scaled by its own, but to
        no more than a few lines.
        """
        problem, design = self._problem, self._problem.design
        can_map = not design.sparse and design.dimension <= MOST_MIXED_FEATURES
        if not (slots_of(self._layout) or (self._monotone and can_map)):
            return Auto()._solve(problem, self._curator), None
        linear = self._forecast.signal / max(1.0, design.typical_norm**2 - 1)
        blocks, variances = [self._padded(np.eye(design.dimension))], [np.empty(0)]
        for components, signals in terms:
            variances.append(np.minimum(signals[signals > 0] / linear, TUNING.widest_component))
            roots = np.sqrt(variances[-1])[:, np.newaxis]
            blocks.append(self._directions(components)[signals > 0] * roots)
        matrix = np.vstack(blocks)
        if terms:
            problem = self._widened(np.concatenate(variances), linear)
        curator = MappedCurator(self._curator, matrix, self._layout.steps(), problem.rows)
        return Auto()._solve(problem, cast(Curator, curator)) @ matrix, curator.whitening

    def _widened(self, added: Floats, prior: float) -> Problem:
        """With centred features of the `added` variances, and a ridge for weights of this prior."""
        problem, design, residuals = self._problem, self._problem.design, self._forecast.residuals
        design = dataclasses.replace(
            design,
            steps=np.append(design.steps, np.full(len(added), design.steps[design.intercept])),
            typical_norm=math.sqrt(design.typical_norm**2 + added.sum()),
            largest_norm=math.inf,
            means=None if design.means is None else np.append(design.means, 0 * added),
            variances=np.append(np.ones(design.dimension), added),
            effects=None if design.effects is None else np.append(design.effects, 1 + 0 * added),
        )
        ridge = TUNING.ridge * residuals.variance / (residuals.curvature * prior * problem.rows)
        return dataclasses.replace(
            problem,
            objective=dataclasses.replace(problem.objective, penalty=L2(ridge)),
            design=design,
            start=self._padded(problem.start, design.dimension),
        )
