"""One stream: charge and learn the schema at the first batch, then grow the trees at each."""

import contextlib
import hashlib
import math
import os
import threading
import warnings
from typing import Any

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator, open_curator
from hushfit._core.filters import FitBudget, Planned
from hushfit._core.mechanisms.tree import Tree
from hushfit._core.queries import RowCount
from hushfit._core.spec import Privacy
from hushfit._data.sources import Table, matching_table, without_codes
from hushfit._pipeline.fit import in_user_units, layout_of
from hushfit._pipeline.model import unfitted_model, with_coefficients
from hushfit._preprocess.declared import lacks_levels, refuse_empty_model, refuse_unnamed_levels
from hushfit._preprocess.learning import learn_schema
from hushfit._preprocess.numeric import Estimate
from hushfit._preprocess.scales import completed
from hushfit._receipt.lines import Release
from hushfit._receipt.multi_answer import unpaid
from hushfit._receipt.receipt import Receipt
from hushfit._schema.columns import (
    Boolean,
    Categorical,
    Column,
    Date,
    Ignore,
    Numeric,
    NumericColumn,
)
from hushfit._schema.schema import Schema
from hushfit._utils.deferred_warnings import error_postponed
from hushfit.exceptions import BudgetExceeded, InputError, StateError
from hushfit.online._leader import Leader
from hushfit.online._state import Settings, State, StateFile

_SCHEMA_SHARE = 0.5  # the most of the budget that learning the schema may take
_COUNTING = 0.02


class Stream:
    """The one owner of a state. A batch shows nothing until the state that follows it is kept."""

    def __init__(
        self, state: State, file: StateFile | None, seed: int | None, seen: str = ""
    ) -> None:
        self.state, self._file, self._seed = state, file, seed
        self._seen = seen  # the checksum of the file's content, as this stream last knew it
        self._leader = Leader(state.settings, state.model)
        self._lock, self._process = threading.Lock(), os.getpid()

    @classmethod
    def start(
        cls,
        table: Table,
        columns: list[Column | None],
        settings: Settings,
        privacy: Privacy,
        file: StateFile | None,
    ) -> "Stream":
        refuse_empty_model(columns[:-1], intercept=settings.fit_intercept)
        if privacy.delta == 0:
            refuse_unnamed_levels(table.header, columns)
        table = without_codes(table, columns)
        budget = privacy.budget(names_levels=any(map(lacks_levels, columns)))
        with contextlib.nullcontext() if file is None else file.reserved():
            with privacy.open(table, budget, f"stream of {table.header.names[-1]}") as curator:
                stream = cls(_first_state(curator, columns, settings), file, privacy.seed)
                state = stream._with_model(stream._after(curator), curator.receipt())
            try:
                stream._keep(state)
            except StateError as error:
                # The whole budget is spent. No file holds an earlier state to go on from.
                stream.state = state
                with error_postponed():
                    message = f"{error}. The stream is in memory only, until a batch is written"
                    warnings.warn(message, RuntimeWarning, stacklevel=6)
        return stream

    def feed(self, X: Any, y: Any, estimator: str) -> None:
        if self._process != os.getpid():
            raise StateError("a learner cannot go on after a fork; give it state=, and resume")
        with self._lock:
            settings, model = self.state.settings, self.state.model
            if self.state.gradients.leaves >= settings.horizon:
                raise BudgetExceeded(
                    f"the budget covers a horizon of {settings.horizon:,} batches, and all are "
                    "used; start a new learner for later ones"
                )
            unused = [name for name, c in model.schema.columns.items() if isinstance(c, Ignore)]
            table = dense(
                matching_table(
                    X,
                    model.columns,
                    named=model.named,
                    unused=unused,
                    model=estimator,
                    y=y,
                    neighbors=settings.neighbors,
                )
            )
            table = without_codes(table, model.described)
            # The first batch paid for all, so this stage admits nothing that has a price.
            paid = Planned(0.0, 0.0, settings.neighbors)
            paid.plan({})
            budget, seed = FitBudget(0.0, 0.0, [paid]), self._next_seed()
            with open_curator(table, budget, ledger=None, seed=seed, purpose="") as curator:
                state = self._after(curator)
            receipt = _with_lines(model.receipt, curator.receipt().releases)
            if any(unpaid(receipt.stages[0])):
                raise StateError(
                    "this batch's noise is not what the stream paid for, so it was not used; go on "
                    "with the release of hushfit that began the stream"
                )
            self._keep(self._with_model(state, receipt))

    def _next_seed(self) -> int | None:
        if self._seed is None:
            return None
        self._seed = int.from_bytes(hashlib.sha256(b"batch %x" % self._seed).digest())
        return self._seed

    def _after(self, curator: Curator) -> State:
        state, leader = self.state, self._leader
        curator.encode(leader.layout, leader.target)
        if state.counts is None:
            counts, rows = None, state.position.rows + (curator.public_row_count() or 0)
        else:
            counts = state.counts.append(curator.release, RowCount(), "running row count")
            rows = max(float(counts.total.value[0]), counts.total.deviation, state.position.rows)
        tree = state.gradients.append(
            curator.release, leader.gradient(state.position), "running gradient"
        )
        position = leader.step(state.position, tree.total, rows, tree.leaves)
        return replace(state, position=position, gradients=tree, counts=counts)

    def _with_model(self, state: State, receipt: Receipt) -> State:
        weights = np.reshape(state.position.published, self._leader.shape)
        converted = in_user_units(self._leader, weights, state.settings.role)
        model = with_coefficients(state.model, *converted, max(state.position.rows, 1.0))
        return replace(state, model=replace(model, receipt=receipt))

    def _keep(self, state: State) -> None:
        seen = "" if self._file is None else self._file.advance(self._seen, state)
        # In this order, so that an interrupt never pairs an old state with the new checksum.
        self.state = state
        self._seen = seen


def dense(table: Table) -> Table:
    if table.header.sparse or table.header.weighted or table.header.unit != "row":
        raise InputError("a stream takes whole rows of a dense table; pass a frame or an array")
    return table


def _as_declared(column: Column | None) -> Column | None:
    """The column in full, if nothing needs to be learned of it."""
    if isinstance(column, Categorical):
        return None if column.levels is None else replace(column, missing=bool(column.missing))
    if not isinstance(column, NumericColumn):
        return column
    ends: Any = (0.0, 1.0) if isinstance(column, Boolean) else (column.lower, column.upper)
    if None in ends:
        return None
    if isinstance(column, Numeric | Date) and column.spread is None:
        column = replace(column, spread=(ends[1] - ends[0]) / 2 or 1.0)
    mean = math.fsum(ends) / 2 if column.mean is None else column.mean
    return completed(replace(column, mean=mean), Estimate([], column))


def _first_state(curator: Curator, columns: list[Column | None], settings: Settings) -> State:
    header = curator.header
    known: list[Any] = [_as_declared(column) for column in columns]
    if None in known:
        allocator = BudgetAllocator(curator, max_share=_SCHEMA_SHARE)
        allocator.count_rows()
        learned = learn_schema(allocator, columns)
        known = [*learned.columns, learned.target]
    refuse_empty_model(known[:-1], intercept=settings.fit_intercept)
    shown = ("epsilon", "delta", "neighbors", "fit_intercept")
    model = unfitted_model(
        "LogisticRegression" if settings.role == "classes" else "LinearRegression",
        {"solver": "dp_ftrl"} | {name: getattr(settings, name) for name in shown},
        header,
        Schema(dict(zip(header.names[:-1], known, strict=False)), known[-1]),
        layout_of(header, known, intercept=settings.fit_intercept),
        curator.receipt(),
    )
    left = curator.filter.left
    counting = _COUNTING * left if curator.public_row_count() is None else 0.0
    return State(
        settings=settings,
        model=model,
        position=Leader(settings, model).start(),
        gradients=Tree.create(curator.filter.noise, left - counting, settings.horizon),
        counts=Tree.create(curator.filter.noise, counting, settings.horizon) if counting else None,
    )


def _with_lines(receipt: Receipt, added: tuple[Release, ...]) -> Receipt:
    """Like lines are counted together, so a receipt does not grow with the stream."""
    (stage,) = receipt.stages
    lines = list(stage.releases)
    for line in added:
        alike = [k for k, old in enumerate(lines) if replace(old, count=1) == line]
        lines.append(replace(line, count=1 + sum(lines.pop(k).count for k in alike)))
    stages = (replace(stage, releases=tuple(lines)),)
    return replace(receipt, stages=stages, count=sum(line.count for line in lines))
