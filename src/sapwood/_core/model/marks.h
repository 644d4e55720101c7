/* A vector of the 32-bit marks that sketch.pxd describes, as wide as the instruction set being
   compiled for. Without GNU vectors it is a plain scalar. */

#include "util/vector.h"

#if REALS == 1
#define MARKS 1
typedef uint32_t marks;
#define where(condition) (0 - (marks)(condition))
#else
#define MARKS (2 * REALS)
typedef uint32_t marks __attribute__((vector_size(4 * MARKS)));
#define where(condition) ((marks)(condition))
#endif
VECTOR_ACCESS(marks)

#if defined(__GNUC__) || defined(__clang__)
#define is_rare(condition) __builtin_expect(condition, 0)
#define first_bit(bits) __builtin_ctzll(bits)
#else
#include <intrin.h>
#define is_rare(condition) (condition)
static inline int first_bit(uint64_t bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
}
#endif

static inline marks all_marks(uint32_t x) { const marks zeros = {0}; return zeros | x; }

#if MARKS == 16
#define ZMM(v) ((__m512i)(v))
static inline marks close_exits(marks exits, marks kept, marks a, marks b) {
    __mmask16 is_less = _mm512_cmplt_epu32_mask(ZMM(a), ZMM(b));
    return (marks)_mm512_mask_and_epi32(ZMM(exits), is_less, ZMM(exits), ZMM(kept));
}
typedef __mmask16 flags;
#define ALL_FLAGS 0xFFFF
#define clear_ties(v, a, b) _mm512_mask_cmpneq_epu32_mask(v, ZMM(a), ZMM(b))
#define cleared_bits(v) ((uint16_t)~(v))
static inline marks first_exit(marks exits, const uint32_t *nodes) {
    /* A power of two, as a float, has 127 plus its place in the exponent. */
    marks place = ((marks)_mm512_cvtepi32_ps(ZMM(exits & -exits)) >> 23) - 127;
    marks low = load_marks(nodes), high = load_marks(nodes + MARKS);
    return (marks)_mm512_permutex2var_epi32(ZMM(low), ZMM(place), ZMM(high));
}
#else
static inline marks close_exits(marks exits, marks kept, marks a, marks b) {
    return exits & (where(a >= b) | kept);
}
typedef marks flags;
#define ALL_FLAGS all_marks(1)
#define clear_ties(v, a, b) ((v) & ~where((a) == (b)))
static inline uint32_t cleared_bits(flags v) {
    uint32_t bits = 0;
    for (int i = 0; i < MARKS; i++) bits |= (LANE(v, i) - 1) & 1U << i;
    return bits;
}
static inline marks first_exit(marks exits, const uint32_t *nodes) {
    for (int i = 0; i < MARKS; i++) LANE(exits, i) = nodes[first_bit(LANE(exits, i))];
    return exits;
}
#endif
