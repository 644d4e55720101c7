"""All rows of a file in one sheet. Plain columns become values on the way, so that the text of a
large file is never held."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ._files import TableFile
from ._plain import PlainReader
from ._sheet import Sheet

#: From so many rows, floats are laid out as the estimators' matrix.
LARGE_ROWS = 100_000
_INTEGERS = (pl.Int64(), pl.Int32(), pl.Int16(), pl.Int8())


def gather(
    file: TableFile,
    sheets: Iterable[Sheet],
    names: list[str],
    readers: dict[str, PlainReader],
    target: str,
) -> Sheet:
    """The columns of these `names`. Those that turn out not to be plain are taken out of `readers`,
    and are text: if that shows late, the file is read again for them."""
    parts: dict[str, list[pl.Series]] = {name: [] for name in names}
    numbers, late = [], []
    for sheet in _sound(sheets):
        for name, column in parts.items():
            cells = sheet.cells[name]
            values = readers[name].read(cells) if name in readers else cells
            if values is None or not _agree(column, values):
                del readers[name]
                late += [name] * bool(column)
            column.append(_narrow(values) if values is not None and name in readers else cells)
        for name in late:
            parts.pop(name, None)
        numbers.append(sheet.row_numbers.cast(pl.UInt32))
    columns, n_rows = {}, sum(map(len, numbers))
    if n_rows >= LARGE_ROWS:
        floats = [
            n for n in parts if n in readers and n != target and parts[n][-1].dtype.is_float()
        ]
        columns = _as_one_matrix(parts, floats, n_rows)
    columns |= {name: _join(parts.pop(name)) for name in list(parts)} | read_text(file, late)
    table = pl.DataFrame([columns[name] for name in names])
    return replace(sheet, cells=table, row_numbers=pl.concat(numbers))


def read_text(file: TableFile, names: list[str]) -> dict[str, pl.Series]:
    """Some columns as they stand in the file."""
    if not names:
        return {}
    parts = [sheet.cells[names] for sheet in _sound(file.sheets(again=True))]
    return pl.concat(parts, rechunk=False).to_dict()


def _sound(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    for sheet in sheets:
        if sheet.fault:
            raise sheet.fault
        yield sheet


def _agree(parts: list[pl.Series], values: pl.Series) -> bool:
    """Whether dates have a zone in all parts or in none."""
    earlier = next((part.dtype for part in reversed(parts) if part.count()), values.dtype)
    return values.dtype == earlier or not earlier.is_temporal()


def _as_one_matrix(
    parts: dict[str, list[pl.Series]], names: list[str], n_rows: int
) -> dict[str, pl.Series]:
    """Move these columns side by side into one array, which `to_numpy` then gives without a copy.
    A missing value becomes NaN."""
    matrix = np.empty((len(names), n_rows))
    for name, column in zip(names, matrix, strict=True):
        np.concatenate([part.cast(pl.Float64).to_numpy() for part in parts.pop(name)], out=column)
    return {name: pl.Series(name, column) for name, column in zip(names, matrix, strict=True)}


def _narrow(values: pl.Series) -> pl.Series:
    return values.shrink_dtype() if values.dtype.is_integer() else values


def _join(parts: list[pl.Series]) -> pl.Series:
    """Whole numbers take the widest of their types. Others take that of the last part, as earlier
    ones may be whole numbers, or all missing."""
    dtype = parts[-1].dtype
    if dtype in _INTEGERS:
        dtype = next(t for t in _INTEGERS if any(part.dtype == t for part in parts))
    return pl.concat([part.cast(dtype) for part in parts], rechunk=False)
