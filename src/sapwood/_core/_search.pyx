"""The problem that every node of a tree is a part of: a ranked table, its targets, and settings."""

cimport cython
from libc.stdint cimport int8_t, int32_t, uint32_t

import numpy as np

from sapwood._core._criterion cimport rounding
from sapwood._core.grow.branches cimport Entry


ENTRY = np.dtype([("row", "u4"), ("label", "u4"), ("weight", "f8")])


@cython.final
cdef class CellLists:
    """The stored cells of a sparse table, by row or by column."""

    def __cinit__(self, start, index, key):
        self.start, self.index, self.key = start, index, key


@cython.final
cdef class Problem:
    """It serves one tree at a time, on any number of threads. `table` is a RankedTable."""

    def __cinit__(self, table, Settings settings, y, const int8_t[::1] monotone):
        cdef Field field
        cdef Py_ssize_t feature
        self.settings = settings
        self.max_sums = AMOUNTS + max(settings.n_classes, settings.n_outputs)
        self.fields, self.n_rows = table.fields, table.n_rows
        self.n_features = self.fields.shape[0]
        self.single_precision = table.values.itemsize == 4
        if self.single_precision:
            self.singles = table.values
        else:
            self.doubles = table.values
        self.is_sparse = bool(table.by_row)
        if self.is_sparse:
            self.by_row, self.by_column = CellLists(*table.by_row), CellLists(*table.by_column)
        else:
            self.packed, self.row_bytes = table.packed, table.row_bytes
        if settings.n_classes:
            self.labels = y
        else:
            self.targets = y
        self.monotone, self.is_monotone = monotone, monotone is not None

        for feature in range(self.n_features):
            field = self.fields[feature]
            self.shares_rows |= settings.fractional and field.has_missing
            if field.n_categories:
                self.max_categories = max(self.max_categories, <Py_ssize_t>field.n_categories)
                self.max_category_keys = max(self.max_category_keys, <Py_ssize_t>field.n_keys)
        self.sized_by_weight = self.shares_rows or settings.c45
        if self.sized_by_weight:
            self.row_share = np.empty(self.n_rows)
        self.min_size = settings.min_leaf_size - (1e-6 if settings.c45 else 1e-9)
        self.limited = (
            self.min_size > 1 or settings.min_weight_fraction > rounding()
            or self.sized_by_weight or settings.positive
        )

    cdef Py_ssize_t start_tree(
        self, const uint32_t[::1] order, const double[::1] weight, const uint32_t[::1] draws,
        Entry[::1] entries,
    ) noexcept nogil:
        """Write the root's entries: the rows in `order`, each with its weight as often as it was
        drawn. Return their number."""
        cdef Py_ssize_t i, n = 0, step = self.settings.n_outputs
        cdef const int32_t* labels = &self.labels[0, 0] if self.settings.n_classes else NULL
        cdef bint whole = not self.shares_rows, drawn = draws is not None
        cdef double own, total = 0
        cdef uint32_t row
        for i in range(order.shape[0]):
            row = order[i]
            own = weight[row] * draws[row] if drawn else weight[row]
            entries[n] = Entry(row, labels[row * step] if labels != NULL else 0, own)
            n += own > 0
            total += own
            whole &= own + 2.0**52 - 2.0**52 == own
        for i in range(n if self.sized_by_weight else 0):
            self.row_share[entries[i].row] = 1 / entries[i].weight
        self.root_weight, self.whole_weights = total, whole and total < 2.0**31
        self.min_weight = (self.settings.min_weight_fraction - rounding()) * total
        return n
