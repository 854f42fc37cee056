"""The best adaptive attack on a rule, found by backward induction on the privacy loss."""

import collections
import math

import numpy as np
from hypothesis import strategies as st
from scipy import special

from hushfit._ledger.records import Entry, Terms
from hushfit.accounting import gaussian_mu

STEP = 0.02
LOSSES = STEP * np.arange(-400, 401)


def opaque(epsilon, delta):
    return Entry("", epsilon, delta, None, 0.0, "add_remove", "row", "")


def gaussian(epsilon, delta):
    mu = gaussian_mu(epsilon, delta * 7 / 8)
    return opaque(epsilon, delta)._replace(mu=mu, extra_delta=delta / 8)


def worst_mechanism(entry):
    """The chance of outright exposure, and otherwise the masses of the privacy loss."""
    if entry.mu is None:
        shift = round(entry.epsilon / STEP)
        masses = np.zeros(2 * shift + 1)
        masses[0], masses[-1] = special.expit([-entry.epsilon, entry.epsilon])
        return entry.delta, masses
    reach = math.ceil(9 * entry.mu / STEP)
    masses = np.exp(-0.5 * (STEP * np.arange(-reach, reach + 1) / entry.mu - entry.mu / 2) ** 2)
    return entry.extra_delta, masses / masses.sum()


def counts(account):
    return frozenset(collections.Counter(account.entries).items())


def attack(account, moves, state, made=None):
    """The largest hockey-stick divergence of any strategy that picks moves after seeing results.

    Accounts with one `state` must admit the same further charges. A move that was `made` is on the
    account already, and its result is yet to be seen.
    """
    mechanisms, known = [worst_mechanism(move) for move in moves], {}
    stop = np.maximum(-np.expm1(account.terms.epsilon - LOSSES), 0)

    def play(charged, index):
        if not charged.is_admitted():
            return stop
        exposure, masses = mechanisms[index]
        later = np.pad(best(charged), masses.size // 2, mode="edge")
        return exposure + (1 - exposure) * np.correlate(later, masses)

    def best(account):
        if (key := state(account)) not in known:
            plays = [play(account.with_charge(move), at) for at, move in enumerate(moves)]
            known[key] = np.max([stop, *plays], axis=0)
        return known[key]

    return (play(account, moves.index(made)) if made else best(account))[LOSSES.size // 2]


epsilons, deltas = st.floats(0.01, 10), st.floats(-12, -3).map(lambda power: 10**power)
charges = st.one_of(
    st.builds(gaussian, epsilons, deltas), st.builds(opaque, epsilons, deltas | st.just(0.0))
)
all_terms = st.builds(Terms, st.just(""), epsilons, deltas, st.sampled_from(["auto", "gaussian"]))
