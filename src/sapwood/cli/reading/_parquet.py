"""Parquet, with what pandas adds to it: an index, periods, and zones such as +05:30."""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ._sheet import Sheet, Traits
from ._source import Source

CELLS_PER_SHEET = 2**21
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT".split()  # noqa: SIM905
#: Microseconds in a period, by pandas' present and earlier names.
_LENGTHS = {"D": 86_400_000_000, "h": 3_600_000_000, "min": 60_000_000, "s": 10**6, "ms": 1000}
_LENGTHS |= {"H": _LENGTHS["h"], "T": _LENGTHS["min"], "S": _LENGTHS["s"], "us": 1}


class ParquetFile:
    def __init__(self, file: Path | io.BytesIO) -> None:
        # Without this, polars panics at a zone that is only an offset.
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
        pandas = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        self._table = pl.scan_parquet(file, glob=False)
        self.names = self._table.collect_schema().names()
        self.n_rows: int = self._table.select(pl.len()).collect().item()
        index = [*pandas.get("index_columns", ()), "__index_level_0__"]
        self._traits = Traits(typed=True, index=tuple(n for n in self.names if n in index))
        self._types = {c.get("field_name"): c["numpy_type"] for c in pandas.get("columns", ())}

    def read(self, start: int, n_rows: int) -> Sheet:
        cells = self._table.slice(start, n_rows).collect()
        columns = [_mend(c, self._types.get(c.name, "")) for c in cells]
        return Sheet.of(pl.DataFrame(columns), self._traits, start + 1)


def read_parquet(source: Source, whole: bool) -> Iterator[Sheet]:
    given: Any = io.BytesIO(source.read()) if source.packing else source.path
    file = ParquetFile(given)
    step = max(file.n_rows if whole else CELLS_PER_SHEET // max(len(file.names), 1), 1)
    for start in range(0, file.n_rows, step):
        yield replace(file.read(start, step), done=min((start + step) / file.n_rows, 1))


def _mend(cells: pl.Series, pandas_type: str) -> pl.Series:
    if (getattr(cells.dtype, "time_zone", None) or "").startswith(("+", "-")):
        return cells.dt.convert_time_zone("UTC")
    if period := re.fullmatch(r"period\[\d*([A-Za-z]+)(?:-([A-Z]{3}))?\]", pandas_type):
        return _start_of(cells.to_physical(), *period.groups()).alias(cells.name)
    return cells


def _start_of(ordinals: pl.Series, unit: str, end: str | None) -> pl.Series:
    """When each period begins. pandas counts them from 1970; `end` is the last month or day."""
    if unit in ("Y", "A", "Q", "M"):
        months = ordinals * {"M": 1, "Q": 3}.get(unit, 12) + _MONTHS.index(end or "DEC") - 11
        year, month = 1970 + pl.first() // 12, pl.first() % 12 + 1
        return months.to_frame().select(pl.date(year, month, 1)).to_series()
    if unit == "W":
        return (ordinals * 7 - 10 + _WEEKDAYS.index(end or "SUN")).cast(pl.Date)
    return (ordinals * _LENGTHS[unit]).cast(pl.Datetime("us")) if unit in _LENGTHS else ordinals
