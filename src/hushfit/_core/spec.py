"""The privacy arguments that every entry point shares, checked once."""

import contextlib
import dataclasses
import math
from typing import Literal

import numpy as np

from hushfit._core.curator import Curator, open_curator
from hushfit._core.filters import (
    Filter,
    FitBudget,
    GaussianFilter,
    Planned,
    PureFilter,
    RenyiFilter,
    StageBudget,
    filter_for,
)
from hushfit._core.mechanisms.additive import Setting
from hushfit._core.queries import RowCount
from hushfit._data.table.table import Table
from hushfit._ledger import Ledger
from hushfit._ledger.records import NAMING_SHARE
from hushfit._utils import validation
from hushfit.exceptions import InputError

_SMALL_SHARE = 1e-3
_STOPS = 16  # more would round a first stage more finely, but leave less delta to each


@dataclasses.dataclass(frozen=True)
class Privacy:
    epsilon: float
    delta: float
    neighbors: validation.Neighbors
    ledger: Ledger | None
    seed: int | None = dataclasses.field(repr=False)
    label: str = ""

    @classmethod
    def checked(
        cls,
        epsilon: object,
        delta: object,
        neighbors: object,
        ledger: object,
        random_state: object,
        label: object = None,
    ) -> "Privacy":
        if not (ledger is None or isinstance(ledger, Ledger)):
            raise InputError(f"ledger must be a hushfit.Ledger, not {ledger!r}")
        budget = validation.budget(epsilon, delta)
        name = "" if label is None else validation.text("label", label)
        return cls(*budget, validation.neighbors(neighbors), ledger, _seed_of(random_state), name)

    def budget(
        self,
        rule: Literal["filter", "renyi", "pure", "planned"] = "filter",
        *,
        names_levels: bool = False,
        first_stage: float = 0.0,
    ) -> FitBudget:
        """Split the budget for a solver with this rule. `first_stage` is the most that goes
        before a solver's own stage.
        """
        if rule == "renyi" and self.delta > 0:
            extra = self.delta * NAMING_SHARE * names_levels
            shared = RenyiFilter(self.epsilon, self.delta, self.neighbors, extra)
            return FitBudget(self.epsilon, self.delta, [shared])
        if rule == "filter" or (rule != "planned" and self.delta == 0):
            only = filter_for(self.epsilon, self.delta, self.neighbors, names_levels)
            if self.ledger is not None and isinstance(only, GaussianFilter) and names_levels:
                # The deltas for naming levels add up plainly, and would use up a ledger early.
                only.limit_extra_delta(self.ledger._naming_delta(only.mu, only.extra_delta))
            return FitBudget(self.epsilon, self.delta, [only])
        stages: list[StageBudget] = []
        epsilon, delta = self.epsilon, self.delta
        if first_stage:
            first = epsilon * first_stage, delta * (1.0 if rule == "pure" else first_stage)
            stages.append(filter_for(first[0], first[1] / _STOPS, self.neighbors, names_levels))
            stages[0].stops = _STOPS
            epsilon, delta = _rest(epsilon, first[0]), _rest(delta, first[1])
        pure = rule == "pure"
        stages.append(
            PureFilter(epsilon, self.neighbors) if pure else Planned(epsilon, delta, self.neighbors)
        )
        return FitBudget(self.epsilon, self.delta, stages)

    def open(
        self, table: Table, budget: FitBudget, purpose: str
    ) -> contextlib.AbstractContextManager[Curator]:
        refuse_undrawable_noise(budget, table)
        return open_curator(
            table, budget, ledger=self.ledger, seed=self.seed, purpose=purpose, label=self.label
        )


def refuse_undrawable_noise(budget: FitBudget, table: Table) -> None:
    """Size the noise of one small release, which raises if its integers would overflow."""
    if isinstance(stage := budget.stages[0], Filter):
        stage.noise(_SMALL_SHARE).scale(RowCount(), Setting(stage.neighbors, table.header))


def _rest(whole: float, part: float) -> float:
    return math.nextafter(whole - part, 0.0)


def _seed_of(random_state: object) -> int | None:
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(16))
    return None if random_state is None else validation.whole("random_state", random_state, least=0)
