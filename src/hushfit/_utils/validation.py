"""Checks on public arguments, shared so that each mistake has one wording."""

import math
import numbers
import warnings
from typing import Literal

from hushfit.exceptions import InputError, PrivacyWarning

Neighbors = Literal["add_remove", "replace"]

_LARGE_DELTA = 1e-3


def _real(value: object) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return float(value) if is_number else math.nan  # type: ignore[arg-type]


def positive(name: str, value: object) -> float:
    if not 0 < _real(value) < math.inf:
        raise InputError(f"{name} must be a positive, finite number, not {value!r}")
    return _real(value)


def non_negative(name: str, value: object) -> float:
    if not 0 <= _real(value) < math.inf:
        raise InputError(f"{name} must be a finite number, zero or more, not {value!r}")
    return _real(value)


def fraction(name: str, value: object) -> float:
    if not 0 <= _real(value) <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {value!r}")
    return _real(value)


def whole(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def budget(epsilon: object, delta: object) -> tuple[float, float]:
    """Validate a requested guarantee, and warn of a delta that protects little."""
    checked_epsilon, checked_delta = positive("epsilon", epsilon), _real(delta)
    if not 0 <= checked_delta < 1:
        raise InputError(f"delta must be at least 0 and below 1, such as 1e-6, not {delta!r}")
    if checked_delta > _LARGE_DELTA:
        warnings.warn(
            f"delta={checked_delta:g} allows that share of rows to be exposed outright; "
            "choose a delta well below one over the number of rows",
            PrivacyWarning,
            stacklevel=3,
        )
    return checked_epsilon, checked_delta


def neighbors(value: object) -> Neighbors:
    if value == "add_remove":
        return "add_remove"
    if value == "replace":
        return "replace"
    raise InputError(f"neighbors must be 'add_remove' or 'replace', not {value!r}")


def text(name: str, value: object) -> str:
    """With any lone surrogate spelled out, since no file can hold one."""
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, not {type(value).__name__}")
    return value.encode(errors="backslashreplace").decode()
