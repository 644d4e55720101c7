"""Tables that are spread over a Dask cluster, and never gather on the client or the scheduler.

A `table` lines up the partitions of X, y and the weights. Its `survey` learns one schema from all
of them. Their rows are then encoded as `pieces`, which come together on one worker if `memory`
allows, and are otherwise dealt into random `samples`. `forest` and `tuned` grow trees on those.

Dask is optional, so only this module may be imported before a table turns out to be on it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sapwood._util.arrays import is_dask


@dataclass(frozen=True)
class Partitioned:
    """Delayed partitions of any library, with the number of rows in each."""

    partitions: list[Any]
    sizes: list[int]


def is_spread(X: Any) -> bool:
    return is_dask(X) or isinstance(X, Partitioned)
