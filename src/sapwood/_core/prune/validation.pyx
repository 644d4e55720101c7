"""Pruning by the loss on validation rows.

A row's prediction is the sum, over the leaves that it reaches, of its share times the leaf's
value. Both rules keep that sum up to date, so that a row with missing values is scored whole.
An entry's weight here is that share. A blend has no fixed shares, so blend.pyx serves it.
"""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

import numpy as np

from sapwood._core.grow.branches cimport Branch, Entry
from sapwood._core.model.cells cimport read_cell
from sapwood._core.model.loss cimport Loss, row_loss
from sapwood._core.model.missing cimport branch_taken, share_of
from sapwood._core.model.node cimport EVERY_BRANCH, count_branches, feature_of
from sapwood._core.model.view cimport TreeView, add_value, is_leaf
from sapwood._core.model.walk cimport Walker
from sapwood._core.prune.descent cimport Cursor, Descent, improves, make_leaf


def stop_early(Walker walker, TreeView tree, Loss loss, const double[::1] weight):
    """From the root down, keep a split only if it lowers the loss with its children as leaves."""
    cdef Descent descent = Descent(walker, tree, np.sign(weight), False)
    cdef double[:, ::1] current = np.zeros((weight.shape[0], tree.width))
    cdef double[:, ::1] split = np.empty_like(current)
    cdef Py_ssize_t i, size = tree.width * sizeof(double)
    cdef Cursor at = Cursor(0, 0, False)
    cdef Branch rows
    cdef uint32_t row
    cdef double loss_now, loss_split
    with nogil:
        add_node(descent, 0, 1, current)
        while True:
            if not at.leaving and not is_leaf(tree, at.node):
                rows, loss_now, loss_split = descent.rows[at.node], 0, 0
                for i in range(rows.n):
                    row = rows.entries[i].row
                    memcpy(&split[row, 0], &current[row, 0], size)
                    split_once(descent, at.node, rows.entries[i], &split[row, 0])
                    loss_now += weight[row] * row_loss(loss, row, &current[row, 0])
                    loss_split += weight[row] * row_loss(loss, row, &split[row, 0])
                if improves(loss_now, loss_split):
                    for i in range(rows.n):
                        row = rows.entries[i].row
                        memcpy(&current[row, 0], &split[row, 0], size)
                else:
                    make_leaf(tree, at.node)
            if not descent.advance(&at):
                break


cdef inline void split_once(
    Descent descent, uint32_t node, Entry entry, double* prediction
) noexcept nogil:
    """Put the values of a node's children in place of its own."""
    cdef uint32_t child, first = descent.tree.nodes[node].child
    cdef uint32_t feature = feature_of(descent.tree.nodes + node)
    cdef double x = read_cell(&descent.walker.cells, entry.row, feature)
    cdef int32_t branch = branch_taken(descent.tree, node, x)
    add_value(descent.tree, node, -entry.weight, prediction)
    if branch != EVERY_BRANCH:
        add_value(descent.tree, first + branch, entry.weight, prediction)
        return
    for child in range(first, first + count_branches(descent.tree.nodes + node)):
        add_value(descent.tree, child, entry.weight * share_of(descent.tree, child), prediction)


cdef void add_node(
    Descent descent, uint32_t node, double sign, double[:, ::1] total
) noexcept nogil:
    """Add a node's value to the total of each row that reaches it, by the row's share."""
    cdef const Entry* entries = descent.rows[node].entries
    cdef Py_ssize_t i
    for i in range(descent.rows[node].n):
        add_value(descent.tree, node, sign * entries[i].weight, &total[entries[i].row, 0])


def reduce_error(Walker walker, TreeView tree, Loss loss, const double[::1] weight):
    """Children first, make a node a leaf if that lowers the loss.

    A prediction is `behind + ahead`: the part from the leaves that the tour has passed, and the
    rest. `outside[entry.label]` is what `behind` was when the entry left its last fork, so a
    subtree's own part is `behind - outside`. For a whole row `outside` and `ahead` are 0 there.
    """
    cdef Descent descent = Descent(walker, tree, np.sign(weight), False)
    cdef Py_ssize_t i, j, width = tree.width, size = tree.width * sizeof(double)
    cdef double[:, ::1] ahead = np.zeros((weight.shape[0], width)), behind = np.zeros_like(ahead)
    cdef double[:, ::1] outside = np.zeros((1, width))
    cdef uint32_t[::1] last_label = np.zeros(tree.n_nodes, np.uint32)  # in use down to each node
    cdef double[::1] kept = np.empty(width), cut = np.empty(width)
    cdef Cursor at = Cursor(0, 0, False)
    cdef Branch rows
    cdef Entry entry
    cdef uint32_t label
    cdef double loss_kept, loss_cut
    with nogil:
        while descent.advance(&at):
            if at.leaving and is_leaf(tree, at.node):
                add_node(descent, at.node, 1, ahead)
        at.leaving = False
        while descent.advance(&at):
            rows = descent.rows[at.node]
            if not at.leaving:
                label = last_label[descent.parent[at.node]]
                for i in range(rows.n if descent.is_fork[descent.parent[at.node]] else 0):
                    if rows.entries[i].weight < 1:
                        label += 1
                        rows.entries[i].label = label
                        if label == outside.shape[0]:
                            with gil:
                                outside = np.tile(outside, (2, 1))
                        memcpy(&outside[label, 0], &behind[rows.entries[i].row, 0], size)
                last_label[at.node] = label
            elif is_leaf(tree, at.node):
                add_node(descent, at.node, 1, behind)
                add_node(descent, at.node, -1, ahead)
            else:
                loss_kept = loss_cut = 0
                for i in range(rows.n):
                    entry = rows.entries[i]
                    for j in range(width):
                        kept[j] = ahead[entry.row, j] + behind[entry.row, j]
                        cut[j] = ahead[entry.row, j] + outside[entry.label, j]
                    add_value(tree, at.node, entry.weight, &cut[0])
                    loss_kept += weight[entry.row] * row_loss(loss, entry.row, &kept[0])
                    loss_cut += weight[entry.row] * row_loss(loss, entry.row, &cut[0])
                if improves(loss_kept, loss_cut):
                    make_leaf(tree, at.node)
                    for i in range(rows.n):
                        entry = rows.entries[i]
                        memcpy(&behind[entry.row, 0], &outside[entry.label, 0], size)
                    add_node(descent, at.node, 1, behind)
