"""The benchmark's data: tables from a folder, data sets of other packages, and generated shapes."""

import gzip
import json
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets

from . import large_files
from .r_tables import R_TABLES, read_complete

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


@dataclass(frozen=True)
class Data:
    """Shuffled rows, split 80:20. Classes are integers; the target of a regression is float."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    weight: np.ndarray | None
    #: The positions of the columns that hold categories.
    categorical: list[int]

    @property
    def has_classes(self):
        return self.y.dtype.kind == "i"

    def head(self, n):
        weight = None if self.weight is None else self.weight[:n]
        parts = {name: getattr(self, name)[:n] for name in ("X", "y", "X_test", "y_test")}
        return replace(self, weight=weight, **parts)


def classification(rows, columns=50, informative=20, **options):
    return datasets.make_classification(
        rows, columns, n_informative=informative, random_state=0, **options
    )


def friedman(rows, columns=20):
    return datasets.make_friedman1(rows, columns, noise=1, random_state=0)


def product_of_normals(rows):
    """A heavy tail, off which trees peel a few rows at a time."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, 12))
    return X, X[:, :4].prod(axis=1) + 0.1 * rng.normal(size=rows)


def distorted(change, rows):
    X, y = classification(rows, 20, 10)
    return change(X, np.random.default_rng(1)), y


def many_categories(rows):
    X, y = friedman(rows, 5)
    rng = np.random.default_rng(1)
    category = rng.integers(10_000, size=rows)
    frame = pd.DataFrame(X).add_prefix("x").assign(category=pd.Categorical(category.astype(str)))
    return frame, y + 3 * rng.normal(size=10_000)[category]


def several_outputs(rows, classes):
    X, y = datasets.make_regression(rows, 20, n_targets=4, noise=10, random_state=0)
    return X, (y > 0).astype(int) if classes else y


def documents(rows):
    """Word counts: 50 words a row by Zipf's law, from as many words as there are rows."""
    rng = np.random.default_rng(1)
    words = (rows ** rng.random((rows, 50))).astype(np.int32)
    at = np.arange(rows, dtype=np.int32).repeat(50), words.ravel()
    X = sparse.csr_array((np.ones(words.size, np.float32), at), shape=(rows, rows))
    tone = X @ rng.normal(size=rows)
    return X, (tone > np.median(tone)).astype(int)


#: For each name, the usual number of rows and a function from a number of rows to X and y.
GENERATED = {
    "make_classification": (100_000, classification),
    "make_friedman1": (100_000, friedman),
    "product of four normals": (30_000, product_of_normals),
    "5 million rows": (5_000_000, partial(classification, columns=10, informative=6)),
    "20,000 columns": (250, partial(classification, columns=20_000, n_redundant=2000)),
    "100 classes": (50_000, partial(classification, columns=30, n_classes=100)),
    "10,000 categories": (50_000, many_categories),
    "4 numeric outputs": (10_000, partial(several_outputs, classes=False)),
    "4 class outputs": (20_000, partial(several_outputs, classes=True)),
    "sparse 100,000 x 100,000": (100_000, documents),
    "sorted": (50_000, partial(friedman, columns=10)),  # `prepare` sorts it, after the split.
} | {
    name: (50_000, partial(distorted, change))
    for name, change in {
        "30% missing values": lambda X, rng: np.where(rng.random(X.shape) < 0.3, np.nan, X),
        "skewed": lambda X, rng: np.exp(2 * X),
        "tied": lambda X, rng: np.where(rng.random(X.shape) < 0.7, 0, X.round()),
        "pure noise": lambda X, rng: rng.normal(size=X.shape),
    }.items()
}
BUNDLED = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "breast_cancer_wisconsin": datasets.load_breast_cancer,
}


def read_fashion_mnist():
    def read(name, offset):
        content = gzip.decompress((FASHION_MNIST / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=offset)

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8).astype(int)


def find_tables(folder):
    """The Parquet files under a folder, and the CSV files that an index.json describes, by name."""
    if folder is None:
        return {}
    described = [path for path in folder.rglob("*.csv") if path.with_name("index.json").exists()]
    return {path.stem: path for path in sorted(described) + sorted(folder.rglob("*.parquet"))}


def read_table(path):
    """The last column is the target. It holds classes unless it holds numbers."""
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path)
    else:
        entry = json.loads(path.with_name("index.json").read_bytes())["tables"][path.stem]
        target = [entry["target"]] if entry["task"] == "classification" else []
        types = dict.fromkeys(entry["categorical"] + target, "str")
        frame = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    y = frame.pop(frame.columns[-1])
    return frame, y.cat.codes.to_numpy(int) if y.dtype == "category" else y.to_numpy(float)


@lru_cache(maxsize=1)
def load(name, rows, most_rows, folder):
    """X and y, shuffled. Raises FileNotFoundError if there is no such table."""
    if name in large_files.TABLES:
        return large_files.describe(name, most_rows)
    if name in GENERATED:
        usual_rows, generate = GENERATED[name]
        X, y = generate(min(rows or usual_rows, most_rows or np.inf))
    elif name in BUNDLED:
        X, y = BUNDLED[name](return_X_y=True)
    elif name in R_TABLES:
        X, y = read_complete(name)
    elif name == "fashion_mnist":
        X, y = read_fashion_mnist()
    elif path := find_tables(folder).get(name):
        X, y = read_table(path)
    else:
        raise FileNotFoundError(f"no {name}.parquet in the folder given by --data")
    order = np.random.default_rng(0).permutation(len(y))[:rows][:most_rows]
    return X.iloc[order] if isinstance(X, pd.DataFrame) else X[order], y[order]


def prepare(case, most_rows, folder):
    """The data of a case, in its form."""
    if case.data in large_files.TABLES:
        return load(case.data, case.rows, most_rows, folder)
    X, y = load(case.data, case.rows, most_rows, folder)
    rng = np.random.default_rng(2)
    if case.noise_categories:
        noise = rng.integers(case.noise_categories, size=len(y))
        X = X.assign(added_noise=pd.Categorical(noise.astype(str)))

    categorical = []
    if isinstance(X, pd.DataFrame):
        categories = X.select_dtypes("category")
        categorical = [X.columns.get_loc(name) for name in categories]
        if case.form in ("frame", "file"):
            X = X.assign(**{name: categories[name].astype("str") for name in categories})
        else:
            codes = {
                name: categories[name].cat.codes for name in categories
            }  # A missing value is -1.
            if case.form == "declared":
                codes = {name: code.where(code >= 0) for name, code in codes.items()}
            X = np.ascontiguousarray(X.assign(**codes).to_numpy(np.float32))
    else:
        X = X.astype(np.float32)

    n = len(y) * 4 // 5
    train = np.argsort(X[:n, 0]) if case.data == "sorted" else slice(n)
    weight = rng.uniform(0.1, 2, n) if case.weighted else None
    return Data(X[train], y[train], X[n:], y[n:], weight, categorical)
