cdef class Stop:
    cdef bint is_set
    cdef object caught
    cdef bint is_due(self) noexcept nogil
    cdef int check(self) except -1 nogil
