"""A tree as one readable record per node, and the way back to the compact form."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core._criterion import divergences
from sapwood._core.model.topology import count_above, sum_class_shares
from sapwood._core.model.view import TreeView
from sapwood._data.targets import Target
from sapwood._util.arrays import Floats, Ints

from .model import LEAF_TAG, Tree
from .node_values import Values, class_impurity
from .outline import Outline


@dataclass(frozen=True)
class Nodes(Outline):
    """An outline, with the statistics of every node."""

    weight: Floats
    rows: Floats
    impurity: Floats
    values: Values
    #: Whether inner nodes' statistics follow from the leaves'.
    additive: bool = True

    @cached_property
    def value(self) -> Floats:
        """Of shape (nodes, Target.width). With many classes that is far larger than `values`."""
        return self.values.table()

    def cut(self, make_leaf: NDArray[np.bool_]) -> Nodes:
        """A copy in which the marked nodes are leaves, without their descendants."""
        is_kept = count_above(self.parent, make_leaf.view(np.uint8)) == 0
        kept, number = np.flatnonzero(is_kept), np.cumsum(is_kept) - 1
        child = np.where((self.is_leaf | make_leaf)[kept], -1, number[self.first_child[kept]])
        return self.take(kept, child)

    def take(self, index: Ints, first_child: Ints) -> Nodes:
        """A tree of the given nodes, with new links."""
        outline = self.rule[index], self.test[index], first_child, self.categories
        statistics = self.weight[index], self.rows[index], self.impurity[index]
        return Nodes(*outline, *statistics, self.values.take(index), self.additive)

    def view(self, missing: str) -> TreeView:
        """A copy for the core to prune. Any node may become a leaf, so each is numbered as one."""
        packed = self.pack(LEAF_TAG << 32 | np.flatnonzero(self.is_leaf).astype(np.uint64))
        values = self.values.numbers, self.values.start, self.values.column
        unused: NDArray[Any] = np.empty(0)
        tree = Tree(
            packed, self.categories.copy(), self.weight.ravel(), unused, unused, *values, unused
        )
        return TreeView(tree, self.values.width, missing)


def expand(tree: Tree, target: Target) -> Nodes:
    """Work out every node's statistics from the leaves'."""
    if target.classes and not tree.holds_shares:
        target = target.as_regression()
    outline, width = Outline.of(tree), target.width
    leaves = np.flatnonzero(outline.is_leaf)

    def summed(at_leaves: NDArray[np.floating]) -> Floats:
        figures = np.zeros((len(outline), *at_leaves.shape[1:]))
        figures[leaves] = at_leaves
        return outline.subtree_sums(figures)

    weight = summed(tree.leaf_weight)
    if tree.node_stats.size:
        stats = tree.node_stats.reshape(len(outline), -1)
        impurity, values = stats[:, 0].copy(), Values.of(stats[:, 1:].copy(), target)
    elif target.classes:
        values = Values(width, *sum_class_shares(TreeView(tree, width), weight))
        impurity = class_impurity(values, target)
    else:
        own = tree.values.reshape(-1, width)
        value = summed(own * tree.leaf_weight[:, None])
        value /= np.where(outline.is_leaf, 1.0, weight)[:, None]
        value[leaves] = own
        impurity, values = np.zeros(len(outline)), Values.of(value, target)
        impurity[leaves] = tree.leaf_impurity if tree.leaf_impurity.size else 0.0
        cost = outline.subtree_sums(_spread(outline, weight, value, target) + weight * impurity)
        np.divide(cost, weight, impurity, where=~outline.is_leaf)
    links = outline.rule, outline.test, outline.first_child, outline.categories
    nodes = Nodes(
        *links, weight, summed(tree.leaf_rows), impurity, values, not tree.node_stats.size
    )
    vars(nodes).update(vars(outline))  # with the properties that it has worked out
    return nodes


def _spread(outline: Outline, weight: Floats, value: Floats, target: Target) -> Floats:
    """What each node's weight times impurity has above its children's: their spread about it."""
    above = outline.parent[1:]
    spread = divergences(target.criterion.formula, value[1:], value[above])
    return np.asarray(np.bincount(above, weight[1:] * spread.mean(axis=1), len(outline)), float)


def compact(nodes: Nodes, target: Target) -> Tree:
    """The inverse of `expand`."""
    leaves = np.flatnonzero(nodes.is_leaf)
    values, impurity = nodes.values.take(leaves), nodes.impurity[leaves]
    tag = np.full(len(leaves), LEAF_TAG, np.uint64)
    if target.classes:
        pure = np.diff(values.start) == 1
        tag[pure] += 1 + values.column[values.start[:-1][pure]]
    stats = np.empty(0) if nodes.additive else np.column_stack([nodes.impurity, nodes.value])
    return Tree(
        nodes=nodes.pack(tag << 32 | np.arange(len(leaves), dtype=np.uint64)),
        categories=nodes.categories,
        leaf_weight=nodes.weight[leaves],
        leaf_rows=nodes.rows[leaves].astype(np.float32),
        leaf_impurity=np.empty(0) if target.classes or not impurity.any() else impurity,
        values=values.numbers,
        value_start=values.start,
        value_column=values.column,
        node_stats=stats.ravel(),
    )
