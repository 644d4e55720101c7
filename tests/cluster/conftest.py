import numpy as np
import pandas as pd
import pytest

from oracles.clusters import local_client


@pytest.fixture(scope="module")
def client():
    """Workers in this process, which start at once."""
    with local_client(processes=False) as client:
        yield client


@pytest.fixture(scope="session")
def loans():
    """X, classes and amounts. It is sorted by class, the last class is rare, and one town and one
    stretch of missing values come only at the end."""
    rng, n = np.random.default_rng(0), 900
    X = pd.DataFrame(
        {
            "income": rng.normal(size=n),
            "debt": rng.normal(size=n).round(),
            "age": rng.integers(18, 90, n),
            "town": rng.choice(list("abcdef"), n),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )
    amount = X.income - X.debt + (X.town == "a") + rng.normal(size=n) / 2
    order = amount.argsort()
    X, amount = X.iloc[order].reset_index(drop=True), amount.iloc[order].reset_index(drop=True)
    X.loc[n - 30 :, ["town", "debt"]] = "z", np.nan
    grade = pd.Series(np.repeat(["bad", "good", "rare"], [600, 298, 2]), name="grade")
    return X, grade, amount.rename("amount")
