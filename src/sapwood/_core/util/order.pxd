# Ordering positions by a real value, in less time than comparisons take.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from sapwood._core.util.sort cimport bit_length, item_key, make_item, sort_by_value, sort_items


cdef inline void order_by_value(
    uint32_t* order, Py_ssize_t n, const double* value, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Write 0 to n - 1 in the order of their values; equals ascend. The last two are room for n."""
    cdef Py_ssize_t i, j, place
    if n > 20:
        order_by_steps(order, n, value, items, spare)
        return
    for i in range(n):
        place = 0
        for j in range(n):
            place += (value[j] < value[i]) | (value[j] == value[i]) & (j < i)
        order[place] = <uint32_t>i


cdef inline void order_by_steps(
    uint32_t* order, Py_ssize_t n, const double* value, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Sort by which of about n * n even steps holds a value, and then within the few steps that
    hold different ones."""
    cdef double low = INFINITY, high = -INFINITY
    cdef double n_steps = (1 << min(2 * bit_length(n), 22)) - 1
    cdef Py_ssize_t i, start = 0
    cdef bint ascends = True
    for i in range(n):
        low, high = min(low, value[i]), max(high, value[i])
    high = high - low if high > low else 1
    for i in range(n):
        items[i] = make_item(<uint32_t>((value[i] - low) / high * n_steps), i)
    sort_items(items, n, spare)
    for i in range(n):
        order[i] = <uint32_t>items[i]
    for i in range(1, n + 1):
        if i < n and item_key(items[i]) == item_key(items[start]):
            ascends &= value[order[i - 1]] <= value[order[i]]
            continue
        if not ascends:
            sort_by_value(order + start, i - start, value, <uint32_t*>spare)
        start, ascends = i, True
