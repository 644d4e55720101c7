cdef struct Block:
    Block* next
    Py_ssize_t size


cdef class Arena:
    cdef list blocks
    cdef Block head  # links to the first block
    cdef Block* current
    cdef char* free
    cdef Py_ssize_t room
    cdef char padding[128]  # as in a Grower
    cdef void* take(self, Py_ssize_t size) except NULL nogil
    cdef int open_block(self, Py_ssize_t size) except -1 nogil
    cdef void rewind(self) noexcept nogil


cdef object aligned_empty(Py_ssize_t n, dtype)
cdef int out_of_memory() except -1 nogil
