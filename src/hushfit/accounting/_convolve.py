"""Compose discretised privacy losses by FFT, charging every error to delta.

Round-off is absolute, so on its own it would swamp a tiny delta. The masses are therefore tilted
by exp(tilt * loss) first, which moves the tail of interest towards the bulk; untilting shrinks
the error with it. Guarded against direct convolution in
tests/accounting/test_loss_distribution.py.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.accounting._discretize import Losses
from hushfit.accounting._lattice import LatticeCurve
from hushfit.accounting._numerics import ULP

Parts = list[tuple[Losses, int]]

_TILTS = np.geomspace(1e-4, 1e3, 128)
_MOST_TILT = 50
_KNOTS = np.unique(np.round(1.08 ** np.arange(200))).astype(np.int64)
_KNOTS = np.concatenate([-_KNOTS[::-1], [0], _KNOTS])


@dataclass(frozen=True)
class Window:
    """The grid points `low` to `high`, outside which lies a mass of at most `outside`."""

    low: int
    high: int
    tilt: float
    outside: float


def _log_moments(losses: Losses, tilts: Floats) -> Floats:
    """An upper bound on log E exp(tilt * index), from masses spread to a few knots."""
    masses, size = losses.masses, len(losses.masses)
    knots = _KNOTS + int(masses.argmax())
    knots = np.concatenate([[0], knots[(knots > 0) & (knots < size - 1)], [size - 1, size]])
    widths = np.diff(knots)
    onward = masses * (np.arange(size) - np.repeat(knots[:-1], widths))
    moved = np.add.reduceat(onward, knots[:-1]) / widths
    spread = np.add.reduceat(masses, knots[:-1]) - moved
    spread[1:] += moved[:-1]
    logs = np.log(spread) + tilts[:, None] * (knots[:-1] + losses.first)
    peaks = logs.max(axis=1)
    terms = np.exp(np.maximum(logs - peaks[:, None], -700.0))
    moments: Floats = peaks + np.log(terms.sum(axis=1))
    moments += 1e-14 * (1 + np.abs(moments))
    return moments


def plan_window(
    parts: Parts, spacing: float, deviation: float, least_delta: float, tail: float
) -> Window:
    """Choose by Chernoff bounds. `deviation` is roughly that of the total loss."""
    tilts = _TILTS * (spacing / deviation)
    both = sum(count * _log_moments(losses, np.r_[tilts, -tilts]) for losses, count in parts)
    rising, falling = np.split(both, 2)
    low = -float(((falling - math.log(tail)) / tilts).min())
    high = float(((rising - math.log(tail)) / tilts).min())

    # Tilt no more than round-off demands, since the tilted masses need a wider window.
    round_off = 1e-13 * (10 + sum(count for _, count in parts))
    level = least_delta * max(1e-6 / round_off, 100.0)
    epsilons = (rising - np.log(level * (1 + tilts / spacing))) / tilts
    enough = epsilons <= epsilons[_TILTS <= _MOST_TILT].min() + 1 / tilts
    chosen = int(enough.argmax()) if level < 1 else 0

    def unwrapped(tilt: int) -> float:
        # Mass that wraps round is only ever added, but untilting magnifies it.
        allowed = max(math.log(100 * tail), rising[tilt] - 16)
        bounds = (rising[tilt + 1 :] - allowed) / (tilts[tilt + 1 :] - tilts[tilt])
        return float(bounds.min()) + min(low, 0.0)

    # A heavy tail takes over abruptly as the tilt grows, so a little less can save a lot of room.
    gentler = range(chosen, max(chosen - 4, -1), -1)
    chosen = next((tilt for tilt in gentler if unwrapped(tilt) <= 6 * high), gentler[-1])
    high = max(high, unwrapped(chosen))

    lowest = sum(count * losses.first for losses, count in parts)
    highest = sum(count * (losses.first + len(losses.masses) - 1) for losses, count in parts)
    outside = 2.0 * tail * ((low > lowest) + (high < highest))
    return Window(
        math.floor(max(low, lowest)), math.ceil(min(high, highest)), float(tilts[chosen]), outside
    )


def _fast_length(least: int) -> int:
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))


def convolve(parts: Parts, spacing: float, window: Window) -> LatticeCurve:
    size = _fast_length(max(window.high - window.low + 1, 16))
    # Each pass of an FFT errs by a few ulps of the inputs' total (Higham 2002, chapter 24).
    fft_error = 4 * ULP * (math.log2(size) + 2)
    frequencies = np.arange(size // 2 + 1)
    log_spectrum = np.zeros(len(frequencies), dtype=np.complex128)
    log_bound, relative_error = np.zeros(len(frequencies)), np.zeros(len(frequencies))
    log_scale = log_rounding = 0.0
    for losses, count in parts:
        indices = losses.first + np.arange(len(losses.masses))
        logs = np.log(losses.masses) + window.tilt * indices
        log_total = float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
        folded = np.bincount(indices % size, np.exp(logs - log_total), size)
        spectrum = np.fft.rfft(folded)[frequencies]
        bound = np.abs(spectrum) + fft_error
        log_bound += count * np.log(bound)
        relative_error += count * 2 * fft_error / bound
        # Most frequencies die out in a long composition; skipping them saves most of the work.
        alive = log_bound > -60
        frequencies, log_bound = frequencies[alive], log_bound[alive]
        relative_error, spectrum = relative_error[alive], spectrum[alive]
        powered = count * np.log(np.abs(spectrum)) + 1j * (count * np.angle(spectrum))
        log_spectrum = log_spectrum[alive] + powered
        log_scale += count * log_total
        log_rounding += count * 4 * ULP * (750 + window.tilt * len(indices) + abs(log_total))

    product = np.zeros(size // 2 + 1, dtype=np.complex128)
    product[frequencies] = np.exp(log_spectrum)
    # By Parseval and Cauchy-Schwarz, the spectrum's L2 error bounds the masses' L1 error.
    errors = np.exp(log_bound) * (relative_error + fft_error)
    error = math.sqrt(2 * float((errors * errors).sum())) + size * math.exp(-60)

    kept = np.arange(max(window.low, 0), max(window.low + size, 2))
    tilted = np.maximum(np.fft.irfft(product, size)[kept % size], 0.0)
    # Where the cap binds, the error term alone is above 1.
    untilt = np.exp(np.minimum(log_scale + log_rounding - window.tilt * kept, 100.0))
    infinite = sum(count * losses.infinite for losses, count in parts)
    log_mass = sum(count * max(np.log(losses.masses.sum()), 0.0) for losses, count in parts)
    # A mass at x above epsilon counts for exp(-tilt x) (1 - exp(-x)) < 1 / (1 + tilt).
    error /= 1 + window.tilt / spacing
    extra = error * untilt + infinite * np.exp(log_mass + log_rounding) + window.outside
    return LatticeCurve(float(kept[0]) * spacing, spacing, tilted * untilt, extra)
