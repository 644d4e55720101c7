cimport cython
from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._search cimport Split, value_at
from sapwood._core.split.sparse cimport SparseNode
from sapwood._core.split.sums cimport NodeSums, add_entry, add_sums
from sapwood._core.util.random cimport random_fraction


@cython.final
cdef class Items:
    cdef NodeSums node
    cdef SparseNode sparse
    cdef uint64_t[::1] item  # with room for those of missing values to stand twice
    cdef Py_ssize_t n
    cdef bint is_sorted
    cdef uint64_t[::1] spare
    cdef double[::1] groups  # the sums of each

    cdef bint load(self, uint32_t feature) noexcept nogil
    cdef int cut_at_random(self, Split* split) noexcept nogil


cdef inline void add_item(Items items, double* sums, uint64_t item) noexcept nogil:
    """An item's position is that of an entry or, past those, that of a group."""
    cdef Py_ssize_t group = <uint32_t>item - items.node.n
    if group < 0:
        add_entry(items.node, sums, <uint32_t>item)
    else:
        add_sums(items.node, sums, &items.groups[group * items.node.n_sums], 1)


cdef inline double random_threshold(
    NodeSums node, uint32_t feature, uint32_t low, uint32_t high
) noexcept nogil:
    """A uniform draw from the value of key `low` up to, but not, that of key `high`."""
    cdef double a = value_at(node.problem, feature, low), b = value_at(node.problem, feature, high)
    cdef double fraction = random_fraction(&node.random)
    cdef double threshold = a * (1 - fraction) + b * fraction
    return threshold if a <= threshold < b else a
