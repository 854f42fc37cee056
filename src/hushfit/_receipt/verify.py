"""Price a receipt again, from its own lines alone. Guarded by tests/receipt/test_verify.py.

This shows that a receipt agrees with itself. It cannot show that its lines are what really ran.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import UNSET

from hushfit import accounting as acc
from hushfit._receipt.groups import composed, lines_of_a_unit
from hushfit._receipt.known_mechanisms import KNOWN
from hushfit._receipt.lines import Release, Stage
from hushfit._receipt.multi_answer import by_phase, continues, unpaid
from hushfit._receipt.receipt import Receipt
from hushfit._utils import validation
from hushfit._utils.validation import Neighbors
from hushfit.accounting._hidden import position_note
from hushfit.accounting._renyi_filter import cost_at, epsilon_at, filter_order
from hushfit.accounting._search import PURE_FACTOR, gaussian_cost, search_epsilon
from hushfit.accounting._tally import leaves
from hushfit.exceptions import InputError

# A numerical composition rounds a little differently on each machine.
_SLACK = 1 + 1e-6
_SUM_SLACK = 1 + 1e-12
_SCORE_OF_A_RUN = "score: "  # how a search begins the purpose of such a line


class Verdict(NamedTuple):
    epsilon: float  # what the releases cost, at the stages' deltas
    faults: list[str]


def verify(receipt: Receipt) -> Verdict:
    faults = list(_faults_of_totals(receipt))
    epsilon = 0.0
    for number, stage in enumerate(receipt.stages, 1):
        faults.extend(unpaid(stage))
        faults.extend(_faults_of_stage(stage, number))
        try:
            cost = max(_price(part, receipt.neighbors) for part in by_phase(stage))
        except InputError as error:
            faults.append(f"stage {number} has no computable cost: {error}")
            epsilon = math.inf
            continue
        epsilon += cost
        if not cost <= stage.epsilon * _SLACK:
            faults.append(
                f"the releases of stage {number} cost epsilon {cost:.6g} at delta {stage.delta:g}, "
                f"over the {stage.epsilon:g} claimed"
            )
    for line in receipt.releases:
        faults.extend(_faults_of_line(line, receipt.neighbors))
        faults.extend(_faults_of_mechanism(line, receipt))
    return Verdict(epsilon, list(dict.fromkeys(faults)))


def by_position(receipt: Receipt) -> Iterator[str]:
    """A sentence for each pass that kept the rows in their order, priced again from its event."""
    for stage in receipt.stages:
        for event in (line.event for line in stage.releases):
            if isinstance(event, acc.HiddenPass) and event.order == "fixed":
                yield f"One pass kept the rows in order. {position_note(event, stage.epsilon)}"


def _faults_of_totals(receipt: Receipt) -> Iterator[str]:
    if not receipt.releases:
        yield "the receipt lists no release"
    if not (0 < receipt.epsilon < math.inf and 0 <= receipt.delta < 1):
        yield f"epsilon {receipt.epsilon:g} with delta {receipt.delta:g} is no guarantee"
    epsilons = [stage.epsilon for stage in receipt.stages]
    deltas = [stage.delta * (stage.stops or 1) for stage in receipt.stages]
    for name, parts in (("epsilon", epsilons), ("delta", deltas)):
        claim = getattr(receipt, name)
        if not all(part >= 0 for part in parts):
            yield f"the {name} of a stage is not zero or more"
        elif not sum(parts) <= claim * _SUM_SLACK:
            yield f"the stages add up to {name} {sum(parts):g}, over the {claim:g} claimed"
    # Leaving a release out only lowers the price, so nothing else would notice.
    listed, made = sum(line.count for line in receipt.releases), getattr(receipt, "count", None)
    if made is None:
        known = (KNOWN.get(line.mechanism) for line in receipt.releases)
        if not all(each and each.local for each in known):
            yield "the receipt does not say how many releases were made"
    elif made != listed:
        yield f"the receipt lists {listed} releases, but {made} were made"


def _faults_of_stage(stage: Stage, number: int) -> Iterator[str]:
    if stage.rule == "pure" and stage.delta:
        yield f"stage {number} is pure, but has a delta"
    scored = any(line.purpose.startswith(_SCORE_OF_A_RUN) for line in stage.releases)
    if scored and stage.mean_runs is None:
        yield f"stage {number} holds the best run of a search, but pays for that run alone"


def _faults_of_mechanism(line: Release, receipt: Receipt) -> Iterator[str]:
    name, known = line.mechanism, KNOWN.get(line.mechanism)
    if known is None:
        yield f"{name!r} is no mechanism that this hushfit knows (a newer one may)"
        return
    if not known.matches(line.event):
        yield f"the event of {line.purpose!r} is not one that {name!r} is charged as"
    if line.real_arithmetic_only != known.real_arithmetic_only:
        yield f"{line.purpose!r} misstates whether {name!r} is proved for real arithmetic only"
    if isinstance(line.event, acc.HiddenPass) and line.note and line.event.order != "fixed":
        yield f"{line.purpose!r} has the note of a pass in fixed order, but is charged otherwise"
    if line.group is not UNSET and not known.in_groups:
        yield f"{line.purpose!r} is charged to one group, which is not proved for {name!r}"
    if known.single_rows and receipt.unit != "row":
        yield f"{line.purpose!r} is charged for one row, but the unit is a person"
    if known.public_count and receipt.neighbors != "replace":
        yield f"{line.purpose!r} is charged for replacing a row, not for adding or removing one"


def _price(stage: Stage, neighbors: Neighbors) -> float:
    """Releases that were sized one after another get only the bound that holds for their filter."""
    if stage.rule == "gaussian":
        for event in leaves(composed(stage.releases), neighbors):
            if not _is_gaussian(event):
                raise InputError(f"{type(event).__name__} has no place in a Gaussian stage")
    whole = composed(lines_of_a_unit(stage, neighbors))
    if stage.mean_runs is not None:
        return _price_of_search(stage, whole, neighbors)
    if stage.rule == "renyi":
        if not (0 < stage.delta < 1 and 0 < stage.epsilon < math.inf):
            raise InputError("a Renyi stage needs an epsilon and a delta")
        order = filter_order(stage.epsilon, stage.delta)
        divergence, failure = cost_at(order, whole, neighbors)
        return max(epsilon_at(order, divergence, stage.delta - failure), 0.0)
    accountant = acc.Accountant(neighbors).add(whole)
    return accountant.epsilon(0.0 if stage.rule == "pure" else stage.delta)


def _price_of_search(stage: Stage, run: acc.Event, neighbors: Neighbors) -> float:
    runs = validation.whole("mean_runs", stage.mean_runs)
    if stage.rule == "pure":
        return PURE_FACTOR * acc.Accountant(neighbors).add(run).epsilon(0.0)
    if stage.rule != "gaussian":
        raise InputError(f"a search has no {stage.rule} stage")
    return search_epsilon(*gaussian_cost(run, neighbors), runs, stage.delta)


def _is_gaussian(event: acc.Event) -> bool:
    if isinstance(event, acc.ApproximateDP):
        return event.epsilon == 0
    return isinstance(event, acc.Gaussian | acc.GaussianDP)


def _faults_of_line(line: Release, neighbors: Neighbors) -> Iterator[str]:
    if line.count < 1:
        yield f"{line.purpose!r} is listed with a count of {line.count}"
    if not (0 < line.sensitivity < math.inf and 0 <= line.noise < math.inf):
        yield f"the sensitivity and noise of {line.purpose!r} must be positive and finite"
        return
    if continues(line):
        return
    least = _least_noise(line.event, 2 if neighbors == "replace" else 1)
    if not line.noise / line.sensitivity * _SLACK >= least:
        yield f"the noise of {line.purpose!r} is less than it was charged for"
    hidden = line.event if isinstance(line.event, acc.HiddenPass | acc.HiddenEpochs) else None
    # The price of hidden steps also rests on the noise's own size, against the set's diameter.
    if hidden and not line.noise * _SLACK >= hidden.noise_multiplier * hidden.lipschitz:
        yield f"the noise of {line.purpose!r} is less than its hidden steps assume"


def _least_noise(event: acc.Event, kappa: int) -> float:
    """For a sensitivity of one. A line of several parts states the noise of its first."""
    match event:
        case acc.PoissonSampled() | acc.FixedSizeSampled():
            return _least_noise(event.event, kappa)
        case acc.Repeated():
            return _least_noise(event.event, kappa) if event.count else math.inf
        case acc.Composed():
            return _least_noise(event.events[0], kappa) if event.events else math.inf
        case acc.GaussianDP():
            return _inverse(event.mu)
        case acc.ZCDP():
            return _inverse(math.sqrt(2 * event.rho))
        case acc.PureDP() | acc.BoundedRange() | acc.ApproximateDP():
            return _inverse(event.epsilon)
    return event.noise_multiplier / kappa


def _inverse(cost: float) -> float:
    return 1 / cost if cost else math.inf
