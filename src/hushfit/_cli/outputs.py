"""Where a command may write, and where a charged result goes when it cannot be written there."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from hushfit._utils.atomic import write_atomically
from hushfit._utils.outputs import PICTURE, OutputKind, check_replaceable
from hushfit.exceptions import InputError


def check_output(
    flag: str, path: str | os.PathLike[str], kind: OutputKind | None, *inputs: str | None
) -> None:
    """Refuse an output that would do harm or cannot be written. With no `kind`, it must be new."""
    out = Path(os.path.realpath(path))
    if kind is not None:
        check_replaceable(path, kind)
    elif os.path.lexists(path):
        raise InputError(f"{path} exists; remove it, or choose another name")
    for source in filter(os.path.exists, filter(None, inputs)):
        if out.exists() and out.samefile(source):
            raise InputError(f"{flag} would overwrite {source}; choose another name")
        if _is_inside(out, source) and not _may_stand_among_parts(out, kind):
            raise InputError(f"{flag} {path} is inside the table {source}; choose another folder")
    try:
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise InputError(
            f"{flag} {path} cannot be written ({error.strerror}); name a folder that takes files, "
            "or create it"
        ) from None


def _is_inside(path: Path, folder: str) -> bool:
    parents = filter(Path.is_dir, path.parents)
    return os.path.isdir(folder) and any(parent.samefile(folder) for parent in parents)


def _may_stand_among_parts(out: Path, kind: OutputKind | None) -> bool:
    """A folder's reader skips .json files, and would take most others for parts of the table."""
    is_ours = not out.exists() or (kind is not None and kind.holds(out))
    return is_ours and out.suffix.lower() == ".json"


def prepare_plot(path: str | os.PathLike[str]) -> None:
    check_output("--plot", path, PICTURE)
    try:
        tempfile.gettempdir()
    except FileNotFoundError:  # Matplotlib does not start without some folder to write to
        tempfile.tempdir = os.path.dirname(os.path.realpath(path))


def save_elsewhere(what: str, content: bytes, data: str) -> Path | None:
    """A new file in the current, the home or the temporary folder, outside the table `data`."""
    name = f"hushfit-{what}-{secrets.token_hex(4)}.json"
    for folder in (Path.cwd, Path.home, tempfile.gettempdir):
        with contextlib.suppress(OSError, RuntimeError):  # the latter if there is no home
            path = Path(os.path.realpath(folder()), name)
            if not _is_inside(path, data):
                write_atomically(path, content)
                return path
    return None
