"""How each database spells things, and how much it takes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from math import ulp

#: SQLite limits the depth of an expression to 1,000, and a chain is as deep as it is long.
LONGEST_CHAIN = 500
_UNWRITABLE = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Dialect:
    title: str
    #: Templates that read a column as a float64 with NULL for NaN, and as text that is compared
    #: letter for letter.
    as_number: str
    as_text: str
    #: Templates that take the white space from around a text, that tell whether a cell is text,
    #: and that stop the statement with a message.
    trim: str
    is_text: str
    fail: str
    #: The template of a float64, whose digits would otherwise make a decimal number.
    double: str
    greatest: str
    #: Ends a subquery, so that the planner does not copy its expressions to each use.
    fence: str
    max_columns: int
    #: The most CASE expressions within each other.
    max_nesting: int
    #: The most branches in a statement.
    max_branches: int
    max_name_bytes: int = 2**31
    #: Whether "a" and "A" name one column.
    folds_case: bool = True
    #: Whether a setting can make a backslash in plain quotes an escape.
    has_escapes: bool = False

    def name(self, name: str) -> str:
        if not name or len(self._checked(name).encode()) > self.max_name_bytes:
            raise ValueError(
                f"{self.title} cannot have a column or table named {name!r}, which is "
                f"{f'longer than {self.max_name_bytes} bytes' if name else 'empty'}. Rename it "
                "with feature_names or class_names."
            )
        return '"' + name.replace('"', '""') + '"'

    def text(self, text: str) -> str:
        quoted = "'" + self._checked(text).replace("'", "''") + "'"
        return "E" + quoted.replace("\\", "\\\\") if self.has_escapes and "\\" in text else quoted

    def number(self, x: float) -> str:
        """Digits that come back as the same float64.

        SQLite rounds twice as it reads them, so they must not lie near halfway to the next float.
        It loses more digits of the very smallest numbers, so those are scaled by a power of two.
        """
        if self.title == "SQLite" and 0 < abs(x) < 1e-250:
            return f"({self.number(x * 2.0**400)} / {self.number(2.0**400)})"
        digits = repr(float(x))
        if self.title == "SQLite" and abs(Decimal(digits) - Decimal(x)) > ulp(x) * 0.49:
            digits = f"{x:.17e}"
        return digits + "e0" * (self.title == "DuckDB" and "e" not in digits)

    def literal(self, value: object) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, float):
            return self.number(value)
        return str(value) if isinstance(value, int) else self.text(str(value))

    def total(self, terms: list[str], indent: str) -> str:
        """The sum from left to right, as `predict` has it, so that the same class wins a tie."""
        if self.title == "DuckDB" and len(terms) > 1:  # It plans a long chain of + very slowly.
            return "LIST_SUM([" + f",\n{indent}".join(terms) + "])"
        return chain(terms, f"\n{indent}+ ")

    def _checked(self, text: str) -> str:
        if match := _UNWRITABLE.search(text):
            raise ValueError(
                f"SQL cannot hold the character {match[0]!a} in {text!a}. Take it out of the "
                "table, and fit again."
            )
        return text


def chain(terms: list[str], operator: str) -> str:
    """The terms from left to right, in brackets by groups if they are too many."""
    while len(terms) > LONGEST_CHAIN:
        groups = (terms[i : i + LONGEST_CHAIN] for i in range(0, len(terms), LONGEST_CHAIN))
        terms = [f"({operator.join(group)})" for group in groups]
    return operator.join(terms)


DIALECTS = {
    "sqlite": Dialect(
        "SQLite",
        as_number="CAST({} AS REAL)",
        as_text="CAST({} AS TEXT) COLLATE BINARY",
        trim="TRIM({}, CHAR(32, 9, 10, 13, 160, 12288))",
        is_text="TYPEOF({}) = 'text'",
        # RAISE is only for triggers, but the error for a bad path quotes it.
        fail="JSON_EXTRACT('0', {})",
        double="{}",
        greatest="MAX",
        fence="LIMIT -1 OFFSET 0",
        max_columns=2000,
        max_nesting=11,
        max_branches=400_000,
    ),
    "duckdb": Dialect(
        "DuckDB",
        as_number="NULLIF(CAST({} AS DOUBLE), 'NaN')",
        as_text='CAST({} AS VARCHAR) COLLATE "C"',
        trim="TRIM({}, ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160) || CHR(12288))",
        is_text="TYPEOF({}) = 'VARCHAR'",
        fail="ERROR({})",
        double="{}",
        greatest="GREATEST",
        fence="",
        max_columns=2**31,
        max_nesting=30,
        max_branches=400_000,
    ),
    "postgresql": Dialect(
        "PostgreSQL",
        as_number="NULLIF(CAST({} AS FLOAT8), 'NaN')",
        as_text='CAST({} AS TEXT) COLLATE "C"',
        trim=r"BTRIM({}, E' \t\n\r\u00a0\u3000')",
        is_text="PG_TYPEOF({}) IN ('text', 'varchar', 'bpchar')",
        fail="CAST({} AS BOOLEAN)",
        double="{}::FLOAT8",
        greatest="GREATEST",
        fence="OFFSET 0",
        max_columns=1664,
        max_nesting=30,
        max_branches=1_000_000,
        max_name_bytes=63,
        folds_case=False,
        has_escapes=True,
    ),
}
DIALECTS["postgres"] = DIALECTS["postgresql"]
