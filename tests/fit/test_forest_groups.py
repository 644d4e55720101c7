"""With `groups`, a tree draws whole groups, and out-of-bag results hold for new groups."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, cross_validate

import sapwood as sw

RNG = np.random.default_rng(0)
GROUP = RNG.integers(0, 150, 600)
X = RNG.normal(size=(150, 3))[GROUP] + RNG.normal(0, 0.01, (600, 3))
#: Nothing but the group decides it.
COIN = (RNG.random(150) < 0.4)[GROUP] * 1
KEYS = [f"customer {number}" for number in GROUP]
COLUMNS = {"a": X[:, 0], "key": KEYS, "b": X[:, 1], "c": X[:, 2]}


def forest(n_estimators=20, **parameters):
    return sw.RandomForestClassifier(n_estimators, random_state=0, **parameters)


@pytest.mark.parametrize("weight", [None, RNG.lognormal(size=600)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_samples": 300},
        {"bootstrap": False, "max_samples": 0.5},
        {"bootstrap": "balanced"},
        {"class_weight": "balanced_subsample"},
    ],
)
def test_a_group_is_wholly_in_or_out_of_a_bag(options, weight):
    model = forest(40, oob_score=True, **options).fit(X, COIN, weight, groups=GROUP)
    for rows in model.estimators_samples_:
        times = pd.Series(np.bincount(rows, minlength=600)).groupby(GROUP)
        assert_array_equal(times.min(), times.max())
    assert model.oob_score_ < 0.65 < 0.9 < model.fit(X, COIN).oob_score_


def test_max_samples_counts_rows_on_average():
    samples = forest(100, max_samples=200).fit(X, COIN, groups=GROUP).estimators_samples_
    assert np.mean(list(map(len, samples))) == pytest.approx(200, rel=0.05)


@pytest.mark.parametrize("weight", [None, np.arange(600) % 5])
def test_groups_of_one_row_draw_as_no_groups_do(weight):
    single, plain = (forest().fit(X, COIN, weight, groups=g) for g in (-np.arange(600), None))
    assert_array_equal(single.predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize(
    ("table", "groups"),
    [
        (X, KEYS),
        (X, GROUP[:, None] / 7),
        (X, GROUP.astype("M8[D]")),
        (X, pd.Series(KEYS, dtype="category")),
        (X, pl.Series(KEYS)),
        (X, pa.array(KEYS)),
        (COLUMNS, "key"),
        (pd.DataFrame(COLUMNS), "key"),
        (pd.DataFrame(COLUMNS).to_dict("records"), "key"),
        (pd.DataFrame(COLUMNS).to_records(index=False), "key"),
        (pl.DataFrame(COLUMNS), "key"),
        (pa.table(COLUMNS), "key"),
    ],
)
def test_keys_mean_the_same_in_any_container(table, groups, tmp_path):
    model = forest(3).fit(table, COIN, groups=groups)
    assert model.n_features_in_ == 3
    wanted = forest(3).fit(X, COIN, groups=GROUP).predict_proba(X)
    assert_array_equal(model.predict_proba(table), wanted)
    model.save(tmp_path / "model")
    assert b"customer" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    ("table", "groups", "parameters", "cause"),
    [
        (X, GROUP[1:], {}, "groups has 599 rows"),
        (X, X, {}, "one key for each row"),
        (X, [None, *KEYS[1:]], {}, "missing value in 1 of its rows"),
        (X, np.where(COIN, np.nan, GROUP), {}, "missing value"),
        (X, np.zeros(600), {}, "one group"),
        (X, "key", {}, "no column names"),
        (COLUMNS, "Key", {}, "Did you mean 'key'"),
        (COLUMNS, "key", {"categorical_features": [2]}, "as names"),
        (X, GROUP // 2, {"bootstrap": "balanced"}, "holds several classes"),
    ],
)
def test_a_refusal_names_the_cause(table, groups, parameters, cause):
    with pytest.raises(ValueError, match=cause):
        forest(**parameters).fit(table, COIN, groups=groups)


def test_groups_are_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        model = forest(oob_score=True).set_fit_request(groups=True)
        options = {"cv": GroupKFold(2), "params": {"groups": GROUP}, "return_estimator": True}
        fitted = cross_validate(model, X, COIN, **options)["estimator"]
    assert all(member.oob_score_ < 0.7 for member in fitted)
