cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from sapwood._core._search cimport Split
from sapwood._core.split.medians cimport Medians
from sapwood._core.split.sums cimport NodeSums


@cython.final
cdef class CategorySearch:
    cdef NodeSums node
    cdef uint32_t[::1] listed  # the keys that the node's best split sends down branch 0

    # The feature in hand.
    cdef double[::1] table     # sums by key; all zeros between searches
    cdef uint8_t[::1] seen     # by key; likewise
    cdef double[::1] whole     # the sums of all that is to be split
    cdef Py_ssize_t n
    cdef bint has_missing      # as category 0
    cdef uint32_t[::1] key     # this and the next two are by category
    cdef uint32_t[::1] order
    cdef double[::1] mean
    cdef double[::1] spread    # by channel: how much the categories differ
    cdef uint64_t[::1] items, spare  # room to sort

    # The split in hand.
    cdef uint8_t[::1] left     # by category: whether it takes branch 0
    cdef uint8_t[::1] kept     # the same for an earlier split
    cdef double[::1] left_sums
    cdef uint32_t[::1] left_keys
    cdef double score          # of the best split so far
    cdef double tolerance      # scores this close are a tie
    cdef Py_ssize_t joined     # multiway: the category that missing values go with

    # Absolute error only.
    cdef Medians medians
    cdef bint by_medians       # whether splits are compared by it; if not, by squared error
    cdef int32_t[::1] category_by_key
    cdef uint32_t[::1] rank    # by category: its place in `order`
    cdef int32_t[::1] category_of  # by entry; -1 for a missing value that takes every branch
    cdef int32_t[::1] branch   # by entry

    cdef void search(self, Split* split) noexcept nogil
    cdef void keep_listed(self, const Split* split) noexcept nogil
