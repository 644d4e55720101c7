"""Reading or pruning a tree takes memory by the classes in its nodes, not by all classes."""

import tracemalloc

import numpy as np
import pytest

import sapwood as sw

N_CLASSES = 500
X = np.random.default_rng(0).normal(size=(4000, 4))
y = np.arange(4000) % N_CLASSES


def memory_of(call):
    """The bytes that it keeps, and the most that it holds."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_asking_a_forest_for_its_depths_keeps_no_arrays():
    trees = sw.RandomForestClassifier(5, random_state=0).fit(X, y).estimators_
    kept, _ = memory_of(lambda: [tree.get_depth() for tree in trees])
    assert kept < sum(tree.tree_.node_count for tree in trees)


USES = {
    "get_depth": lambda tree: tree.get_depth(),
    "tree_": lambda tree: (tree.tree_.impurity, tree.tree_.feature, tree.tree_.children_right),
    "decision_path": lambda tree: tree.decision_path(X[:10]),
    "importances": lambda tree: tree.feature_importances_,
    "tree_ importances": lambda tree: tree.tree_.compute_feature_importances(),
    "ccp_alpha": lambda tree: tree.prune(ccp_alpha=1e-4),
    "merge": lambda tree: tree.prune("merge"),
    "pessimistic": lambda tree: tree.prune("pessimistic", subtree_raising=False),
    "reduced_error": lambda tree: tree.prune("reduced_error", X[:50], y[:50]),
    "pre": lambda tree: tree.prune("pre", X[:50], y[:50]),
}


@pytest.mark.parametrize("use", USES)
def test_no_table_of_nodes_by_classes_is_built(use):
    tree = sw.DecisionTreeClassifier(criterion="entropy").fit(X, y)
    _, peak = memory_of(lambda: USES[use](tree))
    assert peak < tree.tree_.value.nbytes / 5
