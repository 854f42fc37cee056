"""Every constant of schema learning. None of them bears on the guarantee.

A *tuned* field was chosen with benchmarks/preprocess_tuning.py, which also shows what each is
worth. A *derived* one follows from the reason beside it, and a *policy* says what users are told.
"""

import dataclasses

from hushfit._budgeting.allocator import AllocationRule


@dataclasses.dataclass(frozen=True)
class PreprocessTuning:
    """Thresholds of evidence are in standard errors, and shares of rows are of the noisy count."""

    # Derived: noise passes these once in 40, in 4,000 and in 3 million counts. They are for a count
    # that was expected, for one that changes the model, and for one that the user is told of.
    likely: float = 2.0
    evident: float = 3.5
    sure: float = 5.0

    # Tuned: the budget of each release for the features.
    types: AllocationRule = AllocationRule(0.065, 0.1, 0.5)
    # A level can be rare in any table, so this share falls slowly as the rows grow.
    levels: AllocationRule = AllocationRule(0.025, 0.16, 0.15)
    magnitudes: AllocationRule = AllocationRule(0.11, 0.125, 0.27)
    magnitudes_again: AllocationRule = AllocationRule(0.001, 0.045, 0.2)
    bins: AllocationRule = AllocationRule(0.15, 0.05, 0.22)
    more_bins: AllocationRule = AllocationRule(0.2, 0.02, 0.15)
    most_for_more_bins: float = 0.1
    rare_values: AllocationRule = AllocationRule(0.001, 0.04, 1.0)
    pooled: AllocationRule = AllocationRule(0.01, 0.03)
    row_norms: AllocationRule = AllocationRule(0.03, 0.02)
    declared_facts: AllocationRule = AllocationRule(0.01, 0.015, 0.3)
    keys: tuple[AllocationRule, ...] = (
        AllocationRule(0.012, 0.08),
        AllocationRule(0.02, 0.02),
        AllocationRule(0.004, 0.08),
    )
    other_keys: AllocationRule = AllocationRule(0.02, 0.01, 1.0)

    # Tuned: the same for the target. Its tails decide its mean, so it keeps a share of any budget.
    target_type: AllocationRule = AllocationRule(0.015, 0.15, 0.7)
    labels: AllocationRule = AllocationRule(0.03, 0.15, 0.4)
    labels_again: AllocationRule = AllocationRule(0.003, 0.2, 0.6)
    class_sizes: AllocationRule = AllocationRule(0.05, 0.04)
    target_counts: AllocationRule = AllocationRule(0.004, 0.04, 0.15)
    target_counts_again: AllocationRule = AllocationRule(0.002, 0.2, 0.4)
    quartiles: AllocationRule = AllocationRule(0.008, 0.04, 0.8)
    target_bins: AllocationRule = AllocationRule(0.05, 0.04, 0.3)
    most_for_target_bins: float = 0.25

    # Tuned: were one count to cost more than this, no column could be both learned and used.
    low_snr: AllocationRule = AllocationRule(0.1, 0.2)
    # Tuned: levels are looked for again where this many standard errors of rows have none yet.
    # Naming one takes about six. Where that is under this share, they are looked for everywhere.
    unnamed_rows: float = 8.0
    least_unnamed_share: float = 0.1
    # Tuned: from this noise, a row's new levels share one count.
    shared_vote_noise: float = 0.004
    # Tuned: the evidence that text holds numbers, dates or booleans, rather than words.
    type_evidence: float = 3.0
    # Tuned: from this many columns, and this noise in each one's counts, columns in one unit share
    # a scale. From the last noise, any columns do.
    fewest_pooled: int = 48
    pooling_noise: float = 0.04
    forced_pooling_noise: float = 0.18

    # Tuned: the probability that noise passes for an order of magnitude of a column.
    false_magnitudes: float = 0.01
    # Tuned: where zeros stand out and the other rows cannot be found, they are guessed to be this
    # near zero, as codes and counts are. The next release tests the guess.
    small_number: float = 3.0
    # Derived: beside a spike, so many standard errors of rows can hide in three magnitudes.
    thin_tail: float = 10.0
    # Tuned: a bin with this share of the rows is always split, so many pieces to a column.
    heavy_bin: float = 0.3
    pieces: float = 7.0
    blurred_piece: float = 1.3  # but none is expected to hold fewer standard errors than this
    # Tuned: the error allowed to each bin, in spreads, is this multiple of the noise, or the least.
    tolerance_per_noise: float = 20.0
    least_tolerance: float = 0.15
    # Tuned: the width that a light bin's rows fill, over the bin's distance from the median.
    tail_width: float = 1.2
    # Tuned: the most that is winsorised of each tail, when noise is high.
    most_winsorised: float = 0.15
    # Tuned: learned bounds lie at least `reach` / sqrt(noise) spreads from the mean, so that rows
    # too few to be seen add little to the variance; and that least distance is kept to this range.
    reach: float = 0.6
    reach_range: tuple[float, float] = (2.0, 4.0)
    # Tuned: for each spread by which the visible tail passes a short one, its bound goes further.
    short_tail: float = 1.5
    tail_growth: float = 1.5
    # Policy: a declared bound within so many spreads is kept, whatever the noise.
    safe_bound: float = 25.0
    # Derived: beyond so many spreads, a 16-bit cell would blur the column.
    loosest_bound: float = 512.0

    # Policy: outliers are under this share of a column, and beyond a gap of so many spreads.
    most_outliers: float = 0.1
    outlier_gap: float = 8.0
    # Derived: the gap must also be so many times the distance covered. Between full bins of
    # magnitudes, `tail_width` leaves about one.
    relative_gap: float = 1.5
    # Policy: the share of a feature's cells, or of records, that may be unread with no warning.
    many: float = 0.05
    # Policy: the share of a feature's cells that may be blank, with a coefficient and no warning.
    nearly_all: float = 0.85
    # Policy: a column of zeros is constant if a count shows under this share of other values.
    rarest_indicator: float = 0.005
    # Tuned with benchmarks/silent_failures.py: the rows that must hold a class, or in effect the
    # target's total, in standard errors of the count that a fit can afford for its intercept.
    intercept: AllocationRule = AllocationRule(1e-9, 0.1, 0.0)
    rows_of_a_class: float = 5.0
    rows_of_a_total: float = 16.0


TUNING = PreprocessTuning()
