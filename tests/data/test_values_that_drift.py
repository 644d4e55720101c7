"""Values that change their form between `fit` and `predict`: the same answer, or a reason."""

import datetime as dt
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

import sapwood as sw
from sapwood._data.schema import Column, Schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
every_frame = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
nan = np.nan


def test_bins_match_alone_and_beside_a_missing_value():
    a, b = np.random.default_rng(0).uniform(0, 30, (2, 60))
    X = pd.DataFrame({"a": pd.cut(a, [0, 10, 20, 30]), "b": pd.cut(b, [0, 7.5, 15, 30])})
    y = (a > 10) ^ (b > 15)
    tree = sw.DecisionTreeClassifier().fit(X, y)
    assert_array_equal([tree.predict(X.iloc[[i]])[0] for i in range(60)], y)
    assert_array_equal(tree.predict(X.reindex(range(61)).to_numpy())[:60], y)
    assert_array_equal(tree.predict(pl.DataFrame(X.astype(str).to_dict("list"))), y)


def test_bins_of_times_match_in_any_zone():
    bins = pd.interval_range(pd.Timestamp("2024-01-01", tz="UTC"), periods=3)
    schema, matrix = Schema.learn({"t": bins})
    edges = bins.left.tz_convert("Asia/Tokyo"), bins.right.tz_convert("Asia/Tokyo")
    assert_array_equal(schema.encode({"t": pd.IntervalIndex.from_arrays(*edges)}), matrix)


@pytest.mark.parametrize("stored", [("(0, 10]", "(10, 20]"), ("(0.0, 10.0]", "(10.0, 20.0]")])
def test_the_spellings_of_format_version_1_still_match(stored):
    columns = [
        {"name": "bin", "kind": "category", "levels": list(stored)},
        {"name": "quarter", "kind": "category", "levels": ["2024Q1", "2024Q2"]},
    ]
    schema = Schema.from_json({"named": True, "columns": columns})
    quarters = pd.PeriodIndex(["2024Q2", "2024Q1", "2024Q3"], freq="Q")
    X = pd.DataFrame({"bin": pd.cut([15, 5, 25], [0, 10, 20, 30]), "quarter": quarters})
    for given in X, X.astype(object), X.astype(str), X.astype("category"):
        assert_array_equal(schema.encode(given), [[1, 1], [0, 0], [nan, nan]])
        assert_array_equal(schema.encode(given[:1]), [[1, 1]])
    assert schema.extend(X[:2], None) == schema


@pytest.mark.parametrize("types", [("f4", "f8"), ("f8", "f4")])
def test_a_decimal_is_one_category_at_any_width(types):
    schema, _ = Schema.learn(np.array([[0.1], [0.2]], types[0]), [0])
    assert_array_equal(schema.encode(np.array([[0.2], [0.1], [0.3]], types[1])), [[1], [0], [nan]])


@pytest.mark.parametrize("dtype", ["float", "object", "Int8", "M8[s]", "string", "category"])
def test_a_column_that_was_empty_takes_anything(dtype):
    X = pd.DataFrame({"x": [0, 1], "note": pd.Series([None, None], dtype=dtype)})
    tree = pickle.loads(pickle.dumps(sw.DecisionTreeClassifier().fit(X, [0, 1])))
    for note in "text", 1.5, dt.date(2024, 1, 1):
        assert tree.predict(X.assign(note=note)).tolist() == [0, 1]
        assert tree.predict({"x": 1, "note": note}) == 1


def test_class_weight_names_a_date_in_any_type():
    y = np.array(["2024-01-01", "2024-01-02"], "M8[ns]")
    tree = sw.DecisionTreeClassifier(class_weight={dt.date(2024, 1, 2): 3}).fit([[0], [0]], y)
    assert tree.predict_proba([[0]]).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("freq", ["Y", "Q-MAR", "M", "W", "D", "h", "ms"])
def test_periods_are_in_order(freq):
    periods = pd.period_range("2024-01-01", periods=7, freq=freq)
    tree = sw.DecisionTreeClassifier().fit(pd.DataFrame({"p": periods[:6]}), [0, 0, 0, 0, 1, 1])
    for given in periods, periods.start_time:
        assert tree.predict({"p": given}).tolist() == [0, 0, 0, 0, 1, 1, 1]
    if freq == "M":
        assert tree.predict({"p": ["2024-04", "2024-07"]}).tolist() == [0, 1]


def test_arrow_dictionaries_may_outgrow_their_indices():
    def part(first):
        names = pd.Categorical([f"n{first + i % 100}" for i in range(200)])
        return pa.table(pd.DataFrame({"g": names}))

    X, y = pa.concat_tables([part(0), part(100)]), np.repeat([0, 1], 200)
    assert_array_equal(sw.DecisionTreeClassifier().fit(X, y).predict(X), y)
    assert len(sw.DecisionTreeClassifier().fit(y[:, None], X["g"]).classes_) == 200


def test_one_row_may_hold_any_date_that_a_batch_may():
    far = np.array(["2024-01-01", "9999-12-31", "12000-01-01"], "M8[ms]")
    near = np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "M8[ns]")
    X = pd.DataFrame({"far": far, "near": near})
    zoned = pl.from_pandas(X).with_columns(pl.all().dt.convert_time_zone("Asia/Tokyo"))
    for table in X, pl.from_pandas(X), pa.table(X), zoned, zoned.to_arrow():
        schema, matrix = Schema.learn(table)
        for i in range(3):
            assert_array_equal(schema.encode(table[i : i + 1]), matrix[i : i + 1])


@every_frame
@pytest.mark.parametrize("categorical", [None, ["at"]])
def test_times_need_a_zone_if_they_had_one(frame, categorical):
    naive = [dt.datetime(2024, 1, 1, hour) for hour in range(4)]
    zoned = [time.replace(tzinfo=dt.UTC) for time in naive]
    tree = sw.DecisionTreeClassifier(categorical_features=categorical)
    tree.fit(frame({"at": zoned}), [0, 0, 1, 1])
    for given in naive, naive[:1]:
        with pytest.raises(ValueError, match="'at' held times with a time zone"):
            tree.predict(frame({"at": given}))
    assert tree.predict(frame({"at": [None, None]})).shape == (2,)


def test_times_may_not_gain_a_zone_or_have_one_in_some_rows():
    tree = sw.DecisionTreeClassifier().fit({"at": ["2024-01-01 09:00", "2024-01-01 11:00"]}, [0, 1])
    with pytest.raises(ValueError, match="'at' held times without a time zone"):
        tree.predict({"at": "2024-01-01 11:00+02:00"})
    with pytest.raises(ValueError, match="'at' mixes times with a time zone and times without"):
        tree.fit({"at": ["2024-01-01 09:00", "2024-01-01 11:00Z"]}, [0, 1])


def test_times_of_day_with_a_zone_are_taken_by_a_model_of_format_version_1():
    column = Column("at", "time")
    noon = dt.time(13, tzinfo=dt.timezone(dt.timedelta(hours=1)))
    assert Schema((column,), True).encode({"at": noon}) == 12 * 3600e9
    with pytest.raises(ValueError, match="'at' held times with a time zone"):
        Schema((replace(column, zoned=True),), True).encode({"at": dt.time(12)})


@every_frame
@pytest.mark.parametrize("numbers", [range(1500), range(20_000, 21_500), range(1950, 2020)])
def test_integers_as_text_draw_a_warning(frame, numbers):
    X = frame({"n": [str(n) for n in numbers] * 2})
    advice = "'n' .* as text. Convert it, or name it in categorical_f"
    with pytest.warns(UserWarning, match=advice) as caught:
        sw.DecisionTreeRegressor(max_depth=1).fit(X, [*numbers] * 2)
    assert [warning.filename for warning in caught] == [__file__]


@every_frame
def test_mostly_unseen_values_draw_a_warning_where_they_matter(frame):
    plans, notes = ["basic", "pro"] * 10, ["a"] * 19 + ["b"]
    tree = sw.DecisionTreeClassifier().fit(frame({"plan": plans, "note": notes}), [0, 1] * 10)

    def predict(plans):
        tree.predict(frame({"plan": plans, "note": ["new"] * len(plans)}))

    with pytest.warns(sw.UnseenCategoryWarning, match="'plan': 75% .* 'gold'") as caught:
        predict(["gold"] * 9 + ["pro"] * 3 + [None] * 30)
    assert [warning.filename for warning in caught] == [__file__]
    for few in ["PRO"], ["PRO", "PRO", "basic"]:
        with pytest.warns(sw.UnseenCategoryWarning, match="'PRO', and training had 'pro'"):
            predict(few)
    predict(["gold"])
    predict(["gold"] * 10 + ["pro"] * 10 + [None] * 30)


def test_booleans_as_objects_are_scored():
    X = np.arange(40)[:, None] % 2
    y = pd.Series([False, True] * 20 + [nan]).dropna()
    assert y.dtype == object
    assert cross_val_score(sw.DecisionTreeClassifier(), X, y).tolist() == [1] * 5


@pytest.mark.parametrize(
    ("y", "message"),
    [(["0", "1"], "another type"), ([0.5, 1], "continuous"), ([0], "X has 2 rows, but y has 1")],
)
def test_a_target_that_cannot_be_right_is_not_scored(y, message):
    with pytest.raises(ValueError, match=message):
        sw.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).score([[0], [1]], y)


COLUMNS = {"x": np.arange(30) % 7, "t": np.array(["a", "b", "b"] * 10)}
NAMED_TARGETS = [pd.DataFrame(COLUMNS)[["t"]], pl.DataFrame(COLUMNS).select("t")]
NAMED_TARGETS += [pa.table(COLUMNS).select(["t"]), pa.table(COLUMNS)["t"]]


@every_frame
@pytest.mark.parametrize("y", [*NAMED_TARGETS, COLUMNS["t"], COLUMNS["t"].tolist()])
def test_a_target_left_in_the_table_is_found_in_any_container(frame, y):
    with pytest.raises(ValueError, match="X holds the target 't'"):
        sw.compare(frame(COLUMNS), y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        sw.DecisionTreeClassifier().fit(frame(COLUMNS), y)
    assert len(caught) == (not isinstance(y, np.ndarray | list))
