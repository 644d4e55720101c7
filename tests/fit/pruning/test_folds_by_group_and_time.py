"""With `groups` or `time`, a model is tuned on rows that are as new as those it will meet."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sapwood as sw
from sapwood._data.folds import cross_validation_folds, hold_out, later_folds
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._data.times import read_time

PRUNINGS = [{"ccp_alpha": "cv"}, {"pruning": "reduced_error"}]


def customers():
    """Six rows each. Only x tells of a new customer; income tells which one a row is."""
    random = np.random.default_rng(0)
    customer = random.permutation(np.repeat(np.arange(200), 6))
    income, own = random.normal(size=(2, 200))[:, customer]
    x = random.normal(size=1200)
    return pd.DataFrame({"customer": customer, "income": income, "x": x}), 2 * (x > 0) + own


def drifting():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1500), "x": random.random(1500)})
    return X, np.repeat(random.normal(size=150), 10) + 2 * (X.x > 0.5)


def rows_with(**structure):
    random = np.random.default_rng(0)
    y, weight = 1 * (random.random((300, 1)) < 0.05), 1.0 * (random.random(300) < 0.9)
    return Rows(np.zeros((300, 1)), y, weight, **structure), Target("gini", 1, (np.arange(2),))


def test_folds_keep_groups_whole_and_spread_a_rare_class():
    groups = np.random.default_rng(1).integers(0, 80, 300)
    rows, target = rows_with(groups=groups)
    present = np.flatnonzero(rows.weight)
    folds = cross_validation_folds(rows, target, 0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(present)
    assert all(rows.y[test].any() for _, test in folds)
    held = hold_out(rows, target, 1 / 3, 0)
    assert len(held) == pytest.approx(len(present) / 3, rel=0.2)
    for train, test in [*folds, (np.setdiff1d(present, held), held)]:
        assert not set(groups[train]) & set(groups[test])
        assert sorted([*train, *test]) == list(present)


def test_folds_in_time_train_on_all_earlier_rows_and_no_others():
    time = np.random.default_rng(1).integers(0, 40, 300)
    rows, target = rows_with(time=time)
    present = np.flatnonzero(rows.weight)
    folds, held = cross_validation_folds(rows, target, 0), hold_out(rows, target, 1 / 3, 0)
    assert len(folds) == 5
    assert sum(len(test) for _, test in folds) == pytest.approx(0.4 * len(present), rel=0.1)
    for train, test in [*folds, (np.setdiff1d(present, held), held)]:
        assert list(train) == list(present[time[present] < time[test].min()])


def test_few_times_give_few_folds():
    assert later_folds(np.zeros(9), 5) == []
    ((train, test),) = later_folds(np.array([2, 1, 1, 1, 1, 1, 1, 1]), 5)
    assert (len(train), list(test)) == (7, [0])


@pytest.mark.parametrize("pruning", PRUNINGS)
def test_a_tree_with_groups_does_not_learn_them_by_heart(pruning):
    X, y = customers()
    tree = sw.DecisionTreeRegressor(random_state=0, **pruning)
    by_heart = tree.fit(X.drop(columns="customer"), y).get_n_leaves()
    assert tree.fit(X, y, groups="customer").get_n_leaves() < by_heart / 2
    assert list(tree.feature_names_in_) == ["income", "x"]


def test_a_tree_with_time_is_judged_on_later_rows():
    X, y = drifting()
    tree = sw.DecisionTreeRegressor(ccp_alpha="1se", random_state=0)
    assert tree.fit(X, y).get_n_leaves() > 60
    assert tree.fit(X, y, time="day").get_n_leaves() < 20
    assert list(tree.feature_names_in_) == ["day", "x"]


def test_a_forest_with_time_leaves_out_whole_spans():
    X, y = drifting()
    forest = sw.RandomForestRegressor(30, oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ > 0.8
    assert forest.fit(X, y, time=X.day).oob_score_ < 0.4


@pytest.mark.parametrize(
    "time",
    [
        [3.5, -1, 3.5, 9],
        ["2021-03-01", "2020-12-31", "2021-03-01", "2021-11-05"],
        pd.Series(["2021-03-01", "2020-12-31", "2021-03-01", "2021-11-05"], dtype="category"),
        pl.Series([5, 1, 5, 6]).cast(pl.Date),
        pd.PeriodIndex(["2021-03", "2020-12", "2021-03", "2021-11"], freq="M"),
        2**62 + np.array([1, 0, 1, 2]),
    ],
)
def test_time_is_read_from_any_dates_or_numbers(time):
    assert list(read_time(None, time)) == [1, 0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"time": "dya"}, "Did you mean 'day'"),
        ({"time": [1, 2, None, 4]}, "first in row 2"),
        ({"time": list("abcd")}, "dates or numbers"),
        ({"time": [1, 2]}, "time has 2 rows"),
        ({"time": [1] * 4}, "same time"),
        ({"groups": [1] * 4}, "one group"),
        ({"time": "day", "groups": [1, 1, 2, 2]}, "not both"),
    ],
)
def test_bad_groups_and_times_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        sw.DecisionTreeRegressor(ccp_alpha="cv").fit({"day": range(4)}, [1, 2, 3, 5], **arguments)


@pytest.mark.parametrize(
    "pruning",
    [{"ccp_alpha": "cv"}, {"pruning": "pre"}, {"pruning": "pessimistic", "confidence": 1e-9}],
)
def test_a_tree_that_is_pruned_to_one_leaf_says_so(pruning, recwarn):
    x = np.arange(300)[:, None]
    sw.DecisionTreeClassifier(**pruning).fit(x, x[:, 0] > 99)
    sw.DecisionTreeClassifier(**pruning).fit(x, np.zeros(300))
    assert not recwarn
    with pytest.warns(UserWarning, match="one leaf"):
        sw.DecisionTreeClassifier(random_state=0, **pruning).fit(x, x[:, 0] % 10 == 5)
