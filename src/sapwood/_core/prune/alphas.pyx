"""Cost-complexity: where each node collapses, and what rows are told at many alphas at once."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, qsort
from libc.string cimport memset

import numpy as np

from sapwood._core.model.node cimport count_branches
from sapwood._core.prune.rows cimport (
    EVERY_BRANCH, Routes, add_scaled, branch, count_work, is_leaf, loss
)


cdef struct Link:
    # Splits that collapse together: the cost that they save and the leaves that they add.
    double gain, leaves, alpha
    Link* left
    Link* right
    Link* below  # the heap of the links further down


cdef Link* merge(Link* a, Link* b) noexcept nogil:
    """Merge two skew heaps, with the greatest alpha on top, in amortised O(log n)."""
    cdef Link* top
    cdef Link* rest
    cdef Link** hole = &top
    while a and b:
        if a.alpha < b.alpha:
            a, b = b, a
        hole[0] = a
        hole = &a.left
        rest, a.right = a.right, a.left
        a = rest
    hole[0] = a if a else b
    return top


def find_alphas(const int64_t[::1] parent, const double[::1] gain, const int64_t[::1] n_children):
    """The alpha at which each split goes, given the cost that it saves by itself; 0 at leaves.

    A split goes at its gain per added leaf. Splits below it that would outlast it go with it, so
    it takes them in, strongest first, which raises its alpha. Each is taken in only once.
    """
    cdef Py_ssize_t node, n = parent.shape[0]
    cdef double[::1] alpha = np.zeros(n)
    cdef Link* links = <Link*>calloc(n, sizeof(Link))
    cdef Link* link
    if links == NULL:
        raise MemoryError
    with nogil:
        for node in range(n - 1, -1, -1):
            if n_children[node] == 0:
                continue
            link = links + node
            link.gain, link.leaves = gain[node], n_children[node] - 1
            while link.below and link.below.alpha * link.leaves >= link.gain:
                link.gain += link.below.gain
                link.leaves += link.below.leaves
                link.below = merge(link.below.left, link.below.right)
            link.alpha, link.left = link.gain / link.leaves, link.below
            alpha[node] = max(link.alpha, 0)
            if node:
                links[parent[node]].below = merge(links[parent[node]].below, link)
        for node in range(1, n):
            alpha[node] = min(alpha[node], alpha[parent[node]])
    free(links)
    return np.asarray(alpha)


cdef struct Piece:
    # This share of a row is at this node in all the trees before `step`.
    Py_ssize_t node, step
    double share


cdef int latest_first(const void* first, const void* second) noexcept nogil:
    cdef const Piece* a = <const Piece*>first
    cdef const Piece* b = <const Piece*>second
    if a.step != b.step:
        return 1 if a.step < b.step else -1
    return (a.node > b.node) - (a.node < b.node)


@cython.final
cdef class Sweep:
    """Predicts with a sequence of ever smaller trees, in one walk per row.

    `leaf_from` is the first step at which a node is a leaf or gone. The node answers from that
    step until its parent's.
    """

    cdef Routes tree
    cdef const int64_t[::1] leaf_from
    cdef Py_ssize_t n_steps
    cdef Piece* pieces
    cdef bint forked

    def __cinit__(self, Routes tree, leaf_from, Py_ssize_t n_steps):
        self.tree, self.leaf_from, self.n_steps = tree, leaf_from, n_steps
        self.pieces = <Piece*>calloc(3 * len(leaf_from), sizeof(Piece))
        if self.pieces == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.pieces)

    cdef Py_ssize_t walk(self, Py_ssize_t row) except -1 nogil:
        """List the nodes that a row reaches, parents first, and return how many."""
        cdef Py_ssize_t b, child, first, step, i = 0, n = 1
        cdef Piece piece
        cdef double share
        self.pieces[0], self.forked = Piece(0, self.n_steps, 1.0), False
        while i < n:
            piece = self.pieces[i]
            i += 1
            if is_leaf(self.tree, piece.node):
                continue
            first, step = self.tree.nodes[piece.node].child, self.leaf_from[piece.node]
            b = branch(self.tree, piece.node, row)
            if b != EVERY_BRANCH:
                self.pieces[n] = Piece(first + b, step, piece.share)
                n += 1
                continue
            self.forked = True
            for child in range(first, first + count_branches(self.tree.nodes + piece.node)):
                share = piece.share * self.tree.weight[child] / self.tree.weight[piece.node]
                self.pieces[n] = Piece(child, step, share)
                n += share > 0
        count_work(self.tree, n)
        return n

    def add_predictions(self, const int64_t[::1] rows, double[:, :, ::1] totals):
        """Add what each step's tree predicts for `rows` to `totals[row, step]`."""
        cdef Py_ssize_t i, j, step, width = totals.shape[2]
        cdef const double* value
        cdef Piece piece
        with nogil:
            for i in range(rows.shape[0]):
                for j in range(self.walk(rows[i])):
                    piece = self.pieces[j]
                    value = &self.tree.value[piece.node, 0]
                    for step in range(self.leaf_from[piece.node], piece.step):
                        add_scaled(&totals[rows[i], step, 0], value, piece.share, width)

    def sum_losses(self, const int64_t[::1] rows, double unit):
        """The weighted sums over `rows` of the loss, in `unit`s, and of its square, by step."""
        cdef Py_ssize_t i, j, n, n_changes, width = self.tree.value.shape[1]
        cdef double[:, ::1] rise = np.zeros((2, self.n_steps + 1))
        cdef double[::1] prediction = np.empty(width)
        cdef Piece* changes = self.pieces + self.leaf_from.shape[0]
        cdef Piece piece
        cdef double weight, now, last
        with nogil:
            for i in range(rows.shape[0]):
                # Going back from the smallest tree, a node's value comes in and later goes out.
                n, n_changes = self.walk(rows[i]), 0
                for j in range(n):
                    piece = self.pieces[j]
                    if self.leaf_from[piece.node] < piece.step:
                        changes[n_changes] = piece
                        changes[n_changes + 1] = Piece(
                            piece.node, self.leaf_from[piece.node], -piece.share
                        )
                        n_changes += 2
                if self.forked:
                    qsort(changes, n_changes, sizeof(Piece), latest_first)

                memset(&prediction[0], 0, width * sizeof(double))
                weight, last = self.tree.sample.weight[rows[i]], 0
                for j in range(n_changes - 1):
                    piece = changes[j]
                    add_scaled(&prediction[0], &self.tree.value[piece.node, 0], piece.share, width)
                    if changes[j + 1].step < piece.step:
                        now = loss(self.tree.sample, rows[i], &prediction[0]) / unit
                        rise[0, piece.step] -= weight * (now - last)
                        rise[1, piece.step] -= weight * (now * now - last * last)
                        last = now
                rise[0, 0] += weight * last
                rise[1, 0] += weight * last * last
        return np.cumsum(rise, axis=1)[:, :self.n_steps]
