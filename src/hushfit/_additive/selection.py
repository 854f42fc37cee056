"""Give each component of each term a prior variance, and keep those that are worth their noise."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hushfit._additive.evidence import Evidence
from hushfit._additive.inputs import Input, Side
from hushfit._additive.noise import Forecast
from hushfit._additive.roughness import Components
from hushfit._additive.scores import ScoreTest
from hushfit._additive.tuning import TUNING
from hushfit._schema.splines import Axis
from hushfit._utils.arrays import Floats


class Candidate(NamedTuple):
    """A term, with the prior variance of each component's weight: zero if it is left out."""

    components: Components
    signals: Floats


class Pair(NamedTuple):
    """Two sides, and the expected signal of the product of each two of their components."""

    first: Side
    second: Side
    signals: Floats


def unscored_curves(curves: Sequence[Components], forecast: Forecast) -> list[Candidate]:
    each = TUNING.unscored * forecast.signal / max(1, len(curves))
    return [Candidate(curve, each * curve.variances) for curve in curves]


def scored_curves(curves: Sequence[Input], test: ScoreTest, forecast: Forecast) -> list[Candidate]:
    """Each component's estimate is a step along its score."""
    if not curves:
        return []
    # Rough components would add more noise to the others' scores than they could tell.
    count = max(2, round(TUNING.scored_per_snr * forecast.snr))
    blocks = [curve.directions[:count] for curve in curves]
    scores = test.of_features(np.vstack(blocks))
    ends = np.cumsum([len(block) for block in blocks])[:-1]
    median, deviation = TUNING.curve_signal
    prior = median * forecast.signal / len(curves), deviation
    evidence = [
        Evidence(steps, scores.error, curve.components.variances, prior, TUNING.decays)
        for curve, steps in zip(curves, np.split(scores.steps, ends, 1), strict=True)
    ]
    chances = _chances(np.array([each.log_odds for each in evidence]))
    return [
        Candidate(curve.components, own.signals())
        for curve, own, chance in zip(curves, evidence, chances, strict=True)
        if chance > TUNING.least_chance
    ]


def _chances(log_odds: Floats) -> Floats:
    """That each curve is no line, given its Bayes factor. The share of a table's curves that bend
    is unknown, so together the scores can show that there is nothing to fit where none could alone.
    """
    shares = np.array(TUNING.bent_shares)[:, np.newaxis]
    bent = np.log(shares) + log_odds
    either = np.logaddexp(bent, np.log1p(-shares))
    return np.asarray(softmax(either.sum(axis=1)) @ np.exp(bent - either))


def scored_pairs(
    sides: Sequence[Side], test: ScoreTest, forecast: Forecast, may_sample: bool
) -> list[Pair]:
    """The products of two sides that stand out, the strongest first."""
    if len(sides) < 2:
        return []
    blocks = [side.directions[: TUNING.pair_directions] for side in sides]
    scores = test.of_products(np.vstack(blocks), may_sample)
    ends = np.cumsum([0, *map(len, blocks)])
    median, deviation = TUNING.pair_signal
    prior = median * forecast.signal / math.comb(len(sides), 2), deviation
    least = TUNING.least_pair_signal * forecast.error((TUNING.most_levels - 1) * forecast.width)
    least = max(least, TUNING.negligible * forecast.signal)
    found, error = [], TUNING.pair_error * scores.error
    for i, j in itertools.combinations(range(len(sides)), 2):
        first, second = sides[i].components, sides[j].components
        if _is_trend_by_period(first.axes[0], second.axes[0]):
            continue
        own = scores.steps[:, ends[i] : ends[i + 1], ends[j] : ends[j + 1]]
        seen = np.outer(first.variances[: own.shape[1]], second.variances[: own.shape[2]])
        signals = Evidence(own.reshape(len(own), -1), error, seen.ravel(), prior).signals()
        if signals.max() > least:
            found.append((signals.sum(), sides[i], sides[j], own))
    found = sorted(found, key=lambda pair: -pair[0])[: TUNING.most_pairs]
    return [_extrapolated(*pair, error) for pair in found]


def _extrapolated(signal: float, first: Side, second: Side, steps: Floats, error: float) -> Pair:
    """How fast the scores of the smoothest components fall shows how rough the rest are."""
    variances = np.outer(first.components.variances, second.components.variances)
    is_seen = np.zeros(variances.shape, bool)
    is_seen[: steps.shape[1], : steps.shape[2]] = True
    order = np.argsort(~is_seen, axis=None, kind="stable")
    estimates, prior = steps.reshape(len(steps), -1), (signal, TUNING.pair_signal[1])
    evidence = Evidence(estimates, error, variances.flat[order], prior, TUNING.grid_decays)
    signals = np.empty(variances.shape)
    signals.flat[order] = evidence.mean_signals()
    return Pair(first, second, signals)


def _is_trend_by_period(first: Axis, second: Axis) -> bool:
    """Within a year or so, a date and its own month are nearly one variable."""
    return first.column == second.column and type(first) is not type(second)


def worthwhile(terms: list[Candidate], forecast: Forecast) -> list[Candidate]:
    """Each component adds noise to all the others, and takes time. So the weakest are left out:
    those that noise would hide, and those that together add a `negligible` part to the signal.
    """
    ranked = -np.sort(-np.concatenate([[], *(term.signals for term in terms)]))
    ranked = ranked[: TUNING.most_components]
    errors = forecast.error(np.arange(len(ranked)))
    pays = ranked > TUNING.least_signal * errors
    gains = pays * ranked**2 / (ranked + errors)
    pays &= np.cumsum(gains[::-1])[::-1] > TUNING.negligible * forecast.signal
    least = ranked[pays].min(initial=np.inf)
    kept = [Candidate(components, signals * (signals >= least)) for components, signals in terms]
    return [term for term in kept if term.signals.any()]
