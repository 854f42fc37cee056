import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

from hushfit._core.randomness import samplers
from hushfit._core.randomness.source import SecretSource

SCALES = [1, 2, 3, 7, 1000, 2**20 + 1, 3 * 2**40, 2**55 - 1, 2**55]
KINDS = {"gaussian": samplers.GAUSSIAN, "laplace": samplers.LAPLACE}
LEVEL = 1e-4


def draw(kind, scale, size, seed=0):
    return getattr(SecretSource(seed), f"discrete_{kind}")(scale, size)


def mass_up_to(kind, scale, edges):
    if kind == "laplace":
        tail = np.exp(-np.where(edges < 0, -edges, edges + 1) / scale) / (1 + math.exp(-1 / scale))
        return np.where(edges < 0, tail, 1 - tail)
    if scale > 2000:  # the midpoint rule is then right to 1e-8
        return special.ndtr((edges + 0.5) / scale)
    support = np.arange(-int(12 * scale), int(12 * scale) + 1)
    weights = np.exp(-0.5 * (support / scale) ** 2)
    return (np.cumsum(weights) / weights.sum())[edges - support[0]]


def binned(draws, scale):
    edges = np.unique(np.round(np.linspace(-3, 2.4, 55) * scale).astype(np.int64))
    return edges, np.bincount(np.searchsorted(edges, draws), minlength=edges.size + 1)


def fit(draws, kind, scale):
    edges, counts = binned(draws, scale)
    masses = np.diff(mass_up_to(kind, scale, edges), prepend=0, append=1)
    return stats.chisquare(counts, masses * draws.size).pvalue


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_true_scale_fits_and_one_30_percent_off_does_not(kind, scale):
    draws = draw(kind, scale, 200_000, seed=scale)
    assert draws.dtype == np.int64
    assert fit(draws, kind, scale) > LEVEL
    assert fit(draws, kind, 0.7 * scale) < 1e-30
    assert fit(draws, kind, 1.3 * scale) < 1e-30


@pytest.mark.parametrize("kind", KINDS)
def test_low_bits_are_uniform_at_a_scale_that_floats_cannot_resolve(kind):
    draws = draw(kind, 2**55, 100_000)
    assert stats.chisquare(np.bincount(draws[np.abs(draws) > 2**54] % 64)).pvalue > LEVEL


def test_reference_values():
    gaussian, laplace = draw("gaussian", 1, 10**6), draw("laplace", 2, 10**6)
    assert np.mean(gaussian == 0) == pytest.approx(0.39894228, abs=0.002)
    assert gaussian.var() == pytest.approx(0.99999979, abs=0.005)
    assert np.mean(laplace == 0) == pytest.approx(0.24491866, abs=0.002)
    assert np.sum(np.abs(gaussian) >= 4) == pytest.approx(270.6, abs=60)
    assert abs(np.corrcoef(gaussian[1:] ** 2, gaussian[:-1] ** 2)[0, 1]) < 0.004


@pytest.mark.parametrize("kind", KINDS)
def test_opendp_draws_from_the_same_distribution(kind):
    import opendp.prelude as dp

    dp.enable_features("contrib")
    metric = dp.l2_distance(T=int) if kind == "gaussian" else dp.l1_distance(T=int)
    noise = getattr(dp.m, f"make_{kind}")(dp.vector_domain(dp.atom_domain(T=int)), metric, 3.0)
    theirs = binned(np.array(noise([0] * 8000)), 3)[1]

    def agreement(scale):
        return stats.chi2_contingency([theirs, binned(draw(kind, scale, 10**5), 3)[1]]).pvalue

    # OpenDP cannot be seeded, hence a level that chance does not reach.
    assert agreement(3) > 1e-9 > agreement(4)


class Twin:
    """The same algorithms on unbounded integers and fractions, with no buffer to run out."""

    def __init__(self, pool):
        self.bytes = iter(pool.tolist())

    def coin(self, chance):
        low, width = Fraction(0), Fraction(1)
        while chance < 1:
            width /= 256
            low += width * next(self.bytes)
            if not low < chance < low + width:
                return low < chance
        return True

    def odd_failure(self, factors):
        trial = 1
        while all(self.coin(factor) for factor in factors(trial)):
            trial += 1
        return trial % 2 == 1

    def exp(self, x):
        return self.odd_failure(lambda trial: (x, Fraction(1, trial)))

    def geometric(self, x):
        count = 0
        while self.exp(x):
            count += 1
        return count

    def below(self, high):
        bits = (high - 1).bit_length()
        while True:
            value = sum(next(self.bytes) << shift for shift in range(0, bits, 8)) % 2**bits
            if value < high:
                return value

    def gaussian(self, scale):
        whole = self.geometric(Fraction(1, 2))
        if not all(self.exp(1) for _ in range(math.comb(whole, 2))):
            return None
        x = Fraction(self.below(scale), scale)
        kept = all(self.exp(x) for _ in range(whole))
        kept = kept and self.odd_failure(lambda trial: (Fraction(1, 2 * trial), x, x))
        return (whole + x) * scale if kept else None

    def laplace(self, scale):
        x = Fraction(self.below(scale), scale)
        return (self.geometric(1) + x) * scale if self.exp(x) else None

    def draw(self, kind, scale):
        while True:
            magnitude = getattr(self, kind)(scale)
            if magnitude is not None:
                sign = -1 if next(self.bytes) % 2 else 1
                if magnitude or sign == 1:
                    return sign * magnitude


def random_pool(size):
    return np.frombuffer(np.random.default_rng(5).bytes(size), np.uint8)


@pytest.mark.parametrize("scale", [1, 3, 2**20 + 1, 2**55 - 1, 2**55])
@pytest.mark.parametrize("kind", KINDS)
def test_the_kernel_equals_its_twin(kind, scale):
    pool, out = random_pool(20_000), np.zeros(300, np.int64)
    twin = Twin(pool)
    assert samplers.fill_integers(pool, out, 0, KINDS[kind], scale)[0] == out.size
    assert out.tolist() == [twin.draw(kind, scale) for _ in out]


@pytest.mark.parametrize(
    ("fill", "dtype", "parameters"),
    [
        *[(samplers.fill_integers, np.int64, (kind, 1001)) for kind in range(4)],
        (samplers.fill_flags, np.bool_, (2**31 + 12345,)),
        (samplers.fill_choices, np.int64, (np.array([0, 3, 9], np.uint64), 4)),
    ],
)
def test_running_out_of_bytes_at_every_position_changes_nothing(fill, dtype, parameters):
    pool = random_pool(60_000)
    whole, pieces = np.zeros(1500, dtype), np.zeros(1500, dtype)
    assert fill(pool, whole, 0, *parameters)[0] == whole.size
    done = start = end = 0
    while done < pieces.size:
        done, used = fill(pool[start:end], pieces, done, *parameters)
        start, end = start + used, end + 1
    np.testing.assert_array_equal(pieces, whole)


@pytest.mark.parametrize("steps", [1, 2**31, 0x12345678, 2**32 - 1])
def test_a_flag_is_true_for_exactly_the_words_below_its_rate(steps):
    for word in (0, steps - 1, steps, 2**32 - 1):
        out = np.zeros(1, np.bool_)
        samplers.fill_flags(np.frombuffer(word.to_bytes(4), np.uint8), out, 0, steps)
        assert out[0] == (word < steps)


def test_a_draw_beyond_int64_raises_instead_of_wrapping():
    def laplace_of(scales):
        zero_remainder, success, failure, plus = bytes(7) + b"\xff", b"\x00\xff", b"\xff", b"\x00"
        pool = np.frombuffer(zero_remainder + success * scales + failure + plus, np.uint8)
        out = np.zeros(1, np.int64)
        samplers.fill_integers(pool, out, 0, samplers.LAPLACE, 2**55)
        return out[0]

    assert laplace_of(255) == 255 * 2**55
    with pytest.raises(OverflowError):
        laplace_of(256)
