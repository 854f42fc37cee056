"""Array aliases, and the one way in which kernels are compiled."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Array = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with strict floating point, free of the interpreter lock, cached on disk if possible.

    Division follows NumPy, so no value in a row can raise. The disk cache notices edits to the
    kernel's own file only, not to kernels that it calls in other files.
    """
    return _compile(function, fastmath=False)


def reordering_kernel(function: _Function) -> _Function:
    """Like `kernel`, but a sum within one row may be reordered, which lets it vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})


def _compile(function: _Function, fastmath: bool | set[str]) -> _Function:
    import numba

    jit = functools.partial(numba.njit, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return cast("_Function", jit(cache=True)(function))
    except RuntimeError:  # Numba found no folder to write to, so each process compiles afresh
        return cast("_Function", jit(cache=False)(function))
