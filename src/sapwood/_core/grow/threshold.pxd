# The threshold between two neighbouring values.
#
# It is their midpoint. But people type decimals: between 1.2 and 1.4 they expect the rule "<= 1.3",
# and 1.3 to pass it, as a float64 and as a float32. The floats' own midpoint is 1.2999999999999998.
#
# In a forest 1.3 need not go left, and takes the side that rounding gives it. Nobody reads those
# rules, and a seed keeps its predictions. Still both precisions take the same side.

from libc.math cimport INFINITY, fabs, nextafter


cdef inline double threshold_between(double a, double b, bint either_side) noexcept nogil:
    """A number from a up to, but not, b."""
    cdef double middle = a / 2 + b / 2, size = max(fabs(a), fabs(b)), scale = 1, typed
    if 1e-9 <= size < 1e14 and not (a == nearest_whole(a) and b == nearest_whole(b)):
        while size * scale < 1e13:  # to 14 digits; powers of ten up to 1e22 are exact
            scale *= 1e4 if size * scale < 1e10 else 10
        # One float32 in 16 passes for a decimal of 6 digits by chance, so it must have 5.
        if size < 1e6 and are_decimals(a, b, scale / 1e8):
            typed = decimal_midpoint(a, b, scale / 1e8)
            middle = beside_both_precisions(typed, either_side and middle < typed)
        elif size < 1e5 and are_single_decimals(a, b, scale / 1e9):
            typed = decimal_midpoint(a, b, scale / 1e9)
            middle = beside_both_precisions(typed, either_side and middle < <float>typed)
        elif not either_side and are_decimals(a, b, scale):
            middle = decimal_midpoint(a, b, scale)
    return middle if a <= middle < b else a  # neighbouring floats have none between them


cdef inline double beside_both_precisions(double typed, bint under) noexcept nogil:
    cdef double single = <float>typed
    return nextafter(min(typed, single), -INFINITY) if under else max(typed, single)


cdef inline double nearest_whole(double x) noexcept nogil:
    return x + 6755399441055744.0 - 6755399441055744.0  # 1.5 * 2**52 leaves no room for a fraction


cdef inline double rounded(double x, double scale) noexcept nogil:
    """To a whole number of units of 1 / scale."""
    return nearest_whole(x * scale) / scale


cdef inline bint are_decimals(double a, double b, double scale) noexcept nogil:
    return (a == rounded(a, scale)) & (b == rounded(b, scale))


cdef inline bint are_single_decimals(double a, double b, double scale) noexcept nogil:
    return (a == <float>rounded(a, scale)) & (b == <float>rounded(b, scale))


cdef inline double decimal_midpoint(double a, double b, double scale) noexcept nogil:
    return (nearest_whole(a * scale) + nearest_whole(b * scale)) / (2 * scale)
