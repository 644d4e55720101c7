"""Passes over a tree's links. Children follow their parent, so none needs a stack."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def sum_upwards(const int64_t[::1] parent, double[:, ::1] values):
    """Add to each node's row of values those of all its descendants, in place."""
    cdef Py_ssize_t node, j
    with nogil:
        for node in range(parent.shape[0] - 1, 0, -1):
            for j in range(values.shape[1]):
                values[parent[node], j] += values[node, j]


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
