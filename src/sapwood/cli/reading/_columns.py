"""What training and prediction share in reading a column: its missing values and conventions."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import polars as pl

from sapwood._data.schema.grammar import MISSING, NO_QUANTITY
from sapwood._data.schema.spelling import category_key
from sapwood._model.format.reading import Spelling
from sapwood.cli._console import option, say

from ._sheet import RowError, Sheet, as_text
from ._spellings import CONVENTIONS, parse, shown_convention, unit_of

#: A cell of each kind matches this, which is much quicker to find out than to parse it.
SIGNS = {
    "number": r"(?i)^[^\pL]*\d|^[-+]?inf(inity)?$",
    "boolean": "(?i)^(true|false)$",
    "date": r"\d[-/.年 ,]+\w+\.?[-/.月 ,]+\d|^\pL+\.? \d+,? \d",
    "time": r"^\d+:\d\d",
    "duration": r"\d:\d\d",
}
#: A column shows the conventions of its file by so many distinct cells.
WITNESSES = 1000


class GivenSpellings:
    """What the options say of each column."""

    def __init__(self, options: Namespace, sheet: Sheet) -> None:
        fields = {name: getattr(options, name) for name in ("decimal", "date_order", "first_year")}
        self._fields = {name: value for name, value in fields.items() if value is not None}
        self._units = {sheet.find(name, "to give a unit"): unit for name, unit in options.unit}
        #: Whether each word is a missing value: in one column, or under None in all.
        self._words: dict[str | None, dict[str, bool]] = defaultdict(dict)
        for texts, is_missing in (options.missing, True), (options.not_missing, False):
            for text in texts:
                name, word = _column_and_word(text, sheet)
                if self._words[name].setdefault(word, is_missing) != is_missing:
                    raise ValueError(
                        f"--missing and --not-missing both name {text!r}. To treat one column "
                        f"apart, name it, as in {option('not-missing', f'COLUMN={word}')}."
                    )

    def over(self, spelling: Spelling, name: str) -> Spelling:
        """`spelling`, overridden by the options."""
        words = dict.fromkeys(spelling.missing, True) | dict.fromkeys(spelling.not_missing, False)
        words |= self._words[None] | self._words.get(name, {})
        if name in self._units:
            spelling = spelling._replace(unit=self._units[name], unit_is_optional=True)
        return spelling._replace(
            **self._fields,
            missing=tuple(word for word, is_missing in words.items() if is_missing),
            not_missing=tuple(word for word, is_missing in words.items() if not is_missing),
        )


def _column_and_word(text: str, sheet: Sheet) -> tuple[str | None, str]:
    for i in (i for i, character in enumerate(text) if i and character == "="):
        if (name := sheet.look_for(text[:i])) is not None:
            return name, text[i + 1 :]
    if "=" in text[1:]:
        say(f"{text!r} does not begin with the name of a column, so it is a word in any column.")
    return None, text


def kind_of(dtype: pl.DataType) -> str:
    kinds: dict[Any, str] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "date"}
    kinds |= {pl.Time: "time", pl.Duration: "duration"}
    return "number" if dtype.is_numeric() else kinds.get(dtype.base_type(), "category")


def blanked(cells: pl.Series, marked: pl.Series) -> pl.Series:
    if not marked.any():
        return cells
    return cells.to_frame().select(pl.when(~marked).then(pl.first())).to_series()


def without_missing(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """The cells, without those that --missing names."""
    if not spelling.missing or cells.dtype.is_nested():
        return cells
    if not cells.dtype.is_numeric():
        words = [*spelling.missing, *map(category_key, spelling.missing)]
        return blanked(cells, as_text(cells).is_in(words))
    numbers = _missing_numbers(spelling)
    dtype = cells.dtype if cells.dtype.is_float() else pl.Float64
    return blanked(cells, cells.cast(dtype).is_in(numbers.cast(dtype).implode()))


@cache
def _missing_numbers(spelling: Spelling) -> pl.Series:
    """The words of --missing as numbers, so that -999 covers -999.0 and -999,00."""
    words, spelling = pl.Series(spelling.missing), spelling._replace(unit_is_optional=True)
    own = parse(words, "number", spelling).cast(pl.Float64)
    return own.fill_null(parse(words, "number", spelling._replace(decimal="point"))).drop_nulls()


def category_text(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """A column of any type as text, without what --missing names, however many zeros end it."""
    text = as_text(without_missing(cells, spelling))
    if not spelling.missing:
        return text
    whole = text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")
    return blanked(text, whole.is_in(list(map(category_key, spelling.missing))))


def usual_missing(spelling: Spelling) -> list[str]:
    return [word for word in MISSING if word not in spelling.not_missing]


def quantities(text: pl.Series, spelling: Spelling) -> pl.Series:
    """The distinct cells that would not be missing values among numbers or dates, in order."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    is_missing = distinct.str.contains(NO_QUANTITY) & ~distinct.is_in(list(spelling.not_missing))
    return distinct.filter(~is_missing)


def readings(
    distinct: pl.Series, kind: str, spelling: Spelling, sheet: Sheet, zoned: bool | None = None
) -> dict[str | None, pl.Series]:
    """The values under each convention that `spelling` leaves open. Null is any other text."""
    if kind == "boolean":
        distinct = distinct.replace({"0": "false", "1": "true"})
    if kind not in CONVENTIONS:
        return {None: parse(distinct, kind, spelling)}
    field, choices = CONVENTIONS[kind]
    given = getattr(spelling, field)
    found: dict[str | None, pl.Series] = {
        choice: parse(distinct, kind, with_convention(spelling, kind, choice), zoned)
        for choice in ([given] if given else choices)
    }
    if "comma" in found and sheet.traits.holds_numbers:
        pointed = parse(distinct, kind, spelling._replace(decimal="point"))
        found["comma"] = found["comma"].fill_null(pointed)
    return found


def with_convention(spelling: Spelling, kind: str, choice: str | None) -> Spelling:
    if kind == "number":
        return spelling._replace(decimal=choice)
    return spelling._replace(date_order=choice) if kind == "date" else spelling


def first_in_doubt(distinct: pl.Series, found: Mapping[str | None, pl.Series]) -> str | None:
    """The first cell to which two conventions give different values."""
    values, *others = found.values()
    if not others or not (differs := values != others[0]).any():
        return None
    return str(distinct.filter(differs)[0])


class Survey:
    """What the columns of a file show of its conventions for one kind of value."""

    def __init__(self, kind: str, shown: Iterable[str] = ()) -> None:
        self.kind, self._shown = kind, set(shown)
        self._witnesses: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, sheet: Sheet) -> None:
        for name in filter(sheet.is_spelt, sheet.cells.columns):
            if (room := WITNESSES - len(self._witnesses[name])) > 0:
                text = sheet.column(name)
                marked = quantities(text.filter(text.str.contains("[-.,/]")), Spelling())
                fresh = marked.filter(~marked.is_in(list(self._witnesses[name])))
                self._witnesses[name] |= dict.fromkeys(fresh.head(room))

    def convention(self) -> str | None:
        """The one that some columns can be read under, and under no other, if they agree."""
        for cells in (pl.Series(list(found)) for found in self._witnesses.values() if found):
            if cells.str.contains(SIGNS[self.kind]).all():
                choice = shown_convention(cells, self.kind)
                spelling = with_convention(Spelling(unit=unit_of(cells)), self.kind, choice)
                if choice and not parse(cells, self.kind, spelling).has_nulls():
                    self._shown.add(choice)
        self._witnesses.clear()
        return next(iter(self._shown)) if len(self._shown) == 1 else None


def is_fraction_by_default(cell: str, kind: str, sheet: Sheet) -> bool:
    """Where no column says otherwise, only semicolons cast doubt on a decimal point."""
    return kind == "number" and "." in cell and sheet.traits.separator != ";"


def refuse_doubt(sheet: Sheet, text: pl.Series, cell: str, kind: str) -> RowError:
    row, place = sheet.point_at(text, text == cell)
    field, choices = CONVENTIONS[kind]
    options = " or ".join(option(field.replace("_", "-"), choice) for choice in choices)
    return RowError(row, f"{place} can be read in two ways. Pass {options}.")


def refuse_year_first(sheet: Sheet, text: pl.Series, cell: str) -> RowError:
    row, place = sheet.point_at(text, text == cell)
    return RowError(
        row,
        f"{place} may begin with its year. If it does, pass --date-order ymd. If the year is "
        "last, pass --date-order dmy or --date-order mdy.",
    )


def spread(text: pl.Series, distinct: pl.Series, values: pl.Series) -> pl.Series:
    """The value of each cell, from those of the distinct ones."""
    if len(distinct) == len(text):
        return values.alias(text.name)
    return text.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def refuse_infinite(sheet: Sheet, values: pl.Series) -> RowError | None:
    if not values.dtype.is_float() or not (infinite := values.is_infinite()).any():
        return None
    cells = sheet.column(values.name)
    row, place = sheet.point_at(cells, infinite)
    words = as_text(cells.filter(infinite)).unique(maintain_order=True)
    advice = " ".join(option("missing", word) for word in words)
    return RowError(
        row, f"{place} is infinite. Read it as a missing value with {advice}, or correct it."
    )


def say_unit(name: str, unit: str) -> None:
    say(f"Column {name!r} is read as numbers in {unit!r}{', so 5% is 0.05' * (unit == '%')}.")


def say_century(name: str, spelling: Spelling) -> None:
    first = spelling.first_year or 0
    advice = "" if spelling.date_order == "ymd" else " If they come first, pass --date-order ymd."
    say(
        f"Column {name!r}: years of two digits are read as {first} to {first + 99}. "
        f"Change that with --first-year.{advice}"
    )
