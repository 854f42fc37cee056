"""The SQLite file: atomic creation, checked reads and serialised, durable charges."""

import hashlib
import json
import os
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from hushfit._ledger.account import Account
from hushfit._ledger.records import Entry, Price, Split, Terms
from hushfit._ledger.rule import PricedAccount
from hushfit._ledger.rule_v1 import SplitAccount
from hushfit.exceptions import LedgerError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"hush")
_LOCK_SECONDS = 60.0
_TABLES = {1: ("terms", "split", "charges"), 2: ("terms", "prices", "charges")}

_SCHEMA = f"""
PRAGMA page_size = 1024;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE terms (id TEXT, epsilon REAL, delta REAL, rule TEXT);
CREATE TABLE prices (
    epsilon REAL, delta REAL, mu REAL, filter_mu REAL, filter_delta REAL, number INTEGER PRIMARY KEY
);
CREATE TABLE charges (
    time TEXT, epsilon REAL, delta REAL, mu REAL, extra_delta REAL,
    neighbors TEXT, unit TEXT, purpose TEXT, label TEXT, number INTEGER PRIMARY KEY
);
CREATE TABLE seal (sha256 TEXT);
"""


def _damaged(path: Path) -> LedgerError:
    return LedgerError(
        f"{path} is damaged or is not a hushfit ledger; restore a backup that holds every charge"
    )


def _explain(path: Path, error: sqlite3.Error) -> LedgerError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return LedgerError(f"another program keeps the ledger {path} locked; close it and retry")
    if code == sqlite3.SQLITE_CANTOPEN and not os.path.lexists(path):
        return LedgerError(
            f"there is no ledger at {path}; check the path, restore the file, "
            "or start a new budget with 'hushfit ledger create'"
        )
    if code in (
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_PERM,
        sqlite3.SQLITE_READONLY,
    ):
        return LedgerError(
            f"cannot use the ledger {path} ({error}); "
            "check that it is a file, the rights to it and its folder, and free space"
        )
    return _damaged(path)


def existing_file_uri(path: PurePath) -> str:
    """Opens the file and never creates it.

    SQLite refuses a host in the authority, where `as_uri` puts that of a Windows share. It takes
    the share as a path that starts with two slashes.
    """
    name = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{'' if name.startswith('/') else '/'}{name}?mode=rw"


@contextmanager
def _transaction(path: Path, *, writing: bool) -> Iterator[sqlite3.Connection]:
    """A connection for one transaction only, so that no thread or fork ever shares one."""
    try:
        with closing(
            sqlite3.connect(
                existing_file_uri(path), uri=True, timeout=_LOCK_SECONDS, isolation_level=None
            )
        ) as database:
            # A commit is the removal of the journal, and only EXTRA waits until that is on disk.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")
            database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise _explain(path, error) from None
    except UnicodeDecodeError:  # SQLite's own message quoted the damaged bytes
        raise _damaged(path) from None


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _tables(database: sqlite3.Connection) -> list[list[Any]]:
    return [
        database.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        for table in _TABLES[_version(database)]
    ]


def _digest(tables: list[list[Any]]) -> str:
    return hashlib.sha256(json.dumps(tables, default=list).encode()).hexdigest()


def _reseal(database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM seal")
    database.execute("INSERT INTO seal VALUES (?)", (_digest(_tables(database)),))


def _load(database: sqlite3.Connection, path: Path, expected: Terms | None) -> Account:
    (application,) = database.execute("PRAGMA application_id").fetchone()
    version = _version(database)
    if application != _APPLICATION_ID or version < 1:
        raise _damaged(path)
    if version > FORMAT_VERSION:
        raise LedgerError(
            f"the ledger {path} has format {version}, newer than this release reads "
            f"({FORMAT_VERSION}); upgrade hushfit"
        )
    terms, pricing, charges = tables = _tables(database)
    if database.execute("SELECT sha256 FROM seal").fetchall() != [(_digest(tables),)]:
        raise _damaged(path)
    width = len(Entry._fields)
    entries = tuple(
        Entry(*row[:width])._labelled(row[width] if version > 1 else "") for row in charges
    )
    account: Account
    if version == 1:
        account = SplitAccount(Terms(*terms[0]), Split(*pricing[0]), entries)
    else:
        prices = tuple(Price(*row[:-1]) for row in pricing)
        account = PricedAccount(Terms(*terms[0]), entries, prices)
    if expected is not None and account.terms != expected:
        raise LedgerError(
            f"{path} was replaced by another ledger after it was opened; "
            "restore the original, or open the new one with Ledger(path)"
        )
    return account


def read(path: Path, expected: Terms | None = None) -> Account:
    with _transaction(path, writing=False) as database:
        return _load(database, path, expected)


def append(path: Path, expected: Terms, admit: Callable[[Account], Account]) -> None:
    """Store the charge that `admit` adds, under one lock. If it raises, nothing is written."""
    with _transaction(path, writing=True) as database:
        account = admit(_load(database, path, expected))
        entry = account.entries[-1]
        row = entry._asdict()
        if _version(database) == 1:  # which has no column for a label
            row["purpose"] = entry._described()
        else:
            row["label"] = entry.label or None
        marks = ", ".join(f":{name}" for name in row)
        database.execute(f"INSERT INTO charges ({', '.join(row)}) VALUES ({marks})", row)
        match account:
            case PricedAccount(prices=prices):
                database.execute("INSERT INTO prices VALUES (?, ?, ?, ?, ?, NULL)", prices[-1])
            case SplitAccount(split=split):
                database.execute(
                    "UPDATE split SET (sum_delta, gaussian_delta, extra_delta, mu) = (?, ?, ?, ?)",
                    split,
                )
        _reseal(database)


def create_if_absent(path: Path, terms: Terms) -> None:
    """Of several racing creators one wins, and nobody sees a half-written file."""
    had_journal = os.path.lexists(f"{path}-journal")
    if os.path.lexists(path):
        return
    if had_journal:  # SQLite would play it back into the new file
        raise LedgerError(
            f"{path}-journal belongs to a ledger that is gone; restore that, or use another path"
        )
    draft = path.with_name(f".ledger.{secrets.token_hex(8)}.tmp")
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as database:
            database.executescript(f"BEGIN; {_SCHEMA}")
            database.execute("INSERT INTO terms VALUES (?, ?, ?, ?)", terms)
            _reseal(database)
            database.execute("COMMIT")
        with suppress(FileExistsError):
            _publish(draft, path)
    except (sqlite3.Error, OSError) as error:
        raise LedgerError(
            f"cannot create the ledger {path} ({error}); "
            "check that its folder exists, its rights and free space"
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _publish(draft: Path, path: Path) -> None:
    """Unlike a rename, neither way can overwrite a rival's ledger."""
    try:
        os.link(draft, path)
    except FileExistsError:
        raise
    except OSError:  # no hard links here: a rival may find the file unfinished, and be refused
        with open(path, "xb") as stream:
            stream.write(draft.read_bytes())
