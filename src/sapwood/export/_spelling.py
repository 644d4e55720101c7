"""How names and numbers are written."""

from __future__ import annotations

import re
import unicodedata

# Control characters, line separators, marks that reorder text, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_AMBIGUOUS = re.compile(r'^$|^\s|\s$|[,{}"]|^missing$| (or missing|nor unseen)$| (and|then) ')


def plain(name: object) -> str:
    """A user's name on one line, with each unprintable character as its Python escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(name))


def category(name: object) -> str:
    """A category, in quotes if it could be taken for part of the condition around it."""
    text = plain(name)
    return '"' + text.replace('"', '""') + '"' if _AMBIGUOUS.search(text) else text


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def number(x: float, tolerance: float, decimals: int = 0) -> str:
    """`x` with `decimals` decimals, or as many more as bring it within `tolerance`."""
    x = float(x)
    while abs(round(x, decimals) - x) > tolerance:
        decimals += 1
    rounded = round(x, decimals)
    return f"{rounded:z.{decimals}f}" if not x or 1e-5 <= abs(x) < 1e16 else repr(rounded)


def quantity(x: float, decimals: int | None = None, spread: float = float("inf")) -> str:
    """A statistic to 3 or 4 digits of itself or, if that is less, of the `spread` of its kind."""
    size = min(abs(x), spread) or abs(x)
    if decimals is None:
        return number(x, size / 1000)
    return number(x, size / 10, decimals)


def count(x: float) -> str:
    """A number of rows, which has a fraction where rows with missing values were shared out."""
    return number(x, min(0.005, x / 10))


def counted(n: float, one: str, many: str) -> str:
    return f"{count(n)} {one if count(n) == '1' else many}"


def percent(share: float) -> str:
    """A percentage that reads 0 or 100 only if it is."""
    return number(100 * share, max(min(0.05, 50 * share, 50 * (1 - share)), 1e-9)) + "%"
