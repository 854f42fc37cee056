"""One person's side of the local model: the row, the budget and the secret randomness."""

import math
import numbers
import os
import threading
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from hushfit._core.local import constants
from hushfit._core.local.randomisers import randomise_gradients, randomise_levels
from hushfit._core.randomness.source import SecretSource
from hushfit._ledger import Ledger
from hushfit._utils.arrays import Floats
from hushfit.exceptions import BudgetExceeded, InputError
from hushfit.losses import Loss
from hushfit.losses._facts import TargetKind


def _number(cell: object) -> float:
    """The cell as a finite number, or NaN. No value raises or warns."""
    if not isinstance(cell, numbers.Real | Decimal | np.bool_ | str):
        return math.nan
    try:
        with np.errstate(all="ignore"):
            number = float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def _is_target(loss: Loss, y: float) -> bool:
    if loss._facts.target.is_label:
        return y.is_integer() and 0 <= y < max(2, loss.outputs)
    return y >= 0 if loss._facts.target is TargetKind.NON_NEGATIVE else not math.isnan(y)


def row_gradient(
    loss: Loss, weights: Floats, intercept: bool, x: Sequence[object], y: object
) -> Floats:
    """The flat gradient of one row. A bad feature counts as 0, and a bad target gives zeros."""
    row, target = np.nan_to_num([*map(_number, x), *[1.0] * intercept]), _number(y)
    with np.errstate(all="ignore"):
        if not loss.is_margin:
            return loss.slope(weights.ravel() - row, target)
        margins = weights @ row
        slopes = loss.slope(margins if loss.outputs > 1 else margins[0], target)
        return np.outer(np.where(_is_target(loss, target), slopes, 0.0), row).ravel()


def _level_code(levels: Sequence[object], value: object) -> int:
    try:
        return {level: code for code, level in enumerate(levels)}.get(value, -1)
    except Exception:  # whatever hashing or comparing an odd value raises must not be seen
        return -1


class Device:
    """Charges `epsilon`, then randomises. Only the randomised value is returned.

    Claim: all that one device ever returns is together `budget`-LDP, by basic composition, however
    the requests were chosen. Guarded by tests/local/test_client.py.
    """

    def __init__(
        self, epsilon: float, budget: float | None, ledger: Ledger | None, seed: int | None
    ) -> None:
        self._epsilon, self._budget, self._ledger = epsilon, budget, ledger
        self._source, self._lock, self._process = SecretSource(seed), threading.Lock(), os.getpid()
        self._answers: Counter[str] = Counter()

    @property
    def spent(self) -> float:
        return float(self._cost(self._answers.total()))

    def nonce(self) -> str:
        return self._source.key()[:16].hex()

    def gradient(
        self,
        survey: str,
        most: int,
        name: constants.SphereName,
        clip: float,
        loss: Loss,
        weights: Floats,
        intercept: bool,
        x: Sequence[object],
        y: object,
    ) -> tuple[int, Floats]:
        """Which answer to this survey it is, and the randomised direction."""
        mechanism = constants.sphere(name, weights.size, self._epsilon)
        ordinal = self._charge(survey, most)
        gradient = row_gradient(loss, weights, intercept, x, y)
        return ordinal, randomise_gradients(gradient[None], clip, mechanism, self._source)[0]

    def level(
        self, survey: str, most: int, levels: Sequence[object], value: object
    ) -> tuple[int, int]:
        """Which answer to this survey it is, and the index of the randomised level."""
        mechanism = constants.response(len(levels), self._epsilon)
        ordinal = self._charge(survey, most)
        codes = np.array([_level_code(levels, value)])
        return ordinal, int(randomise_levels(codes, mechanism, self._source)[0])

    def _cost(self, reports: int) -> Fraction:
        # Read as decimals, so that three reports at 0.1 fit a budget of 0.3.
        return reports * Fraction(repr(self._epsilon))

    def _charge(self, survey: str, most: int) -> int:
        if self._budget is not None and os.getpid() != self._process:
            raise InputError(
                "a forked Client would spend its budget twice; create it after the fork"
            )
        purpose = f"local report to survey {survey}"
        with self._lock:
            earlier = self._answers[survey]
            if self._ledger is not None:
                earlier = sum(entry.purpose == purpose for entry in self._ledger.entries())
            cost = self._cost(self._answers.total() + 1)
            if self._budget is not None and cost > Fraction(repr(self._budget)):
                raise BudgetExceeded(
                    f"this client has spent {self.spent:g} of its budget of {self._budget:g}, too "
                    f"much for a report at {self._epsilon:g}; if one was lost, resend its bytes"
                )
            if earlier >= most:
                raise BudgetExceeded(
                    f"this survey takes {most} report(s) from a client and this one has made them; "
                    "if one was lost, resend its bytes"
                )
            if self._ledger is not None:
                self._ledger.charge(self._epsilon, 0.0, neighbors="replace", purpose=purpose)
            self._answers[survey] += 1
            return earlier + 1
