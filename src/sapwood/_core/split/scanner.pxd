# The table scan as the splitter sees it, whichever instruction set it was built for.

from libc.stdint cimport int32_t, uint32_t

from sapwood._core._criterion cimport LOGS, SQUARES
from sapwood._core._search cimport Settings, Split


cdef enum:
    LANES = 8  # features that are scanned side by side, in every build

cdef struct Lane:
    uint32_t feature
    Py_ssize_t order
    int missing_branch  # where this lane sends missing values, if the node has any


cdef class Scanner:
    cdef Lane lanes[LANES]  # the features that wait for a scan
    cdef int n_lanes
    cdef int32_t[::1] key   # by entry and lane, from the last scan

    cdef Py_ssize_t list_varying(self, uint32_t* features) noexcept nogil
    cdef void scan(self, Split* best) noexcept nogil


cdef inline bint can_scan(const Settings* settings) noexcept nogil:
    """The scan has vector forms of two formulas, for one output, and finds only the best cut."""
    return (
        (settings.formula == SQUARES or settings.formula == LOGS) and settings.n_outputs == 1
        and not settings.gain_ratio and not settings.c45 and settings.max_slots > 0
    )
