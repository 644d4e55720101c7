"""Every dense input behind one interface, `Frame`, and sparse input as canonical CSR."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sapwood._util.arrays import realign

from .series import Series, read_narwhals, read_numpy, read_objects, read_pandas

#: float64 holds every integer up to here.
EXACT = 2**53

_NUMPY_TYPES: dict[Any, np.dtype[Any]] = {
    getattr(nw, name): np.dtype(name.lower())
    for name in ["Float32", "Float64"]
    + [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
} | {nw.Boolean: np.dtype(bool)}


class Frame(ABC):
    shape: tuple[int, ...]
    #: The columns' names as given, of any type; None if they have none.
    labels: list[Any] | None = None
    #: Whether `first_row` may lose nanoseconds, or the last digits of a wide integer.
    rounds_rows = False

    @abstractmethod
    def series(self, position: int, name: str) -> Series:
        """One column; `name` is for messages."""

    @abstractmethod
    def first_row(self) -> Sequence[Any]:
        """The first row as Python objects."""

    def block_types(self) -> Sequence[np.dtype[Any] | None]:
        """The type of each column that `block` can read, and None for the others."""
        return [None] * self.shape[1]

    def block(self, positions: list[int]) -> NDArray[Any]:
        """Columns of one block type, at no cost per column. Missing values become NaN as floats."""
        raise NotImplementedError

    def look_up(self, categories: Mapping[int, Sequence[Any]]) -> dict[int, NDArray[Any]]:
        """The codes of text columns, given by position with their categories, where that is quicker
        for all at once than through `series`."""
        return {}

    def _is_whole(self, positions: list[int]) -> bool:
        return len(positions) == self.shape[1] and positions == list(range(self.shape[1]))


class ArrayFrame(Frame):
    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.shape = array, array.shape

    def series(self, position: int, name: str) -> Series:
        return read_numpy(self.array[:, position], name)

    def first_row(self) -> Sequence[Any]:
        return list(self.array[0])

    def block_types(self) -> Sequence[np.dtype[Any] | None]:
        return [self.array.dtype if self.array.dtype.kind in "biuf" else None] * self.shape[1]

    def block(self, positions: list[int]) -> NDArray[Any]:
        block = self.array if self._is_whole(positions) else self.array[:, positions]
        if isinstance(block, np.ma.MaskedArray):
            return np.asarray(np.ma.filled(block.astype(float_type(block.dtype)), np.nan))
        return block


class PandasFrame(Frame):
    rounds_rows = True

    def __init__(self, frame: Any) -> None:
        self.frame, self.shape, self.labels = frame, frame.shape, frame.columns.tolist()

    def series(self, position: int, name: str) -> Series:
        return read_pandas(self.frame.iloc[:, position], name)

    def first_row(self) -> Sequence[Any]:
        return self.frame.iloc[0].tolist()  # type: ignore[no-any-return]

    def block_types(self) -> Sequence[np.dtype[Any] | None]:
        dtypes = self.frame.dtypes.tolist()
        return [d if isinstance(d, np.dtype) and d.kind in "biuf" else None for d in dtypes]

    def block(self, positions: list[int]) -> NDArray[Any]:
        part = self.frame if self._is_whole(positions) else self.frame.take(positions, axis=1)
        return np.asarray(part.to_numpy())


class NarwhalsFrame(Frame):
    rounds_rows = True

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self.frame, self.shape = frame, frame.shape
        self.labels: list[str] = frame.columns

    def series(self, position: int, name: str) -> Series:
        # polars would take a name such as "*" for a pattern.
        return read_narwhals(self.frame.get_column(self.labels[position]).alias("x"), name)

    def first_row(self) -> Sequence[Any]:
        return self.frame.rows()[0]

    def block_types(self) -> Sequence[np.dtype[Any] | None]:
        return [_NUMPY_TYPES.get(type(dtype)) for dtype in self.frame.schema.values()]

    def block(self, positions: list[int]) -> NDArray[Any]:
        return (self.frame if self._is_whole(positions) else self.frame[:, positions]).to_numpy()

    def look_up(self, categories: Mapping[int, Sequence[Any]]) -> dict[int, NDArray[Any]]:
        if not self.frame.implementation.is_polars():
            return {}
        polars, native = nw.get_native_namespace(self.frame), self.frame.to_native()
        dtypes, text = native.dtypes, (polars.String, polars.Categorical, polars.Enum)
        codes = {
            j: polars.nth(j).cast(polars.Enum(known), strict=False).to_physical().cast(float)
            for j, known in categories.items()
            if dtypes[j] in text
        }
        found = native.select(codes.values()).to_numpy().T if codes else ()
        return dict(zip(codes, found, strict=True))


class ColumnsFrame(Frame):
    """Columns by name, each a list or an array."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.columns, self.labels = list(columns.values()), list(columns)
        self.shape = (len(self.columns[0]) if columns else 1, len(columns))
        for label, column in columns.items():
            if not _is_column(column) or len(column) != self.shape[0]:
                raise ValueError(f"Column {label!r} must have {self.shape[0]} rows like the first.")

    def series(self, position: int, name: str) -> Series:
        column = self.columns[position]
        if isinstance(column, np.ndarray) and column.ndim == 1:
            return read_numpy(column, name)
        return read_objects(list(column), name)

    def first_row(self) -> Sequence[Any]:
        return [next(iter(column)) for column in self.columns]


class RowFrame(Frame):
    """One row by name."""

    def __init__(self, row: Mapping[Any, Any]) -> None:
        self.row, self.labels, self.shape = list(row.values()), list(row), (1, len(row))

    def series(self, position: int, name: str) -> Series:
        return read_objects([self.row[position]], name)

    def first_row(self) -> Sequence[Any]:
        return self.row


def open_frame(X: Any) -> Frame:
    frame = _adapt(X)
    check_shape(frame.shape)
    return frame


def _adapt(X: Any) -> Frame:
    if isinstance(X, np.ndarray):
        if X.dtype.names:
            return ColumnsFrame({name: X[name] for name in X.dtype.names})
        return ArrayFrame(X if np.ma.is_masked(X) else np.asarray(X))
    if is_pandas_dataframe(X):
        return PandasFrame(X)
    if isinstance(X, Mapping):
        return ColumnsFrame(X) if _is_column(next(iter(X.values()), None)) else RowFrame(X)
    if isinstance(X, list | tuple):
        if X and all(isinstance(row, Mapping) for row in X):
            labels = dict.fromkeys(label for row in X for label in row)
            return ColumnsFrame({label: [row.get(label) for row in X] for label in labels})
        return ArrayFrame(_stack_rows(X))
    if (arrow := get_pyarrow()) and isinstance(X, arrow.RecordBatch):
        X = arrow.table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    return NarwhalsFrame(frame) if isinstance(frame, nw.DataFrame) else ArrayFrame(np.asarray(X))


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _stack_rows(rows: Sequence[Any]) -> NDArray[Any]:
    """Nested lists, without numpy's promotion of numbers to text or of wide integers to floats."""
    try:
        array = np.array(rows)
    except ValueError as error:
        raise ValueError(
            "The rows of X must be flat and of one length. Write a missing value as None or NaN."
        ) from error
    rounded = array.dtype.kind == "f" and (np.abs(array) >= np.float64(EXACT)).any()
    return np.array(rows, object) if rounded or array.dtype.kind in "SU" else array


def check_shape(shape: tuple[int, ...]) -> None:
    """The wording is scikit-learn's, which its users search for and its checks expect."""
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array or a table, but X has shape {shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if 0 in shape:
        what = "sample" if shape[0] == 0 else "feature"
        raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float32 if it holds every value of `dtype`, or else float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def read_sparse(X: Any) -> csr_array:
    check_shape(X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X is a sparse matrix of complex numbers.")
    matrix = realign(csr_array(X))
    matrix.check_format(full_check=True)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.dtype.kind in "iu" and (np.abs(matrix.data.astype(np.float64)) >= EXACT).any():
        raise ValueError(
            "A sparse X cannot hold integers of 2**53 or more exactly. Pass it as a dense array, "
            "or as floats if the last digits do not matter."
        )
    return matrix.astype(float_type(matrix.dtype), copy=False)
