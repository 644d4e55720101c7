"""A target that was left among the features."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sapwood._data.schema.frames import Frame, open_frame
from sapwood._data.schema.libraries import read_series
from sapwood._data.schema.series import Numbers, Series
from sapwood._data.targets import split_columns

#: In fewer rows than this, a feature may equal the target by chance.
ENOUGH_ROWS = 20


def find_target_in(X: Any, y: Any, by_any_name: bool = False) -> str:
    """What to tell a user who took y from a table and left it there; else nothing.

    A column of y is looked for under its own name. With `by_any_name`, one that has no name, as an
    array has none, is looked for in every named column of X.
    """
    if not _may_have_names(X):
        return ""
    outputs = [(name, column) for name, column in split_columns(y) if name or by_any_name]
    if not outputs:
        return ""
    frame = open_frame(X)
    for name, column in outputs:
        for j, label in enumerate(frame.labels or ()):
            is_suspect = str(label) == name if name else frame.shape[0] >= ENOUGH_ROWS
            if is_suspect and _is_copy(frame, j, column):
                return (
                    f"X holds the target {label!r}, so a model would only copy it. Drop it from X."
                )
    return ""


def _may_have_names(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return bool(X.dtype.names)
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], Mapping)
    return not issparse(X)


def _is_copy(frame: Frame, position: int, column: Any) -> bool:
    with suppress(TypeError, ValueError):  # What cannot be read is reported where it is needed.
        return np.array_equal(_cells(frame.series(position, "")), _cells(read_series(column, "")))
    return False


def _cells(series: Series) -> NDArray[Any]:
    if isinstance(series, Numbers) and series.kind == "number" and series.is_missing is None:
        return series.values
    labels = series.as_labels("")
    return np.fromiter(labels.cells, object).take(labels.codes)
