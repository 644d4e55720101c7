/* vector_level() is 2 if this processor and system run the AVX-512 build, 1 for AVX2, else 0. */

#if defined(__x86_64__) && defined(_WIN32)
/* __builtin_cpu_supports needs a library that Microsoft's linker is not given. */
#include <cpuid.h>

static inline int has_bits(unsigned word, unsigned bits) { return (word & bits) == bits; }

static inline int vector_level(void) {
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_bits(c, bit_OSXSAVE | bit_AVX)) return 0;
    /* The registers that the system saves for each thread: bits 1 and 2 for AVX, 5 to 7 for 512. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    if (!has_bits(saved, 0x06) || !has_bits(b, bit_AVX2 | bit_BMI2)) return 0;
    return 1 + (has_bits(saved, 0xE0)
                && has_bits(b, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW));
}
#elif defined(__x86_64__)
static inline int vector_level(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return 0;
    return 1 + (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")
                && __builtin_cpu_supports("avx512bw"));
}
#else
static inline int vector_level(void) { return 0; }
#endif
