"""`hushfit fit` and `hushfit predict`, on one table saved in many ways."""

import csv
import gzip
import io
import json
import sys

import numpy as np
import pandas as pd
import pytest

import hushfit as hf
from hushfit._cli.main import main
from hushfit._data.sources import files

pytestmark = pytest.mark.filterwarnings("default::hushfit._errors.DataWarning")

RNG = np.random.default_rng(0)
ROWS = 2000
TABLE = pd.DataFrame(
    {
        "age": RNG.integers(18, 90, ROWS),
        "pay": np.where(RNG.random(ROWS) < 0.03, np.nan, RNG.lognormal(9, 1, ROWS).round(2)),
        "town": RNG.choice(["Bern", "Genève", "Zürich"], ROWS),
        "smoker": RNG.random(ROWS) < 0.3,
        "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 1400, ROWS), "D"),
    }
)
TABLE["outcome"] = np.where((TABLE["age"] - 50) / 10 > RNG.logistic(size=ROWS), "ill", "well")
KEYS = ["--column-names", ",".join(TABLE)]


def text(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def grouped(marks):
    pay = TABLE["pay"].map(lambda x: f"{x:,.2f}".translate(str.maketrans(",.", marks)), "ignore")
    return TABLE.assign(pay=pay)


def workbook():
    stream = io.BytesIO()
    TABLE.to_excel(stream, index=False, startrow=2)
    return stream.getvalue()


def json_lines():
    return TABLE.to_json(orient="records", lines=True, date_format="iso")


VARIANTS = {
    "semicolon.csv": lambda: text(sep=";", decimal=","),
    "tab.tsv": lambda: text(sep="\t"),
    "pipe.txt": lambda: text(sep="|"),
    "thousands.csv": lambda: text(grouped(",.")),
    "german.csv": lambda: text(grouped(".,"), sep=";", date_format="%d.%m.%Y"),
    "bom.csv": lambda: text().encode("utf-8-sig"),
    "utf16.csv": lambda: text(sep="\t").encode("utf-16"),
    "windows.csv": lambda: text(lineterminator="\r\n").encode("cp1252"),
    "titles.csv": lambda: "Survey of 2024\nExported,2024-03-01\n\n" + text(),
    "empty-rows.csv": lambda: text().replace("\n", "\n\n,,,,,\n", 9),
    "padded.csv": lambda: text().replace(",", " , "),
    "missing.csv": lambda: text(na_rep="#N/A"),
    "yes-no.csv": lambda: text().replace("True", "Yes").replace("False", "NO"),
    "month-first.csv": lambda: text(date_format="%m/%d/%Y"),
    "month-names.csv": lambda: text(date_format="%d %b %Y"),
    "capitals.csv": lambda: text().upper(),
    "packed.csv.gz": lambda: gzip.compress(text().encode()),
    "workbook.xlsx": workbook,
    "lines.jsonl": json_lines,
    "odd-key.jsonl": lambda: json_lines().replace("{", '{"only Ann has this":1,', 1),
}


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")

    def save(content, name="table.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(folder / name)

    return save


def fit(path, *options):
    fixed = ["--target", "outcome", "--epsilon", "4", "--seed", "1", "--out", f"{path}.json"]
    return main(["fit", path, *fixed, *options])


@pytest.fixture(scope="module")
def model(save):
    path = save(text(), "clean.csv")
    assert fit(path) == 0
    return f"{path}.json"


@pytest.fixture
def predict(capsys):
    def predict(*arguments):
        capsys.readouterr()
        assert main(["predict", *arguments, "--probabilities"]) == 0
        out, err = capsys.readouterr()
        return list(csv.reader(io.StringIO(out))), err

    return predict


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_model_and_predictions(save, model, predict, name):
    path = save(VARIANTS[name](), name)
    assert fit(path, *KEYS * name.endswith("jsonl")) == 0
    found, clean = hf.load(f"{path}.json"), hf.load(model)
    assert len(clean.coef_names_) >= 7
    assert [n.lower() for n in found.coef_names_] == [n.lower() for n in clean.coef_names_]
    np.testing.assert_array_equal(found.coef_, clean.coef_)
    np.testing.assert_array_equal(found.intercept_, clean.intercept_)
    assert predict(model, path) == (predict(model, save(text()))[0], "")


def test_labels_in_mixed_case_are_one_label(save, model):
    shouted = TABLE.copy()
    for column in ("town", "outcome"):
        shouted.loc[::3, column] = shouted[column].str.upper()
    path = save(text(shouted))
    assert fit(path) == 0
    found, clean = hf.load(f"{path}.json"), hf.load(model)
    assert [*found.classes_, *found.coef_names_] == [*clean.classes_, *clean.coef_names_]
    # The two fits draw different noise, which moves the rare rows with a far-out pay most.
    assert np.abs(found.predict_proba(TABLE) - clean.predict_proba(TABLE)).mean() < 0.02
    assert found._model.rows == pytest.approx(ROWS, rel=0.1)


FIRSTS = TABLE.assign(seen=TABLE["seen"].dt.to_period("M").dt.start_time)
THOUSANDS = TABLE.assign(pay=RNG.integers(1000, 9999, ROWS) / 1000)


@pytest.mark.parametrize(
    ("name", "content", "option"),
    [
        ("table.csv", text(FIRSTS, date_format="%d/%m/%Y"), ["--date-order", "dmy"]),
        ("table.csv", text(THOUSANDS, sep=";", float_format="%.3f"), ["--decimal", "point"]),
        ("table.csv", text(header=False), KEYS),
    ],
    ids=["dates", "numbers", "no header"],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(save, capsys, name, content, option):
    path = save(content, name)
    assert fit(path) == (option is KEYS)  # a column that is ambiguous is left out
    assert option[0] in capsys.readouterr().err
    assert fit(path, *option) == 0


def test_predict_matches_columns_by_name(save, model, predict, tmp_path):
    other = TABLE.drop(columns="outcome").iloc[:, ::-1].assign(note="x").rename(columns=str.title)
    other.to_parquet(tmp_path / "table.parquet", row_group_size=300)
    (tmp_path / "folder").mkdir()
    for first in (0, 1000):
        other[first : first + 1000].to_parquet(tmp_path / "folder" / f"{first}.parquet")
    expected = hf.load(model).predict_proba(TABLE)
    for path in (save(text(other)), tmp_path / "table.parquet", tmp_path / "folder"):
        (headings, *rows), _ = predict(model, str(path))
        assert headings == ["prediction", "probability_ill", "probability_well"]
        np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), expected)


def test_predict_names_a_missing_column_and_prints_nothing(save, model, capsys):
    assert main(["predict", model, save(text(TABLE.rename(columns={"town": "towns"})))]) == 1
    out, err = capsys.readouterr()
    assert (out, err) == ("", "error: the table has no column 'town'; did you mean 'towns'?\n")


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (TABLE.assign(town="Basel"), "'town' hold a level that the model lacks"),
        (TABLE.assign(seen=45050), "'seen' hold no date"),
        (TABLE.assign(seen="01/02/2021"), "give --date-order"),
    ],
)
def test_predict_copes_with_cells_it_cannot_use_and_says_so(save, model, predict, table, warning):
    rows, err = predict(model, save(text(table)))
    assert np.isfinite(np.array(rows)[1:, 1].astype(float)).sum() == ROWS
    assert err.startswith("warning: 2,000 of the 2,000 cells")
    assert warning in err


def test_one_stray_cell_does_not_change_how_predict_reads_the_others(save, model, predict):
    table = TABLE.assign(pay="1,234")
    stray = table.assign(pay=["1,5", *table["pay"][1:]])
    assert predict(model, save(text(stray)))[0][2:] == predict(model, save(text(table)))[0][2:]


def test_predictions_stay_text_in_a_spreadsheet_and_in_any_locale(save, monkeypatch):
    labels = {"ill": '=SUM(1,"2")', "well": "@Zoë\nline"}
    path = save(text(TABLE.replace({"outcome": labels})))
    assert fit(path) == 0
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert main(["predict", f"{path}.json", path]) == 0
    rows = list(csv.reader(io.StringIO(written.getvalue().decode())))[1:]
    assert len(rows) == ROWS
    assert {cell for (cell,) in rows} == {f"'{label}" for label in labels.values()}


def test_fit_shows_levels_that_the_locale_cannot_spell(save, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert fit(save(text())) == 0
    assert b"town=Z\\xfcrich" in written.getvalue()


def test_predict_needs_no_column_that_the_model_ignores(save, predict):
    schema = save('version = 1\n[columns.age]\ntype = "ignore"\n', "schema.toml")
    path = save(text(TABLE[["age", "outcome"]]))
    assert fit(path, "--schema", schema) == 0
    rows, _ = predict(f"{path}.json", save(text(TABLE[["pay", "town"]]), "other.csv"))
    assert len(rows) == 1 + ROWS


def test_too_many_columns_are_refused_before_the_charge(save, capsys, tmp_path):
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=10, delta=1e-4)
    path = save(",".join(["outcome", *(f"c{k}" for k in range(100_000))]) + "\n")
    assert fit(path, "--ledger", str(tmp_path / "budget.db")) == 1
    assert "100,000 columns" in capsys.readouterr().err
    assert not ledger.entries()


def test_a_blank_record_is_in_the_public_row_count(save, monkeypatch):
    counts, pieces_of = [], files.pieces_of

    def counted(*arguments):
        pieces = list(pieces_of(*arguments))
        counts.append(sum(piece.rows for piece in pieces))
        return pieces

    monkeypatch.setattr(files, "pieces_of", counted)
    path = save(text() + ",,,,,\n\n")
    assert fit(path) == 0
    assert fit(path, "--neighbors", "replace") == 0
    assert (
        main(["evaluate", f"{path}.json", path, "--epsilon", "1"]) == 0
    )  # as the model was fitted
    assert counts == [ROWS, ROWS + 2, ROWS + 2]


def test_an_overlong_cell_is_only_a_bad_cell(save):
    models = []
    for cell in ("x" * 40_000, "#VALUE!"):
        path = save(text().replace("Bern", cell, 1))
        assert fit(path) == 0
        with open(f"{path}.json", encoding="utf-8") as stream:
            models.append(json.load(stream))
    assert models[0] == models[1]
