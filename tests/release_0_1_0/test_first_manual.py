"""What release 0.1.0's manual shows still works, and what that release saved still opens.

Models of each kind are in tests/saved_models/version-1. Run as a script, under release 0.1.0, this
wrote the other things that a user of it may have kept.
"""

import contextlib
import json
import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import sapwood as sw
from sapwood.cli import main

HERE = Path(__file__).parent
_, *PARTS = re.split(r"^## (.*)$", (HERE / "examples.md").read_text("utf-8"), flags=re.MULTILINE)
PAGES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))

#: The lines of a session run in order. The first three sessions are the manual's, word for word.
SESSIONS = {
    "README": """
        sapwood compare
        sapwood compare churn.csv --target left --report report.html
        sapwood fit churn.csv --target left -o churn.sapwood
        sapwood predict churn.sapwood new.csv -o out.csv""",
    "a workbook": """
        sapwood compare customers.xlsx --target churned --report churn.html
        sapwood fit customers.xlsx --target churned --model cart -o churn.sapwood
        sapwood show churn.sapwood -o tree.svg
        sapwood predict churn.sapwood new.csv --proba --keep customer -o scores.csv""",
    "parameters": """
        sapwood fit loans.csv --target default -o loans.sapwood --set n_estimators=500 \
            --set oob_score=true""",
    "the options of each command": """
        sapwood compare churn.csv --target left --json --cv 0.5 --seed 1 --jobs 1
        sapwood splits churn.csv --target left --json --criterion gini --categorical-split subset
        sapwood fit churn.csv --target left --model c45 -o c45.sapwood
        sapwood fit churn.csv --target left --model id3 --no-prune -o id3.sapwood
        sapwood fit churn.csv --target left --model cart --set pruning=reduced_error -o cart.sapwood
        sapwood fit churn.csv --target months --task regression --model extra-trees -o extra.sapwood
        sapwood show extra.sapwood --tree 1 --max-depth all -o tree.dot
        sapwood show cart.sapwood --rules -o rules.txt
        sapwood predict id3.sapwood new.csv -o out.tsv --jobs 1
        sapwood predict c45.sapwood new.csv -o out.parquet""",
    "the options for reading": """
        sapwood splits customers.xlsx --target churned --sheet Sheet1 --drop plan
        sapwood splits churn.csv --target left --type months=category --missing 3 --not-missing NA
        sapwood splits churn.csv --target left --encoding cp1252 --separator , --decimal point \
            --date-order dmy""",
}


def customers():
    """Made by arithmetic on whole numbers, so that no library's generator can change it."""
    i = np.arange(120)
    plan = np.array(["free", "pro", "team"])[i * i % 7 % 3]
    X = pd.DataFrame({"customer": [f"c{n}" for n in i], "months": i * 37 % 41, "plan": plan})
    return X, np.where((X.months < 20) & (plan != "pro"), "yes", "no")


def run(command):
    """Run a command, which must succeed and write the file that it names."""
    arguments = shlex.split(command)[1:]
    assert main(arguments) == 0, command
    for output in re.findall(r"(?:-o|--report) (\S+)", command):
        assert Path(output).stat().st_size, command


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the files that the commands name."""
    monkeypatch.chdir(tmp_path)
    X, y = customers()
    X.to_csv("new.csv", index=False)
    X.assign(left=y).to_csv("churn.csv", index=False)
    X.assign(default=y).to_csv("loans.csv", index=False)
    X.assign(churned=y).to_excel("customers.xlsx", index=False)
    X.assign(label=y).to_parquet("big.parquet")


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    examples = re.findall(r"^```python\n(.*?)^```$", PAGES[page], re.MULTILINE | re.DOTALL)
    assert len(examples) == PAGES[page].count("```python") > 0
    exec("\n".join(examples), {"__name__": "__main__"})


@pytest.mark.parametrize("session", SESSIONS)
def test_commands_run(session, folder):
    for command in SESSIONS[session].strip().splitlines():
        run(command)
    for path in [*Path().glob("out.csv"), *Path().glob("scores.csv")]:
        assert (pd.read_csv(path)["prediction"] == customers()[1]).mean() > 0.95


def test_the_command_for_a_cluster_runs(folder):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster:
        address = cluster.scheduler_address
        run(f"sapwood fit big.parquet --target label -o big.sapwood --scheduler {address}")


def test_a_model_from_the_command_line_writes_the_same_predictions(folder):
    model = shlex.quote(str(HERE / "churn.sapwood"))
    run(f"sapwood predict {model} new.csv --proba --keep customer -o scores.csv")
    assert Path("scores.csv").read_text().split() == (HERE / "scores.csv").read_text().split()


def test_estimators_pickled_before_a_fit_keep_their_parameters_and_fit():
    estimators = pickle.loads((HERE / "unfitted.pickle").read_bytes())
    parameters = json.loads((HERE / "parameters.json").read_text())
    assert [type(estimator).__name__ for estimator in estimators] == list(parameters)
    X, y = customers()
    X = X.drop(columns="customer")
    for estimator, expected in zip(estimators, parameters.values(), strict=True):
        assert estimator.get_params().items() >= expected.items()
        target = y if is_classifier(estimator) else y == "yes"
        assert estimator.fit(X, target).score(X, target) > 0.9


if __name__ == "__main__":
    names = [name for name in sw.__all__ if name.endswith(("Classifier", "Regressor"))]
    unfitted = {name: getattr(sw, name)(max_depth=9, random_state=0) for name in names}
    (HERE / "unfitted.pickle").write_bytes(pickle.dumps(list(unfitted.values()), protocol=5))
    text = json.dumps({name: estimator.get_params() for name, estimator in unfitted.items()})
    (HERE / "parameters.json").write_text(text + "\n")
    with contextlib.chdir(HERE):
        X, y = customers()
        X.assign(left=y).to_csv("churn.csv", index=False)
        run("sapwood fit churn.csv --target left -o churn.sapwood --set n_estimators=4")
        run("sapwood predict churn.sapwood churn.csv --proba --keep customer -o scores.csv")
        Path("churn.csv").unlink()
