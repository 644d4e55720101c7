# The leaves that a row reaches in one tree, and its share in each.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from ._view cimport TreeView


# A test at which a gap goes down every branch.
cdef struct Fork:
    uint32_t node
    uint32_t child  # the one being walked
    Py_ssize_t start, child_start  # where their leaves begin
    double pull, returned  # sums over the children so far


@cython.final
cdef class Walker:
    cdef object arrays
    cdef const char* data
    cdef bint is_single
    cdef Py_ssize_t row_stride, column_stride
    cdef const int64_t* row_start  # NULL unless the matrix is sparse
    cdef const int32_t* column

    cdef TreeView tree
    cdef bint gaps_spread, blends
    cdef Fork* forks
    # What the last walk found: leaves as nodes, their shares, and the tests passed, in order.
    cdef uint32_t* reached
    cdef double* share
    cdef uint32_t* trail
    cdef Py_ssize_t n_reached, n_trail

    cdef int enter(self, TreeView tree) except -1
    cdef double read(self, int64_t row, uint32_t feature) noexcept nogil
    cdef int walk(self, uint32_t node, int64_t row, int64_t donor, int64_t swapped) except -1 nogil
    cdef void scale(self, Py_ssize_t start, double factor) noexcept nogil
