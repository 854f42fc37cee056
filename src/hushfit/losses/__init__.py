"""Losses, each written once on margins, with the constants that proofs need."""

from hushfit.exceptions import InputError
from hushfit.losses._base import Loss
from hushfit.losses._custom import GradientLoss, MarginLoss
from hushfit.losses._single_margin import (
    Hinge,
    Huber,
    Logistic,
    Poisson,
    Quantile,
    SmoothedHinge,
    Squared,
)
from hushfit.losses._tweedie import Gamma, Tweedie
from hushfit.losses._vector import Distance, Multinomial

__all__ = [
    "Distance",
    "Gamma",
    "GradientLoss",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "MarginLoss",
    "Multinomial",
    "Poisson",
    "Quantile",
    "SmoothedHinge",
    "Squared",
    "Tweedie",
    "resolve_loss",
]

_BY_NAME: dict[str, type[Loss]] = {
    kind.name: kind
    for kind in (
        Squared,
        Logistic,
        Hinge,
        SmoothedHinge,
        Huber,
        Quantile,
        Poisson,
        Gamma,
        Tweedie,
        Distance,
        Multinomial,
    )
}


def resolve_loss(loss: Loss | str) -> Loss:
    """The loss itself, or the loss of that name with its default settings.

    A subclass from elsewhere becomes a `MarginLoss`: it could mix rows, or misstate a constant.

    Parameters
    ----------
    loss
        A loss, or one of "squared", "logistic", "hinge", "smoothed_hinge", "huber", "quantile",
        "poisson", "gamma", "tweedie" or "distance". `Multinomial` must be given as an object.
    """
    if isinstance(loss, Loss):
        if type(loss).__module__.startswith(f"{__name__}."):
            return loss
        if not loss.is_margin:
            raise InputError("give a loss that has no margin as GradientLoss(gradient, start)")
        return MarginLoss(loss.value, slope=loss.slope, outputs=loss.outputs)
    if callable(loss) and not isinstance(loss, type):
        raise InputError(
            "say what the function is: MarginLoss(value), MarginLoss(slope=slope) or "
            "GradientLoss(gradient, start), from hushfit.losses"
        )
    if isinstance(loss, str) and loss == Multinomial.name:
        raise InputError("the multinomial loss needs its number of classes: pass Multinomial(3)")
    if isinstance(loss, str) and loss in _BY_NAME:
        return _BY_NAME[loss]()
    names = ", ".join(name for name in _BY_NAME if name != Multinomial.name)
    raise InputError(f"loss must be an object from hushfit.losses or one of {names}, not {loss!r}")
