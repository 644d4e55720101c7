cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from sapwood._core._search cimport KeyColumn, Problem, Split, is_multiway
from sapwood._core._splitter cimport Splitter
from sapwood._core.grow.branches cimport Branch, Entry
from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.arena cimport Arena


@cython.final
cdef class Partitioner:
    cdef Splitter splitter
    cdef NodeSums node
    cdef Entry[::1] spare
    cdef uint8_t[::1] is_listed  # by key; all zeros between calls
    cdef int32_t[::1] branch_of  # by entry
    cdef Arena room

    # What `partition` finds.
    cdef Branch* branches
    cdef uint32_t below, above   # numeric: the keys on either side of the cut; LAST_KEY for none
    cdef uint32_t heaviest

    cdef int partition(self, const Split* split, bint copy) except -1 nogil
    cdef void split_in_two(self, const Split* split, KeyColumn column) noexcept nogil
    cdef void choose_branches(self, const Split* split, KeyColumn column) noexcept nogil


cdef inline Py_ssize_t count_split_branches(Problem problem, const Split* split) noexcept nogil:
    return problem.fields[split.feature].n_categories if is_multiway(problem, split.feature) else 2
