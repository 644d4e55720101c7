# What each build of the table scan offers.

from libc.stdint cimport uint32_t

from sapwood._core._search cimport Search, Split


cdef enum:
    LANES = 8  # features that are scanned side by side, in every build

cdef struct Lane:
    uint32_t feature
    Py_ssize_t order
    int missing_branch  # where this lane sends missing values, if the node has any

cdef struct Kernels:
    Py_ssize_t (*room_needed)(const Search* s) noexcept nogil
    Py_ssize_t (*list_varying)(Search* s, uint32_t* features) noexcept nogil
    void (*scan)(Search* s, const Lane* lanes, int n_lanes, Split* best) noexcept nogil
