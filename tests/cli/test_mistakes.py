"""A mistake gets one line with its cause and its mend, and costs nothing."""

import gzip

import pytest

import hushfit as hf
from hushfit._cli import fit as fit_command

FIT = "fit data.csv --target outcome --epsilon 1 --out model.json --ledger budget.db"
OTHER = FIT.replace("data.csv", "{}").format


def assert_one_line(outcome, *phrases):
    assert outcome.status != 0
    assert outcome.out == ""
    (line,) = outcome.err.splitlines()
    assert line.startswith("error: ")
    for phrase in phrases:
        assert phrase in line


@pytest.fixture
def ledger(folder):
    return hf.Ledger(folder / "budget.db", epsilon=2, delta=1e-5)


@pytest.mark.parametrize(
    ("line", "cause", "mend"),
    [
        ("fitt", "fitt", "--help"),
        ("fit data.csv", "--epsilon", "--help"),
        (f"{FIT} --eps 1", "--eps", "--help"),
        (FIT.replace("--target outcome", ""), "column to predict", "--target"),
        (f"{FIT} --target outcom", "'outcom'", "'outcome'"),
        (f"{FIT} --drop twon", "'twon'", "'town'"),
        (f"{FIT} --drop age,town,cost,visits", "no column to fit on", "--drop"),
        (f"{FIT} --epsilon one", "'one'", "--help"),
        (f"{FIT} --epsilon nan", "epsilon", "positive"),
        (f"{FIT} --epsilon 0", "epsilon", "positive"),
        (f"{FIT} --epsilon -1", "epsilon", "positive"),
        (f"{FIT} --epsilon 3", "epsilon 3", "left"),
        (f"{FIT} --delta 1", "delta", "1e-6"),
        (f"{FIT} --delta 0 --model logistic", "delta=0", "declare"),
        (f"{FIT} --model forest", "'forest'", "logistic"),
        (f"{FIT} --model median", "no target", "--target"),
        (f"{FIT} --model ridge --classes a,b", "'classes'", "--model"),
        (f"{FIT} --model ridge --set alfa=1", "'alfa'", "alpha"),
        (f"{FIT} --model ridge --set alpha=-1", "alpha", "zero or more"),
        (f"{FIT} --model ridge --set alpha", "'alpha'", "NAME=VALUE"),
        (f"{FIT} --classes ill", "classes", "2"),
        (f"{FIT} --solver adam", "'adam'", "auto"),
        (f"{FIT} --solver pnsgd", "pnsgd", "replace"),
        (f"{FIT} --neighbors swap", "swap", "replace"),
        (f"{FIT} --seed -1", "seed", "0 or more"),
        (f"{FIT} --schema absent.toml", "absent.toml", "check the path"),
        (f"{FIT} --schema data.csv", "data.csv", "TOML"),
        (f"{FIT} --ledger absent.db", "absent.db", "create"),
        (f"{FIT} --ledger data.csv", "data.csv", "ledger"),
        (f"{FIT} --out absent/model.json", "absent/model.json", "create it"),
        (f"{FIT} --out .", "not a plain file", "file name"),
        (f"{FIT} --out data.csv", "overwrite", "another name"),
        (f"{FIT} --out budget.db", "overwrite", "another name"),
        (f"{FIT} --out {'m' * 300}.json", "too long", "check the path"),
        (f"{FIT} --encoding klingon", "klingon", "utf-8"),
        (OTHER("absent.csv"), "absent.csv", "path"),
        (OTHER("empty.csv"), "empty.csv is empty", "again"),
        (OTHER("junk.parquet"), "junk.parquet", "--format"),
        (OTHER("cut.csv.gz"), "cut.csv.gz", "again"),
        ("predict absent.json data.csv", "absent.json", "check the path"),
        ("predict data.csv model.json", "data.csv", "model file"),
        ("verify budget.db", "budget.db", "model file"),
        ("verify .", ".", "check the path"),
    ],
)
def test_a_mistake_gets_one_line_and_no_charge(hushfit, folder, ledger, line, cause, mend):
    (folder / "empty.csv").touch()
    (folder / "junk.parquet").write_bytes(b"PAR1 and no more")
    (folder / "cut.csv.gz").write_bytes(gzip.compress((folder / "data.csv").read_bytes())[:-500])
    assert_one_line(hushfit(line), cause, mend)
    assert not ledger.entries()
    assert not (folder / "model.json").exists()


def test_mistakes_with_a_model_in_hand(hushfit, folder, ledger, patients):
    assert hushfit(f"{FIT} --target cost --seed 0").status == 0
    assert_one_line(hushfit("predict model.json data.csv --probabilities"), "leave out")
    assert_one_line(hushfit("predict model.json absent.csv"), "absent.csv")
    patients.drop(columns="age").to_csv("narrow.csv", index=False)
    assert_one_line(hushfit("predict model.json narrow.csv"), "'age'")
    saved = (folder / "model.json").read_text()
    (folder / "model.json").write_text(saved.replace('"epsilon": 1.0', '"epsilon": 0.1'))
    assert_one_line(hushfit("verify model.json"), "do not rely on it", "over the 0.1 claimed")
    assert_one_line(hushfit("predict model.json data.csv"), "damaged", "restore")


@pytest.mark.parametrize(
    ("fault", "status", "phrase"),
    [(KeyboardInterrupt, 130, "not refunded"), (MemoryError, 1, "--drop")],
)
def test_a_fit_that_is_cut_short_keeps_the_old_model(
    hushfit, folder, ledger, monkeypatch, fault, status, phrase
):
    def cut_short(*_):
        raise fault("an array of shape (3000, 4)")

    (folder / "model.json").write_text("old")
    monkeypatch.setattr(fit_command, "_fit", cut_short)
    outcome = hushfit(FIT)
    assert_one_line(outcome, phrase)
    assert "3000" not in outcome.err
    assert (outcome.status, (folder / "model.json").read_text()) == (status, "old")
