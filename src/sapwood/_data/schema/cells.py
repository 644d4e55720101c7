"""One cell of any library, as a plain value that compares by what it means."""

from __future__ import annotations

import datetime as dt
import json
import math
from collections.abc import Hashable
from decimal import Decimal
from importlib import import_module
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow

from .intervals import respell_interval

SECOND = 10**9
DAY = 86_400 * SECOND
#: Nanoseconds in each of numpy's time units.
TICKS = {"W": 7 * DAY, "D": DAY, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND}
TICKS |= {"ms": 10**6, "us": 10**3, "ns": 1}
#: How pandas' periods and intervals are named in Arrow and polars, which see only their storage.
PANDAS_TYPES = ("pandas.period", "pandas.interval")
_EPOCH = dt.datetime(1970, 1, 1)


class Moment(NamedTuple):
    """Nanoseconds since 1970 in UTC ("datetime"), since midnight ("time"), or a "duration"."""

    kind: str
    nanoseconds: int
    zoned: bool = False
    #: For a period, which counts as its first moment: its name as a category, such as "2024Q1".
    period: str = ""

    def times(self, count: int) -> Moment:
        return Moment(self.kind, count * self.nanoseconds, self.zoned)


Category = str | int | float | bool
Cell = Category | Moment | None


def read_cell(value: Any, column: str) -> Cell:
    """`value` as text, a number, a Moment, or None for a missing value."""
    if value is None or type(value) in (str, int, bool):
        return value  # type: ignore[no-any-return]
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, Moment):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.isnat(value):
            return None
        kind, ticks, tick = count_ticks(np.asarray(value))
        return Moment(kind, int(ticks) * tick)
    if isinstance(value, int | np.integer | np.bool_):
        return bool(value) if isinstance(value, np.bool_) else int(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, Real | Decimal):
        return read_cell(float(value), column)
    pandas = get_pandas()
    if value is np.ma.masked or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return _read_moment(value)
    if pandas and isinstance(value, pandas.Interval):
        return respell_interval(str(value))
    if pandas and isinstance(value, pandas.Period):
        return _read_period(value)
    if (arrow := get_pyarrow()) and isinstance(value, arrow.Scalar):
        return _read_arrow_scalar(value, column)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return read_cell(value[()], column)
    if isinstance(value, complex | np.complexfloating):
        raise ValueError(f"Complex data not supported: column {column!r} holds {value}.")
    if not isinstance(value, Hashable) or type(value).__repr__ is object.__repr__:
        raise TypeError(
            f"Column {column!r} holds a {type(value).__name__}, but each cell of the argument "
            "must be a string, a number, a date or a time."
        )
    return str(value)  # A member of an enumeration, a UUID...


def _read_period(period: Any) -> Moment:
    unit = period.freq.rule_code
    if unit in ("ms", "us", "ns"):
        return Moment("datetime", period.ordinal * TICKS[unit], period=str(period))
    return Moment("datetime", period.asfreq("s", "start").ordinal * SECOND, period=str(period))


def _read_arrow_scalar(scalar: Any, column: str) -> Cell:
    if not scalar.is_valid:
        return None
    dtype = scalar.type
    if unit := arrow_time_unit(dtype):
        return unit.times(scalar.value)
    if hasattr(dtype, "index_type"):  # A dictionary.
        return _read_arrow_scalar(scalar.value, column)
    if getattr(dtype, "extension_name", None) in PANDAS_TYPES:
        return read_cell(
            restore_pandas(dtype.__arrow_ext_serialize__(), [scalar.as_py()])[0], column
        )
    return read_cell(scalar.as_py(), column)


def arrow_time_unit(dtype: Any) -> Moment | None:
    """What a 1 stands for in the integers behind an Arrow type of time."""
    match type(dtype).__name__:
        case "TimestampType":
            return Moment("datetime", TICKS[dtype.unit], dtype.tz is not None)
        case "DurationType":
            return Moment("duration", TICKS[dtype.unit])
        case "Time32Type" | "Time64Type":
            return Moment("time", TICKS[dtype.unit])
    if get_pyarrow().types.is_date(dtype):
        return Moment("datetime", DAY if dtype.bit_width == 32 else TICKS["ms"])
    return None


def restore_pandas(metadata: str | bytes, stored: list[Any]) -> Any:
    """One of PANDAS_TYPES from its storage: periods from ordinals, or intervals from edges."""
    pandas, about = import_module("pandas"), json.loads(metadata)
    if "freq" in about:
        ordinals = [pandas.NaT.value if ordinal is None else ordinal for ordinal in stored]
        return pandas.PeriodIndex.from_ordinals(ordinals, freq=about["freq"])
    pairs = [edges and (edges["left"], edges["right"]) for edges in stored]
    return pandas.IntervalIndex.from_tuples(pairs, about["closed"])


def _read_moment(value: dt.date | dt.time | dt.timedelta) -> Moment:
    if isinstance(value, dt.timedelta):
        micros = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        return Moment("duration", micros * 1000 + getattr(value, "nanoseconds", 0))
    days, clock, offset = 0, 0, None
    if isinstance(value, dt.date):
        days = value.toordinal() - _EPOCH.toordinal()
    if isinstance(value, dt.datetime | dt.time):
        seconds = (value.hour * 60 + value.minute) * 60 + value.second
        clock = seconds * SECOND + value.microsecond * 1000 + getattr(value, "nanosecond", 0)
        offset = value.utcoffset()
    if offset:
        clock -= _read_moment(offset).nanoseconds
    if isinstance(value, dt.time):
        return Moment("time", clock % DAY, offset is not None)
    return Moment("datetime", days * DAY + clock, offset is not None)


def count_ticks(times: np.ndarray[Any, Any]) -> tuple[str, np.ndarray[Any, Any], int]:
    """The kind of a numpy time array, its values as integers, and the nanoseconds in one."""
    unit, step = np.datetime_data(times.dtype)
    if unit not in TICKS or step > 1:
        if unit not in TICKS:
            unit = "s" if unit in ("Y", "M", "generic") else "ns"
        times = times.astype(f"{times.dtype.kind}8[{unit}]")
    kind = "datetime" if times.dtype.kind == "M" else "duration"
    return kind, times.astype(np.int64), TICKS[unit]


def as_category(cell: Category | Moment) -> Category:
    """The form in which a category keeps a cell: 1.0 is 1, and a Moment is its text."""
    if isinstance(cell, Moment):
        return cell.period or format_moment(cell.kind, cell.nanoseconds).removesuffix(" 00:00:00")
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def format_moment(kind: str, nanoseconds: int, decimals: int | None = None) -> str:
    """ISO 8601, or days and a clock time for a duration. Seconds are cut to `decimals` places."""
    sign = "-" if kind == "duration" and nanoseconds < 0 else ""
    days, rest = divmod(-nanoseconds if sign else nanoseconds, DAY)
    seconds, fraction = divmod(rest, SECOND)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    clock += f".{fraction:09}"[: 10 if decimals is None else 1 + decimals].rstrip("0").rstrip(".")
    if kind in ("time", "duration"):
        return sign + (f"{days} day{'s' * (days != 1)} {clock}" if days else clock)
    date = str(np.datetime64(days, "D"))
    return date if kind == "date" else f"{date} {clock}"
