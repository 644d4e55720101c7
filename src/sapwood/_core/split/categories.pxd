from sapwood._core.util.arena cimport Arena
from sapwood._core._search cimport Search, Split


cdef int prepare_levels(Search* s, Arena arena) except -1
cdef void search_levels(Search* s, Split* split) noexcept nogil
cdef void keep_listed(Search* s, const Split* split) noexcept nogil
