"""From a forest's parameters, weights and groups to the rows and weights of each tree.

A row's weight is spent once: on how often it is drawn, as far as the draw can take it, and for
the rest in the criterion.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.sampling import draw_fractions
from sapwood._data.groups import renumber
from sapwood._data.rows import Rows
from sapwood._data.sampling import TURNS, Counts, Sampling
from sapwood._data.targets import Target, bound_weights, read_weights
from sapwood._util.arrays import Floats

#: Sets the random numbers that thin a bag apart from those that drew it.
_THINNING_STREAM = 1 << 62


@dataclass(frozen=True)
class Bagging:
    sampling: Sampling
    #: By row: what one draw of it weighs in the criterion and in a leaf.
    weight: Floats
    #: Whether the classes are then made to weigh the same in each tree.
    balanced: bool = False
    #: By row: the chance that a tree uses it when its group is in the bag. None if that is sure.
    chance: Floats | None = None

    def weigh(self, rows: Rows) -> Rows:
        """The rows to build the trees on."""
        return replace(rows, weight=self.weight)

    def draw(self, seed: int) -> Counts:
        """How often the tree of this seed takes each row."""
        counts = self.sampling.draw(seed)
        if self.chance is not None:
            present = self.weight > 0
            luck = draw_fractions(seed + _THINNING_STREAM, int(present.sum()))
            counts[present] *= luck < self.chance[present]
        return counts


def plan_bagging(forest: Any, rows: Rows, target: Target, sample_weight: Any) -> Bagging:
    """`rows` carry the class weights already. `sample_weight` is as `fit` was given it."""
    sampling = plan_sampling(rows, target, forest.bootstrap, forest.max_samples)
    balanced = getattr(forest, "class_weight", None) == "balanced_subsample"
    if not balanced and rows.weight.min() == rows.weight.max():
        return Bagging(sampling, rows.weight)
    present = rows.weight > 0
    weight = (read_weights(sample_weight, len(present)) if balanced else rows.weight)[present]
    weight = _coarsen(weight / weight.max())
    if sampling.takes_all or weight.min() == 1:
        return Bagging(sampling, rows.weight, balanced)

    unit = sampling.group[present] if sampling.group.size else np.flatnonzero(present)
    size = np.bincount(unit, minlength=sampling.n_units)
    mean = np.bincount(unit, weight, sampling.n_units) / np.maximum(size, 1)
    n_draws, (odds, rate, rest) = sampling.n_draws, np.zeros((3, sampling.n_units))
    stratum = sampling.stratum if sampling.stratum.size else np.zeros(sampling.n_units, np.int32)
    for number in range(stratum.max() + 1):
        units = np.flatnonzero(stratum == number)
        odds[units] = _coarsen(mean[units] / mean[units].max())
        rate[units] = odds[units] * (n_draws / odds[units].sum())
        if not sampling.replace:
            # To draw from the units that do not sit out is to draw that much more of them all.
            rest[units] = _excess(odds[units], min(n_draws * TURNS // (TURNS - 1), len(units)))
        else:
            rest[units] = mean[units].mean() if stratum.max() else 1.0
    if odds[size > 0].min() < 1:
        sampling = replace(sampling, odds=odds)

    weights, chance = np.zeros(len(present)), None
    weights[present] = rest[unit]
    if sampling.group.size:
        # A group's rows are all drawn as often, so its lighter ones are passed over at times.
        relative, chance = weight / mean[unit], np.zeros(len(present))
        chance[present] = _chances(relative * rate[unit], unit)
        weights[present] *= relative / chance[present]
    return Bagging(sampling, bound_weights(weights), balanced, chance)


def plan_sampling(rows: Rows, target: Target, bootstrap: Any, max_samples: Any) -> Sampling:
    """How many units are drawn, and from which strata, with equal odds for all."""
    present = rows.weight > 0
    stratum, group = present.astype(np.int32) - 1, np.empty(0, np.int32)
    if bootstrap == "balanced":
        if len(target.classes) != 1:
            raise ValueError("bootstrap='balanced' needs a classifier with one output.")
        stratum[present] = np.unique(rows.y[present, 0], return_inverse=True)[1]
    if rows.groups is not None and (bootstrap or max_samples is not None):
        group = np.full(len(present), -1, np.int32)
        group[present] = renumber(rows.groups[present])
        stratum = _stratify_groups(group, stratum)
    sizes = np.bincount(stratum[stratum >= 0]) if stratum.any() else np.array([len(stratum)])
    n_draws = smallest = int(sizes.min())
    if isinstance(max_samples, Integral):
        wanted = int(max_samples) * int(sizes.sum()) // int(present.sum())
        n_draws = max(wanted // len(sizes), 1)
    elif max_samples is not None:
        n_draws = max(int(max_samples * smallest), 1)
    if bootstrap == "balanced":
        n_draws = min(n_draws, smallest)  # More would leave the smallest class no rows out.
    if n_draws > (2**32 - 1 if bootstrap else smallest):
        raise ValueError(
            f"max_samples={max_samples!r} asks for {n_draws} of {smallest} "
            f"{'groups' if group.size else 'rows'}, which is more than bootstrap={bootstrap!r} "
            "can draw."
        )
    stratum = stratum if stratum.any() else stratum[:0]
    return Sampling(len(present), n_draws, bool(bootstrap), stratum, group)


def _stratify_groups(group: NDArray[np.int32], stratum: NDArray[np.int32]) -> NDArray[np.int32]:
    """The stratum of each group, from those of its rows."""
    if group.max() == 0:
        raise ValueError("groups puts all rows in one group, so a tree could leave none out.")
    present, shared = group >= 0, np.zeros(group.max() + 1, np.int32)
    shared[group[present]] = stratum[present]
    mixed = np.isin(group, group[present & (shared[group] != stratum)])
    if mixed.any():
        raise ValueError(
            "bootstrap='balanced' draws groups and spans of time class by class, but that of row "
            f"{mixed.argmax()} holds several classes. Use class_weight='balanced' instead."
        )
    return shared


def _coarsen(shares: Floats) -> Floats:
    """Round to 8 bits, so that odds are small to store and the same for weights of any scale.

    The point at which they round up is one that no simple ratio lies on.
    """
    fraction, exponent = np.frexp(shares)
    rounded: Floats = np.ldexp(np.floor(fraction * 256 + 0.49999871) / 256, exponent)
    return rounded


def _excess(odds: Floats, n_draws: int) -> Floats:
    """Without replacement a unit is drawn once at most: the weight that makes up for that.

    The heaviest units are sure to be drawn, and the others share the draws that remain.
    """
    falling = np.sort(odds)[::-1]
    rate = (n_draws - np.arange(n_draws)) / np.cumsum(falling[::-1])[::-1][:n_draws]
    return np.maximum(odds * rate[np.argmax(falling[:n_draws] * rate <= 1)], 1.0)  # type: ignore[no-any-return]


def _chances(rate: Floats, group: NDArray[Any]) -> Floats:
    """Each row's chance to be in a bag that draws it `rate` times on average, over the best chance
    in its group."""
    chance, best = -np.expm1(-rate), np.zeros(group.max() + 1)
    np.maximum.at(best, group, chance)
    return chance / best[group]  # type: ignore[no-any-return]
