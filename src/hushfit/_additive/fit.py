"""One additive fit: place knots, score the curves, choose interactions, and solve.

Every step is a release of the one Gaussian or pure stage, sized after those before it.
"""

import dataclasses
import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

import numpy as np

from hushfit._additive import inputs
from hushfit._additive.coordinates import MappedCurator
from hushfit._additive.roughness import Components, Process, expected_signals
from hushfit._additive.scores import ScoreTest
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.queries import MOST_MIXED_FEATURES, ClippedGradient, Point, Preconditioner
from hushfit._optim.problem import Problem
from hushfit._pipeline.fit import Prepared
from hushfit._schema.columns import Boolean
from hushfit._schema.layout import Layout
from hushfit._schema.splines import Axis, Spline, slots_of
from hushfit._utils.arrays import Floats, Integers
from hushfit._utils.deferred_warnings import discarding_warnings
from hushfit.penalties import L2
from hushfit.solvers import Auto


class Candidate(NamedTuple):
    """A term, with the share of the residuals' variance that each component may explain."""

    components: Components
    signals: Floats


class Solution(NamedTuple):
    """`weights` are for the slots of `layout`, and `shares` say how many rows inform each.

    `noise` is the rough standard error of a weight that all rows inform. `occupied` has, for each
    column with knots, the first and last of them that rows were seen near.
    """

    layout: Layout
    weights: Floats
    shares: Floats
    noise: float
    occupied: dict[str, Integers]


class AdditiveFit:
    """It begins from the linear model's `problem`, whose terms it always keeps."""

    def __init__(self, prepared: Prepared, problem: Problem, monotone: Collection[str]) -> None:
        self._prepared, self._problem, self._monotone = prepared, problem, monotone
        self._curator, self._plain = prepared.curator, prepared.layout
        self._allocator = BudgetAllocator(self._curator, problem.rows)
        self._names, learned = self._curator.header.names, prepared.learned
        self._columns = dict(zip(self._names, enumerate(learned.columns), strict=False))
        self._layout = self._plain
        self._margins = len(problem.start)
        self._snr = 1 / self._noise(1)
        self._width = round(problem.design.typical_norm**2)
        weights = self._margins * min(self._plain.dimension, TUNING.most_levels * self._width)
        self._power = 1 / (self._noise(weights) * math.sqrt(weights))
        shares = problem.class_shares
        self._size = (
            problem.target_spread if shares is None else math.sqrt(np.mean(shares * (1 - shares)))
        )

    def _noise(self, weights: int) -> float:
        """In each entry of a mean gradient of norm one, for all the budget that is left."""
        unit = ClippedGradient(None, Preconditioner.identity(np.ones(weights)), 1.0, 1.0)
        allocator = self._allocator
        repeats = 8 if allocator.is_pure else 1  # Laplace noise does not average out
        return repeats * allocator.mean_noise_std(unit, allocator.left)

    @property
    def _unit(self) -> float:
        """The weight of a feature of variance one whose correlation with the residuals is one."""
        return self._size if self._problem.class_shares is None else 1 / self._size

    def solve(self) -> Solution:
        learned = self._prepared.learned
        count = int(np.clip(TUNING.knots_per_snr * self._snr**0.25, *TUNING.knots_range))
        numbers = inputs.varying_numbers(learned)
        numbers = {k: column for k, column in numbers.items() if not isinstance(column, Boolean)}
        periods = inputs.periods_of(self._names, learned)
        periods = [period for period in periods if period.column not in self._monotone]
        slots = self._plain.dimension + len(numbers) * (count + 2) + 24 * len(periods)
        if (
            self._power < TUNING.curves_snr
            or self._curator.header.sparse
            or slots > MOST_MIXED_FEATURES
        ):
            return self._fitted([], {})
        samples = inputs.curve_samples(self._allocator, learned, numbers, count)
        axes: list[Axis] = [*samples, *periods]
        self._encode([(axis,) for axis in axes])
        processes = [Process.on_knots(axis, sample) for axis, sample in samples.items()]
        processes += inputs.period_processes(self._allocator, self._layout, periods)
        curves = [process.components(beside_line=True) for process in processes]
        start = self._padded(self._problem.start)
        candidates = self._scored(curves, self._test(start), start)
        columns = len(self._plain.readings) + len(self._plain.categories)
        if self._power > TUNING.pairs_snr and columns + len(periods) > 1:
            with self._curator.filter.limited_to(TUNING.pilot_share), discarding_warnings():
                pilot = self._solved(self._worthwhile(candidates))
            test = self._test(pilot)
            test.measure_residuals()
            self._size = test.size
            candidates = self._scored(curves, test, pilot)
            points = max(3, round(TUNING.pair_points * count))
            sides = inputs.pair_inputs(
                self._names, learned, self._layout, pilot, processes, samples, points
            )
            candidates += self._pairs(list(sides), test, pilot)
        occupied = {
            axis.column: np.searchsorted(axis.knots[:-1], sample.extent)
            for axis, sample in samples.items()
        }
        return self._fitted(self._worthwhile(candidates), occupied)

    def _encode(self, terms: Sequence[tuple[Axis, ...]]) -> None:
        if list(terms) != list(slots_of(self._layout)):
            self._layout = self._plain.extended(*(Spline(axes, self._columns) for axes in terms))
            self._curator.encode(self._layout, self._prepared.target)

    def _padded(self, plain: Floats, width: int | None = None) -> Floats:
        return np.pad(plain, [(0, 0), (0, (width or self._layout.dimension) - plain.shape[1])])

    def _placed(self, axes: tuple[Axis, ...], values: Floats) -> Floats:
        directions = np.zeros((len(values), self._layout.dimension))
        directions[:, slots_of(self._layout)[axes]] = values
        return directions

    def _test(self, weights: Floats) -> ScoreTest:
        point = Point(self._problem.objective.loss, weights)
        return ScoreTest(self._allocator, point, self._layout.steps(), self._size)

    def _scored(self, curves: list[Components], test: ScoreTest, at: Floats) -> list[Candidate]:
        """Each component's estimate is its weight so far, and a step along its score."""
        curves = [curve for curve in curves if len(curve.values)]
        if not curves:
            return []
        # Rough components would add more noise to the others' scores than they could tell.
        count = max(2, round(TUNING.scored_per_snr * self._power))
        blocks = [self._placed(curve.axes, curve.values[:count]) for curve in curves]
        scores = test.of_features(np.vstack(blocks))
        ends = np.cumsum([len(block) for block in blocks])[:-1]
        prior = TUNING.curve_signal[0] / len(curves), TUNING.curve_signal[1]
        found = []
        for curve, steps in zip(curves, np.split(scores.correlations, ends, axis=1), strict=True):
            own = at[:, slots_of(self._layout)[curve.axes]]
            fitted = np.linalg.lstsq(curve.values.T, own.T)[0].T[:, :count] / self._unit
            signals = expected_signals(fitted + steps, scores.error, curve.variances, prior)
            found.append(Candidate(curve, signals))
        return found

    def _pairs(self, sides: list[inputs.Input], test: ScoreTest, at: Floats) -> list[Candidate]:
        sides = [
            side
            for side in sides
            if len(side.directions) and side.components.axes[0].column not in self._monotone
        ]
        sides = sorted(sides, key=lambda side: -self._strength(side, at))[: TUNING.most_pair_inputs]
        if len(sides) < 2:
            return []
        blocks = [side.directions[: TUNING.pair_directions] for side in sides]
        scores = test.of_products(np.vstack(blocks))
        ends = np.cumsum([0, *map(len, blocks)])
        prior = TUNING.pair_signal[0] / math.comb(len(sides), 2), TUNING.pair_signal[1]
        least = TUNING.least_pair_signal * self._error(TUNING.most_levels * self._width)
        found = []
        for i, j in itertools.combinations(range(len(sides)), 2):
            first, second = sides[i].components, sides[j].components
            if _is_trend_by_period(first.axes[0], second.axes[0]):
                continue
            own = scores.correlations[:, ends[i] : ends[i + 1], ends[j] : ends[j + 1]]
            variances = np.outer(first.variances, second.variances)
            seen = variances[: own.shape[1], : own.shape[2]]
            estimates = own.reshape(len(own), -1)
            signals = expected_signals(
                estimates, TUNING.pair_error * scores.error, seen.ravel(), prior
            )
            everywhere = variances * (signals.sum() / seen.sum())
            everywhere[: own.shape[1], : own.shape[2]] = signals.reshape(seen.shape)
            if signals.max() > least:
                found.append((signals.sum(), i, j, everywhere.ravel()))
        found = sorted(found, key=lambda pair: -pair[0])[: TUNING.most_pairs]
        chosen = [
            Candidate(sides[i].components.times(sides[j].components), s) for _, i, j, s in found
        ]
        used = np.cumsum([len(pair.components.shares) for pair in chosen])
        return chosen[: np.count_nonzero(used <= MOST_MIXED_FEATURES - self._layout.dimension)]

    def _strength(self, side: inputs.Input, weights: Floats) -> float:
        """The rough variance of its column's main effect, since strong columns interact most."""
        index = self._columns[side.components.axes[0].column][0]
        slots = [feature.slot for feature in self._layout.features if feature.column == index]
        return float(np.mean(weights[:, slots] ** 2))

    def _error(self, features: int) -> float:
        """The variance of a correlation in the last fit, from sampling and from privacy noise."""
        weights = features * self._margins
        return 1 / self._problem.rows + weights * self._noise(weights) ** 2

    def _worthwhile(self, candidates: list[Candidate]) -> list[Candidate]:
        """Each component adds noise to all the others, so the weakest are left out."""
        ranked = -np.sort(-np.concatenate([[], *(each.signals for each in candidates)]))
        ranked = ranked[: TUNING.most_components]
        errors = np.array([self._error(self._width + k) for k in range(len(ranked))])
        pays = ranked > TUNING.least_signal * errors
        least = ranked[pays].min(initial=np.inf)
        return [
            Candidate(
                components._replace(values=components.values[signals >= least]),
                signals[signals >= least],
            )
            for components, signals in candidates
            if signals.max() >= least
        ]

    def _fitted(self, terms: list[Candidate], occupied: dict[str, Integers]) -> Solution:
        self._encode([term.components.axes for term in terms])
        width = self._width + sum(len(t.signals) for t in terms)
        noise = self._unit * math.sqrt(self._error(width))
        shares = [self._plain_shares(), *(term.components.shares for term in terms)]
        return Solution(self._layout, self._solved(terms), np.concatenate(shares), noise, occupied)

    def _plain_shares(self) -> Floats:
        shares = np.ones(self._plain.dimension)
        for group in self._plain.groups:
            shares[group] = 1 / max(2, group.stop - group.start)
        means = self._problem.design.means
        return shares if means is None else np.where(means > 0, means, shares)

    def _solved(self, terms: list[Candidate]) -> Floats:
        """The solver's prior is the same for all weights, so a component is scaled by its own."""
        problem, design = self._problem, self._problem.design
        if not slots_of(self._layout):
            return Auto()._solve(problem, self._curator)
        linear = TUNING.linear_signal / max(1.0, design.typical_norm**2 - 1)
        variances = [np.minimum(term.signals / linear, TUNING.most_variance) for term in terms]
        blocks = [
            self._placed(term.components.axes, term.components.values * np.sqrt(own)[:, np.newaxis])
            for term, own in zip(terms, variances, strict=True)
        ]
        matrix = np.vstack([self._padded(np.eye(design.dimension)), *blocks])
        added = np.concatenate([[], *variances])
        # The factors of a product may be correlated, so its mean is not known.
        knows_means = all(len(term.components.axes) == 1 for term in terms)
        design = dataclasses.replace(
            design,
            steps=np.append(design.steps, np.full(len(added), design.steps[design.intercept])),
            typical_norm=math.sqrt(design.typical_norm**2 + added.sum()),
            largest_norm=math.inf,
            means=np.append(design.means, 0 * added)
            if knows_means and design.means is not None
            else None,
            variances=np.append(np.ones(design.dimension), added),
        )
        is_logit = problem.class_shares is not None
        ridge = TUNING.ridge * (self._size**2 if is_logit else 1.0) / (linear * problem.rows)
        problem = dataclasses.replace(
            problem,
            objective=dataclasses.replace(problem.objective, penalty=L2(ridge)),
            design=design,
            start=self._padded(problem.start, len(matrix)),
        )
        curator = MappedCurator(self._curator, matrix, self._layout.steps())
        return np.asarray(Auto()._solve(problem, cast(Curator, curator)) @ matrix)


def _is_trend_by_period(first: Axis, second: Axis) -> bool:
    """Within a year or so, a date and its own month are nearly one variable."""
    return first.column == second.column and type(first) is not type(second)
