"""The grouped queries keep to their sensitivity, and a whole description replays."""

import math

import numpy as np
import pytest
from audit.neighbours import LARGE, RELATIONS, SMALL, Pair, assert_replays, extreme_pair, frame
from core.test_sensitivity import assert_within_sensitivity, cells_of, distances, raw_tables
from hypothesis import given, settings

import hushfit as hf
from hushfit._core.mechanisms.additive import GaussianNoise
from hushfit._core.queries import grouped
from hushfit._core.queries.grouped import Clipping, LevelBins, NumberBins
from hushfit._schema.layout import ParseOptions
from hushfit.audit import replay

pytestmark = pytest.mark.filterwarnings(
    "ignore::hushfit.DataWarning", "ignore::hushfit.PrivacyWarning"
)

BY = LevelBins(0, ("a", "b", 1))
COUNTS = grouped.GroupedCounts(
    BY, [LevelBins(1, ("a", True)), NumberBins(ParseOptions(2), np.array([-1.0, 0.0, 1.0]))]
)
MOMENTS = grouped.GroupedMoments(
    BY, [Clipping(ParseOptions(1), 0.0, 1.0, 1.0), Clipping(ParseOptions(2), -1e300, 0.0, 3.0)]
)


def table(*rows, weights=None):
    return cells_of(np.array(rows, object).reshape(-1, 3), weights)


@settings(max_examples=15)
@given(raw_tables())
def test_odd_rows_stay_within_the_sensitivity(part_of):
    assert_within_sensitivity(COUNTS, part_of)
    assert_within_sensitivity(MOMENTS, part_of)


@pytest.mark.parametrize("query", [COUNTS, MOMENTS])
def test_an_extreme_row_reaches_the_bound_and_may_change_its_group(query):
    high, moved = table(["a", 1e308, 1e308]), table(["b", 1e308, 1e308])
    l1, squared = distances(query, high, table())
    assert l1 == query.sensitivity("add_remove", 1)
    assert math.sqrt(squared) == pytest.approx(query.sensitivity("add_remove"), rel=1e-12)
    l1, squared = distances(query, high, moved)
    assert l1 == query.sensitivity("replace", 1)
    assert math.sqrt(squared) == pytest.approx(math.sqrt(2) * query.bound, rel=1e-12)
    for other in (moved, table(["a", -1e308, -1e308])):
        assert math.sqrt(distances(query, high, other)[1]) <= query.sensitivity("replace") * (
            1 + 1e-12
        )


def describing(relation, columns=("size", "gain", "text", "day"), **options):
    def fit(rows):
        return hf.describe(
            frame(rows),
            columns,
            by="colour",
            epsilon=30,
            neighbors=relation,
            random_state=0,
            **options,
        )

    return fit


@pytest.mark.parametrize("relation", RELATIONS)
def test_a_description_replays(relation):
    report = assert_replays(describing(relation), extreme_pair(relation, 300).tables(), 64)
    assert report.error is None
    assert report.largest_ratio > 0.5


@pytest.mark.parametrize("common", [0, 3])
def test_a_tiny_table_replays(common):
    tables = extreme_pair("add_remove", common).tables()
    assert assert_replays(describing("add_remove"), tables).error is None


def test_pure_dp_replays():
    schema = hf.Schema({"colour": hf.Categorical(("red", "green"))})
    fit = describing("replace", ["size", "gain"], delta=0, schema=schema)
    assert assert_replays(fit, extreme_pair("replace", 300).tables()).error is None


@pytest.mark.parametrize("relation", RELATIONS)
def test_a_heavy_person_in_every_group_replays(relation):
    def own(row):
        return [(row._replace(colour=colour), "new") for colour in ("red", "green", "blue") * 9]

    def fit(entries):
        rows, people = zip(*entries, strict=True)
        weights = np.array([9.0 if person == "new" else 2.0 for person in people])
        units = {"groups": np.array(people, object), "weights": weights, "max_weight": 2}
        return describing(relation, ["size", "gain"], **units)(rows)

    pair = Pair(300, 0, own(LARGE), own(SMALL) if relation == "replace" else [])
    report = assert_replays(fit, pair.tables(lambda row: (row, str(row.size))))
    assert report.error is None


def test_replay_catches_missing_clipping(monkeypatch):
    monkeypatch.setattr(Clipping, "radius", property(lambda self: self.above / 50))
    fit = describing("add_remove", ["size"])
    assert replay(fit, *extreme_pair("add_remove", 300).tables(), redraws=0).faults


def test_replay_catches_halved_noise(monkeypatch):
    draw = GaussianNoise.draw
    monkeypatch.setattr(GaussianNoise, "draw", lambda *arguments: draw(*arguments) // 2)
    fit = describing("add_remove", ["size"])
    assert replay(fit, *extreme_pair("add_remove", 300).tables(), redraws=256).faults


def test_cuts_out_of_order_leave_each_row_to_itself():
    rng = np.random.default_rng(0)
    cuts, cells = rng.normal(size=20), cells_of(rng.normal(size=(500, 1)))
    bins = NumberBins(ParseOptions(0), cuts)
    assert bins.of(cells).tolist() == bins._replace(cuts=np.sort(cuts)).of(cells).tolist()
