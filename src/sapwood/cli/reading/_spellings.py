"""What the text of a cell can mean. Each parser gives null where the text is not of its kind."""

from __future__ import annotations

from collections.abc import Collection
from itertools import pairwise

import polars as pl

from sapwood._data.schema.cells import DAY, SECOND
from sapwood._data.schema.grammar import DATES, MARKS, NUMBER, YEAR_FIRST
from sapwood._model.format.reading import FIRST_YEAR, Spelling

#: Where the same text can have two readings: the field of a Spelling that decides, and its choices.
CONVENTIONS = {"number": ("decimal", ("point", "comma")), "date": ("date_order", ("dmy", "mdy"))}

_CURRENCY = "[$€£¥₹₩₽]"
_UNIT = (
    rf"^[-+(]?({_CURRENCY}) ?[-\d.,]|^[-+(]?[\d.,' ]*\d\)? ?(%|{_CURRENCY}|°?\pL{{2,}}| °?\pL)\)?$"
)
_CLOCK = (
    r"(?<hour>[0-9]{1,6}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]{1,9}))?)?(?: ?(?<half>[ap])\.?m\.?)?"
)
_ZONE = r"(?<zone>z|utc|gmt|(?<sign>[-+])(?<zone_hours>[0-9]{2}):?(?<zone_minutes>[0-9]{2})?)"
_MOMENT = rf"(?<date>.+?)(?:(?:t|,? +){_CLOCK} ?{_ZONE}?)?"


def parse(text: pl.Series, kind: str, spelling: Spelling, zoned: bool | None = None) -> pl.Series:
    """Text as values of a kind. Dates need a zone if `zoned`, or by default if any has one."""
    if kind == "number":
        return parse_numbers(text, spelling)
    if kind == "date":
        return parse_dates(text, spelling, zoned)
    parsers = {"boolean": parse_booleans, "time": parse_times, "duration": parse_durations}
    return parsers[kind](text)


def shown_convention(text: pl.Series, kind: str) -> str | None:
    """The convention of the first cell that can be read under only one."""
    text = _plain(text.filter(text.str.contains("[.,．，]" if kind == "number" else "[-/／]")))
    if kind == "number":
        digits = text.str.extract(r"[.,]?\d([\d.,' ]*\d)?", 0)
        first, second = (digits.str.contains(_number(decimal)) for decimal in MARKS)
    else:
        fields = text.str.extract_groups(r"^([0-9]{1,2})[-/]([0-9]{1,2})[-/][0-9]").struct.unnest()
        second, first = (field.cast(pl.Int8) <= 12 for field in fields)
    decisive = (first != second).arg_true()
    return CONVENTIONS[kind][1][not first[decisive[0]]] if decisive.len() else None


def _plain(text: pl.Series) -> pl.Series:
    """Without full-width forms, special spaces and typographic signs."""
    if text.str.len_bytes().sum() == text.str.len_chars().sum():
        return text
    return text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])


def unit_of(text: pl.Series) -> str:
    """The currency or unit that is written beside the numbers, if most have it."""
    text = text.gather_every(len(text) // 1000 + 1)
    found = _plain(text).str.extract_groups(_UNIT).struct.unnest()
    units = found.select(pl.coalesce(pl.all())).to_series().drop_nulls()
    if units.n_unique() != 1 or 2 * len(units) <= len(text):
        return ""
    return str(units[0]).strip()


def _number(decimal: str) -> str:
    mark, group = MARKS[decimal]
    return f"(?i)^{NUMBER.format(mark=mark, group=group)}$"


def parse_numbers(text: pl.Series, spelling: Spelling) -> pl.Series:
    """Integers if all are, or else floats."""
    decimal, unit, text = spelling.decimal or "point", spelling.unit, _plain(text)
    mark, group = MARKS[decimal]
    if unit:
        pattern = rf" ?{pl.escape_regex(unit)} ?"
        bare = text.str.replace(pattern, "")
        text = bare if spelling.unit_is_optional else bare.set(bare == text, "")
    if text.str.contains(r"[-)]$").any():
        text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    valid = text.str.contains(_number(decimal))
    text = text.str.replace_all(group, "").str.replace(mark, ".").set(~valid, None)
    if unit == "%":
        text += "e-2"
    floats = text.cast(pl.Float64, strict=False)
    for dtype in (pl.Int64, pl.UInt64):
        integers = text.cast(dtype, strict=False)
        if integers.null_count() == floats.null_count():
            return integers
    return floats


def parse_booleans(text: pl.Series) -> pl.Series:
    meanings = {"true": True, "false": False}
    return text.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def _fields(text: pl.Series, pattern: str) -> pl.DataFrame:
    return _plain(text).str.to_lowercase().str.extract_groups(f"^{pattern}$").struct.unnest()


def _integer(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Int64).fill_null(0)


def _nanoseconds() -> pl.Expr:
    """What the fields of _CLOCK add up to."""
    hour, half = _integer("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    seconds = (hour * 60 + _integer("minute")) * 60 + _integer("second")
    return seconds * SECOND + pl.col("fraction").str.pad_end(9, "0").cast(pl.Int64).fill_null(0)


def parse_times(text: pl.Series) -> pl.Series:
    valid = pl.col("hour").is_not_null() & (_nanoseconds() < DAY)
    return _fields(text, _CLOCK).select(pl.when(valid).then(_nanoseconds()).cast(pl.Time))[:, 0]


def parse_durations(text: pl.Series) -> pl.Series:
    fields = _fields(text, rf"(?<sign>-)?(?:(?<days>[0-9]{{1,4}}) days?,? )?{_CLOCK}")
    length = _integer("days") * DAY + _nanoseconds()
    signed = pl.when(pl.col("sign").is_null()).then(length).otherwise(-length)
    valid = pl.col("hour").is_not_null() & pl.col("half").is_null()
    return fields.select(pl.when(valid).then(signed).cast(pl.Duration("ns")))[:, 0]


def parse_dates(text: pl.Series, spelling: Spelling, zoned: bool | None) -> pl.Series:
    """Dates, with or without a time and a zone."""
    fields = _fields(text, _MOMENT)
    distinct = fields["date"].unique()
    days = _parse_days(distinct, spelling)
    date = pl.col("date").replace_strict(distinct, days)
    offset = (_integer("zone_hours") * 60 + _integer("zone_minutes")) * 60 * SECOND
    clock = _nanoseconds() + pl.when(pl.col("sign") == "-").then(offset).otherwise(-offset)
    # Nanoseconds reach only from 1678 to 2261, and 9999-12-31 is a common way to say "never".
    fine = (fields["fraction"].str.strip_chars_end("0").str.len_bytes() > 6).any()
    fine = fine and days.dt.year().is_between(1678, 2261).all()
    zoned = fields["zone"].is_not_null().any() if zoned is None else zoned
    tick = 1 if fine else 1000
    ticks = date.cast(pl.Int64) * (DAY // tick) + clock // pl.lit(tick, pl.Int64)
    valid = (_integer("hour") < 24) & (pl.col("zone").is_not_null() == zoned)
    dtype = pl.Datetime("ns" if fine else "us", "UTC" if zoned else None)
    return fields.select(pl.when(valid).then(ticks).cast(dtype))[:, 0]


def _layouts(date_order: str | None) -> dict[str, str]:
    """The fields of each pattern of date. Where two patterns match, the later one holds."""
    if date_order == "ymd":
        plain = {pattern: layout for pattern, layout in DATES.items() if "{}" not in layout}
        return plain | {YEAR_FIRST: "%y %m %d"}
    day_and_month = "%m %d" if date_order == "mdy" else "%d %m"
    return {pattern: layout.format(day_and_month) for pattern, layout in DATES.items()}


def _parse_days(text: pl.Series, spelling: Spelling) -> pl.Series:
    first_year = spelling.first_year or FIRST_YEAR
    words = text.str.replace_all("[^0-9a-z]+", " ").str.strip_chars().str.replace("sept ", "sep ")
    days = pl.repeat(None, len(text), dtype=pl.Date, eager=True)
    for pattern, layout in _layouts(spelling.date_order).items():
        if not (fits := text.str.contains(f"^{pattern}$")).any():
            continue
        full = words
        if layout.startswith("%y"):
            full = _full_years(words.str.head(2), first_year) + words.str.slice(2)
        elif layout.endswith("%y"):
            full = words.str.head(-2) + _full_years(words.str.tail(2), first_year)
        days = full.str.to_date(layout.replace("%y", "%Y"), strict=False).zip_with(fits, days)
    return days


def _full_years(digits: pl.Series, first_year: int) -> pl.Series:
    return ((digits.cast(pl.Int64, strict=False) - first_year) % 100 + first_year).cast(pl.String)


def _dates_like(text: pl.Series, pattern: str) -> pl.Series:
    """The date of each cell that begins with one of this pattern, without its time."""
    return _plain(text).str.extract(rf"(?i)^({pattern})(?:$|[t, ])")


def short_years(text: pl.Series, date_order: str | None) -> list[int]:
    """The distinct years that are written with two digits."""
    short = [pattern for pattern, layout in _layouts(date_order).items() if layout.endswith("%y")]
    years = _dates_like(text, "|".join(short)).str.tail(2)
    if date_order == "ymd":
        years = _dates_like(text, YEAR_FIRST).str.head(2).fill_null(years)
    return years.drop_nulls().unique().cast(pl.Int64).to_list()


def seems_year_first(text: pl.Series) -> bool:
    """Whether dates such as 24/01/15 make more sense with the year first than with the year last.

    Nearly all such dates can be read either way. But no day is above 31, a table has fewer years
    than days of the month, and a table of months is dated on the first of each.
    """
    dates = _dates_like(text, YEAR_FIRST).unique()
    if dates.is_empty() or dates.has_nulls():
        return False
    if _parse_days(dates, Spelling(date_order="ymd")).has_nulls():
        return False
    first = dates.str.head(2).cast(pl.Int64)
    last = dates.str.extract("([0-9]+)$").cast(pl.Int64)
    return (first > 31).any() or first.n_unique() < last.n_unique() or (last == 1).all()


def choose_first_year(years: Collection[int]) -> int:
    """Where a century should begin so that these years of two digits stay together.

    They are cut apart at their widest gap, and placed with their middle in 1940 to 2039. So 40 to
    99 are 1940 to 1999, and 95 to 05 are 1995 to 2005. A third of the gap is left before them.
    """
    ordered = sorted(years)
    gaps = [(b - a, b % 100) for a, b in pairwise([*ordered, ordered[0] + 100])]
    # If no gap is the widest, the cut is where spreadsheets have it.
    gap, start = max(gaps, key=lambda pair: (pair[0], -abs(pair[1] - 30)))
    span = 100 - gap
    earliest = 1940 + (start + span // 2 - 40) % 100 - span // 2
    return max(earliest + span - 99, min(earliest - gap // 3, FIRST_YEAR))
