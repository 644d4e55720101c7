"""Pruning by the loss on validation rows.

A row's prediction is the sum, over the leaves that it reaches, of its share times the leaf's
value. Both rules keep that sum up to date, so that a row with missing values is scored whole.
"""

from libc.string cimport memcpy

import numpy as np

from sapwood._core.model.node cimport count_branches
from sapwood._core.prune.descent cimport Cursor, Descent, Entry, Visit
from sapwood._core.prune.rows cimport EVERY_BRANCH, Routes, add_scaled, branch, is_leaf, loss


cdef inline bint improves(double before, double after) noexcept nogil:
    return after < before * (1 - 1e-12)


def stop_early(Routes tree):
    """From the root down, keep a split only if it lowers the loss with its children as leaves."""
    cdef Descent descent = Descent(tree, False)
    cdef Py_ssize_t i, b, row, first, width = tree.value.shape[1]
    cdef double[:, ::1] current = np.tile(tree.value[0], (tree.sample.weight.shape[0], 1))
    cdef double[:, ::1] split = np.empty_like(current)
    cdef Cursor at = Cursor(0, 0, False)
    cdef const Visit* visit
    cdef double share, part, loss_now, loss_split
    with nogil:
        while True:
            if not at.leaving and not is_leaf(tree, at.node):
                visit, first = descent.visits + at.node, tree.nodes[at.node].child
                loss_now = loss_split = 0
                for i in range(visit.start, visit.stop):
                    row, share = descent.entries[i].row, descent.entries[i].share
                    memcpy(&split[row, 0], &current[row, 0], width * sizeof(double))
                    add_scaled(&split[row, 0], &tree.value[at.node, 0], -share, width)
                    b = branch(tree, at.node, row)
                    if b == EVERY_BRANCH:
                        for b in range(count_branches(tree.nodes + at.node)):
                            part = share * tree.weight[first + b] / tree.weight[at.node]
                            add_scaled(&split[row, 0], &tree.value[first + b, 0], part, width)
                    else:
                        add_scaled(&split[row, 0], &tree.value[first + b, 0], share, width)
                    loss_now += tree.sample.weight[row] * loss(tree.sample, row, &current[row, 0])
                    loss_split += tree.sample.weight[row] * loss(tree.sample, row, &split[row, 0])
                if improves(loss_now, loss_split):
                    for i in range(visit.start, visit.stop):
                        row = descent.entries[i].row
                        memcpy(&current[row, 0], &split[row, 0], width * sizeof(double))
                else:
                    tree.nodes[at.node].child = at.node
            if not descent.advance(&at):
                break


cdef double[:, ::1] predict(Routes tree):
    """Each row's prediction by the tree as it stands."""
    cdef Descent descent = Descent(tree, False)
    cdef double[:, ::1] total = np.zeros((tree.sample.weight.shape[0], tree.value.shape[1]))
    cdef Cursor at = Cursor(0, 0, False)
    with nogil:
        while descent.advance(&at):
            if at.leaving and is_leaf(tree, at.node):
                add_value(descent, at.node, 1, total)
    return total


cdef void add_value(
    Descent descent, Py_ssize_t node, double sign, double[:, ::1] total
) noexcept nogil:
    """Add a node's value to the total of each row that reaches it, by the row's share."""
    cdef const double* value = &descent.tree.value[node, 0]
    cdef Py_ssize_t i
    cdef Entry entry
    for i in range(descent.visits[node].start, descent.visits[node].stop):
        entry = descent.entries[i]
        add_scaled(&total[entry.row, 0], value, sign * entry.share, total.shape[1])


def reduce_error(Routes tree):
    """Children first, make a node a leaf if that lowers the loss.

    A prediction is `behind + ahead`: the part from the leaves that the tour has passed, and the
    rest. `outside` is what `behind` was when a piece was cut from its row, so a subtree's own part
    of the prediction is `behind - outside`. For a whole row `outside` and `ahead` are 0 there.
    """
    cdef double[:, ::1] ahead = predict(tree)
    cdef Descent descent = Descent(tree, False)
    cdef Py_ssize_t i, j, row, width = tree.value.shape[1]
    cdef double[:, ::1] behind = np.zeros_like(ahead), outside = np.zeros((1, width))
    cdef double[::1] kept = np.empty(width), cut = np.empty(width)
    cdef Cursor at = Cursor(0, 0, False)
    cdef const Visit* visit
    cdef Entry entry
    cdef double loss_kept, loss_cut
    with nogil:
        while descent.advance(&at):
            visit = descent.visits + at.node
            if not at.leaving:
                if visit.n_pieces > outside.shape[0]:
                    with gil:
                        outside = np.pad(outside, ((0, visit.n_pieces), (0, 0)))
                # The pieces that are new here come last.
                j = visit.n_pieces - descent.visits[visit.parent].n_pieces
                for i in range(visit.stop - j, visit.stop):
                    entry = descent.entries[i]
                    memcpy(&outside[entry.piece, 0], &behind[entry.row, 0], width * sizeof(double))
            elif is_leaf(tree, at.node):
                add_value(descent, at.node, 1, behind)
                add_value(descent, at.node, -1, ahead)
            else:
                loss_kept = loss_cut = 0
                for i in range(visit.start, visit.stop):
                    entry, row = descent.entries[i], descent.entries[i].row
                    for j in range(width):
                        kept[j] = ahead[row, j] + behind[row, j]
                        cut[j] = ahead[row, j] + outside[entry.piece, j]
                    add_scaled(&cut[0], &tree.value[at.node, 0], entry.share, width)
                    loss_kept += tree.sample.weight[row] * loss(tree.sample, row, &kept[0])
                    loss_cut += tree.sample.weight[row] * loss(tree.sample, row, &cut[0])
                if improves(loss_kept, loss_cut):
                    tree.nodes[at.node].child = at.node
                    for i in range(visit.start, visit.stop):
                        entry, row = descent.entries[i], descent.entries[i].row
                        memcpy(&behind[row, 0], &outside[entry.piece, 0], width * sizeof(double))
                    add_value(descent, at.node, 1, behind)
