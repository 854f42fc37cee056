"""Privacy accounting with no data at hand: divergences, events, an accountant and calibration.

An event is a frozen record of what ran. `msgspec.json` writes one, and reads it back with
`type=Event`. A noise multiplier is always the noise scale divided by the bound on one record's
contribution. The sensitivity is that bound under add/remove, and twice that bound under replace.
"""

from hushfit.accounting._accountant import Accountant
from hushfit.accounting._calibrate import calibrate
from hushfit.accounting._divergences import (
    chain_bound,
    contraction,
    gaussian_contraction,
    hockey_stick,
    is_ldp,
    laplace_delta,
    ldp_epsilon,
    ldp_total_variation,
    total_variation,
)
from hushfit.accounting._events import (
    ZCDP,
    ApproximateDP,
    BoundedRange,
    Composed,
    DiscreteGaussian,
    DiscreteLaplace,
    Event,
    FixedSizeSampled,
    Gaussian,
    GaussianDP,
    HiddenEpochs,
    HiddenPass,
    Laplace,
    ObjectivePerturbation,
    PoissonSampled,
    PureDP,
    PureObjectivePerturbation,
    Repeated,
)
from hushfit.accounting._gaussian import gaussian_delta, gaussian_epsilon, gaussian_mu
from hushfit.accounting._hidden import position_deltas
from hushfit.accounting._laplace_sgd import LaplaceSGDAnalysis, analyze_laplace_sgd

__all__ = [
    "ZCDP",
    "Accountant",
    "ApproximateDP",
    "BoundedRange",
    "Composed",
    "DiscreteGaussian",
    "DiscreteLaplace",
    "Event",
    "FixedSizeSampled",
    "Gaussian",
    "GaussianDP",
    "HiddenEpochs",
    "HiddenPass",
    "Laplace",
    "LaplaceSGDAnalysis",
    "ObjectivePerturbation",
    "PoissonSampled",
    "PureDP",
    "PureObjectivePerturbation",
    "Repeated",
    "analyze_laplace_sgd",
    "calibrate",
    "chain_bound",
    "contraction",
    "gaussian_contraction",
    "gaussian_delta",
    "gaussian_epsilon",
    "gaussian_mu",
    "hockey_stick",
    "is_ldp",
    "laplace_delta",
    "ldp_epsilon",
    "ldp_total_variation",
    "position_deltas",
    "total_variation",
]
