"""The private solvers. Pass a name or an object as `solver=`."""

from hushfit.solvers._auto import Auto
from hushfit.solvers._base import Solver
from hushfit.solvers._erm.exponential import Exponential
from hushfit.solvers._erm.objective import ObjectivePerturbation
from hushfit.solvers._erm.output import OutputPerturbation
from hushfit.solvers._erm.pnsgd import PNSGD
from hushfit.solvers._gradient.frank_wolfe import FrankWolfe
from hushfit.solvers._gradient.gd import NoisyGD
from hushfit.solvers._gradient.mirror_descent import MirrorDescent
from hushfit.solvers._gradient.sgd import LaplaceSGD, NoisySGD
from hushfit.solvers._random_projection import RandomProjection

__all__ = [
    "PNSGD",
    "Auto",
    "Exponential",
    "FrankWolfe",
    "LaplaceSGD",
    "MirrorDescent",
    "NoisyGD",
    "NoisySGD",
    "ObjectivePerturbation",
    "OutputPerturbation",
    "RandomProjection",
    "Solver",
]
