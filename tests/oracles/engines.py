"""A table's rows through an exported model, in the engines that users run it in."""

import os
import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import sapwood as sw

DATABASES = ("sqlite", "duckdb", "postgresql")
ENGINES = ("onnx", *DATABASES)


def connect(dialect):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        return pytest.importorskip("duckdb").connect(config={"threads": 1})
    if not os.environ.get("SAPWOOD_POSTGRESQL"):
        pytest.skip("run the tests through ci/with_postgresql.sh, or set SAPWOOD_POSTGRESQL")
    psycopg = pytest.importorskip("psycopg")
    return psycopg.connect(os.environ["SAPWOOD_POSTGRESQL"], options="-c jit=off")


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def store(connection, dialect, X, name="data"):
    """Make a table of X, with the types that the database has for its columns."""
    if dialect == "sqlite":
        durations = {c: X[c].dt.as_unit("ns").array.asi8 for c in X if X[c].dtype.kind == "m"}
        whole = {c: pd.Series(v, X.index, "Int64").mask(X[c].isna()) for c, v in durations.items()}
        X.assign(**whole).to_sql(name, connection, index=False)
    elif dialect == "duckdb":
        types = {"O": object, "m": "m8[ns]"}  # DuckDB 1.4 reads no others of these kinds.
        changed = {c: types[x.dtype.kind] for c, x in X.items() if x.dtype.kind in types}
        connection.register("frame", X.astype(changed))
        connection.execute(f"CREATE TABLE {quote(name)} AS SELECT * FROM frame")
    else:
        types = {"f": "FLOAT8", "i": "BIGINT", "b": "BOOLEAN", "m": "INTERVAL", "M": "TIMESTAMP"}
        columns = [
            f"{quote(c)} {types.get(x.dtype.kind, 'TEXT')}{'TZ' * bool(getattr(x.dtype, 'tz', 0))}"
            for c, x in X.items()
        ]
        connection.execute(f"CREATE TEMPORARY TABLE {quote(name)} ({', '.join(columns)})")
        with connection.cursor().copy(f"COPY {quote(name)} FROM STDIN") as copy:
            for row in X.astype(object).where(X.notna(), None).itertuples(index=False):
                copy.write_row(row)


def query(connection, statement):
    cursor = connection.execute(statement)
    names = [column[0] for column in cursor.description]
    return pd.DataFrame(cursor.fetchall(), columns=names)


def run_sql(model, X, dialect):
    connection = connect(dialect)
    try:
        store(connection, dialect, X.assign(row_number=np.arange(len(X))))
        found = query(connection, sw.export_sql(model, "data", dialect, keep="row_number"))
    finally:
        connection.close()
    found = found.sort_values("row_number").to_numpy()[:, 1:]
    return found[:, : model.n_outputs_], found[:, model.n_outputs_ :]


def open_onnx(proto):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx").checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def as_input(column, onnx_type, time_unit="us"):
    if onnx_type == "tensor(string)":
        return column.astype(object).fillna("no such category").to_numpy()[:, None]
    if column.dtype.kind in "mM":
        return column.dt.as_unit(time_unit).array.asi8[:, None]
    if onnx_type == "tensor(int64)":
        return column.to_numpy(np.int64, na_value=-(2**63))[:, None]
    return column.to_numpy(np.float64, na_value=np.nan)[:, None]


def run_onnx(model, X, time_unit="us"):
    pytest.importorskip("onnx")
    session = open_onnx(sw.export_onnx(model, time_unit=time_unit))
    feed = {i.name: as_input(X[i.name], i.type, time_unit) for i in session.get_inputs()}
    prediction, *probabilities = session.run(None, feed)
    assert prediction.shape == model.predict(X).shape
    return prediction.reshape(len(X), -1), (probabilities or [None])[0]


def check_export(model, X, engine, **options):
    """The export gives `predict` and `predict_proba` of these rows."""
    found = run_onnx(model, X, **options) if engine == "onnx" else run_sql(model, X, engine)
    (prediction, probabilities), expected = found, model.predict(X).reshape(len(X), -1)
    if not is_classifier(model):
        assert_allclose(prediction.astype(float), expected, rtol=1e-12, atol=1e-12)
        return
    shares = model.predict_proba(X)
    shares = shares if isinstance(shares, list) else [shares]
    assert_allclose(probabilities.astype(float), np.hstack(shares), rtol=0, atol=1e-12)
    clear = np.ones(expected.shape, bool)
    if model._fitted.missing != "learn":  # Its sums have another order, which decides an exact tie.
        clear = np.column_stack([np.diff(np.sort(part))[:, -1] > 1e-12 for part in shares])
    assert_array_equal(prediction[clear], expected[clear])
