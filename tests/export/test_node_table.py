"""export_table holds all that it takes to predict."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import sapwood as sw

from oracles.mixed_frames import make_table


def share_of(node, x, seen):
    if pd.isna(x) or (node["categories"] is not None and x not in seen):
        return node["missing_share"]
    if node["categories"] is not None:
        return (x in node["categories"]) == (node["operator"] == "in")
    if node["threshold"] is None:
        return node["operator"] == "is not missing"
    cut = type(x)(node["threshold"]) if isinstance(node["threshold"], str) else node["threshold"]
    return (x <= cut) == (node["operator"] == "<=")


@pytest.mark.filterwarnings("ignore:.*unseen")
@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("split", ["subset", "multiway"])
def test_a_walk_of_the_table_gives_the_probabilities(split, missing):
    X, y = make_table(0, 200)
    tree = sw.DecisionTreeClassifier(
        categorical_split=split, missing=missing, max_depth=5, max_features=3, random_state=0
    ).fit(X, y > np.median(y))
    table = sw.export_table(tree)
    nodes = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    rows, seen = make_table(100, 60)[0], {name: set(X[name].dropna()) for name in X}
    found = []
    for row in rows.to_dict("records"):
        shares = [1.0]
        for node in nodes[1:]:
            own = share_of(node, row[node["feature"]], seen[node["feature"]])
            shares.append(shares[node["parent"]] * own)
        found.append(np.multiply(shares, table["is_leaf"]) @ table["proba_True"])
    assert_allclose(found, tree.predict_proba(rows)[:, 1], atol=1e-12)


def test_the_rows_of_a_weighted_stump():
    X = {"x": [1.2, 1.2, 1.2, 1.4, None]}
    tree = sw.DecisionTreeClassifier(max_depth=1, class_weight={"a": 4, "b": 1})
    table = sw.export_table(tree.fit(X, list("abbbb")))
    assert table.pop("impurity") == pytest.approx([0.5, 4 / 9, 0])
    assert table.pop("proba_a") == pytest.approx([0.5, 2 / 3, 0])
    assert table.pop("proba_b") == pytest.approx([0.5, 1 / 3, 1])
    assert table == {
        "node": [0, 1, 2],
        "parent": [None, 0, 0],
        "depth": [0, 1, 1],
        "is_leaf": [False, True, True],
        "feature": [None, "x", "x"],
        "operator": [None, "<=", ">"],
        "threshold": [None, 1.3, 1.3],
        "categories": [None] * 3,
        "missing_share": [None, 0, 1],
        "condition": [None, "x <= 1.3", "x > 1.3 or missing"],
        "rows": [5, 3, 2],
        "weight": [8, 6, 2],
        "prediction": ["a", "a", "b"],
        "rows_a": [1, 1, 0],
        "rows_b": [4, 2, 2],
    }
    assert pl.DataFrame(table).shape == pd.DataFrame(table).shape == (3, 15)


def test_several_outputs_have_a_column_each():
    table = sw.export_table(sw.DecisionTreeRegressor().fit([[0], [1]], [[1, 2], [3, 6]]))
    assert (table["prediction_0"], table["prediction_1"]) == ([2, 1, 3], [4, 2, 6])
