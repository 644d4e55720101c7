"""One of the user's columns in SQL: how its values are written and tested."""

from __future__ import annotations

import re
from math import inf

from sapwood._data.schema import Column
from sapwood._data.schema.cells import format_moment
from sapwood._data.schema.column import QUANTITIES

from .. import _thresholds as thresholds
from .._conditions import Condition
from .._portable import spellings
from ._dialects import Dialect


class Input:
    def __init__(self, column: Column, name: str, dialect: Dialect) -> None:
        self.column, self.name, self.dialect = column, dialect.name(name), dialect
        self.values = [["0"], ["1"]]
        if column.kind == "category":
            self.values = [list(map(dialect.literal, forms)) for forms in spellings(column, "SQL")]
        if column.kind == "time" and column.zoned:
            raise ValueError(
                f"Column {column.name!r} holds times of day with a zone, which databases do not "
                "order alike. Fit on them as times in UTC without a zone."
            )
        #: The type as which the database compares these times; empty if it compares ISO 8601 text,
        #: which keeps nanoseconds.
        self.time_type = ""
        if thresholds.is_time(column) and dialect.title != "SQLite":
            if column.kind == "duration" or column.zoned:
                self.time_type = "TIMESTAMPTZ" if column.zoned else "INTERVAL"
            elif dialect.title == "PostgreSQL":
                self.time_type = "TIME" if column.kind == "time" else "TIMESTAMP"

    def test(self, condition: Condition) -> str:
        """What is true of just the values that meet `condition`."""
        name, categories = self.name, condition.categories
        if categories is not None and condition.missing:
            # Unseen categories pass, so it is the failing ones that are named.
            failing = self._listed((~categories).members())
            return f"{name} IS NULL OR {name} {_among(failing, True)}" if failing else "TRUE"
        if categories is not None:
            passing = self._listed(categories.members())
            return f"{name} {_among(passing, False)}" if passing else "FALSE"
        if condition.is_empty:
            return f"{name} IS NULL" if condition.missing else "FALSE"
        bounds = [
            f"{name} {sign} {self._threshold(cut.value)}"
            for sign, cut in ((">", condition.low), ("<=", condition.high))
            if abs(cut.value) < inf
        ]
        if not bounds:
            return "TRUE" if condition.missing else f"{name} IS NOT NULL"
        return f"{name} IS NULL OR " * condition.missing + " AND ".join(bounds)

    def test_known(self, condition: Condition) -> str:
        """`test` of a value that is neither missing nor unseen, by the shorter list."""
        categories = condition.categories
        if categories is None or 2 * categories.size <= categories.total:
            return self.test(condition)
        failing = self._listed((~categories).members())
        return f"{self.name} {_among(failing, True)}" if failing else "TRUE"

    def _listed(self, codes: list[int]) -> list[str]:
        return [value for code in codes for value in self.values[code]]

    def _threshold(self, x: float) -> str:
        column = self.column
        if column.is_plain:
            return self.dialect.number(x)
        last = thresholds.last_whole(column, x)
        if column.kind == "duration" and self.time_type:
            return f"INTERVAL '{last // 1000} microseconds'"
        if column.kind in ("number", "duration"):
            return str(last)
        text = format_moment(QUANTITIES[column.kind], last - last % 1000 * bool(self.time_type))
        if column.kind != "time" and not re.match(r"(?!0000)\d{4}-", text):
            raise ValueError(
                f"Column {column.name!r} is cut at {text}, and SQL has only the years 1 to 9999."
            )
        if self.time_type:
            return f"{self.time_type} '{text}{'+00' * column.zoned}'"
        # With all its zeros, the text is not under that of an equal time in any spelling.
        whole, _, fraction = text.partition(".")
        return f"'{whole}.{fraction:0<9}'"


def _among(values: list[str], negated: bool) -> str:
    if len(values) == 1:
        return f"{'<>' if negated else '='} {values[0]}"
    return f"{'NOT IN' if negated else 'IN'} ({', '.join(values)})"
