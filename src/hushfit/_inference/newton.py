"""Solve a likelihood's estimating equation by noisy Newton steps, with no penalty or shrinkage.

Cheap rounds whiten the Hessian and solve a robust equation, which gives a start. About half of
the budget then goes on a few gradients of the likelihood itself, clipped so far out that what is
lost is small beside their noise. Their mean decides the result, so its error is that of the rows
plus noise of a known size, and an allowance for any long tail. Measured by
benchmarks/interval_studies.py.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import edges_round
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries.equations import Equation
from hushfit._core.queries.scores import (
    CurvatureChange,
    Hessian,
    ScoreSum,
    ScoreVariance,
    UnitSizes,
)
from hushfit._inference.likelihood import Likelihood
from hushfit._inference.sandwich import Estimate, LastStep, Skewness, spectrum
from hushfit._inference.settings import TUNING
from hushfit._inference.sizes import Sizes, sizes_in
from hushfit._inference.tails import tail_biases, tail_share
from hushfit._utils.arrays import Floats
from hushfit.solvers._whitening import Whitening

_FEWEST_ROUNDS = 3
_SMALLEST_SIZE, _LARGEST_SIZE = 1e-12, 1e30


class _Step(NamedTuple):
    change: Floats  # of the parameters
    descent: float  # how fast the loss fell along it, where it began


class Newton:
    """Call `find_start`, and then `finish`, which spends the rest of the budget.

    Steps and gradients are in whitened coordinates v, which change the parameters by v `_matrix`.
    """

    def __init__(self, likelihood: Likelihood, budget: BudgetAllocator) -> None:
        self._likelihood, self._budget = likelihood, budget
        self._parameters, self._size = likelihood.start, len(likelihood.start)
        self._adopt(likelihood.hessian)
        self._leverage = math.inf
        self._typical = math.sqrt(self._size / self._curvature)  # the size of a robust score
        self._mean_size = self._typical
        self._rounds: list[tuple[Floats, Noisy]] = []  # each whitening's root, and its Hessian
        self._radius = TUNING.trust_radius
        self._last: _Step | None = None
        # Roughly the noise in the result, in sampling errors.
        self._final_noise = TUNING.clip * budget.rows * self._noise(ScoreSum, 0.45)

    def _adopt(self, hessian: Floats) -> None:
        """Whiten this Hessian of the parameters."""
        diagonal = np.diag(hessian)
        whitening = Whitening.of(hessian, np.maximum(diagonal, 1e-16 * diagonal.max()) ** -0.5)
        assert whitening.axes is not None
        # Rotating back makes the coordinates continuous where variances are equal, so rounding
        # cannot change a seeded fit.
        self._matrix = whitening.axes.T @ whitening.matrix()
        self._root: Floats = np.asarray(np.linalg.inv(self._matrix), np.float64)
        self._curvature = self._likelihood.mean_curvature(self._root @ self._root.T)

    def _equation(self, *, robust: bool) -> Equation:
        leverage = self._leverage if robust else math.inf
        return self._likelihood.equation(self._parameters, self._matrix, leverage)

    def _noise(self, kind: type[ScoreSum | Hessian], share: float) -> float:
        """Of a mean whose clip is one. Noise is proportional to the clip."""
        return self._budget.mean_noise_std(kind(self._equation(robust=False), 1.0), share)

    def _leverage_for(self, share: float) -> float:
        noise = self._noise(Hessian, share)
        most = TUNING.hessian_noise / (noise * math.sqrt(2 * self._size))
        return max(2.0 * self._size, min(TUNING.leverage * math.pow(noise, -2 / 3), most))

    def _sampling_error(self, typical: float) -> float:
        """Of each coordinate of the mean of scores that have this size."""
        return typical / math.sqrt(self._size * self._budget.rows)

    def _is_chance(self, gradient: Floats, deviation: float) -> bool:
        return bool(gradient @ gradient < deviation**2 * chdtri(self._size, TUNING.chance))

    def _measure_scores(self, share: float, *, robust: bool) -> Sizes:
        edges = edges_round(self._typical, 10, 5 if robust else 8)
        query = UnitSizes(self._equation(robust=robust), edges)
        sizes = sizes_in(self._budget.mean(query, share, "sizes of the scores"), edges)
        found = sizes or (self._typical, self._typical, 4 * self._typical, 0.0)
        return Sizes(*np.clip(found, _SMALLEST_SIZE, _LARGEST_SIZE).tolist())

    def _margin_change(self, step: Floats) -> float:
        """Its root mean square over the rows."""
        return float(np.linalg.norm(step)) / math.sqrt(self._curvature)

    def _move(self, step: Floats) -> Floats:
        """Take as much of a step as can be trusted, and return that."""
        if self._likelihood.event:
            step = step * self._radius / max(self._margin_change(step), self._radius)
        self._parameters = self._parameters + step @ self._matrix
        return step

    def find_start(self) -> None:
        # Whitening needs the eigenvalues of a Hessian's noise to be small, at a clip of 2 * size.
        needed = 30 * self._size**1.5 * self._noise(Hessian, TUNING.round_hessian)
        scale = min(1.0, max(math.sqrt(needed), TUNING.least_scale))
        steady = False
        for rounds in itertools.count(1):
            if self._likelihood.event or not steady:  # a quadratic loss keeps its Hessian
                steady = self._whiten(scale * TUNING.round_hessian) and rounds > 1
            settled = self._descend(scale, rounds)
            done = steady and settled and rounds >= _FEWEST_ROUNDS
            if done or self._budget.left < 1 - TUNING.all_rounds:
                return

    def _whiten(self, share: float) -> bool:
        """Whether the Hessian was the identity already, as far as its noise lets one tell."""
        self._leverage, likelihood = self._leverage_for(share), self._likelihood
        query = Hessian(self._equation(robust=False), self._leverage)
        hessian, noise = self._budget.mean(query, share, "curvature")
        # The clipped rows of a rare level would make it seem rarer in each round. So it is
        # stretched only until its rows would be clipped in the last Hessian too, or until the
        # noise in the result would move its coefficient by about 0.7.
        ridge = max(
            0.55 * self._curvature / self._leverage_for(0.75 * TUNING.hessian),
            2 * likelihood.event * self._final_noise**2 / self._budget.rows,
        )
        # It is added as copies of each level's mean row, which keep collinear columns collinear.
        means = likelihood.levels @ self._root
        means /= np.sum(means**2, axis=1, keepdims=True)
        values, vectors = spectrum(Noisy(hessian + ridge * means.T @ means, noise))
        if not likelihood.event:
            values = np.maximum(values, TUNING.least_seen * self._least_curvatures(vectors))
            self._rounds.append((self._root, Noisy(hessian, noise)))
        root, old = self._root @ vectors * np.sqrt(np.maximum(values, 1.5 * noise)), self._root
        self._adopt(root @ root.T)
        changes = np.linalg.svd(self._matrix @ old, compute_uv=False) ** 2
        change = max(changes.max(), 1 / changes.min())
        return bool(change < 1.2 + 4 * noise * math.sqrt(2 * self._size))

    def _least_curvatures(self, vectors: Floats) -> Floats:
        """Along each column. Clipping only lowers a Hessian, so a constant one is at least what any
        round showed. Otherwise a column that is nearly always zero would be stretched without end.
        """
        least = np.zeros(self._size)
        for root, (hessian, noise) in self._rounds:
            then = vectors.T @ self._matrix @ root
            sure = hessian - TUNING.significance * noise * np.eye(self._size)
            least = np.maximum(least, np.sum(then @ sure * then, axis=1))
        return least

    def _descend(self, scale: float, rounds: int) -> bool:
        """Whether the last gradient was lost in its own noise, or in that of the result."""
        sizes = self._measure_scores(scale * TUNING.round_sizes, robust=True)
        self._typical, self._mean_size = sizes.root_mean_square, sizes.mean
        event = self._likelihood.event
        steps = 1 if event else 2
        share = scale * TUNING.round_gradient / steps
        by_model = math.sqrt(event / self._budget.rows) if event else math.inf
        sampling = min(self._sampling_error(self._typical), by_model)
        # Where noise is cheap, the equation comes closer to the likelihood's own in each round.
        cheap = 0.5 * sampling * max(1.0, self._final_noise) / self._noise(ScoreSum, share)
        widest = min(cheap, 2 ** (rounds - 1) * self._typical, TUNING.tail * sizes.largest)
        for _ in range(steps):
            query = ScoreSum(self._equation(robust=True), max(1.5 * self._typical, widest))
            gradient = self._budget.mean(query, share, "gradient")
            self._step_or_retreat(gradient)
        enough = sampling * max(0.7 * self._final_noise, 0.02)
        return self._is_chance(gradient.value, max(gradient.deviation, enough))

    def _step_or_retreat(self, gradient: Noisy) -> None:
        """If the loss now rises along the last step faster than it fell, take most of that back."""
        (value, noise), last, self._last = gradient, self._last, None
        if last is not None:
            step = last.change @ self._root
            if value @ step > last.descent + TUNING.significance * noise * np.linalg.norm(step):
                self._parameters = self._parameters - 0.75 * last.change
                self._radius = self._margin_change(step) / 4
                return
            self._radius = min(2 * self._radius, TUNING.trust_radius)
        # A step that is mostly noise is shortened (James and Stein 1961).
        step = self._move(-value * max(1 - 0.7 * noise**2 / (np.mean(value**2) + 1e-300), 0.4))
        self._last = _Step(step @ self._matrix, -float(value @ step))

    def depends_on_rows(self, typical_rows: float, share: float) -> bool:
        """Whether people with more rows than is typical have other scores than those with fewer."""
        query = ScoreSum(self._equation(robust=True), self._typical, typical_rows)
        gradient, noise = self._budget.mean(query, share, "effect of a person's number of rows")
        # The start's own error is about as large as this noise.
        chance = math.sqrt(2 * noise**2 + self._sampling_error(self._typical) ** 2)
        return not self._is_chance(gradient, chance)

    def finish(self) -> Estimate:
        budget, left, event = self._budget, self._budget.left, self._likelihood.event
        sizes = self._measure_scores(TUNING.sizes * left, robust=False)
        tails = tail_share(self._likelihood) * left
        kept = (
            tails + (TUNING.hessian + TUNING.variance + TUNING.check * (2 if event else 1)) * left
        )
        clip = self._final_clip(sizes, budget.left - kept, TUNING.cheap_noise)
        self._approach(max(TUNING.approach_clip * clip, self._typical))
        skewed = self._likelihood.has_skewed_residuals
        least_noise = TUNING.tail_noise if skewed else TUNING.cheap_noise
        clip = self._final_clip(sizes, budget.left - kept, least_noise)
        positions, gradients = self._gradients(clip, budget.left - kept)

        equation, share = self._equation(robust=False), TUNING.hessian * left
        hessian = budget.mean(Hessian(equation, self._leverage_for(share)), share, "curvature")
        dispersion = event / budget.rows
        step = LastStep(self._parameters, self._matrix, positions, gradients, hessian, dispersion)
        query = ScoreSum(equation, clip / 2, only_clipped=True)
        near = budget.mean(query, TUNING.check * left, "scores near the clip")
        biases = tail_biases(self._likelihood, step, self._curvature, clip, budget, tails)
        skewness = self._skewness(step, TUNING.check * left) if event else None

        share = budget.left
        bearable = TUNING.variance_noise * budget.rows * step.noise**2 / self._noise(Hessian, share)
        square = min(max(sizes.largest**2, bearable), clip**2)
        variance = budget.mean(ScoreVariance(equation, square), share, "variance of the scores")
        meat = Noisy(variance.value / budget.rows, variance.deviation / budget.rows)
        return step.estimate(meat, near, biases, skewness)

    def _approach(self, clip: float) -> None:
        """Step from the robust solution toward the likelihood's own, which can be many errors away.
        A low clip makes these gradients cheap.
        """
        self._last, share = None, TUNING.approach * self._budget.left
        for _ in range(TUNING.approach_steps):
            query = ScoreSum(self._equation(robust=False), clip)
            gradient = self._budget.mean(query, share, "gradient")
            self._step_or_retreat(gradient)
            if self._is_chance(*gradient):
                return
            if self._likelihood.event:  # the curvature has moved too
                self._whiten(TUNING.approach_hessian)

    def _final_clip(self, sizes: Sizes, share: float, least_noise: float) -> float:
        noise, typical = self._noise(ScoreSum, share), sizes.root_mean_square
        # The histogram hides a few units, taken to be twice as large as the largest that it shows.
        with_tail = math.sqrt(typical**2 + sizes.hidden * (2 * sizes.largest) ** 2)
        ratio = TUNING.clip * self._budget.rows * noise * with_tail / typical
        ratio = min(ratio, math.sqrt(ratio * TUNING.dear_noise))
        # A few far units can inflate the scores' size, and then the clip need only hold them.
        usual = least_noise * self._sampling_error(TUNING.usual_size * self._mean_size) / noise
        least = min(
            least_noise * self._sampling_error(typical) / noise, max(usual, 2 * sizes.largest)
        )
        wanted = max(ratio * self._sampling_error(typical) / noise, least)
        # An event must fit, however few rows have one.
        return max(min(wanted, TUNING.tail * max(sizes.largest, self._typical)), self._typical)

    def _gradients(self, clip: float, share: float) -> tuple[Floats, Noisy]:
        """Where each gradient was taken, measured from where they lead, and the gradients.

        Steps shrink as one over their number (Robbins and Monro 1951), so that they stay stable
        even in a direction whose curvature was far underrated.
        """
        position = np.zeros(self._size)
        positions: list[Floats] = []
        gradients: list[Floats] = []
        for number in range(TUNING.gradients):
            query = ScoreSum(self._equation(robust=False), clip)
            gradient, noise = self._budget.mean(query, share / TUNING.gradients, "gradient")
            if not gradients and number < TUNING.burn_in and not self._is_chance(gradient, noise):
                self._move(-0.7 * gradient)
                continue
            positions.append(position)
            gradients.append(gradient)
            position = position + self._move(-gradient / (len(gradients) + TUNING.start_worth))
        return np.array(positions) - position, Noisy(np.array(gradients), noise)

    def _skewness(self, step: LastStep, share: float) -> Skewness:
        directions, sizes = step.profiles(), np.abs(step.solution)
        scales, gaps = np.diag(directions), self._likelihood.gaps
        equation = self._likelihood.equation(self._parameters, directions)
        query = CurvatureChange(equation, self._leverage_for(share), step.rough_errors / scales)
        changes, noise = self._budget.mean(query, share, "change of the curvature")
        measured = TUNING.skewness_margin * np.abs(changes) / step.rough_errors
        # The rows that matter most are clipped in that release. But a level's scale is known. And
        # as a number comes to separate the classes, its curvature falls as a power of its
        # coefficient. That power is about the mean square of its part in the margins.
        powers = np.minimum((sizes / scales) ** 2 / self._curvature, TUNING.separating_power)
        least = np.maximum(TUNING.level_skewness * gaps, powers / (sizes + 1e-300))
        # Where the sign is lost in noise, the curvature is taken to fall away from zero.
        clear = np.abs(changes) > 2 * noise
        rates = np.copysign(np.maximum(measured, least), np.where(clear, changes, -step.solution))
        return Skewness(rates, (gaps > 0) | clear | (2 * powers > TUNING.separating_power))
