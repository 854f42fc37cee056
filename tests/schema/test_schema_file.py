"""The schema's TOML file."""

import datetime
import re
from pathlib import Path

import pytest

import hushfit as hf

SAMPLE = Path(__file__).parent / "samples" / "schema-1.toml"
TEXT = SAMPLE.read_text("utf-8")
EXPECTED = hf.Schema(
    {
        "age": hf.Numeric(18, 90, mean=54, spread=20.5, missing=False, decimal="."),
        "first seen": hf.Date(datetime.date(2020, 1, 1), "2023-12-31", day_first=True),
        "smoker": hf.Boolean(0.3),
        "town": hf.Categorical(["Bern", "Genève", "Zürich"], missing=True),
        "patient_id": hf.Ignore(),
    },
    target=hf.Categorical(["well", "ill"]),
    rows=5000,
)


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "schema.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return hf.Schema.load(path)

    return load


def test_version_1():
    assert hf.Schema.load(SAMPLE) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("version = 1", ""),
        TEXT.replace('"numeric"', '"Number"').replace('"categorical"', '"category"'),
        TEXT.replace("2020-01-01", '"2020-01-01"').replace("5000", "5e3"),
    ],
    ids=["Windows", "UTF-16", "no version", "types as fit shows them", "other spellings"],
)
def test_the_same_schema_written_another_way(load, content):
    assert load(content) == EXPECTED


def test_the_manuals_example_loads(load):
    manual = (Path(__file__).parents[2] / "docs" / "guide/schema.md").read_text("utf-8")
    (example,) = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert load(example).columns["age"] == hf.Numeric(17, 90, missing_codes=(-999,))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("version = 3\n[forest]", "upgrade hushfit"),
        ("", "is empty"),
        ('version = "1"', "write version = 2"),
        (TEXT[:-8], "not valid TOML"),
        (TEXT.encode("cp1252"), "save it as UTF-8"),
        (TEXT.replace("[columns.age]", "[column.age]"), "did you mean 'columns'"),
        (TEXT.replace("lower = 18", "lowr = 18"), "column 'age'.*did you mean 'lower'"),
        (TEXT.replace("lower = 18", "lower = nan"), "column 'age': lower"),
        (TEXT.replace("upper = 90", "upper = inf"), "column 'age': upper"),
        (TEXT.replace("upper = 90", "upper = 9"), "column 'age'.*swap them"),
        (TEXT.replace("upper = 90", 'upper = "90"'), "column 'age': upper"),
        (TEXT.replace("missing = true", 'missing = "yes"'), "column 'town': missing"),
        (TEXT.replace('type = "boolean"', ""), "column 'smoker'.*numeric, date"),
        (TEXT.replace("columns.smoker", "columns.is.smoker"), "quote a name"),
        (TEXT.replace('["well", "ill"]', '"well, ill"'), "the target must be a list"),
        ('columns = ["age"]', r"\[columns.age\]"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_mistake_is_named_with_its_file_and_its_mend(load, content, cause):
    with pytest.raises(hf.InputError, match=rf"schema\.toml.*{cause}"):
        load(content)
