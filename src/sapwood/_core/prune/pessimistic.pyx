"""C4.5's error-based pruning, with subtree raising. Weights count as rows.

Raising can bring rows to a rest leaf. It is then judged as the separate leaves that it stands for.
"""

cimport cython
from libc.math cimport INFINITY, NAN, expm1, log, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from sapwood._core.grow.branches cimport Branch, Entry
from sapwood._core.model.cells cimport read_cell
from sapwood._core.model.node cimport (
    LIST_START, MISSING_SHIFT, MULTIWAY, Node, branch_of, count_branches, feature_of, has_rest_leaf,
    kind_of
)
from sapwood._core.model.view cimport LEARN, TreeView, add_value, is_leaf
from sapwood._core.model.walk cimport Walker
from sapwood._core.prune.descent cimport Cursor, Descent, make_leaf
from sapwood._core.util.sort cimport item_key, make_item, sort_items


cdef double SLACK = 0.1  # the smaller tree wins if its estimate is at most this much higher
cdef double EPSILON = 1e-6


@cython.final
cdef class ErrorBasedPruner:
    """Prunes `tree`, in which a weight of `unit` is one row. `start` is where each output's classes
    begin, and the last ends.

    It raises subtrees if `counts` has room for each node's class weights. Those, and its `rows`,
    are then counted afresh from the walker's rows.
    """

    cdef TreeView tree
    cdef Descent descent
    cdef const int64_t[:, ::1] labels  # by row and output, numbered over all outputs
    cdef const int64_t[::1] start
    cdef const double[::1] row_weight
    cdef double[:, ::1] counts
    cdef double[::1] rows, weight, estimate, trial
    cdef unsigned char[::1] forks  # whether the node is a fork for any of its own rows
    cdef double unit, log_confidence, z
    cdef bint raising
    # Of the rest leaf last judged: its entries by category, the class weights of those without one,
    # and its heaviest category.
    cdef uint64_t[::1] items, spare
    cdef Py_ssize_t n_items
    cdef double[::1] shared
    cdef double heaviest_weight
    cdef uint32_t heaviest
    cdef readonly dict strays  # by rest leaf, the categories that have reached it

    def __init__(
        self, Walker walker, TreeView tree, labels, weight, start, counts, rows, double unit,
        double confidence, double z,
    ):
        self.tree, self.descent = tree, Descent(walker, tree, weight, True)
        self.labels, self.row_weight, self.start = labels, weight, start
        self.counts, self.rows, self.unit, self.raising = counts, rows, unit, len(counts) > 0
        self.weight, self.estimate = np.empty((2, len(rows)))
        self.trial, self.shared = np.empty((2, tree.width))
        self.items, self.spare = np.empty((2, len(weight) + 1), np.uint64)
        self.strays = {}
        self.forks = np.zeros(len(rows), np.uint8)
        self.log_confidence, self.z = log(confidence), z

    def prune(self):
        cdef Cursor at = Cursor(0, 0, False)
        with nogil:
            while self.descent.advance(&at):
                if at.leaving and self.settle(at.node):
                    at.leaving = False  # a branch has taken its place: prune that again

    cdef bint settle(self, Py_ssize_t node) except -1 nogil:
        """Keep a node, make it a leaf, or raise its largest branch; True for the last."""
        cdef Py_ssize_t j, child, largest, first = self.tree.nodes[node].child
        cdef double as_leaf, as_tree = 0, as_branch = INFINITY
        cdef const double* counts = self.count(node)
        as_leaf = self.estimate[node] = self.leaf_errors(counts)
        self.weight[node] = 0
        for j in range(self.start[1]):
            self.weight[node] += counts[j]
        if first == node:
            if self.has_strays(node):
                self.estimate[node] = self.rest_errors(node)
                self.weight[node] = self.heaviest_weight
                with gil:
                    self.strays[node] = np.unique(np.asarray(self.items[:self.n_items]) >> 32)
            return False

        largest = first
        for child in range(first, first + count_branches(self.tree.nodes + node)):
            as_tree += self.estimate[child]
            if self.weight[child] > self.weight[largest] - EPSILON:
                largest = largest if self.loses_tie(child, largest) else child
        self.forks[node] = self.descent.is_fork[node]
        if self.raising and not is_leaf(self.tree, largest):
            as_branch = self.estimate[largest] + self.added_errors(node, largest)
            if as_branch != as_branch:
                as_branch = self.branch_errors(node, largest, as_tree + SLACK + EPSILON)

        if as_leaf < min(as_tree, as_branch) + SLACK + EPSILON:
            make_leaf(self.tree, node)
        elif as_branch < as_tree + SLACK + EPSILON:
            self.tree.nodes[node] = self.tree.nodes[largest]
            return True
        else:
            self.estimate[node] = as_tree
            if self.raising and not self.is_rest(largest):
                self.aim_missing(node, largest)
        return False

    cdef double added_errors(self, uint32_t node, uint32_t child) except? -1 nogil:
        """How much a child's estimate rises with its siblings' rows. Only those go down, and only
        their leaves change. NaN if they meet a fork, whose shares then change for other rows, or a
        rest leaf with other rows."""
        cdef Branch* rows = self.descent.rows
        cdef Entry* entries = rows[node].entries
        cdef Cursor at = Cursor(child, child, False)
        cdef double rise = 0
        if self.forks[node]:
            return NAN
        cdef Py_ssize_t i, own = rows[child].entries - entries, last = rows[node].n - 1
        for i in range(min(rows[child].n, last + 1 - own - rows[child].n)):  # its own go last
            entries[own + i], entries[last - i] = entries[last - i], entries[own + i]
        rows[child].entries, rows[child].n = entries, rows[node].n - rows[child].n
        while True:
            if not rows[at.node].n:
                at.leaving = True
            elif self.has_strays(at.node):
                if self.weight[at.node]:
                    return NAN
                rise += self.rest_errors(at.node)
                at.leaving = True
            elif is_leaf(self.tree, at.node):
                self.tally(at.node, &self.trial[0])
                add_counts(&self.trial[0], &self.counts[at.node, 0], self.trial.shape[0])
                rise += self.leaf_errors(&self.trial[0]) - self.estimate[at.node]
                at.leaving = True
            elif self.forks[at.node]:
                return NAN
            if not self.descent.advance(&at):
                return rise
            if not at.leaving and self.descent.is_fork[self.descent.parent[at.node]]:
                return NAN

    cdef double branch_errors(self, uint32_t node, uint32_t child, double limit) except -1 nogil:
        """The estimate for a child given all its parent's rows, or any figure above `limit`."""
        cdef Branch* rows = self.descent.rows
        cdef Cursor at = Cursor(child, child, False)
        cdef double total = 0
        rows[child].entries, rows[child].n = rows[node].entries, rows[node].n
        while total <= limit and self.descent.advance(&at):
            if at.leaving and self.has_strays(at.node):
                total += self.rest_errors(at.node)
            elif at.leaving and is_leaf(self.tree, at.node):
                self.tally(at.node, &self.trial[0])
                total += self.leaf_errors(&self.trial[0])
        return total

    cdef inline bint is_rest(self, uint32_t node) noexcept nogil:
        cdef const Node* above = self.tree.nodes + self.descent.parent[node]
        return has_rest_leaf(above) and node + 1 == above.child + count_branches(above)

    cdef inline bint has_strays(self, uint32_t node) noexcept nogil:
        return self.is_rest(node) and self.descent.rows[node].n > 0

    cdef inline bint loses_tie(self, uint32_t child, uint32_t sibling) noexcept nogil:
        """The later category wins a tie for the largest branch, but a rest leaf is out of order."""
        cdef const Node* above = self.tree.nodes + self.descent.parent[child]
        if not self.is_rest(child) or self.weight[child] > self.weight[sibling] + EPSILON:
            return False
        cdef const uint32_t* listed = self.tree.categories + above.rule.pair.second + LIST_START
        return not self.has_strays(child) or self.heaviest < listed[sibling - above.child]

    cdef double rest_errors(self, uint32_t node) noexcept nogil:
        """The estimates of a leaf for each category, with its share of the missing values."""
        cdef Branch rows = self.descent.rows[node]
        cdef uint32_t feature = feature_of(self.tree.nodes + self.descent.parent[node])
        cdef Py_ssize_t i, j, n = 0, size = self.tree.width * sizeof(double)
        cdef double x, weight = 0, known = 0, missing = 0, total = 0
        memset(&self.shared[0], 0, size)
        for i in range(rows.n):
            x = read_cell(&self.descent.walker.cells, rows.entries[i].row, feature)
            if x != x:
                missing += self.add_entry(rows.entries[i], &self.shared[0])
            else:
                self.items[n], known = make_item(<uint32_t>x, i), known + rows.entries[i].weight
                n += 1
        sort_items(&self.items[0], n, &self.spare[0])
        self.n_items, self.heaviest_weight = n, 0
        memset(&self.trial[0], 0, size)
        for i in range(n):
            weight += self.add_entry(rows.entries[<uint32_t>self.items[i]], &self.trial[0])
            if i + 1 < n and item_key(self.items[i + 1]) == item_key(self.items[i]):
                continue
            for j in range(self.tree.width):
                self.trial[j] += weight / known * self.shared[j]
            total += self.leaf_errors(&self.trial[0])
            weight += weight / known * missing
            if weight > self.heaviest_weight - EPSILON:
                self.heaviest_weight, self.heaviest = weight, item_key(self.items[i])
            memset(&self.trial[0], 0, size)
            weight = 0
        return total

    cdef const double* count(self, Py_ssize_t node) noexcept nogil:
        """A node's class weights: if afresh, from a leaf's rows or an inner node's children."""
        cdef Py_ssize_t child, first = self.tree.nodes[node].child
        cdef double* counts = &self.counts[node, 0] if self.raising else &self.trial[0]
        memset(counts, 0, self.tree.width * sizeof(double))
        if not self.raising:
            add_value(self.tree, node, self.tree.leaf_weight[node] / self.unit, counts)
        elif first == node:
            self.rows[node] = self.tally(node, counts)
        else:
            self.rows[node] = 0
            for child in range(first, first + count_branches(self.tree.nodes + node)):
                add_counts(counts, &self.counts[child, 0], self.tree.width)
                self.rows[node] += self.rows[child]
        return counts

    cdef double tally(self, Py_ssize_t node, double* counts) noexcept nogil:
        """Sum the weight of each class at a node, and return the number of rows."""
        cdef Py_ssize_t i
        cdef Entry entry
        cdef double rows = 0
        memset(counts, 0, self.tree.width * sizeof(double))
        for i in range(self.descent.rows[node].n):
            entry = self.descent.rows[node].entries[i]
            rows += self.add_entry(entry, counts) / self.row_weight[entry.row]
        return rows

    cdef inline double add_entry(self, Entry entry, double* counts) noexcept nogil:
        """Add an entry's weight to its classes, and return it."""
        cdef Py_ssize_t output
        for output in range(self.labels.shape[1]):
            counts[self.labels[entry.row, output]] += entry.weight
        return entry.weight

    cdef double leaf_errors(self, const double* counts) noexcept nogil:
        """The estimated errors of a leaf, averaged over the outputs."""
        cdef Py_ssize_t output, j
        cdef double weight, most, total = 0
        for output in range(self.labels.shape[1]):
            weight = most = 0
            for j in range(self.start[output], self.start[output + 1]):
                weight += counts[j]
                most = max(most, counts[j])
            if weight > EPSILON:
                total += self.upper_limit(weight, weight - most)
        return total / self.labels.shape[1]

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
        """Send missing values to the heaviest child, unless training rows taught their way."""
        cdef Node* packed = self.tree.nodes + node
        cdef Branch rows = self.descent.rows[node]
        cdef uint32_t now = branch_of(packed, self.tree.categories, NAN)
        cdef Py_ssize_t i
        cdef double x
        if self.weight[packed.child + now] > self.weight[largest] - EPSILON:
            return
        if self.tree.missing == LEARN:
            for i in range(rows.n):
                x = read_cell(&self.descent.walker.cells, rows.entries[i].row, feature_of(packed))
                if x != x:
                    return
        if has_rest_leaf(packed):
            (<uint32_t*>self.tree.categories)[packed.rule.pair.second] = largest - packed.child
        elif kind_of(packed) == MULTIWAY:
            packed.rule.pair.second = largest - packed.child
        else:
            packed.test ^= 1 << MISSING_SHIFT


cdef inline void add_counts(double* total, const double* counts, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        total[j] += counts[j]


def find_reachable(TreeView tree):
    """Which nodes still hang from the root."""
    cdef unsigned char[::1] reached = np.zeros(tree.n_nodes, np.uint8)
    cdef Py_ssize_t node
    reached[0] = True
    with nogil:
        for node in range(reached.shape[0]):
            if reached[node] and not is_leaf(tree, node):
                memset(&reached[tree.nodes[node].child], True, count_branches(tree.nodes + node))
    return np.asarray(reached).view(bool)
