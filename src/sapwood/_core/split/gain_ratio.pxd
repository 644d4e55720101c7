cimport cython
from libc.stdint cimport uint64_t

from sapwood._core._search cimport Split
from sapwood._core.split.categories cimport CategorySearch
from sapwood._core.split.sums cimport NodeSums


@cython.final
cdef class GainRatio:
    cdef NodeSums node
    cdef CategorySearch categories
    cdef object room
    cdef Split[::1] candidates  # each feature's best split
    cdef uint64_t[::1] streams  # and the node's random state as it was before that search
    cdef double fewest_categories  # of any feature; 0 for a number

    cdef void choose(self, Py_ssize_t n, Split* best) noexcept nogil
