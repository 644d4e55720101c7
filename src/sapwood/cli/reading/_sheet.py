"""Rows of a file as cells in named columns."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from sapwood._data.schema.schema import suggest
from sapwood.cli._console import listed


class RowError(ValueError):
    """A fault in one row. Of several, the first is told, wherever the file is cut into sheets."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class Traits:
    """What holds for a whole file."""

    #: Whether a column of text is known to be a category. Otherwise it may spell anything.
    typed: bool = False
    #: Whether numbers among text were spelt by a reader, with a decimal point, and not by a person.
    holds_numbers: bool = False
    separator: str | None = None
    #: The number of the row of names: 0 if there is none, or None if the format holds them apart.
    header_row: int | None = None
    #: The columns that the header does not name or, without one, the last ones that seem empty.
    unnamed: tuple[str, ...] = ()
    #: The columns that label the rows, such as a pandas index.
    index: tuple[str, ...] = ()
    #: The kinds that the file declares for its columns.
    kinds: Mapping[str, str] = field(default_factory=dict)
    #: The column that the format sets aside as the target.
    target: str | None = None
    #: Whether a column is absent if no row has a value for it.
    omits_missing: bool = False

    @property
    def has_header(self) -> bool:
        return self.header_row != 0


@dataclass(frozen=True)
class Sheet:
    """All rows of a file, or the next few thousand."""

    #: An empty cell is null, or text that is blank.
    cells: pl.DataFrame
    #: Each row's number, as a spreadsheet would show it.
    row_numbers: pl.Series
    traits: Traits = Traits()
    #: The numbers of the rows that have too few cells.
    short_rows: tuple[int, ...] = ()
    #: What is wrong with the next row, if the file cannot be read beyond these.
    fault: RowError | None = None
    #: The features of a libsvm file, as a sparse matrix.
    matrix: Any = None
    #: The share of the file that has been read.
    done: float = 1.0

    @classmethod
    def of(cls, cells: pl.DataFrame, traits: Traits, first: int = 1) -> Sheet:
        return cls(cells, pl.int_range(first, first + cells.height, eager=True), traits)

    def filter(self, kept: pl.Series) -> Sheet:
        if kept.all():
            return self
        matrix = None if self.matrix is None else self.matrix[kept.to_numpy()]
        cells, numbers = self.cells.filter(kept), self.row_numbers.filter(kept)
        return replace(self, cells=cells, row_numbers=numbers, matrix=matrix)

    def column(self, name: str) -> pl.Series:
        """The cells of a column, without spaces around them."""
        cells = self.cells[name]
        return stripped(cells) if self.is_spelt(name) else cells

    def is_spelt(self, name: str) -> bool:
        """Whether a column is text that has yet to be given a type."""
        return not self.traits.typed and self.cells[name].dtype == pl.String

    def point_at(self, cells: pl.Series, marked: pl.Series) -> tuple[int, str]:
        """The number of the first marked row, and words that name its cell."""
        i = marked.arg_true()[0]
        row = self.row_numbers[i]
        return row, f"Column {cells.name!r}, row {row}: {cells[i]!r}"

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        columns = self.cells.columns
        for name in columns:
            names.setdefault(fold(name), []).append(name)
        if not self.traits.has_header:
            names |= {str(j + 1): [name] for j, name in enumerate(columns)}
            names["last"] = [name for name in columns if name not in self.traits.unnamed][-1:]
        return names

    def look_for(self, name: str) -> str | None:
        """The column of this name, in whatever case, unless that leaves a choice."""
        matches = self._names.get(fold(name), [])
        return name if name in matches else matches[0] if len(matches) == 1 else None

    def find(self, name: str, purpose: str) -> str:
        if (found := self.look_for(name)) is not None:
            return found
        columns = self.cells.columns
        hint = suggest(name, columns) or f" It has {listed(columns)}."
        if not self.traits.has_header:
            hint = f" Without a header, give a number from 1 to {len(columns)}, or 'last'."
        raise ValueError(f"The file has no column {name!r} {purpose}.{hint}")


def stripped(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    return text.set(empty.fill_null(False), None) if (empty := text == "").any() else text


def as_text(cells: pl.Series) -> pl.Series:
    """A column of any type, spelt as a CSV file would have it."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    try:
        return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise ValueError(f"Column {cells.name!r} holds lists or bytes. Leave it out.") from None


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
