"""What both servers keep: who has answered, and what that costs each of them."""

import uuid
from fractions import Fraction
from typing import Any

from hushfit._receipt.lines import Release, Stage
from hushfit._receipt.receipt import Receipt
from hushfit._utils import validation
from hushfit.accounting import PureDP
from hushfit.exceptions import InputError, MessageError
from hushfit.local import _messages

HEADER_BYTES = 1024


class Survey:
    def __init__(self, epsilon: float, reports_per_client: int) -> None:
        self.epsilon = validation.positive("epsilon", epsilon)
        self._most = validation.whole("reports_per_client", reports_per_client)
        self._id, self._seeded = uuid.uuid4().hex, False
        self.round = 1
        self._nonces: set[str] = set()

    @property
    def reports(self) -> int:
        """The number accepted in this round."""
        return len(self._nonces)

    def header(self) -> dict[str, Any]:
        return {
            "version": _messages.VERSION,
            "survey": self._id,
            "round": self.round,
            "epsilon": self.epsilon,
            "reports_per_client": self._most,
        }

    def accept(self, report: _messages.Report) -> None:
        """Count a report whose content has been checked, or raise and change nothing."""
        if report.survey != self._id:
            raise MessageError("this report answers another survey; answer this server's request")
        if report.round != self.round:
            raise MessageError(f"this report is for round {report.round}, not {self.round}")
        if report.epsilon != self.epsilon:
            raise MessageError(f"this report has epsilon {report.epsilon!r}, not {self.epsilon!r}")
        if report.ordinal > self._most:
            raise MessageError(f"this survey takes at most {self._most} report(s) from a client")
        if report.nonce in self._nonces:
            raise MessageError("this report was already received, and counts once")
        self._nonces.add(report.nonce)
        self._seeded |= report.seeded

    def require_reports(self) -> None:
        if not self._nonces:
            raise InputError("no report has been accepted yet; pass some to receive() first")

    def next_round(self) -> None:
        """Nonces can be forgotten, because a report from an old round is refused anyway."""
        self.round += 1
        self._nonces.clear()

    def receipt(
        self, purpose: str, mechanism: str, sensitivity: float, noise: float, *, exact: bool
    ) -> Receipt:
        release = Release(
            purpose=purpose,
            mechanism=mechanism,
            sensitivity=sensitivity,
            noise=noise,
            event=PureDP(self.epsilon),
            count=self._most,
            real_arithmetic_only=not exact,
            note="local model: each client randomised its own report, and kept its own count",
        )
        total = float(self._most * Fraction(repr(self.epsilon)))
        stage = Stage(rule="pure", epsilon=total, delta=0.0, releases=(release,))
        return Receipt(
            epsilon=total, delta=0.0, neighbors="replace", seeded=self._seeded, stages=(stage,)
        )
