"""The two steps with which C4.5 simplifies a grown tree. Both read weights as counts of rows."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from sapwood._core.prune.pessimistic import ErrorBasedPruner, find_reachable
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.nodes import Nodes, class_impurity
from sapwood._util.arrays import Ints

from .context import Context, leaves_of, require_known_classes


def _class_starts(target: Target) -> Ints:
    """Where each output's classes start in a value, then where the last ends."""
    return np.cumsum([0, *map(len, target.classes)], dtype=np.int64)


def _row_weight(nodes: Nodes) -> float:
    """The weight that counts as one row: 1, or the mean weight if that is less.

    So whole weights stand for repeated rows, and weights that sum to 1 do not prune everything.
    """
    mean = float(nodes.weight[0] / nodes.rows[0])
    return mean if mean < 1 - 1e-6 else 1.0  # `rows` has single precision


def collapse(nodes: Nodes, target: Target) -> Nodes:
    """Make a leaf of each subtree that saves no training errors."""
    starts = _class_starts(target)[:-1]
    errors = nodes.weight * (1 - np.maximum.reduceat(nodes.value, starts, axis=1).mean(axis=1))
    return nodes.cut(
        nodes.subtree_sums(errors * nodes.is_leaf) >= errors - 1e-3 * _row_weight(nodes)
    )


def pessimistic(nodes: Nodes, context: Context, confidence: float, subtree_raising: bool) -> Nodes:
    """Prune by an upper confidence limit on each leaf's training errors.

    With `subtree_raising`, a node's largest branch may take its place, and all statistics are
    counted afresh from the rows. A tree with monotonic bounds is never raised: it would break them.
    """
    raising, target, unit = subtree_raising and nodes.additive, context.target, _row_weight(nodes)
    training = Rows(np.empty((0, 0)), np.empty((0, target.n_outputs), np.int32), np.empty(0))
    if raising:
        assert context.rows is not None
        training = context.rows
        require_known_classes(training, target)
    start, view = _class_starts(target), nodes.view(context.missing)
    labels = np.ascontiguousarray(training.y + start[:-1], np.int64)
    weight = training.weight * (training.y >= 0).all(axis=1) / unit
    counts, rows = nodes.value * (nodes.weight / unit)[:, None], nodes.rows.copy()
    walker, z = context.walker(training), float(ndtri(1 - confidence))
    ErrorBasedPruner(
        walker, view, labels, weight, start, counts, rows, confidence, z, raising
    ).prune()
    if not raising:
        return nodes.cut(leaves_of(view))

    kept = find_reachable(view)
    packed, counts = view.tree.nodes[kept], counts[kept]
    child = np.where(leaves_of(view)[kept], -1, (np.cumsum(kept) - 1)[packed["child"]])
    weight = counts.sum(axis=1) / target.n_outputs
    value = np.divide(counts, weight[:, None], out=counts, where=weight[:, None] > 0)
    rule, test, impurity = packed["rule"].copy(), packed["test"].copy(), np.empty(len(packed))
    pruned = Nodes(rule, test, child, weight * unit, rows[kept], impurity, value, nodes.categories)
    value[weight == 0] = value[pruned.parent[weight == 0]]
    impurity[:] = class_impurity(value, target)
    return pruned
