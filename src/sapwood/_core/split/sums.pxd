# The sums of a node, and how the criterion scores the sums of its parts.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._criterion cimport LOGS, SQUARES, Formula, rounding, sums_squares, term
from sapwood._core._search cimport AMOUNTS, SIZE, WEIGHT, Problem, Settings, Split, Terms
from sapwood._core.grow.branches cimport Entry


@cython.final
cdef class NodeSums:
    cdef Problem problem
    cdef Settings settings  # the problem's, one step nearer

    # What the grower gives the node. The entries are its own, and move as the tree grows.
    cdef Entry* entries
    cdef Py_ssize_t n
    cdef double lower, upper     # monotonic bounds on the value
    cdef Py_ssize_t n_varying    # no more features than this vary
    cdef uint64_t random

    # What `summarise` finds.
    cdef Py_ssize_t n_sums
    cdef double[::1] total
    cdef double weight           # the first of those
    cdef uint32_t[::1] channel   # by class
    cdef uint32_t[::1] class_of  # by channel
    cdef uint32_t[::1] class_start  # by channel, and one more: where its entries start
    cdef double[::1] value       # regression: the prediction of each output
    cdef double[::1] centre      # and what is taken from targets before they are summed
    cdef Terms[::1] terms        # by entry
    cdef double cost, score
    cdef double tolerance        # gains this close are a tie

    cdef bint summarise(self) noexcept nogil


cdef inline double size_of(NodeSums node, const Entry* entry) noexcept nogil:
    if not node.problem.sized_by_weight:
        return 1
    return entry.weight if node.settings.c45 else entry.weight * node.problem.row_share[entry.row]


cdef inline void add_terms(double* sums, Terms terms) noexcept nogil:
    sums[<int>WEIGHT] += terms.weight
    sums[<int>SIZE] += terms.size
    sums[<int>AMOUNTS] += terms.amount


cdef inline void add_entry(NodeSums node, double* sums, Py_ssize_t i) noexcept nogil:
    if node.settings.n_outputs == 1 and not node.settings.n_classes:
        add_terms(sums, node.terms[i])
        return
    cdef const Entry* entry = &node.entries[i]
    cdef double weight = entry.weight
    sums[<int>WEIGHT] += weight
    sums[<int>SIZE] += size_of(node, entry)
    if node.settings.n_outputs == 1:
        sums[AMOUNTS + node.channel[entry.label]] += weight
    else:
        add_outputs(node, sums + AMOUNTS, entry.row, weight)


cdef inline void add_outputs(
    NodeSums node, double* amounts, uint32_t row, double weight
) noexcept nogil:
    cdef const double* targets
    cdef Py_ssize_t j
    if node.settings.n_classes:
        for j in range(node.settings.n_outputs):
            amounts[node.problem.labels[row, j]] += weight
        return
    targets = &node.problem.targets[row, 0]
    for j in range(node.settings.n_outputs):
        amounts[j] += weight * (targets[j] - node.centre[j])


# There are mostly three or four sums, which cost less one by one than the start of a loop does.

cdef inline void add_sums(
    NodeSums node, double* sums, const double* other, double times
) noexcept nogil:
    cdef Py_ssize_t c, last = node.n_sums - 1
    sums[<int>WEIGHT] += times * other[<int>WEIGHT]
    sums[<int>SIZE] += times * other[<int>SIZE]
    sums[last] += times * other[last]
    if last == AMOUNTS + 1:
        sums[<int>AMOUNTS] += times * other[<int>AMOUNTS]
    else:
        for c in range(AMOUNTS, last):
            sums[c] += times * other[c]


cdef inline void set_sums(NodeSums node, double* sums, const double* other) noexcept nogil:
    """Copy `other`, or write zeros if it is NULL."""
    cdef Py_ssize_t c, last = node.n_sums - 1
    for c in range(AMOUNTS + 1):
        sums[c] = other[c] if other != NULL else 0.0
    sums[last] = other[last] if other != NULL else 0.0
    for c in range(AMOUNTS + 1, last):
        sums[c] = other[c] if other != NULL else 0.0


cdef inline double weight_floor(NodeSums node) noexcept nogil:
    """The least weight to divide by: a difference of sums that is smaller is all rounding."""
    return 1e-15 * node.weight


cdef inline double information(NodeSums node, double weight) noexcept nogil:
    """What a branch of this weight adds to the cost of telling the branches apart."""
    return -term(LOGS, weight, node.weight)


cdef inline double score_of(NodeSums node, const double* sums, const double* less) noexcept nogil:
    """The score of the entries in `sums` that are not in `less`, which may be NULL."""
    cdef double amount, score = 0
    cdef double weight = sums[<int>WEIGHT] - (less[<int>WEIGHT] if less != NULL else 0.0)
    cdef Py_ssize_t c
    cdef Formula formula = node.settings.formula
    cdef bint divides_once = sums_squares(formula)
    weight = max(weight, weight_floor(node))
    for c in range(AMOUNTS, node.n_sums):
        amount = sums[c] - less[c] if less != NULL else sums[c]
        score += amount * amount if divides_once else term(formula, amount, weight)
    return score / weight if divides_once else score


cdef inline bint can_be_branch(
    NodeSums node, const double* sums, const double* less, double min_size
) noexcept nogil:
    """Whether `sums` less `less` is large enough and, for Poisson, predicts more than 0."""
    cdef Py_ssize_t c
    if not node.problem.limited:
        return True
    if sums[<int>SIZE] - (less[<int>SIZE] if less != NULL else 0.0) < min_size:
        return False
    if sums[<int>WEIGHT] - (less[<int>WEIGHT] if less != NULL else 0.0) < node.problem.min_weight:
        return False
    if node.settings.positive:
        for c in range(AMOUNTS, node.n_sums):
            if sums[c] - (less[c] if less != NULL else 0.0) <= rounding() * node.total[c]:
                return False
    return True


cdef inline bint can_cut(
    NodeSums node, const double* left, const double* whole, double min_size
) noexcept nogil:
    return can_be_branch(node, left, NULL, min_size) and can_be_branch(node, whole, left, min_size)


cdef inline double cut_score(
    NodeSums node, const double* left, const double* whole
) noexcept nogil:
    cdef double rest, floor = weight_floor(node), left_squares = 0, right_squares = 0
    cdef Py_ssize_t c = AMOUNTS
    if node.settings.formula != SQUARES:
        return score_of(node, left, NULL) + score_of(node, whole, left)
    while c < node.n_sums:  # the same, in one pass
        rest = whole[c] - left[c]
        left_squares += left[c] * left[c]
        right_squares += rest * rest
        c += 1
    rest = whole[<int>WEIGHT] - left[<int>WEIGHT]
    return left_squares / max(left[<int>WEIGHT], floor) + right_squares / max(rest, floor)


cdef inline bint may_gain_in_entropy(
    NodeSums node, const double* left, const double* whole, double gain
) noexcept nogil:
    """For one output. As log(x) <= x - 1, a cut gains no more than its Pearson's chi-square."""
    cdef double excess, total = 0, share = left[<int>WEIGHT] / whole[<int>WEIGHT]
    cdef Py_ssize_t c
    if not 1e-6 < share < 1 - 1e-6:  # rounding could decide
        return True
    for c in range(AMOUNTS, node.n_sums):
        if whole[c] > 0:
            excess = left[c] - share * whole[c]
            total += excess * excess / whole[c]
    return total >= gain * share * (1 - share)


cdef inline bint beats(NodeSums node, const Split* split, const Split* best) noexcept nogil:
    """Whether `split` is the better. A tie goes to the lower order, then to the lower cut."""
    if split.merit > best.merit + node.tolerance:
        return True
    if split.merit < best.merit - node.tolerance or split.merit == -INFINITY:
        return False
    return split.order < best.order or (split.order == best.order and split.key < best.key)
