cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.stop cimport Watch


cdef struct Neighbours:
    uint32_t before
    uint32_t after

cdef struct Tally:
    double weight
    double amount


@cython.final
cdef class Medians:
    cdef NodeSums node
    cdef Watch watch
    # By output, then by place in the order of its targets or by entry. Targets are centred.
    cdef uint32_t[:, ::1] entry_at, place_of
    cdef double[:, ::1] target_at
    cdef bint weights_alike
    # What `cost_prefixes` finds, by count of items from the left and from the right.
    cdef double[::1] left_cost, right_cost, left_median, right_median
    # Room: to sort one output's targets; for the sums of each place; for `cost_of_groups`.
    cdef double[::1] target_of
    cdef uint64_t[::1] items, spare
    cdef Tally[::1] tallies
    cdef Neighbours[::1] links
    cdef double[::1] unmet

    cdef void summarise(self) noexcept nogil
    cdef void cost_prefixes(self, const uint64_t* items, Py_ssize_t n) noexcept nogil
    cdef double cost_of_groups(
        self, const int32_t* group, Py_ssize_t n_groups, double* medians
    ) noexcept nogil
