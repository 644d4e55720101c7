from libc.stdint cimport uint32_t, uint64_t


cdef extern from "model/marks.h" nogil:
    # A vector of MARKS 32-bit words, and a flag for each.
    enum:
        MARKS
    ctypedef uint32_t marks
    ctypedef uint32_t flags

    marks all_marks(uint32_t x)
    marks load_marks(const void* p)
    void store_marks(void* p, marks v)
    marks close_exits(marks exits, marks kept, marks a, marks b)  # exits & kept where a < b
    marks first_exit(marks exits, const uint32_t* nodes)  # of 32 nodes, that of the lowest bit

    const flags ALL_FLAGS
    flags clear_ties(flags v, marks a, marks b)  # clears those where a == b
    uint32_t cleared_bits(flags v)  # a bit for each flag that is clear

    bint is_rare(bint condition)  # the condition, with a hint for the compiler
    int first_bit(uint64_t bits)  # the place of the lowest bit that is set
