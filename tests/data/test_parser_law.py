"""Fuzz the cell parser: parsing A followed by B equals parsing A, then parsing B."""

import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hushfit._data.parsing import parse_words
from hushfit._data.parsing.clocks import CLOCK_PATTERN
from hushfit._data.parsing.dates import DATE_PATTERN, in_nearest_century
from hushfit._data.parsing.numbers import NUMBER_PATTERN, ZERO_PATTERN
from hushfit._schema.text import PADDING

pytestmark = pytest.mark.filterwarnings("error")

SHAPES = st.one_of(
    st.from_regex(re.sub(r"\?P<\w+>", "", pattern), fullmatch=True)
    for pattern in (NUMBER_PATTERN, ZERO_PATTERN, DATE_PATTERN, CLOCK_PATTERN)
)
MANY_SHAPES = [b"a" * k for k in range(1, 250)]  # so many that Arrow sifts them first
SCRAPS = [
    *"019.,-+eE%$()/: '\u2212\uff11\uff0e\u202f€",
    *PADDING[:3],
    "e999",
    "9" * 310,
    "NA",
    "pm",
]


@st.composite
def near_values(draw):
    """A sentence of the parser's own grammar, with any digits, and perhaps one scrap put in."""
    shape = draw(SHAPES)
    word = "".join(draw(st.sampled_from("0011239")) if c == "1" else c for c in shape)
    place = draw(st.integers(0, len(word)))
    return word[:place] + draw(st.just("") | st.sampled_from(SCRAPS)) + word[place:]


WORDS = near_values() | st.text() | st.lists(st.sampled_from(SCRAPS), max_size=6).map("".join)
CELLS = st.lists(WORDS.map(str.encode) | st.binary() | st.none(), max_size=6)


def parsed(cells, dtype):
    found = parse_words(pa.array([b"before", *cells], pa.binary()).view(dtype)[1:])
    numbers = [*map(found.numbers, ".,"), *map(found.dates, (True, False))]
    short = np.zeros(len(cells), bool) if found.short_years is None else found.short_years
    numbers.append(in_nearest_century(np.where(short, numbers[-1], np.nan), -20_000, 0))
    assert not np.isinf(numbers).any()
    rows = zip(found.words.to_pylist(), found.forms, *numbers, strict=True)
    return [(found.words.type, repr(row)) for row in rows]


@pytest.mark.parametrize("examples", [25, pytest.param(1500, marks=pytest.mark.long)])
@pytest.mark.parametrize("dtype", [pa.string(), pa.binary()], ids=str)
def test_parsing_obeys_the_law(dtype, examples):
    @settings(max_examples=examples)
    @given(CELLS, CELLS)
    @example([b"Paris"], [b"New York", b"\xff"])
    def law(first, second):
        apart = parsed(first, dtype) + parsed(second, dtype)
        assert parsed(first + second, dtype) == apart
        assert parsed(first + second + MANY_SHAPES, dtype)[: len(apart)] == apart

    law()
