"""A program written against any release keeps working."""

import json
from pathlib import Path

import pytest
from release import record, surface

RELEASES = sorted(Path(__file__).parent.glob("*/surface.json"))


@pytest.fixture(scope="module")
def today():
    return record.described()


@pytest.mark.filterwarnings("ignore::hushfit.PrivacyWarning", "ignore::hushfit.DataWarning")
@pytest.mark.parametrize("part", ["names", "commands", "objects"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.parent.name)
def test_nothing_public_is_removed_or_changed(release, part, today):
    assert list(surface.breaks(json.loads(release.read_text())[part], today[part])) == []


@pytest.mark.parametrize(
    ("changed", "is_break"),
    [
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a, b=1, new=0, *, other=0, c=2: 0, False),
        (lambda a=0, b=1, c=2: 0, False),
        (lambda a, b=1: 0, True),
        (lambda renamed, b=1, *, c=2: 0, True),
        (lambda a, new=0, b=1, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, /, b=1, *, c=2: 0, True),
        (lambda a, b=1, *, c=2, new: 0, True),
        (lambda a, b=1, *, c=3: 0, True),
        (lambda a, b, *, c=2: 0, True),
    ],
)
def test_only_additions_to_a_signature_pass(changed, is_break):
    old, new = (
        {"f": {"parameters": surface.parameters(f)}} for f in (lambda a, b=1, *, c=2: 0, changed)
    )
    assert any(surface.breaks(old, new)) == is_break


@pytest.mark.parametrize(
    ("change", "is_break"),
    [
        ({"choices": ["a", "b", "c"]}, False),
        ({"choices": None}, False),
        ({"choices": ["a"]}, True),
        ({"default": "'b'"}, True),
        ({"required": True}, True),
        ({"nargs": 0}, True),
    ],
)
def test_only_additions_to_a_flag_pass(change, is_break):
    flag = {"default": "'a'", "nargs": None, "repeats": 0, "required": 0, "choices": ["a", "b"]}
    old, new = ({"fit": {"flags": {"--flag": each}}} for each in (flag, flag | change))
    assert any(surface.breaks(old, new)) == is_break
