"""Freeze any object into comparable leaves, and say where two such snapshots differ."""

import copyreg
import dataclasses
import enum
import functools
import hashlib
import types
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

Snapshot = list[tuple[str, object]]

_BY_NAME = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType, np.ufunc)


def snapshot(value: object, name: str) -> Snapshot:
    """(path, leaf) pairs. They cover all that a pickle would hold, and compare bit for bit."""
    return list(_leaves(value, name, ()))


def first_difference(first: Snapshot, second: Snapshot) -> str | None:
    for (path, leaf), other in zip(first, second, strict=False):
        if (path, leaf) != other:
            return path
    return None if len(first) == len(second) else first[0][0]


def _leaves(value: Any, path: str, above: tuple[int, ...]) -> Iterator[tuple[str, object]]:
    if value is None or isinstance(value, str | bytes | int | enum.Enum):
        yield path, (type(value), value)
    elif isinstance(value, float):
        yield path, value.hex()
    elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcmMSU":
        yield path, (value.dtype.str, value.shape, hashlib.blake2b(value.tobytes()).digest())
    elif isinstance(value, _BY_NAME):
        yield path, getattr(value, "__qualname__", value.__name__)
    elif id(value) in above:
        yield path, above.index(id(value))
    else:
        parts = list(_parts(value))
        yield path, (type(value).__qualname__, len(parts))
        for suffix, part in parts:
            yield from _leaves(part, path + suffix, (*above, id(value)))


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    if dataclasses.is_dataclass(value):
        yield from ((f".{name}", getattr(value, name)) for name in _attributes(value))
    elif isinstance(value, msgspec.Struct):
        yield from ((f".{name}", getattr(value, name)) for name in value.__struct_fields__)
    elif isinstance(value, Mapping):
        for key, entry in value.items():
            yield f".{key}" if isinstance(key, str) else f"[{key!r}]", entry
    elif isinstance(value, np.ndarray):
        yield "", value.tolist()
    elif isinstance(value, set | frozenset):
        yield "", sorted(value, key=repr)
    elif isinstance(value, list | tuple):
        yield from ((f"[{position}]", entry) for position, entry in enumerate(value))
    else:
        yield from (("", part) for part in _pickled_parts(value))


def _attributes(value: Any) -> list[str]:
    """The fields and whatever was set later, such as `coef_`. A cache follows from those."""
    names = {field.name for field in dataclasses.fields(value)} | set(
        getattr(value, "__dict__", ())
    )
    return sorted(
        name
        for name in names
        if not isinstance(getattr(type(value), name, None), functools.cached_property)
    )


def _pickled_parts(value: Any) -> list[object]:
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError:
        # What refuses to be pickled, such as a lock, can still be read where it stands.
        return [getattr(value, "__dict__", None)]
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe[1:]]
