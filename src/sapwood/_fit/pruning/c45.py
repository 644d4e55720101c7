"""The two steps with which C4.5 simplifies a grown tree. Both read weights as counts of rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from sapwood._core.prune.pessimistic import ErrorBasedPruner, find_reachable
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.node_values import Values, class_impurity
from sapwood._model.nodes import Nodes
from sapwood._model.outline import Outline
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
    shares = nodes.values
    output = np.repeat(np.arange(target.n_outputs), np.diff(_class_starts(target)))
    most = np.zeros(len(nodes) * target.n_outputs)
    np.maximum.at(most, shares.row * target.n_outputs + output[shares.column], shares.numbers)
    errors = nodes.weight * (1 - most.reshape(len(nodes), -1).mean(axis=1))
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
        is_known = (context.rows.y >= 0).all(axis=1)
        training = replace(context.rows, weight=context.rows.weight * is_known / unit)
        require_known_classes(training, target)
    start, view = _class_starts(target), nodes.view(context.missing)
    labels = np.ascontiguousarray(training.y + start[:-1], np.int64)
    counts, rows = np.zeros((len(nodes) * raising, target.width)), np.zeros(len(nodes))
    walker, z = context.walker(training), float(ndtri(1 - confidence))
    ErrorBasedPruner(
        walker, view, labels, training.weight, start, counts, rows, unit, confidence, z
    ).prune()
    if not raising:
        return nodes.cut(leaves_of(view))

    kept = find_reachable(view)
    packed, counts = view.tree.nodes[kept], counts[kept]
    child = np.where(leaves_of(view)[kept], -1, (np.cumsum(kept) - 1)[packed["child"]])
    weight = counts.sum(axis=1) / target.n_outputs
    links = packed["rule"].copy(), packed["test"].copy(), child, nodes.categories
    counts /= np.where(weight > 0, weight, 1.0)[:, None]
    # A leaf without rows predicts as its parent.
    source = np.where(weight > 0, np.arange(len(weight)), Outline(*links).parent)
    values = Values.of(counts, target).take(source)
    return Nodes(*links, weight * unit, rows[kept], class_impurity(values, target), values)
