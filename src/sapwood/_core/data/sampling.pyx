"""Drawing the rows of one tree."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from sapwood._core.util.random cimport draw_next, random_below, random_fraction


cdef enum:
    BATCH = 512


def draw_rows(
    uint64_t seed,
    const uint32_t[::1] rows,
    const int64_t[::1] stratum_end,
    Py_ssize_t n_draws,
    bint replace,
    Py_ssize_t n_rows,
):
    """How often each of n_rows rows is drawn, when each stratum of `rows` is drawn uniformly.

    The rows of a stratum ascend.
    """
    drawn = np.empty(n_rows, np.uint32)
    cdef uint32_t[::1] counts = drawn
    cdef uint32_t[::1] pool = None if replace else np.array(rows)
    cdef Py_ssize_t stratum, i, size, start = 0
    seed = ~seed  # not the stream that the tree's root uses
    with nogil:
        memset(&counts[0], 0, n_rows * sizeof(uint32_t))
        for stratum in range(stratum_end.shape[0]):
            size = stratum_end[stratum] - start
            if replace:
                seed = count_draws(seed, &rows[start], size, n_draws, &counts[0], n_rows)
            else:
                for i in range(n_draws):
                    counts[draw_next(&seed, &pool[start], i, size)] = 1
            start += size
    return drawn


cdef uint64_t count_draws(
    uint64_t seed, const uint32_t* rows, Py_ssize_t size, Py_ssize_t n_draws, uint32_t* counts,
    Py_ssize_t n_rows,
) noexcept nogil:
    """Each step is taken for a batch of draws, so that its cache misses overlap."""
    cdef uint32_t picks[BATCH]
    cdef Py_ssize_t i, n, done
    for done from 0 <= done < n_draws by BATCH:
        n = min(<Py_ssize_t>BATCH, n_draws - done)
        for i in range(n):
            picks[i] = random_below(&seed, <uint32_t>size)
        if size < n_rows:
            for i in range(n):
                picks[i] = rows[picks[i]]
        for i in range(n):
            counts[picks[i]] += 1
    return seed


def list_rows(uint64_t seed, uint32_t n_rows, Py_ssize_t n_draws, bint replace):
    """The draws of `draw_rows` from one stratum of all rows, at no cost for the rows not drawn."""
    drawn = np.empty(n_draws, np.intp)
    cdef Py_ssize_t[::1] rows = drawn
    cdef Py_ssize_t i, pick
    cdef dict moved = {}  # the shuffled pool, where it differs from 0, 1, 2...
    seed = ~seed
    for i in range(n_draws):
        if replace:
            rows[i] = random_below(&seed, n_rows)
        else:
            pick = i + <Py_ssize_t>random_below(&seed, <uint32_t>(n_rows - i))
            rows[i], moved[pick] = moved.get(pick, pick), moved.get(i, i)
    return drawn


def draw_by_odds(uint64_t seed, const double[::1] odds, Py_ssize_t n_fresh, Py_ssize_t n_draws):
    """How often each item is drawn: `n_fresh` times by its odds, and then as a repeat of one of
    those draws. All odds are above 0.

    A draw is a point on the running sum of the odds. `guide` has the first item in each of n
    equal parts of that sum, so the search for the point takes about one step.
    """
    cdef Py_ssize_t i, part, item = 0, n = odds.shape[0]
    drawn = np.zeros(n, np.uint32)
    cdef uint32_t[::1] counts = drawn
    cdef uint32_t[::1] guide = np.empty(n, np.uint32), fresh = np.empty(n_fresh, np.uint32)
    cdef double[::1] reach = np.cumsum(odds)
    cdef double point, scale = n / reach[n - 1]
    seed = ~seed
    with nogil:
        for i in range(n):
            reach[i] *= scale
        reach[n - 1] = n + 1  # Rounding must not let a search pass the last item.
        for part in range(n):
            while reach[item] <= part:
                item += 1
            guide[part] = <uint32_t>item
        for i in range(n_fresh):
            point = random_fraction(&seed) * n
            item = guide[min(<Py_ssize_t>point, n - 1)]
            while reach[item] <= point:
                item += 1
            fresh[i] = <uint32_t>item
            counts[item] += 1
        for _ in range(n_fresh, n_draws):
            counts[fresh[random_below(&seed, <uint32_t>n_fresh)]] += 1
    return drawn


def draw_fractions(uint64_t seed, Py_ssize_t n):
    """Uniform numbers in [0, 1). Unlike numpy's, they are the same in every release."""
    drawn = np.empty(n)
    cdef double[::1] fractions = drawn
    cdef Py_ssize_t i
    seed = ~seed
    with nogil:
        for i in range(n):
            fractions[i] = random_fraction(&seed)
    return drawn
