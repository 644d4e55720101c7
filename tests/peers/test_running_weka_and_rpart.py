"""Trees equal those that Weka and rpart grow here and now, on generated and bundled tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import sapwood as sw

from oracles.peer_programs import run_rpart, run_weka
from oracles.weka_trees import J48_MODES, check_id3, join_close_values


def bundled(load, n_rows=None):
    X, y = load(return_X_y=True)
    X = pd.DataFrame(X[:n_rows]).add_prefix("x").apply(join_close_values)
    return X, pd.Series(y[:n_rows])


def generated(seed, n_numeric, missing_share=0.0):
    """Columns of 2 to 9 categories, some of them rare, and of numbers; and a noisy number."""
    rng, n = np.random.default_rng(seed), 400
    columns, y = {}, rng.normal(size=n) * 0.7
    for count in (2, 3, 4, 6, 9):
        codes = (rng.random(n) ** 1.5 * count).astype(int)
        columns[f"c{count}"] = np.array(list("abcdefghi"))[codes]
        y += rng.normal(size=count)[codes]
    for j in range(n_numeric):
        columns[f"x{j}"] = rng.normal(size=n).round(j + 1)
        y += np.sin(2 * columns[f"x{j}"])
    X = pd.DataFrame(columns)
    return X.mask(rng.random(X.shape) < missing_share), pd.Series(y)


def named(X, y):
    return X, "class" + y.astype(str)


def in_classes(X, y, n_classes):
    return named(X, pd.qcut(y, n_classes, labels=False))


NOMINAL = {f"categories {seed}": in_classes(*generated(seed, 0), 2 + seed) for seed in range(3)}
COMPLETE = NOMINAL | {
    "iris": named(*bundled(datasets.load_iris)),
    "wine": named(*bundled(datasets.load_wine)),
    "breast cancer": named(*bundled(datasets.load_breast_cancer)),
    "digits": named(*bundled(datasets.load_digits, 400)),
    **{f"mixed {seed}": in_classes(*generated(seed, 3), 2 + seed) for seed in range(3)},
}
CLASSES = COMPLETE | {
    f"missing {seed}": in_classes(*generated(seed, seed % 4, 0.15), 2 + seed % 3)
    for seed in range(6)
}
NUMBERS = {"diabetes": bundled(datasets.load_diabetes)}
NUMBERS |= {f"numbers {seed}": generated(seed, seed) for seed in range(4)}


@pytest.fixture(scope="module")
def weka():
    return dict(zip(CLASSES, run_weka(CLASSES.values()), strict=True))


@pytest.mark.parametrize("mode", J48_MODES)
@pytest.mark.parametrize("name", CLASSES)
def test_c45_equals_j48(weka, name, mode):
    (X, y), expected = CLASSES[name], weka[name]["j48"][mode]
    tree = sw.C45Classifier(**J48_MODES[mode]).fit(X, y)
    assert tree.get_n_leaves() == expected["leaves"]
    np.testing.assert_allclose(tree.predict_proba(X), expected["proba"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", NOMINAL)
def test_id3_equals_wekas_where_no_tie_decides(weka, name):
    check_id3(*NOMINAL[name], [line for line in weka[name]["id3"].splitlines() if " = " in line])


RULES = {"gini": "gini", "entropy": "information", "squared_error": "anova"}
DEPTH = 5
#: Uneven weights make ties rare. A cp under 0 keeps the splits that mend no error.
GROWN = [(name, criterion, -1) for name in COMPLETE for criterion in ("gini", "entropy")]
GROWN += [(name, "squared_error", -1) for name in NUMBERS]
PRUNED = [(name, "squared_error", cp) for name in NUMBERS for cp in (0.005, 0.02)]


def weighted(name):
    """The weights add up exactly. With others, rpart's entropy often misses the best cut."""
    X, y = (COMPLETE | NUMBERS)[name]
    return X, y, np.random.default_rng(0).integers(2**19, 2**21, len(y)) / 2**20


@pytest.fixture(scope="module")
def rpart():
    cases = GROWN + PRUNED
    jobs = [(*weighted(name), RULES[criterion], DEPTH, cp) for name, criterion, cp in cases]
    return dict(zip(cases, run_rpart(jobs), strict=True))


@pytest.mark.parametrize("case", GROWN + PRUNED, ids=lambda case: "-".join(map(str, case)))
def test_cart_parts_the_rows_as_rpart_does(rpart, case):
    name, criterion, cp = case
    X, y, weight = weighted(name)
    kind = sw.DecisionTreeRegressor if name in NUMBERS else sw.DecisionTreeClassifier
    # rpart's cp is alpha as a share of the root's impurity.
    alpha = cp * np.cov(y, aweights=weight, ddof=0).item() if cp > 0 else 0
    tree = kind(criterion=criterion, max_depth=DEPTH, ccp_alpha=alpha).fit(X, y, weight)
    ours, theirs = pd.factorize(tree.apply(X))[0], pd.factorize(rpart[case])[0]
    np.testing.assert_array_equal(ours, theirs)
