"""The predictor against a naive walk, and results that threads must not change."""

import numpy as np
import pytest
from scipy import sparse

import sapwood as sw
from sapwood._model.nodes import expand

from oracles.naive_walk import naive_walk
from oracles.random_tables import CRITERIA, random_table, seeded, tree_bytes

LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "unaligned": lambda X: np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "in records": lambda X: np.rec.fromarrays([X, X > 0], names="x,flag").view(np.ndarray)["x"],
    "float64": lambda X: X.astype("f8"),
    "lists": lambda X: X.tolist(),
}


def walk_every_tree(estimator, X):
    model = estimator._fitted
    matrix = model.schema.encode(X).astype(float)
    walks = [naive_walk(expand(t, model.target), matrix, model.missing) for t in model.trees]
    return map(np.array, zip(*walks, strict=True))


def values_of(estimator, X):
    values = getattr(estimator, "predict_proba", estimator.predict)(X)
    return np.hstack(values) if isinstance(values, list) else values.reshape(len(values), -1)


@pytest.mark.parametrize("missing", ["learn", "fractional", "blend"])
@pytest.mark.parametrize("shape", ["subset", "multiway", "one_vs_rest"])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_categories_missing_values_and_unseen_categories(criterion, shape, missing):
    for rng in seeded(3):
        table = random_table(rng, criterion, 200, 3, [5, 90], 0.15, rng.choice([1, 1, 2]))
        forest = table.fit(
            "RandomForest", n_estimators=2, categorical_split=shape, missing=missing, max_depth=6
        )
        X = random_table(rng, criterion, 300, 3, [6, 100], 0.2).X
        values, leaves = walk_every_tree(forest, X)
        np.testing.assert_allclose(values_of(forest, X), values.mean(axis=0), atol=1e-12)
        np.testing.assert_array_equal(forest.apply(X), leaves.T)


@pytest.mark.parametrize("missing_share", [0, 0.2])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_layout_fits_and_predicts_the_same(dtype, missing_share):
    table = random_table(np.random.default_rng(0), "gini", 600, 5, missing_share=missing_share)
    X = table.X = table.X.astype(dtype)
    forest = table.fit("RandomForest", n_estimators=3)
    values, _ = walk_every_tree(forest, X)
    for name, lay_out in (LAYOUTS | {"csr": sparse.csr_array, "csc": sparse.csc_matrix}).items():
        table.X = lay_out(X)
        np.testing.assert_allclose(values_of(forest, table.X), values.mean(axis=0), err_msg=name)
        assert tree_bytes(table.fit("RandomForest", n_estimators=3)) == tree_bytes(forest), name


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7, 8, 9, 255, 256, 257, 513, 30_000])
def test_a_row_does_not_depend_on_the_rows_beside_it(n_rows):
    rng = np.random.default_rng(n_rows)
    table = random_table(rng, "squared_error", 100, 6, missing_share=0.02)
    forest, rows = table.fit("ExtraTrees", n_estimators=3), rng.integers(100, size=n_rows)
    np.testing.assert_array_equal(forest.predict(table.X[rows]), forest.predict(table.X)[rows])


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("criterion", ["entropy", "poisson"])
def test_out_of_bag_values_come_from_the_trees_that_left_the_row_out(criterion, form, missing):
    table = random_table(np.random.default_rng(1), criterion, 700, 4, missing_share=0.1)
    X, table.X = table.X, form(table.X)
    forest = table.fit("RandomForest", n_estimators=4, max_depth=5, oob_score=True, missing=missing)
    values, _ = walk_every_tree(forest, X)
    for tree_values, drawn in zip(values, forest.estimators_samples_, strict=True):
        tree_values[drawn] = np.nan
    with pytest.warns(RuntimeWarning, match="empty slice"):
        expected = np.nanmean(values, axis=0)
    found = forest.oob_decision_function_ if criterion == "entropy" else forest.oob_prediction_
    np.testing.assert_allclose(found, expected.squeeze(), atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("RandomForest", {"n_estimators": 5, "oob_score": True, "max_depth": 7}),
        ("ExtraTrees", {"n_estimators": 5, "missing": "fractional", "max_depth": 5}),
        ("DecisionTree", {}),
        ("DecisionTree", {"max_features": 3, "categorical_split": "multiway"}),
        ("DecisionTree", {"splitter": "random", "min_samples_leaf": 3}),
    ],
)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_threads_change_no_bit(criterion, kind, parameters, monkeypatch):
    monkeypatch.setattr("sapwood._model.prediction.STEPS_PER_THREAD", 1)
    table = random_table(np.random.default_rng(2), criterion, 4400, 10, [7, 80], missing_share=0.05)
    if criterion == "absolute_error":
        parameters = parameters | {"max_depth": 4, "max_features": 3}
    one, three = (table.fit(kind, n_jobs=n_jobs, **parameters) for n_jobs in (1, 3))
    assert tree_bytes(one) == tree_bytes(three)
    X = np.tile(table.X, (5, 1))
    np.testing.assert_array_equal(values_of(one, X), values_of(three, X))
    assert getattr(one, "oob_score_", None) == getattr(three, "oob_score_", None)


@pytest.mark.parametrize("forest", [sw.RandomForestClassifier, sw.RandomForestRegressor])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_rows_in_many_trees_get_the_bits_of_a_batch(forest, dtype):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(300), rng.integers(5, size=300), rng.integers(99, size=300)])
    X[rng.random(X.shape) < 0.1] = np.nan
    X, y = X.astype(dtype), rng.integers(3, size=300)
    model = forest(300, max_depth=6, categorical_features=[1, 2], random_state=0).fit(X, y)
    predict = getattr(model, "predict_proba", model.predict)
    whole = predict(X)
    for start, size in enumerate([1, 2, 3, 4, 5] * 4):
        assert np.array_equal(predict(X[start : start + size]), whole[start : start + size])


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_rows_leave_nothing_behind_for_the_next(missing, dtype, monkeypatch):
    monkeypatch.setattr("sapwood._model.prediction.STEPS_PER_THREAD", 1)
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 2, np.nan], (1000, 12), p=[0.7, 0.15, 0.14, 0.01]).astype(dtype)
    forest = sw.RandomForestRegressor(3, max_depth=8, missing=missing, n_jobs=3, random_state=0)
    forest.fit(X, rng.random(len(X)))
    assert np.array_equal(forest.predict(sparse.csr_array(X)), forest.predict(X))
