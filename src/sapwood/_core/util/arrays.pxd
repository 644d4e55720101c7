from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer


cdef inline void* address(array) except? NULL:
    """Where a contiguous array starts, or NULL if it is empty. The caller keeps it alive."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef void* start = buffer.buf if buffer.len else NULL
    PyBuffer_Release(&buffer)
    return start
