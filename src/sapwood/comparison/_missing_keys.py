"""Rows that lack the key of their group, or their time.

A column that is found and one that is asked for follow the same rules, so that the option which a
verdict names gives the folds that it spoke of.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from sapwood._data.groups import number_keys, read_keys
from sapwood._data.schema import Column
from sapwood._util.arrays import Floats, Ints

#: Rows follow a time if this share of them have one, and this share of its steps go the same way.
IN_ORDER = 0.9


def follow_time(times: Floats) -> tuple[float, Ints] | None:
    """If the rows follow the times, up or down: the share of steps that do, and each row's rank.

    A row with NaN takes the time of the row before it.
    """
    known = np.flatnonzero(~np.isnan(times))
    rank = np.unique(times[known], return_inverse=True)[1]
    steps = np.diff(rank)
    if len(known) < IN_ORDER * len(times) or not steps.any():
        return None
    rising = float((steps[steps != 0] > 0).mean())
    if (order := max(rising, 1 - rising)) < IN_ORDER:
        return None
    before = (np.searchsorted(known, np.arange(len(times)), side="right") - 1).clip(0)
    return order, rank[before]


def fill_missing_keys(X: Any, keyword: str, given: Any) -> Any:
    """The argument "groups" or "time" with a value for every row, and a warning if it lacked any.

    Where no rule applies, it comes back as it was given, for its reader to refuse.
    """
    if given is None:
        return None
    series = read_keys(X, given, keyword)
    is_missing = series.find_missing()
    if not is_missing.any() or is_missing.all():
        return given
    if keyword == "groups":
        filled, rule = number_keys(series).astype(np.int64), "is a group of its own"
    else:
        column = Column.learn(keyword, series, False, None)
        is_time = column.kind not in ("category", "ignored")
        if not (followed := is_time and follow_time(column.encode(series))):
            return given
        filled, rule = followed[1], "takes the time of the row before it, as the rows are in order"
    warnings.warn(
        f"{keyword} has a missing value in {is_missing.sum():,} of its rows. Each {rule}.",
        stacklevel=2,
    )
    return filled
