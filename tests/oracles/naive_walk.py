"""Prediction, one node at a time."""

import numpy as np

from .naive_splits import branches_taken


def naive_walk(nodes, X, missing):
    """Each row's value, and the leaf that it reaches if missing values take one branch."""
    leaf = np.zeros(len(X), int)
    for node in np.flatnonzero(~nodes.is_leaf):
        here = leaf == node
        leaf[here] = nodes.first_child[node] + branches_taken(
            nodes, node, X[here, nodes.feature[node]]
        )
    if missing == "learn":
        return nodes.value[leaf], leaf

    def visit(node):
        """For every row, the value that the subtree returns, and the weight behind it."""
        if nodes.is_leaf[node]:
            return np.tile(nodes.value[node], (len(X), 1)), np.full(len(X), nodes.weight[node])
        values, totals = map(np.array, zip(*map(visit, nodes.children(node)), strict=True))
        x = X[:, nodes.feature[node]]
        taken = np.eye(len(values))[branches_taken(nodes, node, x)].T
        weight = nodes.weight[nodes.children(node), None]
        if missing == "blend":
            weight = np.where(totals.any(axis=0), totals, weight)
        share = np.where(np.isnan(x), weight / weight.sum(axis=0), taken)
        total = (share * totals).sum(axis=0)
        if missing == "blend":
            counts = share * totals
            share = np.divide(counts, total, out=share, where=total > 0)
        return (share[..., None] * values).sum(axis=0), total

    return visit(0)[0], leaf
