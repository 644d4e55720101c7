"""Which features a model relies on."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, check_random_state

from sapwood._core.explain.importance import add_gains, add_stated_gains
from sapwood._core.explain.permutation import add_losses
from sapwood._core.model.cells import MatrixView
from sapwood._core.model.loss import Loss
from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._core.util.stop import Stop
from sapwood._data.criteria import CLASS_LOSSES
from sapwood._util.threads import map_threads

from .training_rows import are_training_rows

if TYPE_CHECKING:
    from sapwood._data.rows import Rows
    from sapwood._data.sampling import Bags
    from sapwood._data.targets import Target
    from sapwood._model.model import Model, Tree
    from sapwood._util.arrays import Floats


def impurity_importances(model: Model) -> Floats:
    """Each feature's share of a tree's fall in impurity, averaged over the trees that have one."""
    total = np.zeros(len(model.schema.columns))
    for tree in model.trees:
        total += _shares(tree_gains(tree, model.target, len(total)))
    return _shares(total)


def tree_gains(tree: Tree, target: Target, n_features: int) -> Floats:
    """How far the tests of each feature lower a tree's impurity."""
    view, gains = TreeView(tree, target.width), np.zeros(n_features)
    if tree.node_stats.size:
        add_stated_gains(view, tree.node_stats[:: 1 + target.width], gains)
    else:
        add_gains(view, target.criterion.formula, gains)
    return np.maximum(gains, 0.0)


def _shares(parts: Floats) -> Floats:
    return parts / (parts.sum() or 1.0)


def oob_permutation_importance(
    model: Model,
    rows: Rows,
    bags: Bags,
    random_state: int | np.random.RandomState | None,
    n_threads: int,
    metric: str,
) -> Bunch:
    """`shuffling_importance`, if the rows are those that the forest was grown on."""
    if metric not in CLASS_LOSSES:
        raise ValueError(f"metric must be 'brier' or 'accuracy', not {metric!r}.")
    if len(rows.y) != bags.sampling.n_rows:
        raise ValueError(
            f"Pass the {bags.sampling.n_rows} rows that the forest was fitted on, in their "
            f"order. X has {len(rows.y)}."
        )
    if not are_training_rows(model, bags, rows):
        raise ValueError(
            "These rows or their targets differ from those of training. Pass the rows that the "
            "forest was fitted on, in their order."
        )
    weight = rows.weight * bags.sampling.has_weight
    if bags.sampling.odds.size:
        # A heavy row is out of bag less often, and must count for more when it is.
        weight /= np.maximum(sum(bags.draw(i) == 0 for i in range(len(bags.seeds))), 1)
    seed = check_random_state(random_state).randint(2**31 - 1)
    return shuffling_importance(
        model, replace(rows, weight=weight), bags.draw, seed, n_threads, metric
    )


def _class_shares(y: NDArray[Any], weight: Floats, classes: Sequence[Sized]) -> Floats:
    """Each output's shares in turn. A class that training did not see, numbered -1, has none."""
    counts = [np.bincount(y[:, k] + 1, weight, len(c) + 1)[1:] for k, c in enumerate(classes)]
    return np.concatenate(counts) / float(weight.sum())


def shuffling_importance(
    model: Model,
    rows: Rows,
    draw: Callable[[int], NDArray[np.uint32]],
    seed: int,
    n_threads: int,
    metric: str,
) -> Bunch:
    """The rise in each tree's out-of-bag loss when a feature is shuffled, averaged over trees.

    The loss is that of `metric` for classes, or the mean squared error. One shuffle per tree serves
    all features, as each is shuffled on its own.

    Shuffling one of two related features makes rows unlike any real one. A deep tree gives those a
    rare class more often, which costs Brier score whether or not the feature tells of the target.
    So the rise that classes drawn by chance would show is taken off.
    """
    matrix, classes = MatrixView(rows.matrix), model.target.classes
    kind, y = CLASS_LOSSES[metric] if classes else "squared_error", rows.y.astype(np.float64)

    def measure(index: int, stop: Stop) -> Floats | None:
        unseen = np.flatnonzero((draw(index) == 0) & (rows.weight > 0))
        if not unseen.size:
            return None
        donors = np.random.default_rng([seed, index]).permutation(unseen)
        view = TreeView(model.trees[index], model.target.width, model.missing)
        weight, rises = rows.weight[unseen], np.zeros(len(model.schema.columns))
        prior = _class_shares(rows.y[unseen], weight, classes) if kind == "brier" else ()
        loss = Loss(kind, y, classes, prior=prior)
        add_losses(Walker(matrix, stop), view, loss, unseen, donors, weight / weight.sum(), rises)
        return rises

    measured = map_threads(measure, range(len(model.trees)), n_threads)
    rises = np.array([found for found in measured if found is not None])
    if not len(rises):
        raise ValueError(
            "No tree has out-of-bag rows. Fit with bootstrap=True, or with max_samples under the "
            "number of rows."
        )
    mean, n = rises.mean(axis=0), len(rises)
    spread = np.hypot.reduce(rises - mean)  # Squares of squared errors could overflow or vanish.
    return Bunch(importances_mean=mean, importances_se=spread / ((n * (n - 1)) ** 0.5 or np.nan))
