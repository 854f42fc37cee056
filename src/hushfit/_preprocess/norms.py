"""Learn how long an encoded row is, where the schema cannot tell."""

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import quantile_of
from hushfit._core.queries import Preconditioner, Sizes
from hushfit._optim.problem import Design
from hushfit._preprocess.tuning import TUNING


def typical_row_norm(allocator: BudgetAllocator, design: Design) -> float:
    edges = np.geomspace(0.5, max(1.0, min(design.largest_norm, 512.0)), 20)
    counts = allocator.ask(
        Sizes(None, Preconditioner.identity(design.steps), edges),
        TUNING.row_norms,
        1,
        "row lengths",
    )
    return quantile_of(counts.value, counts.deviation, edges, 0.6)
