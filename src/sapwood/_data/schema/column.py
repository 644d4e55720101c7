"""What one column holds, and how its values become floats and floats become text."""

from __future__ import annotations

import datetime as dt
import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._util.warn import warn

from .cells import DAY, SECOND, Category, Cell, Moment, as_category, format_moment, read_cell
from .frames import EXACT
from .intervals import is_interval, respell_interval
from .series import Labels, Mask, Numbers, Series
from .text import as_date, as_number, doubt, read_all

#: Each kind of column that is a quantity, and the kind of value that it takes.
QUANTITIES = {"number": "number", "boolean": "number", "date": "datetime"}
QUANTITIES |= {kind: kind for kind in ("datetime", "time", "duration")}

# Text is an identifier if more rows than this have a value, and this share of them are distinct.
IDENTIFIER_ROWS = 20
IDENTIFIER_SHARE = 0.9

_MONTH = re.compile(r"\d{4}-\d\d")


@dataclass(frozen=True)
class Column:
    name: str
    #: One of QUANTITIES, "category" or "ignored".
    kind: str = "number"
    #: The categories in order, numbers before text. A category's code is its position.
    categories: tuple[Category, ...] = ()
    #: Subtracted exactly before a value becomes a float, so that large, close values stay apart.
    #: For the kinds of time it counts seconds, and the encoded value nanoseconds.
    origin: int = 0
    #: Whether the training times had a zone, and so print in UTC.
    zoned: bool = False
    #: Whether categories or an origin of training were left out on saving, as no test needs them.
    withheld: bool = False
    #: Whether no row had a value, so that `kind` is only what a library took the column for.
    empty: bool = field(default=False, compare=False)

    @classmethod
    def learn(
        cls, name: str, series: Series, categorical: bool, rows: Mask | None, typed: bool = True
    ) -> Column:
        """Judge a column by `rows`. It is a category if `categorical`, or if its type says so.

        An array has one type for all columns. It is not `typed`, and its text may be numbers.
        """
        if isinstance(series, Numbers):
            if not categorical:
                return cls._learn_numbers(name, series, rows)
            series = series.as_labels(name)
        counts = series.counts(rows)
        kinds = kinds_of(counts if rows is None else series.counts(None))
        return cls.from_counts(name, counts, kinds, categorical, series.declared, typed)

    @classmethod
    def from_counts(
        cls,
        name: str,
        counts: Mapping[Cell, int],
        kinds: set[str],
        categorical: bool,
        declared: bool,
        typed: bool,
    ) -> Column:
        """`learn`, from how often each cell occurs in the rows that count, and the kinds of all."""
        if not (categorical or declared or "text" in kinds) and counts:
            if len(kinds) > 1:
                mixed = " and ".join(sorted(kinds))
                raise TypeError(f"Column {name!r} mixes {mixed} values. Give it one type.")
            return cls._learn_cells(name, next(iter(kinds)), counts)
        reason = ""
        if not (categorical or declared):
            if values := spelt_quantities(counts, typed):
                return cls._learn_cells(name, kinds_of(values).pop(), values)
            reason = doubt(counts)
        n_known = sum(counts.values())
        distinct = n_known > IDENTIFIER_ROWS and len(counts) >= IDENTIFIER_SHARE * n_known
        is_identifier = distinct and kinds == {"text"} and not categorical
        if reason or is_identifier:
            warn_of_text(name, is_identifier, reason)
        if is_identifier:
            return cls(name, "ignored")
        categories = {as_category(cell) for cell in counts if cell is not None}
        if categories & {math.inf, -math.inf}:
            raise ValueError(f"Column {name!r} contains infinity. Write a missing value as NaN.")
        zoned = kinds != {"text"} and _have_zones(name, counts)
        return cls(name, "category", sort_categories(categories), zoned=zoned, empty=not kinds)

    @classmethod
    def _learn_numbers(cls, name: str, series: Numbers, rows: Mask | None) -> Column:
        if series.find_missing().all():
            return cls(name, series.kind, empty=True)
        if series.values.dtype.kind in "bf":
            return cls(name, "boolean" if series.values.dtype.kind == "b" else "number")
        known = series.known(rows)
        if not known.size:
            return cls(name, series.kind, zoned=series.zoned)
        middle = int(np.partition(known, known.size // 2)[known.size // 2])
        if series.kind == "number":
            return cls(name, origin=_integer_origin(middle))
        whole_days = DAY % series.tick == 0 and not (known % np.int64(DAY // series.tick)).any()
        moment = Moment(series.kind, middle * series.tick, series.zoned)
        return cls._around(name, moment, whole_days)

    @classmethod
    def _learn_cells(cls, name: str, kind: str, cells: Mapping[Any, int]) -> Column:
        """What `_learn_numbers` finds, from how often each cell occurs."""
        if all(isinstance(cell, bool) for cell in cells):
            return cls(name, "boolean")
        ordered = sorted(cells)
        up_to = list(accumulate(map(cells.__getitem__, ordered)))
        middle = ordered[bisect(up_to, up_to[-1] // 2)]
        if kind == "number":
            return cls(name, origin=_integer_origin(middle) if isinstance(middle, int) else 0)
        _have_zones(name, cells)
        return cls._around(name, middle, all(cell.nanoseconds % DAY == 0 for cell in cells))

    @classmethod
    def _around(cls, name: str, middle: Moment, whole_days: bool) -> Column:
        is_date = middle.kind == "datetime" and whole_days and not middle.zoned
        kind = "date" if is_date else middle.kind
        return cls(name, kind, origin=middle.nanoseconds // SECOND, zoned=middle.zoned)

    @property
    def is_plain(self) -> bool:
        """Whether a number is its own encoding."""
        return self.kind in ("number", "boolean") and not self.origin

    @property
    def is_bare(self) -> bool:
        """Whether it is plain numbers, of which nothing is to be said but the name."""
        return self.kind == "number" and not (self.origin or self.withheld or self.empty)

    @property
    def has_categories(self) -> bool:
        """Whether training found any, though they may be withheld."""
        return self.kind == "category" and bool(self.categories or self.withheld)

    @cached_property
    def _codes(self) -> dict[Cell, float]:
        return {category: float(code) for code, category in enumerate(self.categories)}

    @cached_property
    def _category_kinds(self) -> set[str]:
        return kinds_of(self.categories)

    @cached_property
    def _codes_by_usual_form(self) -> dict[Category, float]:
        """The codes of the categories that can be written in several ways."""
        return {
            _usual_form(category): float(code)
            for code, category in enumerate(self.categories)
            if isinstance(category, float) or (isinstance(category, str) and is_interval(category))
        }

    @cached_property
    def _by_folded_text(self) -> dict[str, Category]:
        return {str(category).strip().casefold(): category for category in self.categories}

    def find_near(self, value: Cell) -> Category | None:
        """A category that differs from `value` only in case or in the spaces around it."""
        return self._by_folded_text.get(str(value).strip().casefold())

    @property
    def holds_text(self) -> bool:
        """Whether this is a categorical column whose categories are all text."""
        return self._category_kinds == {"text"}

    @property
    def matches_by_text(self) -> bool:
        """Whether a text has a code only if it is one of `categories`, letter for letter."""
        return self.holds_text and not self._codes_by_usual_form

    def encode(self, series: Series) -> NDArray[Any]:
        """The same floats as `encode_cell` gives, for a whole column."""
        if self.empty:
            n_rows = len(series.codes if isinstance(series, Labels) else series.values)
            return np.full(n_rows, np.nan, np.float32)
        if isinstance(series, Numbers) and (
            series.kind != QUANTITIES.get(self.kind) or series.zoned != self.zoned
        ):
            series = series.as_labels(self.name)
        if isinstance(series, Labels):
            return self._encode_labels(series)
        values = series.values
        if series.kind != "number":
            seconds, rest = np.divmod(values, max(SECOND // series.tick, 1))
            seconds = seconds * (max(series.tick, SECOND) / SECOND) - self.origin
            values = seconds * SECOND + rest * series.tick
        elif self.origin and values.dtype.kind in "iu" and values.itemsize == 8:
            # Each half's difference is exact, so the sum is rounded once.
            high, low = divmod(self.origin, 2**32)
            values = ((values >> 32) - float(high)) * 2**32 + ((values & 0xFFFFFFFF) - float(low))
        elif self.origin:
            values = values.astype(np.float64) - float(self.origin)
        if series.is_missing is None or not series.is_missing.any():
            return values
        return np.where(series.is_missing, np.float32("nan"), values)

    def _encode_labels(self, series: Labels) -> NDArray[Any]:
        cells, codes = series.cells, series.codes
        dtype = (
            np.float32 if self.kind == "category" and len(self.categories) <= 2**24 else np.float64
        )
        if (
            self.matches_by_text
            and len(cells) <= len(codes)
            and set(map(type, cells[:-1])) == {str}
        ):
            table = np.array([self._codes.get(cell, math.nan) for cell in cells], dtype)
        else:
            # A value that no row holds must cost no time and raise no error.
            used = np.zeros(len(cells), bool)
            used[codes] = True
            table = np.full(len(cells), np.nan, dtype)
            table[used] = [self.encode_cell(cells[i]) for i in np.flatnonzero(used).tolist()]
        return np.asarray(table.take(codes))

    def encode_cell(self, cell: Cell) -> float:
        if self.kind == "ignored":
            return 0.0
        if cell is None or self.empty:
            return math.nan
        if self.kind == "category":
            category = as_category(cell)
            if self.zoned and isinstance(cell, Moment) and not cell.zoned:
                raise self._other_zone(cell)
            code = self._codes.get(category)
            if code is None and self._codes_by_usual_form:
                code = self._codes_by_usual_form.get(_usual_form(category))
            if code is None and self.categories and _kind_of(category) not in self._category_kinds:
                raise self._mismatch(cell, f"categories such as {self.categories[0]!r}")
            return math.nan if code is None else code
        if isinstance(cell, str) and self.kind in ("date", "datetime", "time"):
            with suppress(ValueError):
                parser = dt.time if self.kind == "time" else dt.datetime
                text = f"{cell}-01" if self.kind != "time" and _MONTH.fullmatch(cell) else cell
                cell = read_cell(parser.fromisoformat(text), self.name)
        elif self.kind == "number" and (cell := as_number(cell)) is None:
            return math.nan
        if isinstance(cell, Moment) and cell.kind == QUANTITIES[self.kind]:
            # Format version 1 does not say whether times of day had a zone.
            if cell.zoned != self.zoned and (self.zoned or self.kind != "time"):
                raise self._other_zone(cell)
            seconds, rest = divmod(cell.nanoseconds, SECOND)
            return float(seconds - self.origin) * SECOND + rest
        if isinstance(cell, int | float) and QUANTITIES[self.kind] == "number":
            with suppress(OverflowError):
                return float(cell - self.origin)
            raise ValueError(f"Column {self.name!r} holds an integer too large for float64.")
        raise self._mismatch(cell, f"{self.kind}s")

    def _mismatch(self, cell: Cell, expected: str) -> ValueError:
        shown = as_category(cell) if isinstance(cell, Moment) else cell
        return ValueError(
            f"Column {self.name!r} held {expected} in training, but now holds the "
            f"{_kind_of(cell)} {shown!r}. Give it the type that it had in training."
        )

    def _other_zone(self, cell: Moment) -> ValueError:
        then, now = ("with", "without") if self.zoned else ("without", "with")
        advice = (
            "Say which zone it is in" if self.zoned else "Give it as the local time of training"
        )
        return ValueError(
            f"Column {self.name!r} held times {then} a time zone in training, but now holds "
            f"{as_category(cell)}{' UTC' * cell.zoned}, {now} one. {advice}."
        )

    def join(self, other: Column) -> Column:
        """This column with the categories of both, and the origin that either still has."""
        return replace(
            self,
            categories=sort_categories({*self.categories, *other.categories}),
            origin=other.origin if self.withheld else self.origin,
            withheld=self.withheld and other.withheld,
            empty=self.empty and other.empty,
        )

    def is_part_of(self, whole: Column) -> bool:
        """Whether this is `whole`, but for what was withheld."""
        if not self.withheld:
            return self == whole
        return (self.name, self.kind, self.zoned) == (whole.name, whole.kind, whole.zoned)

    def format(self, x: float, decimals: int | None = None) -> str:
        """An encoded value or a threshold in the user's terms; exact unless `decimals` is given."""
        x = float(x)
        if not math.isfinite(x):
            return "missing" if math.isnan(x) else str(x)
        if self.kind == "category":
            return str(self.categories[int(x)])
        if self.kind == "boolean":
            return str(x > 0.5)
        if self.kind not in ("number", "ignored"):
            text = format_moment(self.kind, self.origin * SECOND + math.floor(x), decimals)
            return f"{text} UTC" if self.zoned else text
        value = Context(prec=400).add(Decimal(repr(x)), self.origin) if self.origin else x
        return str(value).removesuffix(".0") if decimals is None else f"{value:.{decimals}f}"

    def to_json(self) -> dict[str, Any]:
        optional = {"levels": list(self.categories), "origin": self.origin, "zoned": self.zoned}
        optional |= {"withheld": self.withheld, "empty": self.empty}
        return {"name": self.name, "kind": self.kind} | {k: v for k, v in optional.items() if v}

    @classmethod
    def from_json(cls, data: Any) -> Column:
        types = {"name": str, "kind": str, "levels": list, "origin": int, "zoned": bool}
        types |= {"withheld": bool, "empty": bool}
        if not (
            isinstance(data, dict)
            and {"name", "kind"} <= data.keys()
            and all(type(value) is types.get(key) for key, value in data.items())
        ):
            raise ValueError("A column of the schema has missing, unknown or mistyped fields.")
        categories = tuple(data.get("levels", ()))
        column = cls(**{k: v for k, v in data.items() if k != "levels"}, categories=categories)
        if not (
            column.kind in (*QUANTITIES, "category", "ignored")
            and abs(column.origin) <= (2**1023 if column.kind == "number" else 2**63)
            and ((column.kind == "category" and not column.empty) or not categories)
            and all(isinstance(category, Category) for category in categories)
            and all(
                math.isfinite(category) for category in categories if isinstance(category, float)
            )
            and categories == sort_categories(set(categories))
        ):
            raise ValueError(f"Column {column.name!r} has an invalid kind, origin or categories.")
        return column


def warn_of_text(name: str, left_out: bool, reason: str) -> None:
    fate = "was left out" if left_out else "was read as a category"
    advice = "Convert it, or name" if reason else "Name"
    reason = reason or "nearly every row has its own value, as in an identifier"
    warn(
        f"Column {name!r} {fate}: {reason}. {advice} it in categorical_features to keep its "
        "values as categories."
    )


def _kind_of(cell: Cell) -> str:
    return "text" if isinstance(cell, str) else cell.kind if isinstance(cell, Moment) else "number"


def _usual_form(category: Category) -> Category:
    """An interval as `respell_interval` has it, and a float32 as the decimal that it stands for."""
    if isinstance(category, str):
        return respell_interval(category)
    if isinstance(category, float) and math.isfinite(category):
        narrow = np.float32(category)
        return float(str(narrow)) if float(narrow) == category else category
    return category


def kinds_of(cells: Iterable[Cell]) -> set[str]:
    return set(map(_kind_of, cells))


def spelt_quantities(counts: Mapping[Cell, int], typed: bool) -> Counter[Cell]:
    """How often each value occurs, if all cells spell dates or, unless `typed`, all numbers."""
    for read in [as_date] if typed else [as_date, as_number]:
        if len(kinds_of(values := _respell(counts, read))) == 1:
            return values
    return Counter()


def _respell(counts: Mapping[Cell, int], read: Callable[[Cell], Cell]) -> Counter[Cell]:
    """How often each value occurs that the cells spell; nothing if one of them stays text."""
    values, spelt = read_all(counts, read), Counter[Cell]()
    if 0 < len(values) < len(counts):
        counts = {cell: count for cell, count in counts.items() if read(cell) is not None}
    for value, count in zip(values, counts.values(), strict=False):
        spelt[value] += count
    return spelt


def _have_zones(name: str, cells: Iterable[Cell]) -> bool:
    examples = {cell.zoned: cell for cell in cells if isinstance(cell, Moment)}
    if len(examples) > 1:
        raise ValueError(
            f"Column {name!r} mixes times with a time zone and times without one, such as "
            f"{as_category(examples[False])}. Give all of them a zone, or none."
        )
    return True in examples


def sort_categories(categories: Iterable[Category]) -> tuple[Category, ...]:
    return tuple(sorted(categories, key=lambda category: (isinstance(category, str), category)))


def _integer_origin(middle: int) -> int:
    """0 for ordinary integers. Otherwise a value near the median that a float holds exactly."""
    return int(float(middle)) if EXACT // 2 <= abs(middle) < 2**1023 else 0
