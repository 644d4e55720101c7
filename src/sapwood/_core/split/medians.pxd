from libc.stdint cimport int32_t, uint64_t

from sapwood._core._search cimport Search
from sapwood._core.util.arena cimport Arena


cdef struct Prefixes:
    # By count of items, from the left and from the right: their cost, and their median.
    double* left_cost
    double* right_cost
    double* left_median
    double* right_median

cdef int prepare_medians(Search* s, Arena arena) except -1
cdef void summarise_medians(Search* s) noexcept nogil
cdef Prefixes* cost_prefixes(Search* s, const uint64_t* items, Py_ssize_t n) noexcept nogil
cdef double cost_of_groups(
    Search* s, const int32_t* group, Py_ssize_t n_groups, double* medians
) noexcept nogil
