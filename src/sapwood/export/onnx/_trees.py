"""The sum of the trees' values, where each row takes one branch of each node.

ONNX's own tree operators give float32, or one number for each leaf. So they only find the leaves
here. The leaves' values are looked up and added in float64, in the order that sapwood adds them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._model.model import Model
from sapwood._util.arrays import Floats, Ints

from .._nodes import NodeTable
from ._graph import Graph
from ._inputs import NO_CATEGORY

#: Trees are added up in groups that hold this many numbers for each row.
GROUP_WIDTH = 256
#: A float32 holds the whole numbers up to here.
MOST_VALUES = 2**24
MODES = np.array([b"LEAF", b"BRANCH_LEQ", b"BRANCH_EQ"])
LEAF, AT_MOST, EQUALS = range(3)


class Binary(NamedTuple):
    """A tree of yes-or-no tests. A test of categories is a chain that asks for one at a time."""

    mode: Ints
    column: Ints
    value: Floats
    if_true: Ints
    if_false: Ints
    missing_is_true: NDArray[np.bool_]


def sum_trees(graph: Graph, model: Model, matrix: str, position: Mapping[int, int]) -> str:
    """`position` is each tested feature's column in `matrix`."""
    size, total = max(1, GROUP_WIDTH // model.target.width), ""
    for start in range(0, len(model.trees), size):
        tables = [NodeTable(model, tree) for tree in model.trees[start : start + size]]
        values = _look_up(graph, tables, matrix, position)
        if total:
            values = graph.add("Concat", total, values, axis=1)
        total = graph.add("Gather", graph.add("CumSum", values, 1), [-1], axis=1)
    return graph.add("Squeeze", total, [1])


def _look_up(
    graph: Graph, tables: list[NodeTable], matrix: str, position: Mapping[int, int]
) -> str:
    """Each tree's value for each row, of shape (rows, trees, width)."""
    trees = [_as_binary(table, position) for table in tables]
    joined = Binary(*map(np.concatenate, zip(*trees, strict=True)))
    tree_ids = np.repeat(np.arange(len(trees)), [len(tree.mode) for tree in trees])
    node_ids = np.concatenate([np.arange(len(tree.mode)) for tree in trees])
    is_leaf = joined.mode == LEAF
    values, rows = _distinct(np.concatenate([t.nodes.value[t.nodes.is_leaf] for t in tables]))
    if len(values) > MOST_VALUES:
        raise ValueError(
            "These trees have too many leaves for ONNX. Fit with max_leaf_nodes=65536."
        )
    found = graph.add_ml(
        "TreeEnsembleRegressor",
        matrix,
        n_targets=len(trees),
        nodes_treeids=tree_ids,
        nodes_nodeids=node_ids,
        nodes_modes=MODES[joined.mode],
        nodes_featureids=joined.column,
        nodes_values_as_tensor=joined.value,
        nodes_truenodeids=joined.if_true,
        nodes_falsenodeids=joined.if_false,
        nodes_missing_value_tracks_true=joined.missing_is_true.astype(np.int64),
        target_treeids=tree_ids[is_leaf],
        target_nodeids=node_ids[is_leaf],
        target_ids=tree_ids[is_leaf],
        target_weights=rows.astype(np.float32),
    )
    return graph.add("Gather", values, graph.cast(found, np.int64), axis=0)


def _distinct(values: Floats) -> tuple[Floats, Ints]:
    """Fewer rows of values, and where each of the given ones is: pure leaves share theirs."""
    is_pure = (values.max(axis=1) == 1) & (np.count_nonzero(values, axis=1) == 1)
    classes, which = np.unique(values[is_pure].argmax(axis=1), return_inverse=True)
    rows = np.cumsum(~is_pure) - 1 + len(classes)
    rows[is_pure] = which
    pure = classes[:, None] == np.arange(values.shape[1])
    return np.concatenate([pure, values[~is_pure]]), rows


def _as_binary(table: NodeTable, position: Mapping[int, int]) -> Binary:
    nodes, columns = table.nodes, table.model.schema.columns
    tested = np.unique(nodes.feature[~nodes.is_leaf]).tolist()
    is_chain = np.isin(nodes.feature, [j for j in tested if columns[j].kind == "category"])
    alike = table.first_alike[is_chain].tolist()
    chain_of = {node: _chain(table, node) for node in set(alike)}
    chains = [chain_of[node] for node in alike]
    length = np.ones(len(nodes), np.int64)
    length[is_chain] = [len(codes) for codes, _, _ in chains]
    start = np.cumsum(length) - length
    owner = np.repeat(np.arange(len(nodes)), length)

    value, branch = (
        np.nan_to_num(nodes.threshold, posinf=np.inf, neginf=-np.inf)[owner],
        np.zeros_like(owner),
    )
    value[is_chain[owner]] = [code for codes, _, _ in chains for code in codes]
    branch[is_chain[owner]] = [way for _, ways, _ in chains for way in ways]
    otherwise = np.ones(len(nodes), np.int64)
    otherwise[is_chain] = [way for _, _, way in chains]

    if_true = start[(nodes.first_child[owner] + branch)]
    if_false = np.arange(1, len(owner) + 1)
    if_false[start + length - 1] = start[nodes.first_child + otherwise]
    is_test = ~nodes.is_leaf[owner]
    column = np.zeros(len(nodes), np.int64)
    column[~nodes.is_leaf] = np.array([position[j] for j in tested], np.int64)[
        np.searchsorted(tested, nodes.feature[~nodes.is_leaf])
    ]
    mode = np.where(is_chain, EQUALS, np.where(nodes.is_leaf, LEAF, AT_MOST))
    missing_is_true = (mode == AT_MOST) & (table.missing_branch == 0)
    return Binary(
        mode[owner],
        column[owner],
        value,
        if_true * is_test,
        if_false * is_test,
        missing_is_true[owner],
    )


def _chain(table: NodeTable, node: int) -> tuple[list[int], list[int], int]:
    """The codes to ask for, the branch of each, and the branch of all others: the widest."""
    branches = table.branches(node)
    parts = [branch.categories for branch in branches if branch.categories is not None]
    sizes = [part.size + branch.missing for part, branch in zip(parts, branches, strict=True)]
    widest = sizes.index(max(sizes))
    codes: list[int] = []
    ways: list[int] = []
    for way, part in enumerate(parts):
        if way != widest:
            # A code that no row holds keeps a branch without categories in the tree.
            own = [*part.members(), *[NO_CATEGORY] * branches[way].missing] or [NO_CATEGORY - 1]
            codes += own
            ways += [way] * len(own)
    return codes, ways, widest
