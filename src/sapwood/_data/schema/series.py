"""One column of any library, in one of two forms: `Numbers` or `Labels`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.factorise import factorise

from .cells import Cell, Moment, count_ticks, read_cell

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Labels:
    """Row i holds `cells[codes[i]]`. The last cell is None, so the code -1 is a missing value."""

    codes: NDArray[np.integer[Any]]
    cells: list[Cell]
    #: Whether the column's type says that it is a category, whatever it holds.
    declared: bool = False

    @classmethod
    def of(cls, codes: Any, values: list[Any], name: str, declared: bool = False) -> Labels:
        if set(map(type, values)) != {str}:
            values = [read_cell(value, name) for value in values]
        return cls(np.asarray(codes), [*values, None], declared)

    def counts(self, rows: Mask | None) -> dict[Cell, int]:
        """How often each cell other than a missing value occurs."""
        codes = self.codes if rows is None else self.codes[rows]
        tally = np.bincount(np.add(codes, 1, dtype=np.intp))[1:].tolist()
        counts: dict[Cell, int] = {}
        for cell, count in zip(self.cells, tally, strict=False):
            if count and cell is not None:
                counts[cell] = counts.get(cell, 0) + count
        return counts


@dataclass(frozen=True)
class Numbers:
    """Booleans, integers or floats; for the kinds of a Moment, counts of `tick` nanoseconds."""

    values: NDArray[Any]
    #: Missing values other than NaN.
    is_missing: Mask | None = None
    kind: str = "number"
    tick: int = 1
    zoned: bool = False

    def known(self, rows: Mask | None) -> NDArray[Any]:
        if self.is_missing is not None:
            rows = ~self.is_missing if rows is None else rows & ~self.is_missing
        return self.values if rows is None else self.values[rows]

    def as_labels(self, name: str) -> Labels:
        distinct, codes = _number_distinct(self.values)
        if self.is_missing is not None:
            codes[self.is_missing] = -1
        if self.kind == "number":
            return Labels.of(codes, distinct.tolist(), name)
        moments = (Moment(self.kind, ticks * self.tick) for ticks in distinct.tolist())
        return Labels(codes, [*moments, None])


Series = Numbers | Labels


def _number_distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Values and each row's place among them. Small whole numbers are their own places."""
    values = np.ascontiguousarray(values)
    if values.min() >= 0 and (top := float(values.max())) < min(len(values), 2048):
        codes = values.astype(np.intp)
        if (codes == values).all():
            return np.arange(int(top) + 1).astype(values.dtype), codes
    return np.unique(values, return_inverse=True)


def read_numpy(array: NDArray[Any], name: str, zoned: bool = False) -> Series:
    is_missing = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    array = np.asarray(array)
    if array.dtype.kind in "biuf":
        return Numbers(array, is_missing)
    if array.dtype.kind in "mM":
        kind, ticks, tick = count_ticks(array)
        is_missing = np.isnat(array) if is_missing is None else is_missing | np.isnat(array)
        return Numbers(ticks, is_missing, kind, tick, zoned)
    if is_missing is not None:
        array = array.astype(object)
        array[is_missing] = None
    return read_objects(array.tolist(), name)


def read_objects(values: list[Any], name: str) -> Series:
    """Python objects. Each distinct one is looked at once."""
    if not (values and isinstance(values[0], str)):
        types = set(map(type, values))
        if float in types and types <= {float, type(None)}:
            return Numbers(np.array(values, np.float64))
        if types == {int} and (integers := np.array(values)).dtype.kind in "iu":
            return Numbers(integers)
    try:
        codes, distinct = factorise(values)
    except TypeError:
        return Labels.of(np.arange(len(values)), values, name)  # Names the unhashable cell.
    return Labels.of(codes, distinct, name)


def read_pandas(series: Any, name: str) -> Series:
    """pandas is read directly: narwhals has no way to factorise, and costs more than a row does."""
    dtype = series.dtype
    if dtype.name == "category":
        return Labels.of(series.array.codes, dtype.categories.tolist(), name, declared=True)
    if dtype.name == "object" or getattr(dtype, "storage", None) == "python":
        return read_objects(np.asarray(series.array).tolist(), name)
    if isinstance(dtype, np.dtype) or dtype.name.startswith("Sparse"):
        return read_numpy(series.to_numpy(), name)
    if hasattr(dtype, "pyarrow_dtype"):
        return read_narwhals(nw.from_native(series.array.__arrow_array__(), series_only=True), name)
    if dtype.kind == "M":
        return read_numpy(series.to_numpy(f"M8[{dtype.unit}]"), name, zoned=True)
    if dtype.kind in "biuf":
        return Numbers(series.to_numpy(dtype.numpy_dtype, na_value=0), series.isna().to_numpy())
    codes, distinct = series.array.factorize()
    return Labels.of(codes, distinct.tolist(), name)


def read_narwhals(series: nw.Series[Any], name: str) -> Series:
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _factorise(series, name)
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return read_numpy(series.to_numpy(), name, getattr(dtype, "time_zone", None) is not None)
    if dtype == nw.Time and series.implementation.is_polars():
        ticks = series.cast(nw.Int64).fill_null(0).to_numpy()
        return Numbers(ticks, series.is_null().to_numpy(), "time")
    if dtype.is_float():
        return Numbers(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Numbers(filled.to_numpy(), series.is_null().to_numpy())
    return read_objects(series.to_list(), name)


def _factorise(series: nw.Series[Any], name: str) -> Series:
    """Text and categories, by each library's own hash table."""
    native, declared = series.to_native(), series.dtype != nw.String
    if series.implementation.is_pyarrow():
        coded = native.dictionary_encode().combine_chunks()
        codes = coded.indices.cast("int32").fill_null(-1).to_numpy()
        return Labels.of(codes, coded.dictionary.to_pylist(), name, declared)
    if series.implementation.is_polars():
        polars = nw.get_native_namespace(series)
        # The first rows usually hold every category, which saves a pass.
        for sample in native.head(1000), native:
            distinct = sample.unique().drop_nulls().cast(polars.String)
            coded = native.cast(polars.Enum(distinct), strict=False)
            if coded.null_count() == native.null_count():
                break
        codes = coded.to_physical().cast(polars.Int32).fill_null(-1)
        return Labels.of(codes.to_numpy(), distinct.to_list(), name, declared)
    return read_objects(series.to_list(), name)
