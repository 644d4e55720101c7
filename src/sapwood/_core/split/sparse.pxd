from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._search cimport KeyColumn, Search, packed_column
from sapwood._core.util.arena cimport Arena


cdef int prepare_sparse(Search* s, Arena arena) except -1
cdef Py_ssize_t list_sparse_features(Search* s, uint32_t* features) noexcept nogil
cdef Py_ssize_t stored_items(Search* s, uint32_t feature, uint64_t* items) noexcept nogil
cdef KeyColumn spread_column(Search* s, uint32_t feature) noexcept nogil


cdef inline KeyColumn column_of(Search* s, uint32_t feature) noexcept nogil:
    """A feature's keys in the node, whatever the table's layout. It may overwrite s.items."""
    if s.table.packed != NULL:
        return packed_column(&s.table, feature)
    return spread_column(s, feature)
