"""With --scheduler, many Parquet files give what their rows give in one file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sapwood as sw

from oracles.clusters import bits, local_client

rng, N = np.random.default_rng(0), 600
TABLE = pd.DataFrame(
    {
        "row": np.arange(N) + 1,
        "size": rng.normal(size=N).round(2),
        "town": np.repeat(["a", "b", None, "last"], [300, 200, 98, 2]),
        "email": [f"{i}@example.org" for i in range(N)],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=N), "D"),
        "code": rng.integers(-1, 4, N),
        "nothing": np.nan,
        "label": np.repeat([np.nan, 10, 2, 3], [60, 300, 238, 2]),
    }
)
FIT = "--target label --type code=category --missing code=-1 --set n_estimators=6"


@pytest.fixture(scope="module")
def cluster():
    with local_client(processes=False) as client:
        yield f"--scheduler {client.scheduler.address}"


@pytest.fixture
def files(run, monkeypatch):
    """One file is empty, one has no target, and the last is cut into slices."""
    monkeypatch.setattr("sapwood.cli.reading.folders.CELLS_PER_SLICE", 1600)
    TABLE.to_parquet("one.parquet")
    Path("many").mkdir()
    Path("many/_SUCCESS").touch()
    for number, rows in (1, slice(50)), (2, slice(50, 53)), (9, slice(0)), (10, slice(53, N)):
        TABLE[rows].to_parquet(f"many/part.{number}.parquet")


def test_fit_gives_the_model_and_the_words_of_one_file(run, files, cluster):
    said = run(f"fit many -o remote {FIT} {cluster}").err.splitlines()
    assert said[:-1] == run(f"fit one.parquet -o local {FIT}").err.splitlines()[:-1]
    assert said[-1].endswith("6 trees, each from 540 rows.")
    remote, local = sw.load("remote"), sw.load("local")
    assert remote.feature_names_in_.tolist() == ["size", "town", "day", "code"]
    assert (bits(remote), remote._reading) == (bits(local), local._reading)


def test_a_tuned_forest_on_samples_of_a_pattern(run, files, cluster):
    options = "--model tuned-forest --set effort=0.05 --set rows_per_sample=300 --time day"
    said = run(f"fit 'many/part.*' -o model --target size {options} {cluster}").err
    assert "TunedForestRegressor" in said and "each from 300 rows" in said
    assert set(sw.load("model").tuning_.sample) == {0, 1}


def test_predict_writes_the_results_of_one_file(run, files, cluster):
    TABLE[:400].to_parquet("early.parquet")
    run(f"fit early.parquet -o model {FIT}")
    options = "--proba --reasons 2 --keep email --keep day"
    remote, local = (
        run(f"predict model {x} {options}") for x in (f"many {cluster}", "one.parquet")
    )
    assert remote.out == local.out
    assert "part.10.parquet: Column 'town', row 546: 'last'" in remote.err
    assert remote.err.endswith("count as missing, in 2 rows.\n")
    refused = run(f"predict model many -o many/part.1.parquet {cluster}", fails=True)
    assert "is an input" in refused.err


def test_columns_that_are_in_the_names_of_folders(run, cluster):
    table = TABLE[["size", "code"]].assign(kind=np.where(TABLE["size"] > 0, "a b/c", "_d"))
    table.to_parquet("hive", partition_cols=["kind", "code"])
    said = run(f"fit hive -o model --target kind --set n_estimators=3 {cluster}").err
    assert "from 600 rows" in said and "number (2): size, code" in said
    assert sw.load("model").score(table, table.kind) > 0.99


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (TABLE.drop(columns="day"), "more.parquet lacks it."),
        (TABLE.astype({"size": str}), "'size' is a category in some files, and a number"),
        (TABLE[:99].assign(size=np.inf), "more.parquet: Column 'size', row 61: inf is infinite"),
        (None, "more.parquet: "),
    ],
)
def test_a_file_that_does_not_belong_is_named(run, files, cluster, other, message):
    Path("many/more.parquet").write_bytes(b"no table" if other is None else other.to_parquet())
    assert message in run(f"fit many -o model {FIT} {cluster}", fails=True).err


def test_codes_in_the_names_of_folders_keep_their_zeros(run, cluster):
    table = TABLE[["size"]][:40].assign(zip=["00501", "501"] * 20, y=["p", "q"] * 20)
    table.to_parquet("hive", partition_cols=["zip"])
    run(f"fit hive -o model --target y --set n_estimators=3 --set max_features=2 {cluster}")
    lines = run(f"predict model hive --keep zip {cluster}").out.splitlines()
    assert set(lines[1:]) == {"00501,p", "501,q"}


def test_small_files_of_pandas_whose_types_and_indexes_differ(run, cluster):
    table = TABLE[["row", "size"]][:15].assign(y=list("ppppppppqqqqqqq"))
    table[:5].assign(n=range(5), note=None).to_parquet("a.parquet")
    table[5:10].assign(n=0.5, note="x").set_axis([1, 4, 9, 3, 2]).to_parquet("b.parquet")
    table[10:].assign(n=None, note=np.nan).to_parquet("c.parquet")
    said = run(f"fit '?.parquet' -o model --target y --set n_estimators=2 {cluster}").err
    assert "left out as row numbers: row" in said
    run(f"predict model '?.parquet' --keep n --keep note -o out.parquet {cluster}")
    assert pd.read_parquet("out.parquet").count().tolist() == [10, 5, 15]

    table[10:].assign(n=2**62 + 1, note="y").to_parquet("c.parquet")
    assert str(2**62 + 1) in run(f"predict model '?.parquet' --keep n {cluster}").out
    said = run(f"predict model '?.parquet' --keep n -o out.parquet {cluster}", fails=True).err
    assert "--keep n is Float64 in" in said and "c.parquet, and no one type" in said


def test_dates_in_two_orders_are_refused(run, cluster):
    for name, day in ("a", "31/01/2024"), ("b", "01/31/2024"):
        pd.DataFrame({"day": [day] * 2, "y": ["p", "q"]}).to_parquet(f"{name}.parquet")
    said = run(f"fit '*.parquet' -o model --target y --type day=date {cluster}", fails=True).err
    assert "--date-order dmy in some rows, and mdy in others" in said


def test_what_is_no_folder_of_parquet_files_is_refused(run, files):
    nowhere = "--scheduler unused"  # Each is refused before it connects.
    assert "with --scheduler" in run(f"fit many -o model {FIT}", fails=True).err
    assert "no files in many/x*" in run(f"fit 'many/x*' -o model {nowhere}", fails=True).err
    Path("many/_delta_log").mkdir()
    assert "Delta Lake" in run(f"fit 'many/*.parquet' -o model {nowhere}", fails=True).err
    Path("many/_delta_log").rmdir()
    Path("many/notes.csv").touch()
    assert "notes.csv is none" in run(f"fit many -o model {nowhere}", fails=True).err


def test_dates_that_parquet_holds_as_text_are_cut_as_dates(run, cluster):
    days = pd.date_range("2020-01-01", periods=200).strftime("%Y-%m-%d")
    table = pd.DataFrame({"day": days, "late": days > "2020-04-01"})
    Path("even").mkdir()
    table[::2].to_parquet("even/part.parquet", index=False)
    table[1::2].drop(index=91).to_parquet("odd.parquet", index=False)
    for source in "even/part.parquet", f"even {cluster}":
        assert "date (1): day" in run(f"fit {source} --target late -o model").err
        late = run("predict model odd.parquet").out.lower().split()[1:]
        assert late == ["false"] * 45 + ["true"] * 54
