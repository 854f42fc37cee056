"""Whatever a stage admits costs no more than the stage holds."""

import contextlib

import pytest
from core.encoded_rows import powers_of_ten
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit._core.filters import FitBudget, GaussianFilter, Overspent, Planned, PureFilter
from hushfit._core.mechanisms.additive import Setting
from hushfit._core.queries import RowCount
from hushfit._core.spec import Privacy
from hushfit._schema.header import Header
from hushfit.accounting import (
    Accountant,
    ApproximateDP,
    Composed,
    DiscreteLaplace,
    Gaussian,
    PoissonSampled,
    Repeated,
)

RELATIONS = st.sampled_from(["add_remove", "replace"])
FILTERS = [
    lambda epsilon, neighbors: GaussianFilter(epsilon, 1e-6, neighbors),
    lambda epsilon, neighbors: PureFilter(epsilon, neighbors),
]


def setting_of(stage):
    return Setting(stage.neighbors, Header(("x",), ("number",), False))


def event_of(stage, share):
    return stage.noise(share).event(setting_of(stage))


@given(
    st.sampled_from(FILTERS),
    powers_of_ten(-3, 3),
    RELATIONS,
    st.lists(st.floats(1e-6, 1.2), max_size=12),
)
def test_a_filter_admits_its_budget_and_no_more(make, epsilon, neighbors, shares):
    stage, accountant = make(epsilon, neighbors), Accountant(neighbors)
    for share in shares:
        with contextlib.suppress(Overspent):
            stage.admit(event_of(stage, share))
            accountant.add(event_of(stage, share))
    if stage.left > 1e-9:
        last = event_of(stage, stage.left)
        stage.admit(last)
        accountant.add(last)
    assert 0.9999 * epsilon < accountant.epsilon(stage.delta) <= epsilon
    with pytest.raises(Overspent):
        stage.admit(event_of(stage, 1e-6))


@pytest.mark.parametrize("make", FILTERS)
@pytest.mark.parametrize("count", [1, 3, 10, 10_000])
def test_equal_shares_all_fit_despite_rounding(make, count):
    stage = make(1.0, "add_remove")
    event = event_of(stage, stage.left / count)
    for _ in range(count):
        stage.admit(event)
    assert stage.left == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("make", FILTERS)
def test_a_refusal_changes_nothing_and_repeats_are_counted(make):
    stage = make(1.0, "replace")
    third = event_of(stage, 0.3)
    for too_much in (Repeated(third, 4), Composed((third, Repeated(third, 3)))):
        with pytest.raises(Overspent):
            stage.admit(too_much)
    stage.admit(Repeated(third, 3))
    assert stage.left == pytest.approx(0.1)


@pytest.mark.parametrize("make", FILTERS)
def test_a_share_gives_the_noise_that_it_was_sized_for(make):
    stage = make(1.0, "add_remove")
    noise = stage.noise(stage.share_for(50.0))
    assert noise.deviation(RowCount(), setting_of(stage)) == pytest.approx(50.0)


def test_the_delta_for_naming_levels_is_set_apart_and_runs_out():
    stage = GaussianFilter(1.0, 1e-6, "add_remove", extra_delta=4e-7)
    assert stage.mu == GaussianFilter(1.0, 1e-6 - 4e-7, "add_remove").mu
    stage.admit(ApproximateDP(0.0, 3e-7))
    with pytest.raises(Overspent):
        stage.admit(Composed((event_of(stage, 0.5), ApproximateDP(0.0, 2e-7))))
    assert (stage.left, stage.threshold_delta) == (1, pytest.approx(1e-7))


@pytest.mark.parametrize(
    ("make", "event"),
    [
        (FILTERS[0], DiscreteLaplace(1e6)),
        (FILTERS[0], PoissonSampled(Gaussian(1e6), 0.5)),
        (FILTERS[0], ApproximateDP(1e-9, 0.0)),
        (FILTERS[1], Gaussian(1e6)),
        (FILTERS[1], ApproximateDP(0.0, 1e-12)),
    ],
)
def test_an_event_that_a_filters_theorem_does_not_cover_is_refused(make, event):
    with pytest.raises(Overspent, match="no place"):
        make(1.0, "add_remove").admit(event)


def test_a_planned_stage_admits_exactly_its_plan():
    stage, event = Planned(1.0, 1e-6, "add_remove"), Gaussian(10.0)
    with pytest.raises(Overspent, match="not in the plan"):
        stage.admit(event)
    with pytest.raises(Overspent, match="exceeds"):
        stage.plan({event: 100})
    stage.plan({event: 2})
    with pytest.raises(Overspent, match="planned once"):
        stage.plan({event: 2})
    with pytest.raises(Overspent, match="not in the plan"):
        stage.admit(Gaussian(11.0))
    stage.admit(event)
    stage.admit(event)
    with pytest.raises(Overspent, match="not in the plan"):
        stage.admit(event)


def test_stages_must_add_up_under_one_relation():
    half = PureFilter(0.5, "replace")
    for other in (
        PureFilter(0.6, "replace"),
        PureFilter(0.5, "add_remove"),
        Planned(0.5, 1e-9, "replace"),
    ):
        with pytest.raises(Overspent):
            FitBudget(1.0, 0.0, [half, other])


@settings(max_examples=60)
@given(
    powers_of_ten(-3, 6),
    st.just(0.0) | powers_of_ten(-15, -3),
    st.sampled_from(["filter", "renyi", "pure", "planned"]),
    st.booleans(),
)
def test_every_split_uses_the_whole_budget(epsilon, delta, rule, names_levels):
    privacy = Privacy(epsilon, delta, "add_remove", None, None)
    stages = privacy.budget(rule, names_levels=names_levels, first_stage=0.25).stages
    assert epsilon * (1 - 1e-12) <= sum(stage.epsilon for stage in stages) <= epsilon
    deltas = sum(stage.delta * stage.stops for stage in stages)
    assert delta * (1 - 1e-12) <= deltas <= delta
