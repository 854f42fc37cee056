"""Learn the columns of a file whose records name their own, from noisy counts of their keys."""

import math

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import SURE
from hushfit._core.queries.keys import NewKeys
from hushfit._schema.text import normalize_name
from hushfit._utils.deferred_warnings import warn

# Each look leaves out the keys that are known, so the next sees rarer ones.
_LOOKS = AllocationRule(0.012, 0.08), AllocationRule(0.02, 0.02), AllocationRule(0.004, 0.08)
_LEFT_OVER = AllocationRule(0.02, 0.01, 1.0)
_EVIDENT = 3.0  # deviations
_MANY = 0.05  # the share of records with a key left out that is worth a warning


def learn_keys(allocator: BudgetAllocator, column: int) -> list[str]:
    """In alphabetical order. Keys that differ only in case are one, under the commonest."""
    found: dict[str, str] = {}
    for question in _LOOKS:
        discovery = allocator.discover(
            NewKeys((column,), tuple(found)), question, 1, "column names"
        )
        was_blind = not found
        for key, _ in discovery.named[0]:
            found.setdefault(normalize_name(str(key)), str(key))
        noise = math.hypot(discovery.bins.deviation, allocator.rows_deviation)
        if not was_blind and allocator.rows - discovery.bins.value[0] < _EVIDENT * noise:
            break
    else:
        if found:
            _warn_of_rare_keys(allocator, NewKeys((column,), tuple(found)))
    return [found[key] for key in sorted(found)]


def _warn_of_rare_keys(allocator: BudgetAllocator, query: NewKeys) -> None:
    complete = allocator.ask(query, _LEFT_OVER, 1, "records with other keys")
    others = allocator.rows - float(complete.value[0])
    if others > max(
        SURE * math.hypot(complete.deviation, allocator.rows_deviation), _MANY * allocator.rows
    ):
        warn(
            f"about {min(1.0, others / allocator.rows):.0%} of the records have keys that are too "
            "rare to be named, which are left out; list the public ones with --column-names"
        )
