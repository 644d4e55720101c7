"""Replacing values by their ranks, and packing the ranks row by row.

A block holds some columns of the table, one in each of its rows, with -inf for a missing value.
Ranking a column writes its keys, and moves its distinct values to its front in ascending order.

A column with few distinct values is hashed. Any other is sorted as items: 64-bit words that hold
the first 32 bits of a value above its row. numpy sorts those with vector instructions, several
times as fast as it finds the order of the values themselves.
"""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

import numpy as np

from sapwood._core._search cimport Field
from sapwood._core.util.arrays cimport span
from sapwood._core.util.sort cimport bit_length, item_key, make_item, sort_by_value, sort_items


cdef enum:
    TILE = 64  # rows that are moved between the two layouts at a time
    MAX_HASHED = 4096

ctypedef fused Key:
    uint8_t
    uint16_t
    uint32_t


def copy_columns(const floating[:, :] columns, floating[:, ::1] block):
    """Fill the block. Return whether a value is infinite."""
    cdef Py_ssize_t start, row, j, n_rows = columns.shape[0], size
    cdef floating* tile
    cdef int n_infinite = 0
    with nogil:
        for start from 0 <= start < n_rows by TILE:
            size = min(n_rows - start, <Py_ssize_t>TILE)
            for j in range(columns.shape[1]):
                tile = &block[j, start]
                for row in range(size):
                    tile[row] = columns[start + row, j]
            # Apart from the copying, so that the compiler can use vectors.
            for j in range(columns.shape[1]):
                tile = &block[j, start]
                for row in range(size):
                    n_infinite += is_infinite(tile[row])
                    tile[row] = comparable(tile[row])
            if n_infinite:
                break
    return n_infinite > 0


cdef inline bint is_infinite(floating x) noexcept nogil:
    return (x == <floating>INFINITY) | (x == <floating>-INFINITY)


cdef inline floating comparable(floating x) noexcept nogil:
    """One form for each value, so that equal values have equal bits."""
    x += 0  # -0 + 0 is 0
    return x if x == x else <floating>-INFINITY


def rank_by_hashing(floating[:, ::1] block, uint32_t[:, ::1] keys, uint32_t[::1] n_keys):
    """Rank the columns that have few distinct values. n_keys stays 0 for the others."""
    cdef Py_ssize_t j, i, n, limit = min(block.shape[1] // 8 + 1, <Py_ssize_t>MAX_HASHED)
    cdef int bits = bit_length(limit) + 3
    cdef uint32_t[::1] slots = np.empty(1 << bits, np.uint32)
    cdef double[::1] found = np.empty(limit + 1)
    cdef uint32_t[::1] order = np.empty(limit + 1, np.uint32), rank = np.empty_like(order)
    with nogil:
        for j in range(block.shape[0]):
            slots[:] = 0
            n = number_values(
                &block[j, 0], block.shape[1], &slots[0], bits, &found[0], limit, &keys[j, 0]
            )
            for i in range(n):
                order[i] = <uint32_t>i + 1
            sort_by_value(&order[0], n, &found[0], &rank[0])
            for i in range(n):
                block[j, i], rank[order[i]] = <floating>found[order[i]], <uint32_t>i
            for i in range(block.shape[1] if n else 0):
                keys[j, i] = rank[keys[j, i]]
            n_keys[j] = <uint32_t>n


cdef Py_ssize_t number_values(
    const floating* column, Py_ssize_t n, uint32_t* slots, int bits, double* found,
    Py_ssize_t limit, uint32_t* numbers,
) noexcept nogil:
    """Number the distinct values from 1 as they are met. Return how many, or 0 past the limit."""
    cdef Py_ssize_t i, n_found = 0
    cdef uint64_t slot
    cdef double x
    for i in range(n):
        x = column[i]
        memcpy(&slot, &x, 8)
        slot = (slot ^ slot >> 32) * 0x9E3779B97F4A7C15ULL >> (64 - bits)
        while slots[slot] and found[slots[slot]] != x:
            slot = (slot + 1) & ((1 << bits) - 1)
        if not slots[slot]:
            if n_found == limit:
                return 0
            n_found += 1
            slots[slot], found[n_found] = <uint32_t>n_found, x
        numbers[i] = slots[slot]
    return n_found


def list_items(const floating[:, ::1] block, const Py_ssize_t[::1] chosen, uint64_t[:, ::1] items):
    """Fill a row of `items` from each chosen column."""
    cdef Py_ssize_t c
    with nogil:
        for c in range(chosen.shape[0]):
            make_items(&block[chosen[c], 0], block.shape[1], &items[c, 0])


def rank_by_items(
    floating[:, ::1] block, const Py_ssize_t[::1] chosen, uint64_t[:, ::1] items,
    uint32_t[:, ::1] keys, uint32_t[::1] n_keys,
):
    """Rank the chosen columns, whose items have been sorted."""
    cdef Py_ssize_t c, j, n = block.shape[1]
    cdef uint64_t[::1] spare = np.empty(n, np.uint64)
    with nogil:
        for c in range(chosen.shape[0]):
            j = chosen[c]
            n_keys[j] = rank_sorted(&block[j, 0], n, &items[c, 0], &spare[0], &keys[j, 0])


def rank_stored(
    const floating[::1] cells, const int64_t[::1] start, Py_ssize_t n_rows,
    uint32_t[::1] keys, uint32_t[::1] n_keys, uint32_t[::1] zero_key, floating[::1] distinct,
):
    """Rank sparse columns, whose cells and keys begin at `start`. List their distinct values one
    column after another, and return how many there are."""
    cdef Py_ssize_t i, j, n_stored, n, n_distinct = 0, longest = np.diff(start).max() + 1
    cdef uint64_t[::1] items = np.empty(longest, np.uint64), spare = np.empty_like(items)
    cdef uint32_t[::1] own_keys = np.empty(longest, np.uint32)
    cdef floating* column
    with nogil:
        for j in range(n_keys.shape[0]):
            n_stored = start[j + 1] - start[j]
            n = n_stored + (n_stored < n_rows)  # One more cell stands for all that are left out.
            distinct[n_distinct + n - 1] = 0
            column = &distinct[n_distinct]
            for i in range(n_stored):
                column[i] = comparable(cells[start[j] + i])
            make_items(column, n, span(items, 0, n))
            sort_items(&items[0], n, &spare[0])
            n_keys[j] = rank_sorted(column, n, &items[0], &spare[0], &own_keys[0])
            for i in range(n_stored):
                keys[start[j] + i] = own_keys[i]
            zero_key[j] = own_keys[n_stored] if n > n_stored else 0
            n_distinct += n_keys[j]
    return n_distinct


cdef inline uint64_t ordered_bits(floating x) noexcept nogil:
    """A whole number that sorts as x does. That of a float32 is in the high half."""
    cdef uint32_t half
    cdef uint64_t bits
    if floating is float:
        memcpy(&half, &x, 4)
        return <uint64_t>(half ^ (<uint32_t>(0 - (half >> 31)) | 0x80000000U)) << 32
    else:
        memcpy(&bits, &x, 8)
        return bits ^ ((0 - (bits >> 63)) | 1ULL << 63)


cdef inline void restore_value(uint64_t bits, floating* x) noexcept nogil:
    """The inverse of `ordered_bits`."""
    cdef uint32_t half
    bits ^= ((bits >> 63) - 1) | 1ULL << 63
    if floating is float:
        half = item_key(bits)
        memcpy(x, &half, 4)
    else:
        memcpy(x, &bits, 8)


cdef inline void make_items(const floating* column, Py_ssize_t n, uint64_t* items) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n):
        items[row] = make_item(item_key(ordered_bits(column[row])), row)


cdef uint32_t rank_sorted(
    floating* column, Py_ssize_t n, uint64_t* items, uint64_t* spare, uint32_t* keys
) noexcept nogil:
    """Rank a column by its sorted items, which are used up. Return the number of keys.

    The bits of the distinct values gather at the front of `items`, behind those still to be read.
    """
    cdef Py_ssize_t i, run_end = 0
    cdef uint64_t item, bits, high = 0, last = 0  # No value has the bits 0.
    cdef uint32_t row, n_keys = 0
    if floating is double:
        # Items of the last 32 bits. In a loop of their own, many reads are under way at once.
        for i in range(n):
            row = <uint32_t>items[i]
            spare[i] = make_item(<uint32_t>ordered_bits(column[row]), row)
    for i in range(n):
        if floating is float:
            item = items[i]
            bits = item >> 32 << 32
        else:
            if i == run_end:
                high = items[i] >> 32 << 32
                run_end = i + order_run(items + i, spare + i, n - i)
            item = spare[i]
            bits = high | item_key(item)
        n_keys += bits != last
        keys[<uint32_t>item] = n_keys - 1
        items[n_keys - 1] = last = bits
    for i in range(n_keys):
        restore_value(items[i], column + i)
    return n_keys


cdef inline Py_ssize_t order_run(uint64_t* high, uint64_t* low, Py_ssize_t n_left) noexcept nogil:
    """Sort the first `low` items, whose `high` ones share a key and are used up. Count them."""
    cdef Py_ssize_t n = 1
    cdef bint ascends = True
    while n < n_left and item_key(high[n]) == item_key(high[0]):
        ascends &= low[n - 1] < low[n]
        n += 1
    if not ascends:
        sort_items(low, n, high)
    return n


def gather_values(floating[:, ::1] block, const uint32_t[::1] n_keys):
    """Move the ranked columns' distinct values to the block's front. Return their number."""
    cdef Py_ssize_t j, n = 0
    with nogil:
        for j in range(block.shape[0]):
            memmove(&block[0, 0] + n, &block[j, 0], n_keys[j] * sizeof(floating))
            n += n_keys[j]
    return n


def pack_keys(
    const Key[:, ::1] keys, const uint8_t[::1] fields, uint8_t[::1] packed, int64_t row_bytes,
    Py_ssize_t first_row, Py_ssize_t end_row,
):
    """Add the keys of a block's fields to some of the packed rows. It touches no other row."""
    cdef Py_ssize_t start, row, j
    cdef Field field
    cdef uint8_t* place
    cdef uint32_t word
    with nogil:
        for start from first_row <= start < end_row by TILE:
            for j in range(keys.shape[0]):
                field = (<const Field*>&fields[0])[j]
                for row in range(start, min(start + TILE, end_row)):
                    place = &packed[row * row_bytes + field.byte]
                    memcpy(&word, place, 4)
                    word |= <uint32_t>keys[j, row] << field.shift
                    memcpy(place, &word, 4)
