# The threshold between two neighbouring values.
#
# It is their midpoint. But people type decimals: between 1.2 and 1.4 they expect the rule "<= 1.3",
# and 1.3 to pass it, as a float64 and as a float32. The floats' own midpoint is 1.2999999999999998.
#
# In a forest 1.3 need not go left, and takes the side that rounding gives it. Nobody reads those
# rules, and a seed keeps its predictions. Still both precisions take the same side.

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef extern from *:
    """
    static const double POWERS_OF_TEN[] = {
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    """
    const double* POWERS_OF_TEN  # all that are exact


cdef inline double threshold_between(double a, double b, bint either_side) noexcept nogil:
    """A number from a up to, but not, b."""
    cdef double middle = a / 2 + b / 2, size = max(fabs(a), fabs(b)), typed
    cdef int places
    if 1e-9 <= size < 1e14 and not (a == nearest_whole(a) and b == nearest_whole(b)):
        places = places_for_14_digits(size)
        # One float32 in 16 passes for a decimal of 6 digits by chance, so it must have 5.
        if places >= 8 and are_decimals(a, b, POWERS_OF_TEN[places - 8]):
            typed = decimal_midpoint(a, b, POWERS_OF_TEN[places - 8])
            middle = beside_both_precisions(typed, either_side & (middle < typed))
        elif places >= 9 and are_single_decimals(a, b, POWERS_OF_TEN[places - 9]):
            typed = decimal_midpoint(a, b, POWERS_OF_TEN[places - 9])
            middle = beside_both_precisions(typed, either_side & (middle < <float>typed))
        elif not either_side and are_decimals(a, b, POWERS_OF_TEN[places]):
            middle = decimal_midpoint(a, b, POWERS_OF_TEN[places])
    return middle if a <= middle < b else a  # neighbouring floats have none between them


cdef inline int places_for_14_digits(double size) noexcept nogil:
    """For a size from 1e-9 to 1e14. Its binary exponent tells its decimal one to within 1."""
    cdef int64_t bits
    memcpy(&bits, &size, sizeof(bits))
    cdef int exponent = <int>(bits >> 52) - 1023
    cdef int places = max(22 - ((exponent * 1233 + 40960) >> 12), 0)  # log10(2) is 1233 / 4096
    return places + (size * POWERS_OF_TEN[places] < 1e13)


cdef inline double beside_both_precisions(double typed, bint under) noexcept nogil:
    cdef double single = <float>typed
    cdef double either[2]
    either[0], either[1] = max(typed, single), next_below(min(typed, single))
    return either[under]  # A jump would be mispredicted half of the time.


cdef inline double next_below(double x) noexcept nogil:
    cdef int64_t bits
    x = -(0 - x)  # -0 for 0
    memcpy(&bits, &x, sizeof(bits))
    bits += 1 if bits < 0 else -1
    memcpy(&x, &bits, sizeof(bits))
    return x


cdef inline double nearest_whole(double x) noexcept nogil:
    return x + 6755399441055744.0 - 6755399441055744.0  # 1.5 * 2**52 leaves no room for a fraction


cdef inline double rounded(double x, double scale) noexcept nogil:
    """To a whole number of units of 1 / scale."""
    return nearest_whole(x * scale) / scale


cdef inline bint are_decimals(double a, double b, double scale) noexcept nogil:
    return a == rounded(a, scale) and b == rounded(b, scale)


cdef inline bint are_single_decimals(double a, double b, double scale) noexcept nogil:
    return a == <float>rounded(a, scale) and b == <float>rounded(b, scale)


cdef inline double decimal_midpoint(double a, double b, double scale) noexcept nogil:
    return (nearest_whole(a * scale) + nearest_whole(b * scale)) / (2 * scale)
