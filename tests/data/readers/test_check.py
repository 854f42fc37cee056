import datetime
import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushfit._cli.main import main
from hushfit._data.exact import diagnostics
from hushfit._data.readers import base as table_module
from hushfit._schema.columns import Categorical, Date, Ignore, Numeric
from hushfit._schema.schema import Schema
from hushfit._utils.limits import MAX_CELL_LENGTH


@pytest.fixture
def messy(tmp_path):
    lines = ["Clinic export", "", 'PatientID;row;income;dose;seen;town "\x1b[2J";outcome']
    for i in range(60):
        income = "twelve" if i == 7 else 987654 + 1013 * i
        town = ["Secretville", "SECRETVILLE ", "Elsewhere"][i % 3]
        lines.append(
            f"P{i // 3};{i};{income};1.{100 + i};0{1 + i % 9}/02/2024;{town};{'ab'[i % 2]}"
        )
    lines += ["P1;60;1;1;1;1;1;1", "Total;"]
    (tmp_path / "messy.csv").write_text("\n".join(lines))
    return tmp_path / "messy.csv"


def checked(capsys, *words):
    assert main(["check", *map(str, words), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    columns = {column["name"]: column for column in report["columns"]}
    return report, columns, {(w["kind"], w["column"]): w["message"] for w in report["warnings"]}


def test_exact_figures_and_warnings(messy, capsys, monkeypatch):
    monkeypatch.setattr(table_module, "BATCH_ROWS", 25)
    report, columns, warnings = checked(capsys, messy, "--target", "OUTCOME")
    assert (report["version"], report["private"], report["rows"]) == (1, False, 62)
    assert columns["income"] == {
        "name": "income",
        "type": "numeric",
        "missing": 1,
        "unreadable": 2,
        "distinct": 60,
        "distinct_is_lower_bound": False,
        "smallest": 987654,
        "largest": 987654 + 1013 * 59,
    }
    assert columns['town "\x1b[2J"']["distinct"] == 2
    assert "row 8, 'twelve'" in warnings["unreadable", "income"]
    assert "row 61" in warnings["wide_rows", None]
    assert "--person PatientID" in warnings["repeated_person", "PatientID"]
    assert {key for key in warnings if key[0] != "unreadable"} == {
        *(("wide_rows", None), ("short_rows", None), ("total_row", None)),
        *(("identifier", "PatientID"), ("repeated_person", "PatientID"), ("identifier", "row")),
        *(("ambiguous_numbers", "dose"), ("ambiguous_dates", "seen")),
        ("missing_target", "outcome"),
    }


def test_options_settle_ambiguity(messy, capsys):
    _, columns, warnings = checked(capsys, messy, "--decimal", "comma", "--date-order", "dmy")
    assert columns["dose"]["smallest"] == 1100
    assert not [kind for kind, _ in warnings if kind.startswith("ambiguous")]


def test_the_text_is_labelled_and_has_no_control_characters(messy, capsys):
    assert main(["check", str(messy)]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("NOT PRIVATE")
    assert "\x1b" not in printed


def test_the_template_holds_nothing_from_the_rows_and_can_be_filled_in(messy, capsys):
    path = messy.with_name("schema.toml")
    checked(capsys, messy, "--target", "outcome", "--schema-out", path)
    text = path.read_text()
    assert Schema.load(path) == Schema()
    assert not re.search("(?i)secretville|987654|2024", text)
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", text).replace("LEVEL, LEVEL", '"a", "b"')
    path.write_text(text.replace("NUMBER", "5").replace("YYYY-MM-DD", "1970-01-03"))
    schema = Schema.load(path)
    assert schema.target == schema.columns['town "\x1b[2J"'] == Categorical(levels=("a", "b"))
    assert schema.columns["PatientID"] == Ignore()
    assert (schema.columns["dose"], schema.columns["seen"]) == (Numeric(5, 5), Date(2, 2))
    assert main(["check", str(messy), "--schema-out", str(path)]) == 1
    assert Schema.load(path) == schema


def test_typed_columns_and_limits(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_LEVELS", 2)
    columns = {
        "x": [1.234, None, float("inf"), 2.0],
        "when": pa.array([datetime.datetime(2024, 1, 2)] * 4, pa.timestamp("us", "Europe/Paris")),
        "flag": [True, False, None, True],
        "note": pa.array(["a", "b", "c", "d" * (MAX_CELL_LENGTH + 1)]).dictionary_encode(),
        "list": [[1]] * 4,
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    _, found, warnings = checked(capsys, tmp_path / "t.parquet", "--decimal", "comma")
    kinds = [column["type"] for column in found.values()]
    assert kinds == ["numeric", "date", "boolean", "categorical", "unsupported"]
    assert (found["x"]["smallest"], found["x"]["unreadable"]) == (1.234, 1)
    assert {("long_cells", "note"), ("many_levels", "note")} <= set(warnings)


def test_json_lines_shows_every_key(tmp_path, capsys):
    (tmp_path / "t.jsonl").write_text('{"a": 1}\noops\n{"b": "x", "a": 2}\n')
    _, columns, warnings = checked(capsys, tmp_path / "t.jsonl")
    assert list(columns) == ["a", "b"]
    assert "row 2" in warnings["not_json_rows", None]


def test_json_lines_without_an_object_is_refused(tmp_path, capsys):
    (tmp_path / "t.jsonl").write_text("a,b\n1,2\n")
    assert main(["check", str(tmp_path / "t.jsonl")]) == 1
    assert "no line of the file is a JSON object" in capsys.readouterr().err


@pytest.fixture
def survey(tmp_path):
    rng, rows = np.random.default_rng(0), 2000
    some = rng.random(rows) < 0.02
    born = pd.Timestamp("1935-01-01") + pd.to_timedelta(np.arange(rows) * 10, "D")
    columns = {
        "income": np.exp(rng.normal(10, 1, rows)).round(2),
        "age": rng.integers(18, 100, rows),
        "children": rng.poisson(1.5, rows),
        "height": np.where(some, -999, rng.normal(170, 9, rows).round()),
        "rating": np.where(some, 9, rng.integers(1, 6, rows)),
        "wait": np.where(some, -1, rng.integers(0, 200, rows)),
        "dose": np.where(some, 5321, rng.random(rows).round(2)),
        "shop": [f"s{k}" for k in rng.integers(60, size=rows)],
        "town": np.where(rng.random(rows) < 0.3, "Zürich", [f"t{k % 50}" for k in range(rows)]),
        "ticks": rng.choice(["1", "2", "3", "1,3", "1,2,3"], rows),
        "born": born.strftime("%d/%m/%y"),
        "outcome": np.where(some, "rare", rng.choice(["a", "b"], rows)),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "survey.csv", index=False, encoding="cp1252")
    return tmp_path / "survey.csv", int(some.sum())


def test_what_a_fit_would_lose_is_foreseen(survey, capsys):
    path, some = survey
    _, _, warnings = checked(capsys, path, "--target", "outcome")
    assert set(warnings) == {
        *(("codes", "height"), ("codes", "rating"), ("codes", "wait"), ("outliers", "dose")),
        *(("rare_levels", "shop"), ("rare_levels", "town"), ("not_utf8", "town")),
        *(("lists", "ticks"), ("unreadable", "ticks"), ("short_years", "born")),
        ("rows_left_out", "outcome"),
    }
    assert f"{some} cells apart from the rest, from -999" in warnings["codes", "height"]
    assert f"{some} rows" in warnings["rows_left_out", "outcome"]
    assert "no coefficient" in warnings["rare_levels", "shop"]
    assert "most cells are unused" in warnings["rare_levels", "town"]
    assert ("rare_levels", "shop") not in checked(capsys, path, "--epsilon", 10)[2]


def test_a_schema_is_checked_against_the_cells(survey, capsys, tmp_path):
    path, some = survey
    (schema := tmp_path / "s.toml").write_text(
        'target = {type = "categorical", levels = ["a", "b"]}\n[columns]\n'
        'height = {type = "numeric", missing_codes = [-999]}\n'
        'dose = {type = "numeric", lower = 0, upper = 1}\n'
        'born = {type = "date", upper = 2010-01-01}\n'
        'ticks = {type = "categorical"}\n'
    )
    words = [path, "--target", "outcome", "--schema", schema]
    _, columns, warnings = checked(capsys, *words)
    assert columns["height"]["missing"] == some
    assert f"{some} cells" in warnings["clamped", "dose"]
    assert f"{some} cells" in warnings["unmatched", "outcome"]
    assert not {column for _, column in warnings} & {"height", "born", "ticks"}
    assert (columns["born"]["earliest"], columns["born"]["latest"]) == ("1935-01-01", "1989-09-24")
    main(["check", *map(str, words)])
    assert "1935-01-01 to 1989-09-24" in capsys.readouterr().out
