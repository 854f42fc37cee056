"""The constants of the default solver. No guarantee rests on any of them."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class PowerLaw:
    """A limit that widens with the signal-to-noise ratio, so that bias and noise fall together."""

    factor: float
    exponent: float

    def at(self, snr: float) -> float:
        return float(self.factor * snr**self.exponent)


@dataclasses.dataclass(frozen=True)
class NewtonTuning:
    """A derived field says from what. benchmarks/newton_tuning.py varies or ablates a tuned one.

    The two chosen ones say what the final check may cost and must notice.
    Shares are of the solver's budget. `snr` is defined in `CurvatureEstimate`.
    """

    # The schedule.
    steps: tuple[int, int, int, int] = (4, 6, 8, 12)  # tuned: first, second, extra and last round
    round_shares: tuple[float, float, float] = (0.12, 0.25, 0.06)  # tuned: the last takes the rest
    hessian_shares: tuple[float, float, float] = (0.03, 0.033, 0.02)  # tuned: as `round_shares`
    max_extra_rounds: int = 12  # derived: they leave about half of what the first two left
    settled: float = 3.0  # tuned: a squared step under this many of its noise ends the extra rounds
    converged: float = 1e-3  # tuned: so does one under this part of the sampling error
    large_snr: float = 8.0  # tuned for speed: above it, a large table takes fewer passes
    loose_norm_snr: float = 80.0  # derived: above it, each clip is over 1.7 typical row norms
    large_cells: float = 2e6  # tuned for speed: rows times weights of a large table
    rare_share: float = 0.2  # tuned: with a rarer class, a table counts as smaller in proportion
    large_steps: int = 4  # tuned for speed: in each round of a large or converged fit
    warm_steps: int = 3  # tuned for speed: the fewest in a round of a large fit from a warm start
    warm_tolerance: float = 0.01  # tuned for speed: a squared step that ends a fit, in its signal
    warm_signal: float = 5.0  # tuned: the most that counts, as nearly separable classes move slowly

    # Steps.
    max_step: float = 2.1  # tuned: in trust radii
    extrapolation: float = 0.42  # tuned: over the weight of the last gradient in the average
    max_extrapolation: float = 2.0  # tuned
    momentum_noise: float = 0.02  # tuned: squared step noise, in trust radii, that allows momentum
    momentum_step: float = 0.8  # tuned: the size of a step with momentum
    backtrack_z: float = 1.5  # tuned: standard errors by which excess curvature must show
    backtrack_slack: float = 1.2  # tuned: the excess that is borne, and the regrowth of the step

    # Averaging gradients.
    nonlinearity: float = 0.27  # tuned: squared error of a gradient one trust radius away
    reclipping_bias: float = 0.012  # tuned: of the last round's gradient, in margin variances

    # Clipping.
    logistic_clip: PowerLaw = PowerLaw(0.41, 0.38)  # tuned: in row norms
    row_norm_bound: PowerLaw = PowerLaw(0.57, 0.25)  # tuned: in row norms
    residual_clip: PowerLaw = PowerLaw(0.75, 0.42)  # tuned: in residual scales
    multiclass_clip: PowerLaw = PowerLaw(0.9, 0.15)  # tuned: of the derivative's norm
    logit_radius: float = 1.6  # tuned: the trust radius of log odds
    log_radius: float = 0.7  # derived: the margin that doubles a mean
    residual_radius: float = 2.4  # tuned: the trust radius in clipped residuals
    min_kink_curvature: float = 0.25  # tuned: of the curvature at a kink

    # Residual scale and mean curvature.
    residual_release: tuple[float, float] = (0.027, 0.014)  # tuned: target noise, largest share
    max_tail_ratio: float = 3.0  # tuned: of the residual scale to what its bulk suggests
    tail_snr: float = 20.0  # tuned: about here the clip begins to widen by that ratio
    curvature_release: tuple[float, float] = (0.02, 0.003)  # tuned: target noise, largest share
    initial_curvature: float = 0.6  # tuned: what clipping leaves of the constant model's
    curvature_error: float = 0.38  # tuned: relative error of the last estimate

    # Whitening.
    max_dense_features: int = 1024  # tuned for speed: beyond it, features count as uncorrelated
    max_sparse_features: int = 256  # tuned for speed: the same for sparse rows
    indicator_scale: float = 1.5  # tuned: a level's likely effect, beside one spread of a number
    means_share: float = 0.04  # tuned: for features whose means preprocessing did not learn
    assumed_floor: float = 0.018  # tuned: on variances, before a Hessian is released
    noise_floor: float = 0.32  # tuned: the same after it, in spectral norms of its noise
    least_variance: float = 0.3  # tuned: of a standardised column, whatever a Hessian shows
    spike_rows: float = 30.0  # tuned: in noises, the rows that may hold that variance unseen
    hessian_clip: PowerLaw = PowerLaw(1.2, 0.15)  # tuned: in mean squared row norms
    hessian_noise: PowerLaw = PowerLaw(0.3, 1.25)  # tuned: the most that pays, by the row norm
    curvature_spread: float = 4.0  # tuned: the clip widens if a row can have more mean curvatures,
    spare_hessian_noise: float = 0.15  # tuned: until its noise is this
    spectrum_bandwidth: float = 1.3  # tuned: of `denoised_spectrum`, times the size to the 1/6
    thinning_cost: float = 1e9  # tuned for speed: multiplications at which a Hessian skips rows
    low_snr_noise: float = 0.04  # tuned: with more noise in a mean, the model is not debiased
    intercept_only_snr: float = 0.6  # tuned: under this as well, only the intercept is fitted

    # The prior.
    class_signal: float = 1.0  # tuned: the expected variance of margins that are log odds
    number_signal: float = 0.3  # tuned: the same for a standardised number
    max_signal: float = 16.0  # tuned: in expected ones, since noise can pass for signal
    signal_doubt: tuple[float, float] = (1.0, 0.12)  # tuned: of its logarithm, downward and upward
    most_sampling: float = 2.0  # tuned: the sampling variance that counts, in noise variances
    first_scale_weight: float = 3.0  # tuned: in observations, when a column is reweighed
    relevance_below: float = 0.9  # tuned for speed: columns are reweighed if less of a step is kept
    logit_intercept: tuple[float, float] = (0.05, 0.2)  # tuned: its variance is a + b * signal
    other_intercept: tuple[float, float] = (0.3, 1.0)  # tuned: the same

    # Debiasing a model of the mean.
    debias_share: float = 0.1  # tuned: of the last round, times the tail ratio
    unbiased_snr: float = 300.0  # tuned: above it, the clip is too wide to bias a fit
    debias_steps: int = 3  # tuned
    debias_clip: PowerLaw = PowerLaw(3.0, 1 / 3)  # tuned: in residual scales, by the precision
    debias_row_norm: PowerLaw = PowerLaw(3.5, 0.25)  # tuned
    debias_intercept_scaling: float = 2.5  # tuned
    intercept_bias: PowerLaw = PowerLaw(0.16, -0.25)  # tuned: likely, in residual scales
    slope_bias: PowerLaw = PowerLaw(0.12, -0.25)  # tuned: likely, in spreads of the margins
    slope_bias_per_shift: tuple[float, float] = (1.5, 0.3)  # tuned: mean, relative variance

    # The final check.
    check_share: float = 0.015  # chosen: half of it is kept for the check of a repair
    check_cap: PowerLaw = PowerLaw(0.5, 0.5)  # derived: balances the largest bias against the noise
    check_z: float = 3.0  # derived: noise passes it in one check of 700
    check_tolerance: float = 0.05  # chosen: a smaller fault, in the target's spreads, is borne


TUNING = NewtonTuning()
