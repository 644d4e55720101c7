"""C4.5's error-based pruning, with subtree raising. Weights count as rows."""

cimport cython
from libc.math cimport INFINITY, NAN, expm1, log, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memset

import numpy as np

from sapwood._core.model.cells cimport read_cell
from sapwood._core.model.node cimport (
    MISSING_SHIFT, MULTIWAY, Node, count_branches, feature_of, kind_of
)
from sapwood._core.prune.descent cimport Cursor, Descent, Entry, Visit
from sapwood._core.prune.rows cimport Routes, Sample, add_scaled, is_leaf


cdef double SLACK = 0.1  # the smaller tree wins if its estimate is at most this much higher
cdef double EPSILON = 1e-6


@cython.final
cdef class Pessimist:
    """Prunes `tree`, given each node's class weights and rows. Raising counts both afresh."""

    cdef Routes tree
    cdef Sample sample
    cdef Descent descent
    cdef double[:, ::1] counts
    cdef double[::1] rows, estimate, trial
    cdef unsigned char[::1] forks  # whether some row goes down every branch of the node
    cdef double log_confidence, z
    cdef bint raising

    def __init__(self, Routes tree, counts, rows, double confidence, double z, bint raising):
        self.tree, self.sample, self.descent = tree, tree.sample, Descent(tree, True)
        self.counts, self.rows = counts, rows
        self.estimate, self.trial = np.empty(len(rows)), np.empty(counts.shape[1])
        self.forks = np.zeros(len(rows), np.uint8)
        self.log_confidence, self.z, self.raising = log(confidence), z, raising

    def prune(self):
        cdef Cursor at = Cursor(0, 0, False)
        with nogil:
            while self.descent.advance(&at):
                if at.leaving and self.settle(at.node):
                    at.leaving = False  # a branch has taken its place: prune that again

    cdef bint settle(self, Py_ssize_t node) except -1 nogil:
        """Keep a node, make it a leaf, or raise its largest branch; True for the last."""
        cdef Py_ssize_t child, largest, first = self.tree.nodes[node].child
        cdef double as_leaf, as_tree = 0, as_branch = INFINITY
        if self.raising:
            self.recount(node)
        as_leaf = self.estimate[node] = self.leaf_errors(&self.counts[node, 0])
        if first == node:
            return False

        largest = first
        for child in range(first, first + count_branches(self.tree.nodes + node)):
            as_tree += self.estimate[child]
            if self.weight(child) > self.weight(largest) - EPSILON:
                largest = child
        if self.raising:
            self.forks[node] = self.shares_rows(node)
            as_branch = self.estimate[largest] + self.added_errors(node, largest)
            if as_branch != as_branch:
                as_branch = self.branch_errors(node, largest, as_tree + SLACK + EPSILON)

        if as_leaf < min(as_tree, as_branch) + SLACK + EPSILON:
            self.tree.nodes[node].child = node
        elif as_branch < as_tree + SLACK + EPSILON and not is_leaf(self.tree, largest):
            self.tree.nodes[node] = self.tree.nodes[largest]
            return True
        else:
            self.estimate[node] = as_tree
            if self.raising:
                self.aim_missing(node, largest)
        return False

    cdef inline bint shares_rows(self, Py_ssize_t node) noexcept nogil:
        return self.descent.visits[node].missing < self.descent.visits[node].stop

    cdef double added_errors(self, Py_ssize_t node, Py_ssize_t child) except? -1 nogil:
        """How much a child's estimate rises with its siblings' rows. Only those go down, and only
        their leaves change. NaN if they meet a missing value's shares, which then change for other
        rows."""
        cdef Visit* visits = self.descent.visits
        cdef Entry* entries = self.descent.entries
        cdef Cursor at = Cursor(child, child, False)
        cdef Py_ssize_t i, own = visits[child].start, n_own = visits[child].stop - own
        cdef Py_ssize_t last = visits[node].stop - 1
        cdef double rise = 0
        if self.forks[node]:
            return NAN
        for i in range(min(n_own, last + 1 - own - n_own)):  # the child's own entries go last
            entries[own + i], entries[last - i] = entries[last - i], entries[own + i]
        visits[child] = visits[node]
        visits[child].stop -= n_own
        while True:
            if visits[at.node].start == visits[at.node].stop:
                at.leaving = True
            elif is_leaf(self.tree, at.node):
                self.tally(at.node, &self.trial[0])
                add_scaled(&self.trial[0], &self.counts[at.node, 0], 1, self.trial.shape[0])
                rise += self.leaf_errors(&self.trial[0]) - self.estimate[at.node]
                at.leaving = True
            elif self.forks[at.node]:
                return NAN
            if not self.descent.advance(&at):
                return rise
            if not at.leaving and self.shares_rows(visits[at.node].parent):
                return NAN

    cdef double branch_errors(
        self, Py_ssize_t node, Py_ssize_t child, double limit
    ) except -1 nogil:
        """The estimate for a child given all its parent's rows, or any figure above `limit`."""
        cdef Cursor at = Cursor(child, child, False)
        cdef double total = 0
        self.descent.visits[child] = self.descent.visits[node]
        while total <= limit and self.descent.advance(&at):
            if at.leaving and is_leaf(self.tree, at.node):
                self.tally(at.node, &self.trial[0])
                total += self.leaf_errors(&self.trial[0])
        return total

    cdef void recount(self, Py_ssize_t node) noexcept nogil:
        """Count a leaf from its rows, and an inner node from its children."""
        cdef Py_ssize_t child, first = self.tree.nodes[node].child, width = self.counts.shape[1]
        if first == node:
            self.rows[node] = self.tally(node, &self.counts[node, 0])
            return
        memset(&self.counts[node, 0], 0, width * sizeof(double))
        self.rows[node] = 0
        for child in range(first, first + count_branches(self.tree.nodes + node)):
            add_scaled(&self.counts[node, 0], &self.counts[child, 0], 1, width)
            self.rows[node] += self.rows[child]

    cdef double tally(self, Py_ssize_t node, double* counts) noexcept nogil:
        """Sum the weight of each class at a node, and return the number of rows."""
        cdef Py_ssize_t i, output, label
        cdef Entry entry
        cdef double weight, rows = 0
        memset(counts, 0, self.counts.shape[1] * sizeof(double))
        for i in range(self.descent.visits[node].start, self.descent.visits[node].stop):
            entry = self.descent.entries[i]
            rows += entry.share
            weight = entry.share * self.sample.weight[entry.row]
            for output in range(self.sample.y.shape[1]):
                label = <Py_ssize_t>self.sample.y[entry.row, output]
                counts[self.sample.class_start[output] + label] += weight
        return rows

    cdef double weight(self, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.sample.class_start[1]):
            total += self.counts[node, j]
        return total

    cdef double leaf_errors(self, const double* counts) noexcept nogil:
        """The estimated errors of a leaf, averaged over the outputs."""
        cdef Py_ssize_t output, j
        cdef double weight, most, total = 0
        for output in range(self.sample.y.shape[1]):
            weight = most = 0
            for j in range(self.sample.class_start[output], self.sample.class_start[output + 1]):
                weight += counts[j]
                most = max(most, counts[j])
            if weight > EPSILON:
                total += self.upper_limit(weight, weight - most)
        return total / self.sample.y.shape[1]

    cdef double upper_limit(self, double n, double errors) noexcept nogil:
        """The upper confidence limit on the errors in n rows: exact for none, Wilson's from one."""
        cdef double spread, z2 = self.z * self.z, seen = max(errors, 1) + 0.5
        cdef double limit = max(n, 1)
        if errors > 0 and seen < n:
            spread = self.z * sqrt(seen * (1 - seen / n) + z2 / 4)
            limit = (seen + z2 / 2 + spread) / (1 + z2 / n)
        if errors >= 1:
            return limit
        return errors * limit - (1 - errors) * n * expm1(self.log_confidence / n)

    cdef void aim_missing(self, Py_ssize_t node, Py_ssize_t largest) noexcept nogil:
        """Point the missing value branch at the heaviest child, unless training rows with missing
        values took it."""
        cdef Node* packed = self.tree.nodes + node
        cdef const Visit* visit = self.descent.visits + node
        cdef bint multiway = kind_of(packed) == MULTIWAY
        cdef uint32_t now = (
            packed.rule.pair.second if multiway else (packed.test >> MISSING_SHIFT) & 1
        )
        cdef Py_ssize_t i
        cdef double x
        if self.weight(packed.child + now) > self.weight(largest) - EPSILON:
            return
        if not self.tree.spreads:
            for i in range(visit.start, visit.stop):
                x = read_cell(&self.sample.cells, self.descent.entries[i].row, feature_of(packed))
                if x != x:
                    return
        if multiway:
            packed.rule.pair.second = largest - packed.child
        else:
            packed.test ^= 1 << MISSING_SHIFT


def find_reachable(Routes tree):
    """Which nodes still hang from the root."""
    cdef unsigned char[::1] reached = np.zeros(tree.weight.shape[0], np.uint8)
    cdef Py_ssize_t node
    reached[0] = True
    with nogil:
        for node in range(reached.shape[0]):
            if reached[node] and not is_leaf(tree, node):
                memset(&reached[tree.nodes[node].child], True, count_branches(tree.nodes + node))
    return np.asarray(reached).view(bool)
