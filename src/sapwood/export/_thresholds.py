"""Thresholds in the user's own values.

A printed threshold is never above the model's, so a row that holds it goes the printed way. It is
below only by room that is known to hold no training row.
"""

from __future__ import annotations

from decimal import ROUND_FLOOR, Context, Decimal
from math import floor, inf, nextafter, ulp

import numpy as np

from sapwood._data.schema import Column
from sapwood._data.schema.cells import SECOND, Moment, format_moment
from sapwood._data.schema.column import QUANTITIES

from ._conditions import Cut

#: A threshold of up to this many digits lies between numbers that a person could have typed.
TYPED_DIGITS = 12
#: Others are rounded down by at most this share of their size, and at most this much.
SHARE, MOST = 2e-6, 0.005
_EXACT = Context(prec=800, rounding=ROUND_FLOOR)


def write(column: Column, cut: Cut, decimals: int | None = None) -> str:
    """A finite threshold, with `decimals` decimals unless the training rows need more."""
    x = intended(cut)
    if is_time(column):
        # Centuries from the origin, a time can round up as it is encoded.
        goes_left = column.origin * SECOND + floor(x) <= last_whole(column, cut.value)
        return column.format(x if goes_left else x - 2 * ulp(x))
    if column.origin:
        return column.format(x)
    if decimals is not None or _n_digits(x) > TYPED_DIGITS:
        x = _round_down(x, cut, decimals)
    return _digits(x, decimals)


def _digits(x: float, decimals: int | None) -> str:
    if x and not 1e-5 <= abs(x) < 1e16:
        return repr(x)
    digits = Decimal(repr(x + 0.0)).normalize(_EXACT)
    return f"{digits:.{max(decimals or 0, -int(digits.as_tuple().exponent))}f}"


def intended(cut: Cut) -> float:
    """The short decimal that growth raised to a float32, so that it goes left in either precision.
    Any other threshold is itself."""
    x = cut.value
    if _single(x) != x or abs(x) >= 1e6:
        return x
    short = float(str(np.float32(x)))
    if short >= x or _n_digits(short) > 7:
        return x
    if cut.room and cut.room > ulp(x):
        return short if x - short <= cut.room else x
    # Without proof, the threshold must be too long to be the plain midpoint of typed numbers.
    return short if _n_digits(x) > TYPED_DIGITS else x


def first_above(column: Column, cut: Cut, decimals: int | None) -> str:
    """The short decimal that is the first number to go right, if rounding down is not known to be
    safe: "< 1.3" says "<= 1.2999999999999998". Growth puts such a cut under the float32 too."""
    if cut.room is not None or not column.is_plain or _n_digits(cut.value) <= TYPED_DIGITS:
        return ""
    x = nextafter(cut.value, inf)
    if _n_digits(x) > TYPED_DIGITS and _single(x) == x and abs(x) < 1e6:
        short = float(str(np.float32(x)))
        x = short if short > x and _n_digits(short) <= 7 else x
    is_short = _n_digits(x) <= TYPED_DIGITS and (decimals is None or round(x, decimals) == x)
    return _digits(x, decimals) if is_short else ""


def is_time(column: Column) -> bool:
    return QUANTITIES.get(column.kind, "number") != "number"


def exact(column: Column, threshold: float) -> float | int | str:
    """The largest value that goes left: a number, or a time as ISO 8601 text."""
    if not is_time(column):
        return last_whole(column, threshold) if column.origin else threshold
    kind = QUANTITIES[column.kind]
    return format_moment(kind, last_whole(column, threshold)) + "+00:00" * column.zoned


def last_whole(column: Column, threshold: float) -> int:
    """The largest integer that goes left, or for a time the most nanoseconds.

    Encoding takes the origin away and then rounds, so that is near the threshold but not on it.
    """
    kind = QUANTITIES[column.kind]

    def encode(n: int) -> float:
        return column.encode_cell(Moment(kind, n, column.zoned) if is_time(column) else n)

    middle = column.origin * (SECOND if is_time(column) else 1) + floor(threshold)
    reach = 4 * int(ulp(threshold)) + 2
    low, high = middle - reach, middle + reach
    while high - low > 1:
        half = (low + high) // 2
        low, high = (half, high) if encode(half) <= threshold else (low, half)
    return low


def _round_down(x: float, cut: Cut, decimals: int | None) -> float:
    """The shortest number near enough under `x`; if possible, one that goes left as float32 too."""
    if cut.room is None and decimals is None:
        return x
    room = abs(x) / 10 if cut.room is None else cut.room - (cut.value - x)
    room = min(room, abs(x) * SHARE, MOST) if decimals is None else min(room, abs(x) / 10)
    digits = Decimal(repr(x))
    near: list[float] = []
    for places in range(decimals or 0, -int(digits.as_tuple().exponent)):
        unit = Decimal(1).scaleb(-places)
        down = digits.quantize(unit, context=_EXACT)
        near += [p for p in (float(down), float(_EXACT.subtract(down, unit))) if x - p <= room]
        if len(near) > 2:
            break
    return next((p for p in near if _single(p) <= cut.value), near[0] if near else x)


def _single(x: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(x))


def _n_digits(x: float) -> int:
    return len(Decimal(repr(x)).normalize(_EXACT).as_tuple().digits)
