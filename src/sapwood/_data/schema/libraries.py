"""A column of any library as a `Series`. X, y and the weights are all read by `read_series`."""

from __future__ import annotations

from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow
from numpy.typing import NDArray

from .cells import DAY, PANDAS_TYPES, TICKS, Moment, arrow_time_unit, restore_pandas
from .series import Labels, Mask, Numbers, Series, read_numpy, read_objects


def library_of(column: Any) -> str:
    """Whose column this is: "pandas", "polars", "arrow", or else nothing."""
    if isinstance(column, (np.ndarray, list)):
        return ""
    if (pandas := get_pandas()) and isinstance(
        column, (pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray)
    ):
        return "pandas"
    if (polars := get_polars()) and isinstance(column, polars.Series):
        return "polars"
    if (arrow := get_pyarrow()) and isinstance(column, (arrow.Array, arrow.ChunkedArray)):
        return "arrow"
    return ""


def read_series(column: Any, name: str) -> Series:
    """Each way gives the cells that `read_cell` gives for the values one by one, only sooner."""
    if isinstance(column, np.ndarray) and column.ndim == 1:
        return read_numpy(column, name)
    match library_of(column):
        case "pandas":
            return _read_pandas(column, name)
        case "polars":
            return _read_polars(column, name)
        case "arrow":
            return _read_arrow(column, name)
    return read_objects(list(column), name)


def read_array(column: Any, name: str) -> tuple[NDArray[Any], Mask | None]:
    """A target or weights in their own type, and the missing rows if the array hides any."""
    if holds_arrow_scalars(column):
        column = get_pyarrow().array(column)
    if library_of(column) and not isinstance(getattr(column, "dtype", None), np.dtype):
        series = read_series(column, name)
        if (is_missing := series.find_missing()).any():
            return np.zeros(len(column)), is_missing
        if isinstance(series, Numbers) and series.kind == "number":
            return series.values, None
        if isinstance(series, Labels) and _is_text(column):
            return np.array(series.cells, object).take(series.codes), None
        return _to_numpy(column), None
    values = np.asarray(column)
    if hasattr(values.dtype, "na_object"):  # numpy's text with missing values.
        values = values.astype(object)
    return values, np.ma.getmaskarray(column) if np.ma.is_masked(column) else None


def _is_text(column: Any) -> bool:
    """Whether a column is of its library's type for text. Equal cells can then be one object."""
    dtype = column.type if library_of(column) == "arrow" else column.dtype
    return str(dtype).lower() in ("str", "string", "large_string")


def holds_arrow_scalars(values: Any) -> bool:
    """Whether this is `list(column)` of Arrow, whose texts numpy takes for arrays of bytes."""
    return isinstance(values, (list, tuple)) and bool(values) and hasattr(values[0], "as_py")


def _to_numpy(column: Any) -> NDArray[Any]:
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        stored = getattr(column, "array", column).__arrow_array__()
        column = stored if get_pyarrow().types.is_dictionary(stored.type) else column
    if library_of(column) == "arrow" and get_pyarrow().types.is_dictionary(column.type):
        chunks = [chunk.dictionary_decode() for chunk in getattr(column, "chunks", [column])]
        column = get_pyarrow().chunked_array(chunks, column.type.value_type)
    restored = _as_pandas_type(column)
    return np.asarray(column if restored is None else restored)


def _as_pandas_type(column: Any) -> Any:
    """pandas' periods or intervals, if a column of Arrow or polars holds those; else None."""
    match library_of(column):
        case "arrow" if getattr(column.type, "extension_name", None) in PANDAS_TYPES:
            return restore_pandas(column.type.__arrow_ext_serialize__(), column.to_pylist())
        case "polars" if getattr(column.dtype, "ext_name", str)() in PANDAS_TYPES:
            return restore_pandas(column.dtype.ext_metadata(), column.to_list())
    return None


def _read_pandas(column: Any, name: str) -> Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) or dtype.name.startswith("Sparse"):
        return read_numpy(column.to_numpy(), name)
    array = getattr(column, "array", column)
    if dtype.name == "category":
        return Labels.of(array.codes, dtype.categories.tolist(), name, declared=True)
    if hasattr(dtype, "pyarrow_dtype"):
        return _read_arrow(array.__arrow_array__(), name)
    if getattr(dtype, "storage", None) == "python":
        return read_objects(np.asarray(array).tolist(), name)
    if dtype.kind == "M":
        return read_numpy(array.to_numpy(f"M8[{dtype.unit}]"), name, zoned=True)
    if dtype.kind in "biuf":
        return Numbers(array.to_numpy(dtype.numpy_dtype, na_value=0), np.asarray(array.isna()))
    codes, distinct = array.factorize()
    return Labels.of(codes, distinct.tolist(), name)


def _read_polars(column: Any, name: str) -> Series:
    polars, dtype = get_polars(), column.dtype
    column = column.alias("x")  # polars would take a name such as "*" for a pattern.
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        # The first rows usually hold every category, which saves a pass.
        for sample in column.head(1000), column:
            distinct = sample.unique().drop_nulls().cast(polars.String)
            coded = column.cast(polars.Enum(distinct), strict=False)
            if coded.null_count() == column.null_count():
                break
        codes = coded.to_physical().cast(polars.Int32).fill_null(-1)
        return Labels.of(codes.to_numpy(), distinct.to_list(), name, dtype != polars.String)
    if dtype.is_float():
        return Numbers(column.to_numpy())
    is_missing = column.is_null().to_numpy() if column.null_count() else None
    if unit := polars_time_unit(dtype):
        ticks = column.to_physical().fill_null(0).to_numpy().astype(np.int64, copy=False)
        return Numbers(ticks, is_missing, unit.kind, unit.nanoseconds, unit.zoned)
    if dtype == polars.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        return Numbers(column.fill_null(strategy="zero").to_numpy(), is_missing)
    if (restored := _as_pandas_type(column)) is not None:
        return _read_pandas(restored, name)
    return read_objects(column.to_list(), name)


def _read_arrow(column: Any, name: str) -> Series:
    arrow, dtype = get_pyarrow(), column.type
    types = arrow.types
    if isinstance(column, arrow.Array):
        column = arrow.chunked_array([column])
    if types.is_dictionary(dtype):
        return _read_dictionary(column, name)
    if types.is_string(dtype) or types.is_large_string(dtype):
        coded = column.dictionary_encode().combine_chunks()
        codes = coded.indices.fill_null(-1).to_numpy()
        return Labels.of(codes, coded.dictionary.to_pylist(), name)
    if types.is_floating(dtype):
        return Numbers(column.to_numpy())
    is_missing = column.is_null().to_numpy() if column.null_count else None
    if unit := arrow_time_unit(dtype):
        ticks = column.cast(f"int{dtype.bit_width}").fill_null(0).cast("int64").to_numpy()
        return Numbers(ticks, is_missing, unit.kind, unit.nanoseconds, unit.zoned)
    if types.is_boolean(dtype) or types.is_integer(dtype):
        filled = column.fill_null(False if types.is_boolean(dtype) else 0)
        return Numbers(filled.to_numpy(), is_missing)
    if (restored := _as_pandas_type(column)) is not None:
        return _read_pandas(restored, name)
    return read_objects(column.to_pylist(), name)


def _read_dictionary(column: Any, name: str) -> Labels:
    """Arrow cannot join dictionaries that hold a null, or that outgrow their index type."""
    dictionaries: list[Any] = []
    codes, start = [np.empty(0, np.int64)], 0
    for chunk in column.chunks:
        if not (dictionaries and chunk.dictionary.equals(dictionaries[-1])):
            start += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        own = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        codes.append(np.where(own < 0, -1, own + start) if start else own)
    values = get_pyarrow().chunked_array(dictionaries, column.type.value_type)
    labels = _read_arrow(values, name).as_labels(name)
    return Labels(np.append(labels.codes, -1)[np.concatenate(codes)], labels.cells, declared=True)


def polars_time_unit(dtype: Any) -> Moment | None:
    """What a 1 stands for in the integers behind a polars type of time."""
    if not dtype.is_temporal():
        return None
    match type(dtype).__name__:
        case "Date":
            return Moment("datetime", DAY)
        case "Time":
            return Moment("time", 1)
        case "Duration":
            return Moment("duration", TICKS[dtype.time_unit])
    return Moment("datetime", TICKS[dtype.time_unit], dtype.time_zone is not None)
