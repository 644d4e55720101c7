"""Memory that is handed out in pieces which never move, and freed all at once."""

cimport cython
from libc.stdint cimport uintptr_t
from libc.string cimport memset

import numpy as np


cdef enum:
    CACHE_LINE = 64
    BLOCK_SIZE = 1 << 17


cdef int out_of_memory() except -1 nogil:
    with gil:
        raise MemoryError("not enough memory to grow this tree")


@cython.final
cdef class Arena:
    def __cinit__(self):
        self.blocks = []

    cdef void* take(self, Py_ssize_t size) except NULL nogil:
        """Uninitialised bytes, aligned to a cache line if their number is a multiple of one."""
        cdef Py_ssize_t skip = 0 if size % CACHE_LINE else -<uintptr_t>self.free % CACHE_LINE
        size = (size + 7) // 8 * 8
        if skip + size >= self.room:
            self.open_block(size)
            skip = 0
        self.free += skip + size
        self.room -= skip + size
        return self.free - size

    cdef void* take_zeros(self, Py_ssize_t size) except NULL nogil:
        return memset(self.take(size), 0, size)

    cdef int open_block(self, Py_ssize_t size) except -1 nogil:
        cdef unsigned char[::1] block
        cdef Py_ssize_t skip
        with gil:
            size = max(size + CACHE_LINE, BLOCK_SIZE)
            if self.n_used == len(self.blocks) or len(self.blocks[self.n_used]) < size:
                self.blocks.insert(self.n_used, np.empty(size, np.uint8))
            block = self.blocks[self.n_used]
            self.n_used += 1
            skip = -<uintptr_t>&block[0] % CACHE_LINE
            self.free, self.room = <char*>&block[skip], block.shape[0] - skip
        return 0

    cdef void rewind(self) noexcept nogil:
        """Take every piece back, and keep the memory for the next ones."""
        self.n_used = self.room = 0
