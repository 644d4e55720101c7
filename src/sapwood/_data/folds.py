"""Which rows are held out: random ones, whole groups, or those that come later."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._util.arrays import Ints

from .rows import Rows
from .targets import Target

#: The rows to train on, and those to score.
Fold = tuple[Ints, Ints]

N_FOLDS = 5
#: Folds in time score this last share of the rows. Five of them then train on 76% of the rows on
#: average, near the 80% of five random folds.
LATER_SHARE = 0.4


def deal(shuffled: Ints, strata: Ints, parts: Ints) -> Ints:
    """Each row's part, or -1 if it is not among `shuffled`.

    The rows line up by stratum, and take `parts` in turn. That works for a class of any size.
    """
    dealt = np.full(len(strata), -1, np.int64)
    dealt[shuffled[np.argsort(strata[shuffled], kind="stable")]] = parts
    return dealt


def stratify_groups(strata: Ints, groups: NDArray[np.integer[Any]]) -> Ints:
    """A stratum for each group: the rarest that its rows have, numbered from the rarest up."""
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(rarest, groups, rarity[strata])
    return rarest


def later_folds(time: NDArray[Any], n_folds: int, share: float = LATER_SHARE) -> list[Fold]:
    """The last `share` of the rows in up to `n_folds` blocks, each scored after all before it.

    Rows of one time stay together, so few distinct times give fewer folds, and one time none.
    """
    times, counts = np.unique(time, return_counts=True)
    if len(times) < 2:
        return []
    before = np.cumsum(counts) - counts
    wanted = len(time) * (1 - share * np.arange(n_folds, 0, -1) / n_folds)
    nearest = np.searchsorted(before + counts / 2, wanted).clip(1, len(times) - 1)
    rank = np.searchsorted(times, time)
    return [
        (np.flatnonzero(rank < start), np.flatnonzero((start <= rank) & (rank < end)))
        for start, end in pairwise([*np.unique(nearest), len(times)])
    ]


def require_parts(keys: NDArray[Any], in_time: bool) -> None:
    """Refuse groups or times that leave nothing to hold out."""
    if (keys == keys[0]).all():
        raise ValueError(
            "All rows have the same time, so none is later. Check time."
            if in_time
            else "All rows are in one group, so none can be held out. Check groups."
        )


def cross_validation_folds(rows: Rows, target: Target, seed: int) -> list[Fold]:
    """The folds of the rows that have weight; none for a single row."""
    present = np.flatnonzero(rows.weight)
    if rows.groups is not None:
        require_parts(rows.groups[present], in_time=rows.time is not None)
    if rows.time is not None:
        return [(present[a], present[b]) for a, b in later_folds(rows.time[present], N_FOLDS)]
    unit, shuffled, strata = _shuffle(rows, target, seed)
    fold = deal(shuffled, strata, np.arange(len(shuffled)) % N_FOLDS)[unit[present]]
    numbers = range(fold.max() + 1) if fold.any() else ()
    return [(present[fold != number], present[fold == number]) for number in numbers]


def hold_out(rows: Rows, target: Target, share: float, seed: int) -> Ints:
    """The rows to validate on, in ascending order: the latest, if the rows have times. Otherwise
    each class keeps a row to train on."""
    present = np.flatnonzero(rows.weight)
    if rows.groups is not None:
        require_parts(rows.groups[present], in_time=rows.time is not None)
    if rows.time is not None:
        return present[later_folds(rows.time[present], 1, share)[0][1]]
    unit, shuffled, strata = _shuffle(rows, target, seed)
    held = np.diff(np.floor(np.arange(len(shuffled) + 1) * share + 0.5)).astype(np.int64)
    sizes = np.unique(strata[shuffled], return_counts=True)[1]
    first = np.cumsum(sizes) - sizes
    held[first[np.add.reduceat(held, first) == sizes]] = 0
    return present[np.flatnonzero(deal(shuffled, strata, held)[unit[present]] == 1)]


def _shuffle(rows: Rows, target: Target, seed: int) -> tuple[NDArray[Any], Ints, Ints]:
    """What is dealt is a unit: a row or a group. This gives each row's unit, the units that have
    weight in random order, and each unit's stratum, by the classes of the first output."""
    strata = rows.y[:, 0] if target.classes else np.zeros(len(rows.y), np.int64)
    present, random = np.flatnonzero(rows.weight), np.random.default_rng(seed)
    if rows.groups is None:
        return np.arange(len(strata)), random.permutation(present), strata
    groups = rows.groups[present]
    shuffled = random.permutation(np.unique(groups).astype(np.int64))
    return rows.groups, shuffled, stratify_groups(strata[present], groups)
