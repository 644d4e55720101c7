"""Absolute error, whose cost is about a median and so does not follow from sums.

The node's targets are sorted once. A Fenwick tree over their places then finds the weighted median
of a growing set, and the sums under it, in O(log n) for each entry.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._arena cimport Arena
from sapwood._core._criterion cimport rounding
from sapwood._core._search cimport WEIGHT, Search
from sapwood._core._sort cimport bit_length, sort_by_value


cdef struct Tally:
    double weight
    double amount

cdef struct Medians:
    # By output, then by place in the order of its targets or by entry. Targets are centred.
    uint32_t* entry_at
    double* target_at
    uint32_t* place_of
    double* target_of  # of one output
    Tally* tallies
    Prefixes prefixes


cdef int prepare_medians(Search* s, Arena arena) except -1:
    cdef Py_ssize_t n = s.table.n_rows + 1, cells = n * s.n_outputs
    cdef Medians* m = <Medians*>arena.take(sizeof(Medians))
    m.entry_at = <uint32_t*>arena.take(cells * sizeof(uint32_t))
    m.place_of = <uint32_t*>arena.take(cells * sizeof(uint32_t))
    m.target_at = <double*>arena.take(cells * sizeof(double))
    m.target_of = <double*>arena.take(n * sizeof(double))
    m.tallies = <Tally*>arena.take(2 * n * sizeof(Tally))
    m.prefixes.left_cost = <double*>arena.take(4 * n * sizeof(double))
    m.prefixes.right_cost = m.prefixes.left_cost + n
    m.prefixes.left_median = m.prefixes.left_cost + 2 * n
    m.prefixes.right_median = m.prefixes.left_cost + 3 * n
    s.medians = m
    return 0


cdef void summarise_medians(Search* s) noexcept nogil:
    """Sort each output's targets, and put medians and their cost in place of means and theirs."""
    cdef Medians* m = <Medians*>s.medians
    cdef double below, half = s.total[<int>WEIGHT] / 2
    cdef uint32_t* entry_at
    cdef Py_ssize_t i, j, middle
    s.cost = 0
    for j in range(s.n_outputs):
        entry_at = m.entry_at + j * s.n
        for i in range(s.n):
            entry_at[i] = <uint32_t>i
            m.target_of[i] = s.targets[s.entries[i].row * s.n_outputs + j]
        sort_by_value(entry_at, s.n, m.target_of, <uint32_t*>s.spare)
        middle, below = 0, s.entries[entry_at[0]].weight
        while below < half * (1 - rounding()):
            middle += 1
            below += s.entries[entry_at[middle]].weight
        s.value[j] = m.target_of[entry_at[middle]]
        if below <= half * (1 + rounding()):
            s.value[j] = (s.value[j] + m.target_of[entry_at[middle + 1]]) / 2
        for i in range(s.n):
            m.place_of[j * s.n + entry_at[i]] = <uint32_t>i
            m.target_at[j * s.n + i] = m.target_of[entry_at[i]] - s.value[j]
            s.cost += s.entries[i].weight * fabs(m.target_of[i] - s.value[j])


cdef Prefixes* cost_prefixes(Search* s, const uint64_t* items, Py_ssize_t n) noexcept nogil:
    cdef Prefixes* p = &(<Medians*>s.medians).prefixes
    cdef Py_ssize_t j
    memset(p.left_cost, 0, (n + 1) * sizeof(double))
    memset(p.right_cost, 0, (n + 1) * sizeof(double))
    for j in range(s.n_outputs):
        add_costs(s, j, items, 1, n, p.left_cost, p.left_median)
        add_costs(s, j, items + n - 1, -1, n, p.right_cost, p.right_median)
    return p


cdef void add_costs(
    Search* s, Py_ssize_t output, const uint64_t* items, Py_ssize_t step, Py_ssize_t n,
    double* costs, double* medians,
) noexcept nogil:
    cdef Medians* m = <Medians*>s.medians
    cdef const double* target_at = m.target_at + output * s.n
    cdef Tally* tree = m.tallies
    cdef Py_ssize_t i, place, jump, size = <Py_ssize_t>1 << bit_length(s.n)
    cdef double weight, amount, median, take
    cdef Tally whole, below
    memset(tree, 0, size * sizeof(Tally))
    whole.weight = whole.amount = 0
    for i in range(n):
        place = m.place_of[output * s.n + <uint32_t>items[i * step]]
        weight = s.entries[<uint32_t>items[i * step]].weight
        amount = weight * target_at[place]
        whole.weight += weight
        whole.amount += amount
        place += 1
        while place < size:
            tree[place].weight += weight
            tree[place].amount += amount
            place += place & -place

        # Descend to the most places that hold under half of the weight; the median is the next.
        below.weight = below.amount = 0
        place, jump = 0, size >> 1
        while jump:
            take = 2 * (below.weight + tree[place + jump].weight) < whole.weight
            below.weight += take * tree[place + jump].weight
            below.amount += take * tree[place + jump].amount
            place += jump * <Py_ssize_t>take
            jump >>= 1
        median = target_at[min(place, s.n - 1)]
        costs[i + 1] += median * (2 * below.weight - whole.weight) + whole.amount - 2 * below.amount
        medians[i + 1] = median + s.value[output]


cdef double median_gain(Search* s, const int32_t* branch, Py_ssize_t n_branches) noexcept nogil:
    """The gain of sending each entry down branch[entry], or leaving it out if that is negative."""
    return cost_of_groups(s, branch, 1) - cost_of_groups(s, branch, n_branches)


cdef double cost_of_groups(Search* s, const int32_t* branch, Py_ssize_t n_groups) noexcept nogil:
    """The lower half of a group's weight is under its median and the upper half over it, so its
    cost is the amount in the upper half less that in the lower."""
    cdef Medians* m = <Medians*>s.medians
    cdef double* unmet = <double*>m.tallies  # of each group's lower half
    cdef double weight, lower, cost = 0
    cdef Py_ssize_t i, j, entry, group
    for j in range(s.n_outputs):
        memset(unmet, 0, n_groups * sizeof(double))
        for i in range(s.n):
            if branch[i] >= 0:
                unmet[branch[i] % n_groups] += s.entries[i].weight / 2
        for i in range(s.n):
            entry = m.entry_at[j * s.n + i]
            if branch[entry] >= 0:
                group, weight = branch[entry] % n_groups, s.entries[entry].weight
                lower = min(weight, unmet[group])
                unmet[group] -= lower
                cost += (weight - 2 * lower) * m.target_at[j * s.n + i]
    return cost
