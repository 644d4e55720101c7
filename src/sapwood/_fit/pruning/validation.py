"""Pruning by the loss on rows that the tree was not grown on.

The loss is the weight of the rows given a wrong class, or the squared error (the absolute error,
for a tree grown by it). A row with missing values is scored on its whole prediction, summed over
the branches by their training weights. That is how "fractional" predicts; "blend" is scored so too.
Nodes are taken depth first in branch order, which matters only for such rows.
"""

from __future__ import annotations

from sapwood._core.prune.validation import reduce_error, stop_early
from sapwood._core.util.stop import Stop
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.nodes import Nodes

from .routes import leaves_of, make_routes, make_sample


def pre_prune(
    nodes: Nodes, target: Target, missing: str, validation: Rows, stop: Stop | None = None
) -> Nodes:
    """From the root down, keep a split only if it strictly lowers the loss by itself."""
    routes = make_routes(nodes, missing, make_sample(validation, target), stop)
    stop_early(routes)
    return nodes.cut(leaves_of(routes))


def reduced_error(
    nodes: Nodes, target: Target, missing: str, validation: Rows, stop: Stop | None = None
) -> Nodes:
    """From the leaves up, make a node a leaf if that strictly lowers the loss."""
    routes = make_routes(nodes, missing, make_sample(validation, target), stop)
    reduce_error(routes)
    return nodes.cut(leaves_of(routes))
