"""Cost-complexity: where each node collapses, and what rows are told at many alphas at once."""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

import numpy as np

from sapwood._core.model.loss cimport Loss, row_loss
from sapwood._core.model.view cimport BLEND, TreeView
from sapwood._core.model.walk cimport Passage, Walker
from sapwood._core.prune.mix cimport add_answer, answer_as_leaf, mix_size, read_mix
from sapwood._core.util.sort cimport item_key, make_item, sort_items


cdef struct WeakLink:
    # Splits that collapse together: the cost that they save and the leaves that they add.
    double gain, leaves, alpha
    WeakLink* left
    WeakLink* right
    WeakLink* below  # the heap of the links further down


cdef WeakLink* merge(WeakLink* a, WeakLink* b) noexcept nogil:
    """Merge two skew heaps, with the greatest alpha on top, in amortised O(log n)."""
    cdef WeakLink* top
    cdef WeakLink* rest
    cdef WeakLink** hole = &top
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
    cdef WeakLink* links = <WeakLink*>calloc(n, sizeof(WeakLink))
    cdef WeakLink* link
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


@cython.final
cdef class TreeSequence:
    """Predicts with ever smaller subtrees of one tree, in one walk per row.

    `leaf_from` is the first step at which a node is a leaf, or `n_steps` if it never is one. When
    a node becomes a leaf, its value becomes the answer of the run that it is on, and the change
    goes up through the forks above.
    """

    cdef Walker walker
    cdef TreeView tree
    cdef const int64_t[::1] leaf_from
    cdef Py_ssize_t n_steps
    cdef uint64_t[::1] changes, spare  # of the row at hand: each a step and a place in the trail
    cdef double[:, ::1] answer, mix  # by run: what it gives, and the sums at the fork that ends it

    def __cinit__(self, Walker walker, TreeView tree, leaf_from, Py_ssize_t n_steps):
        self.walker, self.tree, self.leaf_from, self.n_steps = walker, tree, leaf_from, n_steps
        self.changes, self.spare = np.empty((2, tree.n_nodes + 1), np.uint64)
        self.make_room(1)
        walker.enter(tree)
        if tree.missing == BLEND:
            tree.weigh()

    cdef int make_room(self, Py_ssize_t n_runs) except -1:
        self.answer = np.empty((n_runs, self.tree.width + 1))
        self.mix = np.empty((n_runs, mix_size(self.tree)))
        return 0

    cdef Py_ssize_t list_changes(self, Py_ssize_t row) except -1 nogil:
        """Walk a row, put its changes in order with `n_steps` after them, and count them."""
        cdef Py_ssize_t k, n = 0, n_runs
        self.walker.walk(0, row, -1, -1)
        for k in range(self.walker.n_trail - 1, -1, -1):
            self.changes[n] = make_item(self.leaf_from[self.walker.trail[k].node], k)
            n += item_key(self.changes[n]) < self.n_steps
        self.changes[n] = make_item(self.n_steps, 0)
        n_runs = self.walker.trail[self.walker.n_trail - 1].run + 1
        if n_runs > self.mix.shape[0]:
            with gil:
                self.make_room(2 * n_runs)
        if n_runs > 1:
            sort_items(&self.changes[0], n, &self.spare[0])
            memset(&self.answer[0, 0], 0, n_runs * self.answer.strides[0])
            memset(&self.mix[0, 0], 0, n_runs * self.mix.strides[0])
        return n

    cdef inline const double* change(self, Py_ssize_t i) noexcept nogil:
        """Make the row's i-th change, and return its prediction.

        What a branch returns never falls by much, so taking old answers out loses no precision.
        """
        cdef Passage at = self.walker.trail[<uint32_t>self.changes[i]]
        cdef uint32_t child
        cdef double* new = &self.answer[0, 0]  # the first run is no branch, so its place is free
        cdef Py_ssize_t j
        answer_as_leaf(self.tree, at.node, new)
        while at.run:
            child = self.walker.trail[at.run].node
            add_answer(self.tree, child, &self.answer[at.run, 0], -1, &self.mix[at.run_above, 0])
            add_answer(self.tree, child, new, 1, &self.mix[at.run_above, 0])
            for j in range(self.tree.width + 1):
                self.answer[at.run, j] = new[j]
            read_mix(self.tree, &self.mix[at.run_above, 0], new)
            at = self.walker.trail[at.run_above]
        return new

    def add_predictions(self, const int64_t[::1] rows, double[:, :, ::1] totals):
        """Add what each step's tree predicts for `rows` to `totals[row, step]`."""
        cdef Py_ssize_t i, j, k, step
        cdef const double* prediction
        with nogil:
            for i in range(rows.shape[0]):
                for k in range(self.list_changes(rows[i])):
                    prediction = self.change(k)
                    for step in range(item_key(self.changes[k]), item_key(self.changes[k + 1])):
                        for j in range(totals.shape[2]):
                            totals[rows[i], step, j] += prediction[j]

    def sum_losses(self, const int64_t[::1] rows, Loss loss, const double[::1] weight, double unit):
        """The weighted sums over `rows` of the loss, in `unit`s, and of its square, by step."""
        cdef Py_ssize_t i, k, step
        cdef double[:, ::1] rise = np.zeros((2, self.n_steps))
        cdef const double* prediction
        cdef double now, last
        with nogil:
            for i in range(rows.shape[0]):
                last = 0
                for k in range(self.list_changes(rows[i])):
                    prediction, step = self.change(k), item_key(self.changes[k])
                    if step < item_key(self.changes[k + 1]):
                        now = row_loss(loss, rows[i], prediction) / unit
                        rise[0, step] += weight[rows[i]] * (now - last)
                        rise[1, step] += weight[rows[i]] * (now * now - last * last)
                        last = now
        return np.cumsum(rise, axis=1)
