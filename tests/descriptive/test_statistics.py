"""The figures agree with pandas, their intervals cover, and what is hidden is said to be."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hushfit as hf

pytestmark = pytest.mark.filterwarnings(
    "error::hushfit.DataWarning", "ignore::hushfit.PrivacyWarning"
)

ADULT = Path(__file__).parents[2] / "examples/data/adult_test.csv.gz"
QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}
SHAPES = {"normal": stats.norm(50, 10), "skewed": stats.lognorm(1), "visits": stats.poisson(3)}


def described(*arguments, epsilon=1e6, random_state=0, **options):
    table = hf.describe(*arguments, epsilon=epsilon, random_state=random_state, **options)
    return {tuple(line[:4]): line[4:] for line in table.to_frame().itertuples(index=False)}


def test_a_real_table_agrees_with_pandas():
    frame = pd.read_csv(ADULT, na_values="?")
    numbers, categories = ["age", "fnlwgt", "capital_gain"], ["workclass", "race"]
    found = described(ADULT, numbers + categories, by="sex")
    for group, part in [(None, frame), *frame.groupby("sex")]:
        expected = {(None, None, "count"): (len(part), 0.1)}
        for name in numbers + categories:
            expected[name, None, "count"] = part[name].count(), 0.1
            expected[name, None, "missing"] = part[name].isna().mean(), 1e-4
        for name in categories:
            for level, count in part[name].value_counts().items():
                if (frame[name] == level).sum() == 1:  # which no epsilon allows to be named
                    continue
                expected[name, level, "count"] = count, 0.1
                expected[name, level, "share"] = count / part[name].count(), 1e-4
        for name in numbers:
            sd = part[name].std()
            expected[name, None, "mean"] = part[name].mean(), 1e-4 * sd
            expected[name, None, "sd"] = sd, 2e-3 * sd
            for statistic, rank in QUARTILES.items():
                tolerance = 5e-3 * sd * (name == "fnlwgt")  # ties come out exactly
                expected[name, None, statistic] = part[name].quantile(rank), tolerance
        for key, (value, tolerance) in expected.items():
            assert found[group, *key][0] == pytest.approx(value, abs=tolerance), (group, key)


@pytest.mark.parametrize(
    ("epsilon", "delta", "runs"),
    [
        (1, 1e-6, 12),
        (4, 1e-6, 12),
        *(pytest.param(*b, 400, marks=pytest.mark.long) for b in [(1, 1e-6), (4, 1e-6), (4, 0)]),
    ],
)
def test_intervals_cover(epsilon, delta, runs):
    rows, hits = 8000, []
    truth = {("ward", "a", "share"): 0.1, ("ward", None, "missing"): 0.2}
    for name, shape in SHAPES.items():
        truth |= {(name, None, "mean"): shape.mean(), (name, None, "sd"): shape.std()}
        truth |= {(name, None, statistic): shape.ppf(q) for statistic, q in QUARTILES.items()}
    schema = hf.Schema({"ward": hf.Categorical(("a", "b"))})
    for run in range(runs):
        rng = np.random.default_rng(run)
        frame = pd.DataFrame({name: shape.rvs(rows, rng) for name, shape in SHAPES.items()})
        frame["ward"] = rng.choice(["a", "b", None], rows, p=[0.08, 0.72, 0.2])
        frame["treated"] = rng.random(rows) < 0.4
        with warnings.catch_warnings(action="ignore", category=hf.DataWarning):
            found = described(
                frame, by="treated", epsilon=epsilon, delta=delta, schema=schema, random_state=run
            )
        for group, share in ((None, 1), (False, 0.6), (True, 0.4)):
            for key, value in (truth | {("ward", "a", "count"): 0.08 * share * rows}).items():
                _, lower, upper = found[group, *key]
                hits.append((key[2], lower <= value <= upper, np.isfinite(upper - lower)))
    hits = pd.DataFrame(hits, columns=["statistic", "covers", "is_finite"])
    assert hits.is_finite.mean() > 0.97
    assert hits[hits.is_finite].covers.mean() >= 0.93
    assert hits.groupby("statistic").covers.mean().min() >= (0.93 if runs > 100 else 0.85)


def test_ten_columns_at_epsilon_half():
    rng = np.random.default_rng(0)
    shapes = [*SHAPES.values(), stats.expon(0, 1e6), stats.uniform(1990, 30)] * 2
    frame = pd.DataFrame({f"x{k}": shape.rvs(20_000, rng) for k, shape in enumerate(shapes)})
    with warnings.catch_warnings(action="ignore", category=hf.DataWarning):
        found = described(frame, epsilon=0.5)
    errors = [abs(found[None, n, None, "mean"][0] - x.mean()) / x.std() for n, x in frame.items()]
    assert np.median(errors) < 0.05


def test_people_count_once_and_weights_apply(visits):
    found = described(
        visits, ["age", "ill"], by="ward", groups="id", weights="weight", max_weight=4
    )
    weights = visits.weight / visits.groupby("id").id.transform("size")
    part = visits.ward == "b"
    assert found["b", None, None, "count"][0] == pytest.approx(weights[part].sum(), abs=0.2)
    for key, cells in {
        ("age", None, "mean"): visits.age,
        ("ill", "yes", "share"): visits.ill == "yes",
    }.items():
        assert found["b", *key][0] == pytest.approx(
            np.average(cells[part], weights=weights[part]), abs=2e-3
        )


def test_copies_of_a_persons_row_do_not_narrow_an_interval(visits):
    once = visits.drop_duplicates("id")
    copied = described(pd.concat([once] * 4), "age", groups="id")[None, "age", None, "mean"]
    margin = 1.96 * once.age.sem()
    assert copied[1:] == pytest.approx(once.age.mean() + np.array([-margin, margin]), abs=0.01)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_any_magnitude(size):
    values = np.random.default_rng(0).normal(5, 1, (3000, 1))
    found = described(values * size, epsilon=100)
    assert found[None, "x0", None, "mean"][0] / size == pytest.approx(values.mean(), abs=0.01)
    assert found[None, "x0", None, "sd"][0] / size == pytest.approx(values.std(), abs=0.02)


def test_what_cannot_be_described_is_named(visits):
    frame = visits.assign(name="p" + visits.id.astype(str), empty=np.nan, rare=0.0)
    frame.loc[:2, "rare"] = 1e6
    frame.loc[:999, "ward"] = None
    with pytest.warns(hf.DataWarning) as caught:
        table = hf.describe(
            frame, ["age", "name", "empty", "rare"], by="ward", epsilon=4, random_state=0
        )
    assert table.warnings_ == tuple(str(w.message) for w in caught if w.category is hf.DataWarning)
    said = " ".join(table.warnings_)
    for words in (
        "'name' is not described",
        "'empty' has no estimate",
        "'rare'",
        "'ward' is empty",
    ):
        assert words in said
    assert "'age'" not in said
    means = table.to_frame().query("statistic == 'mean' and group.isna()").set_index("column")
    assert np.isnan(means.estimate["empty"])
    assert means.upper["rare"] == np.inf


def test_a_heavy_tail_is_allowed_for():
    shape, hits = stats.lognorm(2), []
    for run in range(15):
        values = shape.rvs((4000, 1), run)
        with warnings.catch_warnings(action="ignore", category=hf.DataWarning):
            _, lower, upper = described(values, epsilon=0.2, random_state=run)[
                None, "x0", None, "mean"
            ]
        hits.append(lower <= shape.mean() <= upper)
    assert np.mean(hits) > 0.8


def test_a_constant_column_comes_out_exactly():
    found = described(np.full((500, 1), 7.0))
    figures = [found[None, "x0", None, name][0] for name in ("mean", "sd", *QUARTILES)]
    assert figures == pytest.approx([7, 0, 7, 7, 7], abs=1e-4)


def test_declared_bounds_clamp_and_are_checked(visits):
    with pytest.warns(hf.DataWarning, match="'age' lies outside its declared bounds"):
        found = described(visits, "age", schema=hf.Schema({"age": hf.Numeric(45, 70)}))
    clamped = visits.age.clip(45, 70)
    for statistic, value in {"mean": clamped.mean(), "sd": clamped.std(), "q25": 45}.items():
        estimate, lower, upper = found[None, "age", None, statistic]
        assert estimate == pytest.approx(value, abs=0.01)
        assert upper - lower < 0.5


def test_a_missing_code_is_noticed_and_can_be_declared(visits):
    frame = visits.assign(age=visits.age.mask(visits.index < 300, 9999), arm=visits.id % 3)
    with pytest.warns(hf.DataWarning, match="5% of column 'age' lies far"):
        described(frame, "age")
    codes = {"age": hf.Numeric(missing_codes=[9999]), "arm": hf.Numeric(missing_codes=[2])}
    with pytest.warns(hf.DataWarning, match="33% of the rows count only overall"):
        found = described(frame, "age", by="arm", schema=hf.Schema(codes))
    assert found[None, "age", None, "mean"][0] == pytest.approx(visits.age[300:].mean(), abs=0.01)
    assert {key[0] for key in found} == {None, 0, 1}
