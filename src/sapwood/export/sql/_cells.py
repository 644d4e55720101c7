"""The cells of one of the user's columns in SQL: read as `predict` would, or refused."""

from __future__ import annotations

from contextlib import suppress

from sapwood._data.schema.cells import Moment, format_moment
from sapwood._data.schema.grammar import MISSING
from sapwood._data.schema.spelling import Spelling

from ._inputs import Input

# SQLite's own functions move a time to UTC, but round its fraction, so that is carried past them.
_ZONE = "LTRIM(SUBSTR({0}, 20), '.0123456789')"
_SQLITE_UTC = (
    f"DATETIME(SUBSTR({{0}}, 1, 19) || {_ZONE}) || "
    f"SUBSTR({{0}}, 20, LENGTH(SUBSTR({{0}}, 20)) - LENGTH({_ZONE}))"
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
#: Text that is a missing value among numbers, booleans or dates, in lower case.
_NO_VALUE = ("", *dict.fromkeys(map(str.lower, MISSING)), "none", "nat", "-", ".")
_DATE, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(:\d\d([.]\d+)?)?"


class Cells:
    def __init__(self, source: Input, spelling: Spelling) -> None:
        self.input, self.spelling = source, spelling
        self.column, self.dialect, self.cell = source.column, source.dialect, f"t.{source.name}"
        self.is_sqlite = self.dialect.title == "SQLite"
        self.raw_text = self.dialect.as_text.format(self.cell)
        self.is_text = self.dialect.is_text.format(self.cell)

    def read(self, unseen_as_null: bool) -> str:
        """The expression that the tests see in place of the column."""
        column = self.column
        if column.holds_text:
            value = self._read_text()
        elif column.kind in ("date", "datetime", "time"):
            value = self._read_time()
        else:
            value = self._read_number()
        if column.kind != "category" or not unseen_as_null:
            return value
        seen = ", ".join(value for forms in self.input.values for value in forms)
        return f"CASE WHEN {value} IN ({seen}) THEN {value} END"

    def _read_text(self) -> str:
        dialect, categories = self.dialect, self.column.categories
        text = dialect.trim.format(self.raw_text) if self.spelling.trimmed else self.raw_text
        words = {_DUCKDB_BOOLEANS.get(str(word).lower()): word for word in categories}
        if dialect.title == "DuckDB" and None not in words and len(words) == len(categories):
            whens = "".join(
                f" WHEN '{key}' THEN {dialect.literal(word)}" for key, word in words.items()
            )
            is_boolean = f"TYPEOF({self.cell}) = 'BOOLEAN'"
            return f"CASE WHEN {is_boolean} THEN CASE {text}{whens} END ELSE {text} END"
        # A column of a numeric type has made 7 of the category 007.
        changed: set[str] = set()
        for category in categories:
            with suppress(ValueError):
                changed |= {digits := repr(float(category)), digits.removesuffix(".0")}
        if not (lost := sorted(changed.difference(categories))):
            return text
        is_lost = f"NOT {self.is_text} AND {self.raw_text} IN ({self._listed(lost)})"
        return _case([self._refuse(is_lost, "its categories as text")], text)

    def _read_number(self) -> str:
        column, cell, spelling = self.column, self.cell, self.spelling
        types = set(map(type, column.categories))
        is_boolean = column.kind == "boolean" or types == {bool}
        whens = self._missing_words() if self.is_sqlite or spelling.missing else []
        if spelling.thousands:
            size = f"ABS({self.dialect.as_number.format(cell)})"
            has_point = f"{self.raw_text} LIKE '%.%'"
            if self.dialect.title == "PostgreSQL":  # It writes the float 250.0 as 250.
                has_point = f"({has_point} OR PG_TYPEOF({cell}) IN ('float4', 'float8'))"
            is_fraction = f"{has_point} AND {size} > 0 AND {size} < 1000"
            whens.append(self._refuse(is_fraction, "an integer, as 250.000 meant 250000"))
        elif spelling.decimal == "comma":
            has_point = f"{self.is_text} AND {self.raw_text} LIKE '%.%'"
            whens.append(self._refuse(has_point, "a numeric type, as training had decimal commas"))
        if self.is_sqlite and is_boolean:  # It keeps those of a CSV file as the words they were.
            word = f"LOWER(TRIM({cell}))"
            whens += [f"{word} = 'true' THEN 1", f"{word} = 'false' THEN 0"]
        if self.is_sqlite:  # Its CAST never fails: '5%' becomes 5, and 'yes' 0.
            needed = "0 or 1" if is_boolean else "a bare number"
            whens.append(self._refuse(f"CAST({cell} AS NUMERIC) <> {cell}", needed))
        if is_boolean:
            value = f"CAST({cell} AS INTEGER)"
        elif column.is_plain or float in types:
            value = self.dialect.as_number.format(cell)
        elif self.input.time_type:
            value = f"CAST({cell} AS {self.input.time_type})"
        else:
            value = f"CAST({cell} AS NUMERIC)" if self.is_sqlite else cell
        if column.kind == "number" and (numbers := spelling.missing_numbers()):
            whens.append(f"{value} IN ({', '.join(map(self.dialect.literal, numbers))}) THEN NULL")
        return _case(whens, value)

    def _read_time(self) -> str:
        """Only ISO 8601 means the same to every database, and sorts as text."""
        column, cell, time_type = self.column, self.cell, self.input.time_type
        text = f"TRIM({self.raw_text})"
        if self.dialect.title == "PostgreSQL":  # A cast would follow the setting DateStyle.
            text = f"TRIM(TO_JSON({cell}) #>> '{{}}')"
        text = f"REPLACE({text}, 'T', ' ')"
        whens = self._missing_words()
        for moment in self.spelling.missing_values():
            if isinstance(moment, Moment) and not (moment.zoned or column.zoned):
                whole = format_moment(moment.kind, moment.nanoseconds)
                forms = sorted({whole, whole.removesuffix(" 00:00:00")})
                whens.append(f"{text} IN ({self._listed(forms)}) THEN NULL")
        example = "13:45:00" if column.kind == "time" else "2024-01-31 13:45:00"
        needed = f"ISO 8601 such as {example}{'+00:00' if column.zoned else ', without a zone'}"
        whens.append(self._refuse(f"NOT ({self._is_iso(text)})", needed))
        if time_type:
            return _case(whens, f"CAST({cell} AS {time_type})")
        return _case(whens, _SQLITE_UTC.format(text) if column.zoned else text)

    def _is_iso(self, text: str) -> str:
        column = self.column
        if not self.is_sqlite:
            clock = f" {_CLOCK} ?(Z|[-+][0-9:]+)" if column.zoned else f"( {_CLOCK})?"
            pattern = _CLOCK if column.kind == "time" else f"{_DATE}{clock}|-?infinity"
            return f"{text} ~ {self.dialect.text(f'^({pattern})$')}"
        if column.zoned:
            is_read = f"{_SQLITE_UTC.format(text)} IS NOT NULL"
            return f"{text} GLOB '[0-9][0-9][0-9][0-9]-*' AND {is_read}"
        # SQLite writes such a time again as it stands, but for a fraction and the seconds.
        function, width = ("TIME", 8) if column.kind == "time" else ("DATETIME", 19)
        start = f"SUBSTR({text}, 1, {width})"
        is_same = f"INSTR(IFNULL({function}({start}), ''), {start}) = 1"
        return f"{is_same} AND RTRIM(SUBSTR({text}, {width + 1}), '0123456789') IN ('', '.')"

    def _missing_words(self) -> list[str]:
        spelling = self.spelling
        kept = set(map(str.lower, spelling.not_missing))
        usual = self._listed([word for word in _NO_VALUE if word not in kept])
        text = f"TRIM({self.raw_text})"
        whens = [f"{self.cell} IS NULL OR {self.is_text} AND LOWER({text}) IN ({usual}) THEN NULL"]
        if spelling.missing:
            whens.append(f"{text} IN ({self._listed(list(spelling.missing))}) THEN NULL")
        return whens

    def _refuse(self, condition: str, needed: str) -> str:
        """A WHEN that fails. Its message holds the cell, so that no planner runs it early."""
        start = self.dialect.text(f"Column {self.input.name} needs {needed}, but holds ")
        failure = self.dialect.fail.format(f"{start} || {self.raw_text}")
        return f"CASE WHEN {condition}\n      THEN {failure} END THEN NULL"

    def _listed(self, words: list[str]) -> str:
        return ", ".join(map(self.dialect.text, words))


def _case(whens: list[str], value: str) -> str:
    lines = "".join(f"\n    WHEN {when}" for when in whens)
    return f"CASE{lines}\n    ELSE {value}\n  END" if whens else value
