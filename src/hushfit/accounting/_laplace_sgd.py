"""The textbook analysis of SGD with L1 clipping and Laplace noise, one figure for each step."""

from dataclasses import dataclass

from hushfit._utils import validation
from hushfit._utils.validation import Neighbors
from hushfit.accounting._accountant import Accountant
from hushfit.accounting._events import FixedSizeSampled, Laplace, PoissonSampled, Repeated
from hushfit.exceptions import InputError


@dataclass(frozen=True, kw_only=True)
class LaplaceSGDAnalysis:
    """The epsilon of Laplace SGD after each step of its analysis: noise, sampling, composition."""

    mechanism_epsilon: float
    """One noisy gradient, for a record that is in the batch."""
    sampled_epsilon: float
    """One step, given that the batch is secret."""
    composed_epsilons: dict[str, float]
    """All steps, by each composition method."""
    epsilon: float
    """The least of those."""
    event: Repeated


def laplace_sgd_event(
    noise_multiplier: float, records: int, steps: int, batch: int, neighbors: Neighbors
) -> Repeated:
    records, batch = validation.whole("records", records), validation.whole("batch", batch)
    if batch > records:
        raise InputError(f"batch must be at most records ({records})")
    steps, noise = validation.whole("steps", steps, 0), Laplace(noise_multiplier)
    if validation.neighbors(neighbors) == "replace":
        return Repeated(FixedSizeSampled(noise, batch, records), steps)
    return Repeated(PoissonSampled(noise, batch / records), steps)


def analyze_laplace_sgd(
    noise_multiplier: float,
    *,
    records: int,
    steps: int,
    delta: float,
    batch: int = 1,
    neighbors: Neighbors = "add_remove",
) -> LaplaceSGDAnalysis:
    """Analyse SGD with Laplace noise in three steps: the mechanism, sampling and composition.

    Parameters
    ----------
    noise_multiplier
        The Laplace scale over the L1 bound on one gradient.
    records, batch
        Under replace each step draws `batch` of the `records` afresh. Under add/remove it takes a
        Poisson sample at the rate batch / records, and `records` is a public nominal size.
    steps
        The number of steps.
    delta, neighbors
        The delta and relation at which epsilon is wanted.

    Examples
    --------
    >>> from hushfit.accounting import analyze_laplace_sgd
    >>> found = analyze_laplace_sgd(2, records=1000, steps=10_000, delta=1e-5, neighbors="replace")
    >>> round(found.sampled_epsilon, 6), round(found.epsilon, 2)
    (0.001717, 0.38)
    """
    event = laplace_sgd_event(noise_multiplier, records, steps, batch, neighbors)
    composed = Accountant(neighbors).add(event).epsilon_by_method(delta)
    return LaplaceSGDAnalysis(
        mechanism_epsilon=Accountant(neighbors).add(Laplace(noise_multiplier)).epsilon(0),
        sampled_epsilon=Accountant(neighbors).add(event.event).epsilon(0),
        composed_epsilons=composed,
        epsilon=min(composed.values()),
        event=event,
    )
