"""SHAP values equal the Shapley sum over all subsets, and add up to the prediction."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import sapwood as sw
from sapwood._explain.shap import expected_value, shap_values

from oracles.random_trees import TARGETS, predict, random_matrix, random_model, roots


def worth(node, x, known, missing):
    """The prediction from the features in `known`, with the others averaged out by weight."""
    if not node.children:
        return node.value
    if node.feature in known and (branch := node.branch(x, missing)) is not None:
        return worth(node.children[branch], x, known, missing)
    return sum(c.weight * worth(c, x, known, missing) for c in node.children) / node.weight


def shapley(root, x, missing):
    n = len(x)
    subsets = [frozenset(s) for size in range(n + 1) for s in combinations(range(n), size)]
    v = {s: worth(root, x, s, missing) for s in subsets}
    return [
        sum((v[s | {j}] - v[s]) / (n * comb(n - 1, len(s))) for s in subsets if j not in s)
        for j in range(n)
    ]


@pytest.mark.parametrize("missing", ["learn", "fractional", "blend"])
@pytest.mark.parametrize("target", TARGETS)
def test_values_equal_the_sum_over_subsets(target, missing):
    rng = np.random.default_rng(len(target + missing))
    model = random_model(rng, TARGETS[target], missing, n_splits=20)
    X = random_matrix(rng, 12, missing_share=0 if missing == "blend" else 0.2)
    trees = roots(model)
    expected = np.mean([[shapley(root, x, missing) for x in X] for root in trees], axis=0)
    values = shap_values(model, X, 1)
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-12)
    prediction = np.mean([predict(root, X, missing) for root in trees], axis=0)
    np.testing.assert_allclose(values.sum(1) + expected_value(model), prediction, 0, 1e-12)


def test_threads_layout_and_other_rows_change_no_bit():
    rng = np.random.default_rng(0)
    model = random_model(rng, TARGETS["classes"], "fractional", n_splits=40)
    X = random_matrix(rng, 150)
    values = shap_values(model, X, 1)
    for same in (csr_array(X), np.asfortranarray(X, np.float32)):
        np.testing.assert_array_equal(shap_values(model, same, 3), values)
    np.testing.assert_array_equal(shap_values(model, X[77:78], 1), values[77:78])


def test_a_blended_missing_value_is_refused_by_row_and_column():
    rng = np.random.default_rng(0)
    model = random_model(rng, TARGETS["classes"], "blend", n_splits=40)
    X = random_matrix(rng, 5, missing_share=0)
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match=r"Row 3 .* 'f2'.*missing='fractional'"):
        shap_values(model, X, 1)


def test_a_lone_leaf_gives_no_feature_a_part():
    tree = sw.DecisionTreeRegressor().fit([[0.0], [1.0]], [3.0, 3.0])
    assert tree.shap_values([[5.0]]).tolist() == [[0.0]]
    assert tree.expected_value_ == 3


@pytest.mark.parametrize(
    ("X", "y"),
    [
        pytest.param(np.arange(5000.0)[:, None], np.arange(5000) % 2, id="one feature"),
        pytest.param(np.eye(900), np.linspace(0, 1, 900) ** 4, id="every feature"),
    ],
)
def test_values_add_up_in_very_deep_trees(X, y):
    tree = sw.DecisionTreeRegressor().fit(X, y)
    assert tree.get_depth() == len(X) - 1
    rows = X[:: len(X) // 9]
    total = tree.shap_values(rows).sum(axis=1) + tree.expected_value_
    np.testing.assert_allclose(total, tree.predict(rows), rtol=0, atol=1e-9)


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("split", ["subset", "multiway", "one_vs_rest"])
def test_values_add_up_for_a_forest_on_a_frame(split, missing):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "g": rng.choice(list("abcdefg"), 300)})
    y = np.digitize(X.x + X.g.isin(["a", "d"]) + rng.normal(size=300), [0, 1])
    X = X.mask(rng.random(X.shape) < 0.15)
    forest = sw.RandomForestClassifier(5, categorical_split=split, missing=missing, random_state=0)
    forest.fit(X[:200], y[:200])
    X.loc[299, "g"] = "unseen"
    total = forest.shap_values(X).sum(axis=1) + forest.expected_value_
    np.testing.assert_allclose(total, forest.predict_proba(X), rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "DecisionTreeClassifier"])
def test_values_and_shapes_are_those_of_the_shap_package(name):
    shap = pytest.importorskip("shap")
    import sklearn.tree

    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=2000)
    y = y if name.endswith("Regressor") else np.digitize(y, [-1, 1])
    weight = rng.uniform(1, 2, 2000)  # so that no two cuts tie
    ours, theirs = (
        getattr(module, name)(max_depth=6, min_samples_leaf=40).fit(X, y, weight)
        for module in (sw, sklearn.tree)
    )
    explainer = shap.TreeExplainer(theirs)
    np.testing.assert_allclose(ours.shap_values(X[:50]), explainer.shap_values(X[:50]), atol=1e-9)
    np.testing.assert_allclose(ours.expected_value_, explainer.expected_value)


@pytest.mark.filterwarnings("ignore:::shap")
def test_the_shap_package_plots_our_values():
    shap = pytest.importorskip("shap")
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "c"])
    forest = sw.RandomForestRegressor(5, random_state=0).fit(X, X.c * 5 + X.a)
    values = forest.shap_values(X)
    explanation = shap.Explanation(
        values, forest.expected_value_, X.to_numpy(), feature_names=list(X)
    )
    for draw in (
        shap.plots.beeswarm,
        shap.plots.bar,
        lambda e, show: shap.plots.waterfall(e[0], show=show),
    ):
        plt.figure()
        draw(explanation, show=False)
        labels = plt.gcf().axes[0].get_yticklabels()
        assert max(labels, key=lambda label: label.get_position()[1]).get_text().endswith("c")
        plt.close("all")
