"""A new file as batches of rows in a model's terms.

It is read as the training file was. What that left open is settled by the first cell of the column
that shows it, wherever that is, so nothing depends on where the batches are cut.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from sapwood._data.schema import Column, Schema
from sapwood._data.schema.cells import DAY, SECOND, Category
from sapwood._data.schema.spelling import category_key
from sapwood._model.format.reading import FIRST_YEAR, Reading, Spelling
from sapwood.cli._console import counted, option, say

from . import _columns as columns
from ._files import open_table
from ._matching import expect, match_columns
from ._plain import PlainReader
from ._records import first_index
from ._sheet import RowError, Sheet, as_text
from ._spellings import CONVENTIONS, seems_year_first, short_years, shown_convention, unit_of

_TYPES = {str: pl.String, int: pl.Int128, float: pl.Float64, bool: pl.Boolean}


class Batch(NamedTuple):
    #: A polars frame or, from a libsvm file, a sparse matrix.
    X: Any
    #: The columns that --keep names, untouched.
    kept: pl.DataFrame
    #: Under --reasons, each feature that the file has, as the file spelt it.
    cells: dict[int, pl.Series]
    #: The share of the file that has been read.
    done: float


class Unseen(NamedTuple):
    """The cells of a column that are none of the model's categories."""

    #: Words that name the first.
    first: str
    n_rows: int
    #: A model file leaves out categories that its trees treat as missing in any case.
    may_be_withheld: bool

    def join(self, later: Unseen) -> Unseen:
        return self._replace(n_rows=self.n_rows + later.n_rows)

    def say(self) -> None:
        if self.n_rows:
            fate = (
                "is not used by the model" if self.may_be_withheld else "did not occur in training"
            )
            say(
                f"{self.first} {fate}. Such values count as missing, in "
                f"{counted(self.n_rows, 'row')}."
            )


@contextmanager
def read_batches(options: Namespace, schema: Schema, reading: Reading) -> Iterator[Iterator[Batch]]:
    """The rows of `options.file`. What there is to say of them all is said after the last."""
    is_settled = all(
        getattr(reading.spellings.get(j, Spelling()), field) or getattr(options, field)
        for j, column in enumerate(schema.columns)
        for kind, (field, _) in CONVENTIONS.items()
        if _kind(column) == kind
    )
    with open_table(options, expect(schema, reading), once=is_settled) as file:
        yield _Scorer(file.sheets, options, schema, reading).batches()


def read_sheet(
    options: Namespace, schema: Schema, reading: Reading, sheet: Sheet
) -> tuple[Batch, dict[str, Spelling], dict[str, Unseen]]:
    """Some rows of a larger table; and by column, how they were read and what was unseen."""
    scorer = _Scorer(lambda **_: iter([sheet]), options, schema, reading)
    batch, unseen = next(scorer.batches()), {}
    for reader in scorer.readers.values():
        if isinstance(reader, _Quantities):
            reader.conclude()
        elif reader.unseen.n_rows:
            unseen[reader.name] = reader.unseen
    return batch, {reader.name: reader.spelling for reader in scorer.readers.values()}, unseen


def _kind(column: Column) -> str:
    return "date" if column.kind == "datetime" else column.kind


class _Scorer:
    def __init__(
        self,
        sheets: Callable[..., Iterator[Sheet]],
        options: Namespace,
        schema: Schema,
        reading: Reading,
    ) -> None:
        self.sheets, self.options, self.schema, self.reading = sheets, options, schema, reading
        self.readers: dict[int, _Quantities | _Categories] = {}
        self._surveys: dict[str, tuple[dict[str, str], str | None]] = {}

    def batches(self) -> Iterator[Batch]:
        n_rows = 0
        for sheet in self.sheets():
            if not n_rows:
                kept = list(
                    dict.fromkeys(sheet.find(name, "to keep") for name in self.options.keep)
                )
                if sheet.matrix is None:
                    self._match(sheet)
            X = self._read(sheet) if sheet.matrix is None else self._read_sparse(sheet)
            n_rows += sheet.cells.height
            shown = self.readers if self.options.reasons else {}
            cells = {j: sheet.column(reader.name) for j, reader in shown.items()}
            yield Batch(X, pl.DataFrame([sheet.column(name) for name in kept]), cells, sheet.done)
        if not kept and sheet.row_numbers[-1] - (sheet.traits.header_row or 0) > n_rows:
            say("Blank rows get no prediction, so later ones move up. Tell them apart with --keep.")
        for reader in self.readers.values():
            reader.conclude()

    def _match(self, sheet: Sheet) -> None:
        given = columns.GivenSpellings(self.options, sheet)
        for j, name in match_columns(sheet, self.schema, self.reading).items():
            if name is not None:
                column, stored = self.schema.columns[j], self.reading.spellings.get(j, Spelling())
                spelling = given.over(stored, name)
                if column.kind == "category":
                    self.readers[j] = _Categories(name, column, spelling)
                else:
                    self.readers[j] = _Quantities(name, column, spelling, stored, self)

    def _read(self, sheet: Sheet) -> pl.DataFrame:
        X, faults = {}, [sheet.fault] if sheet.fault else []
        for j, name in enumerate(self.schema.names):
            try:
                reader = self.readers.get(j)
                X[name] = reader.read(sheet) if reader else pl.Series([None] * sheet.cells.height)
            except RowError as fault:
                faults.append(fault)
        if faults:
            raise min(faults, key=lambda fault: fault.row)
        return pl.DataFrame(X)

    def _read_sparse(self, sheet: Sheet) -> Any:
        start, width = self.options.first_index, len(self.schema.columns)
        if start is None:
            start = self.reading.first_index
        if start is None:
            start = first_index(sheet)
            if start and sheet.matrix.shape[1] <= width:
                raise ValueError(
                    "The file does not show whether it counts features from 0 or from 1. "
                    "Pass --first-index 0 or --first-index 1."
                )
        matrix = sheet.matrix[:, start : start + width]
        if n_unknown := sheet.matrix.nnz - matrix.nnz:
            known = f"outside the model's features, {start} to {start + width - 1}"
            if self.reading.first_index is None:
                raise ValueError(f"The file has {counted(n_unknown, 'value')} {known}.")
            say(f"Left out {counted(n_unknown, 'value')} {known}.")
        matrix.resize(matrix.shape[0], width)
        return matrix

    def look_ahead(self, name: str, kind: str) -> str | None:
        """The convention that a column shows anywhere in the file, or else that the others show."""
        if kind not in self._surveys:
            survey, own = columns.Survey(kind), dict[str, str]()
            readers = [r for r in self.readers.values() if _kind(r.column) == kind]
            for sheet in self.sheets(again=True):
                survey.add(sheet)
                for reader in readers:
                    if reader.name not in own and sheet.is_spelt(reader.name):
                        text = columns.without_missing(sheet.column(reader.name), reader.spelling)
                        if choice := shown_convention(text, kind):
                            own[reader.name] = choice
            self._surveys[kind] = own, survey.convention()
        own, others = self._surveys[kind]
        return own.get(name, others)


class _Quantities:
    """Reads a column of numbers, booleans, dates or times."""

    def __init__(
        self, name: str, column: Column, spelling: Spelling, stored: Spelling, scorer: _Scorer
    ) -> None:
        self.name, self.column, self.stored, self.scorer = name, column, stored, scorer
        self.kind, self.has_short_years = _kind(column), False
        if self.kind == "date" and spelling.first_year is None:
            # Years of two digits are taken to be near those of training.
            middle = 1970 + column.origin * SECOND // DAY // 365 if column.origin else 2020
            spelling = spelling._replace(first_year=max(min(middle - 50, FIRST_YEAR), 1))
        self.spelling, self._plain = spelling, PlainReader(self.kind, spelling)

    def read(self, sheet: Sheet) -> pl.Series:
        values = self._read_plain(sheet) if sheet.is_spelt(self.name) else None
        if values is not None:
            return columns.without_missing(values, self.spelling)
        values = columns.without_missing(sheet.column(self.name), self.spelling)
        faults: list[RowError] = []
        if columns.kind_of(values.dtype) != self.kind or self.spelling.unit:
            values, faults = self._read_text(sheet, as_text(values))
        if faults := [*faults, *filter(None, [columns.refuse_infinite(sheet, values)])]:
            raise min(faults, key=lambda fault: fault.row)
        return values

    def conclude(self) -> None:
        if self.spelling.unit and self.stored.unit is None:
            columns.say_unit(self.name, self.spelling.unit)
        if self.has_short_years:
            columns.say_century(self.name, self.spelling)

    def _read_plain(self, sheet: Sheet) -> pl.Series | None:
        values = self._plain.read(sheet.cells[self.name])
        if values is None or not self._plain.is_certain:
            return None
        if bool(getattr(values.dtype, "time_zone", None)) != self.column.zoned:
            return None
        if self.kind == "number" and values.count():
            decimal = self.spelling.decimal or self._plain.decimal
            self.spelling = self.spelling._replace(decimal=decimal, unit="")
        return values

    def _read_text(self, sheet: Sheet, text: pl.Series) -> tuple[pl.Series, list[RowError]]:
        kind, faults = self.kind, []
        distinct = columns.quantities(text, self.spelling)
        if kind == "number" and self.spelling.unit is None and distinct.len():
            self.spelling = self.spelling._replace(unit=unit_of(distinct.head(1)))
        # Training that had years of two digits has settled where they stand.
        is_open = self.spelling.date_order is None and self.stored.first_year is None
        if kind == "date" and is_open and seems_year_first(distinct):
            faults.append(columns.refuse_year_first(sheet, text, distinct[0]))
        if kind in CONVENTIONS and getattr(self.spelling, CONVENTIONS[kind][0]) is None:
            choice = shown_convention(distinct, kind)
            self.spelling = columns.with_convention(self.spelling, kind, choice)
        found = self._readings(sheet, distinct, self.spelling)
        if (cell := columns.first_in_doubt(distinct, found)) is not None:
            choice = self.scorer.look_ahead(self.name, kind)
            # If a training file of text left the decimal mark open, it is not guessed now either.
            if self.stored.unit is None and columns.is_fraction_by_default(cell, kind, sheet):
                choice = choice or "point"
            if choice is None:
                faults.append(columns.refuse_doubt(sheet, text, cell, kind))
            else:
                self.spelling = columns.with_convention(self.spelling, kind, choice)
                found = {choice: found[choice]}
        values = next(iter(found.values()))
        if values.has_nulls():
            faults.append(self._refuse(sheet, text, distinct.filter(values.is_null())[0]))
        if self._plain.spelling != self.spelling:
            self._plain = PlainReader(kind, self.spelling)
        if kind == "date" and not self.has_short_years:
            self.has_short_years = bool(short_years(distinct, self.spelling.date_order))
        values = columns.spread(text, distinct, values)
        return columns.without_missing(
            values, self.spelling
        ) if kind == "number" else values, faults

    def _readings(
        self, sheet: Sheet, cells: pl.Series, spelling: Spelling
    ) -> dict[str | None, pl.Series]:
        return columns.readings(cells, self.kind, spelling, sheet, self.column.zoned)

    def _refuse(self, sheet: Sheet, text: pl.Series, cell: str) -> RowError:
        row, place = sheet.point_at(text, text == cell)
        return RowError(row, f"{place} {self._explain(sheet, pl.Series([cell]))}.")

    def _explain(self, sheet: Sheet, cell: pl.Series) -> str:
        """Why a cell cannot be read, and what would read it."""
        unit = unit_of(cell) if self.kind == "number" else None
        found = self._readings(sheet, cell, Spelling(unit=unit))
        choices = [choice for choice, values in found.items() if not values.has_nulls()]
        if choices and self.kind == "number" and unit != self.spelling.unit:
            own = f"is in {unit!r}" if unit else "has no unit"
            source = "the rows above have" if self.stored.unit is None else "training had"
            usual = f"numbers in {self.spelling.unit!r}" if self.spelling.unit else "bare numbers"
            advice = f"If {unit!r} is the same unit, pass {option('unit', f'{self.name}={unit}')}"
            if not unit:
                same = option("unit", f"{self.name}={self.spelling.unit}")
                advice = f"If it is in that unit, pass {same}"
                if self.spelling.unit == "%":
                    advice += f"; if 0.05 means 5%, pass {option('unit', f'{self.name}=')}"
            return f"{own}, but {source} {usual}. {advice}"
        if choices and self.kind in CONVENTIONS:
            field = CONVENTIONS[self.kind][0]
            flag, usual = field.replace("_", "-"), getattr(self.spelling, field)
            is_stored = getattr(self.stored, field) == usual
            source = "the training file was" if is_stored else "this column is"
            return (
                f"contradicts {option(flag, usual)}, by which {source} read. If the whole file is "
                f"written like this cell, pass {option(flag, str(choices[0]))}"
            )
        if self.kind == "date" and any(
            values.count() for values in columns.readings(cell, "date", Spelling(), sheet).values()
        ):
            has, had = ("no", "a") if self.column.zoned else ("a", "no")
            return f"has {has} time zone, but training had {had} zone. Write the times alike"
        advice = option("missing", f"{self.name}={cell[0]}")
        return f"is not a {self.kind}. Read it as missing with {advice}, or correct it"


class _Categories:
    """Reads a column as the categories of a model, whichever type those have."""

    def __init__(self, name: str, column: Column, spelling: Spelling) -> None:
        self.name, self.column, self.spelling = name, column, spelling
        self.unseen = Unseen("", 0, column.withheld)

    @cached_property
    def _known(self) -> dict[str, Category]:
        categories = self.column.categories
        known = {category_key(category): category for category in categories}
        return known | {category: category for category in categories if isinstance(category, str)}

    @cached_property
    def _dtype(self) -> Any:
        types = set(map(type, self.column.categories or [""]))
        return _TYPES[types.pop()] if len(types) == 1 else pl.Object

    def read(self, sheet: Sheet) -> pl.Series:
        text, known = columns.category_text(sheet.column(self.name), self.spelling), self._known
        found = {}
        for cell in text.unique().drop_nulls().to_list():
            category = known[cell] if cell in known else known.get(category_key(cell))
            if category is not None:
                found[cell] = category
        unseen = ~text.is_in([*found, *columns.usual_missing(self.spelling)])
        if known and (n_unseen := int(unseen.sum())):
            first = self.unseen.first or sheet.point_at(text, unseen)[1]
            self.unseen = self.unseen._replace(first=first, n_rows=self.unseen.n_rows + n_unseen)
        if self._dtype == pl.Object:
            return pl.Series(self.name, [found.get(cell) for cell in text], pl.Object)
        cells = pl.Series(list(found), dtype=pl.String)
        categories = pl.Series(list(found.values()), dtype=self._dtype)
        return text.replace_strict(cells, categories, default=None, return_dtype=self._dtype)

    def conclude(self) -> None:
        self.unseen.say()
