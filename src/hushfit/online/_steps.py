"""From one state of a stream to the next. `_stream.py` keeps a state before it is shown."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.mechanisms.tree import Tree
from hushfit._core.queries import RowCount
from hushfit._data.sources import HeldRows
from hushfit._model.model import Model
from hushfit._pipeline.fit import in_user_units, layout_of
from hushfit._pipeline.model import unfitted_model, with_coefficients
from hushfit._preprocess.declared import refuse_empty_model
from hushfit._preprocess.fully_declared import fully_declared
from hushfit._preprocess.learning import learn_schema
from hushfit._receipt.lines import Release
from hushfit._receipt.multi_answer import continues
from hushfit._receipt.receipt import Receipt
from hushfit._schema.columns import (
    Categorical,
    Column,
)
from hushfit._schema.header import Header
from hushfit._schema.schema import Schema
from hushfit._utils.deferred_warnings import (
    recorded_warnings,
    recording_warnings,
    warn,
)
from hushfit._utils.silence import caught_warnings
from hushfit.exceptions import InputError
from hushfit.online._leader import Leader
from hushfit.online._phases import (
    ENOUGH_AT_FIRST,
    SCHEMA_SHARE,
    Phase,
    is_worth_holding,
    merged,
    reaches,
)
from hushfit.online._state import Settings, State

_FIRST_SCHEMA_SHARE = 0.5  # the most that the first batch gives to the schema
_COUNTING = 0.02
_RUNNING_COUNT = "running row count"
_STILL_LEARNING = (
    "the first batch is too small to learn the whole schema from, so columns and levels are "
    "missing from the early models; they are added as rows arrive, or at once with a schema",
)


@contextlib.contextmanager
def _warnings_kept_back() -> Iterator[None]:
    """For the model to record. They are shown only once its state is kept."""
    with recording_warnings(), caught_warnings():
        yield


def _learned_columns(allocator: BudgetAllocator, columns: list[Column | None]) -> list[Any]:
    allocator.count_rows()
    learned = learn_schema(allocator, columns)
    return [*learned.columns, learned.target]


def _model_of(header: Header, known: list[Any], settings: Settings, receipt: Receipt) -> Model:
    shown = ("epsilon", "delta", "neighbors", "fit_intercept")
    return unfitted_model(
        "LogisticRegression" if settings.role == "classes" else "LinearRegression",
        {"solver": "dp_ftrl"} | {name: getattr(settings, name) for name in shown},
        header,
        Schema(dict(zip(header.names[:-1], known, strict=False)), known[-1]),
        layout_of(header, known, intercept=settings.fit_intercept),
        receipt,
    )


def _first_phase(curator: Curator, columns: list[Column | None], target: Column) -> Phase:
    """It is the first batch alone, which settles the classes."""
    declared = (*columns[:-1], target if isinstance(target, Categorical) else columns[-1])
    return Phase(
        number=0,
        batches=0,
        rows=0.0,
        declared=declared,
        extra_delta=getattr(curator.filter, "extra_delta", 0.0),
        held=HeldRows.like(curator.header, declared),
        is_over=True,
    )


def first_state(curator: Curator, columns: list[Column | None], settings: Settings) -> State:
    known: list[Any] = [fully_declared(column) for column in columns]
    phase: Phase | UnsetType = UNSET
    lacks_features = None in known[:-1] or (known[-1] is None and settings.role == "number")
    with recording_warnings():
        if None in known:
            allocator = BudgetAllocator(curator, max_share=_FIRST_SCHEMA_SHARE)
            with _warnings_kept_back():
                known, faults = _learned_columns(allocator, columns), recorded_warnings()
            is_final = reaches(ENOUGH_AT_FIRST, curator.filter, allocator.rows, len(columns))
            has_time = is_worth_holding(
                curator.filter, allocator.rows, 1 / settings.horizon, len(columns)
            )
            if lacks_features and has_time and not is_final:
                phase, faults = (
                    _first_phase(curator, columns, known[-1]),
                    _STILL_LEARNING * bool(faults),
                )
            for fault in faults:
                warn(fault)
        refuse_empty_model(known[:-1], intercept=settings.fit_intercept)
        model = _model_of(curator.header, known, settings, curator.receipt())
    left = curator.filter.left
    counting = _COUNTING * left if curator.public_row_count() is None else 0.0
    (stage,) = curator.receipt().stages
    receipt = replace(model.receipt, stages=(replace(stage, releases=()),), count=0)
    return State(
        settings=settings,
        model=replace(model, receipt=receipt),
        position=Leader(settings, model).start(),
        gradients=Tree.create(
            curator.filter.noise, left - counting, 1 if phase else settings.horizon
        ),
        counts=Tree.create(curator.filter.noise, counting, settings.horizon) if counting else None,
        phase=phase,
    )


def after_batch(state: State, curator: Curator) -> State:
    """With the curator's table as the next batch."""
    leader = Leader(state.settings, state.model, is_last=not (state.phase and state.phase.held))
    curator.encode(leader.layout, leader.target)
    if state.counts is None:
        counts, rows = None, state.position.rows + (curator.public_row_count() or 0)
    else:
        counts = state.counts.append(curator.release, RowCount(), _RUNNING_COUNT)
        rows = max(float(counts.total.value[0]), counts.total.deviation, state.position.rows)
    tree = state.gradients.append(
        curator.release, leader.gradient(state.position), "running gradient"
    )
    position = leader.step(state.position, tree.total, rows, tree.leaves)
    return _published(replace(state, position=position, gradients=tree, counts=counts), leader)


def _published(state: State, leader: Leader) -> State:
    weights = np.reshape(state.position.published, leader.shape)
    converted = in_user_units(leader, weights, state.settings.role)
    model = with_coefficients(state.model, *converted, max(state.position.rows, 1.0))
    return replace(state, model=model)


def with_lines(state: State, added: tuple[Release, ...]) -> State:
    """Like lines are counted together, so a receipt does not grow with the batches."""
    receipt = state.model.receipt
    (stage,) = receipt.stages
    lines = list(stage.releases)
    for line in added:
        if state.phase and line.purpose != _RUNNING_COUNT:
            line = replace(line, phase=state.phase.number)
        alike = [
            k for k, old in enumerate(lines) if continues(old) and replace(old, count=1) == line
        ]
        lines.append(replace(line, count=line.count + sum(lines.pop(k).count for k in alike)))
    stages = (replace(stage, releases=tuple(lines)),)
    receipt = replace(receipt, stages=stages, count=sum(line.count for line in lines))
    return replace(state, model=replace(state.model, receipt=receipt))


def with_schema_from(
    state: State, curator: Curator, declared: Sequence[Column | None], is_last: bool
) -> State:
    """Or with the old schema and a warning, if noisy counts show a fault such as ambiguous dates.

    An error would lose the record of these releases, and the next batch would make them again.
    """
    old = state.model
    try:
        with _warnings_kept_back():
            learned = _learned_columns(BudgetAllocator(curator), list(declared))
            known = [*map(merged, learned[:-1], old.described), learned[-1]]
            model = _model_of(curator.header, known, state.settings, old.receipt)
        leader = Leader(state.settings, model)
        position = leader.carried(state.position, Leader(state.settings, old))
        model = model if is_last else replace(model, warnings=old.warnings)
        return _published(replace(state, model=model, position=position), leader)
    except Exception as error:
        # Only our own messages are known to tell nothing of the rows.
        cause = error if isinstance(error, InputError) else type(error).__name__
        warning = f"the schema could not be learned again, so it stays as it was: {cause}"
        warnings = tuple(dict.fromkeys([*(old.warnings or ()), warning]))
        return replace(state, model=replace(old, warnings=warnings))


def with_next_tree(state: State) -> State:
    if not (state.phase and state.phase.is_over):
        return state
    before = {"batches": state.batches, "rows": state.position.rows}
    phase = replace(state.phase, number=state.phase.number + 1, is_over=False, **before)
    budget = phase.filter(state.model.receipt)
    share = budget.left * (1 - SCHEMA_SHARE if phase.held else 1.0)
    tree = Tree.create(budget.noise, share, state.settings.horizon - state.batches)
    position = replace(state.position, total=[0.0] * len(state.position.total), deviation=0.0)
    return replace(state, phase=phase, gradients=tree, position=position)
