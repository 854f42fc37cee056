"""The rule of format 2 against its best adaptive attack, and the facts that its proof needs."""

import math

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ledger.attacks import all_terms, attack, charges, counts, gaussian, opaque

from hushfit._ledger.records import Budget, Terms
from hushfit._ledger.rule import PricedAccount
from hushfit._ledger.rule_v1 import Cost
from hushfit.accounting import gaussian_delta

EPSILON, DELTA = 3.0, 1e-5
# In each game, a result that gives little away is best followed by another kind of charge.
GAMES = {
    "exposure": [gaussian(1.7, 1e-7), opaque(0.02, 8e-6), opaque(0.02, 9.6e-6)],
    "large tails": [gaussian(1.5, 1e-3)._replace(extra_delta=0.0), opaque(1.5, 0), opaque(1, 6e-6)],
    "plain sums": [gaussian(1.4, 4e-6), opaque(1.6, 4e-6), opaque(1.5, 0)],
    "new filters": [gaussian(1, 1e-7), gaussian(1.6, 1e-6), opaque(0.6, 0), opaque(1, 3e-6)],
    "whole budget": [gaussian(3, 1e-5), gaussian(1.5, 5e-6), opaque(1.5, 5e-6)],
}


def totals(account):
    return account._totals


def worst(kind, game, rule="auto", state=totals):
    return attack(kind(Terms("", EPSILON, DELTA, rule)), GAMES[game], state)


@pytest.mark.parametrize("rule", ["auto", "sum", "gaussian"])
@pytest.mark.parametrize("game", GAMES)
def test_no_adaptive_adversary_exceeds_the_budget(game, rule):
    # A strategy can reach delta exactly, and the grid of losses is 1% off at worst.
    assert 0.5 * DELTA < worst(PricedAccount, game, rule) <= 1.01 * DELTA


class AsIfPlanned(PricedAccount):
    """Admits every history that would be within the budget had it been planned."""

    def is_admitted(self):
        cost = Cost.of(self.entries)
        return gaussian_delta(EPSILON, cost.mu) + cost.extra_delta <= DELTA


class FreeFilters(PricedAccount):
    def _with_new_filter(self, price):
        return super()._with_new_filter(price)._replace(filter_delta=0.0)


class FreeEpsilons(PricedAccount):
    def _with_epsilon(self, price, entry):
        return price._replace(epsilon=entry.epsilon)


class ForgetfulFilters(PricedAccount):
    @property
    def _rest(self):
        return Budget(EPSILON if super()._rest.epsilon else 0.0, super()._rest.delta)


@pytest.mark.parametrize(
    ("kind", "game", "state"),
    [
        (AsIfPlanned, "exposure", counts),
        (FreeFilters, "exposure", totals),
        (FreeEpsilons, "large tails", totals),
        (ForgetfulFilters, "new filters", totals),
    ],
)
def test_the_adversary_beats_a_rule_that_overspends(kind, game, state):
    assert worst(kind, game, state=state) > 1.05 * DELTA


def divergence(epsilon, mu):
    with mpmath.workdps(60):
        epsilon, mu = mpmath.mpf(epsilon), mpmath.mpf(mu)
        low, high = (mpmath.ncdf(side * mu / 2 - epsilon / mu) for side in (-1, 1))
        return high - mpmath.exp(epsilon) * low


def admitted(terms, attempts):
    account = PricedAccount(terms)
    for entry in attempts:
        if (charged := account.with_charge(entry)).is_admitted():
            yield (account := charged)


@settings(max_examples=60)
@given(all_terms, st.lists(charges, min_size=1, max_size=8))
def test_every_price_is_true_and_the_prices_are_within_the_budget(terms, attempts):
    epsilon, delta, squares, limit, prices = 0.0, 0.0, 0.0, 0.0, ()
    for account in admitted(terms, attempts):
        assert account.prices[:-1] == prices
        prices, entry, price = account.prices, account.entries[-1], account.prices[-1]
        if price.mu != entry.mu:
            assert (price.epsilon, price.delta) == (entry.epsilon, entry.delta)
            assert price.mu >= entry.epsilon * math.sqrt(math.pi / 2)
        else:
            tail = divergence(price.epsilon, price.mu) if price.epsilon < math.inf else 0
            assert entry.extra_delta + tail <= price.delta * (1 + 1e-15)
        if price.filter_mu:
            assert epsilon < terms.epsilon
            assert divergence(terms.epsilon - epsilon, price.filter_mu) <= price.filter_delta
            squares, limit = 0.0, price.filter_mu**2
        epsilon, squares = epsilon + price.epsilon, squares + price.mu**2
        delta += price.delta + price.filter_delta
        assert delta <= terms.delta * (1 + 1e-14)
        assert epsilon <= terms.epsilon * (1 + 1e-14) or squares <= limit * (1 + 1e-14)


@settings(max_examples=40)
@given(all_terms, st.lists(charges, min_size=1, max_size=5))
def test_what_is_shown_as_left_can_be_spent(terms, attempts):
    for account in (PricedAccount(terms), *admitted(terms, attempts)):
        assert account.spent().epsilon <= terms.epsilon * (1 + 1e-15)
        assert account.spent().delta <= terms.delta * (1 + 1e-15)
        assert 0 <= (account.gaussian_share() or 0) <= 1
        if (left := account.left()).epsilon:
            assert account.with_charge(opaque(*left)).is_admitted()
            assert not left.delta or account.with_charge(gaussian(*left)).is_admitted()
