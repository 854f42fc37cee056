"""Empirical Bayes: how much prior variance each component of a term gets. It is post-processing."""

import math

import numpy as np

from hushfit._utils.arrays import Floats

_STEPS = np.linspace(-4, 6, 41)  # the log of a term's signal, in deviations from its median
_LOG_PRIOR = -(_STEPS**2) / 2 - np.logaddexp.reduce(-(_STEPS**2) / 2)


class Evidence:
    """Rough `estimates` of a term, with a row for each margin and a column for each of its first
    components. They have the variance `error`.

    The components' variances are in the given proportions to one of the `powers`, which are
    equally likely, times a log-normal factor whose median and log's deviation are the `prior`.
    """

    def __init__(
        self,
        estimates: Floats,
        error: Floats | float,
        variances: Floats,
        prior: tuple[float, float],
        powers: tuple[float, ...] = (1.0,),
    ) -> None:
        median, deviation = prior
        self._squares, self._error = estimates**2, np.broadcast_to(error, estimates.shape)
        self._shapes = variances ** np.array(powers)[:, np.newaxis]
        self._shapes *= variances.sum() / self._shapes.sum(axis=1, keepdims=True)
        self._sizes = median * np.exp(deviation * _STEPS)
        seen = np.multiply.outer(self._sizes, self._shapes[:, np.newaxis, : estimates.shape[1]])
        log_joint = self._log_likelihood(seen + self._error) + _LOG_PRIOR[:, np.newaxis]
        log_total = np.logaddexp.reduce(log_joint, axis=None)
        self._posterior = np.exp(log_joint - log_total)
        self._log_evidence = log_total - math.log(len(powers))

    def _log_likelihood(self, totals: Floats) -> Floats:
        return np.asarray(-(np.log(totals) + self._squares / totals).sum(axis=(-2, -1)) / 2)

    @property
    def log_odds(self) -> float:
        """The Bayes factor of the term against none."""
        return float(self._log_evidence - self._log_likelihood(self._error))

    def mean_signals(self) -> Floats:
        """The posterior mean variance of each component, which a chance of a large one raises."""
        return np.asarray(self._sizes @ self._posterior @ self._shapes)

    def signals(self) -> Floats:
        """The likely variance of each component."""
        posterior = self._posterior
        logs = posterior.sum(axis=0) @ np.log(self._shapes)
        signals = np.exp(logs + posterior.sum(axis=1) @ np.log(self._sizes))
        # Halfway to each component's own posterior second moment.
        seen, rest = np.split(signals, [self._squares.shape[1]])
        kept = seen / (seen + self._error)
        moments = np.mean(kept**2 * self._squares + kept * self._error, axis=0)
        return np.append((seen + moments) / 2, rest)
