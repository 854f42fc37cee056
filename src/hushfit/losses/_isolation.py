"""Call a user's function on one row at a time, so that no row affects another or shows itself.

Assumes that the function keeps no state, has no side effect and ends. This is no sandbox.
Guarded by tests/losses/test_isolation.py.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit._utils.silence import no_warnings
from hushfit.exceptions import InputError


def _answer(function: Callable[..., Any], arguments: Sequence[Any], shape: tuple[int, ...]) -> Any:
    # An array is copied, since a view would lead to the other rows, and could be written to.
    answer = function(*[a.copy() if type(a) is np.ndarray else a for a in arguments])
    if not shape and isinstance(answer, float):
        return answer
    numbers = np.asarray(answer)
    if numbers.shape != shape or numbers.dtype.kind not in "biuf":
        wanted = f"numbers of shape {shape}" if shape else "one number"
        raise TypeError(f"it must return {wanted}, not {numbers.dtype} of shape {numbers.shape}")
    return numbers


def each_row(
    function: Callable[..., Any], calls: Sequence[Sequence[Any]], shape: tuple[int, ...]
) -> Floats:
    """One answer for each tuple of arguments. It is zero where the function raises, or returns
    anything but finite numbers of this shape. Warnings are dropped.
    """
    answers = np.zeros((len(calls), *shape))
    with no_warnings():
        for row, arguments in enumerate(calls):
            try:
                answers[row] = _answer(function, arguments, shape)
            except KeyboardInterrupt:
                raise
            except BaseException:  # even SystemExit would tell of the row
                continue
    answers[~np.isfinite(answers).all(axis=tuple(range(1, answers.ndim)))] = 0.0
    return answers


def rehearse(
    name: str, function: Callable[..., Any], calls: Sequence[Sequence[Any]], shape: tuple[int, ...]
) -> None:
    """Try the function on synthetic rows, since its mistakes on real ones have to stay silent."""
    if not callable(function):
        raise InputError(f"{name} must be a function, not {function!r}")
    forward = each_row(function, calls, shape)
    if not np.array_equal(forward, each_row(function, calls[::-1], shape)[::-1]):
        raise InputError(
            f"{name} gave two answers for one synthetic row; make it depend on its arguments alone"
        )
    if forward.any():
        return
    cause: Exception | None = None
    for arguments in calls:
        try:
            with np.errstate(all="ignore"):
                if np.isfinite(_answer(function, arguments, shape)).all():
                    return
        except Exception as error:
            cause = cause or error
    fault = f"{type(cause).__name__}: {cause}".splitlines()[0] if cause else "it is never finite"
    raise InputError(
        f"{name} failed on every synthetic row ({fault}); write it for a single row"
    ) from cause
