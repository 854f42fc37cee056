"""What both methods share: solve on a public model, and check the answer against the table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from hushfit._core.curator import Curator
from hushfit._core.mechanisms.sparse_vector import SparseVector
from hushfit._core.queries.base import Query
from hushfit._schema.domain import Axis
from hushfit._utils.arrays import Floats
from hushfit.workspace._plan import WorkspacePlan
from hushfit.workspace._problem import Posed

MOST_ENTRIES = 2**24  # of a problem's tables


class Solved(NamedTuple):
    weights: Floats
    reached: bool
    gradient_error: float = math.inf
    too_noisy: Sequence[str] = ()
    incomplete: float = 0.0  # the share of rows that are left out for an empty or unknown cell


class Method(ABC):
    """`rows` is the noisy count of the rows in the domain, and `fewest_rows` a bound below it."""

    def __init__(
        self,
        curator: Curator,
        axes: Sequence[Axis],
        plan: WorkspacePlan,
        rows: float,
        fewest_rows: float,
    ) -> None:
        self._curator, self._axes, self.plan = curator, axes, plan
        self._rows, self._fewest_rows = rows, fewest_rows
        gaussian = curator.stage_budget.rule == "gaussian"
        self._checks = SparseVector(curator.release, plan.run_epsilon, gaussian)
        self._answers = 0

    @property
    def updates_left(self) -> int:
        return self.plan.updates - self._checks.runs + self._checks.running

    @abstractmethod
    def histogram(self) -> Floats: ...

    @abstractmethod
    def solve(self, problem: Posed) -> Solved:
        """Solve on the model and ask the table if it disagrees, until it does not."""

    def _level(self, query: Query) -> float:
        return self.plan.level(query.size) * self.plan.thrift(self.updates_left)

    def _disagrees(self, query: Query) -> bool:
        return self._checks.exceeds(query, self._level(query), "check of an answer")

    def _hidden(self, query: Query, share: float = 1.0) -> float:
        """The longest mean of the query's vectors, over this share of the rows, that a check may
        have passed.
        """
        rows = self._level(query) + self.plan.margin(self._answers)
        rounding = 1e-6 * math.sqrt(query.size)
        return min(1.0, rows / max(share * self._fewest_rows, rows) + rounding)
