"""What a node holds, before any split is tried: its sums, value, cost and score."""

cimport cython
from libc.math cimport fabs, log
from libc.stdint cimport uint32_t

import numpy as np

from sapwood._core._criterion cimport LOGS, SQUARES, Formula, rounding, sums_squares, term
from sapwood._core._search cimport AMOUNTS, SIZE, WEIGHT, Problem, Terms
from sapwood._core.grow.branches cimport Entry
from sapwood._core.util.arena cimport aligned_empty


TERMS = np.dtype([(name, "f8") for name in ("weight", "amount", "size", "score")])


@cython.final
cdef class NodeSums:
    def __cinit__(self, Problem problem):
        self.problem, self.settings = problem, problem.settings
        self.total, self.value, self.centre = np.empty((3, problem.max_sums))
        if self.settings.n_classes:
            self.channel, self.class_of, self.class_start = np.empty(
                (3, problem.max_sums), np.uint32
            )
        else:
            self.terms = aligned_empty(problem.n_rows, TERMS)

    cdef bint summarise(self) noexcept nogil:
        """Describe the entries. Return whether their targets differ."""
        cdef bint mixed
        cdef double size = self.n
        cdef Py_ssize_t i
        if not self.settings.n_classes:
            mixed = summarise_targets(self)
        else:
            mixed = count_classes(self) if self.settings.n_outputs == 1 else count_outputs(self)
            self.weight, self.cost = self.total[<int>WEIGHT], 0
            if mixed or self.problem.is_monotone:  # No other tree keeps a pure node's cost.
                score_classes(self)
        if self.problem.sized_by_weight:
            size = 0
            for i in range(self.n):
                size += size_of(self, &self.entries[i])
        self.total[<int>SIZE] = size
        return mixed


cdef bint count_classes(NodeSums node) noexcept nogil:
    """Each class is one run of entries, and only those present get a channel."""
    cdef const Entry* entry = node.entries
    cdef const Entry* end = node.entries + node.n
    cdef uint32_t label, channel = 0
    cdef double amount, weight = 0
    cdef bint any_order = node.problem.whole_weights  # gives the same sum
    while entry < end:
        label, amount = entry.label, 0
        node.class_start[channel] = <uint32_t>(entry - node.entries)
        while any_order and end - entry > 8 and entry[7].label == label:
            amount += sum_of_four(entry) + sum_of_four(entry + 4)
            entry += 8
        while entry < end and entry.label == label:
            amount += entry.weight
            entry += 1
        node.channel[label], node.class_of[channel] = channel, label
        node.total[AMOUNTS + channel] = amount
        weight += amount
        channel += 1
    node.total[<int>WEIGHT], node.n_sums = weight, AMOUNTS + channel
    node.class_start[channel] = <uint32_t>node.n
    return channel > 1


cdef inline double sum_of_four(const Entry* entries) noexcept nogil:
    return (entries[0].weight + entries[1].weight) + (entries[2].weight + entries[3].weight)


cdef bint count_outputs(NodeSums node) noexcept nogil:
    """With several outputs, every class of each has a channel."""
    cdef Py_ssize_t i, n_present = 0
    node.n_sums = AMOUNTS + node.settings.n_classes
    set_sums(node, &node.total[0], NULL)
    for i in range(node.n):
        add_entry(node, &node.total[0], i)
    for i in range(node.settings.n_classes):
        node.class_of[i] = <uint32_t>i
        n_present += node.total[AMOUNTS + i] > 0
    return n_present > node.settings.n_outputs


cdef inline void score_classes(NodeSums node) noexcept nogil:
    """Scores are of the size of the weight. But one odd row among n gains Gini only about 1 / n,
    so in a nearly pure node, where the sums' errors cancel, ties narrow to the last few bits."""
    cdef double size = node.settings.n_outputs * node.weight
    node.score = score_of(node, &node.total[0], NULL)
    node.cost = size * term(node.settings.formula, 1, 1) - node.score
    if node.settings.formula == SQUARES:
        size = min(size, max(1e3 * node.cost, 1e-3 * size))
    node.tolerance = rounding() * size


cdef bint summarise_targets(NodeSums node) noexcept nogil:
    """Squares are summed about the node's mean, so that an offset in the target costs no digits."""
    cdef Formula formula = node.settings.formula
    cdef bint mixed = False
    cdef double magnitude = 0  # of the scores, beyond the cost
    cdef Py_ssize_t j
    node.n_sums = AMOUNTS + node.settings.n_outputs
    node.cost = 0
    if node.n == 1:  # half of the nodes of a full tree
        node.weight = node.total[<int>WEIGHT] = node.entries[0].weight
        for j in range(node.settings.n_outputs):
            node.value[j] = node.problem.targets[node.entries[0].row, j] + 0  # -0 + 0 is 0
        return False
    for j in range(node.settings.n_outputs):
        node.total[AMOUNTS + j] = 0
        mixed |= find_mean(node, j)
    if not mixed:
        return False
    for j in range(node.settings.n_outputs):
        if sums_squares(formula):
            node.centre[j] = node.value[j]
            node.cost += write_terms(node, j, True)
            continue
        node.centre[j] = 0
        node.cost += write_terms(node, j, False)
        if formula == LOGS and node.value[j] > 0:
            magnitude += node.total[AMOUNTS + j] * (1 + fabs(log(node.value[j])))
        else:
            magnitude += fabs(term(formula, node.total[AMOUNTS + j], node.weight))
    node.score = score_of(node, &node.total[0], NULL)
    node.cost = max(node.cost - node.score, 0.0)
    node.tolerance = rounding() * (node.cost + magnitude)
    return True


cdef inline bint find_mean(NodeSums node, Py_ssize_t output) noexcept nogil:
    """Sum about the first target, so that equal targets give exactly themselves."""
    cdef const Entry* entries = node.entries
    cdef const double* targets = &node.problem.targets[0, output]
    cdef Py_ssize_t i, n_outputs = node.settings.n_outputs
    cdef double step, largest = 0, weight = 0, amount = 0
    cdef double first = targets[entries[0].row * n_outputs]
    for i in range(node.n):
        step = targets[entries[i].row * n_outputs] - first
        weight += entries[i].weight
        amount += entries[i].weight * step
        largest = max(largest, fabs(step))
    node.weight = node.total[<int>WEIGHT] = weight
    node.value[output] = first + amount / weight
    return largest > 0


cdef inline double write_terms(NodeSums node, Py_ssize_t output, bint squares) noexcept nogil:
    """Fill node.terms and this output's total. Return the score with every entry on its own."""
    cdef const Entry* entries = node.entries
    cdef const double* targets = &node.problem.targets[0, output]
    cdef double weight, target, own, alone, centre = node.centre[output], amount = 0, score = 0
    cdef Formula formula = node.settings.formula
    cdef Py_ssize_t i, n = node.n, n_outputs = node.settings.n_outputs
    cdef Terms* terms = &node.terms[n - 1] - (n - 1)
    for i in range(n):
        weight, target = entries[i].weight, targets[entries[i].row * n_outputs] - centre
        own = weight * target
        alone = own * target if squares else term(formula, own, weight)
        terms[i] = Terms(weight, own, 1, alone)
        amount += own
        score += alone
    for i in range(n if node.problem.sized_by_weight else 0):
        terms[i].size = size_of(node, &entries[i])
    node.total[AMOUNTS + output] = amount
    return score
