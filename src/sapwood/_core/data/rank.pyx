"""Replacing values by their ranks, and packing the ranks row by row.

A block holds some columns of the table, one in each of its rows, with -inf for a missing value.
Ranking a column writes its keys, and moves its distinct values to its front in ascending order.
"""

from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

import numpy as np

from sapwood._core._search cimport Field
from sapwood._core.util.sort cimport bit_length, sort_by_value


cdef enum:
    TILE = 64  # rows that are moved between the two layouts at a time
    MAX_HASHED = 4096

ctypedef fused Key:
    uint8_t
    uint16_t
    uint32_t


def copy_columns(const floating[:, :] columns, floating[:, ::1] block):
    """Fill the block. Return whether a value is infinite."""
    cdef Py_ssize_t start, row, j, n = columns.shape[0]
    cdef floating x, missing = -INFINITY
    cdef bint infinite = False
    with nogil:
        for start from 0 <= start < n by TILE:
            for j in range(columns.shape[1]):
                for row in range(start, min(start + TILE, n)):
                    x = columns[row, j]
                    infinite |= fabs(x) == INFINITY
                    block[j, row] = x + 0 if x == x else missing  # -0 + 0 is 0
    return infinite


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


def rank_in_order(
    floating[:, ::1] block, uint32_t[:, ::1] keys, uint32_t[::1] n_keys,
    const Py_ssize_t[::1] chosen, const floating[:, ::1] copies, const Py_ssize_t[:, ::1] orders,
):
    """Rank the chosen columns, given a copy of each and the order that sorts it."""
    cdef Py_ssize_t c, i, j
    cdef uint32_t key
    cdef floating x, last
    with nogil:
        for c in range(chosen.shape[0]):
            j, key, last = chosen[c], 0, copies[c, orders[c, 0]]
            for i in range(block.shape[1]):
                x = copies[c, orders[c, i]]
                key += x != last
                block[j, key] = last = x
                keys[j, orders[c, i]] = key
            n_keys[j] = key + 1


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
