"""Where no tie decides, trees are those of scikit-learn."""

import numpy as np
import pytest
import sklearn.tree

from oracles.random_tables import CLASS_CRITERIA, CRITERIA, Table, seeded

# Small nodes tie, since several features cut off the same rows.
LIMITS = [
    {"max_depth": 3, "min_samples_leaf": 5},
    {"min_samples_leaf": 0.04},
    {"min_samples_split": 60, "min_weight_fraction_leaf": 0.02},
    {"max_leaf_nodes": 9, "min_samples_leaf": 8},
    {"min_impurity_decrease": 0.004, "min_samples_leaf": 12},
    {"ccp_alpha": 0.006, "min_samples_leaf": 12},
]


def table_without_ties(rng, criterion, n_outputs=1):
    X = rng.normal(size=(300, 4)).astype("f4")
    y = np.tanh(X @ rng.normal(size=(4, n_outputs))) + rng.normal(size=(300, n_outputs))
    y = np.digitize(y, [-0.5, 0.5]) if criterion in CLASS_CRITERIA else np.exp(y / 2)
    # These weights add up without rounding, which would make scikit-learn split pure nodes.
    return Table(X, y.squeeze(), rng.integers(2**19, 2**21, 300) / 2**20, [], criterion)


def fit_both(table, **parameters):
    ours = table.fit(**parameters)
    theirs = getattr(sklearn.tree, type(ours).__name__)(criterion=table.criterion, **parameters)
    return ours, theirs.set_params(random_state=0).fit(table.X, table.y, table.weight)


def depth_first(tree, node=0):
    children = [tree.children_left[node], tree.children_right[node]]
    return [node] + [n for child in children if child >= 0 for n in depth_first(tree, child)]


def assert_same_tree(ours, theirs, X):
    a, b = depth_first(ours.tree_), depth_first(theirs.tree_)
    assert len(a) == len(b) > 1
    for name in ("feature", "threshold", "n_node_samples", "weighted_n_node_samples", "value"):
        np.testing.assert_allclose(
            getattr(ours.tree_, name)[a], getattr(theirs.tree_, name)[b], 1e-9, 1e-12, err_msg=name
        )
    np.testing.assert_allclose(ours.tree_.impurity[a], theirs.tree_.impurity[b], atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert (ours.decision_path(X)[:, a] != theirs.decision_path(X)[:, b]).nnz == 0
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_trees(criterion, n_outputs):
    for rng, limits in zip(seeded(6), LIMITS, strict=True):
        table = table_without_ties(rng, criterion, n_outputs)
        assert_same_tree(*fit_both(table, **limits), rng.normal(size=(200, 4)).astype("f4"))


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_trees_with_missing_values(criterion):
    for rng, limits in zip(seeded(6), LIMITS, strict=True):
        table = table_without_ties(rng, criterion)
        table.X[rng.random(table.X.shape) < 0.2] = np.nan
        assert_same_tree(*fit_both(table, **limits), table.X)


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_monotonic_trees(criterion):
    for rng, limits in zip(seeded(4), LIMITS, strict=False):
        table = table_without_ties(rng, criterion)
        table.y = table.y.clip(max=1) if criterion in CLASS_CRITERIA else table.y
        assert_same_tree(*fit_both(table, monotonic_cst=[1, -1, 0, 0], **limits), table.X)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 0.5, 2: 1}])
def test_class_weights(class_weight):
    table = table_without_ties(np.random.default_rng(0), "gini")
    table.weight = None if class_weight == "balanced" else table.weight
    assert_same_tree(*fit_both(table, class_weight=class_weight, **LIMITS[0]), table.X)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_pruning_paths(criterion):
    for rng in seeded(3):
        table = table_without_ties(rng, criterion)
        ours, theirs = (
            tree.cost_complexity_pruning_path(table.X, table.y, table.weight)
            for tree in fit_both(table, min_samples_leaf=10)
        )
        np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-10)
        np.testing.assert_allclose(ours.impurities, theirs.impurities, atol=1e-10)
