"""The last stage gets the epsilon that the first has not spent, and the guarantee still holds."""

import numpy as np
import pytest
from scipy.stats import norm

from hushfit._core.filters import FitBudget, GaussianFilter, Overspent, PureFilter
from hushfit._core.spec import Privacy
from hushfit.accounting import GaussianDP, gaussian_epsilon

DELTA, STOPS = 1e-3, 16


def after_spending(share, rule="pure"):
    budget = Privacy(1.0, DELTA, "add_remove", None, None).budget(rule, first_stage=0.5)
    mu = budget.stages[0].mu * share**0.5
    budget.stages[0].admit(GaussianDP(mu))
    return mu, budget.handed_over()


@pytest.mark.parametrize("rule", ["pure", "planned"])
@pytest.mark.parametrize("share", [1e-6, 0.01, 0.3, 0.77, 1 - 1e-8])
def test_the_first_stage_ends_at_the_next_stop(share, rule):
    mu, budget = after_spending(share, rule)
    first, last = budget.stages
    assert first.epsilon - 0.5 / STOPS <= gaussian_epsilon(mu, first.delta) <= first.epsilon
    assert first.epsilon + last.epsilon == pytest.approx(1.0)
    assert STOPS * first.delta + last.delta <= DELTA
    assert last.rule == rule


def test_a_first_stage_that_stops_when_its_loss_is_highest_stays_within_delta():
    """The best rule for stopping, by backward induction on the privacy loss so far. The last stage
    is taken to lose all of its epsilon.
    """
    losses = np.linspace(-2, 2, 1601)
    stops = [after_spending(share) for share in np.linspace(0.03, 1 - 1e-4, 60) ** 2]
    earlier = [0.0] + [mu for mu, _ in stops]
    value = np.zeros_like(losses)
    for (mu, budget), before in reversed(list(zip(stops, earlier, strict=False))):
        value = np.maximum(value, -np.expm1(1.0 - budget.stages[1].epsilon - losses))
        variance = mu**2 - before**2
        step = norm.pdf(losses, variance / 2, variance**0.5)
        value = np.correlate(value, step / step.sum(), "same")
    # The lower limit shows that the delta of one stop would be too little.
    assert DELTA / STOPS < value[len(losses) // 2] <= DELTA


def test_a_split_whose_delta_covers_one_stop_only_is_refused():
    stages = [GaussianFilter(0.5, DELTA, "replace"), PureFilter(0.5, "replace")]
    assert FitBudget(1.0, DELTA, stages).handed_over().stages[0].epsilon == 0.5
    stages[0].stops = STOPS
    with pytest.raises(Overspent):
        FitBudget(1.0, DELTA, stages)
