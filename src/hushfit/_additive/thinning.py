"""On a large table, the steps that only choose or prepare something read a sample of the rows."""

import math

import numpy as np

from hushfit._additive.noise import Forecast, excess_variance
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import MOST_MIXED_FEATURES, Curvature, Preconditioner
from hushfit._core.queries.hash_counts import HashCounts
from hushfit._schema.layout import Layout


def chosen_thinning(allocator: BudgetAllocator, forecast: Forecast, layout: Layout) -> int:
    """The rows for each one in the sample, which must leave little noise and sampling error.

    Equal rows are sampled together, so they count as fewer. The design effect of that shows in how
    the counts of the rows' hashes vary (Kish 1965).
    """
    for_error = TUNING.sample_error * forecast.signal / forecast.residuals.error(allocator.rows, 0)
    for_noise = forecast.snr / TUNING.sample_snr
    least, most = TUNING.thinning_range
    if min(for_error, for_noise) < least or layout.dimension > MOST_MIXED_FEATURES:
        return 1
    counts, noise_std = allocator.ask(HashCounts(), TUNING.hash_counts, 1, "equal rows")
    mean = allocator.rows / len(counts)
    design_effect = 1 + excess_variance(counts, mean + noise_std**2) / mean
    if (thinning := int(min(for_error / design_effect, for_noise, most))) < least:
        return 1
    with allocator.thinned(thinning):
        return thinning if _numbers_are_distinct(allocator, layout) else 1


def _numbers_are_distinct(allocator: BudgetAllocator, layout: Layout) -> bool:
    """Whether they are evidently far from collinear. If not, steps would need a Hessian of all the
    rows to fit a signal in their differences.
    """
    slots = [k for k, scale in enumerate(layout.scales) if scale.reach > 0]
    if len(slots) < 2:
        return True
    metric = Preconditioner(np.eye(len(layout.scales), layout.dimension)[slots], layout.steps())
    query = Curvature(None, metric, 2.0 * len(slots))
    moments, noise_std = allocator.mean(query, TUNING.correlations_share, "correlations")
    doubt = 2 * noise_std * math.sqrt(len(slots))
    spreads = np.sqrt(np.maximum(moments.diagonal(), doubt))
    lowered = (moments - doubt * np.eye(len(slots))) / np.outer(spreads, spreads)
    least, most = np.linalg.eigvalsh(lowered)[[0, -1]]
    return bool(least > TUNING.least_eigenvalue and most < TUNING.correlated_rise)
