"""Which rows a forest's trees get, and all that follows from knowing them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score, recall_score

import sapwood as sw

FORESTS = [
    sw.RandomForestClassifier,
    sw.RandomForestRegressor,
    sw.ExtraTreesClassifier,
    sw.ExtraTreesRegressor,
]
N = 120
X = np.random.default_rng(0).normal(size=(N, 4))
NUMBER = X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(0, 0.5, N)
LABEL = np.array(["low", "mid", "top"])[np.digitize(NUMBER, [0.5, 1.5])]


def fit(cls, n_estimators=10, weight=None, y=None, **parameters):
    y = y if y is not None else LABEL if is_classifier(cls()) else NUMBER
    return cls(n_estimators, random_state=0, **parameters).fit(X, y, weight)


def values(model, rows=X):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)


def counts(forest):
    return np.array([np.bincount(rows, minlength=N) for rows in forest.estimators_samples_])


@pytest.mark.parametrize(
    ("bootstrap", "max_samples", "size"),
    [(True, None, N), (True, 0.5, 60), (True, 1.5, 180), (False, 0.25, 30), (False, 7, 7)],
)
def test_rows_of_one_weight_are_drawn_uniformly(bootstrap, max_samples, size):
    options = {"bootstrap": bootstrap, "max_samples": max_samples, "max_depth": 1}
    drawn = counts(fit(sw.RandomForestRegressor, 300, np.full(N, 0.3), **options))
    assert set(drawn.sum(axis=1)) == {size}
    assert (drawn.max() > 1) == bootstrap
    assert len(np.unique(drawn, axis=0)) == 300
    assert chisquare(drawn.sum(axis=0)).pvalue > 0.001


@pytest.mark.parametrize(
    ("options", "weight"),
    [({}, np.linspace(1, 3, N)), ({}, None), ({"bootstrap": False, "max_samples": 0.5}, None)],
)
def test_each_tree_is_the_tree_of_its_rows(options, weight):
    forest = fit(sw.RandomForestRegressor, 5, weight, max_depth=2, min_samples_leaf=8, **options)
    for member, drawn in zip(forest, counts(forest), strict=True):
        alone = clone(member).fit(X, NUMBER, drawn)
        assert_allclose(member.predict(X), alone.predict(X))
    assert_allclose(forest.predict(X), np.mean([member.predict(X) for member in forest], axis=0))


def test_without_sampling_every_tree_gets_every_row():
    assert (counts(fit(sw.ExtraTreesClassifier)) == 1).all()


def test_balanced_bootstrap_leaves_rows_of_every_class_out():
    forest = fit(sw.RandomForestClassifier, 30, bootstrap="balanced", oob_score=True)
    smallest = min(np.unique(LABEL, return_counts=True)[1])
    for label in forest.classes_:
        drawn = counts(forest)[:, label == LABEL]
        assert set(drawn.sum(axis=1)) == {smallest}
        assert (drawn == 0).any(axis=1).all()
    assert not np.isnan(forest.oob_decision_function_).any()


def test_balanced_subsample_balances_each_tree():
    within, overall = (
        np.array([t.tree_.value[0, 0] for t in fit(sw.RandomForestClassifier, class_weight=way)])
        for way in ("balanced_subsample", "balanced")
    )
    assert_allclose(within, 1 / 3)
    assert overall.std() > 0.01
    assert_allclose(overall.mean(axis=0), 1 / 3, atol=0.05)


@pytest.mark.parametrize(
    ("cls", "options"),
    [(cls, {}) for cls in FORESTS]
    + [
        (sw.RandomForestRegressor, {"max_samples": 0.5, "bootstrap": False}),
        (sw.RandomForestRegressor, {"min_samples_leaf": 0.05, "ccp_alpha": "oob"}),
        (sw.RandomForestRegressor, {"pruning": "reduced_error"}),
        (sw.RandomForestClassifier, {"bootstrap": "balanced"}),
        (sw.RandomForestClassifier, {"class_weight": "balanced_subsample"}),
        (sw.RandomForestClassifier, {"class_weight": "balanced"}),
        (sw.RandomForestClassifier, {"pruning": "pessimistic"}),
    ],
)
def test_a_row_of_weight_0_is_as_if_absent(cls, options):
    present, y = np.arange(N) % 3 > 0, LABEL if is_classifier(cls()) else NUMBER
    weighted = fit(cls, weight=present * 1.0, oob_score=cls().bootstrap, **options)
    without = clone(weighted).fit(X[present], y[present])
    assert_array_equal(values(weighted), values(without))
    assert getattr(weighted, "oob_score_", None) == getattr(without, "oob_score_", None)
    assert not counts(weighted)[:, ~present].any()


@pytest.mark.parametrize("cls", FORESTS)
def test_out_of_bag_values_come_from_the_trees_that_left_the_row_out(cls):
    forest = fit(cls, 4, bootstrap=True, oob_score=True)
    left_out = counts(forest) == 0
    scored, each = left_out.any(axis=0), np.array([values(member) for member in forest])
    wanted = np.array([each[left_out[:, i], i].mean(axis=0) for i in np.flatnonzero(scored)])
    if is_classifier(forest):
        found = forest.oob_decision_function_
        score = np.mean(forest.classes_[wanted.argmax(axis=1)] == LABEL[scored])
    else:
        found, score = forest.oob_prediction_, r2_score(NUMBER[scored], wanted)
    assert_allclose(found[scored], wanted)
    assert np.isnan(found[~scored]).all() and not scored.all()
    assert forest.oob_score_ == pytest.approx(score)


def test_rows_never_out_of_bag_are_not_scored_as_0():
    x = np.arange(20.0)
    forest = sw.RandomForestRegressor(3, oob_score=True, random_state=0).fit(x[:, None], 1000 + x)
    assert np.isnan(forest.oob_prediction_).any()
    assert forest.oob_score_ > 0.8


def test_class_weights_do_not_empty_the_out_of_bag_set():
    x = np.arange(1000)
    forest = sw.RandomForestClassifier(class_weight="balanced", oob_score=recall_score)
    forest.set_params(random_state=0).fit(x[:, None], x >= 970)
    assert not np.isnan(forest.oob_decision_function_).any()
    assert forest.oob_score_ > 0.9


def test_out_of_bag_with_several_outputs():
    y, seen = pd.DataFrame({"text": LABEL, "number": (NUMBER > 0) * 7}), []
    forest = fit(sw.RandomForestClassifier, 40, y=y, oob_score=lambda *a: seen.extend(a) or 0.5)
    shares = forest.oob_decision_function_
    assert (shares.shape, forest.oob_score_) == ((N, 3, 2), 0.5)
    assert_allclose(shares.sum(axis=1), 1)
    chosen = [labels[shares[:, :, k].argmax(axis=1)] for k, labels in enumerate(forest.classes_)]
    assert seen[0].tolist() == y.to_numpy().tolist()
    assert seen[1].T.tolist() == [column.tolist() for column in chosen]
    forest.set_params(oob_score=True).fit(X, y)
    assert forest.oob_score_ == (seen[0] == seen[1]).all(axis=1).mean()

    y = np.c_[NUMBER, X[:, 2]]
    forest = fit(sw.RandomForestRegressor, 40, y=y, oob_score=True)
    assert forest.oob_score_ == r2_score(y, forest.oob_prediction_) > 0.5


def test_a_new_fit_drops_what_the_last_one_left():
    forest = fit(sw.RandomForestRegressor, oob_score=True, quantiles=True)
    forest.predict(X), forest.estimators_
    forest.set_params(oob_score=False, quantiles=False, n_estimators=3).fit(X, NUMBER * 0 + 4)
    assert not hasattr(forest, "oob_score_") and not hasattr(forest, "oob_prediction_")
    assert (set(forest.predict(X)), len(forest.estimators_)) == ({4}, 3)
    with pytest.raises(ValueError, match="quantiles=True"):
        forest.predict_quantiles(X, [0.5])


@pytest.mark.parametrize("cls", FORESTS)
def test_warm_start_ends_where_one_fit_does(cls):
    options = {"bootstrap": True, "oob_score": True}
    whole, warm = fit(cls, 9, **options), fit(cls, 4, warm_start=True, **options)
    warm = pickle.loads(pickle.dumps(warm)).set_params(n_estimators=9)
    warm.fit(X, LABEL if is_classifier(warm) else NUMBER)
    assert_array_equal(values(warm), values(whole))
    assert_array_equal(counts(warm), counts(whole))
    assert warm.oob_score_ == whole.oob_score_


def test_warm_start_on_other_rows():
    forest = fit(sw.RandomForestClassifier, 3, warm_start=True)
    first = forest.predict_proba(X)
    with pytest.warns(UserWarning, match="grows no trees"):
        forest.fit(X, LABEL)
    with pytest.raises(ValueError, match="n_estimators=2"):
        forest.set_params(n_estimators=2).fit(X, LABEL)
    with pytest.raises(ValueError, match="no class that the first fit lacked"):
        forest.set_params(n_estimators=6).fit(X, ["new"] * N)
    with pytest.raises(ValueError, match="the same rows"):
        forest.set_params(oob_score=True).fit(X[:50], LABEL[:50])
    forest.set_params(oob_score=False).fit(X[:50], ["top"] * 50)
    assert_allclose(forest.predict_proba(X), (first + np.array([0, 0, 1])) / 2)
    assert not hasattr(forest, "estimators_samples_")


def test_assigning_estimators_changes_the_forest(tmp_path):
    forest = fit(sw.RandomForestRegressor, 6, oob_score=True)
    other = fit(sw.ExtraTreesRegressor, 2)
    wanted = (forest[0].predict(X) + forest[1].predict(X)) / 4 + other.predict(X) / 2
    forest.estimators_ = forest.estimators_[:2]
    forest.estimators_ += other.estimators_
    forest.save(tmp_path / "merged")
    assert_allclose(sw.load(tmp_path / "merged").predict(X), wanted)
    assert not hasattr(forest, "oob_score_")
    with pytest.raises(ValueError, match="the forest's columns"):
        forest.estimators_ = [sw.DecisionTreeRegressor().fit(X[:, :2], NUMBER)]


def test_paths_and_leaves_are_those_of_the_trees():
    forest = fit(sw.RandomForestClassifier, 4, n_jobs=2)
    paths, starts = forest.decision_path(X)
    assert len(starts) == 5
    for i, member in enumerate(forest):
        own = paths[:, starts[i] : starts[i + 1]].toarray()
        assert_array_equal(own, member.decision_path(X).toarray())
        assert_array_equal(own.sum(axis=0) > 0, True)
        assert_array_equal(forest.apply(X)[:, i], member.apply(X))


def test_one_row_as_a_dict():
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, X[:, 1], np.nan), "c": LABEL})
    forest = sw.RandomForestRegressor(10).fit(frame, NUMBER)
    singly = [forest.predict(row)[0] for row in frame[["c", "b", "a"]].to_dict("records")]
    assert_array_equal(singly, forest.predict(frame))


@pytest.mark.parametrize("verbose", [0, 1])
def test_only_verbose_shows_progress(verbose, capsys):
    fit(sw.RandomForestClassifier, 7, verbose=verbose)
    out, err = capsys.readouterr()
    assert (out, "/7" in err) == ("", bool(verbose))
