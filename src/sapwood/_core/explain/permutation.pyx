"""How much worse a tree predicts when one feature at a time is taken from another row."""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

import numpy as np

from sapwood._core.model.cells cimport read_cell
from sapwood._core.model.loss cimport Loss, row_loss
from sapwood._core.model.missing cimport branch_taken
from sapwood._core.model.node cimport EVERY_BRANCH, feature_of
from sapwood._core.model.view cimport TreeView, is_leaf
from sapwood._core.model.walk cimport Walker


def add_losses(
    Walker walker,
    TreeView tree,
    Loss loss,
    const int64_t[::1] rows,
    const int64_t[::1] donors,
    const double[::1] weight,
    double[::1] rises,
):
    """Add to each feature's item the weighted rise in loss. `donors` and `weight` follow `rows`.

    A row is walked again only for the features whose new value turns it off its path, and only
    from the first test where that happens, or from the first fork if that comes before.
    """
    cdef double[::1] value = np.empty(tree.width)
    cdef uint32_t[::1] tests = np.empty(tree.n_leaves + 1, np.uint32)
    cdef int64_t[::1] done_for = np.full(rises.shape[0], -1, np.int64)
    cdef Py_ssize_t i, k, n_tests
    cdef uint32_t feature, start = 0
    cdef int32_t own, given
    cdef double base
    cdef bint forked
    walker.enter(tree)
    with nogil:
        for i in range(rows.shape[0]):
            walker.walk(0, rows[i], -1, -1)
            base, n_tests, forked = score(walker, loss, rows[i], &value[0]), 0, False
            for k in range(walker.n_trail):
                tests[n_tests] = walker.trail[k].node
                n_tests += not is_leaf(tree, tests[n_tests])
            for k in range(n_tests):
                feature = feature_of(tree.nodes + tests[k])
                own = branch_taken(tree, tests[k], read_cell(&walker.cells, rows[i], feature))
                given = branch_taken(tree, tests[k], read_cell(&walker.cells, donors[i], feature))
                if not forked:
                    start, forked = tests[k], own == EVERY_BRANCH
                if done_for[feature] != i and own != given:
                    done_for[feature] = i
                    walker.walk(start, rows[i], donors[i], feature)
                    rises[feature] += weight[i] * (score(walker, loss, rows[i], &value[0]) - base)


cdef inline double score(Walker walker, Loss loss, int64_t row, double* value) noexcept nogil:
    """The loss of the last walk."""
    memset(value, 0, walker.tree.width * sizeof(double))
    walker.add_prediction(value)
    return row_loss(loss, row, value)
