"""Which row of a text file or a workbook names the columns, and the rows under those names."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import polars as pl

from sapwood._data.schema.grammar import NO_QUANTITY

from ._sheet import RowError, Sheet, Traits, fold

Rows = Sequence[Sequence[str]]

#: The layout is judged on so many rows, and the header is among so many.
SAMPLE_ROWS, HEADER_ROWS = 200, 30
ROW_NAMES = "row names"
#: A number, a date or a time, loosely.
_QUANTITY = re.compile(r"[-+−($€£]*\.?\d[-+\d.,:/ ]*(e[-+]?\d+|T[-+\d:.Z]+)?[%)]?", re.IGNORECASE)


@dataclass(frozen=True)
class Expected:
    """What is known of a file before it is opened."""

    #: Some names of columns, which tell the header from a title.
    names: Collection[str] = ()
    #: Some values of cells, which tell data from a header or a row of totals.
    values: Collection[str] = ()
    #: What --header or --no-header says.
    header: bool | None = None
    #: Whether the columns will do without names, and whether they are likely to have none.
    by_position: bool = False
    likely_bare: bool = False

    def count_names(self, rows: Rows) -> int:
        """How many of the names the best candidate for the header holds."""
        names = set() if self.header is False else set(map(fold, self.names)) - {""}
        return max((len(names.intersection(map(fold, r))) for r in rows[:HEADER_ROWS]), default=0)


@dataclass(frozen=True)
class Header:
    names: list[str]
    traits: Traits

    @property
    def number(self) -> int:
        return self.traits.header_row or 0

    def over(self, rows: Rows, first: int) -> Sheet:
        """Rows under these names, up to one that does not fit. `first` is the first's number."""
        width, fitted, short, fault = len(self.names), [], [], None
        for number, row in enumerate(rows, first):
            if len(row) != width:
                if fault := self._misfit(row, number):
                    break
                if len(row) < width and any(map(str.strip, row)):
                    short.append(number)
                row = [*row[:width], *[""] * (width - len(row))]
            fitted.append(row)
        cells = pl.DataFrame(fitted, dict.fromkeys(self.names, pl.String), orient="row")
        return replace(Sheet.of(cells, self.traits, first), short_rows=tuple(short), fault=fault)

    def _misfit(self, row: Sequence[str], number: int) -> RowError | None:
        width = len(self.names)
        others = f"the header in row {self.number}" if self.number else f"the others, with {width}"
        if extra := [cell.strip() for cell in row[width:] if cell.strip()]:
            return RowError(
                number,
                f"Row {number} has more cells than {others}: {extra[0]!r} is under no name. Name "
                "its column, put quotes around a cell with the separator, or set --separator.",
            )
        if self.traits.separator == " " and 0 < len(row) < width:
            return RowError(
                number,
                f"Row {number} has fewer cells than {others}, and spaces do not show which are "
                "missing. Write NA for a missing value, and put quotes around a name with a space.",
            )
        return None


def find_header(
    top: Rows, expected: Expected, traits: Traits, say: Callable[[str], None], quoted: bool = False
) -> Header:
    """The header among the first rows of a file. `quoted` says that the file begins with quotes."""
    numbered = [(i, [cell.strip() for cell in row]) for i, row in enumerate(top, 1)]
    numbered = [(number, row) for number, row in numbered if any(row)][:SAMPLE_ROWS]
    if not numbered:
        raise ValueError("The file is empty.")
    numbers, rows = zip(*numbered, strict=True)
    start = _skip_titles(rows, expected)
    number, cells, below = numbers[start], rows[start], rows[start + 1 :]
    if not _is_header(cells, number, below, expected, say):
        width = Counter(map(len, rows)).most_common(1)[0][0]
        names = [f"column {j + 1}" for j in range(width)]
        # Empty last columns may be missing values, so they keep their places.
        n_filled = max(j + 1 for row in rows for j, cell in enumerate(row) if cell)
        return Header(names, replace(traits, header_row=0, unnamed=tuple(names[n_filled:])))
    if start:
        say(f"Row {number} is the header; the rows above it are left out.")
    given = [unicodedata.normalize("NFC", name) for name in cells]
    if (quoted or traits.separator in (" ", "\t")) and _has_row_names(given, below):
        say(f"Row {number} is one name short, so the first column is read as R's row names.")
        given, traits = [ROW_NAMES, *given], replace(traits, index=(ROW_NAMES,))
    while not given[-1]:
        given.pop()
    names = [name or f"column {j + 1}" for j, name in enumerate(given)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"Two columns are named {name!r}. Rename one of them.")
    unnamed = tuple(name for name, cell in zip(names, given, strict=True) if not cell)
    return Header(names, replace(traits, header_row=number, unnamed=unnamed))


def _skip_titles(rows: Rows, expected: Expected) -> int:
    """A title fills few cells. Among the other rows, the first with the most expected names."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = median(filled)

    def merit(i: int) -> tuple[bool, int]:
        return filled[i] > usual / 2, expected.count_names([rows[i]])

    return max(range(min(len(rows), HEADER_ROWS)), key=merit)


def _has_row_names(names: Sequence[str], below: Rows) -> bool:
    """R's write.table starts each row with a label, and leaves that column out of the header."""
    full = [row for row in below if len(row) == len(names) + 1]
    labels = {row[0] for row in full if not re.fullmatch(r"-?\d*[.,]\d*[1-9]0*|", row[0])}
    is_usual = 2 * len(full) > len(below) and any(row[-1] for row in full)
    return is_usual and all(names) and len(labels) == len(full)


def _is_header(
    row: Sequence[str], number: int, below: Rows, expected: Expected, say: Callable[[str], None]
) -> bool:
    if expected.header is not None:
        return expected.header
    is_data = _is_data(row, below, expected)
    if is_data and list(row) == [str(j) for j in range(len(row))]:
        # pandas gives these names to columns that have none.
        if len(row) > 2 and any("." in cell for other in below for cell in other):
            say(f"Row {number} counts the columns, so it is the header. If not, pass --no-header.")
            return True
    elif not is_data:
        return is_data is False or not expected.likely_bare
    elif expected.by_position:
        if not expected.likely_bare:
            say(f"Row {number} looks like data, and is read as such. If not, pass --header.")
        return False
    raise ValueError(
        f"Row {number} looks like data, and not like names of columns. If the file has no header, "
        "pass --no-header, which numbers the columns from 1. If it has, pass --header."
    )


def _is_data(row: Sequence[str], below: Rows, expected: Expected) -> bool | None:
    """Whether a row is like those below it, or None if nothing shows."""
    names = set(map(fold, expected.names))
    quantities = [cell for cell in row if _QUANTITY.fullmatch(cell)]
    if len(names) > 1 and names <= set(map(fold, row)):
        return False
    if _are_years(quantities) and not expected.by_position:
        return False
    if all(not cell or re.match(NO_QUANTITY, cell) for cell in row):
        return True
    others = [other for other in below if other != row]
    n_familiar = 0
    for j, cell in enumerate(row):
        if _QUANTITY.fullmatch(cell) or not cell or re.match(NO_QUANTITY, cell):
            continue
        column = [other[j] for other in others if len(other) > j and other[j]]
        is_familiar = cell in column or cell in expected.values
        n_quantities = sum(1 for value in column if _QUANTITY.fullmatch(value))
        if not is_familiar and (fold(cell) in names or 2 * n_quantities > len(column) > 0):
            return False
        n_familiar += is_familiar
    return True if quantities or 2 * n_familiar > len(row) else None


def _are_years(cells: Sequence[str]) -> bool:
    """Whether these are years at even steps, as wide tables have for names."""
    years = [int(cell) for cell in cells if re.fullmatch(r"(19|20)\d\d", cell)]
    steps = {later - earlier for earlier, later in pairwise(years)}
    return len(years) == len(cells) and len(steps) == 1 and 0 < min(steps) <= 10
