from sapwood._core._search cimport Search, Split
from sapwood._core.util.arena cimport Arena


cdef int prepare_categories(Search* s, Arena arena) except -1
cdef void search_categories(Search* s, Split* split) noexcept nogil
cdef void keep_listed(Search* s, const Split* split) noexcept nogil
