cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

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

    # What `count_children` finds: the categories with rows, in order, if the rest share a leaf.
    cdef uint64_t[::1] listed, listed_spare  # as the keys of items
    cdef Py_ssize_t n_listed
    cdef int32_t[::1] branch_by_code  # of those
    cdef Py_ssize_t n_children

    # What `partition` finds.
    cdef Branch* branches
    cdef uint32_t beside[2]      # numeric: the keys on either side of the cut; LAST_KEY for none
    cdef uint32_t heaviest

    cdef Py_ssize_t count_children(self, const Split* split) noexcept nogil
    cdef int partition(self, const Split* split, bint copy) except -1 nogil
    cdef inline void split_in_two(self, const Split* split, KeyColumn column) noexcept nogil
    cdef void choose_branches(self, const Split* split, KeyColumn column) noexcept nogil


cdef inline int32_t branch_of_code(Partitioner parts, int32_t code) noexcept nogil:
    """From a multiway test's category to its branch. EVERY_BRANCH stays as it is."""
    return parts.branch_by_code[code] if parts.n_listed and code >= 0 else code


cdef inline Py_ssize_t count_split_branches(Problem problem, const Split* split) noexcept nogil:
    return problem.fields[split.feature].n_categories if is_multiway(problem, split.feature) else 2
