"""The textbook search of a numeric feature: sort the entries, and try every cut in turn.

Entries of one key, which no cut parts, may be summed first and sorted as one item.
It serves every criterion and constraint. The table scan reaches the same cuts sooner where it can.
"""

from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._criterion cimport LOGS, MEDIANS, rounding
from sapwood._core._search cimport (
    EVERY_BRANCH, LAST_KEY, MISSING_KEY, WEIGHT, KeyColumn, Search, Split, key_at, value_at
)
from sapwood._core.split.medians cimport Prefixes, cost_prefixes
from sapwood._core.split.sparse cimport column_of, stored_items
from sapwood._core.split.sums cimport (
    add_entry, add_sums, beats, can_cut, cut_score, may_gain_in_entropy, score_of, set_sums
)
from sapwood._core.split.tally cimport sum_by_key
from sapwood._core.util.random cimport random_bits
from sapwood._core.util.sort cimport item_key, make_item, sort_items


cdef bint search_sorted(Search* s, Split* best) noexcept nogil:
    """Fill in `best`, a no_split, with its feature's best cut. Return whether it varies."""
    cdef bint tallied = can_group(s) and has_few_keys(s, best.feature)
    cdef Py_ssize_t i, n_missing = 0
    cdef Py_ssize_t n = tally_keys(s, best.feature) if tallied else load_items(s, best.feature)
    cdef uint64_t* items = s.items
    cdef double min_size = s.min_size
    cdef int missing_sides = 3  # bit b is set if missing values may take branch b
    cdef Split other
    if not varies(items, n):
        return False
    if s.settings.random_cuts:
        missing_sides = cut_at_random(s, items, n, best)
    if not tallied:
        sort_items(items, n, s.spare)
    if s.table.fields[best.feature].has_missing:
        while item_key(items[n_missing]) == MISSING_KEY:
            n_missing += 1

    if s.settings.fractional or not n_missing:
        set_sums(s, s.left, NULL)
        for i in range(n_missing):
            add_item(s, items[i])
            best.missing_branch = EVERY_BRANCH
        set_sums(s, s.whole, s.total)
        add_sums(s, s.whole, s.left, -1)
        if s.settings.mdl_correction:
            s.min_size = max(min_size, min(25.0, 0.1 * s.whole[<int>WEIGHT] / s.n_classes) - 1e-6)
        set_sums(s, s.left, NULL)
        sweep(s, items + n_missing, n - n_missing, s.whole, best)
        s.min_size = min_size
        return True

    # Sweep once with the missing values after every value, and once with them before.
    other = best[0]
    if missing_sides & 2:
        for i in range(n_missing):
            items[n + i] = make_item(LAST_KEY, <uint32_t>items[i])
        best.missing_branch = 1
        set_sums(s, s.left, NULL)
        sweep(s, items + n_missing, n, s.total, best)
    if missing_sides & 1:
        other.missing_branch, other.order = 0, other.order + 1
        set_sums(s, s.left, NULL)
        sweep(s, items, n, s.total, &other)
        if beats(s, &other, best):
            best[0] = other
    return True


cdef inline void add_item(Search* s, uint64_t item) noexcept nogil:
    """Add an item to s.left. Position s.n is the group s.rest; later ones are those in s.spare."""
    cdef Py_ssize_t position = <uint32_t>item
    if position < s.n:
        add_entry(s, s.left, position)
    elif position == s.n:
        add_sums(s, s.left, s.rest, 1)
    else:
        add_sums(s, s.left, <double*>s.spare + (position - s.n - 1) * s.n_sums, 1)


cdef inline bint can_group(const Search* s) noexcept nogil:
    return s.table.packed != NULL and s.settings.formula != MEDIANS and s.settings.max_slots > 0


cdef inline bint has_few_keys(const Search* s, uint32_t feature) noexcept nogil:
    """Whether sums for all the feature's keys cost less than a sort, and fit in s.spare."""
    cdef Py_ssize_t room = min(4 * s.n, s.table.n_rows)
    return s.table.fields[feature].n_keys * s.n_sums <= room


cdef Py_ssize_t tally_keys(Search* s, uint32_t feature) noexcept nogil:
    """One item for each key in the node, in order, with its group in s.spare."""
    cdef double* groups = <double*>s.spare
    cdef uint32_t key, n_keys = s.table.fields[feature].n_keys
    cdef Py_ssize_t n = 0
    memset(groups, 0, n_keys * s.n_sums * sizeof(double))
    sum_by_key(s, column_of(s, feature), groups, n_keys)
    for key in range(n_keys):
        s.items[n] = make_item(key, s.n + 1 + key)
        n += groups[key * s.n_sums + WEIGHT] > 0
    return n


cdef Py_ssize_t group_missing(Search* s, KeyColumn column) noexcept nogil:
    """Rows that take every branch soon outnumber the others, and need no sorting."""
    cdef uint32_t key
    cdef Py_ssize_t i, n = 0
    for i in range(s.n):
        key = key_at(column, s.entries[i].row)
        s.items[n] = s.spare[i - n] = make_item(key, i)
        n += key != MISSING_KEY
    set_sums(s, s.rest, NULL)
    for i in range(s.n - n):
        add_entry(s, s.rest, <uint32_t>s.spare[i])
    s.items[n] = make_item(MISSING_KEY, s.n)
    return n + (n < s.n)


cdef Py_ssize_t load_items(Search* s, uint32_t feature) noexcept nogil:
    """One item for each entry, but for one group in s.rest: the zeros of a sparse column, or
    fractional missing values."""
    cdef Py_ssize_t i, n
    cdef KeyColumn column
    if s.table.packed != NULL or s.settings.formula == MEDIANS:
        column = column_of(s, feature)
        if s.settings.fractional and s.table.fields[feature].has_missing and can_group(s):
            return group_missing(s, column)
        for i in range(s.n):
            s.items[i] = make_item(key_at(column, s.entries[i].row), i)
        return s.n
    n = stored_items(s, feature, s.items)
    if n == 0 or n == s.n:
        return n
    set_sums(s, s.left, NULL)
    for i in range(n):
        add_entry(s, s.left, <uint32_t>s.items[i])
    set_sums(s, s.rest, s.total)
    add_sums(s, s.rest, s.left, -1)
    s.items[n] = make_item(s.table.fields[feature].zero_key, s.n)
    return n + 1


cdef inline bint varies(const uint64_t* items, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, n):
        if item_key(items[i]) != item_key(items[0]):
            return True
    return False


cdef int cut_at_random(Search* s, uint64_t* items, Py_ssize_t n, Split* split) noexcept nogil:
    """Draw a threshold, and give the values on each side one key, so that only that cut is left.
    Return the side drawn for the missing values, as a bit."""
    cdef uint32_t key, low = LAST_KEY, high = 0, below = 0
    cdef uint32_t first_known = s.table.fields[split.feature].has_missing
    cdef Py_ssize_t i
    for i in range(n):
        key = item_key(items[i])
        low, high = min(low, key if key >= first_known else LAST_KEY), max(high, key)
    if low == high:
        return 2  # one value, and missing values
    split.threshold = random_threshold(s, split.feature, low, high)
    for i in range(n):
        key = item_key(items[i])
        if key > below and value_at(&s.table, split.feature, key) <= split.threshold:
            below = key
    for i in range(n):
        key = item_key(items[i])
        if key >= first_known:
            items[i] = make_item(below + (key > below), <uint32_t>items[i])
    return 1 << (random_bits(&s.random) & 1)


cdef void sweep(
    Search* s, const uint64_t* items, Py_ssize_t n, const double* whole, Split* best
) noexcept nogil:
    """Move sorted items into s.left one by one, and keep in `best` any better cut between them."""
    cdef int32_t direction = s.monotone[best.feature] if s.monotone != NULL else 0
    cdef Prefixes* p = cost_prefixes(s, items, n) if s.settings.formula == MEDIANS else NULL
    cdef double unsplit = s.score if whole == s.total else score_of(s, whole, NULL)
    cdef bint bounded = s.settings.formula == LOGS and s.n_classes and s.n_outputs == 1
    cdef double gain, middle = NAN, a, b
    cdef uint32_t key, next_key
    cdef Py_ssize_t i
    for i in range(n - 1):
        add_item(s, items[i])
        key, next_key = item_key(items[i]), item_key(items[i + 1])
        if key == next_key or not can_cut(s, s.left, whole):
            continue
        if best.threshold == best.threshold and parts_missing(s, best.feature, key, next_key):
            continue
        best.n_cuts += 1
        if p != NULL:
            gain = p.left_cost[n] - p.left_cost[i + 1] - p.right_cost[n - i - 1]
        elif bounded and not may_gain_in_entropy(s, s.left, whole, best.merit):
            continue
        else:
            gain = cut_score(s, s.left, whole) - unsplit
        if gain <= best.merit + s.tolerance:
            continue
        if direction:
            if p != NULL:
                a, b = p.left_median[i + 1], p.right_median[n - i - 1]
            else:
                a, b = branch_value(s, s.left, NULL), branch_value(s, whole, s.left)
            if not keeps_order(s, direction, a, b):
                continue
            middle = min(max(a / 2 + b / 2, s.lower), s.upper)
        best.gain = best.merit = gain
        best.key, best.middle = key, middle
        best.weight, best.left_weight = whole[<int>WEIGHT], s.left[<int>WEIGHT]


cdef inline bint parts_missing(
    const Search* s, uint32_t feature, uint32_t key, uint32_t next_key
) noexcept nogil:
    return next_key == LAST_KEY or (key == MISSING_KEY and s.table.fields[feature].has_missing)


cdef inline bint keeps_order(const Search* s, int direction, double a, double b) noexcept nogil:
    """Whether two branches' values do so, but for rounding, which their bounds then take away."""
    cdef double excess = max(direction * (a - b), s.lower - min(a, b), max(a, b) - s.upper)
    return excess <= 0.1 * rounding() * (fabs(a) + fabs(b))


cdef inline double branch_value(
    const Search* s, const double* sums, const double* less
) noexcept nogil:
    """What a monotonic constraint orders: the mean, or the share of the second class."""
    cdef Py_ssize_t c = s.n_sums - 1
    cdef double amount = sums[c], weight = sums[<int>WEIGHT]
    if less != NULL:
        amount, weight = amount - less[c], weight - less[<int>WEIGHT]
    return amount / weight + (0.0 if s.n_classes else s.centre[0])
