"""What the sorted sweep puts in order: an item for each entry of the node, under its key.

Entries of one key, which no cut parts, may be summed first and stand as one item: a group.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memset

import numpy as np

from sapwood._core._criterion cimport MEDIANS
from sapwood._core._search cimport (
    LAST_KEY, MISSING_KEY, WEIGHT, Field, KeyColumn, Split, key_at, packed_column, value_at
)
from sapwood._core.grow.branches cimport Entry
from sapwood._core.split.sparse cimport SparseNode, node_keys
from sapwood._core.split.sums cimport NodeSums, add_entry, add_sums, set_sums
from sapwood._core.split.tally cimport sum_by_key
from sapwood._core.util.arrays cimport span
from sapwood._core.util.random cimport random_bits
from sapwood._core.util.sort cimport item_key, make_item


@cython.final
cdef class Items:
    def __cinit__(self, NodeSums node, SparseNode sparse):
        cdef Py_ssize_t n = node.problem.n_rows
        self.node, self.sparse = node, sparse
        self.item, self.spare = np.empty(2 * n + 2, np.uint64), np.empty(n + 1, np.uint64)
        self.groups = np.empty(n + 2 * node.problem.max_sums)

    cdef bint load(self, uint32_t feature) noexcept nogil:
        """Take up a feature's items. Return whether their keys differ."""
        cdef const Field* field = &self.node.problem.fields[feature]
        cdef bint sums_serve = self.node.settings.formula != MEDIANS
        cdef bint groups = sums_serve and self.node.settings.max_slots > 0
        cdef Py_ssize_t i, worth_tallying = min(4 * self.node.n, self.node.problem.n_rows)
        self.is_sorted = False
        if self.node.problem.is_sparse:
            self.n = group_zeros(self, feature) if sums_serve else list_entries(self, feature)
        elif groups and field.n_keys * self.node.n_sums <= worth_tallying:
            self.n, self.is_sorted = group_every_key(self, feature), True
        elif groups and field.has_missing and self.node.settings.fractional:
            self.n = group_missing(self, feature)
        else:
            self.n = list_entries(self, feature)
        for i in range(1, self.n):
            if item_key(self.item[i]) != item_key(self.item[0]):
                return True
        return False

    cdef int cut_at_random(self, Split* split) noexcept nogil:
        """Draw a threshold, and give the values on each side one key, so that only that cut is
        left. Return the branch drawn for missing values, or -1 if all others are of one value."""
        cdef uint32_t key, low = LAST_KEY, high = 0, below = 0
        cdef uint32_t first_known = self.node.problem.fields[split.feature].has_missing
        cdef Py_ssize_t i
        for i in range(self.n):
            key = item_key(self.item[i])
            low, high = min(low, key if key >= first_known else LAST_KEY), max(high, key)
        if low == high:
            return -1
        split.threshold = random_threshold(self.node, split.feature, low, high)
        for i in range(self.n):
            key = item_key(self.item[i])
            if key > below and value_at(self.node.problem, split.feature, key) <= split.threshold:
                below = key
        for i in range(self.n):
            key = item_key(self.item[i])
            if key >= first_known:
                self.item[i] = make_item(below + (key > below), <uint32_t>self.item[i])
        return random_bits(&self.node.random) & 1


cdef Py_ssize_t list_entries(Items items, uint32_t feature) noexcept nogil:
    cdef KeyColumn column = node_keys(items.node, items.sparse, feature)
    cdef const Entry* entries = items.node.entries
    cdef Py_ssize_t i, n = items.node.n
    for i in range(n):
        items.item[i] = make_item(key_at(column, entries[i].row), i)
    return n


cdef Py_ssize_t group_every_key(Items items, uint32_t feature) noexcept nogil:
    """With few keys, sums for all of them cost less than a sort."""
    cdef uint32_t key, n_keys = items.node.problem.fields[feature].n_keys
    cdef Py_ssize_t n = 0, n_sums = items.node.n_sums, first = items.node.n
    cdef double* groups = span(items.groups, 0, n_keys * n_sums)
    memset(groups, 0, n_keys * n_sums * sizeof(double))
    sum_by_key(items.node, packed_column(items.node.problem, feature), groups, n_keys)
    for key in range(n_keys):
        items.item[n] = make_item(key, first + key)
        n += groups[key * n_sums + WEIGHT] > 0
    return n


cdef Py_ssize_t group_missing(Items items, uint32_t feature) noexcept nogil:
    """Rows that take every branch soon outnumber the others, and need no sorting."""
    cdef KeyColumn column = packed_column(items.node.problem, feature)
    cdef const Entry* entries = items.node.entries
    cdef double* missing = span(items.groups, 0, items.node.n_sums)
    cdef uint32_t key
    cdef Py_ssize_t i, n_known = 0, n = items.node.n
    for i in range(n):
        key = key_at(column, entries[i].row)
        items.item[n_known] = items.spare[i - n_known] = make_item(key, i)
        n_known += key != MISSING_KEY
    set_sums(items.node, missing, NULL)
    for i in range(n - n_known):
        add_entry(items.node, missing, <uint32_t>items.spare[i])
    items.item[n_known] = make_item(MISSING_KEY, n)
    return n_known + (n_known < n)


cdef Py_ssize_t group_zeros(Items items, uint32_t feature) noexcept nogil:
    """The zeros of a sparse column are what its stored cells leave of the node."""
    cdef Py_ssize_t i, n = items.sparse.stored_items(feature, span(items.item, 0, items.node.n + 1))
    cdef double* zeros = span(items.groups, 0, 2 * items.node.n_sums)
    cdef double* stored = zeros + items.node.n_sums
    if n == 0 or n == items.node.n:
        return n
    set_sums(items.node, stored, NULL)
    for i in range(n):
        add_entry(items.node, stored, <uint32_t>items.item[i])
    set_sums(items.node, zeros, &items.node.total[0])
    add_sums(items.node, zeros, stored, -1)
    items.item[n] = make_item(items.node.problem.fields[feature].zero_key, items.node.n)
    return n + 1
