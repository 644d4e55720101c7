"""A depth-first tour of a tree that knows, at each node, the rows that reach it.

Memory follows one path, and on leaving a node its entries are all still there, in some order.
"""

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport calloc, free

import numpy as np

from sapwood._core.grow.branches cimport Branch, distribute, gather, release
from sapwood._core.model.cells cimport Cells, read_cell
from sapwood._core.model.missing cimport takes_every_branch
from sapwood._core.model.node cimport EVERY_BRANCH, Node, branch_of, count_branches, feature_of
from sapwood._core.model.view cimport TreeView, is_leaf
from sapwood._core.model.walk cimport Walker
from sapwood._core.util.stop cimport spend

ENTRY = np.dtype([("row", np.uint32), ("label", np.uint32), ("weight", np.float64)])


@cython.final
cdef class Descent:
    """Takes the walker's rows that have weight. With `afresh`, a row at a fork is shared out as in
    growth, by the rows at hand, and not by the tree's weights."""

    def __cinit__(self, Walker walker, TreeView tree, weight, bint afresh):
        self.walker, self.tree, self.afresh = walker, tree, afresh
        rows = np.flatnonzero(weight)
        entries = np.zeros(len(rows) + 1, ENTRY)  # one more, so that there is a first
        entries["row"][:len(rows)], entries["weight"][:len(rows)] = rows, weight[rows]
        self.entries, self.spare = entries, np.empty_like(entries)
        self.taken = np.empty(len(entries), np.int32)
        self.parent = np.zeros(tree.n_nodes, np.uint32)
        self.is_fork = np.zeros(tree.n_nodes, np.uint8)
        self.n_nodes, self.rows = tree.n_nodes, <Branch*>calloc(tree.n_nodes, sizeof(Branch))
        if self.rows == NULL:
            raise MemoryError
        self.rows[0].entries, self.rows[0].n = &self.entries[0], len(rows)
        tree.weigh()

    def __dealloc__(self):
        cdef Py_ssize_t node
        for node in range(self.n_nodes if self.rows else 0):
            release(self.rows + node)
        free(self.rows)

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
        cdef Cells cells = self.walker.cells
        cdef Node test = self.tree.nodes[node]
        cdef const uint32_t* categories = self.tree.categories
        cdef uint32_t child, first = test.child
        cdef Py_ssize_t i, n_missing = 0, n_branches = count_branches(&test)
        cdef int32_t* taken = &self.taken[0]
        cdef int32_t every
        cdef double x
        for i in range(rows.n):  # `branch_taken`, without a jump
            x = read_cell(&cells, rows.entries[i].row, feature_of(&test))
            taken[i], every = branch_of(&test, categories, x), takes_every_branch(self.tree, x)
            taken[i] += every * (EVERY_BRANCH - taken[i])
            n_missing += every
        for child in range(first, first + n_branches):
            release(self.rows + child)  # an earlier tour may have ended halfway
            self.parent[child] = node
        self.is_fork[node] = n_missing > 0
        distribute(
            rows.entries, rows.n, taken, &self.spare[0], self.rows + first, n_branches,
            n_missing > 0, NULL if self.afresh and n_missing < rows.n else self.tree.weight + first,
        )
        return spend(&self.walker.watch, rows.n + n_branches * (1 + n_missing))
