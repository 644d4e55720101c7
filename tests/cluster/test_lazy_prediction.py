"""Predictions for a Dask collection are lazy, and are those for its rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sapwood as sw

from oracles.clusters import cut

da = pytest.importorskip("dask.array")
pytest.importorskip("distributed")


def test_without_a_client_prediction_works_and_a_fit_asks_for_one(loans):
    X, y, _ = loans
    tree = sw.DecisionTreeClassifier().fit(X, y)
    assert_array_equal(tree.predict(cut(X, 9)).compute(), y)
    assert tree.score(cut(X, 9), cut(y, 500)) == 1
    with pytest.raises(ValueError, match="no Dask client is active"):
        sw.RandomForestClassifier().fit(cut(X, 9), y)


def test_a_frame_gives_frames_with_its_index(client, loans, tmp_path):
    X, y, _ = loans
    forest = sw.RandomForestClassifier(5, random_state=0).fit(X, y)
    X = X.set_axis(X.index * 2)
    lazy, shares = (
        cut(X, 1, 1, 500),
        pd.DataFrame(forest.predict_proba(X), X.index, forest.classes_),
    )
    pd.testing.assert_frame_equal(forest.predict_proba(lazy).compute(), shares)
    assert_array_equal(forest.predict_log_proba(lazy).compute(), forest.predict_log_proba(X))
    lazy[["age"]].assign(grade=forest.predict(lazy)).to_parquet(tmp_path)
    assert_array_equal(pd.read_parquet(tmp_path).grade, forest.predict(X))
    assert_array_equal(forest.predict_proba(lazy)["good"].compute(), shares.good)


def test_an_array_gives_arrays(client, loans):
    X, y = loans[0].iloc[:, :3].to_numpy(), np.column_stack([loans[2], loans[2] > 0])
    lazy = da.from_array(X, (400, 2))
    forest = sw.RandomForestRegressor(5, quantiles=True, random_state=0).fit(X, y)
    assert_array_equal(forest.predict(lazy).compute(), forest.predict(X))
    levels = forest.predict_quantiles(lazy, [0.1, 0.5, 0.9])
    assert levels.shape == (900, 2, 3)
    assert_array_equal(levels.compute(), forest.predict_quantiles(X, [0.1, 0.5, 0.9]))
    forest = sw.RandomForestClassifier(5, random_state=0).fit(X, y.round())
    for found, wanted in zip(forest.predict_proba(lazy), forest.predict_proba(X), strict=True):
        assert_array_equal(found.compute(), wanted)


def test_nothing_is_read_until_it_is_computed(client, loans):
    X, _, y = loans
    forest = sw.TunedForestRegressor(effort=0.05, random_state=0).fit(X, y)
    broken = forest.predict(cut(X, 9).map_partitions(lambda part: 1 / 0, meta=X[:0]))
    with pytest.raises(ZeroDivisionError):
        broken.compute()
    with pytest.raises(ValueError, match=r"lacks columns.*'age'"):
        forest.predict(cut(X.drop(columns="age")))
    lazy, wanted = forest.predict(cut(X, 9)), forest.predict(X)
    forest.fit(X, -y)
    assert_array_equal(lazy.compute(), wanted)


def test_scores_are_those_of_the_rows(client, loans):
    X, grade, amount = loans
    weight = np.arange(900) // 200 * 1.5
    outputs = pd.DataFrame({"far": amount + 1e9, "constant": 0.5})
    for tree, y in (
        (sw.DecisionTreeClassifier(max_depth=2), grade),
        (sw.DecisionTreeRegressor(max_depth=2), amount),
        (sw.DecisionTreeRegressor(max_depth=2), outputs),
    ):
        tree.fit(X, y)
        for given in None, weight:
            wanted = tree.score(X, y, given)
            assert tree.score(cut(X, 9, 9, 700), cut(y, 450), given) == pytest.approx(wanted)


def test_unseen_categories_are_warned_of_on_the_client(client, loans):
    X, _, y = loans
    tree = sw.DecisionTreeRegressor().fit(X, y)
    with pytest.warns(sw.UnseenCategoryWarning, match="Column 'town'"):
        tree.predict(cut(X.assign(town=X.town.str.upper()))).compute()
