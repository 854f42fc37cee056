"""Spread what is left of a stage over equal steps, and perhaps one pilot release."""

import collections
import functools
import math
from collections.abc import Callable
from typing import Protocol, TypeVar

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.filters import Filter, GaussianNoiseFilter, RenyiFilter
from hushfit._core.mechanisms.additive import AdditiveNoise, GaussianNoise, Setting
from hushfit._optim.problem import Problem
from hushfit.accounting import Composed, Event, Repeated, calibrate, gaussian_mu
from hushfit.accounting._renyi_filter import noise_for

PILOT_SHARE = 0.03
_SHORT = 1 - 1e-6  # a plan is priced again, in another order, before it runs


class Priced(Protocol):
    def event(self, setting: Setting) -> Event: ...


Step = TypeVar("Step", bound=Priced)


def is_pure(curator: Curator) -> bool:
    return curator.stage_budget.delta == 0


def precision(curator: Curator, share: float = 1.0) -> float:
    """The bound on a row over the noise's deviation, if that share of the rest bought one sum."""
    stage, kappa = curator.stage_budget, curator.setting.kappa
    share *= stage.left if isinstance(stage, Filter) else 1.0
    if is_pure(curator):
        return stage.epsilon * share / (kappa * math.sqrt(2))
    if isinstance(stage, GaussianNoiseFilter):
        return stage.mu * math.sqrt(share) / kappa
    return gaussian_mu(stage.epsilon, stage.delta) * math.sqrt(share) / kappa


def signal_of(problem: Problem, curator: Curator) -> float:
    """The longest mean gradient over the length of its noise, if all the budget bought one."""
    return problem.rows * precision(curator) / math.sqrt(problem.start.size)


def plan_if_unused(curator: Curator) -> None:
    """A plan is priced more tightly than a Renyi filter, but it must hold every release."""
    if isinstance(curator.stage_budget, RenyiFilter) and curator.stage_budget.left == 1:
        curator.join_unused_stages()


def pilot_noise(curator: Curator) -> AdditiveNoise:
    if isinstance(curator.stage_budget, Filter):
        return BudgetAllocator(curator).noise(PILOT_SHARE)
    return GaussianNoise(precision(curator, PILOT_SHARE) * curator.setting.kappa)


def full_batch_noise(curator: Curator, steps: int, pilot: AdditiveNoise | None) -> AdditiveNoise:
    """Gaussian noise, or Laplace noise in a pure stage."""
    return BudgetAllocator(curator).noise(_share_for_steps(pilot) / steps)


def calibrated(
    curator: Curator, make: Callable[[float], Step], steps: int, pilot: AdditiveNoise | None
) -> Step:
    """`make(noise)` at the least noise that the stage can pay `steps` times."""
    setting = curator.setting
    return make(least_noise(curator, lambda noise: make(noise).event(setting), steps, pilot))


def least_noise(
    curator: Curator,
    event_at: Callable[[float], Event],
    steps: int = 1,
    pilot: AdditiveNoise | None = None,
    *,
    at_least: float = 0.0,
) -> float:
    """The noise at which the steps use up the stage. One that needs a plan is given it."""
    plan_if_unused(curator)
    stage, setting = curator.stage_budget, curator.setting
    least = functools.partial(calibrate, delta=stage.delta, neighbors=setting.neighbors)

    def all_steps(noise: float) -> Event:
        return Repeated(event_at(noise), steps)

    if isinstance(stage, Filter):
        share = stage.left * _share_for_steps(pilot) * _SHORT
        if isinstance(stage, RenyiFilter):
            found = noise_for(stage.order, all_steps, stage.divergence * share, stage.neighbors)
        else:
            found = least(all_steps, epsilon=stage.epsilon * share)
        return max(found, at_least)
    pilots = [] if pilot is None else [pilot.event(setting)]
    found = least(lambda z: Composed((*pilots, all_steps(z))), epsilon=stage.epsilon * _SHORT)
    found, plan = max(found, at_least), collections.Counter(pilots)
    plan[event_at(found)] += steps
    curator.planned.plan(plan)
    return found


def _share_for_steps(pilot: AdditiveNoise | None) -> float:
    return 1.0 if pilot is None else 1 - PILOT_SHARE
