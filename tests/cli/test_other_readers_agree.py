"""A model from `sapwood fit` reads cells alike in Python, SQL and ONNX, or refuses them."""

import io
import pickle
from contextlib import closing

import pandas as pd
import polars as pl
import pytest

import sapwood as sw

from oracles.engines import DATABASES, connect, query, run_onnx, store

#: The cells of a column, each its own class, and the options of `fit`.
AGREED = {
    "spaces": (["Fight ", "\tTheft", "Noise\u00a0", " ", "Other"], ""),
    "a number for missing": (["-300", "-200", "5", "9"], "--missing=-200"),
    "words for missing": (["1.5", "?", "2.5", "7"], ""),
    "an own word": (["1.5", "unknown", "2.5", "7"], "--missing unknown"),
    "a date for missing": (["1890-01-01", "1900-01-01", "2020-01-01"], "--missing 1900-01-01"),
    "padded dates": (["2020-01-01 ", "-", " 2021-01-01"], ""),
    "booleans": (["TRUE ", "?", "false"], ""),
}
LIMITED = {
    "None": (["None", "", "Brick", "Stone"], ""),
    "NA": (["NA", "", "EU", "US"], "--not-missing NA"),
    "thousands": (["1.250", "250.000", "900"], "--decimal comma"),
    "round thousands": (["1.000", "250.000", "900"], "--decimal comma"),
    "millions": (["1.250", "1.250.000", "900"], ""),
    "commas": (["1,5", "2,5", "1.000"], ""),
    "percent": (["5%", "7%", "40%"], ""),
    "codes": (["007", "012", "100"], ""),
    "dates": (["2016/01/01", "2016/02/01", "2016/11/01"], ""),
    "day first": (["01/02/2016", "02/01/2016", "13/01/2016"], ""),
}


@pytest.fixture
def fitted(train, score):
    """The model, the text of its file, and what `sapwood predict` gives for that."""

    def fitted(cells, options):
        # The last class is also that of a missing value, unless one of the cells is missing.
        pairs = [*enumerate(cells)] * 2 + [(len(cells) - 1, cells[-1])]
        text = "x|label\n" + "".join(f"{cell}|c{i}\n" for i, cell in pairs)
        train(text, f"--target label {options}")
        expected = score(text)
        assert expected == [f"c{i}" for i, _ in pairs]
        return sw.load("model"), text, expected

    return fitted


def read(text, **options):
    return pd.read_csv(io.StringIO(text), sep="|", **options)[["x"]]


@pytest.mark.parametrize(
    "case", [*AGREED.values(), (["5", "7.3", "40"], "--unit x=%")], ids=[*AGREED, "bare percent"]
)
def test_python_agrees(fitted, case):
    model, text, expected = fitted(*case)
    frames = read(text), read(text, dtype=str, keep_default_na=False)
    for X in *frames, pl.read_csv(text.encode(), separator="|")[["x"]], read(text).to_numpy():
        assert model.predict(X).tolist() == expected
        assert [model.predict(X[i : i + 1])[0] for i in range(len(X))] == expected
    assert pickle.loads(pickle.dumps(model)).predict(read(text)).tolist() == expected


@pytest.mark.parametrize("case", LIMITED)
def test_python_refuses_what_pandas_leaves_unread_or_misreads(fitted, case):
    model, text, _ = fitted(*LIMITED[case])
    with pytest.raises(ValueError, match="Column 'x'"):
        model.predict(read(text))


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("None", {"keep_default_na": False}),
        ("NA", {"keep_default_na": False}),
        ("thousands", {"thousands": ".", "decimal": ","}),
        ("commas", {"thousands": ".", "decimal": ","}),
        ("codes", {"dtype": str}),
    ],
)
def test_pandas_agrees_once_it_is_told(fitted, case, options):
    model, text, expected = fitted(*LIMITED[case])
    assert model.predict(read(text, **options)).tolist() == expected


def test_a_forest_keeps_its_reading_until_it_is_fitted_afresh(run, tmp_path):
    (tmp_path / "a.csv").write_text(text := "x|label\n" + "-300|a\n-200|b\n5|a\n" * 9)
    run("fit a.csv --target label --missing=-200 -o model --set n_estimators=3")
    forest, X, y = sw.load("model"), read(text), list("aba") * 9
    forest.set_params(warm_start=True, n_estimators=5).fit(X, y).save("more")
    for model in forest, forest.estimators_[0], sw.load("more"):
        assert model.predict([[-200], [None], [-201]]).tolist() == list("bba")
    assert forest.set_params(warm_start=False).fit(X, y).predict([[-201]]) == ["b"]


@pytest.mark.parametrize("dialect", DATABASES)
@pytest.mark.parametrize("case", [*AGREED, *list(LIMITED)[2:]])
@pytest.mark.parametrize("dtype", [None, str])
def test_sql_agrees_or_fails(fitted, case, dialect, dtype):
    model, text, expected = fitted(*(AGREED | LIMITED)[case])
    X = read(text, dtype=dtype, keep_default_na=False).assign(i=range(len(expected)))
    statement = sw.export_sql(model, dialect=dialect, keep="i")
    with closing(connect(dialect)) as connection:
        store(connection, dialect, X)
        needs_a_type = dialect != "sqlite" and case in ("words for missing", "booleans")
        if (case in AGREED and not needs_a_type) or (case, dtype) == ("codes", str):
            assert query(connection, statement).sort_values("i").prediction.tolist() == expected
            return
        with pytest.raises(Exception, match=r'Column "x" needs|Conversion Error|invalid input'):
            query(connection, statement)


def test_onnx_agrees_or_fails(fitted):
    model, text, expected = fitted(*AGREED["a number for missing"])
    assert run_onnx(model, read(text))[0][:, 0].tolist() == expected
    model, text, expected = fitted(*AGREED["a date for missing"])
    assert run_onnx(model, read(text, parse_dates=["x"]))[0][:, 0].tolist() == expected
    model, text, expected = fitted(*AGREED["spaces"])
    assert run_onnx(model, read(text).map(str.strip))[0][:, 0].tolist() == expected
    for cell in AGREED["spaces"][0][:3]:
        with pytest.raises(Exception, match="x: strip the spaces"):
            run_onnx(model, pd.DataFrame({"x": ["Other", cell]}))
    model, text, expected = fitted(*LIMITED["thousands"])
    assert run_onnx(model, read(text, thousands=".", decimal=","))[0][:, 0].tolist() == expected
    with pytest.raises(Exception, match="x: give whole numbers"):
        run_onnx(model, read(text))


def test_bare_percentages_are_not_exported(fitted):
    with pytest.raises(ValueError, match="'x' was read with --unit"):
        sw.export_sql(fitted(["5", "7.3", "40"], "--unit x=%")[0])
