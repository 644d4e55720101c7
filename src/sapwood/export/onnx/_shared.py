"""The sum of the trees' values, where a missing value takes every branch.

No tree operator does that. So each row gets its share in every node, one level of a tree at a time.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sapwood._model.model import Model
from sapwood._util.arrays import Ints

from .._nodes import NodeTable
from ._graph import Graph
from ._inputs import NO_CATEGORY


def sum_shared(graph: Graph, model: Model, matrix: str, position: Mapping[int, int]) -> str:
    """`position` is each tested feature's column in `matrix`."""
    n_rows = graph.add("Gather", graph.add("Shape", matrix), [0])
    whole = graph.add("Expand", 1.0, graph.add("Concat", n_rows, [1], axis=0))
    total = graph.add("Mul", whole, np.zeros(model.target.width))
    for tree in model.trees:
        table = NodeTable(model, tree)
        nodes, shares = table.nodes, whole
        level: Ints = np.zeros(1, np.int64)
        while True:
            is_leaf = nodes.is_leaf[level]
            if is_leaf.any():
                values = nodes.value[level] * is_leaf[:, None]
                total = graph.add("Add", total, graph.add("MatMul", shares, values))
            if is_leaf.all():
                break
            parents = level[~is_leaf]
            above = np.repeat(np.flatnonzero(~is_leaf), nodes.n_children[parents])
            level = np.concatenate([nodes.children(node) for node in parents])
            factors = _factors(graph, table, parents, level, matrix, position)
            shares = graph.add("Mul", graph.add("Gather", shares, above, axis=1), factors)
    return total


def _factors(
    graph: Graph,
    table: NodeTable,
    parents: Ints,
    children: Ints,
    matrix: str,
    position: Mapping[int, int],
) -> str:
    """How much of each row that is at a child's parent goes on to the child."""
    nodes, columns = table.nodes, table.model.schema.columns
    features = nodes.feature[parents].tolist()
    is_category = np.array([columns[j].kind == "category" for j in features])
    # For each parent in turn, the child that each category leads to; or that of "no" and "yes".
    ways = [
        _children_by_category(table, node) if by_category else np.array(nodes.children(node))
        for node, by_category in zip(parents.tolist(), is_category, strict=True)
    ]
    starts = np.cumsum([0, *map(len, ways[:-1])])
    x = graph.add("Gather", matrix, [position[j] for j in features], axis=1)
    is_known = graph.add("GreaterOrEqual", x, np.where(is_category, NO_CATEGORY + 1, -np.inf))
    is_above = graph.cast(graph.add("Greater", x, nodes.threshold[parents]), np.float64)
    answer = graph.add("Where", graph.add("And", is_known, is_category), x, is_above)
    place = graph.add("Add", graph.cast(answer, np.int64), starts)
    taken = graph.add("Gather", np.concatenate(ways), place)

    parent = np.repeat(np.arange(len(parents)), nodes.n_children[parents])
    is_taken = graph.add("Equal", graph.add("Gather", taken, parent, axis=1), children)
    is_known = graph.add("Gather", is_known, parent, axis=1)
    return graph.add("Where", is_known, graph.cast(is_taken, np.float64), table.share[children])


def _children_by_category(table: NodeTable, node: int) -> Ints:
    column = table.model.schema.columns[table.nodes.feature[node]]
    children = table.nodes.children(node)
    ways = np.full(len(column.categories), children[-1])
    for child, branch in zip(children[:-1], table.branches(node), strict=False):
        assert branch.categories is not None
        ways[branch.categories.members()] = child
    return ways
