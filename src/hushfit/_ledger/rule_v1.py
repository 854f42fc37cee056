"""Which histories of charges a ledger of format 1 admits. Its answers must never change.

Assumption: each charge is true of its fit whatever was released before, all share one neighbour
relation, and the split is fixed before anything is released.
Claim: everything admitted is together (epsilon, delta)-DP for the budget, even when each charge is
chosen after seeing earlier results.
Source: docs/reference/ledger-proof.md. Guarded by tests/ledger/test_adversary_v1.py.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from hushfit._ledger.account import INWARD, MU_PER_EPSILON, Account, most, remainder, total, within
from hushfit._ledger.records import Budget, Entry, Split, Terms
from hushfit.accounting import gaussian_delta, gaussian_epsilon, gaussian_mu


@dataclass(frozen=True)
class Cost:
    """A history as the two filters see it."""

    epsilon: float
    delta: float
    mu: float
    extra_delta: float

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Cost":
        return cls(
            total([e.epsilon for e in entries]),
            total([e.delta for e in entries]),
            math.hypot(*(e.epsilon * MU_PER_EPSILON if e.mu is None else e.mu for e in entries)),
            total([e.delta if e.mu is None else e.extra_delta for e in entries]),
        )

    def plus(self, step: "Cost", count: int) -> "Cost":
        return Cost(
            self.epsilon + count * step.epsilon,
            self.delta + count * step.delta,
            math.hypot(self.mu, math.sqrt(count) * step.mu),
            self.extra_delta + count * step.extra_delta,
        )


def choose_split(terms: Terms, first: Entry) -> Split:
    """Divide delta between the filters. Any division is valid; this one aims to be useful."""
    sums_only = Split(terms.delta)
    if terms.rule == "sum" or (terms.rule == "auto" and first.mu is None):
        return sums_only
    for_sums = 0.0
    if terms.rule == "auto":
        # Enough for charges of any kind to use up epsilon at the first one's ratio of delta.
        for_sums = max(first.delta * terms.epsilon / first.epsilon, terms.delta / 4)
    rest = (terms.delta - for_sums) * INWARD
    if rest <= 0:
        return sums_only
    step = Cost.of([first])

    def tail(count: int) -> float:
        return float(gaussian_delta(terms.epsilon, math.sqrt(count) * step.mu / INWARD))

    repeats = most(lambda count: tail(count) + count * step.extra_delta < rest)
    needed = 1 if terms.rule == "gaussian" else terms.epsilon / first.epsilon + INWARD
    if repeats < needed:
        return sums_only
    # As near to a quarter as costs no repeat of the first charge.
    spare = rest - tail(repeats) - repeats * step.extra_delta
    least = repeats * step.extra_delta
    extra = min(max(rest / 4, least), least + 0.9 * spare)
    split = Split(for_sums, rest - extra, extra, float(gaussian_mu(terms.epsilon, rest - extra)))
    return split if SplitAccount(terms, split, (first,)).is_admitted() else sums_only


@dataclass(frozen=True)
class SplitAccount(Account):
    terms: Terms
    split: Split
    entries: tuple[Entry, ...]

    def with_charge(self, entry: Entry) -> Self:
        split = self.split if self.entries else choose_split(self.terms, entry)
        return replace(self, split=split, entries=(*self.entries, entry))

    def _sums_admit(self, cost: Cost) -> bool:
        fits_delta = within(cost.delta, self.split.sum_delta)
        return fits_delta and within(cost.epsilon, self.terms.epsilon)

    def _filter_admits(self, cost: Cost) -> bool:
        fits_extra = within(cost.extra_delta, self.split.extra_delta)
        return fits_extra and 0 < cost.mu <= self.split.mu

    def _admits(self, cost: Cost) -> bool:
        return self._sums_admit(cost) or self._filter_admits(cost)

    def is_admitted(self) -> bool:
        return self._admits(Cost.of(self.entries))

    def spent(self) -> Budget:
        cost = Cost.of(self.entries)
        prices = [Budget(cost.epsilon, cost.delta)] if self._sums_admit(cost) else []
        if self._filter_admits(cost):
            epsilon = float(gaussian_epsilon(cost.mu, self.split.gaussian_delta))
            # A larger delta buys a smaller epsilon, but a total below its largest part confuses.
            epsilon = min(max(epsilon, *(e.epsilon for e in self.entries)), self.terms.epsilon)
            prices.append(Budget(epsilon, self.split.gaussian_delta + cost.extra_delta))
        return min(prices)

    def left(self) -> Budget:
        cost = Cost.of(self.entries)
        rooms = []
        if self._sums_admit(cost):
            epsilon = remainder(self.terms.epsilon, cost.epsilon)
            rooms.append(Budget(epsilon, remainder(self.split.sum_delta, cost.delta)))
        if self._filter_admits(cost):
            mu = math.sqrt(max((self.split.mu * INWARD) ** 2 - cost.mu**2, 0))
            delta = remainder(self.split.extra_delta, cost.extra_delta)
            rooms.append(Budget(mu / MU_PER_EPSILON, delta))
        return max(rooms)

    def repeats(self, entry: Entry) -> int:
        account = replace(self, split=self.with_charge(entry).split)
        cost, step = Cost.of(self.entries), Cost.of([entry])
        return most(lambda count: account._admits(cost.plus(step, count)))

    def gaussian_share(self) -> float | None:
        cost = Cost.of(self.entries)
        if not self._filter_admits(cost):
            return None
        extras = cost.extra_delta / self.split.extra_delta if cost.extra_delta else 0.0
        return min(max((cost.mu / self.split.mu) ** 2, extras), 1.0)
