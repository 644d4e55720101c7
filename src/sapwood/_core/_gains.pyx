"""How much each feature's splits lower a tree's impurity.

A split's gain is the spread of its children's values about their mean, so it follows from the
leaves without any node's impurity. For Gini and squared error the spread is the squared distance;
for entropy and Poisson deviance it is the Kullback-Leibler divergence.
"""

from libc.math cimport log
from libc.stdint cimport uint32_t
from libc.string cimport memset

from ._node cimport Node, count_branches, feature_of
from ._view cimport TreeView, add_value

import numpy as np


def add_gains(TreeView tree, bint logarithmic, double[::1] gains):
    """Add to each feature's item its gain, in a unit that is the same throughout the tree."""
    cdef Py_ssize_t node, n_free, size = tree.width + 1
    cdef uint32_t child
    cdef const Node* at
    cdef double* own
    # A node needs a slot, for its weight and then its value, only until its parent is reached.
    n_free = most_waiting(tree)
    cdef double[:, ::1] slots = np.empty((n_free, size))
    cdef uint32_t[::1] free = np.arange(n_free, dtype=np.uint32)
    cdef uint32_t[::1] slot = np.empty(tree.n_nodes, np.uint32)
    with nogil:
        for node in range(tree.n_nodes - 1, -1, -1):
            at = tree.nodes + node
            if at.child == node:
                n_free -= 1
                slot[node] = free[n_free]
                own = &slots[slot[node], 0]
                memset(own, 0, size * sizeof(double))
                own[0] = tree.leaf_weight[at.rule.pair.first]
                add_value(tree, at.rule.pair.first, 1.0, own + 1)
                continue
            slot[node] = slot[at.child]
            own = &slots[slot[node], 0]
            for child in range(at.child + 1, at.child + count_branches(at)):
                gains[feature_of(at)] += join(own, &slots[slot[child], 0], size, logarithmic)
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


cdef Py_ssize_t most_waiting(TreeView tree) noexcept nogil:
    cdef Py_ssize_t node, waiting = 0, most = 0
    for node in range(tree.n_nodes - 1, -1, -1):
        waiting += 1 - <Py_ssize_t>count_branches(tree.nodes + node) * (
            tree.nodes[node].child != node
        )
        most = max(most, waiting)
    return most


cdef inline double join(
    double* own, const double* other, Py_ssize_t size, bint logarithmic
) noexcept nogil:
    """Pool `other` into `own`, and return the rise in weighted impurity."""
    cdef double weight = own[0] + other[0], spread = 0, mean, step
    cdef Py_ssize_t j
    if not weight:
        return 0
    cdef double share = other[0] / weight
    if logarithmic:
        for j in range(1, size):
            if own[j] != other[j]:
                mean = own[j] + share * (other[j] - own[j])
                spread += surprise(own[0], own[j], mean) + surprise(other[0], other[j], mean)
                own[j] = mean
    else:
        for j in range(1, size):
            step = other[j] - own[j]
            spread += step * step
            own[j] += share * step
        spread *= own[0] * share
    own[0] = weight
    return spread


cdef inline double surprise(double weight, double value, double mean) noexcept nogil:
    return weight * value * log(value / mean) if value > 0 and mean > 0 else 0.0
