# Best-first growth: the splits that are ready, in a heap with the largest gain on top.

from libc.stdint cimport uint32_t

from sapwood._core._criterion cimport rounding
from sapwood._core.grow.draft cimport Draft


cdef struct Offer:
    # A split with its children's tasks, which is not yet part of the tree.
    double gain
    Draft* node
    Py_ssize_t first_task
    uint32_t n_children
    uint32_t n_branches  # with a rest leaf counted as those that it stands for


cdef inline bint comes_first(const Offer* a, const Offer* b) noexcept nogil:
    if abs(a.gain - b.gain) > 1000 * rounding() * abs(a.gain):
        return a.gain > b.gain
    return a.first_task < b.first_task


cdef inline void push_offer(Offer* heap, Py_ssize_t place, Offer offer) noexcept nogil:
    while place and comes_first(&offer, &heap[(place - 1) // 2]):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = offer


cdef inline Offer pop_offer(Offer* heap, Py_ssize_t n) noexcept nogil:
    """Move the hole at the top down to the bottom, and push the last offer from there."""
    cdef Offer top = heap[0]
    cdef Py_ssize_t hole = 0, child = 1
    while child < n - 1:
        child += child + 1 < n - 1 and comes_first(&heap[child + 1], &heap[child])
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    push_offer(heap, hole, heap[n - 1])
    return top
