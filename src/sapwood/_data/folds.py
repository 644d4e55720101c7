"""Random parts of the rows in which each class has its share."""

from __future__ import annotations

import numpy as np

from sapwood._util.arrays import Ints

from .rows import Rows
from .targets import Target

N_FOLDS = 5


def deal(shuffled: Ints, strata: Ints, parts: Ints) -> Ints:
    """Each row's part, or -1 if it is not among `shuffled`.

    The rows line up by stratum, and take `parts` in turn. That works for a class of any size.
    """
    dealt = np.full(len(strata), -1, np.int64)
    dealt[shuffled[np.argsort(strata[shuffled], kind="stable")]] = parts
    return dealt


def deal_folds(rows: Rows, target: Target, seed: int) -> Ints:
    """Each row's fold for cross-validation; -1 for weight 0."""
    shuffled, strata = _shuffle(rows, target, seed)
    return deal(shuffled, strata, np.arange(len(shuffled)) % N_FOLDS)


def hold_out(rows: Rows, target: Target, share: float, seed: int) -> Ints:
    """The rows to validate on, in ascending order. Each class keeps a row to train on."""
    shuffled, strata = _shuffle(rows, target, seed)
    held = np.diff(np.floor(np.arange(len(shuffled) + 1) * share + 0.5)).astype(np.int64)
    sizes = np.unique(strata[shuffled], return_counts=True)[1]
    first = np.cumsum(sizes) - sizes
    held[first[np.add.reduceat(held, first) == sizes]] = 0
    return np.flatnonzero(deal(shuffled, strata, held) == 1)


def _shuffle(rows: Rows, target: Target, seed: int) -> tuple[Ints, Ints]:
    """The rows that have weight, in random order; and each row's class in the first output."""
    strata = rows.y[:, 0] if target.classes else np.zeros(len(rows.y), np.int64)
    return np.random.default_rng(seed).permutation(np.flatnonzero(rows.weight)), strata
