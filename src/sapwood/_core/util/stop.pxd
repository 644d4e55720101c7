from cpython.object cimport PyObject


cdef class Stop:
    cdef bint is_set
    cdef object caught
    cdef bint is_due(self) noexcept nogil
    cdef int check(self) except -1 nogil


cdef enum:
    WORK_BETWEEN_LOOKS = 1 << 21  # in visits to a row or a node: some milliseconds

cdef struct Watch:
    # One thread's count of its work since it last looked at a Stop, which its owner keeps alive.
    PyObject* stop
    Py_ssize_t work


cdef inline Watch start_watch(Stop stop) noexcept nogil:
    cdef Watch watch
    watch.stop, watch.work = <PyObject*>stop, 0
    return watch


cdef inline bint is_time_to_look(Watch* watch, Py_ssize_t work) noexcept nogil:
    watch.work += work
    if watch.work < WORK_BETWEEN_LOOKS:
        return False
    watch.work = 0
    return True


cdef inline int spend(Watch* watch, Py_ssize_t work) except -1 nogil:
    """Count some work, and now and then raise if the caller no longer waits for it."""
    return (<Stop>watch.stop).check() if is_time_to_look(watch, work) else 0
