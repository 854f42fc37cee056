"""On a large table, the steps that only choose or prepare something read a sample of the rows."""

from hushfit._additive.noise import Forecast, excess_variance
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries.hash_counts import HashCounts


def chosen_thinning(allocator: BudgetAllocator, forecast: Forecast) -> int:
    """The rows for each one in the sample, which must leave little noise and sampling error.

    Equal rows are sampled together, so they count as fewer. The design effect of that shows in how
    the counts of the rows' hashes vary (Kish 1965).
    """
    for_error = TUNING.sample_error * forecast.signal / forecast.residuals.error(allocator.rows, 0)
    for_noise = forecast.snr / TUNING.sample_snr
    least, most = TUNING.thinning_range
    if min(for_error, for_noise) < least:
        return 1
    counts, noise_std = allocator.ask(HashCounts(), TUNING.hash_counts, 1, "equal rows")
    mean = allocator.rows / len(counts)
    design_effect = 1 + excess_variance(counts, mean + noise_std**2) / mean
    thinning = int(min(for_error / design_effect, for_noise, most))
    return thinning if thinning >= least else 1
