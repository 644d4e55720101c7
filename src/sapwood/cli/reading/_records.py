"""Text formats that carry their own names and types: ARFF, JSON lines and libsvm."""

from __future__ import annotations

import io
import json
import math
import re
from contextlib import suppress
from dataclasses import replace

import polars as pl

from sapwood._data.schema.grammar import TWO_READINGS

from ._sheet import Sheet, Traits
from ._source import Source

_DECLARATION = re.compile(
    r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)[ \t]*(\{.*\}|\w+)[ \t]*(.*)"""
)
_PATTERN = re.compile(r"""^(?:"(.*?)"|'(.*)'|([^\s%]*))""")
#: The fields of Java's patterns for dates.
_JAVA = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"}
_JAVA |= {
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "a": "%p",
    "mm": "%M",
    "ss": "%S",
}
_JAVA |= {".SSS": "%.3f", "XXX": "%#z", "X": "%#z", "Z": "%#z", "EEEE": "%A", "EEE": "%a"}
_CONSTANTS = {"NaN": None, "Infinity": math.inf, "-Infinity": -math.inf}


def read_arff(source: Source) -> Sheet:
    """Weka's format. As in Weka, the last attribute is the target unless another is named."""
    import arff

    dates = {}

    def declare(found: re.Match[str]) -> str:
        """In the terms of the library, which knows no dates and would cut 1.5 to an integer."""
        name, kind, rest = found.groups()
        if kind.lower() == "date":
            dates[name.strip("'\"")] = next(filter(None, _PATTERN.findall(rest)[0]), "")
        kind = {"date": "string", "integer": "real"}.get(kind.lower(), kind)
        return f"@attribute {name} {kind}"

    text = _DECLARATION.sub(declare, source.read_utf8().decode())
    text = re.sub(r"(?im)^[ \t]*@relation\b.*", "@relation table", text, count=1)
    try:
        content = arff.load(io.StringIO(text))
    except arff.ArffException as error:
        reason = type(error).__name__, f"at line {error.line}"
        with suppress(TypeError, ValueError):  # It fails to word an error on a line that holds %.
            reason = str(error).rstrip("."), ""
        raise ValueError(f"{source.name} cannot be read as ARFF: {' '.join(reason)}") from error
    types = dict(content["attributes"])
    kinds = {name: "category" for name, kind in types.items() if isinstance(kind, list)}
    kinds |= {name: "number" for name, kind in types.items() if kind in ("NUMERIC", "REAL")}
    schema = {name: pl.Float64 if kinds.get(name) == "number" else pl.String for name in types}
    cells = pl.DataFrame(content["data"], schema, orient="row")
    cells = cells.with_columns(_read_dates(cells[name], layout) for name, layout in dates.items())
    kinds |= dict.fromkeys(dates, "date")
    return Sheet.of(cells, Traits(typed=True, kinds=kinds, target=cells.columns[-1]))


def _read_dates(text: pl.Series, java: str) -> pl.Series:
    """Dates by their declared pattern, in ISO 8601 by default."""
    if not java:
        return text
    fields = "|".join([r"'(.*?)'", *map(re.escape, _JAVA)])
    layout = re.sub(fields, lambda field: _JAVA.get(field[0], field[1]), java)
    try:
        dates = text.str.to_datetime(layout, time_unit="us")
    except pl.exceptions.PolarsError:
        raise ValueError(
            f"The dates in column {text.name!r} cannot be read by their pattern {java!r}. "
            "Correct them, or declare the attribute as a string."
        ) from None
    # A year of two digits is left in that form, so that its century is chosen as in any file.
    return dates.dt.to_string("%d %b %y %H:%M:%S%.f") if "%y" in layout else dates


def read_json_lines(source: Source) -> Sheet:
    """One record to a line. The key b of a record under the key a is the column "a.b"."""
    data = source.read_utf8()
    if not data.strip():
        raise ValueError("The file is empty.")
    try:
        cells = pl.read_ndjson(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Python writes NaN, which polars does not take, and its reader can name a broken line.
        lines = enumerate(data.split(b"\n"), 1)
        records = [_read_record(line, number) for number, line in lines if line.strip()]
        cells = pl.from_dicts(records, infer_schema_length=None, strict=False)
    columns = [leaf for column in cells for leaf in _flatten(column)]
    columns = [_with_one_reading(c, data) if c.dtype == pl.String else c for c in columns]
    return Sheet.of(pl.DataFrame(columns), Traits(holds_numbers=True, omits_missing=True))


def _read_record(line: bytes, number: int) -> dict[str, object]:
    with suppress(json.JSONDecodeError):
        if isinstance(record := json.loads(line, parse_constant=_CONSTANTS.get), dict):
            return record
    raise ValueError(f"Line {number} is not one JSON object. Write a whole record to each line.")


def _flatten(column: pl.Series) -> list[pl.Series]:
    if column.dtype != pl.Struct:
        return [column.cast(pl.String) if column.dtype == pl.Null else column]
    fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
    return [leaf for field in fields for leaf in _flatten(field)]


def _with_one_reading(text: pl.Series, data: bytes) -> pl.Series:
    """polars spells the numbers that are among text. A last zero shows 1.234 to be a fraction."""
    doubtful = text.filter(text.str.contains(TWO_READINGS))
    if doubtful.is_empty():
        return text
    quoted = [found.decode() for found in set(re.findall(rb'"([-+]?\d+\.\d{3})"', data))]
    numbers = doubtful.filter(~doubtful.is_in(quoted)).unique()
    return text.replace(numbers, numbers + "0")


def read_libsvm(source: Source) -> Sheet:
    """A column "label", beside a sparse matrix in which feature j is column j."""
    from sklearn.datasets import load_svmlight_file

    data = io.BytesIO(source.read_utf8())
    try:
        matrix, labels = load_svmlight_file(data, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{source.name} cannot be read as libsvm, with lines such as '1 3:0.5 7:2': {error}"
        ) from error
    sheet = Sheet.of(pl.DataFrame({"label": labels}), Traits(typed=True, target="label"))
    return replace(sheet, matrix=matrix)


def first_index(sheet: Sheet) -> int:
    """Whether a libsvm file seems to count its features from 0 or, as most do, from 1."""
    return int(sheet.matrix.shape[1] > 1 and not (sheet.matrix.indices == 0).any())
