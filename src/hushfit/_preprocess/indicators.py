"""Keep a column that shows only zeros or only ones, unless it is known to be constant.

Noise hides a rare value. A model loses little by a shrunk coefficient on a constant indicator, so
such a column is taken for a rare one.
"""

from collections.abc import Iterable

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import BinCounts
from hushfit._preprocess.distribution import Distribution, just_below
from hushfit._preprocess.magnitudes import likeliest_sizes
from hushfit._preprocess.numeric import TRUTH_EDGES, Estimate, is_surely_constant
from hushfit._preprocess.tuning import TUNING


def keep_rare_indicators(allocator: BudgetAllocator, estimates: Iterable[Estimate]) -> None:
    """Zeros more often hide a rare value than not, so such a column gets one more count."""
    zeros: dict[Estimate, Distribution] = {}
    for estimate in estimates:
        found = estimate.distribution
        if estimate.pooled or not (found and found.is_one_value and found.spike in (0, 1)):
            continue
        if not is_surely_constant(found):
            _take_for_indicator(estimate, found, found.noise * found.total)
        elif found.spike == 0:
            zeros[estimate] = found
    if not zeros:
        return
    query = BinCounts([e.readings[0] for e in zeros], False, [np.array([0.0, 1.0])] * len(zeros))
    counts, noise_std = allocator.ask(query, TUNING.rare_values, len(zeros), "sizes of columns")
    for (estimate, found), (_, _, small, large) in zip(
        zeros.items(), counts.reshape(len(zeros), -1), strict=True
    ):
        if large > TUNING.evident * noise_std and estimate.magnitudes.is_counted:
            sizes = likeliest_sizes(estimate.magnitudes.value, estimate.magnitudes.std_error)
            edges, rows = [just_below(0.0), 0.0, *sizes], [found.total, 0.0, large]
            estimate.adopt(Distribution.of(np.array(edges), np.array(rows), np.full(3, noise_std)))
        elif max(small, large) + noise_std > TUNING.rarest_indicator * found.total:
            _take_for_indicator(estimate, found, small + large)


def _take_for_indicator(estimate: Estimate, found: Distribution, others: float) -> None:
    rare = min(max(others, TUNING.rarest_indicator * found.total), found.total)
    sizes = [rare, 0, found.total] if found.spike else [found.total, 0, rare]
    estimate.adopt(Distribution.guessed(TRUTH_EDGES, sizes))
