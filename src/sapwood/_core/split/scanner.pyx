"""What each build of the table scan offers. scan.pxi is the scan itself."""

from libc.stdint cimport uint8_t, uint32_t

from sapwood._core._search cimport KeyColumn, Split
from sapwood._core.grow.branches cimport Entry


cdef class Scanner:
    cdef Py_ssize_t list_varying(self, uint32_t* features) noexcept nogil:
        """List the features that are not constant in the node, and return their number."""

    cdef void scan(self, Split* best) noexcept nogil:
        """Replace `best` by the best cut of the waiting lanes, if that beats it."""

    cdef Py_ssize_t divide(
        self, const Split* split, KeyColumn column, const uint8_t* is_listed, Entry* spare,
        uint32_t* beside,
    ) noexcept nogil:
        """Partition the node's entries in two, in place, and return how many take branch 0. For a
        cut, write into `beside` the nearest key on each side, or LAST_KEY for none."""
