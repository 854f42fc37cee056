"""Allow for what clipping takes from the few units at the far end of a skewed column.

Noise hides those units. But they are the end of a tail that holds many more, and those can be
counted. The visible part of a tail sets the coefficient, so it often fits well when the end does
not. A unit therefore also counts by the score it would have if it followed the coefficient only in
part, unless it fits far better than that. Measured by benchmarks/interval_studies.py.
"""

import dataclasses

import numpy as np
from scipy.sparse.csgraph import connected_components

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries.tail_counts import TailCounts
from hushfit._inference.likelihood import Likelihood
from hushfit._inference.sandwich import LastStep
from hushfit._inference.settings import TUNING
from hushfit._utils.arrays import Floats


def tail_share(likelihood: Likelihood) -> float:
    share = TUNING.tails_of_events if likelihood.event else TUNING.tails
    return share if likelihood.numbers.any() else 0.0


def tail_biases(
    likelihood: Likelihood,
    step: LastStep,
    curvature: float,
    clip: float,
    budget: BudgetAllocator,
    share: float,
) -> Floats:
    """The size of the bias that each parameter's own tail may give it, if scores are clipped at
    `clip`. `curvature` is the loss's mean over the rows.
    """
    numbers, biases = likelihood.numbers, np.zeros(len(likelihood.start))
    if not numbers.any():
        return biases
    profiles = step.profiles()
    scales = np.diag(profiles)[numbers]
    misfits = TUNING.misfit * curvature * step.solution[numbers] / scales
    equation = likelihood.equation(step.solution, profiles[numbers])
    # A column and its square have much the same tail, so their units are counted together.
    correlations = profiles[np.ix_(numbers, numbers)] / scales
    _, groups = connected_components(np.abs(correlations) > TUNING.same_tail)
    # Where events are all but certain or impossible, small scores do not show a good fit.
    least_part = None if likelihood.event else TUNING.least_misfit
    query = TailCounts(equation, groups, misfits, least_part, clip)
    # Where the noise hides not even one unit, only those beyond the clip need be counted.
    start = max(TUNING.tail_start, 1 - 2 * budget.rows * budget.mean_noise_std(query, share))
    query = dataclasses.replace(query, threshold=start * clip)
    shares, noise = budget.mean(query, share, "tails of the scores")
    # The threshold is soft, so that a count that is all noise widens an interval only a little.
    least = TUNING.tail_significance * noise
    excess = np.sqrt(np.maximum(shares - least, 0) * np.maximum(shares + least, 0))
    hidden = np.minimum(excess, TUNING.most_hidden * noise)
    loss = TUNING.tail_loss_of_events if likelihood.event else TUNING.tail_loss
    biases[numbers] = loss * clip * (hidden / np.bincount(groups) ** 0.5)[groups] * scales
    return biases
