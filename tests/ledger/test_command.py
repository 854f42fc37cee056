import json
import re
import shutil
from pathlib import Path

import pytest

from hushfit._cli.main import main
from hushfit._ledger import Ledger


def test_create_charge_and_show(path, capsys, takes):
    create = ["ledger", "create", str(path), "--epsilon", "3", "--delta", "1e-5"]
    assert main(create) == 0
    assert "No charges yet" in capsys.readouterr().out
    assert takes(Ledger(path), 1, 1e-6, True)

    assert main([*create, "--json"]) == 0  # a second creation resets nothing
    shown = json.loads(capsys.readouterr().out)
    assert shown["spent"] == {"epsilon": 1, "delta": 1e-6}
    assert shown["left"] == Ledger(path).left._asdict()
    assert shown["left"]["epsilon"] == 2
    assert (shown["version"], shown["repeats_left"], len(shown["entries"])) == (1, 7, 1)

    Ledger(path).charge(0.5, 0, neighbors="add_remove", purpose="two\nlines\x1b[2J")
    assert main(["ledger", "show", str(path)]) == 0
    text = capsys.readouterr().out
    assert "one release of another kind, of up to epsilon 1.5," in text
    assert text.endswith("two\\nlines\\x1b[2J\n")


@pytest.mark.parametrize("format_1", [False, True])
def test_every_choice_that_is_shown_is_accepted_and_little_more(path, tmp_path, takes, format_1):
    if format_1:
        shutil.copyfile(Path(__file__).with_name("format-1.ledger"), path)
    ledger = Ledger(path, 3, 1e-5)
    assert all(takes(ledger, 1, 1e-7, True) for _ in range(5))
    text = ledger.summary()

    def shown(pattern):
        return map(float, re.search(pattern, text).groups())

    def accepted(*charge, times=1):
        copy = Ledger(shutil.copyfile(path, tmp_path / "copy.db"))
        return sum(takes(copy, *charge) for _ in range(times))

    used, left = shown(r"Used +(\S+)%.*\nLeft +(\S+)%")
    assert used + left == pytest.approx(100)
    (repeats,) = shown(r"(\d+) more like the last \(epsilon 1, delta 1e-07\)")
    assert accepted(1, 1e-7, True, times=8) == repeats
    for kind, is_gaussian in (("Gaussian fit", True), ("another kind,", False)):
        epsilon, delta = shown(kind + r" of up to epsilon (\S+), delta (\S+)")
        assert accepted(epsilon, delta, is_gaussian)
        assert not accepted(epsilon * 1.02, delta, is_gaussian)


def test_plain_sums_are_shown_as_amounts_that_add_up(path, capsys, takes):
    ledger = Ledger(path, 3, 1e-5, rule="sum")
    assert takes(ledger, 0.5, 1e-6, True)
    assert main(["ledger", "show", str(path)]) == 0
    text = capsys.readouterr().out
    assert text == ledger.summary() + "\n"
    assert "Spent   epsilon 0.5, delta 1e-06\nLeft    epsilon 2.5, delta 9e-06\n" in text
    assert "room for 5 more like the last" in text


@pytest.mark.parametrize("words", [["show"], ["create", "--epsilon", "-1"]])
def test_a_mistake_gets_one_line_and_no_file(path, capsys, words):
    assert main(["ledger", *words, str(path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert not path.exists()
