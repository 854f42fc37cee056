"""Why sums and noise are integers, and why the Gaussian curve still prices them."""

import mpmath
import numpy as np
import pytest

from hushfit import accounting as acc
from hushfit._core.mechanisms.additive import GaussianNoise, Setting
from hushfit._core.queries import RowCount
from hushfit._schema.header import Header


def test_a_float_sum_moves_by_79_for_a_sensitivity_of_one():
    rest = np.r_[np.ones(65535), np.tile([1.1 / 256, -0.9 / 256], 10_000)]
    totals = [np.cumsum(np.r_[first, rest].astype(np.float32))[-1] for first in (0, 1)]
    assert totals == [65535, 65614.125]


def weights_total(variance, centre=0):
    return mpmath.fsum(mpmath.exp(-((k - centre) ** 2) / (2 * variance)) for k in range(-250, 251))


@pytest.mark.parametrize(("variance", "close"), [(16, True), (15, False)])
def test_a_variance_of_16_makes_random_rounding_blind_to_position(variance, close):
    # The weights' total is all that separates a rounded Gaussian from a discrete one.
    with mpmath.workdps(160):
        variance = mpmath.mpf(variance)
        integral = mpmath.sqrt(2 * mpmath.pi * variance)
        errors = [abs(weights_total(variance, mpmath.mpf(k) / 4) / integral - 1) for k in range(3)]
        assert (max(errors) < 1e-136) == close


@pytest.mark.parametrize("deviation", [0.5, 3.0])
def test_a_randomly_rounded_gaussian_is_a_discrete_one(deviation):
    points, k = np.linspace(-12 * deviation, 12 * deviation, 2001), np.arange(-120, 121)
    density = np.exp(-0.5 * (points / deviation) ** 2)
    rounding = np.exp(-((k - points[:, None]) ** 2) / 32)
    rounded = density / density.sum() @ (rounding / rounding.sum(axis=1, keepdims=True))
    discrete = np.exp(-0.5 * k**2 / (deviation**2 + 16))
    assert acc.total_variation(rounded, discrete / discrete.sum()) < 1e-12


class SmallCount(RowCount):
    bound = 3


@pytest.mark.parametrize("mu", [0.1, 0.75, 1, 3])
def test_the_noise_that_is_drawn_lies_under_the_curve_that_is_charged(mu):
    setting = Setting("add_remove", Header(("x",), ("number",), has_target=False))
    noise, k = GaussianNoise(mu), np.arange(-600, 601)
    masses = np.exp(-0.5 * (k / noise.scale(SmallCount(), setting)) ** 2)
    masses /= masses.sum()
    charged = acc.Accountant().add(noise.event(setting))
    for epsilon in np.linspace(0, 4 * mu, 17):
        assert acc.hockey_stick(masses, np.roll(masses, 3), epsilon) <= charged.delta(epsilon)
