"""`sapwood compare` ends with commands that give the models that it spoke of."""

import datetime as dt
import json
import shlex

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import sapwood as sw
from sapwood.cli import main

RANDOM = np.random.default_rng(0)
PERSON = RANDOM.permutation(np.repeat(np.arange(60), 5))
OWN, HEIGHT = RANDOM.normal(size=(2, 60)).round(2)[:, PERSON]
TABLE = pl.DataFrame(
    {
        "the key": [f"p{i}" for i in PERSON],
        "nr": 3 * PERSON,
        "day": [dt.date(2024, 1, 1) + dt.timedelta(i) for i in range(300)],
        "x": RANDOM.normal(size=300).round(2),
        "height": HEIGHT,
    }
)
Y = (TABLE["x"].sign() * 2 + 1.5 * pl.Series(OWN)).round(3).alias("y")
QUICK = "--target y --cv 2 --seed 3 --set n_estimators=10"


@pytest.fixture(autouse=True)
def table(run):
    TABLE.with_columns(Y).write_csv("my table.csv")


@pytest.mark.parametrize(
    ("options", "features", "structure"),
    [
        ("--drop nr --drop day", ["x", "height"], {"groups": TABLE["the key"]}),
        ("--drop 'the key' --drop day", ["nr", "x", "height"], {"groups": TABLE["nr"]}),
        ("--drop 'the key' --group NR", ["day", "x", "height"], {"groups": TABLE["nr"]}),
        ("--drop 'the key' --time day --metric mae", TABLE.columns[1:], {"time": "day"}),
        ("--shuffle --set min_samples_leaf=3", TABLE.columns, {}),
    ],
)
def test_the_closing_commands_give_the_tree_and_the_forest(capsys, options, features, structure):
    assert main(shlex.split(f"compare 'my table.csv' {QUICK} {options}")) == 0
    printed = capsys.readouterr().out
    for line in printed.splitlines()[-2:]:
        assert main(shlex.split(line)[1:]) == 0

    X, models = TABLE[features], sw.comparison.usual_models("regression", random_state=3)
    for model in models.values():
        model.set_params(**{"n_estimators": 10} if "Forest" in type(model).__name__ else {})
        model.set_params(**{"min_samples_leaf": 3} if "leaf" in options else {})
    metric, kinds = (
        "mae" if "mae" in options else None,
        structure or {"groups": False, "time": False},
    )
    result = sw.compare(X, Y, estimators=models, cv=2, random_state=3, metric=metric, **kinds)
    assert result.verdict.split(". ")[0] in printed
    forest = models[result.to_dict()["verdict"]["model"]].fit(X, Y, **structure)
    assert_array_equal(sw.load("tree.sapwood").predict(TABLE), result.readable_tree.predict(X))
    assert_array_equal(sw.load("forest.sapwood").predict(TABLE), forest.predict(X))


@pytest.mark.parametrize(
    ("column", "given", "flag"),
    [
        ("the key", "", "--group 'the key'"),
        ("day", "", "--time day"),
        ("nr", "--type NR=category", "--group nr"),
    ],
)
def test_the_closing_command_works_for_a_found_column_with_missing_values(
    capsys, column, given, flag
):
    row = pl.int_range(300)
    table = TABLE.select(pl.when(row % 25 > 0).then(column), "x", "height")
    table.with_columns(y=row / 10 + Y if column == "day" else Y).write_csv("a.csv")

    def compare(options):
        assert main(shlex.split(f"compare a.csv {QUICK} --json {options}")) == 0
        said = capsys.readouterr()
        return json.loads(said.out), said.err.splitlines()[-2]

    (found, command), (asked, _) = compare(given), compare(flag)
    assert flag in command
    assert [m["scores"] for m in found["models"]] == [m["scores"] for m in asked["models"]]
    assert main(shlex.split(command)[1:]) == 0
    assert "missing value in 12 of its rows" in capsys.readouterr().err
    features = [name for name in table.columns if name not in found["dropped"]]
    assert list(sw.load("tree.sapwood").feature_names_in_) == features


def test_the_report_records_what_was_said_and_dropped(run, tmp_path):
    TABLE.with_columns(Y).with_row_index("id").write_csv(path := tmp_path / "a.csv")
    said = run(f"compare {path.as_posix()} {QUICK} --drop day --group nr --json --report a.html")
    dropped = json.loads(said.out)["dropped"]
    assert dropped == {"day": "--drop", "id": "it numbers the rows", "nr": "the key of the groups"}
    page = (tmp_path / "a.html").read_text("utf-8")
    for text in "Task: regression", "id: it numbers the rows", "a.csv --target y", "groups: 'nr'":
        assert text in page
    assert tmp_path.name not in page
    assert said.err.splitlines()[-1].endswith("-o forest.sapwood")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare --metric auc", "For regression, metric must be"),
        ("compare --group y", "--group cannot use it"),
        ("compare --time dya", "'day'"),
        ("compare --shuffle --time day", "--shuffle"),
        ("fit -o m --model forest --textbook", "--textbook is for"),
    ],
)
def test_a_mistake_is_named(run, command, cause):
    TABLE.with_columns(Y).write_csv("a.csv")
    assert cause in run(f"{command} a.csv --target y", fails=True).err


def test_splits_shows_every_node(run):
    pl.DataFrame({"a": [*"ppqq"], "b": [*"rsrs"], "c": [*"uuuv"]}).write_csv("a.csv")
    titles = [x for x in run("splits a.csv --target c --all-nodes").out.splitlines() if "==" in x]
    assert titles[:3] == ["== the root (4 rows)", "== a = p (2 rows)", "== a = q (2 rows)"]
    assert titles[3:] == ["== a = q and b = r (1 row)", "== a = q and b = s (1 row)"]
