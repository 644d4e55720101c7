"""Sending a node's entries down the branches of its split. Each branch keeps their order."""

cimport cython
from libc.stdint cimport int32_t, uint32_t

import numpy as np

from sapwood._core._search import ENTRY

from sapwood._core._criterion cimport rounding
from sapwood._core._search cimport (
    LAST_KEY, MISSING_KEY, Field, KeyColumn, Problem, Split, is_left_heavier, is_multiway, key_at,
    value_at
)
from sapwood._core._splitter cimport Splitter
from sapwood._core.grow.branches cimport Branch, Entry, distribute
from sapwood._core.model.node cimport EVERY_BRANCH
from sapwood._core.split.sparse cimport node_keys
from sapwood._core.util.arena cimport Arena
from sapwood._core.util.arrays cimport span
from sapwood._core.util.sort cimport item_key, make_item, sort_items


cdef enum:
    FEW_CATEGORIES = 64  # each of so few has its own branch, as in the textbooks, rows or no rows


@cython.final
cdef class Partitioner:
    def __cinit__(self, Splitter splitter):
        cdef Problem problem = splitter.node.problem
        self.splitter, self.node, self.room = splitter, splitter.node, Arena()
        self.spare = np.empty(problem.n_rows, ENTRY)
        self.branch_of = np.empty(problem.n_rows, np.int32)
        self.is_listed = np.zeros(problem.max_category_keys + 1, np.uint8)
        self.branches = <Branch*>self.room.take((problem.max_categories + 2) * sizeof(Branch))
        self.listed, self.listed_spare = np.empty((2, problem.max_category_keys + 1), np.uint64)
        self.branch_by_code = np.empty(problem.max_categories, np.int32)

    cdef Py_ssize_t count_children(self, const Split* split) noexcept nogil:
        """Call this before `partition`. If most of many branches would be empty, one leaf stands
        for those, so that a tree's size follows its rows."""
        cdef Py_ssize_t i, n = 0
        cdef uint32_t key
        self.n_listed, self.n_children = 0, count_split_branches(self.node.problem, split)
        if self.n_children <= FEW_CATEGORIES:
            return self.n_children
        cdef KeyColumn column = node_keys(self.node, self.splitter.sparse, split.feature)
        self.is_listed[<int>MISSING_KEY] = self.node.problem.fields[split.feature].has_missing
        for i in range(self.node.n):
            key = key_at(column, self.node.entries[i].row)
            self.listed[n] = key
            n += not self.is_listed[key]
            self.is_listed[key] = True
        self.is_listed[<int>MISSING_KEY] = False
        for i in range(n):
            key = <uint32_t>self.listed[i]
            self.is_listed[key] = False
            self.listed[i] = make_item(<uint32_t>value_at(self.node.problem, split.feature, key), 0)
        if 2 * n < self.n_children:
            sort_items(&self.listed[0], n, &self.listed_spare[0])
            for i in range(n):
                self.branch_by_code[item_key(self.listed[i])] = i
            self.n_listed, self.n_children = n, n + 1
        return self.n_children

    cdef int partition(self, const Split* split, bint copy) except -1 nogil:
        """Fill `branches`: in place, unless an entry takes several or `copy` is set."""
        cdef KeyColumn column = node_keys(self.node, self.splitter.sparse, split.feature)
        cdef Py_ssize_t i, n = self.node.n
        cdef Py_ssize_t n_branches = self.n_children
        copy |= split.missing_branch == EVERY_BRANCH
        cdef bint is_plain = not (copy or is_multiway(self.node.problem, split.feature))
        for i in range(split.n_listed):
            self.is_listed[self.splitter.categories.listed[i]] = True
        if is_plain:
            self.split_in_two(split, column)
        else:
            self.choose_branches(split, column)
        for i in range(split.n_listed):
            self.is_listed[self.splitter.categories.listed[i]] = False
        if is_plain:
            return 0
        distribute(
            self.node.entries, n, span(self.branch_of, 0, n), &self.spare[0], self.branches,
            n_branches, copy, NULL,
        )
        self.heaviest = 1 if n_branches == 2 else 0
        for i in range(n_branches):
            if self.branches[i].weight > self.branches[self.heaviest].weight * (1 + 2 * rounding()):
                self.heaviest = <uint32_t>i
        return 0

    cdef inline void split_in_two(self, const Split* split, KeyColumn column) noexcept nogil:
        cdef Entry* entries = self.node.entries
        cdef Py_ssize_t n_left, n = self.node.n
        self.is_listed[<int>MISSING_KEY] |= split.missing_branch == 0
        n_left = self.splitter.scanner.divide(
            split, column, &self.is_listed[0], &self.spare[0], self.beside
        )
        self.is_listed[<int>MISSING_KEY] = False
        self.branches[0].entries, self.branches[0].n = entries, n_left
        self.branches[1].entries, self.branches[1].n = entries + n_left, n - n_left
        self.branches[0].owned = self.branches[1].owned = False
        self.heaviest = not is_left_heavier(split)

    cdef void choose_branches(self, const Split* split, KeyColumn column) noexcept nogil:
        cdef const Field* field = &self.node.problem.fields[split.feature]
        cdef bint multiway = is_multiway(self.node.problem, split.feature)
        cdef uint32_t key, below = LAST_KEY, above = LAST_KEY
        cdef Py_ssize_t i
        for i in range(self.node.n):
            key = key_at(column, self.node.entries[i].row)
            if key == MISSING_KEY and field.has_missing:
                self.branch_of[i] = split.missing_branch
            elif multiway:
                self.branch_of[i] = <int32_t>value_at(self.node.problem, split.feature, key)
            elif field.n_categories:
                self.branch_of[i] = not self.is_listed[key]
            elif key <= split.key:
                self.branch_of[i], below = 0, key if below == LAST_KEY else max(below, key)
            else:
                self.branch_of[i], above = 1, min(above, key)
        for i in range(self.node.n if self.n_listed else 0):
            self.branch_of[i] = branch_of_code(self, self.branch_of[i])
        self.beside[0], self.beside[1] = below, above
