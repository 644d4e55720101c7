"""The folds that every model is scored on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from sapwood._data.folds import N_FOLDS, Fold, deal, later_folds, require_parts, stratify_groups
from sapwood._data.times import time_blocks
from sapwood._util.arrays import Ints

REPEATS, REPEAT_UP_TO = 3, 2_000
#: One hold-out serves above so many rows, if this many are outside the commonest class.
HOLD_OUT, HOLD_OUT_ABOVE, HOLD_OUT_RARER = 0.25, 20_000, 1_000


@dataclass(frozen=True)
class Structure:
    """How the rows hang together: by `groups` or in `time`, each a number for every row."""

    groups: NDArray[Any] | None = None
    time: NDArray[Any] | None = None
    #: The column that it came from, if any.
    column: str | None = None

    def arguments(self, rows: Ints | slice = slice(None)) -> dict[str, NDArray[Any]]:
        """The keywords of `fit` for some rows."""
        both = {"groups": self.groups, "time": self.time}
        return {name: values[rows] for name, values in both.items() if values is not None}

    def clusters(self, rows: Ints) -> NDArray[Any]:
        """A number for each of the rows, such that those with different ones are independent."""
        if self.time is not None:
            return time_blocks(self.time[rows])
        return rows if self.groups is None else self.groups[rows]


@dataclass(frozen=True)
class Folds:
    #: "random", "groups", "time" or "given".
    kind: str
    parts: list[Fold]
    #: How they were made, in words.
    method: str
    structure: Structure

    @cached_property
    def held_out(self) -> Ints:
        """The rows that are scored, fold after fold."""
        return np.concatenate([test for _, test in self.parts])

    @cached_property
    def number(self) -> Ints:
        """The fold of each of `held_out`."""
        return np.repeat(np.arange(len(self.parts)), [len(test) for _, test in self.parts])

    @cached_property
    def clusters(self) -> Ints:
        """For each of `held_out`, its cluster, numbered from 0."""
        return np.unique(self.structure.clusters(self.held_out), return_inverse=True)[1]


def draw_folds(strata: Ints, cv: Any, structure: Structure, random: np.random.RandomState) -> Folds:
    """`cv` is a number of folds, a share to hold out, or None to suit the size of the table."""
    n, repeats = len(strata), 1
    if cv is None:
        rarer = n - np.bincount(strata).max() if strata.any() else n
        cv = HOLD_OUT if n > HOLD_OUT_ABOVE and rarer >= HOLD_OUT_RARER else min(N_FOLDS, n)
        repeats = REPEATS if N_FOLDS < n <= REPEAT_UP_TO else 1
    if not (2 <= int(cv) <= n if isinstance(cv, Integral) else 0 < cv < 1):
        raise ValueError(
            f"cv must be a number of folds from 2 to the {n} rows, a share to hold out between "
            f"0 and 1, or a splitter, not {cv!r}."
        )
    for keys in structure.arguments().values():
        require_parts(keys, in_time=structure.time is not None)
    if structure.time is not None:
        return _later_folds(structure.time, cv, structure)
    if structure.groups is None:
        return Folds("random", *_dealt_folds(np.arange(n), strata, cv, repeats, random), structure)
    by_group = stratify_groups(strata, structure.groups)
    parts, method = _dealt_folds(structure.groups, by_group, cv, repeats, random)
    name = f"each {structure.column!r}" if structure.column else "each group"
    return Folds("groups", parts, f"{method}, with the rows of {name} kept together", structure)


def _dealt_folds(
    unit: NDArray[Any], strata: Ints, cv: Any, repeats: int, random: np.random.RandomState
) -> tuple[list[Fold], str]:
    """Deal the units, which are rows or groups and each have a stratum; rows follow their unit."""
    n = len(strata)
    if isinstance(cv, Integral):
        tested = range(min(int(cv), n))
        seats = np.arange(n) % len(tested)
        repeats = repeats if len(tested) < n else 1
    else:
        tested, seats = range(1, 2), np.diff((np.arange(n + 1) * cv).astype(np.int64))
    parts = []
    for _ in range(repeats):
        seat = deal(np.argsort(random.permutation(n)), strata, seats)[unit]
        parts += [(np.flatnonzero(seat != k), np.flatnonzero(seat == k)) for k in tested]
    if len(parts) == 1:
        return parts, f"one hold-out of {len(parts[0][1]):,} rows"
    repeated = f", repeated {repeats} times" if repeats > 1 else ""
    return parts, f"{len(tested)}-fold cross-validation{repeated}"


def _later_folds(time: NDArray[Any], cv: Any, structure: Structure) -> Folds:
    parts = later_folds(time, int(cv)) if isinstance(cv, Integral) else later_folds(time, 1, cv)
    method = f"the last {sum(len(test) for _, test in parts):,} rows"
    method += f" by {structure.column!r}" if structure.column else " in time"
    how = f" in {len(parts)} blocks, each" if len(parts) > 1 else ","
    return Folds("time", parts, f"{method}{how} predicted from earlier rows", structure)


def read_folds(cv: Any, X: Any, y: NDArray[Any], structure: Structure) -> Folds:
    """The user's own folds. A splitter is given the groups."""
    rows = np.arange(len(y))
    # A splitter would count the columns of a dict as its rows.
    splits = check_cv(cv).split(rows if isinstance(X, Mapping) else X, y, structure.groups)
    parts = [(rows[train], rows[test]) for train, test in splits]
    for k, (train, test) in enumerate(parts):
        if len(shared := np.intersect1d(train, test)):
            raise ValueError(f"Fold {k} of cv both trains on row {shared[0]} and scores it.")
        if not (len(train) and len(test)):
            continue
        groups, time = structure.groups, structure.time
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                f"Fold {k} of cv scores a group that it trains on. Leave out cv, or give a "
                "splitter such as GroupKFold."
            )
        if time is not None and time[test].min() < time[train].max():
            raise ValueError(
                f"Fold {k} of cv trains on rows later than some that it scores. Leave out cv, or "
                "sort the rows and give a splitter such as TimeSeriesSplit."
            )
    method = "the given split" if len(parts) == 1 else f"the {len(parts)} given folds"
    return Folds("given", parts, method, structure)
