cimport cython
from libc.stdint cimport uint8_t, uint32_t

from sapwood._core._search cimport Split
from sapwood._core.split.categories cimport CategorySearch
from sapwood._core.split.gain_ratio cimport GainRatio
from sapwood._core.split.items cimport Items
from sapwood._core.split.medians cimport Medians
from sapwood._core.split.scanner cimport Scanner
from sapwood._core.split.sparse cimport SparseNode
from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.stop cimport Stop, Watch


@cython.final
cdef class SortedSweep:
    cdef NodeSums node
    cdef Items items
    cdef Medians medians
    cdef double[::1] left   # the sums of the items that the sweep has passed
    cdef double[::1] known  # and of all whose value is not missing
    cdef bint parts_missing  # whether a cut may have only missing values on one side

    cdef bint search(self, Split* best) noexcept nogil
    cdef void cut_anywhere(self, Split* best) noexcept nogil
    cdef void sweep_known(self, Py_ssize_t n_missing, Split* best) noexcept nogil
    cdef void sweep(
        self, Py_ssize_t start, Py_ssize_t end, const double* whole, double min_size, Split* best
    ) noexcept nogil


@cython.final
cdef class Splitter:
    cdef NodeSums node
    cdef uint32_t[::1] features  # those that may vary in the node, in the order drawn
    cdef Stop stop
    cdef Watch watch
    cdef uint8_t[::1] n_lanes  # by feature
    cdef SortedSweep sweep
    # Each of these is None where the problem has no use for it.
    cdef Scanner scanner
    cdef CategorySearch categories
    cdef Medians medians
    cdef SparseNode sparse
    cdef GainRatio gain_ratio

    cdef bint summarise(self) noexcept nogil
    cdef int find_split(self, Split* best) except -1 nogil
    cdef int search_features(self, Split* best) except -1 nogil
    cdef int try_feature(self, uint32_t feature, Py_ssize_t order, Split* best) except -1 nogil
    cdef int queue_for_scan(self, uint32_t feature, Py_ssize_t order, Split* best) except -1 nogil
    cdef inline int scan_lanes(self, Split* best) except -1 nogil
