"""An answer is for the rows that are complete in its columns."""

import warnings

import numpy as np
import pandas as pd
import pytest

from hushfit import workspace


@pytest.mark.parametrize("epsilon", [1, 8])
@pytest.mark.parametrize("gapped", ["a", "y", "ay"])
def test_cells_that_are_missing_at_random_leave_the_slopes(gapped, epsilon):
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 40_000))
    rows = pd.DataFrame({"a": a, "b": b, "c": c, "y": a + b / 2 + noise / 2})
    for name in gapped:
        rows.loc[rng.random(len(rows)) < 0.3, name] = np.nan
    options = {"problems": 20, "epsilon": epsilon, "random_state": 0}
    space = workspace.Workspace(rows, dict.fromkeys(rows), **options)
    with pytest.warns(RuntimeWarning, match="of the rows have an empty or unknown cell"):
        answer = space.solve("squared", ["a", "b"], "y")
    assert answer.weights == pytest.approx([1, 0.5], abs=0.08)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert space.solve("squared", ["b"], "c").weights == pytest.approx([0], abs=0.03)
