"""The `groups` of a fit: rows that belong together, such as those of one customer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from numpy.lib.recfunctions import drop_fields
from numpy.typing import NDArray
from scipy.sparse import issparse

from .schema.frames import open_frame
from .schema.libraries import library_of, read_series
from .schema.schema import suggest
from .schema.series import Labels, Series

Groups = NDArray[np.int32]


def read_groups(X: Any, groups: Any) -> tuple[Any, Groups | None]:
    """X without the column that `groups` may name, and each row's group.

    Groups are numbered from 0 in the order of their first rows, so the numbers do not depend on
    the type of the keys, and say nothing about them. The caller checks the length.
    """
    if groups is None:
        return X, None
    codes = _number_groups(read_keys(X, groups, "groups"))
    return drop_column(X, groups) if isinstance(groups, str) else X, codes


def read_keys(X: Any, keys: Any, parameter: str) -> Series:
    """A parameter that holds a key for each row, or names the column of X that does."""
    if not isinstance(keys, str):
        return _read_array(keys, parameter)
    frame = None if issparse(X) else open_frame(X)
    if frame is None or frame.labels is None:
        raise ValueError(
            f"{parameter}={keys!r} names a column, but X has no column names. Pass an array with "
            "a value for each row."
        )
    names = list(map(str, frame.labels))
    if keys not in names:
        raise ValueError(f"{parameter}={keys!r} is not a column of X.{suggest(keys, names)}")
    if names.count(keys) > 1:
        raise ValueError(f"{names.count(keys)} columns are named {keys!r}. Rename or drop some.")
    return frame.series(names.index(keys), keys)


def drop_column(X: Any, name: str) -> Any:
    """X, in its own type, without a column that it has."""
    return _drop_label(X, next(label for label in open_frame(X).labels or () if str(label) == name))


def renumber(groups: NDArray[Any]) -> Groups:
    """The same groups, numbered from 0 in the order of their first rows."""
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first)).astype(np.int32)[codes]


def _read_array(given: Any, parameter: str) -> Series:
    if library_of(given):
        return read_series(given, parameter)
    keys = np.asanyarray(given, object if isinstance(given, list | tuple) else None)
    if keys.shape[1:] == (1,):
        keys = keys[:, 0]
    if keys.ndim != 1 or not keys.size:
        raise ValueError(
            f"{parameter} must be the name of a column of X, or hold one key for each row. It has "
            f"shape {keys.shape}."
        )
    return read_series(keys, parameter)


def number_keys(keys: Series) -> Groups:
    """Each row's group. A row without a key is a group of its own."""
    if isinstance(keys, Labels):
        number: dict[Any, int] = {}  # Two cells can be equal, as are 1 and 1.0.
        values = np.array([number.setdefault(cell, len(number)) for cell in keys.cells])[keys.codes]
    else:
        values = keys.values
    if (is_missing := keys.find_missing()).any():
        values = np.where(is_missing, -1 - np.arange(len(values)), renumber(values))
    return renumber(values)


def _number_groups(keys: Series) -> Groups:
    is_missing = keys.find_missing()
    if is_missing.any():
        raise ValueError(
            f"groups has a missing value in {is_missing.sum()} of its rows, first in row "
            f"{is_missing.argmax()}. Give each such row a group, of its own if it has no other."
        )
    return number_keys(keys)


def _drop_label(X: Any, label: Any) -> Any:
    if isinstance(X, Mapping):
        return {name: column for name, column in X.items() if name != label}
    if isinstance(X, list | tuple):
        return [_drop_label(row, label) for row in X]
    if isinstance(X, np.ndarray):
        return drop_fields(X, label, usemask=False)
    if is_pandas_dataframe(X):
        return X.drop(columns=[label])
    if hasattr(X, "drop_columns"):  # Arrow
        return X.drop_columns([label])
    return X[:, [j for j, name in enumerate(X.columns) if name != label]]
