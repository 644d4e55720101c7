"""export_text and export_rules say what the tree does."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.exceptions import NotFittedError

import sapwood as sw
from sapwood.export import export_graphviz, export_rules, export_svg, export_text

Y6 = [0, 0, 0, 1, 1, 1]


def fit(x, y, estimator=sw.DecisionTreeClassifier, **params):
    return estimator(**params).fit(pd.DataFrame({"x": x}), y)


def conditions(tree, **options):
    return re.findall(r"--- (x .*)", export_text(tree, **options))


def holds(condition, row):
    """An interpreter of printed conditions that knows nothing of the tree."""
    condition = condition.strip("()").removesuffix(" nor unseen")
    if between := re.fullmatch(r"(\S+) < (\w+) (<= .*?)( or missing)?", condition):
        low, name, rest, missing = between.groups("")
        return holds(f"{name} > {low}{missing}", row) and holds(f"{name} {rest}{missing}", row)
    pattern = r"(\w+) (<=|>|=|!=|in|not in|is) (.*?)( or missing)?"
    name, operator, operand, missing = re.fullmatch(pattern, condition).groups()
    if pd.isna(row[name]):
        return bool(missing) or operand == "missing"
    if operator == "is":
        return operand == "not missing"
    if operator in ("<=", ">"):
        return (row[name] <= float(operand)) == (operator == "<=")
    return (str(row[name]) in operand.strip("{}").split(", ")) == (operator in ("=", "in"))


def mixed_table(seed, n):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": random.normal(size=n).round(3),
            "count": random.integers(0, 4, n),
            "few": random.choice(list("abc"), n),
            "many": random.choice([f"v{i}" for i in range(80)], n),
            "flag": pd.array(random.random(n) < 0.5, "boolean"),
        }
    )
    return X.mask(random.random(X.shape) < 0.15), random.choice(["p", "q", "r"], n)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("split", ["subset", "one_vs_rest", "multiway"])
def test_every_row_meets_one_rule_and_it_is_that_of_its_leaf(split, splitter):
    X, y = mixed_table(0, 300)
    params = {"splitter": splitter, "min_samples_split": 12, "random_state": 0}
    tree = sw.DecisionTreeClassifier(categorical_split=split, **params).fit(X, y)
    pattern = r"if (.*) then (\w)  \[support (\d+)(?:.*confidence (.*)%|, no training rows)\]"
    rules = [re.fullmatch(pattern, line).groups() for line in export_rules(tree).splitlines()[:-1]]
    assert len(rules) == tree.get_n_leaves()

    rows = pd.concat([X, mixed_table(1, 100)[0]], ignore_index=True)
    rows = rows[rows.many.isin(X.many)]
    records, predicted, leaves = rows.to_dict("records"), tree.predict(rows), tree.apply(rows)
    n_met = np.zeros(len(rows))
    for premise, label, support, confidence in rules:
        parts = premise.split(" and ")
        names = [re.search("size|count|few|many|flag", part)[0] for part in parts]
        assert len(set(names)) == len(names)
        met = np.array([all(holds(part, row) for part in parts) for row in records])
        n_met += met
        assert set(predicted[met]) <= {label}
        assert len(set(leaves[met])) <= 1
        covered = y[met[: len(X)]]
        assert len(covered) == int(support)
        if len(covered):
            assert float(confidence) == pytest.approx(100 * np.mean(covered == label), abs=0.051)
    assert (n_met == 1).all()


@pytest.mark.parametrize(
    "options", [{}, {"max_depth": 1}, {"max_depth": 0, "spacing": 1}, {"show_weights": True}]
)
@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_text_is_scikit_learns_but_for_the_missing_values(kind, options):
    random = np.random.default_rng(0)
    X = random.integers(10, 500, (400, 3)) * 2.0
    y = 1 + (X[:, 0] > 400) + (X[:, 1] + random.normal(0, 300, 400) > 500)
    params = {"max_depth": 3, "min_samples_leaf": 20}
    ours, theirs = (getattr(lib, kind)(**params).fit(X, y) for lib in (sw, sklearn.tree))
    shared = {"feature_names": np.array(["a", "b", "c"]), "decimals": 2, **options}
    if kind == "DecisionTreeClassifier":
        shared["class_names"] = ["low", "mid", "high"]
    expected = sklearn.tree.export_text(theirs, **shared)
    assert export_text(ours, show_missing=False, **shared) == expected


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([1, 2, 3, np.nan, np.nan, np.nan], {"x is not missing", "x is missing"}),
        (["a", "b", "a", None, None, None], {"x is not missing", "x is missing"}),
        ([1, 2, 3, 4, 5, np.nan], {"x <= 3.5", "x >  3.5 or missing"}),
        ([np.nan, 2, 3, 4, 5, 6], {"x <= 3.5 or missing", "x >  3.5"}),
        (["a", "a", None, "b", "b", "b"], {"x = a or missing", "x = b"}),
        ([True, True, None, False, False, False], {"x = True or missing", "x = False"}),
        (["", "", None, "a, b", "a, b", "a, b"], {'x = "" or missing', 'x = "a, b"'}),
        (["missing"] * 3 + ["b", "b", None], {'x = "missing"', "x = b or missing"}),
    ],
)
def test_the_wording_of_conditions(x, expected):
    assert set(conditions(fit(x, Y6))) == expected


def test_missing_values_parted_from_values_read_the_same_on_either_side():
    x = [5, 5, 5, np.nan, np.nan, np.nan]
    trees = [fit(x, Y6, splitter="random", random_state=seed) for seed in range(10)]
    for tree in trees:
        assert sorted(export_rules(tree).splitlines()) == [
            "if x is missing then 1  [support 3 (50%), confidence 100%]",
            "if x is not missing then 0  [support 3 (50%), confidence 100%]",
        ]


def test_missing_values_are_not_mentioned_where_none_can_come():
    tree = fit([1, 1, 2, 2, np.nan, np.nan, np.nan], [0, 0, 1, 1, 2, 2, 2])
    assert set(conditions(tree)) == {"x is missing", "x is not missing", "x <= 1.5", "x >  1.5"}


@pytest.mark.parametrize("missing", ["fractional", "blend"])
def test_shared_missing_values_are_explained_once_and_count_by_their_share(missing):
    x = ["a"] * 2 + ["b"] * 3 + ["c"] * 4 + [None]
    tree = fit(x, [0, 0, 1, 1, 1, 2, 2, 2, 2, 2], sw.ID3Classifier, missing=missing)
    assert conditions(tree) == ["x = a", "x = b", "x = c"]
    assert re.findall(r"support (\S+)", export_rules(tree)) == ["2.22", "3.33", "4.44"]
    for export in export_text, export_rules, export_graphviz, export_svg:
        assert export(tree).count("follows every branch") == 1
        assert "missing" not in export(tree, show_missing=False)


def test_a_long_list_of_categories_is_named_by_the_few_that_are_not_in_it():
    x = np.repeat([f"v{i:02}" for i in range(100)], 4)
    tree = fit(x, np.isin(x, ["v07", "v70"]))
    assert set(conditions(tree, show_missing=False)) == {"x in {v07, v70}", "x not in {v07, v70}"}


def test_dates_are_written_as_dates():
    days = [dt.date(2024, 2, day) for day in (1, 2, 3, 4, 5, 6)]
    assert conditions(fit(days, Y6), show_missing=False) == ["x <= 2024-02-03", "x >  2024-02-03"]


@pytest.mark.parametrize(
    "x",
    [
        np.arange(1, 7) * 1e-9,
        np.arange(1, 7) * 1e-300,
        np.arange(1, 7) * -1e300,
        1_700_000_000 + np.arange(6),
        1 + np.arange(6) * 1e-9,
        1 + np.arange(6) * np.pi * 1e-9,
        np.arange(6) / 7 + 1e8,
        np.float32([0.1, 0.2, 0.3, 0.31, 0.4, 0.5]),
    ],
)
def test_a_printed_threshold_parts_the_rows_as_the_tree_does(x):
    cut = float(conditions(fit(x, Y6), show_missing=False)[0].split()[-1])
    assert sorted([(x[:3] <= cut).sum(), (x[3:] <= cut).sum()]) == [0, 3]


def test_thresholds_are_short_unless_a_neighbour_is_close():
    assert conditions(fit(np.float32([1.9, 3.0]), [0, 1]), show_missing=False)[0] == "x <= 2.45"
    tree = fit(5.25 + np.arange(4) * 1e-5, [0, 1, 0, 1])
    cuts = {line.split()[-1] for line in conditions(tree, decimals=1, show_missing=False)}
    assert len(cuts) == 3


@pytest.mark.parametrize("y", [np.multiply(Y6, 1e-9), np.add(Y6, 1e8), 1 + np.multiply(Y6, 1e-6)])
def test_values_keep_the_digits_that_tell_them_apart(y):
    text = export_text(fit(range(6), y, sw.DecisionTreeRegressor))
    assert list(map(float, re.findall(r"\[(.*)\]", text))) == pytest.approx(y[2:4], rel=1e-12)


def test_rules_of_regression_several_outputs_and_a_single_leaf():
    tree = fit([0, 0, 1, 1], [1, 3, 10, 10], sw.DecisionTreeRegressor)
    assert export_rules(tree, show_missing=False).splitlines() == [
        "if x <= 0.5 then 2  [support 2 (50%), standard deviation 1]",
        "if x > 0.5 then 10  [support 2 (50%), standard deviation 0]",
    ]
    tree = fit([0] * 4, [["a", "u"], ["a", "v"], ["a", "v"], ["a", "v"]])
    assert export_rules(tree) == "always a, v  [support 4 (100%), confidence 100%, 75%]\n"
    tree = fit([0, 1], [[1, 2], [3, 4]], sw.DecisionTreeRegressor)
    assert re.findall("value: .*", export_text(tree)) == ["value: [1, 2]", "value: [3, 4]"]


def test_the_watermelon_tree_reads_in_chinese_with_its_empty_branch(read_table):
    rules = export_rules(sw.ID3Classifier().fit(*read_table("watermelon2"))).splitlines()
    assert "if 纹理 = 模糊 then 否  [support 3 (17.6%), confidence 100%]" in rules
    assert sum(rule.endswith("[support 0, no training rows]") for rule in rules) == 1


def test_control_characters_cannot_forge_a_line_or_drive_the_terminal():
    X = pd.DataFrame({"a\nb": ["\x1b[2J"] * 3 + ["\u202e\r"] * 3})
    tree = sw.DecisionTreeClassifier().fit(X, ["\x07"] * 3 + ["\x85"] * 3)
    for text, n_lines in (export_text(tree), 5), (export_rules(tree), 3):
        assert len(text.splitlines()) == n_lines
        assert all(line.isprintable() for line in text.splitlines())
        assert r"a\nb = \x1b[2J" in text


def test_every_export_takes_a_tree_5000_deep():
    tree = fit(np.arange(5000), np.arange(5000) % 2)
    assert export_text(tree, max_depth=None, spacing=1).count("class:") == 5000
    assert "truncated branch of depth 4989" in export_text(tree)
    assert export_rules(tree).count("\n") == 5000
    assert export_graphviz(tree).count("->") == 9998
    assert export_svg(tree, max_depth=None).count("<polyline") == 9998
    assert "of 4999." in export_svg(tree)


@pytest.mark.parametrize("export", [export_text, export_rules, export_graphviz, export_svg])
def test_bad_arguments_are_named(export):
    tree = fit(range(6), Y6)
    with pytest.raises(ValueError, match="feature_names must hold 1 names, not 2"):
        export(tree, feature_names=["a", "b"])
    with pytest.raises(ValueError, match="class_names must hold 2 names, not 1"):
        export(tree, class_names="ab")
    with pytest.raises(NotFittedError):
        export(sw.DecisionTreeClassifier())
    with pytest.raises(TypeError, match=r"estimators_\[0\]"):
        export(fit(range(6), Y6, sw.RandomForestClassifier, n_estimators=2))
    with pytest.raises(TypeError, match="sapwood tree"):
        export(fit(range(6), Y6, sklearn.tree.DecisionTreeClassifier))
    if export is not export_rules:
        with pytest.raises(ValueError, match="max_depth"):
            export(tree, max_depth=-1)
