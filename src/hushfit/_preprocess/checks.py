"""Warnings that follow from noisy counts."""

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import SURE
from hushfit._utils.deferred_warnings import warn

_MANY = 0.05  # the share of bad cells that is worth a warning


def warn_of_bad_cells(
    allocator: BudgetAllocator, column: int, count: float, deviation: float, what: str
) -> None:
    if count > max(SURE * deviation, _MANY * allocator.rows):
        share = min(1.0, count / allocator.rows)
        warn(f"about {share:.0%} of column {allocator.header.names[column]!r} {what}")
