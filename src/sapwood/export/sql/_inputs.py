"""One of the user's columns in SQL: how it is read, and how it is tested."""

from __future__ import annotations

import re
from math import inf

from sapwood._data.schema import Column
from sapwood._data.schema.cells import format_moment
from sapwood._data.schema.column import QUANTITIES

from .. import _thresholds as thresholds
from .._conditions import Condition
from .._portable import spellings
from ._dialects import SQLITE_NUMBER, Dialect

# SQLite's own functions move a time to UTC, but round its fraction, so that is carried past them.
_ZONE = "LTRIM(SUBSTR({0}, 20), '.0123456789')"
_SQLITE_UTC = (
    f"DATETIME(SUBSTR({{0}}, 1, 19) || {_ZONE}) || "
    f"SUBSTR({{0}}, 20, LENGTH(SUBSTR({{0}}, 20)) - LENGTH({_ZONE}))"
)
# SQLite has no booleans, and keeps those of a CSV file as the words that they were.
_SQLITE_BOOLEAN = (
    "CASE LOWER({0}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
    f"ELSE {SQLITE_NUMBER.format('{0}', 'INTEGER')} END"
)
#: DuckDB makes a BOOLEAN column of these words, in any case, when it loads a CSV file.
_DUCKDB_BOOLEANS = {
    "true": "true",
    "t": "true",
    "yes": "true",
    "false": "false",
    "f": "false",
    "no": "false",
}


class Input:
    def __init__(self, column: Column, name: str, dialect: Dialect, is_trimmed: bool) -> None:
        self.is_trimmed = is_trimmed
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

    def read(self, source: str, unseen_as_null: bool) -> str:
        """The expression that the tests see in place of the column `source`."""
        column, dialect = self.column, self.dialect
        is_sqlite = dialect.title == "SQLite"
        as_boolean = _SQLITE_BOOLEAN if is_sqlite else "CAST({} AS INTEGER)"
        if column.kind == "category":
            if column.holds_text:
                source = self._read_text(source)
            elif any(isinstance(category, float) for category in column.categories):
                source = dialect.as_number.format(source)
            elif all(isinstance(category, bool) for category in column.categories):
                source = as_boolean.format(source)
            if not unseen_as_null:
                return source
            seen = ", ".join(value for forms in self.values for value in forms)
            return f"CASE WHEN {source} IN ({seen}) THEN {source} END"
        if column.kind == "boolean":
            return as_boolean.format(source)
        if column.is_plain:
            return dialect.as_number.format(source)
        if self.time_type:
            return f"CAST({source} AS {self.time_type})"
        if column.kind in ("number", "duration"):
            return SQLITE_NUMBER.format(source, "NUMERIC") if is_sqlite else source
        if column.zoned:
            return _SQLITE_UTC.format(source)
        if is_sqlite:  # A word such as 'NA' would sort after every date.
            return f"CASE WHEN {source} GLOB '[0-9]*' THEN REPLACE({source}, 'T', ' ') END"
        return f"REPLACE(NULLIF(CAST({source} AS TEXT), ''), 'T', ' ')"

    def _read_text(self, source: str) -> str:
        dialect, categories = self.dialect, self.column.categories
        text = dialect.as_text.format(source)
        text = f"TRIM({text})" if self.is_trimmed else text
        words = {_DUCKDB_BOOLEANS.get(str(word).lower()): word for word in categories}
        if dialect.title != "DuckDB" or None in words or len(words) < len(categories):
            return text
        whens = "".join(
            f" WHEN '{key}' THEN {dialect.literal(word)}" for key, word in words.items()
        )
        return f"CASE WHEN TYPEOF({source}) = 'BOOLEAN' THEN CASE {text}{whens} END ELSE {text} END"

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
