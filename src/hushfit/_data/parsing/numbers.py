"""The grammar of numbers, stated on shapes: lower case, with every digit written as 1."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushfit._data.parsing.text import pack, unpack
from hushfit._schema.text import CellType
from hushfit._utils.arrays import Array, Floats

Mark = Literal[".", ","]

_SPACES = " \xa0\u2009\u202f"
_GROUPERS = _SPACES + "'\u2019"
_MINUS = "-\u2212\u2013"
_DASHES = "-\u2013\u2014"
_CURRENCY = r"(?:[$€£¥₹₩₽₺₪₫฿₦₱]|(?:us|[acr])\$|usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|kr\.?)"
_GAP = f"[{_SPACES}]*"
NUMBER_PATTERN = (
    f"(?P<before>'?(?:[{_MINUS}+(]{_GAP})?(?:{_CURRENCY}{_GAP}(?:[{_MINUS}+(]{_GAP})?)?)"
    f"(?P<body>[.,]?1(?:[1.,{_GROUPERS}]*1)?\\.?)(?P<exponent>e[-+\u2212]?1{{1,3}})?"
    f"(?P<after>\\)?(?:{_GAP}(?:%|{_CURRENCY}))?[-)]?)"
)
# Excel's accounting format writes zero as a dash beside the currency. A dash alone is missing.
ZERO_PATTERN = (
    f"(?P<before>(?:{_CURRENCY}{_GAP})?)(?P<body>[{_DASHES}])(?P<exponent>)"
    f"(?P<after>(?:{_GAP}{_CURRENCY})?)"
)
_NUMBER, _ZERO = re.compile(NUMBER_PATTERN), re.compile(ZERO_PATTERN)
_PLAIN = re.compile(r"-?1+(\.1+)?(e[-+]?1{1,3})?")
_UNGROUPED = {".": re.compile(r"1*\.?1*"), ",": re.compile(r"1*,?1*")}
_GROUPED = {
    ".": re.compile(rf"(1{{1,3}}([,{_GROUPERS}])111(\2(111))*|11?(,11)+,111)(\.1*)?"),
    ",": re.compile(rf"1{{1,3}}([.{_GROUPERS}])111(\1(111))*(,1+)?"),
}
_DROP, _COPY = 0, 1


class NumberShape(NamedTuple):
    """How to read every number of one shape."""

    shape: str
    match: re.Match[str]
    form: CellType
    form_after_zero: CellType  # thousands never start with a zero, so 0.123 is not ambiguous
    first_digit: int  # in bytes
    negative: bool

    @property
    def may_overflow(self) -> bool:
        return len(self.shape) > 200 or (self.match["exponent"] or "").endswith("111")

    def template(self, mark: Mark) -> bytes:
        """For each byte of the cell: drop it, copy it, or the byte to write in its place."""
        copy, drop = chr(_COPY), chr(_DROP)
        written = {"1": copy, mark: "."}
        written |= {dash: "0".ljust(len(dash.encode()), drop) for dash in _DASHES}
        parts = [drop * self.first_digit]
        parts += [written.get(c, drop * len(c.encode())) for c in self.match["body"]]
        exponent = self.match["exponent"] or ""
        parts.append(exponent.replace("1", copy).replace("\u2212", "-" + 2 * drop))
        parts.append(drop * len(self.match["after"].encode()))
        return "".join(parts).encode()


def _form(point: bool, comma: bool, body: str) -> CellType:
    if point and comma:
        return CellType.NUMBER_EITHER if "." in body or "," in body else CellType.NUMBER
    return CellType.NUMBER_POINT if point else CellType.NUMBER_COMMA if comma else CellType.WORD


def number_shape(shape: str) -> NumberShape | None:
    if (zero := _ZERO.fullmatch(shape)) and len(shape) > 1:
        first = len(zero["before"].encode())
        return NumberShape(shape, zero, CellType.NUMBER, CellType.NUMBER, first, False)
    match = _NUMBER.fullmatch(shape)
    if match is None:
        return None
    before, body, exponent, after = match.groups()
    affixes = before + after
    minuses = sum(affixes.count(sign) for sign in _MINUS + "(") if affixes else 0
    if (
        minuses + ("+" in affixes) > 1
        or affixes.count("(") != affixes.count(")")
        or (exponent and "%" in after)
    ):
        return None
    point, comma = (bool(_UNGROUPED[mark].fullmatch(body)) for mark in ".,")
    form = after_zero = _form(point, comma, body)
    if not exponent:
        point = point or bool(_GROUPED["."].fullmatch(body))
        comma = comma or bool(_GROUPED[","].fullmatch(body))
        form = _form(point, comma, body)
    return NumberShape(shape, match, form, after_zero, len(before.encode()), minuses == 1)


def read_numbers(words: pa.Array, codes: Array, shapes: list[NumberShape], mark: Mark) -> Floats:
    """The values of words that are all readable under `mark`; `codes` index their shapes."""
    plain = np.array(
        [bool(_PLAIN.fullmatch(s.shape)) and (mark == "." or "." not in s.shape) for s in shapes]
    )[codes]
    if plain.all():
        return _cast(words)
    values = np.empty(len(words))
    values[plain] = _cast(words.filter(pa.array(plain)))
    values[~plain] = _rewrite(words.filter(pa.array(~plain)), codes[~plain], shapes, mark)
    return values


def _cast(words: pa.Array) -> Floats:
    values: Floats = words.cast(pa.float64()).to_numpy()
    return values


def _rewrite(words: pa.Array, codes: Array, shapes: list[NumberShape], mark: Mark) -> Floats:
    """Spell each word as a plain number first, so that it is rounded once."""
    templates = [shape.template(mark) for shape in shapes]
    actions, _ = unpack(pa.array(templates, pa.large_binary()).take(pa.array(codes)))
    kept = np.where(actions == _COPY, unpack(words)[0], actions)[actions != _DROP]
    lengths = np.array([len(template) - template.count(_DROP) for template in templates])
    spelled = pack(kept, np.concatenate([[0], np.cumsum(lengths[codes])]))
    scales = ["e-2" if "%" in shape.shape else "" for shape in shapes]
    if any(scales):
        endings = pa.array(scales, spelled.type).take(pa.array(codes))
        spelled = pc.binary_join_element_wise(spelled, endings, pa.scalar("", spelled.type))
    signs = np.array([-1.0 if shape.negative else 1.0 for shape in shapes])
    values: Floats = _cast(spelled) * signs[codes]
    return values
