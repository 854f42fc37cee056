"""Solves, samplers and passes that need all the rows at once, and so run inside the wall.

Everything named here is built from public values, and reaches the rows through a curator only.
"""

from hushfit._core.mechanisms.erm.exponential_grid import GridChoice, GridLosses
from hushfit._core.mechanisms.erm.gibbs import WALL_ROOM, Gibbs, OnABall, OnALine
from hushfit._core.mechanisms.erm.perturbation import (
    GammaOutputNoise,
    Minimiser,
    ObjectiveNoise,
    OutputNoise,
    is_rank_one,
)
from hushfit._core.mechanisms.erm.pnsgd import HiddenNoise, LastIterate
from hushfit._core.mechanisms.erm.regulariser import Regulariser
from hushfit._core.mechanisms.erm.row_losses import RowLoss

__all__ = [
    "WALL_ROOM",
    "GammaOutputNoise",
    "Gibbs",
    "GridChoice",
    "GridLosses",
    "HiddenNoise",
    "LastIterate",
    "Minimiser",
    "ObjectiveNoise",
    "OnABall",
    "OnALine",
    "OutputNoise",
    "Regulariser",
    "RowLoss",
    "is_rank_one",
]
