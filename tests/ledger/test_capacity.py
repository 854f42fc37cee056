"""How many charges a new ledger takes, against exact composition of Gaussian steps."""

import itertools
import math

import pytest
from ledger.attacks import gaussian, opaque
from scipy import optimize, stats

from hushfit._ledger.records import Terms
from hushfit._ledger.rule import PricedAccount

rules = pytest.mark.parametrize("rule", ["auto", "gaussian"])

# What comes first: whether it is a Gaussian fit, and its shares of the budget.
OPENINGS = [
    [],
    [(True, 0.01, 1.0)],
    [(True, 0.3, 0.1)],
    [(False, 0.01, 0.0)],
    [(False, 0.01, 0.1)],
    [(False, 0.01, 0.0)] * 10,
    [(True, 0.1, 0.1), (False, 0.1, 0.0)],
    [(False, 0.05, 0.05), (True, 0.1, 0.1), (False, 0.02, 0.05), (True, 0.02, 0.1)],
]


def exact_count(account, mu, naming=0.0):
    """As if all were planned and `naming` paid for all levels. Other kinds count as Gaussian."""
    others = [entry for entry in account.entries if entry.mu is None]
    epsilon, delta = account.terms.epsilon, account.terms.delta - sum(e.delta for e in others)

    def excess(mu):
        low, high = stats.norm.cdf([-mu / 2 - epsilon / mu, mu / 2 - epsilon / mu])
        return high - math.exp(epsilon) * low + naming - delta

    used = sum(math.pi / 2 * e.epsilon**2 if e.mu is None else e.mu**2 for e in account.entries)
    return math.floor((optimize.brentq(excess, 1e-3, 10) ** 2 - used) / mu**2)


def count(account, charge):
    """Charge one at a time, each made for the account as it then is, until one is refused."""
    before = len(account.entries)
    while (charged := account.with_charge(charge(account))).is_admitted():
        account = charged
    return len(account.entries) - before


def check_grid(rule, budget, sizes, deltas):
    for opening in OPENINGS:
        account = PricedAccount(Terms("", *budget, rule))
        for is_fit, *shares in opening:
            amount = [share * whole for share, whole in zip(shares, budget, strict=True)]
            entry = account.default_fit(*amount) if is_fit else opaque(*amount)
            account = account.with_charge(entry)
            assert account.is_admitted()
        for size, delta in itertools.product(sizes, deltas):
            fit = account.default_fit(size * budget[0], delta)
            exact = exact_count(account, fit.mu)
            least = 0.7 * exact
            if exact <= 3 and opening:
                least = exact - 1
            elif exact <= 3:  # the last fit may have needed the delta that names levels
                least = exact_count(account, fit.mu, naming=budget[1] / 8)
            assert account.repeats(fit) >= least, (opening, size, delta)


@rules
@pytest.mark.parametrize("budget", [(10, 1e-5), (1, 1e-6)])
def test_default_fits_get_most_of_the_exact_count(rule, budget):
    check_grid(rule, budget, [0.1, 0.55], [1e-6])


@pytest.mark.long
@rules
@pytest.mark.parametrize("budget", [(10, 1e-5), (1, 1e-6), (3, 1e-5), (0.3, 1e-3), (4, 1e-9)])
def test_default_fits_get_most_of_the_exact_count_on_a_wide_grid(rule, budget):
    check_grid(rule, budget, [0.02, 0.1, 0.2, 0.3, 0.45, 0.55, 0.7], [1e-5, 1e-6, 1e-9])


@pytest.mark.parametrize(
    ("budget", "epsilon", "counts"),
    [
        ((10, 1e-5), 1, {"exact": 72, "auto": 61, "gaussian": 65, "sum": 10}),
        ((3, 1e-5), 1, {"exact": 9, "auto": 8, "gaussian": 9, "sum": 3}),
        ((1, 1e-6), 0.1, {"exact": 75, "auto": 63, "gaussian": 65, "sum": 1}),
    ],
)
def test_the_table_in_the_manual(budget, epsilon, counts):
    found = {}
    for rule in ("auto", "gaussian", "sum"):
        account = PricedAccount(Terms("", *budget, rule))
        fit = account.default_fit(epsilon, 1e-6)
        found[rule] = count(account, lambda now: now.default_fit(epsilon, 1e-6))
        assert account.repeats(fit) == found[rule]
    assert found | {"exact": exact_count(account, fit.mu)} == counts


@rules
@pytest.mark.parametrize(("budget", "epsilon", "least"), [((10, 1e-5), 1, 52), ((1, 1e-6), 0.1, 6)])
@pytest.mark.parametrize("first", [None, opaque(0.01, 0), gaussian(0.01, 1e-8)])
def test_charges_that_keep_their_whole_extra_delta(rule, budget, epsilon, least, first):
    """With an eighth of each delta as extra, exact composition takes 64 and 7."""
    account = PricedAccount(Terms("", *budget, rule))
    account = account.with_charge(first) if first else account
    entry = gaussian(epsilon, 1e-6)
    assert count(account, lambda _: entry) >= account.repeats(entry) >= least


@rules
@pytest.mark.parametrize("budget", [(1.0, 0.0), (1.0, 1e-6), (10, 1e-5)])
@pytest.mark.parametrize("parts", [1, 3, 10, 50])
@pytest.mark.parametrize("pure", [True, False])
def test_equal_charges_of_other_kinds_reach_their_plain_sum(rule, budget, parts, pure):
    entry = opaque(budget[0] / parts, 0.0 if pure else budget[1] / parts)
    assert PricedAccount(Terms("", *budget, rule)).repeats(entry) >= parts


@rules
def test_small_pure_charges_compose_like_gaussian_ones(rule):
    account, entry = PricedAccount(Terms("", 10, 1e-5, rule)), opaque(0.1, 0)
    assert account.repeats(entry) >= 0.8 * exact_count(account, 0.1 * math.sqrt(math.pi / 2)) > 100


@rules
@pytest.mark.parametrize("budget", [(1, 1e-6), (3, 1e-5), (10, 1e-5)])
def test_a_small_fit_leaves_room_for_a_large_release_of_another_kind(rule, budget):
    account = PricedAccount(Terms("", *budget, rule))
    account = account.with_charge(account.default_fit(0.05, 1e-6))
    assert account.with_charge(opaque(0.9 * budget[0], 0.6 * budget[1])).is_admitted()


@pytest.mark.parametrize(("rule", "least"), [("auto", 0.5), ("gaussian", 0.7)])
@pytest.mark.parametrize("budget", [(1, 1e-6), (3, 1e-5), (10, 1e-5)])
def test_many_fits_leave_delta_and_room_for_charges_of_other_kinds(rule, least, budget):
    account, pure = PricedAccount(Terms("", *budget, rule)), opaque(budget[0] / 50, 0)
    for _ in range(9):
        account = account.with_charge(account.default_fit(budget[0] / 10, 1e-6))
    assert account.left().delta >= least * budget[1]
    mu = pure.epsilon * math.sqrt(math.pi / 2)
    assert account.repeats(pure) >= 0.7 * exact_count(account, mu)
