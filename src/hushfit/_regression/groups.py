"""Fit each level of `by` by itself. `_core/groups.py` proves that this costs one charge."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import SURE
from hushfit._core.encodings import Derived, Membership
from hushfit._core.groups import count_spans, each_group
from hushfit._core.queries import BinCounts
from hushfit._model.regression import Estimates
from hushfit._pipeline.fit import Fit
from hushfit._regression.fitting import fit_formula
from hushfit._regression.levels import Shared
from hushfit._regression.request import Request
from hushfit._schema.expressions import call
from hushfit._schema.formula import Category
from hushfit._schema.scales import ParseOptions
from hushfit._utils.deferred_warnings import recording_warnings, warn

_OUTSIDE = AllocationRule(0.005, 0.005)
_SPANS = AllocationRule(0.002, 0.03, 0.15)


def fit_groups(request: Request, shared: Shared, fit: Fit, by: Category) -> list[Estimates]:
    membership = Membership(shared.reader, call("add", by.reading, 1), len(by.levels))
    _warn_of_rows_outside(fit, shared, by)
    is_people = fit.curator.header.unit == "person"
    most = _groups_per_person(fit, membership, by.name) if is_people and by.levels[1:] else 1
    fits = []
    for curator, level in zip(each_group(fit.curator, membership, most), by.levels, strict=True):
        with recording_warnings(f"where {by.name} is {level!r}, "):
            allocator = fit.allocator.renewed(curator)
            allocator.count_rows()
            own = dataclasses.replace(fit, curator=curator, allocator=allocator)
            fits.append(replace(fit_formula(request, shared, own), level=level))
    return fits


def _warn_of_rows_outside(fit: Fit, shared: Shared, by: Category) -> None:
    allocator: BudgetAllocator = fit.allocator
    with fit.curator.viewing(Derived(shared.reader, (by.reading,)), [by.name]):
        query = BinCounts([ParseOptions(0)], False, [np.empty(0)])
        (outside, _), noise = allocator.ask(query, _OUTSIDE, 1, "rows in no group")
    if outside > SURE * noise:
        warn(
            f"about {min(outside / allocator.rows, 1):.1%} of the rows are in no group, as "
            f"{by.name} is empty or holds none of its levels; declare more, or merge the rare ones"
        )


def _groups_per_person(fit: Fit, membership: Membership, name: str) -> int:
    """The most that people are evidently in. The few who are in more count in that many only."""
    noise = fit.allocator.noise(fit.allocator.share(_SPANS, 1))
    counts, deviation = count_spans(fit.curator, membership, noise)
    # A long, thin tail shows in the sums, where no one count does.
    spans, sums = np.arange(1, len(counts) + 1), np.append(0.0, np.cumsum(counts))
    lengths = spans - spans[:, np.newaxis] + 1
    runs = (sums[1:] - sums[:-1, np.newaxis]) / np.sqrt(lengths.clip(1)) * (lengths > 0)
    most = int(spans[runs.max(axis=1) > SURE * deviation].max(initial=1))
    if most > 1:
        warn(
            f"people have rows in up to {most} groups of {name}, so each group gets 1/{most} of "
            "the budget; one fit with interactions may be more precise"
        )
    return most
