# The leaves that a row reaches in one tree, and its share in each.

cimport cython
from libc.stdint cimport int64_t, uint32_t

from sapwood._core.model.cells cimport Cells
from sapwood._core.model.view cimport TreeView


# A test at which a missing value goes down every branch.
cdef struct Fork:
    uint32_t node
    uint32_t child  # the one being walked
    Py_ssize_t start, child_start  # where their leaves begin
    double pull, returned  # sums over the children so far


@cython.final
cdef class Walker:
    cdef object arrays
    cdef Cells cells

    cdef TreeView tree
    cdef bint spreads_missing, blends
    cdef Fork* forks
    # What the last walk found: leaves as nodes, their shares, and the tests passed, in order.
    cdef uint32_t* reached
    cdef double* share
    cdef uint32_t* trail
    cdef Py_ssize_t n_reached, n_trail

    cdef int enter(self, TreeView tree) except -1
    cdef int walk(self, uint32_t node, int64_t row, int64_t donor, int64_t swapped) except -1 nogil
    cdef void scale(self, Py_ssize_t start, Py_ssize_t end, double factor) noexcept nogil
