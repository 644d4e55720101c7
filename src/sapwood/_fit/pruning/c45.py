"""The two steps with which C4.5 simplifies a grown tree. Both read weights as counts of rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from sapwood._core.prune.pessimistic import Pessimist, find_reachable
from sapwood._core.util.stop import Stop
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.nodes import Nodes, class_impurity

from .routes import class_starts, leaves_of, make_routes, make_sample


def _row_weight(nodes: Nodes) -> float:
    """The weight that counts as one row: 1, or the mean weight if that is less.

    So whole weights stand for repeated rows, and weights that sum to 1 do not prune everything.
    """
    mean = float(nodes.weight[0] / nodes.rows[0])
    return mean if mean < 1 - 1e-6 else 1.0  # `rows` has single precision


def collapse(nodes: Nodes, target: Target) -> Nodes:
    """Make a leaf of each subtree that saves no training errors."""
    starts = class_starts(target)[:-1]
    errors = nodes.weight * (1 - np.maximum.reduceat(nodes.value, starts, axis=1).mean(axis=1))
    return nodes.cut(
        nodes.subtree_sums(errors * nodes.is_leaf) >= errors - 1e-3 * _row_weight(nodes)
    )


def pessimistic(
    nodes: Nodes,
    target: Target,
    missing: str,
    training: Rows | None,
    confidence: float,
    raising: bool,
    stop: Stop | None = None,
) -> Nodes:
    """Prune by an upper confidence limit on each leaf's training errors.

    With `raising`, a node's largest branch may take its place, and all statistics are counted
    afresh from `training`. A tree with monotonic bounds is never raised, as that would break them.
    """
    raising = raising and nodes.additive
    unit = _row_weight(nodes)
    if raising:
        assert training is not None
        known = (training.y >= 0).all(axis=1)
        training = replace(training, weight=training.weight * known / unit)
    else:
        training = Rows(np.empty((0, 0)), np.empty((0, target.n_outputs)), np.empty(0))
    routes = make_routes(nodes, missing, make_sample(training, target), stop)
    counts, rows = nodes.value * (nodes.weight / unit)[:, None], nodes.rows.copy()
    Pessimist(routes, counts, rows, confidence, float(ndtri(1 - confidence)), raising).prune()
    if not raising:
        return nodes.cut(leaves_of(routes))

    kept = find_reachable(routes)
    packed, counts = routes.packed[kept], counts[kept]
    child = np.where(leaves_of(routes)[kept], -1, (np.cumsum(kept) - 1)[packed["child"]])
    weight = counts.sum(axis=1) / target.n_outputs
    value = np.divide(counts, weight[:, None], out=counts, where=weight[:, None] > 0)
    rule, test, impurity = packed["rule"].copy(), packed["test"].copy(), np.empty(len(packed))
    pruned = Nodes(rule, test, child, weight * unit, rows[kept], impurity, value, nodes.categories)
    value[weight == 0] = value[pruned.parent[weight == 0]]
    impurity[:] = class_impurity(value, target)
    return pruned
