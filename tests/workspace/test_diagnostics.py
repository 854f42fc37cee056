import numpy as np
import pandas as pd
import pytest
from workspace.surveys import opened

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hushfit.DataWarning")


@pytest.fixture(scope="module")
def injuries():
    """Five rows in 20,000 are hurt, which is too few to be learned."""
    rng = np.random.default_rng(0)
    hurt = np.arange(20_000) < 5
    columns = {"days": 7.0 * hurt, "state": np.where(hurt, "hurt", "well")}
    return pd.DataFrame(
        columns | {"old": rng.integers(0, 2, 20_000), "visits": hurt | (rng.random(20_000) < 0.3)}
    )


def learned(injuries, **declared):
    return opened(
        injuries, {"days": None, "state": None, "old": [0, 1], "visits": [0, 1]} | declared
    )


@pytest.mark.parametrize(
    "feature",
    ["days", "state", lambda p: p["old"] > 1, lambda p: p["state"] == "well"],
    ids=["number", "text", "never", "always"],
)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_feature_with_one_value_on_all_levels_is_named(injuries, feature, fit_intercept):
    features = {"rare": feature, "old": "old"}
    with pytest.warns(RuntimeWarning, match="the effect of 'rare' is not estimated"):
        learned(injuries).solve("squared", features, "visits", fit_intercept=fit_intercept)


def test_declaring_the_levels_gives_such_a_feature_a_weight(injuries):
    space = learned(injuries, days=[0, 7], state=["well", "hurt"])
    assert space.solve("squared", ["state"], "visits").features == ("state=hurt",)
    assert space.solve("squared", ["days"], "visits").weights[0] != 0


def test_a_formula_may_stand_for_the_intercept(injuries):
    answer = learned(injuries).solve("squared", [lambda p: 1, "old"], "visits", fit_intercept=False)
    assert answer.weights == pytest.approx([0.3, 0], abs=0.02)


def test_a_target_with_one_value_on_all_levels_is_warned_of(injuries):
    with pytest.warns(RuntimeWarning, match="the target has one value"):
        learned(injuries).solve("squared", ["old"], "days")
