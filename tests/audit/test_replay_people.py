"""Replay fits whose unit is a person, or whose rows carry weights."""

import numpy as np
import pytest
from audit.neighbours import (
    LABELS,
    LARGE,
    RELATIONS,
    SMALL,
    assert_replays,
    frame,
    matrix,
    numbers,
    odd_rows,
    ordinary_rows,
    target_for,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import hushfit as hf
from hushfit._core.queries import contributions
from hushfit._estimators.registry import ESTIMATORS
from hushfit.audit import replay
from hushfit.solvers._registry import SOLVERS


def crowd(count):
    """(row, person, weight): three rows a person."""
    return [(row, f"p{k // 3}", k % 4) for k, row in enumerate(ordinary_rows(count, 0))]


def fitting(estimator, *, people=True, weights=True, features=matrix):
    def fit(entries):
        rows = [row for row, _, _ in entries]
        return estimator.fit(
            features(rows),
            target_for(estimator, rows),
            groups=np.array([entry[1] for entry in entries], object) if people else None,
            sample_weight=np.array([entry[2] for entry in entries], float) if weights else None,
        )

    return fit


def heavy_person(relation):
    own = [[(row, "new", 1e9)] * 50 for row in (LARGE, SMALL)]
    return crowd(300) + own[0], (own[1] if relation == "replace" else []) + crowd(300)


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_that_takes_people(solver, relation):
    estimator = hf.LogisticRegression(
        epsilon=10, solver=solver, neighbors=relation, classes=LABELS[:2], random_state=0
    )
    fit, tables = fitting(estimator), heavy_person(relation)
    if SOLVERS[solver]()._needs.single_rows:
        with pytest.raises(hf.InputError, match="needs"):
            replay(fit, *tables)
    else:
        assert assert_replays(fit, tables).largest_ratio > 0.5


def test_a_person_whose_rows_each_count_in_full_is_caught(monkeypatch):
    monkeypatch.setattr(contributions, "_shares", lambda keys: np.ones(len(keys)))
    found = replay(fitting(hf.Ridge(epsilon=10, random_state=0)), *heavy_person("add_remove"))
    assert {fault.kind for fault in found.faults} == {"sensitivity"}


@pytest.mark.parametrize("examples", [15, pytest.param(300, marks=pytest.mark.long)])
def test_drawn_people_and_weights(examples):
    @settings(max_examples=examples)
    @given(st.data(), st.sampled_from(list(ESTIMATORS)), st.sampled_from(RELATIONS))
    def check(data, model, relation):
        people, weights = data.draw(st.sampled_from([(True, True), (True, False), (False, True)]))
        entries = st.tuples(odd_rows(), st.sampled_from(["new", None]), numbers)
        unit = st.lists(entries, min_size=1, max_size=4 if people else 1)
        common = crowd(data.draw(st.sampled_from([300, 60, 0, 1, 2])))
        tables = []
        for own in (data.draw(unit), data.draw(unit) if relation == "replace" else []):
            tables.append(list(common))
            # A row that is replaced keeps its place. A person's rows may lie anywhere.
            for entry in own:
                tables[-1].insert(data.draw(st.integers(0, len(common))) if people else 0, entry)
        estimator = ESTIMATORS[model](
            epsilon=data.draw(st.sampled_from([30, 1000, 1])),
            neighbors=relation,
            max_weight=2.0,
            random_state=1,
        )
        if hasattr(estimator, "class_weight") and data.draw(st.booleans()):
            estimator.set_params(class_weight="balanced")
        features = matrix if model == "median" else frame
        fit = fitting(estimator, people=people, weights=weights, features=features)
        assert_replays(fit, data.draw(st.permutations(tables)))

    check()
