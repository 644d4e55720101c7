"""All rows of a file in one sheet. Plain columns become values on the way, so that the text of a
large file is never held."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from ._files import TableFile
from ._plain import PlainReader
from ._sheet import Sheet


def gather(
    file: TableFile, sheets: Iterable[Sheet], names: list[str], readers: dict[str, PlainReader]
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
            column.append(cells if values is None else values)
        for name in late:
            parts.pop(name, None)
        numbers.append(sheet.row_numbers.cast(pl.UInt32))
    columns = {name: _join(parts.pop(name)) for name in list(parts)} | read_text(file, late)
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


def _join(parts: list[pl.Series]) -> pl.Series:
    """The last part has the widest type: earlier ones may be whole numbers, or all missing."""
    return pl.concat([part.cast(parts[-1].dtype) for part in parts], rechunk=False)
