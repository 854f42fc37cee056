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
_REORDERING = {"reassoc", "contract"}


def kernel(function: _Function) -> _Function:
    """Compile with strict floating point, free of the interpreter lock, cached on disk if possible.

    Division follows NumPy, so no value in a row can raise. The disk cache notices edits to the
    kernel's own file only, not to kernels that it calls in other files.
    """
    return _compile(function, fastmath=False)


def reordering_kernel(function: _Function) -> _Function:
    """Like `kernel`, but a sum within one row may be reordered, which lets it vectorise."""
    return _compile(function, fastmath=_REORDERING)


def subroutine(function: _Function) -> _Function:
    """Like `kernel`, for a function that only kernels call. It compiles in far less time: with no
    entry point for Python, and not once more for each constant that it is given.
    """
    return _register(function, fastmath=False)


def inlined_subroutine(function: _Function) -> _Function:
    """Like `subroutine`, where a call would cost as much as the work."""
    return _register(function, fastmath=False, forceinline=True)


def reordering_subroutine(function: _Function) -> _Function:
    """Like `reordering_kernel`, for a function that only kernels call."""
    return _register(function, fastmath=_REORDERING)


def _register(function: _Function, **options: object) -> _Function:
    from numba.extending import register_jitable

    register: Any = register_jitable
    return cast("_Function", register(error_model="numpy", **options)(function))


def _compile(function: _Function, fastmath: bool | set[str]) -> _Function:
    import numba

    jit = functools.partial(
        numba.njit, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True
    )
    try:
        dispatcher = jit(cache=True)(function)
    except RuntimeError:  # Numba found no folder to write to, so each process compiles afresh
        return cast("_Function", jit(cache=False)(function))
    compile_and_save = dispatcher.compile

    def compile_despite_the_disk(signature: object) -> object:
        try:
            return compile_and_save(signature)
        except OSError:  # Numba keeps the code before it saves it, so this call finds it
            return compile_and_save(signature)

    dispatcher.compile = compile_despite_the_disk
    return cast("_Function", dispatcher)
