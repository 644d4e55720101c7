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
#define pick_reals(a, b, x, y) \
    ((reals)(((words)((a) > (b)) & (words)(x)) | (~(words)((a) > (b)) & (words)(y))))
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

#define all_reals(x) ((double)(x) - load_reals(ZEROS))
#define all_keys(x) ((int32_t)(x) + load_keys(ZEROS))
static const double ZEROS[8] = {0};

static inline words bits_of(reals v) { return load_words(&v); }
static inline reals from_bits(words v) { return load_reals(&v); }

static inline reals sqrt_reals(reals v) {
    for (int i = 0; i < REALS; i++) LANE(v, i) = sqrt(LANE(v, i));
    return v;
}

/* Every fourth double. */
static inline reals load_fourths(const double *p) {
    reals v = all_reals(0);
    for (int i = 0; i < REALS; i++) LANE(v, i) = p[4 * i];
    return v;
}

#define KEYS_BY_LANE(name, op) \
    static inline keys name(keys a, keys b) { \
        for (int i = 0; i < KEYS; i++) \
            LANE(a, i) = LANE(a, i) op LANE(b, i) ? LANE(a, i) : LANE(b, i); \
        return a; \
    }
KEYS_BY_LANE(smaller_keys, <)
KEYS_BY_LANE(larger_keys, >)

/* The 32 bits at each of some byte offsets. In a row of up to 32 bytes, shuffles fetch them all;
   a control byte with its top bit set gives 0. */
static inline keys load_at(const uint8_t *row, const int32_t *offsets, int is_short) {
#if KEYS == 8
    if (is_short) {
        __m256i bytes = (__m256i)(load_keys(offsets) * 0x01010101 + 0x03020100);
        __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)row));
        __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)row + 1));
        return (keys)(_mm256_shuffle_epi8(low, _mm256_add_epi8(bytes, _mm256_set1_epi8(112)))
                      | _mm256_shuffle_epi8(high, _mm256_sub_epi8(bytes, _mm256_set1_epi8(16))));
    }
#endif
    (void)is_short;
    keys v = all_keys(0);
    for (int i = 0; i < KEYS; i++) { int32_t x; memcpy(&x, row + offsets[i], 4); LANE(v, i) = x; }
    return v;
}
