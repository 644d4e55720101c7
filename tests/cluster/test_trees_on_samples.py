"""A table that is too long for a worker is dealt into random samples."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_friedman1

import sapwood as sw

from oracles.clusters import bits, cut

pytestmark = pytest.mark.usefixtures("client")
pytest.importorskip("distributed")


def rows_of_each_tree(n_rows, weight=None, **options):
    """A full tree has a leaf for each of its rows, which holds that row's position."""
    y = pd.Series(np.arange(n_rows, dtype=float))
    forest = sw.RandomForestRegressor(random_state=0, **options)
    forest.fit(cut(y.to_frame("x"), 7, n_rows // 2), y, weight)
    return [tree.values.round().astype(int).ravel() for tree in forest._fitted.trees]


@pytest.mark.parametrize(("n_trees", "ratio"), [(4, 1), (7, 30), (9, 1), (9, 30), (22, 30)])
def test_every_row_serves_some_tree(n_trees, ratio):
    weight = np.resize([1, ratio], 1001)
    trees = rows_of_each_tree(1001, weight, n_estimators=n_trees, rows_per_sample=300)
    assert len(trees) == n_trees
    assert_array_equal(np.unique(np.concatenate(trees)), range(1001))
    assert max(map(len, trees)) <= 251
    for rows in trees:  # not a stretch of the table
        assert np.bincount(rows // 251, minlength=4).min() > len(rows) / 8


@pytest.mark.parametrize(
    ("options", "n_distinct"),
    [
        ({}, 4000 * (1 - np.exp(-0.5))),
        ({"max_samples": 0.1}, 4000 * (1 - np.exp(-0.1))),
        ({"max_samples": 400, "bootstrap": False}, 400),
        ({"bootstrap": False}, 2000),
    ],
)
def test_a_tree_has_as_many_rows_as_a_draw_from_the_whole_table(options, n_distinct):
    trees = rows_of_each_tree(4000, n_estimators=24, rows_per_sample=2000, **options)
    assert np.mean(list(map(len, trees))) == pytest.approx(n_distinct, rel=0.03)


def test_rows_are_drawn_by_their_weights():
    weight = np.arange(3000) % 3 * 0.5
    trees = rows_of_each_tree(3000, weight, n_estimators=24, rows_per_sample=1500, max_samples=300)
    share = np.bincount(np.concatenate(trees) % 3) / 24 / 1000
    assert_allclose(share, 1 - np.exp([0, -0.1, -0.2]), atol=0.01)


def test_samples_follow_no_pattern_in_the_rows():
    from sapwood._cluster.samples import Deals

    first, second = (Deals(5, 2, 4).assign(deal, 0, 40_000) for deal in (0, 1))
    for other in np.arange(40_000) % 4, np.roll(first, 4), second:
        assert_allclose(np.bincount(4 * first + other), 2500, rtol=0.1)


@pytest.mark.parametrize(
    "forest",
    [
        sw.RandomForestClassifier(9, pruning="reduced_error", ccp_alpha=0.001),
        sw.TunedForestClassifier(effort=0.05),
    ],
)
def test_partitions_change_nothing_and_the_model_is_whole(loans, forest, tmp_path):
    X, y, _ = loans
    forest = clone(forest).set_params(rows_per_sample=250, random_state=0).fit(cut(X), y)
    assert bits(clone(forest).fit(cut(X, 1, 1, 333, 898), cut(y, 500))) == bits(forest)
    assert (forest.rows_per_sample_, forest.classes_.tolist()) == (225, ["bad", "good", "rare"])
    assert forest.score(X, y) > 0.8
    assert forest.feature_importances_[:2].sum() > 0.6
    forest.save(tmp_path / "model")
    for copy in sw.load(tmp_path / "model"), pickle.loads(pickle.dumps(forest)):
        assert_array_equal(copy.predict_proba(X), forest.predict_proba(X))
        assert copy.rows_per_sample_ == 225
    assert not hasattr(forest.fit(X, y), "rows_per_sample_")


def test_a_sorted_table_scores_as_a_local_forest_with_that_many_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((8000, 3)))
    y = np.sin(9 * X[0]) * X[1] + X[2]
    order = y[:4000].argsort()
    local = sw.RandomForestRegressor(32, max_samples=0.25, random_state=0).fit(X[:4000], y[:4000])
    remote = sw.RandomForestRegressor(32, rows_per_sample=1000, random_state=0)
    remote.fit(cut(X.iloc[order], 1000, 2000, 3000), y[order])
    errors = [1 - forest.score(X[4000:], y[4000:]) for forest in (remote, local)]
    assert errors[0] == pytest.approx(errors[1], rel=0.25)


def test_balancing_finds_more_of_a_small_class():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(8000, 4)))
    y = X[0] + rng.normal(size=8000) > 2
    recall = []
    for given in {}, {"class_weight": "balanced"}, {"bootstrap": "balanced"}:
        forest = sw.RandomForestClassifier(40, rows_per_sample=2000, random_state=0, **given)
        recall.append(forest.fit(cut(X[:4000], 99), y[:4000]).predict(X[4000:][y[4000:]]).mean())
    assert min(recall[1:]) > recall[0] + 0.08


def test_tuned_forests_are_joined_by_the_mean_of_their_scores():
    from sapwood._cluster.tuned import average

    X, y = make_friedman1(1000, random_state=0)
    alone = sw.TunedForestRegressor(effort=0.3, random_state=0).fit(X, y)
    shifted = clone(alone).fit(X, 2 * y + 8)
    assert any(np.array(alone.tuning_.n_trees)[np.array(alone.tuning_.method) == "boosting"])
    model, fitted = average([(f._fitted, vars(f)) for f in (alone, shifted)])
    joined = clone(alone)
    joined._set_fit(model, **fitted)
    assert_allclose(joined.predict(X), (alone.predict(X) + shifted.predict(X)) / 2, atol=1e-4)
    assert pd.DataFrame(joined.tuning_).n_trees.sum() == len(joined.estimators_)


def test_warm_start_adds_trees_on_new_samples(loans):
    X, _, y = loans
    forest = sw.RandomForestRegressor(3, rows_per_sample=300, warm_start=True, random_state=0)
    before = forest.fit(cut(X[:800], 9), y[:800]).predict(X)
    with pytest.raises(ValueError, match=r"this fit grows 2\. Add 3 or more"):
        forest.set_params(n_estimators=5).fit(cut(X, 9), y)
    forest.set_params(n_estimators=6).fit(cut(X, 9), y)
    assert_allclose(np.mean([tree.predict(X) for tree in forest[:3]], axis=0), before)
    assert len(forest) == 6 and "z" in forest._fitted.schema.columns[3].categories


def test_small_workers_get_samples_and_the_user_is_told(loans, monkeypatch):
    from sapwood._cluster import memory

    X, y, _ = loans
    monkeypatch.setattr(memory, "IDLE_BYTES", 0)
    monkeypatch.setattr("sapwood._cluster.job.find_workers", lambda _: [memory.Worker(2e5, 1)])
    with pytest.warns(UserWarning, match="900 rows do not fit.*rows_per_sample=300,"):
        forest = sw.RandomForestClassifier(6, random_state=0).fit(cut(X, 9), y)
    assert bits(clone(forest).set_params(rows_per_sample=300).fit(cut(X), y)) == bits(forest)


@pytest.mark.parametrize(
    ("forest", "arguments", "message"),
    [
        (sw.RandomForestClassifier(2), {}, "3 samples of 300.*Set n_estimators to 3 or more"),
        (sw.RandomForestClassifier(oob_score=True), {}, "oob_score needs all rows"),
        (sw.RandomForestClassifier(ccp_alpha="oob"), {}, "ccp_alpha='oob' needs all rows"),
        (sw.RandomForestRegressor(quantiles=True), {}, "quantiles needs all rows"),
        (sw.RandomForestClassifier(), {"groups": "town"}, "no tree can draw by groups"),
        (sw.RandomForestClassifier(), {"time": "opened"}, "no tree can draw by time"),
        (sw.RandomForestClassifier(max_samples=0.5), {}, "max_samples=0.5 asks for 450"),
        (sw.RandomForestClassifier(3, class_weight="balanced"), {}, "'rare', which is too rare"),
        (sw.RandomForestClassifier(class_weight={"rare": 999}), {}, "so few rows hold the weight"),
        (sw.TunedForestRegressor(), {"sample_weight": np.arange(900) < 2}, "so few rows hold"),
        (sw.TunedForestRegressor(quantiles=True), {}, "quantiles needs all rows"),
        (sw.TunedForestRegressor(n_estimators=30), {}, "or to 60 or more"),
    ],
)
def test_what_samples_cannot_do_is_refused(loans, forest, arguments, message):
    y = loans[1 if hasattr(forest, "predict_proba") else 2]
    with pytest.raises(ValueError, match=message):
        clone(forest).set_params(rows_per_sample=300).fit(cut(loans[0], 9), y, **arguments)
