"""The constants of an additive fit. No guarantee rests on any of them."""

import dataclasses

from hushfit._budgeting.allocator import AllocationRule


@dataclasses.dataclass(frozen=True)
class AdditiveTuning:
    """`snr` is the rows for each unit of noise in one count, were it to take all the budget left.

    A *signal* is the share of the residuals' variance that a term or a component explains.
    """

    # Tuned: the snr, over the root of the linear model's weights, from which each part pays.
    curves_snr: float = 50.0
    pairs_snr: float = 400.0
    # Tuned: rare levels add little noise, so a column counts for so many weights at most.
    most_levels: int = 4

    # Tuned: shares of the budget that preprocessing left.
    knots: AllocationRule = AllocationRule(0.005, 0.03, 0.5)
    periods: AllocationRule = AllocationRule(0.005, 0.02, 0.5)
    residuals: AllocationRule = AllocationRule(0.01, 0.01, 0.5)
    curve_scores: AllocationRule = AllocationRule(0.005, 0.06, 0.5)
    more_levels: AllocationRule = AllocationRule(1e-4, 0.3, 0.5)
    pilot_share: float = 0.1
    pair_scores_share: float = 0.07

    # Tuned: the knots of a curve are this many times the fourth root of the snr, within a range.
    knots_per_snr: float = 2.0
    knots_range: tuple[int, int] = (6, 28)
    # Tuned: a pair's axis has this share of so many points, and is scored in so many directions.
    pair_points: float = 0.4
    pair_directions: int = 3
    # Tuned: a curve is scored in so many components for each unit of the snr per root weight.
    scored_per_snr: float = 0.025
    # Derived: noise passes so many standard errors in one count of 700.
    evidence: float = 3.0
    # Policy: with a smaller share of the rows, a category's other levels do not interact.
    least_other_levels: float = 0.02

    # Tuned: a curve's variance grows as the distance between ranks to this power.
    smoothness: float = 1.0
    # Tuned: a term's signal is log-normal: its median times the terms, and its log's deviation.
    curve_signal: tuple[float, float] = (0.06, 1.5)
    pair_signal: tuple[float, float] = (0.003, 2.5)
    # Tuned: a pair's scores also hold the pilot's errors, so their variance counts so many times.
    pair_error: float = 2.0
    # Tuned: a component is fitted if its expected signal is this many times its error's.
    least_signal: float = 0.3
    least_pair_signal: float = 1.5
    # Tuned: the signal of all linear terms, and the most prior variance beside one of them.
    linear_signal: float = 0.3
    most_variance: float = 1.0
    # Tuned: the ridge against sampling error, as a share of what the prior would give.
    ridge: float = 0.3
    # Tuned: a score's clip, in typical sizes of a row's part.
    score_clip: float = 1.5

    # Tuned for speed.
    most_pair_inputs: int = 24
    most_pairs: int = 10
    most_components: int = 400


TUNING = AdditiveTuning()
