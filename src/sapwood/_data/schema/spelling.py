"""How a training file spelt a column, and how cells from any other reader are held to that."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .cells import Category, Cell
from .column import Column
from .grammar import MARKS, MISSING, NO_QUANTITY
from .series import Labels, Numbers, Series
from .text import as_date, as_number

#: What pandas.read_csv takes for a missing value, besides most of MISSING and an empty cell.
_PANDAS_MISSING = {"None", "#NA", "#N/A N/A", "-NaN", "-nan"}
_PANDAS_MISSING |= {"1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
_NO_QUANTITY = re.compile(NO_QUANTITY)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


class Spelling(NamedTuple):
    """How a column's values are written. None is a matter that is not settled."""

    #: "point" or "comma".
    decimal: str | None = None
    #: "dmy", "mdy" or "ymd".
    date_order: str | None = None
    #: The first of the hundred years that a year of two digits can mean.
    first_year: int | None = None
    #: Such as "%" or "kg"; "" for bare numbers.
    unit: str | None = None
    #: Whether a bare number is in `unit` too.
    unit_is_optional: bool = False
    #: Words that mean a missing value, and usual ones that do not.
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    #: Whether categories were read without any spaces around them.
    trimmed: bool = False
    #: Whether all were whole numbers with points between their thousands, such as 250.000. Other
    #: readers take those for fractions.
    thousands: bool = False

    @property
    def has_bare_percent(self) -> bool:
        """Whether 5 means 0.05."""
        return self.unit == "%" and self.unit_is_optional

    def missing_values(self) -> list[Cell]:
        """The numbers and dates that the words in `missing` spell."""
        values: list[Cell] = []
        mark, group = MARKS[self.decimal or "point"]
        for word in self.missing:
            bare = word.replace(self.unit or "", "").strip()
            own = re.sub(mark, ".", re.sub(group + r"(?=\d{3}\b)", "", bare))
            value = as_date(as_number(own))
            if self.unit == "%" and isinstance(value, int | float):
                value = _from_percent(value)
            if not (value is None or isinstance(value, str)):
                values.append(value)
        return values

    def missing_numbers(self) -> list[int | float]:
        return [value for value in self.missing_values() if isinstance(value, int | float)]


def category_key(category: Category) -> str:
    """The same for 3, "3" and "3.0", and for True and "TRUE", but not for "7" and "007"."""
    text = unicodedata.normalize("NFC", str(category)).strip()
    whole, _, fraction = text.partition(".")
    if whole.lstrip("-").isdecimal() and fraction.isdecimal():
        return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
    return text.lower() if text.lower() in ("true", "false") else text


def _from_percent(x: float) -> float:
    """Without the rounding of a division, so that 7.3 gives what 0.073 spells."""
    return float(Decimal(repr(x)).scaleb(-2))


class Respeller:
    """Gives a column's cells the meaning that they have for `sapwood predict`, or refuses them.

    Numbers and dates that come as such are values, and text is still as the file had it.
    """

    def __init__(self, column: Column, spelling: Spelling) -> None:
        self.column, self.spelling = column, spelling
        self._missing = set(spelling.missing_values())

    @cached_property
    def needs_whole_column(self) -> bool:
        """Whether there is more to do than to read its text."""
        spelling = self.spelling
        if self.column.kind == "category":
            return bool(self._lost_by_pandas)
        return bool(self._missing) or spelling.thousands or spelling.has_bare_percent

    @cached_property
    def _lost_by_pandas(self) -> set[str]:
        words = _PANDAS_MISSING | (set(MISSING) - {"?", r"\N"})
        return words.intersection(self.column.categories) if self.spelling.trimmed else set()

    @cached_property
    def _categories(self) -> dict[str, Category]:
        categories = self.column.categories
        known = {category_key(category): category for category in categories}
        return known | {category: category for category in categories if isinstance(category, str)}

    def cell(self, cell: Cell) -> Cell:
        if self.column.empty:
            return cell
        if isinstance(cell, str):
            cell = self._read_text(cell.strip() if self._is_trimmed else cell)
        if self.spelling.has_bare_percent and isinstance(cell, int | float):
            cell = _from_percent(cell)
        return None if self.column.kind != "category" and cell in self._missing else cell

    def series(self, series: Series, is_from_pandas: bool = False) -> Series:
        if is_from_pandas and self._lost_by_pandas:
            self._refuse_lost_category(series)
        if isinstance(series, Numbers):
            if self.column.kind == "category" or not self.needs_whole_column:
                return series
            if self.spelling.thousands and series.values.dtype.kind == "f":
                self._refuse_lost_thousands(series)
            if series.kind == "number" and not self.spelling.has_bare_percent:
                is_missing = series.find_missing()
                for number in self.spelling.missing_numbers():
                    is_missing = is_missing | (series.values == number)
                return replace(series, is_missing=is_missing)
        labels = series.as_labels(self.column.name)
        used = np.zeros(len(labels.cells), bool)
        used[labels.codes] = True
        pairs = zip(labels.cells, used.tolist(), strict=True)
        cells = [self.cell(cell) if is_used else None for cell, is_used in pairs]
        return Labels(labels.codes, cells, labels.declared)

    @property
    def _is_trimmed(self) -> bool:
        return self.spelling.trimmed or self.column.kind != "category"

    def _read_text(self, text: str) -> Cell:
        kind, spelling = self.column.kind, self.spelling
        if text in spelling.missing:
            return None
        if kind == "category":
            if not spelling.trimmed:
                return text
            for key in text, category_key(text):
                if key in self._categories:
                    return self._categories[key]
            return None if not text or text in MISSING else text
        if not text or (_NO_QUANTITY.match(text) and text not in spelling.not_missing):
            return None
        if kind == "boolean":
            return _BOOLEANS.get(text.lower(), text)
        if kind != "number":
            return as_date(text)
        number = as_number(text)
        lacks_unit = spelling.unit == "%" and not spelling.unit_is_optional
        if isinstance(number, str) or lacks_unit or (spelling.decimal == "comma" and "." in text):
            example = "0.05 for 5%" if lacks_unit else "1234.5"
            raise ValueError(
                f"Column {self.column.name!r} held numbers in training, but now holds the text "
                f"{text!r}. Convert it to numbers such as {example}, or score the file with "
                "`sapwood predict`, which reads units and decimal commas."
            )
        return number

    def _refuse_lost_category(self, series: Series) -> None:
        if not series.find_missing().any():
            return
        cells = series.as_labels(self.column.name).counts(None)
        if "" not in cells and self._lost_by_pandas.isdisjoint(cells):
            raise ValueError(
                f"Column {self.column.name!r} has the category {min(self._lost_by_pandas)!r}, "
                "which pandas.read_csv turns into NaN, and now it holds NaN. Read the file with "
                "keep_default_na=False. If these values are really missing, use fillna('')."
            )

    def _refuse_lost_thousands(self, series: Numbers) -> None:
        sizes = np.abs(series.values[~series.find_missing()])
        small = sizes[(sizes > 0) & (sizes < 1000)]
        if small.size and (sizes.max() < 1000 or (small % 1).any()):
            raise ValueError(
                f"Column {self.column.name!r} held whole numbers written like 250.000 in training, "
                f"but now holds floats such as {small[(small % 1).argmax()]}, which may have been "
                "misread. Read the file with thousands='.' and decimal=',', and give the column an "
                "integer type such as 'Int64'."
            )
