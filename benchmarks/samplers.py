"""CPU time of the exact samplers against OpenDP's, in one run: python benchmarks/samplers.py"""

import time
import timeit
from functools import partial

import opendp.prelude as dp

from hushfit._core.randomness.source import SecretSource

SCALE = 2**26


def microseconds_each(draw, size):
    return min(timeit.repeat(draw, number=1, repeat=5, timer=time.process_time)) / size * 1e6


def main():
    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    source = SecretSource()
    for name, metric in (("gaussian", dp.l2_distance), ("laplace", dp.l1_distance)):
        peer = getattr(dp.m, f"make_{name}")(domain, metric(T="i64"), float(SCALE))
        theirs = microseconds_each(partial(peer, [0] * 5000), 5000)
        sampler = getattr(source, f"discrete_{name}")
        ours = microseconds_each(partial(sampler, SCALE, 50_000), 50_000)
        print(f"{name}: {ours:.2f} us a draw, OpenDP {theirs:.1f} us, ratio {theirs / ours:.0f}")


if __name__ == "__main__":
    main()
