"""Keep text from a table as text when it reaches a terminal, and outlive one that closes."""

import contextlib
import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO, cast

OUTPUT_CLOSED = 141  # the exit status that a shell gives after SIGPIPE


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise move the cursor or add lines."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def discard_output(stream: TextIO) -> None:
    """Send what is left of a broken stream nowhere, so that the flush at exit stays quiet."""
    with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class ForgivingStream:
    """A text stream that keeps its first write error as `fault`, and then drops what it gets."""

    def __init__(self, stream: TextIO, fault: OSError | None = None) -> None:
        self._stream, self.fault = stream, fault

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if self.fault is None:
            try:
                self._stream.write(text)
                self._stream.flush()
            except OSError as error:
                self.fault = error
                discard_output(self._stream)
        return len(text)

    def flush(self) -> None:
        """Every write is flushed already."""


@contextlib.contextmanager
def outliving_the_terminal() -> Iterator[ForgivingStream]:
    """Neither a hangup nor a failed write ends the block. It is given standard output."""
    with contextlib.ExitStack() as stack:
        if hasattr(signal, "SIGHUP") and threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
            stack.callback(signal.signal, signal.SIGHUP, before or signal.SIG_DFL)

        def forgiving(stream: TextIO | None) -> ForgivingStream:
            if stream is not None:
                return ForgivingStream(stream)
            closed = OSError(errno.EBADF, os.strerror(errno.EBADF))
            return ForgivingStream(stack.enter_context(open(os.devnull, "w")), closed)

        output, errors = forgiving(sys.stdout), forgiving(sys.stderr)
        stack.enter_context(contextlib.redirect_stdout(cast("TextIO", output)))
        stack.enter_context(contextlib.redirect_stderr(cast("TextIO", errors)))
        yield output


def output_lost(fault: OSError, what: str, place: object) -> int:
    """Say where a charged result is, now that standard output has failed. Gives the exit status."""
    message = f"standard output failed ({fault.strerror}); the {what} is in {place}"
    print(f"warning: {printable(message)}", file=sys.stderr)
    return OUTPUT_CLOSED
