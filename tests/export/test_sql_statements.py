"""What a statement looks like, how it reads a real table's types, and what is refused."""

import datetime as dt
import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sapwood as sw
from sapwood.export.sql._dialects import DIALECTS

from oracles.engines import DATABASES, check_export, connect, query, store

databases = pytest.mark.parametrize("dialect", DATABASES)


def fit(x, y=(0, 0, 1, 1), name="x", **parameters):
    return sw.DecisionTreeClassifier(**parameters).fit(pd.DataFrame({name: x}), y)


def predict_literals(tree, dialect, column_type, literals):
    with closing(connect(dialect)) as connection:
        connection.execute(f"CREATE TEMPORARY TABLE data (i INTEGER, x {column_type})")
        for i, literal in enumerate(literals):
            connection.execute(f"INSERT INTO data VALUES ({i}, {literal})")
        found = query(connection, sw.export_sql(tree, dialect=dialect, keep="i"))
    return found.sort_values("i").prediction.tolist()


def test_a_small_tree_can_be_reviewed():
    X = {"plan": ["free"] * 3 + ["pro"] * 4, "visits": [1.2, 1.2, 1.4, 1, 1, 1, 1]}
    statement = sw.export_sql(sw.DecisionTreeClassifier().fit(X, ["go"] * 2 + ["stay"] * 5))
    assert statement.startswith(
        """SELECT
  CASE
    WHEN "plan" IS NULL OR "plan" <> 'free' THEN 'stay'
    WHEN "visits" > 1.3 THEN 'stay'
    ELSE 'go'
  END AS "prediction",
"""
    )


@databases
def test_the_columns_of_the_result_and_odd_names_of_tables(dialect):
    X = pd.DataFrame({"kept_0": [1, 2, 3, 4], "value_0": list("abcd"), "t": 7})
    forest = sw.RandomForestClassifier(2, bootstrap=False)
    forest.fit(X[["kept_0"]], ["a b", "a b", 'c"', 'c"'])
    name = 'my "loans"; --'
    with closing(connect(dialect)) as connection:
        store(connection, dialect, X, name)
        found = query(connection, sw.export_sql(forest, name, dialect, keep=["value_0", "t"]))
        assert list(found) == ["value_0", "t", "prediction", "proba_a b", 'proba_c"']
        assert found.value_0.tolist() == list("abcd")
        schema = {"postgresql": "pg_temp"}.get(dialect, "main")
        renamed = sw.export_sql(
            forest, (schema, name), dialect, feature_names="t", class_names="uv"
        )
        assert list(query(connection, renamed)) == ["prediction", "proba_u", "proba_v"]
        # SQLite takes an unknown name in quotes for text, unless it is qualified.
        with pytest.raises(Exception, match="absent"):
            query(connection, sw.export_sql(forest, name, dialect, feature_names=["absent"]))


@pytest.mark.parametrize("column_type", ["TEXT", "NUMERIC", ""])
@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([False, True], ["false", "TRUE"]),
        ([False, True], ["0", "1"]),
        ([0.0, 0.25], ["0.00", " 2.5e-1"]),
        ([2**60, 2**60 + 1], [2**60, 2**60 + 1]),
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], ["2024-01-01", "2024-01-02"]),
    ],
)
def test_sqlite_reads_the_text_of_an_imported_csv_file(values, texts, column_type):
    tree = fit(pd.Series([*values, None], dtype=object), [0, 1, 2])
    literals = [f"'{text}'" for text in [*texts, "", "NA", "NaN"]]
    assert predict_literals(tree, "sqlite", column_type, literals) == [0, 1, 2, 2, 2]


@pytest.mark.parametrize("words", [["No", "Yes"], ["F", "T"], ["false", "TRUE"], ["N", "Y"]])
def test_duckdb_reads_words_that_it_loaded_as_booleans(words, tmp_path):
    X = pd.DataFrame({"i": range(3), "x": [*words, None]})
    tree = fit(X.x, [0, 1, 2])
    X.to_csv(path := tmp_path / "rows.csv", index=False)
    with closing(connect("duckdb")) as connection:
        connection.execute("CREATE TABLE data AS FROM read_csv(?)", [str(path)])
        found = query(connection, sw.export_sql(tree, dialect="duckdb", keep="i"))
    assert found.sort_values("i").prediction.tolist() == [0, 1, 2]
    check_export(tree, X[["x"]], "duckdb")


@databases
def test_nan_is_missing_and_narrow_types_are_widened(dialect):
    tree = fit([0, np.nan, 0.2, 0.2])
    nan = "''" if dialect == "sqlite" else "'NaN'"
    for column_type in "REAL", "DOUBLE PRECISION":
        assert predict_literals(tree, dialect, column_type, [0.1, 0.11, nan]) == [0, 1, 0]
    assert predict_literals(tree, dialect, "DECIMAL(5, 2)", [0.1, 0.11, "NULL"]) == [0, 1, 0]


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_text_is_matched_letter_for_letter_in_any_collation(dialect):
    tree = fit(["a", "a", "b", "b", "b"], [0, 0, 1, 1, 1])
    assert predict_literals(tree, dialect, "TEXT COLLATE NOCASE", ["'a'", "'A'"]) == [0, 1]


@databases
def test_dates_and_times_of_day_in_their_own_types(dialect):
    days = fit([dt.date(2024, 2, day) for day in (1, 2, 4, 5)])
    assert predict_literals(days, dialect, "DATE", ["'2024-02-03'", "'2024-02-04'"]) == [0, 1]
    moments = ["'2024-02-03T00:00:00.000'", "'2024-02-03 00:00:00.001'", "'9999-12-31'"]
    assert predict_literals(days, dialect, "TIMESTAMP", moments) == [0, 1, 1]
    clock = fit([dt.time(hour) for hour in (7, 8, 10, 11)])
    assert predict_literals(clock, dialect, "TIME", ["'09:00:00'", "'09:00:00.5'"]) == [0, 1]


@databases
def test_a_tree_that_nests_as_deep_as_sqlite_takes(dialect):
    X = pd.DataFrame({"x": np.arange(2.0 ** DIALECTS["sqlite"].max_nesting)})
    balanced = sw.RandomForestRegressor(2, bootstrap=False).fit(X, X.x.to_numpy() + 1)
    check_export(balanced, X[::99], dialect)


def test_a_model_past_the_limits_is_refused_with_a_setting_that_fits(monkeypatch):
    X, y = np.arange(5000.0)[:, None], np.arange(5000)
    with pytest.raises(ValueError, match=r"nests 12 CASE .* max_leaf_nodes=4095"):
        sw.export_sql(sw.DecisionTreeRegressor().fit(X, y))
    sw.export_sql(sw.DecisionTreeRegressor(max_leaf_nodes=4095).fit(X, y))

    monkeypatch.setitem(DIALECTS, "duckdb", replace(DIALECTS["duckdb"], max_branches=10_000))
    forest = sw.RandomForestRegressor(10, random_state=0)
    with pytest.raises(ValueError, match="max_leaf_nodes=1000 or n_estimators=2, or use export_o"):
        sw.export_sql(forest.fit(X, y), dialect="duckdb")
    for setting in {"max_leaf_nodes": 1000}, {"max_leaf_nodes": None, "n_estimators": 2}:
        sw.export_sql(forest.set_params(**setting).fit(X, y), dialect="duckdb")


def test_what_sql_cannot_hold_is_refused_with_the_cause():
    twins = sw.DecisionTreeRegressor().fit({"a": [0, 0, 1, 1], "A": [0, 1, 0, 1]}, range(4))
    for cause, tree, options in [
        ("missing='fractional'", fit(range(4), missing="blend"), {}),
        ("mix text and numbers", fit([1, 1, "a", "a"]), {}),
        (r"character '\\x00'", fit(["a\0"] * 2 + ["b\0"] * 2), {}),
        ("longer than 63 bytes", fit(range(4), name="é" * 32), {"dialect": "postgresql"}),
        ("'a' and 'A' apart", twins, {}),
        ("'prediction' and 'prediction' apart", fit(range(4)), {"keep": "prediction"}),
        ("dialect must be", fit(range(4)), {"dialect": "oracle"}),
        ("feature_names must hold 1", fit(range(4)), {"feature_names": ["a", "b"]}),
        ("class_names must hold", fit(range(4)), {"class_names": ["a", "a"]}),
    ]:
        with pytest.raises(ValueError, match=cause):
            sw.export_sql(tree, **options)


DAYS = [dt.date(2016, month, 1) for month in (1, 2, 4, 5)]
MOMENTS = pd.to_datetime(DAYS, utc=True)
CLOCK = [dt.time(hour) for hour in (7, 8, 10, 11)]
NOT_ISO = ["2016/01/01", "01/02/2016", "01/02/16", "2016-1-1", "20160101", "1451606400", "soon"]


@databases
@pytest.mark.parametrize(
    ("values", "good", "bad"),
    [
        (DAYS, " 2016-01-01T10:00", [*NOT_ISO, "2016-01-01 10:00+02:00", "2016-01-01 1:00 PM"]),
        (MOMENTS, "2016-01-01 10:00:00.5+02:00", NOT_ISO),
        (CLOCK, "07:30", ["7:30", "07:30 PM", "07:30:00 PM", "730"]),
        ([0.1, 0.2, 7, 8], "0.15", ["5%", "5 kg", "1,5", "$5", "many"]),
        ([False, False, True, True], "0", ["no way"]),
    ],
)
def test_text_that_could_be_misread_stops_the_statement(values, good, bad, dialect):
    tree = fit(values)
    assert predict_literals(tree, dialect, "TEXT", [f"'{good}'", "NULL"])[0] == 0
    for text in bad:
        with pytest.raises(Exception, match=f"(holds |['\"]){re.escape(text)}"):
            predict_literals(tree, dialect, "TEXT", [f"'{good}'", f"'{text}'"])


@pytest.mark.parametrize("missing", ["learn", "fractional"])
def test_sqlite_reads_numbered_categories_from_text(missing):
    tree = fit([1, 1, 2, 2], categorical_features=["x"], missing=missing)
    assert predict_literals(tree, "sqlite", "TEXT", ["'1'", "'2'", "'2.0'"]) == [0, 1, 1]
