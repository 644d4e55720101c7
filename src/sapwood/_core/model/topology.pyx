"""Passes over a tree's links. Children follow their parent, so none needs a stack."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import numpy as np

from sapwood._core.model.node cimport count_branches
from sapwood._core.model.view cimport TreeView, is_leaf, leaf_number
from sapwood._core.util.sort cimport item_key, make_item, sort_items


def sum_upwards(const int64_t[::1] parent, double[:, ::1] values):
    """Add to each node's row of values those of all its descendants, in place."""
    cdef Py_ssize_t node, j
    with nogil:
        for node in range(parent.shape[0] - 1, 0, -1):
            for j in range(values.shape[1]):
                values[parent[node], j] += values[node, j]


def sum_class_shares(TreeView tree, const double[::1] weight):
    """Every node's class shares, in the layout of the leaves': numbers, starts and columns.

    Nodes are written from the last one back. An inner node holds its weight of each class until
    its parent has read that.
    """
    cdef Py_ssize_t node, child, i, n, item, free = count_class_shares(tree)
    if free >= 1LL << 32:
        raise MemoryError("the tree's nodes hold more than 2**32 class shares")
    arrays = np.empty(free), np.empty(tree.n_nodes + 1, np.uint32), np.empty(free, np.uint32)
    cdef double[::1] share = arrays[0], total = np.zeros(tree.width)
    cdef uint32_t[::1] start = arrays[1], column = arrays[2]
    cdef uint64_t[:, ::1] present = np.empty((2, tree.width + 1), np.uint64)
    cdef Py_ssize_t first
    cdef double amount
    start[tree.n_nodes] = free
    with nogil:
        for node in range(tree.n_nodes - 1, -1, -1):
            if is_leaf(tree, node):
                first = tree.value_start[leaf_number(tree, node)]
                for item in range(tree.value_start[leaf_number(tree, node) + 1], first, -1):
                    free -= 1
                    share[free], column[free] = tree.values[item - 1], tree.value_column[item - 1]
                start[node] = free
                continue
            n, first = 0, tree.nodes[node].child
            for child in range(first + count_branches(tree.nodes + node) - 1, first - 1, -1):
                for item in range(start[child], start[child + 1]):
                    if is_leaf(tree, child):
                        amount = share[item] * weight[child]
                    else:
                        amount, share[item] = share[item], share[item] / weight[child]
                    present[0, n] = make_item(column[item], 0)
                    n += (total[column[item]] == 0) & (amount > 0)
                    total[column[item]] += amount
            sort_items(&present[0, 0], n, &present[1, 0])
            start[node] = free = free - n
            for i in range(n):
                column[free + i] = item_key(present[0, i])
                share[free + i], total[column[free + i]] = total[column[free + i]], 0
        for item in range(start[0], start[0 if is_leaf(tree, 0) else 1]):
            share[item] /= weight[0]
    return arrays[0][free:], arrays[1] - np.uint32(free), arrays[2][free:]


cdef Py_ssize_t count_class_shares(TreeView tree) except -1:
    """No fewer than all nodes hold."""
    cdef uint32_t[::1] most = np.empty(tree.n_nodes, np.uint32)
    cdef Py_ssize_t node, child, n, first, total = 0
    with nogil:
        for node in range(tree.n_nodes - 1, -1, -1):
            n, first = 0, tree.nodes[node].child
            if first == node:
                n = tree.value_start[leaf_number(tree, node) + 1]
                n -= tree.value_start[leaf_number(tree, node)]
            else:
                for child in range(first, first + count_branches(tree.nodes + node)):
                    n += most[child]
            most[node] = min(n, tree.width)
            total += most[node]
    return total


def count_above(const int64_t[::1] parent, const unsigned char[::1] marked):
    """How many ancestors of each node are marked."""
    counts = np.zeros(parent.shape[0], np.int64)
    cdef int64_t[::1] count = counts
    cdef Py_ssize_t node
    with nogil:
        for node in range(1, parent.shape[0]):
            count[node] = count[parent[node]] + marked[parent[node]]
    return counts


def list_paths(const int64_t[::1] parent, const int64_t[::1] leaves, const int64_t[::1] start):
    """The nodes from the root down to each leaf, each path from its `start` to the next."""
    paths = np.empty(start[leaves.shape[0]], np.int32)
    cdef int32_t[::1] visited = paths
    cdef Py_ssize_t i, place
    cdef int64_t node
    with nogil:
        for i in range(leaves.shape[0]):
            node = leaves[i]
            for place in range(start[i + 1] - 1, start[i] - 1, -1):
                visited[place], node = <int32_t>node, parent[node]
    return paths
