"""What `minimize` knows of its columns before the charge. Every feature is one number."""

import numbers

from msgspec.structs import replace

from hushfit._preprocess.declared import as_classes, as_number, declared_columns
from hushfit._schema.columns import Boolean, Categorical, Column, Numeric, with_codes_of
from hushfit._schema.header import Header, Kind
from hushfit._schema.schema import Schema
from hushfit.exceptions import InputError
from hushfit.losses import Loss
from hushfit.losses._facts import TargetKind


def declare_columns(
    header: Header, schema: Schema, loss: Loss, bounds: object, classes: object, *, moments: bool
) -> list[Column | None]:
    """Without `moments`, nothing is spent on a column whose bounds are declared."""
    columns = declared_columns(header, schema)
    ends = _ends(bounds, header.sparse)
    for index, name in enumerate(header.names[: header.width]):
        columns[index] = _feature(name, header.kinds[index], columns[index], ends, moments)
    if loss._facts.target is TargetKind.NONE and header.has_target:
        raise InputError(f"the {loss.name} loss has no target; leave y out")
    if loss.is_margin and not header.has_target:
        raise InputError(f"the {loss.name} loss needs y, with one value for each row")
    if classes is not None and not loss._facts.target.is_label:
        raise InputError(f"the {loss.name} loss has no classes; leave classes out")
    if header.has_target:
        columns[-1] = with_codes_of(columns[-1], _target(header, columns[-1], loss, classes))
    return columns


def _ends(bounds: object, sparse: bool) -> Numeric:
    if bounds is None:
        return Numeric()
    if not (
        isinstance(bounds, tuple | list)
        and len(bounds) == 2
        and all(isinstance(end, numbers.Real) for end in bounds)
    ):
        raise InputError(
            f"bounds must be (lower, upper), not {bounds!r}; for each column's own, use a schema"
        )
    checked = Schema({"bounds": Numeric(*bounds)}).columns["bounds"]
    if sparse and not bounds[0] <= 0 <= bounds[1]:
        raise InputError("the bounds of a sparse matrix must hold zero; widen them")
    assert isinstance(checked, Numeric)
    return checked


def _feature(name: str, kind: Kind, column: Column | None, ends: Numeric, moments: bool) -> Column:
    if column is None and kind == "untyped":
        column = Numeric(decimal=".")
    if not isinstance(column, Numeric | Boolean) or column.missing:
        raise InputError(
            f"minimize gives each column one weight, and {name!r} is no plain number; encode it "
            "yourself, declare it Numeric, or use an estimator"
        )
    if isinstance(column, Boolean):
        return replace(column, missing=False)
    if column.lower is None and column.upper is None:
        column = replace(column, lower=ends.lower, upper=ends.upper)
    lower, upper = column.lower, column.upper
    if lower is not None and upper is not None and (lower == upper or not moments):
        mean = (lower + upper) / 2 if column.mean is None else column.mean
        column = replace(column, mean=mean, spread=column.spread or (upper - lower) / 2 or 1e-300)
    return replace(column, missing=False)


def _target(header: Header, column: Column | None, loss: Loss, classes: object) -> Column:
    if not loss._facts.target.is_label:
        return as_number(header, column)
    count = max(2, loss.outputs)
    if classes is not None or (isinstance(column, Categorical) and column.levels):
        target = as_classes(column, classes)
        if len(target.levels or ()) != count:
            raise InputError(f"this {loss.name} loss has {count} classes; list that many labels")
        return target
    if header.kinds[-1] in ("text", "category", "date"):
        raise InputError(
            f"y must hold the numbers 0 to {count - 1}, or list its labels in classes="
        )
    if loss._facts.target is TargetKind.CLASS_INDEX:
        return Categorical(tuple(range(count)))
    if isinstance(column, Boolean):
        return Boolean(mean=0.5, missing=False)
    # Clamping reads labels of -1 and 1 as 0 and 1.
    return Numeric(0.0, 1.0, 0.5, 0.5, missing=False, decimal=".")
