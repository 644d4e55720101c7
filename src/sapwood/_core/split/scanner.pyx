"""What each build of the table scan offers. scan.pxi is the scan itself."""

from libc.stdint cimport uint32_t

from sapwood._core._search cimport Split


cdef class Scanner:
    cdef Py_ssize_t list_varying(self, uint32_t* features) noexcept nogil:
        """List the features that are not constant in the node, and return their number."""

    cdef void scan(self, Split* best) noexcept nogil:
        """Replace `best` by the best cut of the waiting lanes, if that beats it."""
