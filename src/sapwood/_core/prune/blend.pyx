"""The rules of validation.pyx for missing="blend".

In a blend, cutting one branch changes the shares of all the others. So each row keeps, for each of
its forks above the node at hand, the mix of the other branches there. Its prediction is its answer
at the node, taken up through those.
"""

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core.grow.branches cimport Branch
from sapwood._core.model.cells cimport read_cell
from sapwood._core.model.loss cimport Loss, row_loss
from sapwood._core.model.missing cimport branch_taken
from sapwood._core.model.node cimport EVERY_BRANCH, count_branches, feature_of
from sapwood._core.model.view cimport TreeView, is_leaf
from sapwood._core.model.walk cimport Walker
from sapwood._core.prune.descent cimport Cursor, Descent, improves, make_leaf
from sapwood._core.prune.mix cimport add_answer, answer_as_leaf, mix_size, read_mix, sum_of_squares
from sapwood._core.util.stop cimport spend


cdef enum:
    # The links of an open fork: the row's next one above, or 0; and the child that the tour is in.
    ABOVE = 0
    CHILD = 1


def stop_early(Walker walker, TreeView tree, Loss loss, weight):
    BlendPruner(walker, tree, loss, weight, True).prune()


def reduce_error(Walker walker, TreeView tree, Loss loss, weight):
    BlendPruner(walker, tree, loss, weight, False).prune()


@cython.final
cdef class BlendPruner:
    """With `from_root`, nodes that the tour has not entered count as leaves."""

    cdef Walker walker
    cdef TreeView tree
    cdef Descent descent
    cdef Loss loss
    cdef bint from_root
    cdef double[::1] mix, other  # scratch: a mix and an answer
    # By row: its weight, its answer at the node last left, and its innermost open fork, or 0.
    cdef const double[::1] weight
    cdef double[:, ::1] answer
    cdef int64_t[::1] innermost
    # By open fork of a row, from 1: the mixes of the branches before and after the child.
    cdef int64_t[:, ::1] links
    cdef double[:, ::1] behind, ahead
    cdef double[::1] squares_summed  # in `ahead`, when it was last summed afresh
    cdef Py_ssize_t n_open

    def __cinit__(self, Walker walker, TreeView tree, Loss loss, weight, bint from_root):
        self.walker, self.tree, self.loss, self.from_root = walker, tree, loss, from_root
        self.descent, self.weight = Descent(walker, tree, np.sign(weight), False), weight
        self.mix, self.other = np.empty((2, mix_size(tree)))
        self.answer = np.empty((len(weight), tree.width + 1))
        self.innermost = np.zeros(len(weight), np.int64)
        self.links, self.squares_summed = np.zeros((1, 2), np.int64), np.zeros(1)
        self.behind, self.ahead = np.zeros((2, 1, mix_size(tree)))
        walker.enter(tree)

    def prune(self):
        cdef Cursor at = Cursor(0, 0, False)
        with nogil:
            self.enter(0)
            while self.descent.advance(&at):
                if at.leaving:
                    self.leave(at.node)
                else:
                    self.enter(at.node)

    cdef int enter(self, uint32_t node) except -1 nogil:
        cdef Branch rows = self.descent.rows[node]
        cdef Py_ssize_t i
        for i in range(rows.n if node and self.descent.is_fork[self.tree.parent[node]] else 0):
            if self.branch(self.tree.parent[node], rows.entries[i].row) == EVERY_BRANCH:
                self.move_to(node, rows.entries[i].row)
        if self.from_root and not is_leaf(self.tree, node):
            for i in range(rows.n):
                self.answer_by_children(node, rows.entries[i].row)
            if not improves(self.sum_losses(node, True), self.sum_losses(node, False)):
                make_leaf(self.tree, node)
        for i in range(0 if is_leaf(self.tree, node) else rows.n):
            if self.branch(node, rows.entries[i].row) == EVERY_BRANCH:
                self.open_fork(node, rows.entries[i].row)
        return 0

    cdef int leave(self, uint32_t node) except -1 nogil:
        cdef Branch rows = self.descent.rows[node]
        cdef Py_ssize_t i, row, fork
        if not is_leaf(self.tree, node):
            for i in range(rows.n if self.descent.is_fork[node] else 0):
                row, fork = rows.entries[i].row, self.innermost[rows.entries[i].row]
                if fork and self.tree.parent[self.links[fork, <int>CHILD]] == node:
                    read_mix(self.tree, &self.behind[fork, 0], &self.answer[row, 0])
                    self.innermost[row], self.n_open = self.links[fork, <int>ABOVE], self.n_open - 1
            if not self.from_root:
                if improves(self.sum_losses(node, False), self.sum_losses(node, True)):
                    make_leaf(self.tree, node)
        for i in range(rows.n):
            row, fork = rows.entries[i].row, self.innermost[rows.entries[i].row]
            if is_leaf(self.tree, node):
                answer_as_leaf(self.tree, node, &self.answer[row, 0])
            if fork and self.links[fork, <int>CHILD] == node:
                add_answer(self.tree, node, &self.answer[row, 0], 1, &self.behind[fork, 0])
        return 0

    cdef inline int branch(self, uint32_t node, Py_ssize_t row) noexcept nogil:
        cdef uint32_t feature = feature_of(self.tree.nodes + node)
        return branch_taken(self.tree, node, read_cell(&self.walker.cells, row, feature))

    cdef int open_fork(self, uint32_t node, Py_ssize_t row) except -1 nogil:
        self.n_open += 1
        cdef Py_ssize_t fork = self.n_open
        if fork == self.links.shape[0]:
            with gil:
                self.links = np.tile(self.links, (2, 1))
                self.behind, self.ahead = np.tile(self.behind, (2, 1)), np.tile(self.ahead, (2, 1))
                self.squares_summed = np.tile(self.squares_summed, 2)
        self.links[fork, <int>ABOVE], self.innermost[row] = self.innermost[row], fork
        self.links[fork, <int>CHILD] = self.tree.nodes[node].child
        self.squares_summed[fork] = -1
        memset(&self.behind[fork, 0], 0, self.behind.strides[0])
        return 0

    cdef int move_to(self, uint32_t child, Py_ssize_t row) except -1 nogil:
        """Take a child out of `ahead`. Once little is left, rounding would show, so sum afresh."""
        cdef Py_ssize_t fork = self.innermost[row]
        cdef double* ahead = &self.ahead[fork, 0]
        self.links[fork, <int>CHILD] = child
        if self.squares_summed[fork] >= 0 and child + 1 < self.end_of_siblings(child):
            self.add_unvisited(child, row, -1, ahead)
            if 8 * sum_of_squares(self.tree, ahead) >= self.squares_summed[fork]:
                return 0
        self.sum_siblings(child + 1, self.end_of_siblings(child), row, ahead)
        self.squares_summed[fork] = sum_of_squares(self.tree, ahead)
        return 0

    cdef inline uint32_t end_of_siblings(self, uint32_t child) noexcept nogil:
        cdef uint32_t parent = self.tree.parent[child]
        return self.tree.nodes[parent].child + count_branches(self.tree.nodes + parent)

    cdef int sum_siblings(
        self, uint32_t first, uint32_t end, Py_ssize_t row, double* mix
    ) except -1 nogil:
        cdef uint32_t child
        memset(mix, 0, self.ahead.strides[0])
        for child in range(first, end):
            self.add_unvisited(child, row, 1, mix)
        return spend(&self.walker.watch, end - first)

    cdef int add_unvisited(
        self, uint32_t child, Py_ssize_t row, double sign, double* mix
    ) except -1 nogil:
        cdef double* answer = &self.other[0]
        if self.from_root:
            answer_as_leaf(self.tree, child, answer)
        else:
            self.walker.walk(child, row, -1, -1)
            memset(answer, 0, self.tree.width * sizeof(double))
            self.walker.add_prediction(answer)
            answer[self.tree.width] = self.walker.returned
            if self.walker.n_reached == 1:
                answer[self.tree.width] = self.tree.weight[self.walker.reached[0]]
        add_answer(self.tree, child, answer, sign, mix)
        return 0

    cdef int answer_by_children(self, uint32_t node, Py_ssize_t row) except -1 nogil:
        cdef uint32_t first = self.tree.nodes[node].child
        cdef int branch = self.branch(node, row)
        if branch == EVERY_BRANCH:
            self.sum_siblings(first, self.end_of_siblings(first), row, &self.mix[0])
            read_mix(self.tree, &self.mix[0], &self.answer[row, 0])
        else:
            answer_as_leaf(self.tree, first + branch, &self.answer[row, 0])
        return 0

    cdef double sum_losses(self, uint32_t node, bint as_leaf) noexcept nogil:
        """Of a node's rows, given their answers or else the node's own."""
        cdef Branch rows = self.descent.rows[node]
        cdef double* answer = &self.other[0]
        cdef Py_ssize_t i, j, row, fork
        cdef double total = 0
        for i in range(rows.n):
            row, fork = rows.entries[i].row, self.innermost[rows.entries[i].row]
            if as_leaf:
                answer_as_leaf(self.tree, node, answer)
            else:
                memcpy(answer, &self.answer[row, 0], self.answer.strides[0])
            while fork:
                for j in range(self.mix.shape[0]):
                    self.mix[j] = self.behind[fork, j] + self.ahead[fork, j]
                add_answer(self.tree, self.links[fork, <int>CHILD], answer, 1, &self.mix[0])
                read_mix(self.tree, &self.mix[0], answer)
                fork = self.links[fork, <int>ABOVE]
            total += self.weight[row] * row_loss(self.loss, row, answer)
        return total
