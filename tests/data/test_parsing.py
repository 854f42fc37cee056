import datetime
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit._data.parsing import parse_words
from hushfit._schema.text import CellType, normalize_name
from hushfit._utils.limits import MAX_CELL_LENGTH

pytestmark = pytest.mark.filterwarnings("error")
NAN = math.nan

NUMBERS = [
    ("12", CellType.NUMBER, 12, 12),
    (" +1E5\xa0", CellType.NUMBER, 1e5, 1e5),
    ("007", CellType.NUMBER, 7, 7),
    ("1 234\u202f567", CellType.WORD, NAN, NAN),
    ("1\u202f234\u202f567", CellType.NUMBER, 1234567, 1234567),
    ("\uff11\uff0e\uff15", CellType.NUMBER_POINT, 1.5, NAN),
    ("1.5", CellType.NUMBER_POINT, 1.5, NAN),
    (".5", CellType.NUMBER_POINT, 0.5, NAN),
    ("5.", CellType.NUMBER_POINT, 5, NAN),
    ("0.123", CellType.NUMBER_POINT, 0.123, NAN),
    ("1234.567", CellType.NUMBER_POINT, 1234.567, NAN),
    ("1.234e\u22122", CellType.NUMBER_POINT, 0.01234, NAN),
    ("1,234,567", CellType.NUMBER_POINT, 1234567, NAN),
    ("12,34,567.5", CellType.NUMBER_POINT, 1234567.5, NAN),
    ("CHF 1'234.50", CellType.NUMBER_POINT, 1234.5, NAN),
    ("($1,234.50)", CellType.NUMBER_POINT, -1234.5, NAN),
    ("$ (4.10)", CellType.NUMBER_POINT, -4.1, NAN),
    ("1.1%", CellType.NUMBER_POINT, 0.011, NAN),
    ("\u22120,123", CellType.NUMBER_COMMA, NAN, -0.123),
    ("1.234,5 €", CellType.NUMBER_COMMA, NAN, 1234.5),
    ("1,5E-03", CellType.NUMBER_COMMA, NAN, 0.0015),
    ("12,5-", CellType.NUMBER_COMMA, NAN, -12.5),
    ("1.234", CellType.NUMBER_EITHER, 1.234, 1234),
    ("-1,234", CellType.NUMBER_EITHER, -1234, -1.234),
    ("1e-999", CellType.NUMBER, 0, 0),
    ("1e999", CellType.WORD, NAN, NAN),
    ("1,5e999", CellType.WORD, NAN, NAN),
    ("9" * 350, CellType.WORD, NAN, NAN),
]
OTHERS = {
    CellType.MISSING: [None, "", "  ", "NA", "n/a", "NaN", "NULL", "?", "-", ".", "#N/A", "\\N"],
    CellType.TRUE: ["TRUE", "yes", " Y"],
    CellType.FALSE: ["False", "NO", "n"],
    CellType.LETTER_T: ["t"],
    CellType.LETTER_F: ["F"],
    CellType.UNREADABLE: ["-Inf", "#DIV/0!", "#REF!", "#####", "x" * (MAX_CELL_LENGTH + 1)],
    CellType.WORD: [
        *("none", "<=50K", "18-24", "1,2,3", "(12", "--1", "1.2.10", "012 345 678", "0x10"),
        *("2023-02-29", "13/13/2024", "2024-01-01 25:00", "é" * MAX_CELL_LENGTH),
    ],
}
DATES = [
    ("2024-02-29", CellType.DATE, "2024-02-29", "2024-02-29"),
    ("1600/3/1 6:00", CellType.DATE, "1600-03-01T06", "1600-03-01T06"),
    ("2024-03-01T01:30:00.25+02:00", CellType.DATE, *["2024-02-29T23:30:00.25"] * 2),
    ("2024-03-01 12:00:00Z", CellType.DATE, "2024-03-01T12", "2024-03-01T12"),
    ("5-Mar-98", CellType.DATE, "1998-03-05", "1998-03-05"),
    ("05MAR2024", CellType.DATE, "2024-03-05", "2024-03-05"),
    ("Tuesday, March 5th, 2024", CellType.DATE, "2024-03-05", "2024-03-05"),
    ("31.01.2024", CellType.DATE_DAY_FIRST, "2024-01-31", None),
    ("1/31/24 12:15\u202fAM", CellType.DATE_MONTH_FIRST, None, "2024-01-31T00:15"),
    ("01/02/2024 3:00 pm", CellType.DATE_EITHER, "2024-02-01T15", "2024-01-02T15"),
]


def readings(words):
    parsed = parse_words(words if isinstance(words, pa.Array) else pa.array(words, pa.string()))
    values = [parsed.numbers("."), parsed.numbers(","), parsed.dates(True), parsed.dates(False)]
    return np.column_stack([parsed.forms, *values])


def days(text):
    if text is None:
        return NAN
    since = datetime.datetime.fromisoformat(text) - datetime.datetime(1970, 1, 1)
    return since / datetime.timedelta(days=1)


@pytest.mark.parametrize(("word", "form", "point", "comma"), NUMBERS, ids=lambda v: str(v)[:20])
def test_numbers(word, form, point, comma):
    np.testing.assert_array_equal(readings([word]), [[form, point, comma, NAN, NAN]])


@pytest.mark.parametrize(("word", "form", "day_first", "month_first"), DATES)
def test_dates(word, form, day_first, month_first):
    expected = [[form, NAN, NAN, days(day_first), days(month_first)]]
    np.testing.assert_allclose(readings([word]), expected, rtol=1e-15)


@pytest.mark.parametrize("form", OTHERS)
def test_cells_without_a_value(form):
    words = OTHERS[form]
    np.testing.assert_array_equal(readings(words), [[form, *[NAN] * 4]] * len(words))


def test_numbers_are_correctly_rounded_however_they_are_written():
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    np.testing.assert_array_equal(readings([repr(v) for v in values.tolist()])[:, 1], values)
    grouped = [f"{value:,.12f}" for value in rng.normal(size=500) * 1e7]
    german = [word.translate(str.maketrans(",.", ".,")) + " €" for word in grouped]
    expected = [float(word.replace(",", "")) for word in grouped]
    np.testing.assert_array_equal(readings(german)[:, 2], expected)


KNOWN = [case[0] for case in NUMBERS + DATES] + [w for ws in OTHERS.values() for w in ws[:4]]
PIECES = [*"0019.,-+eE%$()/: 'T\u2212\xa0€\n", "123", "2024", "12", "Mar", "pm", "e308"]
CELLS = st.one_of(
    st.sampled_from(KNOWN), st.text(), st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
)
FREE_TEXT = [f"{'a' * i}{'b' * j}" for i in range(16) for j in range(16)]


@settings(max_examples=40)
@given(st.lists(CELLS, min_size=1, max_size=12))
def test_a_cell_is_read_the_same_in_any_company(words):
    alone = np.vstack([readings([word]) for word in words])
    np.testing.assert_array_equal(readings(words), alone)
    crowd = pa.array(["pad", *words, *KNOWN, *FREE_TEXT], pa.large_string())[1:]
    np.testing.assert_array_equal(readings(crowd)[: len(words)], alone)
    assert not np.isinf(alone).any()


def test_invalid_text_is_decoded_cell_by_cell():
    words = pa.array([b" caf\xe9", "café ".encode(), b"\x80 5", b"\x81"]).view(pa.string())
    parsed = parse_words(words)
    assert parsed.words.to_pylist() == ["café", "café", "€ 5", "\x81"]
    assert parsed.numbers(".")[2] == 5


def test_no_cells():
    assert readings([]).shape == (0, 5)


def test_fold_ignores_case_padding_and_unicode_form():
    assert (
        normalize_name("\ufeff CAFE\u0301\xa0 Straße ")
        == normalize_name("café strasse")
        != normalize_name("cafe strasse")
    )
    assert normalize_name("Don\u2019t know 18\u201324") == normalize_name(" don't  know 18-24")
