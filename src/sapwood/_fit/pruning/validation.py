"""Pruning by the loss on rows that the tree was not grown on.

A row with missing values is scored on its whole prediction. Nodes are taken depth first in branch
order, which matters only for such rows.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sapwood._core.prune import blend, validation
from sapwood._model.nodes import Nodes

from .context import Context, leaves_of, pruning_loss


def pre_prune(nodes: Nodes, context: Context) -> Nodes:
    """From the root down, keep a split only if it strictly lowers the loss by itself."""
    rule = blend.stop_early if context.missing == "blend" else validation.stop_early
    return _cut_by(rule, nodes, context)


def reduced_error(nodes: Nodes, context: Context) -> Nodes:
    """From the leaves up, make a node a leaf if that strictly lowers the loss."""
    rule = blend.reduce_error if context.missing == "blend" else validation.reduce_error
    return _cut_by(rule, nodes, context)


def _cut_by(rule: Callable[..., None], nodes: Nodes, context: Context) -> Nodes:
    rows, view = context.rows, nodes.view(context.missing)
    assert rows is not None
    weight = np.ascontiguousarray(rows.weight)
    rule(context.walker(rows), view, pruning_loss(rows, context.target, "accuracy"), weight)
    return nodes.cut(leaves_of(view))
