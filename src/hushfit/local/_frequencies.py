"""The shares of declared levels or labels, from randomised responses."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hushfit._core.local import constants
from hushfit._receipt.receipt import Receipt
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError, MessageError
from hushfit.local import _messages
from hushfit.local._messages import Level
from hushfit.local._survey import HEADER_BYTES, Survey


@dataclass(frozen=True, eq=False)
class Frequencies:
    """The estimate of a `FrequencyServer`.

    Attributes
    ----------
    levels_ : tuple
        The declared levels.
    shares_ : ndarray
        Unbiased shares, which sum to one but may be negative. `Simplex().project` gives the nearest
        distribution.
    standard_errors_ : ndarray
        They take the clients to be a random sample of a population.
    reports_ : int
        The number of reports.
    receipt_ : Receipt
        The guarantee of each client.
    """

    levels_: tuple[Level, ...]
    shares_: Floats
    standard_errors_: Floats
    reports_: int
    receipt_: Receipt


def _declared(levels: Iterable[Level]) -> tuple[Level, ...]:
    listed = levels if isinstance(levels, Iterable) and not isinstance(levels, str) else ()
    plain = tuple(level.item() if isinstance(level, np.generic) else level for level in listed)
    if not all(isinstance(level, Level) for level in plain) or not 2 <= len({*plain}) == len(plain):
        raise InputError("levels must list two or more distinct words, whole numbers or booleans")
    return plain


class FrequencyServer:
    """Estimates how common each level is, seeing nothing but randomised reports.

    With k levels a client tells the truth with probability (e^epsilon - 1) / (e^epsilon - 1 + k),
    rounded down, and otherwise picks a level uniformly. The coins are exact, so the guarantee holds
    in floating point.

    Parameters
    ----------
    levels
        The public values. Keep them few, since the error grows with their number. Other values are
        spread evenly over them.
    epsilon
        What each report costs its sender.

    Examples
    --------
    >>> from hushfit import local
    >>> survey = local.FrequencyServer(["no", "yes"], epsilon=1)
    >>> survey.receive(local.Client(1).report_level(survey.request(), "yes"))
    >>> survey.frequencies().reports_
    1
    """

    def __init__(self, levels: Iterable[Level], *, epsilon: float) -> None:
        self._levels, self._survey = _declared(levels), Survey(epsilon, 1)
        self._mechanism = constants.response(len(self._levels), epsilon)
        self._counts = np.zeros(len(self._levels), np.int64)

    def request(self) -> bytes:
        """The message for `Client.report_level`. It is the same for every client."""
        header = self._survey.header()
        return _messages.encode(_messages.LevelRequest(**header, levels=list(self._levels)))

    def receive(self, report: bytes) -> None:
        """Count one report, or raise `MessageError` and change nothing."""
        message = _messages.decode(report, _messages.LevelReport, HEADER_BYTES)
        if not 0 <= message.level < len(self._levels):
            raise MessageError(f"a level must be from 0 to {len(self._levels) - 1}")
        self._survey.accept(message)
        self._counts[message.level] += 1

    def frequencies(self) -> Frequencies:
        """The estimate so far. Asking costs nothing."""
        self._survey.require_reports()
        reports, truth = self._survey.reports, self._mechanism.truth_chance
        seen, chance = self._counts / reports, (1 - truth) / len(self._levels)
        # No level can be reported less often than by chance, so a count of zero is still unsure.
        possible = np.clip(seen, chance, chance + truth)
        return Frequencies(
            levels_=self._levels,
            shares_=(seen - chance) / truth,
            standard_errors_=np.sqrt(possible * (1 - possible) / reports) / truth,
            reports_=reports,
            # As in any exponential mechanism, the true level weighs exp(1 / noise) against one.
            receipt_=self._survey.receipt(
                "level", "randomised_response", 1, 1 / self._survey.epsilon, exact=True
            ),
        )
