"""compare holds out rows that are as new as those the model will meet."""

import re
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GroupKFold

import sapwood as sw


def quick(X, y, **options):
    models = [
        sw.DecisionTreeRegressor(ccp_alpha="cv", random_state=0),
        sw.RandomForestRegressor(20, random_state=0),
    ]
    return sw.compare(X, y, estimators=models, **{"cv": 3} | options).to_dict()


def scores(data):
    return [model["scores"] for model in data["models"]]


def visits(name="visitor", own=1.0, as_text=True):
    """Five rows for each of 120 people, whose own part of the target is new for a new person."""
    random = np.random.default_rng(0)
    person = random.permutation(np.repeat(np.arange(120), 5))
    x, (height, part) = random.normal(size=600), random.normal(size=(2, 120))[:, person]
    key = [f"p{i}" for i in person] if as_text else 7 * person
    y = x + own * part + random.normal(size=600) / 3
    return pd.DataFrame({"x": x, name: key, "height": height}), y


def sales(name="sold", drift=1.0):
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: pd.date_range("2020-01-01", periods=600), "x": random.normal(size=600)})
    return X, X.x.to_numpy() + drift * np.arange(600) / 50 + random.normal(size=600) / 3


class Spy(RegressorMixin, BaseEstimator):
    seen: ClassVar = []

    def fit(self, X, y, groups=None, time=None):
        self.X_, self.given_ = X, groups if time is None else time
        return self

    def predict(self, X):
        self.seen.append((self.X_, self.given_, X))
        return np.zeros(len(X))


@pytest.mark.parametrize("cv", [None, 4, 0.3, GroupKFold(3)])
def test_no_group_is_on_both_sides_and_the_fit_is_told_them(cv):
    X, y = visits()
    Spy.seen.clear()
    data = sw.compare(X, y, estimators=[Spy()], groups="visitor", cv=cv).to_dict()
    assert data["folds"] == ("given" if isinstance(cv, GroupKFold) else "groups")
    assert len(Spy.seen) == data["n_folds"]
    for train, groups, test in Spy.seen:
        assert list(train.columns) == ["x", "height"]
        assert not set(train.height) & set(test.height)
        assert list(pd.factorize(groups)[0]) == list(pd.factorize(train.height)[0])


@pytest.mark.parametrize("cv", [None, 3, 0.3])
def test_no_row_is_scored_by_a_later_one_whatever_their_order(cv):
    X, y = sales()
    Spy.seen.clear()
    data = sw.compare(X.sample(frac=1, random_state=0), y, estimators=[Spy()], time="sold", cv=cv)
    assert data.to_dict()["folds"] == "time"
    assert len(Spy.seen) == data.to_dict()["n_folds"]
    for train, time, test in Spy.seen:
        assert len(train) == (X.sold < test.sold.min()).sum()
        assert list(np.argsort(time)) == list(np.argsort(train.sold.to_numpy()))


@pytest.mark.parametrize(("name", "as_text"), [("visitor", True), ("customerID", False)])
def test_a_key_that_flatters_is_found_and_gives_the_scores_of_groups(name, as_text):
    X, y = visits(name, as_text=as_text)
    found, asked, shuffled = (quick(X, y, groups=groups) for groups in (None, name, False))
    assert (found["folds"], found["folds_by"], shuffled["folds"]) == ("groups", name, "random")
    assert scores(found) == scores(asked)
    assert scores(found)[-1]["r2"]["mean"] < scores(shuffled)[-1]["r2"]["mean"] - 0.1
    assert f"groups={name!r} (--group {name})" in found["verdict"]["sentence"]
    assert list(found["dropped"]) == [name]


@pytest.mark.parametrize("as_text", [True, False])
def test_a_row_without_a_key_is_a_group_of_its_own(as_text):
    X, y = visits(as_text=as_text)
    is_missing = X.index % 20 == 0
    by_hand = X.assign(visitor=X.visitor.astype(str).mask(is_missing, X.x.astype(str)))
    with pytest.warns(UserWarning, match="30 of its rows. Each is a group of its own"):
        found = quick(X.assign(visitor=X.visitor.mask(is_missing)), y, groups="visitor")
    assert scores(found) == scores(quick(by_hand, y, groups="visitor"))


def test_a_row_without_a_time_is_placed_only_by_the_order_of_the_rows():
    X, y = sales()
    time = X.sold.mask(X.index % 20 == 7)
    with pytest.warns(UserWarning, match="time of the row before"):
        assert scores(quick(X, y, time=time)) == scores(quick(X, y, time=time.ffill()))
    with pytest.raises(ValueError, match="time has a missing value in 30"):
        quick(X, y, time=time.sample(frac=1, random_state=0))


def test_a_number_that_fixes_other_columns_is_a_key_but_stays_a_feature():
    found = quick(*visits("zper", as_text=False))
    assert (found["folds"], found["dropped"]) == ("groups", {})


@pytest.mark.parametrize("step", [1, -1])
def test_drift_in_date_order_is_found_and_gives_the_scores_of_later_rows(step):
    X, y = sales()
    X, y = X[::step], y[::step]
    found = quick(X, y)
    assert (found["folds"], quick(X, y, time=False)["folds"]) == ("time", "random")
    assert scores(found) == scores(quick(X, y, time="sold"))
    assert "on shuffled folds but" in found["verdict"]["sentence"]
    assert scores(found)[0]["r2"]["mean"] > -1  # The baseline is the recent mean.


@pytest.mark.parametrize("table", [visits(own=0), sales(drift=0)])
def test_a_harmless_key_or_date_is_only_noted(table):
    found = quick(*table)
    assert (found["folds"], found["dropped"]) == ("random", {})
    assert "not clearly worse" in found["notes"][0]
    assert "shuffled" not in found["verdict"]["sentence"]


def test_the_note_on_a_harmless_date_compares_the_same_rows():
    X, y = sales(drift=0)
    found = quick(X, np.where(X.index < 200, 30 + 3 * y, y))
    shuffled, later = re.search(
        r"RMSE is (\S+) on shuffled folds and (\S+)", found["notes"][0]
    ).groups()
    assert float(shuffled) == pytest.approx(float(later), rel=0.2)


@pytest.mark.parametrize(
    "table",
    [
        visits("region"),
        visits("ZipCode", as_text=False),
        sales("birth_date"),
        (pd.DataFrame({"store_id": np.arange(600) % 15, "x": 0}), visits()[1]),
        (pd.DataFrame({"shop": [f"s{int(i**0.6)}" for i in range(600)], "x": 0}), visits()[1]),
        (sales()[0].sample(frac=1, random_state=0), sales()[1]),
        (visits()[0].assign(visitor=[*"abcdefghijklmnopqrst"] * 30), visits()[1]),
    ],
)
def test_ordinary_columns_are_not_suspected(table):
    found = quick(*table)
    assert (found["folds"], found["notes"]) == ("random", [])


def test_the_noise_of_a_hold_out_counts_groups_and_not_rows():
    X, y = visits()
    many = X.loc[X.index.repeat(8)], y.repeat(8)
    errors = [scores(quick(*t, groups="visitor", cv=0.5))[0]["rmse"] for t in ((X, y), many)]
    assert errors[1] == pytest.approx(errors[0])


def test_a_row_number_in_a_sorted_table_is_left_out():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame({"id": range(300), "x": random.random(300)}), np.sort(random.random(300))
    with pytest.warns(UserWarning, match="'id' numbers the rows, and was left out"):
        found = quick(X, y)
    assert found["dropped"] == {"id": "it numbers the rows"}
    assert "numbers the rows" in found["notes"][0]
    assert scores(found)[-1]["r2"]["mean"] < 0.1
    with pytest.warns(UserWarning, match="too good"):
        assert scores(quick(X.astype(float), y))[-1]["r2"]["mean"] > 0.9


def test_a_large_table_with_few_rows_of_a_class_is_scored_in_full():
    y, tree = np.arange(21_000) % 200 == 0, [sw.DecisionTreeClassifier()]
    assert sw.compare(np.zeros((21_000, 1)), y, estimators=tree).to_dict()["n_folds"] == 5
