"""Absolute error, whose cost is about a median and so does not follow from sums.

The node's targets are sorted once, which gives each entry a place. The weighted median of every
prefix of a sweep, and the sums under it, then take O(1) for each entry if the weights are alike,
and O(log n) whatever they are.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._criterion cimport rounding
from sapwood._core._search cimport WEIGHT, Search
from sapwood._core.util.arena cimport Arena
from sapwood._core.util.order cimport order_by_value
from sapwood._core.util.sort cimport bit_length
from sapwood._core.util.stop cimport Stop


cdef enum:
    ALIKE = 64  # the largest ratio of two weights that are alike
    ITEMS_BETWEEN_CHECKS = 1 << 16

cdef struct Neighbours:
    uint32_t before
    uint32_t after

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
    Neighbours* links
    bint weights_alike
    Prefixes prefixes


cdef int prepare_medians(Search* s, Arena arena) except -1:
    cdef Py_ssize_t n = s.table.n_rows + 1, cells = n * s.n_outputs
    cdef Medians* m = <Medians*>arena.take(sizeof(Medians))
    m.entry_at = <uint32_t*>arena.take(cells * sizeof(uint32_t))
    m.place_of = <uint32_t*>arena.take(cells * sizeof(uint32_t))
    m.target_at = <double*>arena.take(cells * sizeof(double))
    m.target_of = <double*>arena.take(n * sizeof(double))
    m.tallies = <Tally*>arena.take(2 * n * sizeof(Tally))
    m.links = <Neighbours*>arena.take((n + 1) * sizeof(Neighbours))
    m.prefixes.left_cost = <double*>arena.take(4 * n * sizeof(double))
    m.prefixes.right_cost = m.prefixes.left_cost + n
    m.prefixes.left_median = m.prefixes.left_cost + 2 * n
    m.prefixes.right_median = m.prefixes.left_cost + 3 * n
    s.medians = m
    return 0


cdef void summarise_medians(Search* s) noexcept nogil:
    """Sort each output's targets, and put medians and their cost in place of means and theirs."""
    cdef Medians* m = <Medians*>s.medians
    cdef double below, half = s.total[<int>WEIGHT] / 2, lightest = INFINITY, heaviest = 0
    cdef uint32_t* entry_at
    cdef Py_ssize_t i, j, middle
    for i in range(s.n):
        lightest, heaviest = min(lightest, s.entries[i].weight), max(heaviest, s.entries[i].weight)
    m.weights_alike = heaviest <= ALIKE * lightest
    s.cost = 0
    for j in range(s.n_outputs):
        entry_at = m.entry_at + j * s.n
        for i in range(s.n):
            m.target_of[i] = s.targets[s.entries[i].row * s.n_outputs + j]
        order_by_value(entry_at, s.n, m.target_of, s.items, s.spare)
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
    cdef Medians* m = <Medians*>s.medians
    cdef Prefixes* p = &m.prefixes
    cdef Py_ssize_t j
    add_costs = costs_by_list if m.weights_alike else costs_by_tree
    memset(p.left_cost, 0, (n + 1) * sizeof(double))
    memset(p.right_cost, 0, (n + 1) * sizeof(double))
    for j in range(s.n_outputs):
        add_costs(s, j, items, 1, n, p.left_cost, p.left_median)
        add_costs(s, j, items + n - 1, -1, n, p.right_cost, p.right_median)
    return p


cdef inline void add_tally(Tally* tally, Tally other, double times) noexcept nogil:
    tally.weight += times * other.weight
    tally.amount += times * other.amount


cdef inline double cost_about(double median, Tally below, Tally whole) noexcept nogil:
    return median * (2 * below.weight - whole.weight) + whole.amount - 2 * below.amount


cdef void costs_by_list(
    Search* s, Py_ssize_t output, const uint64_t* items, Py_ssize_t step, Py_ssize_t n,
    double* costs, double* medians,
) noexcept nogil:
    """Link all items in the order of their places, counted from 1, and take them out from the last.
    Each moves the median by at most ALIKE links."""
    cdef Medians* m = <Medians*>s.medians
    cdef const double* target_at = m.target_at + output * s.n
    cdef const uint32_t* place_of = m.place_of + output * s.n
    cdef Tally* own = m.tallies
    cdef Neighbours* links = m.links
    cdef Neighbours link
    cdef Py_ssize_t i
    cdef uint32_t place, middle, last = 0
    cdef Tally whole = Tally(0, 0), below = Tally(0, 0)
    cdef double half, slack = rounding() * s.total[<int>WEIGHT]
    memset(own, 0, (s.n + 2) * sizeof(Tally))
    for i in range(n):
        place = place_of[<uint32_t>items[i * step]] + 1
        own[place].weight = s.entries[<uint32_t>items[i * step]].weight
        own[place].amount = own[place].weight * target_at[place - 1]
        add_tally(&whole, own[place], 1)
    for place in range(1, <uint32_t>s.n + 2):
        links[last].after, links[place].before = place, last
        last = place if own[place].weight else last
    middle = links[0].after
    for i in range(n, 0, -1):
        half = max(whole.weight / 2 - slack, whole.weight / 4)
        while below.weight + own[middle].weight < half:
            add_tally(&below, own[middle], 1)
            middle = links[middle].after
        while below.weight >= half:
            middle = links[middle].before
            add_tally(&below, own[middle], -1)
        costs[i] += cost_about(target_at[middle - 1], below, whole)
        medians[i] = target_at[middle - 1] + s.value[output]

        place = place_of[<uint32_t>items[(i - 1) * step]] + 1
        link = links[place]
        add_tally(&whole, own[place], -1)
        add_tally(&below, own[place], -<int>(place < middle))
        middle = link.after if place == middle else middle
        links[link.before].after, links[link.after].before = link.after, link.before


cdef void costs_by_tree(
    Search* s, Py_ssize_t output, const uint64_t* items, Py_ssize_t step, Py_ssize_t n,
    double* costs, double* medians,
) noexcept nogil:
    """Add the items to a Fenwick tree over their places."""
    cdef Medians* m = <Medians*>s.medians
    cdef const double* target_at = m.target_at + output * s.n
    cdef Tally* tree = m.tallies
    cdef Py_ssize_t i, place, jump, size = <Py_ssize_t>1 << bit_length(s.n)
    cdef double median, take
    cdef Tally own, below, whole = Tally(0, 0)
    memset(tree, 0, size * sizeof(Tally))
    for i in range(n):
        place = m.place_of[output * s.n + <uint32_t>items[i * step]]
        own.weight = s.entries[<uint32_t>items[i * step]].weight
        own.amount = own.weight * target_at[place]
        add_tally(&whole, own, 1)
        place += 1
        while place < size:
            add_tally(&tree[place], own, 1)
            place += place & -place

        # Descend to the most places that hold under half of the weight; the median is the next.
        below, place, jump = Tally(0, 0), 0, size >> 1
        while jump:
            take = below.weight + tree[place + jump].weight < whole.weight * (0.5 - rounding())
            add_tally(&below, tree[place + jump], take)
            place += jump * <Py_ssize_t>take
            jump >>= 1
        median = target_at[min(place, s.n - 1)]
        costs[i + 1] += cost_about(median, below, whole)
        medians[i + 1] = median + s.value[output]
        if (i + 1) % ITEMS_BETWEEN_CHECKS == 0 and (<Stop>s.stop).is_due():
            return


cdef double cost_of_groups(
    Search* s, const int32_t* group, Py_ssize_t n_groups, double* medians
) noexcept nogil:
    """The cost with each entry in group[entry], or left out if that is negative. Also write each
    group's median, summed over outputs, unless `medians` is NULL.

    The lower half of a group's weight is under its median and the upper half over it, so its cost
    is the amount in the upper half less that in the lower.
    """
    cdef Medians* m = <Medians*>s.medians
    cdef double* unmet = <double*>m.tallies  # of each group's lower half
    cdef double weight, lower, cost = 0
    cdef Py_ssize_t i, j, entry
    if medians != NULL:
        memset(medians, 0, n_groups * sizeof(double))
    for j in range(s.n_outputs):
        memset(unmet, 0, n_groups * sizeof(double))
        for i in range(s.n):
            if group[i] >= 0:
                unmet[group[i]] += s.entries[i].weight / 2
        for i in range(j * s.n, (j + 1) * s.n):
            entry = m.entry_at[i]
            if group[entry] < 0:
                continue
            weight = s.entries[entry].weight
            lower = min(weight, unmet[group[entry]])
            if medians != NULL and 0 < unmet[group[entry]] <= weight:
                medians[group[entry]] += m.target_at[i]
            unmet[group[entry]] -= lower
            cost += (weight - 2 * lower) * m.target_at[i]
    return cost
