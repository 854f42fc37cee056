"""Learn the columns of a file whose records name their own, from noisy counts of their keys."""

import math

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries.keys import NewKeys
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.text import normalize_name
from hushfit._utils.deferred_warnings import warn


def learn_keys(allocator: BudgetAllocator, column: int) -> list[str]:
    """In alphabetical order. Keys that differ only in case are one, under the commonest."""
    found: dict[str, str] = {}
    # Each release leaves out the keys that are known, so the next names rarer ones.
    for rule in TUNING.keys:
        selected = allocator.discover(NewKeys((column,), tuple(found)), rule, 1, "column names")
        was_blind = not found
        for key, _ in selected.named[0]:
            found.setdefault(normalize_name(str(key)), str(key))
        noise = math.hypot(selected.bins.deviation, allocator.rows_deviation)
        if not was_blind and allocator.rows - selected.bins.value[0] < TUNING.evident * noise:
            break
    else:
        if found:
            _warn_of_rare_keys(allocator, NewKeys((column,), tuple(found)))
    return [found[key] for key in sorted(found)]


def _warn_of_rare_keys(allocator: BudgetAllocator, query: NewKeys) -> None:
    complete = allocator.ask(query, TUNING.other_keys, 1, "records with other keys")
    others = allocator.rows - float(complete.value[0])
    error = math.hypot(complete.deviation, allocator.rows_deviation)
    if others > max(TUNING.sure * error, TUNING.many * allocator.rows):
        warn(
            f"about {min(1.0, others / allocator.rows):.0%} of the records have keys that are too "
            "rare to be named, which are left out; list the public ones with --column-names"
        )
