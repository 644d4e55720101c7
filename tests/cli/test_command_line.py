"""The commands give what the library gives, and a mistake gives one line."""

import csv
import datetime as dt
import io
import json
import os
import socket
import subprocess
import sys
from contextlib import redirect_stderr, suppress
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import sapwood as sw

RANDOM = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "size": RANDOM.normal(size=120).round(2),
        "code": RANDOM.choice(["007", "012", "7"], 120),
        "day": [dt.date(2024, 1, 1) + dt.timedelta(i * 7 % 50) for i in range(120)],
    }
)
NOISE = pl.Series(RANDOM.random(120) < 0.15)
LABEL = ((X["code"] == "007") ^ NOISE).replace_strict({True: "yes", False: "no"})
PRICE = X["size"] * 3 + (X["code"] == "7")
CLASSES = "table.csv --target label --drop price"
QUANTITY = "table.csv --target price --drop label"


@pytest.fixture(autouse=True)
def table(run):
    X.with_columns(label=LABEL, price=PRICE).write_csv("table.csv")


def table_in(text):
    return pl.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", sw.RandomForestClassifier()),
        ("--model extra-trees --set n-estimators=7", sw.ExtraTreesClassifier(n_estimators=7)),
        ("--model cart", sw.DecisionTreeClassifier(ccp_alpha="cv")),
        ("--model cart --no-prune --set max_depth=3", sw.DecisionTreeClassifier(max_depth=3)),
        ("--model cart --set pruning=pre", sw.DecisionTreeClassifier(pruning="pre")),
        ("--model c45", sw.C45Classifier()),
        ("--model c45 --no-prune", sw.C45Classifier(pruning=None)),
        ("--model id3", sw.ID3Classifier()),
        ("--model id3 --set ccp_alpha=cv", sw.ID3Classifier(ccp_alpha="cv")),
        ("--textbook", sw.C45Classifier.textbook()),
        ("--model cart --textbook", sw.DecisionTreeClassifier()),
    ],
)
def test_fit_and_predict_equal_the_library(run, options, model):
    assert "Task: classification" in run(f"fit {CLASSES} -o model --seed 3 {options}").err
    assert sw.load("model").n_jobs == -1
    result = table_in(run("predict model table.csv --proba").out)
    model.set_params(random_state=3).fit(X, LABEL)
    assert result.columns == ["prediction", "probability_no", "probability_yes"]
    assert_array_equal(result["prediction"], model.predict(X))
    assert_array_equal(result[:, 1:], model.predict_proba(X))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
def test_a_quantity_is_written_with_all_its_digits(run, name):
    assert "Task: regression" in run(f"fit {QUANTITY} -o model --set n_estimators=5").err
    assert run(f"predict model table.csv --keep code -o {name}").out == ""
    if name == "out.parquet":
        result = pl.read_parquet(name)
    else:
        result = pl.read_csv(name, separator=",\t"[name == "out.tsv"], infer_schema=False)
    expected = sw.RandomForestRegressor(5, random_state=0).fit(X, PRICE).predict(X)
    assert_array_equal(result["prediction"].cast(float), expected)
    assert result["code"].equals(X["code"])


def test_a_row_from_standard_input_is_read_with_the_types_of_the_model(run, monkeypatch):
    run(f"fit {CLASSES} -o model --model cart")
    for code, expected in ("007", "yes"), ("7", "no"):
        row = io.BytesIO(f"day;code;size\n13/01/2024;{code};0.5\n".encode())
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(row))
        assert run("predict model -").out == f"prediction\n{expected}\n"


def test_a_model_from_python_with_several_outputs_and_no_names(run):
    sw.DecisionTreeRegressor().fit([[1, 0], [2, 0]], [[0.5, 1], [1.5, 2]]).save("model")
    pl.DataFrame({"a": [2, 1], "b": [0, 0]}).write_csv("new.csv")
    assert run("predict model new.csv").out == "prediction_1,prediction_2\n1.5,2.0\n0.5,1.0\n"


def test_every_type_of_a_parquet_file(run):
    steps = pl.int_range(4, eager=True)
    table = pl.DataFrame(
        {
            "money": steps.cast(pl.Decimal(10, 2)),
            "bytes": [b"a", b"b", b"c", b"=d"],
            "category": pl.Series(list("abcd"), dtype=pl.Categorical),
            "span": steps.cast(pl.Duration("ms")),
            "time": steps.cast(pl.Time),
            "zoned": steps.cast(pl.Datetime("ns", "Asia/Tokyo")),
            "label": [3, 1, 4, 2],
        }
    )
    table.write_parquet("all.parquet")
    for name in table.columns[:-1]:
        table[[name, "label"]].write_parquet("one.parquet")
        run("fit one.parquet --target label --task classification --model cart --no-prune -o model")
        printed = run(f"predict model all.parquet --keep {name}").out
        assert table_in(printed)["prediction"].to_list() == [3, 1, 4, 2], name
        assert "\n=" not in printed


def test_no_cell_that_we_write_is_a_formula(run):
    notes = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "\t=1", "-5", "-", "a=b", None]
    labels = ["=cmd|x"] * 4 + ["-x"] * 5
    table = pl.DataFrame({"x": range(9), "=note": notes, "label": labels})
    table.write_parquet("risky.parquet")
    run("fit risky.parquet --target label --drop =note --model cart --no-prune -o model")
    header, *rows = csv.reader(io.StringIO(run("predict model risky.parquet --keep =note").out))
    assert header == ["'=note", "prediction"]
    assert [row[0] for row in rows] == [f"'{note}" for note in notes[:5]] + ["-5", "-", "a=b", ""]
    assert [row[1] for row in rows] == [f"'{label}" for label in labels]


def test_show(run, tmp_path):
    run(f"fit {CLASSES} -o model --set n_estimators=3")
    first, second, _ = sw.load("model").estimators_
    printed = run("show model")
    assert printed.out.strip() == sw.export_text(first).strip()
    assert "tree 1 of the forest's 3" in printed.err
    assert run("show model --tree 2 --rules").out.strip() == sw.export_rules(second).strip()
    run("show model --max-depth 1 -o tree.dot")
    assert (tmp_path / "tree.dot").read_text("utf-8").strip() == sw.export_graphviz(
        first, max_depth=1
    ).strip()
    run("show model -o tree.svg")
    assert "007" in "".join(ElementTree.parse("tree.svg").getroot().itertext())


def test_splits(run):
    scores = sw.split_scores(X, LABEL, criterion="gini", categorical_split="subset")
    options = "--criterion gini --categorical-split subset"
    assert run(f"splits {CLASSES} {options}").out == f"{scores}\n"
    scores = sw.split_scores(X, PRICE, criterion="squared_error")
    assert json.loads(run(f"splits {QUANTITY} --json").out) == scores.to_dict()


def test_compare_prints_only_json_and_writes_its_report(run, tmp_path):
    printed = json.loads(run(f"compare {CLASSES} --cv 3 --seed 1 --json --report page.html").out)
    expected = sw.compare(X, LABEL, cv=3, random_state=1).to_dict()
    assert [m["scores"] for m in printed["models"]] == [m["scores"] for m in expected["models"]]
    assert "<svg" in (tmp_path / "page.html").read_text("utf-8")


def test_compare_without_a_file(run):
    result = json.loads(run("compare --cv 0.3 --set max_depth=2 --json").out)
    assert (result["n_rows"], result["classes"]) == (569, ["benign", "malignant"])
    assert {model["depth"] for model in result["models"][1:]} <= {1, 2}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required: COMMAND"),
        ("fit absent.csv --target label -o out", "absent.csv: No such file"),
        ("fit table.csv -o out", "--target. The file has size, code"),
        ("fit table.csv --target lable -o out", "Did you mean 'label'?"),
        (f"fit {CLASSES} -o out --drop sise", "Did you mean 'size'?"),
        (f"fit {CLASSES} -o out --drop label", "is the target"),
        (f"fit {CLASSES} -o out --set max_dept=2", "Did you mean 'max_depth'?"),
        (f"fit {CLASSES} -o out --set max_depth=deep", "'max_depth'"),
        (f"fit {CLASSES} -o out --set max_depth", "NAME=VALUE"),
        (f"fit {CLASSES} -o out --type size=float", "COLUMN=TYPE"),
        (f"fit {CLASSES} -o out --task regression", "is not a number, nor are most"),
        (f"fit {CLASSES} -o out --encoding latin-99", "not a known text encoding"),
        (f"fit {CLASSES} -o table.csv", "is an input"),
        (f"fit {CLASSES} -o star.csv", "exists and is not a model"),
        (f"compare {CLASSES} --report text.xlsx", "must end in one of .html"),
        (f"fit {CLASSES} -o absent/out", "no folder absent"),
        (f"fit {QUANTITY} -o out --model id3", "--model id3 is not for regression"),
        ("fit table.csv --target day -o out", "neither numbers nor classes"),
        ("fit text.xlsx --target label -o out", "cannot be read as a .xlsx file"),
        ("fit text.parquet --target label -o out", "cannot be read as a .parquet file"),
        ("fit odd.parquet --target label -o out --drop blob", "'items' holds lists"),
        ("fit odd.parquet --target label -o out --drop items", "'blob' holds lists or bytes"),
        ("fit text.csv.gz --target label -o out", "cannot be unpacked as a .gz file"),
        ("fit star.csv --target label -o out", "named '*'"),
        (f"compare {CLASSES} --cv many", "give folds or a share"),
        (f"splits {QUANTITY} --criterion gini", "--criterion gini is not for regression"),
        ("predict table.csv model", "not a sapwood model"),
        ("predict model odd.parquet", "no column 'size' for the model"),
        ("predict model table.csv --proba", "predicts a quantity"),
        ("predict model table.csv -o out.xlsx", "must end in"),
        ("show model --tree 2", "from 1 to 1"),
        ("show model --rules --max-depth 2", "no --max-depth"),
    ],
)
def test_a_mistake_gives_one_line_and_no_file(run, tmp_path, command, message):
    sw.DecisionTreeRegressor(max_depth=1).fit(X, PRICE).save("model")
    pl.DataFrame({"items": [[1]], "blob": [b"\xff"], "label": ["a"]}).write_parquet("odd.parquet")
    for name in "text.xlsx", "text.parquet", "text.csv.gz", "star.csv":
        (tmp_path / name).write_text("*,label\n1,a\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    printed = run(command, fails=True)
    last = printed.err.splitlines()[-1]
    assert last.startswith("sapwood: error: ") and message in last
    assert printed.out == ""
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_on_standard_input_is_not_overwritten(run, monkeypatch):
    run(f"fit {CLASSES} -o model --model c45")
    with open("table.csv", encoding="utf-8") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is an input" in run("predict model - -o table.csv", fails=True).err


def test_a_footnote_gets_no_prediction_but_a_row_of_one_cell_does(run, tmp_path):
    run(f"fit {CLASSES} -o model --model c45")
    rows = "size,code,day\n1,7,2024-01-01\n\n2,7,2024-01-02\n3,,\n\nSource: us\n"
    (tmp_path / "new.csv").write_text(rows)
    printed = run("predict model new.csv")
    assert table_in(printed.out).height == 3
    assert "Row 7 and any below" in printed.err and "Blank rows get no prediction" in printed.err


def test_predicting_in_steps_changes_nothing(run, monkeypatch):
    run(f"fit {CLASSES} -o model --set n_estimators=5")
    whole = run("predict model table.csv --proba").out
    monkeypatch.setattr("sapwood.cli.commands._scores.CELLS_PER_STEP", 34)
    assert run("predict model table.csv --proba").out == whole


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("No.", range(1, 121)), ("", range(5, 365, 3)), ("Id", range(900, 780, -1))],
)
def test_a_row_number_does_not_give_away_a_sorted_target(run, name, numbers):
    labels = [None, *"a" * 59, *"b" * 60]
    table = pl.DataFrame({name: numbers, "size": X["size"], "label": labels})
    table.write_csv("sorted.csv")
    command, shown = "fit sorted.csv --target label --model c45 -o model", name or "column 1"
    assert f"left out as row numbers: {shown}" in run(command).err
    assert sw.load("model").feature_names_in_.tolist() == ["size"]
    run(f"{command} --type '{shown}=number'")
    assert sw.load("model").feature_names_in_.tolist() == [shown, "size"]


def test_numbered_classes_get_a_note(run):
    X.with_columns(visits=pl.int_range(120) % 4).write_csv("visits.csv")
    quick = "--cv 2 --set n_estimators=2"
    said = run(f"compare visits.csv --target visits {quick}").err
    assert "pass --task regression" in said
    said = run(f"compare {CLASSES} {quick}").err
    assert "--task" not in said


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sapwood", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--scheduler" in done.stdout and "argparse" in imported
    assert not imported & {"numpy", "polars", "scipy", "sklearn", "tqdm"}


@pytest.mark.parametrize(
    "command",
    [
        f"fit {CLASSES} -o model",
        f"fit {CLASSES} -o model --model c45",
        f"compare {CLASSES} --cv 2",
        "predict model table.csv",
    ],
)
def test_only_a_terminal_gets_a_progress_bar(run, command):
    termios = pytest.importorskip("termios")
    sw.C45Classifier().fit(X, LABEL).save("model")
    assert "%|" not in run(command).err
    screen, device = os.openpty()
    termios.tcsetwinsize(device, (24, 80))
    os.set_blocking(screen, False)
    shown = b""
    with open(device, "w", encoding="utf-8") as terminal, redirect_stderr(terminal):
        run(command)
        terminal.flush()
        with suppress(BlockingIOError):
            while True:
                shown += os.read(screen, 4096)
    os.close(screen)
    assert b"%|" in shown


def test_a_cluster_grows_the_same_forest(run):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        remote = f"fit {CLASSES} -o remote --scheduler {cluster.scheduler_address}"
        assert "cart is one tree" in run(f"{remote} --model cart", fails=True).err
        assert "Leave out --jobs" in run(f"{remote} --jobs 1", fails=True).err
        run(remote)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    run(f"fit {CLASSES} -o local")
    assert_array_equal(sw.load("remote").predict_proba(X), sw.load("local").predict_proba(X))


def test_a_scheduler_that_does_not_answer_is_named(run, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("sapwood.cli.cluster.SCHEDULER_TIMEOUT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        printed = run(f"fit {CLASSES} -o model --scheduler {address}", fails=True)
    assert address in printed.err.splitlines()[-1]


@pytest.mark.parametrize("folder", ["tables", "textbook"])
def test_reference_tables_go_through_every_command(run, data_dir, read_table, folder):
    index = json.loads((data_dir / "tables/index.json").read_text("utf-8"))["tables"]
    paths = sorted((data_dir / folder).glob("*.csv"))
    assert paths
    for path in paths:
        features, target = read_table(path.stem)
        task = index.get(path.stem, {"task": "classification"})["task"]
        table = [str(path), "--target", target.name]
        quick = ["--cv", "0.5", "--set", "n_estimators=5", "--json"]
        result = json.loads(run(["compare", *table, *quick]).out)
        assert (result["task"], result["n_rows"]) == (task, len(target)), path.name

        # A file cannot say that 1, 2 and 3 are categories.
        categories = index.get(path.stem, {"categorical": []})["categorical"]
        types = [f"--type={name}=category" for name in categories if features[name].notna().any()]
        run(["fit", *table, *types, "--model", "cart", "--no-prune", "--set=max_depth=4", "-o=m"])
        assert "|---" in run("show m").out
        kind = sw.DecisionTreeRegressor if task == "regression" else sw.DecisionTreeClassifier
        expected = kind(max_depth=4).fit(features, target).predict(features)
        run(["predict", "m", str(path), "-o", "out.parquet"])
        predicted = pl.read_parquet("out.parquet")["prediction"].to_numpy()
        assert_array_equal(predicted.astype(str), expected.astype(str), path.name)
