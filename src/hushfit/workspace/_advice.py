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
from hushfit.workspace._plan import WorkspacePlan, default_updates, plan_for

MethodName = Literal["auto", "factored", "multiplicative_weights"]

TYPICAL_WEIGHTS = 4
MOST_ROWS = 10**15  # so that nothing overflows

# For multiplicative weights: its error as a part of its level, over a separate fit's as a multiple
# of one noisy gradient's. It is fitted to simulated tables of binary columns.
_HANDICAP = 0.2
# For the factored method. All are fitted with benchmarks/many_problems.py; see `factored_advice`.
_PROBLEMS_PER_CLAIM = 0.05
_LEARNED_LEVELS = 5  # a learned column costs as much as so many declared levels
_USUAL_SIGNAL = 5000.0  # rows over the noise in a count that has the whole budget
_SIGNAL_RANGE = 500.0, 25_000.0  # that the fit covers


class CompositionWarning(UserWarning):
    """Fitting each problem by itself is expected to be more accurate than this workspace."""


@dataclasses.dataclass(frozen=True)
class Advice:
    """An estimate of whether a workspace beats separate fits.

    It is not a bound. For the factored method it was fitted to regressions on 3 to 5 columns of
    real tables, and is within a factor of two on about half of them. Errors that only the rows show
    decide the rest: separate fits clip long tails, and a workspace cannot name rare levels.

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
    axes: Sequence[Axis], problems: int, epsilon: float, delta: float, rows: int | None
) -> Advice:
    """Separate fits divide the budget between problems, and a workspace between pairs of columns,
    each of which claims the root of its cells. So the noises are equal at a multiple of the claims.

    The rows and the budget cancel from that. But a separate fit also has a bias, which falls more
    slowly than noise, so the crossover is measured to fall as the cube root of their product.
    """
    roots = [math.sqrt(len(axis.levels) or _LEARNED_LEVELS) for axis in axes]
    claims = (sum(roots) ** 2 - sum(root**2 for root in roots)) / 2
    strength = gaussian_mu(epsilon, delta) if delta else epsilon / math.sqrt(2)
    signal = _USUAL_SIGNAL if rows is None else min(rows, MOST_ROWS) * strength
    signal = min(max(signal, _SIGNAL_RANGE[0]), _SIGNAL_RANGE[1])
    crossover = _PROBLEMS_PER_CLAIM * claims * (_USUAL_SIGNAL / signal) ** (1 / 3)
    return Advice(problems, max(2, round(crossover)))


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
        About how many rows there are, as a public guess. It moves the factored method's crossover
        by a factor of about two at most: with more rows, a workspace wins sooner.
    weights
        About how many weights each problem has. It matters only to multiplicative weights.
    """
    axes, budget = axes_of(domain), validation.budget(epsilon, delta)
    size = validation.whole("weights", weights)
    guess = None if rows is None else validation.whole("rows", rows)
    if is_factored(axes, method):
        return factored_advice(axes, validation.whole("problems", problems), *budget, guess)
    plan = checked_plan(axes, problems, None, budget, "add_remove")
    return advice_for(axes, plan, *budget, size, fixed=False)
