/* The exponential of a vector, to about an ulp. */
#ifndef PB_EXP_H
#define PB_EXP_H

#include "simd.h"

/* exp(x) = 2^m exp(r), with m the integer nearest x / log 2 and Taylor's series for exp(r). */
INLINE vec exp_vector(vec x) {
    static const double taylor[] = {
        1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320,
        1. / 5040,       1. / 720,       1. / 120,      1. / 24,      1. / 6,      1. / 2,
        1,               1};
    const double rounder = 0x1.8p52, log2_high = 0x1.62e42feep-1, log2_low = 0x1.a39ef35793c76p-33;
    const vec shifted = x * 0x1.71547652b82fep0 + rounder, m = shifted - rounder;
    const vec r = x - m * log2_high - m * log2_low;
    vec series = splat(taylor[0]);
    for (int term = 1; term < 14; term++) series = series * r + taylor[term];
    const vec value = series * (vec)(((uvec)shifted + 1023) << 52);
    return choose(greater(EVERY, x, splat(709)), splat(__builtin_inf()),
                  choose(greater(EVERY, splat(-708), x), splat(0), value));
}

#endif
