"""Absolute error, whose cost is about a median and so does not follow from sums.

The node's targets are sorted once, which gives each entry a place. The weighted median of every
prefix of a sweep, and the sums under it, then take O(1) for each entry if the weights are alike,
and O(log n) whatever they are.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from sapwood._core._criterion cimport rounding
from sapwood._core.grow.branches cimport Entry
from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.arrays cimport span
from sapwood._core.util.order cimport order_by_value
from sapwood._core.util.sort cimport bit_length
from sapwood._core.util.stop cimport Stop, is_time_to_look, start_watch


cdef enum:
    ALIKE = 64  # the largest ratio of two weights that are alike

TALLY = np.dtype([("weight", "f8"), ("amount", "f8")])
NEIGHBOURS = np.dtype([("before", "u4"), ("after", "u4")])


@cython.final
cdef class Medians:
    def __cinit__(self, NodeSums node, Stop stop):
        cdef Py_ssize_t n = node.problem.n_rows + 1, n_outputs = node.settings.n_outputs
        self.node, self.watch = node, start_watch(stop)
        self.entry_at, self.place_of = np.empty((2, n_outputs, n), np.uint32)
        self.target_at = np.empty((n_outputs, n))
        self.left_cost, self.right_cost, self.left_median, self.right_median = np.empty((4, n))
        self.target_of, self.unmet = np.empty((2, n))
        self.items, self.spare = np.empty((2, n), np.uint64)
        self.tallies, self.links = np.empty(2 * n, TALLY), np.empty(n + 1, NEIGHBOURS)

    cdef void summarise(self) noexcept nogil:
        """Sort each output's targets, and give the node medians and their cost in place of means
        and theirs."""
        cdef const Entry* entries = self.node.entries
        cdef double median, below, half = self.node.weight / 2
        cdef double lightest = INFINITY, heaviest = 0, cost = 0
        cdef uint32_t* entry_at
        cdef Py_ssize_t i, j, middle, n = self.node.n
        for i in range(n):
            lightest, heaviest = min(lightest, entries[i].weight), max(heaviest, entries[i].weight)
        self.weights_alike = heaviest <= ALIKE * lightest
        for j in range(self.node.settings.n_outputs):
            entry_at = &self.entry_at[j, 0]
            for i in range(n):
                self.target_of[i] = self.node.problem.targets[entries[i].row, j]
            order_by_value(
                entry_at, n, &self.target_of[0], span(self.items, 0, n), span(self.spare, 0, n)
            )
            middle, below = 0, entries[entry_at[0]].weight
            while below < half * (1 - rounding()):
                middle += 1
                below += entries[entry_at[middle]].weight
            median = self.target_of[entry_at[middle]]
            if below <= half * (1 + rounding()):
                median = (median + self.target_of[entry_at[middle + 1]]) / 2
            for i in range(n):
                self.place_of[j, entry_at[i]] = <uint32_t>i
                self.target_at[j, i] = self.target_of[entry_at[i]] - median
                cost += entries[i].weight * fabs(self.target_of[i] - median)
            self.node.value[j] = median
        self.node.cost, self.node.tolerance = cost, rounding() * cost

    cdef void cost_prefixes(self, const uint64_t* items, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t j
        add_costs = costs_by_list if self.weights_alike else costs_by_tree
        memset(span(self.left_cost, 0, n + 1), 0, (n + 1) * sizeof(double))
        memset(span(self.right_cost, 0, n + 1), 0, (n + 1) * sizeof(double))
        for j in range(self.node.settings.n_outputs):
            add_costs(self, j, items, 1, n, &self.left_cost[0], &self.left_median[0])
            add_costs(self, j, items + n - 1, -1, n, &self.right_cost[0], &self.right_median[0])

    cdef double cost_of_groups(
        self, const int32_t* group, Py_ssize_t n_groups, double* medians
    ) noexcept nogil:
        """The cost with each entry in group[entry], or left out if that is negative. Also write
        each group's median, summed over outputs, unless `medians` is NULL.

        The lower half of a group's weight is under its median and the upper half over it, so its
        cost is the amount in the upper half less that in the lower. `unmet` is what the lower half
        still lacks.
        """
        cdef const Entry* entries = self.node.entries
        cdef double weight, lower, cost = 0
        cdef Py_ssize_t i, j, entry
        if medians != NULL:
            memset(medians, 0, n_groups * sizeof(double))
        for j in range(self.node.settings.n_outputs):
            memset(span(self.unmet, 0, n_groups), 0, n_groups * sizeof(double))
            for i in range(self.node.n):
                if group[i] >= 0:
                    self.unmet[group[i]] += entries[i].weight / 2
            for i in range(self.node.n):
                entry = self.entry_at[j, i]
                if group[entry] < 0:
                    continue
                weight = entries[entry].weight
                lower = min(weight, self.unmet[group[entry]])
                if medians != NULL and 0 < self.unmet[group[entry]] <= weight:
                    medians[group[entry]] += self.target_at[j, i]
                self.unmet[group[entry]] -= lower
                cost += (weight - 2 * lower) * self.target_at[j, i]
        return cost


cdef inline void add_tally(Tally* tally, Tally other, double times) noexcept nogil:
    tally.weight += times * other.weight
    tally.amount += times * other.amount


cdef inline double cost_about(double median, Tally below, Tally whole) noexcept nogil:
    return median * (2 * below.weight - whole.weight) + whole.amount - 2 * below.amount


cdef void costs_by_list(
    Medians m, Py_ssize_t output, const uint64_t* items, Py_ssize_t step, Py_ssize_t n,
    double* costs, double* medians,
) noexcept nogil:
    """Link all items in the order of their places, counted from 1, and take them out from the last.
    Each moves the median by at most ALIKE links."""
    cdef const double* target_at = &m.target_at[output, 0]
    cdef const uint32_t* place_of = &m.place_of[output, 0]
    cdef Neighbours link
    cdef Py_ssize_t i
    cdef uint32_t place, middle, last = 0
    cdef Tally whole = Tally(0, 0), below = Tally(0, 0)
    cdef double weight, half, slack = rounding() * m.node.weight
    memset(&m.tallies[0], 0, (m.node.n + 2) * sizeof(Tally))
    for i in range(n):
        place = place_of[<uint32_t>items[i * step]] + 1
        weight = m.node.entries[<uint32_t>items[i * step]].weight
        m.tallies[place] = Tally(weight, weight * target_at[place - 1])
        add_tally(&whole, m.tallies[place], 1)
    for place in range(1, <uint32_t>m.node.n + 2):
        m.links[last].after, m.links[place].before = place, last
        last = place if m.tallies[place].weight else last
    middle = m.links[0].after
    for i in range(n, 0, -1):
        half = max(whole.weight / 2 - slack, whole.weight / 4)
        while below.weight + m.tallies[middle].weight < half:
            add_tally(&below, m.tallies[middle], 1)
            middle = m.links[middle].after
        while below.weight >= half:
            middle = m.links[middle].before
            add_tally(&below, m.tallies[middle], -1)
        costs[i] += cost_about(target_at[middle - 1], below, whole)
        medians[i] = target_at[middle - 1] + m.node.value[output]

        place = place_of[<uint32_t>items[(i - 1) * step]] + 1
        link = m.links[place]
        add_tally(&whole, m.tallies[place], -1)
        add_tally(&below, m.tallies[place], -<int>(place < middle))
        middle = link.after if place == middle else middle
        m.links[link.before].after, m.links[link.after].before = link.after, link.before


cdef void costs_by_tree(
    Medians m, Py_ssize_t output, const uint64_t* items, Py_ssize_t step, Py_ssize_t n,
    double* costs, double* medians,
) noexcept nogil:
    """Add the items to a Fenwick tree over their places."""
    cdef const double* target_at = &m.target_at[output, 0]
    cdef Py_ssize_t i, place, jump, size = <Py_ssize_t>1 << bit_length(m.node.n)
    cdef double median, half, take
    cdef Tally own, below, whole = Tally(0, 0)
    memset(&m.tallies[0], 0, size * sizeof(Tally))
    for i in range(n):
        place = m.place_of[output, <uint32_t>items[i * step]]
        own.weight = m.node.entries[<uint32_t>items[i * step]].weight
        own.amount = own.weight * target_at[place]
        add_tally(&whole, own, 1)
        place += 1
        while place < size:
            add_tally(&m.tallies[place], own, 1)
            place += place & -place

        # Descend to the most places that hold under half of the weight; the median is the next.
        below, place, jump = Tally(0, 0), 0, size >> 1
        half = whole.weight * (0.5 - rounding())
        while jump:
            take = below.weight + m.tallies[place + jump].weight < half
            add_tally(&below, m.tallies[place + jump], take)
            place += jump * <Py_ssize_t>take
            jump >>= 1
        median = target_at[min(place, m.node.n - 1)]
        costs[i + 1] += cost_about(median, below, whole)
        medians[i + 1] = median + m.node.value[output]
        if is_time_to_look(&m.watch, 32) and (<Stop>m.watch.stop).is_due():
            return
