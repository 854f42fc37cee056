"""The constants of a fit with intervals."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class InferenceTuning:
    """Those marked "tuned" were set on the studies of benchmarks/interval_studies.py."""

    # Tuned: the largest shares of the budget in one round of the search for a start, and in all.
    # Rounds are cheaper where rows are plentiful, down to `least_scale` of these.
    round_hessian: float = 0.04
    round_sizes: float = 0.005
    round_gradient: float = 0.02
    all_rounds: float = 0.36
    least_scale: float = 0.1
    # Tuned: shares of what the rounds leave. There is a check of the bias and, unless the loss is
    # quadratic, one of the skewness. The gradients get the rest.
    sizes: float = 0.04
    hessian: float = 0.25
    variance: float = 0.06
    check: float = 0.035
    # Tuned: how many gradients share that, how many of them may be given up to reach the solution
    # first, and how many the start is worth.
    gradients: int = 6
    burn_in: int = 2
    start_worth: float = 3.0
    # Tuned: the longest step, as the root mean square change of the margins.
    trust_radius: float = 1.2
    # Tuned: a unit's part in the Hessian is clipped to `leverage` times the 2/3 power of the ratio
    # of rows to noise, so that both the noise and the clipping vanish as that grows. But the
    # noise's eigenvalues must stay within `hessian_noise` of zero.
    leverage: float = 0.65
    hessian_noise: float = 0.5
    # Tuned: a constant Hessian is whitened as if it were this part of an earlier one, at least.
    least_seen: float = 0.5
    # Tuned: scores are clipped at this multiple of the root of their summed squares in one
    # direction, so only a unit with an eleventh of a direction's variance is touched. The clip then
    # moves so that the noise, in sampling errors, is between `cheap_noise` and about `dear_noise`.
    # It is at most `tail` times the largest size that a histogram shows. Where a few huge targets
    # are expected, `tail_noise` replaces `cheap_noise`.
    clip: float = 0.3
    cheap_noise: float = 0.9
    tail_noise: float = 2.8
    dear_noise: float = 2.6
    tail: float = 7.0
    # Tuned: a root mean square of over this many mean sizes is taken to come from a few far units.
    usual_size: float = 2.5
    # Tuned: the most steps from the robust start toward the solution, the share of each, and their
    # clip as a part of the final one. A step that is not lost in noise is followed by a Hessian.
    approach_steps: int = 3
    approach: float = 0.016
    approach_hessian: float = 0.03
    approach_clip: float = 0.25
    # Tuned: the share for counting the units in each number's tail, under a quadratic loss and
    # under any other.
    tails: float = 0.1
    tails_of_events: float = 0.04
    # Tuned: a tail starts at this part of the clip. A unit is taken to miss its column's effect by
    # `misfit` of it, if its score is `least_misfit` of what that would give.
    tail_start: float = 0.3
    misfit: float = 0.5
    least_misfit: float = 0.15
    # Tuned: numbers whose estimates have a correlation over this share a tail.
    same_tail: float = 0.75
    # Tuned: a tail's count is lowered by this many deviations of its noise, in quadrature, and
    # kept within `most_hidden` of them, so that the allowance vanishes with the noise.
    tail_significance: float = 1.6
    most_hidden: float = 20.0
    # Tuned: the clips that are taken to be lost for each unit of that count. Under a quadratic loss
    # a residual grows with the leverage, so the tail is longer.
    tail_loss: float = 0.75
    tail_loss_of_events: float = 0.3
    # Tuned: the bias is at most this part of the coefficient and this many sampling errors, in
    # quadrature. `tail_spread` of it reaches every other direction.
    tail_of_size: float = 0.25
    tail_of_error: float = 4.5
    tail_spread: float = 0.1
    # Tuned: the noise in the scores' variance, as a share of the variance from privacy.
    variance_noise: float = 0.15
    # Tuned: a coefficient is undetermined if this share of it lies along directions that the
    # Hessian does not show.
    unresolved_share: float = 0.2
    # Tuned: so is one in which the gradients disagree by this many of its errors.
    unsettled: float = 2.0
    # Tuned: what a clipped estimate of the skewness is multiplied by, and that of a level at least.
    skewness_margin: float = 1.2
    level_skewness: float = 0.9
    # Derived: the curvature of a number that separates the classes falls as the cube of its
    # coefficient.
    separating_power: float = 3.0
    # Tuned: an error from noise gains this times the skewness times its square, in quadrature.
    skew_widening: float = 2.5
    # Derived: a released value is real from three deviations of its noise, and a gradient if chance
    # makes it as long once in a thousand times.
    significance: float = 3.0
    chance: float = 1e-3
    # Tuned: the same for a bias. It is higher, since a false one makes an interval useless.
    bias_significance: float = 4.0
    # Derived: the error of the logarithm of half an event. No real level has so few.
    separated: float = 2**0.5


TUNING = InferenceTuning()
