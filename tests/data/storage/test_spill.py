import errno
import io
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from hushfit._cli.main import main
from hushfit._data.storage import spill
from hushfit._utils.progress import listening

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds open files in /proc")

WAITS_WHILE_SPILLED = """
import sys
from hushfit._cli.main import main
from hushfit._core import curator
from hushfit._data.storage import spill
spill.MEMORY_BYTES = 0
curator.Curator.encode = lambda *_: (print("spilled", flush=True), sys.stdin.read())
main(sys.argv[1:])
"""


def open_in(folder, process="self"):
    links = Path(f"/proc/{process}/fd").iterdir()
    return [link for link in links if os.path.realpath(link).startswith(f"{folder}/")]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "spill").mkdir()
    return tmp_path / "spill"


@pytest.fixture
def command(frame, tmp_path, folder, always_spill):
    frame.to_csv(tmp_path / "table.csv", index=False)
    files = [tmp_path / "table.csv", "--out", tmp_path / "model.json", "--spill-dir", folder]
    return ["fit", *map(str, files), "--target", "outcome", "--epsilon", "1", "--seed", "0"]


def test_spill_files_are_owner_only_nameless_and_closed_after_success(command, folder):
    seen = []
    mask = os.umask(0)
    try:
        with pytest.MonkeyPatch.context() as patch:
            look = lambda _: seen.extend(link.stat() for link in open_in(folder))  # noqa: E731
            patch.setattr("hushfit._cli.display.listening", lambda _: listening(look))
            assert main(command) == 0
    finally:
        os.umask(mask)
    assert len({file.st_ino for file in seen}) >= 2  # raw cells, and encoded rows
    assert {(stat.S_IMODE(file.st_mode), file.st_nlink) for file in seen} == {(0o600, 0)}
    assert open_in(folder) == list(folder.iterdir()) == []


def test_a_failure_leaves_no_spill_file(command, folder, monkeypatch):
    def interrupt(*_):
        assert open_in(folder)
        raise KeyboardInterrupt

    monkeypatch.setattr("hushfit._core.curator.Curator.enter_last_stage", interrupt)
    assert main(command) == 130
    assert open_in(folder) == list(folder.iterdir()) == []


def test_a_kill_leaves_no_spill_file(command, folder):
    arguments = [sys.executable, "-c", WAITS_WHILE_SPILLED, *command]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"spilled\n"
        assert open_in(folder, child.pid)
        child.kill()
        assert child.wait() == -signal.SIGKILL
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("files_that_fit", [0, 1])
def test_a_full_disk_is_a_clear_error(command, folder, monkeypatch, capsys, files_that_fit):
    class Full(io.FileIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    real, made = spill.tempfile.TemporaryFile, []

    def temporary_file(**options):
        if str(options["dir"]) != str(folder):  # the command's check that --out can be written
            return real(**options)
        fits = len(made) < files_that_fit
        made.append(real(**options) if fits else Full(folder.parent / "full", "w+"))
        return made[-1]

    monkeypatch.setattr(spill.tempfile, "TemporaryFile", temporary_file)
    assert main(command) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert all(part in message for part in (str(folder), "No space left", "--spill-dir"))
    assert [file.closed for file in made] == [True] * (files_that_fit + 1)
    assert not (folder.parent / "model.json").exists()


def test_a_missing_folder_is_refused_before_the_charge(command, folder, capsys):
    folder.rmdir()
    assert main(command) == 1
    assert capsys.readouterr().err.startswith(f"error: {folder} is no folder")
