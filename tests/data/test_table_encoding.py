"""Every kind of input gives the same floats, and a row's floats depend on that row alone."""

import datetime as dt
import json
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sapwood._data.schema import Schema

nan = np.nan
NOON = dt.datetime(2024, 3, 1, 12)
COLUMNS = {
    "float": [0.1, None, 2.5, -1.0],
    "int": [3, 1, None, 2],
    "wide": [2**60 + 1, None, 2**60 + 2, 2**60],
    "flag": [True, False, None, True],
    "text": ["é", None, "Z", "a"],
    "date": [dt.date(2024, 1, 2), dt.date(1969, 12, 31), None, dt.date(2024, 1, 1)],
    "stamp": [NOON, NOON.replace(microsecond=1), NOON.replace(second=1), None],
    "time": [None, dt.time(23, 59), dt.time(0, 0, 1), dt.time(8, 30)],
    "span": [dt.timedelta(days=2), dt.timedelta(seconds=-90), dt.timedelta(0), None],
    "money": [Decimal("1.25"), None, Decimal("2.00"), Decimal("0.50")],
}
KINDS = "number number number boolean category date datetime time duration number"
PRINTED = {
    "float": ["0.1", "missing", "2.5", "-1"],
    "int": ["3", "1", "missing", "2"],
    "wide": [str(2**60 + 1), "missing", str(2**60 + 2), str(2**60)],
    "flag": ["True", "False", "missing", "True"],
    "text": ["é", "missing", "Z", "a"],
    "date": ["2024-01-02", "1969-12-31", "missing", "2024-01-01"],
    "stamp": [
        "2024-03-01 12:00:00",
        "2024-03-01 12:00:00.000001",
        "2024-03-01 12:00:01",
        "missing",
    ],
    "time": ["missing", "23:59:00", "00:00:01", "08:30:00"],
    "span": ["2 days 00:00:00", "-00:01:30", "00:00:00", "missing"],
    "money": ["1.25", "missing", "2", "0.5"],
}
NULLABLE = {"float": "Float64", "int": "Int8", "wide": "UInt64", "flag": "boolean"}
NULLABLE |= {"text": "string", "stamp": "M8[ns]", "span": "m8[ms]"}
CONTAINERS = {
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas nullable": lambda c: pd.DataFrame(c, dtype=object).astype(NULLABLE),
    "pandas on arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "columns": dict,
    "records": lambda c: pl.DataFrame(c).to_dicts(),
    "lists": lambda c: [list(row) for row in zip(*c.values(), strict=True)],
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_values_come_back_as_they_were_written(container):
    schema, matrix = Schema.learn(container(COLUMNS))
    assert [column.kind for column in schema.columns] == KINDS.split()
    for column, values, expected in zip(schema.columns, matrix.T, PRINTED.values(), strict=True):
        assert [column.format(x) for x in values] == expected
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_a_row_is_encoded_alike_in_any_container_and_company(container):
    schema, matrix = Schema.learn(pl.DataFrame(COLUMNS))
    for rows in [0, 1, 2, 3], [0], [1], [2], [3], [1, 1], [2, 2], [3, 3], [0, 0]:
        part = {name: [values[i] for i in rows] for name, values in COLUMNS.items()}
        assert_array_equal(schema.encode(container(part)), matrix[rows])
    assert_array_equal(schema.encode({n: v[2] for n, v in COLUMNS.items()}), matrix[[2]])


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float32, pl.Int8, pl.Date, pl.Boolean])
def test_an_empty_column_of_any_type_is_missing_values(dtype):
    schema, _ = Schema.learn(COLUMNS)
    empty = pl.DataFrame({name: pl.Series([None, None], dtype=dtype) for name in COLUMNS})
    assert np.isnan(schema.encode(empty)).all()
    assert np.isnan(schema.encode(empty.to_pandas())).all()


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "i4", "u8", "f2", ">f4", ">f8", "g", "O"])
def test_arrays_of_any_type_and_layout(dtype):
    X = np.array([[0, 1, 1], [1, 0, 2**11 - 1]]).astype(dtype)[::-1, ::2]
    schema, matrix = Schema.learn(X)
    assert matrix.dtype in (np.float32, np.float64)
    assert_array_equal(matrix, X.astype(float))
    assert_array_equal(schema.encode(X), matrix)


def test_floats_pass_through_unless_they_are_unaligned():
    X = np.arange(6.0).reshape(3, 2)
    schema, matrix = Schema.learn(X)
    assert matrix is X
    assert schema.encode(X) is X
    shifted = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(3, 2)
    assert schema.encode(shifted).flags.aligned
    assert_array_equal(schema.encode(shifted), X)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_nothing_is_narrowed_beside_a_narrow_column(make):
    X = {"a": np.float32([1, 2]), "b": np.int32([2**24, 2**24 + 1]), "c": ["x", "y"]}
    assert_array_equal(Schema.learn(make(X))[1][:, 1], [2**24, 2**24 + 1])


@pytest.mark.parametrize("base", [2**53, -(2**63), 2**63 - 9, 2**64 - 9, 10**30])
def test_wide_integers_stay_apart(base):
    rows = [[base + k, 0.5] for k in range(6)]
    frame = pd.DataFrame({0: np.array([row[0] for row in rows]), 1: 0.5})
    for X in rows, frame:
        schema, matrix = Schema.learn(X)
        assert_array_equal(np.diff(matrix[:, 0]), 1)
        assert schema.columns[0].format(matrix[1, 0]) == str(base + 1)
        assert_array_equal(schema.encode(frame[1:2]), matrix[1:2])
        assert_array_equal(schema.encode(rows), matrix)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_nanoseconds_stay_apart(make):
    times = np.datetime64("2024-01-01", "ns") + np.arange(1, 7).astype("m8[ns]")
    schema, matrix = Schema.learn(make({"t": times}))
    assert_array_equal(np.diff(matrix[:, 0]), 1)
    assert_array_equal(schema.encode(make({"t": times[3:4]})), matrix[3:4])
    assert schema.columns[0].format(matrix[0, 0]) == "2024-01-01 00:00:00.000000001"


def test_time_units_and_zones_change_nothing():
    seconds = np.random.default_rng(0).integers(-(2**31), 2**32, 50) // 60 * 60
    times = pd.Series(seconds.astype("M8[s]")).dt.tz_localize("UTC")
    schema, matrix = Schema.learn(times.to_frame("t"))
    assert_array_equal(np.argsort(matrix[:, 0]), np.argsort(seconds))
    for unit in "s", "ms", "us", "ns":
        frame = times.dt.as_unit(unit).dt.tz_convert("America/New_York").to_frame("t")
        for X in frame, frame.astype(object), pl.from_pandas(frame), pa.table(frame):
            assert_array_equal(schema.encode(X), matrix)
    naive, _ = Schema.learn(seconds.astype("M8[s]")[:, None])
    assert_array_equal(naive.encode(seconds.astype("M8[s]").astype("M8[m]")[:, None]), matrix)
    first = times[0].to_pydatetime().astimezone(ZoneInfo("Asia/Tokyo"))
    assert schema.encode({"t": first}) == schema.encode({"t": first.isoformat()}) == matrix[0]


def test_a_threshold_prints_on_the_right_side_of_its_values():
    schema, matrix = Schema.learn({"d": [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]})
    assert schema.columns[0].format(matrix.mean()) == "2024-01-01"
    assert Schema.learn([[1.0]])[0].columns[0].format(2 / 3, decimals=2) == "0.67"


def test_categories_are_those_that_occur_and_match_by_value():
    declared = pd.Categorical(["b", "B", "a"], categories=["z", "b", "a", "B"])
    schema, _ = Schema.learn(pd.DataFrame({"g": declared, "n": pd.Categorical([10, 2, 2])}))
    assert [column.categories for column in schema.columns] == [("B", "a", "b"), (2, 10)]
    g, n = ["a", "z", "B"], [10.0, 2.5, 2.0]
    chunks = [pa.array(g[:1]).dictionary_encode(), pa.array(g[1:]).dictionary_encode()]
    for X in (
        pd.DataFrame({"g": g, "n": n}),
        pl.DataFrame({"g": pl.Series(g, dtype=pl.Enum(["z", "a", "B"])), "n": n}),
        pl.DataFrame({"g": pl.Series(g, dtype=pl.Categorical), "n": n}),
        pa.table({"g": pa.chunked_array(chunks), "n": pa.array(n).dictionary_encode()}),
    ):
        assert_array_equal(schema.encode(X), [[1, 1], [nan, nan], [0, 0]])


@pytest.mark.parametrize("dtype", ["U", "S", "T", "O"])
def test_text_arrays(dtype):
    schema, matrix = Schema.learn(np.array([["b"], ["007"], ["b"]], dtype))
    assert schema.columns[0].categories == ("007", "b")
    assert_array_equal(matrix, [[1], [0], [1]])


def test_masked_cells_are_missing_values():
    for values in [[1, 2], [3, 4]], [["a", "b"], ["c", "d"]]:
        X = np.ma.array(values, mask=[[0, 1], [0, 0]])
        schema, matrix = Schema.learn(X)
        assert_array_equal(np.isnan(matrix), X.mask)
        assert_array_equal(schema.encode(X[:1]), matrix[:1])


@pytest.mark.parametrize("chosen", [["n"], [0], [-3], np.array([True, False, False])])
def test_chosen_categories_come_on_top_of_text(chosen):
    X = pd.DataFrame({"n": [5.0, nan, 1.0], "x": [1, 2, 3], "g": list("aba")})
    schema, matrix = Schema.learn(X, chosen)
    assert_array_equal(schema.n_categories, [2, 0, 2])
    assert_array_equal(matrix, [[1, 1, 0], [nan, 2, 1], [0, 3, 0]])


def test_categories_are_judged_on_the_given_rows():
    schema, matrix = Schema.learn([["a"], ["b"], ["c"]], rows=np.array([True, False, True]))
    assert schema.columns[0].categories == ("a", "c")
    assert_array_equal(matrix[:, 0], [0, nan, 1])


def test_an_identifier_is_left_out_unless_it_is_named():
    X = pd.DataFrame({"id": [f"row {i}" for i in range(30)], "x": range(30)})
    with pytest.warns(UserWarning, match="'id' was left out"):
        schema, matrix = Schema.learn(X)
    assert not matrix[:, 0].any()
    assert_array_equal(schema.encode(X[["x"]]), matrix)
    assert Schema.learn(X, ["id"])[0].n_categories[0] == 30
    assert Schema.learn(X[:17])[0].n_categories[0] == 17


@pytest.mark.parametrize("labels", [["a", "b"], [0, 1], [7, 3], [("a", 1), 2.5]])
def test_columns_match_by_name(labels):
    X = pd.DataFrame([[1, 2.5], [3, 4.5]], columns=labels)
    schema, matrix = Schema.learn(X)
    assert schema.named == (labels != [0, 1])
    assert_array_equal(schema.encode(X.iloc[:, ::-1]), matrix)
    assert_array_equal(schema.encode(X.to_numpy()), matrix)


def test_shuffled_and_extra_columns():
    X = pl.DataFrame(np.arange(600.0).reshape(2, 300))
    schema, matrix = Schema.learn(X)
    shuffled = X[:, ::-1].with_columns(extra=pl.lit("text"))
    for given in shuffled, shuffled.to_pandas(), shuffled.to_arrow():
        assert_array_equal(schema.encode(given), matrix)
        assert_array_equal(schema.encode(given[:1]), matrix[:1])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse_formats(layout):
    dense = np.array([[0, 2**24 + 1], [3, 0]])
    _, matrix = Schema.learn(sparse.coo_matrix(dense).asformat(layout))
    assert isinstance(matrix, sparse.csr_array)
    assert_array_equal(matrix.toarray(), dense)


def test_repeated_sparse_entries_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    _, matrix = Schema.learn(X)
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 1], [2, 5])
    assert X.indices.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("X", "chosen", "message"),
    [
        ([1, 2], None, "Reshape your data"),
        (pd.Series([1, 2]), None, "Reshape your data"),
        (np.zeros((2, 2, 2)), None, r"shape \(2, 2, 2\)"),
        (np.zeros((0, 2)), None, "0 sample"),
        (pd.DataFrame(index=[1]), None, "0 feature"),
        ([[1, 2], [3]], None, "one length"),
        ([[1j]], None, "Complex data"),
        ([[1.0], [{}]], None, "'x0' holds a dict"),
        ([[1], [NOON]], None, "'x0' mixes datetime and number"),
        ([[10**400], [1]], None, "too large"),
        ([[np.inf]], [0], "infinity"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, "named 'a'"),
        (pl.LazyFrame({"a": [1]}), None, "lazy"),
        ({"colour": [1]}, ["color"], "Did you mean 'colour'"),
        ([[1]], [1], "holds 1"),
        ([[1]], [True, False], "mask of 2"),
        ([[1]], "auto", "Got 'auto'"),
        (sparse.eye_array(2), [0], "dense"),
        (sparse.csr_array([[2**60]]), None, "exactly"),
    ],
)
def test_bad_training_input_is_named(X, chosen, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Schema.learn(X, chosen)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"Age": 1, "town": "a"}, "lacks .* 'age'. Did you mean 'Age'"),
        ({"age": "old", "town": "a"}, "'age' held numbers .* 'old'"),
        ({"age": [NOON, NOON], "town": ["a", "b"]}, "'age' held numbers"),
        (np.ones((2, 2)), "'town' held categories such as 'a'"),
        (np.ones((2, 3)), "X has 3 features"),
        (sparse.eye_array(2), "'town' needs a dense X"),
    ],
)
def test_bad_prediction_input_is_named(X, message):
    schema, _ = Schema.learn({"age": [1, 2], "town": ["a", "b"]})
    with pytest.raises(ValueError, match=message):
        schema.encode(X)


@pytest.mark.parametrize(
    "change",
    [
        {"name": 1},
        {"kind": "text"},
        {"kind": "number"},
        {"levels": ["b", "a"]},
        {"levels": [1, 1.0]},
        {"levels": [[1]]},
        {"levels": [nan]},
        {"origin": 1.5},
        {"origin": 10**400},
        {"unknown": 0},
    ],
)
def test_an_altered_schema_is_refused(change):
    data = Schema.learn([["a"], ["b"]])[0].to_json()
    data["columns"][0] |= change
    with pytest.raises(ValueError, match="olumn"):
        Schema.from_json(data)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["b", "a"])])
def test_a_category_that_comes_late_is_found(dtype):
    _, matrix = Schema.learn(
        pl.DataFrame({"g": pl.Series(["b"] * 5000 + [None, "a"], dtype=dtype)})
    )
    assert_array_equal(matrix[-3:, 0], [1, nan, 0])


def test_threads_read_a_frame_as_one_does_and_warn_in_its_order(monkeypatch):
    monkeypatch.setattr("sapwood._data.schema.assembly.CELLS_PER_COPY", 1000)
    rng, n_rows = np.random.default_rng(0), 20_000
    X = pd.DataFrame({f"id{j}": [f"{j}-{i}x" for i in range(n_rows)] for j in range(3)})
    X["town"], X["size"] = rng.choice(["a", "b", None], n_rows), rng.random(n_rows)
    X["day"] = np.datetime64("2024-01-01") + rng.integers(99, size=n_rows)
    found = []
    for n_threads in 1, 3:
        with pytest.warns(UserWarning, match="left out") as warned:
            found.append(Schema.learn(X, n_threads=n_threads))
        assert [str(w.message).split("'")[1] for w in warned] == ["id0", "id1", "id2"]
        assert {w.filename for w in warned} == {__file__}
    (alone, expected), (shared, matrix) = found
    assert shared == alone
    assert_array_equal(matrix, expected)
    assert_array_equal(
        shared.encode(pd.concat([X, X]), n_threads=3), np.concatenate([expected, expected])
    )


def test_a_wide_array_needs_no_object_for_each_column():
    X = np.zeros((2, 200_000), np.float32)
    X[:, 7] = np.nan
    before = sys.getallocatedblocks()
    schema, matrix = Schema.learn(X)
    assert schema.encode(X) is matrix is X
    assert not schema.n_categories.any()
    assert sys.getallocatedblocks() - before < 1000
    assert [(c.name, c.empty) for c in schema.columns[6:8]] == [("x6", False), ("x7", True)]
    assert Schema.from_json(schema.to_json()).special == {7: schema.columns[7]}
