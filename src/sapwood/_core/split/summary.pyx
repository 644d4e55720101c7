"""What a node holds, before any split is tried: its sums, value, cost and score."""

from libc.math cimport fabs, log
from libc.stdint cimport uint32_t

from sapwood._core._criterion cimport LOGS, MEDIANS, rounding
from sapwood._core._search cimport AMOUNTS, SIZE, WEIGHT, Entry, Search, Terms
from sapwood._core.split.medians cimport summarise_medians
from sapwood._core.split.sums cimport add_entry, log_term, score_of, set_sums, size_of


cdef bint summarise(Search* s) noexcept nogil:
    """Describe s.entries in the other fields of the node. Return whether their targets differ."""
    cdef bint mixed
    cdef Py_ssize_t i
    if not s.n_classes:
        mixed = summarise_targets(s)
    elif s.n_outputs == 1:
        mixed = count_classes(s)
    else:
        mixed = count_classes_of_outputs(s)
    s.total[<int>SIZE] = s.n
    if s.row_share != NULL:
        s.total[<int>SIZE] = 0
        for i in range(s.n):
            s.total[<int>SIZE] += size_of(s, &s.entries[i])
    if s.n_classes:
        s.score = score_of(s, s.total, NULL)
        s.cost = (0 if s.settings.formula == LOGS else s.n_outputs * s.total[<int>WEIGHT]) - s.score
        s.tolerance = class_tolerance(s)
    return mixed


cdef inline double class_tolerance(const Search* s) noexcept nogil:
    """Scores are of the size of the weight. But one odd row among n gains Gini only about 1 / n,
    so in a nearly pure node, where the sums' errors cancel, ties narrow to the last few bits."""
    cdef double size = s.n_outputs * s.total[<int>WEIGHT]
    if s.settings.formula == LOGS:
        return rounding() * size
    return rounding() * min(size, max(1e3 * s.cost, 1e-3 * size))


cdef bint count_classes(Search* s) noexcept nogil:
    """Each class is one run of entries, and only those present get a channel."""
    cdef const Entry* entry = s.entries
    cdef const Entry* end = s.entries + s.n
    cdef uint32_t label, channel = 0
    cdef double amount, weight = 0
    while entry < end:
        label, amount = entry.label, 0
        while entry < end and entry.label == label:
            amount += entry.weight
            entry += 1
        s.channel[label], s.class_of[channel] = channel, label
        s.total[AMOUNTS + channel] = amount
        weight += amount
        channel += 1
    s.total[<int>WEIGHT], s.n_sums = weight, AMOUNTS + channel
    return channel > 1


cdef bint count_classes_of_outputs(Search* s) noexcept nogil:
    cdef Py_ssize_t i, n_present = 0
    s.n_sums = AMOUNTS + s.n_classes
    set_sums(s, s.total, NULL)
    for i in range(s.n):
        add_entry(s, s.total, i)
    for i in range(s.n_classes):
        s.class_of[i] = <uint32_t>i
        n_present += s.total[AMOUNTS + i] > 0
    return n_present > s.n_outputs


cdef bint summarise_targets(Search* s) noexcept nogil:
    """Sums are taken about the node's mean, so that an offset in the target costs no digits."""
    cdef bint mixed = False
    cdef double magnitude = 0
    cdef Py_ssize_t j
    s.n_sums = AMOUNTS + s.n_outputs
    s.cost = 0
    for j in range(s.n_outputs):
        s.total[AMOUNTS + j] = 0
        mixed |= find_mean(s, j)
    if not mixed:
        return False
    for j in range(s.n_outputs):
        s.centre[j] = 0 if s.settings.formula == LOGS else s.value[j]
        s.cost += write_terms(s, j)
        if s.settings.formula == LOGS and s.value[j] > 0:
            magnitude += s.total[AMOUNTS + j] * (1 + fabs(log(s.value[j])))
    s.score = score_of(s, s.total, NULL)
    s.cost = max(s.cost - s.score, 0.0)
    if s.settings.formula == MEDIANS:
        summarise_medians(s)
    s.tolerance = rounding() * (s.cost + magnitude)
    return True


cdef inline bint find_mean(Search* s, Py_ssize_t output) noexcept nogil:
    """Sum about the first target, so that equal targets give exactly themselves."""
    cdef const double* targets = s.targets + output
    cdef double first = targets[s.entries[0].row * s.n_outputs]
    cdef double step, weight = 0, amount = 0
    cdef bint mixed = False
    cdef Py_ssize_t i
    for i in range(s.n):
        step = targets[s.entries[i].row * s.n_outputs] - first
        weight += s.entries[i].weight
        amount += s.entries[i].weight * step
        mixed |= step != 0
    s.total[<int>WEIGHT], s.value[output] = weight, first + amount / weight
    return mixed


cdef inline double write_terms(Search* s, Py_ssize_t output) noexcept nogil:
    """Fill s.terms and this output's total. Return the score with every entry on its own."""
    cdef const double* targets = s.targets + output
    cdef double target, centre = s.centre[output], amount = 0, score = 0
    cdef Terms terms
    cdef Py_ssize_t i
    for i in range(s.n):
        target = targets[s.entries[i].row * s.n_outputs] - centre
        terms.weight, terms.size = s.entries[i].weight, size_of(s, &s.entries[i])
        terms.amount = terms.weight * target
        if s.settings.formula == LOGS:
            terms.score = log_term(terms.amount, terms.weight)
        else:
            terms.score = terms.amount * target
        s.terms[i] = terms
        amount += terms.amount
        score += terms.score
    s.total[AMOUNTS + output] = amount
    return score
