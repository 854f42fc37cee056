"""Noisy projected gradient descent."""

import dataclasses

from hushfit.solvers._gradient.loop import Descent


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoisyGD(Descent):
    """Every step clips each row's gradient, adds noise to their sum, and projects onto the set.

    It takes any loss, set and penalty. The noise is Gaussian; with delta=0 it is Laplace noise,
    and `clip` is an L1 norm. An option left at None is chosen from public or released figures.

    Parameters
    ----------
    steps
        The number of gradients.
    step_size
        A constant multiple of the mean gradient. By default it adapts to the released gradients.
    clip
        The largest L2 norm of one row's gradient.
    momentum
        Nesterov's, from 0 to below 1. It is 0 by default if `step_size` is given.
    average
        The share of the last iterates that is averaged: 0 for the last alone, half by default.

    Notes
    -----
    An estimator takes these options in the units of standardised columns. By default `steps` grows
    with rows times epsilon, up to 400, and momentum reaches 0.95 in a long run. The default `clip`
    is about a typical gradient, and widens as the noise matters less. If the loss does not bound
    its derivative, 3% of the solver's budget goes to a histogram of its values. Without `clip`,
    long rows are weighted down before any gradient is clipped, since clipping alone leans toward
    the more common class.

    Examples
    --------
    >>> import hushfit as hf
    >>> model = hf.Ridge(solver=hf.solvers.NoisyGD(steps=50, clip=2.0))
    """

    name = "noisy_gd"
