"""Solve a weighted estimating equation by noisy Newton steps, with no penalty and no shrinkage.

The last step takes about half of the budget. What came before hardly shows in its result, so the
error is that of the rows plus one known draw of noise. Measured by benchmarks/interval_coverage.py.
"""

import itertools
import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import edges_round, top_of
from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import Curvature, Point
from hushfit._core.queries.scores import Bread, Equation, Meat, ScoreSizes, ScoreSum
from hushfit._inference.coordinates import Coordinates
from hushfit._inference.sandwich import Sandwich, inverse
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats, Integers
from hushfit.losses._codes import LOGISTIC, POISSON, SQUARED

# Shares of the budget: a Hessian, a histogram and a step while approaching, and then at the end.
_EARLY_HESSIAN, _EARLY_SIZES, _EARLY_STEP = 0.02, 0.005, 0.01
_SIZES, _HESSIAN, _LAST_BUT_ONE, _MEAT = 0.04, 0.2, 0.1, 0.1
_KEPT_FOR_THE_END = 0.65
_FEWEST_ROUNDS = 2
_SETTLED = 3.0  # the square of a step, in those of its noise and of the sampling error
_STEADY = 0.2  # the change of a whitened Hessian from one round to the next
_ASTRAY = 60.0  # the same, for the last step
_HESSIAN_NOISE = 0.04  # in each entry, the whitened Hessian being the identity
_LEAST_LEVERAGE, _MOST_LEVERAGE = 2.0, 1000.0  # times the mean; and as such, for the grid's sake
_LONGEST_STEP = {SQUARED: math.inf, LOGISTIC: 1.5, POISSON: 1.0}  # root mean square of margins
_BEYOND_THE_TOP = 2.0  # a tail goes on where the histogram no longer shows it
_CHEAP_NOISE = 0.45  # beside the sampling error; the clip widens until the noise is this large
_OFF_DIAGONAL = 5 / 7  # of the noise of a `Curvature`


def estimate(
    problem: Problem, curator: Curator, free: Integers, count_unit: float
) -> tuple[Floats, Sandwich]:
    """`count_unit` is the size of one event in the encoded target of a Poisson regression."""
    allocator = BudgetAllocator(curator, problem.rows)
    newton = _Newton(problem, allocator, free, count_unit)
    for rounds in itertools.count(1):
        steady = True
        if rounds <= _FEWEST_ROUNDS or problem.objective.loss._code != SQUARED:
            newton.measure_hessian(_EARLY_HESSIAN)
            steady = newton.whiten()
        newton.measure_scores(_EARLY_SIZES)
        newton.step(_EARLY_STEP)
        settled = newton.step(_EARLY_STEP) and steady
        if (settled and rounds >= _FEWEST_ROUNDS) or allocator.left < _KEPT_FOR_THE_END:
            break
    left = allocator.left
    newton.measure_scores(_SIZES * left)
    newton.step(_LAST_BUT_ONE * left * 0.4)
    newton.measure_hessian(_HESSIAN * left)
    newton.step(_LAST_BUT_ONE * left * 0.6)
    return newton.finish(_MEAT * left, independent=curator.header.unit == "row")


class _Newton:
    def __init__(
        self, problem: Problem, allocator: BudgetAllocator, free: Integers, count_unit: float
    ) -> None:
        self._allocator, self._loss, self._size = allocator, problem.objective.loss, len(free)
        self._weights = problem.start.copy()
        self._count_unit = count_unit if self._loss._code == POISSON else 0.0
        shares = problem.class_shares
        height = 1.0 if shares is None else max(float(shares.prod()), 1e-4)
        plain = Coordinates(problem.design, free, np.eye(len(free)), height)
        # The noise of a release is proportional to its clip.
        self._hessian_noise = allocator.mean_noise_std(
            Curvature(None, plain.metric, 1.0), 0.8 * _HESSIAN
        )
        self._leverage = max(
            min(_HESSIAN_NOISE / self._hessian_noise, _MOST_LEVERAGE), _LEAST_LEVERAGE * len(free)
        )
        self._axes = Coordinates.first(problem.design, free, height, self._leverage)
        self._expected = np.eye(len(free))
        self._hessian = Noisy(self._expected, 0.0)
        self._typical = math.sqrt(len(free))  # the root mean square of a score's norm
        self._top = self._clip = 3 * self._typical
        self._last: tuple[Noisy, Floats] | None = None  # a gradient, and the step that it led to

    @property
    def _row_length(self) -> float:
        return math.sqrt(self._size / self._axes.height)

    def _equation(self, clip: float | None = None) -> Equation:
        return Equation(Point(self._loss, self._weights), self._leverage, clip or self._clip)

    def _scores(self, clip: float) -> ScoreSum:
        equation = self._equation()
        cap = 1.0 if self._loss._code == LOGISTIC else 4 * clip / self._row_length
        return ScoreSum(equation.point, self._axes.metric, clip, cap, equation=equation)

    def measure_hessian(self, share: float) -> None:
        equation = self._equation()
        bread = Bread(equation.point, 0.0, equation=equation)
        query = Curvature(bread, self._axes.metric, self._leverage)
        noisy = self._allocator.mean(query, share, "curvature")
        self._hessian, self._last = Noisy(noisy.value, noisy.deviation * _OFF_DIAGONAL), None

    def whiten(self) -> bool:
        """Whether the Hessian was nearly as expected."""
        (hessian, noise), old, expected = self._hessian, self._axes, self._expected
        # As far as noise explains the difference, the last coordinates were right.
        values, vectors = np.linalg.eigh(hessian - expected)
        change = float(np.mean(values**2))
        values *= values**2 / (values**2 + 2 * noise**2 * self._size + 1e-300)
        hessian = expected + (vectors * values) @ vectors.T
        self._axes = old.whitened(hessian, noise / 2, self._leverage)
        self._expected = self._axes.restated(hessian, old)
        self._hessian = Noisy(self._expected, 0.15 / math.sqrt(self._size))
        return self._loss._code == SQUARED or change < _STEADY**2 + 1.5 * noise**2 * self._size

    def measure_scores(self, share: float) -> None:
        """Choose a clip that hardly any score reaches."""
        equation, edges = self._equation(math.inf), edges_round(self._typical, 7, 6)
        query = ScoreSizes(equation.point, self._axes.metric, edges, equation=equation)
        counts = self._allocator.mean(query, share, "sizes of the scores")
        if (top := top_of(counts.value, counts.deviation, edges)) is None:
            return
        seen = np.maximum(counts.value, 0) * (np.append(edges, 4 * edges[-1]) <= top)
        squares = np.append(edges, edges[-1]) ** 2 / math.sqrt(2)
        self._typical = min(max(math.sqrt(np.average(squares, weights=seen)), 1e-6), 1e9)
        # One event, or a rare label, must fit however few rows have it.
        self._top = max(top, 1e-6, self._count_unit * self._row_length)
        if self._loss._code == LOGISTIC:
            self._top = max(self._top, self._row_length)
        sampling = self._typical / math.sqrt(self._size * self._allocator.rows)
        noise = self._allocator.mean_noise_std(self._scores(self._top), 0.5) / self._top
        least = self._top * (1.0 if self._loss._code == LOGISTIC else _BEYOND_THE_TOP)
        self._clip = min(max(least, _CHEAP_NOISE * sampling / noise), 8 * self._top)

    def step(self, share: float) -> bool:
        """Whether the step was no longer than chance would make it."""
        pull = self._allocator.mean(self._scores(self._clip), share, "gradient")
        self._stiffen(pull)
        step = pull.value @ inverse(self._hessian)
        length = math.sqrt(float((step @ pull.value.T)[0, 0]) / self._axes.height)
        step *= min(1.0, _LONGEST_STEP[self._loss._code] / max(length, 1e-300))
        # A step that is mostly noise is shortened. The last one undoes what bias that leaves.
        step *= max(1 - 0.5 * pull.deviation**2 / (float(np.mean(pull.value**2)) + 1e-300), 0.3)
        self._weights, self._last = self._weights - self._axes.metric.backward(step), (pull, step)
        return self._surprise(pull) < _SETTLED

    def _surprise(self, pull: Noisy) -> float:
        chance = pull.deviation**2 + self._typical**2 / self._size / self._allocator.rows
        return float(np.mean(pull.value**2)) / chance

    def _stiffen(self, pull: Noisy) -> None:
        """If the last step clearly overshot, take the curvature along it from the secant."""
        if self._last is None:
            return
        (before, (step,)), hessian = self._last, self._hessian.value
        change, bent = (before.value - pull.value)[0], hessian @ step
        doubt = math.hypot(before.deviation, pull.deviation) * float(np.linalg.norm(step))
        if change @ step > 1.3 * (bent @ step) + 4 * doubt and bent @ step > 0:
            added = np.outer(change, change) / (change @ step)
            hessian = hessian + added - np.outer(bent, bent) / (bent @ step)
            self._hessian = Noisy(hessian, self._hessian.deviation)

    def finish(self, meat_share: float, *, independent: bool) -> tuple[Floats, Sandwich]:
        equation, metric = self._equation(), self._axes.metric
        meat = Meat(equation.point, 0.0, equation=equation, independent=independent)
        query = Curvature(meat, metric, min(self._clip, 1.5 * self._top) ** 2)
        spread = self._allocator.mean(query, meat_share, "variance of the scores")
        pull = self._allocator.mean(self._scores(self._clip), self._allocator.left, "gradient")
        step = pull.value @ inverse(self._hessian)
        # A wrong Hessian leaves a part of the step undone, and a long step may be wrong outright.
        length = float(np.linalg.norm(step))
        bend = (
            0.0
            if self._loss._code == SQUARED
            else length / (2 * math.sqrt(self._size * self._axes.height))
        )
        wrong = 0.5 if self._surprise(pull) > _ASTRAY else math.hypot(self._hessian.deviation, bend)
        rows = self._allocator.rows
        sandwich = Sandwich(
            metric.matrix,
            self._hessian,
            Noisy(spread.value / rows, spread.deviation / rows),
            math.hypot(pull.deviation, wrong * length),
        )
        return self._weights - metric.backward(step), sandwich
