"""Batches that stay in memory while they are few, and go to a temporary file beyond that.

What is written is as sensitive as the table. The file is readable by its owner alone and has no
name, so the operating system frees it however the process ends. Where a batch is kept changes no
result. Guarded by tests/data/storage/test_spill.py.
"""

import contextlib
import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, Self

from hushfit._data.storage.partitions import Part, Partitions, Result, add_up, in_threads, quietly
from hushfit._data.storage.shuffle import (
    BucketValues,
    Settle,
    bucket_count,
    built_from,
    deal,
    settle_together,
    size_in_records,
)
from hushfit._utils.arrays import Array, Floats
from hushfit.exceptions import HushfitError, InputError

MEMORY_BYTES = 128 * 2**20  # that each set of batches keeps before it spills

_ALIGNMENT = 64


def chosen_folder(folder: str | None = None) -> str | None:
    """Refuse a folder that cannot serve: `tempfile` would pick another, perhaps a less safe one."""
    folder = folder or os.environ.get("TMPDIR") or None
    if folder and not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(
            f"{folder} is no folder that can hold temporary files; create it, or name another "
            "with --spill-dir or TMPDIR"
        )
    return folder


def flattened(value: object) -> list[memoryview]:
    """A pickle, then the memory of each array in it, which is not copied."""
    arrays: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return [memoryview(outline), *(array.raw() for array in arrays)]


class _Extent(NamedTuple):
    start: int
    room: int
    spans: list[slice]


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


class _SpillFile:
    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._end = 0

    def write(self, buffers: list[memoryview], over: _Extent | None = None) -> _Extent:
        spans, size = [], 0
        for buffer in buffers:
            spans.append(slice(size, size + len(buffer)))
            size = _rounded_up(spans[-1].stop, _ALIGNMENT)
        with self._lock:
            if over is None or over.room < size:
                over = _Extent(self._end, _rounded_up(size, mmap.ALLOCATIONGRANULARITY), [])
                self._end += over.room
            try:
                file = self._opened()
                file.seek(over.start)
                for buffer in buffers:
                    _write_all(file, buffer)
                    _write_all(file, memoryview(bytes(-len(buffer) % _ALIGNMENT)))
            except OSError as error:
                place = self._folder or "the temporary folder"
                raise HushfitError(
                    f"the rows cannot be kept in {place} ({error.strerror}); free some disk space, "
                    "or name another folder with --spill-dir or TMPDIR"
                ) from None
        return over._replace(spans=spans)

    def _opened(self) -> IO[bytes]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0, prefix="hushfit", dir=self._folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return self._file

    def read(self, extent: _Extent, *, copy: bool = False) -> Any:
        """Mapped, so that only the arrays that a task touches are read, and none stays resident."""
        size = extent.spans[-1].stop
        with self._lock:
            descriptor = self._opened().fileno()
            mapped = mmap.mmap(descriptor, size, access=mmap.ACCESS_COPY, offset=extent.start)
        view = memoryview(bytearray(mapped) if copy else mapped)
        outline, *arrays = (view[span] for span in extent.spans)
        return pickle.loads(outline, buffers=arrays)

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                self._file.close()


def _write_all(file: IO[bytes], buffer: memoryview) -> None:
    while len(buffer):
        buffer = buffer[file.write(buffer) :]


class Spilled(Partitions[Part]):
    """`Partitions`, filled by `put` from any thread."""

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder
        self._file = _SpillFile(folder)
        self._lock = threading.Lock()
        self._room = MEMORY_BYTES
        self._kept: dict[int, Part] = {}
        self._extents: dict[int, _Extent] = {}
        self._caches: dict[int, _Extent] = {}

    def put(self, number: int, part: Part) -> None:
        buffers = flattened(part)
        with self._lock:
            self._room -= sum(map(len, buffers))
            fits = self._room >= 0
        if fits:
            self._kept[number] = part
        else:
            self._extents[number] = self._file.write(buffers)

    @contextlib.contextmanager
    def filling(self) -> Iterator["Spilled[Part]"]:
        """Let go of the batches at once if the rest cannot be made."""
        try:
            yield self
        except BaseException:
            self.close()
            raise

    def _numbers(self) -> list[int]:
        return sorted([*self._kept, *self._extents])

    def _get(self, number: int, *, copy: bool = False) -> Part:
        if number in self._kept:
            return self._kept[number]
        part: Part = self._file.read(self._extents[number], copy=copy)
        return part

    def _run(self, task: Callable[[Part, int], Result], number: int) -> Result:
        part = self._get(number)
        cache = getattr(part, "cache", None)
        if cache is None or number in self._kept:
            return quietly(task, part, number)
        # What a task leaves in a batch's cache is stored too. It is read as a copy, because its
        # place in the file is used again.
        if number in self._caches:
            cache.clear()
            cache.update(self._file.read(self._caches[number], copy=True))
        known = set(cache)
        result = quietly(task, part, number)
        if set(cache) != known:
            self._caches[number] = self._file.write(flattened(cache), self._caches.get(number))
        return result

    def map(self, task: Callable[[Part, int], Result]) -> "Spilled[Result]":
        numbers = self._numbers()
        results: Spilled[Result] = Spilled(self._folder)

        def fill(run: range) -> None:
            for number in numbers[run.start : run.stop]:
                results.put(number, self._run(task, number))

        with results.filling():
            in_threads(fill, len(numbers))
        return results

    def joined(self, other: Self, task: Callable[[Part, Any], Result]) -> "Spilled[Result]":
        return self.map(lambda part, number: task(part, other._get(number)))

    def total(self, task: Callable[[Part, int], Result]) -> Result:
        numbers = self._numbers()
        return add_up(
            in_threads(lambda run: add_up(self._run(task, numbers[k]) for k in run), len(numbers))
        )

    def by_key(
        self,
        describe: Callable[[Part, int], Array],
        settle: Settle,
        attach: Callable[[Part, Floats], Result],
    ) -> Partitions[Result]:
        with contextlib.ExitStack() as stack:
            stack.callback(self.close)
            records = stack.enter_context(contextlib.closing(self.map(describe)))
            buckets = bucket_count(records.total(lambda some, _: len(some)))
            dealt = records.map(lambda some, _: deal(some, buckets))
            stack.callback(dealt.close)
            records.close()
            settled: Spilled[BucketValues] = Spilled(self._folder)
            stack.callback(settled.close)
            numbers = self._numbers()
            for bucket in range(buckets):
                shares = [dealt._get(number).share(bucket) for number in numbers]
                settled.put(bucket, settle_together(settle, shares))
            places = {number: place for place, number in enumerate(numbers)}

            def attached(part: Part, number: int) -> Result:
                values = [settled._get(k).share(places[number]) for k in range(buckets)]
                return attach(part, dealt._get(number).restored(values))

            return self.map(attached)

    def regrouped(self: "Spilled[Any]", build: Callable[[Array], Result]) -> Partitions[Result]:
        with contextlib.closing(self):
            buckets = bucket_count(self.total(size_in_records))
            dealt = self.map(lambda some, _: deal(some, buckets))
        results: Spilled[Result] = Spilled(self._folder)
        with contextlib.closing(dealt), results.filling():
            for bucket in range(buckets):
                shares = [dealt._get(number).share(bucket) for number in dealt._numbers()]
                results.put(bucket, built_from(build, shares))
        return results

    def __iter__(self) -> Iterator[Part]:
        # Copies, since each mapping that the caller kept would hold a file descriptor.
        return (self._get(number, copy=True) for number in self._numbers())

    def close(self) -> None:
        self._kept, self._extents, self._caches = {}, {}, {}
        self._file.close()
