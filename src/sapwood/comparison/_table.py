"""Rows, columns and copies of the user's table, each in the table's own type."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from sapwood._data.schema import UnseenCategoryWarning
from sapwood._util.arrays import Ints


@contextmanager
def refitting() -> Iterator[None]:
    """`compare` reads the whole table once; later fits need not repeat what it said."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column .* was (left out|read as)", UserWarning)
        warnings.simplefilter("ignore", UnseenCategoryWarning)
        yield


def take_rows(X: Any, index: Ints) -> Any:
    """Some rows of a table or column."""
    if sparse.issparse(X):
        return X.tocsr()[index]
    if isinstance(X, Mapping):
        return {name: take_rows(column, index) for name, column in X.items()}
    if isinstance(X, Sequence):
        return [X[i] for i in index]
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return X[index] if frame is X else frame[index].to_native()


def drop_columns(X: Any, names: Collection[str]) -> Any:
    """A table whose columns have names, without some of them."""
    if isinstance(X, Mapping):
        return {label: column for label, column in X.items() if str(label) not in names}
    if isinstance(X, Sequence):
        return [drop_columns(row, names) for row in X]
    if isinstance(X, np.ndarray):
        return X[[label for label in X.dtype.names or () if label not in names]]
    frame = nw.from_native(X, eager_only=True)
    kept = [j for j, label in enumerate(frame.columns) if str(label) not in names]
    return frame[:, kept].to_native()


def snapshot(X: Any, n_rows: int) -> Any:
    """A copy that shares no memory with X, nor with an array that a frame was built on."""
    if isinstance(X, Mapping):
        return {name: snapshot(column, n_rows) for name, column in X.items()}
    if isinstance(X, Sequence):
        return deepcopy(X)
    backwards = np.arange(n_rows)[::-1]  # A frame may answer "all rows, in order" with itself.
    return take_rows(take_rows(X, backwards), backwards)
