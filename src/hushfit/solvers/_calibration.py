"""Spread what is left of a stage over equal steps, and perhaps one pilot release."""

import functools
import math
from collections.abc import Callable
from typing import Protocol, TypeVar

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.filters import Filter, GaussianFilter
from hushfit._core.mechanisms.additive import AdditiveNoise, GaussianNoise, Setting
from hushfit.accounting import Composed, Event, Repeated, calibrate, gaussian_mu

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
    mu = stage.mu if isinstance(stage, GaussianFilter) else gaussian_mu(stage.epsilon, stage.delta)
    return mu * math.sqrt(share) / kappa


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
    """`make(noise)` at the least noise that the stage, pure or planned, can pay `steps` times."""
    stage, setting = curator.stage_budget, curator.setting
    least = functools.partial(calibrate, delta=stage.delta, neighbors=setting.neighbors)

    def all_steps(noise: float) -> Event:
        return Repeated(make(noise).event(setting), steps)

    if isinstance(stage, Filter):
        epsilon = stage.epsilon * stage.left * _share_for_steps(pilot)
        return make(least(all_steps, epsilon=epsilon * _SHORT))
    pilots = [] if pilot is None else [pilot.event(setting)]
    step = make(
        least(lambda noise: Composed((*pilots, all_steps(noise))), epsilon=stage.epsilon * _SHORT)
    )
    plan = dict.fromkeys(pilots, 1)
    plan[step.event(setting)] = plan.get(step.event(setting), 0) + steps
    curator.planned.plan(plan)
    return step


def _share_for_steps(pilot: AdditiveNoise | None) -> float:
    return 1.0 if pilot is None else 1 - PILOT_SHARE
