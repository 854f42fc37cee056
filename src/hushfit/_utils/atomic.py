"""Write a file whole or not at all."""

import contextlib
import os
import secrets
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes, *, secret: bool = False) -> None:
    """Replace `path` in one step, so that a crash leaves the old file or the new one."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:64]}.{secrets.token_hex(6)}.tmp")
    mode = 0o600 if secret else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """So that the new name outlasts a power cut. Windows and some shares have no such call."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
