"""The rules "fractional" and "blend", on tables small enough to work by hand."""

import numpy as np
import pandas as pd
import pytest

import sapwood as sw
from sapwood._model.nodes import expand

from oracles import naive_pruning as naive


def root_of(tree):
    return naive.link(expand(tree._model.trees[0], tree._model.target))


@pytest.mark.parametrize("missing", ["fractional", "blend"])
def test_a_missing_value_weighs_each_branchs_share_of_the_known_rows(missing):
    X, y = pd.DataFrame({"g": [*"aabbbcccc", None]}), [*"xxyyyzzzz", "x"]
    tree = sw.ID3Classifier(missing=missing).fit(X, y)
    counts = [leaf.weight * leaf.value for leaf in root_of(tree).children]
    np.testing.assert_allclose(counts, [[2 + 2 / 9, 0, 0], [3 / 9, 3, 0], [4 / 9, 0, 4]])


@pytest.mark.parametrize("category", [None, "unseen"])
@pytest.mark.parametrize(("missing", "parts"), [("fractional", [2, 3, 4]), ("blend", [4, 9, 16])])
def test_a_missing_value_is_predicted_from_every_branch(missing, parts, category):
    tree = sw.ID3Classifier(missing=missing).fit(
        pd.DataFrame({"g": [*"aabbbcccc"]}), [*"xxyyyzzzz"]
    )
    proba = tree.predict_proba(pd.DataFrame({"g": [category, "a"]}))
    np.testing.assert_allclose(proba, [np.divide(parts, sum(parts)), [1, 0, 0]])


def test_gain_is_scaled_by_the_known_share():
    # `sparse` parts its four known rows perfectly, for 0.4 bits; `full` errs once, for 0.61.
    X = pd.DataFrame({"sparse": [0, 0, *[None] * 6, 1, 1], "full": [0] * 4 + [1] * 6})
    assert root_of(sw.ID3Classifier().fit(X, [0] * 5 + [1] * 5)).feature == 1


def blend(node, x):
    """The weight that a subtree returns for a row, and that weight times its value."""
    if not node.children:
        return node.weight * np.append(1, node.value)
    if (branch := node.branch(x, "blend")) is not None:
        return blend(node.children[branch], x)
    returned = np.array([blend(child, x) for child in node.children])
    return returned[:, 0] @ returned / returned[:, 0].sum()


@pytest.mark.parametrize("missing", ["fractional", "blend"])
@pytest.mark.parametrize("kind", [sw.DecisionTreeClassifier, sw.DecisionTreeRegressor])
def test_predictions_equal_the_recursive_formula(kind, missing):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-0.5, 0.5])
    X[rng.random(X.shape) < 0.3] = np.nan
    tree = kind(missing=missing, max_depth=5).fit(X, y)
    root = root_of(tree)
    if missing == "blend":
        returned = np.array([blend(root, x) for x in X])
        expected = returned[:, 1:] / returned[:, :1]
    else:
        expected = np.array([naive.predict(root, x, missing) for x in X])
    found = getattr(tree, "predict_proba", tree.predict)(X)
    np.testing.assert_allclose(found, expected.squeeze(), atol=1e-12)


@pytest.mark.parametrize("categories", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        sw.ID3Classifier(),
        sw.C45Classifier(pruning=None, collapse=False),
        sw.DecisionTreeClassifier(missing="fractional"),
        sw.DecisionTreeRegressor(missing="blend"),
        sw.RandomForestClassifier(2, missing="fractional", random_state=0),
        sw.ExtraTreesRegressor(2, missing="fractional", random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_table_that_is_half_missing_values_gives_fewer_splits_than_rows(model, categories):
    # If every piece of a row were split off in turn, the tree would grow exponentially.
    rng = np.random.default_rng(0)
    X = rng.integers(4 if categories else 1000, size=(1000, 12)).astype(float)
    X[rng.random(X.shape) < 0.5] = np.nan
    model.set_params(categorical_features=[categories] * 12).fit(X, rng.integers(2, size=1000))
    for tree in model._model.trees:
        assert len(tree.nodes) - len(tree.leaf_weight) < 1000
        assert tree.leaf_weight.sum() == pytest.approx(1000)
