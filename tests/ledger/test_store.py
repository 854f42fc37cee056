import errno
import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath

import pytest

from hushfit import LedgerError
from hushfit._ledger import Ledger, store

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(params=[1, 2])
def sample(request, path):
    return shutil.copyfile(Path(__file__).with_name(f"format-{request.param}.ledger"), path)


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


def version(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def assert_refused(path, ledger, words):
    before = path.read_bytes()
    for use in (
        lambda: Ledger(path),
        lambda: Ledger(path, epsilon=3, delta=1e-5),
        lambda: ledger.charge(0.1, 0, neighbors="add_remove"),
    ):
        with pytest.raises(LedgerError, match=words):
            use()
    assert path.read_bytes() == before


@pytest.mark.parametrize("sample", [1], indirect=True)
def test_format_1_opens_and_goes_on(sample, takes):
    ledger = Ledger(sample, epsilon=3, delta=1e-5)
    assert [entry.purpose for entry in ledger.entries()] == ["first fit", "évaluation"]
    assert ledger.left == pytest.approx((1.9, 2e-6))
    assert sum(takes(ledger, 1, 1e-6, True) for _ in range(9)) == 7
    assert version(sample) == 1


@pytest.mark.parametrize("sample", [2], indirect=True)
def test_format_2_opens_and_goes_on(sample, takes):
    ledger = Ledger(sample, epsilon=3, delta=1e-5)
    assert [entry.purpose for entry in ledger.entries()] == ["first fit", "évaluation"]
    assert ledger.spent == pytest.approx((1.099096, 2.8729e-6))
    assert ledger.left == pytest.approx((1.9, 7.1271e-6))
    assert sum(takes(ledger, 1, 1e-6, True) for _ in range(9)) == 6


def test_a_new_ledger_has_a_format_that_the_first_release_refuses_as_newer(path):
    Ledger(path, epsilon=1, rule="sum")
    assert version(path) == 2


@pytest.mark.parametrize("sample", [2], indirect=True)
def test_a_label_is_kept_and_sealed(sample, takes):
    ledger = Ledger(sample)
    with store._transaction(sample, writing=True) as database:
        database.execute("UPDATE charges SET label = 'Table 2' WHERE number = 1")
        store._reseal(database)
    assert takes(ledger, 0.1, 0)
    assert b"Table 2" in sample.read_bytes()
    execute(sample, "UPDATE charges SET label = NULL")
    assert_refused(sample, ledger, "damaged")


@pytest.mark.parametrize(
    ("name", "uri"),
    [
        (r"\\server\share\a b#.db", "file:////server/share/a%20b%23.db?mode=rw"),
        (r"C:\data\é.db", "file:///C:/data/%C3%A9.db?mode=rw"),
    ],
)
def test_a_windows_path_has_no_authority(name, uri):
    assert store.existing_file_uri(PureWindowsPath(name)) == uri


@pytest.mark.skipif(os.name == "nt", reason="two slashes name a local file on POSIX only")
def test_sqlite_opens_a_path_shaped_like_a_windows_share(sample):
    share = PureWindowsPath(f"/{sample}")
    assert share.drive.startswith("\\\\")
    assert store.read(share) == store.read(sample)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:50],
        lambda content: content[:2048],
        lambda content: content[:-1],
        lambda content: b"age,income\n" * 200,
        lambda content: content.replace(b"first fit", b"first \xff\xfe\xfd"),
        lambda content: content.replace(b"CREATE TABLE seal", b"CREATE \xffABLE seal"),
    ],
)
def test_damaged_bytes_are_refused(sample, damage):
    ledger = Ledger(sample)
    sample.write_bytes(damage(sample.read_bytes()))
    assert_refused(sample, ledger, "damaged")


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM charges WHERE number = 2",
        "DELETE FROM charges",
        "UPDATE charges SET epsilon = 0.01",
        "UPDATE charges SET mu = x'00'",
        "UPDATE terms SET epsilon = 30",
        "UPDATE {pricing} SET mu = 9",
        "DELETE FROM {pricing}",
        "PRAGMA user_version = {other}",
        "DELETE FROM seal",
        "DROP TABLE charges",
        "PRAGMA application_id = 0",
    ],
)
def test_edits_are_refused(sample, statement):
    ledger = Ledger(sample)
    pricing, other = ("split", 2) if version(sample) == 1 else ("prices", 1)
    execute(sample, statement.format(pricing=pricing, other=other))
    assert_refused(sample, ledger, "damaged")


@pytest.mark.parametrize("sample", [pytest.param(1, marks=pytest.mark.long), 2], indirect=True)
def test_a_flipped_byte_is_refused_or_harmless(sample):
    content, expected = sample.read_bytes(), store.read(sample)
    for at in (at for at, byte in enumerate(content) if byte or at < 100):
        sample.write_bytes(content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :])
        with suppress(LedgerError):
            assert store.read(sample) == expected


def test_a_newer_format_is_refused(sample):
    ledger = Ledger(sample)
    execute(sample, "PRAGMA user_version = 3")
    assert_refused(sample, ledger, "upgrade hushfit")


def test_a_lock_that_is_never_released_is_not_called_damage(sample, monkeypatch, takes):
    monkeypatch.setattr(store, "_LOCK_SECONDS", 0.01)
    ledger = Ledger(sample)
    with closing(sqlite3.connect(sample, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        with pytest.raises(LedgerError, match="locked"):
            takes(ledger, 0.1, 0)


def test_places_where_no_ledger_can_be(tmp_path):
    with pytest.raises(LedgerError, match="folder exists"):
        Ledger(tmp_path / "missing" / "budget.db", epsilon=1)
    with pytest.raises(LedgerError, match="that it is a file"):
        Ledger(tmp_path, epsilon=1)
    (tmp_path / "gone.db-journal").touch()
    with pytest.raises(LedgerError, match="ledger that is gone"):
        Ledger(tmp_path / "gone.db", epsilon=1)


def test_creation_needs_no_hard_links(path, monkeypatch, takes):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links")

    monkeypatch.setattr(os, "link", refuse)
    assert takes(Ledger(path, epsilon=1), 1, 0)
    assert list(path.parent.iterdir()) == [path]


@forks
def test_eight_processes_race_to_create_and_to_spend(path, takes, exit_codes):
    start = multiprocessing.get_context("fork").Barrier(8)

    def work():
        start.wait(60)
        ledger = Ledger(path, epsilon=3)
        os._exit(100 + sum(takes(ledger, 0.1, 0) for _ in range(8)))

    accepted = [code - 100 for code in exit_codes(work, 8)]
    assert min(accepted) >= 0
    assert sum(accepted) == len(Ledger(path).entries()) == 30
    assert list(path.parent.iterdir()) == [path]


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


@forks
def test_a_kill_after_a_charge_refunds_nothing(path, takes, exit_codes):
    ledger = Ledger(path, epsilon=1.2, delta=1e-5)
    assert exit_codes(lambda: die(takes(ledger, 1, 1e-6, True)), 1) == [-signal.SIGKILL]
    assert ledger.spent == (1, 1e-6)
    assert not takes(ledger, 1, 1e-6, True)


@forks
def test_a_kill_in_the_middle_of_a_charge_leaves_the_ledger_whole(sample, takes, exit_codes):
    ledger = Ledger(sample)

    def work():
        store._reseal = die
        takes(ledger, 1, 0)

    assert exit_codes(work, 1) == [-signal.SIGKILL]
    assert len(ledger.entries()) == 2
    assert takes(ledger, 1, 0)
