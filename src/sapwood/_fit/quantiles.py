"""Fitting a forest's quantiles to its out-of-bag rows.

Leaves of one row make intervals too narrow where few columns leave all trees the same neighbours,
and many columns can make them too wide. So the out-of-bag rows choose how many rows a neighbourhood
needs, by the pinball loss. They then calibrate the levels: if 5% of their targets lie under what
the neighbours call the level 0.08, that is the level to look up for q = 0.05.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sapwood._core.data.sampling import draw_fractions
from sapwood._core.explain.quantiles import Visits
from sapwood._core.model.cells import MatrixView
from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._data.sampling import Bags
from sapwood._explain.quantiles import Index, Store, find_neighbours, index_targets, look_up
from sapwood._util.threads import even_slices, map_threads

from .backends import grow_forest
from .bagging import Bagging, plan_sampling

if TYPE_CHECKING:
    from sapwood._core.util.stop import Stop
    from sapwood._data.rows import Rows
    from sapwood._model.model import Model, Tree
    from sapwood._util.arrays import Floats, Ints

    from .growth import TreeBuilder
    from .inputs import Training

#: This many rows measure the coverage of a 90% interval to 0.4 points.
ROWS_TO_CALIBRATE = 6000
#: Sizes are compared on the same rows, so fewer will do.
ROWS_TO_CHOOSE = 1000
JUDGED_LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
N_LEVELS = 201
#: Ties may move a level by this share of itself: 0.05 to 0.07 at most.
TIE_ROOM = 0.4
STAND_IN_SHARE, MOST_STAND_INS = 0.7, 100


class StandIns(NamedTuple):
    """Trees like a forest's own, which leave some rows out. They serve only to fit quantiles."""

    trees: tuple[Tree, ...]
    bags: Bags


def grow_stand_ins(
    builder: TreeBuilder, training: Training, n_trees: int, seed: int, n_jobs: int | None
) -> StandIns:
    """For a forest whose trees all take every row."""
    sampling = plan_sampling(training.rows, training.target, False, STAND_IN_SHARE)
    seeds = [seed + 1 + i for i in range(min(n_trees, MOST_STAND_INS))]
    trees = grow_forest(builder, seeds, Bagging(sampling, training.rows.weight), n_jobs, False)
    return StandIns(tuple(trees), Bags(sampling, tuple(seeds)))


def fit_quantiles(
    model: Model,
    rows: Rows,
    bagging: Bagging,
    bags: Bags,
    n_threads: int,
    n_trees: int | None = None,
    stand_ins: StandIns | None = None,
) -> Store:
    """The store of the first `n_trees` trees, or of all. `rows` have their full weights."""
    model, grown_on = replace(model, trees=model.trees[:n_trees]), bagging.weigh(rows)
    if stand_ins:
        judged, judged_bags = replace(model, trees=stand_ins.trees), stand_ins.bags
    else:
        judged, judged_bags = model, bags
    index = index_targets(judged, grown_on, judged_bags.draw, n_threads)
    held = _hold_out(judged, rows, judged_bags, n_threads)
    least = _choose_size(index, held.take(slice(ROWS_TO_CHOOSE)), n_threads)
    store = index.compact_store(least)
    levels = _calibrate(store, held, n_threads) if len(held.y) else store["levels"]
    if stand_ins:
        del index, store
        # The levels hold for neighbours that differ from tree to tree as those of the stand-ins do.
        alike = Bags(judged_bags.sampling, bags.seeds)
        store = index_targets(model, grown_on, alike.draw, n_threads).compact_store(least)
    return store | {"levels": levels}


class _Held(NamedTuple):
    """Out-of-bag rows, in random order."""

    #: Rows by leaves, of the trees that left the row out.
    reach: csr_array
    y: Floats
    weight: Floats

    def take(self, part: slice | Ints) -> _Held:
        return _Held(self.reach[part], self.y[part], self.weight[part])


def _hold_out(model: Model, rows: Rows, bags: Bags, n_threads: int) -> _Held:
    present = np.flatnonzero(rows.weight)
    # Priority sampling: the rows that weigh most are sure to be among those chosen.
    weight = rows.weight[present] / rows.weight.max()
    priority = weight / (1 - draw_fractions(1, len(present)))
    order = np.argsort(-priority, kind="stable")
    if len(order) > ROWS_TO_CALIBRATE:
        weight = np.maximum(weight, priority[order[ROWS_TO_CALIBRATE]])
    order = np.sort(order[:ROWS_TO_CALIBRATE])
    order = order[np.argsort(draw_fractions(2, len(order)))]
    chosen, matrix = present[order], MatrixView(rows.matrix)
    first_leaf = np.cumsum([0, *(len(tree.leaf_weight) for tree in model.trees)])

    def visit(i: int, stop: Stop) -> tuple[Ints, Ints, Floats]:
        unseen = np.flatnonzero(bags.draw(i)[chosen] == 0)
        visits, view = (
            Visits(len(unseen)),
            TreeView(model.trees[i], model.target.width, model.missing),
        )
        visits.add(Walker(matrix, stop), view, chosen[unseen])
        row, leaf, share = visits.arrays()
        return unseen[row], leaf + first_leaf[i], share

    per_tree = map_threads(visit, range(len(model.trees)), n_threads)
    row, leaf, share = map(np.concatenate, zip(*per_tree, strict=True))
    reach = csr_array((share, (row, leaf)), (len(chosen), first_leaf[-1]))
    return _Held(reach, rows.y[chosen], weight[order]).take(np.flatnonzero(np.diff(reach.indptr)))


def _choose_size(index: Index, held: _Held, n_threads: int) -> int:
    """Double the least size of a neighbourhood until the loss has failed twice to fall.

    Of the sizes that several outputs want, the largest is taken: levels can narrow any interval,
    but can widen one only as far as the neighbours reach.
    """
    best, best_loss, least = 1, np.full(held.y.shape[1], np.inf), 1
    n_entries = max(int(sizes.sum()) for sizes in index.leaf_sizes)
    while len(held.y) and least < 2 * n_entries and least <= 4 * best:
        store = index.store(least)
        store["levels"] = _calibrate(store, held, n_threads)
        loss = _pinball(store, held, n_threads)
        if (loss < best_loss).any():
            best, best_loss = least, np.minimum(loss, best_loss)
        least *= 2
    return best


def _calibrate(store: Store, held: _Held, n_threads: int) -> Floats:
    """The store's levels.

    A target that ties with a bound is inside the interval, so for whole numbers the bounds can move
    inwards. Where ties are very many, that would rob a quantile of its meaning. So they move only
    a little past where they would be with each target at a random place among its ties.
    """
    q, levels = np.linspace(0, 1, N_LEVELS), []
    inwards = q + TIE_ROOM * np.sign(0.5 - q) * np.minimum(np.minimum(q, 1 - q), abs(0.5 - q))
    among_ties, share = draw_fractions(3, len(held.y)), held.weight / held.weight.sum()
    for output in range(held.y.shape[1]):
        under, up_to = _find_levels(store, held, output, n_threads).T
        limit = _level_at(inwards, under + among_ties * (up_to - under), share)
        lower = np.minimum(_level_at(q, up_to, share), limit)
        upper = np.maximum(_level_at(q, under, share), limit)
        levels.append(np.maximum.accumulate(np.select([q < 0.5, q > 0.5], [lower, upper], limit)))
    return np.array(levels)


def _level_at(q: Floats, own: Floats, share: Floats) -> Floats:
    """What a new row's own level is under with the chance q: the i-th of n has i / (n + 1)."""
    order, n = np.argsort(own, kind="stable"), 1 / np.square(share).sum()  # as if of one weight
    chance = (n * (np.cumsum(share[order]) - share[order] / 2) + 0.5) / (n + 1)
    return np.interp(q, np.r_[0, chance, 1], np.r_[0, own[order], 1]).clip(0, 1)


def _find_levels(store: Store, held: _Held, output: int, n_threads: int) -> Floats:
    """The shares of each row's neighbours that are under its own target, and that are up to it."""
    targets, y = store["targets"][output], held.y[:, output]
    bounds = np.c_[np.searchsorted(targets, y, "left"), np.searchsorted(targets, y, "right")]

    def find(part: slice, stop: Stop) -> Floats:
        neighbours = find_neighbours(store, held.reach[part])
        return neighbours.find_levels(store["ranks"][output], bounds[part], stop)

    return np.concatenate(map_threads(find, even_slices(len(y), n_threads), n_threads))


def _pinball(store: Store, held: _Held, n_threads: int) -> Floats:
    """For each output, the mean logarithm of the levels' losses, in which each counts the same."""

    def predict(part: slice, stop: Stop) -> Floats:
        return look_up(store, find_neighbours(store, held.reach[part]), JUDGED_LEVELS, stop)

    predicted = np.concatenate(map_threads(predict, even_slices(len(held.y), n_threads), n_threads))
    error = held.y[:, :, None] - predicted
    loss = np.average(error * (JUDGED_LEVELS - (error < 0)), axis=0, weights=held.weight)
    # A level without loss must not outweigh the others.
    loss = loss + 1e-3 * loss.mean(axis=1, keepdims=True) + np.finfo(float).tiny
    return np.asarray(np.log(loss).mean(axis=1))
