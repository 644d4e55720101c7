"""Where most of many branches are empty, one leaf stands for them, and no answer changes."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import sapwood as sw
from sapwood._model.model import LISTS
from sapwood._model.nodes import compact, expand

N_CATEGORIES = 150


def draw_table(seed, n, missing_share=0.08):
    """Two columns of many categories, some common and most rare, between two of few values."""
    rng = np.random.default_rng(seed)
    many = np.minimum(rng.zipf(1.3, (n, 2)), rng.integers(N_CATEGORIES, size=(n, 2)))
    X = np.c_[rng.integers(4, size=n), many * 7 % N_CATEGORIES, rng.integers(3, size=n)] * 1.0
    y = (X[:, 1] % 2 + (X[:, 2] % 3 == 0) * (X[:, 3] > 0) + (rng.random(n) < 0.15)) % 3
    X[rng.random(X.shape) < missing_share] = np.nan
    return X, y.astype(int)


def grow(X, y, **parameters):
    tree = sw.DecisionTreeClassifier(categorical_split="multiway", categorical_features=[1, 2])
    return tree.set_params(**parameters).fit(X, y)


def nodes_of(tree):
    return expand(tree._model.trees[0], tree._model.target)


def with_every_branch(tree):
    """The same tree with a copy of each rest leaf for every category that takes it."""
    model, nodes = tree._model, nodes_of(tree)
    rule, test, source, first_child = nodes.rule.copy(), nodes.test.copy(), [0], []
    for node in source:
        children = list(nodes.children(node))
        if nodes.has_rest_leaf[node]:
            listed = nodes.listed_categories(node)
            n = len(model.schema.columns[nodes.feature[node]].categories)
            children = [children[[*listed, code].index(code)] for code in range(n)]
            rule[node], test[node] = (
                listed[nodes.missing_branch[node]] << 32 | n,
                test[node] ^ LISTS,
            )
        first_child.append(len(source) if children else -1)
        source += children
    nodes = replace(nodes, rule=rule, test=test).take(np.array(source), np.array(first_child))
    copy = pickle.loads(pickle.dumps(tree))
    copy._set_fit(replace(model, trees=(compact(nodes, model.target),)), ccp_alpha_=0.0)
    assert copy.get_n_leaves() > tree.get_n_leaves()
    return copy


def assert_same_answers(tree, other, X):
    np.testing.assert_allclose(tree.predict_proba(X), other.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(tree.feature_importances_, other.feature_importances_, atol=1e-12)
    assert nodes_of(tree).n_branches.sum() == nodes_of(other).n_branches.sum()


EVERY_RULE = pytest.mark.parametrize("missing", ["learn", "fractional", "blend"])


@EVERY_RULE
def test_predictions_and_explanations(missing, tmp_path):
    tree, (X, _) = grow(*draw_table(0, 500), missing=missing), draw_table(1, 300)
    whole = with_every_branch(tree)
    assert_same_answers(tree, whole, X)
    assert_same_answers(tree, whole, X[:1])
    if missing != "blend":
        np.testing.assert_allclose(tree.shap_values(X), whole.shap_values(X), atol=1e-12)
    tree.save(tmp_path / "tree.sapwood")
    assert_same_answers(sw.load(tmp_path / "tree.sapwood"), whole, X)


@EVERY_RULE
@pytest.mark.parametrize("rule", ["pre", "reduced_error", "merge", None])
def test_pruning(missing, rule):
    tree, held_out = grow(*draw_table(0, 500), missing=missing), draw_table(1, 300)
    pair = tree, with_every_branch(tree)
    pruned = [one.prune(rule, *held_out, ccp_alpha=0 if rule else 2e-4) for one in pair]
    assert_same_answers(*pruned, draw_table(2, 300)[0])
    assert 1 < pruned[0].get_n_leaves() < tree.get_n_leaves()


@pytest.mark.parametrize("missing", ["learn", "fractional"])
def test_raising_gives_new_categories_their_own_leaves(missing, tmp_path):
    def lists_of(tree):
        nodes = nodes_of(tree)
        return {
            tuple(nodes.listed_categories(node)) for node in np.flatnonzero(nodes.has_rest_leaf)
        }

    n_with_new_lists = 0
    for seed in range(20):
        X, y = draw_table(seed, 400, 0.08 * (seed % 2))
        tree = grow(X, y, missing=missing, splitter="random", max_features=1, random_state=seed)
        if not nodes_of(tree).has_rest_leaf.any():
            continue
        pruned, whole = (one.prune("pessimistic", X, y) for one in (tree, with_every_branch(tree)))
        pruned.save(tmp_path / "tree.sapwood")
        assert_same_answers(sw.load(tmp_path / "tree.sapwood"), whole, draw_table(99, 300)[0])
        n_with_new_lists += bool(lists_of(pruned) - lists_of(tree))
    assert n_with_new_lists > 3


@EVERY_RULE
def test_the_size_of_a_tree_follows_its_rows(missing):
    rng = np.random.default_rng(0)
    X, y = rng.integers(500, size=(5000, 2)).astype(float), rng.integers(2, size=5000)
    X[:2, 0] = X[2:4, 1] = np.nan
    tree = sw.ID3Classifier(categorical_features=[0, 1], missing=missing).fit(X, y)
    assert tree.get_depth() == 2
    assert tree.get_n_leaves() < 7000
    assert len(pickle.dumps(tree)) < 500_000


@pytest.mark.parametrize(("n_categories", "n_leaves"), [(64, 64), (65, 33)])
def test_few_categories_keep_their_empty_branches(n_categories, n_leaves):
    """The root sets a class apart, and leaves 32 categories with rows in its other branch."""
    X = np.r_[[[0, code] for code in range(32)], [[1, code] for code in range(n_categories)] * 4]
    tree = sw.ID3Classifier(categorical_features=[1]).fit(X, np.where(X[:, 0], 2, X[:, 1] % 2))
    assert tree.get_n_leaves() == 1 + n_leaves
