"""The estimators take pandas, polars and Arrow frames as they are, with every type of column."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import sapwood as sw

START = dt.datetime(2024, 3, 1, 12)
#: The value of each type of column at a step, which rises with the step and barely does so.
VALUES = {
    "float": lambda i: 1 + i * 2.0**-52,
    "integer": lambda i: i - 2,
    "wide": lambda i: 2**60 + i,
    "flag": lambda i: i >= 3,
    "text": lambda i: ["007", "7", "NA", "None", "é", "西瓜"][i],
    "date": lambda i: START.date() + dt.timedelta(i),
    "stamp": lambda i: START + dt.timedelta(microseconds=i),
    "zoned": lambda i: START.replace(second=i, tzinfo=dt.UTC),
    "time": lambda i: dt.time(23, 59, i),
    "span": lambda i: dt.timedelta(days=400, microseconds=i),
    "money": lambda i: Decimal(100 + i) / 100,
}
RANDOM = np.random.default_rng(0)
STEPS = {name: RANDOM.integers(-1, 6, 90).tolist() for name in VALUES}
COLUMNS = {name: [None if i < 0 else VALUES[name](i) for i in STEPS[name]] for name in VALUES}
NULLABLE = {"float": "Float64", "integer": "Int8", "wide": "Int64", "flag": "boolean"}
NULLABLE |= {"stamp": "M8[ns]", "zoned": "datetime64[us, UTC]", "span": "m8[us]"}


def in_pandas(text):
    return pd.DataFrame(COLUMNS, dtype=object).astype(NULLABLE | {"text": text})


def in_polars(text):
    return pl.DataFrame(COLUMNS, schema_overrides={"text": text})


FRAMES = {
    "pandas objects": pd.DataFrame(COLUMNS, dtype=object),
    "pandas category": in_pandas("category"),
    "pandas Python strings": in_pandas("string[python]"),
    "pandas Arrow strings": in_pandas("string[pyarrow]"),
    "pandas on Arrow": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": in_polars(pl.String),
    "polars category": in_polars(pl.Categorical),
    "polars enum": in_polars(pl.Enum(["unused", *map(VALUES["text"], range(5, -1, -1))])),
    "Arrow in chunks": pa.Table.from_batches(pa.table(COLUMNS).to_batches(40)),
    "Arrow dictionary": pa.table(COLUMNS | {"text": pa.array(COLUMNS["text"]).dictionary_encode()}),
}
TREES = [sw.DecisionTreeClassifier, sw.DecisionTreeRegressor, sw.ID3Classifier, sw.C45Classifier]
FORESTS = [sw.RandomForestClassifier, sw.RandomForestRegressor]
FORESTS += [sw.ExtraTreesClassifier, sw.ExtraTreesRegressor]
MODELS = [kind(random_state=0) for kind in TREES] + [kind(5, random_state=0) for kind in FORESTS]


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_each_type_of_column_can_decide(frame):
    for name, steps in STEPS.items():
        y = np.array(steps) >= 3
        tree = sw.DecisionTreeClassifier().fit(frame, y)
        assert tree.get_n_leaves() == 2
        assert tree.feature_names_in_[tree.feature_importances_.argmax()] == name
        assert_array_equal(tree.predict(frame), y)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_library_of_a_frame_changes_nothing(model, tmp_path):
    y = np.sum(list(STEPS.values()), axis=0) % 3
    clone(model).fit(COLUMNS, y).save(tmp_path / "model")
    loaded = sw.load(tmp_path / "model")
    expected = output(loaded, COLUMNS)
    assert len(np.unique(expected, axis=0)) > 2
    for name, frame in FRAMES.items():
        assert_array_equal(output(loaded, frame), expected, name)
        assert_array_equal(output(clone(model).fit(frame, y), COLUMNS), expected, name)
        for i in range(3):
            assert_array_equal(output(loaded, frame[i : i + 1])[0], expected[i], name)
    row = {name: COLUMNS[name][0] for name in reversed(COLUMNS)}
    assert_array_equal(output(loaded, row)[0], expected[0])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_unseen_category_goes_with_the_missing_values(make):
    tree = sw.DecisionTreeClassifier().fit(make({"g": ["a", "a", "a", "b", None]}), [0, 0, 0, 1, 1])
    assert tree.predict(make({"g": ["z", "a", None, "A"]})).tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_name_is_never_a_pattern(make):
    frame = make({"*": ["a", "a", "b", "b"], "^.*$": [1, 2, 1, 2], "c": [True, None, True, None]})
    tree = sw.DecisionTreeRegressor().fit(frame, [1, 2, 3, 4])
    assert tree.predict(frame).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_identifier_changes_no_prediction(make):
    columns = {name: COLUMNS[name] for name in ("integer", "text")}
    y, forest = np.array(STEPS["text"]) % 2, sw.RandomForestClassifier(5, random_state=0)
    expected = forest.fit(make(columns), y).predict_proba(make(columns))
    with pytest.warns(UserWarning, match="'key' was left out"):
        forest.fit(make({"key": [f"k{i}" for i in range(90)]} | columns), y)
    assert_array_equal(forest.predict_proba(make(columns)), expected)


def test_many_objects_keep_their_own_categories():
    """More categories than the cache of recent objects holds, as shared objects and as equal
    ones."""
    categories = np.array([f"category {i}" for i in range(2000)], object)
    y = np.tile(np.arange(2000), 3)
    shared = pd.DataFrame({"g": categories[y]}, dtype=object)
    copies = pd.DataFrame({"g": [f"category {i}" for i in y]}, dtype=object)
    tree = sw.DecisionTreeRegressor().fit(shared, y)
    assert_array_equal(tree.predict(copies), y)


@pytest.mark.parametrize(
    "categories", [[0, 2, 1], [0, 2, 0.5], [-1, 2, 0], [0, 2, 1e9], [0, 2, np.nan]]
)
def test_numbers_as_declared_categories(categories):
    X, y = np.tile(categories, 3)[:, None], [0, 0, 1] * 3
    tree = sw.DecisionTreeClassifier(categorical_features=[0]).fit(X, y)
    assert tree.get_n_leaves() == 2
    assert tree.predict(X).tolist() == y
