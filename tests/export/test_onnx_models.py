"""The inputs and outputs of an ONNX model, and pipelines through skl2onnx."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sapwood as sw

from oracles.engines import check_export, open_onnx

pytest.importorskip("onnx")


def signature(values):
    return [(value.name, value.type, value.shape) for value in values]


def test_named_columns_give_an_input_for_each_that_is_tested():
    X = pd.DataFrame({"plan": list("aabb"), "same": 1.0, "sapwood/x": [0, 1, 0, 1]})
    session = open_onnx(sw.export_onnx(sw.DecisionTreeClassifier().fit(X, list("wxyz"))))
    assert signature(session.get_inputs()) == [
        ("plan", "tensor(string)", ["rows", 1]),
        ("sapwood/x", "tensor(double)", ["rows", 1]),
    ]
    assert signature(session.get_outputs()) == [
        ("prediction", "tensor(string)", ["rows"]),
        ("probabilities", "tensor(double)", ["rows", 4]),
    ]


@pytest.mark.parametrize("kind", ["numbers", "codes", "text", "one leaf"])
def test_an_array_gives_the_one_input_x(kind):
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.normal(size=99), rng.integers(5, size=99)]), rng.normal(size=99)
    X[::7, 0] = np.nan
    if kind == "text":
        X = np.column_stack([X[:, 0].astype(object), rng.choice(list("abc"), 99).astype(object)])
    forest = sw.RandomForestRegressor(3, categorical_features=[1] if kind == "codes" else None)
    forest.fit(X, y * (kind != "one leaf"))
    given = X.astype(str).astype(object) if kind == "text" else X
    (prediction,) = open_onnx(sw.export_onnx(forest)).run(None, {"X": given})
    assert_array_equal(prediction, forest.predict(X))


@pytest.mark.filterwarnings("ignore:.*unseen")
def test_missing_values_through_two_tests_of_one_column_with_equal_leaves():
    """onnxruntime merges such tests, and then loses the way of NaN."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.choice([*"abcdef", None], 60)})
    for seed in range(10):
        tree = sw.ExtraTreeClassifier(categorical_split="one_vs_rest", random_state=seed)
        check_export(tree.fit(X, X.x.isin(rng.choice([*"abcdef"], 3)) ^ X.x.isna()), X, "onnx")


def test_more_trees_and_classes_than_one_group_holds_are_added_in_order():
    rng = np.random.default_rng(0)
    X = rng.random((300, 3))
    forest = sw.RandomForestClassifier(30, max_depth=5).fit(X, rng.integers(20, size=300))
    _, probabilities = open_onnx(sw.export_onnx(forest)).run(None, {"X": X})
    assert_array_equal(probabilities, forest.predict_proba(X))


def test_what_onnx_cannot_hold_is_refused_with_the_cause():
    tree = sw.DecisionTreeRegressor().fit({"prediction": [0, 1]}, [2, 3])
    with pytest.raises(ValueError, match="cannot be named 'prediction'"):
        sw.export_onnx(tree)
    assert sw.export_onnx(tree, feature_names=["old"]).graph.input[0].name == "old"
    with pytest.raises(ValueError, match="time_unit"):
        sw.export_onnx(tree, time_unit="h")
    with pytest.raises(ValueError, match="missing='fractional'"):
        sw.export_onnx(tree.set_params(missing="blend").fit([[0], [1]], [0, 1]))


def test_only_export_onnx_needs_onnx():
    script = """
import sys
sys.modules["onnx"] = None
import sapwood as sw
tree = sw.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
print(sw.export_sql(tree)[:6])
sw.export_onnx(tree)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "SELECT\n"
    assert "sapwood[onnx]" in done.stderr


@pytest.fixture
def to_onnx():
    # skl2onnx can lag behind a new scikit-learn.
    return pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx


@pytest.mark.parametrize("options", [{"zipmap": False}, None])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "model", [sw.RandomForestClassifier(5, random_state=0), sw.C45Classifier()], ids=repr
)
def test_a_pipeline_converts_with_nothing_registered(model, dtype, options, to_onnx):
    X, y = load_wine(return_X_y=True)
    X = X.astype(dtype)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, np.array(list("abc"))[y])
    session = open_onnx(to_onnx(pipeline, X[:1], options=options and {id(model): options}))
    labels, probabilities = session.run(None, {"X": X})
    scaled = pipeline[0].transform(X)
    if dtype == np.float32:  # There the scaler of ONNX rounds a quarter of the cells another way.
        (scaled,) = open_onnx(to_onnx(pipeline[0], X[:1])).run(None, {"X": X})
    assert_array_equal(labels, model.predict(scaled))
    assert_allclose(probabilities, model.predict_proba(scaled), atol=1e-6)
    assert probabilities.dtype == dtype


@pytest.mark.parametrize("encoded", [True, False])
def test_a_frame_goes_through_skl2onnx(encoded, to_onnx):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plan": rng.choice(list("abc"), 99), "age": rng.integers(90, size=99) * 1.0})
    X["plan"] = X.plan.astype(object)
    columns = [("plan", OneHotEncoder(sparse_output=False), ["plan"])]
    steps = [ColumnTransformer(columns, remainder="passthrough")] * encoded
    pipeline = make_pipeline(*steps, sw.RandomForestRegressor(3, random_state=0))
    pipeline.fit(X, rng.normal(size=99))
    (prediction,) = open_onnx(to_onnx(pipeline, X[:1])).run(None, {c: X[[c]].values for c in X})
    assert_allclose(prediction[:, 0], pipeline.predict(X), atol=1e-6)
