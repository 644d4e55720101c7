"""The rows under a header that hold data: not blank ones, totals or footnotes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from statistics import median

import polars as pl

from sapwood.cli._console import counted

from ._sheet import RowError, Sheet, stripped

#: Totals and footnotes are looked for in so many last rows.
TAIL_ROWS = 200
#: Above those, a word for totals is looked for in so many first columns.
LABEL_COLUMNS = 3
_TOTAL = r"(?i)^\s*((grand )?(totals?|sum):?|合计|总计)\s*$"


def keep_data(
    sheets: Iterable[Sheet], values: Collection[str], say: Callable[[str], None]
) -> Iterator[Sheet]:
    """The same rows for any cutting of the file, since its last rows are held back to the end.

    `values` are known to be data, even if they read "Total".
    """
    held, n_rows, n_short, first_short = None, 0, 0, 0
    labels: set[str] = set()
    for sheet in map(_up_to_second_header, map(_without_blanks, sheets)):
        if held is not None and held.cells.height > TAIL_ROWS:
            ready, held = _part(held, held.cells.height - TAIL_ROWS)
            for column in ready.cells[:, :LABEL_COLUMNS]:
                if _may_hold_words(column) and (found := column.str.contains(_TOTAL)).any():
                    labels.update(stripped(column.filter(found).unique()))
            n_rows += ready.cells.height
            n_short += len(ready.short_rows)
            first_short = first_short or min(ready.short_rows, default=0)
            yield ready
        held = sheet if held is None else _join(held, sheet)
        if held.fault:
            break
    if held is None:
        return
    if held.fault is None:
        held = _without_totals(_without_notes(held, say), {*labels, *values}, say)
    numbers = held.row_numbers
    if held.fault is None and numbers.len():
        if n_blank := numbers[-1] - (held.traits.header_row or 0) - n_rows - numbers.len():
            say(f"Skipped {counted(n_blank, 'blank row')}.")
        if n_short := n_short + len(held.short_rows):
            say(
                f"Too few cells in {counted(n_short, 'row')}, first in row "
                f"{first_short or held.short_rows[0]}. Those at the end count as missing values."
            )
    yield held


def _may_hold_words(text: pl.Series) -> bool:
    """False if each cell begins with a sign or a digit, which sort from "+" to before ":"."""
    return not (str(text.min()) >= "+" and str(text.max()) < ":")


def _part(sheet: Sheet, n_rows: int) -> tuple[Sheet, Sheet]:
    cells, numbers, cut = sheet.cells, sheet.row_numbers, sheet.row_numbers[n_rows]
    above = tuple(number for number in sheet.short_rows if number < cut)
    below = sheet.short_rows[len(above) :]
    return (
        replace(sheet, cells=cells[:n_rows], row_numbers=numbers[:n_rows], short_rows=above),
        replace(sheet, cells=cells[n_rows:], row_numbers=numbers[n_rows:], short_rows=below),
    )


def _join(above: Sheet, below: Sheet) -> Sheet:
    return replace(
        below,
        cells=above.cells.vstack(below.cells),
        row_numbers=pl.concat([above.row_numbers, below.row_numbers]),
        short_rows=above.short_rows + below.short_rows,
    )


def _without_blanks(sheet: Sheet) -> Sheet:
    """Nearly every row shows by its first cell that it is not blank."""
    first = sheet.cells[:, 0]
    if not (first.has_nulls() or _may_hold_words(first)):
        return sheet
    rows = pl.int_range(sheet.cells.height, eager=True)
    for column in sheet.cells:
        cells = column if len(rows) == len(column) else column.gather(rows)
        if not len(rows := rows.filter(stripped(cells).is_null())):
            return sheet
    return sheet.filter(pl.repeat(True, sheet.cells.height, eager=True).scatter(rows, False))


def _up_to_second_header(sheet: Sheet) -> Sheet:
    """Files that were joined end to end have their header among the data."""
    names = [name for name in sheet.cells.columns if name not in sheet.traits.unnamed]
    if len(names) < 2 or not (sheet.cells[names[0]] == names[0]).any():
        return sheet
    is_header = pl.all_horizontal(pl.col(name).str.strip_chars() == name for name in names)
    if (i := sheet.cells.select(is_header.arg_true().first()).item()) is None:
        return sheet
    row = sheet.row_numbers[i]
    fault = RowError(row, f"Row {row} repeats the header, as where files were joined. Remove it.")
    return replace(_part(sheet, i)[0], fault=fault)


def _tail(sheet: Sheet, n_rows: int) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in sheet.cells.tail(n_rows).rows()]


def _without_notes(sheet: Sheet, say: Callable[[str], None]) -> Sheet:
    """Leave out footnotes: last rows with only their first cell, apart from a fuller table."""
    if not sheet.cells.height or any(_tail(sheet, 1)[0][1:]):
        return sheet
    tail, numbers = _tail(sheet, TAIL_ROWS), sheet.row_numbers.tail(TAIL_ROWS)
    data = [i for i, row in enumerate(tail) if any(row[1:])]
    if not data or median(sum(map(bool, tail[i])) for i in data) < 3:
        return sheet
    for first in range(data[-1] + 1, len(tail)):
        if numbers[first] > numbers[first - 1] + 1:
            say(f"Row {numbers[first]} and any below are left out as notes: {tail[first][0]!r}.")
            return _part(sheet, sheet.cells.height - len(tail) + first)[0]
    return sheet


def _without_totals(sheet: Sheet, values: Collection[str], say: Callable[[str], None]) -> Sheet:
    """Leave out a last row that begins with "Total", if no other row has that word there."""
    if sheet.cells.height < 3:
        return sheet
    j, word = next((j, cell) for j, cell in enumerate(_tail(sheet, 1)[0]) if cell)
    if not re.match(_TOTAL, word) or word in values:
        return sheet
    column = sheet.cells[:, j] if j < LABEL_COLUMNS else sheet.cells[:, j].tail(TAIL_ROWS // 2)
    if (stripped(column) == word).sum() > 1:
        return sheet
    say(f"Row {sheet.row_numbers[-1]} is left out: it begins with {word!r}.")
    return _part(sheet, sheet.cells.height - 1)[0]
