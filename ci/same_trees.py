"""Check that two builds, processors or systems grow the same trees, bit for bit.

python ci/same_trees.py write FILE     fit many kinds of model, and keep their arrays
python ci/same_trees.py compare FILE   fit them again, with every scan that this processor runs
"""

import sys
from itertools import product

import numpy as np
from sklearn.base import clone, is_classifier

import sapwood as sw
from sapwood._core import builds

N_ROWS = 1500
CATEGORICAL = [9, 10]


def make_table():
    """From uniform draws and arithmetic, as exp() and the like differ between systems."""
    rng = np.random.default_rng(0)
    u = rng.random((12, N_ROWS))
    columns = [
        u[0],
        u[1] - 0.5,
        u[2].round(2),  # decimals, whose thresholds are decimals too
        (u[3] * 9).round() - 4,
        1 / (u[4] * u[4]),  # a heavy tail
        (u[5] - 0.5) * 1e30,  # too large for any integer
        u[6] * 1e-30,
        np.where(u[7] < 0.8, 0, u[7]),
        np.floor(u[3] * 3),  # its cuts tie with those of another column
        np.floor(u[8] * 5),
        np.floor(u[9] * 200),  # more categories than a signed byte holds
    ]
    X = np.column_stack(columns)
    y = 2 * u[0] * u[1] + u[2] + u[3] * (u[4] < 0.5) + X[:, 9] % 2 + X[:, 10] % 3 / 4 + u[10]
    X[(rng.random(X.shape) < 0.1) & (np.arange(len(columns)) % 3 == 1)] = np.nan
    return X, y, u[11]


def estimators():
    criteria = {
        "Classifier": ["gini", "entropy"],
        "Regressor": ["squared_error", "poisson", "absolute_error"],
    }
    for task, names in criteria.items():
        tree, forest, extra = (
            getattr(sw, kind + task) for kind in ("DecisionTree", "RandomForest", "ExtraTrees")
        )
        for criterion in names:
            yield tree(criterion=criterion)
            yield tree(criterion=criterion, missing="fractional", max_leaf_nodes=40)
            yield forest(3, criterion=criterion, max_features="sqrt", min_samples_leaf=3)
            yield extra(2, criterion=criterion, n_jobs=2)
        yield forest(4, max_samples=0.7, n_jobs=2)
        yield tree(ccp_alpha="cv")
        yield tree(pruning="reduced_error")
    yield sw.DecisionTreeRegressor(monotonic_cst=[1, 0, -1] + [0] * 8)
    yield sw.DecisionTreeClassifier(criterion="entropy", ccp_alpha="cv")
    yield sw.RandomForestClassifier(3, bootstrap="balanced")
    yield sw.ID3Classifier(max_depth=4)
    yield sw.C45Classifier()


def fit_all():
    """Each model's trees and predictions, as bytes under a name."""
    X, y, uneven = make_table()
    tables = {
        "two classes": (X, y > 2.5, None),
        "weights and more classes": (X.astype(np.float32), y.astype(int), uneven),
    }
    arrays = {}
    for estimator, (table, (X, labels, weight)) in product(estimators(), tables.items()):
        name = f"{' '.join(repr(estimator).split())} on {table}"
        estimator = clone(estimator).set_params(categorical_features=CATEGORICAL, random_state=0)
        estimator.fit(X, labels if is_classifier(estimator) else y, weight)
        for number, tree in enumerate(estimator._fitted.trees):
            arrays |= {f"{name}: tree {number}, {part}": a for part, a in tree._asdict().items()}
        predict = getattr(estimator, "predict_proba", estimator.predict)
        arrays[f"{name}: predictions"] = predict(X)
    return {name: np.frombuffer(array.tobytes(), np.uint8) for name, array in arrays.items()}


def are_same(name, found, expected):
    """A Poisson impurity holds logarithms, whose last bit differs between C libraries."""
    if name not in found or name not in expected or found[name].shape != expected[name].shape:
        return False
    if "poisson" in name and name.endswith("leaf_impurity"):
        return np.allclose(found[name].view(float), expected[name].view(float), 1e-13, 1e-13)
    return np.array_equal(found[name], expected[name])


def compare(expected):
    for build in builds.BUILDS:
        builds.CHOSEN = build
        found = fit_all()
        names = sorted(found.keys() | expected.keys())
        if different := [name for name in names if not are_same(name, found, expected)]:
            sys.exit("\n".join([f"With scan{build}, these differ:", *different]))
        n_trees = sum(name.endswith("nodes") for name in names)
        print(f"With scan{build}, all {n_trees} trees and their predictions are the same.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", path]:
            np.savez(path, **fit_all())
        case ["compare", path]:
            compare(dict(np.load(path)))
        case _:
            sys.exit(__doc__)
