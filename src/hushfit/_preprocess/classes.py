"""Learn a classifier's labels, and how common each is."""

import numpy as np

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import SURE
from hushfit._core.queries import ClassCounts, NewLevels
from hushfit._preprocess.checks import warn_of_bad_cells
from hushfit._preprocess.declared import NO_CLASSES_WITHOUT_DELTA
from hushfit._preprocess.text import LevelShares, learn_types
from hushfit._schema.columns import Boolean, Categorical, Column, Label, Numeric
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn
from hushfit._utils.limits import MAX_CLASSES
from hushfit.exceptions import InputError

_FIRST_LOOK = AllocationRule(0.03, 0.15, 0.4)
_SECOND_LOOK = AllocationRule(0.003, 0.2, 0.6)
_TYPE = AllocationRule(0.015, 0.15, 0.7)
_SHARES = AllocationRule(0.05, 0.04)
_PLACEHOLDER = "(other)"


def learn_classes(allocator: BudgetAllocator, column: int) -> tuple[Label, ...]:
    if not allocator.can_name_values:
        raise InputError(NO_CLASSES_WITHOUT_DELTA)
    found = LevelShares()
    for question in (_FIRST_LOOK, _SECOND_LOOK):
        query = NewLevels([column], [found.ordered()], [found.empty > 0], 1.0)
        discovery = allocator.discover(query, question, 1, "class labels")
        found.add(discovery.named[0], allocator.rows)
        noise = discovery.bins.deviation
        if (empty := float(discovery.bins.value[0])) > SURE * noise:
            found.empty = empty / allocator.rows
        if len(found.levels) > 1 and found.unexplained * allocator.rows < 3 * noise:
            break
    classes, name = found.ordered(), allocator.header.names[column]
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"the target {name!r} has over {MAX_CLASSES:,} labels; fit a regression, or group them"
        )
    if len(classes) > 1:
        return classes
    mend = "declare the labels with classes= (--classes), or raise epsilon"
    numeric = allocator.header.kinds[column] == "number" or any(
        not isinstance(c, str) for c in classes
    )
    if not (classes or numeric):
        raise InputError(f"no label of the target {name!r} is common enough to be named; {mend}")
    warn(f"fewer than two labels of the target {name!r} are common enough to be named; {mend}")
    # A stand-in keeps the model's shape the same whether or not a rare second class exists.
    for stand_in in (0, 1) if numeric else (_PLACEHOLDER, _PLACEHOLDER * 2):
        if len(found.levels) < 2:
            found.levels.setdefault(stand_in, 0.0)
    return found.ordered()


def learn_target_type(allocator: BudgetAllocator, column: int, declared: Column | None) -> Column:
    """Categorical for words, for booleans and for numbers with two values; else a measure."""
    if declared is None:
        declared = learn_types(allocator, {column: None}, _TYPE)[0][column]
        if isinstance(declared, Boolean | Categorical):
            return Categorical()
    if isinstance(declared, Boolean):
        return Categorical((False, True))
    if not (isinstance(declared, Numeric) and allocator.can_name_values):
        return declared
    discovery = allocator.discover(
        NewLevels([column], [()], [False], 1.0), _TYPE, 1, "type of the target"
    )
    found = LevelShares(empty=max(0.0, discovery.bins.value[0]) / allocator.rows)
    found.add(discovery.named[0], allocator.rows)
    # A rare second value may have gone unnamed, and the row count is noisy too.
    doubt = (
        6 if len(found.levels) == 1 else 2
    ) * discovery.bins.deviation + 2 * allocator.rows_deviation
    two_valued = 1 <= len(found.levels) <= 2 and found.unexplained < 0.01 + doubt / allocator.rows
    if two_valued and len(found.levels) == 2:
        return Categorical(found.ordered())
    return Categorical() if two_valued else declared


def count_classes(
    allocator: BudgetAllocator, column: int, classes: tuple[Label, ...]
) -> tuple[Floats, float]:
    """The noisy share of each class, and the noisy number of rows that have one."""
    counts = allocator.ask(ClassCounts(column, classes), _SHARES, 1, "class sizes")
    strays = float(counts.value[-1])
    warn_of_bad_cells(
        allocator,
        column,
        strays,
        counts.deviation,
        "holds none of the classes; those rows are left out",
    )
    sizes = np.maximum(counts.value[:-1], 0) + counts.deviation / 2
    usable = allocator.rows - strays if strays > 3 * counts.deviation else allocator.rows
    return sizes / sizes.sum(), max(usable, counts.deviation, 1.0)
