"""Objective perturbation with Gaussian noise (Redberg, Koskela and Wang 2023).

With s = sensitivity / noise, the privacy loss of the exact minimiser is at most
jacobian + s^2/2 + s |Z| under add/remove. Under replace two records give two directions, and
|Z| becomes the mean of two such terms: a union bound doubles delta, and by Cauchy-Schwarz the
Renyi bound is unchanged. Guarded by tests/accounting/test_objective.py.
"""

import math

import numpy as np
from scipy.special import erf

from hushfit._utils.arrays import Floats
from hushfit.accounting._gaussian import gaussian_curve
from hushfit.accounting._numerics import UP
from hushfit.accounting._steps import Step


def jacobian_cost(smoothness: float, regularization: float) -> float:
    """One record changes the Hessian by rank one, and so its log determinant by at most this."""
    return math.log1p(smoothness / regularization) * UP


def objective_step(s: float, jacobian: float, directions: int) -> Step:
    least_loss = (jacobian + s * s / 2) * UP

    def curve(e: Floats) -> Floats:
        past = np.maximum(e - least_loss, 0.0)
        short = np.minimum(e - least_loss, 0.0)
        folded = 2 * gaussian_curve(s * s / 2 + past, s)
        deltas: Floats = np.minimum(directions * (np.exp(short) * folded - np.expm1(short)), 1.0)
        return deltas

    def cumulant(t: Floats) -> Floats:
        folding: Floats = np.log1p(erf(t * s / math.sqrt(2)))
        return t * least_loss + (t * s) ** 2 / 2 + folding

    return Step(curve, cumulant, attainable=False)
