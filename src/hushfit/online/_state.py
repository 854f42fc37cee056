"""All that a stream needs to go on, and the secret, versioned file that holds it."""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from hushfit._core.mechanisms.tree import Tree
from hushfit._ledger.store import existing_file_uri
from hushfit._model.model import Model
from hushfit._utils.validation import Neighbors
from hushfit.exceptions import InputError, StateError
from hushfit.online._phases import Phase

FORMAT_VERSION = (
    2  # which added missing codes and phases; a state with neither is written as version 1
)

_LOCK_SECONDS = 30
_CREATE = "CREATE TABLE IF NOT EXISTS hushfit_stream (version, checksum, content)"
_INSERT_FIRST = (
    "INSERT INTO hushfit_stream SELECT ?, ?, ? WHERE NOT EXISTS (SELECT * FROM hushfit_stream)"
)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    role: Literal["classes", "number"]
    horizon: int
    epsilon: float
    delta: float
    neighbors: Neighbors
    fit_intercept: bool
    radius: float | None
    regularization: float | None
    clip: float | None
    average: bool


class Position(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where the optimiser stands. It follows from released values."""

    weights: list[float]
    unprojected: list[float]
    published: list[float]
    total: list[float]  # the noisy sum of the gradients so far
    deviation: float = 0.0  # the most noise that such a sum has had
    rows: float = 0.0


class State(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The trees are secret. `counts` is None where the sizes of the batches are public."""

    settings: Settings
    model: Model
    position: Position
    gradients: Tree
    counts: Tree | None
    phase: Phase | msgspec.UnsetType = msgspec.UNSET

    @property
    def batches(self) -> int:
        return self.gradients.leaves + (self.phase.batches if self.phase else 0)


def refuse_unwritable(names: Sequence[str]) -> None:
    try:
        msgspec.json.encode(list(names))
    except UnicodeEncodeError as error:
        raise InputError(f"a state cannot hold the name {error.object!r}; rename it") from None


class StateFile:
    """One SQLite row, which is replaced only by a learner that has seen its latest content.

    Each change is one locked transaction, on disk before it returns. A file of no bytes holds no
    stream, and is all that a kill during the first batch leaves.
    """

    def __init__(self, path: object) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"state must be the path of a file, like 'secret.db', not {path!r}")
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self._reservation: sqlite3.Connection | None = None

    def _unusable(self, cause: object) -> StateError:
        return StateError(
            f"the state {self.path} cannot be used ({cause}); check its path, rights and disk"
        )

    def _taken(self) -> StateError:
        return StateError(
            f"{self.path} exists; go on with hushfit.online.resume, whose batches_ says which "
            "batch is next, or name another file"
        )

    def _close_to_others(self) -> None:
        """Before any write, since SQLite gives its journal the rights of the file."""
        try:
            if self.path.stat().st_mode & 0o077:
                self.path.chmod(0o600)
        except OSError as error:
            raise self._unusable(error) from None

    @contextlib.contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[sqlite3.Connection]:
        """It is undone unless the block commits."""
        try:
            if self._reservation is not None:
                yield self._reservation
                return
            uri = existing_file_uri(self.path)
            link = sqlite3.connect(uri, uri=True, timeout=_LOCK_SECONDS, isolation_level=None)
            with contextlib.closing(link):
                # A commit is the removal of the journal, which only EXTRA waits for.
                link.execute("PRAGMA synchronous = EXTRA")
                link.execute("PRAGMA fullfsync = ON")
                # Otherwise held rows could stay in the file's free pages once they are dropped.
                link.execute("PRAGMA secure_delete = ON")
                link.execute("BEGIN EXCLUSIVE" if writing else "BEGIN")
                yield link
        except sqlite3.Error as error:
            raise self._unusable(error) from None

    @contextlib.contextmanager
    def reserved(self) -> Iterator[None]:
        """Lock a new or empty file until the first `advance`, so that no rival is charged."""
        try:
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            # With a journal, the content may be a first batch that SQLite is about to undo.
            if self.path.stat().st_size and not os.path.exists(f"{self.path}-journal"):
                raise self._taken() from None
        with self._transaction(writing=True) as link:
            if self.path.stat().st_size or not self.path.is_file():
                raise self._taken()
            try:
                self._close_to_others()
                link.execute(_CREATE)  # fails now, not after the charge, if nothing can be written
                self._reservation = link
                yield
            except BaseException:
                if link.in_transaction:
                    with contextlib.suppress(OSError):
                        self.path.unlink()
                raise
            finally:
                self._reservation = None

    def advance(self, seen: str, state: State) -> str:
        """Replace the content whose checksum is `seen`, or none if that is empty. Gives the new."""
        content = msgspec.json.encode(state)
        checksum = hashlib.sha256(content).hexdigest()
        with self._transaction(writing=True) as link:
            self._close_to_others()
            if seen:
                swap = "UPDATE hushfit_stream SET checksum = ?, content = ? WHERE checksum = ?"
                change = link.execute(swap, (checksum, content, seen))
            else:
                link.execute(_CREATE)
                is_plain = not (state.model.schema._has_missing_codes or state.phase)
                version = 1 if is_plain else FORMAT_VERSION
                change = link.execute(_INSERT_FIRST, (version, checksum, content))
            if change.rowcount != 1:
                raise StateError(
                    f"another learner, or an interrupted call, has gone on from {self.path}, so "
                    "this call changed nothing; resume from the file again, and see from its "
                    "batches_ which batch is next, since no row may be given twice"
                )
            link.execute("COMMIT")
        return checksum

    def read(self) -> tuple[State, str]:
        """The state and its checksum."""
        with self._transaction(writing=False) as link:
            is_empty = link.execute("PRAGMA page_count").fetchone() == (0,)
            row: Any = not is_empty and link.execute("SELECT * FROM hushfit_stream").fetchone()
        if row and isinstance(row[0], int) and row[0] > FORMAT_VERSION:
            raise StateError(f"{self.path} has format version {row[0]}; upgrade hushfit")
        with contextlib.suppress(ValueError, TypeError, msgspec.DecodeError):
            _, checksum, content = row
            if hashlib.sha256(content).hexdigest() == checksum:
                return msgspec.json.decode(content, type=State), checksum
        raise StateError(
            f"{self.path} is damaged or holds no batch; start a new stream, since an older copy "
            "would release the same rows twice"
        )
