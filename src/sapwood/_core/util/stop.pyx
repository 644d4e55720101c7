"""How long loops without the GIL learn that they should end."""

from cpython.exc cimport PyErr_CheckSignals


class Stopped(Exception):
    """The caller no longer waits for this work."""


cdef class Stop:
    """A flag that one call shares with its threads. A copy sent to another process is unset."""

    def set(self):
        self.is_set = True

    def raise_if_set(self):
        """For loops in Python, whose steps may each be too short to look."""
        self.check()

    def __reduce__(self):
        return Stop, ()

    cdef int check(self) except -1 nogil:
        """Raise on Ctrl-C or if set. It takes the GIL, so call it some milliseconds apart."""
        with gil:
            PyErr_CheckSignals()
            if self.is_set:
                raise self.caught or Stopped
        return 0

    cdef bint is_due(self) noexcept nogil:
        """`check` for a loop that cannot raise. It should give up, and its caller `check`."""
        with gil:
            try:
                self.check()
            except BaseException as error:
                self.caught, self.is_set = error, True
        return self.is_set
