"""Events: inert records of what ran. Receipts store them, so tags and fields never change.

A noise multiplier is always the noise scale divided by the bound on one record's contribution.
The sensitivity is that bound under add/remove, and twice that bound under replace.
"""

from collections.abc import Callable
from typing import Literal, get_args

import msgspec

from hushfit._utils.validation import fraction, non_negative, positive, whole
from hushfit.exceptions import InputError

Order = Literal["shuffled", "random_stop", "fixed"]

MOST_STEPS = 2**63 - 1


def _count(name: str, value: object, least: int = 1) -> int:
    if whole(name, value, least) > MOST_STEPS:
        raise InputError(f"{name} must be below 2**63")
    return whole(name, value, least)


def _optional(name: str, value: object) -> float | None:
    return None if value is None else non_negative(name, value)


class _Event(msgspec.Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    def _check(self, check: Callable[[str, object], object], *names: str) -> None:
        # Keeping the checked value turns NumPy numbers into ones that JSON can hold.
        for name in names:
            msgspec.structs.force_setattr(self, name, check(name, getattr(self, name)))


class _Noise(_Event, frozen=True):
    noise_multiplier: float

    def __post_init__(self) -> None:
        self._check(non_negative, "noise_multiplier")


class _Epsilon(_Event, frozen=True):
    epsilon: float

    def __post_init__(self) -> None:
        self._check(non_negative, "epsilon")


class Gaussian(_Noise, frozen=True, tag="gaussian"):
    """Gaussian noise on a sum of contributions bounded in L2 norm.

    Parameters
    ----------
    noise_multiplier : float
        The standard deviation over that bound. With 0 the cost is infinite.
    """


class Laplace(_Noise, frozen=True, tag="laplace"):
    """Laplace noise on a sum of contributions bounded in L1 norm.

    Parameters
    ----------
    noise_multiplier : float
        The scale over that bound. With 0 the cost is infinite.
    """


class DiscreteGaussian(_Noise, frozen=True, tag="discrete_gaussian"):
    """Discrete Gaussian noise on an integer sum, with a `noise_multiplier` as in `Gaussian`.

    It is accounted for by zCDP, because its curve can lie above the Gaussian one.
    """


class DiscreteLaplace(_Noise, frozen=True, tag="discrete_laplace"):
    """Discrete Laplace noise on an integer sum, with a `noise_multiplier` as in `Laplace`.

    It costs as much as any pure step of the same epsilon, because the continuous Laplace curve does
    not cover it.
    """


class GaussianDP(_Event, frozen=True, tag="gaussian_dp"):
    """Any step that is mu-GDP under the accountant's relation.

    Parameters
    ----------
    mu : float
        The step reveals no more than one draw from N(0, 1) or N(mu, 1).
    """

    mu: float

    def __post_init__(self) -> None:
        self._check(non_negative, "mu")


class PureDP(_Epsilon, frozen=True, tag="pure_dp"):
    """Any step that is epsilon-DP under the accountant's relation.

    Parameters
    ----------
    epsilon : float
        The step's guarantee.
    """


class ApproximateDP(_Event, frozen=True, tag="approximate_dp"):
    """Any step that is (epsilon, delta)-DP under the accountant's relation.

    Parameters
    ----------
    epsilon, delta : float
        The step's guarantee.
    """

    epsilon: float
    delta: float

    def __post_init__(self) -> None:
        self._check(non_negative, "epsilon")
        self._check(fraction, "delta")


class BoundedRange(_Epsilon, frozen=True, tag="bounded_range"):
    """A step whose privacy losses span at most epsilon, such as the exponential mechanism.

    Parameters
    ----------
    epsilon : float
        The largest difference between the privacy losses of two outcomes.
    """


class ZCDP(_Event, frozen=True, tag="zcdp"):
    """Any step that is rho-zCDP under the accountant's relation.

    Parameters
    ----------
    rho : float
        The parameter of zero-concentrated differential privacy.
    """

    rho: float

    def __post_init__(self) -> None:
        self._check(non_negative, "rho")


Sampleable = (
    Gaussian | Laplace | DiscreteLaplace | GaussianDP | PureDP | ApproximateDP | BoundedRange
)


def _check_sampleable(event: object) -> None:
    if not isinstance(event, Sampleable):
        names = ", ".join(kind.__name__ for kind in get_args(Sampleable))
        raise InputError(
            f"cannot account for a sample of {type(event).__name__}; use one of {names}"
        )


class PoissonSampled(_Event, frozen=True, tag="poisson_sampled"):
    """An event on a secret sample that holds each record independently.

    Parameters
    ----------
    event
        One noise or stated guarantee, other than `DiscreteGaussian` and `ZCDP`.
    rate
        The probability that a record is in the sample.

    Notes
    -----
    Shuffled or cyclic batches are not samples: count one plain step for each epoch, or use
    `HiddenEpochs`. Under replace, sampling does not lower the pure epsilon of a stated guarantee
    such as `PureDP`. That step may reveal the size of its sample, so only its delta shrinks, by the
    rate.
    """

    event: Sampleable
    rate: float

    def __post_init__(self) -> None:
        _check_sampleable(self.event)
        self._check(fraction, "rate")


class FixedSizeSampled(_Event, frozen=True, tag="fixed_size_sampled"):
    """An event on a fresh, secret, uniform batch of distinct records. It needs replace.

    Parameters
    ----------
    event
        As in `PoissonSampled`.
    batch, population
        The numbers of records in the batch and in the table.
    """

    event: Sampleable
    batch: int
    population: int

    def __post_init__(self) -> None:
        _check_sampleable(self.event)
        self._check(_count, "batch", "population")
        if self.batch > self.population:
            raise InputError(f"batch must be at most population ({self.population})")


class Repeated(_Event, frozen=True, tag="repeated"):
    """One event, run many times with fresh randomness. Each run may depend on those before.

    Parameters
    ----------
    event : Event
        One run.
    count : int
        The number of runs.
    """

    event: "Event"
    count: int

    def __post_init__(self) -> None:
        check_event(self.event)
        self._check(lambda name, value: _count(name, value, 0), "count")


class Composed(_Event, frozen=True, tag="composed"):
    """Several events on the same records. Each may depend on the results of those before.

    Parameters
    ----------
    events : sequence of Event
        The steps.
    """

    events: "tuple[Event, ...]"

    def __post_init__(self) -> None:
        self._check(_events, "events")


class _Descent(_Noise, frozen=True, kw_only=True):
    lipschitz: float
    step_size: float
    diameter: float | None = None
    smoothness: float | None = None
    strong_convexity: float = 0.0

    def __post_init__(self) -> None:
        self._check(non_negative, "noise_multiplier", "strong_convexity")
        self._check(positive, "lipschitz", "step_size")
        self._check(_optional, "diameter", "smoothness")
        if self.smoothness is not None and self.strong_convexity > self.smoothness:
            raise InputError("strong_convexity cannot exceed smoothness; check both constants")


class HiddenPass(_Descent, frozen=True, kw_only=True, tag="hidden_pass"):
    """One pass of projected noisy SGD that releases its last iterate only. It needs replace.

    Each record is used once, in the step w <- project(w - step_size * (gradient + noise)), from a
    start in the set that ignores the data. It is proved for real arithmetic.

    Parameters
    ----------
    noise_multiplier : float
        The Gaussian noise has the scale `noise_multiplier * lipschitz`.
    lipschitz, penalty_lipschitz : float
        Bounds on the gradient of one record, and of the penalty.
    step_size : float
        The constant step size.
    diameter : float, optional
        The diameter of the set, if it is bounded.
    convex, smoothness, strong_convexity
        What is known of loss plus penalty. A smoothness of None means no such bound.
    records : int
        The number of records.
    order : str
        "shuffled", "random_stop" or "fixed". A shuffle or stopping time must be uniform and secret.

    Notes
    -----
    The record with k steps after it has delta <= A B^k. A is the Gaussian delta of its own step,
    and B is the contraction coefficient of a later step, whose inputs have diameter S. With set
    diameter D, gradient bound L and step size eta:

    - S = D + 2 eta L for any bounded gradient.
    - S = sqrt(D^2 + 4 eta^2 L^2) for a convex loss. The shortcut D + eta L is false even then.
    - S = D if it is also beta-smooth, with eta <= 2 / beta.
    - S = D max(abs(1 - eta m), abs(1 - eta beta)) if it is also m-strongly convex.

    The last two cases also have a Gaussian-DP bound that needs no diameter, and the smaller bound
    is used. In a fixed order the guarantee is the last record's, A. Otherwise everybody gets the
    mean over positions, which is at least A / records.
    """

    records: int
    order: Order = "shuffled"
    convex: bool = False
    penalty_lipschitz: float = 0.0

    def __post_init__(self) -> None:
        _Descent.__post_init__(self)
        self._check(_count, "records")
        self._check(non_negative, "penalty_lipschitz")
        if self.order not in get_args(Order):
            raise InputError(f"order must be one of {get_args(Order)}, not {self.order!r}")
        if not isinstance(self.convex, bool):
            raise InputError(f"convex must be True or False, not {self.convex!r}")
        if self.strong_convexity and not self.convex:
            raise InputError("strong_convexity needs convex=True")


class HiddenEpochs(_Descent, frozen=True, kw_only=True, tag="hidden_epochs"):
    """Epochs of projected noisy descent on convex losses, last iterate only. It needs replace.

    A step adds noise of scale `noise_multiplier * lipschitz / batch_size` to a batch's mean
    gradient. The cost stops growing with the epochs if the losses are strongly convex or the set is
    bounded. Without smoothness, or with a step above 2 / smoothness, it is that of plain
    composition.

    Parameters
    ----------
    epochs : int
        The number of passes.
    batches, batch_size : int
        The number and size of the fixed batches, which every epoch visits in the same order.
    noise_multiplier, lipschitz, step_size, diameter, smoothness, strong_convexity
        As in `HiddenPass`.
    """

    epochs: int
    batches: int
    batch_size: int

    def __post_init__(self) -> None:
        _Descent.__post_init__(self)
        self._check(_count, "epochs", "batches", "batch_size")


class _Objective(_Noise, frozen=True, kw_only=True):
    smoothness: float
    regularization: float

    def __post_init__(self) -> None:
        self._check(non_negative, "noise_multiplier", "smoothness")
        self._check(positive, "regularization")


class ObjectivePerturbation(_Objective, frozen=True, kw_only=True, tag="objective_perturbation"):
    """Minimise sum of losses + regularization/2 |w|^2 + <b, w> for a secret Gaussian b.

    The loss is a smooth convex function of one margin.

    Parameters
    ----------
    noise_multiplier : float
        The standard deviation of b over the bound on one record's gradient.
    smoothness : float
        A bound on one record's Hessian.
    regularization : float
        The ridge on the summed loss.
    tolerance : float
        The solver stops at a subgradient norm of at most this. 0 claims the exact minimiser.
    output_noise : float
        The standard deviation of the Gaussian noise that is then added.
    """

    tolerance: float
    output_noise: float

    def __post_init__(self) -> None:
        _Objective.__post_init__(self)
        self._check(non_negative, "tolerance", "output_noise")


class PureObjectivePerturbation(
    _Objective, frozen=True, kw_only=True, tag="pure_objective_perturbation"
):
    """As `ObjectivePerturbation`, with b of density exp(-|b| / (noise_multiplier * bound)).

    Parameters
    ----------
    noise_multiplier, smoothness, regularization : float
        As in `ObjectivePerturbation`.
    output_epsilon : float
        The output noise is this private for an L2 sensitivity of 2 tolerance / regularization.
    """

    output_epsilon: float

    def __post_init__(self) -> None:
        _Objective.__post_init__(self)
        self._check(non_negative, "output_epsilon")


Event = (
    Sampleable
    | DiscreteGaussian
    | ZCDP
    | PoissonSampled
    | FixedSizeSampled
    | Repeated
    | Composed
    | HiddenPass
    | HiddenEpochs
    | ObjectivePerturbation
    | PureObjectivePerturbation
)
"""The union of all event types."""


def check_event(event: object) -> Event:
    if not isinstance(event, Event):
        raise InputError(f"{type(event).__name__} is not an event; use one from hushfit.accounting")
    return event


def _events(name: str, value: object) -> tuple[Event, ...]:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        raise InputError(f"{name} must be a list of events, not {type(value).__name__}")
    return tuple(check_event(event) for event in value)
