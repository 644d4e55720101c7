"""A comparison speaks of the table that it was given, at a cost that follows its size."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import sapwood as sw
from sapwood.comparison import usual_models


def page_of(result, path):
    result.save_report(path)
    return re.sub(r"<td>[^<]* m?s</td>", "", path.read_text("utf-8"))


def columns_of(X):
    return dict(zip("abc", X.T, strict=True))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda X: X,
        list,
        columns_of,
        lambda X: pd.DataFrame(X, copy=False),
        lambda X: pl.DataFrame(columns_of(X)),
        lambda X: pa.table(columns_of(X)),
        lambda X: sparse.csc_array((X.T.ravel(), np.tile(range(60), 3), range(0, 181, 60))),
    ],
)
def test_later_changes_to_the_arguments_do_not_reach_the_report(wrap, tmp_path):
    X = np.asfortranarray(np.random.default_rng(0).normal(size=(60, 3)))
    y = 2 * X[:, 0]
    models = [sw.DecisionTreeRegressor(), sw.RandomForestRegressor(5, random_state=0)]
    before, after = (sw.compare(wrap(X), y, estimators=models, cv=2) for _ in range(2))
    expected = page_of(before, tmp_path / "before.html")
    X[:], y[:30] = X[::-1] + 1, 0
    models[0].set_params(max_depth=1)
    assert page_of(after, tmp_path / "after.html") == expected


def with_missing(n_rows, share, n_categories=0):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, n_categories or 10**6, (n_rows, 3)), columns=list("abc"))
    return X.mask(random.random(X.shape) < share).astype("category" if n_categories else float)


@pytest.mark.parametrize(
    ("table", "multiplies"),
    [
        ((20_000, 0.3), True),
        ((20_000, 0.1, 3000), True),
        ((500, 0.3), False),
        ((20_000, 0.01), False),
        ((20_000, 0.05, 10), False),
        ((20_000, 0, 3000), False),
    ],
)
def test_missing_values_take_every_branch_only_where_that_is_cheap(table, multiplies):
    X = with_missing(*table)
    classic = list(usual_models("classification", X).items())[:2]
    suffix, missing = (", missing=learn", "learn") if multiplies else ("", "fractional")
    assert [name for name, _ in classic] == [f"ID3{suffix}", f"C4.5{suffix}"]
    assert [model.missing for _, model in classic] == [missing] * 2
    assert usual_models("classification", X, missing="blend")["ID3"].missing == "blend"


def test_compare_bounds_its_usual_models():
    X = with_missing(3000, 0.4)
    assert "ID3, missing=learn" in str(sw.compare(X, X.a > 10**5, cv=0.2))
