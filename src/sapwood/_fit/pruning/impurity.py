"""Pruning by the training impurity alone: cost-complexity, and merging of leaves."""

from __future__ import annotations

import numpy as np

from sapwood._core.prune.alphas import find_alphas
from sapwood._model.nodes import Nodes
from sapwood._util.arrays import Floats, Ints

from .context import Context

#: Figures that differ by less than this share of their size are equal.
TIE = 1e-10


def split_gains(nodes: Nodes) -> Floats:
    """The weight times impurity that each split removes by itself; 0 where that is rounding."""
    cost = nodes.weight * nodes.impurity
    gain = cost - np.bincount(nodes.parent[1:], cost[1:], len(nodes))
    return np.where(nodes.is_leaf | (np.abs(gain) <= 1e-14 * cost), 0.0, gain)


def collapse_alphas(nodes: Nodes) -> Floats:
    """The alpha from which each node is a leaf or gone. No node outlasts its parent."""
    return find_alphas(nodes.parent, split_gains(nodes) / nodes.weight[0], nodes.n_branches)


def collapse_steps(nodes: Nodes, alphas: Floats) -> Ints:
    """For each node, the first of the ascending `alphas` at which it is a leaf or gone.

    Alpha 0 prunes nothing, so a split without gain lasts until the first alpha above 0.
    """
    lasts = np.maximum(collapse_alphas(nodes), np.finfo(float).smallest_subnormal)
    return np.where(nodes.is_leaf, 0, np.searchsorted(alphas * (1 + TIE), lasts))


def cost_complexity(nodes: Nodes, alpha: float) -> Nodes:
    """The smallest subtree with the least `impurity + alpha * leaves`; the whole tree for 0."""
    return nodes.cut(collapse_steps(nodes, np.array([alpha], float)) == 0)


def pruning_path(nodes: Nodes) -> tuple[Floats, Floats]:
    """Each alpha at which the pruned tree changes, from 0, and its leaves' total impurity."""
    inner = ~nodes.is_leaf
    alphas = np.append(0.0, collapse_alphas(nodes)[inner])
    whole = np.sum(nodes.weight * nodes.impurity, where=nodes.is_leaf)
    rises = np.append(whole, split_gains(nodes)[inner])
    order = np.argsort(alphas, kind="stable")
    alphas, impurities = alphas[order], np.cumsum(rises[order]) / nodes.weight[0]
    last_of_tie = np.append(alphas[1:] > alphas[:-1] * (1 + TIE), True)
    return alphas[last_of_tie], impurities[last_of_tie]


def leaf_counts(nodes: Nodes, alphas: Floats) -> Ints:
    """The leaves of the pruned tree at each of the ascending `alphas`."""
    lost = np.bincount(collapse_steps(nodes, alphas), np.maximum(nodes.n_children - 1, 0))
    counts: Ints = (nodes.is_leaf.sum() - np.cumsum(lost)[: len(alphas)]).astype(np.int64)
    return counts


def merge_leaves(nodes: Nodes, context: Context, merge_threshold: float) -> Nodes:
    """Join sibling leaves, again and again, while their impurity rises by under the threshold."""
    holds = np.maximum(split_gains(nodes), 0) >= merge_threshold * (1 - TIE) * nodes.weight
    return nodes.cut(nodes.subtree_sums(holds & ~nodes.is_leaf) == 0)
