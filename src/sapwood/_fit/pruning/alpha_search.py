"""Choosing the cost-complexity alpha on held-out rows, which go down each tree only once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from sapwood._core.model.cells import MatrixView
from sapwood._core.model.walk import Walker
from sapwood._core.prune.alphas import TreeSequence
from sapwood._core.util.stop import Stop
from sapwood._data.folds import Fold, cross_validation_folds
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.model import Model
from sapwood._model.nodes import Nodes, expand
from sapwood._util.arrays import Floats, Ints
from sapwood._util.threads import even_slices, map_threads

from .context import pruning_loss
from .impurity import TIE, collapse_alphas, collapse_steps, leaf_counts, pruning_path

GRID_SIZE = 16
#: The out-of-bag search holds a prediction per row and alpha. Past this many numbers (128 MB) it
#: scores a fixed random part of the rows.
MAX_OOB_NUMBERS = 1 << 24


def choose_alpha_cv(
    nodes: Nodes,
    rows: Rows,
    target: Target,
    missing: str,
    grow: Callable[[Ints, Stop], Nodes],
    rule: str,
    random_state: int,
    n_threads: int,
    metric: str,
) -> tuple[float, Bunch]:
    """The alpha on the path of `nodes` that cross-validation picks, and the curve behind it.

    "cv" takes the least loss; "1se" the smallest tree within a standard error of that. `grow` fits
    an unpruned tree on the given rows. As in CART, each step of the path is tried on the folds at
    the geometric mean of its range of alphas.
    """
    alphas, _ = pruning_path(nodes)
    trials = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    weight = rows.weight / rows.weight.max()
    matrix, loss = MatrixView(rows.matrix), pruning_loss(rows, target, metric)
    folds = cross_validation_folds(rows, target, random_state)
    # Squared errors are squared again for their spread, which only a loss near 1 always survives.
    root = nodes.values.take(np.zeros(1, np.int64)).table()
    at_root = loss.of(np.broadcast_to(root, (len(weight), *root.shape)))[:, 0]
    unit = float(np.ldexp(1.0, np.frexp(np.average(at_root, weights=weight))[1]))

    def score(fold: Fold, stop: Stop) -> Floats:
        tree = grow(fold[0], stop)
        steps = _leaf_steps(tree, trials)
        sequence = TreeSequence(Walker(matrix, stop), tree.view(missing), steps, len(trials))
        return sequence.sum_losses(fold[1], loss, weight, unit)

    if not folds:  # a single row
        mean = error = np.full(1, np.nan)
        chosen = 0
    else:
        sums = np.sum(map_threads(score, folds, n_threads), axis=0)
        scored = weight[np.concatenate([test for _, test in folds])]
        mean, mean_square = np.maximum(sums, 0) / scored.sum()
        error = np.sqrt(np.maximum(mean_square - mean**2, 0) * np.sum(scored**2)) / scored.sum()
        mean, error = mean * unit, error * unit
        chosen = _last_within(mean, 0.0)
        if rule == "1se":
            chosen = _last_within(mean, error[chosen])
    n_leaves = leaf_counts(nodes, alphas)
    curve = Bunch(alphas=alphas, mean_loss=mean, std_error=error, n_leaves=n_leaves)
    return float(alphas[chosen]), curve


def _leaf_steps(nodes: Nodes, alphas: Floats) -> Ints:
    """The first of the alphas at which each node is a leaf, or their number if it never is."""
    steps = collapse_steps(nodes, alphas)
    steps[1:][steps[1:] == steps[nodes.parent[1:]]] = len(alphas)
    return steps


def _last_within(losses: Floats, margin: float) -> int:
    """The smallest tree whose loss is within `margin` of the least."""
    return int(np.flatnonzero(losses <= (losses.min() + margin) * (1 + TIE))[-1])


def choose_alpha_oob(
    model: Model, rows: Rows, draw: Callable[[int], NDArray[np.uint32]], n_threads: int, metric: str
) -> float:
    """The alpha, of a grid from 0, that gives the whole forest the least out-of-bag loss.

    `draw(i)` is how often each row was drawn for tree i. Each row adds up its trees in their
    order, so the number of threads changes nothing.
    """
    alphas = alpha_grid(model)
    scored = np.flatnonzero(rows.weight)
    limit = max(MAX_OOB_NUMBERS // (len(alphas) * model.target.width), 1000)
    if len(scored) > limit:
        scored = np.sort(np.random.default_rng(0).choice(scored, limit, replace=False))
    if len(scored) < len(rows.weight):
        rows = rows.take(scored)
    matrix = MatrixView(rows.matrix)
    totals = np.zeros((len(scored), len(alphas), model.target.width))
    n_trees = np.zeros(len(scored))

    def prepare(number: int, _: Stop) -> _Member:
        nodes = expand(model.trees[number], model.target)
        return nodes, _leaf_steps(nodes, alphas), np.flatnonzero(draw(number)[scored] == 0)

    for start in range(0, len(model.trees), n_threads):
        batch = map_threads(prepare, range(len(model.trees))[start : start + n_threads], n_threads)
        add = partial(_add_predictions, batch, model.missing, matrix, totals)
        map_threads(add, even_slices(len(scored), n_threads), n_threads)
        for _, _, out_of_bag in batch:
            n_trees[out_of_bag] += 1
    if not n_trees.any():
        return 0.0
    totals /= np.maximum(n_trees, 1)[:, None, None]
    losses = pruning_loss(rows, model.target, metric).of(totals)
    losses *= (rows.weight * (n_trees > 0))[:, None]
    return float(alphas[_last_within(losses.sum(axis=0), 0.0)])


#: A tree, the step at which each of its nodes is a leaf, and its out-of-bag rows.
_Member = tuple[Nodes, Ints, Ints]


def _add_predictions(
    batch: list[_Member], missing: str, matrix: MatrixView, totals: Floats, part: slice, stop: Stop
) -> None:
    for nodes, steps, out_of_bag in batch:
        first, last = np.searchsorted(out_of_bag, [part.start, part.stop])
        sequence = TreeSequence(Walker(matrix, stop), nodes.view(missing), steps, totals.shape[1])
        sequence.add_predictions(out_of_bag[first:last], totals)


def alpha_grid(model: Model) -> Floats:
    """0, and alphas that shrink the first few trees by equal factors, down to about one split."""
    trees = model.trees[:5]
    pooled = np.concatenate([collapse_alphas(expand(tree, model.target)) for tree in trees])
    pooled = np.sort(pooled[pooled > 0])[::-1]
    if len(pooled) <= len(trees):
        return np.zeros(1)
    n_splits = np.geomspace(len(pooled), len(trees), GRID_SIZE)[1:]
    return np.unique(np.append(0.0, pooled[n_splits.astype(int).clip(max=len(pooled) - 1)]))
