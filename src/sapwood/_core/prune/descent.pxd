from libc.stdint cimport uint32_t

from sapwood._core.prune.rows cimport Routes


cdef struct Entry:
    double share  # how much of the row is here
    uint32_t row
    uint32_t piece  # numbers the pieces cut from rows on the current path; 0 if whole

cdef struct Visit:
    Py_ssize_t parent
    Py_ssize_t start, stop  # the node's entries
    Py_ssize_t missing  # once they are parted: where those for every branch start
    Py_ssize_t top, n_pieces  # the entries and pieces in use, down to this node
    double share  # what this node takes of a row with a missing value at its parent

cdef struct Cursor:
    Py_ssize_t root, node
    bint leaving


cdef class Descent:
    cdef Routes tree
    cdef bint afresh
    cdef Entry* entries
    cdef Py_ssize_t capacity
    cdef Visit* visits
    cdef Entry* spare
    cdef uint32_t* branches

    cdef bint advance(self, Cursor* at) except -1 nogil
    cdef int part(self, Py_ssize_t node) except -1 nogil
    cdef Py_ssize_t sort_in_two(self, Py_ssize_t node) noexcept nogil
    cdef Py_ssize_t sort_by_counting(self, Py_ssize_t node) noexcept nogil
    cdef int enter(self, Py_ssize_t node) except -1 nogil
