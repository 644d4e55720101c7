"""Printed rules, read by a parser that knows nothing of the tree, give the tree's predictions."""

import operator
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sapwood as sw

RULE = re.compile(r"if (.*) then (\w+)  \[support (\S+?),? .*\]")
TEST = re.compile(
    r"(?:([^<]+) (<=?) )?(\w+) (<=?|>=?|=|!=|in|not in|is) (.*?)( nor unseen)?( or missing)?"
)
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def read_value(text, column):
    if column.dtype.kind in "mM":
        return (pd.Timedelta if column.dtype.kind == "m" else pd.Timestamp)(text)
    return int(Decimal(text) // 1) if column.dtype.kind == "i" else float(text)


def parse(condition):
    return TEST.fullmatch(condition.strip("()")).groups()


def meets(condition, X, training):
    low, low_sign, name, sign, operand, seen_only, missing = parse(condition)
    x = X[name].astype(float) if X[name].dtype.kind == "f" else X[name]
    absent = x.isna()
    if sign in SIGNS:
        met = SIGNS[sign](x, read_value(operand, x))
        met &= SIGNS[low_sign](read_value(low, x), x) if low else True
    else:
        if training[name].dtype.kind == "O":
            absent |= ~x.isin(training[name])
        listed = x.astype(str).isin(operand.strip("{}").split(", "))
        met = listed if sign in ("=", "in") else ~listed
        if sign == "is":
            met, missing = ~absent & (operand != "missing"), operand != "not missing"
        elif sign in ("!=", "not in") and not seen_only and (absent & x.notna()).any():
            assert missing, f"{condition} reads as true of an unseen category"
    return np.where(absent, bool(missing), met)


def check_rules(tree, X, rows=None, **options):
    """Check the training rows, and copies of them that hold each printed threshold."""
    lines = sw.export_rules(tree, show_missing="all", **options).splitlines()
    rules = [RULE.fullmatch(line).groups() for line in lines if line.startswith("if ")]
    assert len(rules) == tree.get_n_leaves() > 1
    tables = [X if rows is None else rows]
    for premise, _, _ in rules:
        parts = premise.split(" and ")
        own = X[np.all([meets(part, X, X) for part in parts], axis=0)].head(1)
        for low, _, name, sign, high, *_ in map(parse, parts):
            for text in filter(None, (low, high) if sign in SIGNS else ()):
                tables.append(own.assign(**{name: read_value(text, X[name])}))
    rows = pd.concat(tables, ignore_index=True)
    for name in X.select_dtypes("datetimetz"):  # pandas 2 joins zoned units as objects.
        rows[name] = pd.to_datetime(rows[name], utc=True)
    predicted, leaves, n_met = tree.predict(rows), tree.apply(rows), 0
    for premise, label, _ in rules:
        met = np.all([meets(part, rows, X) for part in premise.split(" and ")], axis=0)
        assert set(map(str, predicted[met])) <= {label}, premise
        assert len(set(leaves[met])) <= 1, premise
        n_met += met
    assert (n_met == 1).all()


def times(rng, n, unit, span):
    return pd.Timestamp("2024-01-01").as_unit(unit) + rng.integers(span, size=n).astype(
        f"m8[{unit}]"
    )


COLUMNS = {
    "tenths": lambda rng, n: rng.integers(-30, 30, n) * 2 / 10,
    "float32 tenths": lambda rng, n: np.float32(rng.integers(-30, 30, n) / 10),
    "latitudes": lambda rng, n: 48.85 + rng.random(n) * 1e-4,
    "float32 latitudes": lambda rng, n: np.float32(48.85 + rng.random(n) * 1e-4),
    "computed": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-9, 9),
    "sums of tenths": lambda rng, n: rng.integers(9, size=n) * 0.1 + rng.integers(9, size=n) * 0.1,
    "neighbouring floats": lambda rng, n: 0.3 + rng.integers(9, size=n) * 2.0**-54,
    "around a float32": lambda rng, n: float(np.float32(0.1)) + rng.choice([-1, 1], n) * 2.0**-33,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * 1e308,
    "seconds": lambda rng, n: 1_700_000_000 + rng.integers(300, size=n),
    "large integers": lambda rng, n: 2**62 + rng.integers(300, size=n),
    "dates": lambda rng, n: times(rng, n, "s", 10**8).astype("M8[D]").astype("M8[s]"),
    "timestamps": lambda rng, n: times(rng, n, "us", 10**14),
    "nanoseconds": lambda rng, n: times(rng, n, "ns", 200),
    "zoned": lambda rng, n: pd.Series(times(rng, n, "s", 10**5)).dt.tz_localize("UTC"),
    "durations": lambda rng, n: rng.integers(10**6, size=n).astype("m8[s]"),
}
TREES = {
    "best": lambda X, y: sw.DecisionTreeClassifier().fit(X, y),
    "random": lambda X, y: sw.ExtraTreeClassifier(random_state=0).fit(X, y),
    "raised": lambda X, y: sw.DecisionTreeClassifier(pruning="pessimistic").fit(X, y),
    "pruned later": lambda X, y: sw.DecisionTreeClassifier().fit(X, y).prune(ccp_alpha=0.008),
    "of a forest": lambda X, y: sw.RandomForestClassifier(1, bootstrap=False).fit(X, y)[0],
}


@pytest.mark.parametrize("grow", TREES)
@pytest.mark.parametrize("kind", COLUMNS)
def test_training_rows_and_printed_thresholds_go_the_printed_way(kind, grow):
    rng = np.random.default_rng(list(COLUMNS).index(kind))
    X = pd.DataFrame({"a": COLUMNS[kind](rng, 50), "b": COLUMNS[kind](rng, 50)})
    y = (X.a.rank() + X.b.rank() + rng.normal(0, 12, 50) > 50).astype(int)
    if kind == "around a float32" and grow == "of a forest":
        X += 2.0**-40  # Only a tree with a summary can tell this cut from one at 0.1.
    tree = TREES[grow](X, y)
    check_rules(tree, X)
    if grow == "best":
        check_rules(tree, X, decimals=1)


@pytest.mark.filterwarnings("ignore:.*unseen")
@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("split", ["subset", "one_vs_rest", "multiway"])
def test_unseen_categories_go_the_printed_way(split, saved, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({n: rng.integers(k, size=400) for n, k in [("few", 7), ("many", 90)]})
    y = (X.few < 2) ^ (X.many % 11 == 0)
    X = ("v" + X.astype(str)).astype(object).mask((rng.random(X.shape) < 0.2) & y.values[:, None])
    tree = sw.DecisionTreeClassifier(categorical_split=split, max_depth=4).fit(X, y)
    if saved:
        tree.save(tmp_path / "tree")
        tree = sw.load(tmp_path / "tree")
    check_rules(tree, X, pd.concat([X, X.assign(few="new"), X.assign(many="new")]))
    assert sw.export_text(tree).endswith("A category unseen in training counts as missing.\n")


@pytest.mark.parametrize("missing", ["fractional", "blend"])
@pytest.mark.parametrize("split", ["subset", "one_vs_rest", "multiway"])
def test_no_rule_claims_an_unseen_category_that_follows_every_branch(split, missing):
    side = np.arange(400) < 100
    many = np.arange(400) % np.where(side, 10, 100)
    X = pd.DataFrame({"side": side, "many": [f"v{i}" for i in many]})
    y = np.where(side, many == 3, 2)
    tree = sw.DecisionTreeClassifier(categorical_split=split, missing=missing).fit(X, y)
    rules = sw.export_rules(tree)
    assert "many " in rules
    assert "!=" not in rules
    assert rules.count("not in") == rules.count("nor unseen")


def test_a_version_1_tree_prints_no_number_that_goes_the_other_way():
    saved = Path(__file__).parents[1] / "saved_models/version-1"
    tree = sw.load(saved / "DecisionTreeRegressor.sapwood")
    printed = re.findall(r"number (<=?) +(\S+)", sw.export_text(tree, max_depth=None))
    last_left = [float(x) if sign == "<=" else np.nextafter(float(x), 0) for sign, x in printed]
    assert sorted(last_left) == sorted(tree.tree_.threshold[tree.tree_.feature == 0]) != []
    assert "rounded down" in sw.export_text(tree, decimals=0)


def test_thresholds_of_ordinary_trees_are_short():
    rng = np.random.default_rng(0)
    typed = rng.integers(100, size=(500, 3)) / 10
    for X, longest in (typed, 4), (np.float32(typed), 4), (typed / 7 + 1, 8):
        y = rng.random(500) < 0.5
        trees = [sw.DecisionTreeClassifier().fit(X, y), sw.RandomForestClassifier(1).fit(X, y)[0]]
        for tree in trees if longest == 4 else trees[:1]:
            printed = re.findall(r"<=? +(\S+)", sw.export_text(tree, max_depth=None))
            assert max(map(len, printed)) == longest


def test_every_exporter_prints_the_same_threshold():
    X = pd.DataFrame({"x": np.sort(48.85 + np.random.default_rng(0).random(60) * 1e-4)})
    y = np.arange(60) >= 30
    tree = sw.DecisionTreeClassifier().fit(X, y)
    exports = sw.export_text, sw.export_rules, sw.export_graphviz, sw.export_svg
    for text in *(export(tree) for export in exports), repr(sw.split_scores(X, y)):
        cut = float(re.search(r"48\.\d+", text)[0])
        assert X.x[29] <= cut <= tree.tree_.threshold[0]


def test_missing_values_are_marked_only_where_training_had_them():
    X = pd.DataFrame({"full": [0, 0, 0, 0, 1, 1, 1], "holed": [0, np.nan, 1, 1, 0, np.nan, 0]})
    tree = sw.DecisionTreeClassifier().fit(X, [0, 0, 1, 1, 2, 2, 2])
    *rules, note = sw.export_rules(tree).splitlines()
    assert [rule.split(" then")[0] for rule in rules] == [
        "if full <= 0.5 and (holed <= 0.5 or missing)",
        "if full <= 0.5 and holed > 0.5",
        "if full > 0.5",
    ]
    assert "the one with most training rows" in note
    assert tree.predict({"full": None, "holed": 1}) == 1
    assert "full <= 0.5 or missing" in sw.export_text(tree, show_missing="all")
    assert "Where no" not in sw.export_text(tree, show_missing="all")
    tree.fit(X[["full"]], X.full > 0, 1 + X.full)
    assert "full >  0.5 or missing" in sw.export_text(tree), "the branch with fewer rows takes it"


@pytest.mark.parametrize("weights", ["class_weight", "sample_weight", "monotonic"])
@pytest.mark.parametrize("then", ["fit", "prune", "raise", "load"])
def test_shares_of_rows_are_real(weights, then, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(600), "b": rng.random(600)})
    y = np.where(rng.random(600) < 0.4 * X.a, "bad", "good")
    weight = rng.uniform(1, 9, 600) if weights == "sample_weight" else None
    options = {
        "class_weight": {"class_weight": "balanced"},
        "monotonic": {"monotonic_cst": [-1, 1]},
    }
    tree = sw.DecisionTreeClassifier(max_depth=4, **options.get(weights, {})).fit(X, y, weight)
    if then == "prune":
        tree = tree.prune(ccp_alpha=0.003)
    elif then == "raise":
        tree = tree.prune("pessimistic", X, y, weight, confidence=0.5)
    elif then == "load":
        tree.save(tmp_path / "tree")
        tree = sw.load(tmp_path / "tree")
    pattern = r"(?:if (.*) then|always) (\w+)  \[support (\d+) .*confidence ([\d.]+)%(, weighted)?"
    rules = re.findall(pattern, sw.export_rules(tree))
    assert len(rules) == tree.get_n_leaves()
    for premise, label, support, confidence, labelled in rules:
        parts = [meets(part, X, X) for part in premise.split(" and ") if part]
        covered = y[np.all([np.ones(600), *parts], axis=0)]
        assert len(covered) == int(support)
        assert float(confidence) == pytest.approx(100 * np.mean(covered == label), abs=0.051)
        assert bool(labelled) == (weights != "monotonic")
    n_bad = np.count_nonzero(y == "bad")
    assert f"bad: {n_bad} ({n_bad / 6:.3g}%)" in sw.export_graphviz(tree, max_depth=0)
    assert f"bad: {n_bad / 6:.3g}%<" in sw.export_svg(tree, max_depth=0)


def test_figures_by_weight_are_labelled():
    X, y, weight = [[0], [0], [0], [1]], [0, 1, 1, 0], [6, 1, 1, 1]
    tree = sw.DecisionTreeClassifier().fit(X, y, weight)
    assert "[support 3 (75%), confidence 33.3%, weighted 75%]" in sw.export_rules(tree)
    assert r"weighted gini = 0.375\nrows = 3\n1: 2 (66.7%)" in sw.export_graphviz(tree)
    assert "weighted: 75% 0" in sw.export_svg(tree)
    assert "weighted" not in sw.export_graphviz(tree.fit(X, y, [0.1] * 4))
    regressor = sw.DecisionTreeRegressor().fit(X, y, weight)
    assert "weighted standard deviation" in sw.export_rules(regressor)
    assert repr(sw.split_scores(X, y, weight)).startswith("weighted entropy")
    member = sw.RandomForestClassifier(1, bootstrap=False).fit(X, y, weight)[0]
    assert "[support 3 (75%), weighted confidence 75%]" in sw.export_rules(member)
    assert r"rows = 3\nby weight\n0: 6 (75%)" in sw.export_graphviz(member)


@pytest.mark.parametrize("by_class", [False, True])
def test_a_weighted_row_with_a_missing_value_counts_by_its_share(by_class):
    X, y = [[0], [0], [1], [1], [np.nan]], np.array([0, 0, 1, 1, 0])
    tree = sw.DecisionTreeClassifier(missing="fractional", max_depth=1)
    tree.fit(X, y, [1, 1, 3, 3, 1] if by_class else [1, 1, 3, 3, 2])
    assert "then 1  [support 2.75 (55%), confidence 72.7%, weighted" in sw.export_rules(tree)


def test_c45_counts_rows_as_rows():
    X = np.random.default_rng(0).random((200, 2))
    tree = sw.C45Classifier(pruning=None, class_weight={0: 1, 1: 1e6}).fit(X, X[:, 0] > 0.5)
    assert sum(map(float, re.findall(r"support (\S+)", sw.export_rules(tree)))) == 200
