"""partial_dependence is the mean prediction with one column set to each value in turn."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.inspection import partial_dependence

import sapwood as sw

RANDOM = np.random.default_rng(0)
STEPS = RANDOM.integers(0, 500, (6, 200))
X = pd.DataFrame(
    {
        "plan": RANDOM.choice(["basic", "plus", None], 200),
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS[0], "D"),
        "seen": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(STEPS[1], "min"),
        "waited": pd.to_timedelta(STEPS[2], "s"),
        "serial": 2**60 + STEPS[3],
        "calls": pd.Series(STEPS[4] % 5, dtype="Int64").mask(STEPS[4] > 450),
        "paid": STEPS[5] > 200,
        "size": RANDOM.normal(size=200),
    }
)
Y = STEPS.sum(axis=0) + 300 * (X.plan == "plus") + 100 * X["size"]


@pytest.mark.parametrize("column", X.columns)
@pytest.mark.parametrize(
    "model", [sw.RandomForestRegressor(5), sw.C45Classifier(), sw.TunedForestClassifier(effort=0.1)]
)
def test_it_equals_setting_the_column_by_hand(model, column):
    classifies = hasattr(model, "predict_proba")
    model.set_params(random_state=0).fit(X, Y.median() < Y if classifies else Y)
    found = model.partial_dependence(X, column, grid_resolution=6)
    assert 2 <= len(found.grid) == len(found.labels) <= 7
    assert (found.grid[-1] is None) == X[column].isna().any()
    for value, average in zip(found.grid, found.average, strict=True):
        changed = X.assign(**{column: pd.Series([value] * 200, dtype=X[column].dtype)})
        assert value is None or (X[column] == changed[column]).any()
        expected = model.predict_proba(changed) if classifies else model.predict(changed)
        np.testing.assert_allclose(average, expected.mean(axis=0))


def test_the_grid_is_in_the_users_terms_in_any_frame():
    frame = pl.DataFrame({"day": [dt.date(2024, 1, d) for d in (3, 1, 2)], "n": [2, None, 1]})
    tree = sw.DecisionTreeRegressor().fit(frame, [3, 1, 2])
    assert tree.partial_dependence(frame, "day").labels == [f"2024-01-0{d}" for d in (1, 2, 3)]
    assert repr(tree.partial_dependence(frame, -1).grid.tolist()) == "[1, 2, None]"


def test_it_equals_scikit_learns_on_numbers_dense_or_sparse():
    matrix = (STEPS.T % 7) * (STEPS.T > 200).astype(float)
    forest, before = sw.RandomForestRegressor(5, random_state=0).fit(matrix, Y), matrix.copy()
    expected = partial_dependence(forest, matrix, [2], method="brute")
    for table in matrix, sparse.csr_array(matrix):
        found = forest.partial_dependence(table, 2)
        np.testing.assert_allclose(found.grid.astype(float), expected.grid_values[0])
        np.testing.assert_allclose(found.average, expected.average[0])
    np.testing.assert_array_equal(matrix, before)


def test_a_column_that_is_mostly_zero_still_has_a_grid():
    x = np.append(np.zeros(950), np.arange(1.0, 51))[:, None]
    assert len(sw.DecisionTreeRegressor().fit(x, x[:, 0]).partial_dependence(x, 0).grid) > 9


@pytest.mark.parametrize(
    ("feature", "options", "cause"),
    [
        ("jioned", {}, "Did you mean 'joined'"),
        (8, {}, "8 columns"),
        ("size", {"grid_resolution": 1}, "grid_resolution"),
        ("size", {"max_rows": 0}, "max_rows"),
    ],
)
def test_bad_arguments_are_named(feature, options, cause):
    with pytest.raises(ValueError, match=cause):
        sw.DecisionTreeRegressor(max_depth=1).fit(X, Y).partial_dependence(X, feature, **options)
