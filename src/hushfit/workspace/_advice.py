"""A workspace, or a share of the budget for each problem?"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal

from hushfit._schema.domain import Axis
from hushfit._utils import validation
from hushfit.accounting import gaussian_mu
from hushfit.exceptions import InputError
from hushfit.workspace._binning import BINS
from hushfit.workspace._domain import Domain, axes_of, refuse_too_many
from hushfit.workspace._factored import MOST_LEVELS
from hushfit.workspace._plan import PAIRS_OF_A_PROBLEM, WorkspacePlan, default_updates, plan_for

MethodName = Literal["auto", "factored", "multiplicative_weights"]

TYPICAL_WEIGHTS = 4
_LARGEST = 10**15  # of a count, so that nothing overflows

# For multiplicative weights: its error as a part of its level, over a separate fit's as a multiple
# of one noisy gradient's. It is fitted to simulated tables of binary columns.
_HANDICAP = 0.2
# For the factored method: the problems that repay a declared level, and a column that is learned.
# Both are fitted with benchmarks/many_problems.py, on real tables at epsilon 1.
_PER_DECLARED_LEVEL = 0.25
_PER_LEARNED_COLUMN = 3.0
# Learned levels cost as much as this noise in each mean of a separate fit. It is fitted likewise.
_ROUNDING_NOISE = 1e-4


class CompositionWarning(UserWarning):
    """Fitting each problem by itself is expected to be more accurate than this workspace."""


@dataclasses.dataclass(frozen=True)
class Advice:
    """An estimate of whether a workspace beats separate fits.

    It is not a bound. For the factored method it was fitted to regressions on 3 to 5 columns of
    real tables, and can be out by a factor of five or more on others, since only the rows show what
    rounding to levels will cost.

    Attributes
    ----------
    problems : int
        The number of problems that was asked about.
    crossover : int
        From about this many problems on, a workspace does better.
    """

    problems: int
    crossover: int

    @property
    def use_workspace(self) -> bool:
        """Whether a workspace is expected to do better on this many problems."""
        return self.problems >= self.crossover

    def __str__(self) -> str:
        if self.use_workspace:
            return f"use a workspace: it should win from about {self.crossover:,} problems on"
        return (
            f"for {self.problems:,} problem(s), fit each by itself against one Ledger: a workspace "
            f"should win only from about {self.crossover:,} on"
        )


def is_factored(axes: Sequence[Axis], method: object) -> bool:
    """Choose the method, and refuse a domain that it cannot hold."""
    if method not in ("auto", "factored", "multiplicative_weights"):
        raise InputError(
            f"method must be 'auto', 'factored' or 'multiplicative_weights', not {method!r}"
        )
    lengths = [len(axis.levels) for axis in axes]
    fits = len(axes) > 1 and sum(length or BINS for length in lengths) <= MOST_LEVELS
    if fits and method != "multiplicative_weights":
        return True
    fix = f"the factored method needs two columns or more, with up to {MOST_LEVELS:,} levels in all"
    if method == "factored":
        raise InputError(fix)
    fix = "use method='factored'" if fits else fix
    if not all(lengths):
        raise InputError(f"multiplicative weights needs every level declared; {fix}")
    refuse_too_many(lengths, "multiplicative weights", fix)
    return False


def factored_advice(
    axes: Sequence[Axis], problems: int, epsilon: float, delta: float, rows: int = 0
) -> Advice:
    """Separate fits divide the budget between problems, and a workspace between the parameters of
    its model, which grow with the levels. So the budget and the rows cancel from that comparison.

    They do not cancel from the error of learned levels, which stays as the noise falls. Nor is
    anything saved before problems begin to share pairs of columns.
    """
    learned = sum(not axis.levels for axis in axes)
    declared = sum(len(axis.levels) for axis in axes)
    for_noise = _PER_DECLARED_LEVEL * declared + _PER_LEARNED_COLUMN * learned
    signal = _ROUNDING_NOISE * min(rows, _LARGEST)
    if delta:
        for_rounding = (signal * gaussian_mu(epsilon, delta)) ** 2
    else:
        for_rounding = signal * epsilon / math.sqrt(2 * TYPICAL_WEIGHTS)
    sharing = math.comb(len(axes), 2) / PAIRS_OF_A_PROBLEM
    crossover = max(2, sharing, for_noise + min(for_rounding, _LARGEST) * learned / len(axes))
    return Advice(problems, round(crossover))


def advice_for(
    axes: Sequence[Axis],
    plan: WorkspacePlan,
    epsilon: float,
    delta: float,
    weights: int,
    fixed: bool,
) -> Advice:
    """Compare the errors in a summed gradient, from which the number of rows cancels."""
    strength = gaussian_mu(epsilon, delta) if delta else epsilon
    power, spread = (0.5, math.sqrt(weights)) if delta else (1.0, math.sqrt(2) * weights)
    crossover = 10**6
    for _ in range(30):
        updates = plan.updates if fixed else default_updates(axes, crossover)
        run_epsilon = plan.run_epsilon * (plan.updates / updates) ** power
        then = WorkspacePlan(crossover, updates, run_epsilon, plan.pure, plan.kappa)
        ratio = _HANDICAP * then.level(weights) * strength / (plan.kappa * spread)
        crossover = max(2, math.ceil(ratio ** (1 / power)))
    return Advice(plan.problems, int(float(f"{crossover:.2g}")))


def checked_plan(
    axes: Sequence[Axis],
    problems: object,
    updates: object,
    budget: tuple[float, float],
    neighbors: validation.Neighbors,
) -> WorkspacePlan:
    count = validation.whole("problems", problems)
    most = default_updates(axes, count) if updates is None else validation.whole("updates", updates)
    return plan_for(count, most, *budget, neighbors)


def advise(
    domain: Domain,
    *,
    problems: int,
    rows: int | None = None,
    weights: int = TYPICAL_WEIGHTS,
    epsilon: float = 1.0,
    delta: float = 1e-6,
    method: MethodName = "auto",
) -> Advice:
    """Estimate whether a workspace beats separate fits. It reads no data and costs nothing.

    Parameters
    ----------
    domain, problems, epsilon, delta, method
        As in `Workspace`.
    rows
        About how many rows there are, as a public guess. If levels are learned, give it from about
        100,000 rows at epsilon 1: separate fits gain from more rows, but rounding does not.
    weights
        About how many weights each problem has. It matters only to multiplicative weights.
    """
    axes, budget = axes_of(domain), validation.budget(epsilon, delta)
    size = validation.whole("weights", weights)
    guess = 0 if rows is None else validation.whole("rows", rows)
    if is_factored(axes, method):
        return factored_advice(axes, validation.whole("problems", problems), *budget, guess)
    plan = checked_plan(axes, problems, None, budget, "add_remove")
    return advice_for(axes, plan, *budget, size, fixed=False)
