"""Which features a fully known schema gives, and where each sits in an encoded row."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from hushfit._schema.columns import Boolean, Categorical, Column, Date, Label, NumericColumn
from hushfit._utils.arrays import Floats

LARGEST_CELL = 2**15 - 1  # an encoded cell is an int16
UNIT_CELL = 2**12  # the cell of an intercept or indicator


class ParseOptions(NamedTuple):
    """How the cells of one column become numbers."""

    column: int
    kind: Literal["number", "date", "boolean"] = "number"
    decimal: Literal[".", ","] = "."
    day_first: bool = False


def reading_of(column: int, described: NumericColumn) -> ParseOptions:
    if isinstance(described, Boolean):
        return ParseOptions(column, "boolean")
    if isinstance(described, Date):
        return ParseOptions(column, "date", day_first=bool(described.day_first))
    return ParseOptions(column, "number", decimal=described.decimal or ".")


class Scale(NamedTuple):
    """A measure is clamped to [lower, upper], then encoded as (value - mean) / spread."""

    lower: float
    upper: float
    mean: float
    spread: float

    @property
    def reach(self) -> float:
        return max(self.upper - self.mean, self.mean - self.lower)

    def uncentred(self) -> "Scale":
        """For a model through the origin, which has no intercept to undo a shift."""
        return self._replace(mean=0.0, spread=math.hypot(self.mean, self.spread))


def scale_of(described: NumericColumn) -> Scale:
    if isinstance(described, Boolean):
        share = 0.5 if described.mean is None else described.mean
        return Scale(0.0, 1.0, share, math.sqrt(max(share * (1 - share), 1e-3)))
    return Scale(described.lower, described.upper, described.mean, described.spread)  # type: ignore[arg-type]


class Levels(NamedTuple):
    """A categorical column: level k is feature `first + k`, and missing cells follow."""

    column: int
    levels: tuple[Label, ...]
    missing: bool
    first: int


class Feature(NamedTuple):
    """One coefficient of a model. `slot` is its place in an encoded row."""

    column: int
    name: str
    slot: int
    scale: Scale | None


@dataclasses.dataclass(frozen=True)
class Layout:
    """An encoded row is: the measures, the intercept, missing-value flags, then the levels.

    With `sparse`, the measures are stored by their non-zero entries and come after the intercept.
    """

    readings: tuple[ParseOptions, ...]
    scales: tuple[Scale, ...]
    flagged: tuple[int, ...]  # positions in `readings` of the measures with a missing-value flag
    categories: tuple[Levels, ...]
    features: tuple[Feature, ...]
    intercept: int | None
    dimension: int
    sparse: bool

    @classmethod
    def of(
        cls, columns: Sequence[tuple[int, str, Column]], *, intercept: bool, sparse: bool = False
    ) -> "Layout":
        """Lay out (position in the table, name, description) triples."""
        measures = [
            (index, entry) for index, _, entry in columns if isinstance(entry, NumericColumn)
        ]
        flagged = tuple(k for k, (_, entry) in enumerate(measures) if entry.missing)
        next_measure = int(intercept and sparse)
        next_flag = len(measures) + intercept
        next_level = next_flag + len(flagged)
        features, categories, scales = [], [], []
        for index, name, entry in columns:
            if isinstance(entry, NumericColumn):
                scale = scale_of(entry)
                scales.append(scale if intercept else scale.uncentred())
                features.append(Feature(index, name, next_measure, scales[-1]))
                next_measure += 1
                if entry.missing:
                    features.append(Feature(index, f"{name} is missing", next_flag, None))
                    next_flag += 1
            elif isinstance(entry, Categorical):
                levels = entry.levels or ()
                categories.append(Levels(index, levels, bool(entry.missing), next_level))
                titles = [f"{name}={level}" for level in levels]
                for title in titles + [f"{name} is missing"] * bool(entry.missing):
                    features.append(Feature(index, title, next_level, None))
                    next_level += 1
        return cls(
            readings=tuple(reading_of(index, entry) for index, entry in measures),
            scales=tuple(scales),
            flagged=flagged,
            categories=tuple(categories),
            features=tuple(features),
            intercept=(0 if sparse else len(measures)) if intercept else None,
            dimension=next_level,
            sparse=sparse,
        )

    def steps(self) -> Floats:
        """The feature value that one unit of each encoded cell stands for."""
        steps = np.full(self.dimension, 1 / UNIT_CELL)
        for feature in self.features:
            if feature.scale is not None and feature.scale.reach > 0:
                steps[feature.slot] = feature.scale.reach / feature.scale.spread / LARGEST_CELL
        return steps

    def to_user_units(self, weights: Floats) -> tuple[Floats, Floats]:
        """Coefficients and intercepts for raw columns, from weights on standardised features."""
        coefficients = weights[:, [feature.slot for feature in self.features]]
        intercepts = np.zeros(len(weights))
        if self.intercept is not None:
            intercepts += weights[:, self.intercept]
        for position, feature in enumerate(self.features):
            if (scale := feature.scale) is not None:
                coefficients[:, position] *= (scale.reach > 0) / scale.spread
                intercepts -= coefficients[:, position] * scale.mean
        return coefficients, intercepts


class Target(NamedTuple):
    """How the target is encoded: as an index into `classes`, or by `reading` and `scale`."""

    column: int
    classes: tuple[Label, ...] | None = None
    reading: ParseOptions | None = None
    scale: Scale | None = None
    class_weights: tuple[float, ...] | None = None  # each in [0, 1]
