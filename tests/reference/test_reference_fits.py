"""Seeded fits give the stored figures. See record.py for a change that is meant to alter them."""

import pytest
from reference.cases import CASES
from reference.portable import fitting
from reference.record import FOLDER, departures


@pytest.fixture(scope="module")
def figures():
    with fitting() as run:
        yield run


@pytest.mark.parametrize("name", CASES)
def test_a_seeded_fit_gives_its_stored_figures(name, figures):
    assert departures(name, figures(name))[:5] == []


def test_every_stored_fit_has_a_case():
    assert {path.stem for path in FOLDER.iterdir()} == set(CASES)
