from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "util/vector.h" nogil:
    # Vectors of REALS doubles, as many 64-bit words, and KEYS 32-bit integers.
    enum:
        REALS
        KEYS
        KEY_ROWS
        PAIRS
    ctypedef double reals
    ctypedef uint64_t words
    ctypedef int32_t keys
    const int32_t* COUNTING  # 0, 1, 2...

    reals all_reals(double x)
    reals load_reals(const void* p)
    reals load_apart(const double* p, int64_t step)
    reals load_keys_as_reals(const int32_t* p)
    reals add_unless_above(reals total, reals x, reals a, reals b)  # total + x, but not where a > b
    reals larger_reals(reals a, reals b)
    reals smaller_reals(reals a, reals b)
    reals sqrt_reals(reals v)
    void store_reals(void* p, reals v)
    reals pick_reals(reals a, reals b, reals x, reals y)  # x where a > b, else y

    words bits_of(reals v)
    reals from_bits(words v)

    keys all_keys(int32_t x)
    keys load_keys(const void* p)
    keys load_at(const uint8_t* row, const int32_t* offsets, int reach)
    int append_marked(uint32_t* list, keys values, keys marks)
    keys smaller_keys(keys a, keys b)
    keys larger_keys(keys a, keys b)
    void store_keys(void* p, keys v)
    keys is_above(keys a, keys b)  # -1 where a > b, else 0

    void add_doubles(double* to, const double* more, int n)
    keys load_every(const int32_t* p, int step)
    keys load_by_rows(const uint8_t* first, int64_t step, const uint32_t* rows)
    unsigned sign_bits(keys v)
    int part_pairs(const void* items, void* left, void* right, unsigned sides)

    ctypedef int32_t key_rows
    key_rows load_key_rows(const void* p)
    key_rows repeat_row(const void* p)
    key_rows count_above(key_rows count, key_rows a, key_rows b)  # 1 more where a > b
    void store_key_rows(void* p, key_rows v)

    void prefetch(const void* address)

cdef extern from "util/processor.h" nogil:
    int vector_level()


cdef inline reals log_reals(reals x) noexcept nogil:
    """The logarithm, to about an ulp, of x or of 1e-300 if that is larger.

    With x = 2**e * m and m near 1, log(m) is 2 atanh(t) for t = (m - 1) / (m + 1).
    """
    cdef words bits = bits_of(larger_reals(x, all_reals(1e-300)))
    cdef words biased = (bits + 0x00095F619980C433ULL) >> 52  # rounds up from the root of 2
    cdef reals m = from_bits(bits - (biased << 52) + 0x3FF0000000000000ULL)
    cdef reals e = from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef reals t = (m - 1.0) / (m + 1.0), series = all_reals(2.0 / 19)
    cdef int k
    for k in range(17, 0, -2):
        series = series * (t * t) + 2.0 / k
    return e * 0.6931471805599453 + t * series
