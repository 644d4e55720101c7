"""Trees equal those of Weka's J48 and Id3 and of R's rpart on the reference tables."""

import json

import numpy as np
import pytest

import sapwood as sw
from sapwood._model.nodes import expand

from oracles.weka_trees import J48_MODES, check_id3, join_close_values

NOMINAL = ["car", "loan", "tic_tac_toe", "watermelon2", "weather_nominal"]
MIXED = ["credit_g", "diabetes", "ionosphere", "segment", "signup", "watermelon3"]
MIXED += ["weather_numeric"]
WITH_MISSING = ["breast_cancer", "hypothyroid", "labor", "mushroom", "penguins", "soybean"]
WITH_MISSING += ["titanic", "vote", "watermelon2_alpha"]
REGRESSION = ["abalone", "ames", "cpu", "servo"]


@pytest.fixture
def reference(data_dir, name):
    return json.loads((data_dir / f"reference/{name}.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", [*NOMINAL, *MIXED, *WITH_MISSING, "glass"])
@pytest.mark.parametrize("mode", J48_MODES)
def test_c45_equals_j48(read_table, reference, name, mode):
    X, y = read_table(name)
    X = X.apply(join_close_values) if name == "glass" else X
    expected = reference["j48"][mode]
    tree = sw.C45Classifier(**J48_MODES[mode]).fit(X, y)
    assert list(tree.classes_) == reference["classes"]
    assert tree.get_n_leaves() == expected["leaves"]
    proba = np.array(expected["proba_table"])[expected["proba_index"]]
    np.testing.assert_allclose(tree.predict_proba(X), proba, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", [*NOMINAL, "mushroom"])
def test_id3_equals_wekas_where_no_tie_decides(read_table, reference, name):
    X, y = read_table(name)
    X = X.drop(columns="stalk-root", errors="ignore")
    check_id3(X, y, reference.get("id3", reference.get("id3_without_stalk_root"))["tree"])


@pytest.mark.parametrize("name", [*NOMINAL, *MIXED, "glass", *REGRESSION])
def test_cart_equals_rpart_where_no_tie_decides(read_table, reference, name):
    X, y = read_table(name)
    kind = sw.DecisionTreeRegressor if name in REGRESSION else sw.DecisionTreeClassifier
    tree = kind(max_depth=3).fit(X, y)
    nodes, expected = expand(tree._model.trees[0], tree._model.target), reference["rpart_uncut"]
    reached, cost = tree.decision_path(X).toarray().T > 0, nodes.weight * nodes.impurity
    theirs = {node["id"]: node for node in expected["nodes"]}

    def rows_of(number):
        return np.any([np.right_shift(expected["leaf_of_row"], up) == number for up in range(4)], 0)

    pending, tied = [(0, 1)], False
    while pending:
        node, number = pending.pop()
        gain = 0 if nodes.is_leaf[node] else cost[node] - cost[nodes.children(node)].sum()
        assert gain == pytest.approx(theirs[number].get("impurity_decrease", 0), 1e-8, 1e-9)
        if "feature" in theirs[number]:
            pairs = [
                (child, other)
                for child in nodes.children(node)
                for other in (2 * number, 2 * number + 1)
                if np.array_equal(reached[child], rows_of(other))
            ]
            pending += pairs
            tied |= not pairs
    assert not tied or expected["any_tie_between_features"]
    if not tied and name in REGRESSION:
        assert np.mean((tree.predict(X) - y) ** 2) == pytest.approx(expected["train_mse"])
    elif not tied:
        assert tree.score(X, y) == pytest.approx(expected["train_accuracy"], abs=1e-6)
