"""The usual column, in which each cell is missing or is a number or a date as programs write them.

A cast reads such a column many times as fast as the grammar does, and gives the same values.
"""

from __future__ import annotations

import math
import re

import polars as pl

from sapwood._data.schema.grammar import NO_QUANTITY, TWO_READINGS
from sapwood._model.format.reading import Spelling

from ._sheet import stripped

_ISO = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"(?:([T ])[0-9]{2}:[0-9]{2}(:[0-5][0-9](?:\.[0-9]{1,6}0*)?)?(Z|[-+][0-9]{2}:[0-9]{2})?)?$"
)


class PlainReader:
    """Reads the parts of one column in turn. All must have one form, but for whole numbers."""

    def __init__(self, kind: str | None, spelling: Spelling) -> None:
        self.kind, self.spelling = kind, spelling
        marks = [spelling.decimal] if spelling.decimal else ["point", "comma"]
        self._forms = ["integer", *marks] if kind in (None, "number") and not spelling.unit else []
        self._forms += ["iso"] if kind in (None, "date") else []
        #: The decimal mark that has occurred, and whether it can have been nothing else.
        self.decimal: str | None = None
        self.is_certain = True

    def read(self, text: pl.Series) -> pl.Series | None:
        """The values, or None if the column is not plain."""
        values = self._read(text)
        if values is None and self._forms and not (tidy := stripped(text)).equals(text):
            return self._read(tidy)
        return values

    def _read(self, text: pl.Series) -> pl.Series | None:
        if words := [word for word in self.spelling.missing if re.search(r"\D", word)]:
            text = text.set(text.is_in(words).fill_null(False), None)
        for form in self._forms:
            values = self._cast(text, form)
            if values is None or not self._explains(text, values):
                continue
            if values.null_count() == len(values):
                return values
            if form == "integer" and self.kind is None and _has_leading_zero(text):
                return None
            if form in ("point", "comma") and not self._find_mark(text, form):
                return None
            self._forms = [f for f in self._forms if f != "iso"] if form == "integer" else [form]
            return values
        return None

    def _cast(self, text: pl.Series, form: str) -> pl.Series | None:
        if form == "integer":
            return text.cast(pl.Int64, strict=False)
        if form == "iso":
            return _cast_dates(text)
        if form == "comma":
            if text.str.contains(".", literal=True).any():
                return None
            text = text.str.replace(",", ".", literal=True)
        values = text.cast(pl.Float64, strict=False)
        if math.isfinite(values.sum()):
            return values
        return None if values.is_infinite().any() else values.fill_nan(None)

    def _explains(self, text: pl.Series, values: pl.Series) -> bool:
        """Whether only missing values were left out."""
        if values.null_count() == text.null_count():
            return True
        others = text.filter(values.is_null() & text.is_not_null())
        return self._is_missing(others[0]) and all(map(self._is_missing, others.unique()))

    def _is_missing(self, cell: str) -> bool:
        cell = cell.strip()
        if not cell or cell in self.spelling.missing:
            return True
        return bool(re.match(NO_QUANTITY, cell)) and cell not in self.spelling.not_missing

    def _find_mark(self, text: pl.Series, form: str) -> bool:
        """Whether the column has shown its decimal mark. If not, it has codes or long integers."""
        if self.decimal and self.is_certain:
            return True
        mark = "." if form == "point" else ","
        for cells in text.head(20), text:
            marked = cells.filter(cells.str.contains(rf"[{mark}]\d"))
            if marked.len():
                is_doubtful = marked.str.contains(TWO_READINGS.replace(".", mark)).all()
                self.decimal, self.is_certain = form, bool(self.spelling.decimal or not is_doubtful)
                if self.is_certain:
                    break
        return self.decimal is not None


def _has_leading_zero(text: pl.Series) -> bool:
    """Such text sorts from "00" to before "1", and comparing is quicker than matching."""
    return (text.filter(text < "1") >= "00").any()


def _cast_dates(text: pl.Series) -> pl.Series | None:
    """ISO 8601, in the layout of the first date."""
    top = text.head(1000)
    if not (found := re.match(_ISO, next(iter(top.filter(top.str.contains(_ISO)).head(1)), ""))):
        return None
    joint, seconds, zone = found.groups("")
    fraction = "%.f" * ("." in seconds)
    # polars would take 24-1-5 too, but nothing so loose has the length of a date in full.
    if (text.str.len_bytes() != len(found[0])).any():
        text, fraction = text.set(~text.str.contains(_ISO).fill_null(True), None), "%.f"
    clock = f"{joint}%H:%M{f':%S{fraction}' * bool(seconds)}{'%#z' * bool(zone)}" if joint else ""
    return text.str.to_datetime(f"%Y-%m-%d{clock}", time_unit="us", strict=False, cache=False)
