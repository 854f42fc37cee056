"""Of thousands of levels the common ones are named, and the others get effects by their hash."""

import functools
import zlib

import numpy as np
import pandas as pd
import pytest
from additive.tables import regressor
from audit.neighbours import assert_replays
from scipy.special import expit

import hushfit as hf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hushfit.DataWarning")

EFFECTS = np.random.default_rng(0).normal(size=3000)
SHOPS = pd.DataFrame({"shop": [f"Shop {code}" for code in range(3000)]})


def sales(rows, skew):
    rng, sizes = np.random.default_rng(1), np.arange(1.0, 3001) ** -skew
    codes = rng.choice(3000, rows, p=sizes / sizes.sum())
    return SHOPS.iloc[codes], EFFECTS[codes], rng


@functools.cache
def fitted():
    shops, effects, rng = sales(60_000, 0.8)
    return regressor().fit(shops, effects + rng.normal(size=len(shops)))


def test_most_of_3000_merchants_get_a_shrunken_effect_of_their_own():
    found, named = fitted().predict(SHOPS), fitted().schema_.columns["shop"].levels
    rare = ~SHOPS.shop.isin(named)
    assert 50 < len(named) < 500
    assert len(np.unique(found)) > 2400
    assert np.corrcoef(found[rare], EFFECTS[rare])[0, 1] > 0.45
    assert np.std(found[rare]) < np.std(EFFECTS)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_learns_of_merchants_none_of_which_can_be_named(classes):
    shops, effects, rng = sales(60_000, 0)
    y = (rng.random(len(shops)) < expit(1.5 * effects)) * rng.integers(1, classes, len(shops))
    model = hf.AdditiveClassifier(classes=range(classes), random_state=0).fit(shops, y)
    found, expected = 1 - model.predict_proba(SHOPS)[:, 0], expit(1.5 * EFFECTS)
    assert np.mean((found - expected) ** 2) < 0.9 * np.var(expected)
    assert not model._model.warnings


def test_a_bucket_is_found_as_the_format_says_whatever_the_spelling(tmp_path):
    fitted().save(tmp_path / "model.json")
    model, rows = hf.load(tmp_path / "model.json"), ["Shop 2999", " SHOP  2999", "17", "17.0", None]
    effects = model.shape("bucket(shop)")["effect"]
    terms = model.predict_terms(pd.DataFrame({"shop": rows}))
    places = [(zlib.crc32(text) >> 1) % len(effects) for text in (b"shop 2999", b"17")]
    found = terms[:, list(model.term_names_).index("bucket(shop)")]
    np.testing.assert_allclose(found, [*np.repeat(effects[places], 2), 0], atol=1e-12)
    assert "Shop 2999" not in (tmp_path / "model.json").read_text()


def test_buckets_are_not_left_out_of_an_export_in_silence():
    with pytest.raises(hf.InputError, match="'shop' are hashed"):
        fitted().to_sql("sales")


@pytest.mark.parametrize("levels", [20_000, 500])
def test_an_identifier_and_levels_that_do_not_differ_get_no_buckets(levels):
    rows = pd.DataFrame({"code": [f"c{k % levels}" for k in range(20_000)]})
    with pytest.warns(hf.DataWarning, match="column 'code'.* to be named"):
        model = regressor().fit(rows, np.random.default_rng(0).normal(size=len(rows)))
    assert "bucket(code)" not in model.term_names_
    purposes = {line.purpose for line in model.receipt_.releases}
    assert ("effects of unnamed levels" in purposes) == (levels == 500)


def test_a_weak_signal_keeps_its_budget_where_a_strong_one_pays_for_buckets():
    rng, sizes = np.random.default_rng(0), np.arange(1.0, 301) ** -0.7
    codes = rng.choice(300, 15_000, p=sizes / sizes.sum())
    rows = pd.DataFrame(rng.normal(size=(len(codes), 10)), columns=list("abcdefghij"))
    rows["shop"], draws = SHOPS.shop[codes].to_numpy(), rng.random(len(codes))

    def has_buckets(slope):
        model = hf.AdditiveClassifier(random_state=0).fit(rows, draws < expit(slope * rows.a - 1))
        return "effects of unnamed levels" in {line.purpose for line in model.receipt_.releases}

    assert has_buckets(1.5)
    assert not has_buckets(0.4)


def test_buckets_replay_on_a_row_with_a_new_level_and_a_huge_target():
    codes = np.arange(12_000) % 400
    rows = pd.DataFrame({"shop": SHOPS.shop[codes], "y": EFFECTS[codes]})
    more = pd.concat([rows, pd.DataFrame({"shop": ["\N{SNOWMAN}"], "y": [1e9]})])
    model = regressor()
    assert assert_replays(lambda table: model.fit(table, "y"), (rows, more)).error is None
    assert "bucket(shop)" in model.term_names_
