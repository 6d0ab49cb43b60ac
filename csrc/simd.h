/* A vector of doubles as wide as the instruction set allows. All that differs between
 * instruction sets is here, so that each loop is written once. */
#ifndef PB_SIMD_H
#define PB_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif
#ifdef __SSE2__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef int64_t ivec __attribute__((vector_size(8 * LANES)));
typedef uint64_t uvec __attribute__((vector_size(8 * LANES)));

/* Comparisons look only at the lanes in `among`. */
#if LANES == 8
typedef __mmask8 mask;
#define EVERY ((mask)255)
#define COMPARE(among, a, b, how) _mm512_mask_cmp_pd_mask(among, a, b, how)
INLINE mask greater(mask among, vec a, vec b) { return COMPARE(among, a, b, _CMP_GT_OQ); }
INLINE mask not_greater(mask among, vec a, vec b) { return COMPARE(among, a, b, _CMP_NGT_UQ); }
INLINE mask at_least(mask among, vec a, vec b) { return COMPARE(among, a, b, _CMP_GE_OQ); }
INLINE vec choose(mask m, vec yes, vec no) { return _mm512_mask_blend_pd(m, no, yes); }
INLINE vec add_if(mask m, vec sum, vec x) { return _mm512_mask_add_pd(sum, m, sum, x); }
INLINE vec fma_if(mask m, vec sum, vec a, vec b) { return _mm512_mask3_fmadd_pd(a, b, sum, m); }
INLINE ivec count_if(mask m, ivec count) {
    return (ivec)_mm512_mask_sub_epi64((__m512i)count, m, (__m512i)count, _mm512_set1_epi64(-1));
}
INLINE unsigned bits(mask m) { return m; }
INLINE vec zip_low(vec a, vec b) {
    return _mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b);
}
INLINE vec zip_high(vec a, vec b) {
    return _mm512_permutex2var_pd(a, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b);
}
#else
typedef ivec mask;
#define EVERY ((mask){0} - 1)
INLINE mask greater(mask among, vec a, vec b) { return among & (mask)(a > b); }
INLINE mask not_greater(mask among, vec a, vec b) { return among & ~(mask)(a > b); }
INLINE mask at_least(mask among, vec a, vec b) { return among & (mask)(a >= b); }
INLINE vec choose(mask m, vec yes, vec no) { return (vec)((m & (ivec)yes) | (~m & (ivec)no)); }
INLINE vec add_if(mask m, vec sum, vec x) { return sum + (vec)(m & (ivec)x); }
INLINE vec fma_if(mask m, vec sum, vec a, vec b) { return add_if(m, sum, a * b); }
INLINE ivec count_if(mask m, ivec count) { return count - m; }
#if LANES == 4
INLINE unsigned bits(mask m) { return (unsigned)_mm256_movemask_pd((vec)m); }
INLINE vec zip_low(vec a, vec b) { return (vec){a[0], b[0], a[1], b[1]}; }
INLINE vec zip_high(vec a, vec b) { return (vec){a[2], b[2], a[3], b[3]}; }
#else
INLINE unsigned bits(mask m) { return (unsigned)((m[0] & 1) | (m[1] & 2)); }
INLINE vec zip_low(vec a, vec b) { return (vec){a[0], b[0]}; }
INLINE vec zip_high(vec a, vec b) { return (vec){a[1], b[1]}; }
#endif
#endif

INLINE vec splat(double x) { return x - (vec){0}; }
INLINE vec magnitude(vec x) { return (vec)((ivec)x & INT64_MAX); }

/* The first `count` lanes from memory, and zeros in the rest. */
INLINE vec load(const double *from, int count) {
#if LANES == 8
    if (count < LANES) return _mm512_maskz_loadu_pd((mask)((1u << count) - 1), from);
#endif
    vec x = {0};
    memcpy(&x, from, sizeof(double) * (size_t)count);
    return x;
}

INLINE void store(double *to, vec x, int count) { memcpy(to, &x, sizeof(double) * (size_t)count); }

INLINE mask first_lanes(int count) {
    static const double order[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    return count == LANES ? EVERY : greater(EVERY, splat(count), load(order, LANES));
}

INLINE vec larger(vec a, vec b) {
#if LANES == 8
    return _mm512_max_pd(a, b);
#else
    return choose(greater(EVERY, a, b), a, b);
#endif
}

INLINE double greatest(vec x) {
    double most = x[0];
    for (int lane = 1; lane < LANES; lane++) most = x[lane] > most ? x[lane] : most;
    return most;
}

INLINE double total(vec x) {
#if LANES == 8
    return _mm512_reduce_add_pd(x);
#else
    double sum = x[0];
    for (int lane = 1; lane < LANES; lane++) sum += x[lane];
    return sum;
#endif
}

#endif
