"""The shape of a tree as arrays with an item per node, without any statistics."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.topology import count_above, sum_upwards
from sapwood._util.arrays import Floats, Ints

from .model import (
    CATEGORY_BITS,
    CATEGORY_LIST,
    FEATURE_MASK,
    KIND_SHIFT,
    LIST_START,
    LISTS,
    MISSING_SHIFT,
    MULTIWAY,
    NODE,
    THRESHOLD,
    Tree,
)


@dataclass(frozen=True)
class Outline:
    """A tree's tests and links. Node 0 is the root; siblings are adjacent, after their parent.

    A THRESHOLD test sends `x <= threshold` down branch 0; an infinite threshold parts missing
    values from values. `branch_categories` reads the other kinds of test.
    """

    #: The packed test of each inner node; the properties below read it.
    rule: NDArray[np.uint64]
    test: NDArray[np.uint32]
    #: -1 at a leaf.
    first_child: Ints
    #: Not per node: the lists of category codes that tests point into.
    categories: NDArray[np.uint32]

    @staticmethod
    def of(tree: Tree) -> Outline:
        child = tree.nodes["child"].astype(np.int64)
        child[np.flatnonzero(child == np.arange(len(child)))] = -1
        return Outline(tree.nodes["rule"].copy(), tree.nodes["test"].copy(), child, tree.categories)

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
    def has_rest_leaf(self) -> NDArray[np.bool_]:
        """Whether a multiway test's last child stands for all its branches without rows."""
        flags: NDArray[np.bool_] = (self.kind == MULTIWAY) & (self.test & LISTS != 0)
        return flags

    @cached_property
    def n_branches(self) -> Ints:
        """`n_children`, with a rest leaf counted as the branches that it stands for."""
        n_branches, listing = self.n_children.copy(), np.flatnonzero(self.has_rest_leaf)
        n_branches[listing] += self.categories[(self.rule[listing] >> 32) + 1].astype(np.int64) - 1
        return n_branches

    @cached_property
    def missing_branch(self) -> Ints:
        """The branch of a missing value or an unseen category, where it takes only one."""
        two_way = (self.test >> MISSING_SHIFT) & 1
        branch = np.where(self.kind == MULTIWAY, self.rule >> 32, two_way).astype(np.int64)
        branch[self.has_rest_leaf] = self.categories[branch[self.has_rest_leaf]]
        return branch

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
        """The codes that a two-way test sends down branch 0, or a multiway one not to its rest."""
        rule = int(self.rule[node])
        if self.has_rest_leaf[node]:
            start = (rule >> 32) + LIST_START
            return list(map(int, self.categories[start : start + self.n_children[node] - 1]))
        if self.kind[node] == CATEGORY_BITS:
            return [category for category in range(64) if rule >> category & 1]
        assert self.kind[node] == CATEGORY_LIST
        return list(map(int, self.categories[rule & 0xFFFFFFFF :][: rule >> 32]))

    def branch_categories(self, node: int) -> list[list[int] | None]:
        """The category codes that take each branch of a categorical test.

        None, which can only come last, stands for all the other categories. Any kind of test may
        end in it, so do not take a branch's number for its category.
        """
        if self.has_rest_leaf[node]:
            return [*([category] for category in self.listed_categories(node)), None]
        if self.kind[node] == MULTIWAY:
            return [[category] for category in range(self.n_children[node])]
        return [self.listed_categories(node), None]

    def subtree_sums(self, values: NDArray[np.generic]) -> Floats:
        """For each node, the sum of `values` over it and its descendants."""
        sums = np.array(values, np.float64, order="C")
        sum_upwards(self.parent, sums.reshape(len(self), -1))
        return sums

    def pack(self, leaf_rule: NDArray[np.integer]) -> NDArray[np.void]:
        """The nodes as the core reads them, given the rule of each leaf."""
        packed, rule = np.empty(len(self), NODE), self.rule.copy()
        rule[np.flatnonzero(self.is_leaf)] = leaf_rule
        packed["rule"], packed["test"] = rule, self.test * ~self.is_leaf
        packed["child"] = np.where(self.is_leaf, np.arange(len(self)), self.first_child)
        return packed
