"""What a text cell can look like, and the key by which words match. No rows are read here."""

import enum
import re
import unicodedata

# White space, and the invisible characters that copying and pasting leaves behind.
PADDING = (
    "\0\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    "\u2008\u2009\u200a\u200b\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
)
# Ends a cell that was read as Windows-1252, so that a released name shows this at no charge. It is
# padding, which every match ignores, and it sorts before any letter.
NOT_UTF8 = "\0\u2060"
LIST_OF_CODES = re.compile(r"[0-9]{1,2}(([,;|] ?| )[0-9]{1,2})+")  # the answer to "tick any"
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")


class CellType(enum.IntEnum):
    """The form of one cell, judged without looking at any other."""

    MISSING = 0
    NUMBER = 1  # the same under either decimal mark: 12, 1e5
    NUMBER_POINT = 2  # readable only with a decimal point: 1.5, 1,234,567
    NUMBER_COMMA = 3  # readable only with a decimal comma: 1,5, 1.234.567
    NUMBER_EITHER = 4  # readable both ways, with different values: 1.234
    DATE = 5  # year first, or with a named month
    DATE_DAY_FIRST = 6
    DATE_MONTH_FIRST = 7
    DATE_EITHER = 8
    TRUE = 9
    FALSE = 10
    LETTER_T = 11  # true beside F, but a code beside N or Y
    LETTER_F = 12
    UNREADABLE = 13  # infinity, a spreadsheet's error value, an over-long cell
    WORD = 14


def normalize_name(word: str) -> str:
    """The key by which levels, labels and headers match despite case, padding and Unicode form."""
    if word.isascii():
        return " ".join(word.lower().strip(PADDING).split())
    caseless = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", word).casefold())
    return " ".join(caseless.translate(_STRAIGHT).strip(PADDING).split())


def not_utf8(what: str) -> str:
    return (
        f"{what} is not UTF-8, and was read as Windows-1252; confirm that with --encoding cp1252 "
        "(encoding= of read_table), or name the right code page, such as cp1250"
    )
