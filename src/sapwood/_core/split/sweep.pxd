from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._search cimport Search, Split, value_at
from sapwood._core.util.random cimport random_fraction


cdef bint search_sorted(Search* s, Split* best) noexcept nogil
cdef void sweep(
    Search* s, const uint64_t* items, Py_ssize_t n, const double* whole, Split* best
) noexcept nogil


cdef inline double random_threshold(
    Search* s, uint32_t feature, uint32_t low, uint32_t high
) noexcept nogil:
    """A uniform draw from the value of key `low` up to, but not, that of key `high`."""
    cdef double a = value_at(&s.table, feature, low), b = value_at(&s.table, feature, high)
    cdef double fraction = random_fraction(&s.random)
    cdef double threshold = a * (1 - fraction) + b * fraction
    return threshold if a <= threshold < b else a
