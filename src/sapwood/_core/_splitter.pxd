from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._search cimport Search, Split
from sapwood._core.split.kernels cimport LANES, Kernels, Lane
from sapwood._core.util.arena cimport Arena
from sapwood._core.util.stop cimport Stop


cdef class Splitter:
    cdef Search search
    cdef Kernels kernels
    cdef Arena arena
    cdef Stop stop
    cdef Py_ssize_t work      # since the last look at `stop`
    cdef uint32_t* features   # those that may vary in the node, in the order drawn
    cdef Split* candidates    # gain ratio: each feature's best split
    cdef uint64_t* streams    # and `search.random` as it was before that search
    cdef bint can_scan
    cdef bint all_have_many_categories
    cdef Lane lanes[LANES]    # features that wait for the table scan
    cdef int n_lanes

    cdef int prepare(self, Stop stop) except -1
    cdef int find_split(self, Split* best) except -1 nogil
    cdef int try_feature(self, uint32_t feature, Py_ssize_t order, Split* best) except -1 nogil
    cdef int add_lane(
        self, uint32_t feature, Py_ssize_t order, int missing_branch, Split* best
    ) except -1 nogil
    cdef int scan_lanes(self, Split* best) except -1 nogil
    cdef int spend(self, Py_ssize_t work) except -1 nogil
    cdef void choose_by_ratio(self, Py_ssize_t n, Split* best) noexcept nogil


cdef bint has_many_categories(const Search* s, uint32_t feature) noexcept nogil
