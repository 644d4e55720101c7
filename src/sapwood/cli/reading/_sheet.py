"""A file as cells under a header. Only Parquet has types; any other file gives text."""

from __future__ import annotations

import csv
import datetime as dt
import io
import re
import sys
import unicodedata
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from sapwood._data.schema.cells import format_moment
from sapwood._data.schema.grammar import TWO_READINGS
from sapwood._data.schema.schema import suggest
from sapwood.cli._console import counted, listed, say

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ARCHIVES = (".gz", ".zip", ".bz2", ".xz", ".zst", ".7z")
SEPARATORS = "\t;,|"
#: The separator and the width are judged on so many rows, and the header is among so many.
SAMPLE_ROWS, HEADER_ROWS = 200, 30
SAMPLE_CHARACTERS = 2**20
#: Names that polars takes for a pattern of names.
_SELECTOR = re.compile(r"\*|\^.*\$", re.DOTALL)
_TOTAL = re.compile(r"(grand )?(totals?|sum):?|合计|总计", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    #: An empty cell is null.
    cells: pl.DataFrame
    #: Each row's number, as a spreadsheet would show it.
    row_numbers: pl.Series
    #: Whether the types of the columns came with the file.
    typed: bool = False
    separator: str | None = None

    def filter(self, kept: pl.Series) -> Sheet:
        if kept.all():
            return self
        return replace(
            self, cells=self.cells.filter(kept), row_numbers=self.row_numbers.filter(kept)
        )

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.cells.columns:
            names.setdefault(_fold(name), []).append(name)
        return names

    def find(self, name: str, purpose: str) -> str:
        """The column of this name, in whatever case, unless that leaves a choice."""
        matches = self._names.get(_fold(name), [])
        if name in matches or len(matches) == 1:
            return name if name in matches else matches[0]
        columns = self.cells.columns
        hint = suggest(name, columns) or f" It has {listed(columns)}."
        raise ValueError(f"The file has no column {name!r} {purpose}.{hint}")


def read_sheet(options: Namespace, expected: Collection[str]) -> Sheet:
    """Read `options.file`. Some `expected` column names help to tell the header from a title."""
    path = Path(options.file)
    data = sys.stdin.buffer.read() if options.file == "-" else path.read_bytes()
    suffix, names = path.suffix.lower(), set(map(_fold, expected)) - {""}
    if suffix in ARCHIVES:
        raise ValueError(f"{path} is compressed. Unpack it, or pipe it in and name the file -.")
    try:
        if suffix in (".parquet", ".pq"):
            cells = pl.read_parquet(data).drop("__index_level_0__", strict=False)
            sheet = Sheet(cells, _count_from(1, cells.height), typed=True)
        elif suffix in WORKBOOKS:
            sheet = _under_header(_read_workbook(data, options, names), names)
        else:
            text = _decode(data, options.encoding)
            separator = options.separator or _choose_separator(text, names)
            sheet = replace(_under_header(_read_text(text, separator), names), separator=separator)
    except (pl.exceptions.PolarsError, CalamineError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read as a {suffix or 'CSV'} file: {error}") from error
    for name in filter(_SELECTOR.fullmatch, sheet.cells.columns):
        raise ValueError(f"A column named {name!r} cannot be read. Rename it.")
    if not sheet.cells.height:
        raise ValueError(f"{path} has a header but no rows.")
    return sheet


def as_text(cells: pl.Series) -> pl.Series:
    """A column of any type, spelt as a CSV file would have it."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    try:
        return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise ValueError(f"Column {cells.name!r} holds lists or bytes. Leave it out.") from None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _most_names(rows: Sequence[Sequence[Any]], expected: set[str]) -> int:
    """How many of the expected names the best candidate for the header holds."""
    found = (expected.intersection(_fold(str(cell)) for cell in row) for row in rows[:HEADER_ROWS])
    return max(map(len, found), default=0)


def _count_from(first: int, length: int) -> pl.Series:
    return pl.int_range(first, first + length, eager=True)


def _decode(data: bytes, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} is not {encoding} text. Name the file's encoding with --encoding, "
            "such as cp1252, gb18030 or utf-16."
        ) from error


def _sample(text: str, separator: str) -> list[list[str]]:
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(text[: text.find("\n", SAMPLE_CHARACTERS) + 1 or None])
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS))


def _choose_separator(text: str, names: set[str]) -> str:
    """The one that lays bare the expected names, and then gives the most rows of one width."""

    def merit(separator: str) -> tuple[int, int]:
        rows = _sample(text, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return _most_names(rows, names), max(widths.values(), default=0)

    return max(SEPARATORS, key=merit)


def _read_text(text: str, separator: str) -> pl.DataFrame:
    text = _regular_quotes(text, separator)
    # With one column to spare, the header check sees a row that is too long.
    width = max(map(len, _sample(text, separator)), default=0) + 1
    # polars skips blank lines at the start, and takes the width from the first line.
    first = separator.join(map(str, range(width)))
    return pl.read_csv(
        f"{first}\n{text}".encode(),
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    )


def _regular_quotes(text: str, separator: str) -> str:
    """polars needs quotes as in RFC 4180. People also write 5" and put spaces around "a, b"."""
    mark = rf"\x{ord(separator):02x}"
    field = rf'(?:"(?:[^"]|"")*"|[^"{mark}\n]*)'
    if '"' not in text or pl.Series([text]).str.contains(rf"\A(?:{field}[{mark}\n])*{field}\z")[0]:
        return text
    lines = io.StringIO(re.sub(rf'" +(?=[{mark}\n]|\Z)', '"', text))
    regular, number = io.StringIO(), 1
    writer = csv.writer(regular, delimiter=separator, lineterminator="\n")
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            writer.writerow(row)
            number += 1
    except csv.Error as error:
        raise ValueError(
            f"Row {number} opens a quotation mark that does not close at the end of a cell. "
            'Inside a quoted cell, write " twice.'
        ) from error
    return regular.getvalue()


def _read_workbook(data: bytes, options: Namespace, expected: set[str]) -> pl.DataFrame:
    """The sheet that --sheet names, or else the first with the most expected names."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = book.sheet_names
    if options.sheet is not None and options.sheet not in names:
        raise ValueError(f"The workbook has no sheet {options.sheet!r}. It has {listed(names)}.")
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in ([options.sheet] if options.sheet else names)
    }
    name = max(sheets, key=lambda name: (_most_names(sheets[name], expected), bool(sheets[name])))
    if len(sheets) > 1:
        say(f"Reading sheet {name!r} of {listed(names)}. Choose another with --sheet.")
    mark = "," if options.decimal == "comma" else "."
    columns = enumerate(zip(*sheets[name], strict=True))
    return pl.DataFrame({str(j): [_spell(value, mark) for value in cells] for j, cells in columns})


def _spell(value: Any, decimal_mark: str) -> str:
    """A workbook's cell as text that has one reading. A column of a workbook may mix types."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return (text + "0" * bool(re.match(TWO_READINGS, text))).replace(".", decimal_mark)
    if isinstance(value, dt.timedelta):
        return format_moment("duration", value // dt.timedelta(microseconds=1) * 1000)
    return str(value)


def _under_header(grid: pl.DataFrame, expected: set[str]) -> Sheet:
    """Find the header, and keep the rows below it that hold data."""
    grid = grid.select(pl.all().str.strip_chars().replace("", None))
    if all(column.null_count() == grid.height for column in grid):
        raise ValueError("The file is empty.")
    sheet = Sheet(grid, _count_from(1, grid.height)).filter(_count_filled(grid) > 0)
    start = _find_header(sheet.cells.head(SAMPLE_ROWS), expected)
    if start:
        say(f"Row {sheet.row_numbers[start]} is the header; the rows above it are left out.")
    header = [name and unicodedata.normalize("NFC", name) for name in sheet.cells.row(start)]
    cells, numbers = sheet.cells[start + 1 :], sheet.row_numbers[start + 1 :]

    last_named = max(j for j, name in enumerate(header) if name)
    columns: dict[str, pl.Series] = {}
    for j, (name, column) in enumerate(zip(header, cells, strict=True)):
        if not name and column.null_count() == len(column):
            continue
        if j > last_named:
            row = column.is_not_null().arg_true()[0]
            raise ValueError(
                f"Row {numbers[row]} has more cells than the header in row "
                f"{sheet.row_numbers[start]}: {column[row]!r} is under no name. Name its column, "
                "put quotes around a cell that holds the separator, or set --separator."
            )
        if name in columns:
            raise ValueError(f"Two columns are named {name!r}. Rename one of them.")
        columns[name or f"column {j + 1}"] = column
    sheet = _without_totals(_without_notes(Sheet(pl.DataFrame(columns), numbers)))
    numbers = sheet.row_numbers
    if numbers.len() and (blank := numbers[-1] - numbers[0] + 1 - numbers.len()):
        say(f"Skipped {counted(blank, 'blank row')}.")
    return sheet


def _count_filled(cells: pl.DataFrame) -> pl.Series:
    return cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()


def _find_header(top: pl.DataFrame, expected: set[str]) -> int:
    """A title fills few cells. Among the other rows, the first with the most expected names."""
    rows = [[cell for cell in row if cell] for row in top.head(HEADER_ROWS).rows()]
    usual = median(_count_filled(top))

    def merit(i: int) -> tuple[bool, int]:
        return len(rows[i]) > usual / 2, _most_names([rows[i]], expected)

    return max(range(len(rows)), key=merit)


def _without_notes(sheet: Sheet) -> Sheet:
    """Leave out footnotes: last rows with only their first cell, apart from a fuller table."""
    tail, numbers = sheet.cells.tail(SAMPLE_ROWS), sheet.row_numbers.tail(SAMPLE_ROWS)
    filled = _count_filled(tail)
    data = ((filled > 1) | tail[:, 0].is_null()).arg_true()
    if not data.len() or median(filled.gather(data)) < 3:
        return sheet
    for first in range(data[-1] + 1, tail.height):
        if numbers[first] > numbers[first - 1] + 1:
            say(f"Row {numbers[first]} and any below are left out as notes: {tail[first, 0]!r}.")
            return sheet.filter(sheet.row_numbers < numbers[first])
    return sheet


def _without_totals(sheet: Sheet) -> Sheet:
    """Leave out a last row that begins with "Total", if no other row has that word there."""
    if sheet.cells.height < 3:
        return sheet
    column = next(column for column in sheet.cells if column[-1])
    if not _TOTAL.fullmatch(column[-1]) or (column == column[-1]).sum() > 1:
        return sheet
    say(f"Row {sheet.row_numbers[-1]} is left out: it begins with {column[-1]!r}.")
    return Sheet(sheet.cells[:-1], sheet.row_numbers[:-1])
