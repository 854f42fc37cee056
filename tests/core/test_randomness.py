import copy
import itertools
import os
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from scipy import special, stats

from hushfit import InputError
from hushfit._core.randomness import source as randomness
from hushfit._core.randomness.source import SecretSource, exact_rate

LEVEL = 1e-4
DRAWS = {
    "gaussian": lambda source, size: source.discrete_gaussian(2**30, size),
    "laplace": lambda source, size: source.discrete_laplace(5, size),
    "integers": lambda source, size: source.integers(1000, size),
    "bernoulli": lambda source, size: source.bernoulli(exact_rate(0.3), size),
    "uniform": lambda source, size: source.uniform(size),
    "normal": lambda source, size: source.normal(size),
}


def fingerprint(source):
    return source.uniform(4).tobytes()


@pytest.mark.parametrize("name", DRAWS)
def test_size_changes_neither_the_first_draws_nor_the_next_call(name):
    reference = SecretSource(1)
    many, following = DRAWS[name](reference, 40_000), fingerprint(reference)
    for size in (0, 1, 7, 3000):
        source = SecretSource(1)
        np.testing.assert_array_equal(DRAWS[name](source, size), many[:size])
        assert fingerprint(source) == following


def test_the_size_of_the_buffer_changes_no_draw(monkeypatch):
    expected = SecretSource(2).discrete_gaussian(77, 5000)
    monkeypatch.setattr(randomness, "_POOL_BYTES", -127)  # one byte, with the spare ones
    np.testing.assert_array_equal(SecretSource(2).discrete_gaussian(77, 5000), expected)


def test_no_two_streams_coincide():
    root = SecretSource(0)
    key, child = root.key(), root.spawn()
    sources = [root, root, child, child.spawn(), root.spawn(), SecretSource(1), SecretSource(2**80)]
    sources += [SecretSource.from_key(key, 0), SecretSource.from_key(key, 1)]
    sources += [SecretSource.from_key(root.key(), 0), SecretSource(), SecretSource()]
    draws = np.concatenate([source.uniform(5000) for source in sources])
    assert np.unique(draws).size == draws.size


def test_children_and_keyed_streams_are_reproducible():
    idle, busy = SecretSource(3), SecretSource(3)
    busy.discrete_laplace(9, 100)
    assert fingerprint(idle.spawn()) == fingerprint(busy.spawn())
    key = SecretSource().key()
    assert fingerprint(SecretSource.from_key(key, 4)) == fingerprint(SecretSource.from_key(key, 4))


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.copy, copy.deepcopy])
def test_a_source_cannot_be_duplicated_or_shown(duplicate):
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        duplicate(SecretSource(1234))
    assert repr(SecretSource(1234)) == "SecretSource()"


def test_threads_that_share_a_source_never_share_a_draw():
    source = SecretSource()
    with ThreadPoolExecutor(8) as pool:
        draws = list(pool.map(lambda _: source.discrete_gaussian(2**55, 200), range(200)))
    assert len({d.tobytes() for d in draws}) == 200


def test_worker_processes_draw_their_own_noise():
    jobs = [joblib.delayed(lambda: SecretSource().key())() for _ in range(6)]
    assert len(set(joblib.Parallel(n_jobs=2)(jobs))) == 6


def in_fork(function):
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.write(writer, function())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader, "rb") as stream:
        return stream.read()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_repeats_only_a_seeded_stream():
    root, seeded = SecretSource(), SecretSource(1)
    child = root.spawn()
    for draw in (root.key, child.key, lambda: root.spawn().key()):
        results = {in_fork(draw), in_fork(draw), draw()}
        assert [len(result) for result in results] == [32] * 3
    assert in_fork(seeded.key) == seeded.key()


@pytest.mark.parametrize("high", [3, 256, 257, 3 * 2**61, 2**63 - 1])
def test_integers_are_uniform(high):
    draws = SecretSource(high).integers(high, 60_000)
    assert 0 <= draws.min() <= draws.max() < high
    bins = draws if high < 1000 else draws // (high // 48 + 1)
    assert stats.chisquare(np.bincount(bins, minlength=high if high < 1000 else 48)).pvalue > LEVEL


def test_every_order_is_equally_likely():
    source = SecretSource(4)
    counts = Counter(tuple(source.permutation(4).tolist()) for _ in range(6000))
    assert set(counts) == set(itertools.permutations(range(4)))
    assert stats.chisquare(list(counts.values())).pvalue > LEVEL
    np.testing.assert_array_equal(np.sort(source.permutation(200_000)), np.arange(200_000))
    assert source.permutation(0).size == 0
    assert source.integers(1, 3).tolist() == [0, 0, 0]


@pytest.mark.parametrize("rate", [0, 0.001, 0.3, 0.5, 1])
def test_flags_have_their_rate(rate):
    flags = SecretSource(5).bernoulli(exact_rate(rate), 10**6)
    assert flags.dtype == np.bool_
    assert stats.binomtest(int(flags.sum()), flags.size, rate).pvalue > LEVEL


def test_exact_rate_rounds_to_the_grid_but_not_to_zero():
    assert exact_rate(0.1) == 429496730 / 2**32
    assert exact_rate(1e-30) == 2.0**-32


@pytest.mark.parametrize(
    ("scores", "scale"),
    [([0, 3, -4, 7, 7], 3), ([2**63 - 1, 2**63 - 2**55, 2**63 - 2**56 - 2**54], 2**55)],
)
def test_selection_is_proportional_to_the_exponential(scores, scale):
    source = SecretSource(6)
    counts = np.bincount([source.select(np.array(scores), scale) for _ in range(6000)])

    def fit(scale):
        chances = special.softmax([(score - max(scores)) / scale for score in scores])
        return stats.chisquare(counts, 6000 * chances).pvalue

    assert fit(scale) > LEVEL
    assert fit(1.3 * scale) < 1e-8


def test_selection_spans_the_whole_of_int64():
    source, scores = SecretSource(7), np.array([-(2**63), 2**63 - 1, 0, -1])
    assert {source.select(scores, 1) for _ in range(100)} == {1}
    assert source.select(np.array([5]), 1) == 0


def test_floats_have_their_distributions():
    source = SecretSource(8)
    assert stats.kstest(source.uniform(50_000), "uniform").pvalue > LEVEL
    assert stats.kstest(source.normal(50_000), "norm").pvalue > LEVEL
    assert source.normal((3, 2)).shape == (3, 2)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("discrete_gaussian", (0, 1)),
        ("discrete_gaussian", (2.5, 1)),
        ("discrete_gaussian", (2**55 + 1, 1)),
        ("discrete_laplace", (2**55 + 1, 1)),
        ("discrete_laplace", (1, -1)),
        ("integers", (2**63, 1)),
        ("bernoulli", (0.1, 1)),
        ("bernoulli", (float("nan"), 1)),
        ("select", (np.array([0.5]), 1)),
        ("select", (np.array([], np.int64), 1)),
        ("from_key", (b"short", 0)),
    ],
)
def test_what_cannot_be_exact_is_refused(method, arguments):
    with pytest.raises(InputError):
        getattr(SecretSource(0), method)(*arguments)
