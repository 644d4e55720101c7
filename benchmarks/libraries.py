"""Each library behind one interface. A method named in a Table is a step, and gives a number."""

import logging
import math
import pickle
import re
import shutil
import subprocess
import time
from dataclasses import replace
from functools import partial
from importlib import import_module
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from .formats import write_table
from .interfaces import run_command
from .probes import PeakMemory, gil_share, seconds

FAMILIES = {
    "forest": "RandomForest",
    "extra": "ExtraTrees",
    "tuned": "TunedForest",
    "tree": "DecisionTree",
    "c45": "C45",
}
QUANTILES = [0.05, 0.5, 0.95]
SHAP_ROWS = 100
#: In seconds. The target for idle cores is about fits that take longer.
LONG_FIT = 0.25
#: A fit is repeated for this long, to find how much a core idles.
IDLE_SECONDS = 2


class Unsupported(Exception):
    """The library cannot do the work of this case."""


class Library:
    """What all share. The working directory is an empty folder of the library's own."""

    def __init__(self, case, data):
        self.case, self.data, self.model = case, data, None

    def warm_up(self):
        """Pay for lazy imports and thread pools on a few rows, before anything is measured."""
        small = type(self)(replace(self.case, trees=2), self.data.head(300))
        small.train()
        small.score()

    def fit(self):
        first, self.model = self.model is None, None
        with PeakMemory() as peak:
            start, cpu_start = time.perf_counter(), time.process_time()
            self.train()
            self.wall, self.cpu = time.perf_counter() - start, time.process_time() - cpu_start
        if first:  # Later fits reuse memory that the allocator has kept.
            self.peak = peak.bytes
        return self.wall

    def memory(self):
        return self.peak

    def score(self):
        y, predicted = self.data.y_test, self.answer(self.data.X_test)
        return float(np.mean(y == predicted) if self.data.has_classes else r2_score(y, predicted))

    def predict(self):
        return seconds(self.answer, self.data.X_test)

    def array_row(self):
        return self.one_row([self.data.X_test[i : i + 1] for i in range(20)])

    # A peer is given the row in the form that it is fastest on.
    dict_row = frame_row = array_row

    def one_row(self, rows):
        self.use_one_thread()
        return seconds(lambda: [self.answer(row) for row in rows]) / len(rows)

    def save(self):
        return seconds(self.write, "model")

    def load(self):
        def load_and_predict():
            self.model = self.read("model")
            self.answer(self.data.X_test[:1])

        self.write("model")
        return seconds(load_and_predict)


class ScikitLearn(Library):
    def estimator_class(self, name):
        module = "sklearn.tree" if self.case.model == "tree" else "sklearn.ensemble"
        return getattr(import_module(module), name)

    def estimator(self, **extra):
        case = self.case
        name = FAMILIES[case.model] + ("Classifier" if self.data.has_classes else "Regressor")
        if case.model in ("forest", "extra"):
            extra |= {"n_estimators": case.trees, "n_jobs": case.threads}
        return self.estimator_class(name)(random_state=0, **case.params | extra)

    def train(self):
        model, data = self.estimator(), self.data
        if self.case.form == "frame":
            encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
            columns = make_column_transformer((encoder, data.categorical), remainder="passthrough")
            self.model = make_pipeline(columns, model).fit(data.X, data.y)
        else:
            self.model = model.fit(data.X, data.y, sample_weight=data.weight)

    def answer(self, X):
        return self.model.predict(X)

    def use_one_thread(self):
        self.model.set_params(n_jobs=1)

    def write(self, path):
        with open(path, "wb") as file:
            pickle.dump(self.model, file, protocol=5)

    def read(self, path):
        with open(path, "rb") as file:
            return pickle.load(file)

    def to_onnx(self):
        convert = import_module("skl2onnx").to_onnx
        return seconds(lambda: convert(self.model, self.data.X[:1]).SerializeToString())

    def pickle_size(self):
        return len(pickle.dumps(self.model, protocol=5))

    def pruning_path(self):
        return seconds(self.estimator().cost_complexity_pruning_path, self.data.X, self.data.y)

    def importances(self):
        """Each tree walks as many rows as it would have out of its bag."""
        rows = self.data.head(round(len(self.data.y) / math.e))
        return self.fit() + seconds(permutation_importance, self.model, rows.X, rows.y, n_repeats=1)

    def cross_validate(self):
        """Each row's part in the score, over all rows: the mean is the accuracy or R²."""
        data = self.data
        join = pd.concat if self.case.form == "frame" else np.concatenate
        X, y = join([data.X, data.X_test]), np.concatenate([data.y, data.y_test])
        predicted = cross_val_predict(self.estimator(), X, y, cv=KFold(5))
        return 1.0 * (predicted == y) if data.has_classes else 1 - (predicted - y) ** 2 / y.var()


class Sapwood(ScikitLearn):
    def estimator_class(self, name):
        return getattr(import_module("sapwood"), name)

    def estimator(self):
        declared = self.case.form == "declared"
        extra = {"categorical_features": self.data.categorical} if declared else {}
        return super().estimator(n_jobs=self.case.threads, **extra)

    def train(self):
        self.model = self.estimator().fit(self.data.X, self.data.y, sample_weight=self.data.weight)

    def write(self, path):
        self.model.save(path)

    def read(self, path):
        return import_module("sapwood").load(path)

    def saved_size(self):
        self.write("model")
        return Path("model").stat().st_size

    def dict_row(self):
        return self.one_row(self.data.X_test[:20].to_dict("records"))

    def leaves(self):
        return self.model.apply(self.data.X_test[:10_000])

    def idle(self):
        """For how long a core idles in a long fit: serial parts, waits and the last tree.

        The median fit says whether it is long. Otherwise only disturbed runs of a short one count.
        """
        fits, end = [], time.perf_counter() + IDLE_SECONDS
        while time.perf_counter() < end and len(fits) < 9:
            fits.append((self.fit(), self.cpu))
        wall, cpu = np.transpose(fits)
        if np.median(wall) > LONG_FIT:
            return 100 * max(0, float(np.median(self.case.threads * wall / cpu)) - 1)

    def gil(self):
        return 100 * gil_share(self.train)

    def shap(self):
        self.use_one_thread()
        return seconds(self.model.shap_values, self.data.X_test[:SHAP_ROWS])

    def quantiles(self):
        return seconds(self.model.predict_quantiles, self.data.X_test, QUANTILES)

    def importances(self):
        return self.fit() + seconds(self.model.oob_permutation_importance, self.data.X, self.data.y)

    def to_onnx(self):
        export = import_module("sapwood").export_onnx
        return seconds(lambda: export(self.model).SerializeToString())

    def to_sql(self):
        return seconds(import_module("sapwood").export_sql, self.model, dialect="postgresql")

    def command(self):
        """The case's detail is a command line. Its files are written first."""
        data = self.data
        if not Path("train.csv").exists():
            table = data.X.assign(target=[f"class {y}" for y in data.y])
            for name in {"train.csv", *re.findall(r"train\.\S+", self.case.detail)}:
                write_table(table, name)
            data.X_test.to_csv("test.csv", index=False)
            data.X_test.head(10).to_csv("ten_rows.csv", index=False)
            if self.case.detail.startswith("predict"):
                self.train()
                self.write("forest")
        return seconds(run_command, self.case.detail)


class Intelex(ScikitLearn):
    """scikit-learn-intelex with its default 256 bins. It hands what it lacks to scikit-learn."""

    def estimator_class(self, name):
        if self.case.model == "tree":
            raise Unsupported
        return getattr(import_module("sklearnex.ensemble"), name)

    def warm_up(self):
        log, messages = logging.getLogger("sklearnex"), BufferingHandler(capacity=10_000)
        log.handlers, log.propagate = [messages], False
        log.setLevel(logging.INFO)
        super().warm_up()
        log.setLevel(logging.WARNING)
        lines = [record.getMessage() for record in messages.buffer]
        if not lines or not all("running accelerated" in line for line in lines):
            raise Unsupported


class SnapML(ScikitLearn):
    """Snap ML's exact splits, with its trees compressed for prediction."""

    def estimator_class(self, name):
        case, data = self.case, self.data
        is_plain = case.model == "forest" and case.params.keys() <= {"max_depth"}
        if not is_plain or data.y.ndim > 1 or hasattr(data.X, "nnz"):
            raise Unsupported
        kind = getattr(import_module("snapml"), name)
        return partial(kind, compress_trees=True, max_features="sqrt" if data.has_classes else None)


class Shap(ScikitLearn):
    """The shap package on scikit-learn's forest."""

    def shap(self):
        explainer = import_module("shap").TreeExplainer(self.model)
        return seconds(explainer.shap_values, self.data.X_test[:SHAP_ROWS], check_additivity=False)


class QuantileForest(ScikitLearn):
    def estimator_class(self, name):
        def make(quantiles, **params):
            forest = import_module("quantile_forest").RandomForestQuantileRegressor
            # Meinshausen's weights need all the rows of a leaf.
            return forest(max_samples_leaf=None, default_quantiles="mean", **params)

        return make

    def quantiles(self):
        return seconds(self.model.predict, self.data.X_test, QUANTILES, weighted_leaves=True)


class Ydf(Library):
    """Set up for the same work: full depth, leaves of one row, and as many candidate features."""

    def settings(self):
        case, data = self.case, self.data
        params = dict(case.params)
        if params.get("criterion") == "entropy":  # It has no other for classes.
            del params["criterion"]
        n_columns = data.X.shape[1]
        settings = {
            "num_trees": case.trees,
            "num_threads": case.threads,
            "max_depth": params.pop("max_depth", -2) + 1,  # It counts nodes, and -1 is no limit.
            "min_examples": params.pop("min_samples_leaf", 1),
            "num_candidate_attributes": math.isqrt(n_columns) if data.has_classes else n_columns,
            "compute_oob_performances": params.pop("oob_score", False),
            "winner_take_all": False,
            "max_vocab_count": -1,
            "weights": None if data.weight is None else "weight",
        }
        if leaves := params.pop("max_leaf_nodes", None):
            settings |= {"growing_strategy": "BEST_FIRST_GLOBAL", "max_num_nodes": leaves}
        if params or case.model != "forest" or data.y.ndim > 1 or hasattr(data.X, "nnz"):
            raise Unsupported
        return settings

    def columns(self, X):
        return X if isinstance(X, pd.DataFrame) else {"x": X}

    def train(self, **extra):
        ydf, data = import_module("ydf"), self.data
        ydf.verbose(0)
        task = ydf.Task.CLASSIFICATION if data.has_classes else ydf.Task.REGRESSION
        learner = ydf.RandomForestLearner(label="target", task=task, **self.settings() | extra)
        table = self.columns(data.X).copy()
        table["target"] = data.y
        if data.weight is not None:
            table["weight"] = data.weight
        self.model, self.threads = learner.train(table), self.case.threads
        if data.has_classes:
            self.classes = np.array(self.model.label_classes(), int)

    def answer(self, X):
        values = self.model.predict(self.columns(X), num_threads=self.threads)
        if not self.data.has_classes:
            return values
        return self.classes[values.argmax(axis=1) if values.ndim > 1 else 1 * (values > 0.5)]

    def use_one_thread(self):
        self.threads = 1

    def write(self, path):
        shutil.rmtree(path, ignore_errors=True)
        self.model.save(path)

    def read(self, path):
        return import_module("ydf").load_model(path)

    def saved_size(self):
        self.write("model")
        return sum(path.stat().st_size for path in Path("model").iterdir())

    def shap(self):
        rows = self.columns(self.data.X_test[:SHAP_ROWS])
        return seconds(self.model.predict_shap, rows, num_threads=1)

    def importances(self):
        extra = {"compute_oob_performances": True, "compute_oob_variable_importances": True}
        return seconds(self.train, **extra)


class J48:
    """Weka's C4.5 at its defaults. The Java program warms up, and times the build alone."""

    JAR = "/usr/share/java/weka.jar"  # Debian's weka

    def __init__(self, case, data):
        self.data = data

    def warm_up(self):
        data = self.data
        frame = pd.concat([data.X, data.X_test])
        frame = frame.assign(target=np.concatenate([data.y, data.y_test]))
        nominal = [*frame.columns[data.categorical], "target"]
        write_table(frame.astype(dict.fromkeys(nominal, "category")), "table.arff")

    def fit(self):
        program = Path(__file__).with_name("TimeJ48.java")
        command = ["java", "-cp", self.JAR, program, "table.arff", str(len(self.data.y))]
        elapsed, self.accuracy = map(float, subprocess.check_output(command).split())
        return elapsed

    def score(self):
        return self.accuracy


LIBRARIES = {
    "sapwood": Sapwood,
    "scikit-learn": ScikitLearn,
    "intelex": Intelex,
    "ydf": Ydf,
    "snapml": SnapML,
    "shap": Shap,
    "quantile-forest": QuantileForest,
    "j48": J48,
}
