"""Drawing the rows of one tree."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from sapwood._core.util.random cimport draw_next, random_below


def draw_rows(
    uint64_t seed,
    const uint32_t[::1] rows,
    const int64_t[::1] stratum_end,
    Py_ssize_t n_draws,
    bint replace,
    Py_ssize_t n_rows,
):
    """How often each of n_rows rows is drawn, when each stratum of `rows` is drawn uniformly."""
    drawn = np.empty(n_rows, np.uint32)
    cdef uint32_t[::1] counts = drawn
    cdef uint32_t[::1] pool = None if replace else np.array(rows)
    cdef Py_ssize_t stratum, i, size, start = 0
    seed = ~seed  # not the stream that the tree's root uses
    with nogil:
        memset(&counts[0], 0, n_rows * sizeof(uint32_t))
        for stratum in range(stratum_end.shape[0]):
            size = stratum_end[stratum] - start
            for i in range(n_draws):
                if replace:
                    counts[rows[start + random_below(&seed, <uint32_t>size)]] += 1
                else:
                    counts[draw_next(&seed, &pool[start], i, size)] = 1
            start += size
    return drawn
