"""A tree as one readable record per node, and the way back to the compact form."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core._criterion import class_terms, divergences
from sapwood._core.model.topology import count_above, sum_upwards
from sapwood._core.model.view import TreeView
from sapwood._data.targets import Target
from sapwood._util.arrays import Floats, Ints

from .model import (
    CATEGORY_BITS,
    CATEGORY_LIST,
    FEATURE_MASK,
    KIND_SHIFT,
    LEAF_TAG,
    MISSING_SHIFT,
    MULTIWAY,
    NODE,
    THRESHOLD,
    Tree,
)


@dataclass(frozen=True)
class Nodes:
    """Arrays with an item per node. Node 0 is the root; siblings are adjacent, after their parent.

    A THRESHOLD test sends `x <= threshold` down branch 0; an infinite threshold parts missing
    values from values. `branch_categories` reads the other kinds of test.
    """

    #: The packed test of each inner node; the properties below read it.
    rule: NDArray[np.uint64]
    test: NDArray[np.uint32]
    #: -1 at a leaf.
    first_child: Ints
    weight: Floats
    rows: Floats
    impurity: Floats
    #: Of shape (nodes, Target.width).
    value: Floats
    #: Not per node: the pool that `listed_categories` reads.
    categories: NDArray[np.uint32]
    #: Whether inner nodes' statistics follow from the leaves'.
    additive: bool = True

    def __len__(self) -> int:
        return len(self.rule)

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.first_child < 0

    @cached_property
    def kind(self) -> Ints:
        return np.where(self.is_leaf, -1, (self.test.astype(np.int64) >> KIND_SHIFT) & 3)

    @cached_property
    def feature(self) -> Ints:
        return np.where(self.is_leaf, -1, self.test.astype(np.int64) & FEATURE_MASK)

    @cached_property
    def threshold(self) -> Floats:
        return np.where(self.kind == THRESHOLD, self.rule.view(np.float64), np.nan)

    @cached_property
    def n_children(self) -> Ints:
        branches = (self.rule & 0xFFFFFFFF).astype(np.int64)
        return np.where(self.kind == MULTIWAY, branches, 2 * ~self.is_leaf)

    @cached_property
    def missing_branch(self) -> Ints:
        """The branch of a missing value or an unseen category, where it takes only one."""
        two_way = (self.test >> MISSING_SHIFT) & 1
        return np.where(self.kind == MULTIWAY, self.rule >> 32, two_way).astype(np.int64)

    @cached_property
    def parent(self) -> Ints:
        """-1 at the root."""
        inner = np.flatnonzero(~self.is_leaf)
        owner = np.full(len(self), -1)
        owner[self.first_child[inner]] = inner
        eldest = np.maximum.accumulate(np.where(owner >= 0, np.arange(len(self)), 0))
        parent: Ints = owner[eldest]
        return parent

    @cached_property
    def depth(self) -> Ints:
        return count_above(self.parent, np.ones(len(self), np.uint8))

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def listed_categories(self, node: int) -> list[int]:
        """The category codes that a two-way categorical test sends down branch 0."""
        rule = int(self.rule[node])
        if self.kind[node] == CATEGORY_BITS:
            return [category for category in range(64) if rule >> category & 1]
        assert self.kind[node] == CATEGORY_LIST
        return list(map(int, self.categories[rule & 0xFFFFFFFF :][: rule >> 32]))

    def branch_categories(self, node: int) -> list[list[int] | None]:
        """The category codes that take each branch of a categorical test.

        None, which can only come last, stands for all the other categories. Any kind of test may
        end in it, so do not take a branch's number for its category.
        """
        if self.kind[node] == MULTIWAY:
            return [[category] for category in range(self.n_children[node])]
        return [self.listed_categories(node), None]

    def subtree_sums(self, values: NDArray[np.generic]) -> Floats:
        """For each node, the sum of `values` over it and its descendants."""
        sums = np.array(values, np.float64, order="C")
        sum_upwards(self.parent, sums.reshape(len(self), -1))
        return sums

    def cut(self, make_leaf: NDArray[np.bool_]) -> Nodes:
        """A copy in which the marked nodes are leaves, without their descendants."""
        kept = count_above(self.parent, make_leaf.view(np.uint8)) == 0
        number = np.cumsum(kept) - 1
        linked = replace(
            self, first_child=np.where(self.is_leaf | make_leaf, -1, number[self.first_child])
        )
        per_node = [f.name for f in fields(self) if f.name not in ("categories", "additive")]
        return replace(self, **{name: getattr(linked, name)[kept] for name in per_node})

    def pack(self, leaf_rule: NDArray[np.integer]) -> NDArray[np.void]:
        """The nodes as the core reads them, given the rule of each leaf."""
        packed, rule = np.empty(len(self), NODE), self.rule.copy()
        rule[np.flatnonzero(self.is_leaf)] = leaf_rule
        packed["rule"], packed["test"] = rule, self.test * ~self.is_leaf
        packed["child"] = np.where(self.is_leaf, np.arange(len(self)), self.first_child)
        return packed

    def view(self, missing: str) -> TreeView:
        """A copy for the core to prune. Any node may become a leaf, so each is numbered as one."""
        packed = self.pack(LEAF_TAG << 32 | np.flatnonzero(self.is_leaf).astype(np.uint64))
        weight, values = self.weight.ravel(), self.value.ravel()
        unused: NDArray[Any] = np.empty(0)
        tree = Tree(packed, self.categories, weight, unused, unused, values, unused, unused, unused)
        return TreeView(tree, self.value.shape[1], missing)


def expand(tree: Tree, target: Target) -> Nodes:
    """Work out every node's statistics from the leaves'."""
    if target.classes and not tree.holds_shares:
        target = target.as_regression()
    n = len(tree.nodes)
    child = tree.nodes["child"].astype(np.int64)
    leaves = np.flatnonzero(child == np.arange(n))
    child[leaves] = -1
    weight, rows, impurity = np.zeros((3, n))
    weight[leaves], rows[leaves] = tree.leaf_weight, tree.leaf_rows
    value = np.zeros((n, target.width))
    rule, test = tree.nodes["rule"].copy(), tree.nodes["test"].copy()
    additive = not tree.node_stats.size
    nodes = Nodes(rule, test, child, weight, rows, impurity, value, tree.categories, additive)
    sum_upwards(nodes.parent, weight[:, None])
    sum_upwards(nodes.parent, rows[:, None])
    if not additive:
        stats = tree.node_stats.reshape(n, -1)
        impurity[:], value[:] = stats[:, 0], stats[:, 1:]
        return nodes

    if target.classes:
        value[np.repeat(leaves, np.diff(tree.value_start)), tree.value_column] = tree.values
    else:
        value[leaves] = tree.values.reshape(-1, target.width)
    inner = ~nodes.is_leaf[:, None]
    np.divide(nodes.subtree_sums(value * weight[:, None]), weight[:, None], value, where=inner)
    if target.classes:
        impurity[:] = class_impurity(value, target)
    else:
        impurity[leaves] = tree.leaf_impurity if tree.leaf_impurity.size else 0.0
        np.divide(_pooled_cost(nodes, target), weight, impurity, where=~nodes.is_leaf)
    return nodes


def class_impurity(shares: Floats, target: Target) -> Floats:
    """The impurity of each row of class shares, averaged over the outputs."""
    terms, unit = class_terms(target.criterion.formula, shares), target.criterion.unit
    impurity: Floats = np.maximum(terms.sum(axis=1), 0.0) / (unit * target.n_outputs)
    return impurity


def _pooled_cost(nodes: Nodes, target: Target) -> Floats:
    """Weight times impurity of each node: its children's, plus their spread about its value."""
    own, above = nodes.value[1:], nodes.value[nodes.parent[1:]]
    spread = divergences(target.criterion.formula, own, above)
    between = np.bincount(nodes.parent[1:], nodes.weight[1:] * spread.mean(axis=1), len(nodes))
    return nodes.subtree_sums(between + nodes.weight * nodes.impurity)


def compact(nodes: Nodes, target: Target) -> Tree:
    """The inverse of `expand`."""
    leaves = np.flatnonzero(nodes.is_leaf)
    value, impurity = nodes.value[leaves], nodes.impurity[leaves]
    tag = np.full(len(leaves), LEAF_TAG, np.uint64)
    start = column = np.empty(0, np.uint32)
    if target.classes:
        owner, held = np.nonzero(value)
        start = np.searchsorted(owner, np.arange(len(leaves) + 1)).astype(np.uint32)
        value, column = value[owner, held], held.astype(np.uint32)
        pure = np.diff(start) == 1
        tag[pure] += 1 + column[start[:-1][pure]]

    stats = np.empty(0) if nodes.additive else np.column_stack([nodes.impurity, nodes.value])
    return Tree(
        nodes=nodes.pack(tag << 32 | np.arange(len(leaves), dtype=np.uint64)),
        categories=nodes.categories,
        leaf_weight=nodes.weight[leaves],
        leaf_rows=nodes.rows[leaves].astype(np.float32),
        leaf_impurity=np.empty(0) if target.classes or not impurity.any() else impurity,
        values=value.ravel(),
        value_start=start,
        value_column=column,
        node_stats=stats.ravel(),
    )
