"""A titled table of text, for the terminal and for HTML alike."""

from typing import NamedTuple


class Listing(NamedTuple):
    title: str
    headings: tuple[str, ...]
    lines: list[tuple[str, ...]]


def plain(text: str) -> str:
    """With control characters spelled out, since they could move a cursor or reorder a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
