"""The partitions of X, each with its rows of y, the weights and the keys.

Rows are matched by position, as in a local fit, wherever each collection is cut.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr._expr import are_co_aligned

from sapwood._data.groups import drop_column, read_keys
from sapwood._data.schema.frames import Frame, open_frame
from sapwood._util.arrays import is_dask, issparse

from . import Partitioned, is_spread
from .order import check_same_index, check_same_shuffles
from .tasks import Parcel, call, explained, shared


@dataclass(frozen=True)
class Part:
    """Some rows in a run, as the user gave them. It is never empty."""

    #: The position of its first row in the table.
    start: int
    size: int
    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    time: Any = None

    @cached_property
    def frame(self) -> Frame:
        """X, without the column that `groups` may name."""
        if issparse(self.X):
            raise ValueError("X has sparse partitions. On a cluster they must be dense.")
        if not isinstance(self.groups, str):
            return open_frame(self.X)
        read_keys(self.X, self.groups, "groups")  # Refuses a name that X lacks.
        return open_frame(drop_column(self.X, self.groups))


class Table:
    def __init__(self, X: Any, y: Any, **others: Any) -> None:
        """`others` are fields of `Part`. Any but X may be in memory, or one value for all rows."""
        given = {"X": X, "y": y, **others}
        spread = _partition({name: value for name, value in given.items() if is_spread(value)})
        in_memory = [name for name, value in given.items() if _has_rows(value)]
        if is_dask(X):
            graphs = {name: own.partitions[0].dask for name, own in spread.items()}
            check_same_shuffles(graphs | {name: {} for name in in_memory})
        self._bounds = [0, *accumulate(size for size in spread["X"].sizes if size)]
        self.n_rows = self._bounds[-1]
        if not self.n_rows:
            raise ValueError("X has no rows in any of its partitions.")
        self._constants = {}
        for name, value in given.items():
            if name in spread:
                n_rows = sum(spread[name].sizes)
            elif name in in_memory:
                n_rows, spread[name] = len(value), self._divide(value)
            else:
                self._constants[name] = value
                continue
            if n_rows != self.n_rows:
                raise ValueError(f"X has {self.n_rows} rows, but {name} has {n_rows}.")
        cuts = {name: self._cut(partitioned) for name, partitioned in spread.items()}
        self._sources = [
            dict(zip(cuts, own, strict=True)) for own in zip(*cuts.values(), strict=True)
        ]

    def map(self, function: Callable[..., Any], name: str, *arguments: Any) -> list[Any]:
        """For each part, a delayed parcel of `function(part, *arguments)`. Each is read anew."""
        run = shared(partial(_run, function, self._constants))
        return [
            call(run, start, stop - start, sources, *arguments, name=name)
            for (start, stop), sources in zip(pairwise(self._bounds), self._sources, strict=True)
        ]

    def _divide(self, value: Any) -> Partitioned:
        pieces = [_rows(value, start, stop) for start, stop in pairwise(self._bounds)]
        partitions = [dask.delayed(piece, traverse=False) for piece in pieces]
        return Partitioned(partitions, list(map(len, pieces)))

    def _cut(self, given: Partitioned) -> list[list[list[Any]]]:
        """For each part, the partitions that hold its rows, each with its size and those rows."""
        starts, cuts = [0, *accumulate(given.sizes)], []
        for start, stop in pairwise(self._bounds):
            held = range(bisect(starts, start) - 1, bisect(starts, stop - 1))
            cuts.append(
                [
                    [given.partitions[i], size, max(start - starts[i], 0), stop - starts[i]]
                    for i in held
                    if (size := given.sizes[i])
                ]
            )
        return cuts


def _has_rows(value: Any) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str) and not is_spread(value)


def in_whole_rows(X: Any) -> Any:
    """A Dask collection whose partitions have all its columns."""
    if isinstance(X, da.Array) and max(X.numblocks[1:], default=1) > 1:
        return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    return X


def _partition(given: dict[str, Any]) -> dict[str, Partitioned]:
    found, together = {}, _optimise_together(given)
    for name, value in given.items():
        if not is_dask(value):
            found[name] = value.partitions, value.sizes
        elif isinstance(value, da.Array) and value.ndim:
            partitions = list(in_whole_rows(value).to_delayed(optimize_graph=False).flat)
            is_known = not np.isnan(value.shape[0])
            found[name] = partitions, list(value.chunks[0]) if is_known else None
        elif isinstance(value, dd.DataFrame | dd.Series):
            found[name] = together.get(name) or value.to_delayed(), None
        else:
            kind = type(value).__name__
            raise TypeError(f"{name} is a Dask {kind}. Pass a Dask data frame, series or array.")
    count = dask.delayed(_count)
    asked = {name: list(map(count, parts)) for name, (parts, sizes) in found.items() if not sizes}
    (counted,) = dask.compute(asked, optimize_graph=False)
    return {
        name: Partitioned(parts, sizes or counted[name]) for name, (parts, sizes) in found.items()
    }


def _optimise_together(given: dict[str, Any]) -> dict[str, list[Any]]:
    """The partitions of X, and of the arguments that come from the same data frame.

    Dask's optimiser merges partitions, which changes the order of a join and the rows that
    `random_split` draws. So it must run, as it does for the user, and once for all of them.
    """
    frames = {k: v for k, v in given.items() if isinstance(v, dd.DataFrame | dd.Series)}
    if "X" not in frames:
        return {}
    X = frames.pop("X")
    others = {name: frame for name, frame in frames.items() if _have_one_source(X, frame)}
    bundles = X.map_partitions(
        _bundle, *others.values(), meta=X._meta, enforce_metadata=False, align_dataframes=False
    ).to_delayed()
    return {name: [bundle[i] for bundle in bundles] for i, name in enumerate(["X", *others])}


def _have_one_source(first: Any, second: Any) -> bool:
    """Dask takes two reads of one file for aligned, though it may merge their partitions unlike."""
    one, other = ({e._name for e in f.expr.walk() if not e.dependencies()} for f in (first, second))
    return one == other and bool(are_co_aligned(first.expr, second.expr))


def _bundle(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _run(
    function: Callable[..., Any],
    constants: dict[str, Any],
    start: int,
    size: int,
    sources: dict[str, list[list[Any]]],
    *arguments: Any,
) -> Parcel[Any]:
    fields = {name: _join(name, cuts) for name, cuts in sources.items()}
    last = start + size - 1
    with explained(f"That is in the partition of rows {start} to {last}, counted from its first."):
        check_same_index(fields)
        return Parcel(function(Part(start, size, **fields, **constants), *arguments))


def _join(name: str, cuts: list[list[Any]]) -> Any:
    pieces = []
    for partition, size, start, stop in cuts:
        if (found := _count(partition)) != size:
            raise ValueError(
                f"A partition of {name} had {size} rows, and has {found} when it is read again. "
                "Fix the seed of what draws its rows, or persist() it."
            )
        is_whole = start == 0 and stop >= size
        pieces.append(partition if is_whole else _rows(partition, start, stop))
    if len(pieces) == 1:
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        return pd.concat(pieces)
    return (np.ma if any(map(np.ma.is_masked, pieces)) else np).concatenate(pieces)


def _count(partition: Any) -> int:
    return int(partition.shape[0]) if hasattr(partition, "shape") else len(partition)


def _rows(value: Any, start: int, stop: int) -> Any:
    return getattr(value, "iloc", value)[start:stop]
