"""Bad input gets an error that names the cause, and leaves the estimator as it was."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array, csr_array
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import sapwood as sw

ESTIMATORS = [getattr(sw, n) for n in sw.__all__ if n.endswith(("Classifier", "Regressor"))]
X = pd.DataFrame({"age": [1.0, 2, 3, 4, 5, 6], "town": list("ababab")})
y = np.array([0, 0, 0, 1, 1, 1])
INFINITE = X.assign(age=[1, 2, np.inf, 4, 5, 6])

BAD_FITS = {
    "no rows": ({"X": X[:0], "y": y[:0]}, "no rows|0 sample"),
    "no columns": ({"X": np.empty((6, 0))}, "0 feature"),
    "one axis": ({"X": y}, "[Rr]eshape"),
    "three axes": ({"X": np.ones((6, 2, 2))}, r"\(6, 2, 2\)"),
    "infinity": ({"X": INFINITE}, "infinity in row 2 of column 'age'"),
    "infinity without weight": ({"X": INFINITE, "sample_weight": y}, "infinity in row 2"),
    "short y": ({"y": y[:5]}, "X has 6 rows, but y has 5"),
    "empty y": ({"y": []}, "X has 6 rows, but y has 0"),
    "short y, weights": ({"y": y[:5], "sample_weight": y[:5]}, "X has 6 rows, but y has 5"),
    "short y, dict": (
        {"X": X.to_dict("list"), "y": y[:5], "sample_weight": y[:5]},
        "X has 6 rows, but y has 5",
    ),
    "no y": ({"y": None}, "y is None"),
    "y a name": ({"y": "age"}, "Take the column .age. out of X"),
    "y of three axes": ({"y": np.ones((6, 2, 2))}, r"\(6, 2, 2\)"),
    "sparse y": ({"y": csr_array(y[:, None])}, "y is sparse"),
    "NaN in y": ({"y": [0, 1, np.nan, 0, 1, 0]}, "missing value .* row 2"),
    "NaN beside text": ({"y": ["0", "1", np.nan, "0", "1", "0"]}, "missing value .* row 2"),
    "None in y": ({"y": [0, 1, None, 0, 1, 0]}, "missing value .* row 2"),
    "NA in y": ({"y": pd.Series([0, 1, None, 0, 1, 0], dtype="boolean")}, "missing value .* row 2"),
    "null in y": ({"y": pl.Series([0, 1, None, 0, 1, 0])}, "missing value .* row 2"),
    "masked y": ({"y": np.ma.array(y, mask=[0, 0, 1, 0, 0, 0])}, "missing value .* row 2"),
    "infinite y": ({"y": [0, 1, np.inf, 0, 1, 0]}, "y contains infinity in row 2"),
    "negative weight": ({"sample_weight": [1, 1, -1, 1, 1, 1]}, "is -1.0 in row 2"),
    "NaN weight": ({"sample_weight": [1, 1, np.nan, 1, 1, 1]}, "is nan in row 2"),
    "no weight": ({"sample_weight": y * 0}, "weight of zero"),
    "short weights": ({"sample_weight": [1, 2]}, r"sample_weight has shape \(2,\)"),
    "text weights": ({"sample_weight": list("abcdef")}, "sample_weight must hold numbers"),
    "X_val alone": ({"X_val": X}, "both X_val and y_val"),
    "idle X_val": ({"X_val": X, "y_val": y}, "serve only pruning="),
}


@pytest.mark.parametrize("case", BAD_FITS)
def test_a_failed_fit_names_the_cause_and_changes_nothing(case):
    arguments, message = BAD_FITS[case]
    for cls in ESTIMATORS:
        if "X_val" in arguments and "pruning" not in cls().get_params():
            continue  # Its `fit` has no such argument.
        for model in (cls(), cls().fit(X, y)):
            before = dict(vars(model))
            with pytest.raises(ValueError, match=message):
                model.fit(**{"X": X, "y": y} | arguments)
            assert vars(model).keys() == before.keys()
            assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_parameter_is_checked(cls):
    for name in cls().get_params():
        for value in ("nonsense", float("nan"), *([0] if name == "n_jobs" else [-2])):
            with pytest.raises(ValueError, match=f"'{name}' parameter of {cls.__name__} must"):
                cls(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (sw.DecisionTreeClassifier(), y + 0.5, "continuous.*Use a regressor"),
        (sw.DecisionTreeClassifier(), [0, 1, "a", 0, 1, 0], "int and str"),
        (sw.DecisionTreeClassifier(class_weight={0: 1, 7: 2}), y, "names 7"),
        (sw.DecisionTreeClassifier(class_weight={0: -1}), y, "class_weight must be finite"),
        (sw.DecisionTreeClassifier(class_weight={0: "a"}), y, "class_weight must be finite"),
        (sw.DecisionTreeClassifier(class_weight={0: 1}), np.c_[y, y], "each of the 2 outputs"),
        (sw.DecisionTreeClassifier(class_weight={0: 0, 1: 0}), y, "weight of zero"),
        (sw.DecisionTreeClassifier(categorical_features=["twon"]), y, "Did you mean 'town'"),
        (sw.DecisionTreeClassifier(pruning="pre", validation_fraction=0.01), y, "holds out none"),
        (sw.DecisionTreeClassifier(random_state=2**32), y, "'random_state' parameter"),
        (sw.DecisionTreeRegressor(), list("abcdef"), "use a classifier"),
        (sw.DecisionTreeRegressor(), y * 1e200, "Scale it"),
        (sw.DecisionTreeRegressor(), y.astype("M8[D]"), "y holds times"),
        (sw.DecisionTreeRegressor(criterion="poisson"), y - 1, "no negative value"),
        (sw.DecisionTreeRegressor(pruning="pessimistic"), y, "needs classes"),
        (sw.DecisionTreeRegressor(monotonic_cst=[1]), y, "each of the 2 columns"),
        (sw.ExtraTreesClassifier(oob_score=True), y, "Set bootstrap=True"),
        (sw.ExtraTreesClassifier(ccp_alpha="oob"), y, "Set bootstrap=True"),
        (sw.ExtraTreesClassifier(max_samples=7), y, "7 of 6 rows"),
        (sw.RandomForestRegressor(bootstrap="balanced"), y, "needs a classifier"),
    ],
)
def test_parameters_that_do_not_suit_the_data(model, target, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, target)


@pytest.mark.parametrize(
    "name", ["max_depth", "max_leaf_nodes", "max_features", "min_samples_leaf", "min_samples_split"]
)
def test_a_huge_limit_means_what_a_large_one_does(name):
    huge, large = (sw.DecisionTreeRegressor(**{name: n}).fit(X, y) for n in (10**30, 100))
    assert_array_equal(huge.predict(X), large.predict(X))


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_way_to_predict_checks_its_input(cls):
    model = cls().fit(X, y)
    methods = ["predict", "apply", "decision_path", "shap_values"]
    for method in methods + ["predict_proba", "predict_log_proba"] * is_classifier(model):
        with pytest.raises(NotFittedError):
            getattr(clone(model), method)(X)
        for rows, message in [
            (X[["town"]], "lacks columns.*'age'"),
            ({"aeg": 1, "town": "a"}, "Did you mean 'aeg'"),
            (np.ones((2, 3)), "3 features"),
            (INFINITE, "infinity in row 2 of column 'age'"),
            (X[:0], "no rows|0 sample"),
        ]:
            with pytest.raises(ValueError, match=message):
                getattr(model, method)(rows)


def test_limits_are_refused_before_memory_is_spent():
    tall, labels = np.broadcast_to(0.0, (2**31, 1)), np.broadcast_to(0, 2**31)
    with pytest.raises(ValueError, match="2147483648 rows, and the limit is 2147483646"):
        sw.RandomForestClassifier().fit(tall, labels)
    with pytest.raises(ValueError, match="268435456 columns, and the limit is 268435455"):
        sw.RandomForestClassifier().fit(coo_array((6, 2**28)), y)
    # X is never looked at: the target is read first.
    with pytest.raises(ValueError, match="65536 classes, and the limit is 65535"):
        sw.RandomForestClassifier().fit(None, np.arange(2**16).astype(str))
    with pytest.raises(ValueError, match=r"continuous\. y has 5000 distinct numbers"):
        sw.RandomForestClassifier().fit(None, np.arange(5000))
