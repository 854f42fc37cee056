"""Reduce a tree of events to counted steps under one neighbour relation."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from hushfit._utils.validation import Neighbors
from hushfit.accounting import _events as ev
from hushfit.accounting import _sampling, _steps
from hushfit.accounting._hidden import hidden_epochs_mu, hidden_pass_step
from hushfit.accounting._numerics import TINY, UP
from hushfit.accounting._objective import jacobian_cost, objective_step
from hushfit.accounting._steps import Step
from hushfit.exceptions import InputError

Counted = list[tuple[Step, int]]


@dataclass(frozen=True)
class Tally:
    steps: Counted
    failure: float
    """The probability that some step reveals everything; `steps` describe the other case."""


def leaves(event: ev.Event, neighbors: Neighbors) -> Counter[ev.Event]:
    """Count the events inside `event`, refusing any that means nothing under the relation."""
    counts: Counter[ev.Event] = Counter()
    pending = [(ev.check_event(event), 1)]
    while pending:
        event, count = pending.pop()
        if count > ev.MOST_STEPS:
            raise InputError("an event is repeated 2**63 times or more; check the counts")
        if isinstance(event, ev.Repeated):
            pending.append((event.event, count * event.count))
        elif isinstance(event, ev.Composed):
            pending.extend((part, count) for part in reversed(event.events))
        elif neighbors != "replace" and isinstance(
            event, ev.FixedSizeSampled | ev.HiddenPass | ev.HiddenEpochs
        ):
            raise InputError(
                f"{type(event).__name__} needs a public number of records; "
                "use neighbors='replace', or Poisson sampling"
            )
        elif count:
            counts[event] += count
    return counts


def exact_sum(terms: Iterable[tuple[float, int]]) -> float:
    """The sum of value * count, rounded once, so ten steps of 0.1 cost exactly 1."""
    try:
        return float(sum(Fraction(value) * count for value, count in terms))
    except OverflowError:
        return math.inf


def _ratio(sensitivity: float, noise: float) -> float:
    if sensitivity == 0:
        return 0.0
    return sensitivity / noise if noise else math.inf


def _rate(event: ev.PoissonSampled | ev.FixedSizeSampled) -> float:
    if isinstance(event, ev.PoissonSampled):
        return event.rate
    return min(event.batch / event.population * UP, 1.0)


def _sampled(event: ev.PoissonSampled | ev.FixedSizeSampled, step: Step, kappa: int) -> Step:
    rate = _rate(event)
    if rate == 1:
        return step
    # A higher rate is always safe, and this one keeps 1 / rate finite.
    rate = max(rate, 1e-300)
    if isinstance(event, ev.FixedSizeSampled):
        return _sampling.sampled(step, rate)
    if kappa == 1:
        return _sampling.poisson_add_remove(step, rate)
    if isinstance(event.event, ev.Gaussian) and step.mu is not None:
        return _sampling.poisson_gaussian_replace(step, step.mu, rate)
    if isinstance(event.event, ev.Laplace | ev.DiscreteLaplace):
        return _sampling.poisson_laplace_replace(step, rate, discrete=step.two_point)
    return _sampling.openly_sampled(step, rate)


def _pieces(event: ev.Event, kappa: int) -> Iterator[Step | float]:
    """The steps of a leaf event, and its probabilities of outright failure."""
    match event:
        case ev.PoissonSampled() | ev.FixedSizeSampled():
            for piece in _pieces(event.event, kappa) if _rate(event) else ():
                if isinstance(piece, Step):
                    yield _sampled(event, piece, kappa)
                else:
                    yield piece * _rate(event)
        case ev.ApproximateDP():
            yield event.delta
            yield from _pieces(ev.PureDP(event.epsilon), kappa)
        case ev.ObjectivePerturbation():
            jacobian = jacobian_cost(event.smoothness, event.regularization)
            s = _ratio(kappa, event.noise_multiplier)
            yield objective_step(s, jacobian, kappa) if s + jacobian < math.inf else 1.0
            # Both data sets carry the solver's error, under either relation.
            output = _ratio(2 * event.tolerance / event.regularization, event.output_noise)
            yield from _sized(_steps.gaussian_step, output * UP)
        case ev.PureObjectivePerturbation():
            # One step, not two: the noise and the Jacobian are not independent mechanisms.
            jacobian = jacobian_cost(event.smoothness, event.regularization)
            yield from _sized(_steps.pure_step, _ratio(kappa, event.noise_multiplier) + jacobian)
            yield from _sized(_steps.pure_step, event.output_epsilon)
        case _:
            yield from _sized(*_maker_and_size(event, kappa))


def _sized(make: Callable[[float], Step], size: float) -> Iterator[Step | float]:
    if size:
        yield make(size) if size < math.inf else 1.0


def _maker_and_size(event: ev.Event, kappa: int) -> tuple[Callable[[float], Step], float]:
    match event:
        case ev.Gaussian(noise):
            return _steps.gaussian_step, _ratio(kappa, noise)
        case ev.Laplace(noise):
            return _steps.laplace_step, _ratio(kappa, noise)
        case ev.DiscreteGaussian(noise):
            rho = _ratio(kappa, noise) * _ratio(kappa, noise) / 2
            return _steps.concentrated_step, max(rho, TINY)
        case ev.DiscreteLaplace(noise):
            return _steps.pure_step, _ratio(kappa, noise)
        case ev.GaussianDP(mu):
            return _steps.gaussian_step, mu
        case ev.PureDP(epsilon):
            return _steps.pure_step, epsilon
        case ev.BoundedRange(epsilon):
            return _steps.bounded_range_step, epsilon
        case ev.ZCDP(rho):
            return _steps.concentrated_step, rho
        case ev.HiddenPass():
            return partial(hidden_pass_step, event), _ratio(kappa, event.noise_multiplier)
        case ev.HiddenEpochs():
            mu = hidden_epochs_mu(event, _ratio(kappa, event.noise_multiplier))
            return _steps.gaussian_step, mu
    raise AssertionError(f"no privacy cost is known for {type(event).__name__}")


def _merged(steps: Counted) -> Counted:
    """Gaussian and zCDP steps compose in closed form; equal pure steps share one count."""
    mus = [step.mu * math.sqrt(count) for step, count in steps if step.mu is not None]
    rhos = [(step.rho, count) for step, count in steps if step.rho is not None]
    pure: Counter[float] = Counter()
    merged: Counted = []
    for step, count in steps:
        if step.two_point:
            pure[step.epsilon] += count
        elif step.mu is None and step.rho is None:
            merged.append((step, count))
    merged += [(_steps.pure_step(epsilon), count) for epsilon, count in sorted(pure.items())]
    if mus:
        merged.append((_steps.gaussian_step(math.hypot(*mus)), 1))
    if rhos:
        merged.append((_steps.concentrated_step(exact_sum(rhos)), 1))
    return merged


def tally(counts: Mapping[ev.Event, int], neighbors: Neighbors) -> Tally:
    kappa = 2 if neighbors == "replace" else 1
    pieces = [(piece, n) for event, n in counts.items() for piece in _pieces(event, kappa)]
    failures = [(piece, n) for piece, n in pieces if not isinstance(piece, Step)]
    if any(chance == 1 for chance, _ in failures):
        return Tally([], 1.0)
    # The deltas of (epsilon, delta) steps combine as independent failures (Kairouz et al. 2015).
    independent = -math.expm1(math.fsum(n * math.log1p(-chance) for chance, n in failures))
    failure = min(exact_sum(failures), independent * UP, 1.0)
    return Tally(_merged([(piece, n) for piece, n in pieces if isinstance(piece, Step)]), failure)
