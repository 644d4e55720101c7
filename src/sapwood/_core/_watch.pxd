cdef class Stop:
    cdef bint is_set
    cdef int check(self) except -1 nogil
