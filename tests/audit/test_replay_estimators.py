"""Replay every estimator and solver. New ones are picked up from their registries."""

import contextlib
import dataclasses

import pytest
from audit.neighbours import (
    LABELS,
    RELATIONS,
    assert_replays,
    extreme_pair,
    matrix,
    pairs,
    target_for,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import hushfit as hf
from hushfit._estimators.registry import ESTIMATORS
from hushfit.solvers._registry import SOLVERS


def brief(name):
    """The solver, with three steps if it takes a number of them: later ones repeat the code."""
    solver = SOLVERS[name]()
    with contextlib.suppress(TypeError, hf.InputError):
        return dataclasses.replace(solver, steps=3)
    return solver


def replayed(model, solver, pair, *, redraws=0, **options):
    """The report, or None if the solver refuses the pairing, which it does before any release."""
    estimator = ESTIMATORS[model](solver=solver, random_state=pair.seed, **options)
    if hasattr(estimator, "classes"):
        estimator.set_params(classes=LABELS[: pair.classes])

    def fit(rows):
        return estimator.fit(matrix(rows), target_for(estimator, rows))

    try:
        return assert_replays(fit, pair.tables(), redraws)
    except hf.InputError as refusal:
        if not str(refusal).startswith("solver "):
            raise
        return None


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_estimator_on_an_extreme_neighbour(solver, relation):
    pair = extreme_pair(relation)
    reports = [
        replayed(model, brief(solver), pair, epsilon=20, neighbors=relation) for model in ESTIMATORS
    ]
    assert any(reports) or relation == "add_remove"
    assert all(report.error is None for report in reports if report)


@pytest.mark.parametrize("delta", [1e-6, 0])
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solver_by_name_draws_the_noise_that_it_charges(solver, delta):
    pair, options = extreme_pair("replace"), {"epsilon": 5, "delta": delta, "neighbors": "replace"}
    reports = (replayed(model, solver, pair, redraws=256, **options) for model in ESTIMATORS)
    assert any(reports) or delta == 0


def drawn_neighbours(solver, examples):
    @settings(max_examples=examples)
    @given(st.data(), st.sampled_from(list(ESTIMATORS)), st.sampled_from(RELATIONS))
    def check(data, model, relation):
        options = {
            "epsilon": data.draw(st.sampled_from([30, 1, 1000, 0.01])),
            "delta": data.draw(st.sampled_from([1e-6, 0])),
        }
        if model != "median":
            options["fit_intercept"] = not data.draw(st.booleans())
        replayed(model, brief(solver), data.draw(pairs(relation)), neighbors=relation, **options)

    check()


@pytest.mark.parametrize("solver", SOLVERS)
def test_drawn_neighbours(solver):
    drawn_neighbours(solver, 8)


@pytest.mark.long
@pytest.mark.parametrize("solver", SOLVERS)
def test_many_drawn_neighbours(solver):
    drawn_neighbours(solver, 100)
