"""Keys and distinct values are those that numpy's `unique` finds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sapwood._data.ranks import rank_table
from sapwood._data.schema import Schema


def awkward_columns(n_rows, dtype):
    rng, limits = np.random.default_rng(n_rows), np.finfo(dtype)
    normal = rng.normal(size=n_rows)
    edges = [0.0, -0.0, np.nan, -np.nan, limits.max, limits.min, limits.smallest_subnormal]
    columns = [
        normal,
        normal.round(),
        normal.round(2),
        np.full(n_rows, np.nan),
        1 + limits.eps * rng.integers(-n_rows, n_rows, n_rows),  # Only the last bits differ.
        -1.7e9 - rng.integers(3000, size=n_rows) / 8,
        np.where(rng.random(n_rows) < 0.3, rng.choice(edges, n_rows), normal),
    ]
    return np.column_stack(columns).astype(dtype)


def dense_keys(table):
    """From whichever form the table has."""
    if not table.by_row:
        at = np.arange(table.n_rows)[:, None] * table.row_bytes + table.fields["byte"]
        words = sum(table.packed[at + i].astype(np.uint32) << 8 * i for i in range(4))
        return words >> table.fields["shift"] & table.fields["mask"]
    found = []
    for start, across, key in table.by_row, table.by_column:
        along = np.repeat(np.arange(len(start) - 1), np.diff(start))
        found.append(np.tile(table.fields["zero_key"], (table.n_rows, 1)))
        found[-1][(along, across) if len(found) == 1 else (across, along)] = key
    assert_array_equal(*found)
    return found[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1, 2, 41, 700, 70_000])
@pytest.mark.parametrize("form", ["C", "F", "sparse", "sparse, packed"])
def test_keys_are_the_ranks_of_the_values(form, n_rows, dtype, monkeypatch):
    X = awkward_columns(n_rows, dtype)
    if form.startswith("sparse"):
        monkeypatch.setattr("sapwood._data.ranks.DENSE_SHARE", 1 if form == "sparse" else 0)
        X[::3, :-2] = X[:, 1] = 0
    given = sparse.csr_array(X) if form.startswith("sparse") else np.asarray(X, order=form)
    schema, matrix = Schema.learn(given)
    table = rank_table(matrix, schema, 3)
    for column, field, keys in zip(X.T, table.fields, dense_keys(table).T, strict=True):
        values, ranks = np.unique(np.where(np.isnan(column), -np.inf, column), return_inverse=True)
        assert_array_equal(keys, ranks)
        assert_array_equal(table.values[field["first_value"] :][: field["n_keys"]], values)
        assert field["has_missing"] == np.isnan(column).any()
    assert not np.signbit(table.values[table.values == 0]).any()
