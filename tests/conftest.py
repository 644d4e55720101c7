"""Fixtures for the reference tables, which are kept outside the repository."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder that SAPWOOD_DATA names. Without it, the test is skipped."""
    if not os.environ.get("SAPWOOD_DATA"):
        pytest.skip("set SAPWOOD_DATA to the folder of reference tables")
    return Path(os.environ["SAPWOOD_DATA"]).resolve(strict=True)


@pytest.fixture(scope="session")
def read_table(data_dir):
    """`X, y = read_table("titanic")`, for a table of tables/, textbook/ or large/, in pandas.

    Categorical columns and class targets are text, or `category` in large/.
    """
    index = json.loads((data_dir / "tables/index.json").read_text(encoding="utf-8"))["tables"]

    def read(name):
        if name in index:
            entry = index[name]
            target = [entry["target"]] if entry["task"] == "classification" else []
            frame = read_csv(data_dir / "tables" / entry["file"], entry["categorical"] + target)
        elif (path := data_dir / f"textbook/{name}.csv").exists():
            frame = read_csv(
                path, ["windy"]
            )  # TRUE and FALSE are categories in the weather tables.
        else:
            frame = pd.read_parquet(data_dir / f"large/{name}.parquet")
        return frame.iloc[:, :-1], frame.iloc[:, -1]

    return read


def read_csv(path, text_columns):
    """Only an empty cell is missing: `None` is a category in some tables."""
    types = dict.fromkeys(text_columns, "str")
    return pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
