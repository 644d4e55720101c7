from libc.math cimport INFINITY, NAN, log
from libc.stdint cimport uint32_t

from sapwood._core._criterion cimport LOGS, SQUARES, rounding
from sapwood._core._search cimport AMOUNTS, NO_MISSING, SIZE, WEIGHT, Entry, Search, Split, Terms


cdef inline double size_of(const Search* s, const Entry* entry) noexcept nogil:
    return entry.weight * s.row_share[entry.row] if s.row_share != NULL else 1.0


cdef inline void add_terms(double* sums, Terms terms) noexcept nogil:
    sums[<int>WEIGHT] += terms.weight
    sums[<int>SIZE] += terms.size
    sums[<int>AMOUNTS] += terms.amount


cdef inline void add_entry(const Search* s, double* sums, Py_ssize_t i) noexcept nogil:
    if s.n_outputs == 1 and not s.n_classes:
        add_terms(sums, s.terms[i])
        return
    cdef const Entry* entry = &s.entries[i]
    cdef double weight = entry.weight
    cdef Py_ssize_t j, first = entry.row * s.n_outputs
    sums[<int>WEIGHT] += weight
    sums[<int>SIZE] += size_of(s, entry)
    if s.n_outputs == 1:
        sums[AMOUNTS + s.channel[entry.label]] += weight
    elif s.n_classes:
        for j in range(s.n_outputs):
            sums[AMOUNTS + s.labels[first + j]] += weight
    else:
        for j in range(s.n_outputs):
            sums[AMOUNTS + j] += weight * (s.targets[first + j] - s.centre[j])


# There are mostly three or four sums, which cost less one by one than the start of a loop does.

cdef inline void add_sums(
    const Search* s, double* sums, const double* other, double times
) noexcept nogil:
    cdef Py_ssize_t c, last = s.n_sums - 1
    sums[<int>WEIGHT] += times * other[<int>WEIGHT]
    sums[<int>SIZE] += times * other[<int>SIZE]
    sums[last] += times * other[last]
    if last == AMOUNTS + 1:
        sums[<int>AMOUNTS] += times * other[<int>AMOUNTS]
    else:
        for c in range(AMOUNTS, last):
            sums[c] += times * other[c]


cdef inline void set_sums(const Search* s, double* sums, const double* other) noexcept nogil:
    """Copy `other`, or write zeros if it is NULL."""
    cdef Py_ssize_t c, last = s.n_sums - 1
    for c in range(AMOUNTS + 1):
        sums[c] = other[c] if other != NULL else 0.0
    sums[last] = other[last] if other != NULL else 0.0
    for c in range(AMOUNTS + 1, last):
        sums[c] = other[c] if other != NULL else 0.0


cdef inline double weight_floor(const Search* s) noexcept nogil:
    """The least weight to divide by: a difference of sums that is smaller is all rounding."""
    return 1e-15 * s.total[<int>WEIGHT]


cdef inline double log_term(double amount, double weight) noexcept nogil:
    return amount * log(amount / weight) if amount > 0 else 0.0


cdef inline double score_of(const Search* s, const double* sums, const double* less) noexcept nogil:
    """The score of the entries in `sums` that are not in `less`, which may be NULL."""
    cdef double amount, score = 0
    cdef double weight = sums[<int>WEIGHT] - (less[<int>WEIGHT] if less != NULL else 0.0)
    cdef Py_ssize_t c
    weight = max(weight, weight_floor(s))
    for c in range(AMOUNTS, s.n_sums):
        amount = sums[c] - less[c] if less != NULL else sums[c]
        score += log_term(amount, weight) if s.settings.formula == LOGS else amount * amount
    return score if s.settings.formula == LOGS else score / weight


cdef inline bint is_poisson(const Search* s) noexcept nogil:
    return s.settings.formula == LOGS and not s.n_classes


cdef inline bint can_be_branch(
    const Search* s, const double* sums, const double* less
) noexcept nogil:
    """Whether `sums` less `less` is large enough and, for Poisson, predicts more than 0."""
    cdef Py_ssize_t c
    if not s.limited:
        return True
    if sums[<int>SIZE] - (less[<int>SIZE] if less != NULL else 0.0) < s.min_size:
        return False
    if sums[<int>WEIGHT] - (less[<int>WEIGHT] if less != NULL else 0.0) < s.min_weight:
        return False
    if is_poisson(s):
        for c in range(AMOUNTS, s.n_sums):
            if sums[c] - (less[c] if less != NULL else 0.0) <= rounding() * s.total[c]:
                return False
    return True


cdef inline bint can_cut(const Search* s, const double* left, const double* whole) noexcept nogil:
    return can_be_branch(s, left, NULL) and can_be_branch(s, whole, left)


cdef inline double cut_score(
    const Search* s, const double* left, const double* whole
) noexcept nogil:
    cdef double rest, floor = weight_floor(s), left_squares = 0, right_squares = 0
    cdef Py_ssize_t c = AMOUNTS
    if s.settings.formula != SQUARES:
        return score_of(s, left, NULL) + score_of(s, whole, left)
    while c < s.n_sums:  # the same, in one pass
        rest = whole[c] - left[c]
        left_squares += left[c] * left[c]
        right_squares += rest * rest
        c += 1
    rest = whole[<int>WEIGHT] - left[<int>WEIGHT]
    return left_squares / max(left[<int>WEIGHT], floor) + right_squares / max(rest, floor)


cdef inline bint may_gain_in_entropy(
    const Search* s, const double* left, const double* whole, double gain
) noexcept nogil:
    """For one output. As log(x) <= x - 1, a cut gains no more than its Pearson's chi-square."""
    cdef double excess, total = 0, share = left[<int>WEIGHT] / whole[<int>WEIGHT]
    cdef Py_ssize_t c
    if not 1e-6 < share < 1 - 1e-6:  # rounding could decide
        return True
    for c in range(AMOUNTS, s.n_sums):
        if whole[c] > 0:
            excess = left[c] - share * whole[c]
            total += excess * excess / whole[c]
    return total >= gain * share * (1 - share)


cdef inline Split no_split(uint32_t feature, Py_ssize_t order) noexcept nogil:
    """A split of this feature that any other beats, for a search to fill in."""
    cdef Split split
    split.gain = split.merit = -INFINITY
    split.feature, split.order, split.missing_branch = feature, order, NO_MISSING
    split.key = split.n_listed = split.n_cuts = 0
    split.threshold = split.middle = NAN
    split.keys = NULL
    split.weight = split.left_weight = split.information = 0
    return split


cdef inline bint beats(const Search* s, const Split* split, const Split* best) noexcept nogil:
    """Whether `split` is the better. A tie goes to the lower order, then to the lower cut."""
    if split.merit > best.merit + s.tolerance:
        return True
    if split.merit < best.merit - s.tolerance or split.merit == -INFINITY:
        return False
    return split.order < best.order or (split.order == best.order and split.key < best.key)


cdef inline bint is_left_heavier(const Split* split) noexcept nogil:
    return 2 * split.left_weight > split.weight * (1 + rounding())
