"""Trees equal those of Weka's J48 and Id3 and of R's rpart on the reference tables."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import sapwood as sw
from sapwood._model.nodes import expand

NOMINAL = ["car", "loan", "tic_tac_toe", "watermelon2", "weather_nominal"]
MIXED = ["credit_g", "diabetes", "ionosphere", "segment", "signup", "watermelon3"]
MIXED += ["weather_numeric"]
WITH_MISSING = ["breast_cancer", "hypothyroid", "labor", "mushroom", "penguins", "soybean"]
WITH_MISSING += ["titanic", "vote", "watermelon2_alpha"]
REGRESSION = ["abalone", "ames", "cpu", "servo"]
J48_MODES = {"default": {}, "no_raising": {"subtree_raising": False}, "unpruned": {"pruning": None}}


@pytest.fixture
def reference(data_dir, name):
    return json.loads((data_dir / f"reference/{name}.json").read_text(encoding="utf-8"))


def join_close_values(column):
    """J48 makes no cut between values up to 1e-5 apart. Only glass has such values."""
    values, place = np.unique(column, return_inverse=True)
    first = np.append(True, values[:-1] + 1e-5 < values[1:])
    return values[first][np.cumsum(first) - 1][place]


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


def id3_features(lines):
    """The feature that Weka tests after each path of categories."""
    features, path = {}, []
    for line in lines:
        depth = line.count("|  ")
        feature, category = line[3 * depth :].split(": ")[0].split(" = ")
        features[tuple(path[:depth])] = feature
        path[depth:] = [category]
    return features


@pytest.mark.parametrize("name", [*NOMINAL, "mushroom"])
def test_id3_equals_wekas_where_no_tie_decides(read_table, reference, name):
    X, y = read_table(name)
    X = X.drop(columns="stalk-root", errors="ignore")
    features = id3_features(reference.get("id3", reference.get("id3_without_stalk_root"))["tree"])
    model = sw.ID3Classifier().fit(X, y)._model
    nodes = expand(model.trees[0], model.target)

    def disorder(feature, rows):
        counts = pd.crosstab(X[feature][rows], y[rows])
        return np.average(entropy(counts, axis=1), weights=counts.sum(axis=1))

    pending, n_equal = [(0, (), np.ones(len(y), bool))], 0
    while pending:
        node, path, rows = pending.pop()
        assert nodes.is_leaf[node] == (path not in features)
        if nodes.is_leaf[node]:
            continue
        column = model.schema.columns[nodes.feature[node]]
        if column.name != features[path]:
            assert disorder(column.name, rows) == pytest.approx(disorder(features[path], rows))
            continue
        n_equal += 1
        for child, category in zip(nodes.children(node), column.categories, strict=True):
            pending.append((child, (*path, category), rows & (X[column.name] == category)))
    assert n_equal >= 0.8 * len(features)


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
