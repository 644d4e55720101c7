# Sorting items: 64-bit words with a key in the high half and a position in the low half.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset


cdef enum:
    FEW_ITEMS = 40
    MAX_DIGIT_BITS = 11


cdef inline uint64_t make_item(uint32_t key, Py_ssize_t position) noexcept nogil:
    return <uint64_t>key << 32 | <uint64_t>position


cdef inline uint32_t item_key(uint64_t item) noexcept nogil:
    return <uint32_t>(item >> 32)


cdef inline int bit_length(uint64_t x) noexcept nogil:
    """Read from the exponent of x as a double, so x must be under 2**52."""
    cdef double exact = <double><int64_t>(2 * x + 1)
    memcpy(&x, &exact, 8)
    return <int>(x >> 52) - 1023


cdef inline void sort_items(uint64_t* items, Py_ssize_t n, uint64_t* spare) noexcept nogil:
    """Sort distinct items by key. Equal keys keep their order if their positions ascend."""
    cdef Py_ssize_t i, j, place
    cdef uint64_t item
    if n > FEW_ITEMS:
        radix_sort(items, n, spare)
        return
    # An item's place is the number of smaller ones: more steps than a sort, but no branches.
    for i in range(n):
        item, place = items[i], 0
        for j in range(n):
            place += items[j] < item
        spare[place] = item
    memcpy(items, spare, n * sizeof(uint64_t))


cdef inline void radix_sort(uint64_t* items, Py_ssize_t n, uint64_t* spare) noexcept nogil:
    cdef uint32_t start[1 << MAX_DIGIT_BITS]
    cdef uint32_t low = 0xFFFFFFFFU, high = 0, mask, digit, total
    cdef uint64_t* source = items
    cdef Py_ssize_t i
    cdef int bits, n_passes, width, shift = 0
    for i in range(n):
        low, high = min(low, item_key(items[i])), max(high, item_key(items[i]))
    bits = bit_length(high - low)
    width = min(bit_length(n), <int>MAX_DIGIT_BITS)
    n_passes = max(1, (bits + width - 1) // width)
    width = (bits + n_passes - 1) // n_passes
    mask = (1 << width) - 1
    while shift < bits:
        memset(start, 0, sizeof(uint32_t) << width)
        for i in range(n):
            start[(item_key(source[i]) - low) >> shift & mask] += 1
        total = 0
        for digit in range(mask + 1):
            start[digit], total = total, total + start[digit]
        for i in range(n):
            digit = (item_key(source[i]) - low) >> shift & mask
            spare[start[digit]] = source[i]
            start[digit] += 1
        source, spare = spare, source
        shift += width
    if source != items:
        memcpy(items, source, n * sizeof(uint64_t))


cdef inline void sort_by_value(
    uint32_t* index, Py_ssize_t n, const double* value, uint32_t* spare
) noexcept nogil:
    """Order `index` by value[index], keeping the order of equals: a bottom-up merge sort."""
    cdef Py_ssize_t run = 1, start, a, b, a_end, b_end, out
    cdef uint32_t* source = index
    cdef bint take_b
    while run < n:
        start = out = 0
        while start < n:
            a, a_end, b_end = start, min(start + run, n), min(start + 2 * run, n)
            b = a_end
            while a < a_end and b < b_end:
                take_b = value[source[b]] < value[source[a]]
                spare[out] = source[b if take_b else a]
                a, b, out = a + (not take_b), b + take_b, out + 1
            a = a if a < a_end else b
            while out < b_end:
                spare[out] = source[a]
                a, out = a + 1, out + 1
            start = b_end
        source, spare = spare, source
        run *= 2
    if source != index:
        memcpy(index, source, n * sizeof(uint32_t))
