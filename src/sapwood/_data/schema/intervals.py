"""One spelling for each interval, however its edges were typed."""

from __future__ import annotations

import datetime as dt
import re
from contextlib import suppress

_INTERVAL = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")
_ZONED = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)(\.\d+)?([-+]\d\d:\d\d)")


def is_interval(text: str) -> bool:
    return ", " in text and _INTERVAL.fullmatch(text) is not None


def respell_interval(text: str) -> str:
    """`(0.0, 10.0]` as `(0, 10]`, and edges with a zone in UTC. Other text stays as it is.

    pandas prints whole edges as floats once a missing value or a fraction stands beside them.
    """
    match = _INTERVAL.fullmatch(text)
    if not match:
        return text
    opening, left, right, closing = match.groups()
    return f"{opening}{_respell_edge(left)}, {_respell_edge(right)}{closing}"


def _respell_edge(edge: str) -> str:
    with suppress(ValueError, OverflowError):
        if zoned := _ZONED.fullmatch(edge):
            clock, fraction, offset = zoned.groups("")
            utc = dt.datetime.fromisoformat(clock + offset).astimezone(dt.UTC)
            return f"{utc.replace(tzinfo=None)}{fraction}+00:00"
        if "." in edge or "e" in edge:
            number = float(edge)
            return str(int(number)) if number.is_integer() else edge
    return edge
