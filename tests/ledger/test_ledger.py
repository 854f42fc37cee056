import copy
import pickle
import shutil
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator, clone

from hushfit import BudgetExceeded, InputError, LedgerError
from hushfit._ledger import Ledger


@pytest.mark.parametrize(
    ("budget", "rule", "charge", "expected"),
    [
        ((1, 1e-6), "auto", (1, 1e-6, True), 1),
        ((1, 1e-6), "gaussian", (1, 1e-6, True), 1),
        ((1.2, 1e-5), "auto", (1, 1e-6, True), 1),
        ((2, 2e-6), "auto", (1, 1e-6, True), 3),
        ((3, 1e-5), "auto", (1, 1e-6, True), 8),
        ((3, 1e-5), "gaussian", (1, 1e-6, True), 9),
        ((3, 1e-5), "sum", (1, 1e-6, True), 3),
        ((3, 1e-5), "auto", (1, 1e-6, False), 3),
        ((1, 1e-6), "auto", (0.1, 1e-6, True), 6),
        ((1, 1e-6), "sum", (0.1, 1e-6, True), 1),
        ((1, None), "auto", (0.1, 0), 10),
        ((0.3, None), "auto", (0.1, 0), 3),
        ((1, None), "gaussian", (1 / 11, 0), 11),
        ((1, None), "auto", (1 + 1e-12, 0), 0),
        ((1, None), "auto", (0.1, 1e-300), 0),
        ((1, 1e-6), "gaussian", (1e308, 0), 0),
    ],
)
def test_how_many_equal_charges_a_budget_takes(path, takes, budget, rule, charge, expected):
    ledger = Ledger(path, *budget, rule=rule)
    assert [takes(ledger, *charge) for _ in range(expected + 1)] == [True] * expected + [False]
    assert len(ledger.entries()) == expected


@pytest.mark.parametrize("first", [(1, 1e-6, True), (1, 1e-9, True), (1, 1e-6, False), (1, 0)])
@pytest.mark.parametrize("later", [(1, 1e-6, True), (1, 1e-6, False), (1, 0)])
def test_kinds_of_fit_mix_up_to_their_plain_sum(path, takes, first, later):
    ledger = Ledger(path, epsilon=3, delta=1e-5)
    assert [takes(ledger, *charge) for charge in (first, later, later)] == [True] * 3
    assert not takes(ledger, 1, 0)


def test_a_small_pure_release_still_fits_after_many_gaussian_fits(path, takes):
    ledger = Ledger(path, epsilon=3, delta=1e-5)
    assert all(takes(ledger, 1, 1e-6, True) for _ in range(6))
    assert takes(ledger, 0.2, 0)


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("fit", [(1, 1e-6), (0.4, 0)])
def test_fits_left_counts_what_is_then_accepted(path, takes, format_1, fit):
    if format_1:
        shutil.copyfile(Path(__file__).with_name("format-1.ledger"), path)
    ledger = Ledger(path, epsilon=3, delta=1e-5)
    promised, before = ledger.fits_left(*fit), len(ledger.entries())
    assert sum(takes(ledger, *fit, fit[1] > 0) for _ in range(10)) == promised > 3
    assert (ledger.fits_left(*fit), len(ledger.entries())) == (0, before + promised)
    with pytest.raises(InputError, match="epsilon"):
        ledger.fits_left(0)


def test_spent_left_and_history(path):
    ledger = Ledger(path, epsilon=2, delta=1e-5)
    assert (ledger.spent, ledger.left, ledger.entries()) == ((0, 0), (2, 1e-5), [])
    ledger.charge(0.5, 1e-6, neighbors="replace", unit="person", purpose="wages \udcff")
    reopened = Ledger(path)
    assert (reopened.budget, reopened.spent) == ((2, 1e-5), (0.5, 1e-6))
    assert reopened.left == pytest.approx((1.5, 9e-6))
    (entry,) = reopened.entries()
    assert (entry.neighbors, entry.unit, entry.purpose) == ("replace", "person", r"wages \udcff")


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"epsilon": 0.6}, BudgetExceeded, "epsilon 0.5, delta 0 left"),
        ({"delta": 1e-6}, BudgetExceeded, "is pure"),
        ({"neighbors": "replace"}, LedgerError, "use neighbors='add_remove'"),
        ({"unit": "person"}, LedgerError, "protects each row"),
        ({"epsilon": -1}, InputError, "epsilon"),
        ({"epsilon": float("nan")}, InputError, "epsilon"),
        ({"delta": -1e-6}, InputError, "delta"),
        ({"mu": 0.0}, InputError, "mu"),
        ({"mu": 0.1, "extra_delta": -1}, InputError, "extra_delta"),
        ({"unit": "town"}, InputError, "unit"),
        ({"purpose": 3}, InputError, "purpose"),
    ],
)
def test_a_refusal_changes_nothing(path, change, error, words):
    ledger = Ledger(path, epsilon=1)
    charge = {"epsilon": 0.5, "delta": 0, "neighbors": "add_remove"}
    ledger.charge(**charge)
    before = path.read_bytes()
    with pytest.raises(error, match=words):
        ledger.charge(**charge | change)
    assert path.read_bytes() == before
    ledger.charge(**charge)


@pytest.mark.parametrize(("used", "shown"), [(1 / 3, 0.666666), (0.9, 0.1)])
def test_the_amount_that_a_refusal_names_is_accepted(path, takes, used, shown):
    ledger = Ledger(path, epsilon=1)
    assert takes(ledger, used, 0)
    with pytest.raises(BudgetExceeded, match=f"epsilon {shown}, delta 0 left"):
        ledger.charge(1, 0, neighbors="add_remove")
    assert takes(ledger, shown, 0)


def test_a_refused_first_charge_fixes_nothing(path, takes):
    ledger = Ledger(path, epsilon=3, delta=1e-5)
    with pytest.raises(BudgetExceeded):
        ledger.charge(4, 0, neighbors="replace")
    assert all(takes(ledger, 1, 1e-6, True) for _ in range(8))


@pytest.mark.parametrize(
    "other", [{"epsilon": 4, "delta": 1e-5}, {"epsilon": 3}, {"rule": "gaussian"}]
)
def test_terms_cannot_be_changed(path, takes, other):
    assert takes(Ledger(path, epsilon=3, delta=1e-5), 1, 0)
    with pytest.raises(LedgerError, match="cannot be changed"):
        Ledger(path, **other)
    assert Ledger(path, epsilon=3, delta=1e-5).spent == (1, 0)


@pytest.mark.parametrize(
    "options",
    [{"epsilon": 0}, {"epsilon": 1, "delta": 1}, {"delta": 1e-6}, {"epsilon": 1, "rule": "best"}],
)
def test_bad_terms_create_no_file(path, options):
    with pytest.raises(InputError):
        Ledger(path, **options)
    assert not path.exists()


@pytest.mark.parametrize("name", ["", ":memory:", 3.0])
def test_a_ledger_needs_a_file(name):
    with pytest.raises(InputError, match="path of a file"):
        Ledger(name, epsilon=1)


class Holder(BaseEstimator):
    def __init__(self, ledger=None):
        self.ledger = ledger


def test_every_copy_charges_the_one_store_from_any_folder(tmp_path, monkeypatch, takes):
    monkeypatch.chdir(tmp_path)
    ledger = Ledger("odd ?#%41 name.db", epsilon=3)
    monkeypatch.chdir(tmp_path.parent)
    copies = [
        copy.deepcopy(ledger),
        pickle.loads(pickle.dumps(ledger)),
        clone(Holder(ledger)).ledger,
    ]
    assert {*copies} == {ledger}
    assert all(takes(each, 1, 0) for each in copies)
    assert not takes(ledger, 1, 0)
    assert [file.name for file in tmp_path.iterdir()] == ["odd ?#%41 name.db"]


def test_a_deleted_or_replaced_file_is_refused_and_never_recreated(path, takes):
    saved = pickle.dumps(Ledger(path, epsilon=1))
    path.unlink()
    ledger = pickle.loads(saved)
    for use in (lambda: takes(ledger, 1, 0), lambda: Ledger(path)):
        with pytest.raises(LedgerError, match="there is no ledger"):
            use()
    assert not path.exists()
    successor = Ledger(path, epsilon=1)
    with pytest.raises(LedgerError, match="replaced"):
        takes(ledger, 1, 0)
    assert successor.entries() == []
