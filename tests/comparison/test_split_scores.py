"""`split_scores` gives the figures of a hand calculation."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import entropy

import sapwood as sw


def test_fifteen_rows_in_three_categories():
    X, y = pd.DataFrame({"a": [*"pppppqqqqqrrrrr"]}), [*"yyynn", *"yynnn", *"yyyyn"]
    scores = sw.split_scores(X, y)
    found = scores.entropy, scores.features["a"].conditional_entropy, scores.features["a"].gain
    assert found == pytest.approx((0.971, 0.888, 0.083), abs=5e-4)
    assert str(scores).splitlines() == [
        "entropy 0.971, Gini 0.480",
        "",
        "feature  split        gain  split info  gain ratio  Gini index  known",
        "-------  ----------  -----  ----------  ----------  ----------  -----",
        "a *      3 branches  0.083       1.585       0.052       0.427  1.000",
        "",
        "* a wins with 0.083, the highest gain.",
    ]


def by_hand(branch, y, weight, total):
    counts = pd.crosstab(branch, y, weight, aggfunc="sum").fillna(0).to_numpy()
    sizes = counts.sum(axis=1)
    disorder = np.average(entropy(counts, base=2, axis=1), weights=sizes)
    gain = (entropy(counts.sum(axis=0), base=2) - disorder) * sizes.sum() / total
    information = entropy([*sizes, total - sizes.sum()], base=2)
    return {
        "gain": gain,
        "split_information": information,
        "gain_ratio": gain / information,
        "conditional_entropy": disorder,
        "gini_index": np.average(1 - ((counts.T / sizes) ** 2).sum(axis=0), weights=sizes),
        "known_share": sizes.sum() / total,
    }


@pytest.mark.parametrize("shape", ["multiway", "one_vs_rest", "subset"])
@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio", "gini"])
def test_weighted_rows_with_missing_values(criterion, shape):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(6, size=60), "g": rng.choice([*"abcd"], 60)})
    X, y, weight = X.mask(rng.random(X.shape) < 0.2), rng.integers(3, size=60), rng.random(60)
    scores = sw.split_scores(X, y, weight, criterion=criterion, categorical_split=shape)
    groups = [*"abcd"] + ["ab", "ac", "ad"] * (shape == "subset")
    for name, found in scores.to_dict()["features"].items():
        known = X[name].notna()
        x, rest = X[name][known], (y[known], weight[known], weight.sum())
        if name == "x":
            options, chosen = [x <= cut for cut in range(5)], x <= found["cut"]
        elif shape == "multiway":
            options, chosen = [x], x
        else:
            options, chosen = [x.isin([*group]) for group in groups], x.isin(found["cut"])
        key = "gini_index" if criterion == "gini" else "conditional_entropy"
        best = min((by_hand(option, *rest) for option in options), key=lambda row: row[key])
        assert {field: found[field] for field in best} == pytest.approx(best)
        assert by_hand(chosen, *rest) == pytest.approx(best)


def test_features_that_cannot_split_gain_nothing():
    X = pd.DataFrame({"same": [1.0, 1, 1, None], "empty": np.nan, "category": "a"})
    scores = sw.split_scores(X, [0, 0, 1, 1])
    rows = [(row.split, row.gain, row.gain_ratio) for row in scores.features.values()]
    assert rows == [(None, 0, 0)] * 3
    assert [row.known_share for row in scores.features.values()] == [0.75, 0, 1]
    assert json.loads(json.dumps(scores.to_dict(), allow_nan=False)) == scores.to_dict()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_regression_gains_are_in_the_criterion(form):
    scores = sw.split_scores(
        form([[0.0], [1], [2], [3]]), [0, 1, 10, 11], criterion="squared_error"
    )
    assert (scores.impurity, scores.entropy) == (25.25, None)
    assert (scores.features["x0"].cut, scores.features["x0"].gain) == (1.5, 25)
    assert str(scores).splitlines()[-3].split() == ["x0", "*", "<=", "1.5", "25", "1.000"]


def test_dates_and_wide_names_print_as_the_user_wrote_them():
    X = pd.DataFrame({"日期": pd.to_datetime(["2020-01-01", "2020-01-03"]), "a\nb": ["是", "否"]})
    lines = str(sw.split_scores(X, [0, 1], categorical_split="one_vs_rest")).splitlines()
    assert lines[-4].startswith("日期 *   <= 2020-01-02  1.000")
    assert lines[-3].startswith("a\\nb     = 否           1.000")


@pytest.mark.parametrize(
    ("X", "settings", "cause"),
    [
        ([[0, 1], [1, np.inf]], {}, "infinity in row 1 of column 'x1'"),
        ([[0], [1]], {"criterion": "gain"}, "'criterion'"),
        ([[0], [1]], {"categorical_split": "all"}, "'categorical_split'"),
        ([[0], [1], [2]], {}, "3 rows"),
    ],
)
def test_bad_input_is_named(X, settings, cause):
    with pytest.raises(ValueError, match=cause):
        sw.split_scores(X, [0, 1], **settings)


def test_c45_passes_over_a_high_ratio_with_little_gain():
    X = pd.DataFrame({"rare": [*"uvvvvvvvvvvv"], "broad": [*"abcabcddeeff"]})
    scores = sw.split_scores(X, [*"yyyynnnnynnn"], criterion="gain_ratio")
    assert scores.features["rare"].gain_ratio > scores.features["broad"].gain_ratio
    assert scores.winner == "broad"
    assert scores.reason.endswith("rare has a higher ratio, but too little gain.")


@pytest.mark.parametrize("missing_share", [0, 0.15])
@pytest.mark.parametrize(
    ("criterion", "tree"),
    [
        ("entropy", sw.ID3Classifier()),
        ("gain_ratio", sw.C45Classifier.textbook()),
        ("gini", sw.DecisionTreeClassifier(categorical_split="multiway", missing="fractional")),
    ],
)
def test_the_working_follows_the_textbook_tree(criterion, tree, missing_share):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.integers(9, size=30), "g": rng.choice([*"abc"], 30)})
    X, y = X.mask(rng.random(X.shape) < missing_share), rng.integers(2, size=30)
    root, arrays = sw.split_scores(X, y, criterion=criterion, all_nodes=True), tree.fit(X, y).tree_
    assert json.loads(json.dumps(root.to_dict(), allow_nan=False))["nodes"]
    ours = [(len(n.path), n.winner or "", round(n.weight, 6)) for n in [root, *root.nodes]]
    names = [X.columns[j] if j >= 0 else "" for j in arrays.feature]
    weights = arrays.weighted_n_node_samples.round(6)
    assert sorted(found[1:] for found in ours) == sorted(zip(names, weights, strict=True))
    assert max(ours)[0] == tree.get_depth()
    assert str(root).count("\n== ") == len(root.nodes)


def test_a_tie_is_named():
    scores = sw.split_scores({"a": [*"ppqq"], "b": [*"rrss"]}, [0, 0, 1, 1], criterion="gini")
    assert (
        scores.reason
        == "a wins with 0.000, the lowest Gini index. It ties with b, and comes first."
    )
