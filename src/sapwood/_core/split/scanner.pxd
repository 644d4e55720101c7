# The table scan as the splitter sees it, whichever instruction set it was built for.

from libc.stdint cimport int32_t, uint8_t, uint32_t

from sapwood._core._criterion cimport LOGS, SQUARES
from sapwood._core._search cimport NO_MISSING, Field, KeyColumn, Settings, Split
from sapwood._core.grow.branches cimport Entry


cdef enum:
    LANES = 8  # features that are scanned side by side, in every build
    MAX_OUTPUTS = 60  # a table for more would not stay in cache

cdef struct Lanes:
    # The features that wait for a scan.
    int32_t byte[LANES]
    int32_t shift[LANES]
    int32_t mask[LANES]
    uint32_t feature[LANES]
    uint32_t order[LANES]
    int32_t missing_branch[LANES]  # where the lane sends missing values, or NO_MISSING
    int n
    bint any_missing


cdef class Scanner:
    cdef Lanes lanes

    cdef Py_ssize_t list_varying(self, uint32_t* features) noexcept nogil
    cdef void scan(self, Split* best) noexcept nogil
    cdef Py_ssize_t divide(
        self, const Split* split, KeyColumn column, const uint8_t* is_listed, Entry* spare,
        uint32_t* beside,
    ) noexcept nogil


cdef inline bint add_lane(
    Lanes* lanes, const Field* field, uint32_t feature, Py_ssize_t order, int missing_branch
) noexcept nogil:
    """Return whether all lanes are now taken."""
    cdef int lane = lanes.n
    lanes.byte[lane], lanes.shift[lane], lanes.mask[lane] = field.byte, field.shift, field.mask
    lanes.feature[lane], lanes.order[lane] = feature, <uint32_t>order
    lanes.missing_branch[lane] = missing_branch
    lanes.any_missing |= missing_branch != NO_MISSING
    lanes.n = lane + 1
    return lanes.n == LANES


cdef inline bint can_scan(const Settings* settings) noexcept nogil:
    """The scan has vector forms of two formulas, and finds only the best cut."""
    if settings.n_outputs > 1 and (settings.random_cuts or settings.n_outputs > MAX_OUTPUTS):
        return False
    if settings.n_outputs > 1 and not settings.n_classes and settings.formula != SQUARES:
        return False
    return (
        (settings.formula == SQUARES or settings.formula == LOGS)
        and not settings.gain_ratio and not settings.c45 and settings.max_slots > 0
    )
