"""One additive fit: place knots, score the curves, solve, and add interactions.

Every step is a release of the one Gaussian or pure stage, sized after those before it.
"""

import dataclasses
import math
from collections.abc import Collection
from typing import NamedTuple, cast

import numpy as np

from hushfit._additive import buckets, inputs, selection
from hushfit._additive.coordinates import MappedCurator
from hushfit._additive.grids import Grid, backfit, log_intercept_shift
from hushfit._additive.knots import Sample
from hushfit._additive.layouts import Layouts, Terms, transferred
from hushfit._additive.noise import Forecast
from hushfit._additive.pilot import pilot_fit
from hushfit._additive.roughness import Components, Process
from hushfit._additive.scores import ScoreTest
from hushfit._additive.selection import Candidate, Pair
from hushfit._additive.thinning import chosen_thinning
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.queries import MOST_MIXED_FEATURES, Point
from hushfit._core.queries.grids import Placement
from hushfit._optim.problem import Problem
from hushfit._pipeline.fit import Prepared
from hushfit._preprocess.checks import warn_of_unnamed_levels
from hushfit._schema.columns import Boolean
from hushfit._schema.layout import Layout
from hushfit._schema.splines import Buckets, Knots, Period, slots_of
from hushfit._utils.arrays import Floats, Integers
from hushfit._utils.deferred_warnings import warn
from hushfit.losses._facts import Link
from hushfit.penalties import L2
from hushfit.solvers._newton import descend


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
        self._layouts = Layouts(self._plain, self._columns)
        self._forecast, self._thinning = Forecast(problem, self._allocator), 1
        self._samples: dict[Knots, Sample] = {}
        self._processes: list[Process] = []
        self._curves: list[Components] = []
        self._warm_start: Floats | None = None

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
        pilot = self._pilot() if self._forecast.snr > TUNING.scores_snr else None
        crowded = self._crowded_columns(pilot)
        with self._curator.filter.limited_to(1 - TUNING.buckets_share * bool(crowded)):
            found = self._with_curves(pilot)
        return self._with_buckets(found, crowded) if crowded else found

    def _pilot(self) -> Floats:
        """It also decides whether a sample may be read, and the last fit may start from it."""
        self._thinning = chosen_thinning(self._allocator, self._forecast, self._plain)
        weights, is_correlated = pilot_fit(self._problem, self._curator, self._thinning)
        if self._signal_of(weights) < TUNING.weakest * self._forecast.signal:
            self._thinning = 1  # the sample was sized for a stronger signal
        # Under other losses its lines err far in heavy tails, which clipped steps are slow to undo.
        if self._problem.objective.loss._facts.link is Link.LOGIT and not is_correlated:
            self._warm_start = weights
        return weights

    def _signal_of(self, pilot: Floats) -> float:
        """As if the plain features were uncorrelated."""
        variances = self._plain_shares() * self._problem.design.penalised
        return float(np.mean(pilot**2, axis=0) @ variances)

    def _crowded_columns(self, pilot: Floats | None) -> list[buckets.Counted]:
        if not (unnamed := buckets.unnamed_rows(self._names, self._learned)):
            return []
        self._encode([(axis,) for axis in unnamed])
        lines, forecast = self._plain_shares(), self._forecast
        seen = forecast.signal if pilot is None else min(forecast.signal, self._signal_of(pilot))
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
        with self._allocator.thinned(self._thinning):
            test = self._test(self._encoded(pilot, self._plain), self._allocator).measured()
            forecast.residuals = test.residuals
            return selection.scored_curves(placed, test, forecast)

    def _encode(self, terms: Terms) -> None:
        if list(terms) != list(slots_of(self._layout)):
            self._layout = self._layouts.compact(terms)
            self._curator.encode(self._layout, self._prepared.target)

    def _encoded(self, weights: Floats, layout: Layout) -> Floats:
        """Weights for that layout, as weights for the rows as they are encoded now."""
        return transferred(weights, layout, self._layout)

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
        test = self._test(self._encoded(found.weights, found.layout), self._allocator)
        noise_std = self._forecast.count_noise * test.term_clip * math.sqrt(len(pairs))
        grids = [Grid(pair, noise_std, test) for pair in pairs]
        layout = self._layouts.whole([grid.axes for grid in grids])
        self._curator.place_on_grids(Placement(test.point, test.steps, layout))
        is_log = self._problem.objective.loss._facts.link is Link.LOG
        with self._curator.filter.limited_to(1 - TUNING.intercept_share * is_log):
            grids = backfit(grids, test, TUNING.negligible * self._forecast.signal)
        weights = np.hstack(
            [found.weights, *(g.effects.reshape(len(g.effects), -1) for g in grids)]
        )
        if is_log:
            weights[0, found.layout.intercept] += log_intercept_shift(grids, test)
        return found._replace(
            layout=self._layouts.whole([*slots_of(found.layout), *(grid.axes for grid in grids)]),
            weights=weights,
            shares=np.concatenate([found.shares, *(grid.shares.ravel() for grid in grids)]),
        )

    def _chosen_pairs(self, found: Solution) -> list[Pair]:
        """By their scores at the main effects. A curve that was left out may still interact."""
        fitted = list(slots_of(found.layout))
        self._encode([*fitted, *(curve.axes for curve in self._curves if curve.axes not in fitted)])
        weights = self._encoded(found.weights, found.layout)
        offered = inputs.pair_sides(
            self._names, self._learned, self._layout, weights, self._processes, self._samples
        )
        sides = [
            side
            for side in offered
            if len(side.directions) and side.components.axes[0].column not in self._monotone
        ]
        # Strong columns interact most.
        strengths = _strengths(found, len(self._names))
        sides.sort(key=lambda side: -strengths[self._columns[side.components.axes[0].column][0]])
        sides = sides[: TUNING.most_pair_inputs]
        with self._allocator.thinned(self._thinning):
            test = self._test(weights, self._allocator).measured()
        self._forecast.residuals = test.residuals
        return selection.scored_pairs(sides, test, self._forecast, self._thinning > 1)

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
        whole = self._layouts.whole([term.components.axes for term in terms])
        if terms:
            weights = transferred(weights, self._layout, whole)
            moves = None if moves is None else transferred(moves, self._layout, whole)
        return Solution(whole, weights, shares, noise, occupied, moves)

    def _with_buckets(self, found: Solution, crowded: list[buckets.Counted]) -> Solution:
        terms = list(slots_of(found.layout))
        self._encode([*terms, *((column.axis,) for column in crowded)])
        allocator = BudgetAllocator(self._curator, self._problem.rows)
        test = self._test(self._encoded(found.weights, found.layout), allocator).measured()
        weights, shares = found.weights, found.shares
        for axis, effects, own in buckets.bucket_effects(crowded, self._layout, test):
            terms.append((axis,))
            weights, shares = np.hstack([weights, effects]), np.append(shares, own)
        return found._replace(layout=self._layouts.whole(terms), weights=weights, shares=shares)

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
            return self._descended(problem, self._curator), None
        linear = self._forecast.signal / max(1.0, design.typical_norm**2 - 1)
        blocks, variances = [self._encoded(np.eye(design.dimension), self._plain)], [np.empty(0)]
        for components, signals in terms:
            variances.append(np.minimum(signals[signals > 0] / linear, TUNING.widest_component))
            roots = np.sqrt(variances[-1])[:, np.newaxis]
            blocks.append(self._directions(components)[signals > 0] * roots)
        matrix = np.vstack(blocks)
        if terms:
            problem = self._widened(np.concatenate(variances), linear)
        curator = MappedCurator(self._curator, matrix, self._layout.steps(), problem.rows)
        return self._descended(problem, cast(Curator, curator)) @ matrix, curator.whitening

    def _descended(self, problem: Problem, curator: Curator) -> Floats:
        if self._warm_start is None:
            return descend(problem, curator)
        start = _padded(self._warm_start, problem.start.size)
        return descend(problem, curator, start, self._thinning)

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
            start=_padded(problem.start, design.dimension),
        )


def _padded(weights: Floats, width: int) -> Floats:
    return np.pad(weights, [(0, 0), (0, width - weights.shape[1])])


def _strengths(found: Solution, columns: int) -> Floats:
    """The rough variance of each column's main effect."""
    variances, strengths = np.mean(found.weights**2, axis=0) * found.shares, np.zeros(columns)
    for term, at in found.layout.placed:
        np.add.at(strengths, np.array(term.columns, np.intp), variances[at][: len(term.names)])
    return strengths
