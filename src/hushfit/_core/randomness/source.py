"""The one source of secret randomness: SHAKE-256 in counter mode, feeding the exact samplers."""

import hashlib
import itertools
import math
import os
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from hushfit._core.randomness import samplers
from hushfit._core.randomness.samplers import MAX_INTEGER, MAX_SCALE, RATE_STEPS, Bytes
from hushfit._utils import validation
from hushfit._utils.arrays import Array, Flags, Floats, Integers
from hushfit.exceptions import InputError

_KEY_BYTES = 32
_BLOCK_BYTES = 1 << 14
_POOL_BYTES = 1 << 18

# Process ids are reused, so forks are counted as well.
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


def _process() -> tuple[int, int]:
    return os.getpid(), _forks


def _derive(key: bytes, use: bytes, counter: int, size: int = _KEY_BYTES) -> bytes:
    """Keys have one length and no use holds a colon, so distinct arguments give distinct inputs."""
    return hashlib.shake_256(b"%b%b:%x" % (key, use, counter)).digest(size)


def _read(key: bytes, start: int, count: int) -> Bytes:
    """Bytes `start` to `start + count` of the endless stream that belongs to `key`."""
    first, skip = divmod(start, _BLOCK_BYTES)
    blocks = (
        _derive(key, b"block", first + number, min(left, _BLOCK_BYTES))
        for number, left in enumerate(range(skip + count, 0, -_BLOCK_BYTES))
    )
    return np.frombuffer(b"".join(blocks), np.uint8)[skip:]


def _at_most(name: str, value: int, most: int) -> int:
    if validation.whole(name, value) > most:
        raise InputError(f"{name} must be at most {most}, not {value}")
    return int(value)


def exact_rate(rate: float) -> float:
    """The nearest rate that `SecretSource.bernoulli` realises exactly; never zero unless asked."""
    steps = round(validation.fraction("rate", rate) * RATE_STEPS)
    return max(steps, int(rate > 0)) / RATE_STEPS


class SecretSource:
    """A cryptographic generator, keyed by the operating system or, for tests, by a seed.

    Assumption: SHAKE-256 with a secret 32-byte prefix cannot be told from a random function.
    Claim: calls are independent of each other, also across threads and, without a seed, across
    forks; all but `uniform` and `normal` are exact. Guarded by tests/core/test_randomness.py.

    Each call reads a stream of its own, so its `size` affects neither its first draws nor any
    later call.
    """

    __slots__ = ("_calls", "_children", "_key", "_owner")

    def __init__(self, seed: int | None = None) -> None:
        if seed is None:
            self._start(os.urandom(_KEY_BYTES), _process())
        else:
            seed = validation.whole("the seed", seed, least=0)
            self._start(_derive(bytes(_KEY_BYTES), b"seed", seed), None)

    def _start(self, key: bytes, owner: tuple[int, int] | None) -> "SecretSource":
        self._key, self._owner = key, owner
        self._calls, self._children = itertools.count(), itertools.count()
        return self

    def __repr__(self) -> str:
        return "SecretSource()"

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("a SecretSource cannot be pickled or copied: its noise would repeat")

    def __getstate__(self) -> NoReturn:
        self.__reduce_ex__(None)

    def _secret(self) -> bytes:
        if self._owner is not None and self._owner != _process():
            self._key = os.urandom(_KEY_BYTES)
            self._owner = _process()
        return self._key

    def spawn(self) -> "SecretSource":
        """The next independent child. The k-th depends on the key and k, not on any draws."""
        key = _derive(self._secret(), b"child", next(self._children))
        return object.__new__(SecretSource)._start(key, self._owner)

    def key(self) -> bytes:
        """A new secret for `from_key` at each call. It reveals nothing of any other draw."""
        return _derive(self._secret(), b"call", next(self._calls))

    @classmethod
    def from_key(cls, key: bytes, label: int) -> "SecretSource":
        """The same stream for the same key and label, in any process: a retry draws no new mask."""
        if not isinstance(key, bytes) or len(key) != _KEY_BYTES:
            raise InputError("the key must come from SecretSource.key()")
        label = validation.whole("label", label, least=0)
        return object.__new__(cls)._start(_derive(key, b"label", label), None)

    def _fill(
        self, fill: Callable[..., tuple[int, int]], out: Array, bytes_each: int, *parameters: Any
    ) -> Array:
        """Feed one stream to a kernel, resuming at the first byte of any unfinished attempt."""
        key, done, start, spare = self.key(), 0, 0, 128
        while done < out.size:
            pool = _read(key, start, min((out.size - done) * bytes_each, _POOL_BYTES) + spare)
            done, used = fill(pool, out, done, *parameters)
            start += used
            if not used:
                spare *= 2
        return out

    def _integers(self, kind: int, scale: int, size: int, bytes_each: int) -> Integers:
        out = np.zeros(validation.whole("size", size, least=0), np.int64)
        return self._fill(samplers.fill_integers, out, bytes_each, kind, scale)

    def discrete_gaussian(self, scale: int, size: int) -> Integers:
        """Integers k with weight exp(-k**2 / (2 scale**2))."""
        scale = _at_most("the noise scale", scale, MAX_SCALE)
        return self._integers(samplers.GAUSSIAN, scale, size, 24 + scale.bit_length() // 4)

    def discrete_laplace(self, scale: int, size: int) -> Integers:
        """Integers k with weight exp(-|k| / scale)."""
        scale = _at_most("the noise scale", scale, MAX_SCALE)
        return self._integers(samplers.LAPLACE, scale, size, 9 + scale.bit_length() // 4)

    def integers(self, high: int, size: int) -> Integers:
        """Uniform on 0 .. high - 1."""
        high = _at_most("high", high, MAX_INTEGER)
        return self._integers(samplers.UNIFORM, high, size, 1 + high.bit_length() // 6)

    def permutation(self, n: int) -> Integers:
        """A uniformly random order of 0 .. n - 1."""
        return self._integers(samplers.PERMUTATION, 0, n, 4)

    def bernoulli(self, rate: float, size: int) -> Flags:
        """Flags that are true with probability `rate`, which must come from `exact_rate`."""
        if exact_rate(rate) != rate:
            raise InputError(f"rate {rate!r} is no multiple of 2**-32; round it with exact_rate")
        out = np.empty(validation.whole("size", size, least=0), np.bool_)
        return self._fill(samplers.fill_flags, out, 1, int(float(rate) * RATE_STEPS))

    def select(self, scores: Integers, scale: int) -> int:
        """An index i with weight exp(scores[i] / scale). The time taken depends on the scores."""
        scale = _at_most("the noise scale", scale, MAX_SCALE)
        scores = np.asarray(scores)
        if scores.ndim != 1 or scores.size == 0 or scores.dtype.kind != "i":
            raise InputError("scores must be a non-empty vector of signed integers")
        # Modulo 2**64 the gaps are exact, even from one end of int64 to the other.
        gaps = (scores.max(keepdims=True) - scores.astype(np.int64)).view(np.uint64)
        out = np.empty(1, np.int64)
        return int(self._fill(samplers.fill_choices, out, 4 * scores.size, gaps, scale)[0])

    def uniform(self, size: int | tuple[int, ...]) -> Floats:
        """Floats in (0, 1) on a grid of 2**-52, for mechanisms proved for real arithmetic only."""
        shape = size if isinstance(size, tuple) else (size,)
        count = math.prod(validation.whole("size", length, least=0) for length in shape)
        words = _read(self.key(), 0, 8 * count).view("<u8").reshape(shape)
        return np.asarray(((words >> 12) + 0.5) * 2.0**-52, np.float64)

    def normal(self, size: int | tuple[int, ...]) -> Floats:
        """Standard normal floats within 8.3 of zero, for the same mechanisms as `uniform`."""
        from scipy.special import ndtri

        return np.asarray(ndtri(self.uniform(size)), np.float64)
