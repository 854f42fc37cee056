import collections
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit._core.mechanisms.additive import GaussianNoise, Setting, ThresholdedNoise
from hushfit._core.queries import NewLevels, TypeCounts, heavy_hitters
from hushfit._core.queries.base import ONE
from hushfit._core.randomness.source import SecretSource
from hushfit._data.columns import ObjectColumn, from_arrow, from_numpy
from hushfit._data.storage.partitions import InMemory
from hushfit._data.table.table import RawBatch
from hushfit._schema.header import Header
from hushfit._utils.limits import MAX_LEVELS

SETTING = Setting("add_remove", Header(("a",), ("text",), has_target=False))
WORDS = [*(f"w{k}x" for k in range(12)), " w1x ", "W1X", "0", None]
VALUES = [*WORDS, 0, -1, 2.5, True, 2**63, 1e30]


def piece(values):
    if all(isinstance(value, str | None) for value in values):
        column = from_arrow(pa.array(values, pa.string()))
    else:
        column = ObjectColumn(np.array(values, dtype=object))
    return RawBatch(len(values), lambda _: column)


def new_levels(width):
    return NewLevels(range(width), [()] * width, [False] * width, width)


@settings(max_examples=60)
@given(
    pieces=st.lists(
        st.lists(st.sampled_from(WORDS), max_size=25) | st.lists(st.sampled_from(VALUES)),
        min_size=1,
        max_size=4,
    ),
    floor=st.sampled_from([0, ONE // 3, ONE, 3 * ONE]),
    limits=st.tuples(st.sampled_from([1, 4, 64]), st.integers(0, 12), st.integers(0, 12)),
    query=st.sampled_from([TypeCounts([0]), new_levels(1), new_levels(5)]),
)
def test_the_sieves_change_no_count(pieces, floor, limits, query):
    whole = query.partial(piece([value for some in pieces for value in some]))
    with pytest.MonkeyPatch.context() as patch:
        for name, limit in zip(("_BUCKETS", "_MOST_OF_A_BATCH", "_MOST_HELD"), limits, strict=True):
            patch.setattr(heavy_hitters, name, limit)
        found = heavy_hitters.excess_over(floor, query, InMemory([piece(some) for some in pieces]))
    assert found.named == {key: n - floor for key, n in whole.named.items() if n > floor}
    np.testing.assert_array_equal(found.bins, whole.bins)


def test_equal_values_hash_alike_in_every_kind_of_column():
    numbers = [0, -1, 7, 2**40]
    columns = [
        from_numpy(np.array(numbers)),
        from_numpy(np.array([-0.0, *numbers[1:], 0.1, 1e30])),
        from_numpy(np.array([-1, 7, 0.1], np.float32)),
        from_numpy(np.array([2**63 + 1, 7], np.uint64)),
        from_numpy(np.array([True, False])),
        from_numpy(np.array([*numbers, 0.1, 1e30, 2**63 + 1, True, "7", "é "], dtype=object)),
        from_arrow(pa.array([None, "7", "é"])),
        from_arrow(pa.array([b"7"])),
        from_arrow(pa.array([" é".encode("cp1252"), b"7"])),
    ]
    hashes = collections.defaultdict(set)
    for column in columns:
        values = column.values(np.arange(len(column.distinct()[1])))
        for value, code in zip(values, column.hashes().tolist(), strict=True):
            hashes[type(value), value].add(code)
    del hashes[type(None), None]
    assert len(hashes) == 11
    assert {len(codes) for codes in hashes.values()} == {1}


@pytest.mark.parametrize("copies", range(6))
def test_a_row_that_lifts_a_value_over_the_floor_moves_it_by_one_vote_at_most(copies):
    mechanism = ThresholdedNoise(GaussianNoise(1.0), 1e-6, rows=2.5 * MAX_LEVELS)
    fewer, more = (
        mechanism.exact(
            TypeCounts([0]), InMemory([piece(["word"] * n)]), SecretSource(0)
        ).named.total()
        for n in (copies, copies + 1)
    )
    assert (more - fewer) / ONE == [0, 0, 0.5, 1, 1, 1][copies]


def test_a_released_count_includes_the_floor():
    mechanism, query = ThresholdedNoise(GaussianNoise(1e3), 1e-6, 10 * MAX_LEVELS), TypeCounts([0])
    parts, secret = InMemory([piece(["common"] * 40 + ["rare"] * 10)]), SecretSource(0)
    answer = mechanism.randomise(query, mechanism.exact(query, parts, secret), SETTING, secret)
    assert answer.named == [[("common", pytest.approx(40, abs=0.01))]]
    assert "a count of 11 " in mechanism.charge(query, SETTING, "levels").note


def test_identifiers_are_never_all_held(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(heavy_hitters, "_BUCKETS", 2**12)
    words = pa.array([f"id{k}x" if k % 10 else "shared" for k in range(200_000)])
    columns = [from_arrow(words[k : k + 10_000]) for k in range(0, len(words), 10_000)]
    parts = InMemory([RawBatch(10_000, lambda _, column=column: column) for column in columns])
    columns[0].hashes()  # compiles
    tracemalloc.start()
    tally = heavy_hitters.excess_over(200 * ONE, TypeCounts([0]), parts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tally.named == {(0, "str", "shared"): 19_800 * ONE}
    assert peak < 2 * 2**20  # naming them all takes over 25 MB
