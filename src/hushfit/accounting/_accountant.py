"""The accountant: events in, the best true bound out."""

import math
from collections import Counter
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit._utils.validation import Neighbors
from hushfit.accounting._events import Event
from hushfit.accounting._methods import methods
from hushfit.accounting._numerics import UP, numbers_between
from hushfit.accounting._tally import leaves, tally
from hushfit.accounting._tradeoff import tradeoff


class Pricing:
    """Every method that applies to some counted events, with outright failures put back in."""

    def __init__(self, counts: Counter[Event], neighbors: Neighbors) -> None:
        tallied = tally(counts, neighbors)
        self.failure = tallied.failure
        self.methods = methods(tallied.steps)

    def epsilon(self, method: str, delta: float) -> float:
        if delta == 1:
            return 0.0
        if delta < self.failure:
            return math.inf
        # Overflow to infinity and log(0) are part of the arithmetic here.
        with np.errstate(all="ignore"):
            epsilon = self.methods[method].epsilon((delta - self.failure) / (1 - self.failure))
        return math.inf if math.isnan(epsilon) else float(epsilon)

    def deltas(self, method: str, epsilons: Floats) -> Floats:
        with np.errstate(all="ignore"):
            deltas = np.fmin(self.methods[method].deltas(epsilons), 1.0)
        if self.failure:
            joint = (self.failure + (1 - self.failure) * deltas) * UP
            return np.where(deltas > 0, np.minimum(joint, 1.0), self.failure)
        return deltas


class Accountant:
    """Computes the privacy cost of a list of events under one neighbour relation.

    Each step may depend on earlier results, but the list itself must be fixed in advance. For
    budgets that are chosen as results come in, use a `hushfit.Ledger`.

    Parameters
    ----------
    neighbors
        "add_remove" or "replace". An event that is not valid under it is refused.

    Notes
    -----
    Every figure bounds the hockey-stick divergence for every ordered pair of neighbours. The deltas
    of `ApproximateDP` events are set aside first. The answer is then the least among the methods
    that apply, or infinity if none proves a finite epsilon.

    - "basic" adds the epsilons of pure steps and at most one other. The sum is rounded once, so ten
      steps of 0.1 cost 1.
    - "advanced" applies Azuma's inequality to pure steps.
    - "optimal" is exact for up to 10^8 steps of randomised response with one epsilon.
    - "gaussian" adds the squares of mu of Gaussian-DP steps, which is exact.
    - "direct" uses the curve of a single step.
    - "renyi" adds Renyi divergences, and applies to everything.
    - "pld" convolves the privacy loss distributions of up to 10^11 steps by FFT, on about two
      million points at most. It charges truncated mass and round-off to delta, and tilts the
      distribution to keep that charge small. It resolves deltas down to about 1e-20, and its last
      digits can differ between machines.

    Bounds round up, except that plain sums and the ratio of sensitivity to noise round to the
    nearest float.

    Examples
    --------
    >>> from hushfit import accounting as acc
    >>> accountant = acc.Accountant().add(acc.Repeated(acc.PureDP(0.1), 10))
    >>> accountant.epsilon(delta=0)
    1.0
    """

    def __init__(self, neighbors: Neighbors = "add_remove") -> None:
        self._neighbors = validation.neighbors(neighbors)
        self._events: list[Event] = []
        self._counts: Counter[Event] = Counter()
        self._pricing: Pricing | None = None

    def __repr__(self) -> str:
        return f"<Accountant of {len(self._events)} events, neighbors={self._neighbors!r}>"

    def __getstate__(self) -> dict[str, object]:
        # A copy gets its own lists; the cached pricing holds closures, which cannot be pickled.
        own = {"_events": self._events.copy(), "_counts": self._counts.copy(), "_pricing": None}
        return vars(self) | own

    @property
    def neighbors(self) -> Neighbors:
        """The neighbour relation under which costs are computed."""
        return self._neighbors

    @property
    def events(self) -> tuple[Event, ...]:
        """The events that were added, in order."""
        return tuple(self._events)

    def add(self, event: Event) -> Self:
        """Record an event. One that is refused changes nothing."""
        self._counts.update(leaves(event, self._neighbors))
        self._events.append(event)
        self._pricing = None
        return self

    def epsilon(self, delta: float) -> float:
        """The least epsilon that any method proves at `delta`; infinity if none does."""
        return min(self.epsilon_by_method(delta).values())

    def delta(self, epsilon: float) -> float:
        """The least delta that any method proves at `epsilon`."""
        return min(self.delta_by_method(epsilon).values())

    def epsilon_by_method(self, delta: float) -> dict[str, float]:
        """The figure of each method that applies to these events."""
        delta, pricing = validation.fraction("delta", delta), self._priced()
        return {method: pricing.epsilon(method, delta) for method in pricing.methods}

    def delta_by_method(self, epsilon: float) -> dict[str, float]:
        """The figure of each method that applies to these events."""
        epsilons, pricing = np.array([validation.non_negative("epsilon", epsilon)]), self._priced()
        return {method: float(pricing.deltas(method, epsilons)[0]) for method in pricing.methods}

    def delta_curve(self, epsilons: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """(epsilons, deltas). By default, from 0 to where delta has all but stopped falling."""
        at = self._span(201) if epsilons is None else numbers_between("epsilons", epsilons).ravel()
        pricing = self._priced()
        return at, np.min([pricing.deltas(method, at) for method in pricing.methods], axis=0)

    def tradeoff_curve(self, false_positives: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """(false positive rates, the least false negative rates of any test for one record)."""
        return tradeoff(*self.delta_curve(self._span(1001)), false_positives)

    def _priced(self) -> Pricing:
        if self._pricing is None:
            self._pricing = Pricing(self._counts, self._neighbors)
        return self._pricing

    def _span(self, points: int) -> Floats:
        failure = self._priced().failure
        top, pure = self.epsilon(min(failure + 1e-10, 1.0)), self.epsilon(failure)
        top = pure if pure <= 1.01 * top else top
        return np.linspace(0.0, top if 0 < top < math.inf else 1.0, points)
