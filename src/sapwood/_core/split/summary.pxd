from sapwood._core._search cimport Search


cdef bint summarise(Search* s) noexcept nogil
