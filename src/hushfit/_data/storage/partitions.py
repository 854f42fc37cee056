"""Rows in batches. Work on them is a task for each batch, and an exact sum of the results."""

import collections
import contextlib
import functools
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from hushfit._data.storage.shuffle import (
    Settle,
    bucket_count,
    deal,
    settle_together,
    size_in_records,
)
from hushfit._utils.arrays import Array, Floats

Part = TypeVar("Part")
Part_co = TypeVar("Part_co", covariant=True)
Result = TypeVar("Result")

MOST_ROWS = 2**16  # of one batch; the bounds on exact sums within a batch rely on it
_MOST_AHEAD = 8  # batches in work at once, which bounds the memory on a machine with many cores


class Partitions(Protocol[Part_co]):
    """At least one batch, perhaps empty.

    A task also gets the batch's number, which is a distinct label and no index. It may be run
    again, and it and its result may be pickled.
    """

    def map(self, task: Callable[[Part_co, int], Result]) -> "Partitions[Result]": ...

    def joined(self, other: Self, task: Callable[[Part_co, Any], Result]) -> "Partitions[Result]":
        """Map each batch together with the one that `map` made of it in `other`."""
        ...

    def total(self, task: Callable[[Part_co, int], Result]) -> Result:
        """The sum by `+=` of fresh results, which must not depend on their order."""
        ...

    def by_key(
        self,
        describe: Callable[[Part_co, int], Array],
        settle: Settle,
        attach: Callable[[Part_co, Floats], Result],
    ) -> "Partitions[Result]":
        """Give each row a value that depends on all the rows with its key, wherever they are.

        `describe` makes a uint64 record of each row, with its key first. `settle` gives a value for
        each of some records, among which are all that share their keys. `attach` joins a batch to
        its rows' values. These batches are closed afterwards.
        """
        ...

    def regrouped(self, build: Callable[[Array], Result]) -> "Partitions[Result]":
        """Of pieces that are uint64 records, each with its key first: new pieces, each built from
        all the records with some keys. These pieces are closed afterwards.
        """
        ...

    def __iter__(self) -> Iterator[Part_co]: ...

    def close(self) -> None:
        """Let go of whatever holds the rows."""
        ...


def quietly(task: Callable[[Part, int], Result], part: Part, number: int) -> Result:
    """Run a task with NumPy's floating-point warnings off, since a row could trigger them."""
    with np.errstate(all="ignore"):
        return task(part, number)


def batch_number(partition: int, batch: int) -> int:
    """The label of a batch within a larger partition, such as one of Dask's."""
    return partition << 32 | batch


def add_up(terms: Iterable[Result]) -> Result:
    return functools.reduce(operator.iadd, terms)


def thread_count() -> int:
    """The usable cores, or OMP_NUM_THREADS, which is how joblib shares them between workers."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    # One for each process id, because threads do not survive a fork.
    return ThreadPoolExecutor(thread_name_prefix="hushfit")


def in_threads(work: Callable[[range], Result], count: int) -> list[Result]:
    """Share the numbers below `count` among threads, in runs, the caller taking the first."""
    threads = max(1, min(thread_count(), count))
    runs = [range(k * count // threads, (k + 1) * count // threads) for k in range(threads)]
    others = [_pool(os.getpid()).submit(work, run) for run in runs[1:]]
    return [work(runs[0]), *(other.result() for other in others)]


def in_order(work: Callable[[Part], Result], stream: Iterable[Part]) -> Iterator[Result]:
    """Like `map`, with threads working a few items ahead while the caller reads the stream."""
    if thread_count() == 1:
        yield from map(work, stream)
        return
    pending: collections.deque[Future[Result]] = collections.deque()
    for item in stream:
        pending.append(_pool(os.getpid()).submit(work, item))
        if len(pending) > min(thread_count(), _MOST_AHEAD):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class InMemory(Partitions[Part_co]):
    def __init__(self, parts: Sequence[Part_co]) -> None:
        self._parts = parts

    def _each(self, task: Callable[[Part_co, int], Result], run: range) -> Iterator[Result]:
        return (quietly(task, self._parts[number], number) for number in run)

    def map(self, task: Callable[[Part_co, int], Result]) -> Partitions[Result]:
        runs = in_threads(lambda run: list(self._each(task, run)), len(self._parts))
        return InMemory([result for run in runs for result in run])

    def joined(self, other: Self, task: Callable[[Part_co, Any], Result]) -> Partitions[Result]:
        return self.map(lambda part, number: task(part, other._parts[number]))

    def total(self, task: Callable[[Part_co, int], Result]) -> Result:
        return add_up(in_threads(lambda run: add_up(self._each(task, run)), len(self._parts)))

    def by_key(
        self,
        describe: Callable[[Part_co, int], Array],
        settle: Settle,
        attach: Callable[[Part_co, Floats], Result],
    ) -> Partitions[Result]:
        values = settle_together(settle, list(self.map(describe)))
        with contextlib.closing(self):
            return self.map(lambda part, number: attach(part, values.share(number)))

    def regrouped(self: "InMemory[Any]", build: Callable[[Array], Result]) -> Partitions[Result]:
        with contextlib.closing(self):
            buckets = bucket_count(self.total(size_in_records))
            dealt = deal(np.concatenate(self._parts), buckets)
        return InMemory(range(buckets)).map(lambda bucket, _: build(dealt.share(bucket)))

    def __iter__(self) -> Iterator[Part_co]:
        return iter(self._parts)

    def close(self) -> None:
        self._parts = ()


def row_ranges(rows: int, width: int) -> list[slice]:
    """Cut rows into even batches: enough to keep each thread busy, none large enough to matter."""
    largest = min(MOST_ROWS, max(256, 2**21 // max(width, 1)))
    batches = max(1, -(-rows // largest))
    if rows * width > 2**17:
        batches += -batches % thread_count()
    return [slice(k * rows // batches, (k + 1) * rows // batches) for k in range(batches)]


class _SingleThreadedBlas:
    """Holds BLAS to one thread while any fit runs: the batches already use every core."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    @functools.cached_property
    def _controller(self) -> Any:
        return ThreadpoolController()

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()


single_threaded_blas = _SingleThreadedBlas()
