"""How much worse a tree predicts when one feature at a time is taken from another row."""

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core.model.cells cimport read_cell
from sapwood._core.model.node cimport Node, branch_of, feature_of
from sapwood._core.model.view cimport TreeView, add_value
from sapwood._core.model.walk cimport Walker
from sapwood._core.util.stop cimport Stop, Watch, spend, start_watch


def add_losses(
    Walker walker,
    TreeView tree,
    const int64_t[::1] rows,
    const int64_t[::1] donors,
    const double[:, ::1] y,
    const double[::1] weight,
    const int64_t[::1] n_classes,
    double[::1] rises,
    Stop stop,
):
    """Add to each feature's item the weighted rise in loss. `y` and `weight` follow `rows`.

    A row is walked again only for the features whose new value turns it off its path, and only
    from the first test where that happens.
    """
    cdef double[::1] value = np.empty(tree.width)
    cdef uint32_t[::1] path = np.empty(tree.n_leaves, np.uint32)
    cdef int64_t[::1] done_for = np.full(rises.shape[0], -1, np.int64)
    cdef Py_ssize_t i, k, length
    cdef Watch watch = start_watch(stop)
    cdef uint32_t feature, start = 0
    cdef const Node* at
    cdef double base, own, given
    cdef bint forked
    walker.enter(tree)
    with nogil:
        for i in range(rows.shape[0]):
            walker.walk(0, rows[i], -1, -1)
            base = loss(walker, &value[0], &y[i, 0], n_classes)
            length, forked = walker.n_trail, False
            memcpy(&path[0], walker.trail, length * sizeof(uint32_t))
            for k in range(length):
                at = tree.nodes + path[k]
                feature = feature_of(at)
                own = read_cell(&walker.cells, rows[i], feature)
                given = read_cell(&walker.cells, donors[i], feature)
                if not forked:
                    start, forked = path[k], own != own and walker.spreads_missing
                if done_for[feature] != i and (
                    branch_of(at, tree.categories, own) != branch_of(at, tree.categories, given)
                    or walker.spreads_missing and (own != own) != (given != given)
                ):
                    done_for[feature] = i
                    walker.walk(start, rows[i], donors[i], feature)
                    rises[feature] += weight[i] * (
                        loss(walker, &value[0], &y[i, 0], n_classes) - base
                    )
                    spend(&watch, walker.n_trail)
            spend(&watch, length)


cdef inline double loss(
    Walker walker, double* value, const double* y, const int64_t[::1] n_classes
) noexcept nogil:
    """Over the outputs, the number of wrong classes or the squared error of the last walk."""
    cdef Py_ssize_t i, leaf, output, best
    cdef double total = 0
    memset(value, 0, walker.tree.width * sizeof(double))
    for i in range(walker.n_reached):
        leaf = walker.tree.nodes[walker.reached[i]].rule.pair.first
        add_value(walker.tree, leaf, walker.share[i], value)
    if not n_classes.shape[0]:
        for output in range(walker.tree.width):
            total += (value[output] - y[output]) * (value[output] - y[output])
    for output in range(n_classes.shape[0]):
        best = 0
        for i in range(1, n_classes[output]):
            best = i if value[i] > value[best] else best
        total += best != y[output]
        value += n_classes[output]
    return total
