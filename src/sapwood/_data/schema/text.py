"""Text that spells numbers or dates, as it comes from a CSV reader that was told no types."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from .cells import Cell, read_cell
from .grammar import FEW_VALUES, ISO_DATE, LIKE_A_DATE, PLAIN_NUMBER, STRAY_SHARE

_NUMBER = re.compile(PLAIN_NUMBER, re.I | re.A)
_ISO_DATE, _ANY_DATE = re.compile(ISO_DATE), re.compile(LIKE_A_DATE)
_NUMBER_OR_DATE = re.compile(rf"\s*({PLAIN_NUMBER}|{LIKE_A_DATE})\s*", re.I)


def as_number(cell: Cell) -> Cell:
    """The number that `cell` spells, None for "nan", or else `cell` itself."""
    if not (isinstance(cell, str) and _NUMBER.fullmatch(text := cell.strip())):
        return cell
    return int(text) if text.lstrip("+-").isdecimal() else read_cell(float(text), "")


def as_date(cell: Cell) -> Cell:
    """The moment that `cell` spells in ISO 8601, or else `cell` itself."""
    if not (isinstance(cell, str) and _ISO_DATE.fullmatch(cell)):
        return cell
    try:
        return read_cell(dt.datetime.fromisoformat(cell), "")
    except ValueError:
        return cell


def read_all(cells: Iterable[Cell], read: Callable[[Cell], Cell]) -> list[Cell]:
    """What the cells spell, without missing values; nothing if one of them stays text."""
    values: list[Cell] = []
    for value in map(read, cells):
        if isinstance(value, str):
            return []
        if value is not None:
            values.append(value)
    return values


def doubt(counts: Mapping[Cell, int]) -> str:
    """Why these categories seem meant as numbers or dates, if they do."""
    sample = map(str, islice(counts, 100))
    if len(counts) <= FEW_VALUES or not any(map(_NUMBER_OR_DATE.fullmatch, sample)):
        return ""
    values = {cell: as_number(cell) for cell in counts}
    words = [cell for cell, value in values.items() if isinstance(value, str)]
    if not words:
        return "" if _are_codes(list(map(str, counts))) else "it holds numbers as text"
    strays = [cell for cell in words if not str(cell).isdecimal()]
    if 0 < len(strays) <= STRAY_SHARE * len(counts):
        return f"it holds numbers, but also the text {strays[0]!r}"
    if sum(bool(_ANY_DATE.fullmatch(str(cell))) for cell in words) >= 0.9 * len(counts):
        return "it holds dates, but not all in the form 2024-01-31"
    return ""


def _are_codes(numbers: list[str]) -> bool:
    """Whether these are like postcodes: up to 100 runs of digits, of one length of 5 or more."""
    width = len(numbers[0])
    alike = all(len(number) == width and number.isdecimal() for number in numbers)
    return alike and width >= 5 and len(numbers) <= 100
