"""The type of each column of a sheet, and its values. Whatever is in doubt is said or refused."""

from __future__ import annotations

import shlex
import unicodedata
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from sapwood._data.schema.cells import Category
from sapwood._data.schema.grammar import FEW_VALUES, STRAY_SHARE, TWO_READINGS
from sapwood.cli._console import counted, listed, say

from . import _spellings as spellings
from ._sheet import Sheet, as_text

#: Where the same text has two readings: the option that settles it, its choices, and the parser.
CONVENTIONS = {
    "number": ("decimal", ("point", "comma"), spellings.parse_numbers),
    "date": ("date-order", ("dmy", "mdy"), spellings.parse_dates),
}
PARSERS = {
    "boolean": spellings.parse_booleans,
    "time": spellings.parse_times,
    "duration": spellings.parse_durations,
}
#: A cell of each kind matches this, which is much quicker to find out than to parse it.
SIGNS = {
    "number": r"(?i)^[^\pL]*\d|^[-+]?inf(inity)?$",
    "boolean": "(?i)^(true|false)$",
    "date": r"\d[-/.年 ,]+\w+\.?[-/.月 ,]+\d|^\pL+\.? \d+,? \d",
    "time": r"^\d+:\d\d",
    "duration": r"\d:\d\d",
}


class ColumnReader:
    def __init__(self, sheet: Sheet, options: Namespace) -> None:
        self.sheet, self.options = sheet, options
        self._evidence: dict[str, set[str]] = {}

    def read(self, kinds: Mapping[str, str | None]) -> list[pl.Series]:
        """Each of the columns as its kind or, where that is None, as what it seems to be."""
        quick = self._program_numbers([n for n, kind in kinds.items() if kind in (None, "number")])
        return [
            self._finite(quick[name] if name in quick else self._read(name, kind).alias(name))
            for name, kind in kinds.items()
        ]

    def _read(self, name: str, kind: str | None) -> pl.Series:
        cells = self._given(name)
        own = _kind_of(cells.dtype) if self.sheet.typed else None
        kind = kind or own
        if kind is None:
            return self._infer(cells)
        if kind == "category":
            return self._category(cells)
        return cells if kind == own else self._force(as_text(cells), kind)

    def _finite(self, values: pl.Series) -> pl.Series:
        if values.dtype.is_float() and (infinite := values.is_infinite()).any():
            cells = self._given(values.name)
            raise ValueError(
                f"{self._point_at(cells, infinite)} is infinite. Correct the cell, or read it as "
                f"a missing value with {_option('missing', str(cells.filter(infinite)[0]))}."
            )
        return values

    def read_categories(self, name: str, categories: Sequence[Category]) -> pl.Series:
        """A column as the categories of a trained model, whichever type those have."""
        text = as_text(self._given(name))
        known = {_category_key(category): category for category in categories}
        known |= {category: category for category in categories if isinstance(category, str)}
        found = {}
        for cell in text.drop_nulls().unique():
            category = known.get(cell, known.get(_category_key(cell)))
            if category is not None:
                found[cell] = category
        unseen = ~text.is_in([*found, *self._missing_spellings()])
        if categories and unseen.any():
            say(
                f"{self._point_at(text, unseen)} did not occur in training. Such values count as "
                f"missing, in {counted(int(unseen.sum()), 'row')}."
            )
        if all(isinstance(category, str) for category in categories):
            return text.replace_strict(found, default=None, return_dtype=pl.String)
        return pl.Series(name, [found.get(cell) for cell in text], pl.Object)

    def _given(self, name: str) -> pl.Series:
        """The cells, without those that --missing names."""
        cells: pl.Series = self.sheet.cells[name]
        if not self.options.missing or cells.dtype.is_nested():
            return cells
        spelt = [_category_key(text) for text in self.options.missing] + self.options.missing
        named = as_text(cells).str.replace(r"^(-?\d+)[.,]0+$", "${1}").is_in(spelt)
        return cells.to_frame().select(pl.when(~named).then(pl.first())).to_series()

    def _missing_spellings(self) -> list[str]:
        return [text for text in spellings.MISSING if text not in self.options.not_missing]

    def _category(self, cells: pl.Series) -> pl.Series:
        text = as_text(cells)
        if self.sheet.typed:
            return text
        distinct = text.drop_nulls().unique().sort()
        if spelt := distinct.filter(distinct.is_in(self._missing_spellings())).to_list():
            say(
                f"Column {cells.name!r}: {listed(list(map(repr, spelt)))} counts as missing. "
                f"If it is a category, pass {_option('not-missing', spelt[0])}."
            )
            text = text.replace(spelt, None)
        categories = distinct.str.normalize("NFC")
        if not categories.equals(distinct):
            text = text.str.normalize("NFC")
        categories = categories.unique(maintain_order=True)
        folded = categories.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if (alike := folded.is_duplicated()).any():
            first, second = categories.filter(folded == folded.filter(alike)[0])[:2]
            say(
                f"Column {cells.name!r}: {first!r} and {second!r} are kept as different categories."
            )
        return text

    def _program_numbers(self, names: list[str]) -> dict[str, pl.Series]:
        """The usual case, for all columns at once: every cell is a missing value or has one plain
        reading."""
        text = pl.DataFrame([self._given(name) for name in names]).select(pl.col(pl.String))
        if self.sheet.typed or not text.width:
            return {}
        cell = pl.all()
        n_missing = _summary(text, (cell.is_null() | cell.is_in(self._missing_spellings())).sum())
        padded = _summary(text, cell.str.contains(r"^0\d").any())
        integers = text.cast(pl.Int64, strict=False)
        found = {c.name: c for c in integers if c.null_count() == n_missing[c.name]}
        text = text.drop(found)
        if text.width and self.options.decimal != "comma":
            point = cell.str.contains(".", literal=True) & ~cell.str.contains(TWO_READINGS)
            clear = _summary(text, point.any())
            floats = text.cast(pl.Float64, strict=False).fill_nan(None)
            found |= {
                c.name: c for c in floats if clear[c.name] and c.null_count() == n_missing[c.name]
            }
        return {name: values for name, values in found.items() if not padded[name]}

    def _quantities(self, text: pl.Series) -> pl.Series:
        """The distinct cells that would not be missing values among numbers or dates."""
        distinct = text.drop_nulls().unique(maintain_order=True)
        missing = distinct.str.contains(spellings.NO_QUANTITY)
        return distinct.filter(~missing | distinct.is_in(self.options.not_missing))

    def _force(self, text: pl.Series, kind: str) -> pl.Series:
        if kind == "boolean":
            text = text.replace({"0": "false", "1": "true"})
        distinct = self._quantities(text)
        readings = self._readings(distinct, kind)
        if (strays := distinct.filter(next(iter(readings.values())).is_null())).len():
            raise self._refuse(text, strays, kind, "")
        return self._settle(text, distinct, kind, readings)

    def _infer(self, text: pl.Series) -> pl.Series:
        distinct = self._quantities(text)
        n_cells = _count(text, distinct)
        best: tuple[int, str, pl.Series] | None = None
        for kind, sign in SIGNS.items():
            if 2 * _count(text, distinct.filter(distinct.str.contains(sign))) <= n_cells:
                continue
            readings = self._readings(distinct, kind)
            strays = distinct.filter(next(iter(readings.values())).is_null())
            if not strays.len():
                if kind == "number" and self._are_codes(text, distinct):
                    return self._category(text)
                return self._settle(text, distinct, kind, readings)
            if best is None or _count(text, strays) < best[0]:
                best = _count(text, strays), kind, strays
        if best and 2 * best[0] < n_cells:
            n_strays, kind, strays = best
            is_slip = n_strays <= max(1, STRAY_SHARE * n_cells)
            if is_slip or len(distinct) - len(strays) > FEW_VALUES:
                keep = _option("type", f"{text.name}=category")
                raise self._refuse(text, strays, kind, f", or keep the column as text with {keep}")
            cell = self._point_at(text, text.is_in(strays.implode()))
            say(f"{cell} is not a {kind}, nor are many others, so the column is a category.")
        return self._category(text)

    def _are_codes(self, text: pl.Series, distinct: pl.Series) -> bool:
        """Whether the digits are names, such as 007, and not amounts."""
        padded = text.str.contains(r"^0\d+$")
        if not (padded.any() and distinct.str.contains(r"^\d+$").all()):
            return False
        cell, override = self._point_at(text, padded), _option("type", f"{text.name}=number")
        if distinct.str.len_chars().n_unique() > 1 and padded.sum() == 1:
            keep = _option("type", f"{text.name}=category")
            raise ValueError(f"{cell} may be a code or a number. Pass {keep} or {override}.")
        say(f"{cell} has a leading zero, so the column is a category. If not, pass {override}.")
        return True

    def _readings(self, distinct: pl.Series, kind: str) -> dict[str, pl.Series]:
        """The values under each convention that explains the most cells."""
        if kind in PARSERS:
            return {"": PARSERS[kind](distinct)}
        option, choices, parse = CONVENTIONS[kind]
        given = getattr(self.options, option.replace("-", "_"))
        readings = {choice: parse(distinct, choice) for choice in ([given] if given else choices)}
        fewest = min(values.null_count() for values in readings.values())
        return {choice: v for choice, v in readings.items() if v.null_count() == fewest}

    def _settle(
        self, text: pl.Series, distinct: pl.Series, kind: str, readings: dict[str, pl.Series]
    ) -> pl.Series:
        """Where the readings differ, follow the other columns of the file, or ask."""
        values, *others = readings.values()
        if others and (differs := distinct.filter(values != others[0])).len():
            option, choices, _ = CONVENTIONS[kind]
            shown = self._shown_conventions(kind)
            # Where no column says otherwise, only semicolons cast doubt on a decimal point.
            pointed = kind == "number" and "." in differs[0]
            if pointed and len(shown) != 1 and self.sheet.separator != ";":
                shown = {"point"}
            if len(shown) != 1:
                raise ValueError(
                    f"{self._point_at(text, text == differs[0])} can be read in two ways. Pass "
                    f"--{option} {choices[0]} or --{option} {choices[1]}."
                )
            values = readings[next(iter(shown))]
        if kind == "number" and (unit := spellings.unit_of(distinct)):
            say(f"Column {text.name!r} is read as numbers in {unit!r}.")
        return text.replace_strict(distinct, values, default=None, return_dtype=values.dtype)

    def _shown_conventions(self, kind: str) -> set[str]:
        """Those that some column can be read under, and under no other."""
        if kind not in self._evidence:
            shown = self._evidence[kind] = set()
            for cells in self.sheet.cells.select(pl.col(pl.String)):
                distinct = self._quantities(cells.filter(cells.str.contains("[-.,/]"))).head(1000)
                if distinct.len() and distinct.str.contains(SIGNS[kind]).all():
                    (choice, values), *others = self._readings(distinct, kind).items()
                    if not others and not values.null_count():
                        shown.add(choice)
        return self._evidence[kind]

    def _refuse(self, text: pl.Series, strays: pl.Series, kind: str, also: str) -> ValueError:
        wrong = text.is_in(strays.implode())
        n_more = int(wrong.sum()) - 1
        if 2 * n_more >= text.count():
            return ValueError(f"{self._point_at(text, wrong)} is not a {kind}, nor are most cells.")
        more = f" (and {counted(n_more, 'more cell')})" if n_more else ""
        return ValueError(
            f"{self._point_at(text, wrong)}{more} cannot be read as a {kind} like the rest. "
            f"Correct it, or read it as a missing value with {_option('missing', strays[0])}{also}."
        )

    def _point_at(self, cells: pl.Series, marked: pl.Series) -> str:
        row = marked.arg_true()[0]
        return f"Column {cells.name!r}, row {self.sheet.row_numbers[row]}: {cells[row]!r}"


def _summary(cells: pl.DataFrame, of: pl.Expr) -> dict[str, Any]:
    return cells.select(of).row(0, named=True)


def _count(text: pl.Series, among: pl.Series) -> int:
    return int(text.is_in(among.implode()).sum()) if among.len() else 0


def _option(name: str, value: str) -> str:
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def _kind_of(dtype: pl.DataType) -> str:
    kinds: dict[Any, str] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "date"}
    kinds |= {pl.Time: "time", pl.Duration: "duration"}
    return "number" if dtype.is_numeric() else kinds.get(dtype.base_type(), "category")


def _category_key(category: Category) -> str:
    """The same for 3, "3" and "3.0", and for True and "TRUE", but not for "7" and "007"."""
    text = unicodedata.normalize("NFC", str(category)).strip()
    whole, _, fraction = text.partition(".")
    if whole.lstrip("-").isdecimal() and fraction.isdecimal():
        return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
    return text.lower() if text.lower() in ("true", "false") else text
