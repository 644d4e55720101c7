"""Every dense input behind one interface, `Frame`, and sparse input as canonical CSR."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_polars, get_pyarrow, is_pandas_dataframe, is_polars_dataframe
from numpy.typing import NDArray

from sapwood._util.arrays import is_dask, realign

from .libraries import holds_arrow_scalars, polars_time_unit, read_series
from .series import Series

#: float64 holds every integer up to here.
EXACT = 2**53

_NUMPY_TYPES: dict[Any, np.dtype[Any]] = {
    getattr(nw, name): np.dtype(name.lower())
    for name in ["Float32", "Float64"]
    + [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
} | {nw.Boolean: np.dtype(bool)}
# The types whose Python values say all that there is to say.
_PLAIN_POLARS = {dtype.__name__ for dtype in _NUMPY_TYPES}
_PLAIN_POLARS |= {"String", "Categorical", "Enum", "Decimal", "Binary", "Object", "Null"}
_PLAIN_SCALARS = {f"{name}Scalar" for name in ("Double", "Int64", "String", "LargeString")}


class Frame(ABC):
    """`series` says what a column holds. `first_row`, `block` and `look_up` are shortcuts."""

    shape: tuple[int, ...]
    #: The columns' names as given, of any type; None if they have none.
    labels: list[Any] | None = None
    #: Whether `first_row` may lose the last digits of a wide integer or of a time of day.
    rounds_rows = False

    @abstractmethod
    def column(self, position: int) -> Any:
        """One column, in its library's own type."""

    def series(self, position: int, name: str) -> Series:
        """One column; `name` is for messages."""
        return read_series(self.column(position), name)

    @abstractmethod
    def first_row(self) -> Sequence[Any] | None:
        """The first row as values for `read_cell`, or None if it must be read through `series`."""

    def block_types(self) -> Sequence[np.dtype[Any] | None]:
        """The type of each column that `block` can read, and None for the others."""
        return [None] * self.shape[1]

    def block(self, positions: list[int]) -> NDArray[Any]:
        """Columns of one block type, at no cost per column. Missing values become NaN as floats."""
        raise NotImplementedError

    def look_up(self, categories: Mapping[int, Sequence[Any]]) -> dict[int, NDArray[Any]]:
        """The codes of text columns, given by position with their categories, where that is quicker
        for all at once than through `series`. It leaves out a column whose values mostly have none.
        """
        return {}

    def _is_whole(self, positions: list[int]) -> bool:
        return len(positions) == self.shape[1] and positions == list(range(self.shape[1]))


class ArrayFrame(Frame):
    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.shape = array, array.shape

    def column(self, position: int) -> Any:
        return self.array[:, position]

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

    def column(self, position: int) -> Any:
        return self.frame.iloc[:, position]

    def first_row(self) -> Sequence[Any] | None:
        try:
            row = self.frame.iloc[0]
            # Where pandas finds one type for the row, only numpy's numbers and text are safe in it.
            dtype = row.dtype
            if dtype.kind in "biufO" if isinstance(dtype, np.dtype) else dtype.type is str:
                return row.tolist()  # type: ignore[no-any-return]
            return self.frame.to_numpy(object)[0].tolist()  # type: ignore[no-any-return]
        except (ValueError, OverflowError):  # Such as the year 9999 beside nanoseconds.
            return None

    def block_types(self) -> Sequence[np.dtype[Any] | None]:
        dtypes = self.frame.dtypes.tolist()
        return [d if isinstance(d, np.dtype) and d.kind in "biuf" else None for d in dtypes]

    def block(self, positions: list[int]) -> NDArray[Any]:
        part = self.frame if self._is_whole(positions) else self.frame.take(positions, axis=1)
        return np.asarray(part.to_numpy())


class ColumnarFrame(Frame):
    """What polars and Arrow share. narwhals, which costs more than a row does, serves blocks."""

    labels: list[str]

    def __init__(self, native: Any, labels: list[str]) -> None:
        self.native, self.shape, self.labels = native, native.shape, labels

    @cached_property
    def frame(self) -> nw.DataFrame[Any]:
        return nw.from_native(self.native, eager_only=True)  # type: ignore[no-any-return]

    def block_types(self) -> Sequence[np.dtype[Any] | None]:
        return [_NUMPY_TYPES.get(type(dtype)) for dtype in self.frame.schema.values()]

    def block(self, positions: list[int]) -> NDArray[Any]:
        return (self.frame if self._is_whole(positions) else self.frame[:, positions]).to_numpy()


class ArrowFrame(ColumnarFrame):
    def column(self, position: int) -> Any:
        return self.native.column(position)

    def first_row(self) -> Sequence[Any] | None:
        scalars = [column[0] for column in self.native.columns]
        return [s.as_py() if type(s).__name__ in _PLAIN_SCALARS else s for s in scalars]


class PolarsFrame(ColumnarFrame):
    def column(self, position: int) -> Any:
        return self.native.to_series(position)

    def first_row(self) -> Sequence[Any] | None:
        native = self.native
        if _PLAIN_POLARS.issuperset(type(dtype).__name__ for dtype in native.dtypes):
            return native.row(0)  # type: ignore[no-any-return]
        row = []
        for column in native.get_columns():
            dtype = column.dtype
            if unit := polars_time_unit(dtype):  # Python's times are too few and too coarse.
                ticks = (column.to_physical() if unit.kind == "time" else column).to_numpy()
                row.append(None if column.has_nulls() else unit.times(ticks.view(np.int64).item()))
            elif type(dtype).__name__ in _PLAIN_POLARS:
                row.append(column[0])
            else:
                return None
        return row

    def look_up(self, categories: Mapping[int, Sequence[Any]]) -> dict[int, NDArray[Any]]:
        polars, native = get_polars(), self.native
        dtypes, text = native.dtypes, (polars.String, polars.Categorical, polars.Enum)
        codes = {
            j: polars.nth(j).cast(polars.Enum(known), strict=False).to_physical().cast(float)
            for j, known in categories.items()
            if dtypes[j] in text
        }
        if not codes:
            return {}
        found = native.select(codes.values())
        return {
            j: values
            for j, values, no_code in zip(codes, found.to_numpy().T, found, strict=True)
            if 2 * no_code.null_count() <= len(values) + native.to_series(j).null_count()
        }


class ColumnsFrame(Frame):
    """Columns by name, each a list or a column of any library."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.columns, self.labels = list(columns.values()), list(columns)
        self.shape = (len(self.columns[0]) if columns else 1, len(columns))
        for label, column in columns.items():
            if not _is_column(column) or len(column) != self.shape[0]:
                raise ValueError(f"Column {label!r} must have {self.shape[0]} rows like the first.")

    def column(self, position: int) -> Any:
        return self.columns[position]

    def first_row(self) -> Sequence[Any] | None:
        if all(isinstance(column, (list, tuple, np.ndarray)) for column in self.columns):
            return [column[0] for column in self.columns]
        return None


class RowFrame(Frame):
    """One row by name."""

    def __init__(self, row: Mapping[Any, Any]) -> None:
        self.row, self.labels, self.shape = list(row.values()), list(row), (1, len(row))

    def column(self, position: int) -> Any:
        return [self.row[position]]

    def first_row(self) -> Sequence[Any]:
        return self.row


def open_frame(X: Any) -> Frame:
    frame = X if isinstance(X, Frame) else _adapt(X)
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
    if is_polars_dataframe(X):
        return PolarsFrame(X, X.columns)
    if (arrow := get_pyarrow()) and isinstance(X, (arrow.Table, arrow.RecordBatch)):
        return ArrowFrame(X if isinstance(X, arrow.Table) else arrow.table(X), X.column_names)
    if is_dask(X):
        raise TypeError(
            "This needs all rows on one machine, but was given a Dask collection. Pass rows that "
            "fit in memory, from its compute(). Only a forest's fit, score and the predict "
            "methods work partition by partition."
        )
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        return PandasFrame(frame.to_pandas())
    return ArrayFrame(np.asarray(X))


def _is_column(value: Any) -> bool:
    if not hasattr(value, "__len__") or isinstance(value, str | bytes | Mapping):
        return False
    return getattr(value, "ndim", 1) > 0


def _stack_rows(rows: Sequence[Any]) -> NDArray[Any]:
    """Nested lists, without numpy's promotion of one cell to the type of another."""
    if np.ma.MaskedArray in map(type, rows):
        return np.ma.stack(rows)
    try:
        if rows and holds_arrow_scalars(rows[0]):
            return np.stack([np.fromiter(row, object) for row in rows])
        array = np.array(rows)
    except ValueError as error:
        raise ValueError(
            "The rows of X must be flat and of one length. Write a missing value as None or NaN."
        ) from error
    rounded = array.dtype.kind == "f" and (np.abs(array) >= np.float64(EXACT)).any()
    if array.ndim != 2 or (array.dtype.kind in "biuf" and not rounded):
        return array
    cells = np.fromiter(chain.from_iterable(rows), object, array.size)
    return cells.reshape(array.shape)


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


def read_sparse(X: Any) -> Any:
    from scipy.sparse import csr_array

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
