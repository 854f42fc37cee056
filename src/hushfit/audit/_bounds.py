"""From an attack's hits and misses to a lower bound on epsilon.

Guarded by tests/audit/test_bounds.py, against reference values and by simulated coverage.
"""

import math
from typing import Any

import numpy as np
from scipy.special import bdtrc, betaincinv, expit, ndtri

from hushfit._utils import validation
from hushfit.exceptions import InputError


def checked_risk(confidence: object) -> float:
    """The chance that a bound may be wrong."""
    if not 0.5 <= (checked := validation.fraction("confidence", confidence)) < 1:
        raise InputError(f"confidence must be from 0.5 to below 1, not {confidence!r}")
    return 1 - checked


def _at_most(name: str, value: int, limit_name: str, limit: int) -> int:
    if validation.whole(name, value, least=0) > limit:
        raise InputError(f"{name} cannot exceed {limit_name} ({limit}), and is {value}")
    return int(value)


def highest_rate(errors: Any, runs: int, risk: float) -> Any:
    """One of the two one-sided bounds that share `risk` (Clopper and Pearson 1934)."""
    bound = betaincinv(errors + 1, np.maximum(runs - errors, 1), 1 - risk / 2)
    return np.where(errors < runs, bound, 1.0)


def epsilon_from_rates(false_positive: Any, false_negative: Any, delta: float) -> Any:
    """No test of an (epsilon, delta)-DP release errs less (Kairouz, Oh, Viswanath 2015)."""
    ratio = np.maximum(
        (1 - delta - false_negative) / false_positive, (1 - delta - false_positive) / false_negative
    )
    return np.log(np.maximum(ratio, 1.0))


def mu_from_rates(false_positive: float, false_negative: float) -> float:
    """No test of a mu-GDP release errs less (Dong, Roth, Su 2022)."""
    return max(0.0, float(-ndtri(false_positive) - ndtri(false_negative)))


def epsilon_from_errors(
    false_positives: int,
    false_negatives: int,
    *,
    runs: int,
    delta: float = 0.0,
    confidence: float = 0.95,
) -> float:
    """The lower bound on epsilon that a test proves by its errors.

    Parameters
    ----------
    false_positives, false_negatives
        The errors of a test that was fixed beforehand, its threshold included.
    runs
        The number of independent runs on each table.
    delta, confidence
        The delta and confidence level of the bound.
    """
    runs, risk = validation.whole("runs", runs), checked_risk(confidence)
    errors = {"false_positives": false_positives, "false_negatives": false_negatives}
    first, second = (
        highest_rate(_at_most(name, count, "runs", runs), runs, risk)
        for name, count in errors.items()
    )
    return float(epsilon_from_rates(first, second, validation.fraction("delta", delta)))


def epsilon_from_guesses(
    right: int, guesses: int, *, canaries: int, delta: float = 0.0, confidence: float = 0.95
) -> float:
    """The lower bound on epsilon that is proved by guessing which canaries were included.

    This is Corollary 5.4 of Steinke, Nasr and Jagielski (2023).

    Parameters
    ----------
    right, guesses
        The correct guesses, and all guesses, whose number must have been fixed beforehand.
    canaries
        The number of canaries, each included by a fair coin.
    delta, confidence
        The delta and confidence level of the bound.
    """
    guesses = _at_most("guesses", guesses, "canaries", validation.whole("canaries", canaries))
    right = _at_most("right", right, "guesses", guesses)
    failures, risk = 2 * canaries * validation.fraction("delta", delta), checked_risk(confidence)
    if right == 0:
        return 0.0
    # The delta term can only lower the pure bound, which has a closed form.
    chance = float(betaincinv(right, guesses - right + 1, risk))
    refuted, standing = 0.0, max(0.0, math.log(chance / (1 - chance)))
    if failures == 0:
        return standing
    while standing - refuted > 1e-7:
        middle = (refuted + standing) / 2
        if _chance_of(right, guesses, middle, failures) < risk:
            refuted = middle
        else:
            standing = middle
    return refuted


def _chance_of(right: int, guesses: int, epsilon: float, failures: float) -> float:
    """A bound on the chance of so many right guesses, were the release private."""
    accuracy = expit(epsilon)
    # Ten deviations under the mean the tail is one, so a longer way back only lowers the ratio.
    reach = max(right - guesses * accuracy, 0) + 5 * math.sqrt(guesses) + 1
    back = np.arange(min(right, math.ceil(reach)) + 1)
    tails = np.where(back < right, bdtrc(np.maximum(right - back - 1, 0), guesses, accuracy), 1.0)
    return float(tails[0] + failures * ((tails[1:] - tails[0]) / back[1:]).max())
