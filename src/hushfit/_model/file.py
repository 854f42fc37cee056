"""The model file: versioned JSON that is written atomically and loads without running code."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from hushfit._model.model import Additive, Model, Uncertainty
from hushfit._model.packing import packed, unpacked
from hushfit._schema.columns import Categorical, Date, Numeric
from hushfit._utils.atomic import write_atomically
from hushfit._utils.outputs import MODEL, REGRESSION, check_replaceable
from hushfit._utils.sequences import distinct
from hushfit.exceptions import InputError, ModelFileError

FORMAT = "hushfit-model"
FORMAT_VERSION = 2

Content = TypeVar("Content", bound=msgspec.Struct)


def _canonical(value: Any) -> Any:
    """The same for documents that differ only as JSON tools make them: key order, 1 or 1.0."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_canonical(entry) for entry in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _checksum(content: dict[str, Any]) -> str:
    """Catches accidents. It is no signature: whoever edits a file can compute it again."""
    return hashlib.sha256(json.dumps(_canonical(content)).encode()).hexdigest()


def encode_model(model: Model) -> bytes:
    # The oldest version that can hold the model, so that older releases read what they can.
    counts_used = model.uncertainty is not None and model.uncertainty.used is not msgspec.UNSET
    is_newer = model.additive or model.warnings or counts_used or model.schema._has_missing_codes
    is_newer = is_newer or any(s.rule == "renyi" or s.stops for s in model.receipt.stages)
    version = 2 if is_newer or model.by_position else 1
    return encode_document(packed(model), FORMAT, version)


def encode_document(fields: msgspec.Struct, name: str, version: int) -> bytes:
    """The fields, between the format's name and version and a checksum."""
    content = msgspec.to_builtins(fields, enc_hook=lambda scalar: scalar.item())  # NumPy's
    document = {"format": name, "version": version, **content}
    document["checksum"] = _checksum(content)
    try:
        return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"
    except UnicodeEncodeError:  # a column's name has a lone surrogate, which needs an escape
        return json.dumps(document, indent=1).encode() + b"\n"


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    check_replaceable(path, MODEL)
    write_atomically(path, encode_model(model))


def read_model(path: str | os.PathLike[str]) -> Model:
    return if_intact(path, *read_unchecked(path))


def if_intact(path: str | os.PathLike[str], content: Content, intact: bool) -> Content:
    if not intact:
        raise damaged(path, "its content does not match its checksum")
    return content


def read_unchecked(path: str | os.PathLike[str]) -> tuple[Model, bool]:
    """The model, and whether it matches its checksum."""
    if REGRESSION.holds(path):
        raise ModelFileError(f"{path} holds a fitted formula; give the file of an estimator")
    model, intact = read_document(path, Model, FORMAT, FORMAT_VERSION)
    try:
        model = unpacked(model)
    except ValueError as error:
        raise damaged(path, str(error)) from None
    if fault := _fault_in(model):
        raise damaged(path, fault)
    return model, intact


def read_document(
    path: str | os.PathLike[str], kind: type[Content], name: str, newest: int
) -> tuple[Content, bool]:
    """What `encode_document` wrote, and whether it matches its checksum."""
    written = Path(path).read_bytes()
    try:
        content = json.loads(written)
    except (ValueError, RecursionError):
        if not written.strip(b"\0") or written.lstrip().startswith(b"{"):
            raise damaged(path, "it is not whole JSON") from None
        content = None
    if not isinstance(content, dict) or content.pop("format", None) != name:
        raise ModelFileError(f"{path} is not a hushfit model file; give one that a fit saved")
    version = content.pop("version", None)
    if type(version) not in (int, float) or not version >= 1:
        raise damaged(path, "it has no format version")
    if version not in range(1, newest + 1):
        raise ModelFileError(
            f"{path} has format version {version}, newer than version {newest} that this "
            "hushfit reads; upgrade hushfit"
        )
    checksum = content.pop("checksum", None)
    try:
        fields = msgspec.convert(content, kind)
    except (msgspec.ValidationError, InputError, RecursionError) as error:
        raise damaged(path, str(error)) from None
    return fields, checksum == _checksum(content)


def _fault_in(model: Model) -> str | None:
    if not model.by_position and sorted(model.columns) != sorted(model.schema.columns):
        return "its schema and its columns differ"
    for column in distinct(model.described[:-1]):
        if isinstance(column, Numeric | Date):
            if None in (column.lower, column.upper, column.mean, column.spread):
                return "its schema is incomplete"
        elif isinstance(column, Categorical) and column.levels is None:
            return "its schema is incomplete"
    if model.additive and not _suits(model.additive, model):
        return "its splines do not fit its schema"
    classes = len(model.classes or ())
    shape = [len(model.layout().slots)] * (classes if classes > 2 else 1)
    if [len(row) for row in model.coefficients] != shape or len(model.intercepts) != len(shape):
        return "its coefficients do not fit its schema"
    if len(model.features) != shape[0]:
        return "its features do not fit its schema"
    if not all(np.isfinite(row).all() for row in (*model.coefficients, model.intercepts)):
        return "a coefficient is not finite"
    if model.uncertainty is not None and not is_whole(model.uncertainty, 1 + shape[0]):
        return "its standard errors do not fit its coefficients"
    return None


def _suits(additive: Additive, model: Model) -> bool:
    if len(set(additive.splines)) < len(additive.splines) or additive.noise < 0:
        return False
    if not all(len(axes) in (1, 2) for axes in additive.splines):
        return False
    try:
        model.splines()
    except ValueError:
        return False
    return len(additive.shares) == len(model.features) and min(additive.shares, default=0) >= 0


def is_whole(uncertainty: Uncertainty, size: int) -> bool:
    errors, shares, matrix = uncertainty.errors, uncertainty.noise_shares, uncertainty.correlations
    return (
        {len(errors), len(shares), len(matrix), *map(len, matrix)} == {size}
        and all(error is None or 0 <= error < math.inf for error in errors)
        and all(abs(value) <= 1 for row in (shares, *matrix) for value in row)
    )


def damaged(path: str | os.PathLike[str], fault: str) -> ModelFileError:
    return ModelFileError(f"{path} is damaged: {fault}; restore it from a copy")
