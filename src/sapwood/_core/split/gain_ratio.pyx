"""C4.5's choice among features: the best gain ratio among the splits of at least average gain."""

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport uint64_t

import numpy as np

from sapwood._core._criterion cimport rounding
from sapwood._core._search cimport Split, is_multiway, no_split
from sapwood._core.split.categories cimport CategorySearch
from sapwood._core.split.sums cimport NodeSums, information
from sapwood._core.util.arrays cimport address


@cython.final
cdef class GainRatio:
    def __cinit__(self, NodeSums node, CategorySearch categories):
        cdef Py_ssize_t feature, n = node.problem.n_features
        self.node, self.categories, self.streams = node, categories, np.empty(n, np.uint64)
        self.room = np.empty(n * sizeof(Split) // 8)
        self.candidates = <Split[:n]><Split*>address(self.room)
        self.fewest_categories = INFINITY
        for feature in range(n):
            self.fewest_categories = min(
                self.fewest_categories, <double>node.problem.fields[feature].n_categories
            )

    cdef void choose(self, Py_ssize_t n, Split* best) noexcept nogil:
        """Among the first n candidates."""
        cdef bint c45 = self.node.settings.c45
        cdef bint all_count = are_many(self.node, self.fewest_categories)
        cdef double ratio, gains = 0, best_ratio = 0 if c45 else -INFINITY
        cdef double tie = 1e-6 if c45 else 1000 * rounding()
        cdef double slack = 1e-3 * self.node.weight * log(2) if c45 else self.node.tolerance
        cdef Py_ssize_t i, winner = 0, n_averaged = 0
        cdef const Split* split
        for i in range(n):
            split = &self.candidates[i]
            if split.merit == -INFINITY:
                continue
            if all_count or not are_many(
                self.node, self.node.problem.fields[split.feature].n_categories
            ):
                gains += split.merit
                n_averaged += 1
        if not n_averaged:
            return
        for i in range(n):
            split = &self.candidates[i]
            if split.merit < gains / n_averaged - slack:
                continue
            ratio = split.merit / max(split_information(self.node, split), self.node.tolerance)
            if ratio > best_ratio + tie or (ratio >= best_ratio - tie and split.order < best.order):
                best_ratio, best[0], winner = ratio, split[0], i
        if best.n_listed:  # The listed keys are those of a later feature.
            search_again(self.categories, best, self.streams[winner])


cdef inline bint are_many(NodeSums node, double n_categories) noexcept nogil:
    """C4.5 leaves the gain of so many categories out of the average, unless all features have."""
    return node.settings.c45 and n_categories >= 0.3 * node.problem.root_weight - 1e-6 > 0


cdef double split_information(NodeSums node, const Split* split) noexcept nogil:
    """The cost of telling the branches apart. Missing values that take them all are one more."""
    cdef double known = split.information
    if not is_multiway(node.problem, split.feature):
        known = information(node, split.left_weight)
        known += information(node, split.weight - split.left_weight)
    return known + information(node, node.weight - split.weight)


cdef void search_again(CategorySearch categories, Split* split, uint64_t stream) noexcept nogil:
    """With the stream that the first search had, a random subset is the same one."""
    split[0] = no_split(split.feature, split.order)
    categories.node.random, stream = stream, categories.node.random
    categories.search(split)
    categories.node.random = stream
    categories.keep_listed(split)
