"""How much each feature's splits lower a tree's impurity.

A split's gain is the spread of its children's values about their mean, so it follows from the
leaves without any node's impurity. Each formula has its `divergence` for that.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memset

import numpy as np

from sapwood._core._criterion cimport SQUARES, Formula, divergence
from sapwood._core.model.node cimport Node, count_branches, feature_of
from sapwood._core.model.view cimport TreeView, first_value, place_in_value


cdef enum:
    CHUNK = 256  # nodes that are sorted into leaves and splits at once, to avoid a branch on each


def add_gains(TreeView tree, Formula formula, double[::1] gains):
    """Add to each feature's item its gain, in a unit that is the same throughout the tree."""
    cdef Py_ssize_t i, node, n_leaves, n_splits, n_free = 0, end = tree.n_nodes
    cdef Py_ssize_t size = tree.width + 1
    cdef uint32_t child
    cdef uint32_t leaves[CHUNK]
    cdef uint32_t splits[CHUNK]
    cdef const Node* at
    cdef double* own
    # A node needs a slot, for its weight and then its value, only until its parent is reached.
    cdef double[:, ::1] slots = np.empty((0, size))
    cdef uint32_t[::1] slot = np.empty(tree.n_nodes, np.uint32)
    cdef uint32_t[::1] free = np.empty(tree.n_leaves, np.uint32)
    cdef uint32_t n_used = 0
    with nogil:
        while end:
            n_leaves = n_splits = 0
            for node in range(end - 1, max(end - CHUNK, 0) - 1, -1):
                leaves[n_leaves] = splits[n_splits] = <uint32_t>node
                n_leaves += tree.nodes[node].child == node
                n_splits += tree.nodes[node].child != node
            end -= n_leaves + n_splits
            if n_used + n_leaves > slots.shape[0]:
                with gil:
                    slots = np.concatenate([slots, np.empty((n_used + n_leaves, size))])
            while n_free < n_leaves:
                free[n_free], n_free, n_used = n_used, n_free + 1, n_used + 1

            for i in range(n_leaves):
                n_free -= 1
                at, slot[leaves[i]] = tree.nodes + leaves[i], free[n_free]
                own = &slots[free[n_free], 0]
                own[0] = tree.leaf_weight[at.rule.pair.first]
                copy_value(tree, at.rule.pair.first, own + 1)
            for i in range(n_splits):
                at = tree.nodes + splits[i]
                slot[splits[i]] = slot[at.child]
                own = &slots[slot[at.child], 0]
                for child in range(at.child + 1, at.child + count_branches(at)):
                    gains[feature_of(at)] += join(own, &slots[slot[child], 0], size, formula)
                    free[n_free] = slot[child]
                    n_free += 1


def add_stated_gains(TreeView tree, const double[:] impurity, double[::1] gains):
    """The same for a tree that keeps each node's impurity."""
    cdef Py_ssize_t node
    cdef uint32_t above
    with nogil:
        tree.weigh()
        for node in range(1, tree.n_nodes):
            above = tree.parent[node]
            gains[feature_of(tree.nodes + above)] += tree.weight[node] * (
                impurity[above] - impurity[node]
            )


cdef inline void copy_value(TreeView tree, Py_ssize_t leaf, double* value) noexcept nogil:
    cdef Py_ssize_t item
    if tree.value_start:
        memset(value, 0, tree.width * sizeof(double))
    for item in range(first_value(tree, leaf), first_value(tree, leaf + 1)):
        value[place_in_value(tree, leaf, item)] = tree.values[item]


cdef inline double join(
    double* own, const double* other, Py_ssize_t size, Formula formula
) noexcept nogil:
    """Pool `other` into `own`, and return the rise in weighted impurity."""
    cdef double weight = own[0] + other[0], spread = 0, own_weight, mean, step
    cdef Py_ssize_t j
    if not weight:
        return 0
    cdef double share = other[0] / weight
    own_weight, own[0] = own[0], weight
    if formula == SQUARES:  # the same sum, in a form that is vectorised
        for j in range(1, size):
            step = other[j] - own[j]
            spread += step * step
            own[j] += share * step
        return spread * (own_weight * share)
    for j in range(1, size):
        if own[j] != other[j]:
            mean = own[j] + share * (other[j] - own[j])
            spread += own_weight * divergence(formula, own[j], mean)
            spread += other[0] * divergence(formula, other[j], mean)
            own[j] = mean
    return spread
