"""The constants of an additive fit. No guarantee rests on any of them."""

import dataclasses

from hushfit._budgeting.allocator import AllocationRule


@dataclasses.dataclass(frozen=True)
class AdditiveTuning:
    """benchmarks/additive_tuning.py varies them. `Forecast` defines a signal and the `snr`."""

    # Tuned: the snr from which curves are fitted, curves are scored first, and pairs are sought.
    curves_snr: float = 9.0
    scores_snr: float = 20.0
    pairs_snr: float = 160.0
    # Tuned: between these, lines are scored first with this share of the budget. Under them that
    # would show only noise. A table with no slope may still have curves, so its signal is taken
    # to be at least the `weakest` part of that expected.
    probe_snr: tuple[float, float] = (14.0, 40.0)
    probe_share: float = 0.015
    weakest: float = 0.15
    # Tuned: the expected signal of all linear terms, for a standardised number and for log odds.
    number_signal: float = 0.25
    class_signal: float = 1.5
    # Tuned: rare levels add little noise, so a column counts for so many weights at most.
    most_levels: int = 4
    # Tuned: the size of a class's residual, and a score's clip in such sizes.
    class_residual: float = 0.45
    score_clip: float = 1.5

    # Tuned: shares of the budget that preprocessing left.
    knots: AllocationRule = AllocationRule(0.005, 0.03, 0.5)
    periods: AllocationRule = AllocationRule(0.005, 0.02, 0.5)
    residuals: AllocationRule = AllocationRule(0.01, 0.01, 0.5)
    curve_scores: AllocationRule = AllocationRule(0.005, 0.06, 0.5)
    more_levels: AllocationRule = AllocationRule(1e-4, 0.1, 0.5)
    bucket_counts: AllocationRule = AllocationRule(1e-4, 0.04, 0.5)
    hash_counts: AllocationRule = AllocationRule(3e-4, 0.005, 1.0)
    correlations_share: float = 0.01
    pilot_share: float = 0.04
    pairs_share: float = 0.35
    pair_scores_share: float = 0.07
    buckets_share: float = 0.5

    # Tuned: the pilot's gradients, fewer on a large table, and its budget's part for a Hessian.
    pilot_steps: int = 5
    large_pilot_steps: int = 3
    pilot_hessian: float = 0.25
    # Tuned: columns count as correlated if its Hessian raises their largest variance so many times.
    correlated_rise: float = 3.0

    # Tuned: a curve's knots are this many over the cube root of a mean's noise, within a range.
    knot_count: float = 1.4
    knots_range: tuple[int, int] = (6, 40)
    # Tuned: a side of a pair is scored in so many directions, and a category by so many levels.
    pair_levels: int = 14
    pair_directions: int = 3
    # Tuned: a curve is scored in so many components for each unit of the snr.
    scored_per_snr: float = 0.15
    # Derived: noise passes so many standard errors in one count of 700.
    evidence: float = 3.0
    # Policy: with a smaller share of the rows, a category's other levels do not interact.
    least_other_levels: float = 0.02
    # Policy: with a smaller part of the median knot's rows, a knot is on no grid.
    least_knot_share: float = 0.1

    # Tuned: a term's signal is log-normal. Its median times the number of such terms, in signals
    # of the linear terms, and the deviation of its log.
    curve_signal: tuple[float, float] = (0.2, 1.5)
    pair_signal: tuple[float, float] = (0.01, 2.5)
    # Tuned: the shares of a table's curves that may bend, which are equally likely, and the chance
    # of bending from which a curve is fitted.
    bent_shares: tuple[float, ...] = (0.01, 0.3, 0.7, 0.99)
    least_chance: float = 0.2
    # Tuned: in that prior, one value is as wide as this share of the rows at most.
    spike_width: float = 0.05
    # Tuned: a curve's prior variances are a Brownian motion's to one of these powers.
    decays: tuple[float, ...] = (0.6, 1.0, 1.5)
    # Tuned: the same for all curves together, if they are not scored.
    unscored: float = 0.13
    # Tuned: a pair's scores also hold the curves' errors, so their variance counts so many times.
    pair_error: float = 2.0
    # Tuned: a component is fitted if its expected signal is this many times its error's.
    least_signal: float = 0.3
    least_pair_signal: float = 1.5
    # Tuned: a component's prior variance is this many times a line's at most.
    widest_component: float = 4.0
    # Tuned: the ridge against sampling error, as a share of what the prior would give.
    ridge: float = 0.5

    # Tuned: on a grid, the deviation of the signal's log, the powers as in `decays`, and the prior
    # variance of a main effect's change beside that of the interaction.
    grid_doubt: float = 1.0
    grid_decays: tuple[float, ...] = (0.0, 0.5, 1.0, 1.5, 2.5)
    grid_constant: float = 0.1
    # Tuned: a number's residual is clipped at so many spreads, and a step in logs at this length.
    grid_clip: float = 3.0
    longest_step: float = 2.0
    # Tuned: under a log link, the part of the pairs' budget that refits the intercept.
    intercept_share: float = 0.2
    # Derived: steps of all classes at once overshoot by a factor from one to two.
    softmax_damping: float = 1.5

    # Policy: a column's unnamed levels are hashed if they hold this share of the rows, to a bucket
    # for each so many rows. They are fitted if a row's level has so many rows on average.
    least_unnamed: float = 0.1
    bucket_rows: float = 4.0
    buckets_range: tuple[int, int] = (64, 16_384)
    least_level_size: float = 4.0
    # Policy: the part of the linear signal that buckets may cost on the chance of a gain.
    borne_loss: float = 0.015

    # Tuned for speed. The first is in signals of the linear terms: what a fit may give up. A pair
    # takes a further step if it needs the `revisited` part of what the neediest does.
    negligible: float = 0.001
    grid_rounds: int = 3
    revisited: float = 0.5
    most_pair_inputs: int = 24
    grid_iterations: int = 100
    most_points: int = 500
    most_pairs: int = 5
    most_components: int = 400
    # Tuned for speed: a sample keeps this snr, and a weight's sampling error there is this many
    # signals of the linear terms at most.
    sample_snr: float = 160.0
    sample_error: float = 2e-4
    # Tuned for speed: the range of rows for each one sampled, and the least eigenvalue of the
    # numbers' correlations that allows a sample.
    thinning_range: tuple[int, int] = (4, 16)
    least_eigenvalue: float = 0.25


TUNING = AdditiveTuning()
