"""Both kinds of importance equal their definitions, and only one is fooled by noise."""

import numpy as np
import pytest
import sklearn.tree
from scipy.sparse import csr_array

import sapwood as sw
from sapwood._data.rows import Rows
from sapwood._explain.importance import impurity_importances, shuffling_importance

from oracles.naive_pruning import row_losses
from oracles.random_trees import TARGETS, predict, random_matrix, random_model, roots


@pytest.mark.parametrize("target", TARGETS)
def test_impurity_importance_is_the_mean_share_of_the_fall_in_impurity(target):
    model = random_model(np.random.default_rng(0), TARGETS[target], n_trees=3, n_splits=30)
    falls = np.zeros((3, 5))
    for fall, root in zip(falls, roots(model), strict=True):
        for node in root.walk():
            for child in node.children:
                fall[node.feature] += child.weight * (node.impurity - child.impurity)
    expected = (falls / falls.sum(axis=1, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(impurity_importances(model), expected, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "gini"},
        {"criterion": "entropy"},
        {"criterion": "squared_error"},
        {"criterion": "poisson"},
        {"criterion": "absolute_error"},
        {"criterion": "squared_error", "monotonic_cst": [1, 0, 0, 0]},
    ],
    ids=str,
)
def test_impurity_importance_equals_scikit_learns(options):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(1500, 4)).astype(np.float32), rng.uniform(1, 2, 1500)
    y, name = np.exp(X @ [0.5, 0.4, 0.3, 0]) + rng.random(1500), "DecisionTreeRegressor"
    if options["criterion"] in ("gini", "entropy"):
        y, name = np.digitize(y, [1.3, 2]), "DecisionTreeClassifier"
    ours, theirs = (
        getattr(module, name)(max_depth=4, min_samples_leaf=30, **options).fit(X, y, weight)
        for module in (sw, sklearn.tree)
    )
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def test_trees_without_a_split_are_left_out_of_the_mean():
    X = np.eye(6)[:, :2]
    forest = sw.RandomForestRegressor(20, random_state=0).fit(X, X[:, 0])
    assert {tree.get_n_leaves() for tree in forest.estimators_} == {1, 2}
    assert forest.feature_importances_.tolist() == [1, 0]
    assert forest.fit(X, np.ones(6)).feature_importances_.tolist() == [0, 0]


@pytest.mark.parametrize("missing", ["learn", "fractional", "blend"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("metric", ["brier", "accuracy"])
def test_permutation_importance_equals_shuffling_each_column_in_full(target, missing, metric):
    rng = np.random.default_rng(len(target + missing))
    model = random_model(rng, TARGETS[target], missing, n_trees=3)
    X, y = random_matrix(rng, 120), rng.integers(2, size=(120, model.target.n_outputs))
    weight, draws = rng.choice([0, 0.3, 1, 2], 120), rng.poisson(1, (3, 120))

    def loss(root, matrix, rows):
        predicted = predict(root, matrix, missing)
        losses = row_losses(predicted, y[rows], model.target, metric)
        if metric == "brier" and model.target.classes:
            others = [np.tile(labels, (len(rows), 1)) for labels in y[rows]]
            by_chance = [row_losses(predicted, labels, model.target, metric) for labels in others]
            losses -= np.average(by_chance, axis=0, weights=weight[rows])
        return np.average(losses, weights=weight[rows])

    rises = np.zeros((3, 5))
    for i, root in enumerate(roots(model)):
        rows = np.flatnonzero((draws[i] == 0) & (weight > 0))
        donors = np.random.default_rng([7, i]).permutation(rows)
        for feature in range(5):
            shuffled = np.where(np.arange(5) == feature, X[donors], X[rows])
            rises[i, feature] = loss(root, shuffled, rows) - loss(root, X[rows], rows)
    assert rises.any()

    for matrix, n_threads in [(X, 1), (csr_array(X.astype(np.float32)), 2)]:
        found = shuffling_importance(
            model, Rows(matrix, y, weight), draws.__getitem__, 7, n_threads, metric
        )
        np.testing.assert_allclose(found.importances_mean, rises.mean(axis=0), atol=1e-12)
        np.testing.assert_allclose(found.importances_se, rises.std(0, ddof=1) / 3**0.5, atol=1e-12)


def test_only_permutation_importance_ranks_a_noise_column_of_many_values_last():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2, size=(1500, 3)), rng.random(1500)])
    y = X[:, :3].sum(axis=1) + rng.normal(size=1500) > 1.5
    forest = sw.RandomForestClassifier(50, random_state=0).fit(X, y)
    found = forest.oob_permutation_importance(X, y)
    assert forest.feature_importances_.argmax() == 3
    assert found.importances_mean.argmin() == 3
    assert (found.importances_mean[:3] > 5 * found.importances_se[:3]).all()


def test_related_noise_columns_do_not_lead_for_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    X[:, 2] = X[:, 1] + X[:, 2] / 10
    y = rng.random(4000) < np.where(X[:, 0] > 0.5, 0.12, 0.02)
    forest = sw.RandomForestClassifier(50, random_state=0).fit(X, y)
    assert forest.oob_permutation_importance(X, y).importances_mean.argmax() == 0
    assert forest.oob_permutation_importance(X, y, metric="accuracy").importances_mean.argmin() == 0
    with pytest.raises(ValueError, match="'auc'"):
        forest.oob_permutation_importance(X, y, metric="auc")


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_permutation_importance_follows_the_square_of_the_targets_scale(scale):
    X = np.random.default_rng(0).normal(size=(80, 2))
    plain, scaled = (
        sw.RandomForestRegressor(5, random_state=0).fit(X, y).oob_permutation_importance(X, y)
        for y in (X[:, 0], X[:, 0] * scale)
    )
    for name, figures in plain.items():
        np.testing.assert_allclose(scaled[name], figures * scale**2)


@pytest.mark.parametrize("missing", ["learn", "fractional", "blend"])
def test_permutation_importance_refuses_rows_in_another_order(missing):
    rng = np.random.default_rng(0)
    X, y = random_matrix(rng, 300, missing_share=0.1), rng.normal(size=300)
    forest = sw.RandomForestRegressor(3, missing=missing, random_state=0).fit(X, y)
    assert forest.oob_permutation_importance(X, y, random_state=None).importances_mean.all()
    with pytest.raises(ValueError, match="in their order"):
        forest.oob_permutation_importance(X[::-1], y[::-1])


def test_permutation_importance_needs_out_of_bag_rows():
    X, y = np.eye(4), [0, 1, 0, 1]
    with pytest.raises(ValueError, match="bootstrap"):
        sw.RandomForestClassifier(3, bootstrap=False).fit(X, y).oob_permutation_importance(X, y)
