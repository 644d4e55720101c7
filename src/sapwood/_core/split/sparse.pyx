"""A node's stored cells in a sparse table, found in time that follows their number.

A large node reads the few columns that it draws, and keeps the cells in its own rows. A small node
reads its rows, and turns their cells into columns of its own.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core._search cimport KeyColumn
from sapwood._core.grow.branches cimport Entry
from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.arrays cimport span
from sapwood._core.util.random cimport random_below, skip_draws
from sapwood._core.util.sort cimport item_key, make_item
from sapwood._core.util.vector cimport prefetch


cdef enum:
    AHEAD = 4  # draws between one step of a prefetch and the next


@cython.final
cdef class SparseNode:
    def __cinit__(self, NodeSums node):
        cdef Py_ssize_t n = node.problem.n_rows, p = node.problem.n_features
        self.node, self.by_row, self.by_column = node, node.problem.by_row, node.problem.by_column
        self.position, self.key = np.zeros((2, n), np.uint32)
        self.count, self.present = np.zeros((2, p + 1), np.uint32)
        self.is_member = np.empty(n // 32 + 1, np.uint32)
        self.end = np.zeros(p, np.int64)
        self.cells = np.empty(self.by_row.start[n] + 1, np.uint64)
        self.stored = np.empty(n + 1, np.uint64)

    cdef Py_ssize_t list_features(self, uint32_t* features) noexcept nogil:
        """Open the node, and list features among which are all that vary in it."""
        cdef Py_ssize_t i, n = self.node.problem.n_rows, p = self.node.problem.n_features
        cdef uint32_t row
        cdef double per_row = <double>self.by_row.start[n] / n
        cdef double in_rows = per_row * self.node.n + 1
        cdef double n_drawn = self.node.settings.max_features * max(1.0, 2 * p / in_rows)
        self.transposed = 4 * in_rows < min(<double>p, n_drawn) * (8 + per_row * n / p)
        if self.transposed:
            self.transpose()
            memcpy(features, &self.present[0], self.n_present * sizeof(uint32_t))
            return self.n_present
        memset(span(self.is_member, 0, n // 32 + 1), 0, (n // 32 + 1) * sizeof(uint32_t))
        for i in range(self.node.n):
            row = self.node.entries[i].row
            self.position[row] = <uint32_t>i
            self.is_member[row // 32] |= <uint32_t>1 << row % 32
        for i in range(p):
            features[i] = <uint32_t>i
        return p

    cdef void transpose(self) noexcept nogil:
        cdef Py_ssize_t i, n_present = 0
        cdef int64_t cell, n_cells = 0
        cdef uint32_t feature, row
        for i in range(self.n_present):
            self.count[self.present[i]] = 0
        for i in range(self.node.n):
            row = self.node.entries[i].row
            for cell in range(self.by_row.start[row], self.by_row.start[row + 1]):
                feature = self.present[n_present] = self.by_row.index[cell]
                n_present += self.count[feature] == 0
                self.count[feature] += 1
        self.n_present = n_present
        for i in range(n_present):
            self.end[self.present[i]] = n_cells
            n_cells += self.count[self.present[i]]
        for i in range(self.node.n):
            row = self.node.entries[i].row
            for cell in range(self.by_row.start[row], self.by_row.start[row + 1]):
                feature = self.by_row.index[cell]
                self.cells[self.end[feature]] = make_item(self.by_row.key[cell], i)
                self.end[feature] += 1

    cdef Py_ssize_t stored_items(self, uint32_t feature, uint64_t* items) noexcept nogil:
        """Write an item for each stored cell of a feature in the open node, and return their
        number. `items` has room for one more than the node's entries."""
        cdef Py_ssize_t i, n = 0
        cdef const uint32_t* is_member = &self.is_member[0]
        cdef int64_t cell
        cdef uint32_t row
        if self.transposed:
            n = self.count[feature]
            memcpy(items, span(self.cells, self.end[feature] - n, n), n * sizeof(uint64_t))
            return n
        cdef const uint32_t* rows = &self.by_column.index[0]
        for cell in range(self.by_column.start[feature], self.by_column.start[feature + 1]):
            row, items[n] = rows[cell], cell
            n += is_member[row // 32] >> row % 32 & 1
        for i in range(n):
            cell = items[i]
            items[i] = make_item(self.by_column.key[cell], self.position[rows[cell]])
        return n

    cdef void look_ahead(
        self, const uint32_t* features, Py_ssize_t n_drawn, Py_ssize_t n_listed
    ) noexcept nogil:
        """Fetch into cache what the next draws are likely to need: among many columns, the search
        would mostly wait for memory. Where a column starts must be there before its cells."""
        cdef uint32_t later, sooner
        if n_drawn + 3 * AHEAD >= n_listed:
            return
        prefetch(features + guess_draw(self.node.random, n_drawn, n_listed, 3 * AHEAD))
        later = features[guess_draw(self.node.random, n_drawn, n_listed, 2 * AHEAD)]
        sooner = features[guess_draw(self.node.random, n_drawn, n_listed, AHEAD)]
        prefetch(&self.node.problem.fields[later].n_categories)
        if self.transposed:
            prefetch(&self.count[later])
            prefetch(&self.end[later])
            prefetch(&self.cells[self.end[sooner] - 1])
        else:
            prefetch(&self.by_column.start[later])
            prefetch(&self.by_column.index[0] + self.by_column.start[sooner])
            prefetch(&self.by_column.key[0] + self.by_column.start[sooner])

    cdef KeyColumn spread_column(self, uint32_t feature) noexcept nogil:
        cdef uint32_t zero_key = self.node.problem.fields[feature].zero_key
        cdef const Entry* entries = self.node.entries
        cdef Py_ssize_t i
        cdef KeyColumn column
        for i in range(self.node.n):
            self.key[entries[i].row] = zero_key
        for i in range(self.stored_items(feature, span(self.stored, 0, self.node.n + 1))):
            self.key[entries[<uint32_t>self.stored[i]].row] = item_key(self.stored[i])
        column.first, column.step = <uint8_t*>&self.key[0], sizeof(uint32_t)
        column.shift, column.mask = 0, 0xFFFFFFFFU
        return column


cdef inline Py_ssize_t guess_draw(
    uint64_t random, Py_ssize_t n_drawn, Py_ssize_t n_listed, Py_ssize_t n_before
) noexcept nogil:
    """The place that `draw_next` picks after so many others, if nothing else is drawn between."""
    random, n_drawn = skip_draws(random, n_before), n_drawn + n_before
    return n_drawn + random_below(&random, <uint32_t>(n_listed - n_drawn))
