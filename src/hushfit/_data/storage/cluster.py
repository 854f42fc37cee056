"""Batches that live on the workers of a Dask cluster, which return exact sums.

Assumes that workers and scheduler are trusted: they hold rows, exact sums and sampling keys. Also
that each row is in one partition as they are first made: the checksums can guard only from then on.
Claim: a task that runs again gives the same result, and a sum takes one result of each partition.
No noise is drawn here, so a retry cannot give a second sample. A lost partition is made again from
its source, and refused if it comes out different, since a row could then count twice.
Guarded by tests/data/storage/test_cluster.py.
"""

import contextlib
import copy
import dataclasses
import functools
import operator
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, Self

import numpy as np

from hushfit._data.storage.partitions import Part, Partitions, Result, add_up, batch_number, quietly
from hushfit._data.storage.shuffle import (
    BucketValues,
    Settle,
    Shuffled,
    bucket_count,
    built_from,
    deal,
    settle_together,
    size_in_records,
)
from hushfit._data.storage.spill import flattened
from hushfit._utils.arrays import Array, Floats
from hushfit.exceptions import HushfitError

Graph = dict[Any, Any]

_FAN_IN = 16
_COARSE_BUCKETS = 8  # each bucket costs two tasks for each partition


@dataclasses.dataclass(frozen=True)
class Partition(Generic[Part]):
    """The batches that one Dask task works on."""

    index: int
    parts: Sequence[Part]
    checksum: int = 0

    def each(self, task: Callable[[Part, int], Result]) -> Iterator[Result]:
        for k, part in enumerate(self.parts):
            yield quietly(task, part, batch_number(self.index, k))

    def __sizeof__(self) -> int:
        # The scheduler moves what looks small.
        return sum(map(len, flattened(self.parts)))


@contextlib.contextmanager
def without_quoting_rows(fix: str) -> Iterator[None]:
    """The error of a Dask task may quote a cell, and Dask's warning tells the table's size."""
    import dask

    # Set before that package is imported, leaving the block would delete all its settings.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    try:
        with dask.config.set(quiet if "distributed" in sys.modules else {}):
            yield
    except HushfitError:
        raise
    except Exception as error:
        raise HushfitError(f"a Dask task failed with {type(error).__name__}; {fix}") from None


def fresh_keys(step: str, count: int) -> list[tuple[str, int]]:
    """Random, where Dask's own would be a hash of the task, and so of its secret sampling key."""
    name = f"hushfit-{step}-{uuid.uuid4().hex}"
    return [(name, index) for index in range(count)]


def _submit(client: Any, graph: Graph, keys: Sequence[Any], *, wait: bool) -> list[Any]:
    with without_quoting_rows("see the workers' logs, and check that they have enough memory"):
        return list(client.get(graph, list(keys), sync=wait))


def _step(
    graph: Graph, name: str, work: Callable[..., Any], *inputs: Sequence[Any]
) -> list[tuple[str, int]]:
    """Add one task for each row of inputs, which are keys, futures, lists of them, or numbers."""
    keys = fresh_keys(name, len(inputs[0]))
    graph.update({key: (work, *row) for key, *row in zip(keys, *inputs, strict=True)})
    return keys


def _shared(graph: Graph, task: Callable[..., Any], count: int) -> list[Any]:
    """Send a task to each worker once, however many partitions it has."""
    import cloudpickle  # type: ignore[import-untyped]

    with without_quoting_rows("a function of your own must be one that cloudpickle can send"):
        unpack = functools.partial(pickle.loads, cloudpickle.dumps(task))
    (key,) = fresh_keys("task", 1)
    graph[key] = (unpack,)
    return [key] * count


def _unchanged(partition: Partition[Part], checksum: int) -> Partition[Part]:
    if partition.checksum != checksum:
        raise HushfitError(
            "a partition was lost, and came out different when it was made again; save the table "
            "as Parquet, fit on that, and leave it unchanged meanwhile"
        )
    return partition


def _mapped(partition: Partition[Part], task: Callable[[Part, int], Result]) -> Partition[Result]:
    return Partition(partition.index, list(partition.each(task)))


def _joined(
    partition: Partition[Part], other: Partition[Any], task: Callable[[Part, Any], Result]
) -> Partition[Result]:
    parts = iter(other.parts)
    return _mapped(partition, lambda part, _: task(part, next(parts)))


def _summed(partition: Partition[Part], task: Callable[[Part, int], Result]) -> Result:
    return add_up(partition.each(task))


def _added(terms: list[Result]) -> Result:
    # A retry reads the same terms, so none may be changed.
    return add_up([copy.deepcopy(terms[0]), *terms[1:]])


def _record_count(records: Array, _number: int) -> int:
    return len(records)


def _dealt(records: Partition[Array], buckets: int) -> Shuffled:
    return deal(np.concatenate(records.parts), buckets)


def _regrouped(
    index: int, build: Callable[[Array], Result], shares: list[Array]
) -> Partition[Result]:
    return Partition(index, [built_from(build, shares)])


def _attached(
    partition: Partition[Part],
    records: Partition[Array],
    dealt: Shuffled,
    shares: list[Floats],
    attach: Callable[[Part, Floats], Result],
) -> Partition[Result]:
    values = iter(np.split(dealt.restored(shares), np.cumsum([*map(len, records.parts)])[:-1]))
    return _mapped(partition, lambda part, _: attach(part, next(values)))


class OnCluster(Partitions[Part]):
    def __init__(self, client: Any, futures: list[Any]) -> None:
        self._client = client
        self._futures = futures

    @classmethod
    def made_by(
        cls, client: Any, graph: Mapping[Any, Any], keys: Sequence[Any]
    ) -> "OnCluster[Any]":
        """From tasks that each give a `Partition` with its checksum."""
        made = _submit(client, dict(graph), keys, wait=False)
        sums: Graph = {}
        asked = _step(sums, "checksum", operator.attrgetter("checksum"), made)
        checksums = _submit(client, sums, asked, wait=True)
        checks: Graph = {}
        checked = _step(checks, "cells", _unchanged, made, checksums)
        return cls(client, _submit(client, checks, checked, wait=False))

    def _kept(self, graph: Graph, keys: Sequence[Any]) -> "OnCluster[Any]":
        return OnCluster(self._client, _submit(self._client, graph, keys, wait=False))

    def map(self, task: Callable[[Part, int], Result]) -> "OnCluster[Result]":
        graph: Graph = {}
        tasks = _shared(graph, task, len(self._futures))
        return self._kept(graph, _step(graph, "map", _mapped, self._futures, tasks))

    def joined(self, other: Self, task: Callable[[Part, Any], Result]) -> "OnCluster[Result]":
        graph: Graph = {}
        tasks = _shared(graph, task, len(self._futures))
        return self._kept(
            graph, _step(graph, "join", _joined, self._futures, other._futures, tasks)
        )

    def total(self, task: Callable[[Part, int], Result]) -> Result:
        graph: Graph = {}
        tasks = _shared(graph, task, len(self._futures))
        keys = _step(graph, "sum", _summed, self._futures, tasks)
        while len(keys) > _FAN_IN:
            groups = [keys[k : k + _FAN_IN] for k in range(0, len(keys), _FAN_IN)]
            keys = _step(graph, "add", _added, groups)
        # The driver adds the last few terms, which saves a round trip. Workers that are threads
        # hand over their own objects.
        total: Result = _added(_submit(self._client, graph, keys, wait=True))
        return total

    def by_key(
        self,
        describe: Callable[[Part, int], Array],
        settle: Settle,
        attach: Callable[[Part, Floats], Result],
    ) -> Partitions[Result]:
        with contextlib.closing(self), contextlib.closing(self.map(describe)) as records:
            count = len(self._futures)
            buckets = bucket_count(records.total(_record_count), _COARSE_BUCKETS)
            graph: Graph = {}
            dealt, shares = records._shuffle(graph, buckets)
            rules = _shared(graph, settle, buckets)
            settled = _step(graph, "settle", settle_together, rules, shares)
            values = [
                _step(graph, "return", BucketValues.share, settled, [k] * buckets)
                for k in range(count)
            ]
            inputs = (self._futures, records._futures, dealt, values, _shared(graph, attach, count))
            return self._kept(graph, _step(graph, "attach", _attached, *inputs))

    def regrouped(self: "OnCluster[Any]", build: Callable[[Array], Result]) -> Partitions[Result]:
        with contextlib.closing(self):
            # Enough to give each thread of a small cluster some.
            buckets = max(
                bucket_count(self.total(size_in_records)), min(len(self._futures), _FAN_IN)
            )
            graph: Graph = {}
            shares = self._shuffle(graph, buckets)[1]
            inputs = range(buckets), _shared(graph, build, buckets), shares
            return self._kept(graph, _step(graph, "regroup", _regrouped, *inputs))

    def _shuffle(self, graph: Graph, buckets: int) -> tuple[list[Any], list[list[Any]]]:
        """The tasks that deal each partition's records, and for each bucket those of its shares."""
        count = len(self._futures)
        dealt = _step(graph, "deal", _dealt, self._futures, [buckets] * count)
        return dealt, [
            _step(graph, "share", Shuffled.share, dealt, [k] * count) for k in range(buckets)
        ]

    def __iter__(self) -> Iterator[Part]:
        for future in self._futures:
            with without_quoting_rows("see the workers' logs"):
                parts = future.result().parts
            yield from parts

    def close(self) -> None:
        futures, self._futures = self._futures, []
        for future in futures:
            future.release()
