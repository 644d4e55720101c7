"""Python objects as the codes of their distinct values, and rows in the order of their codes."""

from libc.stdint cimport int32_t, uint32_t

import numpy as np

cdef enum:
    N_RECENT = 251  # A prime, since objects lie at even steps.


def factorise(list values not None):
    """The code of each value, and the distinct values in the order of their first rows."""
    cdef Py_ssize_t i, slot
    cdef dict code_of = {}
    result = np.empty(len(values), np.intp)
    cdef Py_ssize_t[::1] codes = result

    # Equal cells are usually one object, which is then known by its address without hashing.
    # The list keeps every object alive, so an address stands for one object throughout.
    cdef size_t address
    cdef size_t[N_RECENT] recent
    cdef Py_ssize_t[N_RECENT] recent_code
    for slot in range(N_RECENT):
        recent[slot] = 0

    for i, value in enumerate(values):
        address = <size_t><void*>value
        slot = (address >> 4) % N_RECENT
        if recent[slot] != address:
            code = code_of.get(value)
            if code is None:
                code = code_of[value] = len(code_of)
            recent[slot], recent_code[slot] = address, code
        codes[i] = recent_code[slot]
    return result, list(code_of)


def order_by_code(const int32_t[:] codes, Py_ssize_t n_codes):
    """A stable argsort, by counting. The codes are from 0 to n_codes - 1."""
    result = np.empty(codes.shape[0], np.uint32)
    cdef uint32_t[::1] order = result, start = np.zeros(n_codes + 1, np.uint32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            start[codes[i] + 1] += 1
        for i in range(n_codes):
            start[i + 1] += start[i]
        for i in range(codes.shape[0]):
            order[start[codes[i]]] = <uint32_t>i
            start[codes[i]] += 1
    return result
