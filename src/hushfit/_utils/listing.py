"""A titled table of text, for the terminal and for HTML alike."""

import re
from typing import NamedTuple

_FORMULA_START = re.compile(r"[\t\r\n]|[\s\0\ufeff]*[-+=@\uff0b\uff0d\uff1d\uff20]")
_HARMLESS = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?%?|[-+]+")


class Listing(NamedTuple):
    title: str
    headings: tuple[str, ...]
    lines: list[tuple[str, ...]]


def plain(text: str) -> str:
    """With control characters spelled out, since they could move a cursor or reorder a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA_START.match(text) and not _HARMLESS.fullmatch(text) else text
