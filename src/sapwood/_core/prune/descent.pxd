cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from sapwood._core.grow.branches cimport Branch, Entry
from sapwood._core.model.view cimport TreeView
from sapwood._core.model.walk cimport Walker


cdef struct Cursor:
    uint32_t root, node
    bint leaving


@cython.final
cdef class Descent:
    cdef Walker walker
    cdef TreeView tree
    cdef bint afresh
    cdef Entry* entries
    cdef Entry* spare
    cdef int32_t[::1] taken  # by entry: its branch
    cdef Py_ssize_t end_of_copies  # no node from this one on owns its entries
    # By node.
    cdef Branch* rows
    cdef uint32_t[::1] parent
    cdef uint8_t[::1] is_fork  # for any of its rows

    cdef bint advance(self, Cursor* at) except -1 nogil
    cdef int divide(self, uint32_t node) except -1 nogil


cdef inline bint improves(double before, double after) noexcept nogil:
    """Whether a loss falls by more than rounding."""
    return after < before * (1 - 1e-12)


cdef inline void make_leaf(TreeView tree, uint32_t node) noexcept nogil:
    """Pruning reads a view in which every node has a value, under its own number."""
    tree.nodes[node].child = tree.nodes[node].rule.pair.first = node
