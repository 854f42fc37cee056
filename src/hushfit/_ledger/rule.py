"""Which histories of charges a ledger of format 2 admits.

Each charge is given a `Price`. A history is admitted if all the deltas of its prices, those of
filters included, sum to at most the budget's, and either its epsilons sum to at most the budget's
or the charges since the last filter began are within that filter's mu.

Assumption: each charge is true of its release whatever was released before, and all share one
neighbour relation and unit.
Claim: everything admitted is together (epsilon, delta)-DP for the budget, even when each charge is
chosen after seeing earlier results. It needs only these facts about prices:

1. A price is fixed before its release, and never changes.
2. The release is dominated by a (0, x) step composed with a clean one. The clean step is mu-GDP
   and (epsilon, delta - x)-DP, for the mu, epsilon and delta of the price.
3. A filter's mu is (e, filter_delta)-DP, where e is the budget's epsilon less all earlier ones.

Every constant below is a choice among valid prices, so none bears on the claim.
Source: docs/reference/ledger-proof.md. Guarded by tests/ledger/test_adversary.py.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from hushfit._ledger.account import (
    INWARD,
    MU_PER_EPSILON,
    Account,
    most,
    remainder,
    total,
    within,
)
from hushfit._ledger.records import NAMING_SHARE, Budget, Entry, Price, Terms
from hushfit.accounting import gaussian_delta, gaussian_epsilon, gaussian_mu


class _Aim(NamedTuple):
    """How a rule divides delta between a new filter, plain sums and later charges."""

    delta: float  # a filter's least share of the delta left
    repeats: int  # of its first charge, if they fit: rounding a small count down loses too much
    kept: float  # of the budget's delta; below it, Gaussian charges pay a higher epsilon instead


_AIMS = {"auto": _Aim(0.0, 3, 0.5), "gaussian": _Aim(2 / 9, 10, 0.75)}
_LEAST_ROOM = 0.85  # a filter's least share of the mu^2 that all of the delta left would buy
_LEAST_REPEATS = 0.8  # of the exact count of a filter's first charge
_LEAST_TAILS = (
    1 / 64
)  # of the delta left: what Gaussian charges may pay for epsilons even below `kept`
_REPEATS_TRIED = 32


class _Totals(NamedTuple):
    epsilon: float
    delta: float
    mu: float  # since the last filter began
    filter_mu: float


def _plain_price(entry: Entry) -> Price:
    return Price(entry.epsilon, entry.delta, entry.epsilon * MU_PER_EPSILON)


def _filter_price(entry: Entry) -> Price:
    """The least delta that a charge can pay. A Gaussian one then has no finite epsilon."""
    return _plain_price(entry) if entry.mu is None else Price(math.inf, entry.extra_delta, entry.mu)


@dataclass(frozen=True)
class PricedAccount(Account):
    terms: Terms
    entries: tuple[Entry, ...] = ()
    prices: tuple[Price, ...] = ()

    @functools.cached_property
    def _start(self) -> int:
        """The place of the charge that began the last filter."""
        return max((at for at, price in enumerate(self.prices) if price.filter_mu), default=0)

    @functools.cached_property
    def _totals(self) -> _Totals:
        filtered = self.prices[self._start :]
        return _Totals(
            total(price.epsilon for price in self.prices),
            total(part for price in self.prices for part in (price.delta, price.filter_delta)),
            math.hypot(*(price.mu for price in filtered)),
            filtered[0].filter_mu if filtered else 0.0,
        )

    @property
    def _rest(self) -> Budget:
        """What plain sums leave."""
        return Budget(*map(remainder, self.terms.budget, self._totals[:2]))

    @property
    def _mu_left(self) -> float:
        limit, used = self._totals.filter_mu * INWARD, self._totals.mu
        return math.sqrt((limit - used) * (limit + used)) if used < limit else 0.0

    def _admits(self, totals: _Totals) -> bool:
        return within(totals.delta, self.terms.delta) and (
            within(totals.epsilon, self.terms.epsilon) or totals.mu <= totals.filter_mu
        )

    def is_admitted(self) -> bool:
        return self._admits(self._totals)

    def with_charge(self, entry: Entry) -> Self:
        for price in self._prices(entry):
            charged = type(self)(self.terms, (*self.entries, entry), (*self.prices, price))
            if charged.is_admitted():
                break
        return charged

    def _prices(self, entry: Entry) -> Iterator[Price]:
        """Valid prices for a charge, starting with the one that leaves most for later charges."""
        if self.terms.rule != "sum":
            price = _filter_price(entry)
            renewed = self._with_new_filter(price)
            if self._count(renewed) > self._count(price):
                price = renewed
            if entry.mu is not None:
                yield self._with_epsilon(price, entry)
            yield price
        yield _plain_price(entry)

    def _count(self, price: Price) -> int:
        """How many charges at this price are admitted, if only the first may begin a filter."""
        now = self._totals
        if price.filter_mu:
            now = _Totals(now.epsilon, now.delta + price.filter_delta, 0.0, price.filter_mu)

        def after(count: int) -> _Totals:
            mu = math.hypot(now.mu, math.sqrt(count) * price.mu)
            epsilon, delta = now.epsilon + count * price.epsilon, now.delta + count * price.delta
            return _Totals(epsilon, delta, mu, now.filter_mu)

        return most(lambda count: self._admits(after(count)))

    def _usual_mu(self, epsilon: float, delta: float) -> float:
        """The size of a filter on this budget, where its first charge asks for no other."""
        return max(
            math.sqrt(_LEAST_ROOM) * gaussian_mu(epsilon, delta),
            gaussian_mu(epsilon, delta * _AIMS[self.terms.rule].delta),
        )

    def _with_new_filter(self, price: Price) -> Price:
        """Begin a filter on what plain sums leave, if this charge would fit in one."""
        epsilon, delta = self._rest
        if not (epsilon and delta):
            return price

        def tail(count: int) -> float:
            return gaussian_delta(epsilon, math.sqrt(count) * price.mu / INWARD)

        exact = most(lambda count: tail(count) + count * price.delta <= delta)
        if not exact:
            return price
        least = math.ceil(_LEAST_REPEATS * exact)
        after_extras = max(delta - least * price.delta, 0.0)
        mu = min(self._usual_mu(epsilon, delta), gaussian_mu(epsilon, after_extras))
        repeats = max(least, min(exact, _AIMS[self.terms.rule].repeats))
        mu = max(mu, math.sqrt(repeats) * price.mu / INWARD)
        return price._replace(filter_mu=mu, filter_delta=gaussian_delta(epsilon, mu))

    def _with_epsilon(self, price: Price, entry: Entry) -> Price:
        """Give a Gaussian charge a finite epsilon, so that plain sums stay open after it."""
        if not within(self._totals.epsilon + entry.epsilon, self.terms.epsilon):
            return price
        free = self._rest.delta - price.filter_delta
        room = (price.filter_mu or self._mu_left) / price.mu
        kept = _AIMS[self.terms.rule].kept * self.terms.delta
        spare = free - max(kept, price.delta * room * room)
        epsilon, tail = entry.epsilon, gaussian_delta(entry.epsilon, price.mu)
        cap = max(spare / 2, free * _LEAST_TAILS, 0.0) * entry.epsilon / self.terms.epsilon
        if tail > max(spare / 2, cap):
            epsilon, tail = gaussian_epsilon(price.mu, cap), cap
        if not within(self._totals.epsilon + epsilon, self.terms.epsilon):
            return price
        return price._replace(epsilon=epsilon, delta=price.delta + tail)

    def naming_delta(self, mu: float, wanted: float) -> float:
        """In proportion to the fit's share of the mu^2 left, so that delta never runs out first."""
        if self.terms.rule == "sum":
            return wanted
        epsilon, delta = self._rest
        room = max(self._mu_left, gaussian_mu(epsilon, delta), mu)
        return min(wanted, delta * NAMING_SHARE * (mu / room) ** 2) or wanted

    def spent(self) -> Budget:
        stated = Budget(
            total(e.epsilon for e in self.entries), total(e.delta for e in self.entries)
        )
        epsilon, delta, mu, filter_mu = self._totals
        if 0 < mu <= filter_mu:
            before = total(price.epsilon for price in self.prices[: self._start])
            by_filter = before + gaussian_epsilon(mu, self.prices[self._start].filter_delta)
            # A larger delta buys a smaller epsilon, but a total below its largest part confuses.
            epsilon = min(epsilon, max(by_filter, *(entry.epsilon for entry in self.entries)))
        if all(map(within, stated, self.terms.budget)) and within(stated.epsilon, epsilon):
            return stated
        return Budget(min(epsilon, self.terms.epsilon), delta)

    def left(self) -> Budget:
        epsilon, delta = self._rest
        return Budget(max(epsilon, self._mu_left / MU_PER_EPSILON), delta)

    def repeats(self, entry: Entry) -> int:
        account = self
        for count in range(_REPEATS_TRIED):
            if not (charged := account.with_charge(entry)).is_admitted():
                return count
            account = charged
        price = _plain_price(entry)
        if entry.mu is not None and account.prices[-1].mu == entry.mu:
            price = _filter_price(entry)
            if account._rest.epsilon:  # later repeats may still pay for a finite epsilon
                price = price._replace(delta=price.delta / (1 - _LEAST_TAILS))
        return _REPEATS_TRIED + account._count(price)

    def gaussian_share(self) -> float | None:
        if not self._totals.filter_mu:
            return None
        whole = max(self._usual_mu(*self.terms.budget), *(p.filter_mu for p in self.prices))
        left = max(self._mu_left, self._usual_mu(*self._rest))
        return 1 - (left / whole) ** 2
