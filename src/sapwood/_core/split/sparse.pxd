cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from sapwood._core._search cimport CellLists, KeyColumn, packed_column
from sapwood._core.split.sums cimport NodeSums


@cython.final
cdef class SparseNode:
    cdef NodeSums node
    cdef CellLists by_row, by_column
    cdef bint transposed
    cdef uint32_t[::1] is_member  # a bit for each row
    cdef uint32_t[::1] position  # by row, for members
    cdef uint32_t[::1] count     # by feature: its cells in the transposed node
    cdef int64_t[::1] end        # and where they end in `cells`
    cdef uint64_t[::1] cells
    cdef uint32_t[::1] present   # the features with a count
    cdef Py_ssize_t n_present
    cdef uint64_t[::1] stored    # of the column that is being spread
    cdef uint32_t[::1] key       # by row: the spread column

    cdef Py_ssize_t list_features(self, uint32_t* features) noexcept nogil
    cdef void transpose(self) noexcept nogil
    cdef Py_ssize_t stored_items(self, uint32_t feature, uint64_t* items) noexcept nogil
    cdef void look_ahead(
        self, const uint32_t* features, Py_ssize_t n_drawn, Py_ssize_t n_listed
    ) noexcept nogil
    cdef KeyColumn spread_column(self, uint32_t feature) noexcept nogil


cdef inline KeyColumn node_keys(NodeSums node, SparseNode sparse, uint32_t feature) noexcept nogil:
    """A feature's keys in the node, whatever the table's layout."""
    if node.problem.is_sparse:
        return sparse.spread_column(feature)
    return packed_column(node.problem, feature)
