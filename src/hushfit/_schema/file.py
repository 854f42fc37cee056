"""The schema's TOML file."""

import datetime
import difflib
import os
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from hushfit._schema.columns import Boolean, Categorical, Column, Date, Ignore, Numeric
from hushfit.exceptions import InputError

FORMAT_VERSION = 2  # which added missing_codes

Schema = TypeVar("Schema")

_TYPES: dict[str, type[Column]] = {
    "numeric": Numeric,
    "date": Date,
    "boolean": Boolean,
    "categorical": Categorical,
    "ignore": Ignore,
}
# As `hushfit fit` shows them.
_SHOWN_TYPES = {"number": "numeric", "category": "categorical", "ignored": "ignore"}


def read_schema(path: str | os.PathLike[str], make: Callable[..., Schema]) -> Schema:
    document = _document(path)
    if not document:
        raise InputError(f"schema {path} is empty; describe a column in it, or fit without it")
    version = document.pop("version", FORMAT_VERSION)
    if type(version) is not int or version < 1:
        raise InputError(f"schema {path}: write version = {FORMAT_VERSION}, not {version!r}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"schema {path} has version {version}, and this hushfit reads up to version "
            f"{FORMAT_VERSION}; upgrade hushfit"
        )
    try:
        return _schema(document, make)
    except InputError as error:
        raise InputError(f"schema {path}: {error}") from None


def _document(path: str | os.PathLike[str]) -> dict[str, Any]:
    content = Path(path).read_bytes()
    wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        return tomllib.loads(content.decode("utf-16" if wide else "utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"schema {path} is not text in UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"schema {path} is not valid TOML: {error}") from None


def _schema(document: dict[str, Any], make: Callable[..., Schema]) -> Schema:
    _refuse_unknown_keys("the top level", document, ("columns", "target", "rows", "version"))
    columns, target = document.get("columns", {}), document.get("target")
    if not isinstance(columns, dict):
        raise InputError("describe each column in a table of its own, such as [columns.age]")
    return make(
        {name: _column(f"column {name!r}", entry) for name, entry in columns.items()},
        None if target is None else _column("the target", target),
        document.get("rows"),
    )


def _column(place: str, entry: object) -> Column:
    """`Schema` checks the values."""
    named = str(entry.get("type", "")).strip().lower() if isinstance(entry, dict) else ""
    kind = _TYPES.get(_SHOWN_TYPES.get(named, named))
    if kind is None or not isinstance(entry, dict):
        dotted = isinstance(entry, dict) and any(isinstance(v, dict) for v in entry.values())
        raise InputError(
            f"{place} must be a table whose type is one of {', '.join(_TYPES)}"
            + '; quote a name that has a dot, as in [columns."a.b"]' * dotted
        )
    options = {key: value for key, value in entry.items() if key != "type"}
    _refuse_unknown_keys(place, options, ("type", *kind.__struct_fields__))
    if isinstance(levels := options.get("levels"), list):
        options["levels"] = [str(v) if type(v) is datetime.date else v for v in levels]
    return kind(**options)


def _refuse_unknown_keys(place: str, entry: dict[str, Any], known: Collection[str]) -> None:
    for key in entry:
        if key not in known:
            near = difflib.get_close_matches(key.lower(), known, n=1)
            fix = f"did you mean {near[0]!r}?" if near else f"it takes {', '.join(known)}"
            raise InputError(f"{place} has no key {key!r}; {fix}")
