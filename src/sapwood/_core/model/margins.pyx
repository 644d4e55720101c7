"""How far under each threshold the nearest training value is known to lie."""

from cython cimport floating
from libc.math cimport INFINITY, fabs, frexp, isfinite
from libc.stdint cimport int64_t, uint8_t, uint32_t

import numpy as np

from sapwood._core.model.node cimport THRESHOLD, Node, feature_of, kind_of


cdef enum:
    NO_MARGIN = 64  # So many halvings of a float leave less than the step to its neighbour.


def find_margins(
    const uint8_t[::1] packed, const floating[::1] values, const int64_t[:] first,
    const uint32_t[:] count, bint at_midpoints
):
    """For each node, a k such that none of its rows is under its threshold t by less than
    |t| / 2**k. Feature j has the ascending, distinct `values[first[j]:][:count[j]]`.

    A node's nearest value is no nearer than its column's. If thresholds are `at_midpoints`, it is
    also half of the column's least step away; an eighth allows for their rounding to float32.
    """
    cdef const Node* nodes = <const Node*>&packed[0]
    cdef Py_ssize_t i, j, n_nodes = packed.shape[0] // sizeof(Node)
    cdef double cut, room
    cdef int high, low
    margins = np.full(n_nodes, NO_MARGIN, np.uint8)
    cdef uint8_t[::1] out = margins
    cdef double[::1] step = np.zeros(first.shape[0])
    with nogil:
        for i in range(n_nodes):
            cut, j = nodes[i].rule.threshold, feature_of(nodes + i)
            if kind_of(nodes + i) != THRESHOLD or not isfinite(cut):  # A leaf's reads as NaN.
                continue
            room = cut - last_at_most(&values[first[j]], count[j], cut)
            if at_midpoints:
                step[j] = step[j] or least_step(&values[first[j]], count[j])
                if step[j] > fabs(cut) * 2e-6:
                    room = max(room, step[j] / 8)
            if room > 0:
                frexp(cut, &high)
                frexp(min(room, fabs(cut)), &low)
                out[i] = min(high - low + 1, <int>NO_MARGIN)
    return margins


cdef inline double last_at_most(const floating* values, uint32_t n, double x) noexcept nogil:
    cdef uint32_t half
    while n > 1:
        half = n >> 1
        values += half if values[half] <= x else 0
        n -= half
    return values[0]


cdef double least_step(const floating* values, uint32_t n) noexcept nogil:
    cdef double step = INFINITY
    cdef uint32_t i
    for i in range(1, n):
        step = min(step, <double>values[i] - values[i - 1])
    return step
