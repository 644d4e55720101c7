"""Rows and copies of the user's table, each in the table's own type."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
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
        warnings.filterwarnings("ignore", "The pruned tree is one leaf", UserWarning)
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


def snapshot(X: Any, n_rows: int) -> Any:
    """A copy that shares no memory with X, nor with an array that a frame was built on."""
    if isinstance(X, Mapping):
        return {name: snapshot(column, n_rows) for name, column in X.items()}
    if isinstance(X, Sequence):
        return deepcopy(X)
    backwards = np.arange(n_rows)[::-1]  # A frame may answer "all rows, in order" with itself.
    return take_rows(take_rows(X, backwards), backwards)
