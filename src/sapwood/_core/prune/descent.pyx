"""A depth-first tour of a tree that knows, at each node, the rows that reach it.

Memory follows one path, and on leaving a node its entries are all still there, in some order.
"""

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport calloc, free, malloc

import numpy as np

from sapwood._core.grow.branches cimport Branch, Entry, distribute, gather, release
from sapwood._core.model.cells cimport Cells, dense_cell, read_cell
from sapwood._core.model.missing cimport takes_every_branch
from sapwood._core.model.node cimport (
    EVERY_BRANCH, THRESHOLD, Node, choose_branch, count_branches, feature_of, kind_of
)
from sapwood._core.model.view cimport LEARN, TreeView, is_leaf
from sapwood._core.model.walk cimport Walker
from sapwood._core.util.stop cimport spend
from sapwood._core.util.vector cimport prefetch


@cython.final
cdef class Descent:
    """Takes the walker's rows that have weight. With `afresh`, a row at a fork is shared out as in
    growth, by the rows at hand, and not by the tree's weights."""

    def __cinit__(self, Walker walker, TreeView tree, const double[::1] weight, bint afresh):
        cdef Py_ssize_t row, n = 0, room = weight.shape[0] + 1
        self.walker, self.tree, self.afresh = walker, tree, afresh
        self.taken = np.empty(room, np.int32)
        self.parent = np.zeros(tree.n_nodes, np.uint32)
        self.is_fork = np.zeros(tree.n_nodes, np.uint8)
        self.rows = <Branch*>calloc(tree.n_nodes, sizeof(Branch))
        self.entries = <Entry*>malloc(2 * room * sizeof(Entry))
        if self.rows == NULL or self.entries == NULL:
            raise MemoryError
        for row in range(weight.shape[0]):
            self.entries[n] = Entry(row, 0, weight[row])
            n += weight[row] > 0
        self.rows[0].entries, self.rows[0].n, self.spare = self.entries, n, self.entries + room
        if tree.missing != LEARN:
            tree.weigh()  # before a rule reshapes it

    def __dealloc__(self):
        cdef Py_ssize_t node
        for node in range(self.end_of_copies):
            release(self.rows + node)
        free(self.rows)
        free(self.entries)

    cdef bint advance(self, Cursor* at) except -1 nogil:
        """Move on to the next entering or leaving of a node. False once the root has been left."""
        cdef uint32_t parent = self.parent[at.node], first = self.tree.nodes[parent].child
        if at.leaving and at.node == at.root:
            return False
        if at.leaving:
            release(self.rows + at.node)
            at.leaving = at.node + 1 == first + count_branches(self.tree.nodes + parent)
            at.node = parent if at.leaving else at.node + 1
        elif is_leaf(self.tree, at.node):
            at.leaving = True
        else:
            self.divide(at.node)
            at.node = self.tree.nodes[at.node].child
        if self.rows[at.node].shared and not at.leaving:
            gather(self.rows + at.node, False)
        return True

    cdef int divide(self, uint32_t node) except -1 nogil:
        cdef Branch rows = self.rows[node]
        cdef const Node* test = self.tree.nodes + node
        cdef uint32_t child, first = test.child
        cdef Py_ssize_t n_missing, n_branches = count_branches(test)
        cdef int32_t* taken = &self.taken[0]
        cdef Cells cells = self.walker.cells
        if kind_of(test) == THRESHOLD and not cells.row_start:
            n_missing = find_branches(self.tree, test[0], cells, rows, taken, False)
        else:
            n_missing = find_branches(self.tree, test[0], cells, rows, taken, True)
        for child in range(first, first + n_branches):
            release(self.rows + child)  # an earlier tour may have ended halfway
            self.parent[child] = node
        self.is_fork[node] = n_missing > 0
        if n_missing:
            self.end_of_copies = max(self.end_of_copies, first + n_branches)
        cdef bint by_tree = n_missing and (n_missing == rows.n or not self.afresh)
        distribute(
            rows.entries, rows.n, taken, self.spare, self.rows + first, n_branches,
            n_missing > 0, self.tree.weight + first if by_tree else NULL,
        )
        return spend(&self.walker.watch, rows.n + n_branches * (1 + n_missing))


cdef inline Py_ssize_t find_branches(
    TreeView tree, Node test, Cells cells, Branch rows, int32_t* taken, bint with_categories
) noexcept nogil:
    """`branch_taken` for each entry, without a jump. Return how many take every branch."""
    cdef Py_ssize_t i, n_missing = 0
    cdef int32_t branch, every
    cdef double x
    if with_categories and not cells.row_start:  # so long a loop would wait for one cell at a time
        for i in range(rows.n):
            prefetch(dense_cell(&cells, rows.entries[i].row, feature_of(&test)))
    for i in range(rows.n):
        x = read_cell(&cells, rows.entries[i].row, feature_of(&test))
        branch = choose_branch(&test, tree.categories, x, with_categories, True)
        every = takes_every_branch(tree, x)
        taken[i], n_missing = branch + every * (EVERY_BRANCH - branch), n_missing + every
    return n_missing
