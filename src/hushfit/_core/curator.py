"""The only holder of rows and secret randomness during a fit."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from hushfit._core.filters import Filter, FitBudget, GaussianFilter, Planned, StageBudget
from hushfit._core.hook import RELEASE_HOOK
from hushfit._core.mechanisms.additive import Mechanism, Setting
from hushfit._core.queries.domain import count_domain
from hushfit._core.queries.grids import Placement
from hushfit._core.randomness.source import SecretSource
from hushfit._data.encoding.derived import Derived, FirstGap
from hushfit._data.encoding.encoder import Encoder
from hushfit._data.encoding.membership import Membership
from hushfit._data.encoding.projection import Projection
from hushfit._data.encoding.subset import thinned
from hushfit._data.encoding.units import UnitEncoder
from hushfit._data.storage.partitions import InMemory, Partitions, single_threaded_blas
from hushfit._data.table.table import RawBatch, Table
from hushfit._receipt.lines import Release, Stage
from hushfit._receipt.receipt import Receipt
from hushfit._schema.domain import Axis
from hushfit._schema.layout import Layout, Target
from hushfit._utils.progress import ProgressStage, report_progress
from hushfit.exceptions import InputError

if TYPE_CHECKING:
    from hushfit._ledger import Ledger

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")


class Curator:
    """Charges, computes and adds noise, in that order and in one place. See `open_curator`.

    Claim: whatever is computed from its answers is (epsilon, delta)-DP, for the sums over its
    stages. Guarded by the replay tests in tests/audit.
    """

    def __init__(self, table: Table, budget: FitBudget, seed: int | None) -> None:
        self.header = table.header
        self.setting = Setting(budget.stages[0].neighbors, table.header)
        self._budget = budget
        self._lines: list[list[Release]] = [[]]
        self._count = 0
        self._seeded = seed is not None
        self._secret = SecretSource(seed)
        self._parts: dict[str, Partitions[Any]] = {}
        self._has_every_row = True
        self._thinning = 1  # of the sample that is kept, if one is
        self._groups_per_unit: int | msgspec.UnsetType = msgspec.UNSET

    @property
    def stage_budget(self) -> StageBudget:
        return self._budget.stages[len(self._lines) - 1]

    @property
    def filter(self) -> Filter:
        """The present stage, for code that sizes its releases in shares."""
        assert isinstance(self.stage_budget, Filter)
        return self.stage_budget

    @property
    def planned(self) -> Planned:
        """The present stage, for code that prices all its releases first."""
        assert isinstance(self.stage_budget, Planned)
        return self.stage_budget

    def enter_last_stage(self) -> None:
        """It gets the epsilon that the first stage has not spent."""
        if len(self._lines) < len(self._budget.stages):
            self.join_unused_stages()
        if len(self._lines) < len(self._budget.stages):
            self._budget = self._budget.handed_over()
            self._lines.append([])

    def join_unused_stages(self) -> None:
        """Make one stage of the budget, unless something has been released. See `as_one_stage`.

        Claim: no answer has been seen, so public facts alone decide this. A stage that a ledger was
        charged for as Gaussian DP stays as it is.
        """
        first, last = self._budget.stages[0], self._budget.stages[-1]
        is_unused = self._count == 0 and isinstance(first, Filter) and first.spent == 0
        if is_unused and not isinstance(last, GaussianFilter):
            self._budget, self._lines = self._budget.as_one_stage(), [[]]

    def release(self, query: Asked, mechanism: Mechanism[Asked, Answer], purpose: str) -> Answer:
        """The only way to the data."""
        line = self._charged(query, mechanism, purpose)
        self._report("learning the columns" if self._parts.keys() == {"cells"} else "estimating")
        secret = self._secret.spawn()
        parts = self._parts[query.reads]  # type: ignore[attr-defined]
        exact = mechanism.exact(query, parts, secret)
        answer = mechanism.randomise(query, exact, self.setting, secret)
        if (hook := RELEASE_HOOK.get()) is not None:
            answer = hook(query, mechanism, self.setting, line, exact, answer, parts)
        return answer

    def _charged(self, query: Asked, mechanism: Mechanism[Asked, Any], purpose: str) -> Release:
        line = mechanism.charge(query, self.setting, purpose)
        for _ in range(line.count):
            self.stage_budget.admit(line.event)
        self._record(line)
        return line

    def _report(self, stage: ProgressStage) -> None:
        budget = self.stage_budget
        report_progress(stage, budget.spent if isinstance(budget, Filter) else None)

    def _record(self, line: Release) -> None:
        lines = self._lines[-1]
        self._count += line.count
        if lines and msgspec.structs.replace(lines[-1], count=line.count) == line:
            line = msgspec.structs.replace(line, count=lines.pop().count + line.count)
        lines.append(line)

    def reopen(self, table: Table) -> None:
        """Read the same rows again, with columns that are public by now. Nothing is released."""
        new, old = table.header, self.header
        if (new.unit, new.rows_per_unit) != (old.unit, old.rows_per_unit) or "rows" in self._parts:
            raise AssertionError("a table is reopened with the same unit, and before its encoding")
        self.header = new
        self.setting = self.setting._replace(header=new)
        self._parts.pop("cells").close()
        self._parts["cells"] = table.open()

    def restrict(self, membership: Membership) -> None:
        """Keep only the rows of one group. Nothing is released, and the row count turns secret."""
        if membership.count != 1 or "rows" in self._parts:
            raise AssertionError("a table is restricted to one group, and before its encoding")
        self._has_every_row = False
        self._parts["cells"] = membership.weighted(self._parts.pop("cells"), self.header, 1)

    @contextlib.contextmanager
    def viewing(self, view: Derived | FirstGap, names: Sequence[str]) -> Iterator[None]:
        """For a while, queries of cells read these derived columns. Nothing is released."""
        cells, header, setting = self._parts["cells"], self.header, self.setting
        self._parts["cells"] = cells.map(view)
        self.header = header.of_numbers(names)
        self.setting = setting._replace(header=self.header)
        try:
            yield
        finally:
            self._parts["cells"].close()
            self._parts["cells"], self.header, self.setting = cells, header, setting

    def encode(self, layout: Layout, target: Target | None) -> None:
        """Encode the rows by what is public by now. Nothing is released, so nothing is charged."""
        self.encode_by(Encoder(layout, target))

    def encode_cases(self, encoder: UnitEncoder) -> None:
        """Encode the rows as `Cases`, with each privacy unit whole in one piece."""
        if self.header.unit == "row":
            self.encode_by(encoder.rows)
        else:
            self.encode_by(functools.partial(encoder.records, len(self.header.names)))
            self._parts["rows"] = self._parts["rows"].regrouped(encoder.people)

    def encode_by(self, encoder: Callable[[RawBatch, int], object]) -> None:
        """Assumes that it encodes each row by itself and public values, and that the result is
        `Cases` or raises no weight.
        """
        self._report("encoding the rows")
        self._close("rows", "sample")
        self._parts["rows"] = self._parts["cells"].map(encoder)

    @contextlib.contextmanager
    def thinned(self, thinning: int) -> Iterator[None]:
        """For a while, queries of rows read about one row in `thinning`. Nothing is released.

        The sample is kept until the rows are encoded again.
        """
        rows = self._parts["rows"]
        if thinning > 1:
            if thinning != self._thinning or "sample" not in self._parts:
                self._close("sample")
                self._parts["sample"] = rows.map(functools.partial(thinned, thinning))
            self._parts["rows"], self._thinning = self._parts["sample"], thinning
        try:
            yield
        finally:
            self._parts["rows"] = rows

    def place_on_grids(self, placement: Placement) -> None:
        """Replace each encoded row by its margins and its place on some axes, for `GridSums`.
        Nothing is released.
        """
        self._close("sample")
        with contextlib.closing(self._parts["rows"]) as rows:
            self._parts["rows"] = self._parts["cells"].joined(rows, placement)

    def project(self, projection: Projection) -> None:
        """Replace each encoded row by its image under a public map. Nothing is released."""
        with contextlib.closing(self._parts["rows"]) as rows:
            self._parts["rows"] = rows.map(projection)

    def keep_counts(self, axes: Sequence[Axis], columns: Sequence[int]) -> None:
        """Count the rows over a public domain. Only these counts outlast `open_curator`."""
        counts = count_domain(self._parts["cells"], self.header, axes, columns)
        self._parts["counts"] = InMemory([counts])

    def public_row_count(self) -> int | None:
        """The row count, where the relation makes it public and rows count alike."""
        header = self.header
        if self.setting.neighbors != "replace" or header.unit != "row" or header.weighted:
            return None
        return self._parts["cells"].total(_rows_of) if self._has_every_row else None

    def _close(self, *kinds: str) -> None:
        for kind in kinds or ("rows", "sample", "cells"):
            if kind in self._parts:
                self._parts.pop(kind).close()

    def receipt(self) -> Receipt:
        stages = tuple(
            Stage(
                rule=stage.rule,
                epsilon=stage.epsilon,
                delta=stage.delta,
                releases=tuple(lines),
                groups_per_unit=self._groups_per_unit,
                stops=stage.stops if stage.stops > 1 else msgspec.UNSET,
            )
            for stage, lines in zip(self._budget.stages, self._lines, strict=False)
        )
        return Receipt(
            epsilon=self._budget.epsilon,
            delta=self._budget.delta,
            neighbors=self.setting.neighbors,
            unit=self.header.unit,
            seeded=self._seeded,
            count=self._count,
            stages=stages,
        )


def _rows_of(cells: Any, _number: int) -> int:
    return int(cells.rows)


@contextlib.contextmanager
def open_curator(
    table: Table,
    budget: FitBudget,
    *,
    ledger: "Ledger | None",
    seed: int | None,
    purpose: str,
    label: str = "",
) -> Iterator[Curator]:
    """Charge the whole budget to the ledger, and only then open the table."""
    curator = Curator(table, budget, seed)
    if ledger is not None:
        table.refuse_damage()
        only = budget.stages[0] if len(budget.stages) == 1 else None
        ledger.charge(
            budget.epsilon,
            budget.delta,
            neighbors=curator.setting.neighbors,
            unit=table.header.unit,
            purpose=purpose,
            label=label,
            mu=only.mu if isinstance(only, GaussianFilter) else None,
            extra_delta=only.extra_delta if isinstance(only, GaussianFilter) else 0.0,
        )
    try:
        with single_threaded_blas():
            curator._parts["cells"] = table.open()
            yield curator
    except InputError as error:
        if ledger is not None:
            error.args = (f"{error} (only the rows showed this, so the ledger was charged)",)
        raise
    finally:
        curator._close()
