"""One column over all partitions, learnt as `Column.learn` would learn it from all its rows.

A first look at each partition settles nearly every column. No answer grows with the rows, so one
with very many categories is counted again, and the median of times is found by narrowing it down.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

from sapwood._data.schema import Column
from sapwood._data.schema.cells import DAY, SECOND, Cell, Moment
from sapwood._data.schema.column import kinds_of, spelt_quantities, warn_of_text
from sapwood._data.schema.frames import EXACT
from sapwood._data.schema.series import Labels, Mask, Numbers, Series
from sapwood._util.arrays import Floats, Ints

from .pieces import narrowest

#: The first look counts up to this many distinct values, and the second up to this many.
FEW_DISTINCT, MOST_DISTINCT = 20_000, 2_000_000
#: The least hashes of so many values tell their number to 1%.
N_HASHES = 10_000
#: So text that is estimated to have this share of distinct values has over IDENTIFIER_SHARE.
PLAIN_IDENTIFIER = 0.96
N_BINS = 2**14

#: From a partition's column, and its rows that count, to an answer that has a `join`.
Question = Callable[[Series, Mask | None], Any]


class Quantities(NamedTuple):
    """A partition's values, if they are all numbers or all times."""

    #: A cell of their sort: True, 1, 0.5, or a Moment that is 0 or else not at midnight.
    sort: Cell
    #: Whole numbers, or whole seconds. Other values need no median.
    keys: Floats
    counts: Ints | None = None


@dataclass(frozen=True)
class Tally:
    #: How often each cell occurs. None if there are more than `most`.
    counts: Counter[Cell] | None
    most: int

    def join(self, other: Tally) -> Tally:
        if self.counts is None or other.counts is None:
            return replace(self, counts=None)
        counts = self.counts + other.counts
        return replace(self, counts=counts if len(counts) <= self.most else None)


@dataclass(frozen=True)
class Look:
    """What the first look finds."""

    #: The values in the rows that count, and the kinds of those in all rows.
    n_known: int
    kinds: frozenset[str]
    declared: bool
    #: The column, if no row that counts has a value.
    blank: Column | None
    #: The `sort` of each partition's values, or None for those that are no quantities.
    sorts: frozenset[tuple[type, Cell]]
    low: float
    high: float
    tally: Tally
    hashes: NDArray[np.uint64]
    #: What a value takes in a piece.
    n_bytes: int

    def join(self, other: Look) -> Look:
        return Look(
            self.n_known + other.n_known,
            self.kinds | other.kinds,
            self.declared or other.declared,
            self.blank if self.kinds or not other.kinds else other.blank,
            self.sorts | other.sorts,
            min(self.low, other.low),
            max(self.high, other.high),
            self.tally.join(other.tally),
            np.union1d(self.hashes, other.hashes)[:N_HASHES],
            max(self.n_bytes, other.n_bytes),
        )


@dataclass(frozen=True)
class Histogram:
    """For each bin, how many keys it holds, and the least and the greatest."""

    counts: Floats
    lows: Floats
    highs: Floats

    def join(self, other: Histogram) -> Histogram:
        lows, highs = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return Histogram(self.counts + other.counts, lows, highs)


def learn_column(
    name: str, categorical: bool, typed: bool
) -> Generator[Question, Any, tuple[Column, int]]:
    """Yield questions for all partitions, and be sent their joined answers. Return the column, and
    the bytes that a value of it takes."""
    look: Look = yield partial(_look, name, categorical, typed)
    if not look.n_known:
        assert look.blank is not None
        return look.blank, 4
    sorts = [sort for _, sort in look.sorts]
    kinds = set(look.kinds)
    if None not in sorts and len(kinds_of(sorts)) == 1 and not look.declared:
        counts = yield from _stand_in(typed, look, sorts)
        return Column.from_counts(name, counts, kinds_of(sorts), False, False, typed), look.n_bytes
    if (tally := look.tally).counts is None:
        is_text = kinds == {"text"} and not categorical
        if is_text and _count_distinct(look.hashes) > PLAIN_IDENTIFIER * look.n_known:
            warn_of_text(name, True, "")
            return Column(name, "ignored"), 1
        tally = yield partial(_tally, name, MOST_DISTINCT)
    if tally.counts is None:
        raise ValueError(
            f"Column {name!r} has over {MOST_DISTINCT:,} distinct values, which are too many "
            "categories for a cluster. Leave it out, or convert it to numbers or dates."
        )
    return Column.from_counts(name, tally.counts, kinds, categorical, look.declared, typed), 4


def _stand_in(
    typed: bool, look: Look, sorts: list[Any]
) -> Generator[Question, Any, dict[Cell, int]]:
    """A few cells with the sorts and the median of all, which is all that their column keeps."""
    is_time = isinstance(sorts[0], Moment)
    is_wide = max(-look.low, look.high) >= EXACT // 2 and 0.5 not in sorts
    if not (is_time or is_wide):
        return dict.fromkeys(sorted(sorts, key=lambda sort: isinstance(sort, bool)), 1)
    low, high, rank = look.low, look.high, look.n_known // 2
    while low < high:
        found: Histogram = yield partial(_histogram, typed, low, high)
        before = np.cumsum(found.counts) - found.counts
        middle = np.searchsorted(before, rank, side="right") - 1
        low, high, rank = found.lows[middle], found.highs[middle], rank - before[middle]
    median = sorts[0]._replace(nanoseconds=int(low) * SECOND) if is_time else int(low)
    return dict.fromkeys(sorts, 1) | {median: len(sorts) + 1}


def _look(name: str, categorical: bool, typed: bool, series: Series, rows: Mask | None) -> Look:
    is_known = ~series.find_missing()
    n_known = int(np.count_nonzero(is_known if rows is None else is_known & rows))
    blank = None if n_known else Column.learn(name, series, categorical, rows, typed)
    counts: dict[Cell, int] | None = None if n_known else {}
    if isinstance(series, Numbers) and not categorical:
        kinds, declared = {series.kind} if is_known.any() else set(), False
        n_bytes = narrowest(series.values[:, None])[0].itemsize if series.kind == "number" else 8
        n_bytes = n_bytes if is_known.all() else max(n_bytes, 4)
    else:
        series = series.as_labels(name)
        counts, declared, n_bytes = series.counts(rows), series.declared, 8
        kinds = kinds_of(counts if rows is None else series.counts(None))
    found = _quantities(series, rows, typed) if n_known and not categorical else None
    sort, keys = found[:2] if found else (None, np.empty(0))
    texts = np.array([cell for cell in counts or () if isinstance(cell, str)], object)
    is_few = counts is not None and len(counts) <= FEW_DISTINCT
    return Look(
        n_known,
        frozenset(kinds),
        declared,
        blank,
        frozenset([(type(sort), sort)] if n_known else []),  # The type tells True from 1.
        keys.min(initial=np.inf),
        keys.max(initial=-np.inf),
        Tally(Counter(counts) if is_few else None, FEW_DISTINCT),
        np.unique(hash_array(texts, categorize=False))[:N_HASHES],
        n_bytes,
    )


def _quantities(series: Series, rows: Mask | None, typed: bool) -> Quantities | None:
    if isinstance(series, Labels):
        return None if series.declared else _read_cells(series.counts(rows), typed)
    if series.values.dtype.kind in "bf":
        return Quantities(True if series.values.dtype.kind == "b" else 0.5, np.empty(0))
    known, tick = series.known(rows), series.tick
    if series.kind == "number":
        return Quantities(1, known.astype(np.float64))
    whole_days = DAY % tick == 0 and not (known % np.int64(DAY // tick)).any()
    seconds = known // max(SECOND // tick, 1) * float(max(tick // SECOND, 1))
    return Quantities(Moment(series.kind, int(not whole_days), series.zoned), seconds)


def _read_cells(counts: Any, typed: bool) -> Quantities | None:
    if "text" in kinds_of(counts):
        counts = spelt_quantities(counts, typed)
    if len(kinds_of(counts)) != 1:
        return None
    times, first = np.array(list(counts.values())), next(iter(counts))
    if not isinstance(first, Moment):
        types = set(map(type, counts))
        if float in types or types == {bool}:
            return Quantities(0.5 if float in types else True, np.empty(0))
        return Quantities(1, np.array(list(counts), np.float64), times)
    if len({cell.zoned for cell in counts}) > 1:
        return None
    sort = Moment(first.kind, int(any(cell.nanoseconds % DAY for cell in counts)), first.zoned)
    return Quantities(sort, np.array([cell.nanoseconds // SECOND for cell in counts], float), times)


def _histogram(
    typed: bool, low: float, high: float, series: Series, rows: Mask | None
) -> Histogram:
    """Of the keys from `low` to `high`. Those two fall in different bins, so the range narrows."""
    found = _quantities(series, rows, typed) or Quantities(None, np.empty(0))
    inside = (found.keys >= low) & (found.keys <= high)
    keys, counts = found.keys[inside], None if found.counts is None else found.counts[inside]
    bins = ((keys - low) / (high - low) * (N_BINS - 1)).astype(np.intp)
    lows, highs = np.full(N_BINS, np.inf), np.full(N_BINS, -np.inf)
    np.minimum.at(lows, bins, keys)
    np.maximum.at(highs, bins, keys)
    return Histogram(np.bincount(bins, counts, N_BINS).astype(np.float64), lows, highs)


def _tally(name: str, most: int, series: Series, rows: Mask | None) -> Tally:
    counts = Counter(series.as_labels(name).counts(rows))
    return Tally(counts if len(counts) <= most else None, most)


def _count_distinct(hashes: NDArray[np.uint64]) -> float:
    """The more values there are, the smaller their least hashes."""
    return len(hashes) if len(hashes) < N_HASHES else (N_HASHES - 1) * 2.0**64 / float(hashes[-1])
