# SplitMix64. Its whole state is one word, so each node can carry its own, and a tree does not
# depend on the order in which its nodes are grown.

from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t skip_draws(uint64_t state, uint64_t n) noexcept nogil:
    return state + n * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    state[0] = skip_draws(state[0], 1)
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint32_t random_below(uint64_t* state, uint32_t limit) noexcept nogil:
    """The top 32 bits of a 64-bit fraction times the limit: uniform to one part in 2**32."""
    cdef uint64_t bits = random_bits(state)
    return <uint32_t>(((bits >> 32) * limit + ((<uint64_t><uint32_t>bits * limit) >> 32)) >> 32)


cdef inline double random_fraction(uint64_t* state) noexcept nogil:
    return <double>(random_bits(state) >> 11) / 9007199254740992.0


cdef inline uint32_t draw_next(
    uint64_t* state, uint32_t* pool, Py_ssize_t n_drawn, Py_ssize_t size
) noexcept nogil:
    """One step of a Fisher-Yates shuffle: move a random undrawn item to pool[n_drawn]."""
    cdef Py_ssize_t pick = n_drawn + random_below(state, <uint32_t>(size - n_drawn))
    pool[n_drawn], pool[pick] = pool[pick], pool[n_drawn]
    return pool[n_drawn]
