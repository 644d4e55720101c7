"""The `time` of a fit: the order in which rows came, for a model that will meet later ones."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._util.arrays import Ints

from .groups import Groups, read_keys, renumber
from .schema import Column
from .schema.series import Labels
from .schema.text import as_date, read_all

#: A forest draws whole blocks of time. With this many, a row out of bag is on average 1% of the
#: table away from the rows that its trees saw, and every tree still sees all parts of the span.
N_BLOCKS = 25


def read_time(X: Any, time: Any) -> Ints | None:
    """Each row's rank among the distinct times. `time` holds dates or numbers, or names the column
    of X that does. The caller checks the length."""
    if time is None:
        return None
    series = read_keys(X, time, "time")
    if (is_missing := series.find_missing()).any():
        raise ValueError(
            f"time has a missing value in {is_missing.sum()} of its rows, first in row "
            f"{is_missing.argmax()}. Give each such row a time, or leave it out."
        )
    if isinstance(series, Labels):
        cells = series.counts(None)
        if any(isinstance(cell, str) for cell in cells) and not read_all(cells, as_date):
            raise ValueError(
                "time must hold dates or numbers, but it has text such as "
                f"{next(cell for cell in cells if isinstance(cell, str))!r}. Convert it."
            )
        series = Labels(series.codes, series.cells)  # Dates stay dates, even as categories.
    values = Column.learn("time", series, False, None).encode(series)
    return np.unique(values, return_inverse=True)[1]


def time_blocks(time: NDArray[Any]) -> Groups:
    """Groups of about equal size that are each a span of time. Rows of one time stay together."""
    _, rank, counts = np.unique(time, return_inverse=True, return_counts=True)
    before = np.cumsum(counts) - counts
    block = np.arange(len(counts)) if len(counts) <= N_BLOCKS else before * N_BLOCKS // len(time)
    return renumber(block[rank])


def refuse_both(groups: Any, time: Any) -> None:
    if groups is not None and time is not None:
        raise ValueError(
            "Give groups or time, not both: groups if the model will meet new groups, and time if "
            "it will meet later rows."
        )
