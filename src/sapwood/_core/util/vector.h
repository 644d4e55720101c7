/* The vector types of the table scan, as wide as the instruction set being compiled for.
   Arithmetic on them uses the ordinary operators. Without GNU vectors they are plain scalars. */

#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#if !(defined(__GNUC__) || defined(__clang__)) || defined(SAPWOOD_NO_VECTORS)
#define REALS 1
#define KEYS 1
typedef double reals;
typedef uint64_t words;
typedef int32_t keys;
#define pick_reals(a, b, x, y) ((a) > (b) ? (x) : (y))
#define is_above(a, b) (-(keys)((a) > (b)))
#define LANE(v, i) (v)
#define prefetch(address) ((void)(address))
#else
#if defined(__AVX512F__)
#define REALS 8
#elif defined(__AVX2__)
#define REALS 4
#else
#define REALS 2
#endif
#define KEYS (REALS == 2 ? 4 : 8)
#if KEYS == 8
#include <immintrin.h>
#endif
typedef double reals __attribute__((vector_size(8 * REALS)));
typedef uint64_t words __attribute__((vector_size(8 * REALS)));
typedef int32_t keys __attribute__((vector_size(4 * KEYS)));
#if REALS == 8
#define pick_reals(a, b, x, y) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), y, x)
#elif REALS == 4
#define pick_reals(a, b, x, y) _mm256_blendv_pd(y, x, _mm256_cmp_pd(a, b, _CMP_GT_OQ))
#else
#define pick_reals(a, b, x, y) \
    ((reals)(((words)((a) > (b)) & (words)(x)) | (~(words)((a) > (b)) & (words)(y))))
#endif
#define is_above(a, b) ((a) > (b))
#define LANE(v, i) ((v)[i])
#define prefetch(address) __builtin_prefetch(address)
#endif

#define VECTOR_ACCESS(type) \
    static inline type load_##type(const void *p) { type v; memcpy(&v, p, sizeof v); return v; } \
    static inline void store_##type(void *p, type v) { memcpy(p, &v, sizeof v); }
VECTOR_ACCESS(reals)
VECTOR_ACCESS(words)
VECTOR_ACCESS(keys)
typedef int32_t word;
VECTOR_ACCESS(word)

#define all_reals(x) ((double)(x) - (reals){0})
#define all_keys(x) ((int32_t)(x) + (keys){0})
static const int32_t COUNTING[8] = {0, 1, 2, 3, 4, 5, 6, 7};

static inline words bits_of(reals v) { return load_words(&v); }
static inline reals from_bits(words v) { return load_reals(&v); }

#if REALS == 8
#define larger_reals(a, b) _mm512_max_pd(a, b)
#define smaller_reals(a, b) _mm512_min_pd(b, a)
#elif REALS == 4
#define larger_reals(a, b) _mm256_max_pd(a, b)
#define smaller_reals(a, b) _mm256_min_pd(b, a)
#else
static inline reals larger_reals(reals a, reals b) { return pick_reals(a, b, a, b); }
static inline reals smaller_reals(reals a, reals b) { return pick_reals(a, b, b, a); }
#endif

static inline reals sqrt_reals(reals v) {
    for (int i = 0; i < REALS; i++) LANE(v, i) = sqrt(LANE(v, i));
    return v;
}

static inline reals load_apart(const double *p, int64_t step) {
    reals v = all_reals(0);
    for (int i = 0; i < REALS; i++) LANE(v, i) = p[step * i];
    return v;
}

static inline reals load_keys_as_reals(const int32_t *p) {
#if REALS == 8
    return _mm512_cvtepi32_pd((__m256i)load_keys(p));
#elif REALS == 4
    return _mm256_cvtepi32_pd(_mm_loadu_si128((const __m128i *)p));
#else
    reals v = all_reals(0);
    for (int i = 0; i < REALS; i++) LANE(v, i) = p[i];
    return v;
#endif
}

/* sum + x, but sum where a > b. */
static inline reals add_unless_above(reals sum, reals x, reals a, reals b) {
#if REALS == 8
    return _mm512_mask_add_pd(sum, _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ), sum, x);
#elif REALS > 1
    return sum + (reals)((words)(a <= b) & (words)x);
#else
    return a > b ? sum : sum + x;
#endif
}

/* Add 2 or 4 doubles, with one store. */
static inline void add_doubles(double *to, const double *from, int n) {
#if REALS >= 4
    if (n == 4) return _mm256_storeu_pd(to, _mm256_loadu_pd(to) + _mm256_loadu_pd(from));
    _mm_storeu_pd(to, _mm_loadu_pd(to) + _mm_loadu_pd(from));
#else
    for (int i = 0; i < n; i += REALS)
        store_reals(to + i, load_reals(to + i) + load_reals(from + i));
#endif
}

static inline keys load_every(const int32_t *p, int step) {
    keys v = all_keys(0);
    for (int i = 0; i < KEYS; i++) LANE(v, i) = p[step * i];
    return v;
}

/* The 32 bits at first + row * step, for the row of each entry. */
static inline keys load_by_rows(const uint8_t *first, int64_t step, const uint32_t *rows) {
    keys v = all_keys(0);
    for (int i = 0; i < KEYS; i++) LANE(v, i) = load_word(first + rows[4 * i] * step);
    return v;
}

static inline unsigned sign_bits(keys v) {
#if KEYS == 8
    return _mm256_movemask_ps((__m256)v);
#else
    unsigned bits = 0;
    for (int i = 0; i < KEYS; i++) bits |= (uint32_t)LANE(v, i) >> 31 << i;
    return bits;
#endif
}

/* Send PAIRS items of 16 bytes to `left` where their bit of `sides` is set, and else to `right`.
   Return how many go left. Both places need room for all. */
#define PAIRS (REALS == 8 ? 4 : 1)
static inline int part_pairs(const void *from, void *left, void *right, unsigned sides) {
#if REALS == 8
    __m512i items = _mm512_loadu_si512(from);
    __mmask8 goes_left = _pdep_u32(sides, 0x55) * 3;
    _mm512_storeu_si512(left, _mm512_mask_compress_epi64(items, goes_left, items));
    _mm512_storeu_si512(right, _mm512_mask_compress_epi64(items, ~goes_left, items));
    return __builtin_popcount(sides & 15);
#else
    memmove(left, memcpy(right, from, 16), 16);
    return sides & 1;
#endif
}

/* Rows of 8 keys, as many as fit in a vector, or a part of one. */
#if REALS == 8
#define KEY_ROWS 2
typedef int32_t key_rows __attribute__((vector_size(64)));
#define repeat_row(p) ((key_rows)_mm512_broadcast_i32x8((__m256i)load_keys(p)))
#define count_above(n, a, b) ((key_rows)_mm512_mask_add_epi32((__m512i)(n), \
    _mm512_cmpgt_epi32_mask((__m512i)(a), (__m512i)(b)), (__m512i)(n), _mm512_set1_epi32(1)))
#else
#define KEY_ROWS 1
typedef keys key_rows;
#define repeat_row(p) load_keys(p)
#define count_above(n, a, b) ((n) - is_above(a, b))
#endif
VECTOR_ACCESS(key_rows)

#define KEYS_BY_LANE(name, op) \
    static inline keys name(keys a, keys b) { \
        for (int i = 0; i < KEYS; i++) \
            LANE(a, i) = LANE(a, i) op LANE(b, i) ? LANE(a, i) : LANE(b, i); \
        return a; \
    }
KEYS_BY_LANE(smaller_keys, <)
KEYS_BY_LANE(larger_keys, >)

/* The 32 bits at each of some byte offsets. `reach` is 16 or 32 if the row is no longer: shuffles
   then fetch them all, and a control byte with its top bit set gives 0. */
static inline keys load_at(const uint8_t *row, const int32_t *offsets, int reach) {
    keys v = all_keys(0);
#if KEYS == 8
    if (reach) {
        __m256i bytes = (__m256i)(load_keys(offsets) * 0x01010101 + 0x03020100);
        for (int half = 0; half < reach; half += 16)
            v |= (keys)_mm256_shuffle_epi8(
                _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(row + half))),
                _mm256_add_epi8(bytes, _mm256_set1_epi8(half ? -16 : 112)));
        return v;
    }
#endif
    (void)reach;
    for (int i = 0; i < KEYS; i++)
#if REALS == 8
        v = (keys)_mm256_mask_set1_epi32((__m256i)v, 1 << i, load_word(row + offsets[i]));
#else
        LANE(v, i) = load_word(row + offsets[i]);
#endif
    return v;
}

/* Write the values whose marks are not 0, and return how many. There must be room for all. */
static inline int append_marked(uint32_t *list, keys values, keys marks) {
#if REALS == 8
    __mmask8 marked = _mm256_test_epi32_mask((__m256i)marks, (__m256i)marks);
    store_keys(list, (keys)_mm256_mask_compress_epi32((__m256i)values, marked, (__m256i)values));
    return __builtin_popcount(marked);
#else
    int n = 0;
    for (int i = 0; i < KEYS; i++) list[n] = LANE(values, i), n += LANE(marks, i) != 0;
    return n;
#endif
}
