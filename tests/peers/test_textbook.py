"""The worked examples of Zhou Zhihua, Li Hang, Quinlan and Segaran."""

import json

import numpy as np
import pandas as pd
import pytest

import sapwood as sw
from sapwood._model.nodes import expand

ID3_TABLES = ["watermelon2", "watermelon2_alpha", "watermelon3", "loan"]
ID3_TABLES += ["weather_nominal", "weather_numeric"]
# The books give a tie of classes to 是 and sapwood to the first in order, so 是 must sort first.
RELABEL = {"是": "0是", "否": "1否"}


@pytest.fixture(scope="module")
def book(data_dir):
    return json.loads((data_dir / "textbook/expected.json").read_text(encoding="utf-8"))


def as_dict(tree):
    """A multiway tree in the books' notation: {feature: {branch: subtree or class}}."""
    nodes = expand(tree._model.trees[0], tree._model.target)

    def describe(node):
        if nodes.is_leaf[node]:
            return tree.classes_[nodes.value[node].argmax()].lstrip("01")
        column = tree._model.schema.columns[nodes.feature[node]]
        branches = column.categories or [f"{sign}{nodes.threshold[node]:g}" for sign in ("<=", ">")]
        return {column.name: dict(zip(branches, map(describe, nodes.children(node)), strict=True))}

    return describe(0)


def column_of(scores, field):
    return {name: row[field] for name, row in scores.to_dict()["features"].items()}


def assert_figures(found, figures):
    """Books round as they go, so their figures hold to 0.001 only."""
    versions = figures if "recomputed" in figures else {"recomputed": figures}
    for version, expected in versions.items():
        ours = {name: found[name] for name in expected} if isinstance(found, dict) else found
        assert ours == pytest.approx(expected, abs=1e-3 if version == "published" else 1e-6)


@pytest.mark.parametrize("name", ID3_TABLES)
def test_id3_trees(read_table, book, name):
    X, y = read_table(name)
    assert as_dict(sw.ID3Classifier().fit(X, y.replace(RELABEL))) == book[name]["id3_tree"]


@pytest.mark.parametrize("name", ID3_TABLES)
def test_gains_and_cuts(read_table, book, name):
    scores = sw.split_scores(*read_table(name))
    assert_figures(column_of(scores, "gain"), book[name]["gain"])
    fields = {"gini_index_multiway": "gini_index", "threshold": "cut"}
    for key in book[name].keys() & {*fields, "split_information", "gain_ratio"}:
        assert_figures(column_of(scores, fields.get(key, key)), book[name][key])
    if "entropy" in book[name]:
        assert_figures(scores.entropy, book[name]["entropy"])


@pytest.mark.parametrize(
    ("name", "feature", "category"),
    [("watermelon2", "纹理", "清晰"), ("loan", "有自己的房子", "否")],
)
def test_gains_below_the_root(read_table, book, name, feature, category):
    X, y = read_table(name)
    scores = sw.split_scores(X[X[feature] == category], y[X[feature] == category])
    assert_figures(column_of(scores, "gain"), book[name][f"gain_where_{feature}_is_{category}"])


def test_gini_index_of_one_category_against_the_rest(read_table, book):
    X, y = read_table("loan")
    figures = book["loan"]["gini_one_level_against_rest"]["recomputed"]
    flags = sw.split_scores(pd.get_dummies(X, prefix_sep="="), y, criterion="gini")
    assert_figures(column_of(flags, "gini_index"), figures)
    best = sw.split_scores(X, y, criterion="gini", categorical_split="one_vs_rest")
    for feature, index in column_of(best, "gini_index").items():
        least = min(figure for test, figure in figures.items() if test.startswith(feature))
        assert index == pytest.approx(least, abs=1e-6)


def test_rows_with_a_missing_value_are_shared_out(read_table):
    model = sw.ID3Classifier().fit(*read_table("watermelon2_alpha"))._model
    nodes = expand(model.trees[0], model.target)
    categories = model.schema.columns[nodes.feature[0]].categories
    shares = dict(zip(categories, nodes.weight[nodes.children(0)] / 17, strict=True))
    assert shares == pytest.approx({"清晰": 7 / 15, "稍糊": 5 / 15, "模糊": 3 / 15})


@pytest.mark.parametrize(
    ("pruning", "key"),
    [(None, "unpruned"), ("pre", "pre_pruned"), ("reduced_error", "post_pruned")],
)
def test_the_pruning_example(read_table, book, pruning, key):
    example = book["watermelon2_pruning"]
    (X, y), (X_val, y_val) = (
        (X[example["column_order"]], y.replace(RELABEL))
        for X, y in map(read_table, ["watermelon2_train", "watermelon2_validation"])
    )
    assert_figures(column_of(sw.split_scores(X, y), "gain"), example["root_gain"])
    held_out = {"X_val": X_val, "y_val": y_val} if pruning else {}
    tree = sw.ID3Classifier(pruning=pruning).fit(X, y, **held_out)
    assert as_dict(tree) == example[f"{key}_tree"]
    assert np.sum(tree.predict(X_val) == y_val) == example["correct_of_7"][key]


def signup_tree(**settings):
    return sw.DecisionTreeClassifier(categorical_split="one_vs_rest", **settings)


def assert_same_leaves(tree, X, y, expected):
    """Send the rows down the book's tree: each of its leaves is one of ours."""
    leaf, pending, n_leaves = tree.apply(X), [(expected, np.ones(len(y), bool))], 0
    while pending:
        node, rows = pending.pop()
        if "counts" in node:
            assert np.array_equal(leaf == leaf[rows][0], rows)
            assert y[rows].value_counts().to_dict() == node["counts"]
            n_leaves += 1
        else:
            column, value = X.iloc[:, node["column"]], node["value"]
            passes = column == value if isinstance(value, str) else column >= value
            pending += [(node["true"], rows & passes), (node["false"], rows & ~passes)]
    assert tree.get_n_leaves() == n_leaves


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_the_signup_tree(read_table, book, criterion):
    X, y = read_table("signup")
    tree = signup_tree(criterion=criterion).fit(X, y)
    assert_same_leaves(tree, X, y, book["signup"]["tree"])
    assert tree.predict(pd.DataFrame([book["signup"]["classify"]["row"]], columns=X.columns)) == [
        "Basic"
    ]
    assert_figures(getattr(sw.split_scores(X, y), criterion), book["signup"][criterion])


@pytest.mark.parametrize("threshold", ["0.1", "1.0"])
def test_merging_the_signup_tree(read_table, book, threshold):
    X, y = read_table("signup")
    tree = signup_tree(criterion="entropy", pruning="merge", merge_threshold=float(threshold))
    assert_same_leaves(tree.fit(X, y), X, y, book["signup"]["prune"][threshold]["tree"])


@pytest.mark.parametrize(
    ("missing", "key"),
    [("blend", "book_formula_normalised"), ("fractional", "c45_style_probabilities")],
)
def test_signup_rows_with_missing_values(read_table, book, missing, key):
    X, y = read_table("signup")
    tree = signup_tree(criterion="entropy", missing=missing).fit(X, y)
    for example in book["signup"]["missing"]:
        proba = tree.predict_proba(pd.DataFrame([example["row"]], columns=X.columns))[0]
        assert proba == pytest.approx([example[key].get(label, 0) for label in tree.classes_])


@pytest.mark.parametrize("name", ID3_TABLES)
def test_the_working_at_every_node_names_the_ties_of_the_book(read_table, book, name):
    root = sw.split_scores(*read_table(name), all_nodes=True)
    nodes = {" & ".join(node.path).replace(" = ", "="): node for node in root.nodes}
    for tie in book[name]["ties"]:
        if "chosen" in tie:
            node = nodes[tie["at"]]
            others = ", ".join(
                sorted({*tie["tied_attributes"]} - {tie["chosen"]}, key=[*node.features].index)
            )
            claim = f"{tie['chosen']} wins with {tie['gain']:.3f}, the highest gain."
            assert node.reason == f"{claim} It ties with {others}, and comes first."
    assert root.winner == next(iter(book[name]["id3_tree"]))


@pytest.mark.parametrize("name", ["watermelon2", "loan", "weather_nominal"])
def test_the_classroom_c45_starts_with_the_best_gain_ratio(read_table, book, name):
    X, y = read_table(name)
    tree = sw.C45Classifier.textbook().fit(X, y)
    assert next(iter(as_dict(tree))) == max(
        book[name]["gain_ratio"], key=book[name]["gain_ratio"].get
    )
    assert tree.score(X, y) == 1
