"""Each job of a user, through arrays, data frames and the command line."""

import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pandas as pd

from .probes import seconds

FIT = "fit train.csv --target target -o new"
COMPARE = "compare train.csv --target target"
PREDICT = "predict model test.csv -o out.csv"
REASON_ROWS = 20


class Job(NamedTuple):
    #: Takes a `User`.
    call: Callable
    #: The same on the command line, if it is offered there.
    command: str | None = None
    #: The family and parameters of the fitted model that it needs, if any.
    model: tuple[str, dict] | None = None


FOREST, TREE = ("RandomForest", {}), ("DecisionTree", {"max_leaf_nodes": 256})
SHALLOW = "RandomForest", {"max_depth": 6}

JOBS = {
    "fit": Job(lambda u: u.fit("RandomForest"), FIT),
    "fit, balanced classes": Job(
        lambda u: u.fit("RandomForest", class_weight="balanced"),
        f"{FIT} --set class_weight=balanced",
    ),
    "fit by groups": Job(
        lambda u: u.fit("RandomForest", {"groups": u.key}),
        "fit keyed.csv --target target --group key -o new",
    ),
    "fit by time": Job(
        lambda u: u.fit("RandomForest", {"time": u.day}),
        "fit dated.csv --target target --time day -o new",
    ),
    "fit for intervals": Job(
        lambda u: u.fit("RandomForest", quantiles=True), f"{FIT} --set quantiles=True"
    ),
    "tuned forest": Job(lambda u: u.fit("TunedForest"), f"{FIT} --model tuned-forest"),
    "textbook C4.5": Job(
        lambda u: u.sw.C45Classifier.textbook().fit(u.X, u.y), f"{FIT} --textbook"
    ),
    "split scores": Job(lambda u: u.sw.split_scores(u.X, u.y), "splits train.csv --target target"),
    "compare": Job(lambda u: u.sw.compare(u.X, u.y), COMPARE),
    "compare by groups": Job(
        lambda u: u.sw.compare(u.X, u.y, groups=u.key),
        "compare keyed.csv --target target --group key",
    ),
    "compare, with a report": Job(
        lambda u: u.sw.compare(u.X, u.y, details=True).save_report("report.html"),
        f"{COMPARE} --report report.html",
    ),
    "predict": Job(lambda u: u.model.predict(u.X_test), PREDICT, FOREST),
    "intervals": Job(
        lambda u: u.model.predict_quantiles(u.X_test, [0.05, 0.95]),
        f"{PREDICT} --interval 0.9",
        ("RandomForest", {"quantiles": True}),
    ),
    f"reasons for {REASON_ROWS} rows": Job(
        lambda u: u.model.shap_values(u.X_test[:REASON_ROWS]),
        "predict model few.csv -o out.csv --reasons 3",
        FOREST,
    ),
    "partial dependence": Job(lambda u: u.model.partial_dependence(u.X, 0), None, FOREST),
    "save": Job(lambda u: u.model.save("new"), None, FOREST),
    "load": Job(lambda u: u.sw.load("model"), None, FOREST),
    "table of 256 leaves": Job(lambda u: u.sw.export_table(u.model), None, TREE),
    "SQL of depth 6": Job(lambda u: u.sw.export_sql(u.model), "export model -o new.sql", SHALLOW),
    "ONNX": Job(
        lambda u: u.sw.export_onnx(u.model).SerializeToString(), "export model -o new.onnx", FOREST
    ),
}
FOR_NUMBERS = ["fit for intervals", "intervals"]


def run_command(line):
    start = [sys.executable, "-c", "import sapwood.cli as cli; raise SystemExit(cli.main())"]
    done = subprocess.run(start + line.split(), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])


class User:
    """The steps of a case whose `job` is one of JOBS."""

    def __init__(self, case, data):
        self.sw, self.case, self.job = import_module("sapwood"), case, JOBS[case.job]
        self.data, self.X, self.y, self.X_test = data, data.X, data.y, data.X_test
        self.task = "Classifier" if data.has_classes else "Regressor"
        self.key = np.arange(len(self.y)) // 4
        self.day = np.datetime64("2000-01-01") + np.arange(len(self.y)) // 20

    def fit(self, family, arguments=None, **params):
        if family == "RandomForest":
            params["n_estimators"] = self.case.trees
        kind = getattr(self.sw, family + self.task)
        model = kind(n_jobs=self.case.threads, random_state=0, **params)
        return model.fit(self.X, self.y, **arguments or {})

    def warm_up(self):
        if self.job.model:
            family, params = self.job.model
            self.model = self.fit(family, **params)
            self.model.save("model")
        if self.case.form != "file":
            # A few rows pay for the imports. A model must have met all of its own.
            self.job.call(self if self.job.model else User(self.case, self.data.head(300)))
            return
        labels = [f"class {y}" for y in self.y] if self.task == "Classifier" else self.y
        table = self.X.assign(target=labels)
        files = {
            "train.csv": table,
            "keyed.csv": table.assign(key=self.key),
            "dated.csv": table.assign(day=pd.to_datetime(self.day)),
            "test.csv": self.X_test,
            "few.csv": self.X_test.head(REASON_ROWS),
        }
        for name in files.keys() & (self.job.command or "").split():
            files[name].to_csv(name, index=False)

    def work(self):
        if self.case.form != "file":
            return seconds(self.job.call, self)
        return self.job.command and seconds(run_command, self.job.command)
