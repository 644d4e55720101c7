"""Memory that is handed out in pieces which never move, and freed all at once."""

cimport cython
from libc.stdint cimport uintptr_t

import numpy as np

from sapwood._core.util.arrays cimport address


cdef enum:
    CACHE_LINE = 64
    BLOCK_SIZE = 1 << 17


cdef object aligned_empty(Py_ssize_t n, dtype):
    """An array that starts on a cache line."""
    cdef Py_ssize_t size = n * np.dtype(dtype).itemsize
    room = np.empty(size + CACHE_LINE, np.uint8)
    return np.frombuffer(room, dtype, n, -<uintptr_t>address(room) % CACHE_LINE)


cdef int out_of_memory() except -1 nogil:
    with gil:
        raise MemoryError("not enough memory to grow this tree")


@cython.final
cdef class Arena:
    def __cinit__(self):
        self.blocks, self.current = [], &self.head

    cdef void* take(self, Py_ssize_t size) except NULL nogil:
        """Uninitialised bytes, aligned for a double."""
        size = (size + 7) // 8 * 8
        if size >= self.room:
            self.open_block(size)
        self.free += size
        self.room -= size
        return self.free - size

    cdef int open_block(self, Py_ssize_t size) except -1 nogil:
        """Move on to the next block, which is made first if there is none as large as `size`."""
        cdef Block* block = self.current.next
        if block == NULL or block.size < size:
            with gil:  # numpy asks for huge pages where they help
                size = max(size, <Py_ssize_t>BLOCK_SIZE)
                self.blocks.append(np.empty(sizeof(Block) + size, np.uint8))
                block = <Block*>address(self.blocks[len(self.blocks) - 1])
            block.size, block.next, self.current.next = size, self.current.next, block
        self.current, self.room = block, block.size
        self.free = <char*>(block + 1)
        return 0

    cdef void rewind(self) noexcept nogil:
        """Take every piece back, and keep the memory for the next ones."""
        self.current, self.room = &self.head, 0
