"""Values of every type, and every way in which a library can hold a column of them."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

PARIS = ZoneInfo("Europe/Paris")
#: Clocks in Paris went back an hour later, so that 02:30 came twice.
BEFORE_THE_CHANGE = dt.datetime(2024, 10, 27, 0, 30, tzinfo=dt.UTC)
NOON = dt.datetime(2024, 3, 1, 12)

#: Distinct values of each type, in ascending order.
VALUES = {
    "float": [-1e300, -0.5, 0.1, 2.0, 2.0**60],
    "integer": [-100, 0, 1, 7, 100],
    "wide": [2**60 + i for i in range(5)],
    "flag": [False, True],
    "text": ["", "007", "NA", "a", "西瓜"],
    "date": [dt.date(year, 12, 31) for year in (1, 1969, 2024, 2263, 9999)],
    "stamp": [NOON + dt.timedelta(microseconds=i) for i in range(4)] + [NOON.replace(year=9999)],
    "nanos": [pd.Timestamp(NOON) + pd.Timedelta(i, "ns") for i in range(1, 6)],
    "zoned": [(BEFORE_THE_CHANGE + dt.timedelta(hours=i)).astimezone(PARIS) for i in range(-1, 3)],
    "time": [dt.time(0), dt.time(0, 0, 0, 1), dt.time(12), dt.time(23, 59, 59)],
    "span": [dt.timedelta(days, 0, 1) for days in (-400, 0, 1, 200_000)],
    "money": [Decimal(cents) / 100 for cents in (-5, 10, 100, 125)],
    "whole bins": [pd.Interval(i, i + 10) for i in range(0, 40, 10)],
    "fine bins": [pd.Interval(i / 2, i / 2 + 0.5) for i in range(4)],
    "months": [pd.Period(month, "M") for month in ("1969-12", "2024-01", "2024-02", "9999-12")],
}
_PANDAS = {
    "float": ["float64", "Float64", "Sparse[float64]"],
    "integer": ["float64", "Int8"],
    "wide": ["Int64", "UInt64"],
    "flag": ["boolean"],
    "text": ["string[python]", "string[pyarrow]"],
    "date": ["M8[s]", "M8[us]"],
    "stamp": ["M8[us]"],
    "nanos": ["M8[ns]"],
    "zoned": ["datetime64[ns, Asia/Tokyo]", "datetime64[s, UTC]"],
    "span": ["m8[us]"],
    "whole bins": ["interval[float64]"],
    "fine bins": ["interval[float64]"],
    "months": ["period[M]"],
}
_ARROW = {
    "float": [pa.float64()],
    "integer": [pa.int8(), pa.int64(), pa.float32()],
    "wide": [pa.int64(), pa.uint64()],
    "flag": [pa.bool_()],
    "text": [pa.string(), pa.large_string(), pa.string_view()],
    "date": [pa.date32(), pa.date64()],
    "stamp": [pa.timestamp("us")],
    "nanos": [pa.timestamp("ns")],
    "zoned": [pa.timestamp("us", "Europe/Paris"), pa.timestamp("ms", "UTC")],
    "time": [pa.time64("us"), pa.time64("ns")],
    "span": [pa.duration("us")],
    "money": [pa.decimal128(9, 2)],
}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def in_list(rng, kind, values):
    missing = pick(rng, [None, np.nan, pd.NA, pd.NaT])
    return [missing if value is None else value for value in values]


def in_numpy(rng, kind, values):
    if rng.random() < 0.5:
        return in_pandas(rng, kind, values).to_numpy(*[object] * (kind == "wide"))
    filled = [VALUES[kind][0] if value is None else value for value in values]
    return np.ma.array(filled, mask=[value is None for value in values])


def _series(values, dtype):
    if dtype == "m8[us]":  # pandas 2 would go by way of nanoseconds, and overflow.
        return pd.Series(np.array(values, dtype))
    return pd.Series(values, dtype=object).astype(dtype)


def in_pandas(rng, kind, values):
    dtype = pick(rng, [object, *_PANDAS.get(kind, ())])
    return _series(values, dtype).set_axis(rng.permutation(len(values)))


def in_pandas_category(rng, kind, values):
    dtype = _PANDAS.get(kind, [object])[0]
    categories = pd.Index(_series(VALUES[kind][::-1], dtype))
    codes = [-1 if value is None else len(categories) - 1 - place(kind, value) for value in values]
    return pd.Series(pd.Categorical.from_codes(codes, categories))


def place(kind, value):
    return next(i for i, known in enumerate(VALUES[kind]) if known is value)


def _arrow_array(dtype, kind, values):
    if dtype is None:
        return pa.array(pd.Series(values, dtype=object).astype(_PANDAS[kind][0]))
    return pa.array(values, dtype)


def in_arrow(rng, kind, values):
    array = _arrow_array(pick(rng, _ARROW.get(kind, [None])), kind, values)
    cut = rng.integers(len(values) + 1)
    return pick(rng, [array, pa.chunked_array([array[:cut], array[cut:]])])


def in_arrow_dictionary(rng, kind, values):
    """Each chunk has its own dictionary, and a null stands in it or among the indices."""
    dtype, cut, chunks = _ARROW.get(kind, [None])[0], rng.integers(len(values) + 1), []
    for part in values[:cut], values[cut:]:
        order = rng.permutation(len(VALUES[kind])).tolist()
        dictionary = _arrow_array(dtype, kind, [*(VALUES[kind][i] for i in order), None])
        null = pick(rng, [None, len(order)]) if None in part else None
        indices = [null if value is None else order.index(place(kind, value)) for value in part]
        chunks.append(pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), dictionary))
    return pa.chunked_array(chunks)


def in_pandas_on_arrow(rng, kind, values):
    if kind not in _ARROW:
        return in_pandas(rng, kind, values)
    array = pa.array(values, _ARROW[kind][0])
    array = pick(rng, [array, in_arrow_dictionary(rng, kind, values)])
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def in_polars(rng, kind, values):
    if kind not in _ARROW and not hasattr(pl, "Extension"):
        return pl.Series(values, dtype=pl.Object)
    series = pl.from_arrow(pa.table({"x": in_arrow(rng, kind, values)}))["x"]
    if kind == "text":
        return series.cast(pick(rng, [pl.String, pl.Categorical, pl.Enum(VALUES[kind][::-1])]))
    return series


def as_scalars(rng, kind, values):
    return list(in_arrow(rng, kind, values))


COLUMNS = [in_list, in_numpy, in_pandas, in_pandas_category, in_pandas_on_arrow]
COLUMNS += [in_arrow, in_arrow_dictionary, in_polars, as_scalars]


def _columns(rng, table, ways):
    return {kind: pick(rng, ways)(rng, kind, values) for kind, values in table.items()}


def _pandas_frame(rng, table):
    columns = _columns(rng, table, [in_pandas, in_pandas_category, in_pandas_on_arrow])
    return pd.DataFrame({kind: series.reset_index(drop=True) for kind, series in columns.items()})


def _records(rng, table):
    columns = _columns(rng, table, [pick(rng, [in_list, as_scalars])])
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


#: From a dict of lists, named after VALUES, to a table.
TABLES = {
    "columns": lambda rng, table: _columns(rng, table, COLUMNS),
    "records": _records,
    "lists": lambda rng, table: [list(row.values()) for row in _records(rng, table)],
    "pandas": _pandas_frame,
    "polars": lambda rng, table: pl.DataFrame(_columns(rng, table, [in_polars])),
    "arrow": lambda rng, table: pa.table(_columns(rng, table, [in_arrow, in_arrow_dictionary])),
}
