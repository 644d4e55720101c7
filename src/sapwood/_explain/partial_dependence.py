"""How the mean prediction moves with one feature."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import Bunch

from sapwood._data.schema import Column, Matrix, Schema
from sapwood._data.schema.schema import suggest
from sapwood._util.arrays import Floats

#: The grid of a number leaves out this share of the rows at either end, where outliers lie.
TAIL = 0.025


def partial_dependence(
    schema: Schema,
    matrix: Matrix,
    feature: str | int,
    predict: Callable[[Matrix], Floats],
    grid_resolution: int,
    max_rows: int | None,
) -> Bunch:
    """The mean of `predict` over the rows, with the feature set to each value of a grid in turn."""
    if grid_resolution < 2:
        raise ValueError(f"grid_resolution must be 2 or more, not {grid_resolution!r}.")
    if max_rows is not None and max_rows < 1:
        raise ValueError(f"max_rows must be 1 or more, or None, not {max_rows!r}.")
    j = _find(schema, feature)
    column = schema.columns[j]
    cells = (matrix[:, [j]].toarray()[:, 0] if issparse(matrix) else matrix[:, j]).astype(float)
    points = _grid(column, cells, grid_resolution)
    rows = np.sort(np.random.default_rng(0).permutation(len(cells))[:max_rows])
    sample = matrix[rows]
    average = [predict(_with_value(sample, j, point)).mean(axis=0) for point in points]
    grid = np.fromiter((_decode(column, point) for point in points.tolist()), object)
    labels = [column.format(point) for point in points]
    return Bunch(grid=grid, labels=labels, positions=points, average=np.array(average))


def _find(schema: Schema, feature: str | int) -> int:
    n_columns = len(schema.columns)
    if isinstance(feature, str) and feature in schema.names:
        j = schema.names.index(feature)
    elif isinstance(feature, int | np.integer) and -n_columns <= feature < n_columns:
        j = int(feature) % n_columns
    else:
        raise ValueError(
            f"{feature!r} is not the name or the index of one of the model's {n_columns} columns."
            + suggest(str(feature), schema.names)
        )
    if schema.columns[j].kind == "ignored":
        raise ValueError(f"The model left out column {schema.names[j]!r}, so it has no effect.")
    return j


def _grid(column: Column, cells: Floats, size: int) -> Floats:
    """Values that the rows really have, in order, and last NaN if some have none."""
    known = cells[~np.isnan(cells)]
    points, counts = np.unique(known, return_counts=True)
    if len(points) > size and column.kind == "category":
        points = np.sort(points[np.argsort(-counts, kind="stable")[:size]])
    elif len(points) > size:
        # A value that most rows share, such as 0, counts for no more than one step of the grid.
        reach = np.cumsum(np.minimum(counts, max(len(known) // size, 1)))
        wanted = np.linspace(TAIL, 1 - TAIL, size) * reach[-1]
        points = points[np.unique(np.searchsorted(reach, wanted))]
    return np.append(points, np.nan) if len(known) < len(cells) else points


def _with_value(sample: Matrix, j: int, value: float) -> Matrix:
    """The rows with column j set to `value`. A dense sample is changed in place."""
    if not issparse(sample):
        sample[:, j] = value
        return sample
    cells, rows = sample.tocoo(), np.arange(sample.shape[0])
    kept = cells.col != j
    data = np.append(cells.data[kept], np.full(len(rows), value, sample.dtype))
    places = np.append(cells.row[kept], rows), np.append(cells.col[kept], np.full(len(rows), j))
    return csr_array((data, places), sample.shape)


def _decode(column: Column, x: float) -> Any:
    """An encoded value as a user would write it."""
    if x != x:
        return None
    if column.kind == "category":
        return column.categories[int(x)]
    if column.kind == "boolean":
        return x > 0.5
    if column.kind == "number":
        return column.origin + (int(x) if x.is_integer() else x)
    span = dt.timedelta(seconds=column.origin, microseconds=x / 1000)
    if column.kind == "duration":
        return span
    moment = dt.datetime(1970, 1, 1, tzinfo=dt.UTC if column.zoned else None) + span
    return {"date": moment.date(), "time": moment.timetz()}.get(column.kind, moment)
