"""`predict --threshold`, `--interval` and `--reasons`, and `export`, against the library."""

import io
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import sapwood as sw

from oracles.engines import open_onnx


@pytest.fixture
def X(run):
    """Also fits the models "two", "three" and "amount" on these rows, which are in rows.csv."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(90, size=120) / 2, "plan": rng.choice(list("abc"), 120)})
    X.loc[::9, "age"] = np.nan
    amount = X.age.fillna(9) / 9 + 2 * (X.plan == "a") + rng.normal(size=120)
    targets = {"two": np.where(amount > 4, "yes", "no"), "amount": amount.round(3)}
    targets["three"] = np.array(list("uvw"))[np.digitize(amount, [2, 4])]
    X.to_csv("rows.csv", index=False)
    for name, y in targets.items():
        X.assign(y=y).to_csv("train.csv", index=False)
        more = "--set quantiles=true" * (name == "amount")
        run(f"fit train.csv --target y -o {name} --set n_estimators=10 {more}")
    return X


def table(printed):
    return pd.read_csv(io.StringIO(printed.out), float_precision="round_trip")


def test_a_threshold(run, X):
    no, yes = sw.load("two").predict_proba(X).T
    printed = run("predict two rows.csv --threshold 0.2")
    assert "for the class 'yes'" in printed.err and (yes == 0.2).any()
    assert_array_equal(table(printed).prediction == "yes", yes >= 0.2)
    assert_array_equal(
        table(run("predict two rows.csv --threshold NO=0.1")).prediction == "no", no >= 0.1
    )
    u, v, w = sw.load("three").predict_proba(X).T
    expected = np.where(v >= 0.9, "v", np.where(u >= w, "u", "w"))
    assert_array_equal(table(run("predict three rows.csv --threshold v=0.9")).prediction, expected)


def test_an_interval(run, X):
    found = table(run("predict amount rows.csv --interval 0.9"))
    assert list(found) == ["prediction", "lower", "upper"]
    assert_array_equal(found.iloc[:, 1:], sw.load("amount").predict_quantiles(X, [0.05, 0.95]))


@pytest.mark.parametrize("name", ["three", "amount"])
def test_reasons_are_the_largest_shap_values(run, X, name, monkeypatch):
    X.loc[0, "plan"] = "unheard of"
    X.to_csv("rows.csv", index=False)
    printed, model = run(f"predict {name} rows.csv --reasons 5"), sw.load(name)
    found, parts = table(printed), model.shap_values(X)
    if name == "three":
        parts = parts[np.arange(120), :, model.predict_proba(X).argmax(axis=1)]
    assert found.shape[1] == 1 + 4 * 2
    cells = pd.read_csv("rows.csv", dtype=str).fillna("").to_numpy()
    shown = pd.read_csv(io.StringIO(printed.out), dtype=str).fillna("")
    words = ("for", "against") if name == "three" else ("up", "down")
    for k, j in enumerate(np.argsort(-np.abs(parts), axis=1).T, 1):
        part = parts[np.arange(120), j]
        assert_array_equal(found[f"reason_{k}"], X.columns[j])
        assert_array_equal(shown[f"reason_{k}_value"], cells[np.arange(120), j])
        assert_array_equal(found[f"reason_{k}_direction"], np.where(part > 0, *words))
        assert_allclose(found[f"reason_{k}_shap"], part)
    monkeypatch.setattr("sapwood.cli.commands._scores.CELLS_PER_STEP", 50)
    assert run(f"predict {name} rows.csv --reasons 5") == printed


def test_reasons_of_a_sparse_file_and_of_a_column_without_effect(run):
    dump_svmlight_file([[0, 1], [0, 1], [2.5, 1], [2.5, 1]], [0, 0, 1, 1], "rows.svm")
    run("fit rows.svm --model cart --no-prune -o model")
    lines = run("predict model rows.svm --reasons 2").out.splitlines()
    assert lines[1::2] == ["0,x0,0,for,0.5,,,,0.0", "1,x0,2.5,for,0.5,,,,0.0"]


def test_what_a_model_cannot_give_is_refused(run, X):
    run("fit rows.csv --target age --task regression --set n_estimators=2 -o plain")
    for command, cause in [
        ("predict amount rows.csv --threshold 0.2", "needs classes"),
        ("predict three rows.csv --threshold 0.2", "as in w=0.2"),
        ("predict two rows.csv --threshold maybe=0.2", "'no', 'yes'"),
        ("predict two rows.csv --threshold 20", "between 0 and 1"),
        ("predict two rows.csv --interval 0.9", "Use --proba"),
        ("predict plain rows.csv --interval 0.9", "--set quantiles=true"),
        ("predict two rows.csv --reasons 0", "from 1"),
        ("export two --rename Age=years", "no column 'Age' to rename. Did you mean 'age'"),
        ("export two --rename age=PLAN", "'PLAN' and 'plan' apart. Rename one with --rename."),
        ("export two --rename-class no=yes", "--rename-class must hold another name for each"),
        ("export amount --rename-class 1=a", "needs a classifier"),
        ("export two -o model.pmml", ".sql, .onnx"),
        ("export two -o model.onnx --dialect duckdb", "--dialect is for SQL"),
    ]:
        assert cause in run(command, fails=True).err


def test_scores_start_without_scikit_learn(X):
    command = "-X importtime -m sapwood predict amount rows.csv --interval 0.8 --reasons 1"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 121 and "sklearn" not in done.stderr


def test_export_writes_sql(run, X):
    assert (
        "from the table main.loans"
        in run("export two -o m.sql --table main.loans --keep index").err
    )
    X.to_sql("loans", database := sqlite3.connect(":memory:"))
    found = pd.read_sql(Path("m.sql").read_text("utf-8"), database, index_col="index")
    assert_array_equal(found.prediction, sw.load("two").predict(X))
    assert run("export two --dialect duckdb").out == sw.export_sql(sw.load("two"), dialect="duckdb")


def test_export_writes_onnx(run, X):
    onnx = pytest.importorskip("onnx")
    assert "inputs 'age', 'plan'" in run("export amount -o m.onnx").err
    (found,) = open_onnx(onnx.load("m.onnx")).run(None, {c: X[[c]].to_numpy() for c in X})
    assert_array_equal(found, sw.load("amount").predict(X))


def test_export_renames_columns_and_classes(run, X):
    onnx = pytest.importorskip("onnx")
    expected = np.where(sw.load("two").predict(X) == "yes", "leaves", "no")
    X, options = X.rename(columns={"age": "years"}), "--rename age=years --rename-class yes=leaves"
    X.to_sql("data", database := sqlite3.connect(":memory:"))
    found = pd.read_sql(run(f"export two {options}").out, database)
    assert list(found) == ["prediction", "proba_no", "proba_leaves"]
    assert_array_equal(found.prediction, expected)
    run(f"export two {options} -o m.onnx")
    labels, _ = open_onnx(onnx.load("m.onnx")).run(None, {c: X[[c]].to_numpy() for c in X})
    assert_array_equal(labels, expected)


def test_export_says_what_it_does_not_know_of_the_file(run, train):
    rows = "rate,n,m,label\n5%,1,1,a\n7%,1,1,b\n5%,-200,1,c\n5%,1,3,d\n"
    train(rows, "--target label --missing=-200")
    assert run("export model").err.splitlines() == [
        "The export needs 0.05 for 5%, in 'rate'.",
    ]
    train("size;day;label\n1,5;31.01.2024;a\n2,5;31.01.2024;b\n1,5;01.02.2024;c\n")
    said = run("export model").err
    assert "such as 1234.5, in 'size'" in said and "such as 2024-01-31, in 'day'" in said


def test_sql_reads_text_with_spaces_around_it_as_predict_does(run, train, score):
    rows = "call,label\nFight ,a\nFight,a\n Theft,b\nNoise,c\nNoise,c\nNoise,c\n"
    train(rows.replace(" ", ""))
    pd.read_csv(io.StringIO(rows)).to_sql("data", database := sqlite3.connect(":memory:"))
    found = pd.read_sql(run("export model").out, database)
    assert found.prediction.tolist() == score(rows) == list("aabccc")
    pytest.importorskip("onnx")
    assert "without spaces around it, in 'call'" in run("export model -o m.onnx").err
