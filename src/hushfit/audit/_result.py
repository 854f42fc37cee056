"""What a statistical audit found, in words and as a picture."""

import dataclasses
import io
import math
import os
from pathlib import Path

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit._utils.atomic import write_atomically
from hushfit._utils.outputs import PICTURE, check_replaceable
from hushfit.accounting._tradeoff import tradeoff
from hushfit.exceptions import InputError

_PICTURES = (".png", ".svg", ".pdf")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Audit:
    """The result of a statistical audit.

    Attributes
    ----------
    epsilon_lower_bound : float
        With this `confidence`, the release is not private at `delta` for any smaller epsilon.
    epsilon, delta : float
        The claim that was tested.
    confidence : float
        The confidence level of the bound.
    runs, pilot_runs : int
        The runs that were counted, and those that only chose the attack.
    canaries, guesses, right : int
        The canaries in each run, the guesses made, and the correct ones.
    mu_lower_bound : float or None
        The same bound for Gaussian DP, from `audit_pair` only.
    neighbors, setup : str or None
        What `audit_solver` ran.
    curve : tuple of ndarray
        The attack's false positive and false negative rates as its threshold moves.
    """

    epsilon_lower_bound: float
    epsilon: float  # the claim
    delta: float
    confidence: float
    runs: int  # that were counted
    pilot_runs: int  # that chose the attack, and were not counted
    canaries: int  # in each run
    guesses: int
    right: int
    mu_lower_bound: float | None = None  # for Gaussian DP; from `audit_pair` only
    neighbors: str | None = None  # from `audit_solver` only
    setup: str | None = None  # what `audit_solver` ran
    # False positive and false negative rates as the threshold moves, with no allowance for chance.
    curve: tuple[Floats, Floats] = dataclasses.field(repr=False, compare=False)

    @property
    def refuted(self) -> bool:
        """Whether the lower bound exceeds the claimed epsilon."""
        return self.epsilon_lower_bound > self.epsilon

    def sentence(self) -> str:
        """The finding in plain words."""
        verdict = "REFUTES" if self.refuted else "is consistent with"
        return (
            f"The attack proves epsilon >= {math.floor(self.epsilon_lower_bound * 1e3) / 1e3:g} at "
            f"delta {self.delta:g}, with {self.confidence * 100:g}% confidence. That {verdict} the "
            f"claim of epsilon {self.epsilon:g}."
        )

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Save the attack's trade-off curve against the claim, as PNG, SVG or PDF."""
        from matplotlib.figure import Figure

        kind = picture_format(path)
        figure = Figure(figsize=(10, 4.6), layout="constrained")
        figure.suptitle(self.sentence(), fontsize=10)
        whole, tail = figure.subplots(1, 2)
        alarms, misses = self.curve
        least = min(0.1, 10 * alarms[alarms > 0].min(initial=1.0))
        rates = np.union1d(np.linspace(0, 1, 401), np.geomspace(least, 1, 200))
        lines = [(alarms, misses, "the attack", "-"), (rates, 1 - rates, "guessing", ":")]
        for name, epsilon in (("claimed", self.epsilon), ("proved", self.epsilon_lower_bound)):
            limit = tradeoff(np.array([epsilon]), np.array([self.delta]), rates)
            lines.append((*limit, f"limit at the {name} epsilon {epsilon:.3g}", "--"))
        for across, up, label, style in lines:
            whole.plot(across, up, style, label=label)
            tail.plot(across[across >= least], 1 - up[across >= least], style)
        whole.set(ylabel="false negative rate", xlim=(0, 1), ylim=(0, 1), title="Trade-off")
        tail.set(ylabel="true positive rate", xscale="log", yscale="log", title="Surest guesses")
        tail.set(xlim=(least, 1), ylim=(least, 1))
        whole.legend()
        for axes in (whole, tail):
            axes.set_xlabel("false positive rate")
            axes.grid(alpha=0.3)
        image = io.BytesIO()
        figure.savefig(image, format=kind)
        check_replaceable(path, PICTURE)
        write_atomically(Path(path), image.getvalue())


def picture_format(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in _PICTURES:
        raise InputError(f"the plot {os.fspath(path)} must end in one of {', '.join(_PICTURES)}")
    return suffix[1:]


def errors_at(thresholds: Floats, absent: Floats, present: Floats) -> tuple[Floats, Floats]:
    """The false positives and false negatives of the test `score > threshold`."""
    passed = absent.size - np.searchsorted(np.sort(absent), thresholds, side="right")
    missed = np.searchsorted(np.sort(present), thresholds, side="right")
    return passed.astype(np.float64), missed.astype(np.float64)


def curve_of(absent: Floats, present: Floats) -> tuple[Floats, Floats]:
    scores = np.sort(np.concatenate([absent, present]))
    tail = np.geomspace(1, scores.size, 120) - 1
    ranks = np.concatenate([tail, scores.size - 1 - tail, np.linspace(0, scores.size - 1, 101)])
    alarms, misses = errors_at(scores[np.unique(ranks.astype(int))][::-1], absent, present)
    return np.append(alarms / max(absent.size, 1), 1), np.append(misses / max(present.size, 1), 0)
