"""Exact samplers that turn uniform bytes into draws, in integer arithmetic only.

Assumption: the bytes of `pool` are independent and uniform, and 1 <= scale <= MAX_SCALE.
Claim: each draw has exactly the stated distribution.
Source: Canonne, Kamath and Steinke (2020), "The Discrete Gaussian for Differential Privacy",
Algorithms 1 and 2; the Gaussian's split into whole scales and a remainder follows Karney (2016),
"Sampling Exactly from the Normal Distribution". Guarded by tests/core/test_samplers.py.

Every helper takes a position `at` in the pool and returns the next one. A position past
`pool.size` means that the pool ran out and the result is void. The caller then repeats that attempt
on the *same* bytes followed by more: fresh bytes would bias the draws towards short attempts.
"""

import numpy as np
from numpy.typing import NDArray

from hushfit._utils.arrays import Flags, Integers, inlined_subroutine, kernel

Bytes = NDArray[np.uint8]

MAX_SCALE = 2**55  # so that 256 times any numerator below it fits in int64
MAX_INTEGER = 2**63 - 1
RATE_STEPS = 2**32

GAUSSIAN, LAPLACE, UNIFORM, PERMUTATION = range(4)


@inlined_subroutine
def _bernoulli(pool: Bytes, at: int, numerator: int, denominator: int) -> tuple[bool, int]:
    """Whether a uniform real, revealed a byte at a time, is below numerator / denominator."""
    if numerator >= denominator:
        return True, at
    while at < pool.size:
        numerator = 256 * numerator - int(np.int64(pool[at])) * denominator
        at += 1
        if numerator <= 0 or numerator >= denominator:
            return numerator > 0, at
    return False, pool.size + 1


@inlined_subroutine
def _bernoulli_exp(pool: Bytes, at: int, numerator: int, denominator: int) -> tuple[bool, int]:
    """True with probability exp(-x), for x = numerator / denominator in [0, 1].

    Trial j succeeds with probability x / j, so the first failure is odd with probability exp(-x).
    """
    trial = 0
    success = True
    while success:
        trial += 1
        success, at = _bernoulli(pool, at, numerator, denominator)
        if success:
            success, at = _bernoulli(pool, at, 1, trial)
    return trial % 2 == 1, at


@inlined_subroutine
def _bernoulli_bell(pool: Bytes, at: int, numerator: int, denominator: int) -> tuple[bool, int]:
    """True with probability exp(-x**2 / 2). Three factors a trial avoid squaring anything."""
    trial = 0
    success = True
    while success:
        trial += 1
        success, at = _bernoulli(pool, at, 1, 2 * trial)
        if success:
            success, at = _bernoulli(pool, at, numerator, denominator)
        if success:
            success, at = _bernoulli(pool, at, numerator, denominator)
    return trial % 2 == 1, at


@inlined_subroutine
def _streak(pool: Bytes, at: int, numerator: int, denominator: int, most: int) -> tuple[int, int]:
    """Count successes of Bernoulli(exp(-numerator / denominator)) in a row, up to `most`."""
    count = 0
    while count < most and at <= pool.size:
        success, at = _bernoulli_exp(pool, at, numerator, denominator)
        if not success:
            break
        count += 1
    return count, at


@inlined_subroutine
def _below(pool: Bytes, at: int, high: int) -> tuple[int, int]:
    """Uniform on 0 .. high - 1, by rejection from the next power of two."""
    mask = high - 1
    for shift in (1, 2, 4, 8, 16, 32):
        mask |= mask >> shift
    while True:
        value, wanted, shift = 0, mask, 0
        while wanted:
            if at >= pool.size:
                return 0, pool.size + 1
            value |= (int(np.int64(pool[at])) & wanted) << shift
            at, wanted, shift = at + 1, wanted >> 8, shift + 8
        if value < high:
            return value, at


@inlined_subroutine
def _gaussian_magnitude(pool: Bytes, at: int, scale: int) -> tuple[bool, int, int, int]:
    """One attempt at k * scale + r, with x = r / scale and exp(-(k + x)**2 / 2) written as

    exp(-1/2)**k * exp(-1)**(k (k - 1) / 2) * exp(-x)**k * exp(-x**2 / 2).
    """
    whole, at = _streak(pool, at, 1, 2, MAX_INTEGER)
    pairs = whole * (whole - 1) // 2
    passed, at = _streak(pool, at, 1, 1, pairs)
    if passed < pairs:
        return False, 0, 0, at
    rest, at = _below(pool, at, scale)
    passed, at = _streak(pool, at, rest, scale, whole)
    if passed < whole:
        return False, 0, 0, at
    accepted, at = _bernoulli_bell(pool, at, rest, scale)
    return accepted, whole, rest, at


@inlined_subroutine
def _laplace_magnitude(pool: Bytes, at: int, scale: int) -> tuple[bool, int, int, int]:
    """One attempt at k * scale + r, with weight exp(-1)**k * exp(-r / scale)."""
    rest, at = _below(pool, at, scale)
    accepted, at = _bernoulli_exp(pool, at, rest, scale)
    if not accepted:
        return False, 0, 0, at
    whole, at = _streak(pool, at, 1, 1, MAX_INTEGER)
    return True, whole, rest, at


@kernel
def fill_integers(pool: Bytes, out: Integers, done: int, kind: int, scale: int) -> tuple[int, int]:
    """Continue `out` from index `done`; return the new `done` and the bytes finally used."""
    used = 0
    while done < out.size:
        if kind in (UNIFORM, PERMUTATION):
            value, at = _below(pool, used, scale if kind == UNIFORM else done + 1)
            if at > pool.size:
                break
            if kind == UNIFORM:
                out[done] = value
            else:  # the inside-out shuffle of Fisher and Yates
                out[done] = out[value]
                out[value] = done
            done, used = done + 1, at
            continue
        if kind == GAUSSIAN:
            accepted, whole, rest, at = _gaussian_magnitude(pool, used, scale)
        else:
            accepted, whole, rest, at = _laplace_magnitude(pool, used, scale)
        at += accepted  # one byte for the sign
        if at > pool.size:
            break
        used = at
        if not accepted:
            continue
        if whole >= 255 and whole > (MAX_INTEGER - rest) // scale:
            raise OverflowError("a noise draw does not fit in 64 bits")
        magnitude, negative = whole * scale + rest, pool[at - 1] & 1
        if magnitude or not negative:  # zero has two signs and must count once
            out[done] = -magnitude if negative else magnitude
            done += 1
    return done, used


@kernel
def fill_flags(pool: Bytes, out: Flags, done: int, steps: int) -> tuple[int, int]:
    """Like `fill_integers`, for flags that are true with probability steps / RATE_STEPS."""
    used = 0
    while done < out.size:
        flag, at = _bernoulli(pool, used, steps, RATE_STEPS)
        if at > pool.size:
            break
        out[done] = flag
        done, used = done + 1, at
    return done, used


@kernel
def fill_choices(
    pool: Bytes, out: Integers, done: int, gaps: NDArray[np.uint64], scale: int
) -> tuple[int, int]:
    """Like `fill_integers`, for an index i with weight exp(-gaps[i] / scale). One gap is zero."""
    used = 0
    while done < out.size:
        index, at = _below(pool, used, gaps.size)
        # No streak can be longer than the pool, so the cap changes no outcome.
        whole = int(np.int64(min(gaps[index] // np.uint64(scale), np.uint64(MAX_INTEGER))))
        passed, at = _streak(pool, at, 1, 1, whole)
        accepted = passed == whole
        if accepted:
            rest = int(np.int64(gaps[index] % np.uint64(scale)))
            accepted, at = _bernoulli_exp(pool, at, rest, scale)
        if at > pool.size:
            break
        used = at
        if accepted:
            out[done] = index
            done += 1
    return done, used
