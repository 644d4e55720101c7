"""Signs that the rows of y, or of the weights or keys, are not in the order of X's.

Dask promises no order after a join or a shuffle, and plans one anew for each collection that is
computed, persisted or made an array. So `table.y.values` need not follow `table`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
from distributed import Future

from sapwood._util.warn import warn

#: In the names of the tasks that reorder a data frame. Those of arrays keep a known order.
_REORDERING = re.compile(r"(p2p|task|simple|disk)shuffle|hashjoinp2p|broadcastjoin")


def check_same_shuffles(graphs: Mapping[str, Mapping[Any, Any]]) -> None:
    """`graphs` has each argument's tasks. One that is in memory has none."""
    shuffles = {name: _find_shuffles(graph) for name, graph in graphs.items()}
    for name, own in shuffles.items():
        if own != shuffles["X"]:
            raise ValueError(
                f"X and {name} do not come from the same join, sort or shuffle, so Dask may give "
                "their rows in different orders. Pass both as columns of one Dask data frame, or "
                "persist() that frame before you take them from it."
            )


def _find_shuffles(graph: Mapping[Any, Any]) -> set[str]:
    keys = (key for key, task in graph.items() if not isinstance(task, Future))
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return set(filter(_REORDERING.search, names))


def check_same_index(arguments: Mapping[str, Any]) -> None:
    """An index that only counts may start anew in each partition, and so proves nothing."""
    indexes = {k: v.index for k, v in arguments.items() if isinstance(v, pd.DataFrame | pd.Series)}
    for name, index in indexes.items():
        if "X" not in indexes or index.equals(indexes["X"]):
            continue
        message = (
            f"X and {name} have different indexes, so their rows may be in different orders, as "
            "after from_pandas has sorted one. Rows are matched by position. Take both from one "
            f"Dask data frame or, if the order is right, pass {name} as an array."
        )
        if not (isinstance(index, pd.RangeIndex) or isinstance(indexes["X"], pd.RangeIndex)):
            raise ValueError(message)
        warn(message)
