"""A design as a list of terms, and where each of their features sits in an encoded row."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hushfit._schema.columns import Categorical, Column, Label, NumericColumn
from hushfit._schema.positional import ColumnsByPosition, name_at
from hushfit._schema.scales import ParseOptions, Scale, reading_of, scale_of
from hushfit._schema.terms import (
    DenseTerm,
    Factor,
    IndicatorTerm,
    Intercept,
    LevelIndicators,
    MissingFlags,
    NumericColumns,
    Term,
    is_plain,
)
from hushfit._utils.arrays import Floats, Integers
from hushfit._utils.sequences import Computed, from_runs, positions_where
from hushfit.exceptions import InputError

__all__ = [
    "LARGEST_CELL",
    "UNIT_CELL",
    "Feature",
    "Layout",
    "Levels",
    "ParseOptions",
    "Scale",
    "Target",
    "reading_of",
    "scale_of",
]

LARGEST_CELL = 2**15 - 1  # an encoded cell is an int16
UNIT_CELL = 2**12  # the cell of an intercept or indicator


class Levels(NamedTuple):
    """A categorical column: level k is feature `first + k`, and missing cells follow."""

    column: int
    levels: tuple[Label, ...]
    missing: bool
    first: int

    @property
    def slots(self) -> slice:
        return slice(self.first, self.first + len(self.levels) + self.missing)


class Feature(NamedTuple):
    """One coefficient of a model. `slot` is its place in an encoded row."""

    column: int
    name: str
    slot: int
    scale: Scale | None


@dataclasses.dataclass(frozen=True)
class Layout:
    """An encoded row has the slots of the dense terms and the intercept, then those of the others.

    With `sparse`, the numeric columns are stored by their non-zero entries, after the intercept.
    """

    terms: tuple[Term, ...]
    sparse: bool = False

    def __post_init__(self) -> None:
        if sum(isinstance(term, Intercept) for term in self.terms) > 1:
            raise ValueError("a layout has one intercept at most")
        if sum(isinstance(term, NumericColumns) for term in self.terms) > 1:
            raise ValueError("one term must hold all the numeric columns that are used as they are")
        if self.sparse:
            self.refuse_derived_terms()

    @classmethod
    def of(
        cls, columns: Sequence[tuple[int, str, Column]], *, intercept: bool, sparse: bool = False
    ) -> "Layout":
        """The plain terms of (position in the table, name, description) triples."""
        names: list[str] = []
        scales, readings, flagged, levels = [], [], [], []
        for index, name, entry in columns:
            if isinstance(entry, NumericColumn):
                if entry.missing:
                    flagged.append(len(names))
                names.append(name)
                scales.append(scale_of(entry) if intercept else scale_of(entry).uncentred())
                readings.append(reading_of(index, entry))
            elif isinstance(entry, Categorical):
                factor = Factor(index, entry.levels or ())
                levels.append(LevelIndicators(name, factor, missing=bool(entry.missing)))
        numeric = NumericColumns(names, scales, readings)
        flags = MissingFlags([names[k] for k in flagged], [readings[k] for k in flagged])
        return cls((numeric, *[Intercept()] * intercept, flags, *levels), sparse)

    @classmethod
    def by_position(
        cls, columns: ColumnsByPosition, *, intercept: bool, sparse: bool = False
    ) -> "Layout":
        """As `of`, with no object for each column."""
        used = positions_where(lambda column: isinstance(column, NumericColumn), columns.runs)
        scales = from_runs(
            (scale_of(column) if intercept else scale_of(column).uncentred(), length)
            for column, length in columns.runs
            if isinstance(column, NumericColumn)
        )
        numeric = NumericColumns(Computed(name_at, used), scales, Computed(ParseOptions, used))
        return cls((numeric, *[Intercept()] * intercept, MissingFlags((), ())), sparse)

    def extended(self, *terms: Term) -> "Layout":
        return Layout((*self.terms, *terms), self.sparse)

    def rescaled(self, scales: Sequence[Scale]) -> "Layout":
        """With other scales for the numeric columns."""
        old = self.numeric
        new = NumericColumns(old.names, scales, old.readings)
        return Layout(tuple(new if term is old else term for term in self.terms), self.sparse)

    @property
    def is_plain(self) -> bool:
        return all(map(is_plain, self.terms))

    def refuse_derived_terms(self) -> None:
        if not self.is_plain:
            raise InputError("this model derives features from its columns; pass a dense table")

    def _is_dense(self, term: Term) -> bool:
        return isinstance(term, Intercept) or (isinstance(term, DenseTerm) and not self.sparse)

    @functools.cached_property
    def placed(self) -> tuple[tuple[Term, slice], ...]:
        """Each term with its slots, in the order of the slots."""
        terms = sorted(self.terms, key=lambda term: not self._is_dense(term))
        return tuple(zip(terms, _runs(0, [term.width for term in terms]), strict=True))

    @functools.cached_property
    def dimension(self) -> int:
        return sum(term.width for term in self.terms)

    @functools.cached_property
    def dense_width(self) -> int:
        """The number of leading slots that every row stores."""
        return sum(term.width for term in self.terms if self._is_dense(term))

    @functools.cached_property
    def intercept(self) -> int | None:
        return next((at.start for term, at in self.placed if isinstance(term, Intercept)), None)

    @functools.cached_property
    def groups(self) -> tuple[slice, ...]:
        """Runs of indicators, of which a row sets one at most. A run may be empty."""
        indicators = [(t, at) for t, at in self.placed if isinstance(t, IndicatorTerm)]
        return tuple(run for term, at in indicators for run in _runs(at.start, term.sizes))

    @functools.cached_property
    def _listing(self) -> Integers:
        """Features are listed by column: their order, from that of their slots."""
        columns = [np.array(term.columns, np.int64) for term, _ in self.placed]
        return np.argsort(np.concatenate(columns), kind="stable")

    @functools.cached_property
    def slots(self) -> Integers:
        """The slot of each of `features`."""
        named = [at.start + np.arange(len(term.names)) for term, at in self.placed]
        return np.concatenate(named)[self._listing]

    @functools.cached_property
    def features(self) -> tuple[Feature, ...]:
        by_slot: list[Feature] = []
        for term, at in self.placed:
            scales = term.scales or itertools.repeat(None)
            by_slot += map(
                Feature, map(int, term.columns), term.names, range(at.start, at.stop), scales
            )
        return tuple(map(by_slot.__getitem__, self._listing.tolist()))

    @property
    def names(self) -> tuple[str, ...]:
        """Those of `features`."""
        if isinstance(self.numeric.names, Computed) and len(self.numeric.names) == len(self.slots):
            return self.numeric.names
        by_slot = [name for term, _ in self.placed for name in term.names]
        return tuple(map(by_slot.__getitem__, self._listing.tolist()))

    @functools.cached_property
    def unstored(self) -> Floats | None:
        """What a zero in each numeric column is clamped to; None if it always stays zero."""
        zeros = np.clip(0.0, *self.numeric.limits[:2])
        return zeros if zeros.any() else None

    @functools.cached_property
    def inputs(self) -> tuple[ParseOptions, ...]:
        """Every reading that some term takes, once. Those of `numeric` come first."""
        others = [r for term in self.terms if term is not self.numeric for r in term.readings]
        return tuple(dict.fromkeys([*self.readings, *others])) if others else self.readings

    @functools.cached_property
    def numeric(self) -> NumericColumns:
        """The columns that are features as they are."""
        found = (term for term in self.terms if isinstance(term, NumericColumns))
        return next(found, NumericColumns(()))

    @property
    def readings(self) -> tuple[ParseOptions, ...]:
        return self.numeric.readings

    @property
    def scales(self) -> tuple[Scale, ...]:
        return self.numeric.scales

    @functools.cached_property
    def flagged(self) -> tuple[int, ...]:
        """The positions in `inputs` of the columns with a missing-value flag."""
        flags = (term for term in self.terms if isinstance(term, MissingFlags))
        return tuple(self.positions_of([reading for term in flags for reading in term.readings]))

    @functools.cached_property
    def categories(self) -> tuple[Levels, ...]:
        return tuple(
            Levels(*term.factors[0], term.missing, at.start)
            for term, at in self.placed
            if isinstance(term, LevelIndicators)
        )

    @functools.cached_property
    def _positions(self) -> dict[ParseOptions, int]:
        return {reading: k for k, reading in enumerate(self.inputs)}

    def positions_of(self, readings: Sequence[ParseOptions]) -> list[int]:
        """Where each is in `inputs`."""
        return [self._positions[reading] for reading in readings]

    def steps(self) -> Floats:
        """The quantization step of each slot: the feature value that one unit of its cell is."""
        steps = np.full(self.dimension, 1 / UNIT_CELL)
        for term, at in self.placed:
            if term.scales:
                spread, reach = term.limits[3:]
                with np.errstate(over="ignore"):
                    np.divide(reach / spread, LARGEST_CELL, out=steps[at], where=reach > 0)
        return steps

    def to_user_units(self, weights: Floats, keep_constant: bool = False) -> tuple[Floats, Floats]:
        """Coefficients and intercepts for raw columns, from weights on standardised features."""
        converted = [term.to_user_units(weights[:, at], keep_constant) for term, at in self.placed]
        coefficients = np.hstack([coefficients for coefficients, _ in converted])
        intercepts = np.zeros(len(weights))
        if self.intercept is not None:
            intercepts += weights[:, self.intercept]
        parts = np.column_stack([intercepts, *(shifts for _, shifts in converted)])
        return coefficients[:, self._listing], np.subtract.reduce(parts, axis=1)


def _runs(first: int, sizes: Sequence[int]) -> Iterator[slice]:
    return itertools.starmap(slice, itertools.pairwise(itertools.accumulate(sizes, initial=first)))


class Target(NamedTuple):
    """How the target is encoded: as an index into `classes`, or by `reading` and `scale`."""

    column: int
    classes: tuple[Label, ...] | None = None
    reading: ParseOptions | None = None
    scale: Scale | None = None
    class_weights: tuple[float, ...] | None = None  # each in [0, 1]
