# The leaves that a row reaches in one tree, and its share in each.

cimport cython
from libc.stdint cimport int64_t, uint32_t

from sapwood._core.model.cells cimport Cells, MatrixView
from sapwood._core.model.view cimport TreeView
from sapwood._core.util.stop cimport Stop, Watch


cdef struct Passage:
    # A node that a row passes. Forks part its way into *runs*, named by where in the trail they
    # begin.
    uint32_t node
    uint32_t run
    uint32_t run_above  # which ends at the fork where this one begins

cdef struct Fork:
    Passage at
    uint32_t child  # the one being walked
    Py_ssize_t start, child_start  # where their leaves begin
    double pull, returned  # sums over the children so far


@cython.final
cdef class Walker:
    cdef MatrixView matrix
    cdef Cells cells
    cdef Stop stop
    cdef Watch watch
    cdef TreeView tree
    cdef Fork* forks
    # What the last walk found: leaves as nodes, their shares, and all nodes passed, depth first.
    cdef uint32_t* reached
    cdef double* share
    cdef Passage* trail
    cdef Py_ssize_t n_reached, n_trail
    cdef double returned  # in a blend, if it met a fork

    cdef int enter(self, TreeView tree) except -1
    cdef int walk(self, uint32_t node, int64_t row, int64_t donor, int64_t swapped) except -1 nogil
    cdef void scale(self, Py_ssize_t start, Py_ssize_t end, double factor) noexcept nogil
    cdef void add_prediction(self, double* total) noexcept nogil
