# The arithmetic of the criteria; _search.pxd has the glossary.
#
# Write a class as a target that is 1 in its own channel and 0 in the others. Then Gini is squared
# error and entropy is Poisson deviance, and two formulas score all four. With a the amount in a
# channel (the sum of weight times target) and w the weight, a score is the sum over the channels of
#
#     SQUARES   a * a / w
#     LOGS      a * log(a / w)
#
# Any term w * f(a / w) with a convex f and f(0) = 0 would do as well. A new one needs a name in
# Formula and a line in `term`, from which all else here and in the search follows.

from libc.math cimport log


cpdef enum Formula:
    SQUARES   # Gini and squared error
    LOGS      # entropy and Poisson deviance
    MEDIANS   # absolute error, which sums do not give; where they must do, it is as SQUARES


cdef inline double term(Formula formula, double amount, double weight) noexcept nogil:
    """What one channel adds to a score."""
    if formula == LOGS:
        return amount * log(amount / weight) if amount > 0 else 0.0
    return amount * amount / weight


cdef inline bint sums_squares(Formula formula) noexcept nogil:
    return formula == SQUARES or formula == MEDIANS


cdef inline double class_term(Formula formula, double share) noexcept nogil:
    """What a class with this share of a node adds to its impurity."""
    if formula == SQUARES:
        return share * (1 - share)
    return share * term(formula, 1, 1) - term(formula, share, 1)


cdef inline double divergence(Formula formula, double value, double mean) noexcept nogil:
    """Times their weights, the divergences of branches from their mean add up to the gain.

    The last line holds for any formula. The others differ from it by a multiple of value - mean,
    which adds up to 0, and lose fewer digits.
    """
    if formula == SQUARES:
        return (value - mean) * (value - mean)
    if formula == LOGS:
        return term(LOGS, value, mean) - value + mean if mean > 0 else 0.0
    return term(formula, value, 1) - term(formula, mean, 1)


cdef inline double rounding() noexcept nogil:
    """A relative difference under this is the rounding error of a sum."""
    return 1e-12
