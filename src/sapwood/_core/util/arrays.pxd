from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t


ctypedef fused Number:
    uint8_t
    int32_t
    uint32_t
    uint64_t
    double


cdef inline void* address(array) except? NULL:
    """Where a contiguous array starts, or NULL if it is empty. The caller keeps it alive."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef void* start = buffer.buf if buffer.len else NULL
    PyBuffer_Release(&buffer)
    return start


cdef inline void touch(Number[::1] array, Py_ssize_t index) noexcept nogil:
    """Apart from `span`, which after reporting a fault would return NULL and lose the report."""
    <void>&array[index]


cdef inline Number* span(Number[::1] array, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    """A pointer for an inner loop that uses n items from `start`. A build with bounds checks checks
    both ends, and any other neither."""
    touch(array, start + max(n, <Py_ssize_t>1) - 1)
    return &array[start]
