"""The rule of format 1 against its best adaptive attack."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ledger import attacks
from ledger.attacks import all_terms, charges, gaussian, opaque
from scipy import special

from hushfit._ledger.records import Split, Terms
from hushfit._ledger.rule_v1 import Cost, SplitAccount, choose_split
from hushfit.accounting import gaussian_delta, gaussian_mu


def attack(terms, split, moves):
    """The first move is made, and each later one is free."""
    account = SplitAccount(terms, split, (moves[0],))
    return attacks.attack(account, moves, attacks.counts, made=moves[0])


MOVES = [
    gaussian(1, 1e-6),
    gaussian(1.5, 4e-6),
    opaque(1, 1e-6),
    opaque(2, 2e-6),
    opaque(0.2, 3e-7),
]


@pytest.mark.parametrize("rule", ["auto", "sum", "gaussian"])
@pytest.mark.parametrize("first", range(len(MOVES)))
def test_no_adaptive_adversary_exceeds_the_budget(rule, first):
    terms, moves = Terms("", 3.0, 1e-5, rule), MOVES[first:] + MOVES[:first]
    assert 0.1 * terms.delta < attack(terms, choose_split(terms, moves[0]), moves) <= terms.delta


def test_the_adversary_beats_two_filters_that_each_have_the_whole_delta():
    terms = Terms("", 3.0, 1e-5, "auto")
    moves = [gaussian(1, 1e-6), opaque(2, 9e-6)]
    careless = Split(1e-5, 8.5e-6, 1.5e-6, gaussian_mu(3, 8.5e-6))
    assert attack(terms, careless, moves) > 1.2 * terms.delta
    assert attack(terms, choose_split(terms, moves[0]), moves) <= terms.delta


def test_the_adversary_agrees_with_the_closed_form():
    move = gaussian(1, 1e-6)._replace(extra_delta=0.0)
    split = Split(0.0, 1e-5, 0.0, 3.001 * move.mu)
    found = attack(Terms("", 3.0, 1e-5, "gaussian"), split, [move])
    assert found == pytest.approx(gaussian_delta(3, 3 * move.mu), rel=0.01)


@given(st.floats(1e-4, 30))
def test_the_gaussian_that_stands_in_for_a_pure_step_dominates_it(epsilon):
    mu = Cost.of([opaque(epsilon, 0)]).mu
    # Its convex trade-off curve lies under the pure step's if it does at the one corner.
    assert special.log_ndtr(-mu / 2) <= special.log_expit(-epsilon)


@given(all_terms, charges)
def test_the_shares_add_up_and_a_first_charge_within_the_budget_is_taken(terms, first):
    split = choose_split(terms, first)
    assert min(split) >= 0
    tail = gaussian_delta(terms.epsilon, split.mu) if split.mu else 0
    assert split.sum_delta + tail + split.extra_delta <= terms.delta
    if first.epsilon <= terms.epsilon and first.delta <= terms.delta:
        assert SplitAccount(terms, split, (first,)).is_admitted()


@given(all_terms, st.lists(charges, min_size=1, max_size=6))
def test_what_is_shown_as_left_can_be_spent(terms, attempts):
    account = SplitAccount(terms, Split(terms.delta), ())
    for entry in attempts:
        if (charged := account.with_charge(entry)).is_admitted():
            account = charged
        assert account.spent().epsilon <= terms.epsilon * (1 + 1e-15)
        assert account.spent().delta <= terms.delta * (1 + 1e-15)
        if account.left().epsilon:
            assert account.with_charge(opaque(*account.left())).is_admitted()
