"""What the text of a cell can mean. Each parser gives null where the text is not of its kind."""

from __future__ import annotations

import polars as pl

from sapwood._data.schema.cells import DAY, SECOND
from sapwood._data.schema.grammar import DATES, MARKS, NUMBER

#: A missing value in any column.
MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>", r"\N")
#: Also a missing value, in any case, among numbers, dates or booleans. Among text it is a category.
NO_QUANTITY = (
    r"(?i)^(n[./]?a\.?|<na>|[+-]?nan|nat|null|none|nil|missing|\\n|[-–—.?]+"
    r"|#(n/a|div/0!|value!|ref!|name\?|num!|null!))$"
)

_CURRENCY = "[$€£¥₹₩₽]"
_UNIT = (
    rf"^[-+(]?({_CURRENCY}) ?[-\d.,]|^[-+(]?[\d.,' ]*\d\)? ?(%|{_CURRENCY}|°?\pL{{2,}}| °?\pL)\)?$"
)
_CLOCK = (
    r"(?<hour>[0-9]{1,6}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]{1,9}))?)?(?: ?(?<half>[ap])\.?m\.?)?"
)
_ZONE = r"(?<zone>z|utc|gmt|(?<sign>[-+])(?<zone_hours>[0-9]{2}):?(?<zone_minutes>[0-9]{2})?)"


def _plain(text: pl.Series) -> pl.Series:
    """Without full-width forms, special spaces and typographic signs."""
    return text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])


def unit_of(text: pl.Series) -> str | None:
    """The currency or unit that is written beside the numbers, if most have it."""
    found = _plain(text).str.extract_groups(_UNIT).struct.unnest()
    units = found.select(pl.coalesce(pl.all())).to_series().drop_nulls()
    if units.n_unique() != 1 or 2 * len(units) <= len(text):
        return None
    return str(units[0]).strip()


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Integers if all are, or else floats. `decimal` is "point" or "comma"."""
    mark, group = MARKS[decimal]
    unit, text = unit_of(text), _plain(text)
    if unit:
        pattern = rf" ?{pl.escape_regex(unit)} ?"
        text = text.str.replace(pattern, "").set(~text.str.contains(pattern), "")
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    valid = text.str.contains(f"(?i)^{NUMBER.format(mark=mark, group=group)}$")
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


def parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Dates, with or without a time and a zone. `order` is "dmy" or "mdy"."""
    fields = _fields(text, rf"(?<date>.+?)(?:(?:t|,? +){_CLOCK} ?{_ZONE}?)?")
    distinct = fields["date"].unique()
    date = pl.col("date").replace_strict(distinct, _parse_days(distinct, order))
    offset = (_integer("zone_hours") * 60 + _integer("zone_minutes")) * 60 * SECOND
    clock = _nanoseconds() + pl.when(pl.col("sign") == "-").then(offset).otherwise(-offset)
    # Nanoseconds reach only from 1678 to 2261, and 9999-12-31 is a common way to say "never".
    fine = (fields["fraction"].str.strip_chars_end("0").str.len_bytes() > 6).any()
    zoned = fields["zone"].is_not_null().any()
    tick = 1 if fine else 1000
    ticks = date.cast(pl.Int64) * (DAY // tick) + clock // pl.lit(tick, pl.Int64)
    valid = _integer("hour") < 24
    if fine:
        valid &= date.dt.year().is_between(1678, 2261)
    if zoned:
        valid &= pl.col("zone").is_not_null()
    dtype = pl.Datetime("ns" if fine else "us", "UTC" if zoned else None)
    return fields.select(pl.when(valid).then(ticks).cast(dtype))[:, 0]


def _parse_days(text: pl.Series, order: str) -> pl.Series:
    day_and_month = "%d %m" if order == "dmy" else "%m %d"
    words = text.str.replace_all("[^0-9a-z]+", " ").str.strip_chars().str.replace("sept ", "sep ")
    days = pl.repeat(None, len(text), dtype=pl.Date, eager=True)
    for pattern, layout in DATES.items():
        if (fits := text.str.contains(f"^{pattern}$")).any():
            days = words.str.to_date(layout.format(day_and_month), strict=False).zip_with(
                fits, days
            )
    return days
