"""Seeded data frames with a column of every kind, and awkward text."""

import numpy as np
import pandas as pd

ODD = ["it's", 'say "hi"', "back\\", "%s ? :x $1", "--", "'); DROP TABLE data; --", "西瓜", "a\nb"]
ODD += ["", " ", "NULL", "nan", "None", "Case", "case", "case "]
START = np.datetime64("2024-01-01", "us")


def make_table(seed, n):
    """Columns of every kind, each with missing values. Larger seeds add unseen categories."""
    rng, more = np.random.default_rng(seed), seed >= 100
    X = pd.DataFrame(
        {
            "computed": rng.normal(size=n) * 1e3,
            "select": rng.integers(-20, 20, n) / 10,
            "count": pd.array(rng.integers(5, size=n), "Int64"),
            'a "b" c\'s': rng.choice(ODD + ["new"] * 3 * more, n),
            "many": rng.choice([f"v{i}" for i in range(90 + 20 * more)], n),
            "code": pd.array(rng.integers(6 + 2 * more, size=n), "Int64"),
            "step": rng.integers(4 + more, size=n) / 10,
            "flag": pd.array(rng.random(n) < 0.5, "boolean"),
            "day": START + rng.integers(400, size=n).astype("m8[D]"),
            "moment": START + rng.integers(10**14, size=n).astype("m8[us]"),
            "zoned": pd.Series(START + rng.integers(10**10, size=n).astype("m8[us]")),
            "wait": rng.integers(-(10**11), 10**12, size=n).astype("m8[us]"),
            "serial": pd.array(2**60 + rng.integers(1000, size=n), "Int64"),
        }
    )
    X["zoned"] = X.zoned.dt.tz_localize("Asia/Kolkata")
    signal = X.rank(pct=True).to_numpy(float).sum(axis=1) + X.many.str[-1].astype(int) % 2
    return X.mask(rng.random(X.shape) < 0.08), signal.to_numpy() + rng.normal(0, 0.5, n)
