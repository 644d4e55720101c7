"""The schema of a Dask collection is the one that its rows give on one machine."""

import datetime as dt
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import sapwood as sw

from oracles.clusters import bits, cut, spread

pytestmark = pytest.mark.usefixtures("client")
pytest.importorskip("distributed")

N = 600
rng = np.random.default_rng(0)
SECONDS = pd.to_timedelta(np.sort(rng.integers(10**9, size=N)), "s")
STAMPS = pd.Series(pd.Timestamp("1960-01-01") + SECONDS + pd.Timedelta(123, "ms"))
EVERY_KIND = pd.DataFrame(
    {
        "float": rng.normal(size=N),
        "single": rng.normal(size=N).astype(np.float32),
        "int": rng.integers(-300, 300, N),
        "wide": 2**62 + rng.integers(10**6, size=N),
        "one wide": np.append(np.arange(N - 1), 2**60),
        "nullable": pd.array([None] * 300 + list(range(300)), "Int64"),
        "flag": rng.random(N) < 0.5,
        "flag objects": pd.Series([True, False, None] * 200, dtype=object),
        "stamp": STAMPS,
        "zoned": STAMPS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        "day": STAMPS.dt.floor("D").mask(np.arange(N) < 250),
        "one late hour": STAMPS.dt.floor("D") + pd.to_timedelta((np.arange(N) == N - 1) * 1, "h"),
        "far end": STAMPS.astype("M8[s]").mask(np.arange(N) % 9 == 0, np.datetime64("9999-12-31")),
        "date objects": STAMPS.dt.date,
        "date text": STAMPS.dt.strftime("%Y-%m-%d %H:%M"),
        "clock": [dt.time(i % 24, i % 60) for i in range(N)],
        "wait": SECONDS - SECONDS[400],
        "month": STAMPS.dt.to_period("M"),
        "price": [Decimal(i % 50) / (1 if i < 400 else 4) for i in range(N)],
        "town": np.repeat(["a", "b", "c", "only at the end"], [200, 200, 199, 1]),
        "late town": [None] * 500 + ["x", "y"] * 50,
        "declared": pd.Categorical(rng.integers(5, size=N), range(9)),
        "code": rng.integers(40, size=N),
        "identifier": [f"id{i}" for i in range(N)],
        "distinct in each partition": [f"k{i % 150}" for i in range(N)],
        "dates and a word": STAMPS.dt.strftime("%Y-01-01").mask(np.arange(N) == N - 1, "soon"),
        "nothing": np.nan,
        "no text": pd.Series([None] * N, dtype=object),
    }
)
Y = pd.Series(rng.normal(size=N))


def fit(X, y, weight=None, **options):
    """A forest's bits, and what was warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        forest = sw.RandomForestRegressor(2, random_state=0, **options).fit(X, y, weight)
    return bits(forest), sorted(str(w.message) for w in caught if w.category is UserWarning)


@pytest.mark.parametrize(
    ("weight", "few_distinct"),
    [(None, 20_000), (None, 3), (np.arange(N) > 320, 20_000)],
    ids=["all rows", "counted again", "later rows"],
)
def test_every_kind_of_column(weight, few_distinct, monkeypatch):
    monkeypatch.setattr("sapwood._cluster.columns.FEW_DISTINCT", few_distinct)
    X, options = cut(EVERY_KIND, 1, 150, 150, 300, 450), {"categorical_features": ["code"]}
    assert fit(X, cut(Y, 77), weight, **options) == fit(EVERY_KIND, Y, weight, **options)


def test_partitions_whose_types_differ():
    first = {"count": [1, 2, 3], "town": [np.nan] * 3, "code": [1, 2, 2], "on": [True, False, True]}
    second = {"count": [4.5, np.nan], "town": ["a", "b"], "code": ["x", "y"], "on": [2, 3]}
    parts = [pd.DataFrame(first), pd.DataFrame(second)]
    parts[0]["size"], parts[1]["size"] = pd.Categorical(list("SSM")), pd.Categorical(list("LM"))
    whole = pd.concat(parts)
    y = np.arange(5)
    assert fit(spread([parts[0], parts[1].iloc[:, ::-1]]), y) == fit(whole, y)


def test_thousands_of_categories_beside_an_identifier():
    n = 60_000
    X = pd.DataFrame({"shop": np.arange(n) // 12, "order": np.arange(n)}).astype(str).add("x")
    y = pd.Series(np.arange(n) // 12 % 2)
    found = fit(cut(X, 15_000, 30_000, 45_000), y, max_depth=2)
    assert found == fit(X, y, max_depth=2)
    shop, order = found[0][0]["columns"]
    assert (len(shop["levels"]), order["kind"]) == (5000, "ignored")


def test_an_array_in_blocks_and_of_unknown_length():
    import dask.array as da

    X = EVERY_KIND[["float", "int", "code"]].to_numpy()
    blocks, y = da.from_array(X, (130, 2)), da.from_array(Y.to_numpy(), 250)
    assert fit(blocks, y, categorical_features=[2]) == fit(X, Y, categorical_features=[2])
    kept = blocks[:, 1] > 0
    assert fit(blocks[kept], y.rechunk(130)[kept]) == fit(X[X[:, 1] > 0], Y[X[:, 1] > 0])


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr("sapwood._cluster.columns.FEW_DISTINCT", 3)
    monkeypatch.setattr("sapwood._cluster.columns.MOST_DISTINCT", 100)
    with pytest.raises(ValueError, match="'distinct in each partition' has over 100 distinct"):
        fit(cut(EVERY_KIND[["distinct in each partition"]], 80), Y)


def test_zones_in_one_partition_only_are_refused():
    parts = [EVERY_KIND[[name]].set_axis(["at"], axis=1) for name in ("stamp", "zoned")]
    with pytest.raises(ValueError, match="'at' mixes times with a time zone and times without"):
        fit(spread(parts), np.arange(2 * N))


def test_a_target_that_was_left_in_x_draws_a_warning():
    table = cut(EVERY_KIND[["float", "int"]], 300)
    assert "X holds the target 'int'" in fit(table, table["int"])[1][0]
